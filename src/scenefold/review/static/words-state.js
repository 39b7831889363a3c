/** @file Hold the Words screen's state, and derive values from it. */

import { createStore } from "./store.js";
import { requireValue } from "./ui-utils.js";

/** @type {WordsState} */
export const state = {
  lists: null,
  editor: { groups: [] },
  proposalIndex: 0,
  isReversed: false,
  serverError: "",
};

export const { updateState, addStateListener } = createStore(state);

/** Return the lists. Throw if the page has not loaded them yet. */
export const getLists = () => requireValue(state.lists, "The list of proposals");

/**
 * Return the index in `lists` of the proposal whose key is `key`, or -1.
 * @param {string | undefined} key
 */
export const findProposalIndex = (key, lists = getLists()) =>
  lists.proposalPage.proposals.findIndex((proposal) => proposal.key === key);

/** Return the open proposal in its displayed direction, or undefined unless it is still pending. */
export function getPendingProposal() {
  const { proposal } = state.editor;
  if (!proposal || findProposalIndex(proposal.key) < 0) return undefined;
  return state.isReversed
    ? { ...proposal, word: proposal.target, target: proposal.word }
    : proposal;
}

/** Return the editor's groups in their displayed order. */
export const getDisplayedGroups = () =>
  state.isReversed ? state.editor.groups.toReversed() : state.editor.groups;
