/**
 * @file Track this tab's reviewer name and undo stack, and submit decisions under that name.
 *
 * The undo stack is per tab (in sessionStorage), because two tabs may use the same reviewer name.
 */

import { ApiError, getJson, postJson } from "./api.js";

/** @returns {string[]} */
const loadUndoStack = () => JSON.parse(sessionStorage.getItem("undoStack") ?? "[]");
/** @param {string[]} ids */
const saveUndoStack = (ids) => sessionStorage.setItem("undoStack", JSON.stringify(ids));
const getReviewerName = () => sessionStorage.getItem("reviewerName") ?? "";

// A duplicated tab inherits a copy of sessionStorage with this flag set. It has made no decisions,
// so its undo stack is cleared.
if (sessionStorage.getItem("isTabOpen")) saveUndoStack([]);
addEventListener("pageshow", () => sessionStorage.setItem("isTabOpen", "true"));
addEventListener("pagehide", () => sessionStorage.removeItem("isTabOpen"));

/**
 * Bind `input` to this tab's reviewer name, which defaults to the server's.
 * @param {HTMLInputElement} input
 */
export async function bindReviewerInput(input) {
  if (!getReviewerName()) sessionStorage.setItem("reviewerName", await getJson("reviewer"));
  input.value = getReviewerName();
  input.oninput = () => sessionStorage.setItem("reviewerName", input.value);
}

/** @param {Api.HistoryEntry} entry */
function pushUndoStack(entry) {
  saveUndoStack([...loadUndoStack(), entry.id]);
  return entry;
}

/**
 * Record `decisions` as one batch, which a single undo reverts, and return its history entry.
 * @param {Api.DecisionsBody["decisions"]} decisions
 * @param {DecisionOptions} options
 */
export const recordDecisions = async (decisions, options = {}) =>
  pushUndoStack(await postJson("decisions", { decisions, ...options, by: getReviewerName() }));

/**
 * Record one action on many queue items, and return the batch's history entry.
 * @param {Omit<Api.BatchBody, "by">} body
 */
export const recordBatch = async (body) =>
  pushUndoStack(await postJson("batch", { ...body, by: getReviewerName() }));

/**
 * Replace a stale correction with one on the current rows, and return the batch's history entry.
 * @param {Omit<Api.ReapplyBody, "by">} body
 */
export const recordReapplication = async (body) =>
  pushUndoStack(await postJson("reapply", { ...body, by: getReviewerName() }));

/**
 * Undo the decision or batch on top of the undo stack, and return the undo's history entry.
 * @param {DecisionOptions} options
 */
export async function undoLastDecision(options) {
  const lastId = loadUndoStack().at(-1);
  if (!lastId) throw new Error("This tab has no decision to undo.");
  const popUndoStack = () => saveUndoStack(loadUndoStack().slice(0, -1));
  try {
    const entry = await postJson("decisions", {
      decisions: [{ kind: "undo", undoes: lastId }],
      ...options,
      by: getReviewerName(),
    });
    popUndoStack();
    return entry;
  } catch (error) {
    // A stale view without a conflicting decision means that the decision is already undone.
    if (error instanceof ApiError && error.isStaleView && !error.conflict) popUndoStack();
    throw error;
  }
}
