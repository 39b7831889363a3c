/** @file Submit a decision or an undo, then navigate to its result or to the next queue item. */

import { ITEM_KINDS } from "./item-kinds.js";
import { goToDecision, openItemAtIndex, reloadIfStale } from "./navigation.js";
import { showInfo } from "./notifications.js";
import { recordDecisions, recordReapplication, undoLastDecision } from "./reviewer-session.js";
import { findQueueIndex, getOpenItem, getVideo, state, updateState } from "./state.js";
import { $ } from "./ui-utils.js";

/** Return the option that tells the server which decisions the page has loaded. */
const getViewOptions = () => ({ last_seen_decision_time: getVideo().latest_decision_time });

/**
 * Return the open item, or null if a decision of this `kind` is unrelated to that item.
 * @param {DecisionRequest} decision
 */
function getResolvedItem({ kind }) {
  const item = getOpenItem();
  return kind === "add" || (kind === "swap" && item?.kind !== "swap") ? null : item;
}

/**
 * Await `request`, which records a decision, then show its result.
 *
 * If it resolves the `item` opened from the queue and auto-advance is on, open the next item.
 * @param {Promise<Api.HistoryEntry>} request
 * @param {Api.QueueItem | null | undefined} item
 */
async function showResult(request, item) {
  const shouldAdvance =
    item && state.openItemKey === state.queueItemKey && $("auto-advance").checked;
  const queueIndex = shouldAdvance ? findQueueIndex(state.openItemKey) : -1;
  const entry = await reloadIfStale(request);
  updateState({ form: null, reason: "" });
  await (queueIndex < 0 ? goToDecision(entry) : openItemAtIndex(queueIndex));
  showInfo(entry.text);
}

/**
 * Record `decision` for the open video, in one batch with `redactions`, then show its result.
 *
 * `scope` makes the server select the rows: those of an annotator (`annotator_scope`), of a row's
 * sheet (`sheet_scope`), or of all labels in the video (`labels_fingerprint`).
 * @param {DecisionRequest} decision
 * @param {DecisionOptions} scope
 * @param {DecisionRequest[]} redactions
 */
export function submitDecision(decision, scope = {}, redactions = []) {
  const item = getResolvedItem(decision);
  const why =
    state.reason ||
    (item && decision.kind !== "watched" ? `Queued: ${ITEM_KINDS[item.kind].title}` : "");
  const requests = [
    { video_id: getVideo().video_id, ...decision, why },
    ...redactions.map((redaction) => ({ ...redaction, why: state.reason })),
  ];
  return showResult(recordDecisions(requests, { ...getViewOptions(), ...scope }), item);
}

/**
 * Apply the stale correction `id` to its remaining rows and `replacements`, then show the result.
 * @param {string} id
 * @param {Api.Replacement[]} replacements
 */
export function submitReapplication(id, replacements) {
  const request = recordReapplication({
    decision_id: id,
    replacements,
    why: state.reason,
    ...getViewOptions(),
  });
  return showResult(request, getOpenItem());
}

/** @param {Api.HistoryEntry} entry */
async function showUndoResult(entry) {
  await goToDecision(entry);
  showInfo(entry.text);
}

/**
 * Undo the decision or batch `id`, and show the affected rows.
 * @param {string} id
 */
export const undoAndShow = async (id) =>
  showUndoResult(
    await reloadIfStale(recordDecisions([{ kind: "undo", undoes: id }], getViewOptions())),
  );

/** Undo this tab's last decision, and show the affected rows. */
export const undoLastAndShow = async () =>
  showUndoResult(await reloadIfStale(undoLastDecision(getViewOptions())));
