"""`gputree rank`."""

import math
from typing import Annotated

import numpy as np
import pyarrow as pa
import typer

from gputree import rank_splits
from gputree.cli import flags
from gputree.cli.messages import step
from gputree.cli.output import print_table
from gputree.cli.training_data import ColumnFlags, read_training_data
from gputree.files.raw_table import RawTable
from gputree.table.printing import quoted

#: The columns of `rank_splits` that are printed after the name and the cut.
_MEASURES = {
    flags.Task.classification: ("gain", "split_info", "gain_ratio", "gini_index"),
    flags.Task.regression: ("gain", "r2"),
}


def rank(
    file: flags.File,
    target: flags.Target,
    task: Annotated[
        flags.Task | None, typer.Option(help="By default, regression if the target has fractions.")
    ] = None,
    ignore: flags.Ignore = None,
    categorical: flags.Categorical = None,
    weight: flags.Weight = None,
    device: flags.Device = "auto",
    encoding: flags.Encoding = "utf-8",
    delimiter: flags.Delimiter = None,
    skip_rows: flags.SkipRows = 0,
    decimal: flags.Decimal = None,
    date_format: flags.DateFormat = None,
    na: flags.Na = None,
    sheet: flags.Sheet = None,
    no_header: flags.NoHeader = False,
    names: flags.Names = None,
) -> None:
    """List the columns by how well each alone splits the target."""
    options = flags.read_options(
        encoding, delimiter, skip_rows, decimal, date_format, na, sheet, no_header, names
    )
    column_flags = ColumnFlags(target, task, ignore, categorical, weight, prefer_classes=True)
    flags.check_device(device)
    with step(f"Ranking the columns of {file}"):
        data = read_training_data(RawTable.read(file, options), column_flags)
        X, y, weights = data.rows
        splits = rank_splits(
            X, y, weights, task=data.task, categorical_features=data.categorical, device=device
        )

    measures = _MEASURES[data.task]
    lines = []
    for split in sorted(splits.to_pylist(), key=lambda split: -split["gain"]):
        name = split["column"]
        cut = _format_cut(split["cut"], X[name].type)
        values = [_format_measure(split[measure], measure, data.task) for measure in measures]
        lines.append([quoted(name), cut, *values])
    print_table(["column", "cut", *measures], lines)


def _format_measure(value: float, measure: str, task: flags.Task) -> str:
    """A regression's gain has the square of the target's unit, so it may be of any size."""
    has_unit = task == flags.Task.regression and measure == "gain"
    return f"{value:z.5g}" if has_unit else f"{value:z.4f}"  # "z" prints -0 as 0.


def _format_cut(cut: float | None, column_type: pa.DataType) -> str:
    """Write a cut in its column's terms. That of a date comes as seconds since 1970."""
    if cut is None or math.isnan(cut):  # The column is categorical, or cannot be split.
        return "-"
    if pa.types.is_timestamp(column_type):
        return str(np.datetime64(math.floor(cut), "s"))
    if pa.types.is_date(column_type):
        return str(np.datetime64(math.floor(cut), "s").astype("M8[D]"))
    significant_digits = 7 if column_type == pa.float32() else 15
    return f"{cut:.{significant_digits}g}"
