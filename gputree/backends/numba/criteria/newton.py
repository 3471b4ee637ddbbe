"""Newton steps, which `numpy/criteria/newton.py` explains."""

from dataclasses import replace

import numpy as np

from gputree.backends.constants import NEWTON_ROUNDING
from gputree.backends.criterion import FORBIDDEN
from gputree.backends.numba.annotations import Float64s, Int64s, Node
from gputree.backends.numba.compiler import inline
from gputree.backends.numba.criteria import squared_error
from gputree.backends.numba.criteria.deviation import deviation_gain
from gputree.backends.numba.criteria.squared_error import mean_value
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.left_sums import LeftSums, left_stat


@inline
def _gradient_sum(node: Node, term: int, weight: float) -> float:
    return term + node.target_centre * node.target_scale * weight


@inline
def _scaled_value(node: Node, gradient_sum: float, weight: float) -> float:
    step = gradient_sum / (weight + node.l2 * node.weight_scale)
    lowest = node.lowest_value * node.target_scale
    return min(max(step, lowest), node.highest_value * node.target_scale)


@inline
def _shortfall(node: Node, term: int, weight: float) -> float:
    gradient_sum = _gradient_sum(node, term, weight)
    return gradient_sum * (gradient_sum / weight - _scaled_value(node, gradient_sum, weight))


@inline
def _is_constrained(node: Node) -> bool:
    return node.l2 > 0 or node.lowest_value > -np.inf or node.highest_value < np.inf


@inline
def _leaf_values(
    objective: CompiledObjective,
    node: Node,
    whole: LeftSums,
    lowest_target: float,
    highest_target: float,
    values: Float64s,
) -> None:
    mean_value(objective, node, whole, lowest_target, highest_target, values)
    values[0] *= whole.weight / (whole.weight + node.l2 * node.weight_scale)


@inline
def _gain(
    objective: CompiledObjective, node: Node, totals: Int64s, n_terms: int, left: LeftSums
) -> float:
    gain = deviation_gain(objective, node, totals, n_terms, left)
    if _is_constrained(node):
        left_term = left_stat(left, 0)
        of_sides = _shortfall(node, left_term, float(left.weight))
        of_sides += _shortfall(node, totals[0] - left_term, float(node.weight - left.weight))
        gain += (_shortfall(node, totals[0], float(node.weight)) - of_sides) * node.weight
    return FORBIDDEN if gain * node.score_factor < 0.5 else gain


@inline
def _excess_gain(objective: CompiledObjective, node: Node, totals: Int64s) -> float:
    if not _is_constrained(node):
        return 0.0
    weight = float(node.weight)
    nearest = _scaled_value(node, 0.0, weight)
    gradient_sum = _gradient_sum(node, totals[0], weight)
    rounding = gradient_sum * gradient_sum / weight * NEWTON_ROUNDING
    excess = _shortfall(node, totals[0], weight) + weight * nearest * nearest / 4
    return (excess + rounding) * weight


@inline
def _keeps_direction(
    objective: CompiledObjective,
    node: Node,
    direction: int,
    left_weight: int,
    left_term: int,
    total: int,
) -> bool:
    weight = float(left_weight)
    left = _scaled_value(node, _gradient_sum(node, left_term, weight), weight)
    weight = float(node.weight - left_weight)
    right = _scaled_value(node, _gradient_sum(node, total - left_term, weight), weight)
    return direction * left <= direction * right


CRITERION = replace(
    squared_error.CRITERION,
    gain=_gain,
    leaf_values=_leaf_values,
    excess_gain=_excess_gain,
    keeps_direction=_keeps_direction,
)
