"""Sums a large node's entries by *sub-bin*: each bin is cut into a few equal ranges of keys.

That reads every raw value, so the sums are kept. Entries never leave their node's range of the
buffer, so a descendant that has most of the range takes off the entries on either side of it
instead. On a weak signal most splits are that lopsided.

A booster comes back to the same columns in every round. So it also keeps each value's *sub-code*,
its sub-bin among the finest. A column of those stays in the cache, where raw rows do not.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from gputree.backends.keys import F32, MISSING_KEY
from gputree.backends.numba.addend_tiles import (
    AddendTile,
    add_from_tile,
    addend_in_tile,
    new_tile,
    quantise_tile,
)
from gputree.backends.numba.annotations import Int32s, Int64s, Node, Record, Records, Sums, Uint8s
from gputree.backends.numba.compiler import inline, signed, unsigned
from gputree.backends.numba.entries import (
    TILE_SIZE,
    Codes,
    Entries,
    EntryTargets,
    code_of,
    empty_aligned,
)
from gputree.backends.numba.intrinsics import bit_length
from gputree.backends.numba.keys import RawTable, find, key_at, prefetch_rows
from gputree.backends.numba.layouts import Layout, count_stats
from gputree.backends.records import MISSING_CODE
from gputree.backends.records.table import MIN_KEY

#: A sub-bin is to hold at most `sqrt(n)` of a node's `n` entries, divided by this.
_SUB_BINS_PER_ROOT = 8
# A bin has from 2**2 to 2**6 sub-bins.
_LEAST_BITS = 2
_MOST_BITS = 6
#: The sums spare gathering, so they may take this much for each entry that may be gathered at once.
_BYTES_PER_GATHERED = 8
#: The most columns that are summed in one pass over the entries.
_MAX_PASS_COLUMNS = 32

#: A sub-code is kept with this bit set, since 0 stands for one that is not known yet.
_IS_KNOWN = 1 << _MOST_BITS

#: How one bin is cut: a key's sub-code is the first bits of `(key - lowest_key) << shift`.
_DIVISION = np.dtype([("lowest_key", "i8"), ("shift", "i8")])

#: The entries that some sums are of, and their quantisation, as in a NODE.
_SUMMED = np.dtype(
    [
        ("start", "i8"),
        ("size", "i8"),
        ("weight_scale", "f8"),
        ("target_centre", "f8"),
        ("target_scale", "f8"),
    ]
)


class Values(NamedTuple):
    """Where the entries' values and targets are."""

    raw: RawTable
    rows: Int32s
    codes: Codes
    ranked: Uint8s
    targets: EntryTargets
    edges: Int64s
    sub_codes: Uint8s  #: as in `Entries`

    @classmethod
    def of(cls, entries: Entries) -> "Values":
        edges = entries.bins.edges
        return cls(
            entries.raw,
            entries.rows,
            entries.codes,
            entries.ranked,
            entries.targets.for_thread(),
            edges,
            entries.sub_codes,
        )


class SubBinSums(NamedTuple):
    """The latest sums of each column, for each number of sub-bins. They are not cumulative.

    Threads may share this, if no two take the same column.
    """

    sums: Sums  #: [n_cols, width], see `span_of_sums`
    summed: Records  #: [n_cols, most_bits + 1] _SUMMED

    @classmethod
    def new(cls, entries: Entries, largest_node: int, max_gathered: int) -> "SubBinSums":
        """Return room for as many sub-bins as are of use and fit, which may be none."""
        n_cols, n_codes = entries.bins.edges.shape
        dtype = entries.objective.dtype
        histogram_size = n_codes * entries.objective.n_stats
        max_bytes = int(max_gathered) * _BYTES_PER_GATHERED
        n_fitting = max_bytes // (2 * max(n_cols, 1) * histogram_size * dtype.itemsize)
        most_bits = min(_wanted_bits(largest_node, n_codes), n_fitting.bit_length() - 1)
        width = (2 * histogram_size) << most_bits if most_bits >= _LEAST_BITS else 0
        sums = empty_aligned(n_cols * width, dtype).reshape(n_cols, width)
        return cls(sums, np.zeros((n_cols, max(most_bits, 0) + 1), _SUMMED))


