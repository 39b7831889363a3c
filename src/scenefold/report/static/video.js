// The video section: a timeline of labels grouped by person, and the scenes with their facts.

/** These limits keep a long video legible and fast to draw. Zooming in shows the rest. */
const MAX_VISIBLE_TRIPLETS = 60;
const MAX_VISIBLE_SCENES = 300;
/** Times in a video at least this long are also given as on a clock. timeline.vg.json has the same limit. */
const MIN_CLOCK_SECONDS = 600;

const compareIds = new Intl.Collator("en", { numeric: true }).compare;
/** @type {Map<string, Timeline>} */
const videosById = new Map();
/** @param {number} seconds */
const roundSeconds = (seconds) => Number(seconds.toFixed(3));
/** @type {(start: number, end: number) => string} */
const formatSpan = (start, end) =>
  start === end ? `at ${roundSeconds(start)} s` : `${roundSeconds(start)}–${roundSeconds(end)} s`;
/**
 * Format `seconds` as m:ss or h:mm:ss, with any milliseconds.
 * @param {number} seconds
 */
const formatClockTime = (seconds) =>
  `${Math.floor(roundSeconds(seconds) / 3600)}${new Date(Math.round(seconds * 1000)).toISOString().slice(13, 23)}`
    .replace(/^0:0?/, "")
    .replace(/(\.000|0{1,2})$/, "");
/** @type {(...triplet: Triplet) => string} */
const formatTriplet = (subject, predicate, object) => `⟨${subject}, ${predicate}, ${object ?? "φ"}⟩`;

/**
 * Return a link that selects the video, or `videoId` as text if the page has no timeline for it.
 * @param {string} videoId
 */
function renderVideoLink(videoId) {
  if (!videosById.has(videoId)) return videoId;
  const link = createElement("a", { href: `?${new URLSearchParams({ video: videoId })}#videos` }, videoId);
  link.dataset.timeline = videoId;
  return link;
}

/**
 * Return timeline.vg.json with the values of its input signals, as timeline_plot.py does for notebooks.
 * @param {VisibleTimeline} timeline
 * @param {number} totalWidth
 */
function buildTimelineSpec(timeline, totalWidth) {
  const variableNames = [...SERIES_COLORS, "font", "neutral", "selected", "surface-subtle", "text", "text-muted"];
  const theme = Object.fromEntries(variableNames.map((name) => [name, getThemeColor(name)]));
  const inputs = Object.entries({ timeline, theme, totalWidth }).map(([name, value]) => ({ name, value }));
  const spec = structuredClone(pageData.timeline_spec);
  return { ...spec, signals: [...inputs, ...spec.signals] };
}

/**
 * Render the facts of one scene. Facts that start in this scene are bold.
 * @param {Timeline} video
 * @param {number} sceneIndex
 * @param {(sceneIndex: number) => void} onSelect
 */
function renderSceneCard(video, sceneIndex, onSelect) {
  const { start, end } = video.scenes[sceneIndex];
  const clockTime = video.duration >= MIN_CLOCK_SECONDS ? `(${formatClockTime(Math.floor(start))}) ` : "";
  const sceneNumber = sceneIndex + 1;
  const facts = video.facts.filter(([, , , firstScene, lastScene]) => firstScene <= sceneNumber && sceneNumber <= lastScene);
  /** @param {Fact} fact */
  const renderFact = ([subject, predicate, object, firstScene]) =>
    createElement(firstScene === sceneNumber ? "b" : "span", {}, formatTriplet(subject, predicate, object));
  return createElement(
    "li",
    { tabIndex: 0, onfocus: () => onSelect(sceneIndex) },
    createElement("h4", {}, `s${sceneNumber} ${clockTime}`, createElement("small", {}, formatSpan(start, end))),
    ...facts.map(renderFact),
    !facts.length && createElement("small", {}, "No facts."),
  );
}

/**
 * Render a video frame. A click on it calls `onSelect` with the index of the scene at `time`.
 * @param {Scene[]} scenes
 * @param {Frame} frame
 * @param {(sceneIndex: number) => void} onSelect
 */
function renderFrame(scenes, [time, jpegBase64], onSelect) {
  const sceneIndex = scenes.findIndex(({ end }) => time < end);
  const caption = `s${sceneIndex + 1}, at ${roundSeconds(time)} s`;
  return createElement(
    "figure",
    { onclick: () => onSelect(sceneIndex) },
    createElement("img", { src: `data:image/jpeg;base64,${jpegBase64}`, alt: `A frame of ${caption}` }),
    createElement("figcaption", {}, caption),
  );
}

