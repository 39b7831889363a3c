/** @file Play example rows of the terms on the Words screen. */

import * as player from "./player.js";
import { $, formatSpan, formatTriplet, joinWithDots } from "./ui-utils.js";
import { getDisplayedGroups } from "./words-state.js";

/**
 * Play and caption the row `example`, or clear the player if there is none.
 * @param {Api.ExampleRow | null | undefined} example
 */
export function playExample(example) {
  player.loadVideo(example ?? { video_id: null, has_file: false });
  $("example-caption").textContent = example
    ? joinWithDots(
        `Example: ${formatTriplet(example)}`,
        example.video_id,
        formatSpan(example),
        !example.has_file && "no video file",
      )
    : "";
  if (example) player.playSpan(example);
}

/**
 * Play the first example of the group in the card at `cardIndex`.
 * @param {number} cardIndex
 */
export const playGroupExample = (cardIndex) =>
  playExample(getDisplayedGroups()[cardIndex]?.members.find((member) => member.example)?.example);
