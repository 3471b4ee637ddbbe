"""What `fit` prints about its model."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from gputree.cli.output import print_table
from gputree.cli.recipe import Algorithm, Prune, Recipe
from gputree.files.sheet import counted
from gputree.table.printing import quoted

_MOST_COLUMNS = 10
#: A tree of up to this many leaves fits on a screen.
_SHOWN_LEAVES = 16
#: Scores on fewer rows than this are mostly chance.
_FEW_ROWS = 30


class Trial(NamedTuple):
    scores: list[tuple[str, str, str]]
    n_rows: int
    origin: str  #: where those rows are from


def why_a_leaf(recipe: Recipe) -> str:
    X, y = rows = recipe.training.rows
    if len(y) == 1:
        return "the table has only one row"
    if (y == y[0]).all():
        return f"the target has only one {'class' if recipe.training.n_classes else 'value'}"
    if not rows.lazy and all(len(column.unique()) == 1 for column in X.columns):
        return "every column is constant"
    if recipe.pruning(rows) != Prune.none:
        stump = {**recipe.parameters, "max_depth": 1}
        with warnings.catch_warnings(action="ignore"):  # The real fit has given them.
            unpruned = recipe._replace(prune=Prune.none, parameters=stump).fit(rows)
        if unpruned.get_n_leaves() > 1:
            return (
                "pruning removed every split, since none did clearly better than a constant "
                "guess. --prune none keeps them"
            )
    return "no split gains enough within the limits, such as --min-samples-leaf and --ccp-alpha"


def _pruning(recipe: Recipe) -> str:
    prune, splitting = recipe.pruning(recipe.training.rows), recipe.splitting
    if prune == Prune.cost_complexity:
        n_folds = splitting.folds(recipe.training.rows.y).n_splits
        kind = "folds in order of time" if splitting.ordered else "shuffled folds"
        return f"{prune}, size chosen by {n_folds} {kind}"
    alpha = recipe.parameters.get("ccp_alpha")
    return prune if alpha is None else f"cost_complexity at alpha {alpha}"


def print_report(model: Any, recipe: Recipe, trial: Trial | None) -> None:
    training, trees = recipe.training, model._fitted().trees
    X, n_leaves = training.rows.X, sum(tree.n_leaves for tree in trees)
    single = recipe.algorithm != Algorithm.forest
    classes = f", {training.n_classes:,} class{'es' * (training.n_classes > 1)}"
    size = f"{n_leaves:,} {'leaf' if n_leaves == 1 else 'leaves'}"
    print(
        f"Target   {quoted(training.target)}: {training.task}{classes * bool(training.n_classes)}"
    )
    print(
        f"Table    {counted(X.num_rows, 'row')}, {counted(X.num_columns, 'column')} "
        f"({len(training.categories):,} categorical)"
    )
    print(
        f"Model    {recipe.algorithm}: {'' if single else counted(len(trees), 'tree') + ', '}"
        f"{size}, depth {max(tree.max_depth for tree in trees)}, trained on {model.device_}"
    )
    if single:
        print(f"Pruning  {_pruning(recipe)}")
    if trial:
        print(f"\nHeld-out scores on {counted(trial.n_rows, 'row')} {trial.origin}")
        print_table(["", "model", "constant guess"], trial.scores)
        if trial.n_rows < _FEW_ROWS:
            print("With so few rows, these scores say little.")
    importances = model.feature_importances_
    top = [c for c in np.argsort(-importances, kind="stable")[:_MOST_COLUMNS] if importances[c] > 0]
    if top:
        print()
        shares = [(quoted(X.column_names[c]), f"{importances[c]:.1%}") for c in top]
        print_table(["Important columns", "share"], shares)
    if single and n_leaves <= _SHOWN_LEAVES:
        print(f"\n{model.to_text()}")
