"""The dialect of each database engine: where it differs from the defaults of `Dialect`."""

import math
from collections.abc import Hashable
from fractions import Fraction

from gputree.export.sql.dialect import (
    MAX_EXPONENT,
    NANOSECONDS_PER_MICROSECOND,
    NANOSECONDS_PER_SECOND,
    Dialect,
    enclose,
)


def _with_exponent(number: float) -> str:
    """Without an exponent it would be a decimal, which DuckDB rounds to meet a float32 column."""
    digits = repr(number)
    return digits if "e" in digits else f"{digits}e0"


class PostgreSQL(Dialect):
    """Quoted names keep their case, and a plain number is a decimal until it is cast."""

    title = "PostgreSQL"
    is_nan_template = "{} = 'NaN'::float8"
    as_double_template = "CAST({} AS DOUBLE PRECISION)"
    boolean_as_number_template = "CAST({} AS INTEGER)"
    infinity_template = "'{}Infinity'::float8"
    bytes_template = "decode('{}', 'hex')"

    #: Longer names are cut to this.
    _MAX_NAME_BYTES = 63

    def normalise_name(self, name: str) -> Hashable:
        return name.encode(errors="replace")[: self._MAX_NAME_BYTES]

    def text_literal(self, text: str) -> str:
        if "\\" in text:  # The E form means the same whatever `standard_conforming_strings` is.
            return "E" + enclose(text.replace("\\", "\\\\"), "'")
        return super().text_literal(text)


class DuckDB(Dialect):
    """Much like PostgreSQL, but times without a zone may have nanoseconds."""

    title = "DuckDB"
    #: Its time grows faster than a chain's length: 200 trees took over four times as long in one.
    max_chained_trees = 20
    is_nan_template = "isnan({})"
    boolean_as_number_template = "CAST({} AS INTEGER)"
    infinity_template = "'{}Infinity'::DOUBLE"
    bytes_template = "unhex('{}')"

    def label_of_highest(self, scores: list[str], labels: list[str]) -> str:
        """DuckDB would copy the subject of a `CASE`, which holds every score, for each `WHEN`."""
        entries = ",\n".join(
            f"{{'score': CAST({score} AS DOUBLE), 'rank': {-index}, 'label': {label}}}"
            for index, (score, label) in enumerate(zip(scores, labels, strict=True))
        )
        return f"struct_extract(list_max([{entries}]), 'label')"

    def double_literal(self, number: float) -> str:
        return _with_exponent(number)

    def time_resolution(self, is_zoned: bool) -> int:
        return NANOSECONDS_PER_MICROSECOND if is_zoned else 1

    def time_literal(self, nanoseconds: int, is_zoned: bool) -> str:
        if nanoseconds % NANOSECONDS_PER_MICROSECOND:
            return f"TIMESTAMP_NS '{self._format_time(nanoseconds)}'"
        return super().time_literal(nanoseconds, is_zoned)


