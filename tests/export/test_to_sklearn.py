"""`to_sklearn` gives an estimator that answers alike and that scikit-learn's tools accept."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestRegressor,
)
from gputree.export.scikit_learn import to_sklearn
from tests import real
from tests.export.boosters import assemble_booster
from tests.export.dependencies import needed
from tests.export.deployed import chain, near_thresholds
from tests.problems import random_problem
from tests.seeds import seeds


def convert_and_compare(model, X):
    """Return `model.to_sklearn()`, once it has given the same answers for X."""
    converted = model.to_sklearn()
    assert type(converted) is getattr(sklearn.tree, type(model).__name__)
    np.testing.assert_array_equal(converted.apply(X), model.apply(X))
    np.testing.assert_array_equal(converted.predict(X), model.predict(X))
    if hasattr(model, "predict_proba"):
        np.testing.assert_array_equal(converted.predict_proba(X), model.predict_proba(X))
    return converted


@pytest.mark.parametrize("seed", seeds(range(12), quick=range(6)))
def test_it_has_the_same_nodes_parameters_and_answers(seed):
    problem = random_problem(seed, 80)
    model = problem.fit(device="numpy")
    converted = convert_and_compare(model, problem.X)
    if problem.X.dtype == np.float32:
        convert_and_compare(model, near_thresholds(model, problem.X))
    assert converted.get_depth() == model.get_depth()
    assert converted.get_n_leaves() == model.get_n_leaves()
    assert converted.get_params().items() <= model.get_params().items()
    np.testing.assert_allclose(
        converted.feature_importances_, model.feature_importances_, atol=1e-6
    )


def test_short_decimals_on_a_threshold_go_as_in_float64():
    X = np.arange(400)[:, None] / 10
    model = DecisionTreeRegressor(device="numpy").fit(X[::2], X[::2, 0])
    convert_and_compare(model, X)


def test_neighbouring_float32s_stay_apart():
    X = (2**24 + 2 * np.arange(8))[:, None]
    model = DecisionTreeRegressor(device="numpy").fit(X, np.arange(8))
    convert_and_compare(model, X)


@pytest.mark.parametrize("x", [[1_700_000_000, 1_700_000_001], [0.3, 0.1 + 0.2], [1e300, 2e300]])
def test_values_that_float32_merges_are_refused(x):
    model = DecisionTreeClassifier(device="numpy").fit(pd.DataFrame({"a": x}), [0, 1])
    with pytest.raises(ValueError, match=r"rounds values to float32.*column 'a'"):
        model.to_sklearn()


def test_raised_subtrees_convert_although_their_margins_are_unknown():
    X, y = real.load("glass")
    model = DecisionTreeClassifier(device="numpy", pruning="error_based").fit(X, y)
    assert (model.tree_.margin[model.tree_.is_split] == 0).any()
    convert_and_compare(model, X)


@pytest.mark.parametrize("seed", seeds(range(6), quick=range(3)))
def test_booleans_become_thresholds(seed):
    random = np.random.default_rng(seed)
    shares_of_true = [0.2, 0.5, 0.8, 1]
    X = pd.DataFrame(random.random((80, 4)) < shares_of_true, dtype="boolean")
    X = X.mask(random.random(X.shape) < 0.3)
    model = DecisionTreeRegressor(device="numpy").fit(X, random.random(80))
    convert_and_compare(model, X)


@pytest.mark.parametrize(
    ("kind", "x", "message"),
    [
        (ID3Classifier, [0, 1], "cannot express the trees of ID3Classifier"),
        (C45Classifier, [0, 1], "cannot express the trees of C45Classifier"),
        (DecisionTreeClassifier, ["a", "b"], "column 'x' as a category"),
        (DecisionTreeClassifier, pd.to_datetime(["2020", "2021"]), "column 'x' as dates"),
    ],
)
def test_what_scikit_learn_cannot_express_is_refused(kind, x, message):
    model = kind(device="numpy").fit(pd.DataFrame({"x": x}), [0, 1])
    with pytest.raises(ValueError, match=message):
        model.to_sklearn()


@pytest.mark.slow
def test_a_tree_2999_deep_converts():
    model, X = chain()
    convert_and_compare(model, X)


def test_scikit_learn_can_print_draw_pickle_and_clone_it():
    X, y = real.load("iris")
    model = DecisionTreeClassifier(device="numpy", max_depth=2).fit(X, y)
    converted = convert_and_compare(model, X)

    text = sklearn.tree.export_text(converted, feature_names=converted.feature_names_in_)
    assert text.startswith("|--- petallength <= 2.45\n|   |--- class: Iris-setosa\n")

    ax = FigureCanvasAgg(Figure()).figure.subplots()
    boxes = sklearn.tree.plot_tree(converted, ax=ax, filled=True)
    assert any("value = [0, 49, 5]" in box.get_text() for box in boxes)

    unpickled = pickle.loads(pickle.dumps(converted))
    refitted = clone(converted).fit(X, y)
    assert unpickled.score(X, y) == refitted.score(X, y)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_shap_values_add_up_to_the_answer(seed):
    problem = random_problem(seed, 80)
    model = problem.fit(device="numpy")
    explainer = needed("shap").TreeExplainer(model.to_sklearn())
    sums = explainer.shap_values(problem.X).sum(axis=1) + explainer.expected_value
    predict = getattr(model, "predict_proba", model.predict)
    np.testing.assert_allclose(sums, predict(problem.X), atol=1e-9)


@pytest.mark.parametrize("n_trees", [1, 30])
def test_out_of_bag_values_on_thresholds_are_warned_of(n_trees):
    X, y = load_diabetes(return_X_y=True)
    with pytest.warns(UserWarning, match="evenly spaced.*convert X to float32"):
        RandomForestRegressor(n_trees, random_state=0).fit(X, y).to_sklearn()


@pytest.mark.filterwarnings("error")
def test_other_forests_give_the_same_answers_on_their_training_rows_without_a_warning():
    grid, numbers = load_diabetes(return_X_y=True)
    continuous = np.random.default_rng(0).normal(size=grid.shape)
    for X, y in [
        (grid.astype(np.float32), numbers),
        (continuous, numbers),
        load_iris(return_X_y=True),
    ]:
        forest = RandomForestRegressor(10, random_state=0).fit(X, y)
        np.testing.assert_allclose(forest.to_sklearn().predict(X), forest.predict(X))


def test_a_booster_is_refused_with_what_to_use_instead():
    with pytest.raises(ValueError, match=r"not a GradientBoostingRegressor\. .* shap_values"):
        to_sklearn(assemble_booster("identity").fitted, "GradientBoostingRegressor", {})
