/**
 * @file List the decisions that are available in the current state.
 *
 * Each is an action: a keyboard `shortcut`, a display `name` and a function to `run`.
 */

import { submitDecision, undoAndShow } from "./decision-flow.js";
import {
  openAddForm,
  openFixForm,
  openMergeForm,
  openMoveForm,
  openRedactForm,
  openRetimeForm,
  openRewordForm,
  openSwapForm,
  openWatchedForm,
  submitRowDecision,
} from "./decision-forms.js";
import { showInfo } from "./notifications.js";
import { getStaleActions } from "./stale-panel.js";
import {
  findLastDecision,
  findRowLabel,
  getLabelRows,
  getLabelsForRows,
  getOpenItem,
  getPanelRows,
  getSelectedRows,
  getVideo,
  isRow,
} from "./state.js";
import { formatTriplet, getBoundingSpan, isTruthy, requireValue } from "./ui-utils.js";

/**
 * The tooltip of each action whose name does not state its whole effect.
 * @type {Record<string, string | undefined>}
 */
const DESCRIPTION_BY_NAME = {
  Confirm: "Mark as correct. The label then counts as reviewed, and has consensus.",
  Choose: "Give all listed rows this span and wording, as one label.",
  Merge: "Make these rows one label.",
  "Keep apart": "Publish these as separate labels, each with its own span.",
  "Keep both": "Publish both labels unchanged.",
  Retime: "Change the start or the end.",
  Reword: "Change the subject, predicate or object.",
  Redact: "Reject, and keep a private name or other text out of all videos.",
  Fix: "Correct this row’s values. The annotator’s file is not changed.",
  "Move sheet": "Move all rows of this row’s sheet to another video.",
  "Swap people": "Exchange two person ids in all of one annotator’s rows of this video.",
  "Mark as watched": "Confirm all labels of this video.",
};

/**
 * Create an action. With a `noEffectReason` it is disabled, and only shows that reason.
 * @param {string} shortcut
 * @param {string} name
 * @param {Command} run
 * @param {string | false} [noEffectReason]
 * @returns {Action}
 */
const createAction = (shortcut, name, run, noEffectReason) => ({
  shortcut,
  name,
  run: noEffectReason ? () => showInfo(noEffectReason) : run,
  tooltip: noEffectReason || DESCRIPTION_BY_NAME[name],
  isDisabled: Boolean(noEffectReason),
});
/** @param {Span} record */
const getSpan = (record) => [record.start_time, record.end_time];
/** @param {Triplet} record */
const getTriplet = ({ subject, predicate, object }) => ({ subject, predicate, object });
/** @param {Api.Row} row */
const isPublished = (row) => row.status === "published";
/** @param {Api.Label[]} labels */
const findBestSupported = (labels) =>
  labels.reduce((best, label) => (label.support > best.support ? label : best));
/** @param {Api.Row[]} rows */
const areReviewed = (rows) => getLabelsForRows(rows).every((label) => label.reviewed);

/**
 * Return whether every one of `rows` already has all of `values`.
 * @param {Api.Row[]} rows
 * @param {Partial<Api.LabelValues>} values
 */
const haveValues = (rows, values) =>
  rows.every((row) =>
    Object.entries(values).every(([name, value]) => Reflect.get(row, name) === value),
  );

/**
 * Return the longest of `rows` that overlaps two mutually disjoint rows, or undefined.
 * @param {Api.Row[]} rows
 */
export function findBridgingRow(rows) {
  const spans = rows.flatMap((row) =>
    row.start_time === null || row.end_time === null
      ? []
      : [{ row, start: row.start_time, end: row.end_time }],
  );
  const bridgingSpans = spans.filter((span) => {
    const neighbors = spans.filter(
      (candidate) => candidate !== span && span.start < candidate.end && candidate.start < span.end,
    );
    const starts = neighbors.map((neighbor) => neighbor.start);
    const ends = neighbors.map((neighbor) => neighbor.end);
    return neighbors.length > 1 && Math.max(...starts) >= Math.min(...ends);
  });
  bridgingSpans.sort((left, right) => right.end - right.start - (left.end - left.start));
  return bridgingSpans.at(0)?.row;
}

/** Return the actions for the open item and the selected rows. */
export function getSelectionActions() {
  const [item, rows] = [getOpenItem(), getSelectedRows()];
  if (item?.kind === "words")
    return [
      createAction("W", "Open in Words", () =>
        location.assign(`words.html?${new URLSearchParams({ proposal: item.about })}`),
      ),
    ];
  if (item?.kind === "stale") return getStaleActions(item);
  if (item?.kind === "swap") {
    /** @param {string} kind */
    const createHandler = (kind) => () =>
      submitDecision(
        { kind, people: item.people, becomes: item.becomes },
        { annotator_scope: item.about },
      );
    return [
      createAction("S", "Swap", createHandler("swap")),
      createAction("C", "No swap", createHandler("keep_people")),
    ];
  }
  if (!rows.length || rows.some((row) => row.status === "rejected")) return [];
  if (rows.every((row) => row.redaction_id))
    return [
      createAction("W", "Reword", () => openRewordForm(rows, rows[0])),
      ...getRejectActions(item, rows),
    ];
  const moveAction =
    rows.length === 1 &&
    !rows[0].is_added &&
    createAction("V", "Move sheet", () => openMoveForm(rows[0]));
  const actions = rows.every(isPublished)
    ? [
        createAction(
          "C",
          "Confirm",
          () => submitRowDecision(rows, "confirm"),
          // Confirming both labels of an `overlap` item resolves it.
          item?.kind !== "overlap" && areReviewed(rows) && "This is already reviewed.",
        ),
        ...getRejectActions(item, rows),
        ...getMergeActions(item, rows),
        ...getEditActions(rows),
      ]
    : [
        rows.length === 1 && createAction("F", "Fix", () => openFixForm(rows[0])),
        ...getRejectActions(item, rows),
      ];
  const redactAction = createAction("Z", "Redact", () => openRedactForm(rows));
  return [...actions, redactAction, moveAction].filter(isTruthy);
}

