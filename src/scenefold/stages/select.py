"""Select and rank the videos to annotate, and assign each video to a split."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import Column, map_distinct, set_columns, to_int_array
from scenefold.core.errors import UsageError
from scenefold.core.hashing import hash_rows
from scenefold.core.joins import left_join
from scenefold.core.settings.videos import SelectSettings, SplitSettings
from scenefold.core.text import normalize_text

DEFAULT_SPLIT = "test"


def assign_splits(catalog: pa.Table, settings: SplitSettings) -> pa.Table:
    """Return `catalog` with a non-null `split` for every video.

    In order of precedence: the video's explicit split, the explicit split of another video in its
    group, then a hash-based split by `settings.shares`. Without shares, the fallback is the video's
    `archive_part` or `DEFAULT_SPLIT`.
    """
    explicit_splits = catalog.select(["group", "split"]).drop_null().sort_by("split")
    group_split = left_join(catalog.select(["group"]), explicit_splits, ["group"])["split"]
    if settings.shares:
        fallback_split = _assign_splits_by_hash(catalog, settings.shares)
    else:
        fallback_split = catalog["archive_part"].fill_null(DEFAULT_SPLIT)
    return set_columns(catalog, split=pc.coalesce(catalog["split"], group_split, fallback_split))


def _assign_splits_by_hash(catalog: pa.Table, shares_by_split: Mapping[str, float]) -> pa.Array:
    """Hash each video's group or id to a split, so that adding videos never moves another."""
    split_names, shares = zip(*sorted(shares_by_split.items()), strict=True)
    hash_keys = pa.table({"key": pc.coalesce(catalog["group"], catalog["video_id"])})
    uniform_values = hash_rows(hash_keys, ["key"]) / 2.0**64
    thresholds = np.cumsum(shares)[:-1] / sum(shares)
    return pa.array(split_names).take(np.searchsorted(thresholds, uniform_values, side="right"))


def rank_videos(catalog: pa.Table, settings: SelectSettings) -> pa.Table:
    """Return the videos of `catalog` that match `settings`, ranked by evidence phrase count.

    The columns are video_id, rank, evidence, matches, duration_ms and split. A video without a
    duration cannot be annotated, and is excluded.
    """
    videos = catalog.to_pandas()
    descriptions = videos["descriptions"].fillna("").str.lower()
    evidence_counts = _count_phrase_matches(descriptions, settings.evidence)
    if settings.ids:
        is_selected = videos["video_id"].isin(_validate_video_ids(settings.ids, catalog))
    elif settings.phrases and descriptions.str.strip().any():
        is_selected = _count_phrase_matches(descriptions, settings.phrases) > 0
        if settings.add_evidence_only:
            is_selected |= evidence_counts > 0
    else:
        is_selected = pd.Series(True, videos.index)
    is_selected &= videos["duration_ms"].notna()

    ranked = (
        videos[is_selected]
        .assign(mentions=evidence_counts[is_selected])
        .sort_values(["mentions", "video_id"], ascending=[False, True])
    )
    return pa.table(
        {
            "video_id": pa.array(ranked["video_id"], pa.string()),
            "rank": np.arange(1, len(ranked) + 1, dtype=np.int32),
            "evidence": pa.array(np.where(ranked["mentions"] > 0, "strong", "weak"), pa.string()),
            "matches": _extract_matched_phrases(
                descriptions[ranked.index], [*settings.evidence, *settings.phrases]
            ),
            "duration_ms": pa.array(ranked["duration_ms"], pa.int64()),
            "split": pa.array(ranked["split"], pa.string()),
        }
    )


def find_videos_without_duration(catalog: pa.Table, settings: SelectSettings) -> pa.Table:
    """Return the rows of `catalog` with a null duration, restricted to `settings.ids` if set."""
    videos = catalog.filter(catalog["duration_ms"].is_null())
    if not settings.ids:
        return videos
    return videos.filter(pc.field("video_id").isin(_validate_video_ids(settings.ids, catalog)))


def _validate_video_ids(ids: Sequence[str], catalog: pa.Table) -> set[str]:
    """Return the normalized `ids`, or raise `UsageError` if one is not in `catalog`."""
    normalized_ids = set(map(normalize_text, ids))
    if unknown_ids := sorted(normalized_ids.difference(catalog["video_id"].to_pylist())):
        raise UsageError(
            f"The catalog is missing {len(unknown_ids):,} of the videos in `select.ids`, such as "
            f"{unknown_ids[0]!r}. Fix the setting."
        )
    return normalized_ids


def apply_limit(ranked: pa.Table, limit: int | None, submitted_video_ids: Column) -> pa.Table:
    """Return the top `limit` videos of `ranked`, plus any in `submitted_video_ids`."""
    if limit is None:
        return ranked
    is_within_limit = pc.less_equal(ranked["rank"], min(limit, len(ranked)))
    return ranked.filter(pc.or_(is_within_limit, pc.is_in(ranked["video_id"], submitted_video_ids)))


def _count_phrase_matches(texts: "pd.Series[str]", phrases: Sequence[str]) -> "pd.Series[int]":
    """Count the occurrences of `phrases` in each of `texts`.

    This uses Arrow because pandas runs patterns with word boundaries in `re`, which is 20x slower.
    """
    return pd.Series(
        to_int_array(pc.count_substring_regex(pa.array(texts), _build_phrase_pattern(phrases))),
        texts.index,
    )


def _build_phrase_pattern(phrases: Sequence[str]) -> str:
    """Return an RE2 pattern that matches any of `phrases`, or never matches if it is empty."""
    patterns = []
    for phrase in sorted(
        {phrase.lower() for phrase in phrases}, key=lambda text: (-len(text), text)
    ):
        # Require word boundaries only next to ASCII: scripts written without spaces have none.
        prefix, suffix = (r"\b" if re.match(r"(?a)\w", phrase[index]) else "" for index in (0, -1))
        patterns.append(prefix + r"\s+".join(map(re.escape, phrase.split())) + suffix)
    return "|".join(patterns) or r"[^\s\S]"


def _extract_matched_phrases(texts: "pd.Series[str]", phrases: Sequence[str]) -> pa.Array:
    """Return, for each of `texts`, its distinct matches of `phrases`, in order, comma-separated."""
    # Arrow has no find-all: delimit each match, then delete the text between matches.
    delimited = pc.replace_substring_regex(
        pa.array(texts), _build_phrase_pattern(phrases), "\x02\\0\x03"
    )
    matches = pc.replace_substring_regex(delimited, "(?:^|\x03)[^\x02]*", "")
    return map_distinct(
        matches, lambda text: ", ".join(dict.fromkeys(text.split("\x02")[1:])), pa.string()
    )