/**
 * Return the part of `video` to draw for `range`, and a note on what exceeds the limits.
 * @param {Timeline} video
 * @param {Label[][]} labelsByTriplet The labels of `video`. The groups' order is that of the chart's rows.
 * @param {TimeRange} range
 * @returns {{timeline: VisibleTimeline, note: string}}
 */
function selectVisibleTimeline(video, labelsByTriplet, range) {
  /** @type {(start: number, end: number) => boolean} */
  const isVisible = (start, end) => (start === end ? range[0] <= start && start <= range[1] : range[0] < end && start < range[1]);
  const rows = labelsByTriplet.map((labels) => labels.filter(([start, end]) => isVisible(start, end))).filter(({ length }) => length);
  const frequentRows = new Set(rows.toSorted((a, b) => b.length - a.length).slice(0, MAX_VISIBLE_TRIPLETS));
  const scenes = video.scenes.filter(({ start, end }) => isVisible(start, end));
  const omissions = [
    rows.length > MAX_VISIBLE_TRIPLETS && `the ${formatCount(rows.length - MAX_VISIBLE_TRIPLETS, "least frequent triplet")}`,
    scenes.length > MAX_VISIBLE_SCENES && `the ${formatCount(scenes.length, "scene")}`,
  ].filter(Boolean);
  return {
    timeline: {
      range,
      isZoomable: true,
      duration: video.duration,
      labels: rows.filter((row) => frequentRows.has(row)).flat(),
      scenes: scenes.length > MAX_VISIBLE_SCENES ? [] : scenes,
      firstScene: video.scenes.indexOf(scenes[0]),
    },
    note: omissions.length ? `This range is too crowded to show ${omissions.join(" and ")}. Zoom in to see more.` : "",
  };
}

/**
 * Show the frames, timeline and scenes of `video`. Return a function that applies the URL's time range.
 * @param {Timeline} video
 */
function showVideo(video) {
  const { id, duration, label_count: labelCount, labels, scenes } = video;
  const durationText = duration < MIN_CLOCK_SECONDS ? `${roundSeconds(duration)} s` : formatClockTime(duration);
  $("#video-summary").textContent = `${durationText}, ${formatCount(labelCount, "label")}`;
  $("#video-truncated").hidden = labels.length === labelCount;
  $("#video-truncated").textContent = `Only the first ${formatNumber(labels.length)} labels and their scenes are shown.`;
  $("#selected-label").hidden = true;
  const frames = new Map(pageData.frames).get(id) ?? [];
  $("#frames").replaceChildren(...frames.map((frame) => renderFrame(scenes, frame, selectScene)));

  const labelsByTriplet = [...Map.groupBy(labels, (label) => JSON.stringify(label.slice(2, 5))).values()];
  /** @type {VisibleTimeline} */
  let timeline;
  /** @type {VegaView | undefined} */
  let view;
  let selectedScene = -1;
  const updateView = () => view?.signal("timeline", timeline).signal("selectedScene", selectedScene).resize().runAsync();
  function markSelectedCard() {
    for (const [index, card] of $$("#scenes li").entries()) card.ariaCurrent = String(timeline.firstScene + index === selectedScene);
  }
  /** @param {TimeRange} range */
  function renderRange(range) {
    const visible = selectVisibleTimeline(video, labelsByTriplet, range);
    timeline = visible.timeline;
    $("#timeline-omissions").textContent = visible.note;
    $("#scenes").replaceChildren(...timeline.scenes.map((_, index) => renderSceneCard(video, timeline.firstScene + index, selectScene)));
    $("#scenes").scrollLeft = 0;
    markSelectedCard();
    updateView();
  }
  /** @param {number} sceneIndex */
  function selectScene(sceneIndex) {
    selectedScene = sceneIndex;
    if (!timeline.scenes.includes(scenes[sceneIndex])) {
      const { start, end } = scenes[sceneIndex];
      const margin = Math.max(end - start, 5);
      zoom.zoomTo(start - margin, end - start + 2 * margin);
    }
    markSelectedCard();
    $$("#scenes [aria-current=true]")[0]?.scrollIntoView({ block: "nearest", inline: "nearest" });
    updateView();
  }
  /**
   * Select a clicked scene, or show a clicked label's tooltip text, because touch screens have no hover.
   * @param {Event} _event
   * @param {TimelineItem | null} [item]
   */
  function handleTimelineClick(_event, item) {
    const { scene, row, description = "" } = item?.datum ?? {};
    $("#selected-label").hidden = row === undefined;
    $("#selected-label").textContent = description;
    if (scene !== undefined) selectScene(scene);
  }
  const getPlotBounds = () => ({
    left: $("#timeline").getBoundingClientRect().left + (view?.origin()[0] ?? 0),
    width: view?.width() ?? Infinity,
  });
  const zoom = bindZoomControls(Math.max(scenes.at(-1)?.end ?? 0, 0.001), getPlotBounds, renderRange);
  zoom.showUrlRange();
  renderChart(
    $("#timeline"),
    (width) => buildTimelineSpec(timeline, width),
    (renderedView) => {
      view = renderedView.addEventListener("click", handleTimelineClick);
      updateView(); // The range or the selection may have changed during the rendering.
    },
  );
  return zoom.showUrlRange;
}

