"""List the label changes of the latest release for the dashboard, from its `changes.jsonl`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as pj
import pyarrow.parquet as pq

from scenefold.core.errors import DataError
from scenefold.core.triplets import TRIPLET
from scenefold.release.card import CHANGES_FILE
from scenefold.release.diff import SPAN_COLUMNS
from scenefold.release.manifest import Manifest
from scenefold.release.migration import fetch_current_file
from scenefold.release.reader import Release
from scenefold.release.storage import StorageLocation
from scenefold.release.versions import LABEL_CHANGE_KINDS
from scenefold.report.size_budget import truncate_text
from scenefold.stages.decisions.redaction import RedactionMatcher

MAX_CHANGES_PER_KIND = 100

_LABEL_COLUMNS = ["label_id", "video_id", *SPAN_COLUMNS, *TRIPLET]
_CHANGE_SCHEMA = pa.schema(
    {
        "video_id": pa.string(),
        "change": pa.string(),
        "old_row": pa.int64(),
        "new_label_id": pa.string(),
    }
)

_Label = Mapping[str, Any]


def serialize_release_changes(
    store: StorageLocation, manifests: Sequence[Manifest], redactions: RedactionMatcher
) -> list[str]:
    """Return the first changes of each kind in the last of `manifests`, as JSON objects.

    They are `LabelChange`s (see static/types.d.ts), without the text that `redactions` matches.
    The list is empty if that release or the previous one cannot be read from `store`.
    """
    manifest = manifests[-1] if manifests else None
    if not manifest or manifest.previous is None or CHANGES_FILE not in manifest.files:
        return []
    try:
        release = Release(store / manifest.version, manifest)
        changes = _read_first_changes(release)
        new_labels = _read_new_labels(release, changes)
        old_labels = _read_labels_by_row(
            Release.from_location(store / manifest.previous), changes["old_row"].drop_null()
        )
    except (DataError, OSError, pa.ArrowException):
        return []
    serialized_changes = []
    for change in changes.to_pylist():
        old, new = old_labels.get(change["old_row"]), new_labels.get(change["new_label_id"])
        if label := old or new:
            record = {
                "kind": change["change"],
                "video_id": None if redactions.search(label["video_id"]) else label["video_id"],
                "old": old and _describe_label(old, redactions),
                "new": new and _describe_label(new, redactions),
            }
            serialized_changes.append(json.dumps(record))
    return serialized_changes


def _read_first_changes(release: Release) -> pa.Table:
    """Read the first `MAX_CHANGES_PER_KIND` changes of each kind in `release`."""
    options = pj.ParseOptions(explicit_schema=_CHANGE_SCHEMA, unexpected_field_behavior="ignore")
    changes = pj.read_json(release.location.fetch_file(CHANGES_FILE), parse_options=options)
    return pa.concat_tables(
        changes.filter(pc.equal(changes["change"], kind))[:MAX_CHANGES_PER_KIND]
        for kind in LABEL_CHANGE_KINDS
    )


def _read_new_labels(release: Release, changes: pa.Table) -> dict[str, _Label]:
    """Read the labels of `release` that `changes` name in `new_label_id`, by id."""
    changes = changes.filter(changes["new_label_id"].is_valid())
    if not len(changes):
        return {}
    # The condition on the videos lets the reader skip row groups.
    is_changed_video = pc.field("video_id").isin(changes["video_id"].unique())
    labels = pq.read_table(
        fetch_current_file(release, "labels"),
        columns=_LABEL_COLUMNS,
        filters=is_changed_video & pc.field("label_id").isin(changes["new_label_id"]),
        partitioning=None,
    )
    return {label["label_id"]: label for label in labels.to_pylist()}


def _read_labels_by_row(release: Release, row_indices: pa.ChunkedArray) -> dict[int, _Label]:
    """Read the labels of `release` at `row_indices`, by index. Other row groups are skipped."""
    labels: dict[int, _Label] = {}
    if not len(row_indices):
        return labels
    file, start = pq.ParquetFile(fetch_current_file(release, "labels")), 0
    indices = np.asarray(row_indices)
    for group_index in range(file.num_row_groups):
        end = start + file.metadata.row_group(group_index).num_rows
        if len(group_indices := indices[(start <= indices) & (indices < end)]):
            rows = file.read_row_group(group_index, _LABEL_COLUMNS).take(group_indices - start)
            labels.update(zip(group_indices.tolist(), rows.to_pylist(), strict=True))
        start = end
    return labels


def _describe_label(label: _Label, redactions: RedactionMatcher) -> dict[str, object]:
    """Return the span and triplet of `label`. The triplet is None if it has redacted text."""
    terms = [label[name] for name in TRIPLET]
    is_redacted = any(redactions.search(term) for term in terms if term)
    return {
        "span": [label[name] for name in SPAN_COLUMNS],
        "triplet": None if is_redacted else [term and truncate_text(term) for term in terms],
    }
