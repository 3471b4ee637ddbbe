"""Hard weights: scaled, zero, whole and tiny ones."""

import numpy as np
import pytest

from gputree import DecisionTreeClassifier
from tests.problems import random_problem


def splits(model):
    return model.tree_.feature.tolist(), model.tree_.threshold.tolist()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("factor", [1e-20, 1.1, 1e200])
def test_scaling_weights_keeps_the_splits(device, seed, factor):
    problem = random_problem(seed, 100)
    weights = np.ones(100) if problem.weights is None else problem.weights
    plain = problem.fit(device=device)
    scaled = problem._replace(weights=weights * factor).fit(device=device)
    assert splits(scaled) == splits(plain)
    total_weight = scaled.tree_.weighted_n_node_samples[0]
    assert total_weight == pytest.approx(weights.sum() * factor, rel=1e-12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("max_bins", [None, 4])
def test_a_row_of_weight_zero_is_as_if_absent(device, seed, max_bins):
    problem = random_problem(seed, 120)
    problem.parameters.update(min_samples_leaf=0.03, device=device, max_bins=max_bins)
    kept = np.arange(120) % 3 > 0
    with_zeros = problem._replace(weights=kept.astype(float)).fit()
    without = problem._replace(X=problem.X[kept], y=problem.y[kept]).fit()
    assert with_zeros.tree_.tobytes() == without.tree_.tobytes()


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_whole_weights_are_repeated_rows(device, criterion):
    random = np.random.default_rng(0)
    X = random.integers(0, 9, (150, 3)).astype(float)
    y = random.integers(0, 4, 150)
    counts = random.choice([3, 5, 7], 150)
    tree = DecisionTreeClassifier(criterion=criterion, device=device)
    of_repeated_rows = splits(tree.fit(X.repeat(counts, axis=0), y.repeat(counts)))
    of_weighted_rows = splits(tree.fit(X, y, sample_weight=counts / 10))
    assert of_weighted_rows == of_repeated_rows


@pytest.mark.usefixtures("each_path")
def test_tiny_weights_beside_large_ones_keep_their_proportions(device):
    tree = DecisionTreeClassifier(device=device)
    tree.fit([[0], [1], [1], [2]], [0, 1, 2, 1], sample_weight=[1, 1e-80, 3e-80, 1e-200])
    probabilities = tree.predict_proba([[1], [2]])
    np.testing.assert_allclose(probabilities, [[0, 0.25, 0.75], [0, 1, 0]], atol=1e-12)


def test_the_first_of_equally_heavy_classes_wins(device):
    tree = DecisionTreeClassifier(device=device)
    tree.fit([[0]] * 4, list("bbba"), sample_weight=[0.1, 0.1, 0.1, 0.3])
    assert tree.predict([[0]]) == "a"


@pytest.mark.filterwarnings("error")
def test_weights_past_the_stated_spread_get_a_warning():
    X = [[0], [1], [2]]
    tree = DecisionTreeClassifier().fit(X, [0, 1, 0], sample_weight=[1e6, 1.1e-6, 1e6])
    assert tree.predict(X).tolist() == [0, 1, 0]
    with pytest.warns(UserWarning, match=r"sample_weight is over 1e\+12 times the least"):
        tree.fit(X, [0, 1, 0], sample_weight=[1e15, 1e-15, 1])
