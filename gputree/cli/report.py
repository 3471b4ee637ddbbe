"""What `fit` prints about its model."""

import warnings

import numpy as np
from sklearn.base import BaseEstimator

from gputree.cli.algorithms import Algorithm, Prune
from gputree.cli.boosting import describe_rounds
from gputree.cli.evaluation.importances import MAX_LISTED_COLUMNS
from gputree.cli.fit_evaluation import Evaluation
from gputree.cli.fit_plan import FitPlan
from gputree.cli.models import Kind, describe_size, kind_of
from gputree.cli.output import TextTable, print_titled
from gputree.cli.training_data import TrainingData
from gputree.files.phrases import count_phrase
from gputree.grow.level_charge import MAX_FREE_LEVELS
from gputree.table.printing import quoted

#: A tree of up to this many leaves fits on a screen.
_MAX_SHOWN_LEAVES = 16


def print_report(model: BaseEstimator, plan: FitPlan, evaluation: Evaluation | None) -> None:
    """Describe the table, the `model` of all its rows, and the scores."""
    is_tree = kind_of(model) == Kind.tree
    print(f"Target   {_describe_target(plan.data)}")
    print(f"Table    {_describe_table(plan.data)}")
    print(f"Model    {plan.algorithm}: {describe_size(model)}, trained on {model.device_}")
    if is_tree:
        print(f"Pruning  {_describe_pruning(plan)}")
    if plan.algorithm == Algorithm.boosting:
        print(f"Rounds   {describe_rounds(model, plan.holdout)}")
    if plan.data.directions:
        print(f"Trend    {_describe_directions(model, plan.data)}")

    if evaluation:
        print_titled(evaluation.scores)
    if evaluation and evaluation.confusion:
        print_titled(evaluation.confusion)
    if evaluation and evaluation.importances:
        print_titled(evaluation.importances)
    else:
        _print_own_importances(model, plan.data)

    if is_tree and model.get_n_leaves() <= _MAX_SHOWN_LEAVES:
        print(f"\n{model.to_text()}")
    if all(tree.n_leaves == 1 for tree in model._fitted().trees):
        print(f"\nThe tree is a single leaf: {_explain_single_leaf(plan)}.")


def _describe_target(data: TrainingData) -> str:
    description = f"{quoted(data.target_name)}: {data.task}"
    if data.is_classification:
        description += f", {count_phrase(data.n_classes, 'class', 'classes')}"
    return description


def _describe_table(data: TrainingData) -> str:
    rows = count_phrase(data.rows.X.num_rows, "row")
    columns = count_phrase(data.rows.X.num_columns, "column")
    weighting = "" if data.weight_name is None else f", weighted by {quoted(data.weight_name)}"
    return f"{rows}, {columns} ({len(data.categorical):,} categorical){weighting}"


def _describe_directions(model: BaseEstimator, data: TrainingData) -> str:
    subject = "the prediction"
    if data.is_classification:
        subject = f"the probability of {quoted(model.classes_[-1])}"
    trends = [
        f"{'rises' if direction > 0 else 'falls'} with {quoted(name)}"
        for name, direction in data.directions.items()
    ]
    return f"{subject} only {', and only '.join(trends)}"


def _describe_pruning(plan: FitPlan) -> str:
    prune = plan.pruning_for(plan.data.rows)
    if prune == Prune.cost_complexity:
        n_folds = plan.holdout.folds(plan.data.rows.y).n_splits
        folds = "folds in order of time" if plan.holdout.ordered else "shuffled folds"
        return f"{prune}, size chosen by {n_folds} {folds}"
    if "ccp_alpha" in plan.parameters:
        return f"cost_complexity at alpha {plan.parameters['ccp_alpha']}"
    return prune


def _print_own_importances(model: BaseEstimator, data: TrainingData) -> None:
    """Without enough held-out rows, print what the fit itself has found."""
    if hasattr(model, "oob_importances_"):
        importances = model.oob_importances_
        measure = "fall in accuracy" if data.is_classification else "fall in R²"
        number_format = ".2%" if data.is_classification else ".4f"
        note = "Each was shuffled among the rows that a tree did not draw."
    else:
        importances = model.feature_importances_
        measure = "share"
        number_format = ".1%"
        note = (
            "Too few rows were held out, so these are shares of the gain in training. They flatter "
            "a column of many values."
        )
    names = data.rows.X.column_names
    top_columns = np.argsort(-importances, kind="stable")[:MAX_LISTED_COLUMNS]
    lines = [
        [quoted(names[column]), format(importances[column], number_format)]
        for column in top_columns
        if importances[column] > 0
    ]
    if lines:
        print_titled(TextTable("", ["Important columns", measure], lines, note))


def _explain_single_leaf(plan: FitPlan) -> str:
    """Return the first reason that applies, from the plainest."""
    rows = plan.data.rows
    if rows.n_rows == 1:
        return "the table has only one row"
    if (rows.y == rows.y[0]).all():
        noun = "class" if plan.data.is_classification else "value"
        return f"the target has only one {noun}"
    if not rows.on_cluster and all(len(column.unique()) == 1 for column in rows.X.columns):
        return "every column is constant"
    if plan.algorithm == Algorithm.boosting:
        return (
            "no split gains within the limits, such as --min-samples-leaf, which is 20 by default"
        )
    stump = _fit_stump(plan)
    if stump.get_n_leaves() > 1 and plan.pruning_for(rows) != Prune.none:
        column = _many_level_root(stump)
        if column:
            return (
                f"the best split is on {column}, whose many levels fit noise, so pruning removed "
                "it. Try passing that column to --ignore"
            )
        return (
            "pruning removed every split, since none did clearly better than a constant "
            "guess. --prune none keeps them"
        )
    if getattr(stump, "regularize_categories", False):
        column = _many_level_root(_fit_stump(plan, regularize_categories=False))
        if column:
            return f"{column} gains no more than noise would with so many levels"
    return "no split gains enough within the limits, such as --min-samples-leaf and --ccp-alpha"


def _fit_stump(plan: FitPlan, **parameters: object) -> BaseEstimator:
    """Return a tree of depth 1 without pruning, which is enough to show how the root splits."""
    parameters = plan.parameters | parameters | {"max_depth": 1}
    with warnings.catch_warnings(action="ignore"):  # The real fit has given them.
        model = plan._replace(prune=Prune.none, parameters=parameters).fit(plan.data.rows)
    return model.estimators_[0] if plan.algorithm == Algorithm.forest else model


def _many_level_root(stump: BaseEstimator) -> str | None:
    """Return the name of the root's column, if that is a category of many levels."""
    fitted = stump._fitted()
    column = fitted.tree.feature[0]
    if fitted.tree.n_leaves == 1 or fitted.schema.n_levels[column] <= MAX_FREE_LEVELS:
        return None
    return quoted(fitted.names[column])
