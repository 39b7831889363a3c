"""Estimate the share of one more annotator's labels that the existing labels would overlap.

Each annotator misses a share of their partners' labels, and would miss that share of a new
annotator's. Misses are correlated, because some actions are hard to notice or to name. So the
probability that all of a video's annotators miss a label is beta-binomial, not a product of rates.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    FloatArray,
    IntArray,
    concatenate_ranges,
    encode_column,
    group_rows,
    set_columns,
    sort_rows,
)
from scenefold.core.joins import aggregate_groups, left_join
from scenefold.core.schemas import get_schema
from scenefold.stages.quality.comparison import Comparison
from scenefold.stages.quality.graphs import fit_proportional_model

MIN_TRIAL_COUNT = 20
"""Completeness is null for a campaign, and omitted for a predicate, with fewer trials."""
RATE_PRIOR_WEIGHT = 10
"""A group's rate of hits is estimated as if it had this many more trials at the overall rate."""
CORRELATION_PRIOR_WEIGHT = 50
"""The prior's weight in a correlation, as expected discordance: that of about 200 trials."""
PRIOR_MISS_CORRELATION = 0.5
"""Midway between independent misses and identical ones."""

_ITERATION_COUNT = 20
_MAX_RATE = 0.99
"""Caps a fitted rate of hits, so that the rate of misses can be a divisor."""
_ANNOTATION_KEY = ["video_id", "annotator"]


class Completeness(NamedTuple):
    """The tables `completeness_videos`, `completeness_predicates` and `completeness_campaign`."""

    videos: pa.Table
    predicates: pa.Table
    campaign: pa.Table


def estimate_completeness(comparison: Comparison) -> Completeness:
    """Estimate completeness, and the labels that one more annotator would add."""
    annotations, pairs, predicates = comparison
    video_ids = encode_column(annotations["video_id"])
    annotator_counts = np.bincount(video_ids.codes)

    def average_by_video(values: FloatArray) -> FloatArray:
        return np.asarray(np.bincount(video_ids.codes, values) / annotator_counts)

    label_counts = np.bincount(video_ids.codes, annotations["labels"].to_numpy()).astype(np.int64)
    videos = pa.table(
        {"video_id": video_ids.values, "annotators": annotator_counts, "labels": label_counts}
    )
    if pairs["trials"].to_numpy().sum() < MIN_TRIAL_COUNT:
        nulls = pa.nulls(len(videos), pa.float64())
        return Completeness(
            set_columns(videos, completeness=nulls, expected_gain=nulls),
            get_schema("completeness_predicates").arrow.empty_table(),
            pa.Table.from_pylist([{}], get_schema("completeness_campaign").arrow),
        )

    correlation = _estimate_miss_correlation(pairs)
    pairs = set_columns(pairs, overlapped=_estimate_overlaps_with_typical_partner(pairs))
    sums = aggregate_groups(
        pairs,
        _ANNOTATION_KEY,
        partners=("partner", "count_distinct"),
        **{name: (name, "sum") for name in ("trials", "found", "overlapped")},
    )
    annotations = left_join(annotations, sums, _ANNOTATION_KEY)
    # The geometric mean makes the result the product of the rates if misses are independent.
    log_miss_rates = np.log1p(-_estimate_overlap_rates(annotations))
    single_miss_rate = np.exp(average_by_video(log_miss_rates))
    miss_rate = _compute_joint_miss_rate(single_miss_rate, annotator_counts, correlation)
    next_miss_rate = miss_rate * _condition_on_misses(
        1 - _compute_overall_rate(pairs, "overlapped"), annotator_counts, correlation
    )
    # A new annotator writes as many labels as the video's annotators would at the overall recall.
    recall = average_by_video(_estimate_group_rates(annotations, "found", ["annotator"]))
    mean_label_counts = label_counts / annotator_counts
    expected_labels = mean_label_counts * _compute_overall_rate(pairs, "found") / recall

    campaign = {
        "completeness": 1 - np.average(miss_rate, weights=expected_labels),
        "completeness_with_one_more": 1 - np.average(next_miss_rate, weights=expected_labels),
        "expected_gain": (expected_labels * miss_rate).sum(),
        "miss_correlation": correlation,
    }
    return Completeness(
        _add_estimates(videos, expected_labels * miss_rate, 1 - miss_rate),
        _estimate_by_predicate(predicates, correlation),
        pa.table({name: [round(value, 4)] for name, value in campaign.items()}),
    )


