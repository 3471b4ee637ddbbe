"""How each engine spells names and values. The base class is PostgreSQL's way."""

import math
from decimal import Decimal
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np

_NANOSECONDS = 10**9


def _enclosed(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote


def _seconds(nanoseconds: int, digits: int = 1) -> str:
    whole, part = divmod(nanoseconds, _NANOSECONDS)
    return f"{whole:0{digits}}.{part:09}".rstrip("0").removesuffix(".")


class Dialect:
    title = "PostgreSQL"
    quote = '"'
    booleans = "FALSE", "TRUE"
    greatest = "GREATEST"
    #: Templates.
    is_nan: str | None = "{} = 'NaN'::float8"
    infinity: str | None = "'{}Infinity'::float8"
    as_double = "CAST({} AS DOUBLE PRECISION)"
    from_boolean, from_text, from_hex = "CAST({} AS INTEGER)", "{}", "decode('{}', 'hex')"
    naive, zoned = "TIMESTAMP '{}'", "TIMESTAMPTZ '{}+00'"
    interval: str | None = "INTERVAL '{sign}{hours}:{minutes:02}:{seconds}'"
    #: Whether NaN is above all numbers, rather than failing every comparison.
    nan_is_highest = True

    def refuse(self, what: str) -> NoReturn:
        raise ValueError(f"This model cannot be written for {self.title}, which has no {what}.")

    def identity(self, name: str) -> Any:
        """Return what the engine tells columns apart by."""
        return name.encode(errors="replace")[:63]

    def allows(self, name: str) -> bool:
        return name != "" and "\0" not in name

    def name(self, name: str) -> str:
        return _enclosed(name, self.quote)

    def text(self, text: str) -> str:
        if "\\" in text:  # The E form means the same whatever `standard_conforming_strings` is.
            return "E" + _enclosed(text.replace("\\", "\\\\"), "'")
        return _enclosed(text, "'")

    def label(self, text: str) -> str:
        """Return a text that is a result, where `text` is one to compare with `from_text`."""
        return self.text(text)

    def double(self, number: float) -> str:
        return repr(number)

    def value(self, value: Any, result: bool = False) -> str:
        if isinstance(value, bool):
            return self.booleans[value]
        if isinstance(value, int | Decimal):
            return str(value)
        if isinstance(value, float) and math.isinf(value):
            return (self.infinity or self.refuse("infinity")).format("-" * (value < 0))
        if isinstance(value, float):
            return self.double(value)
        if isinstance(value, bytes):
            return self.from_hex.format(value.hex())
        if "\0" in str(value):
            self.refuse(f"way to write the character NUL in {value!r}")
        return self.label(str(value)) if result else self.text(str(value))

    def from_time(self, name: str, zoned: bool, ordered: bool) -> str:
        """Return a column of times as `time`'s literals are compared with it."""
        return name

    def tick(self, zoned: bool) -> int:
        """Return the nanoseconds between the times that the engine can tell apart."""
        return 1000

    def _clock(self, nanoseconds: int) -> str:
        minutes, rest = divmod(nanoseconds, 60 * _NANOSECONDS)
        minute = np.datetime64(minutes, "m")
        if not np.datetime64("0001") <= minute < np.datetime64("10000"):
            self.refuse(f"plain way to write the date {minute}")
        return f"{str(minute).replace('T', ' ')}:{_seconds(rest, 2)}"

    def time(self, nanoseconds: int, zoned: bool) -> str:
        return (self.zoned if zoned else self.naive).format(self._clock(nanoseconds))

    def duration(self, nanoseconds: int) -> str:
        minutes, rest = divmod(abs(nanoseconds), 60 * _NANOSECONDS)
        return (self.interval or self.refuse("type for durations")).format(
            sign="-" * (nanoseconds < 0),
            hours=minutes // 60,
            minutes=minutes % 60,
            seconds=_seconds(rest, 2),
        )


class _Others(Dialect):
    def identity(self, name: str) -> Any:
        return name.encode(errors="replace").lower()

    def text(self, text: str) -> str:
        return _enclosed(text, "'")


def _with_exponent(number: float) -> str:
    """Without an exponent it would be a decimal, which DuckDB rounds to meet a float32 column."""
    return repr(number) if "e" in repr(number) else f"{number!r}e0"


class DuckDB(_Others):
    title = "DuckDB"
    is_nan, infinity = "isnan({})", "'{}Infinity'::DOUBLE"
    as_double, from_hex = "{}", "unhex('{}')"

    def double(self, number: float) -> str:
        return _with_exponent(number)

    def tick(self, zoned: bool) -> int:
        return 1000 if zoned else 1

    def time(self, nanoseconds: int, zoned: bool) -> str:
        if nanoseconds % 1000:
            return f"TIMESTAMP_NS '{self._clock(nanoseconds)}'"
        return super().time(nanoseconds, zoned)


class SQLite(_Others):
    title = "SQLite"
    quote = "`"  # In double quotes, the name of a column that is absent would be taken for text.
    booleans, greatest = ("0", "1"), "max"
    is_nan, infinity, interval = None, "{}9e999", None
    as_double, from_boolean, from_hex = "{}", "{}", "X'{}'"

    def allows(self, name: str) -> bool:
        return "\0" not in name

    def double(self, number: float) -> str:
        """SQLite may misread digits that lie nearly midway between floats, and tiny numbers."""
        if 0 < abs(number) < 1e-200:
            return f"({self.double(number * 2.0**600)} * {self.double(2.0**-600)})"
        gap = Fraction(math.ulp(math.nextafter(number, 0)))
        safe = abs(Fraction(repr(number)) - Fraction(number)) < gap * Fraction(45, 100)
        return repr(number) if safe else f"{number:.17e}"

    def from_time(self, name: str, zoned: bool, ordered: bool) -> str:
        """Times are ISO 8601 text. SQLite's own functions would round them to milliseconds."""
        if ordered and not zoned:  # A shorter form is a prefix of the full one, so never above it.
            return f"replace({name}, 'T', ' ')"
        rest = f"substr({name}, 20)"
        seconds = f"datetime(substr({name}, 1, 19) || ltrim({rest}, '.0123456789'))"
        return f"{seconds} || substr(printf('%.9f', '0' || {rest}), 2)"

    def tick(self, zoned: bool) -> int:
        return 1

    def time(self, nanoseconds: int, zoned: bool) -> str:
        part = nanoseconds % _NANOSECONDS
        return f"'{self._clock(nanoseconds - part)}.{part:09}'"


class MySQL(_Others):
    title = "MySQL"
    quote = "`"
    is_nan = infinity = interval = None
    as_double, from_boolean, from_hex = "{}", "{}", "X'{}'"
    #: Its usual collations ignore case, accents and trailing spaces.
    from_text = "CAST(CONVERT({} USING utf8mb4) AS BINARY)"
    zoned = "TIMESTAMP '{}+00:00'"

    def identity(self, name: str) -> Any:
        return name.lower()

    def text(self, text: str) -> str:
        """A backslash depends on `sql_mode`, and bytes beyond ASCII on the connection."""
        plain = text.isascii() and "\\" not in text
        return super().text(text) if plain else self.from_hex.format(text.encode().hex())

    def label(self, text: str) -> str:
        return f"_utf8mb4 {self.text(text)}"

    def double(self, number: float) -> str:
        return _with_exponent(number)


class BigQuery(_Others):
    title = "BigQuery"
    is_nan, infinity, nan_is_highest = "IS_NAN({})", "CAST('{}inf' AS FLOAT64)", False
    from_boolean = "CAST({} AS INT64)"
    as_double, from_hex = "{}", "FROM_HEX('{}')"
    naive, zoned = "DATETIME '{}'", "TIMESTAMP '{}+00'"
    interval = "INTERVAL '{sign}{hours}:{minutes:02}:{seconds}' HOUR TO SECOND"

    def _escaped(self, text: str, quote: str) -> str:
        escapes = {quote: f"\\{quote}", "\\": "\\\\", "\n": "\\n", "\r": "\\r"}
        return quote + text.translate(str.maketrans(escapes)) + quote

    def name(self, name: str) -> str:
        return self._escaped(name, "`")

    def text(self, text: str) -> str:
        return self._escaped(text, "'")


DIALECTS = {
    "sqlite": SQLite(),
    "duckdb": DuckDB(),
    "postgres": Dialect(),
    "mysql": MySQL(),
    "bigquery": BigQuery(),
}
