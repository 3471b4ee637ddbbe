"""Arguments that several commands share."""

from collections.abc import Collection
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gputree.backends import devices


def group(panel: str) -> Any:
    """Return a maker of options that `--help` lists under one heading."""
    return lambda text, *names, **more: typer.Option(
        *names, help=text, rich_help_panel=panel, **more
    )


_file = group("Reading the file")


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


File = Annotated[Path, typer.Argument(help="A CSV, TSV or Parquet file.", metavar="FILE")]
ModelFile = Annotated[Path, typer.Argument(help="A file that `fit -o` wrote.", metavar="MODEL")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write here instead of to standard output.")
]
Target = Annotated[str, typer.Option(help="The column to predict.", metavar="COL")]
Ignore = Annotated[list[str] | None, typer.Option(help="Columns to leave out.", metavar="A,B")]
Categorical = Annotated[
    list[str] | None,
    typer.Option(help="Columns to split as categories, whatever they look like.", metavar="A,B"),
]
Device = Annotated[str, typer.Option(help="auto, cuda, cuda:N, cpu, numba or numpy.")]
Encoding = Annotated[str, _file("Such as utf-16, cp1252 or gbk.")]
Delimiter = Annotated[str | None, _file("One character, or 'tab'. By default, the header's.")]
SkipRows = Annotated[int, _file("Lines above the header.")]
Decimal = Annotated[str | None, _file("The decimal mark, . or , (thousands marks are then read).")]
DateFormat = Annotated[str | None, _file("Such as %d/%m/%Y. ISO dates need none.")]
Na = Annotated[
    list[str] | None,
    _file("The words that mean missing, in place of NA, n/a, null, ? and the like.", metavar="A,B"),
]


def items(given: list[str] | None, whole: Collection[str] = ()) -> list[str]:
    """Read a flag that may be repeated or list several items. One in `whole` may hold a comma."""
    parts = (
        part for text in given or () for part in ([text] if text in whole else text.split(","))
    )
    return list(dict.fromkeys(filter(None, map(str.strip, parts))))


def words(na: list[str] | None) -> list[str] | None:
    return None if na is None else items(na)


def check_device(name: str) -> None:
    """Refuse a device that is not here before the file is read."""
    try:
        devices.choose(name, None, 0, None)
    except RuntimeError as error:
        raise ValueError(error) from None
