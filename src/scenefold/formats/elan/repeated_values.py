"""Detect ELAN's export option "Repeat values of annotations spanning other annotations".

The option copies a long annotation into the lines of the shorter annotations within it, and drops
its own line, so its times are lost. The export does not record whether the option was enabled.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import attrgetter

from scenefold.core.settings.reading import ToolSettings
from scenefold.formats.regions import (
    GENERIC_TIER_NAME,
    Region,
    format_truncated_list,
    is_person_name,
)

_REMEDY = "Submit the .eaf file, or export it without “Repeat values”."
_REPEATED_VALUE_MESSAGE = f"A longer annotation may have been given this line's times. {_REMEDY}"

_Line = list[Region]


def quarantine_repeated_values(
    regions_per_video: list[list[Region]], settings: ToolSettings
) -> list[str]:
    """Quarantine actions on lines that several tiers share, if the option was evidently enabled.

    Modifies `regions_per_video` in place. Without such evidence, returns a file warning instead.
    """
    shared_lines = [list(_iter_shared_lines(regions)) for regions in regions_per_video]
    line_numbers = {line[0].number for lines in shared_lines for line in lines}
    if any(
        _has_repeated_value(*pair, settings) for lines in shared_lines for pair in pairwise(lines)
    ):
        for regions in regions_per_video:
            regions[:] = [
                _quarantine_action(region) if region.number in line_numbers else region
                for region in regions
            ]
    elif line_numbers:
        return [
            f"Several tiers share line {format_truncated_list(sorted(line_numbers))}. If their "
            f"annotations differed in duration, the longer one's times are lost. {_REMEDY}"
        ]
    return []


def _iter_shared_lines(regions: list[Region]) -> Iterator[_Line]:
    """Yield the lines that have an action and at least one other action or ignored tier."""
    for _, line_regions in groupby(regions, attrgetter("number")):
        line = [
            region for region in line_regions if _get_region_role(region) in ("predicate", "ignore")
        ]
        if len(line) > 1 and "predicate" in map(_get_region_role, line):
            yield line


def _has_repeated_value(line: _Line, next_line: _Line, settings: ToolSettings) -> bool:
    """Return whether, across a time gap, one tier's action is unchanged while another changes."""
    texts, next_texts = (
        {(region.source, *region.texts[0]) for region in regions} for regions in (line, next_line)
    )
    unchanged_tiers = (tier for tier, role, _ in texts & next_texts if role == "predicate")
    # A column that is not a person's tier, such as the coder's name, may legitimately be constant.
    has_unchanged_action = any(
        is_person_name(tier, settings) or GENERIC_TIER_NAME.fullmatch(tier)
        for tier in unchanged_tiers
    )
    is_adjacent = next_line[0].number == line[0].number + 1
    return (
        has_unchanged_action
        and texts != next_texts
        and is_adjacent
        and next_line[0].start != line[0].end
    )


def _get_region_role(region: Region) -> str:
    return region.texts[0][0]


def _quarantine_action(region: Region) -> Region:
    return (
        region._replace(quarantine_reason=_REPEATED_VALUE_MESSAGE)
        if _get_region_role(region) == "predicate"
        else region
    )
