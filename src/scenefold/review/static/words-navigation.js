/** @file Navigate between proposals and groups, and synchronize the Words screen with the server. */

import { getJson } from "./api.js";
import { showError, showInfo } from "./notifications.js";
import { createServerSync } from "./server-sync.js";
import { $, isTruthy } from "./ui-utils.js";
import { playGroupExample } from "./words-examples.js";
import { findProposalIndex, getLists, state, updateState } from "./words-state.js";

const PAGE_SIZE = 100;
const INITIAL_QUERY = { search: "", limits: { proposals: PAGE_SIZE, groups: PAGE_SIZE } };

/**
 * Fetch both lists. The proposals extend at least to the one whose key is `openKey`.
 * @param {Pick<WordLists, "search" | "limits">} query
 * @returns {Promise<WordLists>}
 */
async function fetchLists({ search, limits }, openKey = "") {
  // This response dates the page, so no other may be older.
  const proposalPage = await getJson("words/proposals", {
    search,
    limit: limits.proposals,
    open_key: openKey,
  });
  const groupPage = await getJson("words/groups", { search, limit: limits.groups });
  const proposalLimit = Math.max(limits.proposals, proposalPage.proposals.length);
  return { search, limits: { ...limits, proposals: proposalLimit }, proposalPage, groupPage };
}

/**
 * Fetch the groups that the editor shows for `proposal` or `openGroup`.
 * @param {Omit<WordsEditor, "groups">} subject
 * @returns {Promise<WordsEditor>}
 */
async function fetchEditor({ proposal, openGroup }) {
  const queries = proposal
    ? [proposal.word, proposal.target].map((term) => ({ role: proposal.role, term }))
    : [openGroup].filter(isTruthy);
  const groups = await Promise.all(queries.map((query) => getJson("words/group", query)));
  return { proposal, openGroup, groups };
}

/**
 * Apply `changes`, which open a proposal or a group, and play its first example.
 * @param {Partial<WordsState>} changes
 */
function showEditor(changes) {
  updateState({ ...changes, isReversed: false, serverError: "" });
  const key = state.editor.proposal?.key;
  const query = key ? `?${new URLSearchParams({ proposal: key })}` : "";
  history.replaceState(null, "", location.pathname + query);
  document.querySelector(".list [aria-current=true]")?.scrollIntoView({ block: "nearest" });
  playGroupExample(0);
}

/**
 * Open the proposal at `index`, clamped to the bounds of `lists`.
 * @param {number} index
 */
export async function openProposalAtIndex(index, lists = getLists()) {
  const { proposals } = lists.proposalPage;
  const proposalIndex = Math.max(Math.min(index, proposals.length - 1), 0);
  const editor = await fetchEditor({ proposal: proposals[proposalIndex] });
  showEditor({ lists, editor, proposalIndex });
}

/** @param {GroupQuery} query */
export const openGroup = async (query, lists = getLists()) =>
  showEditor({ lists, editor: await fetchEditor({ openGroup: query }) });

/** Open the proposal that the URL names, or else the first one. */
export async function openLinkedProposal() {
  const key = new URLSearchParams(location.search).get("proposal") ?? "";
  const lists = await fetchLists(INITIAL_QUERY, key);
  const index = findProposalIndex(key, lists);
  if (index >= 0 || !key) return openProposalAtIndex(index, lists);
  showEditor({ lists });
  showError(`That proposal is no longer pending (${key}).`);
}

/**
 * Open the next (`step` 1) or previous (`step` -1) proposal.
 * @param {number} step
 */
export async function openAdjacentProposal(step) {
  const openIndex = findProposalIndex(state.editor.proposal?.key);
  // With no pending proposal open, the next is the one that has shifted to `state.proposalIndex`.
  const index = openIndex < 0 ? state.proposalIndex + Math.min(step, 0) : openIndex + step;
  const { proposals, total_count: totalCount } = getLists().proposalPage;
  if (index >= proposals.length && index < totalCount) await loadMoreEntries("proposals");
  await openProposalAtIndex(index);
  if (openIndex >= 0 && openIndex === state.proposalIndex)
    showInfo(`This is the ${step > 0 ? "last" : "first"} proposal.`);
}

/** @param {keyof WordLists["limits"]} listId */
export async function loadMoreEntries(listId) {
  const { search, limits } = getLists();
  const query = { search, limits: { ...limits, [listId]: limits[listId] + PAGE_SIZE } };
  updateState(await fetchScreenData(query));
}

/** Filter the lists by the search input, unless they already are, and open the first proposal. */
export async function applySearch() {
  const search = $("search").value;
  if (search !== getLists().search)
    await openProposalAtIndex(0, await fetchLists({ ...INITIAL_QUERY, search }));
}

/** Reload after this tab's decision, and open the same group or the next pending proposal. */
export async function showDecisionResult(groupQuery = state.editor.openGroup) {
  const openIndex = findProposalIndex(state.editor.proposal?.key);
  const lists = await fetchLists(getLists());
  await (groupQuery
    ? openGroup(groupQuery, lists)
    : openProposalAtIndex(openIndex < 0 ? state.proposalIndex : openIndex, lists));
}

/**
 * Reload after an undo, and open the proposal whose key is `key` if it is pending again.
 * @param {string | undefined} key
 */
export async function showUndoResult(key) {
  if (state.editor.openGroup || !key) return showDecisionResult();
  const lists = await fetchLists(getLists(), key);
  const index = findProposalIndex(key, lists);
  await openProposalAtIndex(index < 0 ? state.proposalIndex : index, lists);
}

/**
 * Fetch the lists and the editor again, and return them as changes for a single `updateState`.
 *
 * A proposal that is no longer pending stays open, so that a key press cannot answer another one.
 * @param {Pick<WordLists, "search" | "limits">} query
 */
async function fetchScreenData(query = getLists()) {
  const { proposal, openGroup } = state.editor;
  const lists = await fetchLists(query, proposal?.key);
  const index = findProposalIndex(proposal?.key, lists);
  const editor = await fetchEditor({
    proposal: lists.proposalPage.proposals[index] ?? proposal,
    openGroup,
  });
  return { lists, editor, proposalIndex: index < 0 ? state.proposalIndex : index, serverError: "" };
}

/** Return whether the reviewer has typed a term or chosen a relation in the group editor. */
const hasEditorInput = () =>
  [...$("editor").querySelectorAll("input")].some((input) => input.value) ||
  [...$("editor").querySelectorAll("select")].some((select) => select.selectedIndex > 0);

export const { reloadIfStale, syncState, startPolling } = createServerSync({
  state,
  updateState,
  getLoadedData: () => state.lists && state.editor,
  loadInitialData: openLinkedProposal,
  hasRevision: (revision) => revision === state.lists?.proposalPage.revision,
  fetchData: fetchScreenData,
  applyData: updateState,
  isEditing: () => $("dialog").open || hasEditorInput(),
});
