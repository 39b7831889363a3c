/** @file Dispatch keyboard shortcuts. The shortcuts of decisions are defined in actions.js. */

import { getPanelEntryActions, getSelectionActions, getVideoActions } from "./actions.js";
import { openBatchDialog } from "./batch-dialog.js";
import { withBusyLock } from "./busy-lock.js";
import { undoLastAndShow } from "./decision-flow.js";
import { copyPlayheadToField } from "./decision-forms.js";
import { openHelpDialog } from "./help-dialog.js";
import { openHistoryDialog } from "./history.js";
import { openAdjacentItem, selectAdjacentLabel } from "./navigation.js";
import * as player from "./player.js";
import { buildAndPublish } from "./publish-dialog.js";
import { playSelection, selectAdjacentPanelEntry } from "./selection.js";
import { getCheckboxShortcuts } from "./stale-panel.js";
import { getOpenItem, getPanelEntries, state, updateState } from "./state.js";
import { toggleSimilarFilter, zoomTimeline } from "./timeline.js";
import { $ } from "./ui-utils.js";

/**
 * Copy the playhead to "Start" or "End", first opening Retime or Fix if no form is open.
 * @param {"Start" | "End"} fieldName
 */
function setBoundaryFromPlayhead(fieldName) {
  if (!state.form)
    getSelectionActions()
      .find(({ shortcut }) => shortcut === "T" || shortcut === "F")
      ?.run();
  copyPlayheadToField(fieldName);
}

/**
 * Keyed by `event.code`, because Alt on macOS and Japanese input methods change `event.key`.
 * @type {Record<string, Command | undefined>}
 */
const PLAYHEAD_COMMANDS = {
  KeyI: () => setBoundaryFromPlayhead("Start"),
  KeyO: () => setBoundaryFromPlayhead("End"),
  KeyP: player.togglePlayback,
  Comma: () => player.stepFrames(-1),
  Period: () => player.stepFrames(1),
};

/**
 * These leave the selection unchanged, so they also work during a request or with a form open.
 * @type {Record<string, Command | undefined>}
 */
const VIEW_COMMANDS = {
  I: PLAYHEAD_COMMANDS.KeyI,
  O: PLAYHEAD_COMMANDS.KeyO,
  ",": PLAYHEAD_COMMANDS.Comma,
  ".": PLAYHEAD_COMMANDS.Period,
  P: playSelection,
  " ": player.togglePlayback,
  ArrowLeft: () => player.seekBy(-1),
  ArrowRight: () => player.seekBy(1),
  "+": () => zoomTimeline(2),
  "=": () => zoomTimeline(2),
  "-": () => zoomTimeline(0.5),
  L: toggleSimilarFilter,
  Y: () => $("reason").focus(),
  G: () => $("video-search").select(),
  "?": openHelpDialog,
};

/** @type {Record<string, Command | undefined>} */
const NAVIGATION_COMMANDS = {
  J: () => openAdjacentItem(1),
  K: () => openAdjacentItem(-1),
  "]": () => selectAdjacentLabel(1),
  "[": () => selectAdjacentLabel(-1),
  ArrowDown: () => selectAdjacentPanelEntry(1),
  ArrowUp: () => selectAdjacentPanelEntry(-1),
};

function getAvailableActions() {
  const entryActions =
    getOpenItem()?.kind === "stale"
      ? getCheckboxShortcuts()
      : getPanelEntries().flatMap((entry, index) => getPanelEntryActions(entry, index + 1));
  return [
    ...getSelectionActions(),
    ...entryActions,
    ...getVideoActions(),
    { shortcut: "U", run: undoLastAndShow },
    { shortcut: "E", run: openBatchDialog },
    { shortcut: "D", run: openHistoryDialog },
    { shortcut: "B", run: buildAndPublish },
  ];
}

/** @param {KeyboardEvent} event */
const getKeyName = ({ key }) => (key.length === 1 ? key.toUpperCase() : key);

/**
 * Return the command for a key pressed in the time field `input`, or undefined to type the key.
 *
 * Keys that cannot continue a time keep their commands, so "." is typed only as a decimal point.
 * The command selects the field's text, so that the next "." does not follow a digit either.
 * @param {KeyboardEvent} event
 * @param {HTMLInputElement} input
 */
function findTimeFieldCommand(event, input) {
  const textBeforeCaret = input.value.slice(0, input.selectionStart ?? 0);
  if (event.key === "." && /^[^.]*\d$/.test(textBeforeCaret)) return undefined;
  const command = event.key.length === 1 && VIEW_COMMANDS[getKeyName(event)];
  if (!command) return undefined;
  return () => {
    input.select();
    command();
  };
}

/**
 * Return the command for a key pressed in a text input or select, or undefined.
 * @param {KeyboardEvent} event
 * @param {HTMLElement} target
 */
function findInputCommand(event, target) {
  const { key, code, altKey } = event;
  if (altKey && state.form) return PLAYHEAD_COMMANDS[code];
  if (target instanceof HTMLInputElement && target.matches("[name=Start], [name=End]"))
    return findTimeFieldCommand(event, target);
  if (key !== "Enter" || target.closest("form")) return undefined;
  // The reason input is outside the form element, but Enter in it must submit the open form.
  return state.form && target === $("reason")
    ? () => $("panel-form").querySelector("form")?.requestSubmit()
    : () => target.blur();
}

/**
 * Return the command for a keydown `event`, or undefined to keep the browser's default.
 * @param {KeyboardEvent} event
 */
function findCommand(event) {
  const { target, altKey, shiftKey, repeat } = event;
  if (!(target instanceof HTMLElement)) return undefined;
  if (event.key === "Escape") {
    return () => {
      target.blur();
      if (!target.closest("header")) updateState({ form: null });
    };
  }
  if (target.matches("input:not([type=checkbox]), select")) return findInputCommand(event, target);
  if (altKey) return PLAYHEAD_COMMANDS[event.code];
  const key = getKeyName(event);
  if (key.startsWith("Arrow") && target.matches("[role=separator]")) return undefined;
  if (key === " " && target.matches("input, form button")) return undefined;
  if (VIEW_COMMANDS[key] || state.form) return VIEW_COMMANDS[key];
  if (NAVIGATION_COMMANDS[key]) return withBusyLock(NAVIGATION_COMMANDS[key]);
  const actions = getAvailableActions();
  const action =
    (shiftKey && actions.find(({ shortcut }) => shortcut === `⇧${key}`)) ||
    actions.find(({ shortcut }) => shortcut === key);
  // Ignore auto-repeat, which would decide a series of items that the reviewer has not seen.
  return action && !repeat ? withBusyLock(action.run) : undefined;
}

/**
 * Run the command that is bound to the keydown `event`, if there is one.
 * @param {KeyboardEvent} event
 */
export function handleKeyDown(event) {
  // Safari ends an IME composition before it reports the Enter that ended it, with keyCode 229.
  if (event.isComposing || event.keyCode === 229) {
    if (event.key === "Enter") event.preventDefault();
    return;
  }
  if (!state.video || $("dialog").open || event.ctrlKey || event.metaKey) return;
  const command = findCommand(event);
  if (!command) return;
  event.preventDefault();
  command();
}
