// Each annotator's estimates over releases.

/**
 * Build a line chart of `metric` with one line per annotator. Those in `highlightedNames` are coloured.
 * @param {AnnotatorTrends} trends
 * @param {string} metric
 * @param {string[]} highlightedNames
 */
function buildAnnotatorTrendSpec({ versions, series }, metric, highlightedNames) {
  const points = series.flatMap(([annotator, estimates]) => {
    const color = SERIES_COLORS[highlightedNames.indexOf(annotator)];
    const style = { color: getThemeColor(color ?? "neutral"), isHighlighted: Boolean(color) };
    return versions.map((version, index) => ({ annotator, version, value: estimates[metric][index], ...style }));
  });
  const measuredPoints = points.filter(({ value }) => value !== null);
  const values = measuredPoints.map(({ value }) => value ?? 0);
  // A minimum range keeps noise from looking like a trend.
  const domain = [Math.min(metric === "time_offset" ? -0.5 : 0, ...values), Math.max(0.5, ...values)];
  const isHighlighted = { filter: "datum.isHighlighted" };
  return {
    data: { values: measuredPoints },
    height: 150,
    autosize: "fit",
    encoding: {
      x: encodeVersion(versions),
      y: encodeValueAxis("value", domain, ".2~f"),
      detail: { field: "annotator" },
      color: { field: "color", scale: null },
      tooltip: [{ field: "annotator" }, { field: "version" }, { field: "value", format: ".2f" }],
    },
    layer: [
      { transform: [{ filter: "!datum.isHighlighted" }], mark: { type: "line", strokeWidth: 1, opacity: series.length > 20 ? 0.35 : 1 } },
      { transform: [isHighlighted], mark: "line" },
      { transform: [isHighlighted], mark: { type: "circle", size: 40, opacity: 1 } },
    ],
  };
}

/**
 * Render the charts of `trends`, highlighting the selected annotator or else the first few.
 * @param {AnnotatorTrends} trends
 */
function initAnnotatorTrends(trends) {
  const select = queryElement("#trend-annotator", HTMLSelectElement);
  const names = trends.series.map(([annotator]) => annotator);
  select.append(...names.map((name) => new Option(name, name)));
  select.hidden = names.length <= SERIES_COLORS.length;
  const renderTrends = () => {
    const highlightedNames = select.value ? [select.value] : names.slice(0, SERIES_COLORS.length);
    $("#trend-legend").replaceChildren(
      ...highlightedNames.map((name, index) => {
        const item = createElement("span", {}, name);
        item.style.setProperty("--series-color", `var(--${SERIES_COLORS[index]})`);
        return item;
      }),
    );
    for (const container of $$("[data-trend-metric]")) {
      renderChart(container, () => buildAnnotatorTrendSpec(trends, container.dataset.trendMetric ?? "", highlightedNames));
    }
  };
  select.onchange = renderTrends;
  renderTrends();
}
