/** @file Run one user action at a time, so that no input acts on data that is not rendered yet. */

import { showError } from "./notifications.js";
import { getErrorMessage } from "./ui-utils.js";

/** @type {(() => void)[]} */
const idleCallbacks = [];

/** Return whether a `withBusyLock` handler is running. */
export const isBusy = () => document.body.ariaBusy === "true";

/**
 * Wrap `handler` so that calls are dropped while any wrapped handler is running.
 *
 * This prevents a key press from acting on an item that has not been rendered yet. If `handler`
 * throws, `onError` receives the error message.
 * @template {unknown[]} Arguments
 * @param {(...args: Arguments) => unknown} handler
 * @param {(message: string) => void} onError
 * @returns {(...args: Arguments) => Promise<void>}
 */
export const withBusyLock =
  (handler, onError = showError) =>
  async (...args) => {
    if (isBusy()) return;
    document.body.ariaBusy = "true";
    try {
      await handler(...args);
    } catch (error) {
      onError(getErrorMessage(error));
    }
    document.body.ariaBusy = "false";
    for (const callback of idleCallbacks.splice(0)) callback();
  };

/**
 * Wrap `handler` as a click listener that takes the busy lock and ignores repeated clicks.
 *
 * On a decision button, the second click of a double click would act on the next item.
 * @param {Command} handler
 * @returns {(event: MouseEvent) => void}
 */
export const withSingleClick = (handler) => (event) => {
  if (event.detail < 2) withBusyLock(handler)();
};

/**
 * Run `handler` with the busy lock once it is free. This is for input that must not be dropped.
 * @param {Command} handler
 */
export async function runWhenIdle(handler) {
  while (isBusy()) await new Promise((resolve) => idleCallbacks.push(() => resolve(undefined)));
  await withBusyLock(handler)();
}
