/** @file Render the timeline: one lane of merged labels, then one lane of rows per annotator. */

import { getVideoActions } from "./actions.js";
import { withBusyLock } from "./busy-lock.js";
import { openVideo } from "./navigation.js";
import { renderActionButton } from "./panel.js";
import * as player from "./player.js";
import { hasSelectionForm, scrollToSelection, selectRows } from "./selection.js";
import {
  findItem,
  getSelectedRows,
  getVideo,
  isRowSelected,
  itemIncludesRow,
  state,
  updateState,
} from "./state.js";
import {
  $,
  createElement,
  formatCount,
  formatExactTime,
  formatLocation,
  formatSpan,
  formatTime,
  formatTriplet,
  joinWithDots,
  requireValue,
} from "./ui-utils.js";

const LEVEL_HEIGHT_PX = 22;
const MAX_ZOOM = 32;
const HORIZONTAL_MARGINS_PX = 150;
const TICK_INTERVALS_SECONDS = [0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];
const SUBJECT_HUES = [350, 255, 155, 310, 90, 205];
const measuringContext = requireValue(
  document.createElement("canvas").getContext("2d"),
  "The canvas context",
);

/** @param {number} fraction */
const formatPercent = (fraction) => `${100 * fraction}%`;

/**
 * Return the position of `time` in the displayed time window, clamped to [0, 1].
 * @param {number} time
 */
function toWindowFraction(time) {
  const [start, end] = getVideo().time_window;
  return Math.min(Math.max((time - start) / (end - start), 0), 1);
}

/** Render the open video's timeline and toolbar, or hide them if it has no known duration. */
export function renderTimeline() {
  const [video, zoom] = [getVideo(), state.zoom];
  $("timeline-panel").hidden = !video.duration;
  if (!video.duration) return $("timeline").replaceChildren();
  renderToolbar();
  measuringContext.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;
  const trackWidth = zoom * $("timeline").clientWidth - HORIZONTAL_MARGINS_PX;
  const rows = getVisibleRows();
  const rowsByAnnotator = [...Map.groupBy(rows, (row) => row.annotator)].sort(([left], [right]) =>
    left.localeCompare(right),
  );
  const mergedLane = renderLane("Merged", "merged", createLabelBars(rows), trackWidth);
  const content = createElement(
    "div",
    { className: "timeline-content" },
    renderAxis(trackWidth),
    mergedLane,
    rowsByAnnotator.map(([annotator, laneRows]) =>
      renderLane(annotator, "annotator", laneRows.map(createRowBar), trackWidth),
    ),
    createElement("div", { className: "overlay" }, createElement("div", { id: "playhead" })),
  );
  content.style.width = formatPercent(zoom);
  $("timeline").replaceChildren(content);
  reserveHeight(mergedLane);
  movePlayhead(player.getPlayheadTime());
}

/**
 * Set `--timeline-height` to the height that the timeline's pane needs to show all of `lane`.
 * @param {HTMLElement} lane
 */
function reserveHeight(lane) {
  const [paneBox, timelineBox] = [$("timeline-panel"), $("timeline")].map((element) =>
    element.getBoundingClientRect(),
  );
  const toolbarsHeight = paneBox.height - timelineBox.height;
  const height = toolbarsHeight + lane.offsetTop + lane.offsetHeight;
  $("upper-pane").style.setProperty("--timeline-height", `${height}px`);
}

/**
 * Move the playhead marker to `time` in seconds, and update the time display.
 * @param {number} time
 */
export function movePlayhead(time) {
  document
    .getElementById("playhead")
    ?.style.setProperty("left", formatPercent(toWindowFraction(time)));
  $("playhead-time").value = formatExactTime(time);
}

