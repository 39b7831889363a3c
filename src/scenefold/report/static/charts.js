// Vega-Lite specifications for the charts, and their rendering.

const SERIES_COLORS = ["accent", "series-2", "series-3", "series-4"];

/** @param {string} name */
const getThemeColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
/** @type {(field: string, options?: ChartSpec) => ChartSpec} */
const encodeQuantitative = (field, options) => ({ field, type: "quantitative", ...options });
/** @param {string[]} versions */
const encodeVersion = (versions) => ({
  field: "version",
  type: "ordinal",
  scale: { domain: versions },
  axis: { labelAngle: 0, labelOverlap: true, labelSeparation: 8 },
});

/**
 * Encode `field` on an axis that spans `values`. Its ticks are multiples of the last digit of the
 * d3 `format`, so no two get the same label.
 * @param {string} field
 * @param {number[]} values
 * @param {string} format
 */
function encodeValueAxis(field, values, format) {
  const decimalCount = Number(format.match(/\.(\d)/)?.[1] ?? 0) + (format.endsWith("%") ? 2 : 0);
  const unitsPerOne = 10 ** decimalCount;
  const [min, max] = [Math.min(...values), Math.max(...values)].map((value) => value * unitsPerOne);
  const minStep = Math.max(1, (max - min) / 3);
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= minStep) ?? 10);
  const firstIndex = Math.floor(min / step);
  const tickCount = Math.ceil(max / step) - firstIndex + 1;
  const ticks = Array.from({ length: tickCount }, (_, index) => ((firstIndex + index) * step) / unitsPerOne);
  const scale = { domain: [ticks[0], ticks.at(-1)], zero: false, nice: false };
  return encodeQuantitative(field, { scale, axis: { format, values: ticks } });
}

/**
 * Build a y axis keyed by row index and labelled from `rowLabels`, so that equal labels get separate rows.
 * @param {string[]} rowLabels
 * @param {ChartSpec} axisOptions
 */
function buildRowAxis(rowLabels, axisOptions) {
  return {
    params: [{ name: "rowLabels", value: rowLabels }],
    y: { field: "row", type: "ordinal", axis: { labelExpr: "rowLabels[datum.value]", ...axisOptions } },
  };
}

/**
 * Build a horizontal bar chart. Each of `bars` spans `offset` to `offset + count`.
 * @param {Bar[]} bars
 * @param {number} width
 */
function buildBarChartSpec(bars, width) {
  const rows = bars.map(({ name, count, offset = 0, color = "accent" }, row) => {
    const description = `${name}: ${formatNumber(count)}`;
    return { row, count, start: offset, end: offset + count, fill: getThemeColor(color), description };
  });
  const { params, y } = buildRowAxis(bars.map(({ name }) => name), { labelLimit: width * 0.42 });
  const scale = { domain: [0, Math.max(1, ...rows.map(({ end }) => end))], nice: false };
  return {
    params,
    data: { values: rows },
    height: Math.max(24 * rows.length, Math.min(168, 34 * rows.length)),
    encoding: { y, description: { field: "description" } },
    layer: [
      {
        transform: [{ filter: "datum.count > 0" }],
        // The stroke keeps a very short bar (10 rows out of 1,000,000) visible.
        mark: { type: "bar", height: 14, cornerRadius: 2, strokeWidth: 1.5 },
        encoding: {
          x: encodeQuantitative("start", { axis: null, scale }),
          x2: { field: "end" },
          fill: { field: "fill", scale: null },
          stroke: { field: "fill", scale: null },
        },
      },
      {
        mark: { type: "text", align: "left", dx: 7, fontWeight: 600 },
        encoding: { x: encodeQuantitative("end"), text: { field: "count", format: ",d" } },
      },
    ],
  };
}

/**
 * Build a line chart of `values` by release version.
 * @param {Trend} trend
 */
function buildTrendChartSpec({ versions, values, format }) {
  const points = versions.map((version, index) => ({ version, value: values[index] }));
  return {
    data: { values: points.filter(({ value }) => value !== null) },
    height: 150,
    autosize: "fit",
    mark: { type: "line", color: getThemeColor("accent"), point: { color: getThemeColor("accent"), size: 45 } },
    encoding: {
      x: encodeVersion(versions),
      // With a zero baseline, an increase from 0.75 to 0.79 would look flat.
      y: encodeValueAxis("value", values.filter((value) => value !== null), format),
      tooltip: [{ field: "version" }, { field: "value", format }],
    },
  };
}

/** @type {Map<HTMLElement, {embedPromise: Promise<VegaEmbedResult>, width: number, rerender: () => void}>} */
const chartsByContainer = new Map();

/**
 * Return the width for a chart in `container`. In an iframe that is still hidden, `clientWidth` is 0.
 * @param {HTMLElement} container
 */
const getChartWidth = (container) => Math.max(container.clientWidth, 200);

/**
 * Render `buildSpec(width)` in `container`, register it for re-rendering, and pass its view to `onRendered`.
 * @param {HTMLElement} container
 * @param {(width: number) => ChartSpec} buildSpec
 * @param {(view: VegaView) => void} onRendered
 */
async function renderChart(container, buildSpec, onRendered = () => {}) {
  const width = getChartWidth(container);
  const font = getComputedStyle(document.body).fontFamily;
  const textColor = getThemeColor("text");
  const config = {
    font,
    background: null,
    padding: 1,
    view: { stroke: null },
    text: { color: textColor, fontSize: 13 },
    axis: { title: null, domain: false, ticks: false, labelPadding: 8, gridColor: getThemeColor("border") },
    axisDiscrete: { labelColor: textColor, labelFontSize: 13 },
    axisQuantitative: { labelColor: getThemeColor("text-muted"), labelFontSize: 12 },
  };
  const spec = { width, config, autosize: "fit-x", ...buildSpec(width) };
  const options = { renderer: "svg", actions: false, defaultStyle: false };
  const previousEmbedPromise = chartsByContainer.get(container)?.embedPromise;
  const embedPromise = Promise.resolve(previousEmbedPromise).then((previousEmbed) => {
    previousEmbed?.finalize();
    return vegaEmbed(container, spec, options);
  });
  const rerender = () => renderChart(container, buildSpec, onRendered);
  chartsByContainer.set(container, { embedPromise, width, rerender });
  onRendered((await embedPromise).view);
}

/** Render every `data-chart` element, and re-render charts when their width or the colour scheme changes. */
function initCharts() {
  for (const container of $$("[data-chart]")) {
    const buildSpec = container.dataset.chart === "trend" ? buildTrendChartSpec : buildBarChartSpec;
    renderChart(container, (width) => buildSpec(JSON.parse(container.dataset.values ?? ""), width));
  }
  addEventListener("resize", () => {
    chartsByContainer.forEach(({ width, rerender }, container) => getChartWidth(container) === width || rerender());
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    chartsByContainer.forEach(({ rerender }) => rerender());
  });
}