class PassScratch(NamedTuple):
    """One thread's room for a pass over the entries."""

    columns: Int64s  #: [n]
    divisions: Records  #: [n, n_codes] _DIVISION
    sub_bins: Int32s  #: [TILE_SIZE]
    addends: Int64s  #: the `tile` of an `AddendTile`

    @classmethod
    def new(cls, entries: Entries) -> "PassScratch":
        n_cols, n_codes = entries.bins.edges.shape
        n_columns = min(n_cols, _MAX_PASS_COLUMNS)
        return cls(
            columns=np.empty(n_columns, np.int64),
            divisions=np.empty((n_columns, n_codes), _DIVISION),
            sub_bins=np.empty(TILE_SIZE, np.int32),
            addends=new_tile(entries.objective),
        )


@inline
def _wanted_bits(node_size: int, n_codes: int) -> int:
    n_bits = _LEAST_BITS
    while n_bits < _MOST_BITS and n_codes << n_bits < _SUB_BINS_PER_ROOT * sqrt(node_size):
        n_bits += 1
    return n_bits


@inline
def count_bits(kept: SubBinSums, node: Node, n_codes: int) -> int:
    """Return the logarithm of the number of sub-bins in each bin of a node."""
    return min(_wanted_bits(node.size, n_codes), kept.summed.shape[1] - 1)


@inline
def span_of_sums(layout: Layout, n_codes: int, n_bits: int) -> slice:
    """Return where a column keeps these sums, which lie by code, sub-bin and statistic."""
    width = (n_codes * count_stats(layout)) << n_bits
    return slice(width, 2 * width)


@inline
def reusable_range(summed: Record, node: Node) -> tuple[int, int]:
    """Return the start and the stop of kept sums that are worth taking off from, or else 0, 0."""
    stop = summed.start + summed.size
    is_reusable = (
        summed.start <= node.start
        and node.start + node.size <= stop
        and summed.size < 2 * node.size
        and not node.outputs_address  # Several outputs' quantisations are not kept.
        and summed.weight_scale == node.weight_scale
        and summed.target_centre == node.target_centre
        and summed.target_scale == node.target_scale
    )
    return (summed.start, stop) if is_reusable else (0, 0)


@inline
def _divide(edges: Int64s, divisions: Records) -> None:
    divisions[MISSING_CODE].lowest_key = MISSING_KEY
    divisions[MISSING_CODE].shift = 0
    for code in range(1, len(edges)):
        lowest_key = edges[code - 1] + 1 if code > 1 else MIN_KEY
        divisions[code].lowest_key = lowest_key
        divisions[code].shift = 64 - max(bit_length(edges[code] - lowest_key), 1)


@inline
def _find_sub_bins(
    values: Values,
    column: int,
    kind: int,
    may_hold_ranks: bool,
    start: int,
    divisions: Records,
    n_bits: int,
    sub_bins: Int32s,
) -> None:
    """Fill `sub_bins` for the entries from `start` on. They are numbered through the column."""
    raw = values.raw
    column_address = raw.address + column * raw.column_stride
    for index in range(len(sub_bins)):
        entry = start + index
        key = key_at(column_address + values.rows[unsigned(entry)] * raw.row_stride, kind)
        code = code_of(values.codes, entry, column)
        if may_hold_ranks and code != MISSING_CODE:
            code = find(values.edges[column], 1, len(divisions) - 1, key)
        division = divisions[unsigned(code)]
        aligned = unsigned(key - division.lowest_key) << unsigned(division.shift)
        sub_code = signed(aligned >> unsigned(64 - _MOST_BITS))
        sub_bins[index] = ((code << _MOST_BITS) + sub_code) >> (_MOST_BITS - n_bits)
        if len(values.sub_codes):
            values.sub_codes[column, unsigned(values.rows[unsigned(entry)])] = _IS_KNOWN + sub_code


