/** @file Open the panel forms for decisions that need input from the reviewer. */

import { submitDecision } from "./decision-flow.js";
import { createSelectField, createTextField } from "./forms.js";
import * as player from "./player.js";
import {
  createOptionalRedaction,
  createRedactionFields,
  parseRedactionFields,
} from "./redaction-fields.js";
import { getVideo, updateState } from "./state.js";
import {
  $,
  createElement,
  formatCount,
  formatShortSheet,
  formatTime,
  parseTime,
} from "./ui-utils.js";

const SHORTCUT_BY_TIME_FIELD = { Start: "I", End: "O" };

/**
 * Submit a decision of `kind`, with `extraFields`, for `rows` of the open video, and `redactions`.
 * @param {Api.Row[]} rows
 * @param {string} kind
 * @param {object} [extraFields]
 * @param {DecisionRequest[]} [redactions]
 */
export const submitRowDecision = (rows, kind, extraFields, redactions) =>
  submitDecision({ kind, rows: rows.map((row) => row.row_key), ...extraFields }, {}, redactions);

/**
 * Open a form that closes when the selection changes.
 * @param {string} title
 * @param {string} submitText
 * @param {Content} content
 * @param {FormOptions["onSubmit"]} onSubmit
 */
const openSelectionForm = (title, submitText, content, onSubmit) =>
  updateState({ form: { title, submitText, content, onSubmit } });
/**
 * Open a form that applies to the video, so it stays open while labels are selected and played.
 * @param {string} title
 * @param {string} submitText
 * @param {Content} content
 * @param {FormOptions["onSubmit"]} onSubmit
 */
const openVideoForm = (title, submitText, content, onSubmit) =>
  updateState({ form: { title, submitText, content, onSubmit, isVideoScoped: true } });

/**
 * Set the open form's field `fieldName` ("Start" or "End") to the playhead's time.
 * @param {"Start" | "End"} fieldName
 */
export function copyPlayheadToField(fieldName) {
  const input = $("panel").querySelector(`input[name=${fieldName}]`);
  if (!(input instanceof HTMLInputElement)) return;
  input.value = formatTime(player.getPlayheadTime());
  // With the caret at the end of the time, "." would be typed instead of stepping a frame.
  if (input === document.activeElement) input.select();
}

/**
 * @param {"Start" | "End"} fieldName
 * @param {number | null} time
 */
function createTimeField(fieldName, time) {
  const onclick = () => copyPlayheadToField(fieldName);
  /** @param {MouseEvent} event If the button took the focus, Space would click it again. */
  const onmousedown = (event) => event.preventDefault();
  const playheadButton = createElement(
    "button",
    { type: "button", tabIndex: -1, title: "Use the playhead’s time", onclick, onmousedown },
    "Now ",
    createElement("kbd", {}, SHORTCUT_BY_TIME_FIELD[fieldName]),
  );
  return createTextField(fieldName, time === null ? "" : formatTime(time), playheadButton);
}

/** @param {Span} defaults */
const createSpanFields = (defaults) => [
  createTimeField("Start", defaults.start_time),
  createTimeField("End", defaults.end_time),
];
/** @param {Partial<Triplet>} defaults */
const createTripletFields = (defaults) => [
  createTextField("Predicate", defaults.predicate),
  createTextField("Object", defaults.object),
  createTextField("Subject", defaults.subject),
];
/**
 * Return the object of `triplet`, or its predicate if the object is empty or a person id.
 * @param {Triplet} triplet
 */
const getLastTerm = ({ predicate, object }) =>
  object && !/^d\d+$/.test(object) ? object : (predicate ?? "");
/** @param {string} text */
const normalizePersonId = (text) => text.normalize("NFKC").trim().toLowerCase();
/** @param {FormValues} values */
const parseSpanFields = (values) => ({ spans: [[parseTime(values.Start), parseTime(values.End)]] });
/** @param {FormValues} values */
const parseTripletFields = (values) => ({
  triplet: {
    subject: normalizePersonId(values.Subject),
    predicate: values.Predicate.trim(),
    object: values.Object.trim() || null,
  },
});
/** @param {FormValues} values */
const parseLabelFields = (values) => ({
  ...parseSpanFields(values),
  ...parseTripletFields(values),
});

/**
 * Open the form that retimes `rows`, prefilled with the span of `defaults`.
 * @param {Api.Row[]} rows
 * @param {Span} defaults
 */
export const openRetimeForm = (rows, defaults) =>
  openSelectionForm("Retime", "Retime", createSpanFields(defaults), (values) =>
    submitRowDecision(rows, "retime", parseSpanFields(values)),
  );

