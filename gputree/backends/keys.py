"""Order-preserving int64 keys, through which all raw values are compared.

Keys keep every type's own precision, make -0.0 equal 0.0, and are safe from the flushing of
subnormal floats on a GPU.
"""

import numpy as np

from gputree.backends.records.table import MAX_KEY, MIN_KEY, Bins, Table

#: A column's kind is its type's place here. `kernels/keys.cuh` has the same order. N64 is an int64
#: that may be missing: the kind of levels, dates and nullable integers.
DTYPES = tuple(map(np.dtype, ("f4", "f8", "i8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")))
F32, F64, N64, I8, I16, I32, I64, U8, U16, U32, U64 = range(len(DTYPES))

#: The key of a missing value. In a plain integer column it is an ordinary value.
MISSING_KEY = MAX_KEY

#: The float32s that share their first 16 bits have this many consecutive keys.
_KEYS_PER_PREFIX = 1 << 16


def kind_of(dtype: np.dtype) -> int:
    return I64 if dtype == np.int64 else DTYPES.index(dtype)


def is_float(kinds: np.ndarray) -> np.ndarray:
    return kinds <= F64


def may_miss(kinds: np.ndarray) -> np.ndarray:
    """Return which kinds of column can hold missing values."""
    return kinds <= N64


def is_missing(keys: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    return (keys == MISSING_KEY) & may_miss(kinds)


def to_keys(values: np.ndarray) -> np.ndarray:
    """Return the values' keys. A float's is the bits of its magnitude, with the float's sign."""
    if values.dtype == np.uint64:
        return values.view(np.int64) ^ MIN_KEY
    if values.dtype.kind != "f":
        return values.astype(np.int64)
    bits = values.view(f"i{values.itemsize}")
    magnitude = bits & np.iinfo(bits.dtype).max
    sign = bits >> (8 * values.itemsize - 1)  # 0 or -1, which negates below without a branch.
    keys = ((magnitude ^ sign) - sign).astype(np.int64, copy=False)
    keys[np.isnan(values)] = MISSING_KEY
    return keys


def to_floats(keys: np.ndarray, kinds: np.ndarray | int) -> np.ndarray:
    """Return the float64 nearest to each key's value."""
    magnitude = np.abs(keys)
    sign = np.sign(keys)
    with np.errstate(invalid="ignore"):  # Keys of the other kinds may spell signalling NaNs.
        single = magnitude.astype(np.int32).view(np.float32) * sign
        if np.all(kinds == F32):
            return single
        double = magnitude.view(np.float64) * sign
    integer = np.where(kinds == U64, (keys ^ MIN_KEY).view(np.uint64), keys)
    return np.where(kinds == F32, single, np.where(kinds == F64, double, integer))


def read_keys(table: Table, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the keys of a host table's values at `rows` and `columns`, which broadcast."""
    values = table.values[rows, columns]
    if values.dtype != np.int64 or ((table.kinds == I64) | (table.kinds == N64)).all():
        return to_keys(values)
    # A frame of mixed types, in which each int64 holds the bits of its column's type.
    kinds = table.kinds[columns]
    integers = np.where(kinds == U64, values ^ MIN_KEY, values)
    return np.where(kinds == F64, to_keys(values.view(np.float64)), integers)


def round_edges(edges: np.ndarray) -> np.ndarray:
    """Lower keys of float32 until no two values with the same first 16 bits lie on either side."""
    prefix_mask = -_KEYS_PER_PREFIX
    positive = ((edges + 1) & prefix_mask) - 1
    negative = np.minimum(edges, -1) & prefix_mask
    return np.where(edges >= _KEYS_PER_PREFIX - 1, positive, negative)


def find(keys: np.ndarray, starts: np.ndarray, sizes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the first place not below `wanted` in each sorted range of `keys`, else its last."""
    low = starts.astype(np.int64)
    high = (starts + sizes - 1).astype(np.int64)
    for _ in range(int(sizes.max(initial=1) - 1).bit_length()):
        middle = (low + high) >> 1
        lies_above = keys[middle] < wanted
        low = np.minimum(np.where(lies_above, middle + 1, low), high)
        high = np.where(lies_above, high, middle)
    return low


def binned_keys(bins: Bins, kinds: np.ndarray, columns: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return keys as they are compared: unless `bins` are exact, each as its bin's upper edge.

    `kinds` are those of all columns. The last edge is lowered, so that it cannot pass for missing.
    """
    if bins.exact:
        return keys
    n_codes = bins.edges.shape[1]
    first_edges = columns * n_codes + 1  # The code before that is the missing one.
    n_edges = np.full(len(keys), n_codes - 1)
    edges = bins.edges.take(find(bins.edges.ravel(), first_edges, n_edges, keys))
    return np.where(is_missing(keys, kinds[columns]), keys, np.minimum(edges, MISSING_KEY - 1))
