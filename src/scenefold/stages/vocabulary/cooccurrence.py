"""Count how terms co-occur in rows.

The counts do not depend on the vocabulary, and are additive over disjoint sets of videos.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    EncodedColumn,
    IntArray,
    combine_keys,
    encode_column,
    group_rows,
    invert_permutation,
    set_columns,
    to_int_array,
)
from scenefold.core.triplets import ROLES

EXAMPLE_COLUMNS = ["video_id", "start_ms", "end_ms", "subject"]
LOG_SCALE = 100
"""Logarithms are stored as integer hundredths, so that their sum is independent of order."""

_SPAN_PADDING_MS = 500
"""Added to both ends of a span, so that instants and short spans can overlap too."""
_MIN_OVERLAP_RATIO = 0.5
_CROSS_ANNOTATOR_WEIGHT = 3
"""The weight of an overlap between two annotators, relative to one within a pooled file."""
_MAX_LOOKAHEAD_ROWS = 24
"""The number of following rows that a row is compared with. It bounds the cost on dense videos."""


class CooccurrenceTables(NamedTuple):
    """Co-occurrence counts. Concatenating the tables of disjoint video sets gives their union's.

    The field names are table names in `build/`. A wording is a (predicate, object) pair.
    """

    wordings: pa.Table
    """Each wording with its number of `rows`, the sum of their log durations (`log_length`), and an
    example row."""
    word_pairs: pa.Table
    """Pairs of wordings for one subject, with counts of overlapping (`together`) and consecutive
    (`in_turn`) spans.

    If a video has several annotators and one of them gave both wordings at the same time, they are
    two actions, which decrements `together`. Consecutive wordings have one annotator and a common
    term.
    """
    habits: pa.Table
    """The number of `rows` in which each annotator used each object."""


def count_cooccurrences(rows: pa.Table) -> CooccurrenceTables:
    """Compute the co-occurrence tables of `rows`, which must include all rows of their videos.

    `rows` needs the columns `annotator`, `video_id`, `start_ms`, `end_ms` and the triplet.
    """
    predicates, objects, videos = (encode_column(rows[column]) for column in (*ROLES, "video_id"))
    wording_keys = combine_keys(predicates.codes, objects.codes)
    actor_keys = combine_keys(videos.codes, encode_column(rows["subject"]).codes)
    start, end = to_int_array(rows["start_ms"]), to_int_array(rows["end_ms"])
    order = np.argsort(combine_keys(actor_keys, start, end), kind="stable")

    log_duration = np.rint(LOG_SCALE * np.log(end - start + _SPAN_PADDING_MS)).astype(np.int64)
    wording_counts = pa.table(
        {"wording": wording_keys, "rank": invert_permutation(order), "log_duration": log_duration}
    )
    wording_counts = wording_counts.group_by("wording").aggregate(
        [("rank", "min"), ("log_duration", "sum"), ([], "count_all")]
    )
    examples = _decode_dictionaries(
        rows.select([*ROLES, *EXAMPLE_COLUMNS]).take(
            order[to_int_array(wording_counts["rank_min"])]
        )
    )
    wordings = set_columns(
        examples, rows=wording_counts["count_all"], log_length=wording_counts["log_duration_sum"]
    )

    left_index, right_index, is_overlapping = _find_neighboring_rows(
        actor_keys[order], start[order], end[order]
    )
    left_index, right_index = order[left_index], order[right_index]
    annotators = encode_column(rows["annotator"])
    is_same_annotator = annotators.codes[left_index] == annotators.codes[right_index]
    has_common_term = np.any(
        [terms.codes[left_index] == terms.codes[right_index] for terms in (predicates, objects)], 0
    )
    other_annotator_count = (
        _count_annotators_per_video(videos.codes, annotators.codes)[videos.codes[left_index]] - 1
    )
    is_negative_evidence = is_same_annotator & (other_annotator_count > 0)
    # A row overlaps one row of each other annotator, so divide the weight by their number.
    weight = np.where(
        other_annotator_count > 0,
        np.maximum(_CROSS_ANNOTATOR_WEIGHT // np.maximum(other_annotator_count, 1), 1),
        1,
    )
    is_same_wording = wording_keys[left_index] == wording_keys[right_index]
    # A pair without a common term is informative only if neither row has an exact match.
    has_exact_match = np.zeros(len(rows), np.bool_)
    is_exact_match = is_same_wording & is_overlapping
    has_exact_match[left_index[is_exact_match]] = True
    has_exact_match[right_index[is_exact_match]] = True
    is_unmatched_pair = (
        is_overlapping
        & ~is_negative_evidence
        & ~has_exact_match[left_index]
        & ~has_exact_match[right_index]
    )
    is_selected = ~is_same_wording & (
        (has_common_term & (is_overlapping | is_same_annotator)) | is_unmatched_pair
    )
    selected_indices = np.flatnonzero(is_selected)
    selected_indices = selected_indices[
        np.argsort(actor_keys[left_index[selected_indices]], kind="stable")
    ]
    left_index, right_index = left_index[selected_indices], right_index[selected_indices]
    pair_columns = {
        "predicate": predicates.decode(predicates.codes[left_index]),
        "object": objects.decode(objects.codes[left_index]),
        "other_predicate": predicates.decode(predicates.codes[right_index]),
        "other_object": objects.decode(objects.codes[right_index]),
        "together": np.select([~is_overlapping, is_negative_evidence], [0, -weight], weight)[
            selected_indices
        ],
        "in_turn": np.where(is_overlapping, 0, 1)[selected_indices],
    }
    return CooccurrenceTables(
        wordings,
        _decode_dictionaries(pa.table(pair_columns)),
        _count_annotator_objects(annotators, objects),
    )


def sum_by_key(table: pa.Table, key_columns: Sequence[str], sum_columns: Sequence[str]) -> pa.Table:
    """Group `table` by `key_columns`, sorted, summing `sum_columns`.

    Every other column takes the value of the group's first row.
    """
    first_indices, group_ids = group_rows(table, key_columns)
    totals = {
        column: np.bincount(group_ids, to_int_array(table[column])).astype(np.int64)
        for column in sum_columns
    }
    return set_columns(table.take(first_indices), **totals)


def _count_annotator_objects(annotators: EncodedColumn, objects: EncodedColumn) -> pa.Table:
    pair_codes, row_counts = pc.value_counts(
        annotators.codes * len(objects.values) + objects.codes
    ).flatten()
    annotator_codes, object_codes = np.divmod(to_int_array(pair_codes), len(objects.values))
    counts = pa.table(
        {
            "annotator": annotators.decode(annotator_codes),
            "object": objects.decode(object_codes),
            "rows": row_counts,
        }
    )
    return _decode_dictionaries(counts).drop_null()


def _find_neighboring_rows(
    actor_keys: IntArray, start: IntArray, end: IntArray
) -> tuple[IntArray, IntArray, BoolArray]:
    """Find the pairs of one actor's rows whose spans mostly overlap or are consecutive.

    An actor is a subject in a video. The arrays must be sorted by `actor_keys` and `start`. Returns
    the left and right row indices, and a mask that is true for the overlapping pairs.
    """
    sequence_indices = np.flatnonzero((actor_keys[1:] == actor_keys[:-1]) & (start[1:] >= end[:-1]))
    sequence_indices = sequence_indices[
        start[sequence_indices + 1] > start[sequence_indices] + _SPAN_PADDING_MS
    ]
    start, end = start - _SPAN_PADDING_MS, end + _SPAN_PADDING_MS
    latest_start = end - _MIN_OVERLAP_RATIO * (end - start)
    pairs = []
    left_index = np.arange(len(actor_keys))
    for offset in range(1, _MAX_LOOKAHEAD_ROWS + 1):
        left_index = left_index[left_index + offset < len(actor_keys)]
        left_index = left_index[
            (actor_keys[left_index + offset] == actor_keys[left_index])
            & (start[left_index + offset] <= latest_start[left_index])
        ]
        right_index = left_index + offset
        overlap_ms = np.minimum(end[left_index], end[right_index]) - start[right_index]
        is_close = overlap_ms >= _MIN_OVERLAP_RATIO * (
            np.maximum(end[left_index], end[right_index]) - start[left_index]
        )
        pairs.append((left_index[is_close], right_index[is_close]))
    left_blocks, right_blocks = zip(*pairs, strict=True)
    is_overlapping = np.repeat([True, False], [sum(map(len, left_blocks)), len(sequence_indices)])
    return (
        np.concatenate([*left_blocks, sequence_indices]),
        np.concatenate([*right_blocks, sequence_indices + 1]),
        is_overlapping,
    )


def _count_annotators_per_video(video_codes: IntArray, annotator_codes: IntArray) -> IntArray:
    """Return the number of distinct annotators for each video code."""
    annotator_count = annotator_codes.max(initial=0) + 1
    return np.bincount(
        to_int_array(pc.unique(video_codes * annotator_count + annotator_codes)) // annotator_count
    )


def _decode_dictionaries(table: pa.Table) -> pa.Table:
    """Cast the dictionary columns of `table` to strings, so that all shards have one schema."""
    fields = [
        field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    return table.cast(pa.schema(fields))
