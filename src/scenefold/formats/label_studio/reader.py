"""Convert Label Studio annotations to sheets, resolving their times, videos and annotators."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from html import unescape
from itertools import chain, count
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from scenefold.core.errors import DataError
from scenefold.core.files import VIDEO_SUFFIXES
from scenefold.core.settings.reading import ReadingSettings, Role
from scenefold.core.text import format_count
from scenefold.formats.label_studio.tasks import (
    NOTHING_CONTROL,
    Branch,
    Result,
    TaskAnnotation,
    iter_unsubmitted_tasks,
    parse_task_annotations,
)
from scenefold.formats.label_studio.users import check_editor, iter_account_warnings
from scenefold.formats.media_names import AUDIO_SUFFIXES, get_media_file_name, strip_upload_suffix
from scenefold.formats.region_join import join_regions_by_span
from scenefold.formats.regions import (
    Region,
    VideoRegions,
    check_tool_row_count,
    convert_regions_to_sheets,
    format_truncated_list,
    get_role,
)
from scenefold.formats.sheet import Sheet

SUBJECT_CONTROL = "scenefold_subject"
ACTION_CONTROL = "scenefold_action"
"""The control names in a kit's labelling config. An export with them uses kit conventions."""

_KIT_ROLES: dict[str, Role] = {
    SUBJECT_CONTROL: "subject",
    ACTION_CONTROL: "predicate",
    NOTHING_CONTROL: "predicate",
}
_MEDIA_SUFFIXES = (*VIDEO_SUFFIXES, *AUDIO_SUFFIXES)
_SRC_ATTRIBUTE = re.compile(r"""(?i)\ssrc *= *("[^"]*"|'[^']*'|[^\s>]+)""")
_UPLOAD_HASH = re.compile(r"^[0-9a-f]{8}-")
_AMBIGUOUS_CONTROL_MESSAGE = (
    "It has texts from {}. Tell the lab which of these contains the action."
)
_NEWER_DRAFT_MESSAGE = (
    "This annotation was edited afterwards, and the edit is only a draft. Open the task in Label "
    "Studio, press Update, and export it again."
)
_FRAME_RATE_CONFLICT_MESSAGE = (
    "The task's frame rate is {:g}, but reading.fps is {:g}. Under [reading.tools], set "
    "use_task_fps = true if the `frameRate` of the labelling config's Video tag refers to the "
    "task's data, as in `$fps`, and use_task_fps = false otherwise."
)

_FRAME_RATE_KEY = re.compile(r"(?i)(video_?)?(fps|frame_?rate)")
_FRAME_RATE_ADAPTER: TypeAdapter[float] = TypeAdapter(
    Annotated[float, Field(gt=0, allow_inf_nan=False)]
)


def read_label_studio(document: list[dict[str, Any]], settings: ReadingSettings) -> list[Sheet]:
    """Convert the tasks in `document` to one sheet per submitted annotation."""
    annotations = parse_task_annotations(
        document, lambda control: _get_control_role(control, settings)
    )
    check_tool_row_count(
        sum(
            _estimate_max_row_count(group)
            for annotation in annotations
            for group in annotation.result_groups
        )
    )
    row_numbers = count(1)
    branch_labels = _build_branch_labels(annotations)
    is_single_task = len({annotation.task_number for annotation in annotations}) == 1
    video_regions = []
    for annotation in annotations:
        if regions := list(_iter_regions(annotation, row_numbers, branch_labels, settings)):
            video_id = _get_video_id(annotation)
            if video_id is None and not is_single_task:  # A file name identifies one video only.
                raise DataError(
                    f"task {annotation.task_number} names no video. "
                    "Give each task's data a `video_id`."
                )
            video_regions.append(
                VideoRegions(
                    video_id,
                    join_regions_by_span(regions, settings.tools),
                    annotation.user,
                    _get_upload_aliases(annotation, video_id),
                )
            )
    return convert_regions_to_sheets(
        video_regions, settings, list(_iter_file_warnings(document, annotations, settings))
    )


