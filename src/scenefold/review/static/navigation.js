/** @file Navigate between queue items and videos, and synchronize the state with the server. */

import { getJson } from "./api.js";
import { showError, showInfo } from "./notifications.js";
import * as player from "./player.js";
import { restorePosition } from "./position.js";
import {
  createCursor,
  findAdjacentLabel,
  getLabelCursor,
  playSelection,
  scrollToSelection,
  selectLabel,
} from "./selection.js";
import { createServerSync } from "./server-sync.js";
import { getInitiallyCheckedRows } from "./stale-selection.js";
import {
  PAGE_SIZE,
  countQueueItems,
  findItem,
  findQueueIndex,
  getItemKey,
  getItemRows,
  getQueue,
  getSelectedRows,
  getSelectionKeys,
  getStaleDecisionId,
  getVideo,
  itemIncludesRow,
  state,
  updateState,
} from "./state.js";

const PEOPLE_DECISION_KINDS = ["swap", "keep_people"];
const EMPTY_SELECTION = { openItemKey: null, selectedKeys: [] };

/**
 * @param {string} kind
 * @param {number} limit
 */
const fetchQueue = (kind, limit) => getJson("queue", { kind, limit });
/**
 * Return a queue limit, in whole pages, that includes the item after `index`.
 * @param {number} index
 */
const getLimitForIndex = (index) =>
  Math.max(state.queueLimit, PAGE_SIZE * Math.ceil((index + 2) / PAGE_SIZE));
/**
 * @param {string | null} id
 * @param {number | null} centerTime
 * @param {Api.RowLocation | null} [rowLocation]
 * @returns {VideoQuery}
 */
const createVideoQuery = (id, centerTime, rowLocation) => ({
  id: id ?? "",
  center_time: centerTime ?? 0,
  ...(rowLocation && { ...rowLocation, sheet: rowLocation.sheet ?? "" }),
});
/** @param {Api.QueueItem} item */
const createItemQuery = (item) => ({
  ...createVideoQuery(item.video_id, item.start_time, item.location),
  ...(item.kind === "stale" && { stale_id: item.about }),
});

/**
 * Fetch a video and the queue, and return them as changes for a single `updateState`.
 * @param {VideoQuery} videoQuery
 * @returns {Promise<PageData>}
 */
export async function fetchPageData(
  videoQuery,
  kindFilter = state.kindFilter,
  queueLimit = state.queueLimit,
) {
  const video = await getJson("video", videoQuery);
  const queue = await fetchQueue(kindFilter, queueLimit);
  return { videoQuery, video, kindFilter, queueLimit, queue, serverError: "" };
}

/**
 * Apply `pageData` to the state, open its `item`, and play the item's rows.
 * @param {PageData} pageData
 * @param {Api.QueueItem} item
 */
function showItem(pageData, item) {
  const key = getItemKey(item);
  const index = pageData.queue.items.findIndex((candidate) => getItemKey(candidate) === key);
  const stale = item.kind === "stale" && pageData.video.stale_decision;
  const rows = stale ? getInitiallyCheckedRows(stale) : getItemRows(item, pageData.video);
  updateState({
    ...pageData,
    openItemKey: key,
    queueItemKey: key,
    selectedKeys: getSelectionKeys(rows),
    spanIndexByKey: {},
    queueIndex: index < 0 ? state.queueIndex : index,
  });
  scrollToSelection();
  playSelection();
}

/**
 * Open the item at `index`, clamped to the queue's bounds, in the queue filtered by `kindFilter`.
 *
 * If that queue is empty, the current video stays open.
 * @param {number} index
 */
export async function openItemAtIndex(index, kindFilter = state.kindFilter) {
  const { items } = await fetchQueue(kindFilter, getLimitForIndex(index));
  await openFetchedItem(items, index, kindFilter);
}

/**
 * @param {Api.QueueItem[]} items
 * @param {number} index
 * @param {State["kindFilter"]} kindFilter
 */
async function openFetchedItem(items, index, kindFilter) {
  const item = items[Math.max(Math.min(index, items.length - 1), 0)];
  const videoQuery = item ? createItemQuery(item) : state.videoQuery;
  const pageData = await fetchPageData(videoQuery, kindFilter, getLimitForIndex(index));
  if (item && findItem(getItemKey(item), pageData.video)) return showItem(pageData, item);
  updateState({ ...pageData, ...EMPTY_SELECTION, queueIndex: index });
  // The item was resolved between the two requests, so open the one that now has its index.
  if (item && findQueueIndex(getItemKey(item)) < 0) await openItemAtIndex(index, kindFilter);
}

/**
 * Open `item` in the queue filtered by `kindFilter`, or show an error if it has been resolved since.
 * @param {Api.QueueItem} item
 */
export async function openQueueItem(item, kindFilter = state.kindFilter) {
  const queueIndex = findQueueIndex(getItemKey(item));
  const pageData = await fetchPageData(createItemQuery(item), kindFilter);
  if (findItem(getItemKey(item), pageData.video)) return showItem(pageData, item);
  updateState({ ...pageData, ...EMPTY_SELECTION, queueIndex });
  showError(`That item is already resolved.${describeLatestDecision(pageData.video)}`);
}

/** @param {Api.Video} video */
const describeLatestDecision = ({ latest_decision: entry }) =>
  entry ? ` Latest decision on this video, by ${entry.by}: ${entry.text}.` : "";

/**
 * Open the next (`step` 1) or previous (`step` -1) queue item.
 * @param {number} step
 */
