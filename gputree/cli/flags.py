"""The arguments that several commands share, as annotations from which Typer builds them."""

from collections.abc import Callable, Collection
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.models import OptionInfo

from gputree.backends import devices
from gputree.files.options import ReadOptions


def option_group(heading: str) -> Callable[..., OptionInfo]:
    """Return a function like `typer.Option`, whose options `--help` lists under one heading."""

    def option(help_text: str, *names: str, **settings: Any) -> OptionInfo:
        return typer.Option(*names, help=help_text, rich_help_panel=heading, **settings)

    return option


class Task(StrEnum):
    """The values of --task."""

    classification = "classification"
    regression = "regression"


File = Annotated[Path, typer.Argument(help="A CSV, Parquet, .xlsx or ARFF file.", metavar="FILE")]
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
Weight = Annotated[
    str | None, typer.Option(help="The column that says how much each row counts.", metavar="COL")
]
Threshold = Annotated[
    str | None,
    typer.Option(
        help="Predict this class, by default the second, from this probability up.",
        metavar="[CLASS=]P",
    ),
]
Device = Annotated[str, typer.Option(help="auto, cuda, cuda:N, cpu, numba or numpy.")]

# One for each field of `ReadOptions`.
_reading = option_group("Reading the file")
Encoding = Annotated[str, _reading("Such as utf-16, cp1252 or gbk.")]
Delimiter = Annotated[str | None, _reading("One character, or 'tab'. By default, the header's.")]
SkipRows = Annotated[int, _reading("Lines above the header. By default, a title is found.")]
Decimal = Annotated[str | None, _reading("The decimal mark, . or , where both would fit.")]
DateFormat = Annotated[str | None, _reading("Such as %d/%m/%Y, where several would fit.")]
Na = Annotated[
    list[str] | None,
    _reading(
        "The words that mean missing, in place of NA, n/a, null, ? and the like.", metavar="A,B"
    ),
]
Sheet = Annotated[str | None, _reading("Of a workbook. By default, the first.", metavar="NAME")]
NoHeader = Annotated[
    bool, _reading("The first line is a row, and the columns are x0, x1 and so on.", "--no-header")
]
Names = Annotated[list[str] | None, _reading("A name for each column.", metavar="A,B")]


def read_options(
    encoding: str,
    delimiter: str | None,
    skip_rows: int,
    decimal: str | None,
    date_format: str | None,
    na: list[str] | None,
    sheet: str | None,
    no_header: bool,
    names: list[str] | None,
) -> ReadOptions:
    """Join the flags for reading. Without --na the default words apply, and `--na ''` is none."""
    return ReadOptions(
        encoding,
        delimiter,
        skip_rows,
        decimal,
        date_format,
        na=None if na is None else parse_list(na),
        sheet=sheet,
        header=not no_header,
        names=[name.strip() for name in ",".join(names).split(",")] if names else None,
    )


def parse_list(values: list[str] | None, known_items: Collection[str] = ()) -> list[str]:
    """Return the distinct items of a flag that may be repeated, or list several with commas.

    A value among `known_items` is one item, even if it holds a comma.
    """
    items = []
    for value in values or ():
        parts = [value] if value in known_items else value.split(",")
        items += [part.strip() for part in parts if part.strip()]
    return list(dict.fromkeys(items))


def check_device(name: str) -> None:
    """Refuse a device that is not here, before time is spent on reading the file."""
    try:
        devices.choose(name, None, 0, None)
    except RuntimeError as error:
        raise ValueError(error) from None
