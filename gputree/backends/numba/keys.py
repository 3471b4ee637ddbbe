"""Reads raw values by address, so that one compiled kernel serves every type and layout."""

from typing import NamedTuple

import numpy as np

from gputree.backends.keys import (
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    MIN_KEY,
    MISSING_KEY,
    N64,
    U8,
    U16,
    U32,
)
from gputree.backends.numba.compiling import at, inline, load, prefetch, reinterpret, signed
from gputree.backends.records import Table

_INF32, _INF64 = 0x7F800000, 0x7FF0000000000000


class Raw(NamedTuple):
    """A host table's memory. The table must outlive this."""

    address: int
    row_stride: int
    column_stride: int
    kinds: np.ndarray


def raw_of(table: Table) -> Raw:
    row_stride, column_stride = table.values.strides
    return Raw(table.values.ctypes.data, row_stride, column_stride, table.kinds)


@inline
def _float_key(bits: int, magnitude: int, infinity: int) -> int:
    sign = bits >> 63
    return MISSING_KEY if magnitude > infinity else (magnitude ^ sign) - sign


@inline
def key_at(address: int, kind: int) -> int:
    if kind == F32:
        bits = signed(load(address, np.int32))
        return _float_key(bits, bits & 0x7FFFFFFF, _INF32)
    if kind == F64:
        bits = load(address, np.int64)
        return _float_key(bits, bits & MISSING_KEY, _INF64)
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
    return load(address, np.int64) ^ MIN_KEY


@inline
def read_key(raw: Raw, row: int, column: int) -> int:
    address = raw.address + row * raw.row_stride + column * raw.column_stride
    return key_at(address, raw.kinds[at(column)])


@inline
def read_column(raw: Raw, rows: np.ndarray, column: int, keys: np.ndarray) -> None:
    """Fill `keys` from the first of `rows`. The loop is short, so its cache misses overlap."""
    kind, base = raw.kinds[at(column)], raw.address + column * raw.column_stride
    if kind == F32:  # A constant kind lets the compiler drop the other types' branches.
        for index in range(len(keys)):
            keys[index] = key_at(base + rows[index] * raw.row_stride, F32)
    else:
        for index in range(len(keys)):
            keys[index] = key_at(base + rows[index] * raw.row_stride, kind)


@inline
def prefetch_rows(raw: Raw, rows: np.ndarray) -> None:
    """Ask for both ends of each row, which in a narrow table is all of it."""
    for row in rows:
        first = raw.address + row * raw.row_stride
        prefetch(first)
        prefetch(first + (len(raw.kinds) - 1) * raw.column_stride)


@inline
def value_of(key: int, kind: int) -> float:
    """Return the float that has this key."""
    magnitude = abs(key)
    if kind == F32:
        return reinterpret(np.int32(magnitude | (key >> 63 << 31)), np.float32)
    return reinterpret(magnitude | (key & MIN_KEY), np.float64)


@inline
def is_missing(key: int, kind: int) -> bool:
    return (key == MISSING_KEY) & (kind <= N64)


@inline
def find(keys: np.ndarray, start: int, size: int, wanted: int) -> int:
    """Return the first place not below `wanted` in a sorted stretch of `keys`, else its last."""
    while size > 1:
        half = size >> 1
        start += half * (keys[at(start + half - 1)] < wanted)
        size -= half
    return start
