"""Parses numbers from text."""

import pyarrow as pa
import pyarrow.compute as pc

from gputree.files.chunked_arrays import cast_chunks, full_match, map_chunks, null_unless

#: Spaces of three widths and two apostrophes, which group thousands beside either decimal mark.
_GROUPING_MARKS = " '\u2019\xa0\u202f"
_TYPESET_MINUS = "\u2212"
INFINITY_PATTERN = "(?i:inf(inity)?)"
#: From here on every float64 is whole, so that being whole says nothing.
WHOLE_FLOAT_LIMIT = 2**53


def _thousands_mark_pattern(decimal: str) -> str:
    other_mark = "." if decimal == "," else ","
    return f"[{other_mark}{_GROUPING_MARKS}]"


def number_pattern(decimal: str | None) -> str:
    """Return an RE2 pattern for a number with this decimal mark, or by default with a point.

    Thousands marks count only where the decimal mark is known, and only in their places.
    """
    point = f"[{decimal or '.'}]"
    whole_part = r"\d+"
    if decimal:
        mark = _thousands_mark_pattern(decimal)
        # Inner groups may have two digits, as in India's 12,34,567.
        whole_part = rf"(\d+|[1-9]\d{{0,2}}({mark}\d{{2,3}})*{mark}\d{{3}})"
    sign = f"[-+{_TYPESET_MINUS}]?"
    mantissa = rf"({whole_part}({point}\d*)?|{point}\d+)"
    exponent = r"([eE][-+]?\d+)?"
    return f"{sign}({mantissa}{exponent}|{INFINITY_PATTERN})"


def parse_numbers(texts: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    """Return int64 if all are written as integers and fit, or else float64.

    A text that is no number becomes null.
    """
    numbers = null_unless(texts, full_match(texts, number_pattern(decimal)))
    numbers = map_chunks(lambda chunk: _in_plain_notation(chunk, decimal), numbers)
    try:
        return cast_chunks(numbers, pa.int64())
    except pa.ArrowInvalid:
        return cast_chunks(numbers, pa.float64())


def _in_plain_notation(chunk: pa.Array, decimal: str | None) -> pa.Array:
    """Rewrite numbers as Arrow's casts read them."""
    if decimal:
        chunk = pc.replace_substring_regex(chunk, _thousands_mark_pattern(decimal), "")
        chunk = pc.replace_substring(chunk, ",", ".")
    chunk = pc.replace_substring(chunk, _TYPESET_MINUS, "-")
    return pc.utf8_ltrim(chunk, "+")
