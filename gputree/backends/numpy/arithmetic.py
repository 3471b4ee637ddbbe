"""Logarithms, powers and sums that come out the same, to the bit, on every back end."""

from math import factorial

import numpy as np

from gputree.backends.arrays import namespace
from gputree.backends.criterion import Objective
from gputree.backends.records import WEIGHT_UNIT, Array
from gputree.backends.records.boosting import MAX_EXPONENT

SQRT_HALF = 0.7071067811865476
TWO_OVER_LN2 = 2.8853900817779268
#: atanh(s) / s in powers of s², highest first. Ten terms reach float64's precision.
ATANH_SERIES = tuple(1.0 / odd for odd in range(19, 0, -2))

LN2 = 0.6931471805599453
ONE_OVER_LN2 = 1.4426950408889634
#: ln 2 in two parts. The first ends in zeros, so its product with a small integer is exact.
LN2_HIGH = 0.6931471803691238
LN2_LOW = 1.9082149292705877e-10
#: exp(r) in powers of r, highest first. These reach float64's precision for |r| up to ln(2) / 2.
EXP_SERIES = tuple(1.0 / factorial(power) for power in range(13, -1, -1))
#: Adding this rounds a small number to an integer, which then stands in the sum's lowest bits.
ROUNDER = 1.5 * 2.0**52
#: A float64 has this many bits of fraction, below those of its exponent,
FRACTION_BITS = 52
#: which is stored with this added.
EXPONENT_BIAS = 1023


def log2(x: Array) -> Array:
    """Return the logarithm by basic operations alone: libraries differ in the last bit."""
    xp = namespace(x)
    mantissa, exponent = xp.frexp(x)
    is_low = mantissa < SQRT_HALF
    mantissa = xp.where(is_low, mantissa * 2.0, mantissa)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square = s * s
    series = xp.zeros(s.shape, s.dtype)
    for coefficient in ATANH_SERIES:
        series *= square
        series += coefficient
    return (exponent - is_low) + s * series * TWO_OVER_LN2


def log(x: Array) -> Array:
    """Return the natural logarithm."""
    return log2(x) * LN2


def exp(x: Array) -> Array:
    """Return `e**x` by basic operations alone, on the host or a card. See MAX_EXPONENT."""
    xp = namespace(x)
    x = xp.minimum(xp.maximum(x, -MAX_EXPONENT), MAX_EXPONENT)
    rounded = x * ONE_OVER_LN2 + ROUNDER
    doublings = rounded - ROUNDER
    rest = (x - doublings * LN2_HIGH) - doublings * LN2_LOW
    series = xp.zeros(x.shape)
    for coefficient in EXP_SERIES:
        series *= rest
        series += coefficient
    power_of_two = (rounded.view(np.uint64) + EXPONENT_BIAS) << FRACTION_BITS
    return series * power_of_two.view(np.float64)


def _xlog2x(x: np.ndarray) -> np.ndarray:
    return x * log2(np.where(x > 0, x, 1.0))


#: `x log x` for small counts, which are most of those met.
XLOG2X = _xlog2x(np.arange(4096.0))


def xlog2x_unit(objective: Objective) -> float:
    """Return what a quantised weight of 1 counts as in `xlog2x`."""
    return 1.0 if objective.counts_only else WEIGHT_UNIT


def xlog2x(objective: Objective, weight: np.ndarray) -> np.ndarray:
    """Return `x log2(x)` of quantised weights, and 0 for 0."""
    if objective.counts_only and weight.max(initial=0) < len(XLOG2X):
        return XLOG2X.take(weight, mode="clip")
    return _xlog2x(weight * xlog2x_unit(objective))


def add_in_order(total: np.ndarray, terms: np.ndarray) -> None:
    """Add the rows of `terms` to `total` one after another; `sum` chooses its own order.

    This may overwrite `terms`.
    """
    if total.size > len(terms):
        for term in terms:
            total += term
    else:
        terms[0] += total
        total[...] = np.cumsum(terms, axis=0)[-1]


def sum_in_order(terms: np.ndarray) -> np.ndarray:
    """Return the sum of the rows of `terms`, added one after another. This may overwrite them."""
    total = np.zeros(terms.shape[1:])
    add_in_order(total, terms)
    return total
