"""Squared error: the weighted variance of a numeric target."""

from collections.abc import Iterable

import numpy as np

from gputree.backends.criterion import Addend, Criterion, Impurity, NodeFields, Objective, Terms
from gputree.backends.numpy.criteria.deviation import deviation_gain, term_gain
from gputree.backends.records import NodeSums

#: The statistics: the weighted sums of the target and of its square.
_SUM = 0
_SUM_OF_SQUARES = 1
#: Widens a sum of squares, to cover the float64 rounding in a variance that is taken from it.
_WIDENING = 1 + 2.0**-48


class SquaredError(Criterion):
    """A leaf predicts the mean. Squares are summed for the impurity and for the ceiling."""

    name = "squared_error"

    def addends(
        self, node: NodeFields, targets: np.ndarray, weights: np.ndarray | int
    ) -> list[Addend]:
        weighted = weights * targets
        return [
            (_SUM, np.rint(weighted).astype(np.int64)),
            (_SUM_OF_SQUARES, np.rint(weighted * targets).astype(np.int64)),
        ]

    def leaf_values(self, objective: Objective, nodes: np.ndarray, sums: NodeSums) -> np.ndarray:
        weight = objective.weight(sums.totals.T).astype(np.float64)
        quantised_mean = sums.totals[:, _SUM] / weight
        mean = nodes["target_centre"] + quantised_mean / nodes["target_scale"]
        lowest, highest = sums.target_range.T + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        return np.clip(mean, lowest, highest)[:, None]

    def impurity(self, objective: Objective, nodes: np.ndarray, sums: NodeSums) -> Impurity:
        weight = objective.weight(sums.totals.T).astype(np.float64)
        mean = sums.totals[:, _SUM] / weight
        variance = np.maximum(sums.totals[:, _SUM_OF_SQUARES] / weight - mean * mean, 0.0)
        lowest, highest = sums.target_range.T
        variance[lowest == highest] = 0.0
        return Impurity(variance, variance * weight)

    def gain(
        self,
        objective: Objective,
        node: NodeFields,
        left_weight: np.ndarray,
        terms: Iterable[Terms],
    ) -> np.ndarray:
        return deviation_gain(node.weight, left_weight, terms)

    def gain_scale(self, node_weight: np.ndarray) -> np.ndarray | float:
        return node_weight

    def ceiling(
        self,
        objective: Objective,
        node: NodeFields,
        totals: np.ndarray,
        before: np.ndarray,
        after: np.ndarray,
    ) -> np.ndarray:
        """Take the better of the range's two ends, and add what its own variance could bring.

        docs/architecture.md derives this, by the Cauchy-Schwarz inequality.
        """
        weight_before = objective.weight(before)
        weight_after = objective.weight(after)
        gain_at_ends = np.maximum(
            term_gain(before[_SUM], totals[_SUM], weight_before, node.weight),
            term_gain(after[_SUM], totals[_SUM], weight_after, node.weight),
        )

        inner_sum, inner_squares, inner_weight, inner_rows = (after - before).astype(np.float64)
        # Each entry's addends were rounded, which `inner_rows` allows for in both lines.
        squares = inner_squares * _WIDENING + 2.0 * inner_rows
        squared_errors = squares - inner_sum * inner_sum / np.maximum(inner_weight, 1.0)
        spread = np.sqrt(np.maximum(squared_errors, 0.0)) + np.sqrt(inner_rows)

        balance = np.sqrt(weight_before * (node.weight - weight_after).astype(np.float64))
        balance += np.sqrt(weight_after * (node.weight - weight_before).astype(np.float64))
        swing = spread * np.sqrt(inner_weight) * node.weight / np.maximum(balance, 1.0)
        return (np.sqrt(gain_at_ends) + swing) ** 2


SQUARED_ERROR = SquaredError()
