"""A tree as indented text."""

import json
import re
from collections.abc import Sequence
from fractions import Fraction
from numbers import Integral
from typing import Any

import numpy as np

from gputree.tree.model import LEAF, Tree

_PLAIN = re.compile(r"[\w.%/+-]+( [\w.%/+-]+)*")
#: Shows float32 data as it was typed: midway between 0.1 and 0.2 prints as 0.15.
_LEAST_DIGITS = 7


def _quoted(name: Any) -> str:
    """Quote a name that could be taken for a part of the rule, or would break its line."""
    text = str(name)
    if _PLAIN.fullmatch(text):
        return text
    escaped = (json.dumps(c, ensure_ascii=not c.isprintable())[1:-1] for c in text)
    return f'"{"".join(escaped)}"'


def format_threshold(threshold: float, residual: float, margin: float) -> str:
    """Return a short decimal that sends each of the node's training rows the same way."""
    if np.isinf(threshold):
        return str(threshold)
    if residual or (abs(threshold) < 2.0**64 and (2 * threshold).is_integer()):
        halves = int(2 * (Fraction(threshold) + Fraction(residual)))
        return f"{'-' * (halves < 0)}{abs(halves) // 2}{'.5' * (halves % 2)}"
    for digits in range(_LEAST_DIGITS, 17):
        if abs(float(text := f"{threshold:.{digits}g}") - threshold) <= margin / 100:
            return text
    return repr(threshold)


def _conditions(tree: Tree, node: int, name: str) -> tuple[str, str]:
    threshold = float(tree.threshold[node])
    if threshold == np.inf:
        return f"{name} is not missing", f"{name} is missing"
    number = format_threshold(threshold, float(tree.threshold_residual[node]), tree.margin[node])
    left, right = f"{name} <= {number}", f"{name} > {number}"
    if not tree.saw_missing[node]:
        return left, right
    if tree.missing_go_to_left[node]:
        return f"{left} or missing", right
    return left, f"{right} or missing"


def _answer(tree: Tree, node: int, classes: np.ndarray | None) -> str:
    value, rows = tree.value[node, 0], tree.n_node_samples[node]
    support = f"{rows:,} row{'s' * int(rows != 1)}"
    if classes is None:
        return f"{value[0]:.12g} ({support})"
    return f"{_quoted(classes[value.argmax()])} ({value.max():.1%}, {support})"


def tree_text(
    tree: Tree, names: Sequence[str] | None, classes: np.ndarray | None, max_depth: int | None
) -> str:
    """Give each branch a line. One that ends in a leaf, or is cut short, has its answer."""
    if names is None:
        names = [f"x{column}" for column in range(tree.n_features)]
    if isinstance(names, str) or len(names) != tree.n_features:
        raise ValueError(f"feature_names must be a list of {tree.n_features} names, not {names!r}.")
    if max_depth is not None and not (isinstance(max_depth, Integral) and max_depth >= 0):
        raise ValueError(f"max_depth must be None or an integer from 0 up, not {max_depth!r}.")
    names = [_quoted(name) for name in names]
    lines, stack = [], [(0, 0, "all rows")]
    while stack:
        node, depth, condition = stack.pop()
        line, leaf = "|   " * (depth - 1) + condition, tree.children_left[node] == LEAF
        if leaf or depth == max_depth:
            lines.append(f"{line}: {_answer(tree, node, classes)}{'' if leaf else ' ...'}")
            continue
        if depth:
            lines.append(line)
        left, right = _conditions(tree, node, names[tree.feature[node]])
        stack.append((tree.children_right[node], depth + 1, right))
        stack.append((tree.children_left[node], depth + 1, left))
    return "\n".join(lines)
