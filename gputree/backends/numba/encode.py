"""Raw values to one-byte codes.

A table over evenly spaced values gives each value's code, or the few codes that it may have. Only
then are keys compared. That takes a fraction of a binary search's time. For float32, the first
16 bits serve as the place in such a table, and where edges are round numbers they settle the code.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.keys import F32, F64, MAX_KEY, MIN_KEY, round_edges, to_floats
from gputree.backends.numba.compiling import at, inline, kernel, load, signed
from gputree.backends.numba.entries import TILE, aligned
from gputree.backends.numba.keys import Raw, find, is_missing, key_at, raw_of
from gputree.backends.numba.threads import Threads
from gputree.backends.numba.words import WORD
from gputree.backends.records import MISSING_CODE, Bins, Coded, Table

#: Enough that a cell rarely holds two edges of a bell-shaped column.
CELLS = 2048
#: With fewer rows, a table of all prefixes takes longer to fill than it saves.
_MANY_ROWS = 1 << 15
_INFINITY, _HALF = 0x7F800000, 1 << 15


class _Guide(NamedTuple):
    edges: np.ndarray
    origins: np.ndarray  #: [n_cols]: the value at which cell 0 starts
    scales: np.ndarray  #: [n_cols]: cells per unit of value
    codes: np.ndarray  #: [n_cols, CELLS + 1]: the lowest code of each cell, then the highest of all


@inline
def _cell(value: float, origin: float, scale: float) -> int:
    place = (value - origin) * scale
    return int(min(place, CELLS - 1.0)) if place > 0 else 0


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


class _Prefixes(NamedTuple):
    """For columns of float32, the lowest code of the values that start with each 16 bits."""

    numbers: np.ndarray  #: [n_cols]: each column's table, or -1
    final: np.ndarray  #: [n_cols] bool: whether that is always the code
    tables: np.ndarray


def _prefixes(bins: Bins, kinds: np.ndarray, worth: bool) -> _Prefixes:
    inner = bins.edges[:, 1:-1]
    near = inner.clip(-_INFINITY - 1, _INFINITY)
    # How many prefixes, from the lowest value up, start at or below each edge.
    ends = np.where(near < 0, -(-near >> 16), (near >> 16) + 1) + _HALF
    crowded = (ends[:, 3:] == ends[:, :-3]) & (near[:, 3:] > near[:, :-3] + 1)
    able = (kinds == F32) & ~crowded.any(axis=1) & worth
    tables = np.empty((np.count_nonzero(able), 2 * _HALF), np.uint8)
    for table, own in zip(tables, ends[able], strict=True):
        counts = np.diff(own, prepend=0, append=2 * _HALF)
        rising = np.arange(1, len(counts) + 1, dtype=np.uint8).repeat(counts)
        table[:_HALF], table[_HALF:] = rising[_HALF:], rising[_HALF - 1 :: -1]
    final = (inner == round_edges(near)).all(axis=1)
    return _Prefixes(np.where(able, np.cumsum(able) - 1, -1), final, tables)


@inline
def _look_up(
    raw: Raw,
    edges: np.ndarray,
    table: np.ndarray,
    codes: np.ndarray,
    rows: range,
    column: int,
    final: bool,
) -> None:
    for row in rows:
        bits = signed(
            load(raw.address + column * raw.column_stride + row * raw.row_stride, np.int32)
        )
        code, magnitude = signed(table[at(bits >> 16 & 0xFFFF)]), bits & 0x7FFFFFFF
        known = -signed(magnitude <= _INFINITY)
        if not final:
            key = ((magnitude ^ bits >> 63) - (bits >> 63)) & known | MIN_KEY & ~known
            code += key > edges[at(code)]
            if key > edges[at(code)]:
                code = _bisect(edges, code, len(edges) - 1, key)
        codes[at(row), at(column)] = code & known


@kernel
def _encode(
    raw: Raw, guide: _Guide, prefixes: _Prefixes, codes: np.ndarray, start: int, stop: int
) -> None:
    """Each call names a constant, which lets the compiler drop the other cases' branches."""
    for first in range(start, stop, TILE):
        last = min(first + TILE, stop)
        for column, kind in enumerate(raw.kinds):
            if prefixes.numbers[column] >= 0:
                edges, table = guide.edges[column], prefixes.tables[prefixes.numbers[column]]
                if prefixes.final[column]:
                    _look_up(raw, edges, table, codes, range(first, last), column, True)
                else:
                    _look_up(raw, edges, table, codes, range(first, last), column, False)
            elif kind == F32:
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
        ways = raw_of(table), _guide(bins, table.kinds), _prefixes(bins, table.kinds, worth)
        context.over_range(lambda s: _encode(*ways, codes, s.start, s.stop), n_rows, 2 * n_cols)
    return Coded(table, bins, codes)
