"""The values of --algorithm, --prune and --loss, the estimators, and which flags go with which."""

from enum import StrEnum
from typing import Any

from sklearn.base import BaseEstimator

import gputree
from gputree.cli.boosting import MAX_ROUNDS
from gputree.cli.messages import flag_name

MAX_TREES = 10_000


class Algorithm(StrEnum):
    """The values of --algorithm."""

    cart = "cart"
    id3 = "id3"
    c45 = "c45"
    forest = "forest"
    boosting = "boosting"

    @property
    def is_one_tree(self) -> bool:
        return self not in (Algorithm.forest, Algorithm.boosting)


class Loss(StrEnum):
    """The values of --loss."""

    squared_error = "squared_error"
    absolute_error = "absolute_error"
    poisson = "poisson"
    gamma = "gamma"


class Prune(StrEnum):
    """The values of --prune. All but `none` are names that `pruning=` takes."""

    none = "none"
    cost_complexity = "cost_complexity"
    error_based = "error_based"
    pessimistic = "pessimistic"
    reduced_error = "reduced_error"
    pre_validation = "pre_validation"
    entropy_loss = "entropy_loss"


CLASSIFIERS: dict[Algorithm, type[BaseEstimator]] = {
    Algorithm.cart: gputree.DecisionTreeClassifier,
    Algorithm.id3: gputree.ID3Classifier,
    Algorithm.c45: gputree.C45Classifier,
    Algorithm.forest: gputree.RandomForestClassifier,
    Algorithm.boosting: gputree.HistGradientBoostingClassifier,
}
REGRESSORS: dict[Algorithm, type[BaseEstimator]] = {
    Algorithm.cart: gputree.DecisionTreeRegressor,
    Algorithm.forest: gputree.RandomForestRegressor,
    Algorithm.boosting: gputree.HistGradientBoostingRegressor,
}
_DEFAULT_PRUNING = {Algorithm.cart: Prune.cost_complexity, Algorithm.c45: Prune.error_based}


def choose_pruning(algorithm: Algorithm, prune: Prune | None, ccp_alpha: float | None) -> Prune:
    """Return the method that --prune names, or the algorithm's default."""
    names_a_method = prune not in (None, Prune.none)
    if names_a_method and not algorithm.is_one_tree:
        model = "forest" if algorithm == Algorithm.forest else "booster"
        raise ValueError(f"A {model} is not pruned. Limit it by --max-depth or --min-samples-leaf.")
    if ccp_alpha is not None:
        if names_a_method:
            raise ValueError("--ccp-alpha prunes by itself. Pass it or --prune, not both.")
        return Prune.none
    return prune or _DEFAULT_PRUNING.get(algorithm, Prune.none)


def given_parameters(algorithm: Algorithm, parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the `parameters` that are not None. Raise for one that the algorithm lacks."""
    given = {name: value for name, value in parameters.items() if value is not None}
    n_trees = given.get("n_estimators", 1)
    if algorithm == Algorithm.boosting:
        given["max_iter"] = given.pop("n_estimators", MAX_ROUNDS)
    accepted = CLASSIFIERS[algorithm]().get_params()
    if algorithm in REGRESSORS:
        accepted |= REGRESSORS[algorithm]().get_params()
    for name in given:
        if name not in accepted:
            advice = " Use --algorithm forest." if name == "keep_targets" else ""
            raise ValueError(
                f"{flag_name(name)} does not apply to --algorithm {algorithm}.{advice}"
            )
    if not 1 <= n_trees <= MAX_TREES:
        raise ValueError(f"--trees must be from 1 to {MAX_TREES:,}, not {n_trees:,}.")
    return given
