"""Draws the columns that a node may be split by, as `grow/column_sampling.py` does."""

import numpy as np

from gputree.backends.constants import DRAW_STEP
from gputree.backends.numba.annotations import Bools, Int64s
from gputree.backends.numba.arithmetic import mix
from gputree.backends.numba.compiler import inline, signed, unsigned

_DRAW_STEP = np.uint64(DRAW_STEP)
_LOW_HALF = 0xFFFFFFFF
#: In place of a priority, none of which is negative.
_ALREADY_DRAWN = -1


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
def set_priorities(path: np.uint64, allowed: Bools, priorities: Int64s) -> None:
    """Prepare for draws after the first, whose columns are `allowed`."""
    for column in range(len(allowed)):
        priority = signed(mix(path ^ mix(unsigned(column))) >> unsigned(1))
        priorities[column] = _ALREADY_DRAWN if allowed[column] else priority


@inline
def _count_waiting_up_to(priorities: Int64s, limit: int) -> int:
    count = 0
    for column in range(len(priorities)):
        count += _ALREADY_DRAWN < priorities[column] <= limit
    return count


@inline
def further_draw(priorities: Int64s, count: int, allowed: Bools) -> None:
    """Allow the `count` columns with the lowest priorities, of those that have not been drawn."""
    # Bisect until a limit admits that many. Priorities are hashes, so few rounds are needed.
    limit = 0
    step = 1 << 62
    while step and _count_waiting_up_to(priorities, limit) != count:
        if _count_waiting_up_to(priorities, limit + step) <= count:
            limit += step
        step >>= 1
    for column in range(len(allowed)):
        allowed[column] = _ALREADY_DRAWN < priorities[column] <= limit
        if allowed[column]:
            priorities[column] = _ALREADY_DRAWN
