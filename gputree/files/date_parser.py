"""Parses dates and times from text."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from gputree.files.chunked_arrays import (
    any_matches,
    full_match,
    map_chunks,
    n_values,
    null_unless,
    share_matching,
)
from gputree.files.database import connect, fetch

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DATE_FORMS = (
    r"\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})",  # 31/01/2024
    r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日?",  # 2024-01-31
    rf"\d\d?[- ]{_MONTH}[- ]\d{{2,4}}",  # 31 Jan 2024
    rf"{_MONTH} \d\d?,? \d{{4}}",  # Jan 31, 2024
)
_ANY_TIME = r"(,?[ T]\d\d?:\d\d.*)?"
LIKE_A_DATE = f"({'|'.join(_DATE_FORMS)}){_ANY_TIME}"

#: The formats that are tried unasked. None has a year of two digits, whose century is a guess.
_DAY_FORMATS = (
    *(f"%d{mark}%m{mark}%Y" for mark in "/.-"),
    *(f"%m{mark}%d{mark}%Y" for mark in "/.-"),
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%b %d %Y",
    "%Y.%m.%d",
    "%Y年%m月%d日",
)
#: What may follow a day.
_TIME_FORMATS = (" %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p", ", %H:%M:%S")
_CODE_PATTERNS = {"%d": r"\d\d?", "%m": r"\d\d?", "%Y": r"\d{4}", "%b": _MONTH, ".": r"\."}

_ISO_DAY = r"\d{4}[-/]\d\d?[-/]\d\d?"
_ISO_TIME = rf"{_ISO_DAY}[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?"
_ZONE = r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)"
#: The codes of `strptime` that read a time of day or a zone.
_TIME_CODES = "HIMSTXcz"
#: %Y would take "24" as written, so an earlier year means that the format does not fit.
_MIN_YEAR = 100
_N_SAMPLED = 100


def parse_dates(texts: pa.ChunkedArray, date_format: str | None) -> pa.ChunkedArray:
    """Read `date_format` or, if no text fits that, dates that start with the year.

    Times with a zone become UTC. A text that is no date becomes null.
    """
    if date_format:
        dates = parse_by_format(texts, date_format)
        if n_values(dates):
            return dates
    return parse_iso(texts)


def parse_nearest(texts: pa.ChunkedArray, date_format: str | None) -> pa.ChunkedArray:
    """As `parse_dates`, by default in the usual format that leaves the fewest nulls."""
    formats = [date_format] if date_format else [None, *day_formats_like(texts)]
    return max((parse_dates(texts, found) for found in formats), key=n_values)


def day_formats_like(texts: pa.ChunkedArray) -> list[str]:
    """Return the usual formats that have the shape of most of the first texts."""
    sample = texts.drop_null()[:_N_SAMPLED]
    return [found for found in _DAY_FORMATS if share_matching(sample, _shape(found)) > 0.5]


def _shape(day_format: str) -> str:
    return re.sub(r"%.|\.", lambda code: _CODE_PATTERNS[code[0]], day_format) + _ANY_TIME


def parse_by_format(texts: pa.ChunkedArray, date_format: str) -> pa.ChunkedArray:
    """A format of days also reads them with a time after them, and %b a month's whole name."""
    formats = list(dict.fromkeys([date_format, date_format.replace("%b", "%B")]))
    has_time = _has_time_of_day(date_format)
    if not has_time and any_matches(texts, r".*\d:\d\d.*"):
        has_time = True
        formats = [day + time for day in formats for time in (*_TIME_FORMATS, "")]
    literals = ", ".join("'" + found.replace("'", "''") + "'" for found in formats)
    times = _evaluate(f"try_strptime(text, [{literals}])", texts)
    times = null_unless(times, pc.greater_equal(pc.year(times), _MIN_YEAR))
    return times if has_time else times.cast(pa.date32())


def _has_time_of_day(date_format: str) -> bool:
    padded_format = date_format.replace("%-", "%")  # %-H is %H without a leading zero.
    return any(f"%{code}" in padded_format for code in _TIME_CODES)


def parse_iso(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """If any time has a zone, those without one become null, since theirs would be a guess."""
    has_zone = full_match(texts, _ISO_TIME + _ZONE)
    if pc.any(has_zone).as_py():
        zoned = map_chunks(_with_seconds, null_unless(texts, has_zone))
        return _evaluate("try_cast(text AS TIMESTAMPTZ)", zoned)

    is_iso = full_match(texts, f"{_ISO_DAY}|{_ISO_TIME}")
    if not pc.any(is_iso).as_py():
        return pa.chunked_array([pa.nulls(len(texts), pa.date32())])
    sql_type = "TIMESTAMP" if any_matches(texts, _ISO_TIME) else "DATE"
    return _evaluate(f"try_cast(text AS {sql_type})", null_unless(texts, is_iso))


def _with_seconds(zoned_times: pa.Array) -> pa.Array:
    """Write "09:30Z" as "09:30:00Z", since older DuckDB reads a zone only after seconds."""
    return pc.replace_substring_regex(zoned_times, r"^([^:]*:\d\d)([^:])", r"\1:00\2")


def _evaluate(expression: str, texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Evaluate an SQL expression of the column `text` in DuckDB."""
    with connect() as connection:
        connection.register("cells", pa.table({"text": texts}))
        query = connection.sql(f"SELECT {expression} FROM cells")
        return fetch(connection, query).column(0)
