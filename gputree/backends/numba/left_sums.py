"""The sums on the left of a cut, read in place from an array of statistics."""

from typing import NamedTuple

from gputree.backends.numba.annotations import Sums
from gputree.backends.numba.compiler import inline, unsigned
from gputree.backends.numba.layouts import Layout, count_stats, rows_and_weight


class LeftSums(NamedTuple):
    """A cut's left side. Read its statistics with `left_stat`.

    Missing values may go either way, so their sums lie apart, and are added or taken off only when
    a statistic is read. That spares a copy for each cut.
    """

    sums: Sums
    first: int  #: where the side's statistics start
    missing: int  #: where those of the missing values start
    missing_sign: int  #: 1 to add those, -1 to take them off, or 0
    rows: int  #: the side's number of entries
    weight: int  #: its quantised weight


@inline
def left_stat(left: LeftSums, stat: int) -> int:
    """Return one statistic of the left side, such as a term."""
    of_missing = left.sums[unsigned(left.missing + stat)]
    return left.sums[unsigned(left.first + stat)] + left.missing_sign * of_missing


@inline
def left_at(layout: Layout, sums: Sums, first: int) -> LeftSums:
    """Return the side that has exactly the statistics that start at `sums[first]`."""
    rows, weight = rows_and_weight(layout, sums, first)
    return LeftSums(sums, first, first, 0, rows, weight)


@inline
def left_up_to(layout: Layout, histogram: Sums, code: int, missing_left: int) -> LeftSums:
    """Return the left side of the cut at a bin's upper edge.

    `histogram` [n_codes * n_stats] is cumulative, and starts with the missing values.
    """
    first = code * count_stats(layout)
    rows, weight = rows_and_weight(layout, histogram, first)
    missing_rows, missing_weight = rows_and_weight(layout, histogram, 0)
    sign = missing_left - 1
    rows += sign * missing_rows
    weight += sign * missing_weight
    return LeftSums(histogram, first, 0, sign, rows, weight)


@inline
def rows_up_to(layout: Layout, histogram: Sums, code: int) -> int:
    """Return the entries up to a bin's upper edge, counting those with missing values."""
    return rows_and_weight(layout, histogram, code * count_stats(layout))[0]


@inline
def count_sides(layout: Layout, histogram: Sums) -> int:
    """Return how many values of `missing_left`, from 0, give different cuts."""
    return 2 if rows_up_to(layout, histogram, 0) else 1


@inline
def from_stat(left: LeftSums, stat: int) -> LeftSums:
    """Return the same side, with statistics that count from `stat`."""
    first = left.first + stat
    return LeftSums(
        left.sums, first, left.missing + stat, left.missing_sign, left.rows, left.weight
    )
