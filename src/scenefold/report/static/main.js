// Entry point: convert timestamps to local time and initialise each section of the dashboard.

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}
initTermTooltip();
initCharts();
if (pageData.annotator_trends) initAnnotatorTrends(pageData.annotator_trends);
initVideoSection(await readCompressedList("#videos-data"), await readCompressedList("#other-videos-data"));
initChangeList(await readCompressedList("#changes-data"));
initFixesDialog(await readCompressedList("#fixes-data"));
initFindingsTable(await loadFindings());

// The browser scrolled to a link's section before the charts above it had a height. After a reload
// or Back, it restores the scroll position instead.
const [navigationTiming] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
const linkedSectionId = location.hash.slice(1) || (getQueryParameter("video") && "videos");
if (linkedSectionId && navigationTiming?.type === "navigate") {
  await Promise.all([...chartsByContainer.values()].map(({ embedPromise }) => embedPromise));
  document.getElementById(linkedSectionId)?.scrollIntoView();
}

export {}; // Marks this file as a module for tsc, which top-level `await` requires.
