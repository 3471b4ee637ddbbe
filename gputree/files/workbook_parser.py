"""Reads one sheet of an Excel workbook, with openpyxl."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import openpyxl

from gputree.files.cell_text import csv_line
from gputree.files.csv_copy import CsvCopy
from gputree.files.csv_parser import copy_csv
from gputree.files.options import ReadOptions
from gputree.files.phrases import list_phrase

#: Excel's own limit.
_MAX_ROWS = 2**20
#: What openpyxl raises for an archive that is no workbook. XML's errors are SyntaxErrors.
_DAMAGE_ERRORS = (LookupError, SyntaxError, TypeError, AttributeError)


def copy_workbook(path: Path, options: ReadOptions, folder: Path) -> CsvCopy:
    """Copy a sheet into `folder` as CSV, whose lines are the sheet's rows."""
    # openpyxl warns of styles and other parts that it leaves out.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            names = _sheet_names(file)
            name = _choose_sheet(names, options.sheet)
            rows = [
                (len(cells), csv_line(cells, options.decimal)) for cells in _read_rows(file, name)
            ]
        except _DAMAGE_ERRORS as error:
            raise ValueError(f"it is damaged, or is no .xlsx workbook ({error}).") from None

    width = max((n_cells for n_cells, _ in rows), default=0)
    if not width:
        raise ValueError(f"its sheet {name!r} is empty. Choose among {list_phrase(names)}.")
    sheet_copy = folder / "sheet.csv"
    with sheet_copy.open("w", encoding="utf-8", newline="\n") as text:
        for n_cells, line in rows:
            text.write(line[:-1] + "," * (width - n_cells) + "\n" if n_cells else "\n")

    copy = copy_csv(sheet_copy, replace(options, encoding="utf-8", delimiter=","), folder)
    if options.sheet is not None or len(names) == 1:
        return copy
    choice = f"the table is in the sheet {name!r}, not in {list_phrase(names[1:])} (see --sheet)"
    assumptions = (choice, *copy.heading.assumptions)
    return copy._replace(heading=copy.heading._replace(assumptions=assumptions))


def _sheet_names(file: IO[bytes]) -> list[str]:
    """Return the worksheets' names, with those that are hidden last."""
    with closing(openpyxl.load_workbook(file, read_only=True, keep_links=False)) as workbook:
        sheets = sorted(workbook.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        return [sheet.title for sheet in sheets]


def _choose_sheet(names: list[str], sheet: str | None) -> str:
    if sheet is None:
        return names[0]
    for name in names:
        if name.strip().casefold() == sheet.strip().casefold():  # As Excel compares them.
            return name
    raise ValueError(f"it has no --sheet {sheet!r}. It has {list_phrase(names, max_items=20)}.")


def _read_rows(file: IO[bytes], name: str) -> Iterator[list[object]]:
    """Yield each row's values, up to its last one."""
    # The results of formulas take a second pass, which goes only as far as there are formulas.
    results = enumerate(_read_cells(file, name, results=True))
    for index, cells in enumerate(_read_cells(file, name, results=False)):
        if index == _MAX_ROWS:
            raise ValueError(f"its sheet {name!r} has more than Excel's {_MAX_ROWS:,} rows.")
        values = [cell.value for cell in cells]
        if any(cell.data_type == "f" for cell in cells):
            computed = next(row for number, row in results if number == index)
            values = list(map(_result, cells, computed))
        while values and values[-1] in (None, ""):
            values.pop()
        yield values


def _read_cells(file: IO[bytes], name: str, results: bool) -> Iterator[tuple[Any, ...]]:
    workbook = openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)
    with closing(workbook):
        sheet = workbook[name]
        sheet.reset_dimensions()  # Some programs state a smaller range than they fill.
        yield from sheet.iter_rows()


def _result(cell: Any, computed: Any) -> object:
    has_no_result = computed.value is None and computed.data_type == "n"
    if cell.data_type == "f" and has_no_result:
        raise ValueError(
            f"its cell {cell.coordinate} has a formula that was never calculated. Open the "
            "workbook in a spreadsheet, and save it."
        )
    return computed.value
