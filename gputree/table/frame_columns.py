"""Reads a column of a pandas, Polars, Arrow or cuDF frame, through Narwhals."""

from typing import Any

import narwhals as nw
import numpy as np

from gputree.backends.arrays import to_host
from gputree.table.array_columns import SUPPORTED_TYPES, read_array
from gputree.table.plain_types import in_plain_type
from gputree.table.values import NO_INDEX, ColumnValues, Family


def read_series(series: nw.Series[Any], label: str) -> ColumnValues:
    """Read a frame's column at its own precision. `label` names it in messages."""
    series = in_plain_type(series, label)
    dtype = series.dtype
    # Null floats become NaN in NumPy, except in cuDF, which will not convert nulls.
    if dtype.is_float() and not series.implementation.is_cudf():
        return read_array(series.to_numpy(), label)
    if dtype.is_nested():
        raise TypeError(f"{SUPPORTED_TYPES}, but {label} holds {dtype}.")
    categorical = dtype in (nw.String, nw.Categorical, nw.Enum)
    if series.implementation.is_pandas_like() and (categorical or dtype == nw.Object):
        return _read_by_factorize(series, label, categorical)

    present = None
    if series.null_count():
        # Nulls are dropped first, or `to_numpy` would round integers or invent levels.
        present = ~series.is_null().to_numpy()
        series = series.drop_nulls()
    if not len(series):
        return ColumnValues(Family.NOTHING, np.empty(0), present=present)
    if dtype == nw.String or (categorical and isinstance(series[0], str)):
        return _read_text(series, present)
    if dtype == nw.Date and series.implementation.is_pandas_like():
        days = series.cast(nw.Datetime("ms")).to_numpy().astype("M8[D]")
        return ColumnValues(Family.DATE, days, present=present)
    if dtype == nw.Decimal:
        # A direct cast may miss the nearest float, which parsing the text finds.
        series = series.cast(nw.String).cast(nw.Float64)

    column = read_array(series.to_numpy(), label, present)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        column = column._replace(family=Family.INSTANT)
    if categorical or dtype == nw.Boolean:
        column = column._replace(categorical=True)
    return column


def _read_text(series: nw.Series[Any], present: np.ndarray | None) -> ColumnValues:
    """Dictionary-encode text without nulls, making one Python string for each level, not row."""
    series = series.cast(nw.String)
    levels = series.unique().to_list()
    indices = series.replace_strict(levels, list(range(len(levels))), return_dtype=nw.Int64)
    return ColumnValues(
        Family.TEXT, np.array(levels, object), indices.to_numpy(), present, categorical=True
    )


def _read_by_factorize(series: nw.Series[Any], label: str, categorical: bool) -> ColumnValues:
    """Read text, categories or objects of pandas or cuDF, whose own hashing is the fastest."""
    try:
        indices, uniques = series.to_native().factorize()
    except TypeError:  # An object cannot be hashed, for which `read_array` has the message.
        return read_array(series.to_numpy(), label)
    indices = to_host(indices)
    distinct = np.asarray(uniques.to_numpy())
    try:
        typed = read_array(distinct, label)
    except ValueError:  # Fail again on all rows, so that the message names the right one.
        return read_array(series.to_numpy(), label)

    if typed.indices is not None:
        # Typing the objects may have merged some, or found some to be missing values.
        distinct = typed.values
        new_indices = typed.to_all_rows(typed.indices, fill=NO_INDEX)
        if (new_indices != np.arange(len(new_indices))).any():
            indices = np.append(new_indices, NO_INDEX)[indices]
    return ColumnValues(
        typed.family, distinct, indices, categorical=categorical or typed.categorical
    )
