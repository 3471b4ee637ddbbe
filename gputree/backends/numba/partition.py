"""Regroups each node's entries by child, in place.

Only *strays* move, the entries that lie on the wrong side: each is swapped with one of the other
side's. A large node is regrouped in pieces, one for each thread, and then the pieces are joined by
more swaps.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import (
    Int32s,
    Int64s,
    Piece,
    Records,
    Sides,
    Split,
)
from gputree.backends.numba.code_vectors import N_LANES, swap_codes
from gputree.backends.numba.compiler import inline, kernel, signed, unsigned
from gputree.backends.numba.entries import (
    PIECE_SIZE,
    TILE_SIZE,
    Codes,
    Entries,
    EntryTargets,
    code_of,
)
from gputree.backends.numba.intrinsics import prefetch
from gputree.backends.numba.keys import RawTable, find, is_missing, read_any_key
from gputree.backends.numba.linking import KernelCall
from gputree.backends.records import (
    MAX_BINS,
    MISSING_CODE,
    SUBSET_BY_CODE,
    THRESHOLD,
    new_sides,
)
from gputree.backends.records.table import MAX_KEY, MIN_KEY
from gputree.backends.work_lists import cut_pieces

#: A longer piece would keep Ctrl-C waiting.
_MAX_PIECE_SIZE = 1 << 23

# A code's *verdict* says what becomes of its entries. Verdicts have their bits so far apart that
# one running sum over a tile counts each kind in a field of its own.
_FIELD_BITS = 12
_FIELD_MASK = (1 << _FIELD_BITS) - 1
_RIGHT = 0
_LEFT = 1
_READ_VALUE = 1 << _FIELD_BITS
_MISSING = 1 << 2 * _FIELD_BITS  # Plus _LEFT or _RIGHT.


class _Buffer(NamedTuple):
    """All that moves with an entry."""

    codes: Codes
    rows: Int32s
    targets: EntryTargets


class _Scratch(NamedTuple):
    """One thread's arrays."""

    verdicts: Int32s  #: [n_codes]
    goes_left: Int32s  #: [TILE_SIZE]: _LEFT or _RIGHT
    to_read: Int32s  #: [TILE_SIZE]: places in the tile of the entries that their codes leave open
    strays: Int64s  #: [2, TILE_SIZE]: those that lie at the _RIGHT end, and at the _LEFT end

    @classmethod
    def new(cls) -> "_Scratch":
        return cls(
            verdicts=np.empty(MAX_BINS + 1, np.int32),
            goes_left=np.empty(TILE_SIZE, np.int32),
            to_read=np.empty(TILE_SIZE, np.int32),
            strays=np.empty((2, TILE_SIZE), np.int64),
        )


@inline
def _swap_outputs(targets: EntryTargets, entry: int, other: int) -> None:
    for output in range(targets.n_outputs):
        a = unsigned(entry * targets.n_outputs + output)
        b = unsigned(other * targets.n_outputs + output)
        if len(targets.classes):
            targets.classes[a], targets.classes[b] = targets.classes[b], targets.classes[a]
        else:
            targets.numbers[a], targets.numbers[b] = targets.numbers[b], targets.numbers[a]


@inline
def _swap(buffer: _Buffer, entry: int, other: int) -> None:
    codes, rows, targets = buffer
    first = entry * codes.stride
    other_first = other * codes.stride
    if codes.stride:
        swap_codes(codes.flat, first, other_first)
    if codes.stride > N_LANES:  # Tables of one or two vectors are spared a loop.
        swap_codes(codes.flat, first + N_LANES, other_first + N_LANES)
        for column in range(2 * N_LANES, codes.stride, N_LANES):
            swap_codes(codes.flat, first + column, other_first + column)

    a = unsigned(entry)
    b = unsigned(other)
    rows[a], rows[b] = rows[b], rows[a]
    if targets.n_outputs > 1:
        _swap_outputs(targets, entry, other)
    elif len(targets.classes):
        targets.classes[a], targets.classes[b] = targets.classes[b], targets.classes[a]
    else:
        targets.numbers[a], targets.numbers[b] = targets.numbers[b], targets.numbers[a]
    if len(targets.weights):
        targets.weights[a], targets.weights[b] = targets.weights[b], targets.weights[a]


@inline
def _set_verdicts(split: Split, levels: Int64s, verdicts: Int32s) -> None:
    if split.kind == THRESHOLD:
        verdicts[: split.first_code].fill(_LEFT)
        verdicts[split.first_code : split.last_code + 1].fill(_READ_VALUE)
        verdicts[max(split.first_code, split.last_code + 1) :].fill(_RIGHT)
    elif split.kind == SUBSET_BY_CODE:
        verdicts.fill(_RIGHT)
        for level in levels[split.first_level : split.first_level + split.n_levels]:
            if level < MAX_BINS:  # The key of missing values may be listed too.
                verdicts[level + 1] = _LEFT
    else:
        verdicts.fill(_READ_VALUE)
    verdicts[MISSING_CODE] = _MISSING + split.missing_left


