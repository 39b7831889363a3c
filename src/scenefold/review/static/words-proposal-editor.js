/** @file Render the open proposal, with its answers and their effects. */

import { withBusyLock, withSingleClick } from "./busy-lock.js";
import { createButton, createElement, formatCount } from "./ui-utils.js";
import { RELATION_TEXTS, decideProposal } from "./words-decisions.js";
import { renderLikelihood, renderRelation } from "./words-lists.js";
import { openAdjacentProposal } from "./words-navigation.js";
import { getDisplayedGroups, getPendingProposal, state, updateState } from "./words-state.js";

/** Exchange the `word` and `target` of the open proposal, without recording a decision. */
export function reverseProposal() {
  if (getPendingProposal()) updateState({ isReversed: !state.isReversed });
}

const renderNavigationButtons = () => [
  createButton("Previous", () => withBusyLock(openAdjacentProposal)(-1), "K"),
  createButton("Next", () => withBusyLock(openAdjacentProposal)(1), "J"),
];

/**
 * Return the editor's content for the open `proposal`.
 * @param {Api.Proposal} proposal
 */
export function renderProposalEditor(proposal) {
  const pendingProposal = getPendingProposal();
  return pendingProposal ? renderQuestion(pendingProposal) : renderResolvedProposal(proposal);
}

/** @param {Api.Proposal} proposal */
function renderQuestion(proposal) {
  const { role, word, relation, target, why } = proposal;
  // Unlike `same`, a reversed `kind` is another statement than the one that was scored.
  const isScored = relation === "same" || !state.isReversed;
  const rowsText = formatCount(getDisplayedGroups()[0].row_count, "row");
  /** @type {[keyof typeof RELATION_TEXTS, string, string, string][]} */
  const answers = [
    ["same", "Same", "S", `“${target}” replaces the ${role} “${word}” in ${rowsText}.`],
    ["kind", "A kind of it", "A", `Labels keep both terms. “${word}” also counts as “${target}”.`],
    ["different", "Different", "D", "Labels keep both terms. The pair is not proposed again."],
  ];
  const answerElements = answers.map(([kind, name, shortcut, effect]) => {
    const decide = withSingleClick(() => decideProposal(kind));
    const button = createButton(name, decide, shortcut);
    button.classList.toggle("primary", isScored && proposal.is_likely && kind === relation);
    return [button, createElement("span", {}, effect)];
  });
  return [
    createElement(
      "h2",
      {},
      renderRelation(word, RELATION_TEXTS[relation], target),
      "? ",
      isScored && renderLikelihood(proposal, " likely"),
    ),
    // The reasons vary in length, so they follow the buttons, which then never move.
    createElement("div", { className: "answers" }, answerElements),
    createElement("p", {}, `${isScored ? "Evidence" : "Evidence for the reverse"}: ${why}.`),
    createElement(
      "div",
      { className: "actions" },
      createButton("Reverse the terms", withBusyLock(reverseProposal), "T"),
      renderNavigationButtons(),
    ),
  ];
}

/** @param {Api.Proposal} proposal */
function renderResolvedProposal({ word, target }) {
  const entry = state.editor.groups
    .flatMap((group) => group.latest_decision ?? [])
    .toSorted((left, right) => Date.parse(left.at) - Date.parse(right.at))
    .at(-1);
  return [
    createElement("h2", {}, renderRelation(word, "and", target)),
    createElement(
      "p",
      { className: "resolved", role: "alert" },
      "This proposal is no longer pending.",
      entry && ` Latest decision on these terms, by ${entry.by}: ${entry.text}.`,
      entry && " To change it, select a term below.",
    ),
    createElement("div", { className: "actions" }, renderNavigationButtons()),
  ];
}
