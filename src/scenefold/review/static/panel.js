/** @file Render the panel beside the video: the open item or the selection, and its actions. */

import { findBridgingRow, getPanelEntryActions, getSelectionActions } from "./actions.js";
import { withSingleClick } from "./busy-lock.js";
import { createForm, focusFirstMatch } from "./forms.js";
import { ITEM_KINDS } from "./item-kinds.js";
import * as player from "./player.js";
import { selectItem, selectRows } from "./selection.js";
import { getStaleHeading, renderStaleColumns, renderStaleEffects } from "./stale-panel.js";
import {
  countQueueItems,
  findLastDecision,
  getLabelsForRows,
  getOpenItem,
  getPanelEntries,
  getPanelRows,
  getQueue,
  getSelectedRows,
  getVideo,
  isRow,
  isRowSelected,
  itemIncludesRow,
  state,
  updateState,
} from "./state.js";
import {
  $,
  createButton,
  createElement,
  formatCount,
  formatShortLocation,
  formatSpan,
  formatTriplet,
  getBoundingSpan,
  joinWithDots,
} from "./ui-utils.js";

/** The heading of each of a row’s `raw_cells`. */
const CELL_HEADINGS = ["Start", "End", "Subject", "Predicate", "Object"];

/** @type {FormOptions | null} */
let renderedForm = null;
/** @type {string | null} */
let renderedItemKey = null;

/**
 * Return a button that runs an action of actions.js.
 * @param {Action} action
 */
export const renderActionButton = ({ name, run, shortcut, tooltip = "", isDisabled = false }) =>
  Object.assign(createButton(name, withSingleClick(run), shortcut), {
    title: tooltip,
    disabled: isDisabled,
  });

/** Render the panel from the open item, the selection and the open form. */
export function renderPanel() {
  const item = getOpenItem();
  const { title, hint } = item ? getItemHeading(item) : getDefaultHeading();
  $("breadcrumb").textContent = joinWithDots(
    getVideo().video_id,
    item && ITEM_KINDS[item.kind].name,
    item?.kind === "swap" && item.about,
  );
  $("panel-title").textContent = title;
  $("panel-hint").textContent = hint;
  $("related-items").replaceChildren(...renderRelatedItems(item));
  $("panel-entries").replaceChildren(...(state.form?.isVideoScoped ? [] : renderEntries(item)));
  renderStalePanel(item?.kind === "stale" && !state.form);
  const actions = getSelectionActions();
  $("panel-actions").replaceChildren(...actions.map(renderActionButton));
  $("reason").hidden = item?.kind === "words" || (!actions.length && !state.form);
  if ($("reason").value !== state.reason) $("reason").value = state.reason;
  renderForm();
}

/**
 * Show or hide the comparison of the open stale decision, preserving the focused checkbox.
 * @param {boolean} isVisible
 */
function renderStalePanel(isVisible) {
  $("stale-panel").hidden = !isVisible;
  const focusedId = document.activeElement?.id;
  const [decisionRows, candidates] = isVisible ? renderStaleColumns() : [];
  $("stale-rows").replaceChildren(createElement("div", {}, decisionRows));
  $("stale-candidates").replaceChildren(createElement("div", {}, candidates));
  $("stale-effects").replaceChildren(...(isVisible ? renderStaleEffects() : []));
  if (renderedItemKey !== state.openItemKey)
    $("stale-rows").scrollTop = $("stale-candidates").scrollTop = 0;
  renderedItemKey = state.openItemKey;
  if (focusedId?.startsWith("candidate-")) document.getElementById(focusedId)?.focus();
}

/**
 * Return the `title` and `hint` of `item`.
 * @param {Api.QueueItem} item
 */
function getItemHeading(item) {
  if (item.kind === "stale") return getStaleHeading(item);
  if (item.kind !== "quarantined" || !getPanelRows()[0]?.redaction_id) return ITEM_KINDS[item.kind];
  return {
    title: "This row contains redacted text",
    hint: "It is excluded from the release. “Reword” it without that text, or “Reject” it.",
  };
}

/** Return the `title` and `hint` to show when no item is open. */
function getDefaultHeading() {
  const clickHint = "Click a label to play and select it. Shift-click adds to the selection.";
  const rowCount = getSelectedRows().length;
  if (rowCount) return { title: `${formatCount(rowCount, "row")} selected`, hint: "" };
  if (getQueue().items.length)
    return { title: "Select a label", hint: `${clickHint} Press J for the next item.` };
  if (!countQueueItems())
    return {
      title: "The queue is empty",
      hint: getVideo().duration ? clickHint : "Go to a video to browse its labels.",
    };
  return {
    title: "No items of this kind remain",
    hint: `The queue has ${formatCount(countQueueItems(), "other item")}. Press J to continue.`,
  };
}

/**
 * Return buttons for up to three items, other than `openItem`, that include a selected row.
 * @param {Api.QueueItem | undefined} openItem
 */
function renderRelatedItems(openItem) {
  const selectedRows = openItem?.kind === "stale" ? [] : getSelectedRows();
  const relatedItems = getVideo().items.filter(
    (item) => item !== openItem && selectedRows.some((row) => itemIncludesRow(item, row)),
  );
  return relatedItems
    .slice(0, 3)
    .map((item) => createButton(`Also: ${ITEM_KINDS[item.kind].name}`, () => selectItem(item)));
}