class SQLite(Dialect):
    """It has no NaN, booleans or durations, and keeps times as ISO 8601 text."""

    title = "SQLite"
    #: In double quotes, the name of a column that is absent would be taken for text.
    name_quote = "`"
    false_literal = "0"
    true_literal = "1"
    greatest_function = "max"
    least_function = "min"
    infinity_template = "{}9e999"
    duration_template = None

    #: SQLite may misread a number below this. It is written as a product with a power of two,
    #: which is exact.
    _TINY = 1e-200
    _TINY_SCALE = 2.0**600
    #: It may also misread digits that lie nearly midway between two floats. The shortest digits
    #: are used only if they are within this share of that gap from the float that they mean.
    _SAFE_SHARE_OF_GAP = Fraction(45, 100)
    #: Between -1 and 1, the series of `exp` is exact in float64 from this power on.
    _SERIES_DEGREE = 18

    def allows_name(self, name: str) -> bool:
        return "\0" not in name

    def double_literal(self, number: float) -> str:
        if 0 < abs(number) < self._TINY:
            scaled_up = self.double_literal(number * self._TINY_SCALE)
            scale_down = self.double_literal(1 / self._TINY_SCALE)
            return f"({scaled_up} * {scale_down})"
        shortest = repr(number)
        error = abs(Fraction(shortest) - Fraction(number))
        gap = Fraction(math.ulp(math.nextafter(number, 0)))
        if error < gap * self._SAFE_SHARE_OF_GAP:
            return shortest
        return f"{number:.17e}"

    def comparable_time(self, column: str, is_zoned: bool, is_ordered: bool) -> str:
        """Compare times as text, since SQLite's own functions would round them to milliseconds."""
        if is_ordered and not is_zoned:
            # A shorter form is a prefix of the full one, so never above it.
            return f"replace({column}, 'T', ' ')"
        # After the 19 characters of "2024-02-29 12:00:07" come the decimals and the zone, if any.
        whole_seconds = f"substr({column}, 1, 19)"
        tail = f"substr({column}, 20)"
        zone = f"ltrim({tail}, '.0123456789')"
        in_utc = f"datetime({whole_seconds} || {zone})"
        nine_decimals = f"substr(printf('%.9f', '0' || {tail}), 2)"
        return f"{in_utc} || {nine_decimals}"

    def time_resolution(self, is_zoned: bool) -> int:
        return 1

    def time_literal(self, nanoseconds: int, is_zoned: bool) -> str:
        fraction = nanoseconds % NANOSECONDS_PER_SECOND
        whole_seconds = self._format_time(nanoseconds - fraction)
        return f"'{whole_seconds}.{fraction:09}'"

    def _exp(self, exponent: str) -> str:
        """SQLite has `exp` only from 3.35, and only if it was built so. This needs none.

        It takes the series for the exponent's fraction, times a constant for each bit of the whole
        part. A subquery without FROM gives the exponent a name, and is evaluated once.
        """
        fraction = "(x - CAST(x AS INTEGER))"
        series = "1"
        for power in range(self._SERIES_DEGREE, 0, -1):
            series = f"({series} * {fraction} / {power} + 1)"
        factors = [series]
        for bit in range(int(MAX_EXPONENT).bit_length()):
            up = self.double_literal(math.exp(2**bit))
            down = self.double_literal(math.exp(-(2**bit)))
            # `%` drops the fraction and keeps the sign.
            factors.append(f"CASE x / {2**bit} % 2 WHEN 1 THEN {up} WHEN -1 THEN {down} ELSE 1 END")
        product = "\n* ".join(factors)
        return f"(SELECT {product}\nFROM (SELECT {exponent} AS x))"


class MySQL(Dialect):
    """It has no NaN, infinity or durations, and compares text by a collation."""

    title = "MySQL"
    max_characters = 64 * 2**20  # The default `max_allowed_packet`.
    name_quote = "`"
    #: Its usual collations ignore case, accents and trailing spaces.
    exact_text_template = "CAST(CONVERT({} USING utf8mb4) AS BINARY)"
    zoned_time_template = "TIMESTAMP '{}+00:00'"
    duration_template = None

    def normalise_name(self, name: str) -> Hashable:
        return name.lower()

    def double_literal(self, number: float) -> str:
        return _with_exponent(number)

    def text_literal(self, text: str) -> str:
        # What a backslash means depends on `sql_mode`, and bytes beyond ASCII on the connection.
        if text.isascii() and "\\" not in text:
            return super().text_literal(text)
        return self.bytes_template.format(text.encode().hex())

    def result_text_literal(self, text: str) -> str:
        return f"_utf8mb4 {self.text_literal(text)}"


class BigQuery(Dialect):
    """It escapes with backslashes, and its NaN fails every comparison."""

    title = "BigQuery"
    max_characters = 2**20
    nan_is_highest = False
    is_nan_template = "IS_NAN({})"
    boolean_as_number_template = "CAST({} AS INT64)"
    infinity_template = "CAST('{}inf' AS FLOAT64)"
    bytes_template = "FROM_HEX('{}')"
    naive_time_template = "DATETIME '{}'"
    zoned_time_template = "TIMESTAMP '{}+00'"
    duration_template = "INTERVAL '{sign}{hours}:{minutes:02}:{seconds}' HOUR TO SECOND"

    def quote_name(self, name: str) -> str:
        return self._enclose_with_backslashes(name, "`")

    def text_literal(self, text: str) -> str:
        return self._enclose_with_backslashes(text, "'")

    def _enclose_with_backslashes(self, text: str, quote: str) -> str:
        escapes = {quote: f"\\{quote}", "\\": "\\\\", "\n": "\\n", "\r": "\\r"}
        return quote + text.translate(str.maketrans(escapes)) + quote


#: By the name that `to_sql` takes.
DIALECTS: dict[str, Dialect] = {
    "sqlite": SQLite(),
    "duckdb": DuckDB(),
    "postgres": PostgreSQL(),
    "mysql": MySQL(),
    "bigquery": BigQuery(),
}
