/** @file Render the sidebar: the queue, its kind filter and the most recent decisions. */

import { withBusyLock } from "./busy-lock.js";
import { renderHistoryEntry } from "./history.js";
import { ITEM_KINDS } from "./item-kinds.js";
import { loadMoreItems, openQueueItem } from "./navigation.js";
import {
  countQueueItems,
  getItemCaption,
  getItemKey,
  getQueue,
  isBlocking,
  state,
} from "./state.js";
import {
  $,
  createButton,
  createElement,
  formatCount,
  formatShortSheet,
  formatTime,
} from "./ui-utils.js";

/** Render the sidebar from `state.queue`. */
export function renderSidebar() {
  const { counts_by_kind: counts, items, recent_decisions: recentDecisions } = getQueue();
  const kinds = Object.entries(ITEM_KINDS).filter(
    ([kind]) => counts[kind] || kind === state.kindFilter,
  );
  $("kind-filter").replaceChildren(
    new Option(`Queue: ${formatCount(countQueueItems(), "item")}`, ""),
    ...kinds.map(
      ([kind, { name }]) =>
        new Option(`${name}: ${(counts[kind] ?? 0).toLocaleString("en")}`, kind),
    ),
  );
  $("kind-filter").value = state.kindFilter;
  $("queue").replaceChildren(...items.map(renderQueueItem));
  if (items.length < (state.kindFilter ? counts[state.kindFilter] : countQueueItems())) {
    const loadMoreButton = createButton("Load more", withBusyLock(loadMoreItems));
    $("queue").append(createElement("li", { className: "load-more" }, loadMoreButton));
  }
  $("recent-decisions").replaceChildren(...recentDecisions.map(renderHistoryEntry));
}

/**
 * Render the caption of `item`. If it is too long, a row number stays visible.
 * @param {Api.QueueItem} item
 */
function renderCaption(item) {
  const { location } = item;
  const parts = location
    ? [formatShortSheet(location), `row ${location.row}`]
    : [getItemCaption(item)];
  const spans = parts.map((text) => createElement("span", {}, text));
  return createElement("div", { className: "caption" }, spans);
}

/** @param {Api.QueueItem} item */
function renderQueueItem(item) {
  const videoAndTime = [item.video_id, item.start_time !== null && formatTime(item.start_time)]
    .filter(Boolean)
    .join(" ");
  const properties = {
    ariaCurrent: String(getItemKey(item) === state.openItemKey),
    title: `${ITEM_KINDS[item.kind].title}: ${getItemCaption(item)}`,
    onclick: withBusyLock(() => openQueueItem(item)),
  };
  const kindName = isBlocking(item)
    ? createElement("b", { className: "error" }, "Stale, blocks release")
    : createElement("b", {}, ITEM_KINDS[item.kind].name);
  return createElement(
    "li",
    {},
    createElement(
      "button",
      properties,
      createElement("small", {}, kindName, videoAndTime),
      renderCaption(item),
    ),
  );
}
