"""Thresholds, between the keys that kernels compare and the numbers that a tree keeps.

A threshold is the sum of two float64s, so that it can lie between any two 64-bit integers. The
second, its residual, is zero unless an integer column holds values beyond 2**52.
"""

import numpy as np

from gputree.backends import keys

_WORD = 2**32


def midpoints(
    low: np.ndarray, high: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the thresholds between keys, their residuals, and how far off the neighbours are."""
    below, above = keys.to_floats(low, kinds), keys.to_floats(high, kinds)
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
        # Nothing lies between adjacent floats, or midway to an infinity.
        middle = np.where((below <= middle) & (middle < above), middle, below)
        margin = np.where(middle > below, np.minimum(middle - below, above - middle), 0.0)

    floor = (low >> 1) + (high >> 1) + (low & high & 1)
    upper = ((floor >> 32) + (kinds == keys.U64) * (_WORD // 2)) * float(_WORD)
    lower = floor % _WORD + ((low ^ high) & 1) / 2
    rounded, floats = upper + lower, keys.is_float(kinds)
    return (
        np.where(floats, middle, rounded) + 0.0,  # Never -0.0.
        np.where(floats, 0.0, (upper - rounded) + lower),
        np.where(floats, margin, (high - low).view(np.uint64) / 2),
    )


def highest_keys(
    threshold: np.ndarray, residual: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the highest key of each kind not above the threshold, and whether there is one."""
    with np.errstate(over="ignore"):
        double = np.where(residual < 0, np.nextafter(threshold, -np.inf), threshold)
        single = double.astype(np.float32)
        single = np.where(single > double, np.nextafter(single, np.float32(-np.inf)), single)

    whole = np.floor(np.clip(threshold, -(2.0**65), 2.0**65))
    upper = np.floor(whole / _WORD)
    lower = (whole - upper * _WORD + np.floor(residual)).astype(np.int64)
    upper = upper.astype(np.int64) + (lower >> 32) - (kinds == keys.U64) * (_WORD // 2)
    integer = np.where(upper < _WORD // 2, (upper << 32) | (lower % _WORD), keys.MAX_KEY)

    floats = keys.is_float(kinds)
    of_floats = np.where(kinds == keys.F32, keys.to_keys(single), keys.to_keys(double))
    return np.where(floats, of_floats, integer), floats | (upper >= -_WORD // 2)
