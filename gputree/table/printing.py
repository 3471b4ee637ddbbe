"""A column's thresholds and levels, as people write them."""

import json
import re
from fractions import Fraction
from typing import Any

import numpy as np

from gputree.table.cells import Family
from gputree.table.schema import Column, time_type

_PLAIN = re.compile(r"[\w.%/+-]+( [\w.%/+-]+)*")
_WORDS_OF_RULES = frozenset(("and", "or", "then", "is", "in", "not", "missing"))
#: Shows float32 data as it was typed: midway between 0.1 and 0.2 prints as 0.15.
_LEAST_DIGITS = 7
_UNITS = "D", "m", "s", "ms", "us", "ns"


def quoted(name: Any) -> str:
    """Quote a name that could be taken for a part of a rule, or would break its line."""
    text = str(name)
    if _PLAIN.fullmatch(text) and _WORDS_OF_RULES.isdisjoint(text.split()):
        return text
    escaped = (json.dumps(c, ensure_ascii=not c.isprintable())[1:-1] for c in text)
    return f'"{"".join(escaped)}"'


def _time(column: Column, key: int, lowest: int) -> str:
    """Return the roundest time from `lowest` up to `key`."""
    dtype, zoned = time_type(column.dtype), column.family == Family.INSTANT
    for unit in _UNITS[zoned:]:  # A bare date would not say its zone.
        time = np.array(key).view(dtype).astype(f"{dtype.kind}8[{unit}]")
        if lowest <= time.astype(dtype).view(np.int64) <= key:
            break
    return f"{time[()]}{'Z' * zoned}"


def level_name(column: Column, key: int) -> str:
    assert column.levels is not None
    if key >= len(column.levels):
        return "missing"
    level = column.levels[key]
    if column.levels.dtype.kind in "Mm":
        key = int(level.astype(time_type(column.dtype)).view(np.int64))
        return _time(column, key, key)
    return str(level).removesuffix(".0") if column.levels.dtype.kind == "f" else quoted(level)


def threshold_text(column: Column, threshold: float, residual: float, margin: float) -> str:
    """Return a short form of a threshold that sends its node's training rows the same way."""
    if np.isinf(threshold):
        return str(threshold)
    exact = Fraction(threshold) + Fraction(residual)
    if column.dtype.kind in "Mm":
        return _time(column, exact // 1, (exact - Fraction(margin)) // 1)
    if residual or (abs(threshold) < 2.0**64 and (2 * threshold).is_integer()):
        halves = int(2 * exact)
        return f"{'-' * (halves < 0)}{abs(halves) // 2}{'.5' * (halves % 2)}"
    if column.dtype == np.float32 and not margin and float(np.float32(threshold)) == threshold:
        return str(np.float32(threshold))  # One of the column's own values.
    for digits in range(_LEAST_DIGITS, 17):
        if abs(float(text := f"{threshold:.{digits}g}") - threshold) <= margin / 100:
            return text
    return repr(threshold)


def rule_threshold(
    column: Column, threshold: float, residual: float, margin: float
) -> tuple[str, bool]:
    """Return a threshold's text, and whether the value that it spells goes left.

    Midway between 4.1 and 4.3 lies 4.199999999999999, which prints as 4.2 but sends 4.2 right. A
    rule speaks of new rows too, so it must know. For the same reason its times are not rounded.
    """
    if column.dtype.kind in "Mm":
        key, keys = (Fraction(threshold) + Fraction(residual)) // 1, time_type(column.dtype)
        own = np.array(key).view(keys).astype(column.dtype).astype(keys)
        return _time(column, key, int(own.view(np.int64))), True
    text = threshold_text(column, threshold, residual, margin)
    return text, column.dtype.kind != "f" or float(column.dtype.type(text)) <= threshold
