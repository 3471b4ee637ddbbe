"""Draws a random cut of one column, by the operations of `numpy/scan_random.py`."""

import numpy as np

from gputree.backends.keys import F32, F64
from gputree.backends.numba.annotations import Node
from gputree.backends.numba.arithmetic import mix
from gputree.backends.numba.compiler import inline, signed, unsigned
from gputree.backends.numba.intrinsics import reinterpret
from gputree.backends.numba.keys import float_of
from gputree.backends.numpy.scan_random import LARGEST_32, LARGEST_64

#: A float64 holds this many of a hash's 64 bits.
_SHARE_BITS = 53


@inline
def _float_key_between(lowest: int, highest: int, share: float, kind: int) -> int:
    """Return the key of the float that lies this share of the way, rounded toward zero."""
    largest = LARGEST_32 if kind == F32 else LARGEST_64
    low_value = float_of(min(max(lowest, -largest), largest), kind)
    high_value = float_of(min(max(highest, -largest), largest), kind)
    value = low_value * (1.0 - share) + high_value * share
    if kind == F32:
        narrowed = np.float32(abs(value))
        magnitude = signed(reinterpret(narrowed, np.int32))
        if narrowed > abs(value):
            magnitude -= 1
    else:
        magnitude = reinterpret(abs(value), np.int64)
    return -magnitude if value < 0 else magnitude


@inline
def can_cut(lowest: int, highest: int, has_missing: bool) -> bool:
    """Say whether a column, with this range of known keys in a node, can separate any entries."""
    return lowest < highest or (lowest == highest and has_missing)


@inline
def draw_cut(
    node: Node, column: int, kind: int, lowest: int, highest: int, has_missing: bool
) -> tuple[int, int]:
    """Return a key from `lowest` to below `highest`, and whether missing values go left."""
    if lowest == highest:  # Only missing values can be split off.
        return lowest, 0
    bits = mix(node.path ^ mix(~unsigned(column)))
    share = signed(bits >> unsigned(64 - _SHARE_BITS)) * 2.0**-_SHARE_BITS
    if kind <= F64:
        key = _float_key_between(lowest, highest, share, kind)
    else:
        key = lowest + signed(unsigned(share * np.float64(unsigned(highest - lowest))))
    missing_left = signed(bits) & 1 if has_missing else 0
    return max(min(key, highest - 1), lowest), missing_left
