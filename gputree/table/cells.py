"""One column of an array or a frame, as plain arrays, whatever library held it."""

import datetime
import sys
from decimal import Decimal
from enum import Enum
from itertools import repeat
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from gputree.backends.arrays import namespace, to_host
from gputree.backends.records import Array

CONVERT = "Pass a missing value there, or convert the column"
_WANTED = "Each cell of the argument must be a string, a number or a date"


class Family(Enum):
    """What a column holds, in the words of an error message."""

    NUMBER = "numbers"
    TEXT = "text"
    DATE = "dates"
    INSTANT = "dates with a time zone"
    DURATION = "durations"
    NOTHING = "only missing values"


class Cells(NamedTuple):
    family: Family
    values: Array  #: of the rows that have one; if `levels` is set, places in it, or -1 for none
    present: np.ndarray | None = None  #: which rows those are, unless all. NaN and NaT may remain.
    levels: np.ndarray | None = None
    nominal: bool = False  #: whether it is a category unless the user says otherwise

    def compact(self) -> "Cells":
        """Return the same without the place -1."""
        if self.levels is None or (known := self.values >= 0).all():
            return self
        return self._replace(values=self.values[known], present=self.spread(known, False))

    def plain(self) -> Array:
        """The cells must be compact."""
        return self.values if self.levels is None else self.levels[self.values]

    def row_of(self, place: int) -> int:
        return place if self.present is None else int(np.flatnonzero(self.present)[place])

    def spread(self, values: Array, missing: Any) -> Array:
        """Return a value for every row, from one for each that is present."""
        if self.present is None:
            return values
        full = np.full(len(self.present), missing, values.dtype)
        full[self.present] = values
        return full

    def factorised(self) -> tuple[Array, np.ndarray]:
        """Return each value's place among the distinct ones, and those."""
        if self.levels is not None:
            return self.values, self.levels
        xp = namespace(self.values)
        # A card would take subnormal floats for zero, and has no use for NaN among the levels.
        floats = xp is not np and self.values.dtype.kind == "f"
        values = self.values.view(f"i{self.values.itemsize}") if floats else self.values
        levels = xp.unique(values)
        return xp.searchsorted(levels, values), to_host(levels).view(self.values.dtype)


def _readable(values: Array, label: str) -> Array:
    """Return numbers in a type that kernels read, with no loss and, if possible, no copy."""
    dtype = values.dtype
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported, but {label} holds complex numbers.")
    if dtype.kind not in "biuf":
        raise ValueError(f"{label} has the type {dtype}, which cannot be split. Convert it.")
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        return values.astype(np.float32 if dtype.itemsize < 4 else np.float64)
    return (
        np.require(values, dtype.newbyteorder("="), "A")
        if isinstance(values, np.ndarray)
        else values
    )


def readable_numbers(values: Array, label: str) -> Array:
    return _readable(values.view(np.uint8) if values.dtype.kind == "b" else values, label)


def _span_name(span: Any) -> str:
    """Name a pandas Period or Interval. A gap makes pandas turn whole edges into floats."""
    if not hasattr(span, "closed"):
        return str(span)
    left, right = (str(edge).removesuffix(".0") for edge in (span.left, span.right))
    return f"{'[' if span.closed_left else '('}{left}, {right}{']' if span.closed_right else ')'}"


def _from_levels(cells: Cells, levels: np.ndarray, label: str) -> Cells:
    """Type a column by its distinct Python objects, of which `cells` holds the places."""
    objects = levels.tolist()
    gaps = np.array([level is None or (level != level) is not False for level in objects], bool)
    if gaps.any():
        known = ~gaps[cells.values]
        places = (np.cumsum(~gaps) - 1)[cells.values[known]]
        cells = cells._replace(values=places, present=cells.spread(known, False))
        objects = levels[~gaps].tolist()
    types = set(map(type, objects))

    def all_are(*wanted: Any) -> bool:
        return all(issubclass(found, wanted) for found in types)

    if not objects:
        return cells._replace(family=Family.NOTHING, levels=np.empty(0))
    if (pandas := sys.modules.get("pandas")) and all_are(pandas.Interval, pandas.Period):
        objects, types = list(map(_span_name, objects)), {str}  # Text can be saved and exported.
    if all_are(str) or all_are(bytes):
        return cells._replace(family=Family.TEXT, levels=np.array(objects, object), nominal=True)
    if all_are(bool):
        return cells._replace(levels=np.array(objects), nominal=True)
    if all_are(Real, Decimal):
        numbers = np.array(objects) if all_are(Integral) else None
        exact = numbers is not None and numbers.dtype != object
        return cells._replace(levels=numbers if exact else np.array(objects, np.float64))
    if all_are(datetime.timedelta):
        return cells._replace(family=Family.DURATION, levels=np.array(objects, "m8[us]"))
    if all_are(datetime.date):
        zoned = {getattr(level, "tzinfo", None) is not None for level in objects}
        if zoned == {True}:
            naive = [level.astimezone(datetime.UTC).replace(tzinfo=None) for level in objects]
            return cells._replace(family=Family.INSTANT, levels=np.array(naive, "M8[us]"))
        if zoned == {False}:
            unit = "D" if types == {datetime.date} else "us"
            return cells._replace(family=Family.DATE, levels=np.array(objects, f"M8[{unit}]"))
    texts = np.array([isinstance(level, (str, bytes)) for level in objects])[cells.values]
    if texts.any():
        odd = texts if 2 * texts.sum() <= len(texts) else ~texts
        place = int(odd.argmax())
        value = objects[cells.values[place]]
        raise ValueError(
            f"{label} mixes text with other values: row {cells.row_of(place)} holds "
            f"{'the text ' * isinstance(value, str)}{value!r}. {CONVERT}."
        )
    names = ", ".join(sorted(found.__name__ for found in types))
    raise TypeError(f"{_WANTED}, but {label} holds {names}.")