def extrapolate_completeness(groups: pa.Table, comparison: Comparison) -> pa.Array:
    """Return the completeness of each of `groups` of labels in a video with `annotators`.

    `groups` also has the sums of their `trials` and `overlapped` in `comparison`. A group with
    fewer than `MIN_TRIAL_COUNT` trials is padded to that number at the campaign's overall rate.
    The result is null if the campaign's completeness is.
    """
    pairs = comparison.pairs
    if pairs["trials"].to_numpy().sum() < MIN_TRIAL_COUNT:
        return pa.nulls(len(groups), pa.float64())
    hits, trials = _get_counts(groups, "overlapped", "trials")
    padding = (MIN_TRIAL_COUNT - trials).clip(0)
    hit_rate = (hits + padding * _compute_overall_rate(pairs, "overlapped")) / (trials + padding)
    miss_rate = _compute_joint_miss_rate(
        1 - hit_rate, groups["annotators"].to_numpy(), _estimate_miss_correlation(pairs)
    )
    return pa.array((1 - miss_rate).round(4))


def _estimate_miss_correlation(pairs: pa.Table) -> float:
    """Return the correlation between two annotators' misses of one action."""
    return _estimate_correlation(
        pairs["discordance"].to_numpy(),
        pairs["repeated_trials"].to_numpy(),
        _estimate_group_rates(pairs, "overlapped", ["annotator", "partner"]),
        PRIOR_MISS_CORRELATION,
    )


def _get_counts(table: pa.Table, *names: str) -> list[FloatArray]:
    return [table[name].fill_null(0).to_numpy().astype(np.float64) for name in names]


def _compute_overall_rate(table: pa.Table, hit_column: str) -> float:
    """Return the share of all trials that are hits, smoothed so that it is never 0 or 1."""
    hits, trials = _get_counts(table, hit_column, "trials")
    return float((hits.sum() + 0.5) / (trials.sum() + 1))


def _estimate_group_rates(table: pa.Table, hit_column: str, keys: list[str]) -> FloatArray:
    """Return, for each row of `table`, the rate of hits in its group of equal `keys`."""
    _, group_ids = group_rows(table, keys)
    hits, trials = (np.bincount(group_ids, n) for n in _get_counts(table, hit_column, "trials"))
    prior_hits = RATE_PRIOR_WEIGHT * _compute_overall_rate(table, hit_column)
    return np.asarray(((hits + prior_hits) / (trials + RATE_PRIOR_WEIGHT))[group_ids])


def _estimate_overlaps_with_typical_partner(pairs: pa.Table) -> FloatArray:
    """Return the `overlapped` of `pairs`, had each partner's labels been as the median one's.

    Every annotator misses the labels of a partner with a time offset or unsupported labels, but
    would not miss as many of a new annotator's.
    """
    hits, trials = _get_counts(pairs, "overlapped", "trials")
    tested, partner = (encode_column(pairs[name]).codes for name in ("annotator", "partner"))
    rates, factors = fit_proportional_model(
        tested,
        partner,
        hits,
        trials,
        iteration_count=_ITERATION_COUNT,
        factor_prior_weight=RATE_PRIOR_WEIGHT,
        rate_prior_weight=RATE_PRIOR_WEIGHT,
        prior_rate=_compute_overall_rate(pairs, "overlapped"),
    )
    pair_rate, typical_rate = (
        np.minimum(rates[tested] * factor, _MAX_RATE)
        for factor in (factors[partner], np.median(factors))
    )
    # Scale down either the misses or the hits, so that each row's hits stay within its trials.
    adjusted_hits: FloatArray = np.where(
        typical_rate > pair_rate,
        trials - (trials - hits) * (1 - typical_rate) / (1 - pair_rate),
        hits * typical_rate / pair_rate,
    )
    return adjusted_hits


