"""Sums each node's entries by column and code, cumulatively over the codes.

One column's histogram is [n_codes * n_stats] sums, and that length is its `width`.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.addend_tiles import (
    AddendTile,
    add_from_tile,
    addend_in_tile,
    new_tile,
    quantise_tile,
)
from gputree.backends.numba.annotations import Int64s, Node, Piece, Records, Sums
from gputree.backends.numba.columns import count_listed
from gputree.backends.numba.compiler import inline, kernel, signed, unsigned
from gputree.backends.numba.entries import (
    PIECE_SIZE,
    TILE_SIZE,
    Codes,
    Entries,
    EntryTargets,
    addend_of,
    code_of,
    empty_aligned,
)
from gputree.backends.numba.intrinsics import atomic_add, load, prefetch
from gputree.backends.numba.layouts import (
    Layout,
    add_entry,
    count_stats,
    has_four_stats,
    has_two_stats,
    is_numeric,
)
from gputree.backends.numba.linking import KernelCall
from gputree.backends.records import NO_SLOT
from gputree.backends.work_lists import cut_pieces

#: Columns are counted in groups whose histograms fit this many bytes, within the second cache.
_GROUP_BYTES = 256 << 10
#: A tile takes this many columns in each pass. Their codes are one uint32, and their sums stay in
#: the fastest cache beside the tile's codes.
_COLUMNS_PER_PASS = 4
#: Adding a piece's histogram to its node's costs several times more for each sum than counting
#: does for each entry. So a node is cut only into pieces of this many entries for each sum.
_PIECE_ENTRIES_PER_SUM = 64


class _Input(NamedTuple):
    """What the counting reads."""

    layout: Layout
    codes: Codes
    targets: EntryTargets
    n_codes: int
    tile: Int64s  #: as in `AddendTile`


def new_pool(entries: Entries, n_slots: int) -> np.ndarray:
    """Return room for histograms, as [n_slots, n_cols, width]."""
    n_cols, n_codes = entries.bins.edges.shape
    width = n_codes * entries.objective.n_stats
    pool = empty_aligned(n_slots * n_cols * width, entries.objective.dtype)
    return pool.reshape(n_slots, n_cols, width)


@inline
def _count(source: _Input, node: Node, piece: Piece, first_column: int, sums: Sums) -> None:
    """Set `sums` to the piece's plain histograms of as many columns as fit, from `first_column`."""
    layout, codes, targets, n_codes, tile = source
    addends = AddendTile(layout, targets, tile)
    n_stats = count_stats(layout)
    width = n_codes * n_stats
    n_cols = len(sums) // width
    n_in_passes = n_cols - n_cols % _COLUMNS_PER_PASS
    codes_address = signed(codes.flat.ctypes.data) + first_column
    sums.fill(0)
    for start in range(piece.start, piece.start + piece.size, TILE_SIZE):
        stop = min(start + TILE_SIZE, piece.start + piece.size)
        quantise_tile(addends, node, start, stop)
        for column in range(0, n_in_passes, _COLUMNS_PER_PASS):
            for entry in range(start, stop):
                addend = addend_in_tile(addends, node, start, entry)
                packed = signed(load(codes_address + entry * codes.stride + column, np.uint32))
                if is_numeric(layout) and column == 0:
                    prefetch(codes_address + (entry + TILE_SIZE) * codes.stride)
                for byte in range(_COLUMNS_PER_PASS):
                    code = (packed >> 8 * byte) & 0xFF
                    add_from_tile(layout, sums, (column + byte) * width + code * n_stats, addend)
        for column in range(n_in_passes, n_cols):
            for entry in range(start, stop):
                addend = addend_in_tile(addends, node, start, entry)
                code = code_of(codes, entry, first_column + column)
                add_from_tile(layout, sums, column * width + code * n_stats, addend)


@inline
def _accumulate(layout: Layout, sums: Sums) -> None:
    """Make one column's histogram cumulative.

    Few statistics keep their running sums in registers, where each need not wait for a store.
    """
    n_stats = count_stats(layout)
    if has_two_stats(layout) or has_four_stats(layout):
        running_0 = 0
        running_1 = 0
        running_2 = 0
        running_3 = 0
        for first in range(0, len(sums), n_stats):
            running_0 += sums[unsigned(first)]
            running_1 += sums[unsigned(first + 1)]
            sums[unsigned(first)] = running_0
            sums[unsigned(first + 1)] = running_1
            if has_four_stats(layout):
                running_2 += sums[unsigned(first + 2)]
                running_3 += sums[unsigned(first + 3)]
                sums[unsigned(first + 2)] = running_2
                sums[unsigned(first + 3)] = running_3
    else:
        for first in range(n_stats, len(sums), n_stats):
            of_code = sums[first : first + n_stats]
            of_lower_codes = sums[first - n_stats : first]
            for stat in range(n_stats):
                of_code[stat] += of_lower_codes[stat]


