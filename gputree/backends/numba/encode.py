"""Raw values to one-byte codes.

A table over evenly spaced values gives each value's code, or the few codes that it may have. Only
then are keys compared. That takes a fraction of a binary search's time.
"""

from typing import Any, NamedTuple

import numpy as np

from gputree.backends.keys import F32, F64, MAX_KEY, to_floats
from gputree.backends.numba.compiling import at, inline, kernel, load, reinterpret, signed
from gputree.backends.numba.entries import TILE, aligned
from gputree.backends.numba.keys import Raw, find, is_missing, key_at, raw_of
from gputree.backends.numba.threads import Threads
from gputree.backends.records import MAX_BINS, MISSING_CODE, Bins, Coded, Table

#: Enough that a cell rarely holds two edges of a bell-shaped column.
CELLS = 2048
#: Entries are moved in words of this many bytes.
WORD = 16
#: Rows of float32 are encoded in stretches of this many cells, if they have few columns.
_STRETCH, _FEW_COLUMNS = 512, 128
_CODES, _HIGHEST = MAX_BINS + 1, 2**31 - 1


class _Guide(NamedTuple):
    edges: np.ndarray
    origins: np.ndarray  #: [n_cols]: the value at which cell 0 starts
    scales: np.ndarray  #: [n_cols]: cells per unit of value
    codes: np.ndarray  #: [n_cols, CELLS + 2]: each cell's lowest code, the highest, and NaN's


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
    codes = np.full((len(kinds), CELLS + 2), MISSING_CODE, np.uint8)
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


@kernel
def _encode(raw: Raw, guide: _Guide, codes: np.ndarray, start: int, stop: int) -> None:
    for first in range(start, stop, TILE):
        last = min(first + TILE, stop)
        for column, kind in enumerate(raw.kinds):
            # A constant kind lets the compiler drop the other types' branches.
            if kind == F32:
                _encode_column(raw, guide, codes, first, last, column, F32)
            else:
                _encode_column(raw, guide, codes, first, last, column, kind)


class _Singles(NamedTuple):
    """The guide for a stretch of whole rows of float32, with one value for each of its cells."""

    origins: np.ndarray
    scales: np.ndarray
    columns: np.ndarray
    lowest: np.ndarray  #: the guide's codes, flat
    edges: np.ndarray  #: [n_cols * _CODES] int32. That of missing values is the highest of all.

    @classmethod
    def of(cls, guide: _Guide) -> "_Singles":
        n_cols, n_codes = guide.edges.shape
        edges = np.full((n_cols, _CODES), _HIGHEST, np.int32)
        edges[:, 1:n_codes] = guide.edges[:, 1:].clip(-_HIGHEST, _HIGHEST)
        columns = np.arange(_STRETCH // n_cols * n_cols, dtype=np.int32) % n_cols
        return cls(
            guide.origins[columns],
            guide.scales[columns],
            columns,
            guide.codes.ravel(),
            edges.ravel(),
        )


@kernel
def _encode_singles(
    values: np.ndarray,
    guide: _Guide,
    singles: _Singles,
    codes: np.ndarray,
    keys: np.ndarray,
    cells: np.ndarray,
) -> None:
    """A first loop, which the compiler turns into vector instructions, leaves little to do."""
    n_cols, lowest, edges = len(guide.origins), singles.lowest, singles.edges
    step = len(singles.columns) // n_cols
    for first in range(0, len(codes), step):
        own = values[first * n_cols : (first + step) * n_cols]
        for index in range(len(own)):
            bits = reinterpret(own[index], np.int32)
            keys[index] = ((bits & _HIGHEST) ^ (bits >> 31)) - (bits >> 31)
            cell = _cell(np.float64(own[index]), singles.origins[index], singles.scales[index])
            cell = cell if own[index] == own[index] else CELLS + 1
            cells[index] = singles.columns[index] * (CELLS + 2) + cell
        for row in range(len(own) // n_cols):
            record = codes[at(first + row)]
            for column in range(n_cols):
                key = keys[at(row * n_cols + column)]
                place = column * _CODES + lowest[at(cells[at(row * n_cols + column)])]
                place += key > edges[at(place)]
                if key > edges[at(place)]:
                    highest = column * _CODES + lowest[at(cells[at(row * n_cols + column)] + 1)]
                    place = _bisect(edges, place, highest, key)
                record[column] = place & _CODES - 1


def encode(context: Threads, table: Table, bins: Bins, scratch: int) -> Coded:
    n_rows, n_cols = len(table.values), len(bins.edges)
    stride, values = -(-n_cols // WORD) * WORD, table.values
    codes = aligned(n_rows * stride, np.uint8).reshape(n_rows, stride)
    if not codes.size:
        return Coded(table, bins, codes)
    raw, guide = raw_of(table), _guide(bins, table.kinds)
    if values.dtype == np.float32 and values.flags.c_contiguous and n_cols <= _FEW_COLUMNS:
        singles, flat = _Singles.of(guide), np.asarray(values).reshape(-1).view()
        flat.flags.writeable = False  # One compiled form serves both.

        def task(span: slice) -> None:
            own = flat[span.start * n_cols : span.stop * n_cols]
            _encode_singles(own, guide, singles, codes[span], *np.empty((2, _STRETCH), np.int32))

        context.over_range(task, n_rows, 2 * n_cols)
    else:
        context.over_range(
            lambda s: _encode(raw, guide, codes, s.start, s.stop), n_rows, 3 * n_cols
        )
    return Coded(table, bins, codes)
