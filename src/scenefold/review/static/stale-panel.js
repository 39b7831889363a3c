/** @file Compare a stale decision's rows with the current ones, and reapply or withdraw it. */

import { submitDecision, submitReapplication } from "./decision-flow.js";
import { showInfo } from "./notifications.js";
import * as player from "./player.js";
import {
  getCandidateGroups,
  getCheckedRows,
  getSpanIndex,
  toggleRows,
} from "./stale-selection.js";
import {
  getSelectionKeys,
  getStaleDecisionId,
  getVideo,
  isBlocking,
  isRowSelected,
  state,
  updateState,
} from "./state.js";
import {
  createButton,
  createElement,
  formatCount,
  formatShortLocation,
  formatSpan,
  formatTime,
  formatTriplet,
  isTruthy,
  joinWithDots,
} from "./ui-utils.js";

const MAX_DIGIT_SHORTCUT = 9;

/** @param {[number, number]} span */
const formatSpanPair = ([start, end]) => formatSpan({ start_time: start, end_time: end });
/** @param {Api.StaleDecision} stale */
const getNewRows = (stale) => stale.candidates.filter((row) => row.is_new);

/**
 * Return the `title` and `hint` of the panel for the stale `item`.
 * @param {Api.QueueItem} item
 */
export function getStaleHeading(item) {
  const { text, by, at, why } = getVideo().decisions_by_id[item.about];
  return {
    title: isBlocking(item)
      ? "This decision’s rows have changed, which blocks the release"
      : "This decision no longer applies, but does not block the release",
    hint: joinWithDots(text, by, at.slice(0, 10), why),
  };
}

/**
 * Return the action that reapplies `stale`, with its `description`, if there are rows for it.
 * @param {Api.StaleDecision} stale
 */
function getReapplyAction(stale) {
  const rows = getCheckedRows(stale);
  const remainingCount = stale.kind === "swap" ? 0 : stale.remaining_rows.length;
  if (!stale.is_correction || rows.length + remainingCount === 0) return undefined;
  const replacements = rows.map((row) => ({
    row_key: row.row_key,
    span: stale.spans[getSpanIndex(stale, row)] ?? null,
  }));
  // Omitting every new row publishes it uncorrected, so that must not be the habitual key.
  const omitsNewRows = !rows.length && getNewRows(stale).length > 0;
  return {
    shortcut: omitsNewRows ? "⇧A" : "A",
    name: rows.length ? "Apply" : "Apply to remaining rows only",
    run: () => submitReapplication(stale.id, replacements),
    description: describeReapplication(stale, rows, remainingCount),
  };
}

/**
 * Return a sentence that states the effect of applying `stale` to the checked and remaining rows.
 * @param {Api.StaleDecision} stale
 * @param {Api.CandidateRow[]} checkedRows
 * @param {number} remainingCount
 */
function describeReapplication(stale, checkedRows, remainingCount) {
  const { kind, spans, shift, triplet, to_video: videoId } = stale;
  if (kind === "swap") {
    const changes = Object.entries(stale.person_id_mapping).map((ids) => ids.join(" → "));
    const rowsText = formatCount(checkedRows.length, "row");
    return `Renumbers ${changes.join(", ")} in ${checkedRows[0].row_key.annotator}’s ${rowsText}.`;
  }
  const checkedText = checkedRows.length && formatCount(checkedRows.length, "checked row");
  const remainingText = remainingCount && formatCount(remainingCount, "remaining row");
  const target = [checkedText, remainingText].filter(isTruthy).join(" and ");
  if (kind === "reject") return `Rejects ${target}.`;
  if (shift) return `Shifts ${target} ${Math.abs(shift)} s ${shift < 0 ? "earlier" : "later"}.`;
  if (kind === "move") return `Moves ${target} to ${videoId}, except any that are invalid there.`;
  if (stale.has_span_per_row) {
    const spanTexts = checkedRows.map((row) => formatSpanPair(spans[getSpanIndex(stale, row)]));
    const clauses = [
      checkedText && `Sets ${checkedText} to ${[...new Set(spanTexts)].join(", ")}.`,
      remainingText && `Restores its spans for ${remainingText}.`,
      triplet && `All become “${formatTriplet(triplet)}”.`,
    ];
    return clauses.filter(isTruthy).join(" ");
  }
  const spanText = spans.length > 0 && formatSpanPair(spans[0]);
  const values = [spanText, triplet && `“${formatTriplet(triplet)}”`, videoId && `in ${videoId}`];
  return `Sets ${target} to ${values.filter(isTruthy).join(" ")}.`;
}

