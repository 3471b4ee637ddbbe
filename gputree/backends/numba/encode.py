"""Raw values to one-byte codes.

A table over evenly spaced values gives each value's code, or the few codes that it may have. Only
then are keys compared. That takes a fraction of a binary search's time. Where edges are round
numbers, not even that is needed.
"""

from typing import Any, NamedTuple

import numpy as np

from gputree.backends.keys import F32, F64, MAX_KEY, round_edges, to_floats
from gputree.backends.numba.compiling import at, inline, kernel, load, signed
from gputree.backends.numba.entries import TILE, aligned
from gputree.backends.numba.keys import Raw, find, is_missing, key_at, raw_of
from gputree.backends.numba.threads import Threads
from gputree.backends.records import MISSING_CODE, Bins, Coded, Table

#: Enough that a cell rarely holds two edges of a bell-shaped column.
CELLS = 2048
#: Entries are moved in words of this many bytes.
WORD = 16
#: With fewer rows, a table of all prefixes takes longer to fill than it saves.
_MANY_ROWS = 1 << 15
_INFINITY = 0x7F800000


class _Guide(NamedTuple):
    edges: np.ndarray
    origins: np.ndarray  #: [n_cols]: the value at which cell 0 starts
    scales: np.ndarray  #: [n_cols]: cells per unit of value
    codes: np.ndarray  #: [n_cols, CELLS + 1]: the lowest code of each cell, then the highest of all


@inline
def _cell(value: float, origin: float, scale: float) -> Any:
    place = (value - origin) * scale
    place = place if place > 0 else 0.0
    return np.int32(place if place < CELLS - 1.0 else CELLS - 1.0)


@kernel
def _fill_guide(values: np.ndarray, guide: _Guide) -> None:
    """Edges go through the same rounding as values will, so the guide is never wrong."""
    for column in range(len(values)):
        origin, scale, passed = guide.origins[column], guide.scales[column], 0
        for cell in range(CELLS + 1):
            while passed < values.shape[1] and _cell(values[column, passed], origin, scale) < cell:
                passed += 1
            guide.codes[column, cell] = passed + 1


def _guide(bins: Bins, kinds: np.ndarray) -> _Guide:
    edges, floats = bins.edges[:, 1:-1], (kinds <= F64)[:, None]
    # Edges of floats may lie just beyond an infinity, or on the key of NaN.
    values = np.where(floats, to_floats(edges, kinds[:, None]), edges)
    values = np.where(np.isnan(values), np.copysign(np.inf, edges), values)
    values[floats & (edges >= MAX_KEY - 1)] = np.inf
    finite = np.isfinite(values)
    low = values.min(axis=1, where=finite, initial=np.inf)
    with np.errstate(all="ignore"):
        scales = (CELLS - 2) / (values.max(axis=1, where=finite, initial=-np.inf) - low)
    usable = np.isfinite(scales) & (scales > 0)
    codes = np.empty((len(kinds), CELLS + 1), np.uint8)
    guide = _Guide(bins.edges, np.where(usable, low, 0.0), np.where(usable, scales, 1.0), codes)
    _fill_guide(np.ascontiguousarray(values), guide)
    return guide


@inline
def _bisect(edges: np.ndarray, low: int, high: int, key: int) -> int:
    return find(edges, low, high - low + 1, key)


@inline
def _encode_column(
    raw: Raw, guide: _Guide, codes: np.ndarray, start: int, stop: int, column: int, kind: int
) -> None:
    edges, lowest = guide.edges[column], guide.codes[column]
    origin, scale = guide.origins[column], guide.scales[column]
    for row in range(start, stop):
        address = raw.address + column * raw.column_stride + row * raw.row_stride
        key = key_at(address, kind)
        if kind == F32:
            value = np.float64(load(address, np.float32))
        else:
            value = load(address, np.float64) if kind == F64 else np.float64(key)
        cell = _cell(value, origin, scale)
        code = signed(lowest[at(cell)])
        code += key > edges[at(code)]
        if key > edges[at(code)]:
            code = _bisect(edges, code, signed(lowest[at(cell + 1)]), key)
        codes[at(row), at(column)] = MISSING_CODE if is_missing(key, kind) else code


def _by_prefix(bins: Bins, kinds: np.ndarray, worth: bool) -> tuple[np.ndarray, np.ndarray]:
    """Where the first 16 bits of a float32 decide its code, return a table's number. And those."""
    inner = bins.edges[:, 1:-1]
    able = (kinds == F32) & (inner == round_edges(inner.clip(-_INFINITY, _INFINITY))).all(axis=1) & worth
    tables = np.empty((np.count_nonzero(able), 1 << 16), np.uint8)
    for table, edges in zip(tables, inner[able], strict=True):
        # How many prefixes each code has, from the lowest value up.
        ends = (edges + 1 >> 16) + (1 << 15)
        counts = np.diff(ends, prepend=0, append=1 << 16)
        rising = np.arange(1, len(counts) + 1, dtype=np.uint8).repeat(counts)
        table[: 1 << 15], table[1 << 15 :] = rising[1 << 15 :], rising[(1 << 15) - 1 :: -1]
    return np.where(able, np.cumsum(able) - 1, -1), tables


@inline
def _look_up(
    raw: Raw, table: np.ndarray, codes: np.ndarray, start: int, stop: int, column: int
) -> None:
    for row in range(start, stop):
        bits = load(raw.address + column * raw.column_stride + row * raw.row_stride, np.uint32)
        code = table[at(bits >> 16)]
        codes[at(row), at(column)] = code & -signed(bits & 0x7FFFFFFF <= _INFINITY)


@kernel
def _encode(
    raw: Raw,
    guide: _Guide,
    numbers: np.ndarray,
    tables: np.ndarray,
    codes: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for first in range(start, stop, TILE):
        last = min(first + TILE, stop)
        for column, kind in enumerate(raw.kinds):
            if numbers[column] >= 0:
                _look_up(raw, tables[numbers[column]], codes, first, last, column)
            elif kind == F32:  # A constant kind lets the compiler drop the other types' branches.
                _encode_column(raw, guide, codes, first, last, column, F32)
            elif kind == F64:
                _encode_column(raw, guide, codes, first, last, column, F64)
            else:
                _encode_column(raw, guide, codes, first, last, column, kind)


def encode(context: Threads, table: Table, bins: Bins, scratch: int) -> Coded:
    n_rows, n_cols = len(table.values), len(bins.edges)
    stride = -(-n_cols // WORD) * WORD
    codes = aligned(n_rows * stride, np.uint8).reshape(n_rows, stride)
    if codes.size:
        worth = n_rows >= _MANY_ROWS and n_cols << 16 <= scratch
        ways = raw_of(table), _guide(bins, table.kinds), *_by_prefix(bins, table.kinds, worth)
        context.over_range(lambda s: _encode(*ways, codes, s.start, s.stop), n_rows, 2 * n_cols)
    return Coded(table, bins, codes)
