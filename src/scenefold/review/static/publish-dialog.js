/** @file Build in the background, preview the staged release, and publish exactly that release. */

import { ApiError, getJson, postJson } from "./api.js";
import { withSingleClick } from "./busy-lock.js";
import { closeDialog, openDialog } from "./forms.js";
import { renderDecisionLink } from "./history.js";
import { openQueueItem, refreshChangedInputs, reloadPageData, syncState } from "./navigation.js";
import { showError, showInfo } from "./notifications.js";
import { getQueue, getStaleDecisionId, isBlocking, state, updateState } from "./state.js";
import {
  createElement,
  formatCount,
  formatSpan,
  formatTriplet,
  getErrorMessage,
  isTruthy,
  requireValue,
} from "./ui-utils.js";

const OUTDATED_TITLE = "This preview is out of date";
const MAX_STALE_ITEMS = 10_000;

/** @param {(string | false | 0 | null)[]} lines */
const renderParagraphs = (lines) =>
  lines.filter(isTruthy).map((line) => createElement("p", {}, line.replaceAll("`", "")));

/** Whether there has been no keyboard or pointer input since the build started. */
let isUserIdle = false;
for (const eventType of ["keydown", "pointerdown"])
  addEventListener(eventType, () => (isUserIdle = false), true);

/**
 * Show the result of a finished build, or else start a build unless one is running.
 *
 * This returns immediately, so that the reviewer can keep deciding during the build.
 */
export function buildAndPublish() {
  if (state.pendingBuild) showBuild(state.pendingBuild);
  else if (!state.isBuilding) runBuild();
}

async function runBuild() {
  isUserIdle = true;
  updateState({ isBuilding: true });
  try {
    const changedInputs = await refreshChangedInputs();
    const build = await postJson("build");
    const staleQueue = await getJson("queue", { kind: "stale", limit: MAX_STALE_ITEMS });
    const pendingBuild = { ...build, changedInputs, staleQueue };
    await Promise.all([syncState(), refreshChangedInputs()]);
    updateState({ isBuilding: false, pendingBuild });
    // If the dialog opened while the reviewer is working, their next Space or Enter would publish.
    if (isUserIdle) showBuild(pendingBuild);
    else showInfo("The build has finished. Press B to see the result.");
  } catch (error) {
    updateState({ isBuilding: false });
    showError(getErrorMessage(error));
  }
}

/** @param {PendingBuild} build */
function showBuild(build) {
  updateState({ pendingBuild: null });
  const blockingItems = build.staleQueue.items.filter((item) => isBlocking(item, build.staleQueue));
  if (build.outcome === "refused" && blockingItems.length) return showBlocked(build, blockingItems);
  if (build.outcome !== "staged") return showOutcome(build);
  const { unbuilt_decision_count: unbuiltCount } = getQueue();
  if (unbuiltCount) {
    const countText = formatCount(unbuiltCount, "decision");
    return offerNewPreview(OUTDATED_TITLE, `It lacks ${countText} made since the build started.`);
  }
  const release = requireValue(build.release, "The staged release");
  const { labels: labelCount, reviewed_labels: reviewedCount } = build.counts;
  const lines = [
    summarizeChanges(build),
    `Reviewed: ${reviewedCount.toLocaleString("en")} of ${formatCount(labelCount, "label")}.`,
    build.changedInputs &&
      `${build.changedInputs} have changed since the previous build. Those changes are included.`,
    "A release cannot be edited once it is published.",
  ];
  openDialog({
    title: `Publish ${build.version}?`,
    submitText: "Publish",
    content: [renderConsensusWarning(build), renderParagraphs(lines), renderChangeList(build)],
    onSubmit: () =>
      postJson("publish", { release }).then(
        // Only the preview's summary distinguishes merged from removed labels.
        (result) => showPublishResult({ ...result, change_summary: build.change_summary }),
        showPublishError,
      ),
  });
}

/**
 * List the stale corrections that block `build`, each with a link to its queue item.
 * @param {PendingBuild} build
 * @param {Api.QueueItem[]} items
 */
