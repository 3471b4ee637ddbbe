"""Entropy, in bits: the sum over classes of `-p log2(p)`.

Logarithms are dear, so this criterion declares every way to rule a cut out without them.
"""

from collections.abc import Callable

from gputree.backends.numba.annotations import Int64s, Node
from gputree.backends.numba.arithmetic import log2, xlog2x, xlog2x_unit
from gputree.backends.numba.compiler import inline
from gputree.backends.numba.criteria.classes import ClassGain, addends, best_corners
from gputree.backends.numba.criterion import Ceiling, CompiledCriterion, CompiledObjective
from gputree.backends.numba.layouts import count_terms
from gputree.backends.numba.left_sums import LeftSums, left_stat

_LOG2_E = 1.4426950408889634
#: Stands in for an expected weight of 0, which only a weight of 0 can meet.
_TINY = 1e-300


@inline
def _loss_unit(objective: CompiledObjective) -> float:
    return xlog2x_unit(objective.layout)


@inline
def _loss(objective: CompiledObjective, side: LeftSums) -> float:
    layout = objective.layout
    of_classes = 0.0
    for term in range(count_terms(layout)):
        of_classes += xlog2x(layout, left_stat(side, term))
    return xlog2x(layout, side.weight) - of_classes


@inline
def _gain(
    objective: CompiledObjective, node: Node, totals: Int64s, n_terms: int, left: LeftSums
) -> float:
    layout = objective.layout
    of_left_classes = 0.0
    of_right_classes = 0.0
    for term in range(n_terms):
        class_left = left_stat(left, term)
        of_left_classes += xlog2x(layout, class_left)
        of_right_classes += xlog2x(layout, totals[term] - class_left)
    left_loss = xlog2x(layout, left.weight) - of_left_classes
    right_loss = xlog2x(layout, node.weight - left.weight) - of_right_classes
    return node.loss - (left_loss + right_loss)


@inline
def _divergence(weight: int, expected: float) -> float:
    """Return `x log(x / m) - x + m` in bits, which is convex and never negative."""
    logarithm = log2(weight / expected) if weight else 0.0
    return weight * logarithm + (expected - weight) * _LOG2_E


@inline
def _rough_divergence(weight: int, expected: float) -> float:
    """Return at least `_divergence`, without a logarithm. It is close where gains are small."""
    excess = weight - expected
    return excess * excess / max(expected + min(weight, expected), _TINY) * _LOG2_E


def _class_gain_by(divergence: Callable[[int, float], float]) -> ClassGain:
    """Return how far a class's weight on each side diverges from its share of the node."""

    @inline
    def class_gain(class_left: int, total: int, left_weight: int, node_weight: int) -> float:
        share = total / node_weight
        on_left = divergence(class_left, left_weight * share)
        on_right = divergence(total - class_left, (node_weight - left_weight) * share)
        return on_left + on_right

    return class_gain


_class_gain = _class_gain_by(_divergence)
_rough_class_gain = _class_gain_by(_rough_divergence)


def _ceiling_by(class_gain: ClassGain) -> Ceiling:
    """Return the best corners, in the unit that `_gain` has."""
    corners = best_corners(class_gain)

    @inline
    def ceiling(
        objective: CompiledObjective, node: Node, totals: Int64s, before: LeftSums, after: LeftSums
    ) -> float:
        return corners(objective, node, totals, before, after) * xlog2x_unit(objective.layout)

    return ceiling


@inline
def _rough_gain(
    objective: CompiledObjective, node: Node, totals: Int64s, n_terms: int, left: LeftSums
) -> float:
    gain = 0.0
    for term in range(n_terms):
        gain += _rough_class_gain(left_stat(left, term), totals[term], left.weight, node.weight)
    return gain * xlog2x_unit(objective.layout)


@inline
def _screen_factor(objective: CompiledObjective, node: Node, totals: Int64s) -> float:
    """The gain in nats is at most Pearson's chi-squared, which is a multiple of the screen."""
    class_product = max(float(totals[0]) * float(totals[1]), 1.0)  # It is 0 in a pure node.
    to_chi_squared = node.weight / class_product
    return to_chi_squared * _LOG2_E * xlog2x_unit(objective.layout)


CRITERION = CompiledCriterion(
    addends=addends,
    gain=_gain,
    ceiling=_ceiling_by(_class_gain),
    loss=_loss,
    loss_unit=_loss_unit,
    rough_gain=_rough_gain,
    rough_ceiling=_ceiling_by(_rough_class_gain),
    screen_factor=_screen_factor,
)
