"""Squared error: the weighted variance of a numeric target."""

from math import sqrt

from gputree.backends.numba.annotations import Float64s, Int64s, Node
from gputree.backends.numba.arithmetic import nearest_int
from gputree.backends.numba.compiler import inline
from gputree.backends.numba.criteria.deviation import (
    deviation_gain,
    deviation_gain_scale,
    deviation_screen_factor,
    term_gain,
)
from gputree.backends.numba.criterion import CompiledCriterion, CompiledObjective
from gputree.backends.numba.layouts import Addend, Layout
from gputree.backends.numba.left_sums import LeftSums, left_stat

#: The statistics: the weighted sums of the target and of its square.
_SUM = 0
_SUM_OF_SQUARES = 1
#: Widens a sum of squares, to cover the float64 rounding in a variance that is taken from it.
_WIDENING = 1 + 2.0**-48


@inline
def _addends(layout: Layout, node: Node, target: float, weight: float) -> Addend:
    weighted = weight * target
    return Addend(_SUM, nearest_int(weighted), nearest_int(weighted * target), nearest_int(weight))


@inline
def _impurity(
    objective: CompiledObjective, node: Node, whole: LeftSums, is_pure: bool
) -> tuple[float, float]:
    if is_pure:
        return 0.0, 0.0
    weight = float(whole.weight)
    mean = left_stat(whole, _SUM) / weight
    variance = max(left_stat(whole, _SUM_OF_SQUARES) / weight - mean * mean, 0.0)
    return variance, variance * weight


@inline
def mean_value(
    objective: CompiledObjective,
    node: Node,
    whole: LeftSums,
    lowest_target: float,
    highest_target: float,
    values: Float64s,
) -> None:
    quantised_mean = left_stat(whole, _SUM) / whole.weight
    mean = node.target_centre + quantised_mean / node.target_scale
    values[0] = min(max(mean, lowest_target), highest_target) + 0.0  # Never -0.0.


@inline
def _ceiling(
    objective: CompiledObjective, node: Node, totals: Int64s, before: LeftSums, after: LeftSums
) -> float:
    """Take the better of the range's two ends, and add what its own variance could bring.

    docs/architecture.md derives this, by the Cauchy-Schwarz inequality.
    """
    sum_before = left_stat(before, _SUM)
    sum_after = left_stat(after, _SUM)
    gain_at_ends = max(
        term_gain(sum_before, totals[_SUM], before.weight, node.weight),
        term_gain(sum_after, totals[_SUM], after.weight, node.weight),
    )

    inner_sum = float(sum_after - sum_before)
    inner_squares = left_stat(after, _SUM_OF_SQUARES) - left_stat(before, _SUM_OF_SQUARES)
    inner_weight = float(after.weight - before.weight)
    inner_rows = after.rows - before.rows
    # Each entry's addends were rounded, which `inner_rows` allows for in both lines.
    squares = inner_squares * _WIDENING + 2.0 * inner_rows
    squared_errors = squares - inner_sum * inner_sum / inner_weight
    spread = sqrt(max(squared_errors, 0.0)) + sqrt(inner_rows)

    balance = sqrt(before.weight * float(node.weight - after.weight))
    balance += sqrt(after.weight * float(node.weight - before.weight))
    swing = spread * sqrt(inner_weight) * node.weight / balance
    return (sqrt(gain_at_ends) + swing) ** 2


CRITERION = CompiledCriterion(
    addends=_addends,
    gain=deviation_gain,
    ceiling=_ceiling,
    impurity=_impurity,
    leaf_values=mean_value,
    gain_scale=deviation_gain_scale,
    screen_factor=deviation_screen_factor,
)
