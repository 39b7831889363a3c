"""Fit models to a graph that is given as two arrays of node indices, one element per edge."""

import numpy as np

from scenefold.core.arrays import BoolArray, FloatArray, IntArray


def find_components(left: IntArray, right: IntArray, node_count: int) -> IntArray:
    """Return the id of each node's connected component."""
    if not len(left):
        return np.arange(node_count)  # Saves importing SciPy, which takes 0.4 s.
    from scipy.sparse import coo_array, csgraph

    coordinates = left.astype(np.int32), right.astype(np.int32)  # Older SciPy requires int32.
    graph = coo_array((np.ones(len(left)), coordinates), (node_count, node_count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.int64)


def compute_component_medians(
    values: FloatArray, components: IntArray, component_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return the lower and upper median of `values` in each component; NaN if it has none."""
    sorted_values = np.append(values[np.lexsort((values, components))], np.nan)
    counts = np.bincount(components, minlength=component_count)
    starts = np.where(counts > 0, np.cumsum(counts) - counts, len(values))
    return sorted_values[starts + (counts - 1).clip(0) // 2], sorted_values[starts + counts // 2]


def fit_proportional_model(
    left: IntArray,
    right: IntArray,
    hits: FloatArray,
    trials: FloatArray,
    *,
    iteration_count: int,
    factor_prior_weight: float,
    rate_prior_weight: float = 0,
    prior_rate: float = 0,
    min_node_count: int = 0,
) -> tuple[FloatArray, FloatArray]:
    """Fit hits / trials = rates[left] × factors[right] by iterative proportional fitting.

    Each node's rate is smoothed towards `prior_rate`, and its factor towards 1, as if it had the
    respective prior weight in further trials. Returns the rates, NaN without data, and the factors.
    """

    def sum_by_node(nodes: IntArray, values: FloatArray) -> FloatArray:
        return np.bincount(nodes, values, min_node_count).astype(np.float64)

    left_hits = sum_by_node(left, hits) + rate_prior_weight * prior_rate
    right_hits = sum_by_node(right, hits) + factor_prior_weight
    factors = np.ones(len(right_hits))
    for _ in range(iteration_count):
        left_trials = sum_by_node(left, trials * factors[right]) + rate_prior_weight
        rates = left_hits / np.where(left_trials > 0, left_trials, np.nan)
        factors = right_hits / (sum_by_node(right, trials * rates[left]) + factor_prior_weight)
    return rates, factors


def solve_least_squares(
    left: IntArray,
    right: IntArray,
    sign: int,
    targets: FloatArray,
    weights: FloatArray,
    is_zero: BoolArray,
) -> FloatArray:
    """Return the smallest x that best fits x[left] + sign × x[right] = targets, with `weights`.

    x is 0 at the nodes in the mask `is_zero`.
    """
    if not len(left):
        return np.zeros(len(is_zero))
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import lsqr

    scale, nodes = np.sqrt(weights), np.concatenate([left, right])
    coefficients = np.concatenate([scale, sign * scale]) * ~is_zero[nodes]
    edges = np.tile(np.arange(len(left)), 2)
    matrix = csr_array((coefficients, (edges, nodes)), (len(left), len(is_zero)))
    return np.asarray(lsqr(matrix, scale * targets, atol=1e-8, btol=1e-8)[0])
