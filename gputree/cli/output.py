"""Where results go, and how tables of them are laid out."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gputree.export.writing import replacing

#: Wide enough that Rich never folds or cuts a line to fit a terminal.
_CONSOLE_WIDTH = 10_000
#: What a table shows for a number that is not defined.
NO_VALUE = "-"


class TextTable(NamedTuple):
    """A table of a report, for a terminal or a page. Names come first, and then numbers."""

    title: str  #: may be empty, like the note
    header: list[str]
    lines: list[list[str]]
    note: str = ""
    # Only a page shows these. Both are from 0 to 1.
    shades: np.ndarray | None = None  #: [n_lines, n_numbers]: how strongly each cell is tinted
    bars: np.ndarray | None = None  #: [n_lines]: the length of a bar at the end of each line


def check_output(path: Path | None, inputs: Sequence[Path | None]) -> None:
    """Refuse a path that cannot be written, or is one of the `inputs`, before the work is done."""
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"-o {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise ValueError(f"-o {path} is in a folder that does not exist.")
    if not path.is_file():
        return
    for input_path in inputs:
        if input_path is not None and input_path.exists() and path.samefile(input_path):
            raise ValueError(f"-o {path} would replace an input. Name another file.")


@contextmanager
def open_output(path: Path | None) -> Iterator[TextIO]:
    """Yield standard output, or a file that takes the place of `path` only once it is whole."""
    if path is None:
        yield sys.stdout
        sys.stdout.flush()
        return
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns, of which the first holds names and the others numbers."""
    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(Text(title), justify="left" if index == 0 else "right")
    for row in rows:
        table.add_row(*map(Text, row))  # As `Text`, a name like "[red]" is not taken for markup.
    Console(width=_CONSOLE_WIDTH).print(table)


def print_titled(table: TextTable) -> None:
    """Print an empty line, and a table between its title and its note."""
    print()
    if table.title:
        print(table.title)
    if table.lines:
        print_table(table.header, table.lines)
    if table.note:
        print(table.note)