/**
 * Return the actions for the stale `item` that have a button.
 * @param {Api.QueueItem} item
 * @returns {Action[]}
 */
export function getStaleActions(item) {
  const stale = getVideo().stale_decision;
  const withdraw = () => submitDecision({ kind: "undo", undoes: getStaleDecisionId(item) });
  const tooltip = "Check the rows to apply it to first.";
  const disabledAction = stale?.candidates.length && {
    shortcut: "A",
    name: "Apply",
    run: () => showInfo(tooltip),
    tooltip,
    isDisabled: true,
  };
  return [
    stale && (getReapplyAction(stale) ?? disabledAction),
    { shortcut: "X", name: "Withdraw", run: withdraw },
  ].filter(isTruthy);
}

/** Return the digit shortcuts that toggle the open stale correction's checkboxes. */
export function getCheckboxShortcuts() {
  const stale = getVideo().stale_decision;
  if (!stale) return [];
  const groups = getCandidateGroups(stale).slice(0, MAX_DIGIT_SHORTCUT);
  return [stale.kind === "swap" ? null : getNewRows(stale), ...groups].flatMap((rows, digit) =>
    rows ? [{ shortcut: String(digit), run: () => toggleRows(stale, rows) }] : [],
  );
}

/**
 * Render the span and triplet of `rowKey`, followed by `note`. Clicking the span plays it.
 * @param {Api.RowKey} rowKey
 * @param {string} note
 */
function renderRow(rowKey, note) {
  const { start, end } = rowKey;
  const span = typeof start === "number" &&
    typeof end === "number" && { start_time: start, end_time: end };
  const times = [start, end].map((time) => (typeof time === "string" ? time : formatTime(time)));
  return [
    span ? createButton(`▸ ${formatSpan(span)}`, () => player.playSpan(span)) : times.join("–"),
    createElement("span", {}, `${formatTriplet(rowKey)} `, createElement("small", {}, note)),
  ];
}

/**
 * Return a heading and its list of `items`, or nothing if there are none.
 * @param {Content} heading
 * @param {HTMLElement[]} items
 */
const renderList = (heading, items) =>
  items.length ? [createElement("h3", {}, heading), createElement("ol", {}, items)] : [];

/**
 * @param {Api.StaleDecision} stale
 * @param {Api.CandidateRow} row
 */
function renderSpanSelect(stale, row) {
  const options = stale.spans.map((span) => new Option(`→ ${formatSpanPair(span)}`));
  const select = createElement("select", { ariaLabel: "New span" }, options);
  select.selectedIndex = getSpanIndex(stale, row);
  const [key] = getSelectionKeys([row]);
  select.onchange = () =>
    updateState({ spanIndexByKey: { ...state.spanIndexByKey, [key]: select.selectedIndex } });
  return select;
}

/**
 * Return the list item of the candidate group `rows`, which has the zero-based `index`.
 * @param {Api.StaleDecision} stale
 * @param {Api.CandidateRow[]} rows
 * @param {number} index
 */
