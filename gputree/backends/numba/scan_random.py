"""The best of one random cut per column: the operations of the NumPy back end.

Raw values are read only where the code is the lowest, the highest or that of the cut.
"""

from typing import Any

import numpy as np

from gputree.backends.hashing import FIRST, SECOND, STEP
from gputree.backends.keys import F32, F64, MAX_KEY, MIN_KEY
from gputree.backends.numba.compiling import at, inline, kernel, reinterpret, signed
from gputree.backends.numba.entries import (
    Data,
    Entries,
    addend,
    has_two_classes,
    is_counted,
    is_regression,
    n_terms,
    rows_and_weight,
)
from gputree.backends.numba.keys import find, prefetch_rows, read_key, value_of
from gputree.backends.numba.score import Left, score
from gputree.backends.numpy.scan_random import LARGEST_32, LARGEST_64
from gputree.backends.records import MAX_BINS, MISSING_CODE, Batch, no_cuts

#: Most rows of a node of up to this many entries will be read.
_FEW = 24


@inline
def _mix(x: Any) -> Any:
    x = x + STEP
    x = (x ^ (x >> at(30))) * FIRST
    x = (x ^ (x >> at(27))) * SECOND
    return x ^ (x >> at(31))


@inline
def _draw(bits: Any, low: int, high: int, kind: int) -> int:
    share = signed(bits >> at(11)) * 2.0**-53
    if kind <= F64:
        largest = LARGEST_32 if kind == F32 else LARGEST_64
        first = value_of(min(max(low, -largest), largest), kind)
        value = first * (1.0 - share) + value_of(min(max(high, -largest), largest), kind) * share
        key = reinterpret(abs(value), np.int64)
        if kind == F32:
            single = np.float32(abs(value))
            key = reinterpret(single, np.int32) - signed(single > abs(value))
        key = -key if value < 0 else key
    else:
        key = low + signed(at(share * np.float64(at(high - low))))
    return max(min(key, high - signed(high > low)), low)


@inline
def _code(data: Data, entry: int, column: int) -> int:
    return signed(data.codes[at(entry * data.stride + column)])


@inline
def _range_of(data: Data, node: Any, column: int) -> tuple[int, int, bool]:
    """Return the lowest and highest known key, and whether any is missing."""
    first, last, least = MAX_BINS, MISSING_CODE, MAX_BINS
    for entry in range(node.start, node.start + node.size):
        code = _code(data, entry, column)
        first, last, least = min(first, code - 1 & MAX_BINS), max(last, code), min(least, code)
    low, high = MAX_KEY, MIN_KEY
    for entry in range(node.start, node.start + node.size * (last > MISSING_CODE)):
        code = _code(data, entry, column)
        if (code == first + 1) | (code == last):
            key = read_key(data.raw, data.rows[at(entry)], column)
            low, high = min(low, key), max(high, key)
    return low, high, least == MISSING_CODE


@inline
def _count_left(
    data: Data, node: Any, column: int, key: int, code: int, side: int, sums: np.ndarray
) -> None:
    """Sum in registers where the statistics are few, and without a branch that would be a guess."""
    rows, weight, first = 0, 0, 0
    for entry in range(node.start, node.start + node.size):
        found = _code(data, entry, column)
        left = -signed((found < code) & (found + side > MISSING_CODE))
        if found == code:
            left = -signed(read_key(data.raw, data.rows[at(entry)], column) <= key)
        term, amount, _, own = addend(data, node, entry)
        rows, weight = rows - left, weight + (own & left)
        if is_regression(data):
            first += amount & left
        elif has_two_classes(data):
            first += amount & left & term - 1
        else:
            sums[at(term)] += amount & left
    sums[0] += first
    if has_two_classes(data):
        sums[1] += weight - first
    if not is_counted(data):
        sums[len(sums) - 2] += weight
        sums[len(sums) - 1] += rows


@inline
def _scan_column(
    data: Data, node: Any, totals: np.ndarray, column: int, sums: np.ndarray, cut: Any
) -> None:
    (low, high, gaps), kind = _range_of(data, node, column), data.raw.kinds[column]
    if low > high or (low == high and not gaps):
        return
    bits = _mix(node.path ^ _mix(~at(column)))
    key, side = _draw(bits, low, high, kind), signed(bits) & signed(gaps & (low < high))
    code = find(data.edges[column], 1, data.edges.shape[1] - 1, key)
    sums.fill(0)
    _count_left(data, node, column, key, code, side, sums)
    rows, weight = rows_and_weight(data, sums, 0)
    found = score(data, node, totals, n_terms(data), Left(sums, 0, 0, 0, rows, weight))
    if found > cut.score:
        cut.score, cut.column, cut.key, cut.missing_left = found, column, key, side
        cut.first = cut.last = code


@kernel
def _scan_random(data: Data, batch: Batch, cuts: np.ndarray, sums: np.ndarray) -> None:
    for index, node in enumerate(batch.nodes):
        cut, ahead = cuts[index], batch.nodes[min(index + 2, len(cuts) - 1)]
        if ahead.size <= _FEW:
            prefetch_rows(data.raw, data.rows[ahead.start : ahead.start + ahead.size])
        for column in range(len(data.raw.kinds)):
            if batch.allowed[index, column]:
                _scan_column(data, node, batch.totals[index], column, sums, cut)


def scan_random(entries: Entries, batch: Batch) -> np.ndarray:
    cuts, sizes, n_stats = no_cuts(len(batch.nodes)), batch.nodes["size"], entries.objective.n_stats

    def task(span: slice) -> None:
        _scan_random(entries.data, batch.part(span), cuts[span], np.empty(n_stats, np.int64))

    entries.threads.run(task, np.count_nonzero(batch.allowed[0]) * (3 * sizes + 100 + n_stats) + 1)
    return cuts
