"""Sparse tables, and wide ones whose nodes draw few columns."""

import math
import tracemalloc

import numpy as np
import pytest
import scipy.sparse

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestClassifier,
    rank_splits,
)
from gputree.backends.constants import DRAW_STEP
from gputree.backends.hashing import mix
from gputree.grow.column_sampling import _draw
from tests.conftest import emulated
from tests.problems import random_problem
from tests.seeds import seeds


@pytest.mark.parametrize("seed", seeds(range(36), quick=range(12)))
def test_a_sparse_table_gives_the_dense_tables_bytes(device, seed):
    emulated.seed = seed
    problem = random_problem(seed, 300)
    is_stored = np.random.default_rng(seed).random(problem.X.shape) < 0.25
    X = np.where(is_stored, problem.X, 0)
    formats = [scipy.sparse.csr_array, scipy.sparse.csc_matrix, scipy.sparse.coo_array]
    sparse_X = formats[seed // 4 % 3](X)
    parameters = [{}, {"max_features": 2}, {"splitter": "random"}, {"max_bins": 7}][seed % 4]

    dense_model = problem._replace(X=X).fit(random_state=0, **parameters)
    sparse_model = problem._replace(X=sparse_X).fit(random_state=0, device=device, **parameters)
    assert sparse_model.tree_.tobytes() == dense_model.tree_.tobytes()
    np.testing.assert_array_equal(sparse_model.apply(sparse_X), dense_model.apply(X))


@pytest.mark.parametrize(
    "model",
    [
        C45Classifier(),
        ID3Classifier(),
        DecisionTreeClassifier(pruning="cost_complexity"),
        DecisionTreeClassifier(pruning="error_based", categorical_features=[1]),
        DecisionTreeRegressor(criterion="absolute_error"),
    ],
    ids=str,
)
def test_every_algorithm_reads_sparse_tables(device, model):
    random = np.random.default_rng(0)
    X = random.integers(-3, 4, (200, 5)) * (random.random((200, 5)) < 0.2)
    y = X.sum(axis=1) % 3
    sparse_X = scipy.sparse.csr_matrix(X)
    expected = model.set_params(device="numpy").fit(X, y).tree_.tobytes()
    assert model.set_params(device=device).fit(sparse_X, y).tree_.tobytes() == expected
    np.testing.assert_array_equal(
        rank_splits(sparse_X, y, device=device)["gain"], rank_splits(X, y)["gain"]
    )


@pytest.mark.slow
def test_a_sparse_table_is_never_made_dense():
    shape = (5000, 40_000)
    X = scipy.sparse.random_array(shape, density=2e-4, format="csr", rng=np.random.default_rng(0))
    y = X[:, :2000].sum(axis=1) > 0
    tracemalloc.start()
    score = DecisionTreeClassifier(max_depth=20).fit(X, y).score(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < math.prod(shape) / 10
    assert score > 1.01 - y.mean()


def member_bytes(forest):
    return [member.tree_.tobytes() for member in forest.estimators_]


@pytest.mark.parametrize("n_cols", [300, 5000])
def test_however_a_wide_table_is_stored_its_forest_is_the_same(device, n_cols, monkeypatch):
    """Most nodes draw in vain at first, and two rows cannot be parted by any column."""
    random = np.random.default_rng(0)
    X = random.normal(size=(24, n_cols)) * (random.random((24, n_cols)) < 3 / n_cols)
    X[1] = X[0]
    y = np.arange(24) % 2
    forest = RandomForestClassifier(2, max_features=5, bootstrap=False, random_state=0)
    expected = member_bytes(forest.set_params(device="numpy").fit(scipy.sparse.csr_array(X), y))
    forest.set_params(device=device)
    assert member_bytes(forest.fit(scipy.sparse.csr_array(X), y)) == expected
    np.testing.assert_array_equal(
        forest.predict_proba(scipy.sparse.csr_array(X)), forest.predict_proba(X)
    )
    assert (forest.predict(X) == y)[np.count_nonzero(X, axis=1) > 0][2:].all()

    assert member_bytes(forest.fit(X, y)) == expected  # On a CPU, as a sparse copy,
    monkeypatch.setattr("gputree.grow.storage._LEAST_COLUMNS", math.inf)
    assert member_bytes(forest.fit(X, y)) == expected  # dense but without codes,
    monkeypatch.setattr("gputree.grow.memory._UNCODED_COLUMNS_PER_DRAWN", math.inf)
    assert member_bytes(forest.fit(X, y)) == expected  # and with them.


@pytest.mark.parametrize("dtype", ["u8", "i1", "f4", "?"])
def test_a_sparse_table_may_have_any_type_empty_rows_and_stored_zeros(device, dtype):
    X = scipy.sparse.csr_array(np.diag(np.arange(12) % 4).astype(dtype))
    X.data[-1] = 0
    y = np.arange(12) % 3
    expected = DecisionTreeClassifier(device="numpy").fit(X.toarray(), y).tree_.tobytes()
    assert DecisionTreeClassifier(device=device).fit(X, y).tree_.tobytes() == expected
    empty = scipy.sparse.csr_array((12, 5), dtype=dtype)
    assert DecisionTreeClassifier(device=device).fit(empty, y).apply(empty).tolist() == [0] * 12


@pytest.mark.parametrize(("n_cols", "count"), [(2, 1), (7, 6), (28, 5), (40, 39), (100_000, 316)])
def test_a_draw_is_floyds(n_cols, count):
    paths = mix(np.arange(50, dtype=np.uint64))
    for path, drawn in zip(paths.tolist(), _draw(paths, n_cols, count), strict=True):
        expected = set()
        for turn, last in enumerate(range(n_cols - count, n_cols)):
            counter = (path + (turn // 2 * 2 + 1) * DRAW_STEP) % 2**64
            bits = int(mix(np.array([counter], np.uint64))[0]) >> 32 * (turn % 2) & 0xFFFFFFFF
            pick = bits * (last + 1) >> 32
            expected.add(last if pick in expected else pick)
        assert drawn.tolist() == sorted(expected)


@pytest.mark.parametrize("device", ["numpy", "numba"])
def test_a_forests_memory_follows_the_stored_values_and_the_drawn_columns(device):
    shape = (300, 2**20)
    X = scipy.sparse.random_array(shape, density=1e-4, format="csr", rng=np.random.default_rng(0))
    forest = RandomForestClassifier(2, random_state=0, device=device, n_jobs=1)
    forest.fit(X, np.arange(300) % 2)  # Compiles.
    tracemalloc.start()
    forest.fit(X, np.arange(300) % 2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200 * shape[1]
