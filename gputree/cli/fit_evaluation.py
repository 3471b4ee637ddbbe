"""How `fit` judges its model: on held-out rows or on the file of --test."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from gputree.cli.algorithms import Algorithm
from gputree.cli.evaluation import class_tables
from gputree.cli.evaluation.importances import importance_table
from gputree.cli.evaluation.outcomes import ClassOutcomes, number_classes, predict_outcomes
from gputree.cli.evaluation.scores import MIN_TELLING_ROWS, score, score_constant, score_table
from gputree.cli.fit_plan import FitPlan
from gputree.cli.labelled_rows import LabelledRows
from gputree.cli.messages import print_message
from gputree.cli.models import Kind, kind_of
from gputree.cli.output import TextTable
from gputree.cli.prediction_data import read_labelled_rows
from gputree.cli.training_data import TrainingData
from gputree.files.options import ReadOptions
from gputree.files.phrases import count_phrase
from gputree.files.raw_table import RawTable
from gputree.files.readings import STANDARD

#: From this many rows each fit is announced, since a log shows no progress bar.
_MIN_ANNOUNCED_ROWS = 100_000
#: Out-of-bag importances are found on all rows, which beyond this many would cost too much.
_MAX_OUT_OF_BAG_ROWS = 100_000
#: Without held-out rows, so many training rows of each class show whether it is ever predicted.
_PROBED_ROWS = 500


class Evaluation(NamedTuple):
    """What was found on rows that the scored model was not fitted to."""

    scores: TextTable
    confusion: TextTable | None  #: None for regression
    importances: TextTable | None  #: None if the rows are too few to tell
    missed_classes: list[str]  #: those that some of the rows have, and none was given


def read_test_file(path: Path, options: ReadOptions, data: TrainingData) -> RawTable:
    """Read the file of --test before the fit, so that a column that it lacks is found early."""
    table = RawTable.read(path, options)
    table.find_columns([*data.rows.X.column_names, data.target_name], "--test")
    if data.weight_name is not None:
        table.find_column(data.weight_name, "--weight, which also weighs the rows of --test")
    return table


def fit_all_rows(plan: FitPlan, will_be_scored: bool) -> BaseEstimator:
    """Return the model to keep. A forest that no rows will score judges its columns out of bag."""
    rows = plan.data.rows
    if rows.n_rows >= _MIN_ANNOUNCED_ROWS:
        print_message(f"Fitting all {rows.n_rows:,} rows.")
    has_suitable_rows = MIN_TELLING_ROWS <= rows.n_rows <= _MAX_OUT_OF_BAG_ROWS
    is_local_forest = plan.algorithm == Algorithm.forest and not rows.on_cluster
    if will_be_scored or not is_local_forest or not has_suitable_rows:
        return plan.fit(rows)
    model = plan._replace(parameters=plan.parameters | {"oob_importances": True}).fit(rows)
    return model.set_params(oob_importances=False)  # Earlier releases can then read its file.


def evaluate_on_file(model: BaseEstimator, plan: FitPlan, table: RawTable) -> Evaluation:
    """Score the model of all rows on another file."""
    data = plan.data
    target_format = data.formats.get(data.target_name, STANDARD)
    rows = read_labelled_rows(table, model, data.target_name, data.weight_name, target_format)
    return _evaluate(model, data.rows, rows, f"of {table.path}", plan.holdout.seed)


def evaluate_by_holdout(plan: FitPlan, share: float) -> Evaluation | None:
    """Fit a second model without a `share` of the rows, and score it on those."""
    rows = plan.data.rows
    if not share or rows.n_rows < 2:
        return None
    train_indices, held_out_indices = plan.holdout.split(rows.y, share)
    train = rows.take(train_indices)
    held_out = rows.take(held_out_indices)
    is_one_class = plan.data.is_classification and (train.y == train.y[0]).all()
    if is_one_class and plan.algorithm == Algorithm.boosting:
        warnings.warn(
            "The model has no scores: without the held-out rows, only one class is left to boost. "
            "Pass a smaller --holdout, or --test FILE.",
            stacklevel=2,
        )
        return None
    if rows.n_rows >= _MIN_ANNOUNCED_ROWS:
        print_message(f"Fitting {train.n_rows:,} rows, to score the other {held_out.n_rows:,}.")
    seed = plan.holdout.seed
    how = "from the end" if plan.holdout.ordered else f"drawn at random (seed {seed})"
    origin = f"{how}, of a model fitted to the others"
    parameters = {name: value for name, value in plan.parameters.items() if name != "keep_targets"}
    with warnings.catch_warnings(action="ignore"):  # The fit of all rows has given them.
        return _evaluate(
            plan._replace(parameters=parameters).fit(train), train, held_out, origin, seed
        )


def _evaluate(
    model: BaseEstimator, train: LabelledRows, held_out: LabelledRows, origin: str, seed: int
) -> Evaluation:
    """`origin` says where the held-out rows are from, in words that follow "on 100 rows"."""
    outcomes = predict_outcomes(model, held_out)
    title = f"Held-out scores on {count_phrase(held_out.n_rows, 'row')} {origin}"
    of_constant = score_constant(model, outcomes, train)
    scores = score_table(title, {"model": score(outcomes)}, of_constant, held_out.n_rows)
    can_tell = held_out.n_rows >= MIN_TELLING_ROWS
    importances = importance_table(model, held_out, seed) if can_tell else None
    if not isinstance(outcomes, ClassOutcomes):
        return Evaluation(scores, None, importances, [])
    confusion = class_tables.confusion_table(outcomes)
    return Evaluation(scores, confusion, importances, class_tables.never_predicted(outcomes))


def warn_of_missed_classes(
    model: BaseEstimator, data: TrainingData, evaluation: Evaluation | None
) -> None:
    """Warn of the classes that the model of all rows never predicts, or no held-out row got."""
    if not data.is_classification or data.rows.n_rows < MIN_TELLING_ROWS:
        return
    missed = []
    where = ""
    if kind_of(model) == Kind.tree:
        missed = _classes_without_a_leaf(model)
    elif evaluation is None:
        missed = _missed_in_training(model, data.rows)
    if not missed and evaluation is not None:
        missed = evaluation.missed_classes
        where = " on the held-out rows"
    if missed:
        warnings.warn(class_tables.describe_missed("The model", missed, where), stacklevel=2)


def _classes_without_a_leaf(model: BaseEstimator) -> list[str]:
    tree = model.tree_
    predicted = tree.value[~tree.is_split, 0].argmax(axis=1)
    return list(map(str, np.delete(model.classes_, predicted)))


def _missed_in_training(model: BaseEstimator, rows: LabelledRows) -> list[str]:
    """Predict the first rows of each class, so that a rare one has its chance."""
    classes, _ = number_classes(rows.y, model.classes_)
    by_class = np.argsort(classes, kind="stable")
    sorted_classes = classes[by_class]
    rank_in_class = np.arange(rows.n_rows) - sorted_classes.searchsorted(sorted_classes)
    outcomes = predict_outcomes(model, rows.take(np.sort(by_class[rank_in_class < _PROBED_ROWS])))
    assert isinstance(outcomes, ClassOutcomes)
    return class_tables.never_predicted(outcomes)
