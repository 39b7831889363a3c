/** @file Save this tab's position in the queue, and restore it when the page is loaded again. */

import { fetchPageData, openItemAtIndex } from "./navigation.js";
import { playSelection, scrollToSelection } from "./selection.js";
import { findItem, getQueue, state, updateState } from "./state.js";
import { $ } from "./ui-utils.js";

const STORAGE_KEY = "position";
const SAVED_FIELDS = /** @type {const} */ ([
  "videoQuery",
  "kindFilter",
  "queueLimit",
  "queueIndex",
  "queueItemKey",
  "openItemKey",
  "selectedKeys",
  "spanIndexByKey",
  "zoom",
  "showsOnlySimilar",
]);

/**
 * @typedef {object} SavedPosition
 * @property {string} workspace
 * @property {boolean} advancesAutomatically
 * @property {Pick<State, (typeof SAVED_FIELDS)[number]>} fields
 */

/** Save the queue's filter, the open video and item, the selection and the view options. */
export function savePosition() {
  const position = {
    workspace: getQueue().workspace,
    advancesAutomatically: $("auto-advance").checked,
    fields: Object.fromEntries(SAVED_FIELDS.map((name) => [name, state[name]])),
  };
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(position));
}

/**
 * Open the saved position, or else the first queue item.
 *
 * If the saved item has been resolved since, open the item that now has its index.
 */
export async function restorePosition() {
  /** @type {SavedPosition | null} */
  const position = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "null");
  if (!position) return openItemAtIndex(0);
  const { fields } = position;
  const pageData = await fetchPageData(fields.videoQuery, fields.kindFilter, fields.queueLimit);
  // The same port may now serve another workspace.
  if (pageData.queue.workspace !== position.workspace) return openItemAtIndex(0);
  $("auto-advance").checked = position.advancesAutomatically;
  const hasTarget = fields.openItemKey
    ? findItem(fields.openItemKey, pageData.video)
    : pageData.video.duration;
  if (!hasTarget) return openItemAtIndex(fields.queueIndex, fields.kindFilter);
  updateState({ ...fields, ...pageData });
  scrollToSelection();
  playSelection();
}
