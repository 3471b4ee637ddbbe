"""Half the Poisson deviance: the mean of `y log(y / m) - y + m`, where `m` is the mean of `y`.

That term is `(y - m)² / m` times a *curvature*, which depends only on `y / m`, and is 1/2 where
that is 1. So everything here is squared error's, times a curvature, and is as precise for targets
far from zero. A node's *centre* is its `target_centre` times its `target_scale`: a target of 0 is
quantised to minus that.
"""

from collections.abc import Iterable

import numpy as np

from gputree.backends.criterion import FORBIDDEN, Addend, Impurity, NodeFields, Objective, Terms
from gputree.backends.numpy.arithmetic import ATANH_SERIES, log2
from gputree.backends.numpy.criteria.squared_error import SquaredError
from gputree.backends.records import Array, NodeSums

#: The statistics: the weighted sums of the target, and of its deviance from the centre.
_SUM = 0
_DEVIANCE = 1

LN2 = 0.6931471805599453
#: Up to this relative excess over a mean, the series is used. Logarithms would cancel there.
SERIES_LIMIT = 0.25
#: A node whose targets are all 0 has this centre, to divide by.
LEAST_CENTRE = 2.0**-60
#: A mean below this share of the centre is 0, but for rounding.
ZERO_MEAN = 2.0**-50
# In a ceiling, a sum of deviances is widened by this factor, and by so much for each entry.
WIDENING = 1 + 2.0**-46
ROUNDING_PER_ENTRY = 64.0


def _curvature(excess: np.ndarray) -> np.ndarray:
    """Return `((1 + r) log(1 + r) - r) / r²`, which falls from 1 at `r = -1`."""
    is_small = np.abs(excess) < SERIES_LIMIT
    small = np.where(is_small, excess, 0.0)
    inverse = 1.0 / (2.0 + small)
    s = small * inverse  # The logarithm is `2 atanh(s)`.
    square = s * s
    series = np.zeros_like(s)
    for coefficient in ATANH_SERIES[:-1]:
        series = series * square + coefficient
    by_series = inverse + 2.0 * (1.0 + small) * s * series * inverse * inverse

    large = np.where(is_small, 1.0, np.maximum(excess, -1.0))
    ratio = 1.0 + large
    by_logarithm = (ratio * log2(np.where(ratio > 0, ratio, 1.0)) * LN2 - large) / (large * large)
    return np.where(is_small, by_series, by_logarithm)


def _centre(target_centre: np.ndarray, target_scale: np.ndarray) -> np.ndarray:
    return np.maximum(target_centre * target_scale, LEAST_CENTRE)


