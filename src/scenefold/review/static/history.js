/** @file List the active decisions, so that they can be searched, opened and undone. */

import { getJson } from "./api.js";
import { withSingleClick } from "./busy-lock.js";
import { undoAndShow } from "./decision-flow.js";
import { closeDialog, openDialog } from "./forms.js";
import { goToDecision } from "./navigation.js";
import { showError } from "./notifications.js";
import { PAGE_SIZE } from "./state.js";
import {
  createButton,
  createElement,
  formatCount,
  getErrorMessage,
  joinWithDots,
} from "./ui-utils.js";

/**
 * Return a button that shows the history `entry`'s text and details.
 * @param {Api.HistoryEntry} entry
 * @param {(event: MouseEvent) => void} onclick
 */
export function renderDecisionLink(entry, onclick) {
  const date = new Date(entry.at).toLocaleDateString("sv");
  return createElement(
    "button",
    { type: "button", className: "decision-link", title: entry.text, onclick },
    createElement("div", {}, entry.text),
    createElement("small", {}, joinWithDots(entry.video_id, entry.by, date, entry.why)),
  );
}

/**
 * Return a list item for the history `entry`, with buttons that open it and undo it.
 * @param {Api.HistoryEntry} entry
 */
export function renderHistoryEntry(entry) {
  /** @param {Command} handler */
  const withDialogClosed = (handler) =>
    withSingleClick(() => {
      closeDialog();
      return handler();
    });
  return createElement(
    "li",
    {},
    renderDecisionLink(
      entry,
      withDialogClosed(() => goToDecision(entry)),
    ),
    createButton(
      "Undo",
      withDialogClosed(() => undoAndShow(entry.id)),
    ),
  );
}

/** Open the searchable list of active decisions, and resolve once its first page has loaded. */
export function openHistoryDialog() {
  const entryList = createElement("ol", { className: "decisions" });
  const countElement = createElement("small", { role: "status" });
  const searchInput = createElement("input", {
    type: "search",
    autofocus: true,
    ariaLabel: "Search decisions",
    placeholder: "Search by video, term, reviewer, date or reason",
    oninput: () => loadEntries(PAGE_SIZE),
  });
  /** @param {number} limit */
  async function loadEntries(limit) {
    const search = searchInput.value;
    try {
      const { entries, total_count: totalCount } = await getJson("decisions", { search, limit });
      if (search !== searchInput.value) return; // A newer request supersedes this response.
      countElement.textContent = formatCount(totalCount, "decision");
      entryList.replaceChildren(...entries.map(renderHistoryEntry));
      if (totalCount > limit) {
        const loadMoreButton = createButton("Load more", () => loadEntries(limit + PAGE_SIZE));
        entryList.append(createElement("li", {}, loadMoreButton));
      }
    } catch (error) {
      showError(getErrorMessage(error));
    }
  }
  searchInput.onkeydown = (event) => {
    if (event.key === "Enter") event.preventDefault();
  };
  openDialog({ title: "Decisions", content: [searchInput, countElement, entryList] });
  return loadEntries(PAGE_SIZE);
}