@inline
def _decide_sides(
    raw: RawTable,
    buffer: _Buffer,
    split: Split,
    levels: Int64s,
    start: int,
    size: int,
    next_start: int,
    sides: Sides,
    scratch: _Scratch,
) -> None:
    """Fill `scratch.goes_left` for a tile, and note in `sides` what was read.

    Meanwhile the codes of the tile at `next_start` are fetched.
    """
    column = split.column
    goes_left = scratch.goes_left
    counts = 0
    if buffer.codes.stride:
        next_codes = signed(buffer.codes.flat.ctypes.data) + next_start * buffer.codes.stride
        for index in range(size):  # Without a branch: an index is always listed, but seldom kept.
            verdict = scratch.verdicts[unsigned(code_of(buffer.codes, start + index, column))]
            goes_left[index] = verdict & _LEFT
            scratch.to_read[unsigned((counts >> _FIELD_BITS) & _FIELD_MASK)] = index
            counts += verdict
            prefetch(next_codes + index * buffer.codes.stride + column)
    else:
        for index in range(size):
            scratch.to_read[index] = index
        counts = size * _READ_VALUE
    n_to_read = (counts >> _FIELD_BITS) & _FIELD_MASK
    sides.n_missing += counts >> 2 * _FIELD_BITS

    highest_left = sides.highest_left
    lowest_right = sides.lowest_right
    for index in scratch.to_read[:n_to_read]:
        key = read_any_key(raw, buffer.rows[unsigned(start + index)], column)
        if is_missing(key, raw.kinds[unsigned(column)]):  # Only in a table without codes.
            goes_left[unsigned(index)] = split.missing_left
            sides.n_missing += 1
            continue
        if split.kind == THRESHOLD:
            is_left = key <= split.key
        else:
            is_left = levels[unsigned(find(levels, split.first_level, split.n_levels, key))] == key
        goes_left[unsigned(index)] = signed(is_left)
        highest_left = max(highest_left, key if is_left else MIN_KEY)
        lowest_right = min(lowest_right, MAX_KEY if is_left else key)
    sides.highest_left = highest_left
    sides.lowest_right = lowest_right


@inline
def _regroup(
    raw: RawTable,
    buffer: _Buffer,
    split: Split,
    levels: Int64s,
    piece: Piece,
    sides: Sides,
    scratch: _Scratch,
) -> int:
    """Take tiles from both ends and swap their strays. Return where the right side starts.

    Strays that found no partner wait at their end, and the next tile comes from the other one.
    """
    unseen_start = piece.start
    unseen_stop = piece.start + piece.size
    waiting_end = _LEFT
    first_waiting = 0
    n_waiting = 0
    while unseen_start < unseen_stop:
        size = min(TILE_SIZE, unseen_stop - unseen_start)
        if n_waiting and waiting_end == _LEFT:
            end = _RIGHT
            unseen_stop -= size
            start = unseen_stop
        else:
            end = _LEFT
            start = unseen_start
            unseen_start += size
        next_start = start + TILE_SIZE if end == _LEFT else start - TILE_SIZE
        _decide_sides(raw, buffer, split, levels, start, size, next_start, sides, scratch)

        new_strays = scratch.strays[end]
        n_new = 0
        for index in range(size):  # Again listed always, and kept if the side is not this end.
            new_strays[unsigned(n_new)] = start + index
            n_new += scratch.goes_left[index] ^ end

        waiting = scratch.strays[waiting_end]
        n_swaps = min(n_waiting, n_new)
        for index in range(n_swaps):
            _swap(buffer, waiting[unsigned(first_waiting + index)], new_strays[index])
        if n_new > n_waiting:
            waiting_end = end
            first_waiting = n_swaps
            n_waiting = n_new - n_swaps
        else:
            first_waiting += n_swaps
            n_waiting -= n_swaps

    # The ends have met. The last strays go next to that border, the nearest first, which moves it.
    border = unseen_start
    waiting = scratch.strays[waiting_end]
    for index in range(n_waiting):
        if waiting_end == _LEFT:
            stray = waiting[unsigned(first_waiting + n_waiting - 1 - index)]
            border -= 1
            destination = border
        else:
            stray = waiting[unsigned(first_waiting + index)]
            destination = border
            border += 1
        _swap(buffer, stray, destination)
    return border


@kernel
def _partition(
    raw: RawTable,
    buffer: _Buffer,
    splits: Records,
    levels: Int64s,
    pieces: Records,
    piece_sides: Records,
    scratch: _Scratch,
) -> None:
    """Regroup each piece as if it were a node, and fill in its SIDES."""
    for index in range(len(pieces)):
        piece = pieces[index]
        split = splits[piece.node]
        sides = piece_sides[index]
        if buffer.codes.stride:
            _set_verdicts(split, levels, scratch.verdicts)
        border = _regroup(raw, buffer, split, levels, piece, sides, scratch)
        sides.start = piece.start
        sides.n_left = border - piece.start
        sides.n_right = piece.size - sides.n_left


