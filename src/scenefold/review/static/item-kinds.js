/** @file Define the display texts and batch actions of each kind of queue item. */

const CONFIRM = { confirm: "Confirm" };
const REJECT = { reject: "Reject" };
const MERGE = { merge: "Merge" };
const KEEP_APART = { keep_apart: "Keep apart" };

/**
 * The item kinds in queue order. `batchActions` maps each batch action to its display text.
 * A `hint` quotes the names of the buttons that it refers to.
 * @type {Record<Api.QueueItem["kind"], ItemKind>}
 */
export const ITEM_KINDS = {
  stale: {
    name: "Stale decision",
    title: "This decision’s rows have changed",
    hint: "“Apply” it to the new rows, or “Withdraw” it.",
    batchActions: { undo: "Withdraw" },
  },
  quarantined: {
    name: "Quarantined",
    title: "This row violates a rule",
    hint: "It is excluded from the release until you “Fix” it. “Reject” drops it.",
    batchActions: REJECT,
  },
  words: {
    name: "Words",
    title: "Two terms may be synonyms",
    hint: "Vocabulary decisions apply to the whole campaign. Use the Words screen.",
  },
  swap: {
    name: "Swapped people",
    title: "Person ids may be swapped",
    hint: "The annotators agree better with this renumbering. “Swap” applies it.",
    batchActions: { swap: "Swap", keep_people: "No swap" },
  },
  overlap: {
    name: "Overlap",
    title: "A reviewed label overlaps another label",
    hint: "They have the same wording. “Merge” them, or “Keep apart” as two events.",
    batchActions: { ...MERGE, ...KEEP_APART },
  },
  chain: {
    name: "Several events",
    title: "This label may combine separate events",
    hint: "A long row bridges rows that do not overlap. Reject it, or “Confirm” one event.",
    batchActions: { ...CONFIRM, ...KEEP_APART },
  },
  other_words: {
    name: "Other words",
    title: "These labels may describe the same event",
    hint: "“Choose” the better wording, or “Keep both” if the events differ.",
    batchActions: { keep_apart: "Keep both" },
  },
  far_apart: {
    name: "Far apart",
    title: "The boundaries are far apart",
    hint: "“Confirm” the merged span, “Choose” one row’s span, or “Retime” the label.",
    batchActions: { ...CONFIRM, ...KEEP_APART },
  },
  near_miss: {
    name: "Near miss",
    title: "These spans are close but do not overlap",
    hint: "“Merge” them if they are one event, or “Keep apart” as two.",
    batchActions: { ...MERGE, ...KEEP_APART },
  },
  lone: {
    name: "One annotator",
    title: "Only one annotator labelled this",
    hint: "“Confirm” it if it occurs in the video, or else “Reject” it.",
    batchActions: { ...CONFIRM, ...REJECT },
  },
};
