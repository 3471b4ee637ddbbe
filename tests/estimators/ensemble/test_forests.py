"""Forests, and the random cuts of extra trees."""

import gc
import pickle
import weakref

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
import sklearn.ensemble
from sklearn.base import clone
from sklearn.metrics import log_loss

from gputree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.conftest import emulated, only_emulated
from tests.problems import random_column, random_frame, random_problem
from tests.real import load

CLASSIFIERS = RandomForestClassifier, ExtraTreesClassifier
REGRESSORS = RandomForestRegressor, ExtraTreesRegressor


def bytes_of(forest):
    return [member.tree_.tobytes() for member in forest.estimators_]


def case(seed, n_rows=150, **more):
    X, y, weights, given = random_problem(seed, n_rows, 7)
    regression = given["criterion"] == "squared_error"
    if seed % 5 == 4:
        X, y, weights = random_frame(seed, n_rows, 0 if regression else 2 + seed % 2)
    forest = (REGRESSORS if regression else CLASSIFIERS)[seed // 6 % 2]
    given |= {"max_features": "sqrt", "random_state": seed, "n_estimators": 4}
    return forest(**given | more), (X, y, weights)


def values_of(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.usefixtures("working_memory")
def test_one_seed_gives_one_forest_everywhere(device, seed, small_node):
    expected, data = case(seed, device="numpy")
    expected.fit(*data)
    small_node(device, [1, 20, 96][seed % 3])
    emulated.seed = seed
    limit = [None, "2MB"][seed // 2 % 2]
    forest = case(seed, device=device, n_jobs=1 + seed % 3, memory_limit=limit)[0].fit(*data)
    assert bytes_of(forest) == bytes_of(expected)
    assert values_of(forest, data[0]).tobytes() == values_of(expected, data[0]).tobytes()
    np.testing.assert_array_equal(forest.apply(data[0]), expected.apply(data[0]))


@pytest.mark.parametrize("max_features", [None, 5])
@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_random_cuts_of_a_wide_and_long_table_agree_everywhere(device, estimator, max_features):
    """Numba takes 16 columns and 512 rows at a time: this is over two of each."""
    random = np.random.default_rng(0)
    X = np.stack([random_column(random, 1300) for _ in range(37)], axis=1)
    y = np.digitize(np.tanh(np.nan_to_num(X)).sum(axis=1), [0, 3])
    tree = estimator(splitter="random", max_features=max_features, max_depth=7, random_state=0)
    expected = tree.set_params(device="numpy").fit(X, y).tree_
    assert set(expected.feature[expected.feature >= 0] // 16) == {0, 1, 2}
    assert tree.set_params(device=device).fit(X, y).tree_.tobytes() == expected.tobytes()


@pytest.mark.parametrize("seed", range(24))
def test_members_are_the_single_trees_of_their_rows(seed):
    forest, (X, y, weights) = case(seed, ccp_alpha=0.002 * (seed % 2))
    forest.fit(X, y, weights)
    for member, rows in zip(forest, forest.estimators_samples_, strict=True):
        counts = np.bincount(rows, minlength=len(y)) if forest.bootstrap else weights
        alone = clone(member).fit(X, y, counts)
        np.testing.assert_array_equal(member.tree_.n_node_samples, alone.tree_.n_node_samples)
        np.testing.assert_array_equal(member.tree_.threshold, alone.tree_.threshold)
        np.testing.assert_allclose(
            member.tree_.weighted_n_node_samples, alone.tree_.weighted_n_node_samples
        )
        np.testing.assert_allclose(member.tree_.value, alone.tree_.value, atol=1e-12)
    np.testing.assert_allclose(
        values_of(forest, X), np.mean([values_of(m, X) for m in forest], axis=0)
    )
    np.testing.assert_array_equal(forest.apply(X).T, [member.apply(X) for member in forest])
    total = np.sum([member.feature_importances_ for member in forest], axis=0)
    np.testing.assert_allclose(forest.feature_importances_, total / (total.sum() or 1))
    paths, starts = forest.decision_path(X)
    assert (paths[:, starts[1] : starts[2]] != forest[1].decision_path(X)).nnz == 0


@pytest.mark.parametrize("seed", [0, 2, 4, 6, 9])
def test_more_trees_keep_the_first_and_a_warm_start_continues(seed):
    few, data = case(seed, n_estimators=3, warm_start=True)
    many, _ = case(seed, n_estimators=9)
    assert bytes_of(few.fit(*data)) == bytes_of(many.fit(*data))[:3]
    before = values_of(few, data[0])
    assert bytes_of(few.set_params(n_estimators=9).fit(*data)) == bytes_of(many)
    np.testing.assert_array_equal(
        values_of(pickle.loads(pickle.dumps(few)), data[0]), values_of(many, data[0])
    )
    with pytest.raises(ValueError, match="larger or equal"):
        few.set_params(n_estimators=2).fit(*data)
    del few.estimators_[3:]
    np.testing.assert_array_equal(values_of(few, data[0]), before)


def test_a_dropped_member_frees_its_tree():
    forest = RandomForestClassifier(2, random_state=0).fit([[0], [1]], [0, 1])
    tree = weakref.ref(forest.estimators_.pop()._packed_tree())
    gc.collect()
    assert tree() is None


def test_a_warm_start_refuses_other_classes_and_keeps_the_forest():
    forest = RandomForestClassifier(2, warm_start=True).fit([[0], [1]], ["a", "b"])
    with pytest.raises(ValueError, match="classes of the first fit"):
        forest.set_params(n_estimators=3).fit([[0], [1]], ["a", "c"])
    assert len(forest) == 2


@pytest.mark.parametrize("seed", [0, 2, 3, 4])
def test_out_of_bag_answers_come_from_the_other_trees(device, seed):
    forest, (X, y, weights) = case(
        seed, 60, n_estimators=40, oob_score=True, device=device, max_depth=3
    )
    forest.fit(X, y, weights).set_params(device="numpy")
    left_out = np.array([~np.isin(np.arange(60), rows) for rows in forest.estimators_samples_])
    answers = np.array([values_of(m.set_params(device="numpy"), X).reshape(60, -1) for m in forest])
    expected = (
        (answers * left_out[..., None]).sum(axis=0) / left_out.sum(axis=0)[:, None]
    ).squeeze()
    used = np.ones(60, bool) if weights is None else weights > 0
    if expected.ndim == 1:
        np.testing.assert_allclose(forest.oob_prediction_, expected)
        assert forest.oob_score_ == pytest.approx(1 - np.mean((expected - y) ** 2) / y.var())
    else:
        np.testing.assert_allclose(forest.oob_decision_function_, expected)
        assert forest.oob_score_ == np.mean((expected.argmax(axis=1) == y)[used])


def test_draws_follow_weights_and_max_samples():
    X = np.arange(4)[:, None]
    weights = [1, 0, 3, 6]
    forest = RandomForestRegressor(5, max_samples=400.0, random_state=0).fit(X, X[:, 0], weights)
    counts = np.bincount(np.concatenate(forest.estimators_samples_))
    assert (counts.sum(), counts[1]) == (20_000, 0)
    np.testing.assert_allclose(counts / 2000, weights, rtol=0.06)


def test_balanced_subsample_evens_each_root():
    X = np.arange(100)[:, None]
    y = np.arange(100) < 20
    forest = RandomForestClassifier(5, class_weight="balanced_subsample").fit(X, y)
    np.testing.assert_allclose([member.tree_.value[0, 0] for member in forest], 0.5)


def test_columns_are_drawn_evenly():
    forest = ExtraTreesClassifier(3000, max_features=3, random_state=0).fit(
        [[0] * 6, [1] * 6], [0, 1]
    )
    # Of three equal columns the first wins: 10, 6, 3 and 1 of the 20 draws.
    firsts = np.bincount([member.tree_.feature[0] for member in forest])
    assert scipy.stats.chisquare(firsts, np.array([10, 6, 3, 1]) * 150).pvalue > 0.001


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("f4", -3, 5),
        ("f4", -1e-41, 3e-41),
        ("f8", -1e308, 1.7e308),
        ("i8", -(2**63), 2**63 - 1),
        ("u2", 0, 60_000),
    ],
)
def test_random_cuts_are_even_over_the_range(device, dtype, low, high):
    X = np.array([[low], [high]], dtype)
    forest = ExtraTreesClassifier(200, random_state=0, device=device).fit(X, [0, 1])
    cuts = np.array([member.tree_.threshold[0] for member in forest])
    assert scipy.stats.kstest((cuts / 2 - low / 2) / (high / 2 - low / 2), "uniform").pvalue > 0.001
    assert bytes_of(forest) == bytes_of(clone(forest).set_params(device="numpy").fit(X, [0, 1]))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_random_cuts_part_infinities_neighbours_and_gaps(device, dtype):
    one = np.ones((), dtype)
    X = np.array([-np.inf, 1, np.nextafter(one, one + 1), np.inf, np.nan], dtype)[:, None]
    y = range(5)
    for estimator in (DecisionTreeClassifier, DecisionTreeRegressor):
        assert estimator(splitter="random", device=device).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("name", ["vehicle", "segment"])
@pytest.mark.parametrize("forest", CLASSIFIERS)
def test_held_out_loss_is_scikit_learns(forest, name):
    X, y = load(name)
    peer = getattr(sklearn.ensemble, forest.__name__)

    def held_out_loss(estimator):
        shares = estimator(random_state=0).fit(X[::2], y[::2]).predict_proba(X[1::2])
        return log_loss(y[1::2], shares * 0.99 + 0.01 / y.nunique())

    assert held_out_loss(forest) == pytest.approx(held_out_loss(peer), rel=0.06)


@pytest.mark.parametrize("forest", REGRESSORS)
@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "absolute_error"])
def test_sparse_tables_and_several_outputs(forest, criterion):
    random = np.random.default_rng(0)
    X = random.random((120, 6)) * (random.random((120, 6)) < 0.25)
    y = X[:, :2] + 1
    model = forest(3, criterion=criterion, oob_score=False, random_state=0)
    expected = bytes_of(model.fit(X, y))
    assert bytes_of(model.fit(scipy.sparse.csr_array(X), y)) == expected
    assert model.score(scipy.sparse.csr_array(X), y) > 0.9


