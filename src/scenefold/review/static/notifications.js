/** @file Show transient notifications at the bottom of the page. */

import { $ } from "./ui-utils.js";

/** @type {number | undefined} */
let dismissTimer;

/** Remove the current notification, if there is one. */
export const clearNotification = () => $("notification").replaceChildren();

/**
 * @param {string} text
 * @param {string} className
 * @param {number} durationMs
 */
function showNotification(text, className, durationMs) {
  Object.assign($("notification"), { textContent: text, className });
  clearTimeout(dismissTimer);
  dismissTimer = setTimeout(clearNotification, durationMs);
}

/**
 * Show `text` as an informational notification for 4 seconds.
 * @param {string} text
 */
export const showInfo = (text) => showNotification(text, "", 4000);

/**
 * Show `text` as an error notification for 10 seconds.
 * @param {string} text
 */
export const showError = (text) => showNotification(text, "error", 10000);