/**
 * @param {Api.QueueItem | undefined} item
 * @param {Api.Row[]} rows
 */
function getRejectActions(item, rows) {
  const name = rows.length > 1 ? `Reject ${rows.length} rows` : "Reject";
  const bridgingRow = item?.kind === "chain" && findBridgingRow(rows);
  if (!bridgingRow) return [createAction("X", name, () => submitRowDecision(rows, "reject"))];
  return [
    createAction("X", "Reject bridging row", () => submitRowDecision([bridgingRow], "reject")),
    createAction("⇧X", "Reject all", () => submitRowDecision(rows, "reject")),
  ];
}

/**
 * Return Merge and Keep apart. For a pair item they cover both labels, even if one is selected.
 * @param {Api.QueueItem | undefined} item
 * @param {Api.Row[]} selectedRows
 */
function getMergeActions(item, selectedRows) {
  const rows = item?.other_label_id ? getPanelRows() : selectedRows;
  const labels = getLabelsForRows(rows);
  if (labels.length === 1) {
    return [
      rows.length > 1 &&
        createAction(
          "A",
          "Keep apart",
          () => submitRowDecision(rows, "keep_apart", { spans: rows.map(getSpan) }),
          haveValues(rows, getBoundingSpan(rows)) && "Rows with the same span form one label.",
        ),
    ];
  }
  const mergedLabel = { ...findBestSupported(labels), ...getBoundingSpan(labels) };
  const mergeLabels = labels.every((label) => formatTriplet(label) === formatTriplet(mergedLabel))
    ? () =>
        submitRowDecision(rows, "merge", {
          spans: [getSpan(mergedLabel)],
          triplet: getTriplet(mergedLabel),
        })
    : () => openMergeForm(rows, mergedLabel);
  const spans = rows.map((row) => getSpan(requireValue(findRowLabel(row), "The row’s label")));
  return [
    createAction("M", "Merge", mergeLabels),
    createAction(
      "A",
      item?.kind === "other_words" ? "Keep both" : "Keep apart",
      () => submitRowDecision(rows, "keep_apart", { spans }),
      !item && areReviewed(rows) && "These labels are already separate, and reviewed.",
    ),
  ];
}

/** @param {Api.Row[]} rows */
function getEditActions(rows) {
  const labels = getLabelsForRows(rows);
  const isEntireLabel = getLabelRows(labels[0]).length === rows.length;
  return [
    labels.length === 1 &&
      createAction("T", "Retime", () =>
        openRetimeForm(rows, isEntireLabel ? labels[0] : getBoundingSpan(rows)),
      ),
    createAction("W", "Reword", () => openRewordForm(rows, findBestSupported(labels))),
  ];
}

/**
 * Return the actions for one panel entry. Its 1-based `entryNumber` is the Choose shortcut.
 * @param {PanelEntry} entry
 * @param {number} entryNumber
 */
export function getPanelEntryActions({ record, rows }, entryNumber) {
  const panelRows = getPanelRows();
  const shortcut = entryNumber <= 9 ? String(entryNumber) : "";
  const lastDecision = findLastDecision(rows[0]);
  const chooseEntry = () =>
    submitRowDecision(panelRows, "choose", {
      spans: [getSpan(record)],
      triplet: getTriplet(record),
    });
  const hasOtherEntries = panelRows.length > rows.length;
  const { redaction_id: redactionId } = rows[0];
  return [
    redactionId && createAction("", "Undo redaction", () => undoAndShow(redactionId)),
    lastDecision &&
      createAction("", `Undo ${lastDecision.kind.replace("_", " ")}`, () =>
        undoAndShow(lastDecision.id),
      ),
    hasOtherEntries &&
      panelRows.every(isPublished) &&
      createAction(
        shortcut,
        "Choose",
        chooseEntry,
        haveValues(panelRows, { ...getBoundingSpan([record]), ...getTriplet(record) }) &&
          "All rows already have this span and wording.",
      ),
    hasOtherEntries &&
      !(isRow(record) && record.status === "rejected") &&
      createAction("", "Reject", () => submitRowDecision(rows, "reject")),
  ].filter(isTruthy);
}

/** Return the actions that apply to the open video as a whole. */
export function getVideoActions() {
  const { duration, labels, unreviewed_count: unreviewedCount } = getVideo();
  const swapShortcut = getOpenItem()?.kind === "swap" ? "⇧S" : "S";
  return [
    duration && createAction("N", "Add label", openAddForm),
    labels.length &&
      createAction(swapShortcut, "Swap people", () =>
        openSwapForm(getSelectedRows()[0]?.annotator),
      ),
    unreviewedCount && createAction("R", "Mark as watched", openWatchedForm),
  ].filter(isTruthy);
}
