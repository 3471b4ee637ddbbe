"""The formats in which all of a column's texts are numbers, or dates.

A format is a decimal mark, a pattern for `strptime`, or STANDARD. DuckDB's own detection does not
serve here: it takes the first format that fits a sample, and does not tell that another fits too.
"""

from collections.abc import Collection
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from gputree.files.chunked_arrays import all_match, any_matches, n_values
from gputree.files.date_parser import day_formats_like, parse_by_format, parse_iso
from gputree.files.number_parser import number_pattern

#: Numbers with a point and no thousands marks, and dates that start with the year.
STANDARD = ""
DECIMAL_ADVICE = (
    "Pass --decimal , for numbers like 1.234,5 or --decimal . for numbers like 1,234.5."
)
DAY_OR_MONTH_ADVICE = (
    "but no day is above 12, so the day or the month may come first. Say which with "
    "--date-format, such as %d/%m/%Y or %m/%d/%Y."
)
#: Most formats that do not fit fail in so many first cells.
_N_FIRST_CELLS = 100


class Readings(NamedTuple):
    """The ways to read some texts."""

    formats: tuple[str, ...]  #: STANDARD first, if it is among them
    differ: bool = False  #: whether they give different values

    def with_more(self, other: "Readings") -> "Readings":
        """Return the ways to read these texts and the other's together."""
        common = tuple(found for found in self.formats if found in other.formats)
        n_rivals = len(set(common) - {STANDARD})
        return Readings(common, n_rivals > 1 and (self.differ or other.differ))


def number_readings(texts: pa.ChunkedArray, decimal: str | None) -> Readings:
    """Return the decimal marks that fit all texts. If the user names one, no other is tried."""

    def fits(mark: str | None) -> bool:
        pattern = number_pattern(mark)
        first = texts.drop_null()[:_N_FIRST_CELLS]
        return all_match(first, pattern) and all_match(texts, pattern)

    if decimal:
        return Readings((decimal,) if fits(decimal) else ())
    formats = []
    if fits(None):
        formats += [STANDARD, "."]
    elif fits("."):
        formats.append(".")
    if fits(","):
        formats.append(",")
    differ = len(formats) > 1 and "," in formats and any_matches(texts, r".*[.,].*")
    return Readings(tuple(formats), differ)


def shared_mark(columns: Collection[Readings]) -> str | None:
    """Return the decimal mark that some of a file's columns need and all allow, if there is one."""
    for mark in ".,":
        is_needed = any(column.formats == (mark,) for column in columns)
        if is_needed and all(mark in column.formats for column in columns):
            return mark
    return None


def date_readings(
    texts: pa.ChunkedArray, date_format: str | None, saved: str | None = None
) -> Readings:
    """Return the formats that fit all texts, among the usual ones and a `saved` one.

    The user's `date_format` is the only one, if any text fits it.
    """
    if date_format:
        n_dates = n_values(parse_by_format(texts, date_format))
        if n_dates:
            return Readings((date_format,) if n_dates == n_values(texts) else ())
    if n_values(parse_iso(texts)) == n_values(texts):
        return Readings((STANDARD,))

    dates = {}
    for candidate in dict.fromkeys([*([saved] if saved else []), *day_formats_like(texts)]):
        if date_format and date_format.startswith(_day_for_month(candidate)):
            continue  # The user has said that it is the other way round.
        parsed = parse_by_format(texts, candidate)
        if n_values(parsed) == n_values(texts):
            dates[candidate] = parsed
    first, *others = dates.values() or [None]
    differ = any(not pc.all(pc.equal(first, other)).as_py() for other in others)
    return Readings(tuple(dates), differ)


def _day_for_month(date_format: str) -> str:
    return date_format.translate(str.maketrans("dm", "md"))
