"""Gives every raw value its one-byte code.

A lookup table gives each value's code, or the lowest of the few that it may have. Only then are
keys compared with edges, which takes a fraction of a binary search's time. There are two kinds:

- A *range table* serves any column. It cuts the span of the column's edges into equal intervals.
- A *prefix table* serves float32. It is indexed by a value's first 16 bits, with no arithmetic, and
  where the edges are round numbers it settles the code.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.keys import F32, F64, is_float, round_edges, to_floats
from gputree.backends.numba.annotations import Bools, Float64s, Int64s, Uint8s
from gputree.backends.numba.code_vectors import N_LANES
from gputree.backends.numba.compiler import inline, kernel, signed, unsigned
from gputree.backends.numba.entries import TILE_SIZE, empty_aligned
from gputree.backends.numba.intrinsics import load
from gputree.backends.numba.keys import (
    INFINITY_32,
    MAGNITUDE_32,
    RawTable,
    find,
    is_missing,
    key_at,
    raw_table,
)
from gputree.backends.numba.threads import Threads
from gputree.backends.records import MISSING_CODE, Bins, Table
from gputree.backends.records.table import MAX_KEY, MIN_KEY

#: Enough that an interval rarely holds two edges of a bell-shaped column.
_N_INTERVALS = 2048

_PREFIX_BITS = 16
_N_PREFIXES = 1 << _PREFIX_BITS
#: The prefixes of either sign.
_HALF_OF_PREFIXES = _N_PREFIXES // 2
#: With fewer rows, a prefix table takes longer to fill than it saves.
_PREFIX_MIN_ROWS = 1 << 15
#: A column with more edges than this within one prefix would need too many binary searches.
_MAX_EDGES_PER_PREFIX = 3
_NO_TABLE = -1


class _RangeTables(NamedTuple):
    """Every column's range table."""

    origins: Float64s  #: [n_cols]: the value at which the first interval starts
    scales: Float64s  #: [n_cols]: intervals per unit of value
    #: [n_cols, _N_INTERVALS + 1]: the lowest code in each interval, and then the highest of all.
    lowest_codes: Uint8s


class _PrefixTables(NamedTuple):
    """The prefix tables of the columns that have one."""

    table_of_column: Int64s  #: [n_cols], or _NO_TABLE
    settles_code: Bools  #: [n_cols]: whether a prefix's lowest code is also its only one
    lowest_codes: Uint8s  #: [n_tables, _N_PREFIXES]


@inline
def _interval_of(value: float, origin: float, scale: float) -> int:
    position = (value - origin) * scale
    return int(min(position, _N_INTERVALS - 1.0)) if position > 0 else 0


@kernel
def _fill_range_tables(edge_values: Float64s, tables: _RangeTables) -> None:
    """Edges go through the same rounding as values will, so a table is never wrong."""
    n_cols, n_edges = edge_values.shape
    for column in range(n_cols):
        origin = tables.origins[column]
        scale = tables.scales[column]
        n_below = 0
        for interval in range(_N_INTERVALS + 1):
            while (
                n_below < n_edges
                and _interval_of(edge_values[column, n_below], origin, scale) < interval
            ):
                n_below += 1
            tables.lowest_codes[column, interval] = n_below + 1


def _edge_values(bins: Bins, kinds: np.ndarray) -> np.ndarray:
    """Return the inner edges as the float64s that `_encode_by_range` takes values for."""
    edges = bins.edges[:, 1:-1]
    of_floats = is_float(kinds)[:, None]
    values = np.where(of_floats, to_floats(edges, kinds[:, None]), edges)
    # Edges of floats may lie just beyond an infinity, or on the key of NaN.
    values = np.where(np.isnan(values), np.copysign(np.inf, edges), values)
    values[of_floats & (edges >= MAX_KEY - 1)] = np.inf
    return np.ascontiguousarray(values)


def _range_tables(bins: Bins, kinds: np.ndarray) -> _RangeTables:
    values = _edge_values(bins, kinds)
    is_finite = np.isfinite(values)
    lowest = values.min(axis=1, where=is_finite, initial=np.inf)
    highest = values.max(axis=1, where=is_finite, initial=-np.inf)
    with np.errstate(all="ignore"):
        scales = (_N_INTERVALS - 2) / (highest - lowest)
    has_span = np.isfinite(scales) & (scales > 0)
    tables = _RangeTables(
        origins=np.where(has_span, lowest, 0.0),
        scales=np.where(has_span, scales, 1.0),
        lowest_codes=np.empty((len(kinds), _N_INTERVALS + 1), np.uint8),
    )
    _fill_range_tables(values, tables)
    return tables


