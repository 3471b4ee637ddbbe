"""Converts the types of Arrow and Polars that their own functions, or NumPy, cannot work on."""

from typing import Any

import narwhals as nw
import pyarrow as pa
import pyarrow.compute as pc

from gputree.table.array_columns import SUPPORTED_TYPES

_WITHOUT_VIEW = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def in_plain_type(series: nw.Series[Any], label: str) -> nw.Series[Any]:
    """Return the same values in a type that can be read. `label` names them in messages."""
    native = series.to_native()
    is_pandas_arrow = hasattr(getattr(native, "dtype", None), "pyarrow_dtype")
    if series.implementation.is_pyarrow() or is_pandas_arrow:
        arrow_type = native.dtype.pyarrow_dtype if is_pandas_arrow else native.type
        if _is_plain(arrow_type):
            return series
        chunked = pa.chunked_array(native) if is_pandas_arrow else native
        chunks = [_to_plain(chunk, label) for chunk in chunked.chunks]
        return nw.from_native(pa.chunked_array(chunks), series_only=True)
    if series.implementation.is_polars() and series.dtype in (nw.Int128, nw.UInt128):
        return _narrowed(series, label)
    return series


def _is_plain(arrow_type: pa.DataType) -> bool:
    if pa.types.is_dictionary(arrow_type):
        return _is_plain(arrow_type.value_type)
    is_refused = pa.types.is_nested(arrow_type) or pa.types.is_interval(arrow_type)
    is_encoded = pa.types.is_run_end_encoded(arrow_type) or arrow_type in _WITHOUT_VIEW
    return not is_refused and not is_encoded


def _to_plain(array: pa.Array, label: str) -> pa.Array:
    if _is_plain(array.type):
        return array
    if pa.types.is_dictionary(array.type):
        return _to_plain(array.dictionary, label).take(array.indices)
    if pa.types.is_run_end_encoded(array.type):
        return _to_plain(pc.run_end_decode(array), label)
    if array.type in _WITHOUT_VIEW:
        return array.cast(_WITHOUT_VIEW[array.type])
    raise TypeError(f"{SUPPORTED_TYPES}, but {label} holds {array.type}.")


def _narrowed(series: nw.Series[Any], label: str) -> nw.Series[Any]:
    """Return integers of 128 bits in 64."""
    lowest = series.min() or 0
    highest = series.max() or 0
    if lowest >= -(2**63) and highest < 2**63:
        return series.cast(nw.Int64)
    if lowest >= 0 and highest < 2**64:
        return series.cast(nw.UInt64)
    raise ValueError(f"The {label} holds integers beyond 64 bits. Cast it to floats or to text.")
