"""A bound on the score of every cut within a range of codes. See docs/architecture.md."""

from math import sqrt
from typing import Any

import numpy as np

from gputree.backends.numba.compiling import inline
from gputree.backends.numba.entries import Data, has_two_classes, is_counted, is_regression, n_terms
from gputree.backends.numba.score import Left, log2, term_of
from gputree.backends.records import ENTROPY, NO_CUT, WEIGHT_UNIT

_LOG2_E = 1.4426950408889634


@inline
def _squared(part: int, total: int, left: int, weight: int) -> float:
    right = float(weight - left)
    deviation = part * right - (total - part) * float(left)
    return deviation * deviation / max(left * right, 1.0)


@inline
def has_one_term(data: Data) -> bool:
    """Whether a cut's first term and its weight decide its score."""
    return has_two_classes(data) or is_regression(data)


@inline
def gauge_of(data: Data, node: Any, totals: np.ndarray) -> float:
    """With one term, a score is at most this times `_squared`. Entropy's is chi-squared."""
    if data.criterion != ENTROPY:
        return node.factor * n_terms(data)
    unit = 1.0 if is_counted(data) else WEIGHT_UNIT
    return node.factor * _LOG2_E * unit * node.weight / (float(totals[0]) * float(totals[1]))


@inline
def may_score(
    data: Data, node: Any, gauge: float, part: int, total: int, left: int, floor: int
) -> bool:
    """Say, without a division, whether a cut could score `floor`. No is always right."""
    if not has_one_term(data):
        return True
    right = float(node.weight - left)
    deviation = part * right - (total - part) * float(left)
    return deviation * deviation * gauge > (floor - node.slack) * (left * right)


@inline
def may_reach(
    data: Data, node: Any, totals: np.ndarray, gauge: float, before: Left, after: Left, floor: int
) -> bool:
    """As `may_score`, for all cuts within a range."""
    if not has_two_classes(data):
        return True
    start, end, low, high = term_of(before, 0), term_of(after, 0), before.weight, after.weight
    return (
        may_score(data, node, gauge, start, totals[0], low, floor)
        | may_score(data, node, gauge, start, totals[0], high - (end - start), floor)
        | may_score(data, node, gauge, end, totals[0], low + (end - start), floor)
        | may_score(data, node, gauge, end, totals[0], high, floor)
        | (floor <= node.slack)
    )


@inline
def _divergence(part: int, expected: float, rough: bool) -> float:
    """If `rough`, return a bound that needs no logarithm, and is close where gains are small."""
    if rough:
        return (part - expected) ** 2 / max(expected + min(part, expected), 1e-300) * _LOG2_E
    logarithm = log2(part / expected) if part else 0.0
    return part * logarithm + (expected - part) * _LOG2_E


@inline
def _class_term(data: Data, node: Any, part: int, total: int, left: int, rough: bool) -> float:
    share, right = total / node.weight, node.weight - left
    both = _divergence(part, left * share, rough) + _divergence(total - part, right * share, rough)
    return both * (1.0 if is_counted(data) else WEIGHT_UNIT)


@inline
def rough_gain(data: Data, node: Any, totals: np.ndarray, left: Left) -> float:
    """Return at least the score of one cut by entropy."""
    gain = 0.0
    for k in range(n_terms(data)):
        gain += _class_term(data, node, term_of(left, k), totals[k], left.weight, True)
    return gain * node.factor


@inline
def _corner(data: Data, node: Any, part: int, total: int, left: int, rough: bool) -> float:
    """Return one class's term of the gain. Of two classes, return the whole gain."""
    if data.criterion != ENTROPY:
        return _squared(part, total, left, node.weight) * (2.0 if n_terms(data) == 2 else 1.0)
    gain = _class_term(data, node, part, total, left, rough)
    if n_terms(data) == 2:
        gain += _class_term(data, node, left - part, node.weight - total, left, rough)
    return gain


@inline
def _corners(
    data: Data, node: Any, totals: np.ndarray, before: Left, after: Left, rough: bool
) -> float:
    gain, low, high = 0.0, before.weight, after.weight
    for k in range(1 if n_terms(data) == 2 else n_terms(data)):
        if totals[k]:
            start, end = term_of(before, k), term_of(after, k)
            gain += max(
                _corner(data, node, start, totals[k], low, rough),
                _corner(data, node, start, totals[k], high - (end - start), rough),
                _corner(data, node, end, totals[k], low + (end - start), rough),
                _corner(data, node, end, totals[k], high, rough),
            )
    return gain


@inline
def ceiling(
    data: Data, node: Any, totals: np.ndarray, before: Left, after: Left, floor: int
) -> float:
    """A bound that is below `floor` may be left rough."""
    low, high, weight = before.weight, after.weight, node.weight
    if (
        min(after.rows, node.size - before.rows) < data.min_rows
        or min(high, weight - low) < node.min_weight
    ):
        return NO_CUT - 1.0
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
        gain = _corners(data, node, totals, before, after, True)
        if data.criterion == ENTROPY and gain * node.factor + node.slack >= floor:
            gain = _corners(data, node, totals, before, after, False)
    return gain * node.factor + node.slack
