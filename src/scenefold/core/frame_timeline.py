"""Convert time spans to ranges of frames, in integer arithmetic."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from scenefold.core.arrays import IntArray
from scenefold.core.intervals import MS_PER_SECOND


@dataclass(frozen=True)
class FrameTimeline:
    """The timestamps of a sequence of at least one frame."""

    ticks: IntArray
    """The timestamp of each frame in units of `seconds_per_tick`, in increasing order."""
    seconds_per_tick: Fraction

    def compute_seconds(self, frame_indices: IntArray) -> NDArray[np.float64]:
        """Return the timestamp in seconds of each of `frame_indices`."""
        numerator, denominator = self.seconds_per_tick.as_integer_ratio()
        return self.ticks[frame_indices] * numerator / denominator

    def find_frame_ranges(
        self, start_ms: IntArray, end_ms: IntArray, frame_counts: IntArray | None = None
    ) -> tuple[IntArray, IntArray]:
        """Return the first frame index and the exclusive stop index of each span.

        A span has the frames with `start_ms <= timestamp < end_ms`, where the timestamp is rounded
        up to a millisecond, as on the review page. If there is none, it has the frame nearest to
        its midpoint, or the earlier of two. With `frame_counts`, each span is restricted to that
        many leading frames, so that videos of different durations can share one timeline.
        """
        numerator, denominator = (self.seconds_per_tick * MS_PER_SECOND).as_integer_ratio()
        scaled_times = self.ticks * numerator
        timestamps_ms = -(-scaled_times // denominator)
        limits = len(self.ticks) if frame_counts is None else frame_counts
        first = np.searchsorted(timestamps_ms, start_ms)
        stop = np.minimum(np.searchsorted(timestamps_ms, end_ms), limits)
        # Both sides are twice a midpoint: of two adjacent frames, and of the span.
        nearest = np.searchsorted(
            scaled_times[:-1] + scaled_times[1:], (start_ms + end_ms) * denominator
        )
        nearest = np.minimum(nearest, limits - 1)
        is_empty = stop <= first
        return np.where(is_empty, nearest, first), np.where(is_empty, nearest + 1, stop)
