"""`regularize_categories`: subsets of many levels compete less what noise would gain."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from gputree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier
from gputree.grow.level_charge import MAX_FREE_LEVELS
from tests.seeds import seeds


def table(seed, n_rows, n_levels, level_effect):
    """Return a number and a category, and a target that depends on both."""
    random = np.random.default_rng(seed)
    levels = random.integers(n_levels, size=n_rows)
    X = pd.DataFrame({"number": random.normal(size=n_rows), "level": pd.Categorical(levels)})
    effects = level_effect * (random.normal(size=n_levels) + np.arange(n_levels) // 15 % 2)
    return X, 0.7 * X["number"].to_numpy() + effects[levels] + random.normal(size=n_rows)


def best_gain(values, y):
    """Return the largest share of the squared error that a cut of `values` removes."""

    def loss(part):
        return ((part - part.mean()) ** 2).sum() if len(part) else 0

    cuts = np.unique(values)[:-1]
    least = min((loss(y[values <= cut]) + loss(y[values > cut]) for cut in cuts), default=np.inf)
    return 1 - least / loss(y)


@pytest.mark.parametrize("seed", seeds(range(4), quick=[0]))
def test_each_split_is_the_best_after_the_charge(device, seed):
    X, y = table(seed, 500, 60, level_effect=1)
    model = DecisionTreeRegressor(max_depth=6, device=device).fit(X, y)
    tree = model.tree_
    passes = model.decision_path(X).toarray().astype(bool)
    losses = tree.impurity * tree.n_node_samples
    root_fall = losses[0] - losses[tree.children(0)].sum()
    winners = set()
    for node in np.flatnonzero(tree.is_split):
        rows = X[passes[:, node]]
        targets = y[passes[:, node]]
        levels = rows["level"].to_numpy()
        level_means = pd.Series(targets).groupby(levels).transform("mean").to_numpy()
        n_levels = len(set(levels))
        # A number, the levels in order, and any subset.
        gains = [best_gain(values, targets) for values in (rows["number"], levels, level_means)]
        variance = 2 * (n_levels - 1) * (len(rows) - n_levels + 1) / (len(rows) + 1)
        margin = 8 * variance**0.5 * (n_levels / len(rows)) ** 3
        shares = np.array([0, min(n_levels - 2, n_levels.bit_length() // 2), n_levels - 2 + margin])
        winner = np.argmax(np.round(gains - shares / (len(rows) - 1), 9))
        winners.add((winner, winner == np.argmax(gains)))

        assert tree.feature[node] == min(winner, 1)
        fall = losses[node] - losses[tree.children(node)].sum()
        assert fall / losses[node] == pytest.approx(gains[winner])
        assert tree.decrease[node] / tree.decrease[0] == pytest.approx(fall / root_fall)
    assert {(0, False), (1, False), (2, True)} <= winners


MODELS = {
    "gini": (DecisionTreeClassifier(), 2),
    "entropy": (DecisionTreeClassifier(criterion="entropy", class_weight="balanced"), 3),
    "best first": (DecisionTreeRegressor(max_leaf_nodes=30), 0),
    "medians": (DecisionTreeRegressor(criterion="absolute_error", max_depth=4), 0),
    "weighted forest": (RandomForestClassifier(2, class_weight="balanced", random_state=0), 2),
    "forest": (RandomForestClassifier(2, random_state=0), 2),
}


def trees_of(model):
    return [member.tree_.tobytes() for member in getattr(model, "estimators_", [model])]


@pytest.mark.parametrize("case", MODELS)
def test_every_device_gives_the_same_bytes(device, case):
    model, n_classes = MODELS[case]
    X, y = table(1, 500, 80, level_effect=0.8)
    if n_classes:
        y = np.digitize(y, [0, 2][: n_classes - 1])
    textbook = trees_of(model.set_params(regularize_categories=False, device="numpy").fit(X, y))
    expected = trees_of(model.set_params(regularize_categories=True).fit(X, y))
    assert expected != textbook
    assert trees_of(model.set_params(device=device).fit(X, y)) == expected


@pytest.mark.parametrize(("n_levels", "is_same"), [(MAX_FREE_LEVELS, True), (33, False)])
def test_categories_of_up_to_32_levels_are_not_charged(n_levels, is_same):
    X, y = table(2, 400, n_levels, level_effect=0)
    textbook = DecisionTreeRegressor(regularize_categories=False).fit(X, y)
    assert (trees_of(DecisionTreeRegressor().fit(X, y)) == trees_of(textbook)) == is_same


@pytest.mark.parametrize("n_levels", [50, 500, 5000])
def test_noise_of_many_levels_costs_a_limited_tree_nothing(n_levels):
    X, y = table(3, 8000, n_levels, level_effect=0)
    y = y > 0

    def held_out_auc(columns, **parameters):
        model = DecisionTreeClassifier(max_depth=3, **parameters).fit(X[columns][::2], y[::2])
        return roc_auc_score(y[1::2], model.predict_proba(X[columns][1::2])[:, 1])

    without = held_out_auc(["number"])
    assert held_out_auc(["number", "level"]) > without - 0.005
    assert held_out_auc(["number", "level"], regularize_categories=False) < without - 0.005


def test_levels_that_hardly_repeat_never_win_a_large_gain_by_chance():
    """One such split, deep in a tree, would outlast the real ones in cost-complexity pruning."""
    X, y = table(4, 20_000, 3000, level_effect=0)
    tree = DecisionTreeClassifier(min_samples_leaf=5).fit(X, y > 0).tree_
    losses = tree.impurity * tree.n_node_samples
    splits = np.flatnonzero(tree.feature == 1)
    left = losses[tree.children_left[splits]] + losses[tree.children_right[splits]]
    assert (losses[splits] - left).max() < 10  # Without the margin, it is over 100.


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_with_many_classes_levels_that_tell_the_class_win_and_noise_does_not(criterion):
    random = np.random.default_rng(0)
    levels = random.integers(300, size=3600)
    y = random.integers(20, size=300)[levels]
    weak = y + 30 * random.normal(size=len(y))
    tree = DecisionTreeClassifier(criterion=criterion, max_depth=1, categorical_features=[1])
    assert tree.fit(np.c_[weak, levels], y).tree_.impurity.min() < 0.5
    for n_levels in (50, 500, 5000):
        noise = random.integers(n_levels, size=len(y))
        assert tree.fit(np.c_[y + 8 * random.normal(size=len(y)), noise], y).tree_.feature[0] == 0


def test_the_parameter_must_be_a_flag():
    with pytest.raises(ValueError, match="regularize_categories"):
        DecisionTreeRegressor(regularize_categories="no").fit([[0], [1]], [0, 1])