function showBlocked({ staleQueue, reasons }, items) {
  /** @param {Api.QueueItem} item */
  function openItem(item) {
    closeDialog();
    return openQueueItem(item, "stale");
  }
  const itemsById = new Map(items.map((item) => [getStaleDecisionId(item), item]));
  const listItems = [...itemsById.values()].map((item) =>
    createElement(
      "li",
      {},
      renderDecisionLink(
        staleQueue.stale_decisions[item.about],
        withSingleClick(() => openItem(item)),
      ),
    ),
  );
  const details = createElement(
    "details",
    {},
    createElement("summary", {}, "The build’s messages"),
    renderParagraphs(reasons),
  );
  openDialog({
    title: `The release is blocked by ${formatCount(itemsById.size, "stale decision")}`,
    submitText: "Review",
    content: [
      renderParagraphs(["Nothing was published. Apply each to the new rows, or withdraw it."]),
      createElement("ol", { className: "decisions" }, listItems),
      details,
    ],
    onSubmit: () => openItem(items[0]),
  });
}

/** @param {Api.BuildResult} build */
async function showPublishResult(build) {
  showOutcome(build);
  await reloadPageData();
}

/** @param {unknown} error */
function showPublishError(error) {
  const isOutdated = error instanceof ApiError && error.isStaleView;
  offerNewPreview(isOutdated ? OUTDATED_TITLE : "Publishing failed", getErrorMessage(error));
}

/**
 * Show why the staged release cannot be published, and offer to stage another.
 * @param {string} title
 * @param {string} cause
 */
function offerNewPreview(title, cause) {
  openDialog({
    title,
    submitText: "New preview",
    content: renderParagraphs([cause]),
    onSubmit() {
      closeDialog();
      runBuild();
    },
  });
}

/** @param {Api.BuildResult} build */
function showOutcome(build) {
  const { outcome, version, release, reasons } = build;
  const title = {
    published: `Published ${version}`,
    unchanged: `Nothing has changed since ${version}`,
    awaiting: `${version} is awaiting approval. Nothing is published yet`,
    staged: `${version} is staged, not published`,
    failed: "The build failed. Nothing was published",
    refused: "The build was refused. Nothing was published",
  }[outcome];
  const lines = [
    ...reasons,
    ["published", "awaiting"].includes(outcome) && summarizeChanges(build),
    outcome === "published" && release,
  ];
  openDialog({ title, content: [renderParagraphs(lines), renderChangeList(build)] });
}

/** @param {Api.BuildResult} build */
function summarizeChanges({ previous, counts, change_summary: changeSummary }) {
  if (previous) return `Since ${previous}: ${changeSummary}.`;
  const labelsText = formatCount(counts.labels, "label");
  return `First release: ${labelsText} on ${formatCount(counts.videos, "video")}.`;
}

/** @param {Api.BuildResult} build */
function renderConsensusWarning({ changes, counts, previous }) {
  if (!changes["lost consensus"]) return null;
  const text =
    `${formatCount(changes["lost consensus"], "label")} will lose consensus, which leaves ` +
    `${counts.consensus.toLocaleString("en")} with it. Scores count only those, so they cannot ` +
    `be compared with scores on ${previous}.`;
  return createElement("p", { className: "warning" }, text);
}

/** @param {Api.BuildResult} build */
function renderChangeList({ listed_changes: changes, has_unlisted_changes: hasUnlistedChanges }) {
  const listItems = changes.map((change) => {
    const versions = [change.old, change.new]
      .filter(isTruthy)
      .map((values) => `${formatSpan(values)} ${formatTriplet(values)}`);
    return createElement(
      "li",
      {},
      createElement("b", {}, change.video_id),
      createElement("small", {}, change.change),
      createElement("span", {}, [...new Set(versions)].join(" → ") || "It has no labels"),
    );
  });
  return [
    createElement("ol", { className: "changes" }, listItems),
    hasUnlistedChanges &&
      createElement("small", {}, `Only the first ${changes.length} changes are listed.`),
  ];
}