function renderToolbar() {
  const {
    label_count: labelCount,
    unreviewed_count: unreviewedCount,
    has_file: hasFile,
  } = getVideo();
  $("zoom-out").toggleAttribute("disabled", state.zoom === 1);
  $("zoom-in").toggleAttribute("disabled", state.zoom === MAX_ZOOM);
  $("similar-filter").ariaPressed = String(state.showsOnlySimilar);
  $("review-progress").textContent = joinWithDots(
    `${labelCount - unreviewedCount} of ${formatCount(labelCount, "label")} reviewed`,
    !hasFile && "no video file",
  );
  $("video-actions").replaceChildren(...getVideoActions().map(renderActionButton));
}

/** Return the rows that have a time and, if the Similar filter is on, match the selection. */
function getVisibleRows() {
  const referenceRows = state.showsOnlySimilar ? getSelectedRows() : [];
  /** @param {Api.Row} row */
  const isSimilar = (row) =>
    referenceRows.some(
      ({ predicate, object }) => predicate === row.predicate || (object && object === row.object),
    );
  return getVideo().rows.filter(
    (row) => (row.start_time ?? row.end_time) !== null && (!referenceRows.length || isSimilar(row)),
  );
}

/**
 * Return a bar description for each label that has a row in `visibleRows`.
 * @param {Api.Row[]} visibleRows
 * @returns {Bar[]}
 */
function createLabelBars(visibleRows) {
  const { labels, rows, items } = getVideo();
  const queuedLabelIds = new Set(items.flatMap((item) => [item.label_id, item.other_label_id]));
  const visibleLabelIds = new Set(visibleRows.map((row) => row.label_id));
  const rowsByLabelId = Map.groupBy(rows, (row) => row.label_id);
  return labels
    .filter((label) => visibleLabelIds.has(label.label_id))
    .map((label) => ({
      record: label,
      rows: rowsByLabelId.get(label.label_id) ?? [],
      text: [formatTriplet(label), label.support > 1 && `×${label.support}`, label.reviewed && "✓"]
        .filter(Boolean)
        .join(" "),
      tooltipNote: !label.consensus && "no consensus",
      classNames: [
        queuedLabelIds.has(label.label_id) && "queued",
        !label.consensus && "no-consensus",
      ],
    }));
}

/**
 * @param {Api.Row} row
 * @returns {Bar}
 */
const createRowBar = (row) => ({
  record: row.original,
  rows: [row],
  text: formatTriplet(row.original),
  tooltipNote: formatLocation(row.location),
  classNames: [row.status],
});

/**
 * Return a lane in which each of `bars` is on the topmost level where it overlaps no other.
 * @param {string} name
 * @param {string} className
 * @param {Bar[]} bars
 * @param {number} trackWidth
 */
function renderLane(name, className, bars, trackWidth) {
  // The bars of the item opened from the queue are positioned first, which puts them at the top.
  const item = findItem(state.queueItemKey);
  /** @param {Bar} bar */
  const isInItem = (bar) => item && itemIncludesRow(item, bar.rows[0]);
  const measuredBars = bars
    .map((bar) => measureBar(bar, trackWidth))
    .sort((left, right) => left.leftPx - right.leftPx);
  /** @type {MeasuredBar[][]} */
  const levels = [];
  const buttons = [
    ...measuredBars.filter(isInItem),
    ...measuredBars.filter((bar) => !isInItem(bar)),
  ].map((bar) => {
    let level = levels.findIndex((levelBars) =>
      levelBars.every(({ leftPx, rightPx }) => rightPx <= bar.leftPx || bar.rightPx <= leftPx),
    );
    if (level < 0) level = levels.push([]) - 1;
    levels[level].push(bar);
    return renderBar(bar, level);
  });
  const track = createElement("div", { className: "track" }, buttons);
  track.style.height = `${Math.max(levels.length, 1) * LEVEL_HEIGHT_PX}px`;
  const heading = createElement("h3", { title: name }, name);
  return createElement("div", { className: `lane ${className}` }, heading, track);
}

/**
 * Return `bar` with its layout on a track of `trackWidth` pixels.
 *
 * The text may overflow the bar, so the pixel range covers both. Text that would overflow the track
 * is right-aligned.
 * @param {Bar} bar
 * @param {number} trackWidth
 * @returns {MeasuredBar}
 */
