"""Newton steps: the gain of second-order boosting, with a penalty on the square of a leaf's value.

An entry's target is `-gradient / hessian`, and its weight the hessian. So a node's sums are `G`,
of the negative gradients, and `H`. Its value is `G / (H + l2)`, moved into the node's range if any
column is monotonic, and it is worth `G * value`. A cut gains what its sides are worth above that.

Without a penalty or a range this is squared error. So a gain is computed as that one's, corrected
by each node's *shortfall*: how much less it is worth than `G**2 / H`.
"""

from collections.abc import Iterable

import numpy as np

from gputree.backends.constants import NEWTON_ROUNDING
from gputree.backends.criterion import FORBIDDEN, NodeFields, Objective, Terms
from gputree.backends.numpy.criteria.squared_error import SquaredError
from gputree.backends.records import NodeSums


def _gradient_sum(node: NodeFields, term: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return `G`, in the node's quantisation but without its centre."""
    return term + node.target_centre * node.target_scale * weight


def _scaled_value(node: NodeFields, gradient_sum: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the value, times the node's `target_scale`."""
    step = gradient_sum / (weight + node.l2 * node.weight_scale)
    lowest = node.lowest_value * node.target_scale
    return np.minimum(np.maximum(step, lowest), node.highest_value * node.target_scale)


def _shortfall(node: NodeFields, term: np.ndarray, weight: np.ndarray) -> np.ndarray:
    weight = np.maximum(weight, 1).astype(np.float64)
    gradient_sum = _gradient_sum(node, term, weight)
    return gradient_sum * (gradient_sum / weight - _scaled_value(node, gradient_sum, weight))


def _is_constrained(node: NodeFields) -> np.ndarray:
    """Say which nodes have a penalty or a range. In the others every shortfall is 0."""
    return (node.l2 > 0) | (node.lowest_value > -np.inf) | (node.highest_value < np.inf)


class Newton(SquaredError):
    """It serves one output. A cut must gain something."""

    name = "newton"

    def leaf_values(self, objective: Objective, nodes: np.ndarray, sums: NodeSums) -> np.ndarray:
        weight = objective.weight(sums.totals.T).astype(np.float64)
        shrinkage = weight / (weight + nodes["l2"] * nodes["weight_scale"])
        return super().leaf_values(objective, nodes, sums) * shrinkage[:, None]

    def gain(
        self,
        objective: Objective,
        node: NodeFields,
        left_weight: np.ndarray,
        terms: Iterable[Terms],
    ) -> np.ndarray:
        (term,) = terms
        gain = super().gain(objective, node, left_weight, [term])
        if _is_constrained(node).any():
            (left,), (total,) = term
            of_sides = _shortfall(node, left, left_weight)
            of_sides = of_sides + _shortfall(node, total - left, node.weight - left_weight)
            gain = gain + (_shortfall(node, total, node.weight) - of_sides) * node.weight
        return np.where(gain * node.score_factor < 0.5, FORBIDDEN, gain)

    def excess_gain(self, node: NodeFields, totals: np.ndarray) -> np.ndarray:
        """A side's shortfall is negative only if the range keeps its value away from 0.

        It is then at least `-H * nearest**2 / 4`, where `nearest` is the range's end nearest to 0.
        """
        weight = node.weight.astype(np.float64)
        nearest = _scaled_value(node, np.zeros(len(weight)), weight)
        gradient_sum = _gradient_sum(node, totals[0], weight)
        rounding = gradient_sum * gradient_sum / weight * NEWTON_ROUNDING
        excess = _shortfall(node, totals[0], node.weight) + weight * nearest * nearest / 4
        return np.where(_is_constrained(node), (excess + rounding) * weight, 0.0)

    def keeps_directions(
        self,
        node: NodeFields,
        directions: np.ndarray,
        left_weight: np.ndarray,
        left_term: np.ndarray,
        total: np.ndarray,
    ) -> np.ndarray:
        """The sides' values are moved into the node's range, and need only be in order."""

        def value(term: np.ndarray, weight: np.ndarray) -> np.ndarray:
            weight = np.maximum(weight, 1).astype(np.float64)
            return _scaled_value(node, _gradient_sum(node, term, weight), weight)

        left = value(left_term, left_weight)
        right = value(total - left_term, node.weight - left_weight)
        return directions * left <= directions * right


NEWTON = Newton()
