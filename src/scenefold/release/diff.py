"""Compare two releases: the changes to their labels, videos and vocabulary."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scenefold.core.arrays import (
    BoolArray,
    IntArray,
    combine_keys,
    compute_sort_keys,
    get_group_ids,
    invert_permutation,
    map_distinct,
    to_bool_array,
    to_int_array,
)
from scenefold.core.intervals import mark_chain_starts, to_half_open_ticks, to_milliseconds
from scenefold.core.joins import has_match
from scenefold.core.resources import RELEASE_FORMAT
from scenefold.core.settings.release import DatasetMetadata
from scenefold.core.triplets import TRIPLET
from scenefold.release.manifest import Manifest, TableEntry
from scenefold.release.slices import find_slice_boundaries, read_slices
from scenefold.release.versions import ChangeCounts
from scenefold.stages.vocabulary.vocabulary import normalize_key

SPAN_COLUMNS = ("start_time", "end_time")
LABEL_COLUMNS = ["label_id", *SPAN_COLUMNS, *TRIPLET, "consensus"]
"""The columns of a label that affect scores. Changes to other columns are not reported."""

TablePathResolver = Callable[[str], Path]
"""A function that maps a table name to its Parquet file in one release, in the current format."""


class Changes(NamedTuple):
    """The changes in a range of videos."""

    videos: pa.Table
    """One row per changed video: video_id, and duration and split prefixed with old_ and new_."""
    labels: pa.Table
    """One row per changed label, sorted by video and time: video_id, change, and the other columns
    prefixed with old_ and new_. `old_row` is the zero-based row index in the old table."""
    relations: pa.Table
    """The added and removed rows of the vocabulary, with `change`. Only the last slice has any."""

    def count_by_kind(self) -> Counter[str]:
        """Count the changes, keyed by the field names of `ChangeCounts`."""
        value_counts = [
            entry
            for table in (self.labels, self.relations)
            for entry in table["change"].value_counts().to_pylist()
        ]
        return Counter(
            **{entry["values"]: entry["counts"] for entry in value_counts},
            videos_added=self.videos["old_duration"].null_count,
            videos_removed=self.videos["new_duration"].null_count,
            durations_changed=int(_has_changed(self.videos, "duration").sum()),
            splits_changed=int(_has_changed(self.videos, "split").sum()),
        )


def compare_releases(
    get_old_path: TablePathResolver, get_new_path: TablePathResolver
) -> Iterator[Changes]:
    """Yield the changes from the old release to the new one, for each slice that differs."""
    boundaries = find_slice_boundaries(get_old_path("labels"), get_new_path("labels"))
    streams = [
        *(read_slices(get_path("videos"), boundaries) for get_path in (get_old_path, get_new_path)),
        *(
            read_slices(get_path("labels"), boundaries, ["video_id", *LABEL_COLUMNS])
            for get_path in (get_old_path, get_new_path)
        ),
    ]
    all_relations = _compare_vocabularies(
        *(
            pq.ParquetFile(get_path("vocabulary")).read()
            for get_path in (get_old_path, get_new_path)
        )
    )
    row_offset = 0
    for index, tables in enumerate(zip(*streams, strict=True)):
        old_videos, new_videos, old_labels, new_labels = tables
        relations = all_relations if index == len(boundaries) else all_relations[:0]
        if relations or not (old_labels.equals(new_labels) and old_videos.equals(new_videos)):
            label_changes = compare_labels(old_labels, new_labels)
            old_indices = pc.index_in(label_changes["old_label_id"], old_labels["label_id"])
            label_changes = label_changes.append_column("old_row", pc.add(old_indices, row_offset))
            video_changes = _compare_videos(old_videos, new_videos, label_changes["video_id"])
            yield Changes(video_changes, label_changes, relations)
        row_offset += len(old_labels)


def count_changes(change_slices: Iterator[Changes]) -> ChangeCounts:
    """Return the total count of each kind of change in `change_slices`."""
    return ChangeCounts(
        **sum((change_slice.count_by_kind() for change_slice in change_slices), Counter[str]())
    )


def find_changed_components(
    old_manifest: Manifest,
    tables: dict[str, TableEntry],
    about: DatasetMetadata,
    release_format: int = RELEASE_FORMAT,
) -> list[str]:
    """Return the names of the tables and `about` fields that differ from `old_manifest`.

    The result includes "format" if `release_format` differs.
    """
    old_components = {
        "format": old_manifest.format,
        **old_manifest.tables,
        **dict(old_manifest.about),
    }
    new_components = {"format": release_format, **tables, **dict(about)}
    return [
        name
        for name in new_components | old_components
        if old_components.get(name) != new_components.get(name)
    ]


def compare_labels(old_labels: pa.Table, new_labels: pa.Table) -> pa.Table:
    """Return one row per change from `old_labels` to `new_labels`, sorted by video and time.

    A label id hashes the label's content, so an edit appears as one removal and one addition.
    Such labels are paired by `_generate_match_keys` and reported as retimed or reworded. A label
    that is in both tables is reported if its `consensus` differs.
    """
    indices_in_new = pc.index_in(old_labels["label_id"], new_labels["label_id"])
    only_in_old = old_labels.filter(indices_in_new.is_null())
    only_in_new = new_labels.filter(
        ~np.isin(np.arange(len(new_labels)), indices_in_new.drop_null())
    )
    edited = pa.concat_tables([only_in_old, only_in_new]).combine_chunks()
    is_flipped = pc.not_equal(old_labels["consensus"], new_labels["consensus"].take(indices_in_new))
    old_flipped = old_labels.filter(is_flipped)
    new_flipped = new_labels.take(pc.filter(indices_in_new, is_flipped))
    candidates = pa.concat_tables([edited, old_flipped, new_flipped]).combine_chunks()
    flipped_indices = len(edited) + np.arange(len(old_flipped))
    had_consensus = to_bool_array(old_flipped["consensus"])
    consensus_changes = {
        "change": np.where(had_consensus, "lost_consensus", "gained_consensus"),
        "old": flipped_indices,
        "new": flipped_indices + len(old_flipped),
    }
    changes = pd.concat(
        [_pair_labels(edited, old_count=len(only_in_old)), pd.DataFrame(consensus_changes)]
    ).reset_index(drop=True)

    # A change is positioned by its old label, or by its new label if it is an addition.
    changes["index"] = changes["old"].fillna(changes["new"]).astype(np.int64)
    sort_keys = compute_sort_keys(candidates, ["video_id", *SPAN_COLUMNS])
    changes = changes.assign(sort_key=sort_keys[changes["index"]]).sort_values(
        ["sort_key", "index"]
    )
    columns = {
        "video_id": candidates["video_id"].take(changes["index"].to_numpy()),
        "change": pa.array(changes["change"], pa.string()),
    }
    for side in ("old", "new"):
        labels = candidates.drop_columns("video_id").take(pa.array(changes[side], pa.int64()))
        columns |= {f"{side}_{name}": labels[name] for name in labels.column_names}
    return pa.table(columns)


def _pair_labels(candidates: pa.Table, old_count: int) -> pd.DataFrame:
    """Pair the first `old_count` of `candidates`, the old labels, with the others, the new ones.

    Returns one row per change: its kind (`change`), and the indices `old` and `new` in
    `candidates`, one of which is null for a label without a pair.
    """
    old = pd.DataFrame({"old": np.arange(old_count)})
    new = pd.DataFrame({"new": np.arange(old_count, len(candidates))})
    changes = []
    for kind, match_keys in _generate_match_keys(candidates) if len(old) and len(new) else ():
        old, new = old.assign(key=match_keys[old["old"]]), new.assign(key=match_keys[new["new"]])
        for side in (old, new):  # Labels with equal keys are paired in order of occurrence.
            side["occurrence"] = side.groupby("key", sort=False).cumcount()
        pairs = old.merge(new, on=["key", "occurrence"])
        changes.append(pairs.assign(change=kind))
        old, new = old[~old["old"].isin(pairs["old"])], new[~new["new"].isin(pairs["new"])]
    changes += [old.assign(change="removed"), new.assign(change="added")]
    return pd.concat(changes, ignore_index=True)[["change", "old", "new"]].astype(
        {"old": "Int64", "new": "Int64"}
    )


def _generate_match_keys(labels: pa.Table) -> Iterator[tuple[str, IntArray]]:
    """Yield (change kind, key per label) to pair removed with added labels, best match first."""
    triplet_key, span_key = (
        compute_sort_keys(labels, ["video_id", *column_names])
        for column_names in (TRIPLET, SPAN_COLUMNS)
    )
    start_ticks, end_ticks = to_half_open_ticks(
        *(to_int_array(to_milliseconds(labels[name])) for name in SPAN_COLUMNS)
    )
    order = np.argsort(combine_keys(triplet_key, start_ticks))
    is_chain_start = mark_chain_starts(triplet_key[order], start_ticks[order], end_ticks[order])
    yield "retimed", get_group_ids(is_chain_start)[invert_permutation(order)]
    for unchanged_fields in combinations(TRIPLET, 2):
        yield "reworded", combine_keys(span_key, compute_sort_keys(labels, unchanged_fields))
    yield "reworded", span_key
    yield "retimed", triplet_key


def _compare_vocabularies(old_relations: pa.Table, new_relations: pa.Table) -> pa.Table:
    """Return the relations that only one vocabulary has, and that change which terms match.

    By default, terms match if they differ only in case or whitespace. So only `different` matters
    between such terms, and only `same` and `kind` between any others.
    """
    changes = []
    for change, relations, others in (
        ("relations_added", new_relations, old_relations),
        ("relations_removed", old_relations, new_relations),
    ):
        relations = relations.filter(~has_match(relations, others, relations.column_names))
        changes.append(relations.append_column("change", pa.repeat(change, len(relations))))
    relations = pa.concat_tables(changes)
    keys = (
        map_distinct(relations[name], normalize_key, pa.string()) for name in ("word", "target")
    )
    return relations.filter(pc.equal(pc.equal(*keys), pc.equal(relations["relation"], "different")))


def _compare_videos(
    old_videos: pa.Table, new_videos: pa.Table, relabelled_video_ids: pa.ChunkedArray
) -> pa.Table:
    """Return the videos that were added, removed or edited, or are in `relabelled_video_ids`."""
    joined = _prefix_video_columns(old_videos, "old").join(
        _prefix_video_columns(new_videos, "new"), "video_id", join_type="full outer"
    )
    # The comparison is null for a video that only one release has.
    has_same_duration = to_bool_array(pc.equal(joined["old_duration"], joined["new_duration"]))
    is_edited = ~has_same_duration | _has_changed(joined, "split")
    return joined.filter(
        is_edited | to_bool_array(pc.is_in(joined["video_id"], relabelled_video_ids))
    ).sort_by("video_id")


def _prefix_video_columns(videos: pa.Table, prefix: str) -> pa.Table:
    """Return video_id, and the duration and split of `videos` with `prefix` added to their names.

    A null split equals any other, so gaining a split does not count as a change.
    """
    videos = videos.select(["video_id", "duration", "split"])
    return videos.rename_columns(["video_id", f"{prefix}_duration", f"{prefix}_split"])


def _has_changed(videos: pa.Table, column: str) -> BoolArray:
    return to_bool_array(pc.not_equal(videos[f"old_{column}"], videos[f"new_{column}"]))