@only_emulated
def test_cuda_members_share_their_launches():
    X = np.random.default_rng(0).random((80, 4))
    y = X.sum(axis=1) * 9 % 2 > 1

    def launches(n_trees):
        emulated.counts.clear()
        RandomForestClassifier(n_trees, max_depth=3, device="cuda", random_state=0).fit(X, y)
        return emulated.counts["launches"]

    # Nodes that need a new quantisation are summed in one more round, however many they are.
    launches_of_a_round_without_search = 3
    assert 0 < launches(2) == launches(200) - launches_of_a_round_without_search


@pytest.mark.parametrize("forest", [RandomForestClassifier, ExtraTreesRegressor])
def test_cuda_arrays_in_give_arrays_out(forest):
    cp = pytest.importorskip("cupy")
    X, y, weights, _ = random_problem(3, 100)
    unfitted = forest(30, random_state=0, max_depth=2, bootstrap=True, oob_score=True)
    expected = clone(unfitted).fit(X, y, weights)
    model = clone(unfitted).fit(cp.asarray(X), cp.asarray(y), cp.asarray(weights))
    assert model.device_ == "cuda"
    assert model.oob_score_ == expected.oob_score_
    for method in ("predict", "apply"):
        on_card = getattr(model, method)(cp.asarray(X))
        np.testing.assert_array_equal(on_card.get(), getattr(expected, method)(X))


@pytest.mark.parametrize(
    "given",
    [
        {"n_estimators": 0},
        {"bootstrap": "yes"},
        {"max_samples": 0},
        {"max_samples": 5, "bootstrap": False},
        {"oob_score": True, "bootstrap": False},
        {"class_weight": "even"},
        {"ccp_alpha": -1},
        {"warm_start": None},
    ],
    ids=str,
)
def test_bad_parameters_are_named(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        RandomForestClassifier(**given).fit([[0], [1]], [0, 1])


def test_cuda_draws_a_bootstrap_of_many_rows():
    cp = pytest.importorskip("cupy")
    X = np.random.default_rng(0).random((70_000, 1))
    y = X[:, 0] > 0.3
    forest = RandomForestClassifier(1, max_depth=1, random_state=0)
    assert bytes_of(forest.fit(cp.asarray(X), cp.asarray(y))) == bytes_of(forest.fit(X, y))