/**
 * Return the panel's list items for `item`, or for the selection if `item` is undefined.
 * @param {Api.QueueItem | undefined} item
 */
function renderEntries(item) {
  if (item?.kind === "stale") return [];
  if (item?.kind === "words") return [createElement("li", {}, item.about)];
  if (item?.kind === "swap") {
    return item.people.map((personId, index) =>
      createElement("li", {}, `${item.about}’s ${personId} becomes ${item.becomes[index]}`),
    );
  }
  const rows = getPanelRows();
  const labels = getLabelsForRows(rows);
  const bounds = getBoundingSpan([...rows, ...labels]);
  const bridgingRow = item?.kind === "chain" && findBridgingRow(rows);
  const isPartialSelection = state.selectedKeys.length < rows.length;
  const listItems = getPanelEntries().map((entry, index) => {
    const isSelected = isPartialSelection && entry.rows.every(isRowSelected);
    const note = joinWithDots(
      ...new Set(entry.rows.map((row) => row.annotator)),
      entry.record === bridgingRow && "bridging row",
    );
    const content =
      isRow(entry.record) && entry.record.status !== "published"
        ? renderUnpublishedRow(entry.record)
        : renderLabel(entry.record, note);
    return renderTimedEntry(
      entry,
      bounds,
      isSelected ? "selected" : "",
      content,
      getPanelEntryActions(entry, index + 1).map(renderActionButton),
    );
  });
  if (labels.length !== 1 || rows.length === 1) return listItems;
  return [
    renderTimedEntry(
      { record: labels[0], rows },
      bounds,
      "merged-label",
      renderLabel(labels[0], "merged"),
    ),
    ...listItems,
  ];
}

/**
 * Return a list item with a select-and-play button, and a bar for its span within `bounds`.
 * @param {PanelEntry} entry
 * @param {Span} bounds
 * @param {string} className
 * @param {Content} content
 * @param {Content} [actionButtons]
 */
function renderTimedEntry({ record, rows }, bounds, className, content, actionButtons) {
  const playButton = createButton(`▸ ${formatSpan(record)}`, () => {
    selectRows(rows);
    player.playSpan(record);
  });
  const listItem = createElement("li", { className }, playButton, content, actionButtons);
  const { start_time: start, end_time: end } = bounds;
  if (start === null || end === null || start === end) return listItem;
  /** @param {number | null} time */
  const toPercent = (time) => `${(100 * ((time ?? 0) - start)) / (end - start)}%`;
  listItem.style.setProperty("--span-start", toPercent(record.start_time));
  listItem.style.setProperty("--span-end", toPercent(record.end_time));
  return listItem;
}

/**
 * Render the triplet of a label or row, with its original values if a decision changed them.
 * @param {Api.Label | Api.Row} record
 * @param {string} note
 */
function renderLabel(record, note) {
  const original = isRow(record) ? record.original : record;
  const originalValues = [
    formatSpan(original) !== formatSpan(record) && formatSpan(original),
    formatTriplet(original) !== formatTriplet(record) && formatTriplet(original),
  ].filter(Boolean);
  const originalText = originalValues.length && `originally ${originalValues.join(" ")}`;
  const reviewStatus =
    !isRow(record) && (record.reviewed ? "reviewed" : !record.consensus && "no consensus");
  return createElement(
    "span",
    {},
    `${formatTriplet(record)} `,
    createElement("small", {}, joinWithDots(note, originalText, reviewStatus)),
  );
}

/**
 * Render the raw cells of a rejected or quarantined `row`, and why it is not published.
 * @param {Api.Row} row
 */
function renderUnpublishedRow(row) {
  const decision = findLastDecision(row);
  const redaction = row.redaction_id && getVideo().decisions_by_id[row.redaction_id];
  const cause =
    (row.status === "rejected" && decision && `Rejected by ${decision.by}. ${decision.why}`) ||
    (redaction && joinWithDots(redaction.text, redaction.by, redaction.why)) ||
    row.errors.join(" ");
  const cells = row.raw_cells.map((cell, index) =>
    createElement(
      "div",
      {},
      createElement("dt", {}, CELL_HEADINGS[index]),
      createElement("dd", {}, cell ?? "–"),
    ),
  );
  return createElement(
    "span",
    {},
    createElement("div", { className: "error" }, cause),
    createElement("dl", { className: "cells" }, cells),
    createElement(
      "small",
      {},
      row.is_added ? row.annotator : `As written in ${formatShortLocation(row.location)}`,
    ),
  );
}

/** Render `state.form` only when it changes, so that other renders preserve the entered values. */
function renderForm() {
  $("panel").classList.toggle("has-form", Boolean(state.form));
  if (state.form === renderedForm) return;
  renderedForm = state.form;
  $("panel-form").replaceChildren(
    ...(state.form ? [createForm(state.form, () => updateState({ form: null }))] : []),
  );
  const focusedElement = focusFirstMatch($("panel-form"), [
    "input[name=Predicate][value='']",
    "input[name=End][value='']",
    "input",
    ".primary",
  ]);
  if (focusedElement instanceof HTMLInputElement) focusedElement.select();
}
