"""Resolve each row's video id from its cell, sheet name or file name."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    Column,
    IntArray,
    encode_column,
    map_distinct,
    to_bool_array,
    to_int_array,
)
from scenefold.core.files import VIDEO_SUFFIXES, get_file_name
from scenefold.core.text import normalize_text
from scenefold.stages.ingest.catalog_matching import (
    MEDIA_NAME_AFFIXES,
    SHEET_NAME_AFFIXES,
    find_catalog_matches,
)

_DEFAULT_SHEET_NAME = (
    r"(?i)^(sheet|シート|tabelle|feuil(le)?|hoja|foglio|blad|planilha|folha|arkusz|лист|工作表|시트"
    r"|table|data|labels|annotations?) ?\d*( \(\d+\))?$"
)
_MEDIA_EXTENSIONS = "|".join(suffix[1:] for suffix in VIDEO_SUFFIXES)
_MEDIA_SUFFIX = re.compile(rf"\.({_MEDIA_EXTENSIONS})$", re.IGNORECASE)
_MAX_LISTED_IDS = 5


class VideoIds(NamedTuple):
    """Resolved video ids. Field names are columns that the row rules test."""

    video_id: Column
    restored_from_id: Column
    """The raw id if it differs from the catalog id that it matched, otherwise null."""
    file_name_video_id: Column
    """The catalog id that the file name matches, if its only sheet matches a different video."""
    ambiguous_video_ids: Column
    """The catalog ids that the name matches equally well, as text, if there are several."""


def resolve_video_ids(
    raw_rows: pa.Table, catalog_ids: Column | None, default_video_id: str | None = None
) -> tuple[VideoIds, IntArray]:
    """Return each row's video id, and an offset in milliseconds to add to its times.

    In order of precedence, the id comes from the video_id column, the sheet name, the file name or
    `default_video_id`. The offset is 0 unless one of the sheet's alternative media names matched.
    Without `catalog_ids`, names are only stripped of their path and media suffix.
    """
    cell_names, sheet_names, file_stems = (
        map_distinct(raw_rows[name], lambda text: normalize_text(text) or None, pa.string())
        for name in ("written_video_id", "sheet", "file_stem")
    )
    has_column = to_bool_array(raw_rows["has_video_column"])
    has_default_name = map_distinct(
        sheet_names, lambda name: bool(re.match(_DEFAULT_SHEET_NAME, name)), pa.bool_()
    )
    use_stem = to_bool_array(has_default_name.fill_null(True))
    nulls = pa.nulls(len(raw_rows), pa.string())
    if catalog_ids is None:
        raw_ids = _select_name_source(has_column, cell_names, use_stem, file_stems, sheet_names)
        video_id = map_distinct(raw_ids, _strip_media_path, pa.string())
        return VideoIds(video_id, nulls, nulls, nulls), np.zeros(len(raw_rows), np.int64)

    is_tool_export = to_bool_array(pc.equal(raw_rows["time_unit"], "seconds"))
    cell_ids, cell_candidates = _lookup_catalog_ids(cell_names, has_column, catalog_ids)
    # A tool's sheet is named after the media file, and a workbook's sheet by the annotator.
    sheet_ids, sheet_candidates = map(
        pc.coalesce,
        _lookup_catalog_ids(sheet_names, ~has_column & is_tool_export, catalog_ids),
        _lookup_catalog_ids(
            sheet_names, ~has_column & ~is_tool_export, catalog_ids, SHEET_NAME_AFFIXES
        ),
    )
    alternative_names = pc.if_else(sheet_ids.is_null(), raw_rows["alias_offsets_ms"], None)
    alternative_ids, offset_ms = _resolve_alternative_names(alternative_names, catalog_ids)
    sheet_names = pc.coalesce(alternative_ids, sheet_names)
    sheet_ids = pc.coalesce(sheet_ids, alternative_ids)
    is_stem_eligible = ~has_column & (use_stem | to_bool_array(raw_rows["is_only_sheet"]))
    stem_ids, stem_candidates = _lookup_catalog_ids(
        file_stems, is_stem_eligible, catalog_ids, SHEET_NAME_AFFIXES
    )
    use_stem = (use_stem | to_bool_array(stem_ids.is_valid())) & to_bool_array(sheet_ids.is_null())
    raw_ids = _select_name_source(has_column, cell_names, use_stem, file_stems, sheet_names)
    matched_ids = _select_name_source(has_column, cell_ids, use_stem, stem_ids, sheet_ids)
    candidates = _select_name_source(
        has_column, cell_candidates, use_stem, stem_candidates, sheet_candidates
    )
    candidates = pc.if_else(matched_ids.is_null(), candidates, None)
    if default_video_id:
        # The default never replaces a video named by a tool export, even one not in the catalog.
        is_unmatched = to_bool_array(pc.coalesce(matched_ids, candidates).is_null())
        is_named = has_column | (is_tool_export & ~use_stem)
        raw_ids = pc.if_else(is_unmatched & ~is_named, default_video_id, raw_ids)
    video_id = pc.coalesce(matched_ids, raw_ids)
    video_ids = VideoIds(
        video_id, _null_if_equal(raw_ids, video_id), _null_if_equal(stem_ids, video_id), candidates
    )
    return video_ids, offset_ms


def _resolve_alternative_names(
    alternative_names: Column, catalog_ids: Column
) -> tuple[Column, IntArray]:
    """Return the catalog id and offset of each row's first alternative name that has a match.

    Each value of `alternative_names` is a JSON object from media name to offset in milliseconds.
    """
    offsets_by_json = {
        text: json.loads(text) for text in pc.unique(alternative_names).drop_null().to_pylist()
    }
    id_by_name = match_catalog_ids(
        [normalize_text(name) for names in offsets_by_json.values() for name in names], catalog_ids
    )

    def find_first_match(text: str) -> tuple[str | None, int]:
        candidates = (
            (id_by_name.get(normalize_text(name)), offset_ms)
            for name, offset_ms in offsets_by_json[text].items()
        )
        return next(
            ((matched_id, offset_ms) for matched_id, offset_ms in candidates if matched_id),
            (None, 0),
        )

    result_type = pa.struct({"video_id": pa.string(), "offset_ms": pa.int64()})
    video_id, offset_ms = map_distinct(alternative_names, find_first_match, result_type).flatten()
    return video_id, to_int_array(offset_ms, null_value=0)


def _strip_media_path(name: str) -> str:
    """Remove the directory and media suffix from `name`: D:/study/V1.mp4 becomes V1."""
    return _MEDIA_SUFFIX.sub("", get_file_name(name)) or name


def _select_name_source(
    has_column: BoolArray,
    cell_values: Column,
    use_stem: BoolArray,
    stem_values: Column,
    sheet_values: Column,
) -> Column:
    return pc.if_else(has_column, cell_values, pc.if_else(use_stem, stem_values, sheet_values))


def _null_if_equal(values: Column, others: Column) -> Column:
    return pc.if_else(pc.equal(values, others), None, values)


def _lookup_catalog_ids(
    names: Column,
    mask: BoolArray,
    catalog_ids: Column,
    affixes: Sequence[re.Pattern[str]] = MEDIA_NAME_AFFIXES,
) -> tuple[Column, Column]:
    """Return the only catalog id that each of `names` matches and, if ambiguous, all as text.

    Both columns are null outside `mask`.
    """
    if not mask.any():
        return (pa.nulls(len(names), pa.string()),) * 2
    encoded = encode_column(pc.if_else(mask, names, None))
    distinct_names = encoded.values.to_pylist()
    matches = find_catalog_matches(list(filter(None, distinct_names)), catalog_ids, affixes)
    id_lists = [matches.get(name, []) for name in distinct_names]
    unique_ids = [ids[0] if len(ids) == 1 else None for ids in id_lists]
    candidates = [" or ".join(ids[:_MAX_LISTED_IDS]) if len(ids) > 1 else None for ids in id_lists]
    return (
        pa.array(unique_ids, pa.string()).take(encoded.codes),
        pa.array(candidates, pa.string()).take(encoded.codes),
    )


def match_catalog_ids(names: list[str], catalog_ids: Column) -> dict[str, str]:
    """Map each of the media `names` to its catalog id, omitting those with no unique match."""
    matches = find_catalog_matches(names, catalog_ids)
    return {name: ids[0] for name, ids in matches.items() if len(ids) == 1}
