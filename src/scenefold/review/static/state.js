/**
 * @file Hold the review page's state, and derive values from it.
 *
 * The page is rendered from `state` alone, and only `updateState` modifies it. Items and rows are
 * referenced by key, so the state never retains objects from an earlier server response.
 */

import { createStore } from "./store.js";
import { formatShortLocation, requireValue } from "./ui-utils.js";

/** The number of list entries that are loaded at a time. */
export const PAGE_SIZE = 100;

/** @type {State} */
export const state = {
  queue: null,
  video: null,
  videoQuery: {},
  kindFilter: "",
  queueLimit: PAGE_SIZE,
  queueIndex: 0,
  queueItemKey: null,
  openItemKey: null,
  selectedKeys: [],
  spanIndexByKey: {},
  form: null,
  reason: "",
  zoom: 1,
  showsOnlySimilar: false,
  changedInputs: "",
  serverError: "",
  isBuilding: false,
  pendingBuild: null,
};

/**
 * Return whether the form and reason of `previousState` still apply to the current state.
 * @param {State} previousState
 */
function hasSameFormTarget(previousState) {
  if (previousState.video?.video_id !== state.video?.video_id) return false;
  if (previousState.form?.isVideoScoped && !state.form) return false;
  return (
    state.form?.isVideoScoped ||
    (previousState.openItemKey === state.openItemKey &&
      String(previousState.selectedKeys) === String(state.selectedKeys))
  );
}

export const { updateState, addStateListener } = createStore(state, (previousState, changes) => {
  if (!hasSameFormTarget(previousState))
    Object.assign(state, { form: null, reason: changes.reason ?? "" });
});

// Derived state

/** Return the open video. Throw if the page has not loaded one yet. */
export const getVideo = () => requireValue(state.video, "The open video");

/** Return the listed queue. Throw if the page has not loaded it yet. */
export const getQueue = () => requireValue(state.queue, "The queue");

/**
 * Return a string that identifies the queue item `item` across server responses.
 * @param {Api.QueueItemKey} item
 */
export const getItemKey = (item) =>
  JSON.stringify([item.kind, item.video_id, item.about, item.label_id, item.other_label_id]);

/**
 * Return the item of `video` whose key is `key`, or undefined.
 * @param {string | null} key
 */
export const findItem = (key, video = getVideo()) =>
  video.items.find((item) => getItemKey(item) === key);

/** Return the open item, or undefined. */
export const getOpenItem = () => findItem(state.openItemKey);

/**
 * Return a short caption for `item`. For a stale item, it is the decision's text in `queue`.
 * @param {Api.QueueItem} item
 */
export const getItemCaption = (item, queue = getQueue()) =>
  item.location
    ? formatShortLocation(item.location)
    : (queue.stale_decisions[item.about]?.text ?? item.about);

/**
 * Return the id of the stale `item`'s decision. A move has one item per row, with a `#n` suffix.
 * @param {Api.QueueItem} item
 */
export const getStaleDecisionId = (item) => item.about.split("#")[0];

/**
 * Return whether `item` is a stale decision that blocks the release.
 * @param {Api.QueueItem} item
 */
export const isBlocking = (item, queue = getQueue()) =>
  item.kind === "stale" && queue.blocking_ids.includes(getStaleDecisionId(item));

/**
 * Return the index in the listed queue of the item whose key is `key`, or -1.
 * @param {string | null} key
 */
export const findQueueIndex = (key) =>
  getQueue().items.findIndex((item) => getItemKey(item) === key);

/** Return the total number of queue items, regardless of the kind filter. */
export const countQueueItems = () =>
  Object.values(getQueue().counts_by_kind).reduce((sum, count) => sum + count, 0);

/**
 * @param {Api.RowLocation} left
 * @param {Api.RowLocation} right
 */
const isSameLocation = (left, right) =>
  left.file === right.file && left.sheet === right.sheet && left.row === right.row;

/**
 * Return whether `item` refers to `row`, by its source location or by its label.
 * @param {Api.QueueItem} item
 * @param {Api.Row} row
 */
export const itemIncludesRow = (item, row) =>
  (item.location !== null && isSameLocation(item.location, row.location)) ||
  (row.label_id !== null && [item.label_id, item.other_label_id].includes(row.label_id));

/**
 * Return the rows of `video` that `item` refers to.
 * @param {Api.QueueItem} item
 */
export const getItemRows = (item, video = getVideo()) =>
  video.rows.filter((row) => itemIncludesRow(item, row));

/**
 * Return a string that identifies `row` across server responses.
 * @param {RowIdentity} row
 */
const getSelectionKey = (row) => JSON.stringify([row.location, row.row_key]);

/**
 * Return the selection key of each of `rows`.
 * @param {RowIdentity[]} rows
 */
export const getSelectionKeys = (rows) => rows.map(getSelectionKey);

/**
 * Return whether `row` is selected.
 * @param {RowIdentity} row
 */
export const isRowSelected = (row) => state.selectedKeys.includes(getSelectionKey(row));

/** Return the selected rows of `video`. */
export const getSelectedRows = (video = getVideo()) => video.rows.filter(isRowSelected);

/**
 * Return the label that `row` was merged into, or undefined.
 * @param {Api.Row} row
 */
export const findRowLabel = (row) =>
  getVideo().labels.find((label) => label.label_id === row.label_id);

/**
 * Return the history entry of the last decision on `row`, or undefined.
 * @param {Api.Row} row
 */
export function findLastDecision(row) {
  const id = row.decision_ids.at(-1);
  return id ? getVideo().decisions_by_id[id] : undefined;
}

/**
 * Return whether `record` is a row rather than a label.
 * @param {Api.Label | Api.Row} record
 */
export const isRow = (record) => "row_key" in record;

/**
 * Return the rows that were merged into `label`.
 * @param {Api.Label} label
 */
export const getLabelRows = (label) =>
  getVideo().rows.filter((row) => row.label_id === label.label_id);

/**
 * Return the distinct labels that `rows` were merged into.
 * @param {Api.Row[]} rows
 */
export function getLabelsForRows(rows) {
  const labelIds = new Set(rows.map((row) => row.label_id));
  return getVideo().labels.filter((label) => labelIds.has(label.label_id));
}

/**
 * Return the rows that the panel lists: the open item's rows, or else the selected rows.
 *
 * A selection within a single label is extended to all rows of that label.
 */
export function getPanelRows() {
  const [item, selectedRows] = [getOpenItem(), getSelectedRows()];
  const itemRows = item ? getItemRows(item) : [];
  if (itemRows.length) return itemRows;
  const labels = getLabelsForRows(selectedRows);
  return labels.length === 1 && selectedRows.every(findRowLabel)
    ? getLabelRows(labels[0])
    : selectedRows;
}

/**
 * Return the panel's entries, each a `record` (a label or a row) and the `rows` it represents.
 *
 * There is one entry per label if the panel's rows make up several labels, otherwise one per row.
 * @returns {PanelEntry[]}
 */
export function getPanelEntries() {
  const rows = getPanelRows();
  const labels = getLabelsForRows(rows);
  if (labels.length < 2 || !rows.every(findRowLabel))
    return rows.map((row) => ({ record: row, rows: [row] }));
  return labels.map((label) => ({
    record: label,
    rows: rows.filter((row) => findRowLabel(row) === label),
  }));
}
