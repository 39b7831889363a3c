"""Convert regions, the timed annotations that all annotation tools produce, to sheets.

Every tool's reader ends in `convert_regions_to_sheets` or `finalize_sheets`, so the same limits
apply to all of them.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import ValidationError

from scenefold.core.errors import DataError
from scenefold.core.settings.reading import (
    ReadingSettings,
    Role,
    ToolSettings,
    format_settings_section,
)
from scenefold.core.text import format_list, normalize_text, parse_person_id
from scenefold.formats.limits import MAX_FILE_BYTES
from scenefold.formats.notation import Action, parse_action
from scenefold.formats.sheet import FIELDS, PlaylistPosition, Sheet, ToolUser

MAX_TOOL_ROWS = 500_000

RegionTime = float | str | None
"""A time in seconds, or the unparseable text, which validation then reports."""

_DEFAULT_ROLES: dict[str, Role] = {
    "subject": "subject",
    "predicate": "predicate",
    "action": "predicate",
    "object": "object",
}
# Default tier, attribute and control names in ELAN, VIA and Label Studio's templates.
GENERIC_TIER_NAME = re.compile(
    r"(?i)default|temporal-segments|activity|(video|timeline)?labels?|actions?|predicate"
)
_MAX_LISTED_VALUES = 5
_MAX_SUGGESTED_TIERS = 100


class Region(NamedTuple):
    """One annotation in a tool's file: a span, and texts tagged with their triplet roles."""

    number: int
    """The 1-based position in the file, which becomes the row number."""
    start: RegionTime
    end: RegionTime
    source: str
    """The name of its tier or control. This is the subject, unless `texts` has one."""
    texts: list[tuple[Role, str]]
    is_from_kit: bool = False
    quarantine_reason: str | None = None
    """The reason why its rows must not be published, with the remedy."""
    score: object = None
    """A detector's confidence."""


class VideoRegions(NamedTuple):
    """One annotator's regions for one video. The other fields are copied to the `Sheet`."""

    video_id: str | None
    regions: Iterable[Region]
    user: ToolUser | None = None
    alias_offsets_ms: Mapping[str, int] = {}
    playlist_position: PlaylistPosition | None = None


def get_role(name: str, settings: ToolSettings) -> Role | None:
    """Return the configured or default role of the tier, control or column `name`, if any."""
    return settings.roles.get(name) or _DEFAULT_ROLES.get(name.casefold())


def is_person_name(name: str, settings: ToolSettings) -> bool:
    """Return whether `name` is a person id such as d1, or is mapped to one in `settings`."""
    return name in settings.subjects or parse_person_id(normalize_text(name)) is not None


def format_validation_error(error: ValidationError) -> str:
    """Format the location and message of the first error in a pydantic `error`."""
    first_error = error.errors()[0]
    return ": ".join(
        filter(None, [".".join(map(str, first_error["loc"]))[:200], first_error["msg"]])
    )


def format_truncated_list(values: Iterable[object]) -> str:
    """Join the first `_MAX_LISTED_VALUES` distinct `values` with commas, and count the rest."""
    return format_list(list(dict.fromkeys(str(value)[:60] for value in values)), _MAX_LISTED_VALUES)


def convert_regions_to_sheets(
    videos: Iterable[VideoRegions], settings: ReadingSettings, file_warnings: Sequence[str] = ()
) -> list[Sheet]:
    """Return one sheet per item of `videos`, with `file_warnings` attached to the first.

    Regions without text are skipped, and reported in an additional file warning. If no region
    has text, `DataError` is raised instead.
    """
    sheets, row_count = [], 0
    blank_region_numbers: list[int] = []
    has_text_by_source: dict[str, bool] = {}
    for video in videos:
        rows, quarantine_reasons = [], {}
        for region in video.regions:
            region_rows = [
                (region.number, region.score, *row) for row in _expand_region(region, settings)
            ]
            check_tool_row_count(row_count := row_count + len(region_rows))
            rows += region_rows
            if region_rows and region.quarantine_reason:
                quarantine_reasons[region.number] = region.quarantine_reason
            if region_rows:
                has_text_by_source[region.source] = True
            elif not _is_ignored(region, settings.tools):
                blank_region_numbers.append(region.number)
                has_text_by_source.setdefault(region.source, False)
        row_numbers, scores, *columns = (
            zip(*rows, strict=True) if rows else [()] * (2 + len(FIELDS))
        )
        cells = dict(zip(FIELDS, columns, strict=True))
        if any(score is not None for score in scores):
            cells["score"] = scores
        sheet = Sheet(
            video.video_id,
            row_numbers,
            cells,
            "seconds",
            quarantine_reasons=quarantine_reasons,
            alias_offsets_ms=video.alias_offsets_ms,
            playlist_position=video.playlist_position,
            user=video.user,
        )
        sheets.append(sheet)
    if blank_region_numbers:
        count_text = (
            "1 annotation has"
            if len(blank_region_numbers) == 1
            else f"{len(blank_region_numbers):,} annotations have"
        )
        numbers = format_truncated_list(blank_region_numbers)
        message = f"{count_text} no text, so no row was created: no. {numbers}."
        advice = _format_label_role_advice(has_text_by_source, settings)
        if not row_count:
            raise DataError(message + (advice or " Enter an action in each annotation."))
        file_warnings = [*file_warnings, message + advice]
    return finalize_sheets(sheets, file_warnings)


