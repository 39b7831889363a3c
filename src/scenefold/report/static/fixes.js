// The dialog with the message and the workbook that request fixes from an annotator.

/**
 * Format `fixes` as message lines. Fixes with the same video and message are grouped into one item.
 * @param {Fix[]} fixes
 */
function formatFixItems(fixes) {
  const fixGroups = Map.groupBy(fixes, (fix) => JSON.stringify([fix.video_id, fix.message]));
  return [...fixGroups.values()].flatMap(([fix, ...duplicates]) => {
    const rowsText = duplicates.length
      ? `rows ${[fix, ...duplicates].map(({ row }) => row).join(", ")}`
      : `row ${fix.row}: ${formatRawRow(fix)}`;
    const locationParts = [fix.video_id && `video ${fix.video_id}`, fix.row && rowsText].filter(Boolean);
    const action = fix.severity === "error" ? "Fix" : "Check";
    return [`  ${action} ${locationParts.join(", ") || "the file"}`, `    ${fix.message} ${fix.remedy}`];
  });
}

/**
 * Format the message to an annotator. It refers to the workbook if the page omits `fixes`.
 * @param {AnnotatorMetrics} annotatorMetrics
 * @param {Partial<FixList>} fixList
 */
function formatFixesMessage({ annotator, to_fix: fixCount, unusable_file_text: unusableFileText }, { advice = [], fixes }) {
  const lines = [`Hello ${annotator},`, ...advice];
  if (fixCount) {
    lines.push("", `Please review ${formatCount(fixCount, "finding")} in your submissions for ${pageData.workspace_name}.`);
  }
  if (fixes) {
    /** @param {Fix} fix */
    const formatHeading = ({ file, sheet }) => [file ?? "General", sheet && `sheet ${sheet}`].filter(Boolean).join(", ");
    for (const [heading, sheetFixes] of Map.groupBy(fixes, formatHeading)) {
      lines.push("", heading, ...formatFixItems(sheetFixes));
    }
  } else {
    lines.push("The attached workbook lists them.");
    if (unusableFileText) lines.push("", `Start with these files: ${unusableFileText}.`);
  }
  return [...lines, "", "Thank you!"].join("\n");
}

/**
 * Open the dialog when a `data-fixes` button is clicked, and bind the dialog's buttons.
 * @param {FixList[]} fixLists
 */
function initFixesDialog(fixLists) {
  const dialog = queryElement("#fixes", HTMLDialogElement);
  const textarea = queryElement("#fixes textarea", HTMLTextAreaElement);
  const status = $("#fixes [role=status]");
  delegateClick("fixes", (json) => {
    /** @type {AnnotatorMetrics} */
    const annotatorMetrics = JSON.parse(json);
    const { annotator } = annotatorMetrics;
    const fixList = fixLists.find((candidate) => candidate.annotator === annotator);
    const workbook = fixList?.workbook;
    $("#fixes-title").textContent = `Fixes for ${annotator}`;
    textarea.value = formatFixesMessage(annotatorMetrics, fixList ?? {});
    status.textContent = "";
    $("#fixes-truncated").hidden = Boolean(workbook);
    $("#download-fixes").hidden = !workbook;
    $("#download-fixes").onclick = workbook ? () => downloadFile(`fixes-${annotator}.xlsx`, [decodeBase64(workbook)]) : null;
    dialog.showModal();
    textarea.setSelectionRange(0, 0);
    textarea.scrollTop = 0;
  });
  $("#close-fixes").onclick = () => dialog.close();
  $("#copy-fixes").onclick = () => {
    textarea.select();
    // Unlike navigator.clipboard, execCommand works in a sandboxed iframe and over plain HTTP.
    status.textContent = document.execCommand("copy") ? "Copied." : "Text selected. Copy it manually.";
  };
}
