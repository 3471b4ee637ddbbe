"""From `fit`'s flags to an estimator."""

import sys
import warnings
from enum import StrEnum
from typing import Any, NamedTuple

import gputree
from gputree.cli.splitting import Splitting
from gputree.cli.training_rows import Rows, Training
from gputree.files.sheet import listed
from gputree.pruning import CostComplexity

MAX_TREES = 10_000
#: Nodes times classes, were every tree to grow as large as its limits allow: 32 GB of shares.
MAX_MODEL_SIZE = 4_000_000_000
#: With fewer rows, none can be spared to judge a split.
_LEAST_TO_PRUNE = 3
#: With fewer rows the Brier score chooses the size, since a few sure errors swamp the log-loss:
#: held-out accuracy rose from 91% to 95% on iris, and from 55% to 62% on glass. On 327,000
#: flights the log-loss chose better.
_LEAST_FOR_LOG_LOSS = 5_000


class Algorithm(StrEnum):
    cart = "cart"
    id3 = "id3"
    c45 = "c45"
    forest = "forest"


class Prune(StrEnum):
    none = "none"
    cost_complexity = "cost_complexity"
    error_based = "error_based"
    pessimistic = "pessimistic"
    reduced_error = "reduced_error"
    pre_validation = "pre_validation"
    entropy_loss = "entropy_loss"


_USUAL_PRUNING = {Algorithm.cart: Prune.cost_complexity, Algorithm.c45: Prune.error_based}
#: Each algorithm's classifier, and its regressor if it has one.
_ESTIMATORS = {
    Algorithm.cart: ("DecisionTreeClassifier", "DecisionTreeRegressor"),
    Algorithm.id3: ("ID3Classifier",),
    Algorithm.c45: ("C45Classifier",),
    Algorithm.forest: ("RandomForestClassifier", "RandomForestRegressor"),
}


def only_classifies(algorithm: Algorithm) -> bool:
    return len(_ESTIMATORS[algorithm]) == 1


def pruning_for(algorithm: Algorithm, prune: Prune | None, ccp_alpha: float | None) -> Prune:
    if prune not in (None, Prune.none) and algorithm == Algorithm.forest:
        raise ValueError("A forest is not pruned. Limit it by --max-depth or --min-samples-leaf.")
    if ccp_alpha is not None:
        if prune not in (None, Prune.none):
            raise ValueError("--ccp-alpha prunes by itself. Pass it or --prune, not both.")
        return Prune.none
    return prune or _USUAL_PRUNING.get(algorithm, Prune.none)


def parameters_for(algorithm: Algorithm, flags: dict[str, Any]) -> dict[str, Any]:
    """Return the flags that were given, all of which the algorithm must have."""
    given = {name: value for name, value in flags.items() if value is not None}
    known = getattr(gputree, _ESTIMATORS[algorithm][0])().get_params()
    if unknown := [name for name in given if name not in known]:
        flag = "trees" if unknown[0] == "n_estimators" else unknown[0].replace("_", "-")
        raise ValueError(f"--{flag} does not apply to --algorithm {algorithm}.")
    if not 1 <= (n_trees := given.get("n_estimators", 1)) <= MAX_TREES:
        raise ValueError(f"--trees must be from 1 to {MAX_TREES:,}, not {n_trees:,}.")
    return given


class Recipe(NamedTuple):
    algorithm: Algorithm
    prune: Prune
    parameters: dict[str, Any]
    splitting: Splitting
    training: Training

    def estimator(self) -> Any:
        model = getattr(gputree, _ESTIMATORS[self.algorithm][not self.training.n_classes])()
        if "class_weight" in self.parameters and not self.training.n_classes:
            raise ValueError("--class-weight does not apply to regression.")
        if self.algorithm != Algorithm.id3:
            model.set_params(categorical_features=self.training.categories)
        return model.set_params(random_state=self.splitting.seed, **self.parameters)

    def check(self) -> None:
        """Refuse a model that could outgrow the limit, and warn of numbers taken as levels."""
        X, categories = self.training.rows.X, set(self.training.categories)
        ordered = [name for name in X.column_names if name not in categories]
        if self.algorithm == Algorithm.id3 and ordered:
            warnings.warn(
                f"id3 gives a branch to each value of {listed(ordered)}. To cut them at "
                "thresholds, use --algorithm c45 or cart.",
                stacklevel=2,
            )
        given, n_rows = self.estimator().get_params(), len(self.training.rows.y)
        least = given["min_samples_leaf"]
        least = 1 if isinstance(least, str) else least  # The estimator will refuse it.
        leaves = min(n_rows / max(least * n_rows if least < 1 else least, 1), n_rows)
        leaves = min(leaves, given["max_leaf_nodes"] or leaves)
        if given["max_depth"] and not only_classifies(self.algorithm):
            leaves = min(leaves, 2 ** min(given["max_depth"], 64))
        size = 2 * leaves * max(self.training.n_classes, 1) * given.get("n_estimators", 1)
        if size > MAX_MODEL_SIZE:
            raise ValueError(
                f"The model could grow to {size:,.0f} values (nodes times classes), but the limit "
                f"is {MAX_MODEL_SIZE:,}. Raise --min-samples-leaf, or set --max-leaf-nodes."
            )

    def pruning(self, rows: Rows) -> Prune:
        return self.prune if len(rows.y) >= _LEAST_TO_PRUNE else Prune.none

    def fit(self, rows: Rows) -> Any:
        model, prune = self.estimator(), self.pruning(rows)
        if prune == Prune.cost_complexity:
            few = len(self.training.rows.y) < _LEAST_FOR_LOG_LOSS
            scoring = "neg_brier_score" if few and self.training.n_classes else None
            model.set_params(pruning=CostComplexity(self.splitting.folds(rows.y), scoring=scoring))
        elif self.algorithm != Algorithm.forest:
            model.set_params(pruning=None if prune == Prune.none else prune.value)
        model.set_params(verbose=int(sys.stderr.isatty())).fit(rows.table, rows.y)
        return model.set_params(verbose=0)
