"""Where results go, and how tables are laid out."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gputree.export.writing import replacing

#: Wide enough that Rich never folds or cuts a cell to fit a terminal.
_WIDTH = 10_000


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Refuse a path that cannot be written, or is an input, before the work is done."""
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"-o {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise ValueError(f"-o {path} is in a folder that does not exist.")
    if path.is_file() and any(p and p.exists() and path.samefile(p) for p in inputs):
        raise ValueError(f"-o {path} would replace an input. Name another file.")


@contextmanager
def destination(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
        sys.stdout.flush()
        return
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column is a name, and the others are numbers."""
    table = Table(box=None, pad_edge=False)
    for place, title in enumerate(header):
        table.add_column(Text(title), justify="right" if place else "left")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=_WIDTH).print(table)
