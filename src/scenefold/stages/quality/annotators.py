"""Estimate each annotator's errors, with confidence intervals from a jackknife."""

from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    encode_column,
    is_in,
    to_int_array,
)
from scenefold.core.joins import aggregate_groups
from scenefold.stages.quality.comparison import FOLD_COUNT
from scenefold.stages.quality.error_model import (
    MIN_SAMPLE_SIZE,
    PairGraph,
    fit_detection,
    fit_timing,
)

_T_QUANTILES = np.array([np.nan, np.nan, np.nan, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26])
"""Student's 97.5% quantile, by number of folds. Fewer than three give no interval."""
_FINALIZERS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "recall": lambda share: share.clip(0, 1),
    "unsupported": lambda share: share.clip(0, 1),
    "time_offset": lambda seconds: seconds,
    "boundary_spread": lambda variance: np.sqrt(variance.clip(0)),
}
"""Map a fitted value, or an end of its interval, to the metric's unit and range."""
_MIN_VIDEO_COUNT = 6
"""With fewer videos, as in a pilot round, the errors within a video are taken as independent."""
_SUMS = ("trials", "found", "boundaries", "offset_sum", "squared_offset_sum")


def estimate_annotator_errors(pairs: pa.Table, references: Collection[str] = ()) -> pa.Table:
    """Return each annotator of `pairs` (see `Comparison`) with the metrics and their intervals.

    The names in `references` are ground truth, and are not listed. `offset_ambiguity` is the
    distance between the two median annotators' offsets, either of which could be the right one.
    """
    name_chunks = pairs["annotator"].chunks + pairs["partner"].chunks
    names = encode_column(pa.chunked_array(name_chunks, pairs["annotator"].type))
    tested, partner = names.codes.reshape(2, -1)
    folds = _assign_folds(pairs, tested, partner)
    is_reference = is_in(names.values, pa.array(list(references), pa.string()))
    graph = _replicate_graph(pairs, is_reference, tested, partner, folds)
    estimates = fit_detection(graph) | fit_timing(graph)

    annotator_folds = np.unique(names.codes * FOLD_COUNT + np.tile(folds, 2))
    fold_counts = np.bincount(annotator_folds // FOLD_COUNT, minlength=len(names.values))
    columns = {"offset_ambiguity": 2 * estimates["time_offset"].extra_margin[-len(is_reference) :]}
    for name, fit in estimates.items():
        values, extra_margins = (array.reshape(FOLD_COUNT + 1, -1) for array in fit)
        estimate = np.where(np.isnan(extra_margins[-1]), np.nan, values[-1])
        deviations = values[:-1] - estimate
        variance = (deviations**2).sum(axis=0) * (1 - 1 / fold_counts)
        margin = np.maximum(_T_QUANTILES[fold_counts] * np.sqrt(variance), extra_margins[-1])
        bounds = {
            name: estimate,
            f"{name}_low": estimate - margin,
            f"{name}_high": estimate + margin,
        }
        columns |= {key: _FINALIZERS[name](values) for key, values in bounds.items()}
    arrays = {name: pa.array(values.round(4), from_pandas=True) for name, values in columns.items()}
    return pa.table({"annotator": names.values, **arrays}).filter(~is_reference)


def drop_small_references(pairs: pa.Table, references: Collection[str]) -> pa.Table:
    """Return `pairs` without the `references` that have fewer than `MIN_SAMPLE_SIZE` labels in it.

    A reference fixes the scale of every annotator's estimates, which a few labels cannot support.
    """
    sizes = aggregate_groups(pairs, ["partner", "video_id", "annotator"], labels=("trials", "sum"))
    sizes = aggregate_groups(sizes, ["partner", "video_id"], labels=("labels", "max"))
    sizes = aggregate_groups(sizes, ["partner"], labels=("labels", "sum"))
    large_names = sizes.filter(pc.field("labels") >= MIN_SAMPLE_SIZE)["partner"].to_pylist()
    small_names = pa.array(set(references).difference(large_names), pa.string())
    return pairs.filter(
        ~pc.field("annotator").isin(small_names) & ~pc.field("partner").isin(small_names)
    )


def _assign_folds(pairs: pa.Table, tested: IntArray, partner: IntArray) -> IntArray:
    """Return the fold of each row of `pairs`: by video or, with too few videos, by window."""
    video_ids = encode_column(pairs["video_id"])
    video_count = len(video_ids.values)
    annotations = np.unique(tested * video_count + video_ids.codes)
    video_counts = np.bincount(annotations // video_count, minlength=partner.max(initial=0) + 1)
    has_few_videos = np.minimum(video_counts[tested], video_counts[partner]) < _MIN_VIDEO_COUNT
    return (video_ids.codes + has_few_videos * to_int_array(pairs["window"])) % FOLD_COUNT


def _replicate_graph(
    pairs: pa.Table, is_reference: BoolArray, tested: IntArray, partner: IntArray, folds: IntArray
) -> PairGraph:
    """Return disjoint copies of the graph: one without each fold, and then a complete one."""
    node_count = len(is_reference)
    _, first_rows, edges = np.unique(
        tested * node_count + partner, return_index=True, return_inverse=True
    )
    edge_count, replicated_sums = len(first_rows), {}
    for name in _SUMS:
        fold_sums = np.bincount(
            folds * edge_count + edges, pairs[name].to_numpy(), (FOLD_COUNT + 1) * edge_count
        ).reshape(FOLD_COUNT + 1, edge_count)
        replicated_sums[name] = (fold_sums.sum(axis=0) - fold_sums).ravel()
    first_nodes = np.arange(FOLD_COUNT + 1)[:, np.newaxis] * node_count
    return PairGraph(
        np.tile(is_reference, FOLD_COUNT + 1),
        (first_nodes + tested[first_rows]).ravel(),
        (first_nodes + partner[first_rows]).ravel(),
        replicated_sums,
    )
