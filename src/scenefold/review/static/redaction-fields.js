/** @file Create the form fields of a redaction, with a live count of the rows that it affects. */

import { getJson } from "./api.js";
import { createCheckboxField, createTextField } from "./forms.js";
import { createElement, formatCount, getErrorMessage } from "./ui-utils.js";

const PREVIEW_DELAY_MS = 150;

/**
 * Return the `redact` decision that the form `values` request, in an array, or an empty array.
 * @param {FormValues} values
 * @returns {DecisionRequest[]}
 */
export const parseRedactionFields = (values) =>
  "Redact" in values
    ? [{ kind: "redact", text: values.Redact, whole_word: "Whole word" in values }]
    : [];

/** @param {Api.RedactionPreview} preview */
function renderPreview({ row_count: rowCount, video_count: videoCount, cell_count, cells }) {
  if (!rowCount) return ["No published row contains it now. Later rows that do are quarantined."];
  const countsText = `${formatCount(rowCount, "row")} in ${formatCount(videoCount, "video")}`;
  const omittedCount = cell_count - cells.length;
  return [
    "It occurs in ",
    createElement("b", {}, countsText),
    ". Those that keep it are quarantined: ",
    ...cells.map(([cell, count]) =>
      createElement("span", { className: "cell" }, `${cell} ×${count.toLocaleString("en")}`),
    ),
    omittedCount ? `and ${formatCount(omittedCount, "other cell")}` : "",
  ];
}

/**
 * Create the fields of a redaction of `initialText`, and their preview.
 * @param {string} initialText
 */
export function createRedactionFields(initialText) {
  const wholeWordField = createCheckboxField("Whole word");
  const textField = createTextField("Redact", initialText);
  const preview = createElement("p", { className: "redaction-preview", role: "status" });
  const fields = [textField, wholeWordField, preview];
  const container = createElement("div", { className: "redaction" }, fields);
  const [textInput, wholeWordInput] = container.querySelectorAll("input");
  let timer = 0;

  async function updatePreview() {
    const requestTimer = timer;
    const content = await getJson("redaction", {
      text: textInput.value,
      whole_word: wholeWordInput.checked,
    }).then(renderPreview, (error) => [getErrorMessage(error)]);
    if (requestTimer !== timer) return; // A newer request supersedes this response.
    preview.replaceChildren(...content);
    preview.ariaBusy = "false";
  }
  function schedulePreview() {
    preview.ariaBusy = "true";
    clearTimeout(timer);
    timer = setTimeout(updatePreview, PREVIEW_DELAY_MS);
  }
  container.oninput = schedulePreview;
  preview.textContent = "Counting rows…";
  schedulePreview();
  return container;
}

/**
 * Create a checkbox that adds the fields of a redaction of `getInitialText(values)` to its form.
 * @param {(values: FormValues) => string} getInitialText
 */
export function createOptionalRedaction(getInitialText) {
  const toggleField = createCheckboxField("Also redact text in all videos");
  const container = createElement("div", { className: "redaction" }, toggleField);
  const [toggle] = container.querySelectorAll("input");
  toggle.onchange = () => {
    toggleField.nextSibling?.remove();
    if (!toggle.checked) return;
    const values = Object.fromEntries(new FormData(toggle.form ?? undefined));
    const fields = createRedactionFields(getInitialText(/** @type {FormValues} */ (values)));
    container.append(fields);
    fields.querySelector("input")?.select();
  };
  return container;
}
