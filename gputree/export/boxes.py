"""The boxes of a picture of a tree: which nodes are shown, and what stands for the others."""

import heapq
from functools import cache
from math import inf
from typing import NamedTuple

import numpy as np

from gputree.export.labels import ROOT_LABEL, TreeLabels, format_count
from gputree.tree.tree import Tree

#: A split opens with this many branches. More follow one by one, as their weight earns it.
_FIRST_BRANCHES = 4


class Box(NamedTuple):
    """A node that is shown, or a *remainder*, which stands for a split's hidden branches."""

    node: int | None  #: None for a remainder
    parent: int | None  #: the index of the parent's box; None for the root
    depth: int
    condition: str
    hidden_note: str = ""  #: says how many leaves are cut off here, if any are


def visible_boxes(labels: TreeLabels, max_depth: int | None, max_leaves: int | None) -> list[Box]:
    """Return the boxes down to `max_depth`, in depth-first order.

    At most `max_leaves` of them have no box below them.
    """
    tree = labels.tree
    shown_children = _choose_children(tree, max_depth, max_leaves)
    n_leaves_before = np.append(0, np.cumsum(~tree.is_split))
    n_leaves_below = n_leaves_before[tree.subtree_end] - n_leaves_before[:-1]

    def hidden_note(nodes: list[int]) -> str:
        leaves = format_count(n_leaves_below[nodes].sum(), "leaf", "leaves")
        return f"{leaves} not shown"

    def child_boxes(split: int, parent: int, depth: int) -> list[Box]:
        conditions = labels.branch_conditions(split)
        shown = set(shown_children[split])
        hidden = [child for child in conditions if child not in shown]
        children = [Box(child, parent, depth, conditions[child]) for child in sorted(shown)]
        if hidden:
            rows = labels.format_support(hidden)
            summary = f"{len(hidden):,} more branches, {rows}"
            children.append(Box(None, parent, depth, summary, hidden_note(hidden)))
        return children

    boxes: list[Box] = []
    stack = [Box(node=0, parent=None, depth=0, condition=ROOT_LABEL)]
    while stack:
        box = stack.pop()
        if box.node in shown_children:
            children = child_boxes(box.node, parent=len(boxes), depth=box.depth + 1)
            stack.extend(reversed(children))
        elif box.node is not None and tree.is_split[box.node]:
            box = box._replace(hidden_note=hidden_note([box.node]))
        boxes.append(box)
    return boxes


def _choose_children(
    tree: Tree, max_depth: int | None, max_leaves: int | None
) -> dict[int, list[int]]:
    """Return the children to show of each split that shows any.

    The picture grows from the root. Each step expands the heaviest box that hides something,
    which is either a closed split or a remainder, until there are `max_leaves` boxes at the ends.
    """
    weights = tree.weighted_n_node_samples

    @cache
    def children_by_weight(split: int) -> list[int]:
        return sorted(tree.children(split).tolist(), key=lambda child: -weights[child])

    shown_children: dict[int, list[int]] = {}
    n_spare_leaves = (max_leaves or tree.n_leaves) - 1
    # Pairs of a negated weight and the node to expand, so that the heaviest comes first.
    heap = [(-inf, 0)]
    while heap and n_spare_leaves:
        _, node = heapq.heappop(heap)
        if not tree.is_split[node] or tree.depth[node] == max_depth:
            continue
        shown = shown_children.setdefault(node, [])
        hidden = children_by_weight(node)[len(shown) :]
        n_wanted = 1 if shown else _FIRST_BRANCHES
        # The hidden children already have one box between them, so the last one costs nothing.
        n_added = min(n_wanted, n_spare_leaves, len(hidden) - 1)
        n_spare_leaves -= n_added
        if n_added == len(hidden) - 1:
            revealed = hidden
        else:
            revealed = hidden[:n_added]
            # The remainder takes its turn by the weight of its heaviest branch.
            heapq.heappush(heap, (-weights[hidden[n_added]], node))
        for child in revealed:
            shown.append(child)
            heapq.heappush(heap, (-weights[child], child))
    return shown_children
