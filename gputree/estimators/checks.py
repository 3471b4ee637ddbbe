"""Checks of one parameter or argument each. They return its value as the library uses it."""

import math
import re
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
from sklearn.utils import check_random_state

from gputree import pruning
from gputree.backends import devices
from gputree.pruning.method import Method

#: Counts are capped here, beyond any table, so that they fit in kernels' integers.
UNLIMITED = 2**40

_PRUNING_CLASSES = [getattr(pruning, name) for name in pruning.__all__]
_PRUNING_BY_NAME = {method.name: method for method in _PRUNING_CLASSES}

_SIZE = re.compile(
    r"\s*(?P<number>\d+\.?\d*|\.\d+)\s*(?:(?P<prefix>[kmgt])(?P<binary>i?))?b?\s*", re.IGNORECASE
)
_PREFIX_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def refuse(name: str, expected: str, value: object) -> NoReturn:
    """Raise the error for a bad value."""
    raise ValueError(f"{name} must be {expected}, not {value!r}.")


def is_integer(value: object, low: float, high: float = math.inf) -> bool:
    """Whether `value` is an integer, and not a boolean, from `low` to `high`."""
    if not isinstance(value, Integral) or isinstance(value, bool):
        return False
    return low <= int(value) <= high


def is_positive_float(value: object, high: float) -> bool:
    """Whether `value` is above 0 and at most `high`, and not of an integer type."""
    if not isinstance(value, Real) or isinstance(value, Integral):
        return False
    return 0 < float(value) <= high


def _range_text(low: float, high: float) -> str:
    return f"from {low} up" if high == math.inf else f"from {low} to {high}"


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """Return an integer from `low` to `high`, capped at UNLIMITED."""
    if not is_integer(value, low, high):
        refuse(name, f"an integer {_range_text(low, high)}", value)
    return min(int(value), UNLIMITED)


def check_optional_integer(
    name: str, value: object, low: int, high: float = math.inf
) -> int | None:
    """As `check_integer`, but None passes."""
    return None if value is None else check_integer(name, value, low, high)


def check_non_negative(name: str, value: object, high: float = math.inf) -> float:
    """Return a number from 0 to `high`."""
    if not isinstance(value, Real) or not 0 <= float(value) <= high:
        refuse(name, f"a number {_range_text(0, high)}", value)
    return float(value)


def check_choice(name: str, value: object, choices: Iterable[str]) -> str:
    """Return one of some words."""
    if not isinstance(value, str) or value not in choices:
        refuse(name, " or ".join(map(repr, choices)), value)
    return value


def check_finite(name: str, value: object, *, may_be_zero: bool = True) -> float:
    """Return a finite number that is not negative."""
    is_number = isinstance(value, Real) and 0 <= float(value) < math.inf
    if not is_number or (value == 0 and not may_be_zero):
        refuse(name, "a number from 0 up" if may_be_zero else "a number above 0", value)
    return float(value)  # type: ignore[arg-type]


def check_share(name: str, value: object, *, may_be_all: bool = False) -> float:
    """Return a number between 0 and 1."""
    is_share = isinstance(value, Real) and 0 < float(value) <= 1
    if not is_share or (value == 1 and not may_be_all):
        refuse(name, "above 0 and at most 1" if may_be_all else "between 0 and 1", value)
    return float(value)  # type: ignore[arg-type]


def check_flag(name: str, value: object) -> bool:
    """Return True or False. Nothing else passes, however truthy."""
    if not isinstance(value, bool | np.bool_):
        refuse(name, "True or False", value)
    return bool(value)


def check_seed(random_state: object) -> np.random.RandomState:
    """Return the generator that `random_state` stands for."""
    try:
        return check_random_state(random_state)
    except ValueError:
        refuse("random_state", "None, a seed below 2**32 or a RandomState", random_state)


def check_memory_limit(value: object) -> int | None:
    """Return `memory_limit` in bytes. "8GB" is 8 * 1000**3 bytes and "8GiB" is 8 * 1024**3."""
    if value is None:
        return None
    size = _SIZE.fullmatch(value) if isinstance(value, str) else None
    if size:
        base = 1024 if size["binary"] else 1000
        power = _PREFIX_POWERS[(size["prefix"] or "").lower()]
        return int(float(size["number"]) * base**power)
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        refuse("memory_limit", "None, a number of bytes or a size such as '8GB'", value)
    return int(float(value))


def check_device_and_jobs(device: object, n_jobs: object) -> None:
    """Refuse a `device` or `n_jobs` that no machine could follow."""
    devices.parse(device)
    if n_jobs is None:
        return
    if not is_integer(n_jobs, -math.inf) or n_jobs == 0:
        refuse("n_jobs", "None or an integer other than 0", n_jobs)


def check_pruning(method: object, ccp_alpha: object = 0.0) -> Method | None:
    """Return the pruning method that a name or an object stands for."""
    if check_non_negative("ccp_alpha", ccp_alpha) and method is not None:
        raise ValueError(
            "ccp_alpha and pruning are both set. Leave ccp_alpha at 0, or set pruning=None."
        )
    if isinstance(method, str) and method in _PRUNING_BY_NAME:
        return _PRUNING_BY_NAME[method]()
    if not isinstance(method, Method | None):
        names = list(_PRUNING_BY_NAME)
        refuse("pruning", f"None, one of {names} or an object from gputree.pruning", method)
    return method


def check_axes(ax: object) -> None:
    """Refuse anything but None or one Axes. This imports Matplotlib."""
    from matplotlib.axes import Axes

    if ax is not None and not isinstance(ax, Axes):
        refuse("ax", "None or one Matplotlib Axes", ax)
