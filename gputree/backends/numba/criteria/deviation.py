"""The gain of Gini and of squared error, which `numpy/criteria/deviation.py` explains."""

from gputree.backends.numba.annotations import Int64s, Node
from gputree.backends.numba.compiler import inline
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.layouts import count_terms
from gputree.backends.numba.left_sums import LeftSums, left_stat


@inline
def deviation_gain(
    objective: CompiledObjective, node: Node, totals: Int64s, n_terms: int, left: LeftSums
) -> float:
    """Return the gain of a cut, over all terms."""
    left_weight = float(left.weight)
    right_weight = float(node.weight - left.weight)
    squares = 0.0
    for term in range(n_terms):
        left_sum = left_stat(left, term)
        deviation = left_sum * right_weight - (totals[term] - left_sum) * left_weight
        squares += deviation * deviation
    return squares / (left_weight * right_weight)


@inline
def deviation_gain_scale(objective: CompiledObjective, node_weight: float) -> float:
    return node_weight


@inline
def term_gain(left_sum: int, total: int, left_weight: int, node_weight: int) -> float:
    """Return one term's part of that gain, for ceilings."""
    right_weight = float(node_weight - left_weight)
    deviation = left_sum * right_weight - (total - left_sum) * float(left_weight)
    return deviation * deviation / max(left_weight * right_weight, 1.0)


@inline
def deviation_screen_factor(objective: CompiledObjective, node: Node, totals: Int64s) -> float:
    """The screen is this very gain: of one term, or of two that have equal parts."""
    return float(count_terms(objective.layout))
