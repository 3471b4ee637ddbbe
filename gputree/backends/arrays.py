"""Operations on arrays that lie on the host or on a card. CuPy is imported only for the latter."""

from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np

from gputree.backends.records import Array
from gputree.backends.sparse import SparseRows

_HOST_TYPES: Any = np.ndarray, SparseRows
#: DLPack's numbers for CUDA memory and for CUDA managed memory.
_DLPACK_CUDA_DEVICES = 2, 13

#: A float32's bits: all but the sign, the least normal number's, and the lowest bit's value.
_MAGNITUDE_BITS = 0x7FFFFFFF
_LEAST_NORMAL_BITS = 1 << 23
_LEAST_SUBNORMAL = 2.0**-149

#: Sums of quantised floats stay below 2 to this power.
_SUM_BITS = 62
#: Smaller terms count as having this exponent, which keeps the scale of their sum finite.
_LOWEST_EXPONENT = -900


def has_cuda_dlpack(data: Any) -> bool:
    """Return whether `data` offers itself through DLPack as an array on a card."""
    device_of = getattr(type(data), "__dlpack_device__", None)
    return device_of is not None and device_of(data)[0] in _DLPACK_CUDA_DEVICES


def namespace(array: Array) -> ModuleType:
    """Return the module whose functions take `array`: NumPy or CuPy."""
    if isinstance(array, _HOST_TYPES):
        return np
    import cupy

    return cupy


def card_of(array: Array) -> int | None:
    """Return the number of the card that holds `array`, or None for the host."""
    return None if isinstance(array, _HOST_TYPES) else int(array.device.id)


def beside(array: Array) -> AbstractContextManager[Any]:
    """Make the array's card, if it has one, the current card."""
    if array is None or isinstance(array, _HOST_TYPES):
        return nullcontext()
    return namespace(array).cuda.Device(card_of(array))


def to_host(array: Array) -> np.ndarray:
    return array if isinstance(array, _HOST_TYPES) else array.get()


def take(array: Array, index: np.ndarray) -> Array:
    """Index an array, wherever it is, by a host array."""
    with beside(array):
        return array.take(namespace(array).asarray(index), axis=0)


def widen(values: Array) -> Array:
    """Return float64s. A card would take subnormal float32s for zero, so those go by their bits."""
    wide = values.astype(np.float64, copy=False)
    if isinstance(values, np.ndarray) or values.dtype != np.float32:
        return wide
    xp = namespace(values)
    bits = values.view(np.int32)
    magnitude = bits & _MAGNITUDE_BITS
    subnormal = xp.where(bits < 0, -magnitude, magnitude).astype(np.float64) * _LEAST_SUBNORMAL
    return xp.where(magnitude < _LEAST_NORMAL_BITS, subnormal, wide)


def sum_at(index: Array, amounts: Array, count: int) -> np.ndarray:
    """Sum int64s for each index below `count` where they are, and return the sums on the host."""
    xp = namespace(index)
    sums = xp.zeros(count, np.uint64)  # The 64-bit type that a card adds atomically.
    xp.add.at(sums, index, amounts.view(np.uint64))
    return to_host(sums).view(np.int64)


def largest_at(index: Array, amounts: Array, count: int) -> np.ndarray:
    """As `sum_at`, for the largest magnitude among floats."""
    xp = namespace(index)
    largest = xp.zeros(count, np.uint64)  # The bits of positive floats are in their order.
    xp.maximum.at(largest, index, xp.abs(amounts).view(np.uint64))
    return to_host(largest).view(np.float64)


def sum_scales(largest: np.ndarray, n_terms: np.ndarray | int) -> np.ndarray:
    """Return the powers of two by which so many terms, none above `largest`, become int64 sums."""
    _, size_exponent = np.frexp(largest)
    _, count_exponent = np.frexp(n_terms)
    return np.ldexp(1.0, _SUM_BITS - count_exponent - np.maximum(size_exponent, _LOWEST_EXPONENT))


def exact_sums(
    index: Array, amounts: Array, count: int, n_terms: np.ndarray | None = None
) -> np.ndarray:
    """As `sum_at` for floats, with a result that does not depend on their order.

    Each sum is quantised to suit its largest term and `n_terms`, by default the number of all.
    """
    xp = namespace(index)
    largest = largest_at(index, amounts, count)
    scale = sum_scales(largest, len(index) if n_terms is None else n_terms)
    quantised = xp.rint(amounts * xp.asarray(scale)[index]).astype(np.int64)
    return sum_at(index, quantised, count) / scale