export async function openAdjacentItem(step) {
  if (!getQueue().items.length && countQueueItems()) return openItemAtIndex(0, "");
  const { items } = await fetchQueue(state.kindFilter, getLimitForIndex(state.queueIndex + step));
  const openIndex = items.findIndex((item) => getItemKey(item) === state.openItemKey);
  // With no item open, the next item is the one that has shifted to `state.queueIndex`.
  const index = openIndex < 0 ? state.queueIndex + Math.min(step, 0) : openIndex + step;
  await openFetchedItem(items, index, state.kindFilter);
  if (openIndex >= 0 && !items[index]) showInfo(`This is the ${step > 0 ? "last" : "first"} item.`);
}

/** Extend the listed queue by one page. */
export const loadMoreItems = async () =>
  updateState(
    await fetchPageData(state.videoQuery, state.kindFilter, state.queueLimit + PAGE_SIZE),
  );

/**
 * Open the video `id` with nothing selected, and with the playhead at `centerTime` seconds.
 * @param {string | null} id
 * @param {number} centerTime
 */
export async function openVideo(id, centerTime) {
  updateState({ ...(await fetchPageData(createVideoQuery(id, centerTime))), ...EMPTY_SELECTION });
  player.seekTo(centerTime);
}

/**
 * Select and play the next (`step` 1) or previous (`step` -1) label in time, wrapping around.
 *
 * On a long video, this loads the time window that has that label.
 * @param {number} step
 */
export async function selectAdjacentLabel(step) {
  const wrappedCursor = createCursor(step > 0 ? 0 : (getVideo().duration ?? 0) + 1);
  for (const cursor of [getLabelCursor(), wrappedCursor]) {
    if (!isInTimeWindow(cursor) || !isInTimeWindow(findAdjacentLabel(cursor, step)))
      updateState(await fetchPageData(createVideoQuery(getVideo().video_id, cursor.start_time)));
    const label = findAdjacentLabel(cursor, step);
    if (label) return selectLabel(label);
  }
}

/**
 * Return whether the time window covers the whole video, or else the start of `record`.
 * @param {Span | undefined} record
 */
function isInTimeWindow(record) {
  const [start, end] = getVideo().time_window;
  const time = record?.start_time ?? -1;
  return end - start >= (getVideo().duration ?? 0) || (start <= time && time <= end);
}

/**
 * Open the video whose id matches `query`, ignoring case and character width.
 * @param {string} query
 */
export const goToVideo = async (query) => openVideo(await getJson("video-id", { query }), 0);

/**
 * Open the video of the history `entry`, and select the labels of the entry's rows.
 *
 * If `entry` is an undo that returned an item to the queue, open that item instead.
 * @param {Api.HistoryEntry} entry
 */
export async function goToDecision(entry) {
  const pageData = await fetchPageData(
    entry.has_location ? createVideoQuery(entry.video_id, entry.start_time) : state.videoQuery,
  );
  const { video } = pageData;
  const rowKeys = new Set(entry.row_keys.map((rowKey) => JSON.stringify(rowKey)));
  /** @param {Api.Row} row */
  const isAffected = (row) =>
    rowKeys.has(JSON.stringify(row.row_key)) ||
    entry.target.ids.some((id) => row.decision_ids.includes(id) || id === row.redaction_id);
  const affectedRows = [...PEOPLE_DECISION_KINDS, "shift", "watched"].includes(entry.target.kind)
    ? []
    : video.rows.filter(isAffected);
  /** @param {Api.QueueItem} item */
  const isStaleAgain = (item) =>
    item.kind === "stale" && entry.target.ids.includes(getStaleDecisionId(item));
  /** @param {Api.QueueItem} item */
  const isRequeued = (item) =>
    item.kind === "swap"
      ? PEOPLE_DECISION_KINDS.includes(entry.target.kind)
      : affectedRows.some((row) => itemIncludesRow(item, row));
  const reopenedItem =
    video.items.find(isStaleAgain) ?? (entry.kind === "undo" && video.items.find(isRequeued));
  if (reopenedItem && reopenedItem.kind === "stale") return openQueueItem(reopenedItem);
  if (reopenedItem) return showItem(pageData, reopenedItem);
  const labelIds = new Set(affectedRows.map((row) => row.label_id).filter(Boolean));
  const rows = video.rows.filter((row) => affectedRows.includes(row) || labelIds.has(row.label_id));
  updateState({
    ...pageData,
    openItemKey: null,
    selectedKeys: getSelectionKeys(rows),
    form: null,
    reason: "",
  });
  scrollToSelection();
}

/**
 * Apply `pageData`. If the open item or a selected row changed, deselect and show an error.
 * @param {PageData} pageData
 */
function applyRefreshedData(pageData) {
  const isItemResolved = state.openItemKey && !findItem(state.openItemKey, pageData.video);
  const haveRowsChanged =
    JSON.stringify(getSelectedRows()) !== JSON.stringify(getSelectedRows(pageData.video));
  updateState(isItemResolved || haveRowsChanged ? { ...pageData, ...EMPTY_SELECTION } : pageData);
  if (isItemResolved || haveRowsChanged)
    showError(`The selected rows were changed elsewhere.${describeLatestDecision(pageData.video)}`);
}

export const { reloadPageData, reloadIfStale, syncState, startPolling } = createServerSync({
  state,
  updateState,
  getLoadedData: () => state.video,
  loadInitialData: restorePosition,
  hasRevision: (revision) =>
    revision === state.video?.revision && revision === state.queue?.revision,
  fetchData() {
    if (state.changedInputs) refreshChangedInputs();
    return fetchPageData(state.videoQuery);
  },
  applyData: applyRefreshedData,
  isEditing: () => Boolean(state.form),
  cancelEditing: () => updateState({ form: null }),
});

/** Fetch and return `state.changedInputs`. It is a separate request, as it checks every file. */
export async function refreshChangedInputs() {
  updateState({ changedInputs: await getJson("changed-inputs").catch(() => "") });
  return state.changedInputs;
}