def _iter_file_warnings(
    document: list[dict[str, Any]], annotations: list[TaskAnnotation], settings: ReadingSettings
) -> Iterator[str]:
    groups = (group for annotation in annotations for group in annotation.result_groups)
    if ambiguous_controls := [
        name for group in groups for name in _find_ambiguous_controls(group, settings)
    ]:
        yield (
            f"Regions have texts from {format_truncated_list(ambiguous_controls)}. Give each of "
            'these the role "predicate", "subject", "object" or "ignore" in reading.tools.roles.'
        )
    if task_list := _format_tasks(iter_unsubmitted_tasks(document, annotations)):
        yield f"Skipped or left as a draft, so not submitted: {task_list}."
    if task_list := _format_tasks(entry for entry in annotations if not entry.result_groups):
        yield (
            f"Submitted empty, so not counted as annotated: {task_list}. If the video plays and "
            "nobody does anything, choose “nothing happens”, or give one range that text."
        )
    yield from iter_account_warnings(annotations, settings.tools.annotators)
    if shared_frame_count := sum(map(_count_shared_frames, annotations)):
        yield (
            f"In {format_count(shared_frame_count, 'case')}, neighbouring "
            "ranges share a frame. A range includes its last frame, so the two actions "
            "overlap by one frame."
        )


def _format_tasks(annotations: Iterable[TaskAnnotation]) -> str:
    """List the videos of `annotations`, or their task numbers if they name none."""
    return format_truncated_list(
        _get_video_id(annotation) or f"task {annotation.task_number}" for annotation in annotations
    )


def _count_shared_frames(annotation: TaskAnnotation) -> int:
    """Count the ranges that start on the frame on which another range of the same track ends."""

    def get_track(timed_result: Result) -> object:
        """Return the control name, or the person for a kit, whose one control has all people."""
        return (
            timed_result.value.timelinelabels
            if timed_result.from_name in _KIT_ROLES
            else timed_result.from_name
        )

    ranges = [
        (get_track(timed_result), span)
        for timed_result in map(_get_timed_result, annotation.result_groups)
        for span in timed_result.value.ranges
        if span.start != span.end
    ]
    ends = {(track, span.end) for track, span in ranges}
    return sum((track, span.start) in ends for track, span in ranges)


def _estimate_max_row_count(group: list[Result]) -> int:
    """Return ranges times texts for `group`: a small file can expand to very many rows."""
    values = [result.value for result in group]
    range_count = max(len(value.ranges) for value in values)
    text_count = sum(len(value.texts + value.choices + value.taxonomy) for value in values)
    return max(range_count, 1) * max(text_count, 1)


def _build_branch_labels(annotations: list[TaskAnnotation]) -> dict[Branch, str]:
    """Map each chosen branch to its leaf, or to its full path if other branches share that leaf.

    For example, "open door" and "close door" keep their full paths.
    """
    values = (
        result.value
        for annotation in annotations
        for group in annotation.result_groups
        for result in group
    )
    branches = {
        branch for value in values if value.choices or value.taxonomy for branch in value.branches
    }
    leaf_counts = Counter(branch[-1] for branch in branches if len(branch) > 1)
    return {
        branch: " ".join(branch) if leaf_counts[branch[-1]] > 1 else branch[-1]
        for branch in branches
    }


def _get_control_role(control: str, settings: ReadingSettings) -> Role | None:
    return _KIT_ROLES.get(control) or get_role(control, settings.tools)


def _find_ambiguous_controls(group: list[Result], settings: ReadingSettings) -> list[str]:
    """Return the controls in `group` that could each be the action, if that is ambiguous.

    A control without a configured role may contain a comment instead.
    """
    if len(group) == 1:
        return []
    controls_with_text = (
        result.from_name for result in group if result.value.texts or result.value.branches
    )
    roles = {name: _get_control_role(name, settings) for name in controls_with_text}
    candidates = [name for name, role in roles.items() if role in (None, "predicate")]
    return candidates if len(candidates) > 1 and None in roles.values() else []


def _get_timed_result(group: list[Result]) -> Result:
    """Return the first result in `group` that has a span, or else its first result."""
    return next((result for result in group if result.value.spans), group[0])