function measureBar(bar, trackWidth) {
  const { start_time: startTime, end_time: endTime } = bar.record;
  const [start, end] = [startTime ?? endTime, endTime ?? startTime]
    .filter((time) => time !== null)
    .map(toWindowFraction)
    .sort((left, right) => left - right);
  const [startPx, endPx] = [start * trackWidth, end * trackWidth];
  const textWidth = measuringContext.measureText(bar.text).width + 18;
  const isRightAligned = startPx + textWidth > trackWidth && endPx > textWidth;
  const leftPx = isRightAligned ? Math.min(startPx, endPx - textWidth) : startPx;
  const rightPx = isRightAligned ? endPx : Math.max(endPx, leftPx + textWidth);
  return { ...bar, start, end, leftPx: leftPx - (start === end ? 6 : 0), rightPx, isRightAligned };
}

/**
 * @param {MeasuredBar} bar
 * @param {number} level
 */
function renderBar(bar, level) {
  const { record, rows, text, tooltipNote, classNames, start, end, isRightAligned } = bar;
  const button = createElement(
    "button",
    {
      className: [
        "bar",
        ...classNames,
        start === end && "instant",
        isRightAligned && "right-aligned",
      ]
        .filter(Boolean)
        .join(" "),
      title: joinWithDots(formatSpan(record), formatTriplet(record), tooltipNote),
      ariaPressed: String(rows.every(isRowSelected)),
      onclick: withBusyLock((event) => {
        selectRows(rows, event.shiftKey || event.ctrlKey || event.metaKey);
        player.playSpan(record);
      }),
    },
    createElement("span", {}, text),
  );
  Object.assign(button.style, {
    left: formatPercent(start),
    width: `max(${formatPercent(end - start)} - 1px, 3px)`,
    top: `${level * LEVEL_HEIGHT_PX}px`,
  });
  const personNumber = Number(record.subject?.slice(1)) || 0;
  button.style.setProperty("--hue", String(SUBJECT_HUES[personNumber % SUBJECT_HUES.length]));
  return button;
}

/** @param {number} trackWidth */
function renderAxis(trackWidth) {
  const {
    time_window: [start, end],
    duration,
    video_id: videoId,
  } = getVideo();
  const tickInterval =
    TICK_INTERVALS_SECONDS.find((seconds) => (seconds * trackWidth) / (end - start) > 60) ??
    end - start;
  const track = createElement("div", {
    className: "track",
    onclick: (event) => player.seekTo(start + ((end - start) * event.offsetX) / track.clientWidth),
  });
  for (
    let time = Math.ceil(start / tickInterval) * tickInterval;
    toWindowFraction(time) * trackWidth < trackWidth - 24;
    time += tickInterval
  ) {
    const tick = track.appendChild(createElement("span", { className: "tick" }, formatTime(time)));
    tick.style.left = formatPercent(toWindowFraction(time));
  }
  /**
   * @param {string} text
   * @param {number} time
   */
  const createPanButton = (text, time) =>
    createElement(
      "button",
      { disabled: hasSelectionForm(), onclick: withBusyLock(() => openVideo(videoId, time)) },
      text,
    );
  const panButtons = [
    start > 0 && createPanButton("‹ Earlier", start),
    end < (duration ?? 0) && createPanButton("Later ›", end),
  ];
  return createElement(
    "div",
    { className: "lane axis" },
    createElement("h3", {}, panButtons),
    track,
  );
}

/** @param {Partial<State>} changes */
function updateAndScroll(changes) {
  updateState(changes);
  scrollToSelection();
}

/** Toggle the filter that shows only rows sharing a predicate or object with the selection. */
export const toggleSimilarFilter = () =>
  updateAndScroll({ showsOnlySimilar: !state.showsOnlySimilar });

/**
 * Multiply the timeline's zoom by `factor`, clamped to [1, MAX_ZOOM].
 * @param {number} factor
 */
export const zoomTimeline = (factor) =>
  updateAndScroll({ zoom: Math.min(Math.max(state.zoom * factor, 1), MAX_ZOOM) });
