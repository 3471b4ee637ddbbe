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
from gputree.cli.models import Kind, kind_of, load_to_predict, signature_of
from gputree.cli.output import check_output
from gputree.cli.prediction_data import ModelColumns
from gputree.cli.prediction_output import Write, check_format, open_predictions
from gputree.cli.reasons import reason_columns, rule_column
from gputree.cli.threshold import Threshold, parse_probability, parse_threshold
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
    n_reasons: int
    quantiles: list[float]


def predict(
    model_file: flags.ModelFile,
    file: flags.File,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Add each row's rule.")] = False,
    reasons: Annotated[
        int | None, typer.Option(help="Add each row's N strongest reasons.", min=1, metavar="N")
    ] = None,
    threshold: flags.Threshold = None,
    quantiles: Annotated[
        list[str] | None,
        typer.Option(help="Add these, from a forest with --keep-targets.", metavar="0.05,0.95"),
    ] = None,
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
            model = load_to_predict(model_file)
            scoring = _Scoring(
                model=model,
                keep=keep,
                proba=proba,
                explain=explain,
                threshold=None if threshold is None else parse_threshold(threshold, model),
                n_reasons=min(reasons or 0, model.n_features_in_),
                quantiles=_parse_quantiles(quantiles),
            )
            _check_scoring(scoring, model_file)
            opened = stack.enter_context(open_file(file, options))
            model_columns = ModelColumns(model, RawTable.read_batches(opened))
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
    names = signature_of(scoring.model).names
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


def _parse_quantiles(values: list[str] | None) -> list[float]:
    quantiles = []
    for item in flags.parse_list(values) or values or ():
        quantile = parse_probability(item)
        if quantile is None:
            raise ValueError(f"--quantiles must be from 0 to 1, as in 0.05,0.95. One was {item!r}.")
        quantiles.append(quantile)
    return list(dict.fromkeys(quantiles))


def _check_scoring(scoring: _Scoring, path: Path) -> None:
    """Refuse the columns that the model in this file cannot give."""
    model = scoring.model
    kind = kind_of(model)
    is_classifier = hasattr(model, "classes_")
    if scoring.proba and not is_classifier:
        raise ValueError(f"--proba needs classes, but {path} predicts numbers.")
    if scoring.explain and kind not in (Kind.tree, Kind.rule_list):
        raise ValueError(f"--explain needs a single tree, but {path} is a {kind}. Use --reasons N.")
    if scoring.quantiles and is_classifier:
        raise ValueError(f"--quantiles needs numbers, but {path} predicts classes. Use --proba.")
    if scoring.quantiles and model._fit_result.kept_targets is None:
        problem = "has not kept its targets" if kind == Kind.forest else f"is a {kind}"
        raise ValueError(
            f"--quantiles needs a model from fit --algorithm forest --keep-targets, but {path} "
            f"{problem}."
        )


def _header(scoring: _Scoring, kept_names: list[str]) -> list[str]:
    header = [*kept_names, "prediction"]
    if scoring.proba:
        header += [f"proba_{label}" for label in scoring.model.classes_]
    header += [f"quantile_{quantile:.15g}" for quantile in scoring.quantiles]
    header += [f"reason_{rank + 1}" for rank in range(scoring.n_reasons)]
    if scoring.explain:
        header.append("rule")
    repeated = [name for name, count in Counter(header).items() if count > 1]
    if repeated:
        raise ValueError(f"--keep would give two columns named {list_phrase(repeated)}.")
    return header


def _predict(scoring: _Scoring, X: pa.Table) -> list[pa.Array]:
    """Return the output's columns that follow the kept ones, in the order of `_header`."""
    model = scoring.model
    threshold = scoring.threshold
    probabilities = model.predict_proba(X) if scoring.proba or threshold else np.empty(0)
    predictions = model.classes_[threshold.decide(probabilities)] if threshold else model.predict(X)
    columns = [_to_arrow(predictions)]
    if scoring.proba:
        columns += map(pa.array, probabilities.T)
    if scoring.quantiles:
        columns += map(pa.array, model.predict_quantiles(X, scoring.quantiles).T)
    if scoring.n_reasons:
        columns += reason_columns(model, X, scoring.n_reasons, predictions)
    if scoring.explain:
        columns.append(rule_column(model, X))
    return columns


def _to_arrow(predictions: np.ndarray) -> pa.Array:
    """Classes that are Python objects, such as intervals, become their text."""
    if predictions.dtype.kind in "biuf":
        return pa.array(predictions)
    return pa.array(map(str, predictions.tolist()), pa.string())
