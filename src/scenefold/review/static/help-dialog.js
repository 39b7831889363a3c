/** @file Explain the page's terms, and list its keyboard shortcuts. */

import { openDialog } from "./forms.js";
import { createElement } from "./ui-utils.js";

const TERM_DEFINITIONS = {
  Row: "One annotator’s record of one action. Each annotator has a timeline lane.",
  Triplet: "Who does what, and to what: “d1 hold cup”. d1, d2, … are the people.",
  Label: "Overlapping rows with one triplet, merged. The Merged lane is what gets published.",
  Consensus: "Enough annotators, or a reviewer, back the label. Scores count only such labels.",
};

const SHORTCUT_DESCRIPTIONS = {
  "J K": "Next, previous item",
  "] [": "Next, previous label",
  "↓ ↑": "Select a listed row",
  "C X": "Confirm, reject",
  Z: "Reject, and redact text",
  "1–9": "Choose a listed row; check a row",
  "A X": "Apply, withdraw a stale decision",
  "M A": "Merge, keep apart",
  "T W": "Retime, reword",
  "F V": "Fix a row, move its sheet",
  "N S": "Add a label, swap people",
  R: "Mark the video as watched",
  E: "Batch decision",
  Y: "Enter a reason",
  "U D": "Undo my last; list decisions",
  "P Space": "Play the selection; play or pause",
  ", .": "Previous, next frame",
  "← →": "Back, forward 1 second",
  "I O": "Set start, end to the playhead",
  Alt: "Hold for playhead keys in a form",
  "+ − L": "Zoom; show only similar labels",
  "G B": "Go to a video; build and publish",
};

/** Open the dialog that defines the terms and lists the keyboard shortcuts. */
export function openHelpDialog() {
  /** @param {string} keys */
  const renderKeys = (keys) => keys.split(" ").map((key) => createElement("kbd", {}, key));
  /**
   * @param {Record<string, string>} definitions
   * @param {(term: string) => Content} renderTerm
   */
  const renderDefinitions = (definitions, renderTerm) =>
    Object.entries(definitions).map(([term, definition]) => [
      createElement("dt", {}, renderTerm(term)),
      createElement("dd", {}, definition),
    ]);
  openDialog({
    title: "Help",
    content: [
      createElement("dl", { className: "terms" }, renderDefinitions(TERM_DEFINITIONS, String)),
      createElement("h3", {}, "Keyboard shortcuts"),
      createElement("dl", {}, renderDefinitions(SHORTCUT_DESCRIPTIONS, renderKeys)),
    ],
  });
}
