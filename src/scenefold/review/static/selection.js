/** @file Change the selection within the open video, without sending requests. */

import * as player from "./player.js";
import {
  findRowLabel,
  getItemKey,
  getItemRows,
  getLabelRows,
  getLabelsForRows,
  getOpenItem,
  getPanelEntries,
  getPanelRows,
  getSelectedRows,
  getSelectionKeys,
  getVideo,
  isRowSelected,
  itemIncludesRow,
  state,
  updateState,
} from "./state.js";
import { formatTriplet, getBoundingSpan } from "./ui-utils.js";

/**
 * The rows that the reviewer last selected, and the label or row that they formed at that time.
 * @type {{ rows: Api.Row[], record: Api.LabelValues } | null}
 */
let lastSelection = null;

/** @param {Api.Row} row */
const getLabelOrRow = (row) => findRowLabel(row) ?? row;

/** Scroll the open item's queue entry, and the topmost selected timeline bar, into view. */
export function scrollToSelection() {
  for (const selector of ['#queue [aria-current="true"]', '.bar[aria-pressed="true"]']) {
    document.querySelector(selector)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

/** Play the span that covers the selected rows. */
export const playSelection = () => player.playSpan(getBoundingSpan(getSelectedRows()));

/** Return whether a form is open that a change of the selection would discard. */
export const hasSelectionForm = () => Boolean(state.form && !state.form.isVideoScoped);

/**
 * Select `rows`, and open the item that includes all selected rows, if there is one.
 *
 * If `isAdditive`, `rows` are added to the selection, or removed if all are already selected.
 * While a form for the selection is open, this does nothing. The entered reason is kept if only
 * rows of the panel are selected.
 * @param {Api.Row[]} rows
 */
export function selectRows(rows, isAdditive = false) {
  if (hasSelectionForm()) return;
  const previousRows = isAdditive ? getSelectedRows() : [];
  const isDeselecting = rows.every((row) => previousRows.includes(row));
  const selectedRows = isDeselecting
    ? previousRows.filter((row) => !rows.includes(row))
    : [...new Set([...previousRows, ...rows])];
  /** @param {Api.QueueItem | undefined} item */
  const includesSelection = (item) =>
    item && selectedRows.length && selectedRows.every((row) => itemIncludesRow(item, row));
  const pairItems = getVideo().items.filter((item) => item.other_label_id);
  // A swap item stays open, because the reviewer evaluates it by playing other labels.
  const item =
    getOpenItem()?.kind === "swap"
      ? getOpenItem()
      : [getOpenItem(), ...pairItems, ...getVideo().items].find(includesSelection);
  const keepsReason =
    (item && item === getOpenItem()) || selectedRows.every((row) => getPanelRows().includes(row));
  lastSelection = rows.length ? { rows, record: getLabelOrRow(rows[0]) } : null;
  updateState({
    openItemKey: item ? getItemKey(item) : null,
    selectedKeys: getSelectionKeys(selectedRows),
    ...(keepsReason && { reason: state.reason }),
  });
}

/**
 * Open `item`, which belongs to the open video, and select its rows.
 * @param {Api.QueueItem} item
 */
export function selectItem(item) {
  updateState({ openItemKey: getItemKey(item), selectedKeys: getSelectionKeys(getItemRows(item)) });
  scrollToSelection();
}

/**
 * Compare two labels or rows by start, end and triplet.
 * @param {Api.LabelValues} left
 * @param {Api.LabelValues} right
 */
const compareRecords = (left, right) =>
  (left.start_time ?? 0) - (right.start_time ?? 0) ||
  (left.end_time ?? 0) - (right.end_time ?? 0) ||
  formatTriplet(left).localeCompare(formatTriplet(right));

/**
 * Return the position just before the labels that start at `time`.
 * @param {number} time
 * @returns {Api.LabelValues}
 */
export const createCursor = (time) => ({
  start_time: time,
  end_time: time,
  subject: null,
  predicate: null,
  object: null,
});

/**
 * Return the position from which to step to the adjacent label: the selection or the playhead.
 *
 * A decision may have moved or removed the selected label, so its earlier values take precedence.
 * @returns {Api.LabelValues}
 */
export function getLabelCursor() {
  if (lastSelection?.rows.some(isRowSelected)) return lastSelection.record;
  const [row] = getSelectedRows();
  if (row) return getLabelOrRow(row);
  return createCursor(player.getPlayheadTime());
}

/**
 * Return the loaded label after (`step` 1) or before (`step` -1) `cursor`, except the selected one.
 * @param {Api.LabelValues} cursor
 * @param {number} step
 */
export function findAdjacentLabel(cursor, step) {
  const selectedLabels = getLabelsForRows(getSelectedRows());
  const currentLabel = selectedLabels.length === 1 ? selectedLabels[0] : null;
  return getVideo()
    .labels.filter((label) => label !== currentLabel && step * compareRecords(label, cursor) > 0)
    .sort((left, right) => step * compareRecords(left, right))
    .at(0);
}

/**
 * Select and play `label`.
 * @param {Api.Label} label
 */
export function selectLabel(label) {
  selectRows(getLabelRows(label));
  scrollToSelection();
  player.playSpan(label);
}

/**
 * Select and play the next (`step` 1) or previous (-1) panel entry; past the end, all entries.
 * @param {number} step
 */
export function selectAdjacentPanelEntry(step) {
  if (getOpenItem()?.kind === "stale") return;
  const selections = [getPanelRows(), ...getPanelEntries().map((entry) => entry.rows)];
  /** @param {Api.Row[]} rows */
  const isCurrent = (rows) =>
    rows.length === state.selectedKeys.length && rows.every(isRowSelected);
  selectRows(selections.at((selections.findIndex(isCurrent) + step) % selections.length) ?? []);
  document.querySelector("#panel-entries .selected")?.scrollIntoView({ block: "nearest" });
  playSelection();
}
