"""What all criteria for classification share."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from gputree.backends.criterion import Addend, Criterion, Impurity, NodeFields, Objective
from gputree.backends.records import NodeSums

#: One class's part of a cut's gain. It takes the class's weight on the left and in the node, and
#: then all classes' weight on the left and in the node.
ClassGain = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class ClassCriterion(Criterion):
    """An entry adds its weight to its class, and a leaf predicts the classes' shares.

    A subclass gives `loss`, `gain` and `ceiling`.
    """

    @abstractmethod
    def loss(self, objective: Objective, sums: np.ndarray) -> np.ndarray:
        """Return impurity times weight, in `loss_unit`, of `sums` [n_stats, n]; 0 if empty."""

    def addends(
        self, node: NodeFields, targets: np.ndarray, weights: np.ndarray | int
    ) -> list[Addend]:
        return [(targets, weights)]

    def leaf_values(self, objective: Objective, nodes: np.ndarray, sums: NodeSums) -> np.ndarray:
        weight = objective.weight(sums.totals.T).astype(np.float64)
        return sums.totals[:, : objective.n_classes] / weight[:, None]

    def impurity(self, objective: Objective, nodes: np.ndarray, sums: NodeSums) -> Impurity:
        loss = self.loss(objective, sums.totals.T)
        weight = objective.weight(sums.totals.T) * self.loss_unit(objective)
        return Impurity(np.maximum(loss / weight, 0.0), loss)


def best_corners(
    class_gain: ClassGain,
    objective: Objective,
    node_weight: np.ndarray,
    totals: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    n_classes: int | None = None,
) -> np.ndarray:
    """Return a ceiling for a gain that is a sum of one convex function for each class.

    The function's two variables are the class's weight on the left and the other classes' weight
    there. Within a range of entries they stay in a rectangle, and a convex function is greatest at
    a corner. So the ceiling is the sum of each class's best of four corners. `n_classes` limits
    that sum to the first classes.
    """
    classes = slice(n_classes or objective.n_classes)
    class_before = before[classes]
    class_after = after[classes]
    class_inside = class_after - class_before
    weight_before = objective.weight(before)
    weight_after = objective.weight(after)

    def gain_at(class_left: np.ndarray, left_weight: np.ndarray) -> np.ndarray:
        return class_gain(class_left, totals[classes], left_weight, node_weight)

    best = gain_at(class_before, weight_before)  # None of the range goes left,
    best = np.maximum(best, gain_at(class_before, weight_after - class_inside))  # only the others,
    best = np.maximum(best, gain_at(class_after, weight_before + class_inside))  # only this class,
    best = np.maximum(best, gain_at(class_after, weight_after))  # or all of it.
    return best.sum(axis=0)
