"""Reads raw values as keys, by address, so that one compiled kernel serves every type and order."""

from typing import NamedTuple

import numpy as np

from gputree.backends.keys import F32, F64, I8, I16, I32, I64, MISSING_KEY, N64, U8, U16, U32, U64
from gputree.backends.numba.annotations import Int32s, Int64s
from gputree.backends.numba.compiler import inline, signed, unsigned
from gputree.backends.numba.intrinsics import load, prefetch, reinterpret
from gputree.backends.records import Bins, Table
from gputree.backends.records.table import MIN_KEY
from gputree.backends.sparse import SparseRows

#: All of a float's bits but its sign.
MAGNITUDE_32 = 2**31 - 1
MAGNITUDE_64 = 2**63 - 1
#: The bits of infinity. Those of NaN have a greater magnitude.
INFINITY_32 = 0x7F800000
INFINITY_64 = 0x7FF0000000000000


class RawTable(NamedTuple):
    """A host table's memory. The table must outlive this."""

    address: int
    row_stride: int  #: in bytes
    column_stride: int  #: of a sparse table, from one stored value to the next
    kinds: Int64s  #: [n_cols]
    # Of a sparse table, the addresses of its other `SparseArrays`. A dense one has 0.
    row_starts_address: int = 0
    columns_address: int = 0


def raw_table(table: Table) -> RawTable:
    if isinstance(table.values, SparseRows):
        row_starts, columns, values = (array.ctypes.data for array in table.values.arrays)
        return RawTable(values, 0, table.values.dtype.itemsize, table.kinds, row_starts, columns)
    row_stride, column_stride = table.values.strides
    return RawTable(table.values.ctypes.data, row_stride, column_stride, table.kinds)


@inline
def _float_key(bits: int, magnitude: int, infinity: int) -> int:
    sign = bits >> 63  # 0 or -1, which negates below without a branch.
    return MISSING_KEY if magnitude > infinity else (magnitude ^ sign) - sign


@inline
def key_at(address: int, kind: int) -> int:
    """Return the key of the value at an address. A constant `kind` leaves only its own branch."""
    if kind == F32:
        bits = signed(load(address, np.int32))
        return _float_key(bits, bits & MAGNITUDE_32, INFINITY_32)
    if kind == F64:
        bits = load(address, np.int64)
        return _float_key(bits, bits & MAGNITUDE_64, INFINITY_64)
    if (kind == I64) | (kind == N64):
        return load(address, np.int64)
    if kind == I32:
        return load(address, np.int32)
    if kind == I16:
        return load(address, np.int16)
    if kind == I8:
        return load(address, np.int8)
    if kind == U8:
        return load(address, np.int8) & 0xFF
    if kind == U16:
        return load(address, np.int16) & 0xFFFF
    if kind == U32:
        return load(address, np.int32) & 0xFFFFFFFF
    return load(address, np.int64) ^ MIN_KEY  # U64.


@inline
def is_sparse(raw: RawTable) -> bool:
    return raw.row_starts_address != 0


@inline
def zero_key(kind: int) -> int:
    return MIN_KEY if kind == U64 else 0


@inline
def row_start(raw: RawTable, row: int) -> int:
    """Return the number of the first value that a row of a sparse table stores."""
    return load(raw.row_starts_address + 8 * row, np.int64)


@inline
def stored_column(raw: RawTable, stored: int) -> int:
    return signed(load(raw.columns_address + 4 * stored, np.int32))


@inline
def stored_key(raw: RawTable, stored: int) -> int:
    return key_at(raw.address + stored * raw.column_stride, raw.kinds[0])


@inline
def sparse_key(raw: RawTable, row: int, column: int) -> int:
    """As `read_key`, by a binary search of the row."""
    stored = row_start(raw, row)
    size = row_start(raw, row + 1) - stored
    while size > 1:
        half = size >> 1
        stored += half * (stored_column(raw, stored + half) <= column)
        size -= half
    if size and stored_column(raw, stored) == column:
        return stored_key(raw, stored)
    return zero_key(raw.kinds[0])


@inline
def read_key(raw: RawTable, row: int, column: int) -> int:
    """Return a key of a dense table, as any with codes is."""
    address = raw.address + row * raw.row_stride + column * raw.column_stride
    return key_at(address, raw.kinds[unsigned(column)])


@inline
def read_any_key(raw: RawTable, row: int, column: int) -> int:
    return sparse_key(raw, row, column) if is_sparse(raw) else read_key(raw, row, column)


@inline
def read_any_column(raw: RawTable, rows: Int32s | Int64s, column: int, keys: Int64s) -> None:
    """As `read_column`, of a table that may be sparse."""
    if is_sparse(raw):
        for index in range(len(keys)):
            keys[index] = sparse_key(raw, rows[index], column)
    else:
        read_column(raw, rows, column, keys)


@inline
def read_column(raw: RawTable, rows: Int32s | Int64s, column: int, keys: Int64s) -> None:
    """Fill `keys` from the first of `rows`, which may be the same array.

    The loop does nothing else, so its cache misses overlap.
    """
    kind = raw.kinds[unsigned(column)]
    column_address = raw.address + column * raw.column_stride
    if kind == F32:  # The commonest kind gets a loop without the others' branches.
        for index in range(len(keys)):
            keys[index] = key_at(column_address + rows[index] * raw.row_stride, F32)
    else:
        for index in range(len(keys)):
            keys[index] = key_at(column_address + rows[index] * raw.row_stride, kind)


@inline
def prefetch_rows(raw: RawTable, rows: Int32s | Int64s) -> None:
    """Ask for both ends of each row, which in a narrow table is all of it."""
    to_last_column = (len(raw.kinds) - 1) * raw.column_stride
    for row in rows:
        row_address = raw.address + row * raw.row_stride
        prefetch(row_address)
        prefetch(row_address + to_last_column)


@inline
def binned_key(edges: Int64s, column: int, key: int) -> int:
    """As `binned_keys`, of a key that is not missing. Empty `edges` stand for exact bins."""
    if not len(edges):
        return key
    column_edges = edges[unsigned(column)]
    code = find(column_edges, 1, len(column_edges) - 1, key)
    return min(column_edges[unsigned(code)], MISSING_KEY - 1)


def binning_edges(bins: Bins) -> np.ndarray:
    """Return the `edges` that `binned_key` takes."""
    return Bins.none().edges if bins.exact else bins.edges


@inline
def float_of(key: int, kind: int) -> float:
    """Return the value that has this key in a column of floats."""
    magnitude = abs(key)
    if kind == F32:
        sign_bit = key >> 63 << 31
        return reinterpret(np.int32(magnitude | sign_bit), np.float32)
    return reinterpret(magnitude | (key & MIN_KEY), np.float64)


@inline
def is_missing(key: int, kind: int) -> bool:
    return (key == MISSING_KEY) & (kind <= N64)


@inline
def find(keys: Int64s, start: int, size: int, wanted: int) -> int:
    """Return the first place not below `wanted` in a sorted range of `keys`, else its last."""
    while size > 1:
        half = size >> 1
        # A product, since a branch here would be mispredicted every other time.
        start += half * (keys[unsigned(start + half - 1)] < wanted)
        size -= half
    return start
