"""What all criteria for classification share."""

from collections.abc import Callable

from gputree.backends.numba.annotations import Int64s, Node
from gputree.backends.numba.compiler import inline, signed
from gputree.backends.numba.criterion import Ceiling, CompiledObjective
from gputree.backends.numba.layouts import Addend, Layout, count_terms, has_two_classes
from gputree.backends.numba.left_sums import LeftSums, left_stat

#: One class's part of a cut's gain. It takes the class's weight on the left and in the node, and
#: then all classes' weight on the left and in the node. Either side may be empty.
ClassGain = Callable[[int, int, int, int], float]


@inline
def addends(layout: Layout, node: Node, target: int, weight: float) -> Addend:
    """An entry adds its weight to its class. The layouts of classes rely on that."""
    return Addend(signed(target), int(weight), 0, int(weight))


def best_corners(class_gain: ClassGain, *, symmetric: bool = False) -> Ceiling:
    """Return a `ceiling` for a gain that is a sum of one convex function for each class.

    It sums each class's best of four corners, as `numpy/criteria/classes.py` explains. Two classes
    have the same corners, so they get the best of their summed gains, which is tighter. If their
    parts of a gain are always equal, say `symmetric`, and only one is computed.
    """

    @inline
    def gain_at(
        layout: Layout, class_left: int, total: int, left_weight: int, node_weight: int
    ) -> float:
        gain = class_gain(class_left, total, left_weight, node_weight)
        if not has_two_classes(layout):
            return gain
        if symmetric:
            return 2.0 * gain
        other_left = left_weight - class_left
        return gain + class_gain(other_left, node_weight - total, left_weight, node_weight)

    @inline
    def ceiling(
        objective: CompiledObjective, node: Node, totals: Int64s, before: LeftSums, after: LeftSums
    ) -> float:
        layout = objective.layout
        gain = 0.0
        for term in range(1 if has_two_classes(layout) else count_terms(layout)):
            total = totals[term]
            if not total:
                continue
            class_before = left_stat(before, term)
            class_after = left_stat(after, term)
            class_inside = class_after - class_before
            gain += max(  # None of the range goes left, only the others, only this class, or all.
                gain_at(layout, class_before, total, before.weight, node.weight),
                gain_at(layout, class_before, total, after.weight - class_inside, node.weight),
                gain_at(layout, class_after, total, before.weight + class_inside, node.weight),
                gain_at(layout, class_after, total, after.weight, node.weight),
            )
        return gain

    return ceiling
