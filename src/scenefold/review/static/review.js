/** @file Start the review page: bind the static controls, and render on every state change. */

import { openBatchDialog } from "./batch-dialog.js";
import { withBusyLock, withSingleClick } from "./busy-lock.js";
import { undoLastAndShow } from "./decision-flow.js";
import { openHelpDialog } from "./help-dialog.js";
import { openHistoryDialog } from "./history.js";
import { handleKeyDown } from "./keyboard.js";
import { goToVideo, openItemAtIndex, refreshChangedInputs, startPolling } from "./navigation.js";
import { renderBanner, renderBuildStatus } from "./page-header.js";
import { renderPanel } from "./panel.js";
import { bindSeparators } from "./panes.js";
import * as player from "./player.js";
import { restorePosition, savePosition } from "./position.js";
import { buildAndPublish } from "./publish-dialog.js";
import { bindReviewerInput } from "./reviewer-session.js";
import { renderSidebar } from "./sidebar.js";
import { addStateListener, getQueue, state, updateState } from "./state.js";
import { movePlayhead, renderTimeline, toggleSimilarFilter, zoomTimeline } from "./timeline.js";
import { $ } from "./ui-utils.js";

function getBuildWarning() {
  const buildReasons = state.queue?.reasons.join(" ").replaceAll("`", "");
  const staleBuildWarning =
    state.changedInputs &&
    `${state.changedInputs} have changed since the last build. ` +
      "This page shows that build’s rows until you rebuild.";
  return staleBuildWarning || buildReasons;
}

function renderHeader() {
  const { workspace, build_status: buildStatus, unbuilt_decision_count: unbuiltCount } = getQueue();
  $("workspace").textContent = workspace;
  renderBuildStatus(unbuiltCount, buildStatus);
  $("publish-button").disabled = state.isBuilding;
  $("publish-caption").textContent =
    (state.isBuilding && "Building…") ||
    (state.pendingBuild && "Show build result") ||
    "Build and publish";
}

/** While a form is open, disable the controls that would discard it. */
function lockNavigation() {
  const ids = ["sidebar", "video-search-form", "publish-button", "related-items", "video-actions"];
  for (const id of ids) $(id).inert = Boolean(state.form);
}

addStateListener(() => {
  renderBanner(state.serverError, getBuildWarning());
  if (!state.video) return;
  document.body.classList.add("loaded");
  player.loadVideo(state.video);
  renderHeader();
  renderSidebar();
  renderPanel();
  renderTimeline();
  lockNavigation();
  savePosition();
});

$("help-button").onclick = openHelpDialog;
$("publish-button").onclick = buildAndPublish;
$("batch-button").onclick = withBusyLock(openBatchDialog);
$("history-button").onclick = withBusyLock(openHistoryDialog);
$("undo-button").onclick = withSingleClick(undoLastAndShow);
$("similar-filter").onclick = toggleSimilarFilter;
$("zoom-out").onclick = () => zoomTimeline(0.5);
$("zoom-in").onclick = () => zoomTimeline(2);
$("previous-frame").onclick = () => player.stepFrames(-1);
$("next-frame").onclick = () => player.stepFrames(1);
$("reason").oninput = () => updateState({ reason: $("reason").value });
$("auto-advance").onchange = savePosition;
$("kind-filter").onchange = async () => {
  $("kind-filter").blur();
  const kindFilter = /** @type {State["kindFilter"]} */ ($("kind-filter").value);
  await withBusyLock(openItemAtIndex)(0, kindFilter);
  updateState({}); // If the request failed, rendering resets the select to `state.kindFilter`.
};
$("video-search-form").onsubmit = (event) => {
  event.preventDefault();
  $("video-search").blur();
  withBusyLock(goToVideo)($("video-search").value);
};
addEventListener("keydown", handleKeyDown, true);
addEventListener("resize", () => updateState({}));
addEventListener("focus", refreshChangedInputs);
addEventListener("beforeunload", (event) => state.form && event.preventDefault());
bindSeparators(() => updateState({}));
player.setTimeListener(movePlayhead);

await withBusyLock(
  async () => {
    await bindReviewerInput($("reviewer-name"));
    await restorePosition();
  },
  (serverError) => updateState({ serverError }),
)();
refreshChangedInputs();
startPolling();
