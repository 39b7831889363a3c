// The URL's query string is the page's only view state. Controls write it, and sections render from it.

/** A copy of the query string, because an iframe's `srcdoc` document cannot change its URL. */
let queryParameters = new URLSearchParams(location.search);
/** @type {(() => void)[]} */
const queryListeners = [];

/** @param {string} name */
const getQueryParameter = (name) => queryParameters.get(name) ?? "";

/**
 * Call `render` now, and whenever one of the query parameters `names` changes.
 * @param {readonly string[]} names
 * @param {() => void} render
 */
function watchQueryParameters(names, render) {
  let renderedValues = "";
  const renderIfChanged = () => {
    const values = JSON.stringify(names.map(getQueryParameter));
    if (values !== renderedValues) render();
    renderedValues = values;
  };
  queryListeners.push(renderIfChanged);
  renderIfChanged();
}

/**
 * Write `parameters` to the URL as a new history entry, removing those whose value is empty.
 * Consecutive calls with the same `mergeKey`, such as keystrokes, share one entry.
 * @param {Record<string, string>} parameters
 * @param {{sectionId?: string, mergeKey?: string}} options `sectionId` is the element to scroll to.
 */
function navigateTo(parameters, { sectionId, mergeKey } = {}) {
  for (const [name, value] of Object.entries(parameters)) {
    if (value) queryParameters.set(name, value);
    else queryParameters.delete(name);
  }
  const url = new URL(location.href);
  url.search = String(queryParameters);
  if (sectionId) url.hash = sectionId;
  if (location.protocol !== "about:" && url.href !== location.href) {
    history[mergeKey && mergeKey === history.state ? "replaceState" : "pushState"](mergeKey, "", url);
  }
  for (const listener of queryListeners) listener();
  if (sectionId) $(`#${sectionId}`).scrollIntoView();
}

addEventListener("popstate", () => {
  queryParameters = new URLSearchParams(location.search);
  for (const listener of queryListeners) listener();
});
