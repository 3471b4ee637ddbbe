"""Draws the columns that a node may be split by, as `grow/column_sampling.py` does."""

from typing import NamedTuple

import numpy as np

from gputree.backends.constants import DRAW_STEP, MAX_ORDERED_COLUMNS
from gputree.backends.numba.annotations import Int64s, Uint64s
from gputree.backends.numba.arithmetic import mix
from gputree.backends.numba.columns import count_listed, end_list
from gputree.backends.numba.compiler import inline, signed, unsigned
from gputree.backends.numba.intrinsics import lowest_bit

_DRAW_STEP = np.uint64(DRAW_STEP)
_LOW_HALF = 0xFFFFFFFF
#: Priorities have this many bits,
_PRIORITY_BITS = 63
#: so this is above them all.
_ALREADY_DRAWN = np.uint64(2**_PRIORITY_BITS)


class Drawer(NamedTuple):
    """One thread's room for draws."""

    taken: Int64s  #: a bit for each column, left cleared
    priorities: Uint64s  #: [n_cols], or empty if the table is too wide to set them in order

    @classmethod
    def new(cls, n_cols: int) -> "Drawer":
        n_ordered = n_cols if n_cols <= MAX_ORDERED_COLUMNS else 0
        return cls(np.zeros(n_cols // 64 + 1, np.int64), np.empty(n_ordered, np.uint64))


@inline
def _draw(taken: Int64s, path: np.uint64, count: int, columns: Int64s) -> None:
    """List `count` columns, by Floyd's method."""
    n_cols = len(columns)
    hashed = unsigned(0)
    for turn in range(count):
        if turn % 2 == 0:
            hashed = mix(path + unsigned(turn + 1) * _DRAW_STEP)
        else:
            hashed >>= unsigned(32)
        last = n_cols - count + turn
        pick = ((signed(hashed) & _LOW_HALF) * (last + 1)) >> 32
        pick = last if (taken[unsigned(pick >> 6)] >> (pick & 63)) & 1 else pick
        taken[unsigned(pick >> 6)] |= 1 << (pick & 63)

    n_listed = 0
    for word in range(len(taken)):
        bits = taken[word]
        taken[word] = 0
        while bits:
            columns[unsigned(n_listed)] = 64 * word + lowest_bit(bits)
            n_listed += 1
            bits &= bits - 1
    end_list(columns, count)


@inline
def _set_priorities(path: np.uint64, first_draw: Int64s, priorities: Uint64s) -> None:
    for column in range(len(priorities)):
        priorities[column] = mix(path ^ mix(unsigned(column))) >> unsigned(1)
    for column in first_draw:
        priorities[unsigned(column)] = _ALREADY_DRAWN


@inline
def _draw_in_order(priorities: Uint64s, count: int, columns: Int64s) -> None:
    """List the `count` columns with the lowest priorities, of those that have not been drawn."""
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
    n_listed = 0
    for column in range(len(priorities)):
        if priorities[column] < limit:
            priorities[column] = _ALREADY_DRAWN
            columns[unsigned(n_listed)] = column
            n_listed += 1
    end_list(columns, n_listed)


@inline
def draw_columns(
    drawer: Drawer, path: np.uint64, max_columns: int, n_drawn: int, columns: Int64s
) -> None:
    """Replace `columns` [n_cols] by the next draw of a node that has drawn `n_drawn` so far."""
    n_cols = len(columns)
    if n_drawn and len(drawer.priorities):
        if n_drawn == max_columns:
            _set_priorities(path, columns[: count_listed(columns)], drawer.priorities)
        _draw_in_order(drawer.priorities, min(n_drawn, n_cols - n_drawn), columns)
        return
    count = max_columns
    if n_drawn:
        path = mix(path + unsigned(n_drawn))
        count = n_drawn if 2 * n_drawn < n_cols else n_cols
    _draw(drawer.taken, path, count, columns)
