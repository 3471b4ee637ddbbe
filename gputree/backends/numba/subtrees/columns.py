"""Draws the columns that a node may be split by, as `grow/column_sampling.py` does."""

import numpy as np

from gputree.backends.constants import DRAW_STEP
from gputree.backends.numba.annotations import Bools, Uint64s
from gputree.backends.numba.arithmetic import mix
from gputree.backends.numba.compiler import inline, signed, unsigned

_DRAW_STEP = np.uint64(DRAW_STEP)
_LOW_HALF = 0xFFFFFFFF
#: Priorities have this many bits,
_PRIORITY_BITS = 63
#: so this is above them all.
_ALREADY_DRAWN = np.uint64(2**_PRIORITY_BITS)


@inline
def first_draw(path: np.uint64, count: int, allowed: Bools) -> None:
    """Allow `count` columns, by Floyd's method."""
    n_cols = len(allowed)
    allowed.fill(False)
    hashed = unsigned(0)
    for turn in range(count):
        if turn % 2 == 0:
            hashed = mix(path + unsigned(turn + 1) * _DRAW_STEP)
        else:
            hashed >>= unsigned(32)
        last = n_cols - count + turn
        pick = ((signed(hashed) & _LOW_HALF) * (last + 1)) >> 32
        allowed[unsigned(last)] = allowed[unsigned(pick)]
        allowed[unsigned(pick)] = True


@inline
def set_priorities(path: np.uint64, allowed: Bools, priorities: Uint64s) -> None:
    """Prepare for draws after the first, whose columns are `allowed`."""
    for column in range(len(allowed)):
        priority = mix(path ^ mix(unsigned(column))) >> unsigned(1)
        priorities[column] = _ALREADY_DRAWN if allowed[column] else priority


@inline
def further_draw(priorities: Uint64s, count: int, allowed: Bools) -> None:
    """Allow the `count` columns with the lowest priorities, of those that have not been drawn."""
    # Bisect for a limit that so many are below. Priorities are hashes, so few rounds are needed.
    limit = unsigned(0)
    for bit in range(_PRIORITY_BITS, -1, -1):
        trial = limit + (unsigned(1) << unsigned(bit))
        n_below = 0
        for column in range(len(priorities)):
            n_below += priorities[column] < trial
        limit = trial if n_below <= count else limit
        if n_below == count:
            break
    for column in range(len(allowed)):
        allowed[column] = priorities[column] < limit
        priorities[column] = _ALREADY_DRAWN if allowed[column] else priorities[column]
