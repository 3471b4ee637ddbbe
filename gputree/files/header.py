"""Finds the header among a text file's first lines: below a title, or not there at all."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from gputree.files.date_parser import LIKE_A_DATE
from gputree.files.number_parser import number_pattern
from gputree.files.options import MISSING_WORDS

#: A header is looked for in this many rows.
MAX_TITLE_ROWS = 50
#: The rows below a header that must be as wide as it is, for the lines above to be a title.
_N_CHECKED_ROWS = 10
#: A header this wide under lines that are mostly empty needs no other sign of being one.
_MIN_PLAIN_WIDTH = 3
#: So many numbers in order are names, such as a spectrum's wavelengths, and not a row by chance.
_MIN_ORDERED_NAMES = 6
#: A column has few levels if it has this many rows for each.
_ROWS_PER_LEVEL = 10
_YEARS = range(1800, 2200)
#: Longer cells are text, so that no pattern is tried on them.
_MAX_VALUE_LENGTH = 64

_NUMBER = re.compile(f"{number_pattern('.')}|{number_pattern(',')}")
_DATE = re.compile(LIKE_A_DATE)
#: A cell of an export's details, such as "Created:" or "# Source".
_DETAIL = re.compile(r"#\s.*|.*:(\s.*)?")

Cells = list[str]


class _Kind(Enum):
    MISSING = auto()
    NUMBER = auto()
    DATE = auto()
    TEXT = auto()


class Row(NamedTuple):
    """A row that is not blank."""

    first_line: int  #: an index into the lines that were split
    cells: Cells  #: trimmed


class Title(NamedTuple):
    """What stands above a header."""

    n_lines: int
    delimiter: str  #: of the table below it


def split_rows(lines: Sequence[str], delimiter: str) -> list[Row]:
    """Return the rows of these lines that are not blank, as far as they can be split."""
    rows = []
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    first_line = 0
    try:
        for cells in reader:
            trimmed = [cell.strip() for cell in cells]
            if any(trimmed):
                rows.append(Row(first_line, trimmed))
            first_line = reader.line_num
    except csv.Error:  # A very long cell, which is for DuckDB to judge.
        pass
    return rows


def find_title(lines: Sequence[str], delimiters: str) -> Title | None:
    """Return the title above the header, or None if the table starts in the first line."""
    widths = {}
    for delimiter in delimiters:
        rows = split_rows(lines, delimiter)
        index = _header_index([row.cells for row in rows])
        if index is None:
            continue
        title = Title(rows[index].first_line, delimiter)
        if not title.n_lines:
            return None
        widths[title] = len(rows[index].cells)
    return max(widths, key=widths.__getitem__, default=None)


def _header_index(rows: list[Cells]) -> int | None:
    """Return the first row that can name the columns below it, if those above it cannot."""
    for index, cells in enumerate(rows[:MAX_TITLE_ROWS]):
        below = rows[index + 1 :]
        if not _can_name(cells, below):
            continue
        if below and _holds_details(cells) and _has_name_above_values(below[0], below[1:]):
            continue
        above = rows[:index]
        if not above:
            return index
        if any(_can_name(earlier, [cells]) and not _holds_details(earlier) for earlier in above):
            return None  # That is the header, and a row below it is at fault.
        if is_header(cells, below):
            return index
        is_plain_title = all(2 * sum(map(bool, earlier)) <= len(cells) for earlier in above)
        if is_plain_title and len(cells) >= _MIN_PLAIN_WIDTH and not is_data(cells, below):
            return index
        return None
    return None


def _can_name(cells: Cells, below: list[Cells]) -> bool:
    """Whether each column that has values would get a name of its own. The first needs none."""
    checked = below[:_N_CHECKED_ROWS]
    if len(cells) < 2 or not checked or any(len(row) != len(cells) for row in checked):
        return False
    names = [cell for cell in cells if cell]
    unnamed = [column for column, cell in enumerate(cells) if column and not cell]
    has_values_without_name = any(row[column] for column in unnamed for row in checked)
    return len(set(names)) == len(names) and not has_values_without_name


def _holds_details(cells: Cells) -> bool:
    return any(_kind(cell) == _Kind.DATE or _DETAIL.fullmatch(cell) for cell in cells)


def is_header(cells: Cells, below: list[Cells]) -> bool:
    """Whether a row is plainly unlike those below it."""
    if _has_name_above_values(cells, below):
        return True
    if any(_kind(cell) in (_Kind.NUMBER, _Kind.DATE) for cell in cells):
        return False
    columns = _columns(cells, below)
    has_levels = any(2 * len(set(column)) <= len(column) for column in columns if any(column))
    return has_levels and not any(_recurs(cells, columns))


def is_data(cells: Cells, below: list[Cells]) -> bool:
    """Whether a row is plainly like those below it."""
    if _has_name_above_values(cells, below):
        return False
    columns = _columns(cells, below)
    kinds = list(map(_kind, cells))
    numbers = [cell for cell, kind in zip(cells, kinds, strict=True) if kind == _Kind.NUMBER]
    if len(numbers) >= _MIN_PLAIN_WIDTH and numbers == list(map(str, range(len(numbers)))):
        return False  # As pandas names the columns of an array.

    recurs = _recurs(cells, columns)
    if len(cells) > 1 and 2 * sum(recurs) > len(cells):
        return True
    heads_its_like = [
        kind in (_Kind.NUMBER, _Kind.DATE) and kind == _common_kind(column)
        for kind, column in zip(kinds, columns, strict=True)
    ]
    if not any(heads_its_like):
        return False
    has_level = any(found and kind == _Kind.TEXT for found, kind in zip(recurs, kinds, strict=True))
    if has_level:
        return True
    # In a row of data, a column of few levels would have one of them.
    has_name_above_levels = any(
        kind == _Kind.TEXT and 0 < _ROWS_PER_LEVEL * len(set(column)) <= len(column)
        for kind, column in zip(kinds, columns, strict=True)
    )
    return not has_name_above_levels and not _may_be_names(numbers)


def _may_be_names(numbers: Cells) -> bool:
    """Whether these numbers are years, a count from 0 or 1, even steps, or many in order."""
    try:
        values = [float(number.replace(",", ".")) for number in numbers]
    except ValueError:
        return False
    rises = all(left < right for left, right in pairwise(values))
    falls = all(left > right for left, right in pairwise(values))
    if not values or not (rises or falls):
        return False
    has_even_steps = len(values) > 2 and len({b - a for a, b in pairwise(values)}) == 1
    if has_even_steps or len(values) >= _MIN_ORDERED_NAMES:
        return True
    if all(number.isdigit() and int(number) in _YEARS for number in numbers):
        return True
    counts = [list(map(str, range(first, first + len(numbers)))) for first in (0, 1)]
    return len(numbers) > 1 and numbers in counts


def _has_name_above_values(cells: Cells, below: list[Cells]) -> bool:
    """Whether a cell stands above numbers or dates, and is not one of them."""
    for cell, column in zip(cells, _columns(cells, below), strict=True):
        kind = _kind(cell)
        if kind in (_Kind.MISSING, _Kind.NUMBER) or cell in column:
            continue
        if _common_kind(column) in {_Kind.NUMBER, _Kind.DATE} - {kind}:
            return True
    return False


def _columns(cells: Cells, below: list[Cells]) -> list[tuple[str, ...]]:
    """Return the values under each cell, in the rows that are as wide."""
    rows = [row for row in below if len(row) == len(cells)]
    return list(zip(*rows, strict=True)) or [()] * len(cells)


def _recurs(cells: Cells, columns: list[tuple[str, ...]]) -> list[bool]:
    return [bool(cell) and cell in column for cell, column in zip(cells, columns, strict=True)]


def _common_kind(column: Sequence[str]) -> _Kind:
    """Return the kind of nearly all values, or else TEXT."""
    counts = Counter(map(_kind, column))
    del counts[_Kind.MISSING]
    if not counts:
        return _Kind.MISSING
    kind, count = counts.most_common(1)[0]
    return kind if count >= 0.9 * counts.total() else _Kind.TEXT


def _kind(cell: str) -> _Kind:
    if not cell or cell in MISSING_WORDS:
        return _Kind.MISSING
    if len(cell) > _MAX_VALUE_LENGTH or not any(map(str.isdigit, cell)):
        return _Kind.TEXT
    if _NUMBER.fullmatch(cell):
        return _Kind.NUMBER
    return _Kind.DATE if _DATE.fullmatch(cell) else _Kind.TEXT
