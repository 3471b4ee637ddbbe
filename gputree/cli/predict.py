"""`gputree predict`."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import typer
from rich.console import Console
from rich.progress import track

from gputree import load
from gputree.cli import flags
from gputree.cli.messages import step
from gputree.cli.new_rows import read_new
from gputree.cli.output import check_output, destination
from gputree.files.options import Options
from gputree.files.sheet import Sheet, listed

#: Rows are predicted and written this many cells at a time.
_BATCH_CELLS = 2**18
#: What a spreadsheet would run: a sign starts a formula unless a number, or nothing, follows.
_FORMULA = re.compile(r"[\t\r]|\s*([=@]|[-+](?![\d.,]*([eE][-+]?\d+)?%?\s*\Z))")
_NOT_CSV = ".parquet", ".xlsx", ".json", ".gz", ".bz2", ".xz", ".zst", ".zip"


def _inert(cells: Iterable[Any]) -> list[Any]:
    return [f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in cells]


def _as_written(column: pa.ChunkedArray) -> list[Any]:
    """Python's own dates lack nanoseconds, and its floats would lengthen a float32."""
    textual = pa.types.is_temporal(column.type) or column.type == pa.float32()
    return (column.cast(pa.string()) if textual else column).to_pylist()


def _answers(model: Any, X: pa.Table, proba: bool, explain: bool) -> list[list[Any]]:
    answers = [model.predict(X).tolist()]
    if proba:
        answers += model.predict_proba(X).T.tolist()
    if explain:
        answers.append([str(rule) for rule in model.explain(X)])
    return answers


def predict(
    model_file: flags.ModelFile,
    file: flags.File,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Add each row's rule.")] = False,
    keep: Annotated[
        list[str] | None, typer.Option(help="Columns to copy, such as an ID.", metavar="A,B")
    ] = None,
    output: flags.Output = None,
    encoding: flags.Encoding = "utf-8",
    delimiter: flags.Delimiter = None,
    skip_rows: flags.SkipRows = 0,
    decimal: flags.Decimal = None,
    date_format: flags.DateFormat = None,
    na: flags.Na = None,
) -> None:
    """Write a CSV with a prediction for each row of FILE, in its order."""
    options = Options(encoding, delimiter, skip_rows, decimal, date_format, flags.words(na))
    check_output(output, model_file, file)
    if output and output.suffix.lower() in _NOT_CSV:
        raise ValueError(f"predict writes plain CSV, so -o {output} would mislead. Name a .csv.")
    with step(f"Reading {file}"):
        model = load(model_file)
        fitted = model._fitted()
        if fitted.n_outputs > 1:
            raise ValueError(f"{model_file} has several outputs. Predict with it in Python.")
        if proba and fitted.classes is None:
            raise ValueError(f"--proba needs classes, but {model_file} predicts numbers.")
        if explain and not hasattr(model, "explain"):
            raise ValueError(f"--explain needs a single tree, but {model_file} is a forest.")
        sheet = Sheet(file, options)
        kept = sheet.find(flags.items(keep, sheet.columns), "--keep")
        shares = [f"proba_{label}" for label in fitted.classes[0]] if proba else []
        header = [*kept, "prediction", *shares, *["rule"] * explain]
        if twice := [name for name, count in Counter(header).items() if count > 1]:
            raise ValueError(f"--keep would give two columns named {listed(twice)}.")
        X = read_new(sheet, fitted)
    model.feature_names_in_ = np.array(fitted.names, object)  # One fitted to an array has none.

    size, console = max(_BATCH_CELLS // len(header), 1), Console(stderr=True)
    starts: Iterable[int] = range(0, len(X), size)
    if output and console.is_terminal:
        starts = track(starts, "Predicting", console=console, transient=True)
    with step(), destination(output) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        for start in starts:
            columns = [_as_written(sheet.columns[name].slice(start, size)) for name in kept]
            columns += _answers(model, X.slice(start, size), proba, explain)
            if not start:  # Only now, so that a refused table leaves no output.
                writer.writerow(_inert(header))
            writer.writerows(zip(*map(_inert, columns), strict=True))
