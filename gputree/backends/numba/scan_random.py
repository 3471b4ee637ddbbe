"""The best of one random cut per column: the operations of the NumPy back end."""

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
from gputree.backends.numba.keys import is_missing, read_column, value_of
from gputree.backends.numba.score import Left, score
from gputree.backends.numpy.scan_random import LARGEST_32, LARGEST_64
from gputree.backends.records import MAX_BINS, Batch, no_cuts

#: A column's keys are kept between the two passes, in a node of up to this many entries.
_KEPT = 1 << 18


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
def _count_left(
    data: Data, node: Any, start: int, keys: np.ndarray, key: int, side: int, sums: np.ndarray
) -> None:
    """Sum in registers where the statistics are few, and without a branch that would be a guess."""
    rows, weight, first = 0, 0, 0
    for index in range(len(keys)):
        left = -signed((keys[index] <= key) | ((keys[index] == MAX_KEY) & (side > 0)))
        term, amount, _, own = addend(data, node, start + index)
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
    data: Data,
    node: Any,
    totals: np.ndarray,
    column: int,
    kept: np.ndarray,
    sums: np.ndarray,
    cut: Any,
) -> None:
    kind, stop = data.raw.kinds[column], node.start + node.size
    low, high, gaps = MAX_KEY, MIN_KEY, False
    for start in range(node.start, stop, _KEPT):
        keys = kept[: min(_KEPT, stop - start)]
        read_column(data.raw, data.rows[start:], column, keys)
        for index in range(len(keys)):
            missing = is_missing(keys[index], kind)
            low, high = min(low, keys[index]), max(high, MIN_KEY if missing else keys[index])
            gaps |= missing
    if low > high or (low == high and not gaps):
        return
    bits = _mix(node.path ^ _mix(~at(column)))
    key, side = _draw(bits, low, high, kind), signed(bits) & signed(gaps & (low < high))
    sums.fill(0)
    for start in range(node.start, stop, _KEPT):
        keys = kept[: min(_KEPT, stop - start)]
        if node.size > _KEPT:
            read_column(data.raw, data.rows[start:], column, keys)
        _count_left(data, node, start, keys, key, side, sums)
    rows, weight = rows_and_weight(data, sums, 0)
    found = score(data, node, totals, n_terms(data), Left(sums, 0, 0, 0, rows, weight))
    if found > cut.score:
        cut.score, cut.column, cut.key, cut.missing_left = found, column, key, side


@kernel
def _scan_random(
    data: Data, batch: Batch, cuts: np.ndarray, kept: np.ndarray, sums: np.ndarray
) -> None:
    for index, node in enumerate(batch.nodes):
        cut = cuts[index]
        for column in range(len(data.raw.kinds)):
            if batch.allowed[index, column]:
                _scan_column(data, node, batch.totals[index], column, kept, sums, cut)
        cut.first, cut.last = 1, MAX_BINS


def scan_random(entries: Entries, batch: Batch) -> np.ndarray:
    cuts, sizes, n_stats = no_cuts(len(batch.nodes)), batch.nodes["size"], entries.objective.n_stats

    def task(span: slice) -> None:
        kept, sums = np.empty(min(sizes[span].max(), _KEPT), np.int64), np.empty(n_stats, np.int64)
        _scan_random(entries.data, batch.part(span), cuts[span], kept, sums)

    entries.threads.run(task, np.count_nonzero(batch.allowed[0]) * (5 * sizes + 40 + n_stats) + 1)
    return cuts
