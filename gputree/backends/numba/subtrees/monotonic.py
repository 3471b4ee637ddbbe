"""Keeps each node's value within its range, as `grow/monotonic.py` does."""

from gputree.backends.numba.annotations import Float64s, Node
from gputree.backends.numba.compiler import inline


@inline
def within_range(node: Node, value: float) -> float:
    return min(max(value, node.lowest_value), node.highest_value)


@inline
def part_range(left: Node, right: Node, direction: int, middle: float) -> None:
    """Narrow the range that two children have from their parent."""
    lower, higher = (left, right) if direction > 0 else (right, left)
    lower.highest_value = middle
    higher.lowest_value = middle


@inline
def keep_in_range(node: Node, values: Float64s) -> None:
    last = len(values) - 1
    clipped = within_range(node, values[last])
    if clipped != values[last]:
        values[0] = 1 - clipped
        values[last] = clipped
