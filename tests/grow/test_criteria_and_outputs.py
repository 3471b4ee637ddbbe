"""Several outputs, Poisson deviance and absolute error."""

import numpy as np
import pandas as pd
import pytest
import sklearn.tree

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)
from tests.conftest import emulated
from tests.grow.definitions import (
    CLASS_CRITERIA,
    assert_every_split_is_best,
    estimator_for,
    subset_splits,
    threshold_splits,
)
from tests.problems import SKLEARN_IS_EXACT, random_frame, random_problem
from tests.seeds import seeds

CRITERIA_AND_OUTPUTS = [
    ("poisson", 1),
    ("absolute_error", 1),
    ("poisson", 2),
    ("absolute_error", 2),
    ("squared_error", 3),
    ("gini", 2),
    ("entropy", 3),
]


def table_for(criterion, n_outputs, seed, n_rows=50):
    X, _, weights, _ = random_problem(seed, n_rows, 3)
    y = np.random.default_rng(seed).poisson([1, 3, 0.5], (n_rows, 3))[:, :n_outputs].squeeze()
    return X, y if criterion in CLASS_CRITERIA else y * 0.7, weights


@pytest.mark.parametrize("seed", seeds(range(6), quick=[0, 3]))
@pytest.mark.parametrize(("criterion", "n_outputs"), CRITERIA_AND_OUTPUTS)
@pytest.mark.usefixtures("working_memory")
def test_every_split_is_the_best_and_ignores_order_and_memory(device, criterion, n_outputs, seed):
    emulated.seed = seed
    X, y, weights = table_for(criterion, n_outputs, seed)
    estimator = estimator_for(criterion)
    model = estimator(
        criterion=criterion, min_samples_leaf=1 + seed % 2, max_depth=5, device=device
    )
    model.fit(X, y, weights)
    assert_every_split_is_best(model, model.decision_path(X), X, y, weights, threshold_splits)

    expected = model.tree_.tobytes()
    order = np.random.default_rng(0).permutation(50)
    model.set_params(memory_limit="70kB")
    model.fit(X[order], y[order], None if weights is None else weights[order])
    assert model.tree_.tobytes() == expected


@pytest.mark.parametrize("seed", seeds(range(4), quick=[0]))
@pytest.mark.parametrize(("criterion", "n_outputs"), CRITERIA_AND_OUTPUTS)
def test_histograms_give_the_bytes_that_sorting_does(
    device, criterion, n_outputs, seed, small_node, monkeypatch
):
    X, y, weights = table_for(criterion, n_outputs, seed, n_rows=250)
    model = estimator_for(criterion)(criterion=criterion, max_depth=6, device="numpy")
    small_node("numpy", 255)
    expected = model.fit(X, y, weights).tree_.tobytes()
    monkeypatch.setattr("gputree.grow.memory.MAX_BINS", (5, 255)[seed % 2])
    small_node(device, 3)
    assert model.set_params(device=device).fit(X, y, weights).tree_.tobytes() == expected


@pytest.mark.slow
@pytest.mark.parametrize("device", ["numba", "cuda"])
@pytest.mark.parametrize(
    "options", [{}, {"splitter": "random"}, {"max_bins": 9}, {"max_features": 1}], ids=str
)
@pytest.mark.parametrize(
    ("criterion", "n_outputs"), [("absolute_error", 1), ("absolute_error", 2), ("squared_error", 3)]
)
def test_every_option_gives_numpys_bytes_on_a_frame(criterion, n_outputs, options, device):
    X, signal, weights = random_frame(5, 200, 0)
    y = np.column_stack([signal, np.round(signal**2), signal % 1])[:, :n_outputs].squeeze()
    model = DecisionTreeRegressor(criterion=criterion, max_depth=6, random_state=0, **options)
    expected = model.set_params(device="numpy").fit(X, y, weights).tree_.tobytes()
    assert model.set_params(device=device).fit(X, y, weights).tree_.tobytes() == expected


