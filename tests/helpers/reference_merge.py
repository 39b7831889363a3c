"""Provide slow, simple reference implementations of merging and scene building."""

from decimal import ROUND_HALF_UP, Decimal
from itertools import combinations, groupby, pairwise
from statistics import median


def to_tick_set(start, end):
    """Return the set of half-open ticks that the span from `start` to `end` covers."""
    return {2 * start} if start == end else set(range(2 * start, 2 * end))


def compute_median(values):
    """Return the median of `values`, rounded half up."""
    return int(Decimal(median(values)).to_integral_value(ROUND_HALF_UP))


def align_instants(rows, tolerance):
    """Return `rows` with each instant moved to the median of the instants that it matches."""
    votes_by_event = {}
    for annotator, video, start, end, *triplet in rows:
        if start == end:
            votes_by_event.setdefault((video, *triplet), set()).add((start, annotator))
    new_times = {}
    for event, votes in votes_by_event.items():
        times = sorted({time for time, _ in votes})
        clusters = {time: frozenset(vote for vote in votes if vote[0] == time) for time in times}
        for left, right in sorted(combinations(times, 2), key=lambda pair: pair[1] - pair[0]):
            union = clusters[left] | clusters[right]
            is_one_to_one = len({annotator for _, annotator in union}) == len(union)
            if is_one_to_one and max(union)[0] - min(union)[0] < tolerance:
                clusters |= {time: union for time, _ in union}
        medians = {
            cluster: compute_median([time for time, _ in cluster]) for cluster in clusters.values()
        }
        new_time = -1
        for cluster in sorted(medians, key=medians.get):
            new_time = max(medians[cluster], new_time + 1)
            new_times |= {(event, time): new_time for time, _ in cluster}
    return [
        (annotator, video, *[new_times[(video, *triplet), start]] * 2, *triplet)
        if start == end
        else (annotator, video, start, end, *triplet)
        for annotator, video, start, end, *triplet in rows
    ]


def merge_rows(rows, tolerance=1000):
    """Merge `rows` of (annotator, video, start, end, *triplet) into a set of label tuples.

    A label tuple has the same fields as a row, without the annotator. Instants that are less than
    `tolerance` apart may merge.
    """
    groups = group_overlapping_rows(align_instants(rows, tolerance))
    for get_quorum in (
        lambda annotator_count: 2,
        lambda annotator_count: (annotator_count + 1) // 2,
    ):
        groups = [subgroup for group in groups for subgroup in split_group(group, get_quorum)]
    labels = set()
    for group in groups:
        rows_by_annotator = [
            [row for row in group if row[0] == annotator] for annotator in {row[0] for row in group}
        ]
        starts = [min(row[2] for row in annotator_rows) for annotator_rows in rows_by_annotator]
        ends = [max(row[3] for row in annotator_rows) for annotator_rows in rows_by_annotator]
        uses_median = len(rows_by_annotator) >= 3
        span = (
            (compute_median(starts), compute_median(ends))
            if uses_median
            else (min(starts), max(ends))
        )
        labels.add((group[0][1], *span, *group[0][4:]))
    return labels


def group_overlapping_rows(rows):
    """Group `rows` into chains of overlapping spans with the same video and triplet."""

    def are_duplicates(left, right):
        return (left[1], left[4:]) == (right[1], right[4:]) and to_tick_set(
            *left[2:4]
        ) & to_tick_set(*right[2:4])

    groups = []
    for row in rows:
        overlapping_groups = [
            group for group in groups if any(are_duplicates(row, other_row) for other_row in group)
        ]
        groups = [group for group in groups if group not in overlapping_groups]
        groups.append([row, *(other_row for group in overlapping_groups for other_row in group)])
    return groups


def split_group(group, get_quorum):
    """Split a `group` with at least three annotators midway between its quorum intervals."""
    annotator_count = len({row[0] for row in group})
    if annotator_count < 3:
        return [group]

    def has_quorum(*required_ticks):
        return len(
            {row[0] for row in group if set(required_ticks) <= to_tick_set(*row[2:4])}
        ) >= get_quorum(annotator_count)

    all_ticks = sorted(set().union(*(to_tick_set(*row[2:4]) for row in group)))
    quorum_intervals = []
    for tick in filter(has_quorum, all_ticks):
        if not has_quorum(tick - 1, tick):
            quorum_intervals.append(set())
        quorum_intervals[-1].add(tick)
    split_points = [
        max((max(previous) + 1 + min(following)) // 4 * 2, max(previous) + 1)
        for previous, following in pairwise(quorum_intervals)
    ]
    segments = [set(range(*bounds)) for bounds in pairwise([0, *split_points, all_ticks[-1] + 1])]
    subgroups = []
    for segment, quorum_interval in zip(segments, quorum_intervals or [set()], strict=True):
        rows = []
        for annotator, video, start, end, *triplet in group:
            row_ticks = to_tick_set(start, end)
            if (min(row_ticks) + max(row_ticks)) // 2 in segment:
                row_ticks = (
                    row_ticks
                    if row_ticks <= segment
                    else row_ticks & quorum_interval or row_ticks & segment
                )
                rows.append(
                    (annotator, video, min(row_ticks) // 2, (max(row_ticks) + 1) // 2, *triplet)
                )
        subgroups += group_overlapping_rows(rows)
    return subgroups


def build_scenes(labels, duration, units_per_second):
    """Convert one video's `labels` of (start, end, *triplet) to (start, end, triplets) scenes."""
    last_end = max(label[1] for label in labels)
    last_tick = max(max(to_tick_set(*label[:2])) for label in labels)
    has_final_scene = duration - last_end >= units_per_second

    def get_active_triplets(tick):
        return {
            tuple(triplet)
            for start, end, *triplet in labels
            if tick in to_tick_set(start, end)
            or (not has_final_scene and end == last_end and tick == last_tick)
        }

    all_ticks = range(2 * duration if has_final_scene else last_tick + 1)
    runs = [(list(run), triplets) for triplets, run in groupby(all_ticks, get_active_triplets)]
    return [(run[0] // 2, (run[-1] + 1) // 2, triplets) for run, triplets in runs]
