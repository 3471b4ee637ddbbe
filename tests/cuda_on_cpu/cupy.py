"""The stand-in for `cupy`. A name missing here is not allowed until someone adds it."""

from functools import partial
from typing import Any

import numpy as np

from . import cuda, device
from .arrays import compute, empty, ndarray, store
from .kernels import RawModule

__all__ = ["RawModule", "asarray", "asnumpy", "cuda", "empty", "from_dlpack", "ndarray"]

_CREATORS = {"zeros", "ones", "full", "arange"}
_ASYNCHRONOUS = {
    *("abs", "argmax", "ascontiguousarray", "cumsum", "isfinite", "isnan", "lexsort"),
    *("concatenate", "frexp", "log", "minimum", "rint", "searchsorted", "where"),
}
_SYNCHRONISING = {"bincount", "flatnonzero", "nonzero", "unique"}
#: CuPy's `bincount` is CUB's histogram, which gives each of hundreds of blocks a copy of all bins
#: and finds it by a 32-bit product: millions of bins take gigabytes, and then write out of bounds.
MOST_BINS = 1 << 16


def asarray(values: Any, dtype: Any = None) -> ndarray:
    if isinstance(values, ndarray):
        return values if dtype is None else values.astype(dtype, copy=False)
    if hasattr(values, "__cuda_array_interface__"):
        return _view(values.__cuda_array_interface__, values)
    array = store(np.asarray(values, dtype))
    device.counts["to_device"] += 1
    device.traffic["to_device"] += array.nbytes
    return array


def _view(interface: dict[str, Any], owner: Any) -> ndarray:
    """Emulated device memory is host memory, so NumPy's own interface can view it."""
    holder = type(
        "Holder", (), {"__array_interface__": {**interface, "version": 3}, "owner": owner}
    )
    return ndarray(np.asarray(holder()))


def from_dlpack(producer: Any) -> ndarray:
    """Name the current stream to the producer, who orders it. The capsule is NumPy's."""
    capsule = producer.__dlpack__(stream=cuda.get_current_stream().ptr or 1)
    return ndarray(np.from_dlpack(type("Holder", (), {"__dlpack__": lambda *_, **__: capsule})()))


def asnumpy(array: ndarray) -> np.ndarray:
    return array.get()


def _call(name: str, *args: Any, **kwargs: Any) -> Any:
    operands = args
    if name == "concatenate":  # Takes any sequence of arrays, where other functions refuse a list.
        operands = tuple(args[0])
        args = (operands, *args[1:])
    if name not in _CREATORS and not any(isinstance(operand, ndarray) for operand in operands):
        raise TypeError(f"cupy.{name} needs a device array")
    device.counts["syncs"] += name in _SYNCHRONISING
    result = compute(getattr(np, name), *args, **kwargs)
    if name == "bincount" and len(result) > MOST_BINS:
        raise ValueError(f"cupy.bincount is unsafe for {len(result):,} bins; use add.at")
    return result


def __getattr__(name: str) -> Any:
    if name in {"sort", "argsort"}:
        return partial(_call, name, kind="stable")  # CuPy's sorts are always stable.
    if name in _CREATORS | _ASYNCHRONOUS | _SYNCHRONISING:
        return partial(_call, name)
    raise AttributeError(f"cupy.{name} is not on the stand-in's allow-list")


def _scatter(ufunc: np.ufunc) -> Any:
    def at(array: ndarray, index: ndarray, values: ndarray) -> None:
        if array.dtype not in (np.int32, np.uint32, np.uint64, np.float32, np.float64):
            raise TypeError(f"cupy.{ufunc.__name__}.at does not take {array.dtype}")
        compute(ufunc.at, array, index, values)

    call = partial(_call, ufunc.__name__)
    vars(call)["at"] = at
    return call


add = _scatter(np.add)
maximum = _scatter(np.maximum)


def get_default_memory_pool() -> cuda.MemoryPool:
    return cuda.default_pool