def _iter_regions(
    annotation: TaskAnnotation,
    row_numbers: Iterator[int],
    branch_labels: dict[Branch, str],
    settings: ReadingSettings,
) -> Iterator[Region]:
    """Yield one region per span in `annotation`."""
    annotation_reason = (
        _NEWER_DRAFT_MESSAGE
        if annotation.has_newer_draft
        else check_editor(annotation, settings.tools.annotators)
    )
    for group in annotation.result_groups:
        timed_result = _get_timed_result(group)
        spans = timed_result.value.spans
        score = annotation.score if timed_result.score is None else timed_result.score
        texts = [
            (_get_control_role(result.from_name, settings) or "predicate", text)
            for result in group
            for text in (
                *result.value.texts,
                *(branch_labels[branch] for branch in result.value.branches),
            )
        ]
        is_from_kit = any(result.from_name in _KIT_ROLES for result in group)
        if not (spans or texts):
            continue  # Such as a relation between two regions.
        ambiguous_controls = _find_ambiguous_controls(group, settings)
        quarantine_reason = annotation_reason or (
            _AMBIGUOUS_CONTROL_MESSAGE.format(format_truncated_list(ambiguous_controls))
            if ambiguous_controls
            else None
        )
        for start, end in spans or [(None, None)]:
            if timed_result.value.ranges:  # Frames count from 1, and the last is included.
                frame_rate, conflict = _get_frame_rate(annotation, is_from_kit, settings)
                quarantine_reason = quarantine_reason or conflict
                start = None if start is None else (start - 1) / frame_rate
                end = None if end is None else end / frame_rate
            yield Region(
                next(row_numbers),
                start,
                end,
                "" if timed_result.from_name == NOTHING_CONTROL else timed_result.from_name,
                texts,
                is_from_kit,
                quarantine_reason,
                score,
            )


def _get_frame_rate(
    annotation: TaskAnnotation, is_from_kit: bool, settings: ReadingSettings
) -> tuple[float, str | None]:
    """Return the task's frame rate or else `settings.fps`, and a quarantine reason if they differ.

    The export does not include the labelling config, so only a kit is known to use the task's rate.
    """
    use_task_fps = is_from_kit or settings.tools.use_task_fps
    task_rates = (value for key, value in annotation.data.items() if _FRAME_RATE_KEY.fullmatch(key))
    for value in () if use_task_fps is False else task_rates:
        with suppress(ValidationError):
            rate = _FRAME_RATE_ADAPTER.validate_python(value)
            if use_task_fps or settings.fps in (None, rate):
                return rate, None
            return rate, _FRAME_RATE_CONFLICT_MESSAGE.format(rate, settings.fps)
    if settings.fps is None:
        raise DataError(
            f"task {annotation.task_number} has frame numbers but no frame rate. Set `fps` under "
            "[reading], or pass --fps to `scenefold read`. Look it up in Label Studio: it is the "
            "`frameRate` of the labelling config's Video tag, not the video's own rate. Without "
            "that attribute, Label Studio counts 24 frames per second."
        )
    return settings.fps, None


def _get_video_id(annotation: TaskAnnotation) -> str | None:
    """Return the task's `video_id`, or else the stem of its media URL, or else None."""
    if isinstance(video_id := annotation.data.get("video_id"), str | int) and video_id != "":
        return str(video_id)
    urls = {
        key: _extract_url(entry) for key, entry in annotation.data.items() if isinstance(entry, str)
    }
    media_urls = (
        url
        for suffix in _MEDIA_SUFFIXES
        for url in urls.values()
        if get_media_file_name(url).lower().endswith(suffix)
    )
    for url in chain([urls.get("video", ""), urls.get("video_url", "")], media_urls):
        if name := PurePosixPath(get_media_file_name(url)).stem:
            return _UPLOAD_HASH.sub("", name) if "upload/" in url else name
    return None


def _get_upload_aliases(annotation: TaskAnnotation, video_id: str | None) -> dict[str, int]:
    """Return the name that an uploaded video may have had before it got a random suffix."""
    is_upload = any("upload/" in url for url in annotation.data.values() if isinstance(url, str))
    name = strip_upload_suffix(video_id) if video_id and is_upload else None
    return {name: 0} if name and name != video_id else {}


def _extract_url(text: str) -> str:
    """Return `text`, or its `src` attribute if it is HTML, as in older templates."""
    if not text.lstrip().startswith("<"):
        return text
    source = _SRC_ATTRIBUTE.search(text)
    return unescape(source[1].strip("\"'")) if source else ""
