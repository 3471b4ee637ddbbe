"""X, as a Table: arrays as they are, and frames with each column at its own precision."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse

from gputree.backends.arrays import as_array, beside
from gputree.backends.keys import DTYPES
from gputree.backends.records import Array, Table

#: Rows and columns are numbered in 32 bits.
MAX_LENGTH = 2**31 - 1
#: Beyond this, float64 skips integers.
_EXACT_INTEGERS = 2**53


def _from_objects(values: np.ndarray, label: str) -> np.ndarray:
    """Read a column of Python objects or text, where None is missing and text is an error."""
    cells = values.tolist()
    for row, cell in enumerate(cells):
        if isinstance(cell, (str, bytes)):
            raise ValueError(
                f"{label} must hold numbers, but row {row} holds the text {cell!r}. "
                "Pass a missing value there, or convert the column."
            )
    if all(isinstance(cell, Real) for cell in cells) and (found := np.array(cells)).dtype != object:
        return found
    try:
        return values.astype(np.float64)
    except (TypeError, OverflowError) as error:
        raise TypeError(f"{label} must hold numbers: {error}") from None


def _readable(values: Array, label: str) -> Array:
    """Return the values in a type that kernels read, with no loss and, if possible, no copy."""
    dtype = values.dtype
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported, but {label} holds complex numbers.")
    if dtype.kind not in "biuf":
        raise ValueError(f"{label} must hold numbers, but has the type {dtype}. Convert it.")
    if dtype.kind == "b":
        return values.view(np.uint8)
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        with beside(values):
            return values.astype(np.float32 if dtype.itemsize < 4 else np.float64)
    if isinstance(values, np.ndarray):
        return np.require(values, dtype.newbyteorder("="), "A")
    return values


def _join(columns: Sequence[np.ndarray]) -> Table:
    """Join columns in their common type, or as 64-bit words where that type would round."""
    common = np.result_type(*{column.dtype for column in columns})
    if common.kind == "f" and any(c.dtype.kind in "iu" and c.itemsize == 8 for c in columns):
        columns = [column.astype(f"{column.dtype.kind}8", copy=False) for column in columns]
        kinds = [DTYPES.index(column.dtype) for column in columns]
        return Table(np.stack([column.view(np.int64) for column in columns], 1), np.array(kinds))
    return _uniform(np.stack(columns, 1, dtype=common))


def _uniform(values: Array) -> Table:
    return Table(values, np.full(values.shape[1], DTYPES.index(values.dtype)))


def _frame_column(series: nw.Series[Any]) -> np.ndarray:
    label, dtype = f"column {series.name!r} of X", series.dtype
    if (dtype.is_integer() or dtype == nw.Boolean) and series.null_count():
        series = series.cast(nw.Float64)
        if dtype.is_integer() and (series.abs() >= _EXACT_INTEGERS).any():
            raise ValueError(
                f"{label} has both gaps and integers beyond 2**53, which would be rounded. "
                "Subtract an offset, or fill the gaps."
            )
    values = series.to_numpy()
    return _readable(_from_objects(values, label) if values.dtype.kind in "OSUT" else values, label)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a table of rows by columns, but has the shape {shape}. Reshape your data: "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    for length, unit in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        if length == 0:
            raise ValueError(
                f"X is empty: it has 0 {unit} (shape={shape}) while a minimum of 1 is required."
            )
        if length > MAX_LENGTH:
            raise ValueError(f"X has {length:,} {unit}, but the limit is {MAX_LENGTH:,}.")


def read_columns(X: Any) -> Table:
    if issparse(X):
        raise TypeError("X is sparse, and sparse input is not supported. Pass X.toarray().")
    frame = (
        None if isinstance(X, np.ndarray) else nw.from_native(X, eager_only=True, pass_through=True)
    )
    if isinstance(frame, nw.DataFrame):
        _check_shape(frame.shape)
        return _join([_frame_column(series) for series in frame.iter_columns()])
    values = as_array(X, "X")
    _check_shape(values.shape)
    if isinstance(X, np.ma.MaskedArray) and X.mask.any():
        values = np.where(X.mask, np.nan, values)
    if values.dtype.kind in "OSUT":
        cells = np.asarray(X, dtype=object) if isinstance(X, (list, tuple)) else values
        labelled = [(column, f"column {index} of X") for index, column in enumerate(cells.T)]
        return _join([_readable(_from_objects(*pair), pair[1]) for pair in labelled])
    return _uniform(_readable(values, "X"))
