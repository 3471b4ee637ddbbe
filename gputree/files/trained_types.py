"""Reads a column as the type that it had in training, whatever it looks like in this file."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.files.chunked_arrays import is_text, map_chunks, n_values
from gputree.files.column_reader import ColumnReader
from gputree.files.date_parser import parse_dates
from gputree.files.number_parser import parse_numbers
from gputree.files.raw_table import clean_text
from gputree.table.column import Column
from gputree.table.values import Family

_FORMATTED = (Family.NUMBER, Family.DATE, Family.INSTANT)
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def has_format(reader: ColumnReader, column: Column) -> bool:
    """Whether the reader holds text that is to become numbers or dates."""
    is_boolean = column.dtype.kind == "b"
    return column.family in _FORMATTED and not is_boolean and is_text(reader.as_stored())


def read_as_trained(reader: ColumnReader, column: Column, found_format: str) -> pa.ChunkedArray:
    """Return the reader's values in the type of `column`, or raise if a text cannot be one.

    If it `has_format`, a `FormatSurvey` must have found that `found_format` fits.
    """
    if column.family == Family.NOTHING:  # No split uses it.
        return pa.chunked_array([np.full(reader.table.n_rows, np.nan)])
    if column.family == Family.TEXT:
        assert column.levels is not None
        return _read_levels(reader, column.levels.tolist())
    stored = reader.as_stored()
    if not is_text(stored):
        return stored
    if column.family == Family.DURATION:
        raise ValueError(f"The {reader.label} held durations in training. Predict in Python.")

    texts = reader.as_text()
    if column.family != Family.NUMBER:
        return parse_dates(texts, found_format)
    if column.dtype.kind == "b":
        return _read_booleans(reader, texts)
    numbers = parse_numbers(texts, found_format)
    if column.dtype == np.float32:  # 0.1 must be the value that training saw.
        return numbers.cast(pa.float32(), safe=False)
    return numbers


def _read_booleans(reader: ColumnReader, texts: pa.ChunkedArray) -> pa.ChunkedArray:
    values = _look_up(pc.utf8_lower(texts), _BOOLEANS)
    if n_values(values) < n_values(texts):
        advice = "Write true or false there, or pass a word for no value to --na."
        reader.refuse(texts, values, "held numbers in training", advice)
    return values


def _read_levels(reader: ColumnReader, levels: list[str]) -> pa.ChunkedArray:
    """Return text in which other spellings of the trained `levels` are replaced by those."""
    aliases = _aliases(levels)
    texts = reader.as_levels(known_levels={*levels, *aliases})
    if not aliases:
        return texts
    return pc.coalesce(_look_up(texts, aliases), texts)


def _aliases(levels: list[str]) -> dict[str, str]:
    """Map other spellings to levels. A spelling that is a level itself stays what it is."""
    # A model that was fitted in Python may have padded levels, which this reader trims.
    aliases = {clean_text(level): level for level in levels}
    # Each program spells true and false in its own way.
    for level in levels:
        if level.lower() in ("true", "false"):
            for spelling in (level.lower(), level.upper(), level.title()):
                aliases[spelling] = level
    exact = set(levels)
    return {spelling: level for spelling, level in aliases.items() if spelling not in exact}


def _look_up(texts: pa.ChunkedArray, mapping: Mapping[str, object]) -> pa.ChunkedArray:
    """Return each text's value in `mapping`, or null."""
    keys = pa.array(mapping.keys(), pa.string())
    values = pa.array(mapping.values())
    return map_chunks(lambda chunk: values.take(pc.index_in(chunk, keys)), texts)