def _deviance(quantised: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Return the deviance of a quantised target from the centre."""
    return quantised * quantised * _curvature(quantised / centre)


def _part_gain(node: NodeFields, total: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return what a part of a node gains, for each unit of its weight, by having its own `mean`."""
    centre = _centre(node.target_centre, node.target_scale)
    node_mean = total / node.weight
    from_zero = np.maximum(centre + node_mean, centre * ZERO_MEAN)
    excess = mean - node_mean
    return excess * excess * _curvature(excess / from_zero) * (centre / from_zero)


class Poisson(SquaredError):
    """For counts and rates. A leaf predicts the mean, which must be positive."""

    name = "poisson"

    def check_targets(self, targets: Array) -> None:
        lowest = targets.min()
        highest = targets.max()
        if not (lowest >= 0 and highest > 0):
            raise ValueError(
                "criterion='poisson' needs y that is nowhere negative and somewhere positive, "
                f"but y runs from {lowest} to {highest}."
            )

    def addends(
        self, node: NodeFields, targets: np.ndarray, weights: np.ndarray | int
    ) -> list[Addend]:
        """A target of 0 is rounded down, so that no number of them has a positive mean."""
        centre = _centre(node.target_centre, node.target_scale)
        weighted = weights * targets
        amounts = np.where(targets == -centre, np.floor(weighted), np.rint(weighted))
        deviances = np.rint(weights * _deviance(targets, centre))
        return [(_SUM, amounts.astype(np.int64)), (_DEVIANCE, deviances.astype(np.int64))]

    def impurity(self, objective: Objective, nodes: np.ndarray, sums: NodeSums) -> Impurity:
        weight = objective.weight(sums.totals.T).astype(np.float64)
        of_mean = _deviance(sums.totals[:, _SUM] / weight, self.loss_scale(nodes))
        deviance = np.maximum(sums.totals[:, _DEVIANCE] / weight - of_mean, 0.0)
        lowest, highest = sums.target_range.T
        deviance[lowest == highest] = 0.0
        return Impurity(deviance, deviance * weight)

    def loss_scale(self, nodes: np.ndarray) -> np.ndarray:
        return _centre(nodes["target_centre"], nodes["target_scale"])

    def gain_scale(self, node_weight: np.ndarray) -> float:
        return 1.0

    def gain(
        self,
        objective: Objective,
        node: NodeFields,
        left_weight: np.ndarray,
        terms: Iterable[Terms],
    ) -> np.ndarray:
        (((left_sum,), (total,)),) = terms
        right_weight = node.weight - left_weight
        left_mean = left_sum / np.maximum(left_weight, 1)
        right_mean = (total - left_sum) / np.maximum(right_weight, 1)
        left_gain = left_weight * _part_gain(node, total, left_mean)
        right_gain = right_weight * _part_gain(node, total, right_mean)
        centre = _centre(node.target_centre, node.target_scale)
        has_zero_side = centre + np.minimum(left_mean, right_mean) <= centre * ZERO_MEAN
        return np.where(has_zero_side, FORBIDDEN, left_gain + right_gain)

    def ceiling(
        self,
        objective: Objective,
        node: NodeFields,
        totals: np.ndarray,
        before: np.ndarray,
        after: np.ndarray,
    ) -> np.ndarray:
        """Take the best corner of a parallelogram that holds all cuts within the range.

        Near a column's ends that may reach negative sums. There the range gains at most its own
        loss more than it would as a third child. docs/architecture.md derives both.
        """
        centre = _centre(node.target_centre, node.target_scale)
        total = totals[_SUM]
        inner_sum, inner_deviance, inner_weight, inner_rows = (after - before).astype(np.float64)
        inner_weight = np.maximum(inner_weight, 1.0)
        inner_mean = inner_sum / inner_weight
        inner_loss = inner_deviance * WIDENING + ROUNDING_PER_ENTRY * inner_rows
        inner_loss = np.maximum(inner_loss - inner_weight * _deviance(inner_mean, centre), 0.0)
        relative_sum = inner_weight * (1.0 + ZERO_MEAN) + (inner_sum + inner_rows) / centre
        swing = np.sqrt(inner_loss * np.maximum(relative_sum, 0.0) / 2) + inner_rows

        def side_gain(side_sum: np.ndarray, weight: np.ndarray) -> np.ndarray:
            return weight * _part_gain(node, total, side_sum / np.maximum(weight, 1))

        weight_before = objective.weight(before)
        weight_beyond = node.weight - objective.weight(after)
        sum_beyond = total - after[_SUM]
        as_third_child = side_gain(before[_SUM], weight_before) + side_gain(inner_sum, inner_weight)
        as_third_child += side_gain(sum_beyond, weight_beyond)

        corners = [
            side_gain(end[_SUM] + shift, objective.weight(end))
            + side_gain((total - end[_SUM]) - shift, node.weight - objective.weight(end))
            for end in (before, after)
            for shift in (-swing, swing)
        ]
        has_room_before = (swing - before[_SUM]) / centre < weight_before
        has_room_beyond = (swing - sum_beyond) / centre < weight_beyond
        has_corners = has_room_before & has_room_beyond & (weight_before > 0) & (weight_beyond > 0)
        return np.where(has_corners, np.max(corners, axis=0), as_third_child + inner_loss)


POISSON = Poisson()
