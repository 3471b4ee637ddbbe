"""Gives a column the type that its values have, or says why that would be a guess.

The worst outcome is a silent one: numbers or dates that become levels because of one odd cell. So
a column that is nearly numbers or dates is refused, with the row and the flag that would settle it.
"""

import re
import unicodedata
import warnings
from collections import Counter
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from gputree.files.chunked_arrays import (
    all_match,
    any_matches,
    full_match,
    is_text,
    map_chunks,
    n_values,
    null_unless,
    share_matching,
    share_true,
)
from gputree.files.column_reader import ColumnReader, compose_accents
from gputree.files.date_parser import LIKE_A_DATE, parse_dates, parse_nearest
from gputree.files.number_parser import INFINITY_PATTERN, number_pattern, parse_numbers
from gputree.files.phrases import list_phrase
from gputree.files.raw_table import RawTable
from gputree.files.readings import (
    DAY_OR_MONTH_ADVICE,
    DECIMAL_ADVICE,
    STANDARD,
    Readings,
    date_readings,
    number_readings,
    shared_mark,
)

#: Every number and date matches this, so a column in which nothing does is plainly text.
_MAY_BE_NUMBER_OR_DATE = rf".*\d.*|[-+]?{INFINITY_PATTERN}"
_DIGITS = r"\d+"
_LEADING_ZERO = r"0\d+"
#: Whole numbers under a million, if a point groups their thousands.
_GROUPED_BY_POINT = r"-?\d{1,3}|-?[1-9]\d{0,2}\.\d{3}"
#: Amounts such as $5, 5% and (5).
_AMOUNT = r"[-+(]?[$€£¥₹] ?-?[\d.,]+\)?|[-+]?[\d.,]+ ?[%$€£¥]|\([\d.,]+\)|-?[\d.,]+"
#: Negative amounts, as ledgers write them.
_LEDGER_NEGATIVE = re.compile(r"\(\d[\d.,]*\)|\d[\d.,]*-")
#: Spreadsheet errors, dashes, and other ways to write that there is no value.
_NO_VALUE = re.compile(r"#.*[!?]|[-\u2013\u2014.?]+|n[./]?a\.?|nan|nil|null|missing", re.IGNORECASE)

_NOT_NUMBERS_ADVICE = "If they are not numbers, use --categorical or --ignore."
_STRAY_ADVICE = (
    "Leave only the number there, or pass a word for no value to --na. If it is a second header "
    f"row, delete it. {_NOT_NUMBERS_ADVICE}"
)

#: A column's type is looked for in about this many cells, and then checked in all.
_SAMPLE_SIZE = 1000
#: Distinct words and numbers are counted among this many of each.
_COUNTED_CELLS = 100_000
#: The shares of a column's cells that count as most, as nearly all, and as rare.
_MOST = 0.5
_NEARLY_ALL = 0.9
_RARE = 0.1
#: Among many distinct numbers any few words are strays, where in "0, 1, 2, 3+" they are not.
_MANY_DISTINCT = 10
_FEW_DISTINCT = 3
#: More levels than this are free text, which is not searched for near duplicates.
_MAX_COMPARED_LEVELS = 20_000


