// Shared helpers. dashboard.py concatenates all scripts into one module, in `_SCRIPT_NAMES` order.

/**
 * Return the first element that matches `selector`. Throw unless it is an instance of `elementClass`.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} elementClass
 */
function queryElement(selector, elementClass) {
  const element = document.querySelector(selector);
  if (element instanceof elementClass) return element;
  throw new TypeError(`The selector ${selector} matches no ${elementClass.name}.`);
}

/** @param {string} selector */
const $ = (selector) => queryElement(selector, HTMLElement);
/** @param {string} selector */
const $$ = (selector) => [...document.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);
/** @param {string} selector */
const queryButton = (selector) => queryElement(selector, HTMLButtonElement);

/** @type {PageData} */
const pageData = JSON.parse($("#page-data").textContent ?? "");
/** @param {number} value */
const formatNumber = (value) => value.toLocaleString("en");
/** @type {(count: number, noun: string) => string} */
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Create a DOM element. String `children` become text nodes, never markup; falsy ones are skipped.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) if (child) node.append(child);
  return node;
}

/** @param {string} base64 */
function decodeBase64(base64) {
  const binaryString = atob(base64);
  return new Uint8Array(binaryString.length).map((_, index) => binaryString.charCodeAt(index));
}

/**
 * Decode the gzipped, base64-encoded JSON array (see size_budget.py) in the element `selector`.
 * @template Item
 * @param {string} selector
 * @returns {Promise<Item[]>}
 */
function readCompressedList(selector) {
  const bytes = decodeBase64($(selector).textContent ?? "");
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

/**
 * On a click in any element with the attribute `data-${dataKey}`, call `handler` with its value
 * in place of the default action.
 * @param {string} dataKey
 * @param {(value: string) => void} handler
 */
function delegateClick(dataKey, handler) {
  document.addEventListener("click", (event) => {
    const source = event.target instanceof Element ? event.target.closest(`[data-${dataKey}]`) : null;
    if (!source) return;
    event.preventDefault();
    handler(source.getAttribute(`data-${dataKey}`) ?? "");
  });
}

/**
 * Fold the case, character width and Unicode composition of `text`, for searching.
 * @param {string} text
 */
const normalizeText = (text) => text.normalize("NFKC").toLowerCase().toUpperCase();

/**
 * Return the one of `ids` that `query` names: exactly, or else after `normalizeText`. Return `query` if none does.
 * @param {string} query
 * @param {string[]} ids
 */
function resolveId(query, ids) {
  if (!query || ids.includes(query)) return query;
  const normalizedQuery = normalizeText(query.trim());
  return ids.find((id) => normalizeText(id) === normalizedQuery) ?? query.trim();
}
