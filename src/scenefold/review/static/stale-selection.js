/**
 * @file Select the rows to which a stale correction is reapplied.
 *
 * The checked rows are the page's selection, so the timeline highlights them.
 */

import { getSelectionKeys, isRowSelected, state, updateState } from "./state.js";

/**
 * Return the groups of rows that have one checkbox: each row or, for a swap, each annotator's rows.
 * @param {Api.StaleDecision} stale
 * @returns {Api.CandidateRow[][]}
 */
export function getCandidateGroups(stale) {
  if (stale.kind !== "swap") return stale.candidates.map((row) => [row]);
  const annotators = new Set(stale.candidates.map((row) => row.row_key.annotator));
  return [...annotators].map((annotator) =>
    stale.candidates.filter((row) => row.row_key.annotator === annotator),
  );
}

/**
 * Return the rows of the checked groups.
 * @param {Api.StaleDecision} stale
 */
export const getCheckedRows = (stale) =>
  getCandidateGroups(stale)
    .filter((rows) => rows.every(isRowSelected))
    .flat();

/**
 * Return the rows that are checked when `stale` is opened.
 *
 * These are all new rows, unless they outnumber the missing rows or need different spans. For a
 * swap, they are its annotator's rows, or else those of the only annotator who has new rows.
 * For a shift there are none, because the annotator may have corrected the times.
 * @param {Api.StaleDecision} stale
 */
export function getInitiallyCheckedRows(stale) {
  if (stale.kind === "shift") return [];
  const groups = getCandidateGroups(stale);
  const newGroups = groups.filter((rows) => rows[0].is_new);
  if (stale.kind !== "swap") {
    const isUnambiguous = newGroups.length <= stale.missing_rows.length && stale.spans.length < 2;
    return isUnambiguous ? newGroups.flat() : [];
  }
  const [{ annotator }] = [...stale.missing_rows, ...stale.remaining_rows];
  const rows =
    groups.find(([row]) => row.row_key.annotator === annotator) ??
    (newGroups.length === 1 ? newGroups[0] : []);
  // If a reviewer has swapped these rows again in the meantime, a second swap would revert that.
  return rows.some((row) => row.is_swapped) ? [] : rows;
}

/**
 * Check `rows`, or uncheck them if all are checked. A swap allows only one group.
 * @param {Api.StaleDecision} stale
 * @param {Api.CandidateRow[]} rows
 */
export function toggleRows(stale, rows) {
  const keys = new Set(getSelectionKeys(rows));
  const otherKeys = stale.kind === "swap" ? [] : state.selectedKeys.filter((key) => !keys.has(key));
  const selectedKeys = rows.every(isRowSelected) ? otherKeys : [...otherKeys, ...keys];
  updateState({ selectedKeys, reason: state.reason });
}

/**
 * Return the index in `stale.spans` of the span that the checked `row` gets.
 *
 * Unless the reviewer has chosen one, rows get the spans in the order in which they were checked.
 * @param {Api.StaleDecision} stale
 * @param {Api.CandidateRow} row
 */
export function getSpanIndex(stale, row) {
  const [key] = getSelectionKeys([row]);
  const defaultIndex = Math.min(state.selectedKeys.indexOf(key), stale.spans.length - 1);
  return state.spanIndexByKey[key] ?? defaultIndex;
}
