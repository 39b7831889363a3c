/** @file Render the Words screen's lists of proposals and synonym groups. */

import { withBusyLock } from "./busy-lock.js";
import { $, createButton, createElement, formatCount, joinWithDots } from "./ui-utils.js";
import { loadMoreEntries, openGroup, openProposalAtIndex } from "./words-navigation.js";
import { getLists, state } from "./words-state.js";

const SHORT_RELATION_TEXTS = { same: "→", kind: "kind of" };

/** @param {number} rowCount */
export const renderRowCount = (rowCount) =>
  createElement("span", { className: "row-count" }, formatCount(rowCount, "row"));

/**
 * @param {string} term
 * @param {string} relationText
 * @param {string} target
 */
export const renderRelation = (term, relationText, target) => [
  createElement("b", {}, term),
  createElement("span", { className: "relation" }, ` ${relationText} `),
  createElement("b", {}, target),
];

/**
 * Return a badge with the likelihood of `proposal`. It is an estimate, so it is never 100%.
 * @param {Api.Proposal} proposal
 */
export const renderLikelihood = ({ likelihood, is_likely: isLikely }, suffix = "") =>
  createElement(
    "span",
    {
      className: isLikely ? "likelihood is-likely" : "likelihood",
      title: "The estimated likelihood that this proposal is correct",
    },
    `${Math.min(Math.round(100 * likelihood), 99)}%${suffix}`,
  );

/** Render both lists, and the button that accepts all inflections. */
export function renderLists() {
  const { search, proposalPage, groupPage } = getLists();
  $("accept-inflections").hidden = !proposalPage.inflection_count;
  $("accept-inflections").replaceChildren(
    `Accept ${formatCount(proposalPage.inflection_count, "inflection")} `,
    createElement("kbd", {}, "I"),
  );
  renderList(
    "proposals",
    proposalPage.proposals.map(renderProposalButton),
    proposalPage.total_count,
    search ? "No matching proposals." : "No pending proposals.",
  );
  const groupButtons = groupPage.groups.map(renderGroupButton);
  renderList("groups", groupButtons, groupPage.total_count, "No matching terms.");
}

/**
 * @param {keyof WordLists["limits"]} listId
 * @param {HTMLButtonElement[]} buttons
 * @param {number} totalCount
 * @param {string} emptyText
 */
function renderList(listId, buttons, totalCount, emptyText) {
  const loadMoreButton = createButton(
    `Load more (${totalCount.toLocaleString("en")} in total)`,
    withBusyLock(() => loadMoreEntries(listId)),
  );
  loadMoreButton.className = "load-more";
  const listItems = [...buttons, ...(buttons.length < totalCount ? [loadMoreButton] : [])].map(
    (button) => createElement("li", {}, button),
  );
  $(listId).replaceChildren(
    ...(totalCount ? listItems : [createElement("li", { className: "empty" }, emptyText)]),
  );
  $(`${listId}-count`).textContent = totalCount.toLocaleString("en");
}

/**
 * @param {Api.Proposal} proposal
 * @param {number} proposalIndex
 */
function renderProposalButton(proposal, proposalIndex) {
  const { key, word, relation, target, rows: rowCount, why } = proposal;
  const button = createButton(
    [
      createElement("span", {}, renderRelation(word, SHORT_RELATION_TEXTS[relation], target)),
      renderLikelihood(proposal),
      createElement("small", {}, joinWithDots(formatCount(rowCount, "row"), why)),
    ],
    withBusyLock(() => openProposalAtIndex(proposalIndex)),
  );
  button.ariaCurrent = String(key === state.editor.proposal?.key);
  return button;
}

/** @param {Api.GroupSummary} group */
function renderGroupButton({ role, canonical_term: canonicalTerm, row_count: rowCount, terms }) {
  const synonyms = terms.filter((term) => term !== canonicalTerm);
  const button = createButton(
    [
      createElement("span", {}, canonicalTerm),
      renderRowCount(rowCount),
      createElement("small", {}, joinWithDots(role, synonyms.join(", "))),
    ],
    withBusyLock(() => openGroup({ role, term: canonicalTerm })),
  );
  const displayedGroup = state.editor.openGroup && state.editor.groups[0];
  button.ariaCurrent = String(
    role === displayedGroup?.role && canonicalTerm === displayedGroup.canonical_term,
  );
  return button;
}
