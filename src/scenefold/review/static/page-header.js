/** @file Render the parts of the header that the review page and the Words screen share. */

import { $, formatCount, joinWithDots } from "./ui-utils.js";

/**
 * Show `serverError` or else `warning` in the banner, which is hidden without either.
 * @param {string} serverError
 * @param {string} [warning]
 */
export function renderBanner(serverError, warning) {
  $("banner").textContent = serverError || warning || "";
  $("banner").classList.toggle("has-error", Boolean(serverError));
}

/**
 * Show `buildStatus`, and the number of decisions since that build.
 * @param {number} unbuiltCount
 * @param {string} [buildStatus]
 */
export function renderBuildStatus(unbuiltCount, buildStatus) {
  $("build-status").textContent = joinWithDots(
    buildStatus,
    unbuiltCount && `${formatCount(unbuiltCount, "decision")} not built yet`,
  );
}
