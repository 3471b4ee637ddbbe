"""Cleans one column of a file: its padding, its missing values, and types that no tree splits."""

import unicodedata
from collections.abc import Collection
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from gputree.files.chunked_arrays import cast_chunks, map_chunks, null_unless
from gputree.files.options import MISSING_WORDS
from gputree.files.phrases import MAX_QUOTED
from gputree.files.raw_table import PADDING, RawTable


class ColumnReader:
    """One column of a `RawTable`, which can be read as it is stored or as text.

    Attributes
    ----------
    table : RawTable
    name : str
    options : ReadOptions
    label : str
        What messages call the column.
    """

    def __init__(self, table: RawTable, name: str) -> None:
        self.table = table
        self.name = name
        self.options = table.options
        self.label = f"column {name!r} of {table.path}"

    def as_stored(self) -> pa.ChunkedArray:
        """Return the column in the file's type, or in the nearest that a tree can split."""
        column = self.table.columns[self.name]
        if pa.types.is_nested(column.type) or pa.types.is_interval(column.type):
            raise ValueError(f"The {self.label} holds {column.type}. Pass it to --ignore.")
        if pa.types.is_floating(column.type):
            return null_unless(column, pc.invert(pc.is_nan(column)))
        if pa.types.is_decimal(column.type):
            # A direct cast may miss the nearest float, which parsing the text finds.
            return map_chunks(lambda chunk: chunk.cast(pa.string()).cast(pa.float64()), column)
        if pa.types.is_time(column.type) or pa.types.is_binary(column.type):
            try:
                return column.cast(pa.string())
            except pa.ArrowInvalid:
                raise ValueError(f"The {self.label} holds bytes. Pass it to --ignore.") from None
        return column

    def as_text(self, known_levels: Collection[str] = ()) -> pa.ChunkedArray:
        """Return trimmed text, with null for missing values.

        A word such as "NA" is kept if it is among `known_levels`.
        """
        untrimmed = cast_chunks(self.as_stored(), pa.string())
        texts = map_chunks(lambda chunk: pc.utf8_trim(chunk, PADDING), untrimmed)
        words = [word for word in self._missing_words() if word not in known_levels]
        missing_texts = pa.array(["", *words])
        is_missing = map_chunks(lambda chunk: pc.is_in(chunk, missing_texts), texts)
        if not pc.any(is_missing).as_py():
            return texts
        if self.options.na is None:
            self._note_default_words(texts.filter(is_missing))
        return null_unless(texts, pc.invert(is_missing))

    def as_levels(self, known_levels: Collection[str] = ()) -> pa.ChunkedArray:
        """As `as_text`, with accents composed, so that levels which look the same are equal."""
        return compose_accents(self.as_text(known_levels))

    def refuse(
        self, texts: pa.ChunkedArray, parsed: pa.ChunkedArray, expectation: str, advice: str
    ) -> NoReturn:
        """Raise an error that names the first of `texts` that is null in `parsed`.

        It reads "The column ... `expectation`, but row ... holds .... `advice`".
        """
        failed = pc.and_(texts.is_valid(), parsed.is_null())
        row = pc.index(failed, True).as_py()
        text = texts[row].as_py()[:MAX_QUOTED]
        number = self.table.n_rows_above + row + 1
        raise ValueError(
            f"The {self.label} {expectation}, but row {number:,} holds {text!r}. {advice}"
        )

    def _missing_words(self) -> Collection[str]:
        if self.options.na is not None:
            return self.options.na
        has_real_nulls = not self.table.is_csv or self.name in self.table.declared_levels
        return () if has_real_nulls else MISSING_WORDS

    def _note_default_words(self, missing_texts: pa.ChunkedArray) -> None:
        counts = {row["values"]: row["counts"] for row in missing_texts.value_counts().tolist()}
        counts.pop("", None)
        self.table.notes.count_missing_words(self.name, counts)


def compose_accents(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return text in Unicode's form NFC."""
    return map_chunks(_compose_chunk, texts)


def _compose_chunk(chunk: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(chunk), min_count=0).as_py():
        return chunk
    encoded = chunk.dictionary_encode()
    levels = [unicodedata.normalize("NFC", level) for level in encoded.dictionary.to_pylist()]
    return pa.array(levels, chunk.type).take(encoded.indices)