@kernel
def _swap_ranges(buffer: _Buffer, starts: Int64s, other_starts: Int64s, sizes: Int64s) -> None:
    for index in range(len(sizes)):
        for offset in range(sizes[index]):
            _swap(buffer, starts[index] + offset, other_starts[index] + offset)


def swap_ranges_call(
    entries: Entries, starts: np.ndarray, other_starts: np.ndarray, sizes: np.ndarray
) -> KernelCall:
    buffer = _Buffer(entries.codes, entries.rows, entries.targets)
    return partial(_swap_ranges, buffer, starts, other_starts, sizes)


def _sum_sides(nodes: np.ndarray, pieces: np.ndarray, piece_sides: np.ndarray) -> np.ndarray:
    """Return the nodes' SIDES, given those of their pieces."""
    first_pieces = pieces["node"].searchsorted(np.arange(len(nodes)))
    sides = new_sides(len(nodes))
    sides["start"] = nodes["start"]
    for field in ("n_left", "n_right", "n_missing"):
        sides[field] = np.add.reduceat(piece_sides[field], first_pieces)
    sides["highest_left"] = np.maximum.reduceat(piece_sides["highest_left"], first_pieces)
    sides["lowest_right"] = np.minimum.reduceat(piece_sides["lowest_right"], first_pieces)
    return sides


class _StrayRanges(NamedTuple):
    """The strays of one side, as a range in each piece. They are numbered through all pieces."""

    stops: np.ndarray  #: [n_pieces]: each range's stop in the buffer
    counts_so_far: np.ndarray  #: [n_pieces]: the strays up to there

    @classmethod
    def between(cls, starts: np.ndarray, stops: np.ndarray) -> "_StrayRanges":
        return cls(stops, np.cumsum(np.maximum(stops - starts, 0)))

    def places(self, numbers: np.ndarray) -> np.ndarray:
        """Return where the strays with these numbers lie in the buffer."""
        piece = self.counts_so_far.searchsorted(numbers, "right")
        return self.stops[piece] - self.counts_so_far[piece] + numbers


def _join_pieces(
    entries: Entries, pieces: np.ndarray, piece_sides: np.ndarray, sides: np.ndarray
) -> None:
    """Make one left and one right side of each node's regrouped pieces.

    A node has equally many strays on either side of its border, so those of one number are swapped.
    """
    node_borders = (sides["start"] + sides["n_left"])[pieces["node"]]
    piece_borders = pieces["start"] + piece_sides["n_left"]
    piece_stops = pieces["start"] + pieces["size"]
    on_left = _StrayRanges.between(piece_borders, np.minimum(piece_stops, node_borders))
    on_right = _StrayRanges.between(np.maximum(pieces["start"], node_borders), piece_borders)

    # Cut the numbers wherever either side's range ends, and often enough to share out the work.
    n_strays = on_left.counts_so_far[-1]
    regular = np.arange(0, n_strays, PIECE_SIZE)
    bounds = np.unique(np.concatenate([on_left.counts_so_far, on_right.counts_so_far, regular]))
    sizes = np.diff(bounds)
    left_starts = on_left.places(bounds[:-1])
    right_starts = on_right.places(bounds[:-1])

    def task(span: slice) -> None:
        swap_ranges_call(entries, left_starts[span], right_starts[span], sizes[span])()

    entries.threads.run(task, 8 * sizes)


def partition_call(
    entries: Entries,
    splits: np.ndarray,
    levels: np.ndarray,
    pieces: np.ndarray,
    piece_sides: np.ndarray,
) -> KernelCall:
    """The call fills in `piece_sides`, which must be as `new_sides` makes them."""
    return partial(
        _partition,
        entries.raw,
        _Buffer(entries.codes, entries.rows, entries.targets),
        splits,
        levels,
        pieces,
        piece_sides,
        _Scratch.new(),
    )


def partition(
    entries: Entries, nodes: np.ndarray, splits: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Move the entries, and return each node's SIDES."""
    per_thread = -(-int(nodes["size"].sum()) // entries.threads.count)
    pieces = cut_pieces(nodes, min(max(per_thread, PIECE_SIZE), _MAX_PIECE_SIZE))
    piece_sides = new_sides(len(pieces))

    def task(span: slice) -> None:
        partition_call(entries, splits, levels, pieces[span], piece_sides[span])()

    cost_per_entry = 2 + entries.codes.stride // 8 if entries.codes.stride else 20
    entries.threads.run(task, pieces["size"] * cost_per_entry + 50)
    if len(pieces) == len(nodes):
        return piece_sides
    sides = _sum_sides(nodes, pieces, piece_sides)
    _join_pieces(entries, pieces, piece_sides, sides)
    return sides
