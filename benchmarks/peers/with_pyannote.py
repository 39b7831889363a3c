"""Merge rows and build scenes with pyannote.core, one video at a time.

pyannote.core drops empty segments, so times are converted to half-millisecond ticks, in which an
instant has length 1.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from pyannote.core import Segment, Timeline

Row = tuple[str, str, int, int, str, str, str | None]
"""annotator, video_id, start and end in milliseconds, and the triplet."""


def merge_and_build_models(
    rows: Iterable[Row], durations: dict[str, int]
) -> tuple[list, list, list]:
    """Return the labels, scenes and facts of `rows`, given each video's duration in ms."""
    segments_by_video: dict = defaultdict(lambda: defaultdict(list))
    for video_id, start, end, *triplet in _match_instants(rows):
        # Shorten the segment slightly, or `support` would join spans that only touch.
        segments_by_video[video_id][tuple(triplet)].append(
            Segment(2 * start, 2 * end + (start == end) - 0.25)
        )

    labels, scenes, facts = [], [], []
    for video_id, segments_by_triplet in segments_by_video.items():
        merged = {
            triplet: [(segment.start, round(segment.end)) for segment in Timeline(spans).support()]
            for triplet, spans in segments_by_triplet.items()
        }
        labels += [
            (video_id, start_tick // 2, end_tick // 2, *label_triplet)
            for label_triplet, spans in merged.items()
            for start_tick, end_tick in spans
        ]
        last_tick = max(end_tick for spans in merged.values() for _, end_tick in spans)
        has_trailing_scene = durations[video_id] - last_tick // 2 >= 1000
        timelines = {
            triplet: Timeline(
                [
                    Segment(
                        start_tick,
                        last_tick
                        if end_tick // 2 == last_tick // 2 and not has_trailing_scene
                        else end_tick,
                    )
                    for start_tick, end_tick in spans
                ]
            ).support()
            for triplet, spans in merged.items()
        }
        model_extent = Segment(0, 2 * durations[video_id] if has_trailing_scene else last_tick)
        segmentation = Timeline(
            [model_extent, *(segment for spans in timelines.values() for segment in spans)]
        ).segmentation()
        scene_numbers = {scene: n for n, scene in enumerate(segmentation, 1)}
        scenes += [
            (video_id, n, scene.start // 2, scene.end // 2) for scene, n in scene_numbers.items()
        ]
        for triplet, spans in timelines.items():
            facts += [
                (video_id, scene_numbers[scene], *triplet)
                for scene, _ in segmentation.co_iter(spans)
            ]
    return labels, scenes, facts


def _match_instants(rows: Iterable[Row]) -> Iterator[tuple]:
    """Yield `rows` without the annotator, moving two annotators' nearby instants to their mean."""
    annotators_by_event: dict = defaultdict(lambda: defaultdict(set))
    for annotator, video_id, start, end, *triplet in rows:
        if start == end:
            annotators_by_event[video_id, *triplet][start].add(annotator)
        else:
            yield video_id, start, end, *triplet
    for (video_id, *triplet), annotators in annotators_by_event.items():
        times = {time: time for time in annotators}
        for earlier, later in pairwise(sorted(annotators)):
            if later - earlier < 1000 and annotators[earlier].isdisjoint(annotators[later]):
                times[earlier] = times[later] = (earlier + later) // 2
        yield from ((video_id, time, time, *triplet) for time in times.values())
