"""Thresholds, between the keys that kernels compare and the numbers that a tree keeps.

A threshold is the sum of two float64s, so that it can lie between any two 64-bit integers. The
second, its residual, is zero unless an integer column holds values beyond 2**52.
"""

import numpy as np

from gputree.backends import keys

#: Integers are worked on in two words of this size, each of which a float64 holds exactly.
_WORD = 2**32
#: Beyond every 64-bit integer, and small enough for its upper word to fit an int64.
_BEYOND_INTEGERS = 2.0**65


def _unsigned_shift(kinds: np.ndarray) -> np.ndarray:
    """Return how far a value's upper word lies above its key's: keys of uint64 start below 0."""
    return np.where(kinds == keys.U64, _WORD // 2, 0)


def _float_midpoints(
    low: np.ndarray, high: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return thresholds and margins."""
    below = keys.to_floats(low, kinds)
    above = keys.to_floats(high, kinds)
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
        # Nothing lies between adjacent floats, or midway to an infinity.
        middle = np.where((below <= middle) & (middle < above), middle, below)
        margin = np.where(middle > below, np.minimum(middle - below, above - middle), 0.0)
    return middle, margin


def _integer_midpoints(
    low: np.ndarray, high: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return thresholds and residuals."""
    whole = (low >> 1) + (high >> 1) + (low & high & 1)  # `(low + high) // 2` would overflow.
    half = ((low ^ high) & 1) / 2
    upper = ((whole >> 32) + _unsigned_shift(kinds)) * float(_WORD)
    lower = whole % _WORD + half
    rounded = upper + lower
    return rounded, (upper - rounded) + lower


def midpoints(
    low: np.ndarray, high: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the thresholds between keys, their residuals, and how far off the neighbours are."""
    float_middle, float_margin = _float_midpoints(low, high, kinds)
    is_float = keys.is_float(kinds)
    if is_float.all():
        return float_middle + 0.0, np.zeros(float_middle.shape), float_margin
    integer_middle, integer_residual = _integer_midpoints(low, high, kinds)
    threshold = np.where(is_float, float_middle, integer_middle) + 0.0  # Never -0.0.
    residual = np.where(is_float, 0.0, integer_residual)
    margin = np.where(is_float, float_margin, (high - low).view(np.uint64) / 2)
    return threshold, residual, margin


def split_thresholds(
    highest_left: np.ndarray, lowest_right: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `midpoints`, but a split that sends only missing values right has no finite threshold."""
    threshold, residual, margin = midpoints(highest_left, lowest_right, kinds)
    only_missing_go_right = np.flatnonzero(keys.is_missing(lowest_right, kinds))
    threshold[only_missing_go_right] = np.inf
    residual[only_missing_go_right] = 0.0
    margin[only_missing_go_right] = 0.0
    return threshold, residual, margin


def _highest_float_keys(
    threshold: np.ndarray, residual: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    with np.errstate(over="ignore"):
        double = np.where(residual < 0, np.nextafter(threshold, -np.inf), threshold)
        single = double.astype(np.float32)
        single = np.where(single > double, np.nextafter(single, np.float32(-np.inf)), single)
    return np.where(kinds == keys.F32, keys.to_keys(single), keys.to_keys(double))


def _highest_integer_keys(
    threshold: np.ndarray, residual: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    whole = np.floor(np.clip(threshold, -_BEYOND_INTEGERS, _BEYOND_INTEGERS))
    upper = np.floor(whole / _WORD)
    lower = (whole - upper * _WORD + np.floor(residual)).astype(np.int64)
    upper = upper.astype(np.int64) + (lower >> 32) - _unsigned_shift(kinds)
    highest = np.where(upper < _WORD // 2, (upper << 32) | (lower % _WORD), keys.MAX_KEY)
    return highest, upper >= -_WORD // 2


def highest_keys(
    threshold: np.ndarray, residual: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the highest key of each kind not above the threshold, and whether there is one."""
    float_keys = _highest_float_keys(threshold, residual, kinds)
    integer_keys, has_integer_key = _highest_integer_keys(threshold, residual, kinds)
    is_float = keys.is_float(kinds)
    return np.where(is_float, float_keys, integer_keys), is_float | has_integer_key
