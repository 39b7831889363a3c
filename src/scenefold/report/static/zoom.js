// Zoom and pan for the timeline, with buttons, a slider, the keyboard and the mouse.

const MIN_RANGE_SECONDS = 0.1;
const MIN_DRAG_PIXELS = 4;
/** Browsers limit the rate of history updates, so a gesture reaches the URL only when it pauses. */
const URL_UPDATE_DELAY_MS = 200;
let urlUpdateTimer = 0;

/**
 * Return the range of `length` seconds that starts nearest to `start` within 0 to `endTime`.
 * @param {number} start
 * @param {number} length
 * @param {number} endTime
 * @returns {TimeRange}
 */
function clampTimeRange(start, length, endTime) {
  const clampedLength = Math.min(Math.max(length, MIN_RANGE_SECONDS), endTime);
  const clampedStart = Math.max(0, Math.min(start, endTime - clampedLength));
  return [roundSeconds(clampedStart), roundSeconds(clampedStart + clampedLength)];
}

/**
 * Return the range in the URL's `from` and `to`, or 0 to `endTime` if they are not a range.
 * @param {number} endTime
 */
function getUrlTimeRange(endTime) {
  const [start, end] = [Number(getQueryParameter("from")), Number(getQueryParameter("to") || endTime)];
  return start < end && Number.isFinite(start) ? clampTimeRange(start, end - start, endTime) : clampTimeRange(0, endTime, endTime);
}

/**
 * Bind the zoom controls to a timeline that ends at `endTime`, replacing their earlier bindings.
 * @param {number} endTime
 * @param {() => {left: number, width: number}} getPlotBounds The time axis, in viewport pixels.
 * @param {(range: TimeRange) => void} renderRange
 * @returns {{showUrlRange: () => void, zoomTo: (start: number, length: number) => void}}
 */
function bindZoomControls(endTime, getPlotBounds, renderRange) {
  const chart = $("#timeline");
  const slider = queryElement("#pan", HTMLInputElement);
  let [start, length] = [0, 0];

  /** @param {TimeRange} range */
  function showRange(range) {
    clearTimeout(urlUpdateTimer);
    if (length && range[0] === start && range[1] - range[0] === length) return;
    [start, length] = [range[0], range[1] - range[0]];
    const isWhole = length >= endTime;
    const bounds = range.map((seconds) => formatClockTime(length < 10 ? seconds : Math.round(seconds)));
    $("#time-range").textContent = slider.ariaValueText = bounds.join(" to ");
    slider.value = String(isWhole ? 0 : (100 * start) / (endTime - length));
    slider.disabled = isWhole;
    for (const button of $$("#zoom-out, #zoom-reset")) button.ariaDisabled = String(isWhole);
    chart.classList.toggle("zoomed", !isWhole);
    renderRange(range);
  }

  /** @type {(newStart: number, newLength: number) => void} */
  function zoomTo(newStart, newLength) {
    const range = clampTimeRange(newStart, newLength, endTime);
    showRange(range);
    const [from, to] = length < endTime ? range.map(String) : ["", ""];
    urlUpdateTimer = setTimeout(() => navigateTo({ from, to }, { mergeKey: "zoom" }), URL_UPDATE_DELAY_MS);
  }

  /** Multiply the range's length by `factor`, keeping the time at the fraction `anchor` of it in place. */
  function scaleRange(/** @type {number} */ factor, anchor = 0.5) {
    const newLength = Math.max(length * factor, MIN_RANGE_SECONDS);
    zoomTo(start + anchor * (length - newLength), newLength);
  }
  /** @param {number} fraction */
  const panRange = (fraction) => zoomTo(start + fraction * length, length);
  /** @param {MouseEvent} event */
  const getAnchor = ({ clientX }) => Math.max(0, (clientX - getPlotBounds().left) / getPlotBounds().width);

  /** @type {Record<string, () => void>} */
  const actionsByKey = {
    "+": () => scaleRange(0.5),
    "=": () => scaleRange(0.5),
    "-": () => scaleRange(2),
    0: () => zoomTo(0, endTime),
    ArrowLeft: () => panRange(-0.25),
    ArrowRight: () => panRange(0.25),
  };
  $("#zoom-in").onclick = actionsByKey["+"];
  $("#zoom-out").onclick = actionsByKey["-"];
  $("#zoom-reset").onclick = actionsByKey[0];
  slider.oninput = () => zoomTo((slider.valueAsNumber / 100) * (endTime - length), length);
  $("#zoomable-timeline").onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !(event.key in actionsByKey)) return;
    event.preventDefault();
    actionsByKey[event.key]();
  };
  chart.ondblclick = (event) => scaleRange(0.5, getAnchor(event));
  chart.onwheel = (event) => {
    const { deltaX, deltaY } = event;
    // A pinch on a trackpad also sets `ctrlKey`. A plain vertical wheel scrolls the page.
    if (event.ctrlKey || event.metaKey) scaleRange(2 ** Math.max(-1, Math.min(deltaY / 100, 1)), getAnchor(event));
    else if (length < endTime && Math.abs(deltaX) > Math.abs(deltaY)) panRange(deltaX / getPlotBounds().width);
    else return;
    event.preventDefault();
  };
  chart.onpointerdown = ({ clientX: originX }) => {
    const originStart = start;
    chart.onpointermove = ({ buttons, clientX, pointerId }) => {
      if (buttons !== 1) chart.onpointermove = null;
      else if (chart.hasPointerCapture(pointerId) || Math.abs(clientX - originX) >= MIN_DRAG_PIXELS) {
        chart.setPointerCapture(pointerId); // The capture also keeps the final click from selecting a scene.
        zoomTo(originStart - ((clientX - originX) / getPlotBounds().width) * length, length);
      }
    };
  };
  return { showUrlRange: () => showRange(getUrlTimeRange(endTime)), zoomTo };
}
