/** @file Control video playback. Without a playable video, track only the playhead's time. */

import { getJson } from "./api.js";
import { $, getErrorMessage } from "./ui-utils.js";

/** An instant is played with this margin on each side. */
const INSTANT_MARGIN_SECONDS = 1;
/** The size of a frame step when the frame times are unavailable. */
const FALLBACK_STEP_SECONDS = 0.1;
/** Seeks are offset into the frame, so that browser rounding cannot show the previous frame. */
const SEEK_OFFSET_SECONDS = 0.0005;

const video = $("video");
/** @type {string | null | undefined} */
let loadedVideoId;
/**
 * The start time of each frame, in seconds.
 * @type {number[]}
 */
let frameTimes = [];
let isTranscoded = false;
let lastSeekTime = 0;
let stopTime = Infinity;
/** @type {(time: number) => void} */
let timeListener = () => {};
let animationFrameId = 0;

const isVideoReady = () => !video.hidden && video.readyState >= video.HAVE_METADATA;
const getCurrentTime = () => (isVideoReady() ? video.currentTime : lastSeekTime);
/** @param {number} time */
const findFrameIndex = (time) =>
  Math.max(
    frameTimes.findLastIndex((start) => start <= time),
    0,
  );

/** Return the start time of the displayed frame in seconds, or else the rounded current time. */
export const getPlayheadTime = () =>
  isVideoReady() && frameTimes.length
    ? frameTimes[findFrameIndex(getCurrentTime())]
    : Math.round(getCurrentTime() * 1000) / 1000;

/**
 * Load the video `video_id` unless it is already loaded. Hide the player if it has no file.
 * @param {Pick<Api.Video, "video_id" | "has_file">} source
 */
export function loadVideo({ video_id: id, has_file: hasFile }) {
  if (id === loadedVideoId) return;
  [loadedVideoId, frameTimes, isTranscoded, lastSeekTime, stopTime] = [id, [], false, 0, Infinity];
  $("player").hidden = !hasFile;
  setPlayerMessage("");
  video.hidden = !hasFile;
  if (!id || !hasFile) return video.pause();
  video.src = `media?${new URLSearchParams({ id })}`;
  loadFrameTimes(id);
}

/** @param {string} id */
async function loadFrameTimes(id) {
  // On failure, `stepFrames` uses FALLBACK_STEP_SECONDS.
  const times = await getJson("frames", { id }).catch(() => []);
  if (id !== loadedVideoId) return;
  frameTimes = times;
  timeListener(getPlayheadTime());
}

/** @param {number} time */
function setCurrentTime(time) {
  lastSeekTime = Math.max(time, 0);
  if (!video.hidden) video.currentTime = lastSeekTime + SEEK_OFFSET_SECONDS;
  timeListener(getPlayheadTime());
}

/**
 * Seek to `time` in seconds, and cancel the stop time that `playSpan` set.
 * @param {number} time
 */
export function seekTo(time) {
  stopTime = Infinity;
  setCurrentTime(time);
}

/**
 * Seek by `seconds` relative to the playhead.
 * @param {number} seconds
 */
export const seekBy = (seconds) => seekTo(getPlayheadTime() + seconds);

/**
 * Pause, and move by `frameCount` frames (backwards if negative).
 * @param {number} frameCount
 */
export function stepFrames(frameCount) {
  video.pause();
  if (isVideoReady() && frameTimes.length)
    seekTo(frameTimes[findFrameIndex(getCurrentTime()) + frameCount] ?? getPlayheadTime());
  else seekBy(frameCount * FALLBACK_STEP_SECONDS);
}

/**
 * Play from `start_time` to `end_time`, then pause. Do nothing if either is null.
 * @param {Span} span
 */
export function playSpan({ start_time: start, end_time: end }) {
  if (start === null || end === null) return;
  const margin = start === end && !video.hidden ? INSTANT_MARGIN_SECONDS : 0;
  setCurrentTime(Math.min(start, end) - margin);
  stopTime = Math.max(start, end) + margin;
  resumePlayback();
}

/** Resume playback if the video is paused, and pause it otherwise. */
export const togglePlayback = () => (video.paused ? resumePlayback() : video.pause());

function resumePlayback() {
  // The promise rejects when another span interrupts this one, which is not an error.
  if (!video.hidden) video.play().catch(() => {});
}

/**
 * Set the `listener` that is called with the playhead's time whenever that changes.
 * @param {(time: number) => void} listener
 */
export function setTimeListener(listener) {
  timeListener = listener;
}

/**
 * Report the playhead's time, and pause at `stopTime`.
 *
 * This runs on every animation frame, because `timeupdate` fires only a few times per second.
 */
function trackPlayback() {
  cancelAnimationFrame(animationFrameId);
  if (!video.paused && !video.seeking && video.currentTime >= stopTime) {
    video.pause();
    seekTo(stopTime);
  }
  timeListener(getPlayheadTime());
  if (!video.paused) animationFrameId = requestAnimationFrame(trackPlayback);
}

/**
 * Show `message` instead of the video, or show the video if `message` is empty.
 * @param {string} message
 */
function setPlayerMessage(message) {
  $("player-message").textContent = message;
  video.hidden = Boolean(message);
  if (message) video.pause();
}

/** Request and load an H.264 transcode of a video that this browser cannot decode. */
async function loadTranscodedVideo() {
  const id = loadedVideoId;
  if (!id) return;
  if (isTranscoded)
    return setPlayerMessage(
      "This browser cannot play the video, even as H.264. You can still make all decisions.",
    );
  isTranscoded = true;
  setPlayerMessage("This browser cannot play the video file. Transcoding it to H.264…");
  const errorMessage = await getJson("transcode", { id }).then(() => "", getErrorMessage);
  if (id !== loadedVideoId) return;
  setPlayerMessage(errorMessage);
  if (errorMessage) return;
  video.src = `media?${new URLSearchParams({ id, transcoded: "true" })}`;
  setCurrentTime(lastSeekTime);
}

// The native controls darken and cover a third of a paused frame, so show them only on hover.
video.controls = false;
video.onmouseenter = () => (video.controls = true);
video.onmouseleave = () => (video.controls = false);
video.onplay = video.ontimeupdate = trackPlayback;
video.onerror = loadTranscodedVideo;
// A file with a decodable audio track raises no error even if its video track is undecodable.
video.onloadedmetadata = () => video.videoWidth || loadTranscodedVideo();
video.onseeking = () => {
  const isManualSeek = Math.abs(video.currentTime - lastSeekTime) > 10 * SEEK_OFFSET_SECONDS;
  if (isManualSeek) stopTime = Infinity;
};
// After a pause, the displayed frame may lag `currentTime` by one frame until the next seek.
video.onpause = () =>
  video.paused && !video.seeking && !video.ended && setCurrentTime(getPlayheadTime());