def _prefix_tables(bins: Bins, kinds: np.ndarray, worthwhile: bool) -> _PrefixTables:
    if not worthwhile:
        no_tables = np.empty((0, _N_PREFIXES), np.uint8)
        return _PrefixTables(np.full(len(kinds), _NO_TABLE), np.zeros(len(kinds), bool), no_tables)
    edges = bins.edges[:, 1:-1]
    clipped = edges.clip(-INFINITY_32 - 1, INFINITY_32)
    # How many prefixes, from the lowest value up, start at or below each edge.
    from_zero = np.where(clipped < 0, -(-clipped >> _PREFIX_BITS), (clipped >> _PREFIX_BITS) + 1)
    n_started = _HALF_OF_PREFIXES + from_zero

    step = _MAX_EDGES_PER_PREFIX
    in_one_prefix = n_started[:, step:] == n_started[:, :-step]
    are_apart = clipped[:, step:] > clipped[:, :-step] + 1
    is_crowded = (in_one_prefix & are_apart).any(axis=1)
    has_table = (kinds == F32) & ~is_crowded

    lowest_codes = np.empty((np.count_nonzero(has_table), _N_PREFIXES), np.uint8)
    for table, started in zip(lowest_codes, n_started[has_table], strict=True):
        prefixes_per_code = np.diff(started, prepend=0, append=_N_PREFIXES)
        codes = np.arange(1, len(prefixes_per_code) + 1, dtype=np.uint8)
        by_value = codes.repeat(prefixes_per_code)
        # In the order of their bits, positive floats come first, and negative ones fall.
        table[:_HALF_OF_PREFIXES] = by_value[_HALF_OF_PREFIXES:]
        table[_HALF_OF_PREFIXES:] = by_value[_HALF_OF_PREFIXES - 1 :: -1]
    return _PrefixTables(
        table_of_column=np.where(has_table, np.cumsum(has_table) - 1, _NO_TABLE),
        settles_code=(edges == round_edges(clipped)).all(axis=1),
        lowest_codes=lowest_codes,
    )


@inline
def _encode_by_range(
    raw: RawTable,
    edges: Int64s,
    tables: _RangeTables,
    codes: Uint8s,
    rows: range,
    column: int,
    kind: int,
) -> None:
    """Encode some rows of one column, whose `edges` these are."""
    lowest_codes = tables.lowest_codes[column]
    origin = tables.origins[column]
    scale = tables.scales[column]
    for row in rows:
        address = raw.address + column * raw.column_stride + row * raw.row_stride
        key = key_at(address, kind)
        if kind == F32:
            value = np.float64(load(address, np.float32))
        elif kind == F64:
            value = load(address, np.float64)
        else:
            value = np.float64(key)
        interval = _interval_of(value, origin, scale)
        code = signed(lowest_codes[unsigned(interval)])
        code += key > edges[unsigned(code)]  # One step up is common, so it takes no branch.
        if key > edges[unsigned(code)]:
            highest_code = signed(lowest_codes[unsigned(interval + 1)])
            code = find(edges, code, highest_code - code + 1, key)
        codes[unsigned(row), unsigned(column)] = MISSING_CODE if is_missing(key, kind) else code


@inline
def _encode_by_prefix(
    raw: RawTable,
    edges: Int64s,
    lowest_codes: Uint8s,
    codes: Uint8s,
    rows: range,
    column: int,
    settles_code: bool,
) -> None:
    """As `_encode_by_range`. NaN is told apart by a mask, since a branch could be mispredicted."""
    for row in rows:
        address = raw.address + column * raw.column_stride + row * raw.row_stride
        bits = signed(load(address, np.int32))
        prefix = (bits >> _PREFIX_BITS) & (_N_PREFIXES - 1)
        code = signed(lowest_codes[unsigned(prefix)])
        magnitude = bits & MAGNITUDE_32
        known_mask = -signed(magnitude <= INFINITY_32)  # All bits, or for NaN none.
        if not settles_code:
            sign = bits >> 63
            key = (magnitude ^ sign) - sign
            key = (key & known_mask) | (MIN_KEY & ~known_mask)  # So NaN starts no search.
            code += key > edges[unsigned(code)]
            if key > edges[unsigned(code)]:
                code = find(edges, code, len(edges) - code, key)
        codes[unsigned(row), unsigned(column)] = code & known_mask  # MISSING_CODE is 0.


@kernel
def _encode(
    raw: RawTable,
    all_edges: Int64s,
    range_tables: _RangeTables,
    prefix_tables: _PrefixTables,
    codes: Uint8s,
    start: int,
    stop: int,
) -> None:
    """Encode a range of rows, column by column for each tile of them.

    The calls pass constants where they can, so that each loop loses the other cases' branches.
    """
    for tile_start in range(start, stop, TILE_SIZE):
        rows = range(tile_start, min(tile_start + TILE_SIZE, stop))
        for column in range(len(raw.kinds)):
            edges = all_edges[column]
            kind = raw.kinds[column]
            table = prefix_tables.table_of_column[column]
            if table != _NO_TABLE:
                lowest_codes = prefix_tables.lowest_codes[table]
                if prefix_tables.settles_code[column]:
                    _encode_by_prefix(raw, edges, lowest_codes, codes, rows, column, True)
                else:
                    _encode_by_prefix(raw, edges, lowest_codes, codes, rows, column, False)
            elif kind == F32:
                _encode_by_range(raw, edges, range_tables, codes, rows, column, F32)
            elif kind == F64:
                _encode_by_range(raw, edges, range_tables, codes, rows, column, F64)
            else:
                _encode_by_range(raw, edges, range_tables, codes, rows, column, kind)


def encode(threads: Threads, table: Table, bins: Bins, scratch: int) -> np.ndarray:
    """Return [n_rows, stride] codes, each row padded to whole vectors with undefined ones."""
    n_rows = len(table.values)
    n_cols = len(bins.edges)
    stride = -(-n_cols // N_LANES) * N_LANES
    codes = empty_aligned(n_rows * stride, np.uint8).reshape(n_rows, stride)
    if not codes.size:
        return codes

    raw = raw_table(table)
    range_tables = _range_tables(bins, table.kinds)
    worthwhile = n_rows >= _PREFIX_MIN_ROWS and n_cols * _N_PREFIXES <= scratch
    prefix_tables = _prefix_tables(bins, table.kinds, worthwhile)

    def task(span: slice) -> None:
        _encode(raw, bins.edges, range_tables, prefix_tables, codes, span.start, span.stop)

    threads.over_range(task, n_rows, cost=2 * n_cols)
    return codes
