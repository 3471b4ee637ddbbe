"""Arrays and Python values as strict JSON, and back."""

import base64
import datetime
import math
import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from gputree import pruning

#: What the arrays may take when unpacked: about 200 million nodes with two classes.
MAX_ARRAY_BYTES = 16 << 30
#: Toward that limit an element counts as at least this, since a tree widens its arrays on loading.
_MIN_ELEMENT_BYTES = 8
#: What an array may take beyond `_MAX_GROWTH` times its length in the file, all such together.
#: It does not hold for a tree's arrays, which must agree with each other instead.
_MAX_EXTRA_BYTES = 32 << 20
_MAX_GROWTH = 16
#: zlib expands nothing by more.
_MAX_INFLATION = 1032
#: Longer arrays of numbers are packed. Shorter ones stay readable.
_MAX_LISTED = 1000
#: zlib's fastest, since a forest's arrays are large.
_COMPRESSION_LEVEL = 1

_DTYPE = re.compile(r"b1|[iu][1248]|f[248]|[Mm]8\[\d*[a-zA-Z]{1,2}\]|[SU]\d{1,8}|O|T")
_NUMBER_KINDS = "biuf"
_TIME_KINDS = "Mm"
#: The types that a listed array of each kind of dtype may hold. Text holds `str`.
_LISTED_TYPES: dict[str, set[type]] = {
    "b": {bool},
    "i": {int},
    "u": {int},
    "f": {int, float},
    "S": {bytes},
}

_PRUNING_CLASSES = [getattr(pruning, name) for name in pruning.__all__]
_PRUNING_BY_NAME = {method.name: method for method in _PRUNING_CLASSES}


class _TextForm(NamedTuple):
    """How values of one type are written as text."""

    type: type
    format: Callable[[Any], str]
    parse: Callable[[str], Any]


