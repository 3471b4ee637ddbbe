"""The trees are scikit-learn's, and the estimators behave as its own do."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
import sklearn.tree
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    ID3Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from gputree.pruning import ErrorBased
from tests.grow.oracle import Oracle
from tests.problems import CRITERIA, SKLEARN_IS_EXACT, Problem
from tests.real import load

LIMITS = [
    {},
    {"max_depth": 4},
    {"min_samples_leaf": 7},
    {"min_samples_leaf": 0.03, "min_samples_split": 0.1},
    {"min_weight_fraction_leaf": 0.0213},
    {"min_impurity_decrease": 0.00437},
]


def separated(seed, n_rows=400):
    random = np.random.default_rng(seed)
    X = (random.integers(-500, 500, (n_rows, 4)) / 8).astype(np.float32)
    signal = np.sin(X[:, 0] / 20) + X[:, 1] * X[:, 2] / 2000 + random.normal(0, 0.4, n_rows)
    if seed % 2 and SKLEARN_IS_EXACT:
        X[random.random(X.shape) < 0.1] = np.nan
    criterion = CRITERIA[seed % 3]
    y = signal if criterion == "squared_error" else np.digitize(signal, [-0.5, 0.5])
    weights = random.random(n_rows) + 0.1 if seed % 4 > 1 else None
    return Problem(X, y, weights, {"criterion": criterion, **LIMITS[seed // 6 % len(LIMITS)]})


def peer_of(problem, **more):
    regression = problem.parameters["criterion"] == "squared_error"
    peer = sklearn.tree.DecisionTreeRegressor if regression else sklearn.tree.DecisionTreeClassifier
    return peer(**problem.parameters | more, random_state=0).fit(*problem[:3])


def sides(tree, node, X, rows):
    values = X[rows, tree.feature[node]]
    left = np.where(np.isnan(values), tree.missing_go_to_left[node], values <= tree.threshold[node])
    return rows[left > 0], rows[left == 0]


@pytest.mark.parametrize("seed", range(36))
@pytest.mark.parametrize("device", ["numpy", "numba"])
def test_trees_are_equal_until_gains_tie(device, seed):
    problem = separated(seed)
    ours = problem.fit(device=device).tree_
    theirs = peer_of(problem).tree_
    exact = Oracle(problem.parameters["criterion"], max_depth=0)
    exact.fit(*problem[:3])
    waiting = [(0, 0, np.arange(len(problem.y)))]
    equal = 0
    while waiting:
        mine, other, rows = waiting.pop()
        assert ours.n_node_samples[mine] == theirs.n_node_samples[other] == len(rows)
        np.testing.assert_allclose(ours.value[mine], theirs.value[other], atol=1e-9)
        assert ours.impurity[mine] == pytest.approx(theirs.impurity[other], abs=1e-9)
        if ours.impurity[mine] == 0:  # scikit-learn may split a pure node on rounding noise.
            continue
        assert (ours.children_left[mine] < 0) == (theirs.children_left[other] < 0)
        if ours.children_left[mine] < 0:
            continue
        halves = sides(ours, mine, problem.X, rows), sides(theirs, other, problem.X, rows)
        if ours.feature[mine] == theirs.feature[other] and np.array_equal(
            halves[0][0], halves[1][0]
        ):
            assert ours.threshold[mine] == theirs.threshold[other]
            assert ours.missing_go_to_left[mine] == theirs.missing_go_to_left[other]
            waiting.append((ours.children_left[mine], theirs.children_left[other], halves[0][0]))
            waiting.append((ours.children_right[mine], theirs.children_right[other], halves[0][1]))
            equal += 1
        else:
            losses = [
                sum(Fraction(exact.loss(exact.sums(side))) for side in pair) for pair in halves
            ]
            assert abs(losses[0] - losses[1]) < 1e-12
    assert equal >= 7


@pytest.mark.parametrize("seed", range(6))
def test_best_first_growth_and_importances_are_the_same(seed):
    problem = separated(seed, 3000)
    ours = problem.fit(max_leaf_nodes=20)
    theirs = peer_of(problem, max_leaf_nodes=20)
    assert (ours.get_n_leaves(), ours.get_depth()) == (20, theirs.get_depth())
    np.testing.assert_allclose(ours.predict(problem.X), theirs.predict(problem.X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2: 0.5}])
def test_class_weights_and_leaf_numbers_are_the_same(class_weight):
    problem = separated(6, 3000)
    ours = problem.fit(class_weight=class_weight)
    theirs = peer_of(problem, class_weight=class_weight)
    np.testing.assert_array_equal(ours.apply(problem.X), theirs.apply(problem.X))
    np.testing.assert_allclose(ours.predict_proba(problem.X), theirs.predict_proba(problem.X))
    weights = ours.tree_.weighted_n_node_samples, theirs.tree_.weighted_n_node_samples
    np.testing.assert_allclose(*weights)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_the_bare_tree_routes_rows_as_scikit_learns(form):
    problem = separated(6, 3000)
    ours = problem.fit().tree_
    theirs = peer_of(problem).tree_
    X = np.where(np.eye(4, dtype=bool)[np.arange(3000) % 4], problem.X, 0)
    np.testing.assert_array_equal(ours.apply(form(X)), theirs.apply(X))
    np.testing.assert_allclose(ours.predict(form(X)), theirs.predict(X), strict=True)
    assert (ours.decision_path(form(X)) != theirs.decision_path(X)).nnz == 0


def test_the_bare_tree_refuses_what_it_cannot_read():
    X = np.array([[5], [7]])
    y = [0, 1]
    with pytest.raises(ValueError, match="splits no category"):
        DecisionTreeClassifier(categorical_features=[0]).fit(X, y).tree_.apply(X)
    with pytest.raises(ValueError, match="X has 2 columns"):
        DecisionTreeClassifier().fit(X, y).tree_.apply(X.T)


def expected_failures(estimator):
    if not getattr(estimator, "bootstrap", False):
        return {}
    why = "A bootstrap of repeated rows draws more often than one of weights, as in scikit-learn."
    return {f"check_sample_weight_equivalence_on_{form}_data": why for form in ("dense", "sparse")}


TREES = [
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    ID3Classifier,
    C45Classifier,
]
FORESTS = [RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor]


@pytest.mark.filterwarnings("ignore:.*like an ID")
@parametrize_with_checks(
    [tree() for tree in TREES] + [forest(5) for forest in FORESTS],
    expected_failed_checks=expected_failures,
)
def test_estimator_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("tree", [ExtraTreeClassifier, ExtraTreeRegressor])
def test_an_extra_tree_has_scikit_learns_defaults_and_becomes_its_class(tree):
    peer = getattr(sklearn.tree, tree.__name__)
    assert tree().get_params().items() >= peer().get_params().items()
    X, y = load("iris")
    X = X.to_numpy(np.float32)
    model = tree(max_depth=4, random_state=0).fit(X, np.unique(y, return_inverse=True)[1])
    assert type(model.to_sklearn()) is peer
    np.testing.assert_array_equal(model.to_sklearn().predict(X), model.predict(X))


@pytest.mark.slow  # Starts worker processes.
@pytest.mark.parametrize("tree", [DecisionTreeClassifier, C45Classifier])
def test_pipelines_searches_and_ensembles(tree):
    X, y = load("iris")
    pipeline = make_pipeline(SelectFromModel(tree(), threshold=0.01), tree(pruning=ErrorBased()))
    grid = {f"{tree.__name__.lower()}__pruning__confidence": [0.1, 0.4]}
    search = GridSearchCV(pipeline, grid, n_jobs=2).fit(X, y)
    assert search.best_score_ > 0.9
    assert search.best_estimator_[0].get_support()[2:].all()
    assert BaggingClassifier(tree(), random_state=0).fit(X, y).score(X, y) > 0.95


def test_boosted_stumps_are_scikit_learns():
    X, y, _, _ = separated(0, 1000)
    ours, theirs = (
        AdaBoostClassifier(tree(max_depth=1), n_estimators=20).fit(X, y)
        for tree in (DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier)
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize("pruning", ["error_based", "pessimistic"])
def test_pruning_that_counts_cases_warns_of_adaboosts_weights(pruning):
    X = np.arange(300)[:, None]
    with pytest.warns(UserWarning, match="counts weights as cases"):
        AdaBoostClassifier(DecisionTreeClassifier(pruning=pruning), n_estimators=1).fit(
            X, X[:, 0] >= 200
        )


def test_a_searchs_groups_are_not_routed_to_the_tree_unasked():
    X = np.arange(60)[:, None] % 10
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}, cv=GroupKFold(3))
        assert search.fit(X, X[:, 0] > 4, groups=np.arange(60) // 10).best_score_ == 1
