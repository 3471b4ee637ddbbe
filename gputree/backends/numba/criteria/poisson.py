"""Half the Poisson deviance, which `numpy/criteria/poisson.py` explains."""

from collections.abc import Callable
from math import sqrt

import numpy as np

from gputree.backends.criterion import FORBIDDEN
from gputree.backends.numba.annotations import Int64s, Node
from gputree.backends.numba.arithmetic import log2
from gputree.backends.numba.compiler import inline
from gputree.backends.numba.criteria.squared_error import mean_value
from gputree.backends.numba.criterion import Ceiling, CompiledCriterion, CompiledObjective
from gputree.backends.numba.layouts import Addend, Layout
from gputree.backends.numba.left_sums import LeftSums, left_stat
from gputree.backends.numpy.arithmetic import ATANH_SERIES
from gputree.backends.numpy.criteria.poisson import (
    LEAST_CENTRE,
    LN2,
    ROUNDING_PER_ENTRY,
    SERIES_LIMIT,
    WIDENING,
    ZERO_MEAN,
)

#: The statistics: the weighted sums of the target, and of its deviance from the centre.
_SUM = 0
_DEVIANCE = 1
_SERIES = ATANH_SERIES[:-1]

#: `(node, total, mean)`: what a part of a node gains, for each unit of its weight.
_PartGain = Callable[[Node, int, float], float]


@inline
def _curvature(excess: float) -> float:
    if abs(excess) < SERIES_LIMIT:
        inverse = 1.0 / (2.0 + excess)
        s = excess * inverse
        square = s * s
        series = 0.0
        for coefficient in _SERIES:
            series = series * square + coefficient
        return inverse + 2.0 * (1.0 + excess) * s * series * inverse * inverse
    if excess <= -1.0:
        return 1.0
    ratio = 1.0 + excess
    return (ratio * log2(ratio) * LN2 - excess) / (excess * excess)


@inline
def _rough_curvature(excess: float) -> float:
    """Return at least `_curvature`, without a logarithm. It is close where gains are small."""
    return 1.0 / (2.0 + min(max(excess, -1.0), 0.0))


@inline
def _centre(node: Node) -> float:
    return max(node.target_centre * node.target_scale, LEAST_CENTRE)


@inline
def _loss_scale(objective: CompiledObjective, node: Node) -> float:
    return _centre(node)


@inline
def _deviance(quantised: float, centre: float) -> float:
    return quantised * quantised * _curvature(quantised / centre)


@inline
def _mean_from_zero(node: Node, total: int) -> float:
    centre = _centre(node)
    return max(centre + total / node.weight, centre * ZERO_MEAN)


def _part_gain_by(curvature: Callable[[float], float]) -> _PartGain:
    @inline
    def part_gain(node: Node, total: int, mean: float) -> float:
        from_zero = _mean_from_zero(node, total)
        excess = mean - total / node.weight
        return excess * excess * curvature(excess / from_zero) * (_centre(node) / from_zero)

    return part_gain


_part_gain = _part_gain_by(_curvature)
_rough_part_gain = _part_gain_by(_rough_curvature)


@inline
def _addends(layout: Layout, node: Node, target: float, weight: float) -> Addend:
    centre = _centre(node)
    weighted = weight * target
    amount = np.floor(weighted) if target == -centre else np.rint(weighted)
    deviance = np.rint(weight * _deviance(target, centre))
    return Addend(_SUM, int(amount), int(deviance), int(weight))


@inline
def _impurity(
    objective: CompiledObjective, node: Node, whole: LeftSums, is_pure: bool
) -> tuple[float, float]:
    if is_pure:
        return 0.0, 0.0
    weight = float(whole.weight)
    of_mean = _deviance(left_stat(whole, _SUM) / weight, _centre(node))
    deviance = max(left_stat(whole, _DEVIANCE) / weight - of_mean, 0.0)
    return deviance, deviance * weight


@inline
def _gain(
    objective: CompiledObjective, node: Node, totals: Int64s, n_terms: int, left: LeftSums
) -> float:
    total = totals[_SUM]
    left_sum = left_stat(left, _SUM)
    right_weight = node.weight - left.weight
    left_mean = left_sum / left.weight
    right_mean = (total - left_sum) / right_weight
    centre = _centre(node)
    if centre + min(left_mean, right_mean) <= centre * ZERO_MEAN:
        return FORBIDDEN
    left_gain = left.weight * _part_gain(node, total, left_mean)
    return left_gain + right_weight * _part_gain(node, total, right_mean)


def _ceiling_by(part_gain: _PartGain) -> Ceiling:
    @inline
    def side_gain(node: Node, total: int, side_sum: float, weight: int) -> float:
        return weight * part_gain(node, total, side_sum / max(weight, 1))

    @inline
    def ceiling(
        objective: CompiledObjective, node: Node, totals: Int64s, before: LeftSums, after: LeftSums
    ) -> float:
        centre = _centre(node)
        total = totals[_SUM]
        sum_before = left_stat(before, _SUM)
        sum_after = left_stat(after, _SUM)
        inner_sum = float(sum_after - sum_before)
        inner_weight = after.weight - before.weight
        inner_rows = after.rows - before.rows
        inner_deviance = left_stat(after, _DEVIANCE) - left_stat(before, _DEVIANCE)
        inner_loss = inner_deviance * WIDENING + ROUNDING_PER_ENTRY * inner_rows
        of_mean = inner_weight * _deviance(inner_sum / inner_weight, centre)
        inner_loss = max(inner_loss - of_mean, 0.0)
        relative_sum = inner_weight * (1.0 + ZERO_MEAN) + (inner_sum + inner_rows) / centre
        swing = sqrt(inner_loss * max(relative_sum, 0.0) / 2) + inner_rows

        weight_beyond = node.weight - after.weight
        sum_beyond = total - sum_after
        has_room_before = 0 < before.weight > (swing - sum_before) / centre
        has_room_beyond = 0 < weight_beyond > (swing - sum_beyond) / centre
        gain = 0.0
        if has_room_before and has_room_beyond:
            for left_sum, left_weight in ((sum_before, before.weight), (sum_after, after.weight)):
                right_weight = node.weight - left_weight
                for shift in (-swing, swing):
                    on_left = side_gain(node, total, left_sum + shift, left_weight)
                    on_right = side_gain(node, total, (total - left_sum) - shift, right_weight)
                    gain = max(gain, on_left + on_right)
            return gain
        for side_sum, weight in (
            (float(sum_before), before.weight),
            (inner_sum, inner_weight),
            (float(sum_beyond), weight_beyond),
        ):
            gain += side_gain(node, total, side_sum, weight)
        return gain + inner_loss

    return ceiling


@inline
def _screen_factor(objective: CompiledObjective, node: Node, totals: Int64s) -> float:
    """No curvature is above 1."""
    return _centre(node) / _mean_from_zero(node, totals[_SUM]) / node.weight


CRITERION = CompiledCriterion(
    addends=_addends,
    gain=_gain,
    ceiling=_ceiling_by(_part_gain),
    impurity=_impurity,
    leaf_values=mean_value,
    loss_scale=_loss_scale,
    rough_ceiling=_ceiling_by(_rough_part_gain),
    screen_factor=_screen_factor,
)
