"""`gputree rank`."""

import math

import numpy as np
import pyarrow as pa

from gputree import rank_splits
from gputree.cli import flags
from gputree.cli.messages import step
from gputree.cli.output import print_table
from gputree.cli.training_rows import read_training
from gputree.files.options import Options
from gputree.files.sheet import Sheet
from gputree.table.printing import quoted

_MEASURES = "gain", "split_info", "gain_ratio", "gini_index"


def _cut(cut: float | None, kind: pa.DataType) -> str:
    if cut is None or math.isnan(cut):
        return "-"
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        time = np.datetime64(math.floor(cut), "s")
        return str(time.astype("M8[D]") if pa.types.is_date(kind) else time)
    return f"{cut:.15g}" if kind != pa.float32() else f"{cut:.7g}"


def rank(
    file: flags.File,
    target: flags.Target,
    ignore: flags.Ignore = None,
    categorical: flags.Categorical = None,
    device: flags.Device = "auto",
    encoding: flags.Encoding = "utf-8",
    delimiter: flags.Delimiter = None,
    skip_rows: flags.SkipRows = 0,
    decimal: flags.Decimal = None,
    date_format: flags.DateFormat = None,
    na: flags.Na = None,
) -> None:
    """List the columns by how well each alone splits the target's classes."""
    options = Options(encoding, delimiter, skip_rows, decimal, date_format, flags.words(na))
    flags.check_device(device)
    with step(f"Ranking the columns of {file}"):
        task = flags.Task.classification
        training = read_training(Sheet(file, options), target, task, ignore, categorical)
        X, y = training.rows
        ranks = rank_splits(X, y, categorical_features=training.categories, device=device)
    lines = [
        [
            quoted(row["column"]),
            _cut(row["cut"], X[row["column"]].type),
            *(f"{row[measure]:z.4f}" for measure in _MEASURES),
        ]
        for row in sorted(ranks.to_pylist(), key=lambda row: -row["gain"])
    ]
    print_table(["column", "cut", *_MEASURES], lines)