@kernel
def _histogram(
    source: _Input, pool: Sums, nodes: Records, parent_slots: Int64s, pieces: Records, scratch: Sums
) -> None:
    """Count each piece, for one group of columns after another. `scratch` has room for a group.

    `pool` is [n_slots, n_cols * width]. A piece that is a whole node is counted in its slot, and
    subtracted from its parent's while it is cached. Others are added to a zeroed slot, atomically.
    """
    width = source.n_codes * count_stats(source.layout)
    slot_size = pool.shape[1]
    for piece in pieces:
        node = nodes[piece.node]
        parent_slot = parent_slots[piece.node]
        is_whole_node = piece.size == node.size
        for start in range(0, slot_size, len(scratch)):
            stop = min(start + len(scratch), slot_size)
            sums = pool[node.slot][start:stop] if is_whole_node else scratch[: stop - start]
            _count(source, node, piece, start // width, sums)
            for first in range(0, len(sums), width):
                _accumulate(source.layout, sums[first : first + width])
            if not is_whole_node:
                for index in range(len(sums)):
                    atomic_add(pool, node.slot * slot_size + start + index, sums[index])
            elif parent_slot != NO_SLOT:
                parent_sums = pool[parent_slot][start:stop]
                for index in range(len(sums)):
                    parent_sums[index] -= sums[index]


@kernel
def _histogram_listed(source: _Input, pool: Sums, nodes: Records, listed: Int64s) -> None:
    """Count each node's `listed` columns, in one pass. `pool` is [n_slots, n_cols * width]."""
    layout, codes, targets, n_codes, _ = source
    n_stats = count_stats(layout)
    width = n_codes * n_stats
    for index in range(len(nodes)):
        node = nodes[index]
        sums = pool[node.slot]
        columns = listed[index][: count_listed(listed[index])]

        for column in columns:
            sums[column * width : (column + 1) * width].fill(0)
        for entry in range(node.start, node.start + node.size):
            addend = addend_of(layout, targets, node, entry)
            for column in columns:
                code = code_of(codes, entry, column)
                add_entry(layout, sums, column * width + code * n_stats, addend)
        for column in columns:
            _accumulate(layout, sums[column * width : (column + 1) * width])


def _columns_per_group(entries: Entries, pool: np.ndarray) -> int:
    """Return how many columns are counted together: whole passes, unless it is all or fewer."""
    _, n_cols, width = pool.shape
    n_fitting = min(_GROUP_BYTES, entries.scratch) // (width * pool.itemsize)
    if n_fitting >= n_cols:
        return n_cols
    if n_fitting < _COLUMNS_PER_PASS:
        return max(n_fitting, 1)
    return n_fitting - n_fitting % _COLUMNS_PER_PASS


def _flat_input(entries: Entries, pool: np.ndarray) -> tuple[_Input, np.ndarray]:
    n_slots, n_cols, width = pool.shape
    tile = new_tile(entries.objective)
    n_codes = entries.bins.edges.shape[1]
    source = _Input(entries.layout, entries.codes, entries.targets.for_thread(), n_codes, tile)
    return source, pool.reshape(n_slots, n_cols * width)


def histogram_call(
    entries: Entries,
    pool: np.ndarray,
    nodes: np.ndarray,
    parent_slots: np.ndarray,
    pieces: np.ndarray,
) -> KernelCall:
    scratch = empty_aligned(_columns_per_group(entries, pool) * pool.shape[2], pool.dtype)
    return partial(_histogram, *_flat_input(entries, pool), nodes, parent_slots, pieces, scratch)


def listed_histogram_call(
    entries: Entries, pool: np.ndarray, nodes: np.ndarray, columns: np.ndarray
) -> KernelCall:
    return partial(_histogram_listed, *_flat_input(entries, pool), nodes, columns)


def histogram(
    entries: Entries,
    pool: np.ndarray,
    nodes: np.ndarray,
    parent_slots: np.ndarray,
    columns: np.ndarray | None,
) -> None:
    """Fill the nodes' slots, and subtract them from their parents'. See `Stages.histogram`."""
    _, n_cols, width = pool.shape

    if columns is not None:

        def listed_task(span: slice) -> None:
            listed_histogram_call(entries, pool, nodes[span], columns[span])()

        entries.threads.run(listed_task, columns.shape[1] * (nodes["size"] + width))
        return

    piece_size = max(2 * PIECE_SIZE, _PIECE_ENTRIES_PER_SUM * width)
    pieces = cut_pieces(nodes, piece_size)
    is_in_pieces = nodes["size"] > piece_size
    pool[nodes["slot"][is_in_pieces]] = 0

    def task(span: slice) -> None:
        histogram_call(entries, pool, nodes, parent_slots, pieces[span])()

    entries.threads.run(task, n_cols * (pieces["size"] + width) // 2)
    to_subtract = is_in_pieces & (parent_slots != NO_SLOT)
    pool[parent_slots[to_subtract]] -= pool[nodes["slot"][to_subtract]]
