/** @file Create forms and form fields, and show a form in the modal dialog. */

import { withBusyLock } from "./busy-lock.js";
import { $, createButton, createElement } from "./ui-utils.js";

/**
 * Create a form that calls `onSubmit` with its field values, keyed by field name.
 *
 * If `onSubmit` throws, the form stays open and shows the error message. Without `onSubmit`, the
 * form has only a Close button.
 * @param {FormOptions} options
 * @param {Command} onClose
 * @returns {HTMLFormElement}
 */
export function createForm({ title, content, submitText, onSubmit }, onClose) {
  const errorElement = createElement("p", { className: "error", role: "alert" });
  const submitValues = withBusyLock(
    () => onSubmit?.(/** @type {FormValues} */ (Object.fromEntries(new FormData(form)))),
    (message) => {
      errorElement.textContent = message;
    },
  );
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submitValues();
  };
  const buttons = [
    createButton(onSubmit ? "Cancel" : "Close", onClose),
    onSubmit && createElement("button", { className: "primary" }, submitText),
  ];
  const form = createElement(
    "form",
    { onsubmit, ariaLabel: title },
    createElement("h2", {}, title),
    createElement("div", { className: "fields" }, content),
    createElement("footer", {}, errorElement, buttons),
  );
  return form;
}

/**
 * Focus and return the element in `container` that matches the earliest of `selectors`.
 * @param {Element} container
 * @param {string[]} selectors
 */
export function focusFirstMatch(container, selectors) {
  const element = selectors
    .map((selector) => container.querySelector(selector))
    .find((match) => match instanceof HTMLElement);
  element?.focus();
  return element;
}

/** Close the modal dialog. */
export const closeDialog = () => $("dialog").close();

/**
 * Show a form in the modal dialog. `formOptions` is passed to `createForm`.
 * @param {FormOptions} formOptions
 */
export function openDialog(formOptions) {
  const form = createForm(formOptions, closeDialog);
  $("dialog").replaceChildren(form);
  $("dialog").showModal();
  focusFirstMatch(form, ["[autofocus]", "footer > :last-child"]);
}

/**
 * @param {string} name
 * @param {...Content} controls
 */
const wrapInLabel = (name, ...controls) =>
  createElement("label", {}, createElement("span", {}, name), controls);

/**
 * Create a text input labelled `name`, prefilled with `value` and followed by `extraControls`.
 * @param {string} name
 * @param {string | null} [value]
 * @param {...Content} extraControls
 */
export const createTextField = (name, value, ...extraControls) =>
  wrapInLabel(
    name,
    createElement("input", {
      name,
      defaultValue: value ?? "",
      autocomplete: "off",
      ariaLabel: name,
    }),
    extraControls,
  );

/**
 * Create a checkbox labelled `name`. The form's values have `name` only if it is checked.
 * @param {string} name
 */
export const createCheckboxField = (name) =>
  createElement("label", {}, createElement("input", { type: "checkbox", name }), name);

/**
 * Create a select labelled `name`, with one option per entry of `textByValue`.
 * @param {string} name
 * @param {Record<string, string>} textByValue
 * @param {string} [selectedValue]
 */
export const createSelectField = (name, textByValue, selectedValue) =>
  wrapInLabel(
    name,
    createElement(
      "select",
      { name, ariaLabel: name },
      Object.entries(textByValue).map(
        ([value, text]) => new Option(text, value, false, value === selectedValue),
      ),
    ),
  );