def _format_duration(duration: datetime.timedelta) -> str:
    return str(duration // datetime.timedelta(microseconds=1))


def _parse_duration(text: str) -> datetime.timedelta:
    return datetime.timedelta(microseconds=int(text))


#: By their tags. A datetime is also a date, so it comes first.
_TEXT_FORMS = {
    "float": _TextForm(float, str, float),
    "bytes": _TextForm(bytes, bytes.hex, bytes.fromhex),
    "decimal": _TextForm(Decimal, str, Decimal),
    "datetime": _TextForm(
        datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat
    ),
    "date": _TextForm(datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": _TextForm(datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "microseconds": _TextForm(datetime.timedelta, _format_duration, _parse_duration),
}


@dataclass(frozen=True)
class NotSaved:
    """Stands for a parameter that only code could rebuild, so that `fit` refuses it by name."""

    was: str  #: the parameter's `repr`


def require(condition: object, fault: str) -> None:
    """Raise a ValueError that states the `fault`, unless the condition holds."""
    if not condition:
        raise ValueError(fault)


def field(record: Any, name: str, *types: type) -> Any:
    """Return a field of a JSON object. It must be there, and be of exactly one of these types."""
    require(isinstance(record, dict) and name in record, f"{name!r} is missing")
    require(type(record[name]) in types, f"{name!r} has the wrong type")
    return record[name]


def dtype_name(dtype: np.dtype) -> str:
    """Return NumPy's code without the byte order. A long double is written as a float64."""
    if dtype.kind in "OT":
        return dtype.kind
    if dtype.kind == "f" and dtype.itemsize > 8:
        return "f8"
    return dtype.str[1:]


def parse_dtype(name: str) -> np.dtype:
    """Return the dtype that `dtype_name` called this."""
    require(_DTYPE.fullmatch(name), f"{name!r} is not a type of array")
    return np.dtype(name)


def shape_of(record: Any) -> tuple[int, ...]:
    """Return the shape that an array's record states, unless its data cannot be that long."""
    shape = field(record, "shape", list)
    is_shape = all(type(length) is int and length >= 0 for length in shape)
    require(is_shape, "an array's shape is impossible")
    if "packed" in record:
        itemsize = parse_dtype(field(record, "dtype", str)).itemsize
        may_fit = math.prod(shape) * itemsize <= _MAX_INFLATION * len(field(record, "packed", str))
    else:
        may_fit = math.prod(shape) == len(field(record, "values", list))
    require(may_fit, "an array does not have the length of its shape")
    return tuple(shape)


class _ArrayBudget:
    """Adds up a file's arrays. Writing counts as reading does, so what is written can be read."""

    def __init__(self) -> None:
        self._n_bytes = 0
        self._n_extra_bytes = 0

    def add_unchecked(self, record: dict[str, Any], size: int, dtype: np.dtype) -> None:
        """Count an array whose size nothing else in the file vouches for."""
        n_characters = len(str(record.get("packed") or record.get("values")))
        self._n_extra_bytes += max(size * dtype.itemsize - _MAX_GROWTH * n_characters, 0)
        require(
            self._n_extra_bytes <= _MAX_EXTRA_BYTES,
            f"an array of {size:,} values of type {dtype_name(dtype)} is far larger than its data",
        )

    def add(self, size: int, dtype: np.dtype) -> None:
        self._n_bytes += size * max(dtype.itemsize, _MIN_ELEMENT_BYTES)
        require(
            self._n_bytes <= MAX_ARRAY_BYTES,
            f"the model's arrays exceed the limit of {MAX_ARRAY_BYTES / 2**30:g} GiB",
        )


class Writer:
    """Turns the arrays and values of one file into what `json.dumps` takes.

    Arrays of more than `max_listed` numbers are packed.
    """

    def __init__(self, max_listed: int = _MAX_LISTED) -> None:
        self._budget = _ArrayBudget()
        self._max_listed = max_listed

    def array(self, array: np.ndarray) -> dict[str, Any]:
        """Return the record of an array that is not a tree's."""
        record = self.tree_array(array)
        self._budget.add_unchecked(record, array.size, np.dtype(record["dtype"]))
        return record

    def tree_array(self, array: np.ndarray) -> dict[str, Any]:
        """Return an array's record, with its elements listed or packed."""
        name = dtype_name(array.dtype)
        if not _DTYPE.fullmatch(name):
            raise TypeError(f"A model file cannot hold an array of {array.dtype}.")
        dtype = np.dtype(name)
        self._budget.add(array.size, dtype)

        record = {"dtype": name, "shape": list(array.shape)}
        flat = array.astype(dtype, copy=False).ravel()
        if dtype.kind in _TIME_KINDS:
            flat = flat.view(np.int64)
        if flat.dtype.kind in _NUMBER_KINDS and len(flat) > self._max_listed:
            return record | {"packed": _pack(flat)}
        return record | {"values": [self.value(item) for item in flat.tolist()]}

    def value(self, value: Any, lenient: bool = False) -> Any:
        """Return a value as itself or under its tag. If `lenient`, any other is described."""
        if isinstance(value, np.datetime64 | np.timedelta64):
            return {"scalar": self.array(np.array(value))}
        if isinstance(value, np.floating):
            value = float(value)  # A long double's `item` is still one.
        elif isinstance(value, np.generic):
            value = value.item()

        if isinstance(value, int | str | None):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        for tag, form in _TEXT_FORMS.items():
            if isinstance(value, form.type):
                return {tag: form.format(value)}
        if isinstance(value, list | range | tuple):
            items = [self.value(item, lenient) for item in value]
            return {"tuple": items} if isinstance(value, tuple) else items
        if isinstance(value, Mapping):
            return {"dict": [self.value(list(pair), lenient) for pair in value.items()]}
        if type(value) in _PRUNING_CLASSES:
            options = value.get_params(deep=False)
            written = {name: self.value(option, lenient) for name, option in options.items()}
            return {"pruning": {"name": value.name, "options": written}}
        if hasattr(value, "__array__"):
            return {"array": self.array(np.asarray(value))}

        if not lenient:
            raise TypeError(f"A model file cannot hold {value!r}. Use pickle for this model.")
        if isinstance(value, np.random.RandomState):
            return None
        return {"not_saved": value.was if isinstance(value, NotSaved) else repr(value)}


class Reader:
    """Checks what `json.loads` gave for the arrays and values of one file, and rebuilds them."""

    def __init__(self) -> None:
        self._budget = _ArrayBudget()

    def array(self, record: Any) -> np.ndarray:
        """Return an array that is not a tree's. Its size is checked before any memory is taken."""
        dtype = parse_dtype(field(record, "dtype", str))
        self._budget.add_unchecked(record, math.prod(shape_of(record)), dtype)
        return self.tree_array(record)

    def tree_array(self, record: Any) -> np.ndarray:
        """Return an array whose shape and type the caller has checked."""
        dtype = parse_dtype(field(record, "dtype", str))
        shape = shape_of(record)
        size = math.prod(shape)
        self._budget.add(size, dtype)

        is_time = dtype.kind in _TIME_KINDS
        stored = np.dtype(np.int64) if is_time else dtype
        if "packed" in record:
            flat = _unpack(field(record, "packed", str), size, stored)
        else:
            flat = _from_items(self.value(field(record, "values", list)), stored)
        require(len(flat) == size, "an array does not have the length of its shape")
        if is_time:
            flat = flat.view(dtype)
        return flat.reshape(shape)

    def value(self, written: Any) -> Any:
        """Return the value that `Writer.value` wrote as this."""
        if isinstance(written, list):
            return [self.value(item) for item in written]
        if not isinstance(written, dict):
            return written
        match list(written):
            case [tag] if tag in _TEXT_FORMS:
                return _TEXT_FORMS[tag].parse(field(written, tag, str))
            case ["tuple"]:
                return tuple(self.value(field(written, "tuple", list)))
            case ["dict"]:
                return dict(self.value(field(written, "dict", list)))
            case ["array"]:
                return self.array(written["array"])
            case ["scalar"]:
                return self.array(written["scalar"])[()]
            case ["not_saved"]:
                return NotSaved(field(written, "not_saved", str))
            case ["pruning"]:
                name = field(written["pruning"], "name", str)
                require(name in _PRUNING_BY_NAME, f"{name!r} is not a pruning method")
                options = self.values_by_name(field(written["pruning"], "options", dict))
                return _PRUNING_BY_NAME[name](**options)
        raise ValueError(f"{list(written)} is not the tag of a value")

    def values_by_name(self, record: dict[str, Any]) -> dict[str, Any]:
        """Return the value of each field of a JSON object."""
        return {name: self.value(written) for name, written in record.items()}


def _pack(flat: np.ndarray) -> str:
    little_endian = flat.astype(flat.dtype.newbyteorder("<"), copy=False)
    return base64.b64encode(zlib.compress(little_endian.data, _COMPRESSION_LEVEL)).decode()


def _unpack(text: str, size: int, dtype: np.dtype) -> np.ndarray:
    """Return what `_pack` was given. No more than `size` elements are ever decompressed."""
    require(dtype.kind in _NUMBER_KINDS, "only numbers can be packed")
    compressed = base64.b64decode(text, validate=True)
    stream = zlib.decompressobj()
    data = stream.decompress(compressed, max_length=size * dtype.itemsize + 1)
    require(stream.eof, "a packed array does not end where its shape says")
    # Booleans go through bytes, so that each comes out as exactly 0 or 1.
    stored = np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("<")
    return np.frombuffer(data, stored).astype(dtype)


def _from_items(items: list[Any], dtype: np.dtype) -> np.ndarray:
    """Return a flat array, unless `dtype` would convert or cut one of the items."""
    if dtype.kind == "O":
        return np.fromiter(items, object, len(items))
    allowed = _LISTED_TYPES.get(dtype.kind, {str})
    require(set(map(type, items)) <= allowed, f"an array of {dtype} holds a value of another type")
    with np.errstate(over="raise"):
        array = np.array(items, dtype)
    if dtype.kind in "SU":
        require(array.tolist() == items, "a text is too long for its array")
    return array
