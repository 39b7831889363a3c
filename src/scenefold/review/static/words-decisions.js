/** @file Record the Words screen's decisions, and resolve their conflicts with earlier ones. */

import { ApiError, getJson } from "./api.js";
import { closeDialog, openDialog } from "./forms.js";
import { clearNotification, showError, showInfo } from "./notifications.js";
import { recordDecisions, undoLastDecision } from "./reviewer-session.js";
import { createElement, getErrorMessage } from "./ui-utils.js";
import { reloadIfStale, showDecisionResult, showUndoResult } from "./words-navigation.js";
import { getLists, getPendingProposal, state } from "./words-state.js";

export const RELATION_TEXTS = {
  same: "is the same as",
  kind: "is a kind of",
  different: "differs from",
};

/** @typedef {keyof typeof RELATION_TEXTS} Relation */

/**
 * The key of the proposal that was open when each decision was recorded, by decision id.
 * @type {Map<string, string | undefined>}
 */
const proposalKeyByDecision = new Map();

/** Return the option that tells the server which decisions the page has loaded. */
const getViewOptions = () => ({
  last_seen_decision_time: getLists().proposalPage.latest_decision_time,
});

/**
 * Record `decisions` as one batch and show the result, or offer to replace a conflicting decision.
 * @param {Api.DecisionsBody["decisions"]} decisions
 * @param {string} [description] What the reviewer decided. The default is the server's text.
 * @param {GroupQuery} [nextGroup] The group to open afterwards.
 * @returns {Promise<void>}
 */
async function submitDecisions(decisions, description, nextGroup) {
  let entry;
  try {
    entry = await reloadIfStale(recordDecisions(decisions, getViewOptions()));
  } catch (error) {
    if (!(error instanceof ApiError && error.conflict?.can_replace && description)) throw error;
    const undo = { kind: "undo", undoes: error.conflict.decision_id };
    return offerReplacement(error.message, description, () =>
      submitDecisions([...decisions, undo], description, nextGroup),
    );
  }
  proposalKeyByDecision.set(entry.target.ids[0], state.editor.proposal?.key);
  showInfo(description ?? entry.text);
  await showDecisionResult(nextGroup);
}

/**
 * Show the server's `conflictMessage`, and ask whether to keep that decision or to `replace` it.
 * @param {string} conflictMessage
 * @param {string} description
 * @param {() => Promise<unknown>} replace
 */
function offerReplacement(conflictMessage, description, replace) {
  clearNotification();
  openDialog({
    title: "Your answer conflicts with an earlier one",
    submitText: "Replace the earlier answer",
    content: [
      // The message has the focus, so that a second Enter does not replace the answer unread.
      createElement("p", { autofocus: true, tabIndex: -1 }, conflictMessage),
      createElement("p", {}, `Not recorded: ${description}.`),
    ],
    onSubmit() {
      closeDialog();
      return replace().catch((error) => showError(getErrorMessage(error)));
    },
  });
}

/**
 * @param {{role: Role, word: string, target: string, kind: Relation, why?: string}} decision
 */
const submitRelation = (decision) =>
  submitDecisions(
    [decision],
    `“${decision.word}” ${RELATION_TEXTS[decision.kind]} “${decision.target}”`,
  );

/**
 * Answer the open proposal with `kind`. The decision keeps the proposal's reason only if it agrees.
 * @param {Relation} kind
 */
export async function decideProposal(kind) {
  const proposal = getPendingProposal();
  if (!proposal) return;
  const { role, word, relation, target, why } = proposal;
  const doesAgree = kind === relation && !state.isReversed;
  await submitRelation({ kind, role, word, target, why: doesAgree ? why : "" });
}

/** Accept every proposal whose term is only an inflection of its target, as one batch. */
export async function acceptInflections() {
  const decisions = (await getJson("words/inflections")).map(
    ({ role, word, relation, target, why }) => ({ kind: relation, role, word, target, why }),
  );
  if (decisions.length) await submitDecisions(decisions);
}

/**
 * Record the relation `kind` from the entire group that contains `term` to `group`.
 * @param {Api.GroupDetail} group
 * @param {string} term
 * @param {Relation} kind
 */
export async function addRelation({ role, canonical_term: target }, term, kind) {
  const { canonical_term: word } = await getJson("words/group", { role, term });
  if (word === target) throw new Error(`“${term}” is already in this group.`);
  await submitRelation({ kind, role, word, target });
}

/**
 * Remove `term` from `group`.
 * @param {Api.GroupDetail} group
 * @param {string} term
 */
export async function detachTerm({ role, canonical_term: canonicalTerm }, term) {
  const decisions = await getJson("words/detach-requests", { role, term });
  if (!decisions.length) throw new Error(`“${term}” is no longer in this group.`);
  const description = `Removed “${term}” from the group “${canonicalTerm}”`;
  await submitDecisions(decisions, description, { role, term: canonicalTerm });
}

/**
 * Make `newTerm` the canonical term of `group`.
 * @param {Api.GroupDetail} group
 * @param {string} newTerm
 */
export async function renameGroup({ role, canonical_term: canonicalTerm, members }, newTerm) {
  if (newTerm.normalize("NFKC").trim() === canonicalTerm)
    throw new Error(`“${canonicalTerm}” is already the canonical term.`);
  const existingGroup = await getJson("words/group", { role, term: newTerm });
  // Compare the members, because another reviewer may have just renamed this group.
  const isThisGroup = existingGroup.members.some(({ term }) => term === members[0]?.term);
  if (existingGroup.members.length && !isThisGroup)
    throw new Error(`“${newTerm}” is in another group. To merge the groups, add it to this one.`);
  await submitDecisions(
    [{ kind: "spell", field: role, words: [canonicalTerm], spelling: newTerm }],
    `“${newTerm}” replaces “${canonicalTerm}”`,
  );
}

/** @param {string} id */
export const undoDecision = (id) => submitDecisions([{ kind: "undo", undoes: id }]);

/** Undo this tab's last decision, and reopen the proposal that it answered. */
export async function undoLastAndShow() {
  const entry = await reloadIfStale(undoLastDecision(getViewOptions()));
  showInfo(entry.text);
  await showUndoResult(proposalKeyByDecision.get(entry.target.ids[0]));
}
