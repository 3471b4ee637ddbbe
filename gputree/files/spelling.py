"""Numbers and dates as text spells them. Each function leaves null what it cannot read."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from gputree.files.parsing import database, fetched

_ISO_DAY = r"\d{4}[-/]\d\d?[-/]\d\d?"
_ISO_TIME = rf"{_ISO_DAY}[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?"
_ZONE = r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)"
_GROUPING = " '\u2019\xa0\u202f"


def chunkwise(function: Callable[[pa.Array], pa.Array], column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Python sees Ctrl-C only between calls into Arrow, so each call must be short."""
    return pa.chunked_array(map(function, column.chunks or [pa.array([], column.type)]))


def matches(texts: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return chunkwise(lambda chunk: pc.match_substring_regex(chunk, f"^(?:{pattern})$"), texts)


def only(texts: pa.ChunkedArray, wanted: pa.ChunkedArray) -> pa.ChunkedArray:
    if pc.all(wanted, min_count=0).as_py():
        return texts
    return pc.if_else(wanted, texts, pa.scalar(None, texts.type))


def number_pattern(decimal: str | None) -> str:
    """Thousands marks count only where the decimal mark is known, and only in their places."""
    point, whole = f"[{decimal or '.'}]", r"\d+"
    if decimal:
        mark = f"[{'.' if decimal == ',' else ','}{_GROUPING}]"
        whole = rf"(\d+|[1-9]\d{{0,2}}({mark}\d{{2,3}})*{mark}\d{{3}})"
    return rf"[-+\x{{2212}}]?(({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?|(?i:inf(inity)?))"


def numbers(texts: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    """Return int64 if all are written as integers and fit, or else float64."""

    def plain(chunk: pa.Array) -> pa.Array:
        if decimal:
            marks = f"[{'.' if decimal == ',' else ','}{_GROUPING}]"
            chunk = pc.replace_substring(pc.replace_substring_regex(chunk, marks, ""), ",", ".")
        return pc.utf8_ltrim(pc.replace_substring(chunk, "\u2212", "-"), "+")

    texts = chunkwise(plain, only(texts, matches(texts, number_pattern(decimal))))
    try:
        return chunkwise(lambda chunk: chunk.cast(pa.int64()), texts)
    except pa.ArrowInvalid:
        return chunkwise(lambda chunk: chunk.cast(pa.float64()), texts)


def _converted(texts: pa.ChunkedArray, expression: str) -> pa.ChunkedArray:
    with database() as connection:
        connection.register("cells", pa.table({"text": texts}))
        query = connection.sql(f"SELECT {expression} FROM cells")
        return fetched(connection, query).column(0)


def dates(texts: pa.ChunkedArray, date_format: str | None) -> pa.ChunkedArray:
    """Read `date_format`, or else dates that start with the year. Times with a zone become UTC."""
    if date_format:
        literal = date_format.replace("'", "''")
        times = _converted(texts, f"try_strptime(text, '{literal}')")
        times = only(times, pc.greater_equal(pc.year(times), 100))  # %Y would take "24" as written.
        if times.null_count < len(times):
            timed = any(f"%{code}" in date_format.replace("%-", "%") for code in "HIMSTXcz")
            return times if timed else times.cast(pa.date32())
    kind, fits = "TIMESTAMPTZ", matches(texts, _ISO_TIME + _ZONE)
    if not pc.any(fits).as_py():
        kind = "TIMESTAMP" if pc.any(matches(texts, _ISO_TIME)).as_py() else "DATE"
        fits = matches(texts, f"{_ISO_DAY}|{_ISO_TIME}")
    if not pc.any(fits).as_py():
        return pa.chunked_array([pa.nulls(len(texts), pa.date32())])
    return _converted(only(texts, fits), f"try_cast(text AS {kind})")