def _estimate_overlap_rates(annotations: pa.Table) -> FloatArray:
    """Return each annotation's overlap rate, shrunk towards its annotator's overall rate.

    The weight of the annotation's trials grows with the variance of the rate between videos.
    """
    hits, trials, partner_counts = _get_counts(annotations, "overlapped", "trials", "partners")
    annotator_rate = _estimate_group_rates(annotations, "overlapped", ["annotator"])
    discordance = hits * (trials - hits) / (trials - 1).clip(1)
    correlation = _estimate_correlation(discordance, trials * (trials > 1), annotator_rate, prior=0)
    weight = _compute_evidence_weight(trials / partner_counts.clip(1), correlation)
    return np.asarray(weight * hits / trials.clip(1) + (1 - weight) * annotator_rate)


def _estimate_correlation(
    discordance: FloatArray, trials: FloatArray, rate: FloatArray, prior: float
) -> float:
    """Return the intraclass correlation: 1 − `discordance` / that of independent `trials`."""
    observed = discordance.sum() + CORRELATION_PRIOR_WEIGHT * (1 - prior)
    expected = (trials * rate * (1 - rate)).sum() + CORRELATION_PRIOR_WEIGHT
    return max(float(1 - observed / expected), 0)


def _compute_evidence_weight(trial_count: FloatArray | IntArray, correlation: float) -> FloatArray:
    """Return the weight of `trial_count` observed trials against the mean of a beta prior."""
    return np.asarray(trial_count * correlation / (1 + (trial_count - 1) * correlation))


def _condition_on_misses(
    miss_rate: FloatArray | float, miss_count: IntArray, correlation: float
) -> FloatArray:
    """Return the probability of missing a label that `miss_count` other annotators have missed."""
    weight = _compute_evidence_weight(miss_count, correlation)
    return weight + (1 - weight) * miss_rate


def _compute_joint_miss_rate(
    miss_rate: FloatArray, annotator_counts: IntArray, correlation: float
) -> FloatArray:
    """Return the probability that `annotator_counts` annotators with `miss_rate` all miss."""
    miss_counts = concatenate_ranges(np.zeros_like(annotator_counts), annotator_counts)
    factors = _condition_on_misses(np.repeat(miss_rate, annotator_counts), miss_counts, correlation)
    return np.multiply.reduceat(factors, np.flatnonzero(miss_counts == 0))


def _estimate_by_predicate(predicates: pa.Table, correlation: float) -> pa.Table:
    """Estimate the completeness of each frequent predicate, assuming identical annotators."""
    sums = {name: (name, "sum") for name in ("labels", "trials", "overlapped")}
    totals = aggregate_groups(predicates, ["predicate"], **sums)
    totals = sort_rows(totals.filter(pc.field("trials") >= MIN_TRIAL_COUNT), ["predicate"])
    strata = aggregate_groups(predicates, ["predicate", "annotators"], labels=("labels", "sum"))
    strata = left_join(strata, totals.drop_columns("labels"), ["predicate"]).drop_null()
    strata = sort_rows(strata, ["predicate", "annotators"])
    label_counts, hits, trials = _get_counts(strata, "labels", "overlapped", "trials")
    annotator_counts = strata["annotators"].to_numpy()
    miss_rate = _compute_joint_miss_rate(1 - hits / trials, annotator_counts, correlation)
    predicate_codes = encode_column(strata["predicate"]).codes
    expected_labels, expected_gain = (
        np.bincount(predicate_codes, label_counts / annotator_counts * rate).astype(np.float64)
        for rate in (1, miss_rate)
    )
    return _add_estimates(
        totals.select(["predicate", "labels"]), expected_gain, 1 - expected_gain / expected_labels
    )


def _add_estimates(
    table: pa.Table, expected_gain: FloatArray, completeness: FloatArray
) -> pa.Table:
    return set_columns(
        table, completeness=completeness.round(4), expected_gain=expected_gain.round(4)
    )
