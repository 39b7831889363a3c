/** @file Keep a page in step with the server: poll for changes, and reload after a conflict. */

import { ApiError, getJson } from "./api.js";
import { isBusy } from "./busy-lock.js";
import { closeDialog } from "./forms.js";
import { showError } from "./notifications.js";
import { getErrorMessage } from "./ui-utils.js";

const POLL_INTERVAL_MS = 2000;

/**
 * Return the functions that synchronize `page` with the server.
 * @template Data
 * @param {SyncedPage<Data>} page
 */
export function createServerSync(page) {
  /** Fetch the page's data again, and apply it. */
  const reloadPageData = async () => page.applyData(await page.fetchData());

  /**
   * Return the result of the promise `request`, and rethrow its error.
   *
   * If the server reports a stale view, first close any form, reload the data and show the error.
   * @template T
   * @param {Promise<T>} request
   */
  async function reloadIfStale(request) {
    try {
      return await request;
    } catch (error) {
      if (error instanceof ApiError && error.isStaleView) {
        closeDialog();
        page.cancelEditing?.();
        await reloadPageData();
        showError(error.message);
      }
      throw error;
    }
  }

  /**
   * Reload the page data if the server's revision has changed.
   *
   * This runs in the background, so the response is discarded if the reviewer has navigated, has a
   * form open or has a request in progress. A failure is stored in `state.serverError`.
   */
  async function syncState() {
    const loadedData = page.getLoadedData();
    try {
      if (page.hasRevision(await getJson("revision")) && !page.state.serverError) return;
      if (!loadedData) return void (await page.loadInitialData());
      const data = await page.fetchData();
      if (page.getLoadedData() === loadedData && !page.isEditing() && !isBusy())
        page.applyData(data);
      else if (page.state.serverError) page.updateState({ serverError: "" });
    } catch (error) {
      page.updateState({ serverError: getErrorMessage(error) });
    }
  }

  async function pollServer() {
    if (!document.hidden) await syncState();
    setTimeout(pollServer, POLL_INTERVAL_MS);
  }

  /** Call `syncState` periodically while the tab is visible, and whenever it receives the focus. */
  function startPolling() {
    addEventListener("focus", syncState);
    setTimeout(pollServer, POLL_INTERVAL_MS);
  }

  return { reloadPageData, reloadIfStale, syncState, startPolling };
}
