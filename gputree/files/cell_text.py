"""Writes the typed cells of a workbook or an ARFF file as CSV, to be read like any other."""

import csv
import datetime
import io
from collections.abc import Iterable

from gputree.files.number_parser import WHOLE_FLOAT_LIMIT


def csv_line(cells: Iterable[object], decimal: str | None) -> str:
    """Return a row with commas between its cells, and numbers with this decimal mark."""
    line = io.StringIO()
    csv.writer(line).writerow([_cell_text(cell, decimal) for cell in cells])
    return line.getvalue().removesuffix("\r\n") + "\n"


def _cell_text(cell: object, decimal: str | None) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < WHOLE_FLOAT_LIMIT:
            return str(int(cell))
        return repr(cell).replace(".", decimal or ".")
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