def _format_label_role_advice(
    has_text_by_source: dict[str, bool], settings: ReadingSettings
) -> str:
    """Return the setting that makes actions of the tiers that have no text, or else ""."""
    tools = settings.tools
    tiers = [
        source
        for source, has_text in has_text_by_source.items()
        if source
        and not (has_text or get_role(source, tools) or is_person_name(source, tools))
        and not GENERIC_TIER_NAME.fullmatch(source)
    ]
    if not tiers:
        return ""
    roles = {**tools.roles, **dict.fromkeys(tiers[:_MAX_SUGGESTED_TIERS], "label")}
    if settings.subject:
        snippet = format_settings_section("reading.tools", {"roles": roles})
        return f" If the name of a tier is the action, keep its entry in:\n{snippet}\n"
    snippet = format_settings_section("reading", {"subject": "", "tools.roles": roles})
    return (
        " If the name of a tier is the action, keep its entry, and set the subject to a person id "
        f"such as d1, in:\n{snippet}\n"
    )


def finalize_sheets(sheets: list[Sheet], file_warnings: Sequence[str] = ()) -> list[Sheet]:
    """Check the size limits of `sheets`, and attach `file_warnings` to the first sheet.

    A name is stored once in the file but repeated in every row, so file size is not an upper bound.
    """
    check_tool_row_count(sum(len(sheet.row_numbers) for sheet in sheets))
    character_count = 0
    for sheet in sheets:
        character_count += len(sheet.row_numbers) * len(f"{sheet.name}{sheet.user or ''}")
        for cells in sheet.cells.values():
            character_count += sum(len(cell) for cell in cells if isinstance(cell, str))
    if character_count > MAX_FILE_BYTES:
        raise DataError(f"its rows total over {MAX_FILE_BYTES >> 20} MiB. Shorten its names.")
    if not file_warnings:
        return sheets
    first_sheet = sheets[0] if sheets else Sheet(None, [], {})
    return [replace(first_sheet, file_warnings=file_warnings), *sheets[1:]]


def check_tool_row_count(row_count: int) -> None:
    """Raise `DataError` if `row_count` exceeds `MAX_TOOL_ROWS`."""
    if row_count > MAX_TOOL_ROWS:
        raise DataError(f"it expands to over {MAX_TOOL_ROWS:,} rows. Export it in parts.")


def _is_ignored(region: Region, settings: ToolSettings) -> bool:
    return get_role(region.source, settings) == "ignore"


def _expand_region(region: Region, settings: ReadingSettings) -> Iterator[tuple[str | None, ...]]:
    """Yield a row of `FIELDS` for each combination of subject, predicate and object in `region`.

    A kit's region without text is incomplete, so it yields a row for validation to report.
    """
    texts: dict[Role, list[str]] = {"subject": [], "predicate": [], "object": []}
    for role, text in region.texts:
        if role == "label":
            role = "object"
            texts["predicate"] = [region.source]
        if role != "ignore" and text.strip():
            texts[role].append(text)
    if not (region.is_from_kit or region.quarantine_reason or any(texts.values())):
        return
    if len(multivalued_roles := [role for role, values in texts.items() if len(values) > 1]) > 1:
        raise DataError(
            f"annotation {region.number} has several {multivalued_roles[0]}s and several "
            f"{multivalued_roles[1]}s, so their pairing is ambiguous. "
            "Create a separate annotation for each pair."
        )
    start, end = _format_time(region.start), _format_time(region.end)
    for text in texts["predicate"] or [""]:
        action = (
            parse_action(text) if region.is_from_kit or settings.tools.notation else Action(text)
        )
        for subject in texts["subject"] or [_get_default_subject(region.source, settings)]:
            for object_name in [action.object] if action.object else texts["object"] or [""]:
                yield (
                    start,
                    start if action.is_instant else end,
                    subject,
                    action.predicate,
                    object_name,
                )


def _get_default_subject(source: str, settings: ReadingSettings) -> str:
    """Return the subject for a region on tier `source` that has no subject text.

    A generic tier name, or one that is the action, becomes "" if `settings.subject` is set.
    """
    if (
        settings.subject
        and source not in settings.tools.subjects
        and (GENERIC_TIER_NAME.fullmatch(source) or get_role(source, settings.tools) == "label")
    ):
        return ""
    return source


def _format_time(time: RegionTime) -> str | None:
    """Format `time` in fixed-point notation, as a drag to nearly zero would give an exponent."""
    if time is None or isinstance(time, str):
        return time
    return f"{time:z.6f}".rstrip("0").rstrip(".")
