"""The conditions on one column. Each is true for just the rows it means, else false or NULL."""

import math
import sys
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from gputree.export.sql.dialects import Dialect
from gputree.table.cells import Family
from gputree.table.schema import Column, time_type


def any_of(*conditions: str) -> str:
    return conditions[0] if len(conditions) == 1 else f"({' OR '.join(conditions)})"


class Conditions:
    def __init__(self, dialect: Dialect, column: Column, name: str) -> None:
        self.dialect, self.column, name = dialect, column, dialect.name(name)
        kind, ordered = column.dtype.kind, column.levels is None
        self.zoned, self.value = column.family == Family.INSTANT, name
        if kind == "M":
            self.value = dialect.from_time(name, self.zoned, ordered)
        elif kind == "b" and ordered:
            self.value = dialect.from_boolean.format(name)
        elif kind == "O" and column.levels is not None and isinstance(column.levels[0], str):
            self.value = dialect.from_text.format(name)
        # A column that held integers in training may hold floats where the SQL runs.
        self.nan = [dialect.is_nan.format(name)] if dialect.is_nan and kind in "iuf" else []
        self.null, self.not_null = f"{name} IS NULL", f"{name} IS NOT NULL"
        self.missing = any_of(self.null, *self.nan)

    def _not_nan(self, condition: str) -> str:
        return " AND NOT ".join([condition, *self.nan])

    def _time(self, key: int, exact: bool) -> str:
        """Return the last time that the engine can hold, up to `key`."""
        dialect, is_duration = self.dialect, self.column.dtype.kind == "m"
        nanoseconds = key * round(1e9 / self.column.keys_per_second)
        lost = nanoseconds % (1000 if is_duration else dialect.tick(self.zoned))
        if lost and exact:
            dialect.refuse("nanoseconds")
        nanoseconds -= lost
        return (
            dialect.duration(nanoseconds) if is_duration else dialect.time(nanoseconds, self.zoned)
        )

    def _sides(self, threshold: float, residual: float) -> tuple[str, str]:
        value, kind = self.value, self.column.dtype.kind
        if threshold == -math.inf:  # Not every engine can write it.
            lowest = self.dialect.double(-sys.float_info.max)
            return f"{value} < {lowest}", f"{value} >= {lowest}"
        floor = math.floor(Fraction(threshold) + Fraction(residual))
        if kind in "Mm":
            limit = self._time(floor, exact=False)
        elif kind in "iu" and abs(threshold) >= 2**52:  # As a float it would round the column.
            limit = str(floor)
        else:
            limit = self.dialect.double(threshold)
        return f"{value} <= {limit}", f"{value} > {limit}"

    def cut(self, threshold: float, residual: float, missing_left: bool | None) -> tuple[str, str]:
        """Return the left side and the right. For None, missing values are on neither."""
        if threshold == math.inf:
            left, right = self._not_nan(self.not_null), self.missing
            return ("1 = 1" if missing_left else left), right if missing_left is False else "1 = 0"
        (left, right), high = self._sides(threshold, residual), self.dialect.nan_is_highest
        if missing_left is False:
            return left, any_of(right, self.null, *([] if high else self.nan))
        if missing_left:
            left = any_of(left, self.null, *self.nan)
        return left, self._not_nan(right) if high else right

    def _literals(self, keys: Sequence[int]) -> list[str]:
        """Leave out the key of the level that stands for missing values."""
        assert self.column.levels is not None
        levels = self.column.levels[[key for key in keys if key < len(self.column.levels)]]
        if levels.dtype.kind in "Mm":
            times = levels.astype(time_type(levels.dtype)).view(np.int64)
            return [self._time(key, exact=True) for key in times.tolist()]
        return [self.dialect.value(level) for level in levels.tolist()]

    def _test(self, literals: list[str], equal: str, within: str) -> str:
        if len(literals) == 1:
            return f"{self.value} {equal} {literals[0]}"
        return f"{self.value} {within} ({', '.join(literals)})"

    def among(self, keys: Sequence[int]) -> str:
        literals = self._literals(keys)
        tests = [self._test(literals, "=", "IN")] if literals else []
        return any_of(*tests, *[self.missing] * (len(literals) < len(keys)))

    def not_among(self, keys: Sequence[int]) -> str:
        if not (literals := self._literals(keys)):
            return self._not_nan(self.not_null) if keys else "1 = 1"
        test = self._test(literals, "<>", "NOT IN")
        return self._not_nan(test) if len(literals) < len(keys) else any_of(test, self.null)
