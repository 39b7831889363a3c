/** @file Start the Words screen: bind the keys and static controls, and render on state changes. */

import { runWhenIdle, withBusyLock, withSingleClick } from "./busy-lock.js";
import { focusFirstMatch } from "./forms.js";
import { renderBanner, renderBuildStatus } from "./page-header.js";
import { bindReviewerInput } from "./reviewer-session.js";
import { $, createElement } from "./ui-utils.js";
import { acceptInflections, decideProposal, undoLastAndShow } from "./words-decisions.js";
import { playGroupExample } from "./words-examples.js";
import { renderGroupCard, renderGroupEditor } from "./words-group-editor.js";
import { renderLists } from "./words-lists.js";
import {
  applySearch,
  openAdjacentProposal,
  openLinkedProposal,
  startPolling,
} from "./words-navigation.js";
import { renderProposalEditor, reverseProposal } from "./words-proposal-editor.js";
import { addStateListener, getDisplayedGroups, state, updateState } from "./words-state.js";

/** @type {Record<string, Command | undefined>} */
const DECISION_COMMANDS = {
  S: () => decideProposal("same"),
  A: () => decideProposal("kind"),
  D: () => decideProposal("different"),
  I: acceptInflections,
  U: undoLastAndShow,
};
/** @type {Record<string, Command | undefined>} */
const NAVIGATION_COMMANDS = {
  J: () => openAdjacentProposal(1),
  K: () => openAdjacentProposal(-1),
  ARROWDOWN: () => openAdjacentProposal(1),
  ARROWUP: () => openAdjacentProposal(-1),
  T: reverseProposal,
  1: () => playGroupExample(0),
  2: () => playGroupExample(1),
};

function renderEditorContent() {
  const { proposal, openGroup, groups } = state.editor;
  if (proposal) return renderProposalEditor(proposal);
  if (openGroup) return renderGroupEditor(groups[0]);
  return [
    createElement("h2", {}, "No proposal is open"),
    createElement("p", {}, "Select a proposal, or a group to add a term or to rename it."),
  ];
}

/** Render the editor. A field keeps the focus, so that further typing runs no shortcuts. */
function renderEditor() {
  const label = $("editor").querySelector(":focus")?.ariaLabel;
  $("editor").replaceChildren(...renderEditorContent());
  if (label) focusFirstMatch($("editor"), [`[aria-label="${label}"]`]);
}

/** The data that is rendered. Rendering it again would clear the group editor's inputs. */
let renderedData = /** @type {unknown[]} */ ([]);

addStateListener(() => {
  renderBanner(state.serverError);
  const data = [state.lists, state.editor, state.isReversed];
  if (!state.lists || data.every((value, index) => value === renderedData[index])) return;
  renderedData = data;
  renderBuildStatus(state.lists.proposalPage.unbuilt_decision_count);
  renderLists();
  renderEditor();
  $("cards").replaceChildren(...getDisplayedGroups().map(renderGroupCard));
});

/** @param {KeyboardEvent} event */
function handleKeyDown(event) {
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  // Auto-repeat would decide or undo a series of proposals that the reviewer has not seen.
  if (event.repeat && event.key === "Enter") return event.preventDefault();
  if ($("dialog").open) return;
  const { target } = event;
  if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
    if (event.key === "Escape" || (event.key === "Enter" && !target.form)) target.blur();
    return;
  }
  const key = event.key.toUpperCase();
  const command = NAVIGATION_COMMANDS[key] ?? (!event.repeat && DECISION_COMMANDS[key]);
  if (key === "/") $("search").select();
  else if (command) withBusyLock(command)();
  else return;
  event.preventDefault();
}

document.onkeydown = handleKeyDown;
$("undo-button").onclick = withSingleClick(undoLastAndShow);
$("accept-inflections").onclick = withSingleClick(acceptInflections);
$("search").oninput = () => runWhenIdle(applySearch);
// The dialog can open under the pointer between the two clicks of a double click.
$("dialog").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());

await withBusyLock(
  async () => {
    await bindReviewerInput($("reviewer-name"));
    await openLinkedProposal();
  },
  (serverError) => updateState({ serverError }),
)();
startPolling();
