"""The fits on which a card must agree with the CPU."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, clone

from bench.gpu.settings import Size
from bench.gpu.steps import CheckFailed
from bench.synthetic import N_INFORMATIVE, noisy_rule, with_missing
from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    ID3Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from gputree.pruning import CostComplexity

#: Returns a host array as the estimator is to get it: as it is, or as some library's device array.
Placement = Callable[[np.ndarray], object]

#: Times this, a normal float32 is subnormal, which a card's arithmetic takes for zero.
_SUBNORMAL_SCALE = np.float32(1e-41)
#: A time in nanoseconds. Neighbouring int64s of this size are one and the same float64.
_TIMESTAMP = 1_700_000_000_000_000_000
#: A fit refuses a `memory_limit` that leaves no room to work, however small its table is.
_LEAST_MEMORY_LIMIT = 2_000_000
#: A table of this many rows is streamed under this limit, at every size of the other tables.
_STREAMED_ROWS = 4000
_STREAMED_MEMORY_LIMIT = 300_000


def on_host(array: np.ndarray) -> np.ndarray:
    return array


def on_card(array: np.ndarray) -> object:
    import cupy as cp

    return cp.asarray(array)


class Fingerprint(NamedTuple):
    """SHA-256 digests of the bytes that a fit gives, which are cheap to keep and to compare."""

    trees: str
    leaves: str  #: of `apply` on the training rows
    predictions: str  #: of `predict_proba`, or of a regressor's `predict`


class Case(NamedTuple):
    """An estimator and its training rows."""

    name: str
    estimator: BaseEstimator
    X: np.ndarray | csr_array
    y: np.ndarray
    weights: np.ndarray | None = None

    def new_model(self, device: str, **parameters: object) -> BaseEstimator:
        """Return an unfitted copy of the estimator, with these parameters changed."""
        return clone(self.estimator).set_params(device=device, **parameters)

    def fingerprint(self, device: str, place: Placement = on_host) -> Fingerprint:
        """Fit and predict on `device`, from inputs that `place` has put where it likes."""
        weights = None if self.weights is None else place(self.weights)
        y = place(self.y)
        X = self.X if issparse(self.X) else place(self.X)  # A sparse table is always on the host.
        model = self.new_model(device).fit(X, y, weights)
        if device == "cuda" and model.device_ != "cuda":
            raise CheckFailed(f"it was fitted on {model.device_}, so the card was not tested")

        has_leaves = hasattr(model, "apply")  # As in scikit-learn, Newton's boosters have not.
        predict = getattr(model, "predict_proba", model.predict)
        return Fingerprint(
            trees=_digest(b"".join(tree.tobytes() for tree in model._fitted().trees)),
            leaves=_digest(_to_host(model.apply(X)).tobytes() if has_leaves else b""),
            predictions=_digest(_to_host(predict(X)).tobytes()),
        )


def timed_case(size: Size) -> Case:
    """Return the usual benchmark: a classification tree on normal columns and two classes."""
    X, score = noisy_rule(size.n_rows, size.n_columns)
    tree = DecisionTreeClassifier(max_depth=size.max_depth)
    return Case("the timed table", tree, X, (score > 0).astype(np.int32))


def all_cases(size: Size) -> list[Case]:
    """Return fits of every kind. Between them they reach every kernel, which the check verifies."""
    tables = _Tables(size)
    return [
        *_numeric_cases(tables, size.max_depth),
        *_categorical_cases(tables, size.max_depth),
        *_option_cases(tables, size.max_depth),
        *_pruning_cases(tables, size.max_depth),
        *_forest_cases(tables, size.max_depth),
        *_boosting_cases(tables, size.max_depth),
    ]


class _Tables:
    """The columns, targets and weights that the cases choose from, all for the same rows."""

    def __init__(self, size: Size) -> None:
        n_rows = size.n_rows
        random = np.random.default_rng(n_rows)
        self.plain, self.score = noisy_rule(n_rows, size.n_columns, seed=1)
        self.missing = with_missing(self.plain, random)
        self.subnormal = self.plain * _SUBNORMAL_SCALE
        self.timestamps = (self.plain.astype(np.float64) * 50).astype(np.int64) + _TIMESTAMP

        X, score = noisy_rule(_STREAMED_ROWS, N_INFORMATIVE, seed=n_rows)
        self.streamed = X.astype(np.float64), (score > 0).astype(np.int64)

        # Rounding makes levels of a column, and the more of them the wider the column is spread.
        leading = self.missing[:, :N_INFORMATIVE]
        widest_spread = min(n_rows / 50, 3000)
        self.levels = np.round(leading * np.float32([1, 1, 3, 1, 1, 1, widest_spread, 1]))
        self.categorical = [0, 2, 4, 6]
        self.mixed = leading.copy()
        self.mixed[:, self.categorical] = self.levels[:, self.categorical]

        self.weights = random.lognormal(0, 2, n_rows)
        self.counts = random.integers(0, 4, n_rows)
        self.counts[0] = 1  # So that even two rows have some weight.

        ranks = np.argsort(np.argsort(self.score))
        self.two_classes = ranks * 2 // n_rows
        self.seven_classes = ranks * 7 // n_rows
        self.sixty_classes = ranks * 60 // n_rows


def _numeric_cases(tables: _Tables, depth: int | None) -> list[Case]:
    classifier = partial(DecisionTreeClassifier, max_depth=depth)
    regressor = partial(DecisionTreeRegressor, max_depth=depth)
    # Too little for a large table, which is then streamed, but enough for its targets.
    little_memory = max(tables.plain.nbytes // 2, _LEAST_MEMORY_LIMIT)
    return [
        Case("two classes", classifier(), tables.plain, tables.two_classes),
        Case(
            "entropy, missing values, 7 classes",
            classifier(criterion="entropy"),
            tables.missing,
            tables.seven_classes,
        ),
        Case(
            "weights, float64, Fortran order",
            classifier(),
            np.asfortranarray(tables.missing, np.float64),
            tables.two_classes,
            tables.weights,
        ),
        Case(
            "entropy, counts, ties",
            classifier(criterion="entropy"),
            np.round(tables.plain),
            tables.seven_classes,
            tables.counts,
        ),
        Case(
            "60 classes, subnormal values",
            classifier(max_depth=_at_most(depth, 6)),
            tables.subnormal,
            tables.sixty_classes,
        ),
        Case("binned, missing values", classifier(max_bins=63), tables.missing, tables.two_classes),
        Case(
            "drawn columns, int64",
            classifier(max_features=2, random_state=0),
            tables.timestamps,
            tables.two_classes,
        ),
        Case(
            "best first, little memory",
            classifier(max_leaf_nodes=40, memory_limit=little_memory),
            tables.plain,
            tables.two_classes,
        ),
        Case(
            "streamed",
            classifier(max_depth=2, memory_limit=_STREAMED_MEMORY_LIMIT),
            *tables.streamed,
        ),
        Case("regression, long tail", regressor(), tables.plain, np.exp(2.0 * tables.score)),
        Case(
            "regression, weights, missing values",
            regressor(min_samples_leaf=3),
            tables.missing,
            tables.score,
            tables.weights,
        ),
    ]


def _categorical_cases(tables: _Tables, depth: int | None) -> list[Case]:
    cart_parameters = {"max_depth": depth, "categorical_features": tables.categorical}
    # C4.5 copies a row with a missing value to every branch, so its entries multiply with depth.
    shallow = _at_most(depth, 4)
    few_levels = tables.levels[:, :6]
    return [
        Case(
            "subsets, two classes",
            DecisionTreeClassifier(**cart_parameters),
            tables.mixed,
            tables.two_classes,
        ),
        Case(
            "subsets, 7 classes, weights",
            DecisionTreeClassifier(criterion="entropy", **cart_parameters),
            tables.mixed,
            tables.seven_classes,
            tables.weights,
        ),
        Case(
            "subsets, regression",
            DecisionTreeRegressor(**cart_parameters),
            tables.mixed,
            tables.score,
        ),
        Case(
            "ID3",
            ID3Classifier(max_depth=shallow, criterion="gain_ratio"),
            few_levels,
            tables.seven_classes,
        ),
        Case(
            "ID3, Gini, weights",
            ID3Classifier(max_depth=shallow, criterion="gini"),
            few_levels,
            tables.two_classes,
            tables.weights,
        ),
        Case(
            "C4.5, missing values",
            C45Classifier(max_depth=shallow, categorical_features=[0, 2, 4]),
            tables.mixed,
            tables.two_classes,
        ),
        Case(
            "C4.5, counts",
            C45Classifier(max_depth=depth),
            tables.timestamps[:, :N_INFORMATIVE],
            tables.seven_classes,
        ),
    ]


def _option_cases(tables: _Tables, depth: int | None) -> list[Case]:
    regressor = partial(DecisionTreeRegressor, max_depth=depth)
    directions = np.zeros(N_INFORMATIVE, np.int64)
    directions[[4, 7]] = 1, -1
    narrow = tables.missing[:, :N_INFORMATIVE]
    mostly_zeros = csr_array(np.where(np.abs(tables.plain) > 1.5, tables.missing, 0))
    return [
        Case(
            "Poisson deviance, monotonic columns",
            regressor(criterion="poisson", monotonic_cst=directions),
            narrow,
            tables.counts * np.exp(tables.score / 4),
        ),
        Case(
            "two outputs, subsets",
            regressor(categorical_features=tables.categorical),
            tables.mixed,
            np.column_stack([tables.score, tables.weights]),
        ),
        Case(
            "absolute error, subsets, weights",
            regressor(
                criterion="absolute_error",
                categorical_features=tables.categorical,
                max_depth=_at_most(depth, 4),
            ),
            tables.mixed,
            tables.score,
            tables.weights,
        ),
        Case(
            "sparse, 7 classes",
            DecisionTreeClassifier(max_depth=_at_most(depth, 12)),
            mostly_zeros,
            tables.seven_classes,
        ),
    ]


def _pruning_cases(tables: _Tables, depth: int | None) -> list[Case]:
    classifier = partial(DecisionTreeClassifier, max_depth=depth)
    return [
        Case(
            "subtree raising",
            classifier(pruning="error_based", categorical_features=tables.categorical),
            tables.mixed,
            tables.two_classes,
        ),
        Case(
            "reduced error",
            classifier(pruning="reduced_error"),
            tables.missing,
            tables.seven_classes,
            tables.weights,
        ),
        Case(
            "cost complexity",
            DecisionTreeRegressor(max_depth=depth, pruning=CostComplexity(cv=2)),
            tables.plain,
            tables.score,
        ),
    ]


def _forest_cases(tables: _Tables, depth: int | None) -> list[Case]:
    parameters = {"n_estimators": 2, "max_depth": depth, "random_state": 0}
    return [
        Case(
            "random forest, missing values, 7 classes",
            RandomForestClassifier(**parameters),
            tables.missing,
            tables.seven_classes,
        ),
        Case(
            "random forest, weights",
            RandomForestRegressor(categorical_features=tables.categorical, **parameters),
            tables.mixed,
            tables.score,
            tables.weights,
        ),
        Case(
            "extra trees, subnormal values",
            ExtraTreesClassifier(**parameters),
            tables.subnormal,
            tables.seven_classes,
        ),
        Case(
            "extra trees, missing values",
            ExtraTreesRegressor(max_features=3, **parameters),
            tables.missing,
            tables.score,
        ),
        Case(
            "extra trees, int64",
            ExtraTreesClassifier(bootstrap=True, **parameters),
            tables.timestamps,
            tables.two_classes,
        ),
    ]


def _boosting_cases(tables: _Tables, depth: int | None) -> list[Case]:
    parameters = {"max_depth": _at_most(depth, 6), "learning_rate": 0.5, "random_state": 0}
    newton = partial(HistGradientBoostingClassifier, max_iter=2, min_samples_leaf=1, **parameters)
    directions = np.zeros(N_INFORMATIVE, np.int64)
    directions[[4, 7]] = 1, -1
    return [
        Case(
            "boosting, exact, monotonic columns",
            newton(max_bins=None, max_leaf_nodes=7, l2_regularization=1, monotonic_cst=directions),
            tables.missing[:, :N_INFORMATIVE],
            tables.two_classes,
            tables.weights,
        ),
        Case(
            "boosting, binned, 3 classes",
            newton(max_iter=1, max_bins=63),
            tables.plain,
            tables.seven_classes // 3,
        ),
        Case(
            "Friedman's boosting, Huber's loss, subsets",
            GradientBoostingRegressor(
                loss="huber",
                n_estimators=2,
                subsample=0.7,
                categorical_features=tables.categorical,
                **parameters,
            ),
            tables.mixed,
            tables.score,
        ),
    ]


def _at_most(depth: int | None, limit: int) -> int:
    return limit if depth is None else min(depth, limit)


def _to_host(array: object) -> np.ndarray:
    """An estimator answers with a CuPy array if X is on a card, whatever library made X."""
    return array if isinstance(array, np.ndarray) else array.get()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
