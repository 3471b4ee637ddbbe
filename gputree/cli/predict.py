"""`gputree predict`."""

import warnings
from collections import Counter
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pyarrow as pa
import typer
from rich.console import Console
from rich.progress import Progress
from sklearn.base import BaseEstimator

from gputree.cli import flags
from gputree.cli.messages import step
from gputree.cli.models import Kind, kind_of, load_to_predict
from gputree.cli.output import check_output
from gputree.cli.prediction_data import ModelColumns
from gputree.cli.prediction_output import Write, check_format, open_predictions
from gputree.cli.threshold import Threshold, parse_threshold
from gputree.files.parser import OpenFile, open_file
from gputree.files.phrases import list_phrase
from gputree.files.raw_table import RawTable

#: This many cells of the output are predicted at a time.
_BATCH_CELLS = 2**20


class _Scoring(NamedTuple):
    """A model, and the columns that the flags ask of it."""

    model: BaseEstimator
    keep: list[str] | None
    proba: bool
    explain: bool
    threshold: Threshold | None


def predict(
    model_file: flags.ModelFile,
    file: flags.File,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Add each row's rule.")] = False,
    threshold: flags.Threshold = None,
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
    sheet: flags.Sheet = None,
    no_header: flags.NoHeader = False,
    names: flags.Names = None,
) -> None:
    """Write a prediction for each row of FILE, in its order: as CSV, or to -o NAME.parquet."""
    options = flags.read_options(
        encoding, delimiter, skip_rows, decimal, date_format, na, sheet, no_header, names
    )
    check_output(output, inputs=[model_file, file])
    check_format(output)

    with ExitStack() as stack:
        # All of the file is checked first, so that a refused one leaves no output.
        with step(f"Reading {file}"), warnings.catch_warnings(action="ignore"):
            model = _load_model(model_file, proba, explain)
            decision = None if threshold is None else parse_threshold(threshold, model)
            scoring = _Scoring(model, keep, proba, explain, decision)
            opened = stack.enter_context(open_file(file, options))
            model_columns = ModelColumns(model._fitted(), RawTable.read_batches(opened))
        with step(), open_predictions(output) as write:
            _score_file(scoring, opened, model_columns, write, show_progress=output is not None)
            model_columns.warn()


def _score_file(
    scoring: _Scoring,
    file: OpenFile,
    model_columns: ModelColumns,
    write: Write,
    show_progress: bool,
) -> None:
    names = scoring.model._fitted().names
    console = Console(stderr=True)
    progress = Progress(console=console, transient=True)
    with progress if show_progress and console.is_terminal else nullcontext():
        task = progress.add_task("Predicting", total=model_columns.n_rows)
        for table in RawTable.read_batches(file):
            kept_names = table.find_columns(flags.parse_list(scoring.keep, table.columns), "--keep")
            header = _header(scoring, kept_names)
            X = pa.table(model_columns.read(table), names=names)
            n_rows = max(_BATCH_CELLS // len(header), 1)
            for start in range(0, len(X), n_rows):
                kept = [table.columns[name].slice(start, n_rows) for name in kept_names]
                write(pa.table(kept + _predict(scoring, X.slice(start, n_rows)), names=header))
            progress.advance(task, len(X))


def _load_model(path: Path, proba: bool, explain: bool) -> BaseEstimator:
    """Load a model, and check that it can give what the flags ask for."""
    model = load_to_predict(path)
    if proba and not hasattr(model, "classes_"):
        raise ValueError(f"--proba needs classes, but {path} predicts numbers.")
    kind = kind_of(model)
    if explain and kind != Kind.tree:
        raise ValueError(f"--explain needs a single tree, but {path} is a {kind}.")
    return model


def _header(scoring: _Scoring, kept_names: list[str]) -> list[str]:
    header = [*kept_names, "prediction"]
    if scoring.proba:
        header += [f"proba_{label}" for label in scoring.model.classes_]
    if scoring.explain:
        header.append("rule")
    repeated = [name for name, count in Counter(header).items() if count > 1]
    if repeated:
        raise ValueError(f"--keep would give two columns named {list_phrase(repeated)}.")
    return header


def _predict(scoring: _Scoring, X: pa.Table) -> list[pa.Array]:
    """Return the output's columns that follow the kept ones, in the order of `_header`."""
    model = scoring.model
    probabilities = model.predict_proba(X) if scoring.proba or scoring.threshold else None
    if scoring.threshold is None or probabilities is None:
        columns = [_to_arrow(model.predict(X))]
    else:
        columns = [_to_arrow(model.classes_[scoring.threshold.decide(probabilities)])]
    if scoring.proba and probabilities is not None:
        columns += map(pa.array, probabilities.T)
    if scoring.explain:
        columns.append(pa.array(map(str, model.explain(X)), pa.string()))
    return columns


def _to_arrow(predictions: np.ndarray) -> pa.Array:
    """Classes that are Python objects, such as intervals, become their text."""
    if predictions.dtype.kind in "biuf":
        return pa.array(predictions)
    return pa.array(map(str, predictions.tolist()), pa.string())
