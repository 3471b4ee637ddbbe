"""What a database's dialect must say about how it spells names and values.

To support another database, subclass `Dialect` in `engines.py`, override what differs, and list it
in `DIALECTS` there.
"""

import math
from collections.abc import Hashable
from decimal import Decimal
from typing import NoReturn

import numpy as np

NANOSECONDS_PER_MICROSECOND = 10**3
NANOSECONDS_PER_SECOND = 10**9
_NANOSECONDS_PER_MINUTE = 60 * NANOSECONDS_PER_SECOND
#: PostgreSQL, MySQL and BigQuery fail where `exp` overflows, and PostgreSQL also where it gives 0.
#: Up to here it does neither, nor does a sum of 10,000 results.
MAX_EXPONENT = 700.0


def enclose(text: str, quote: str) -> str:
    """Put text in quotes in the standard way, by doubling any quote inside it."""
    return quote + text.replace(quote, 2 * quote) + quote


def _format_seconds(nanoseconds: int) -> str:
    """Return seconds with as many decimals as they need, such as "07" or "07.25"."""
    seconds, fraction = divmod(nanoseconds, NANOSECONDS_PER_SECOND)
    return f"{seconds:02}.{fraction:09}".rstrip("0").removesuffix(".")


class Dialect:
    """How one database engine spells names and values. The defaults are the commonest ways.

    Attributes that end in `_template` are filled by `str.format`. None means that the engine has
    no such thing, and a model that needs it is refused.
    """

    title: str  #: the engine's name in error messages
    name_quote = '"'
    false_literal = "FALSE"
    true_literal = "TRUE"
    greatest_function = "GREATEST"
    least_function = "LEAST"
    #: Of a statement. PostgreSQL and SQLite take 1 GB, but would not plan that in reasonable time.
    max_characters = 100_000_000
    #: How many of a booster's trees are added in one chain, and so in `predict`'s order. A chain is
    #: as high as it is long, and engines limit an expression's height to about 1,000.
    max_chained_trees = 500
    #: Whether NaN is above all numbers, rather than failing every comparison.
    nan_is_highest = True

    # Expressions on a column or a term.
    is_nan_template: str | None = None
    #: Makes sure that a term of a sum is a float64.
    as_double_template = "{}"
    #: Makes a column of booleans comparable with a threshold.
    boolean_as_number_template = "{}"
    #: Makes a column of text equal to a literal only if every character is.
    exact_text_template = "{}"

    # Literals.
    infinity_template: str | None = None  #: takes the sign
    bytes_template = "X'{}'"  #: takes hexadecimal digits
    naive_time_template = "TIMESTAMP '{}'"
    zoned_time_template = "TIMESTAMPTZ '{}+00'"  #: takes the time in UTC
    duration_template: str | None = "INTERVAL '{sign}{hours}:{minutes:02}:{seconds}'"

    def refuse(self, feature: str) -> NoReturn:
        """Raise the error for a model that needs something which this engine lacks."""
        raise ValueError(f"This model cannot be written for {self.title}, which has no {feature}.")

    def label_of_highest(self, scores: list[str], labels: list[str]) -> str | None:
        """Return the engine's own way to pick the first label of highest score, if it needs one."""
        return None

    def bounded_exp(self, exponent: str) -> str:
        """Return an expression for `exp` of an exponent that is first held within MAX_EXPONENT."""
        lowest = self.double_literal(-MAX_EXPONENT)
        highest = self.double_literal(MAX_EXPONENT)
        not_too_low = f"{self.greatest_function}({exponent}, {lowest})"
        return self._exp(f"{self.least_function}({not_too_low}, {highest})")

    def allows_name(self, name: str) -> bool:
        return name != "" and "\0" not in name

    def normalise_name(self, name: str) -> Hashable:
        """Return what the engine tells columns apart by. Most ignore the case of ASCII letters."""
        return name.encode(errors="replace").lower()

    def quote_name(self, name: str) -> str:
        return enclose(name, self.name_quote)

    def literal(self, value: object, as_result: bool = False) -> str:
        """Return a level to compare a column with, or if `as_result` a class to return."""
        if isinstance(value, bool):
            return self.true_literal if value else self.false_literal
        if isinstance(value, int | Decimal):
            return str(value)
        if isinstance(value, float):
            return self._infinity(value) if math.isinf(value) else self.double_literal(value)
        if isinstance(value, bytes):
            return self.bytes_template.format(value.hex())
        text = str(value)
        if "\0" in text:
            self.refuse(f"way to write the character NUL in {value!r}")
        return self.result_text_literal(text) if as_result else self.text_literal(text)

    def double_literal(self, number: float) -> str:
        """Return a finite number in a form that the engine reads back exactly."""
        return repr(number)

    def text_literal(self, text: str) -> str:
        """Return a text to compare with a column that is wrapped in `exact_text_template`."""
        return enclose(text, "'")

    def result_text_literal(self, text: str) -> str:
        """Return a text for the expression to give as its result."""
        return self.text_literal(text)

    def comparable_time(self, column: str, is_zoned: bool, is_ordered: bool) -> str:
        """Return a column of times in the form that `time_literal` can be compared with.

        `is_ordered` says that it meets thresholds, and not levels.
        """
        return column

    def time_resolution(self, is_zoned: bool) -> int:
        """Return the nanoseconds between the times that the engine can tell apart."""
        return NANOSECONDS_PER_MICROSECOND

    def time_literal(self, nanoseconds: int, is_zoned: bool) -> str:
        """Return the time that lies this long after the start of 1970."""
        template = self.zoned_time_template if is_zoned else self.naive_time_template
        return template.format(self._format_time(nanoseconds))

    def duration_literal(self, nanoseconds: int) -> str:
        if self.duration_template is None:
            self.refuse("type for durations")
        total_minutes, remainder = divmod(abs(nanoseconds), _NANOSECONDS_PER_MINUTE)
        hours, minutes = divmod(total_minutes, 60)
        return self.duration_template.format(
            sign="-" if nanoseconds < 0 else "",
            hours=hours,
            minutes=minutes,
            seconds=_format_seconds(remainder),
        )

    def _exp(self, exponent: str) -> str:
        return f"EXP({exponent})"

    def _infinity(self, value: float) -> str:
        if self.infinity_template is None:
            self.refuse("infinity")
        return self.infinity_template.format("-" if value < 0 else "")

    def _format_time(self, nanoseconds: int) -> str:
        """Return a text such as "2024-02-29 12:00:07.25"."""
        # NumPy gets only the minutes, since far dates overflow its nanoseconds.
        minutes, remainder = divmod(nanoseconds, _NANOSECONDS_PER_MINUTE)
        minute = np.datetime64(minutes, "m")
        if not np.datetime64("0001") <= minute < np.datetime64("10000"):
            self.refuse(f"plain way to write the date {minute}")
        date_and_minute = str(minute).replace("T", " ")
        return f"{date_and_minute}:{_format_seconds(remainder)}"