def read_inferred(reader: ColumnReader) -> pa.ChunkedArray:
    """Return the column as numbers, dates or levels, whichever its values are."""
    if reader.name in reader.table.declared_levels:
        return reader.as_levels()
    is_csv = reader.table.is_csv
    if not is_csv:
        stored = reader.as_stored()
        if not is_text(stored):
            return stored
        # Parquet's text is meant as text, unless a stray word forced that type on numbers.
        if all_match(stored, f"{number_pattern(None)}|"):
            return reader.as_levels()

    texts = reader.as_text()
    if not n_values(texts):
        return texts.cast(pa.float64())
    stride = max(n_values(texts) // _SAMPLE_SIZE, 1)
    sample = map_chunks(lambda chunk: chunk.drop_null()[::stride], texts)
    if any_matches(sample, _MAY_BE_NUMBER_OR_DATE):
        if is_csv and _looks_like_dates(sample, reader.options.date_format):
            return _read_dates(reader, texts)
        numbers = _try_numbers(reader, texts, sample)
        if numbers is not None:
            return numbers

    levels = compose_accents(texts)
    _warn_of_near_duplicates(reader, levels)
    return levels


def read_expecting_numbers(reader: ColumnReader) -> pa.ChunkedArray:
    """As `read_inferred`, for a column that cannot be taken as levels or left out instead."""
    try:
        return read_inferred(reader)
    except ValueError as error:
        raise ValueError(str(error).removesuffix(_NOT_NUMBERS_ADVICE).rstrip()) from None


def _looks_like_dates(sample: pa.ChunkedArray, date_format: str | None) -> bool:
    if share_matching(sample, LIKE_A_DATE) > _MOST:
        return True
    if not date_format:
        return False
    return n_values(parse_dates(sample, date_format)) > _NEARLY_ALL * len(sample)


def _read_dates(reader: ColumnReader, texts: pa.ChunkedArray) -> pa.ChunkedArray:
    given = reader.options.date_format
    readings = date_readings(texts, given)
    if readings.differ:
        raise ValueError(f"The {reader.label} looks like dates, {DAY_OR_MONTH_ADVICE}")
    if not readings.formats:
        reader.refuse(
            texts,
            parse_nearest(texts, given),
            "looks like dates",
            "Say how they are written with --date-format, such as %d/%m/%Y or %m/%d/%Y. Pass "
            "a word for no date to --na. If they are not dates, use --categorical or --ignore.",
        )
    return parse_dates(texts, _take_format(reader, readings, given))


def _take_format(reader: ColumnReader, readings: Readings, given: str | None) -> str:
    """Return one of some formats that give the same values, and note it."""
    chosen = readings.formats[0]
    notes = reader.table.notes
    if chosen == given:
        notes.formats[reader.name] = chosen
    elif chosen != STANDARD:
        notes.assume_format(reader.name, chosen)
        if len(readings.formats) > 1:  # It says nothing of other files.
            del notes.formats[reader.name]
    return chosen


def _try_numbers(
    reader: ColumnReader, texts: pa.ChunkedArray, sample: pa.ChunkedArray
) -> pa.ChunkedArray | None:
    """Return the column as numbers, or None if it is text. Raise if it could be either."""
    decimal = reader.options.decimal
    numbers = parse_numbers(texts, decimal)
    if decimal and n_values(numbers) == n_values(texts):
        reader.table.notes.formats[reader.name] = decimal
    if n_values(numbers) < n_values(texts):
        # Parquet's text is meant as text, so its marks are read only if the user says so.
        readings = number_readings(texts, decimal) if reader.table.is_csv else Readings(())
        if readings.differ and (mark := shared_mark(reader.table.number_readings)):
            readings = Readings((mark,))
        if readings.formats and not readings.differ and not any_matches(texts, _LEADING_ZERO):
            return parse_numbers(texts, _take_format(reader, readings, decimal))
        _refuse_if_nearly_numbers(reader, texts, numbers)
        return None
    if pa.types.is_integer(numbers.type):
        is_code = any_matches(texts, _LEADING_ZERO)  # Such as "007".
        return None if is_code else numbers
    if all_match(sample, _DIGITS) and all_match(texts, _DIGITS):
        return None  # Digits beyond 64 bits are codes too, which floats would merge.
    may_be_grouped = all_match(sample, _GROUPED_BY_POINT) and all_match(texts, _GROUPED_BY_POINT)
    if not decimal and may_be_grouped and _may_group_by_points(reader.table):
        if mark := shared_mark(reader.table.number_readings):
            return parse_numbers(texts, _take_format(reader, Readings((mark,)), decimal))
        _ask_for_decimal(reader, texts, full_match(texts, r".*\..*"))
    return numbers


def _may_group_by_points(table: RawTable) -> bool:
    """Whether a file may come from a country in which "1.234" is over a thousand."""
    has_decimal_commas = any(column.formats == (",",) for column in table.number_readings)
    return table.delimiter == ";" or has_decimal_commas


def _ask_for_decimal(
    reader: ColumnReader, texts: pa.ChunkedArray, is_ambiguous: pa.ChunkedArray
) -> NoReturn:
    unambiguous = null_unless(texts, pc.invert(is_ambiguous.fill_null(False)))
    reader.refuse(
        texts,
        unambiguous,
        "looks like numbers",
        f"{DECIMAL_ADVICE} {_NOT_NUMBERS_ADVICE}",
    )


def _refuse_if_nearly_numbers(
    reader: ColumnReader, texts: pa.ChunkedArray, numbers: pa.ChunkedArray
) -> None:
    """Raise unless the texts that are null in `numbers` show the column to be real text."""
    words = null_unless(texts, numbers.is_null())
    needs_decimal = full_match(words, f"{number_pattern('.')}|{number_pattern(',')}")
    if share_true(needs_decimal) > _MOST:
        _refuse_strays_among_marks(reader, texts)
        _ask_for_decimal(reader, texts, needs_decimal)
    is_code = any_matches(texts, _LEADING_ZERO)
    if not is_code and _words_are_strays(words, numbers):
        reader.refuse(texts, numbers, "looks like numbers", _STRAY_ADVICE)


def _refuse_strays_among_marks(reader: ColumnReader, texts: pa.ChunkedArray) -> None:
    """Raise if a text is no number with either decimal mark, and name that one."""
    is_number = full_match(texts, f"{number_pattern('.')}|{number_pattern(',')}")
    if share_true(is_number) < 1:
        reader.refuse(texts, null_unless(texts, is_number), "looks like numbers", _STRAY_ADVICE)


def _words_are_strays(words: pa.ChunkedArray, numbers: pa.ChunkedArray) -> bool:
    """Whether a column of these `words` and `numbers` was probably meant to be numbers alone."""
    distinct_words = words.drop_null()[:_COUNTED_CELLS].unique().to_pylist()
    n_distinct_numbers = len(numbers.drop_null()[:_COUNTED_CELLS].unique())
    n_words = n_values(words)

    if n_distinct_numbers > 0:
        if all(map(_NO_VALUE.fullmatch, distinct_words)):
            return True
        if all(map(_LEDGER_NEGATIVE.fullmatch, distinct_words)):
            return True
    if n_distinct_numbers >= _MANY_DISTINCT:
        words_are_rare = n_words <= _RARE * (n_words + n_values(numbers))
        if words_are_rare or len(distinct_words) <= _FEW_DISTINCT:
            return True
    if n_words == 1 and n_distinct_numbers > _FEW_DISTINCT:
        return True
    return len(distinct_words) >= _MANY_DISTINCT and share_matching(words, _AMOUNT) > _NEARLY_ALL


def _warn_of_near_duplicates(reader: ColumnReader, texts: pa.ChunkedArray) -> None:
    """Warn of levels such as "Calm" and "calm", which are probably meant to be one."""
    levels: set[str] = set()
    for chunk in texts.chunks:
        distinct = chunk.unique().drop_null()
        if len(distinct) + len(levels) > _MAX_COMPARED_LEVELS:
            return
        levels.update(distinct.to_pylist())

    folded = {level: _fold(level) for level in levels}
    counts = Counter(folded.values())
    duplicates = [level for level in levels if counts[folded[level]] > 1]
    if duplicates:
        duplicates.sort(key=lambda level: (folded[level], level))
        warnings.warn(
            f"The {reader.label} has levels that differ only in case, width or a full stop: "
            f"{list_phrase(duplicates, max_items=6)}. They are kept apart. Spell them alike, or "
            "confirm them with --categorical.",
            stacklevel=2,
        )


def _fold(level: str) -> str:
    """Remove the differences of case, of width and of a last full stop."""
    return unicodedata.normalize("NFKC", level).casefold().rstrip(".")
