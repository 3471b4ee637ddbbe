"""Arrays and Python values as strict JSON, and back."""

import base64
import datetime
import math
import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from gputree import pruning

#: What the arrays may take when unpacked: about 200 million nodes with two classes.
MAX_ARRAY_BYTES = 16 << 30
#: Longer arrays of numbers are packed. Shorter ones stay readable.
_MOST_LISTED = 1000
_DTYPE = re.compile(r"b1|[iu][1248]|f[248]|[Mm]8\[\d*[a-zA-Z]{1,2}\]|[SU]\d{1,8}|O|T")
_METHODS = {method.name: method for method in (getattr(pruning, name) for name in pruning.__all__)}
#: Values that are written as a tag and a text: their type, and the ways there and back.
_TEXTS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, str, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "microseconds": (
        datetime.timedelta,
        lambda span: str(span // datetime.timedelta.resolution),
        lambda text: datetime.timedelta(microseconds=int(text)),
    ),
}


@dataclass(frozen=True)
class NotSaved:
    """Stands for a parameter that only code could rebuild, so that `fit` refuses it by name."""

    was: str


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def field(record: Any, name: str, *types: type) -> Any:
    require(isinstance(record, dict) and name in record, f"{name!r} is missing")
    require(type(record[name]) in types, f"{name!r} has the wrong type")
    return record[name]


def dtype_name(dtype: np.dtype) -> str:
    if dtype.kind in "OT":
        return dtype.kind
    return "f8" if dtype.kind == "f" and dtype.itemsize > 8 else dtype.str[1:]


def dtype_named(name: str) -> np.dtype:
    require(_DTYPE.fullmatch(name), f"{name!r} is not a type of array")
    return np.dtype(name)


class _Counting:
    """Writing counts as reading does, so that no file is written that could not be read."""

    n_bytes = 0

    def count(self, size: int, dtype: np.dtype) -> None:
        self.n_bytes += size * max(dtype.itemsize, 8)
        require(
            self.n_bytes <= MAX_ARRAY_BYTES,
            f"the model's arrays exceed the limit of {MAX_ARRAY_BYTES / 2**30:g} GiB",
        )


class Writer(_Counting):
    def array(self, array: np.ndarray) -> dict[str, Any]:
        name = dtype_name(array.dtype)
        if not _DTYPE.fullmatch(name):
            raise TypeError(f"A model file cannot hold an array of {array.dtype}.")
        self.count(array.size, dtype := np.dtype(name))
        record = {"dtype": name, "shape": list(array.shape)}
        flat = array.astype(dtype, copy=False).ravel()
        if dtype.kind in "Mm":
            flat = flat.view(np.int64)
        if flat.dtype.kind in "biuf" and len(flat) > _MOST_LISTED:
            data = zlib.compress(flat.astype(flat.dtype.newbyteorder("<"), copy=False).data, 1)
            return record | {"packed": base64.b64encode(data).decode()}
        return record | {"values": [self.value(item) for item in flat.tolist()]}

    def value(self, value: Any, lenient: bool = False) -> Any:
        """If `lenient`, what cannot be written is described instead."""
        if isinstance(value, np.datetime64 | np.timedelta64):
            return {"scalar": self.array(np.array(value))}
        if isinstance(value, np.generic):
            value = float(value) if isinstance(value, np.floating) else value.item()
        if isinstance(value, int | str | None) or (type(value) is float and math.isfinite(value)):
            return value
        for tag, (kind, to_text, _) in _TEXTS.items():
            if isinstance(value, kind):
                return {tag: to_text(value)}
        if isinstance(value, list | range | tuple):
            items = [self.value(item, lenient) for item in value]
            return {"tuple": items} if isinstance(value, tuple) else items
        if isinstance(value, Mapping):
            return {"dict": [self.value(list(pair), lenient) for pair in value.items()]}
        if type(value) in _METHODS.values():
            options = {k: self.value(v, lenient) for k, v in value.get_params(deep=False).items()}
            return {"pruning": {"name": value.name, "options": options}}
        if hasattr(value, "__array__"):
            return {"array": self.array(np.asarray(value))}
        if not lenient:
            raise TypeError(f"A model file cannot hold {value!r}. Use pickle for this model.")
        if isinstance(value, np.random.RandomState):
            return None
        return {"not_saved": value.was if isinstance(value, NotSaved) else repr(value)}


class Reader(_Counting):
    def array(self, record: Any) -> np.ndarray:
        dtype, shape = dtype_named(field(record, "dtype", str)), field(record, "shape", list)
        require(all(type(n) is int and n >= 0 for n in shape), "an array's shape is impossible")
        self.count(size := math.prod(shape), dtype)
        stored = np.dtype(np.int64) if dtype.kind in "Mm" else dtype
        if "packed" in record:
            flat = _unpacked(field(record, "packed", str), size, stored)
        else:
            flat = _listed([self.value(item) for item in field(record, "values", list)], stored)
        require(len(flat) == size, "an array does not have the length of its shape")
        return (flat.view(dtype) if dtype.kind in "Mm" else flat).reshape(shape)

    def value(self, written: Any) -> Any:
        if isinstance(written, list):
            return [self.value(item) for item in written]
        if not isinstance(written, dict):
            return written
        match list(written):
            case [tag] if tag in _TEXTS:
                return _TEXTS[tag][2](field(written, tag, str))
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
                require(name in _METHODS, f"{name!r} is not a pruning method")
                return _METHODS[name](**self.named(field(written["pruning"], "options", dict)))
        raise ValueError(f"{list(written)} is not the tag of a value")

    def named(self, record: dict[str, Any]) -> dict[str, Any]:
        return {name: self.value(written) for name, written in record.items()}


def _unpacked(text: str, size: int, dtype: np.dtype) -> np.ndarray:
    require(dtype.kind in "biuf", "only numbers can be packed")
    stream = zlib.decompressobj()
    data = stream.decompress(base64.b64decode(text, validate=True), size * dtype.itemsize + 1)
    require(stream.eof, "a packed array does not end where its shape says")
    stored = np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("<")
    return np.frombuffer(data, stored).astype(dtype)


def _listed(items: list[Any], dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "O":
        return np.fromiter(items, object, len(items))
    kinds: dict[str, set[type]]
    kinds = {"b": {bool}, "i": {int}, "u": {int}, "f": {int, float}, "S": {bytes}}
    require(
        set(map(type, items)) <= kinds.get(dtype.kind, {str}),
        f"an array of {dtype} holds a value of another type",
    )
    with np.errstate(over="raise"):
        array = np.array(items, dtype)
    require(dtype.kind not in "SU" or array.tolist() == items, "a text is too long for its array")
    return array
