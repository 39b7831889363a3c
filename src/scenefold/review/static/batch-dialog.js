/** @file Apply one decision to many queue items of the same kind. */

import { getJson } from "./api.js";
import { closeDialog, createSelectField, createTextField, openDialog } from "./forms.js";
import { ITEM_KINDS } from "./item-kinds.js";
import { openItemAtIndex, reloadIfStale } from "./navigation.js";
import { showInfo } from "./notifications.js";
import { recordBatch } from "./reviewer-session.js";
import { getItemCaption, getOpenItem, isBlocking, state } from "./state.js";
import { createElement, formatCount, formatSpan, joinWithDots } from "./ui-utils.js";

const MAX_BATCH_SIZE = 1000;

const createCheckbox = () => createElement("input", { type: "checkbox", checked: true });

/** Open a checklist of the items of the filtered kind, or else of the open item's kind. */
export async function openBatchDialog() {
  const kind = state.kindFilter || getOpenItem()?.kind;
  const batchActions = kind && ITEM_KINDS[kind].batchActions;
  if (!kind || !batchActions)
    throw new Error("First select an item kind in the filter above the queue.");
  const queue = await getJson("queue", { kind, limit: MAX_BATCH_SIZE });
  const { items, counts_by_kind: counts } = queue;
  if (!items.length) throw new Error("No items of this kind remain.");

  const checkboxes = items.map(createCheckbox);
  const selectAllCheckbox = createCheckbox();
  selectAllCheckbox.onchange = () =>
    checkboxes.forEach((checkbox) => {
      checkbox.checked = selectAllCheckbox.checked;
    });
  const selectAllText =
    items.length < counts[kind]
      ? `The first ${formatCount(items.length, "item")}`
      : `All ${formatCount(items.length, "item")}`;
  const listItems = items.map((item, index) => {
    const details = joinWithDots(
      isBlocking(item, queue) && "blocks release",
      item.video_id,
      item.start_time !== null && formatSpan(item),
    );
    const caption = [getItemCaption(item, queue), createElement("small", {}, details)];
    return createElement("li", {}, createElement("label", {}, checkboxes[index], caption));
  });
  const actionField = createSelectField("Decision", batchActions);
  actionField.querySelector("select")?.setAttribute("autofocus", "");

  openDialog({
    title: `Batch decision: ${ITEM_KINDS[kind].name}`,
    submitText: "Apply",
    content: [
      actionField,
      createTextField("Reason"),
      createElement("label", {}, selectAllCheckbox, selectAllText),
      createElement("ol", { className: "checklist" }, listItems),
    ],
    async onSubmit(values) {
      const checkedItems = items.filter((_item, index) => checkboxes[index].checked);
      if (!checkedItems.length) throw new Error("Select at least one item.");
      const entry = await reloadIfStale(
        recordBatch({
          action: /** @type {Api.BatchBody["action"]} */ (values.Decision),
          items: checkedItems,
          why: values.Reason || `Queued: ${ITEM_KINDS[kind].title}`,
          last_seen_decision_time: queue.latest_decision_time,
        }),
      );
      closeDialog();
      await openItemAtIndex(0);
      showInfo(entry.text);
    },
  });
}
