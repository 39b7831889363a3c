"""Compare the files of one directory that are named as versions, such as `V.csv`, `V_final.csv`.

A correction may change a row's annotator or video, so this runs before the rows are sharded.
Two rules make files versions. Neither shortens a name that is a catalog id.

- Their names differ only by markers, and one is a word such as `final` or `Copy`.
- One name contains the other's tokens, as `V_corr` or `V (1)` does, and the file with the longer
  name either has a video of the other or identifies no video.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from posixpath import basename, dirname, splitext

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import Column, group_rows, set_columns, sort_rows
from scenefold.core.joins import aggregate_groups
from scenefold.core.text import normalize_text
from scenefold.core.triplets import TRIPLET
from scenefold.formats.media_names import COPY_MARKER, REVISION_MARKER, strip_affixes
from scenefold.stages.ingest.catalog_matching import EXTENSION, find_catalog_matches
from scenefold.stages.validate.conflicting_submissions import CONTENT_COLUMNS, find_unshared_rows

ROW_KEY = ("file", "sheet", "row", "video_id", *TRIPLET)
"""Identifies a parsed row. One annotation of a tool may give several rows with the same number."""
VERSION_INPUT_COLUMNS = tuple(
    dict.fromkeys([*ROW_KEY, *CONTENT_COLUMNS, "annotator", "in_catalog", "written_video_id"])
)

_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_LETTER = re.compile(r"[^\W\d_]")
_MEMBER_SCHEMA = pa.schema(
    [("cluster_id", pa.int64()), ("file", pa.string()), ("compares_videos", pa.bool_())]
)


def find_version_conflicts(
    files: Column, catalog_ids: Column, read_rows: Callable[[pc.Expression], pa.Table]
) -> pa.Table:
    """Return `ROW_KEY` and `conflicting_file` of each row that a version of its file lacks.

    `files` are the paths of the files that have rows. `read_rows` returns `VERSION_INPUT_COLUMNS`
    of the rows that pass a filter; it is called only if some names are related.
    """
    stems = {file: normalize_text(splitext(basename(file))[0]) for file in files.to_pylist()}
    names = pa.array(stems.values(), pa.string())
    catalog_names = set(catalog_ids.filter(pc.is_in(catalog_ids, names)).to_pylist())
    other_stems = {file: stem for file, stem in stems.items() if stem not in catalog_names}
    markers = _find_markers(other_stems, catalog_ids)
    pairs = list(_find_contained_names(other_stems, stems))
    video_names = find_catalog_matches({stems[file] for file, _ in pairs}, catalog_ids, [EXTENSION])
    pairs = [(longer, shorter) for longer, shorter in pairs if stems[longer] not in video_names]
    groups = defaultdict(list)
    for file, stem in stems.items() if markers else ():
        groups[dirname(file), (markers[file][0] if file in markers else stem).lower()].append(file)
    marked_groups = [
        group for group in groups.values() if len(group) > 1 and markers.keys() & group
    ]
    if not (candidates := {file for group in (*marked_groups, *pairs) for file in group}):
        return pa.table({})

    rows = read_rows(pc.field("file").isin(list(candidates)))
    videos_by_file = defaultdict[str, set[str]](set)
    named_videos = rows.filter(pc.field("in_catalog") | pc.field("written_video_id").is_valid())
    for video in aggregate_groups(named_videos, ["file", "video_id"]).to_pylist():
        videos_by_file[video["file"]].add((video["video_id"] or "").lower())

    def has_word_marker(file: str) -> bool:
        """Exclude a browser's `(1)`, and the `V2` of `labels_V2` if that is its only video."""
        marker = markers[file][1].lower() if file in markers else ""
        return bool(_LETTER.search(marker)) and videos_by_file[file] != {marker}

    clusters = [(group, True) for group in marked_groups if any(map(has_word_marker, group))]
    clusters += [
        ([longer, shorter], bool(videos_by_file[longer]))
        for longer, shorter in pairs
        if not videos_by_file[longer] or videos_by_file[longer] & videos_by_file[shorter]
    ]
    return _compare_clusters(rows, clusters) if clusters else pa.table({})


def _find_markers(stems: Mapping[str, str], catalog_ids: Column) -> dict[str, tuple[str, str]]:
    """Map each file whose stem has version markers to the stem without them, and the markers."""
    variants_by_file = {
        file: variants
        for file, stem in stems.items()
        if len(variants := strip_affixes(stem, (COPY_MARKER, REVISION_MARKER))) > 1
    }
    all_variants = {name for variants in variants_by_file.values() for name in variants}
    matches = find_catalog_matches(all_variants, catalog_ids, affixes=())
    base_names = {
        file: next((name for name in variants if name in matches), variants[-1])
        for file, variants in variants_by_file.items()
    }
    return {
        file: (base_name, stems[file].replace(base_name, "", 1).strip(" _.-"))
        for file, base_name in base_names.items()
        if base_name != stems[file]
    }


def _find_contained_names(
    longer_stems: Mapping[str, str], stems: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Yield each file of `longer_stems` with each sibling whose stem's tokens its own contains."""
    directories = set(map(dirname, longer_stems))
    files_by_name = defaultdict(list)
    for file, stem in stems.items() if directories else ():
        if (directory := dirname(file)) in directories:
            files_by_name[directory, *_TOKEN.findall(stem.lower())].append(file)
    token_counts = sorted({len(name) - 1 for name in files_by_name} - {0})
    for file, stem in longer_stems.items():
        directory, tokens = dirname(file), _TOKEN.findall(stem.lower())
        for count in (count for count in token_counts if count < len(tokens)):
            for start in range(len(tokens) - count + 1):
                for sibling in files_by_name.get((directory, *tokens[start : start + count]), ()):
                    yield file, sibling


def _compare_clusters(rows: pa.Table, clusters: list[tuple[list[str], bool]]) -> pa.Table:
    """Return `ROW_KEY` and `conflicting_file` of the `rows` that a file of their cluster lacks.

    A cluster is a list of files, and whether equal rows must also have the same video id.
    """
    members = [
        {"cluster_id": cluster_id, "file": file, "compares_videos": compares_videos}
        for cluster_id, (files, compares_videos) in enumerate(clusters)
        for file in files
    ]
    rows = rows.join(
        pa.Table.from_pylist(members, _MEMBER_SCHEMA), "file", join_type="inner", use_threads=False
    )
    rows = set_columns(
        rows,
        row_index=np.arange(len(rows)),
        version_id=group_rows(rows, ["file"])[1],
        compared_video_id=pc.if_else(rows["compares_videos"], rows["video_id"], None),
    )
    unshared = find_unshared_rows(rows, ["annotator", "compared_video_id"])
    conflicts = set_columns(
        rows.select(ROW_KEY).take(unshared["row_index"]),
        conflicting_file=unshared["conflicting_file"],
    )
    return sort_rows(aggregate_groups(conflicts, conflicts.column_names), conflicts.column_names)
