"""A tree as indented text."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from gputree.table.printing import level_name, quoted, threshold_text
from gputree.table.schema import Column, Schema
from gputree.tree.model import Missing, Tree


def _conditions(tree: Tree, node: int, name: str, column: Column) -> list[str]:
    """Return the condition of each of the node's branches."""
    levels = [level_name(column, key) for key in tree.levels[tree.listed(node)].tolist()]
    if levels and tree.missing != Missing.ONE_SIDE:
        return [f"{name} {'is' if level == 'missing' else '='} {level}" for level in levels]
    threshold = float(tree.threshold[node])
    if threshold == np.inf:
        return [f"{name} is not missing", f"{name} is missing"]
    default = 0 if tree.missing_go_to_left[node] else 1
    if levels:
        listed = f"{{{', '.join(levels)}}}"
        sides = (
            [f"{name} = {levels[0]}", f"{name} != {levels[0]}"]
            if len(levels) == 1
            else [f"{name} in {listed}", f"{name} not in {listed}"]
        )
        sides = sides if default else sides[::-1]
    else:
        text = threshold_text(
            column, threshold, float(tree.threshold_residual[node]), float(tree.margin[node])
        )
        sides = [f"{name} <= {text}", f"{name} > {text}"]
    if tree.saw_missing[node] and tree.missing == Missing.ONE_SIDE:
        sides[default] += " or missing"
    return sides


def _answer(tree: Tree, node: int, classes: np.ndarray | None) -> str:
    value, rows = tree.value[node, 0], tree.n_node_samples[node]
    if tree.missing == Missing.SHARED:
        rows = tree.weighted_n_node_samples[node]
    support = f"{rows:,.2f}".rstrip("0").rstrip(".") + f" row{'s' * int(rows != 1)}"
    if classes is None:
        return f"{value[0]:.12g} ({support})"
    return f"{quoted(classes[value.argmax()])} ({value.max():.1%}, {support})"


def tree_text(
    tree: Tree,
    schema: Schema,
    names: Sequence[str] | None,
    classes: np.ndarray | None,
    max_depth: int | None,
) -> str:
    """Give each branch a line. One that ends in a leaf, or is cut short, has its answer."""
    if names is None:
        names = [f"x{column}" for column in range(tree.n_features)]
    if isinstance(names, str) or len(names) != tree.n_features:
        raise ValueError(f"feature_names must be a list of {tree.n_features} names, not {names!r}.")
    if max_depth is not None and not (isinstance(max_depth, Integral) and max_depth >= 0):
        raise ValueError(f"max_depth must be None or an integer from 0 up, not {max_depth!r}.")
    names = [quoted(name) for name in names]
    lines, stack = [], [(0, 0, "all rows")]
    while stack:
        node, depth, condition = stack.pop()
        line, leaf = "|   " * (depth - 1) + condition, not tree.is_split[node]
        if leaf or depth == max_depth:
            lines.append(f"{line}: {_answer(tree, node, classes)}{'' if leaf else ' ...'}")
            continue
        if depth:
            lines.append(line)
        column = tree.feature[node]
        conditions = _conditions(tree, node, names[column], schema.columns[column])
        branches = zip(tree.children(node).tolist(), conditions, strict=True)
        stack += [(child, depth + 1, text) for child, text in branches][::-1]
    return "\n".join(lines)
