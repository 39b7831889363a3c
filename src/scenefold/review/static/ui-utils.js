/**
 * @file Create DOM elements, and format and parse displayed values.
 *
 * User-supplied text is only ever inserted as text nodes, never as HTML.
 */

/**
 * Return `value`, or throw if it is null or undefined. `description` names it in the error.
 * @template T
 * @param {T} value
 * @param {string} description
 */
export function requireValue(value, description) {
  if (value === null || value === undefined) throw new Error(`${description} is missing.`);
  return value;
}

/**
 * Return whether `value` is truthy. Unlike `Boolean`, this narrows a filtered array's type.
 * @template T
 * @param {T} value
 * @returns {value is Exclude<T, false | 0 | "" | null | undefined>}
 */
export const isTruthy = (value) => Boolean(value);

/**
 * Return the message of the caught `error`.
 * @param {unknown} error
 */
export const getErrorMessage = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Return the element with the given `id`. Throw if there is none.
 * @template {string} Id
 * @param {Id} id
 */
export const $ = (id) =>
  /** @type {ElementById<Id>} */ (requireValue(document.getElementById(id), `The element #${id}`));

/**
 * @param {Content} content
 * @returns {(Node | string)[]}
 */
function flattenContent(content) {
  if (Array.isArray(content)) return content.flatMap(flattenContent);
  if (typeof content === "number") return [String(content)];
  return content ? [content] : [];
}

/**
 * Create an element. Nested arrays in `children` are flattened; falsy values but 0 are skipped.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Content} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...flattenContent(children));
  return element;
}

/**
 * Create a button that shows `content`, followed by its keyboard `shortcut` if there is one.
 * @param {Content} content
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {string | false} [shortcut]
 */
export const createButton = (content, onclick, shortcut) =>
  createElement(
    "button",
    { type: "button", onclick },
    content,
    shortcut && [" ", createElement("kbd", {}, shortcut)],
  );

/**
 * Format `seconds` with exactly three decimals, as in "0:07.250".
 * @param {number} seconds
 */
export function formatExactTime(seconds) {
  const ms = Math.round(seconds * 1000);
  return `${Math.floor(ms / 60000)}:${((ms % 60000) / 1000).toFixed(3).padStart(6, "0")}`;
}

/**
 * Format `seconds` without trailing zeros, as in "0:07.25". Null is "?"; negatives stay as is.
 * @param {number | null} seconds
 */
export function formatTime(seconds) {
  if (seconds === null || seconds < 0) return String(seconds ?? "?");
  return formatExactTime(seconds).replace(/\.?0{1,3}$/, "");
}

/**
 * Parse `text` ("12.5" or "0:12.5") as seconds, rounded to the millisecond. Throw if invalid.
 * @param {string} text
 */
export function parseTime(text) {
  const match = /^(?:(\d+):(?=[0-5]\d(?!\d)))?(\d+(?:\.\d+)?)$/.exec(text.normalize("NFKC").trim());
  if (!match) {
    const cause = text ? `“${text}” is not a valid time` : "A time is missing";
    throw new Error(`${cause}. Use the format 12.5 or 0:12.5.`);
  }
  return Math.round((60 * Number(match[1] ?? 0) + Number(match[2])) * 1000) / 1000;
}

/**
 * Format the span of a label or row as "0:01–0:03", or as one time for an instant.
 * @param {Span} span
 */
export const formatSpan = ({ start_time: start, end_time: end }) =>
  start === end ? formatTime(start) : `${formatTime(start)}–${formatTime(end)}`;

/**
 * Return the smallest span that covers all non-null times of `records` (labels or rows).
 * @param {Span[]} records
 * @returns {Span}
 */
export function getBoundingSpan(records) {
  const times = records
    .flatMap((record) => [record.start_time, record.end_time])
    .filter((time) => time !== null);
  if (!times.length) return { start_time: null, end_time: null };
  return { start_time: Math.min(...times), end_time: Math.max(...times) };
}

/**
 * Format the triplet of a label or row, as in "d1 hold cup".
 * @param {Triplet} triplet
 */
export const formatTriplet = ({ subject, predicate, object }) =>
  [subject, predicate, object].filter(Boolean).join(" ");

/**
 * Format `count` with the singular or plural of `noun`, as in "1,200 rows".
 * @param {number} count
 * @param {string} noun
 */
export const formatCount = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Join the truthy `parts` with " · ".
 * @param {...(string | false | 0 | null | undefined)} parts
 */
export const joinWithDots = (...parts) => parts.filter(Boolean).join(" · ");

/**
 * Format a row's source location in full, as in "submissions/ann/V1.xlsx, Sheet1, row 3".
 * @param {Api.RowLocation} location
 */
export const formatLocation = ({ file, sheet, row }) =>
  [file, sheet, `row ${row}`].filter(Boolean).join(", ");

/**
 * Format a sheet without the "submissions/" prefix and without the default sheet name.
 * @param {Api.SheetLocation} location
 */
export const formatShortSheet = ({ file, sheet }) =>
  [file.replace(/^submissions\//, ""), sheet !== "Sheet1" && sheet].filter(Boolean).join(", ");

/**
 * Format a row's source location with its short sheet name, as in "ann/V1.xlsx, row 3".
 * @param {Api.RowLocation} location
 */
export const formatShortLocation = (location) =>
  `${formatShortSheet(location)}, row ${location.row}`;