/**
 * Return the reason why the page has no timeline for `videoId`.
 * @param {string} videoId
 * @param {Map<string, boolean>} isLabelledById The selected videos that have no timeline.
 */
function explainMissingVideo(videoId, isLabelledById) {
  const remedy = "The review page (scenefold review) shows every labelled video.";
  const isLabelled = isLabelledById.get(videoId);
  if (isLabelled) return `The video “${videoId}” is left out of this page, to limit its size. ${remedy}`;
  if (isLabelled === false) return `The video “${videoId}” has no labels: it was not submitted, or none of its rows is valid.`;
  return pageData.lists_all_videos
    ? `The campaign has no selected video “${videoId}”.`
    : `The video “${videoId}” is left out of this page, or has no labels, or is not in the campaign. ${remedy}`;
}

/**
 * Fill the picker with `timelines`, link their ids across the page, and show the URL's video or else the first.
 * @param {StoredTimeline[]} timelines
 * @param {[videoId: string, isLabelled: boolean][]} otherVideos
 */
function initVideoSection(timelines, otherVideos) {
  for (const { scene_ends: ends, ...video } of timelines) {
    videosById.set(video.id, { ...video, scenes: ends.map((end, index) => ({ start: ends[index - 1] ?? 0, end })) });
  }
  for (const node of $$("[data-video]")) {
    const videoId = node.dataset.video ?? "";
    if (videosById.has(videoId)) node.replaceChildren(renderVideoLink(videoId));
  }
  const picker = queryElement("#video", HTMLSelectElement);
  const sortedIds = [...videosById.keys()].sort(compareIds);
  const isLabelledById = new Map(otherVideos);
  /** @type {(video: string, sectionId?: string) => void} */
  const selectVideo = (video, sectionId) => navigateTo({ video, from: "", to: "" }, { sectionId });
  picker.append(...sortedIds.map((videoId) => new Option(videoId, videoId)));
  picker.onchange = () => selectVideo(picker.value);
  $("#previous-video").onclick = () => selectVideo(sortedIds[picker.selectedIndex - 1]);
  $("#next-video").onclick = () => selectVideo(sortedIds[picker.selectedIndex + 1]);
  delegateClick("timeline", (videoId) => selectVideo(videoId, "videos"));

  /** @type {(() => void) | undefined} */
  let showUrlRange;
  watchQueryParameters(["video"], () => {
    const videoId = resolveId(getQueryParameter("video"), [...sortedIds, ...isLabelledById.keys()]) || (timelines[0]?.id ?? "");
    const video = videosById.get(videoId);
    clearTimeout(urlUpdateTimer);
    picker.value = $("#video-findings").dataset.video_id = videoId;
    queryButton("#previous-video").disabled = picker.selectedIndex <= 0;
    queryButton("#next-video").disabled = picker.selectedIndex === sortedIds.length - 1;
    $("#video-controls").hidden = !videoId;
    $("#video-summary").textContent = "";
    $("#video-detail").hidden = !video;
    $("#video-missing").textContent = video || !videoId ? "" : explainMissingVideo(videoId, isLabelledById);
    showUrlRange = video && showVideo(video);
  });
  watchQueryParameters(["from", "to"], () => showUrlRange?.());
}
