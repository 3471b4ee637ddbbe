"""Regroups entries by child: the left fills its range from the front, the right from the back."""

from typing import Any

import numpy as np

from gputree.backends.keys import MAX_KEY, MIN_KEY
from gputree.backends.numba.compiling import (
    at,
    atomic_add,
    atomic_max,
    atomic_min,
    copy_words,
    inline,
    kernel,
    signed,
)
from gputree.backends.numba.encode import WORD
from gputree.backends.numba.entries import PIECE_SIZE, TILE, Data, Entries, is_counted
from gputree.backends.numba.keys import find, read_key
from gputree.backends.records import MAX_BINS, MISSING_CODE, SIDES
from gputree.backends.work import blank_sides, cut_pieces

_FIELDS = len(SIDES.names or ())
_N_LEFT, _N_RIGHT, _N_MISSING, _LOW, _HIGH = range(_FIELDS)
_LEFT, _UNSURE = 1, 2


@inline
def _find_ways(cut: Any, levels: np.ndarray, ways: np.ndarray) -> None:
    """Say for each code whether it goes left or right, or needs its raw value read."""
    first, last = (0, 0) if cut.set_size and cut.key else (cut.first, cut.last)
    for code in range(MAX_BINS + 1):
        ways[code] = _LEFT * (code < first) + _UNSURE * ((first <= code) & (code <= last))
    if cut.set_size and cut.key:
        for level in levels[cut.set_start : cut.set_start + cut.set_size]:
            if level < MAX_BINS:
                ways[level + 1] = _LEFT
    ways[MISSING_CODE] = cut.missing_left


@kernel
def _partition(
    data: Data,
    nodes: np.ndarray,
    cuts: np.ndarray,
    levels: np.ndarray,
    pieces: np.ndarray,
    sides: np.ndarray,
    goes_left: np.ndarray,
    unsure: np.ndarray,
    ways: np.ndarray,
) -> None:
    """Each tile reserves its places in both children, so threads can share a node."""
    half = len(data.rows) // 2
    for piece in pieces:
        node, cut, side = nodes[piece.node], cuts[piece.node], piece.node * _FIELDS
        column = cut.column
        _find_ways(cut, levels, ways)
        front = node.start + (half if node.start < half else -half)
        low, high, n_missing = MIN_KEY, MAX_KEY, 0
        for start in range(piece.start, piece.start + piece.size, TILE):
            size = min(TILE, piece.start + piece.size - start)
            n_left, n_unsure = 0, 0
            for index in range(size):
                code = data.codes[at((start + index) * data.stride + column)]
                goes_left[index] = left = ways[code] & _LEFT
                n_left, n_missing = n_left + left, n_missing + (code == MISSING_CODE)
                unsure[at(n_unsure)] = index
                n_unsure += ways[code] >> 1
            for index in unsure[:n_unsure]:
                key = read_key(data.raw, data.rows[at(start + index)], column)
                left = signed(key <= cut.key)
                if cut.set_size:
                    left = signed(levels[at(find(levels, cut.set_start, cut.set_size, key))] == key)
                goes_left[at(index)] = left
                n_left += left
                low, high = max(low, key if left else MIN_KEY), min(high, MAX_KEY if left else key)

            to_left = front + atomic_add(sides, side + _N_LEFT, n_left)
            to_right = front + node.size - atomic_add(sides, side + _N_RIGHT, size - n_left)
            to_right -= size - n_left
            for index in range(size):
                left, source = goes_left[index], start + index
                target = to_right + ((to_left - to_right) & -left)
                to_left, to_right = to_left + left, to_right + 1 - left
                for byte in range(0, data.stride, WORD):
                    copy_words(data.codes, target * data.stride + byte, source * data.stride + byte)
                data.rows[at(target)] = data.rows[at(source)]
                data.targets[at(target)] = data.targets[at(source)]
                if not is_counted(data) and len(data.weights):
                    data.weights[at(target)] = data.weights[at(source)]
        atomic_add(sides, side + _N_MISSING, n_missing)
        atomic_max(sides, side + _LOW, low)
        atomic_min(sides, side + _HIGH, high)


def partition(
    entries: Entries, nodes: np.ndarray, cuts: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    data, sides, pieces = entries.data, blank_sides(len(nodes)), cut_pieces(nodes, PIECE_SIZE)

    def task(span: slice) -> None:
        _partition(
            data,
            nodes,
            cuts,
            levels,
            pieces[span],
            sides.view(np.int64),
            *np.empty((3, TILE), np.int64),
        )

    entries.threads.run(task, pieces["size"] * (2 + data.stride // 8) + 100)
    return sides