def test_each_output_keeps_its_own_precision(device):
    """One output is huge and soon constant, one is tiny, and one lies far from 0."""
    x = np.arange(64)
    y = np.column_stack([1e200 * (x >= 32), 1e-200 * (x // 2), 1e12 + (x // 16)])
    model = DecisionTreeRegressor(device=device).fit(x[:, None], y)
    assert model.get_n_leaves() == 32
    np.testing.assert_array_equal(model.predict(x[:, None]), y)
    stump = model.set_params(max_depth=1).fit(x[:, None], y)
    np.testing.assert_allclose(stump.predict([[0]])[0], y[:32].mean(axis=0), rtol=1e-14)


def test_poisson_never_makes_a_leaf_of_zeros(device):
    random = np.random.default_rng(0)
    X = random.random((400, 2))
    y = random.random(400) * 0.3 * (random.random(400) < X[:, 0] - 0.5)
    weights = 10 ** random.uniform(-9, 0, 400)
    model = DecisionTreeRegressor(criterion="poisson", device=device).fit(X, y, weights)
    positives_by_leaf = np.bincount(model.apply(X), y > 0)[~model.tree_.is_split]
    assert (positives_by_leaf == 1).all()


@pytest.mark.parametrize(("criterion", "n_outputs"), CRITERIA_AND_OUTPUTS)
def test_answers_are_scikit_learns(criterion, n_outputs):
    if criterion == "absolute_error" and not SKLEARN_IS_EXACT:
        pytest.skip("this scikit-learn gets some weighted medians wrong")
    random = np.random.default_rng(1)
    X = random.integers(0, 5000, (600, 4)).astype(np.float32)
    y = (X[:, :3] / [1000, 2000, 3000] + random.random((600, 3)))[:, :n_outputs].squeeze()
    if criterion in CLASS_CRITERIA:
        y = y.astype(int)
    weights = random.random(600)
    estimator = estimator_for(criterion)
    their_estimator = getattr(sklearn.tree, estimator.__name__)
    ours = estimator(criterion=criterion, max_depth=2).fit(X, y, weights)
    theirs = their_estimator(criterion=criterion, max_depth=2).fit(X, y, weights)

    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    for name in ("value", "impurity", "n_classes", "n_outputs", "max_n_classes", "threshold"):
        np.testing.assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name))
    np.testing.assert_allclose(ours.tree_.compute_node_depths(), theirs.tree_.compute_node_depths())
    np.testing.assert_allclose(
        ours.tree_.compute_feature_importances(False),
        theirs.tree_.compute_feature_importances(False),
    )
    assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0
    if criterion in CLASS_CRITERIA:
        for our_shares, their_shares in zip(
            ours.predict_proba(X), theirs.predict_proba(X), strict=True
        ):
            np.testing.assert_allclose(our_shares, their_shares)


def test_the_median_of_an_even_number_lies_midway():
    model = DecisionTreeRegressor(criterion="absolute_error")
    model.fit([[0]] * 4, [1, 2, 4, 100], sample_weight=[0.1] * 4)
    assert model.predict([[0]])[0] == 3
    assert model.tree_.impurity[0] == 25.25


@pytest.mark.parametrize("criterion", ["poisson", "absolute_error"])
@pytest.mark.parametrize("y", [1e9 + np.array([0, 0, 1, 1]), 1e-200 * np.array([1, 1, 2, 2])])
def test_targets_of_any_scale_are_fitted(criterion, y):
    X = np.arange(4)[:, None]
    model = DecisionTreeRegressor(criterion=criterion).fit(X, y)
    assert model.get_n_leaves() == 2
    np.testing.assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("seed", range(4))
def test_poisson_finds_the_best_subset_of_levels(seed):
    random = np.random.default_rng(seed)
    levels = random.choice(["a", "b", "c", "d", "missing"], (80, 2))
    y = random.random(80) + (levels[:, 0] == "c")
    X = pd.DataFrame(levels).replace("missing", None)
    model = DecisionTreeRegressor(criterion="poisson").fit(X, y)
    assert_every_split_is_best(model, model.decision_path(X), levels, y, None, subset_splits)


def test_outputs_may_differ_in_type_and_have_class_weights():
    X, labels, _ = random_frame(0, 200, 3)
    y = pd.DataFrame({"word": np.array(["a", "b", "c"])[labels], "flag": labels % 2})
    model = DecisionTreeClassifier(class_weight=[{"a": 2}, {1: 3}]).fit(X, y)
    assert [classes.tolist() for classes in model.classes_] == [["a", "b", "c"], [0, 1]]
    assert model.tree_.weighted_n_node_samples[0] == pytest.approx(2 * 67 + 3 * 67 + 66)
    assert (model.predict(X) == y.to_numpy()).mean() > 0.8
    assert "[a, 0]" in model.prune(max_leaves=3).to_text()
    with pytest.raises(ValueError, match="several outputs"):
        model.prune("pessimistic")


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (DecisionTreeRegressor(criterion="poisson"), [1, -1, 2], "nowhere negative"),
        (DecisionTreeRegressor(criterion="poisson"), [0, 0, 0], "somewhere positive"),
        (
            DecisionTreeRegressor(),
            [[1, 2], [3, np.nan], [5, 6]],
            "output 1 of y is missing.* row 1",
        ),
        (DecisionTreeRegressor(monotonic_cst=[2]), [1, 2, 3], "monotonic_cst must be"),
        (DecisionTreeRegressor(monotonic_cst=[1], categorical_features=[0]), [1, 2, 3], "no order"),
        (DecisionTreeClassifier(monotonic_cst=[1]), [1, 2, 3], "multiclass"),
        (DecisionTreeClassifier(class_weight={1: 2}), [[1, 2]] * 3, "list of 2 dicts"),
        (C45Classifier(), [[1, 2]] * 3, "one value for each"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_reason(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1], [2]], y)
