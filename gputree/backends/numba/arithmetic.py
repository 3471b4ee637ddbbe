"""Logarithms, powers and hashes, by the operations of `numpy/arithmetic.py` and `hashing.py`."""

import numpy as np

from gputree.backends.hashing import FIRST, SECOND, STEP
from gputree.backends.numba.compiler import inline, unsigned
from gputree.backends.numba.intrinsics import polynomial, reinterpret
from gputree.backends.numba.layouts import Layout, counts_only
from gputree.backends.numpy.arithmetic import (
    ATANH_SERIES,
    EXP_SERIES,
    EXPONENT_BIAS,
    FRACTION_BITS,
    LN2,
    LN2_HIGH,
    LN2_LOW,
    ONE_OVER_LN2,
    ROUNDER,
    SQRT_HALF,
    TWO_OVER_LN2,
    XLOG2X,
)
from gputree.backends.records import WEIGHT_UNIT
from gputree.backends.records.boosting import MAX_EXPONENT

_FRACTION_MASK = (1 << FRACTION_BITS) - 1
#: The stored exponent of the floats from 0.5 to 1, which is where `frexp` puts a mantissa.
_EXPONENT_OF_HALF = 1022
_HIGH_ROUNDER = ROUNDER * 2.0**32
_ROUNDER_BITS = int(np.float64(ROUNDER).view(np.int64))


@inline
def nearest_int(x: float) -> int:
    """Return `int(rint(x))` below 2**63, by operations that AVX2 has for whole vectors.

    One sum rounds to a multiple of 2**32, and a second what that leaves.
    """
    high = x + _HIGH_ROUNDER
    low = (x - (high - _HIGH_ROUNDER)) + ROUNDER
    high_part = reinterpret(high, np.int64) << 32
    return high_part + reinterpret(low, np.int64) - _ROUNDER_BITS


@inline
def log2(x: float) -> float:
    """Return the logarithm of a positive float that is not subnormal."""
    bits = reinterpret(x, np.int64)
    exponent = (bits >> FRACTION_BITS) - _EXPONENT_OF_HALF
    mantissa_bits = (bits & _FRACTION_MASK) | (_EXPONENT_OF_HALF << FRACTION_BITS)
    mantissa = reinterpret(mantissa_bits, np.float64)
    is_low = mantissa < SQRT_HALF
    mantissa = mantissa * 2.0 if is_low else mantissa
    s = (mantissa - 1.0) / (mantissa + 1.0)
    # Vector instructions turn 32-bit integers into floats, but not wider ones.
    whole_part = float(np.int32(exponent - is_low))
    return whole_part + s * polynomial(s * s, ATANH_SERIES) * TWO_OVER_LN2


@inline
def log(x: float) -> float:
    return log2(x) * LN2


@inline
def exp(x: float) -> float:
    x = min(max(x, -MAX_EXPONENT), MAX_EXPONENT)
    rounded = x * ONE_OVER_LN2 + ROUNDER
    doublings = rounded - ROUNDER
    rest = (x - doublings * LN2_HIGH) - doublings * LN2_LOW
    series = polynomial(rest, EXP_SERIES)
    exponent = reinterpret(rounded, np.uint64) + unsigned(EXPONENT_BIAS)
    return series * reinterpret(exponent << unsigned(FRACTION_BITS), np.float64)


@inline
def xlog2x_unit(layout: Layout) -> float:
    """Return what a quantised weight of 1 counts as in `xlog2x`."""
    return 1.0 if counts_only(layout) else WEIGHT_UNIT


@inline
def xlog2x(layout: Layout, weight: int) -> float:
    """Return `x log2(x)` of a quantised weight, and 0 for 0."""
    if counts_only(layout) and weight < len(XLOG2X):
        return XLOG2X[unsigned(weight)]
    x = weight * xlog2x_unit(layout)
    return x * log2(x) if weight else 0.0


@inline
def mix(x: np.uint64) -> np.uint64:
    """As `hashing.mix`, of one uint64."""
    x = x + STEP
    x = (x ^ (x >> unsigned(30))) * FIRST
    x = (x ^ (x >> unsigned(27))) * SECOND
    return x ^ (x >> unsigned(31))