def _from_objects(values: np.ndarray, present: np.ndarray | None, label: str) -> Cells:
    objects = values.tolist()
    try:
        distinct = list(dict.fromkeys(objects))
    except TypeError as error:
        raise TypeError(f"{_WANTED}, but {label} holds an {error}.") from None
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    codes = np.fromiter(map(places.get, objects, repeat(-1)), np.int64, len(objects))
    plain = [level.item() if isinstance(level, np.generic) else level for level in distinct]
    return _from_levels(
        Cells(Family.NUMBER, codes, present), np.fromiter(plain, object, len(plain)), label
    )


def from_array(values: Array, label: str, present: np.ndarray | None = None) -> Cells:
    kind = values.dtype.kind
    if kind in "OSUT":
        return _from_objects(values, present, label)
    if kind in "Mm":
        return Cells(Family.DATE if kind == "M" else Family.DURATION, values, present)
    return Cells(Family.NUMBER, _readable(values, label), present)


def from_series(series: nw.Series[Any], label: str) -> Cells:
    dtype, pandas_like = series.dtype, series.implementation.is_pandas_like()
    if dtype.is_float() and not series.implementation.is_cudf():  # cuDF will not convert nulls.
        return from_array(series.to_numpy(), label)
    if dtype.is_nested():
        raise TypeError(f"{_WANTED}, but {label} holds {dtype}.")
    nominal = dtype in (nw.String, nw.Categorical, nw.Enum)
    if pandas_like and (nominal or dtype == nw.Object):  # Their own hashing is the fastest.
        try:
            codes, levels = series.to_native().factorize()
        except TypeError:
            return from_array(series.to_numpy(), label)
        codes, levels = to_host(codes), np.asarray(levels.to_numpy())
        try:
            found = from_array(levels, label)
        except ValueError:  # Again on all rows, so that the message names the right one.
            return from_array(series.to_numpy(), label)
        if found.levels is not None:
            places, levels = np.append(found.spread(found.values, -1), -1), found.levels
            if (places[:-1] != np.arange(len(places) - 1)).any():
                codes = places[codes]
        return Cells(found.family, codes, None, levels, nominal or found.nominal)

    present = None
    if series.null_count():  # Dropped first: `to_numpy` would round integers, or invent levels.
        present, series = ~series.is_null().to_numpy(), series.drop_nulls()
    if not len(series):
        return Cells(Family.NOTHING, np.empty(0), present)
    if dtype == nw.String or (nominal and isinstance(series[0], str)):
        series = series.cast(nw.String)
        texts = series.unique().to_list()
        codes = series.replace_strict(texts, list(range(len(texts))), return_dtype=nw.Int64)
        return Cells(Family.TEXT, codes.to_numpy(), present, np.array(texts, object), True)
    if dtype == nw.Decimal:
        series = series.cast(nw.String).cast(
            nw.Float64
        )  # Through text, the nearest float is found.
    elif dtype == nw.Date and pandas_like:
        return Cells(
            Family.DATE, series.cast(nw.Datetime("ms")).to_numpy().astype("M8[D]"), present
        )
    cells = from_array(series.to_numpy(), label, present)
    zoned = isinstance(dtype, nw.Datetime) and dtype.time_zone is not None
    return cells._replace(
        family=Family.INSTANT if zoned else cells.family,
        nominal=nominal or dtype == nw.Boolean or cells.nominal,
    )
