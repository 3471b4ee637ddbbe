"""Reads a column as the type that it had in training, whatever it looks like in this file."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.files import spelling
from gputree.files.columns import Reader, is_text, n_values
from gputree.files.sheet import tidy
from gputree.table.cells import Family
from gputree.table.schema import Column

_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


def _replaced(texts: pa.ChunkedArray, table: dict[str, object]) -> pa.ChunkedArray:
    """Return each text's entry in `table`, or null."""
    keys, entries = pa.array(table.keys(), pa.string()), pa.array(table.values())
    return spelling.chunkwise(lambda chunk: entries.take(pc.index_in(chunk, keys)), texts)


def _levels(reader: Reader, known: list[str]) -> pa.ChunkedArray:
    """A model fitted in Python may have padded levels, and each program spells true its way."""
    own = set(known)
    spellings = {tidy(level): level for level in known if tidy(level) not in own}
    for level in known:
        if level.lower() in ("true", "false"):
            spellings |= dict.fromkeys({level.lower(), level.upper(), level.title()} - own, level)
    texts = reader.levels(own | set(spellings))
    return pc.coalesce(_replaced(texts, {**spellings}), texts) if spellings else texts


def as_trained(reader: Reader, column: Column) -> pa.ChunkedArray:
    if column.family == Family.NOTHING:
        return pa.chunked_array([np.full(reader.sheet.n_rows, np.nan)])
    if column.family == Family.TEXT:
        assert column.levels is not None
        return _levels(reader, column.levels.tolist())
    if not is_text(stored := reader.stored()):
        return stored
    if column.family == Family.DURATION:
        raise ValueError(f"The {reader.label} held durations in training. Predict in Python.")
    texts = reader.texts()
    if column.family != Family.NUMBER:
        values = spelling.dates(texts, reader.options.date_format)
        fix = "Say how dates are written with --date-format, or pass a word for no date to --na."
    elif column.dtype.kind == "b":
        values = _replaced(pc.utf8_lower(texts), {**_TRUTHS})
        fix = "Write true or false there, or pass a word for no value to --na."
    else:
        values = spelling.numbers(texts, reader.options.decimal)
        fix = "Pass a word for no value to --na, or name the decimal mark with --decimal."
        if column.dtype == np.float32:  # 0.1 must be the value that training saw.
            values = values.cast(pa.float32(), safe=False)
    if n_values(values) < n_values(texts):
        reader.refuse(texts, values, f"held {column.family.value} in training", fix)
    return values
