"""The score of a cut. The other back ends repeat these operations in this order, to the bit."""

from collections.abc import Iterable

import numpy as np

from gputree.backends.records import ENTROPY, FULL_SCORE, NO_CUT, WEIGHT_UNIT, Objective

SQRT_HALF = 0.7071067811865476
TWO_OVER_LN2 = 2.8853900817779268
#: atanh(s) / s in powers of s², highest first. Ten terms reach float64's precision.
ATANH_SERIES = tuple(1.0 / odd for odd in range(19, 0, -2))


def log2(x: np.ndarray) -> np.ndarray:
    """Return the logarithm by basic operations alone: libraries differ in the last bit."""
    mantissa, exponent = np.frexp(x)
    low = mantissa < SQRT_HALF
    mantissa = np.where(low, mantissa * 2.0, mantissa)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square, series = s * s, np.zeros_like(s)
    for coefficient in ATANH_SERIES:
        series *= square
        series += coefficient
    return (exponent - low) + s * series * TWO_OVER_LN2


def _xlog2x(x: np.ndarray) -> np.ndarray:
    return x * log2(np.where(x > 0, x, 1.0))


#: `x log x` for small counts, which are most of those met.
XLOG2X = _xlog2x(np.arange(4096.0))


def xlog2x(objective: Objective, weight: np.ndarray) -> np.ndarray:
    if not objective.counted:
        return _xlog2x(weight * WEIGHT_UNIT)
    if weight.max(initial=0) < len(XLOG2X):
        return XLOG2X.take(weight, mode="clip")
    return _xlog2x(weight.astype(np.float64))


def rows_and_weight(objective: Objective, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Read sums whose first axis is the statistic."""
    if objective.counted:
        return (rows := sums.sum(axis=0, dtype=np.int64)), rows
    return sums[-1], sums[-2]


def add_in_order(total: np.ndarray, terms: np.ndarray) -> None:
    """Add `terms` to `total` one after another; `sum` chooses its own order."""
    if total.size > len(terms):
        for term in terms:
            total += term
    else:
        terms[0] += total
        total[...] = np.cumsum(terms, axis=0)[-1]


def steps(
    objective: Objective,
    node: dict[str, np.ndarray],
    weight: np.ndarray,
    terms: Iterable[tuple[np.ndarray, np.ndarray]],
) -> np.ndarray:
    """Return the unrounded scores of cuts that have `weight` on their left.

    `terms` gives, for some classes at a time (the first axis), the sums on the left and the node's.
    Regression has one term.
    """
    other = node["weight"] - weight
    if objective.criterion == ENTROPY:
        on_left, on_right = np.zeros(weight.shape), np.zeros(weight.shape)
        for part, total in terms:
            add_in_order(on_left, xlog2x(objective, part))
            add_in_order(on_right, xlog2x(objective, total - part))
        remaining = (xlog2x(objective, weight) - on_left) + (xlog2x(objective, other) - on_right)
        gain = node["entropy"] - remaining
    else:
        left, right = weight.astype(np.float64), other.astype(np.float64)
        gain = np.zeros(weight.shape)
        for part, total in terms:
            deviation = part * right - (total - part) * left
            add_in_order(gain, deviation * deviation)
        gain /= np.maximum(left * right, 1.0)
    return gain * node["factor"]


def rounded(
    objective: Objective,
    node: dict[str, np.ndarray],
    rows: np.ndarray,
    weight: np.ndarray,
    found: np.ndarray,
) -> np.ndarray:
    score = (np.clip(found, 0.0, 2 * FULL_SCORE) + 0.5).astype(np.int64)
    admissible = (np.minimum(rows, node["size"] - rows) >= objective.min_rows) & (
        np.minimum(weight, node["weight"] - weight) >= node["min_weight"]
    )
    return np.where(admissible, score, NO_CUT)


def scores(
    objective: Objective,
    node: dict[str, np.ndarray],
    rows: np.ndarray,
    weight: np.ndarray,
    terms: Iterable[tuple[np.ndarray, np.ndarray]],
) -> np.ndarray:
    return rounded(objective, node, rows, weight, steps(objective, node, weight, terms))


def fields(nodes: np.ndarray, owners: np.ndarray) -> dict[str, np.ndarray]:
    """Return what scores and ceilings need of each cut's node."""
    names = "size", "weight", "min_weight", "factor", "entropy", "slack"
    return {name: nodes[name][owners] for name in names}
