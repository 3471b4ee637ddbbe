"""Chooses how to read the numbers and dates of a file for a fitted model.

A flag comes first, then the file's only possible reading, and then the format of training.
"""

from collections.abc import Mapping

import pyarrow as pa

from gputree.files.chunked_arrays import n_values
from gputree.files.column_reader import ColumnReader
from gputree.files.date_parser import parse_nearest
from gputree.files.notes import Notes
from gputree.files.number_parser import parse_numbers
from gputree.files.readings import (
    DAY_OR_MONTH_ADVICE,
    DECIMAL_ADVICE,
    STANDARD,
    Readings,
    date_readings,
    number_readings,
    shared_mark,
)
from gputree.table.values import Family

_NUMBER_ADVICE = "Pass a word for no value to --na, or name the decimal mark with --decimal."
_DATE_ADVICE = "Say how dates are written with --date-format, or pass a word for no date to --na."


class FormatSurvey:
    """Narrows down each column's formats, a batch at a time.

    Parameters
    ----------
    saved : mapping of str to str
        The formats of training, by the names that the columns have in this file.
    """

    def __init__(self, saved: Mapping[str, str]) -> None:
        self._saved = saved
        self._readings: dict[str, Readings] = {}
        self._labels: dict[str, str] = {}
        self._given: set[str | None] = set()

    def add(self, reader: ColumnReader, family: Family) -> None:
        """Look at a column of text that held numbers or dates. Raise if no format is left."""
        texts = reader.as_text()
        if not n_values(texts):
            return
        options = reader.options
        if family == Family.NUMBER:
            readings = number_readings(texts, options.decimal)
        else:
            readings = date_readings(texts, options.date_format, self._saved.get(reader.name))
        earlier = self._readings.get(reader.name)
        if earlier:
            readings = earlier.with_more(readings)
        if not readings.formats:
            _refuse(reader, texts, family, earlier)
        self._readings[reader.name] = readings
        self._labels[reader.name] = reader.label
        self._given = {options.decimal, options.date_format}

    def choose(self, notes: Notes) -> dict[str, str]:
        """Return each surveyed column's format, and note those that no flag gave."""
        formats = {}
        for name, readings in self._readings.items():
            chosen = self._settle(name, readings) if readings.differ else readings.formats[0]
            formats[name] = chosen
            is_plain = chosen == STANDARD or (chosen == "." and STANDARD in readings.formats)
            if not is_plain and chosen not in self._given:
                as_in_training = readings.differ and chosen == self._saved.get(name)
                notes.assume_format(name, chosen, as_in_training)
        return formats

    def _settle(self, name: str, readings: Readings) -> str:
        """Return one of several formats that give different values, or raise."""
        saved = self._saved.get(name)
        if saved:
            # Columns that were written alike in training are taken to be so here too.
            alike = [other for other in self._readings if self._saved.get(other) == saved]
            possible = [found for found in readings.formats if self._fits_all(found, alike)]
            if saved in possible or (saved in readings.formats and not possible):
                return saved
            if possible and len(set(possible) - {STANDARD}) == 1:
                return possible[0]

        numbers = [other for other in self._readings.values() if {*other.formats} & {".", ","}]
        if (mark := shared_mark(numbers)) and mark in readings.formats:
            return mark
        has_decimal_commas = any(other.formats == (",",) for other in numbers)
        if STANDARD in readings.formats and not has_decimal_commas:
            return STANDARD
        if "," in readings.formats:
            raise ValueError(
                f"The {self._labels[name]} has only numbers like 1,234 or 1.234, which may be "
                f"thousands or fractions. {DECIMAL_ADVICE}"
            )
        raise ValueError(f"The {self._labels[name]} holds dates, {DAY_OR_MONTH_ADVICE}")

    def _fits_all(self, found: str, names: list[str]) -> bool:
        return all(found in self._readings[name].formats for name in names)


def _refuse(
    reader: ColumnReader, texts: pa.ChunkedArray, family: Family, earlier: Readings | None
) -> None:
    """Name the first text that the likeliest format cannot read."""
    options = reader.options
    if family == Family.NUMBER:
        marks = [options.decimal] if options.decimal else [".", ","]
        parsed = [parse_numbers(texts, mark) for mark in (earlier.formats if earlier else marks)]
        advice = _NUMBER_ADVICE
    else:
        formats = earlier.formats if earlier else [options.date_format]
        parsed = [parse_nearest(texts, found) for found in formats]
        advice = _DATE_ADVICE
    nearest = max(parsed, key=n_values)
    if n_values(nearest) == n_values(texts):  # They are written otherwise than the earlier rows.
        nearest = pa.chunked_array([pa.nulls(len(texts))])
    reader.refuse(texts, nearest, f"held {family.value} in training", advice)
