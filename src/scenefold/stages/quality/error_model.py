"""Separate each annotator's own errors from their partners', by fitting all pairs at once.

    share of B's labels that A has = recall of A × supported share of B     (capture–recapture)
    mean of A's boundaries − B's   = offset of A − offset of B              (least squares)
    variance of that difference    = spread of A² + spread of B²            (least squares)

Pairs determine these only relative to one another. The median annotator is taken to have no
unsupported labels. A reference, or else the median annotator, is taken to have no offset.
"""

from typing import NamedTuple

import numpy as np

from scenefold.core.arrays import BoolArray, FloatArray, IntArray
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.stages.quality.graphs import (
    compute_component_medians,
    find_components,
    fit_proportional_model,
    solve_least_squares,
)

MIN_SAMPLE_SIZE = 10
"""A metric is NaN if it is based on fewer labels or boundaries."""

_PRIOR_LABEL_COUNT = 10
"""The supported share is fitted as if each annotator had this many more labels, all supported."""
_ITERATION_COUNT = 50


class PairGraph(NamedTuple):
    """Annotators as nodes, and ordered pairs as edges with the sums of their trials."""

    is_reference: BoolArray
    tested: IntArray
    partner: IntArray
    sums: dict[str, FloatArray]

    def sum_by_node(self, nodes: IntArray, values: FloatArray) -> FloatArray:
        """Sum the edges' `values` by `nodes`, which is `tested` or `partner`."""
        return np.bincount(nodes, values, len(self.is_reference)).astype(np.float64)

    def filter_nonzero_edges(self, name: str) -> "PairGraph":
        """Return the graph without the edges whose sum `name` is 0."""
        mask = self.sums[name] > 0
        sums = {key: values[mask] for key, values in self.sums.items()}
        return PairGraph(self.is_reference, self.tested[mask], self.partner[mask], sums)

    def get_sample_sizes(self, nodes: IntArray, name: str) -> FloatArray:
        """Return `sum_by_node` of the sum `name`, with NaN below `MIN_SAMPLE_SIZE`."""
        sizes = self.sum_by_node(nodes, self.sums[name])
        return np.where(sizes >= MIN_SAMPLE_SIZE, sizes, np.nan)


class Estimate(NamedTuple):
    """One metric for each node."""

    value: FloatArray
    extra_margin: FloatArray
    """The uncertainty that resampling cannot show. NaN where `value` is unsupported by the data."""


def fit_detection(graph: PairGraph) -> dict[str, Estimate]:
    """Fit `recall` and `unsupported` by iterative proportional fitting."""
    graph = graph.filter_nonzero_edges("trials")
    tested, partner, trials = graph.tested, graph.partner, graph.sums["trials"]
    node_count = len(graph.is_reference)
    recall, supported = fit_proportional_model(
        tested,
        partner,
        graph.sums["found"],
        trials,
        iteration_count=_ITERATION_COUNT,
        factor_prior_weight=_PRIOR_LABEL_COUNT,
        min_node_count=node_count,
    )

    components = find_components(tested, partner + node_count, 2 * node_count)
    recall_component, supported_component = components.reshape(2, -1)

    def get_median(values: FloatArray, component: IntArray, mask: BoolArray) -> FloatArray:
        return compute_component_medians(values[mask], component[mask], len(components))[1]

    # Within a component, any factor can move between recall and the supported share. Choose it so
    # that the first defined median of `scales` is 1. Peers come first, because a reference has few
    # videos and may use different terms.
    is_peer_edge = ~graph.is_reference[tested] & ~graph.is_reference[partner]
    has_peer = graph.sum_by_node(partner, trials * is_peer_edge) > 0
    has_expected_hits = graph.sum_by_node(partner, trials * recall[tested]) > 0
    scales = [
        get_median(supported, supported_component, has_peer),
        get_median(supported, supported_component, graph.is_reference & has_expected_hits),
        get_median(1 / recall.clip(1e-9), recall_component, graph.is_reference & ~np.isnan(recall)),
    ]
    scale = np.select([~np.isnan(values) for values in scales], scales, 1.0)
    # An annotator who is their component's own median has nobody to be compared with.
    annotator_counts = np.bincount(supported_component, minlength=len(components))
    is_comparable = ((annotator_counts > 1) | ~np.isnan(scales[-1]))[supported_component]
    # The rule of three: n trials without a miss allow a miss rate of 3 / n.
    recall_margin, supported_margin = (
        3 / graph.get_sample_sizes(nodes, "trials") for nodes in (tested, partner)
    )
    return {
        "recall": Estimate(recall * scale[recall_component], recall_margin),
        "unsupported": Estimate(
            1 - supported / scale[supported_component],
            np.where(is_comparable, supported_margin, np.nan),
        ),
    }


def fit_timing(graph: PairGraph) -> dict[str, Estimate]:
    """Fit `time_offset` and the square of `boundary_spread`, which are 0 for references.

    The offset's extra margin reaches both of the two median annotators, if their number is even.
    """
    graph = graph.filter_nonzero_edges("boundaries")
    tested, partner, counts = graph.tested, graph.partner, graph.sums["boundaries"]
    mean = graph.sums["offset_sum"] / counts / MS_PER_SECOND
    mean_square = graph.sums["squared_offset_sum"] / counts / MS_PER_SECOND**2
    offset = solve_least_squares(tested, partner, -1, mean, counts, graph.is_reference)
    fitted = offset[tested] - offset[partner]
    residual_variance = mean_square - 2 * mean * fitted + fitted**2
    # If the system is underdetermined, prefer equal spreads to the minimum-norm solution.
    typical = (np.median(residual_variance) / 2 if len(counts) else 0) * ~graph.is_reference
    excess = residual_variance - typical[tested] - typical[partner]
    variance = typical + solve_least_squares(tested, partner, 1, excess, counts, graph.is_reference)

    components = find_components(tested, partner, len(offset))
    is_relative = ~np.isin(components, components[graph.is_reference])
    lower, upper = (
        median[components] * is_relative
        for median in compute_component_medians(offset, components, len(offset))
    )
    no_margin = 0 * graph.get_sample_sizes(tested, "boundaries")
    return {
        "time_offset": Estimate(offset - (lower + upper) / 2, no_margin + (upper - lower) / 2),
        "boundary_spread": Estimate(variance, no_margin),
    }
