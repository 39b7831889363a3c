// The list of labels that the latest release changed, by video.

/** @param {ChangedLabel} label */
const formatChangedSpan = ({ span }) => formatSpan(...span);
/** @param {ChangedLabel} label */
const formatChangedTriplet = ({ triplet }) => (triplet ? formatTriplet(...triplet) : "(redacted)");
/** @param {LabelChange} change */
const getChangeStart = (change) => (change.old ?? change.new)?.span[0] ?? 0;

/**
 * Render a cell with the text of the label in `change`, as "old → new" if the change altered it.
 * @param {LabelChange} change
 * @param {(label: ChangedLabel) => string} formatLabel
 */
function renderChangeCell(change, formatLabel) {
  const [oldText, newText] = [change.old, change.new].map((label) => label && formatLabel(label));
  const isAltered = oldText && newText && oldText !== newText;
  const content = isAltered ? [createElement("del", {}, oldText), " → ", createElement("ins", {}, newText)] : [newText ?? oldText];
  return createElement("td", {}, ...content);
}

/**
 * Fill the table of the Releases section with `changes`, sorted by video and time.
 * @param {LabelChange[]} changes
 */
function initChangeList(changes) {
  changes.sort((a, b) => compareIds(a.video_id ?? "", b.video_id ?? "") || getChangeStart(a) - getChangeStart(b));
  for (const [videoId, videoChanges] of Map.groupBy(changes, ({ video_id }) => video_id)) {
    const heading = videoId === null ? "(redacted)" : renderVideoLink(videoId);
    const rows = videoChanges.map((change, index) =>
      createElement(
        "tr",
        {},
        index === 0 && createElement("th", { scope: "rowgroup", rowSpan: videoChanges.length, className: "full-width" }, heading),
        createElement("td", {}, createElement("span", { className: `badge change ${change.kind}` }, change.kind.replace("_", " "))),
        renderChangeCell(change, formatChangedSpan),
        renderChangeCell(change, formatChangedTriplet),
      ),
    );
    $("#change-table").append(createElement("tbody", {}, ...rows));
  }
}
