"""Raw values to one-byte codes.

A table over evenly spaced values gives each value's code, or the few codes that it may have. Only
then are keys compared. That takes a fraction of a binary search's time.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.keys import F32, F64, MAX_KEY, to_floats
from gputree.backends.numba.compiling import at, inline, kernel, load, signed
from gputree.backends.numba.entries import TILE
from gputree.backends.numba.keys import Raw, is_missing, key_at, raw_of
from gputree.backends.numba.threads import Threads
from gputree.backends.records import MISSING_CODE, Bins, Coded, Table

#: Enough that a cell rarely holds two edges of a bell-shaped column.
CELLS = 2048
#: Entries are moved in words of this many bytes.
WORD = 16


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
            highest = signed(lowest[at(cell + 1)])
            while code < highest:
                middle = (code + highest) >> 1
                above = key > edges[at(middle)]
                code, highest = (middle + 1, highest) if above else (code, middle)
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


def encode(context: Threads, table: Table, bins: Bins, scratch: int) -> Coded:
    n_rows, n_cols = len(table.values), len(bins.edges)
    codes = np.empty((n_rows, -(-n_cols // WORD) * WORD), np.uint8)
    if n_cols:
        raw, guide = raw_of(table), _guide(bins, table.kinds)
        context.over_range(
            lambda s: _encode(raw, guide, codes, s.start, s.stop), n_rows, 3 * n_cols
        )
    return Coded(table, bins, codes)
