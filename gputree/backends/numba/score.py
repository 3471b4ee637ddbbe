"""The score of a cut: the operations of the NumPy back end, in the same order."""

from typing import Any, NamedTuple

import numpy as np

from gputree.backends.numba.compiling import at, inline, reinterpret
from gputree.backends.numba.entries import Data, is_counted
from gputree.backends.numpy.score import ATANH_SERIES, SQRT_HALF, TWO_OVER_LN2, XLOG2X
from gputree.backends.records import ENTROPY, FULL_SCORE, NO_CUT, WEIGHT_UNIT

_FRACTION_BITS, _HALF = (1 << 52) - 1, 1022 << 52


class Left(NamedTuple):
    """A cut's left side: term k is `sums[first + k] + sign * sums[missing + k]`."""

    sums: np.ndarray
    first: int
    missing: int
    sign: int
    rows: int
    weight: int


@inline
def term_of(left: Left, k: int) -> int:
    return left.sums[at(left.first + k)] + left.sign * left.sums[at(left.missing + k)]


@inline
def log2(x: float) -> float:
    bits = reinterpret(x, np.int64)
    mantissa = reinterpret(bits & _FRACTION_BITS | _HALF, np.float64)
    low = mantissa < SQRT_HALF
    mantissa = mantissa * 2.0 if low else mantissa
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square, series = s * s, 0.0
    for coefficient in ATANH_SERIES:
        series = series * square + coefficient
    return ((bits >> 52) - 1022 - low) + s * series * TWO_OVER_LN2


@inline
def xlog2x(data: Data, weight: int) -> float:
    if is_counted(data) and weight < len(XLOG2X):
        return XLOG2X[at(weight)]
    x = weight * (1.0 if is_counted(data) else WEIGHT_UNIT)
    return x * log2(x) if weight else 0.0


@inline
def admissible(data: Data, node: Any, left: Left) -> bool:
    return (min(left.rows, node.size - left.rows) >= data.min_rows) & (
        min(left.weight, node.weight - left.weight) >= node.min_weight
    )


@inline
def score(data: Data, node: Any, totals: np.ndarray, terms: int, left: Left) -> int:
    if not admissible(data, node, left):
        return NO_CUT
    weight, other = left.weight, node.weight - left.weight
    if data.criterion == ENTROPY:
        on_left, on_right = 0.0, 0.0
        for k in range(terms):
            part = term_of(left, k)
            on_left += xlog2x(data, part)
            on_right += xlog2x(data, totals[k] - part)
        gain = node.entropy - ((xlog2x(data, weight) - on_left) + (xlog2x(data, other) - on_right))
    else:
        gain = 0.0
        for k in range(terms):
            part = term_of(left, k)
            deviation = part * float(other) - (totals[k] - part) * float(weight)
            gain += deviation * deviation
        gain /= float(weight) * float(other)
    return int(min(max(gain * node.factor, 0.0), 2 * FULL_SCORE) + 0.5)


@inline
def offer(cut: Any, found: int, column: int, key: int, missing_left: int, code: int) -> None:
    """Keep the better cut: by score, then lower column, lower key, missing values to the right."""
    if found > NO_CUT and (
        found > cut.score
        or (
            found == cut.score
            and (column, key, missing_left) < (cut.column, cut.key, cut.missing_left)
        )
    ):
        cut.score, cut.column, cut.key, cut.missing_left = found, column, key, missing_left
        cut.first = cut.last = code