@inline
def _recall_sub_bins(
    values: Values, column: int, start: int, n_bits: int, sub_bins: Int32s
) -> bool:
    """As `_find_sub_bins`, from the kept sub-codes. Return False if any is not known."""
    sub_codes = values.sub_codes[column]
    are_known = _IS_KNOWN
    for index in range(len(sub_bins)):
        sub_code = signed(sub_codes[unsigned(values.rows[unsigned(start + index)])])
        are_known &= sub_code
        finest = (code_of(values.codes, start + index, column) << _MOST_BITS) + sub_code - _IS_KNOWN
        sub_bins[index] = finest >> (_MOST_BITS - n_bits)
    return are_known != 0


@inline
def _holds_any_rank(ranked: Uint8s, start: int, size: int) -> bool:
    first = start * ranked.shape[1]
    flags = np.uint8(0)
    for index in range(size * ranked.shape[1]):
        flags = np.uint8(flags | ranked.flat[unsigned(first + index)])
    return flags != 0


@inline
def _add_entries(
    layout: Layout,
    values: Values,
    node: Node,
    entries: tuple[int, int],
    kept: SubBinSums,
    n_columns: int,
    n_bits: int,
    scratch: PassScratch,
) -> None:
    """Add a range of `entries`, as `node` quantises them. All columns take a tile in turn."""
    first_entry, stop = entries
    addends = AddendTile(layout, values.targets, scratch.addends)
    span = span_of_sums(layout, values.edges.shape[1], n_bits)
    for start in range(first_entry, stop, TILE_SIZE):
        size = min(TILE_SIZE, stop - start)
        sub_bins = scratch.sub_bins[:size]
        next_rows = values.rows[start + size : min(start + size + TILE_SIZE, stop)]
        has_ranks = _holds_any_rank(values.ranked, start, size)
        may_recall = len(values.sub_codes) > 0 and not has_ranks
        quantise_tile(addends, node, start, start + size)
        for place in range(n_columns):
            column = scratch.columns[place]
            if not (may_recall and _recall_sub_bins(values, column, start, n_bits, sub_bins)):
                # The next tile's rows are asked for a few at a time, so that none is dropped.
                first_row = len(next_rows) * place // n_columns
                last_row = len(next_rows) * (place + 1) // n_columns
                prefetch_rows(values.raw, next_rows[first_row:last_row])

                divisions = scratch.divisions[place]
                kind = values.raw.kinds[column]
                if kind == F32 and not has_ranks:  # The commonest case gets a loop of its own.
                    _find_sub_bins(values, column, F32, False, start, divisions, n_bits, sub_bins)
                else:
                    _find_sub_bins(
                        values, column, kind, has_ranks, start, divisions, n_bits, sub_bins
                    )

            sums = kept.sums[column][span]
            for index in range(size):
                addend = addend_in_tile(addends, node, start, start + index)
                add_from_tile(layout, sums, sub_bins[index] * count_stats(layout), addend)


@inline
def _multiply(sums: Sums, factor: int) -> None:
    for index in range(len(sums)):
        sums[index] *= factor


@inline
def sum_sub_bins(
    layout: Layout,
    values: Values,
    node: Node,
    kept: SubBinSums,
    n_columns: int,
    scratch: PassScratch,
) -> None:
    """Make the kept sums of the first of `scratch.columns` those of the node.

    The columns must have the same `reusable_range`.
    """
    n_codes = values.edges.shape[1]
    n_bits = count_bits(kept, node, n_codes)
    span = span_of_sums(layout, n_codes, n_bits)
    columns = scratch.columns[:n_columns]
    node_stop = node.start + node.size
    kept_start, kept_stop = reusable_range(kept.summed[columns[0], n_bits], node)

    # To take entries off, they are added to the negated sums.
    if kept_stop:
        ranges = ((kept_start, node.start), (node_stop, kept_stop))
    else:
        ranges = ((node.start, node_stop), (0, 0))
    for place in range(n_columns):
        _divide(values.edges[columns[place]], scratch.divisions[place])
        _multiply(kept.sums[columns[place]][span], -1 if kept_stop else 0)
    for entries in ranges:
        _add_entries(layout, values, node, entries, kept, n_columns, n_bits, scratch)

    for column in columns:
        if kept_stop:
            _multiply(kept.sums[column][span], -1)
        summed = kept.summed[column, n_bits]
        summed.start = node.start
        summed.size = node.size
        summed.weight_scale = node.weight_scale
        summed.target_centre = node.target_centre
        summed.target_scale = node.target_scale
