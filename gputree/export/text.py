"""A tree as indented text."""

from gputree.export.details import NodeDetails
from gputree.export.fitted import Fitted
from gputree.export.labels import ROOT_LABEL, TreeLabels
from gputree.grow.settings import Algorithm

_INDENT = "|   "


def tree_text(fitted: Fitted, max_depth: int | None, details: Algorithm | None = None) -> str:
    """Return a line for each branch, down to `max_depth`.

    A branch that ends in a leaf, or is cut short, also gives its node's outcome. The root has a
    line only if nothing else has. With `details`, which is the algorithm that grew the tree, every
    node has a line with its outcome and its working.
    """
    labels = TreeLabels(fitted)
    working = None if details is None else NodeDetails(labels, details)
    lines = []
    # A stack, since a tree may be deeper than Python's limit on recursion.
    stack = [(0, 0, ROOT_LABEL)]
    while stack:
        node, depth, condition = stack.pop()
        is_split = labels.tree.is_split[node]
        is_cut_short = is_split and depth == max_depth
        is_open = is_split and not is_cut_short
        ellipsis = " ..." if is_cut_short else ""
        if working is not None:
            figures = "; ".join(working.lines(node))
            outcome = f"{labels.outcome(node)} [{figures}]{ellipsis}"
            lines.append(f"{_INDENT * depth}{condition}: {outcome}")
        elif not is_open:
            lines.append(f"{_INDENT * (depth - 1)}{condition}: {labels.outcome(node)}{ellipsis}")
        elif depth > 0:
            lines.append(_INDENT * (depth - 1) + condition)
        if is_open:
            for child, child_condition in reversed(labels.branch_conditions(node).items()):
                stack.append((child, depth + 1, child_condition))
    return "\n".join(lines)
