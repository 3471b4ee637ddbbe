"""Raw values to one-byte codes.

A table over evenly spaced values gives each value's code, or the few codes that it may have. Only
then are keys compared. That takes a fraction of a binary search's time.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.keys import F32, F64, MAX_KEY, to_floats
from gputree.backends.numba.compiling import at, inline, kernel, load, signed
from gputree.backends.numba.entries import TILE, Data, Entries, aligned, layout_of
from gputree.backends.numba.keys import is_missing, key_at, raw_of
from gputree.backends.numba.threads import Threads
from gputree.backends.records import MISSING_CODE, Bins, Objective, Table, Targets

#: Enough that a cell rarely holds two edges of a bell-shaped column.
CELLS = 2048
#: Entries are moved in words of this many bytes.
WORD = 16
_BLOCK = 8 * TILE


class _Guide(NamedTuple):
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
    guide = _Guide(np.where(usable, low, 0.0), np.where(usable, scales, 1.0), codes)
    _fill_guide(np.ascontiguousarray(values), guide)
    return guide


@inline
def _encode_column(
    data: Data, guide: _Guide, start: int, stop: int, column: int, kind: int
) -> None:
    raw, edges, lowest = data.raw, data.edges[column], guide.codes[column]
    origin, scale = guide.origins[column], guide.scales[column]
    base = raw.address + column * raw.column_stride
    for entry in range(start, stop):
        address = base + data.rows[at(entry)] * raw.row_stride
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
        data.codes[at(entry * data.stride + column)] = (
            MISSING_CODE if is_missing(key, kind) else code
        )


@kernel
def _encode(data: Data, guide: _Guide, start: int, stop: int) -> None:
    for first in range(start, stop, TILE):
        last = min(first + TILE, stop)
        for column, kind in enumerate(data.raw.kinds):
            # A constant kind lets the compiler drop the other types' branches.
            if kind == F32:
                _encode_column(data, guide, first, last, column, F32)
            else:
                _encode_column(data, guide, first, last, column, kind)


def _doubled(values: np.ndarray) -> np.ndarray:
    buffer = np.empty(2 * len(values), values.dtype)
    buffer[: len(values)] = values
    return buffer


def encode(
    context: Threads, table: Table, targets: Targets, bins: Bins, objective: Objective, scratch: int
) -> Entries:
    n, stride = len(targets.rows), -(-len(table.kinds) // WORD) * WORD
    data = Data(
        codes=aligned(2 * n * stride, np.uint8),
        rows=_doubled(targets.rows),
        targets=_doubled(targets.values),
        weights=np.empty(0) if targets.weights is None else _doubled(targets.weights),
        stride=stride,
        raw=raw_of(table),
        edges=bins.edges,
        divisible=bins.divisible,
        exact=bins.exact,
        criterion=objective.criterion,
        classes=objective.n_classes,
        min_rows=objective.min_rows,
        layout=layout_of(objective),
    )
    guide = _guide(bins, table.kinds)
    context.run(
        lambda span: _encode(data, guide, span.start * _BLOCK, min(span.stop * _BLOCK, n)),
        np.full(-(-n // _BLOCK), 3 * _BLOCK * len(table.kinds)),
    )
    return Entries(data, table, bins, objective, context, scratch // context.count)
