"""Format the difference between two releases per video, as text or JSON."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from scenefold.core.triplets import TRIPLET
from scenefold.release.diff import (
    LABEL_COLUMNS,
    SPAN_COLUMNS,
    Changes,
    compare_releases,
    find_changed_components,
)
from scenefold.release.migration import fetch_current_file
from scenefold.release.reader import Release
from scenefold.release.versions import LABEL_CHANGE_KINDS, ChangeCounts, get_change_level

Record = dict[str, Any]

_CHANGE_MARKERS = {"added": "+", "removed": "-"}


@dataclass
class _Totals:
    """The changes that are complete only once every video has been compared."""

    counts: Counter[str] = field(default_factory=Counter)
    relations: list[Record] = field(default_factory=list)


def format_diff_text(old: Release, new: Release) -> Iterator[str]:
    """Yield a text block for each video changed from `old` to `new`, then a summary line."""
    totals = _Totals()
    yield from _format_blocks(_iter_changes(old, new), totals)
    summary = _summarize_diff(old, new, totals)
    if summary["level"]:
        description = (
            str(ChangeCounts(**totals.counts)) or f"only {', '.join(summary['differing'])} changed"
        )
        yield f"{old.version} → {new.version} ({summary['level']}): {description}."
    else:
        yield f"{old.version} → {new.version}: no change."


def format_change_blocks(change_slices: Iterator[Changes]) -> Iterator[str]:
    """Yield a text block for each video in `change_slices`, and one for the vocabulary."""
    return _format_blocks(change_slices, _Totals())


def _format_blocks(change_slices: Iterator[Changes], totals: _Totals) -> Iterator[str]:
    for video in _iter_changed_videos(change_slices, totals):
        lines = [
            _format_line(kind, _format_change(kind, change))
            for kind in LABEL_CHANGE_KINDS
            for change in video[kind]
        ]
        yield "\n".join([_format_video_heading(video), *lines, ""])
    if totals.relations:
        lines = [
            _format_line(row["change"], "{role} {word!r} {relation} {target!r}".format_map(row))
            for row in totals.relations
        ]
        yield "\n".join(["Vocabulary", *lines, ""])


def format_diff_json(old: Release, new: Release) -> Iterator[str]:
    """Yield the diff from `old` to `new` as fragments of one JSON object, to bound memory use."""
    totals = _Totals()
    videos = _iter_changed_videos(_iter_changes(old, new), totals)
    yield f'{{"old": "{old.version}", "new": "{new.version}", "videos": ['
    for index, video in enumerate(videos):
        yield ("," if index else " ") + json.dumps(video, ensure_ascii=False)
    yield "], " + json.dumps(_summarize_diff(old, new, totals)).removeprefix("{")


def _iter_changes(old: Release, new: Release) -> Iterator[Changes]:
    return compare_releases(partial(fetch_current_file, old), partial(fetch_current_file, new))


def _iter_changed_videos(change_slices: Iterator[Changes], totals: _Totals) -> Iterator[Record]:
    """Yield a record per changed video, adding its changes to `totals` as a side effect."""
    for change_slice in change_slices:
        totals.counts.update(change_slice.count_by_kind())
        totals.relations += [
            row | {"change": row["change"].removeprefix("relations_")}
            for row in change_slice.relations.to_pylist()
        ]
        videos = {
            video["video_id"]: video | {kind: [] for kind in LABEL_CHANGE_KINDS}
            for video in change_slice.videos.to_pylist()
        }
        for row in change_slice.labels.to_pylist():
            old_label, new_label = (
                {name: row[f"{side}_{name}"] for name in LABEL_COLUMNS} for side in ("old", "new")
            )
            pair = {"old": old_label, "new": new_label}
            change = {"removed": old_label, "retimed": pair, "reworded": pair}
            videos[row["video_id"]][row["change"]].append(change.get(row["change"], new_label))
        yield from videos.values()


def _summarize_diff(old: Release, new: Release, totals: _Totals) -> Record:
    counts = ChangeCounts(**totals.counts)
    new_manifest = new.manifest
    changed_components = find_changed_components(
        old.manifest, new_manifest.tables, new_manifest.about, new_manifest.format
    )
    level = get_change_level(counts, changed_components) if changed_components else None
    return {
        "relations": totals.relations,
        "counts": counts.model_dump(),
        "level": level,
        "differing": changed_components,
    }


def _format_video_heading(video: Record) -> str:
    video_id = video["video_id"]
    old_duration, new_duration = video["old_duration"], video["new_duration"]
    if old_duration is None or new_duration is None:
        return f"{video_id}  (video {'added' if old_duration is None else 'removed'})"
    edits = [] if old_duration == new_duration else [f"duration {old_duration} → {new_duration} s"]
    splits = video["old_split"], video["new_split"]
    if all(splits) and splits[0] != splits[1]:
        edits.append(f"split {splits[0]!r} → {splits[1]!r}")
    return f"{video_id}  ({', '.join(edits)})" if edits else str(video_id)


def _format_line(kind: str, description: str) -> str:
    return f"  {_CHANGE_MARKERS.get(kind, '~')} {kind.replace('_', ' '):<8}  {description}"


def _format_change(kind: str, change: Record) -> str:
    if kind == "retimed":
        return (
            f"{_format_span(change['old'])} → {_format_span(change['new'])}  "
            f"{_format_triplet(change['new'])}{_format_consensus_change(change)}"
        )
    if kind == "reworded":
        return (
            f"{_format_span(change['new'])}  "
            f"{_format_triplet(change['old'])} → {_format_triplet(change['new'])}"
            f"{_format_consensus_change(change)}"
        )
    return f"{_format_span(change)}  {_format_triplet(change)}"


def _format_consensus_change(change: Record) -> str:
    if change["old"]["consensus"] == change["new"]["consensus"]:
        return ""
    return f"  ({'gained' if change['new']['consensus'] else 'lost'} consensus)"


def _format_span(label: Record) -> str:
    return "–".join(f"{label[name]:.10g}" for name in SPAN_COLUMNS)


def _format_triplet(label: Record) -> str:
    """Format the triplet of `label`, escaping control characters to prevent terminal injection."""
    text = ", ".join(label[name] or "φ" for name in TRIPLET)
    return f"⟨{text if text.isprintable() else repr(text)[1:-1]}⟩"
