"""Gini impurity: the sum over classes of `p (1 - p)`."""

from collections.abc import Iterable

import numpy as np

from gputree.backends.criterion import Impurity, NodeFields, Objective, Terms
from gputree.backends.numpy.arithmetic import sum_in_order
from gputree.backends.numpy.criteria.classes import ClassCriterion, best_corners
from gputree.backends.numpy.criteria.deviation import deviation_gain, term_gain
from gputree.backends.records import NodeSums


class Gini(ClassCriterion):
    """Each class's `p (1 - p)` is the variance of its indicator, so the gain is a deviation's."""

    name = "gini"

    def loss(self, objective: Objective, sums: np.ndarray) -> np.ndarray:
        classes = sums[: objective.n_classes]
        weight = objective.weight(sums)
        products = classes * (weight - classes).astype(np.float64)
        return sum_in_order(products) / np.maximum(weight, 1)

    def impurity(self, objective: Objective, nodes: np.ndarray, sums: NodeSums) -> Impurity:
        """Work from the shares, which rounds differently from `loss` and is what trees record."""
        classes = sums.totals.T[: objective.n_classes]
        weight = objective.weight(sums.totals.T)
        float_weight = weight.astype(np.float64)
        mean = sum_in_order((classes / float_weight) * ((weight - classes) / float_weight))
        return Impurity(mean, mean * float_weight)

    def gain(
        self,
        objective: Objective,
        node: NodeFields,
        left_weight: np.ndarray,
        terms: Iterable[Terms],
    ) -> np.ndarray:
        return deviation_gain(node.weight, left_weight, terms)

    def gain_scale(self, node_weight: np.ndarray) -> np.ndarray:
        return node_weight

    def ceiling(
        self,
        objective: Objective,
        node: NodeFields,
        totals: np.ndarray,
        before: np.ndarray,
        after: np.ndarray,
    ) -> np.ndarray:
        if objective.n_classes == 2:  # Both classes have the same part of the gain.
            return 2.0 * best_corners(term_gain, objective, node.weight, totals, before, after, 1)
        return best_corners(term_gain, objective, node.weight, totals, before, after)


GINI = Gini()
