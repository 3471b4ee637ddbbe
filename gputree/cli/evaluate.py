"""`gputree evaluate`."""

import math
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from sklearn.base import BaseEstimator

from gputree.cli import flags
from gputree.cli.evaluation import class_tables
from gputree.cli.evaluation.importances import importance_table
from gputree.cli.evaluation.outcomes import ClassOutcomes, predict_outcomes
from gputree.cli.evaluation.review import ModelReview, Review
from gputree.cli.evaluation.scores import score, score_constant, score_table
from gputree.cli.labelled_rows import LabelledRows
from gputree.cli.messages import print_message, step
from gputree.cli.models import (
    Kind,
    describe_size,
    find_class,
    kind_of,
    load_to_predict,
    signature_of,
)
from gputree.cli.output import check_output, open_output, print_titled
from gputree.cli.prediction_data import read_labelled_rows
from gputree.export.colours import PALETTE
from gputree.files.phrases import count_phrase, list_phrase
from gputree.files.raw_table import RawTable
from gputree.table.printing import quoted

_PAGE_SUFFIXES = ("", ".html", ".htm")
#: The page has a ROC curve for each class, as long as each can have a colour.
_MAX_CURVES = len(PALETTE)


def evaluate(
    model_files: Annotated[
        list[Path], typer.Argument(help="Saved models, to compare.", metavar="MODEL")
    ],
    file: flags.File,
    target: Annotated[
        str | None,
        typer.Option(help="The true values. By default, the target of `fit`.", metavar="COL"),
    ] = None,
    weight: flags.Weight = None,
    positive: Annotated[
        str | None,
        typer.Option(
            help="The class that thresholds are for: by default the second.", metavar="CLASS"
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Also write a page with charts.", metavar="FILE.html"),
    ] = None,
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
    """Score saved models side by side, on a file whose targets are known."""
    options = flags.read_options(
        encoding, delimiter, skip_rows, decimal, date_format, na, sheet, no_header, names
    )
    check_output(output, inputs=[*model_files, file])
    if output and output.suffix.lower() not in _PAGE_SUFFIXES:
        raise ValueError(f"evaluate writes a web page, so -o {output} would mislead. Name a .html.")

    with step(f"Evaluating on {file}"):
        models = _load_models(model_files)
        positives = _find_positives(models, positive)
        table = RawTable.read(file, options)
        target_name = _find_target(table, target, models)
        rows = {
            name: read_labelled_rows(table.with_new_notes(), model, target_name, weight)
            for name, model in models.items()
        }
        _check_same_rows(rows, target_name)
        max_curves = _MAX_CURVES if output else 2
        reviews = [
            _review_model(name, model, rows[name], positives[name], max_curves)
            for name, model in models.items()
        ]
        review = _join(reviews, next(iter(rows.values())), file, target_name, weight)
    if output:
        _write_page(review, output)
    _print_review(review)
    if output:
        print_message(f"Saved {output}.")


def _load_models(paths: list[Path]) -> dict[str, BaseEstimator]:
    """Return the models by their files' names, or by their paths where two names agree."""
    paths = list(dict.fromkeys(paths))
    name_counts = Counter(path.name for path in paths)
    models = {
        path.name if name_counts[path.name] == 1 else str(path): load_to_predict(path)
        for path in paths
    }
    by_task = {hasattr(model, "classes_"): name for name, model in models.items()}
    if len(by_task) > 1:
        raise ValueError(
            f"{by_task[True]} predicts classes and {by_task[False]} numbers, so their scores "
            "cannot be compared. Evaluate them one at a time, or fit both with the same --task."
        )
    return models


def _find_positives(models: dict[str, BaseEstimator], given: str | None) -> dict[str, int | None]:
    """Return the index of the class that thresholds are for, or None if a model has none."""
    positives: dict[str, int | None] = dict.fromkeys(models)
    binary = {name: m for name, m in models.items() if len(getattr(m, "classes_", ())) == 2}
    if given is not None and not binary:
        raise ValueError("--positive needs a model of two classes. Leave it out.")
    for name, model in binary.items():
        if given is not None:
            positives[name] = find_class(model, given, "--positive")
        elif str(model.classes_[1]) == str(next(iter(binary.values())).classes_[1]):
            positives[name] = 1  # The models share their curves, which must be of one class.
    return positives


def _find_target(table: RawTable, given: str | None, models: dict[str, BaseEstimator]) -> str:
    """Return the file's spelling of --target, or else of the target that the models remember."""
    if given is not None:
        return table.find_column(given, "--target")
    remembered = {name for model in models.values() if (name := signature_of(model).target_name)}
    if not remembered:
        raise ValueError(
            f"{next(iter(models))} does not name its target. Say which column of {table.path} "
            "holds the true values, with --target COL."
        )
    if len(remembered) > 1:
        raise ValueError(
            f"The models have different targets, {list_phrase(sorted(remembered))}. Evaluate them "
            "one at a time, or name the column to score all of them against with --target."
        )
    purpose = "the target: pass --target if it has another name here, and without one use predict"
    return table.find_column(remembered.pop(), purpose)


def _check_same_rows(rows: dict[str, LabelledRows], target_name: str) -> None:
    """A word such as "NA" is a class to a model that was trained on it, and to others missing."""
    if len({model_rows.n_rows for model_rows in rows.values()}) > 1:
        raise ValueError(
            f"A word in {target_name!r} is a class to one model and a missing value to another, so "
            "they would be scored on different rows. Pass --na '' to take it as a class for all."
        )


def _review_model(
    name: str, model: BaseEstimator, rows: LabelledRows, positive: int | None, max_curves: int
) -> ModelReview:
    outcomes = predict_outcomes(model, rows, max_curves)
    tables = []
    cautions = []
    if isinstance(outcomes, ClassOutcomes):
        tables = [class_tables.confusion_table(outcomes), class_tables.class_table(outcomes)]
        if positive is not None:
            tables.append(class_tables.threshold_table(outcomes, positive))
        if missed := class_tables.never_predicted(outcomes):
            cautions.append(class_tables.describe_missed(name, missed, " on these rows"))
    if _may_be_training_rows(model, rows):
        cautions.append(
            f"{name} was fitted to as many rows as there are here. If they are the same ones, "
            "these scores flatter it."
        )
    description = f"{type(model).__name__}: {describe_size(model)}"
    importances = importance_table(model, rows, seed=0)
    return ModelReview(name, description, model, outcomes, positive, tables, importances, cautions)


def _may_be_training_rows(model: BaseEstimator, rows: LabelledRows) -> bool:
    kind = kind_of(model)
    if kind == Kind.rule_list:
        return model._fit_result.n_rows.sum() == rows.n_rows
    first_tree = model._fitted().trees[0]
    if kind == Kind.forest:  # A member counts its distinct rows, and weighs each by its draws.
        return first_tree.weighted_n_node_samples[0] == rows.n_rows
    n_fitted = first_tree.n_node_samples[0]
    if kind == Kind.booster:
        return n_fitted in _sizes_of_boosted_tree(model, rows.n_rows)
    return n_fitted == rows.n_rows


def _sizes_of_boosted_tree(model: BaseEstimator, n_rows: int) -> list[int]:
    """Return how many of `n_rows` a tree is grown from, without and with held-out rows."""
    held_out = model.validation_fraction or 0
    n_held_out = held_out if held_out >= 1 else math.ceil(held_out * n_rows)
    share = getattr(model, "subsample", 1)
    return [int(share * n_training) for n_training in (n_rows, n_rows - n_held_out)]


def _join(
    reviews: list[ModelReview], rows: LabelledRows, file: Path, target: str, weight: str | None
) -> Review:
    """Put the models' scores side by side. `rows` are as the first model reads them."""
    first = reviews[0]
    of_models = {review.name: score(review.outcomes) for review in reviews}
    of_constant = score_constant(first.model, first.outcomes, rows)
    task = "regression"
    if isinstance(first.outcomes, ClassOutcomes):
        task = f"classification, {count_phrase(len(first.outcomes.classes), 'class', 'classes')}"
    weighting = "" if weight is None else f", weighted by {quoted(weight)}"
    return Review(
        file_name=file.name,
        target=f"{quoted(target)}: {task}",
        rows=f"{rows.n_rows:,} of {file.name}{weighting}",
        scores=score_table("", of_models, of_constant, rows.n_rows),
        models=reviews,
    )


def _write_page(review: Review, path: Path) -> None:
    from gputree.cli.evaluation.page import review_page  # Matplotlib is slow to import.

    with step(f"Drawing {path}"), open_output(path) as stream:
        stream.write(review_page(review))


def _print_review(review: Review) -> None:
    print(f"Target   {review.target}")
    print(f"Rows     {review.rows}")
    print_titled(review.scores)
    for model in review.models:
        heading = f"{model.name} ({model.description})"
        print(f"\n{heading}\n{'-' * len(heading)}")
        for caution in model.cautions:
            print(caution)
        for table in [*model.class_tables, model.importances]:
            print_titled(table)
