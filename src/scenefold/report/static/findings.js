// The findings table: search, filters, pagination and downloads.

const PAGE_SIZE = 10;
const DROPDOWN_IDS = /** @type {const} */ (["severity", "rule", "annotator"]);
const COLUMN_FILTER_IDS = /** @type {const} */ (["video_id", ...DROPDOWN_IDS]);
const TEXT_FILTER_IDS = ["search", "video_id"];
const FILTER_IDS = [...TEXT_FILTER_IDS, ...DROPDOWN_IDS];
/** @type {Map<Finding, string>} */
const searchTextCache = new Map();

/** @param {string} id */
const queryFilter = (id) => /** @type {HTMLInputElement | HTMLSelectElement} */ ($(`#${id}`));

/** Decode the embedded findings into objects keyed by column name. */
async function loadFindings() {
  /** @type {unknown[][]} */
  const rows = await readCompressedList("#findings-data");
  return rows.map((cells) => {
    /** @type {Partial<Record<keyof Finding, unknown>>} */
    const finding = {};
    for (const [index, name] of pageData.columns.entries()) finding[name] = cells[index];
    return /** @type {Finding} */ (finding);
  });
}

/**
 * Format the submitted cells of a finding's row, or return "" if the finding has no row.
 * @param {Fix} finding
 */
function formatRawRow({ start_time, end_time, subject, predicate, object }) {
  const cells = [start_time, end_time, subject, predicate, object];
  if (cells.every((cell) => cell === null)) return "";
  const [start, end, ...triplet] = cells.map((cell, index) => cell ?? (index < 4 ? "(empty)" : "φ"));
  return `${start} to ${end} ⟨${triplet.join(", ")}⟩`;
}

/** @param {Finding} finding */
const formatRowLocation = ({ sheet, row }) => [sheet, row && `row ${row}`].filter(Boolean).join(", ");

/**
 * Return a finding's file path relative to its annotator's submission directory.
 * @param {Finding} finding
 */
const getRelativePath = ({ file, annotator }) => file?.replace(`submissions/${annotator}/`, "");

/** @param {Finding} finding */
function renderFindingRow(finding) {
  const { severity, rule, annotator, file, video_id, value, message, remedy } = finding;
  /** @param {...Child} content */
  const createSmall = (...content) => createElement("small", {}, ...content);
  /** @param {...Child} content */
  const createCell = (...content) => createElement("td", { className: "full-width" }, ...content);
  const rowLocation = formatRowLocation(finding);
  return createElement(
    "tr",
    {},
    createCell(createElement("span", { className: `badge ${severity}` }, severity), createSmall(rule)),
    createCell(
      annotator && createElement("b", {}, annotator),
      annotator && video_id && " · ",
      video_id && renderVideoLink(video_id),
      createSmall(getRelativePath(finding), file && rowLocation && ", ", rowLocation),
    ),
    createCell(value && createElement("mark", {}, value), createSmall(formatRawRow(finding))),
    createCell(message, createSmall(remedy)),
  );
}

/**
 * Return the normalized text of all cells of `finding`.
 * @param {Finding} finding
 */
function getSearchText(finding) {
  const text = searchTextCache.get(finding) ?? normalizeText(Object.values(finding).join(" "));
  searchTextCache.set(finding, text);
  return text;
}

/**
 * Return a predicate for findings that contain every token of `query`. "row 368" matches that row number exactly.
 * @param {string} query
 * @returns {(finding: Finding) => boolean}
 */
function createSearchPredicate(query) {
  const rowPattern = /(?<!\S)row\s+(\d+)(?!\S)/i;
  const rowNumber = normalizeText(query).match(rowPattern)?.[1];
  const tokens = normalizeText(query).replace(rowPattern, "").split(/[\s,]+/).filter(Boolean);
  return (finding) =>
    (!rowNumber || finding.row === Number(rowNumber)) &&
    tokens.every((token) => getSearchText(finding).includes(token));
}

/**
 * Bind the table's filters and buttons, and show the `findings` that match the URL's filters.
 * @param {Finding[]} findings
 */
function initFindingsTable(findings) {
  let matches = findings;
  let pageIndex = 0;
  const valuesByFilter = Object.fromEntries(
    COLUMN_FILTER_IDS.map((id) => [id, [...new Set(findings.map((finding) => finding[id] ?? ""))].filter(Boolean)]),
  );
  valuesByFilter.annotator.sort();
  /** @param {string} id */
  const getFilterValue = (id) => resolveId(getQueryParameter(id), valuesByFilter[id]);

  function applyFilters() {
    for (const id of DROPDOWN_IDS) {
      const select = queryElement(`#${id}`, HTMLSelectElement);
      // The URL's value is always an option, even if a later build has no finding with that value.
      const values = [...new Set([...valuesByFilter[id], getFilterValue(id)])].filter(Boolean);
      select.replaceChildren(select.options[0], ...values.map((value) => new Option(value, value)));
      select.value = getFilterValue(id);
    }
    for (const id of TEXT_FILTER_IDS) queryFilter(id).value = getQueryParameter(id);
    matches = findings;
    for (const id of COLUMN_FILTER_IDS) {
      const value = getFilterValue(id);
      if (value) matches = matches.filter((finding) => finding[id] === value);
    }
    matches = matches.filter(createSearchPredicate(getQueryParameter("search")));
    $("#download-matches").hidden = [0, findings.length].includes(matches.length);
    queryButton("#clear").disabled = !FILTER_IDS.some(getQueryParameter);
  }

  function showPage() {
    const pageCount = Math.ceil(matches.length / PAGE_SIZE);
    pageIndex = Math.max(0, Math.min(parseInt(getQueryParameter("page")) || 1, pageCount) - 1);
    const pageOffset = pageIndex * PAGE_SIZE;
    const pageFindings = matches.slice(pageOffset, pageOffset + PAGE_SIZE);
    $("#finding-table").hidden = !pageFindings.length;
    $("#finding-table tbody").replaceChildren(...pageFindings.map(renderFindingRow));
    $("#matches").textContent = pageFindings.length
      ? `${formatNumber(pageOffset + 1)}–${formatNumber(pageOffset + pageFindings.length)} of ${formatCount(matches.length, "finding")}`
      : findings.length ? "No finding matches." : "There are no findings.";
    queryButton("#previous").disabled = pageIndex === 0;
    queryButton("#next").disabled = pageIndex + 1 >= pageCount;
  }

  const noFilters = Object.fromEntries([...FILTER_IDS, "page"].map((name) => [name, ""]));
  for (const id of FILTER_IDS) {
    const mergeKey = TEXT_FILTER_IDS.includes(id) ? id : undefined;
    queryFilter(id).oninput = () => navigateTo({ [id]: queryFilter(id).value, page: "" }, { mergeKey });
    delegateClick(id, (value) => navigateTo({ ...noFilters, [id]: value }, { sectionId: "findings" }));
  }
  $("#clear").onclick = () => navigateTo(noFilters);
  $("#previous").onclick = () => navigateTo({ page: String(pageIndex) });
  $("#next").onclick = () => navigateTo({ page: String(pageIndex + 2) });
  $("#download").onclick = () => downloadFindings("findings.csv", findings);
  queryButton("#download").disabled = !findings.length;
  $("#download-matches").onclick = () => downloadFindings("findings-filtered.csv", matches);
  watchQueryParameters(FILTER_IDS, applyFilters);
  watchQueryParameters([...FILTER_IDS, "page"], showPage);
}
