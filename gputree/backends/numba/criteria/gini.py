"""Gini impurity: the sum over classes of `p (1 - p)`."""

from gputree.backends.numba.annotations import Node
from gputree.backends.numba.compiler import inline
from gputree.backends.numba.criteria.classes import addends, best_corners
from gputree.backends.numba.criteria.deviation import (
    deviation_gain,
    deviation_gain_scale,
    deviation_screen_factor,
    term_gain,
)
from gputree.backends.numba.criterion import CompiledCriterion, CompiledObjective
from gputree.backends.numba.layouts import count_terms
from gputree.backends.numba.left_sums import LeftSums, left_stat


@inline
def _loss(objective: CompiledObjective, side: LeftSums) -> float:
    products = 0.0
    for term in range(count_terms(objective.layout)):
        class_weight = left_stat(side, term)
        products += class_weight * float(side.weight - class_weight)
    return products / max(side.weight, 1)


@inline
def _impurity(
    objective: CompiledObjective, node: Node, whole: LeftSums, is_pure: bool
) -> tuple[float, float]:
    weight = float(whole.weight)
    mean = 0.0
    for term in range(count_terms(objective.layout)):
        class_weight = left_stat(whole, term)
        mean += (class_weight / weight) * ((whole.weight - class_weight) / weight)
    return mean, mean * weight


CRITERION = CompiledCriterion(
    addends=addends,
    gain=deviation_gain,
    ceiling=best_corners(term_gain, symmetric=True),
    loss=_loss,
    impurity=_impurity,
    gain_scale=deviation_gain_scale,
    screen_factor=deviation_screen_factor,
)