/**
 * Open the form that rewords `rows`, prefilled with the triplet of `defaults`.
 * @param {Api.Row[]} rows
 * @param {Triplet} defaults
 */
export function openRewordForm(rows, defaults) {
  const redaction = createOptionalRedaction((values) =>
    values.Predicate === defaults.predicate ? getLastTerm(defaults) : (defaults.predicate ?? ""),
  );
  openSelectionForm("Reword", "Reword", [createTripletFields(defaults), redaction], (values) =>
    submitRowDecision(rows, "reword", parseTripletFields(values), parseRedactionFields(values)),
  );
}

/**
 * Open the form that rejects `rows`, and redacts text in all videos.
 * @param {Api.Row[]} rows
 */
export const openRedactForm = (rows) =>
  openSelectionForm(
    `Reject ${formatCount(rows.length, "row")}, and redact text in all videos`,
    "Reject and redact",
    createRedactionFields(getLastTerm(rows[0].row_key)),
    (values) => submitRowDecision(rows, "reject", {}, parseRedactionFields(values)),
  );

/**
 * Open the form that merges `rows` into one label, prefilled from `defaults`.
 * @param {Api.Row[]} rows
 * @param {Api.LabelValues} defaults
 */
export const openMergeForm = (rows, defaults) =>
  openSelectionForm(
    "Merge into one label",
    "Merge",
    [createTripletFields(defaults), createSpanFields(defaults)],
    (values) => submitRowDecision(rows, "merge", parseLabelFields(values)),
  );

/** Open the form that adds a label, which starts at the playhead by default. */
export function openAddForm() {
  const defaults = { subject: "d1", start_time: player.getPlayheadTime(), end_time: null };
  openVideoForm(
    "Add a missing label",
    "Add",
    [createTripletFields(defaults), createSpanFields(defaults)],
    (values) => submitDecision({ kind: "add", ...parseLabelFields(values) }),
  );
}

/** Open the form that marks the open video as watched, which confirms all of its labels. */
export function openWatchedForm() {
  const { video_id: videoId, unreviewed_count: unreviewedCount, labels_fingerprint } = getVideo();
  const text =
    `Confirm that you have watched all of ${videoId} and that its labels are correct. ` +
    `This marks the remaining ${formatCount(unreviewedCount, "label")} as reviewed.`;
  openSelectionForm("Mark the video as watched", "Confirm", createElement("p", {}, text), () =>
    submitDecision({ kind: "watched" }, { labels_fingerprint }),
  );
}

/**
 * Open the form that swaps two person ids in all of one annotator's rows of the open video.
 * @param {string | undefined} defaultAnnotator
 */
export function openSwapForm(defaultAnnotator) {
  const annotatorOptions = Object.fromEntries(
    getVideo()
      .rows.filter((row) => !row.is_added)
      .map((row) => [row.annotator, row.annotator]),
  );
  openVideoForm(
    "Swap two people",
    "Swap",
    [
      createSelectField("Annotator", annotatorOptions, defaultAnnotator),
      createTextField("Person", "d1"),
      createTextField("With", "d2"),
    ],
    (values) => {
      const people = [values.Person, values.With].map(normalizePersonId);
      return submitDecision({ kind: "swap", people }, { annotator_scope: values.Annotator });
    },
  );
}

/**
 * Open the form that moves the rows of the sheet that contains `row` to another video.
 * @param {Api.Row} row
 */
export function openMoveForm(row) {
  const text =
    `Enter the video that ${formatShortSheet(row.location)} annotates. ` +
    "Its rows move to that video, except those that would still violate a rule.";
  openSelectionForm(
    "Move the sheet",
    "Move",
    [createElement("p", {}, text), createTextField("Video", getVideo().video_id)],
    (values) =>
      submitDecision({ kind: "move", to_video: values.Video }, { sheet_scope: row.location }),
  );
}

/**
 * Open the form that fixes the quarantined `row`. Reversed times are prefilled in order.
 * @param {Api.Row} row
 */
export function openFixForm(row) {
  const start = row.start_time;
  // An end of 0 is more likely an empty cell than a start in the wrong column.
  const end = row.end_time === 0 && start !== null && start > 0 ? null : row.end_time;
  const isReversed = start !== null && end !== null && end < start;
  const content = [
    isReversed &&
      createElement("p", {}, "Start and end are swapped below. Check them against the video."),
    createSpanFields(
      isReversed ? { start_time: end, end_time: start } : { start_time: start, end_time: end },
    ),
    createTripletFields(row),
    createTextField("Video", getVideo().video_id),
  ];
  openSelectionForm("Fix the row", "Fix", content, (values) =>
    submitRowDecision([row], "fix", { ...parseLabelFields(values), to_video: values.Video }),
  );
}
