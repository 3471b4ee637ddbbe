"""Entropy, in bits: the sum over classes of `-p log2(p)`."""

from collections.abc import Iterable

import numpy as np

from gputree.backends.criterion import NodeFields, Objective, Terms
from gputree.backends.numpy.arithmetic import add_in_order, sum_in_order, xlog2x, xlog2x_unit
from gputree.backends.numpy.criteria.classes import ClassCriterion, best_corners

#: Stands in for an expected weight of 0, which only a weight of 0 can meet.
_TINY = 1e-300
#: In bits.
_HALF_NAT = 0.7213475204444817


def _divergence(weight: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return `x log(x / m) - x + m` in bits, which is convex and never negative."""
    ratio = np.where(weight > 0, weight / np.maximum(expected, _TINY), 1.0)
    return (weight * np.log(ratio) - weight + expected) / np.log(2.0)


def _class_gain(
    class_left: np.ndarray, total: np.ndarray, left_weight: np.ndarray, node_weight: np.ndarray
) -> np.ndarray:
    """Return how far a class's weight on each side diverges from its share of the node."""
    share = total / node_weight
    on_left = _divergence(class_left, left_weight * share)
    on_right = _divergence(total - class_left, (node_weight - left_weight) * share)
    return on_left + on_right


class Entropy(ClassCriterion):
    """The loss of entries with the weight `w` is `w log w`, less the same for each class."""

    name = "entropy"

    def loss_unit(self, objective: Objective) -> float:
        return xlog2x_unit(objective)

    def least_noise_gain(self, objective: Objective) -> float:
        """Half a nat, however rare a class is: twice the gain is a G-test's statistic."""
        return _HALF_NAT * self.loss_unit(objective)

    def loss(self, objective: Objective, sums: np.ndarray) -> np.ndarray:
        of_classes = sum_in_order(xlog2x(objective, sums[: objective.n_classes]))
        return xlog2x(objective, objective.weight(sums)) - of_classes

    def gain(
        self,
        objective: Objective,
        node: NodeFields,
        left_weight: np.ndarray,
        terms: Iterable[Terms],
    ) -> np.ndarray:
        of_left_classes = np.zeros(left_weight.shape)
        of_right_classes = np.zeros(left_weight.shape)
        for left_sums, totals in terms:
            add_in_order(of_left_classes, xlog2x(objective, left_sums))
            add_in_order(of_right_classes, xlog2x(objective, totals - left_sums))
        left_loss = xlog2x(objective, left_weight) - of_left_classes
        right_loss = xlog2x(objective, node.weight - left_weight) - of_right_classes
        return node.loss - (left_loss + right_loss)

    def ceiling(
        self,
        objective: Objective,
        node: NodeFields,
        totals: np.ndarray,
        before: np.ndarray,
        after: np.ndarray,
    ) -> np.ndarray:
        gain = best_corners(_class_gain, objective, node.weight, totals, before, after)
        return gain * self.loss_unit(objective)


ENTROPY = Entropy()
