"""Checks y and encodes its classes, where it lies: on the host or on a GPU.

Each function takes the `name` that messages give its argument, such as "y" or "y_val".
"""

import warnings
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning

from gputree.backends.arrays import beside, namespace, to_host, widen
from gputree.backends.input_arrays import as_vector
from gputree.backends.records import Array
from gputree.table.plain_types import in_plain_type

#: Integer classes from 0 up to this are found by counting, far faster than by sorting.
_COUNTING_LIMIT = 1 << 16
#: A message lists this many classes.
_CLASSES_SHOWN = 5


def first_true(flags: Array) -> int | None:
    """Return the index of the first flag that is set, or None."""
    if not flags.any():
        return None
    return int(namespace(flags).argmax(flags))


def split_outputs(y: Any, name: str) -> list[tuple[Any, str]]:
    """Return each output of y, still unchecked, with its name in messages."""
    if issparse(y):
        raise TypeError(f"{name} is sparse. Pass {name}.toarray().")
    columns = _columns_of(y, name)
    if not columns:
        return [(y, name)]
    if len(columns) == 1:
        return [(columns[0], name)]
    return [(column, f"output {index} of {name}") for index, column in enumerate(columns)]


def _columns_of(y: Any, name: str) -> list[Any]:
    """Return the columns of a two-dimensional y, each with its own type, or else an empty list."""
    frame = None
    if not isinstance(y, np.ndarray):
        frame = nw.from_native(y, allow_series=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return [frame[:, index].to_native() for index in range(frame.shape[1])]
    is_series = isinstance(frame, nw.Series) and not isinstance(frame.dtype, nw.Array)
    if is_series or isinstance(y, pa.Array):
        return []
    array = as_vector(y, name)
    if array.ndim != 2:
        return []
    if isinstance(y, (list, tuple)):
        return list(zip(*y, strict=True))
    if isinstance(y, np.ma.MaskedArray):
        array = y  # It keeps the mask.
    return [array[:, index] for index in range(array.shape[1])]


def _refuse_missing(is_missing: Array, name: str) -> None:
    row = first_true(is_missing)
    if row is not None:
        raise ValueError(f"{name} is missing (NaN or None) in row {row}. Drop or fill that row.")


def _read_vector(data: Any, name: str, n_rows: int) -> Array:
    """Return an array of [n_rows] in which no value is missing."""
    if isinstance(data, pa.Array):  # Narwhals knows only the chunked kind.
        data = pa.chunked_array([data])
    series = nw.from_native(data, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        series = in_plain_type(series, name)
        data = series.to_native()
        if series.null_count():
            _refuse_missing(series.is_null().to_numpy(), name)
    values = as_vector(data, name)
    if isinstance(data, (list, tuple)) and values.dtype.kind in "SU":
        values = np.asarray(data, dtype=object)  # Or NaN among text would become "nan".
    if name.startswith("y") and values.ndim == 2 and values.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        values = values[:, 0]
    if values.shape != (n_rows,):
        raise ValueError(
            f"{name} must have one value for each of the {n_rows} rows of X, "
            f"but has the shape {values.shape}."
        )
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, but {name} holds complex numbers.")
    with beside(values):
        if isinstance(data, np.ma.MaskedArray):
            _refuse_missing(np.ma.getmaskarray(data), name)
        if values.dtype.kind == "O":
            _refuse_missing(np.equal(values, np.array(None)), name)
        if values.dtype.kind in "fOMm":
            _refuse_missing(values != values, name)
    return values


def read_numbers(data: Any, name: str, n_rows: int) -> Array:
    """Return regression targets or weights as finite float64 of [n_rows]."""
    values = _read_vector(data, name, n_rows)
    if values.dtype.kind in "Mm":
        raise ValueError(f"{name} must hold numbers, but has the type {values.dtype}.")
    with beside(values):
        try:
            values = widen(values)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must hold numbers: {error}") from None
        row = first_true(~namespace(values).isfinite(values))
    if row is not None:
        raise ValueError(f"{name} is not finite in row {row}. Drop or mend that row.")
    return values


def read_classes(y: Any, name: str, n_rows: int) -> tuple[np.ndarray, Array]:
    """Return the sorted classes on the host, and each row's index among them: int32 of [n_rows]."""
    labels = _read_vector(y, name, n_rows)
    if labels.dtype.kind == "O" and not isinstance(labels[0], str):
        unboxed = np.array(labels.tolist())
        if unboxed.dtype.kind in "biuf" and unboxed.ndim == 1:
            labels = unboxed
    with beside(labels):
        if labels.dtype.kind == "f":
            _refuse_continuous(labels, name)
        is_number = labels.dtype.kind in "biuf"
        if is_number and int(labels.min()) >= 0 and int(labels.max()) < _COUNTING_LIMIT:
            return _encode_by_counting(labels)
        classes, indices = _encode_by_sorting(labels, name)
        if isinstance(y, (list, tuple)):  # A list of text gives a string array, as in scikit-learn.
            classes = np.array(classes.tolist())
        return to_host(classes), indices


def _refuse_continuous(labels: Array, name: str) -> None:
    xp = namespace(labels)
    row = first_true((labels != xp.rint(labels)) | ~xp.isfinite(labels))
    if row is not None:
        raise ValueError(
            f"Unknown label type: continuous. {name} holds {float(labels[row])} in row {row}, "
            "which is not a class. To predict numbers, use DecisionTreeRegressor."
        )


def _encode_by_counting(labels: Array) -> tuple[np.ndarray, Array]:
    xp = namespace(labels)
    as_int32 = labels.astype(np.int32)
    # `bincount` works on int64, and would copy anything else to that.
    counts = xp.bincount(labels if labels.dtype == np.int64 else as_int32)
    occurs = to_host(counts) > 0
    classes = np.flatnonzero(occurs).astype(labels.dtype)
    if occurs.all():
        return classes, as_int32
    index_of_label = xp.asarray(np.cumsum(occurs, dtype=np.int32) - 1)
    return classes, index_of_label[as_int32]


def _encode_by_sorting(labels: Array, name: str) -> tuple[Array, Array]:
    xp = namespace(labels)
    try:
        if labels.dtype == object:
            # Objects compare slowly, so only the distinct ones are sorted.
            classes = np.array(sorted(set(labels)), object)
        else:
            classes = xp.unique(labels)
    except TypeError as error:
        raise ValueError(f"Unknown label type: {name} mixes types of classes ({error}).") from None
    return classes, xp.searchsorted(classes, labels).astype(np.int32)


def match_classes(y: Any, name: str, n_rows: int, classes: np.ndarray) -> Array:
    """Return each row's index among the `classes` of a fit, or `len(classes)` for another class."""
    classes_in_y, indices = read_classes(y, name, n_rows)
    index_of = {label: index for index, label in enumerate(classes.tolist())}
    unknown = len(index_of)
    matched = np.array([index_of.get(label, unknown) for label in classes_in_y.tolist()], np.int32)
    if (matched == unknown).all():
        raise ValueError(
            f"{name} has none of the classes of y: {classes_in_y[:_CLASSES_SHOWN].tolist()} "
            f"against {classes[:_CLASSES_SHOWN].tolist()}."
        )
    return namespace(indices).asarray(matched)[indices]
