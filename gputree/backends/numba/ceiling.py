"""A bound on the score of every cut within a range of codes. See docs/architecture.md."""

from math import sqrt
from typing import Any

import numpy as np

from gputree.backends.numba.compiling import inline
from gputree.backends.numba.entries import Data, is_counted, is_regression, n_terms
from gputree.backends.numba.score import Left, log2, term_of, xlog2x
from gputree.backends.records import ENTROPY, NO_CUT, WEIGHT_UNIT

_LOG2_E = 1.4426950408889634


@inline
def _squared(part: int, total: int, left: int, weight: int) -> float:
    right = float(weight - left)
    deviation = part * right - (total - part) * float(left)
    return deviation * deviation / max(left * right, 1.0)


@inline
def _divergence(part: int, expected: float) -> float:
    logarithm = log2(part / expected) if part else 0.0
    return part * logarithm + (expected - part) * _LOG2_E


@inline
def _corner(data: Data, node: Any, part: int, total: int, left: int) -> float:
    """Return one class's term of the gain. Of two classes, return the whole gain."""
    right, rest = node.weight - left, total - part
    if data.criterion != ENTROPY:
        return _squared(part, total, left, node.weight) * (2.0 if n_terms(data) == 2 else 1.0)
    if n_terms(data) == 2:
        on_left = xlog2x(data, left) - xlog2x(data, part) - xlog2x(data, left - part)
        on_right = xlog2x(data, right) - xlog2x(data, rest) - xlog2x(data, right - rest)
        return node.entropy - on_left - on_right
    share = total / node.weight
    unit = 1.0 if is_counted(data) else WEIGHT_UNIT
    return (_divergence(part, left * share) + _divergence(rest, right * share)) * unit


@inline
def ceiling(data: Data, node: Any, totals: np.ndarray, before: Left, after: Left) -> float:
    low, high, weight = before.weight, after.weight, node.weight
    if (
        min(after.rows, node.size - before.rows) < data.min_rows
        or min(high, weight - low) < node.min_weight
    ):
        return NO_CUT - 1.0
    gain = 0.0
    if is_regression(data):
        start, end, rows = term_of(before, 0), term_of(after, 0), after.rows - before.rows
        ends = max(_squared(start, totals[0], low, weight), _squared(end, totals[0], high, weight))
        amount, inside = float(end - start), float(high - low)
        square = term_of(after, 1) - term_of(before, 1)
        spread = square * (1 + 2.0**-48) + 2.0 * rows - amount * amount / inside
        norm = sqrt(max(spread, 0.0)) + sqrt(rows)
        reach = sqrt(low * float(weight - high)) + sqrt(high * float(weight - low))
        gain = (sqrt(ends) + norm * sqrt(inside) * weight / reach) ** 2
    else:
        for k in range(1 if n_terms(data) == 2 else n_terms(data)):
            if totals[k]:
                start, end = term_of(before, k), term_of(after, k)
                gain += max(
                    _corner(data, node, start, totals[k], low),
                    _corner(data, node, start, totals[k], high - (end - start)),
                    _corner(data, node, end, totals[k], low + (end - start)),
                    _corner(data, node, end, totals[k], high),
                )
    return gain * node.factor + node.slack
