"""Writes batches of predictions as CSV or as Parquet."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from gputree.cli.output import open_output
from gputree.export.writing import replacing
from gputree.files.parquet_parser import PARQUET_SUFFIXES

#: This many cells are written at a time, as Python objects.
_CSV_CELLS = 2**18
#: What a spreadsheet would run: a sign starts a formula unless a number, or nothing, follows.
_FORMULA = re.compile(r"[\t\r]|\s*([=@]|[-+](?![\d.,]*([eE][-+]?\d+)?%?\s*\Z))")
_OTHER_SUFFIXES = (".xlsx", ".arff", ".json", ".gz", ".bz2", ".xz", ".zst", ".zip")

Write = Callable[[pa.Table], None]


def check_format(path: Path | None) -> None:
    """Refuse a name that promises another format than is written."""
    if path and path.suffix.lower() in _OTHER_SUFFIXES:
        raise ValueError(
            f"predict writes plain CSV or Parquet, so -o {path} would mislead. Name a .csv or a "
            ".parquet."
        )


@contextmanager
def open_predictions(path: Path | None) -> Iterator[Write]:
    """Yield a function that adds rows. Nothing is written before its first call."""
    if path is None or path.suffix.lower() not in PARQUET_SUFFIXES:
        with open_output(path) as stream:
            yield _CsvWriter(stream).add
        return
    with replacing(path) as draft, ExitStack() as stack:
        writer = None

        def add(rows: pa.Table) -> None:
            nonlocal writer
            writer = writer or stack.enter_context(pq.ParquetWriter(draft, rows.schema))
            writer.write_table(rows)

        yield add


class _CsvWriter:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._has_header = False
        # The module quotes a cell that holds "\r" only if its own lines end in one.
        self._writer = csv.writer(self, lineterminator="\r\n")

    def write(self, line: str) -> None:
        """Take a line from the `csv` module."""
        self._stream.write(line[:-2] + "\n")

    def add(self, rows: pa.Table) -> None:
        if not self._has_header:
            self._writer.writerow(_escape_formulas(rows.column_names))
            self._has_header = True
        for batch in rows.to_batches(max(_CSV_CELLS // rows.num_columns, 1)):
            columns = [_escape_formulas(_to_cells(column)) for column in batch.columns]
            self._writer.writerows(zip(*columns, strict=True))


def _to_cells(column: pa.Array) -> list[object]:
    """Return a column as objects that print as the values that it holds."""
    # Python's own dates lack nanoseconds, and its floats would lengthen a float32.
    if pa.types.is_temporal(column.type) or column.type == pa.float32():
        column = column.cast(pa.string())
    return column.to_pylist()


def _escape_formulas(cells: Iterable[object]) -> list[object]:
    """Put an apostrophe before each text that a spreadsheet would take for a formula."""
    return [
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells
    ]
