/**
 * @file Resize the page's panes by dragging their separators, or with the arrow keys.
 *
 * A separator's `aria-controls` names the pane before it. That pane's size, as a percentage of its
 * parent, is the custom property `--<pane id>-size` of the body. Without it, review.css decides.
 */

import { $, requireValue } from "./ui-utils.js";

const MIN_PERCENT = 12;
const MAX_PERCENT = 80;
const STEP_PERCENT = 4;

/**
 * Make `separator` resize its pane, and restore the size that this browser has saved for the pane.
 * @param {HTMLElement} separator
 * @param {() => void} onResize
 */
function bindSeparator(separator, onResize) {
  const pane = $(requireValue(separator.getAttribute("aria-controls"), "The separator’s pane"));
  const container = requireValue(pane.parentElement, "The pane’s parent");
  const propertyName = `--${pane.id}-size`;
  const [coordinate, dimension, decreaseKey, increaseKey] = /** @type {const} */ ([
    ["x", "width", "ArrowLeft", "ArrowRight"],
    ["y", "height", "ArrowUp", "ArrowDown"],
  ])[Number(separator.ariaOrientation === "horizontal")];
  /** @param {number} pixels */
  const toPercent = (pixels) => (100 * pixels) / container.getBoundingClientRect()[dimension];
  const getPercent = () => toPercent(pane.getBoundingClientRect()[dimension]);

  /** @param {string} size A CSS percentage, or "" for the default size. */
  function setSize(size) {
    document.body.style.setProperty(propertyName, size);
    localStorage.setItem(propertyName, size);
    onResize();
  }
  /** @param {number} percent */
  const resize = (percent) => setSize(`${Math.min(Math.max(percent, MIN_PERCENT), MAX_PERCENT)}%`);

  separator.onpointerdown = (downEvent) => {
    const initialPercent = getPercent();
    separator.setPointerCapture(downEvent.pointerId);
    separator.onpointermove = (event) =>
      resize(initialPercent + toPercent(event[coordinate] - downEvent[coordinate]));
  };
  separator.onlostpointercapture = () => (separator.onpointermove = null);
  // If a drag focused the separator, the arrow keys would stop seeking and selecting.
  separator.onmousedown = (event) => event.preventDefault();
  separator.ondblclick = () => setSize("");
  separator.onkeydown = (event) => {
    if (event.key === decreaseKey) resize(getPercent() - STEP_PERCENT);
    else if (event.key === increaseKey) resize(getPercent() + STEP_PERCENT);
    else if (event.key === "Enter") setSize("");
  };
  separator.title = "Drag, or press the arrow keys, to resize. Double-click to reset.";
  new ResizeObserver(() => (separator.ariaValueNow = getPercent().toFixed())).observe(pane);
  document.body.style.setProperty(propertyName, localStorage.getItem(propertyName));
}

/**
 * Bind all separators of the page. `onResize` is called whenever the reviewer moves one.
 * @param {() => void} onResize
 */
export function bindSeparators(onResize) {
  for (const separator of document.querySelectorAll("div[role=separator]"))
    bindSeparator(/** @type {HTMLElement} */ (separator), onResize);
}
