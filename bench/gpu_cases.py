"""The fits on which a card must agree with the CPU."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bench.tables import noisy_rule
from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    ID3Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from gputree.backends.arrays import to_host
from gputree.pruning import CostComplexity


class Case(NamedTuple):
    name: str
    estimator: Callable[..., Any]
    parameters: dict[str, Any]
    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None

    def result(self, device: str, place: Callable[[Any], Any] = lambda array: array) -> bytes:
        """Return the trees and their answers. `place` may put the inputs on the card."""
        X, y, weights = (a if a is None else place(a) for a in (self.X, self.y, self.weights))
        model = self.estimator(**self.parameters, device=device).fit(X, y, weights)
        answers = model.apply(X), getattr(model, "predict_proba", model.predict)(X)
        trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
        return b"".join(part.tobytes() for part in (*trees, *map(to_host, answers)))


def plain_case(n_rows: int, n_cols: int, **parameters: Any) -> Case:
    X, score = noisy_rule(n_rows, n_cols)
    return Case("two classes", DecisionTreeClassifier, parameters, X, (score > 0).astype(np.int32))


def cases(n_rows: int, n_cols: int, depth: int | None) -> Iterator[Case]:
    """Between them, these reach every kernel, which `gpu_check` verifies."""
    random = np.random.default_rng(n_rows)
    X, score = noisy_rule(n_rows, n_cols, seed=1)
    gaps = np.where(random.random(X.shape, np.float32) < 0.2, np.nan, X)
    tiny = X * np.float32(1e-41)  # Subnormal, which a card's arithmetic takes for zero.
    stamps = (X.astype(np.float64) * 50).astype(np.int64) + 1_700_000_000_000_000_000
    weights, counts = random.lognormal(0, 2, n_rows), random.integers(0, 4, n_rows)
    counts[0] = 1
    rank = np.argsort(np.argsort(score))
    two, seven, many = (rank * k // n_rows for k in (2, 7, 60))

    def classes(name: str, *data: Any, **more: Any) -> Case:
        return Case(name, DecisionTreeClassifier, {"max_depth": depth, **more}, *data)

    def numbers(name: str, *data: Any, **more: Any) -> Case:
        return Case(name, DecisionTreeRegressor, {"max_depth": depth, **more}, *data)

    def forest(name: str, estimator: Callable[..., Any], *data: Any, **more: Any) -> Case:
        given = {"n_estimators": 2, "max_depth": depth, "random_state": 0}
        return Case(name, estimator, given | more, *data)

    yield classes("two classes", X, two)
    yield classes("entropy, gaps, 7 classes", gaps, seven, criterion="entropy")
    yield classes("weights, float64, by column", np.asfortranarray(gaps, np.float64), two, weights)
    yield classes("entropy, counts, ties", np.round(X), seven, counts, criterion="entropy")
    yield classes("60 classes, subnormal values", tiny, many, max_depth=min(depth or 6, 6))
    yield classes("binned, gaps", gaps, two, max_bins=63)
    yield classes("drawn columns, int64", stamps, two, max_features=2, random_state=0)
    yield classes("best first, little memory", X, two, max_leaf_nodes=40, memory_limit="2MB")
    yield numbers("regression, long tail", X, np.exp(2.0 * score))
    yield numbers("regression, weights, gaps", gaps, score, weights, min_samples_leaf=3)

    named = {"categorical_features": [0, 2, 4, 6]}
    levels = np.round(gaps[:, :8] * np.float32([1, 1, 3, 1, 1, 1, min(n_rows / 50, 3000), 1]))
    mixed = np.where(np.arange(8) % 2, gaps[:, :8], levels)
    shallow = {"max_depth": min(depth or 4, 4)}  # C4.5's parts of rows multiply at every depth.
    yield classes("subsets, two classes", mixed, two, **named)
    yield classes(
        "subsets, 7 classes, weights", mixed, seven, weights, criterion="entropy", **named
    )
    yield numbers("subsets, regression", mixed, score, **named)
    yield Case("ID3", ID3Classifier, {**shallow, "criterion": "gain_ratio"}, levels[:, :6], seven)
    yield Case(
        "ID3, Gini, weights",
        ID3Classifier,
        {**shallow, "criterion": "gini"},
        levels[:, :6],
        two,
        weights,
    )
    yield Case(
        "C4.5, gaps", C45Classifier, {**shallow, "categorical_features": [0, 2, 4]}, mixed, two
    )
    yield Case("C4.5, counts", C45Classifier, {"max_depth": depth}, stamps[:, :8], seven)
    yield classes("raising", mixed, two, pruning="error_based", **named)
    yield classes("reduced error", gaps, seven, weights, pruning="reduced_error")
    yield numbers("cost complexity", X, score, pruning=CostComplexity(cv=2))

    yield forest("random forest, gaps, 7 classes", RandomForestClassifier, gaps, seven)
    yield forest("random forest, weights", RandomForestRegressor, mixed, score, weights, **named)
    yield forest("extra trees, subnormal values", ExtraTreesClassifier, tiny, seven)
    yield forest("extra trees, gaps", ExtraTreesRegressor, gaps, score, max_features=3)
    yield forest("extra trees, int64", ExtraTreesClassifier, stamps, two, bootstrap=True)