function renderCandidateGroup(stale, rows, index) {
  const [{ row_key: rowKey, location, status, last_decision: lastDecision }] = rows;
  const isSwap = stale.kind === "swap";
  const checked = rows.every(isRowSelected);
  const title = isSwap ? rowKey.annotator : formatShortLocation(location);
  const id = `candidate-${index}`;
  const onchange = () => toggleRows(stale, rows);
  const checkbox = createElement(
    "label",
    {},
    createElement("input", { type: "checkbox", id, ariaLabel: title, checked, onchange }),
    createElement("kbd", {}, index < MAX_DIGIT_SHORTCUT && index + 1),
  );
  const properties = { title, className: checked ? "selected" : "" };
  if (!isSwap) {
    const note = joinWithDots(rowKey.annotator, status === "quarantined" && status, lastDecision);
    const spanSelect = checked && stale.spans.length > 1 && renderSpanSelect(stale, rows[0]);
    return createElement("li", properties, checkbox, renderRow(rowKey, note), spanSelect);
  }
  const caption = [
    `${title}’s ${formatCount(rows.length, "row")} `,
    rows.some((row) => row.is_swapped) && createElement("small", {}, "already swapped"),
  ];
  return createElement("li", properties, checkbox, createElement("span", {}, caption));
}

/** @param {Api.StaleDecision} stale */
function renderCandidates(stale) {
  const items = getCandidateGroups(stale).map((rows, index) =>
    renderCandidateGroup(stale, rows, index),
  );
  if (!items.length) return createElement("small", {}, "The video has no row to apply it to.");
  if (stale.kind === "swap") return renderList("Apply it to", items);
  const newRows = getNewRows(stale);
  const toggleAllButton =
    newRows.length > 1 && createButton("All", () => toggleRows(stale, newRows), "0");
  return [
    renderList(
      [formatCount(newRows.length, "new row"), toggleAllButton],
      items.slice(0, newRows.length),
    ),
    renderList(
      newRows.length ? "Other rows" : "No new rows. Other rows",
      items.slice(newRows.length),
    ),
  ];
}

/** Return the two columns that compare the open stale decision's rows with the current ones. */
export function renderStaleColumns() {
  const { stale_decision: stale, skip_reason: skipReason } = getVideo();
  if (!stale) return [skipReason && createElement("p", {}, `Conflict: ${skipReason}.`)];
  /**
   * @param {Api.RowKey[]} rowKeys
   * @param {string} noun
   */
  const renderKeys = (rowKeys, noun) =>
    renderList(
      formatCount(rowKeys.length, noun),
      rowKeys.map((rowKey) => createElement("li", {}, renderRow(rowKey, rowKey.annotator))),
    );
  const missingList = renderKeys(stale.missing_rows, "missing row");
  if (stale.kind !== "swap") {
    return [
      [missingList, renderKeys(stale.remaining_rows, "remaining row")],
      stale.is_correction && renderCandidates(stale),
    ];
  }
  const checkedRows = getCheckedRows(stale);
  /** @param {boolean} isNew */
  const getKeys = (isNew) =>
    checkedRows.filter((row) => row.is_new === isNew).map((row) => row.row_key);
  return [
    [renderCandidates(stale), missingList],
    [renderKeys(getKeys(true), "new row"), renderKeys(getKeys(false), "other row")],
  ];
}

/** Return one line per key, which states what the key does to the open stale decision. */
export function renderStaleEffects() {
  const stale = getVideo().stale_decision;
  const action = stale && getReapplyAction(stale);
  /**
   * @param {string} shortcut
   * @param {string} text
   */
  const renderLine = (shortcut, text) =>
    createElement("p", {}, createElement("kbd", {}, shortcut), ` ${text}`);
  const candidateNoun = stale?.kind === "swap" ? "annotator" : "rows";
  const canCheckRows = stale?.candidates.length && action?.shortcut !== "A";
  return [
    canCheckRows && renderLine("1–9", `Check the ${candidateNoun} to apply it to.`),
    action && renderLine(action.shortcut, action.description),
    renderLine(
      "X",
      stale?.is_correction
        ? "Withdraws it. The rows are published without this correction."
        : "Withdraws it. You can then decide again.",
    ),
  ].filter(isTruthy);
}
