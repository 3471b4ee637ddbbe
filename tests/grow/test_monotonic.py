"""Monotonic columns."""

import numpy as np
import pandas as pd
import pytest
import sklearn.tree

from gputree import (
    DecisionTreeRegressor,
)
from tests.conftest import emulated
from tests.grow.definitions import assert_every_split_is_best, estimator_for, threshold_splits
from tests.seeds import seeds


@pytest.mark.usefixtures("each_path")
@pytest.mark.parametrize("seed", seeds(range(4), quick=[0]))
@pytest.mark.parametrize("criterion", ["gini", "squared_error", "poisson", "absolute_error"])
def test_every_split_is_the_best_that_keeps_the_directions(device, criterion, seed):
    emulated.seed = seed
    random = np.random.default_rng(seed)
    X = random.random((60, 3)).round(2)
    y = np.sin(9 * X[:, 0]) + 2 * X[:, 0] - X[:, 1] + random.random(60) + 2
    if criterion == "gini":
        y = (y > 3) * 1
    X[random.random(X.shape) < 0.05] = np.nan
    weights = random.random(60) if seed % 2 else None
    model = estimator_for(criterion)(criterion=criterion, monotonic_cst=[1, -1, 0], max_depth=5)
    expected = model.set_params(device="numpy").fit(X, y, weights).tree_.tobytes()
    model.set_params(device=device).fit(X, y, weights)
    assert_every_split_is_best(model, model.decision_path(X), X, y, weights, threshold_splits)
    assert model.tree_.tobytes() == expected


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("criterion", ["gini", "squared_error", "poisson", "absolute_error"])
def test_predictions_are_monotonic(criterion, splitter):
    random = np.random.default_rng(0)
    X = random.random((500, 3))
    y = np.sin(9 * X[:, 0]) + 2 * X[:, 0] - X[:, 1] + random.random(500) + 2
    if criterion == "gini":
        y = y > 3
    points = random.random((300, 3))
    X[random.random(X.shape) < 0.05] = np.nan
    model = estimator_for(criterion)(
        criterion=criterion, splitter=splitter, monotonic_cst=[1, -1, 0], random_state=0
    )
    model.fit(X, y)

    def predict(rows):
        return model.predict_proba(rows)[:, 1] if criterion == "gini" else model.predict(rows)

    for step in ([0.1, 0, 0], [0, -0.1, 0]):
        rise = predict(points + step) - predict(points)
        assert rise.min() >= 0
        assert rise.max() > 0


def test_a_monotonic_tree_is_scikit_learns():
    random = np.random.default_rng(2)
    X = random.integers(0, 999, (2000, 3)).astype(np.float32)
    y = np.sin(X[:, 0] / 99) + X[:, 1] / 500 + random.random(2000)
    frame = pd.DataFrame(X, columns=list("abc"))
    ours = DecisionTreeRegressor(monotonic_cst={"a": 1, "b": 1}, min_samples_leaf=30)
    theirs = sklearn.tree.DecisionTreeRegressor(monotonic_cst=[1, 1, 0], min_samples_leaf=30)
    np.testing.assert_allclose(ours.fit(frame, y).predict(frame), theirs.fit(X, y).predict(X))


def test_missing_values_alone_on_the_left_do_not_hide_the_best_cut(device, each_path):
    """They would part the targets best, but on the right, where a split puts them, out of order."""
    ranks = np.arange(200.0)
    X = np.column_stack([ranks < 100, np.where((ranks >= 100) & (ranks < 120), np.nan, ranks)])
    y = np.where(ranks < 100, 100.0, 0.0) - 10 * np.isnan(X[:, 1])
    X[ranks < 100, 1] = np.where(ranks[:100] % 2, ranks[:100], 500 + ranks[:100])
    tree = DecisionTreeRegressor(max_depth=2, monotonic_cst=[0, 1], device=device).fit(X, y)
    assert tree.tree_.n_node_samples.tolist() == [200, 100, 21, 79, 100]
