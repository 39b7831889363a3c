// File downloads. Workbooks are written by fixes.py; findings are filtered in the browser, so they are CSV.

/** Matches all text that a spreadsheet could convert or evaluate: 00607, 150E6, MAR10, =1+1, TRUE. */
const CONVERTIBLE_TEXT = /^\P{L}|\p{Nd}|^(true|false)$/iu;

/** Excel ignores the quotes in locales that separate fields with `;`, so a cell can start here too. */
const BEFORE_INNER_FORMULA = /(?<=[;\r\n])(?=["\s]*[=+\-@])/g;

/**
 * Format `value` as a CSV field. A leading tab makes a spreadsheet keep convertible text as text.
 * @param {string | number | null} value
 */
function formatCsvField(value) {
  if (typeof value !== "string") return value ?? "";
  const text = value.replace(BEFORE_INNER_FORMULA, "\t").replaceAll('"', '""');
  return `"${CONVERTIBLE_TEXT.test(value) ? "\t" : ""}${text}"`;
}

/**
 * Download `findings` as CSV. Without the byte order mark, Excel assumes the local code page.
 * @param {string} fileName
 * @param {Finding[]} findings
 */
function downloadFindings(fileName, findings) {
  const rows = [pageData.columns, ...findings.map((finding) => pageData.columns.map((name) => finding[name]))];
  downloadFile(fileName, ["\ufeff", ...rows.map((row) => `${row.map(formatCsvField).join(",")}\r\n`)]);
}

/**
 * Download the concatenation of `parts` as `fileName`.
 * @param {string} fileName
 * @param {BlobPart[]} parts
 */
function downloadFile(fileName, parts) {
  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  createElement("a", { href, download: fileName }).click();
}
