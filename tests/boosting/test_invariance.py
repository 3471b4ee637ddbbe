"""A booster's bytes do not change with the back end, the threads or the memory."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from gputree import GradientBoostingRegressor, HistGradientBoostingClassifier
from gputree.backends.numba.gradients import NumbaBoosting
from gputree.backends.numba.subtrees import boosted
from tests.boosting.cases import KINDS, case, fingerprint


@pytest.mark.parametrize("seed", range(3 * len(KINDS)))
@pytest.mark.parametrize("device", ["numba"])
def test_numba_gives_numpys_model(device, seed):
    problem = case(seed)
    assert fingerprint(problem.fit(device=device)) == fingerprint(problem.fit(device="numpy"))


@pytest.mark.parametrize("seed", range(len(KINDS)))
@pytest.mark.parametrize("device", ["cuda"])
def test_cuda_gives_numpys_model(device, seed):
    problem = case(seed, n_rows=400, n_rounds=2)
    problem.model.set_params(max_bins=problem.model.max_bins and 16)
    assert fingerprint(problem.fit(device=device)) == fingerprint(problem.fit(device="numpy"))


@pytest.mark.parametrize("max_leaf_nodes", [2, 9, 40])
@pytest.mark.parametrize("device", ["numba", "cuda"])
def test_best_first_growth_where_splits_fall_out_again(device, max_leaf_nodes):
    """Parity gives weak splits above strong ones, and small integers give ties."""
    random = np.random.default_rng(0)
    X = random.integers(4, size=(600, 5))
    y = (X[:, 0] + X[:, 1] + (X[:, 2] > 1) * X[:, 3]) % 2
    model = HistGradientBoostingClassifier(
        max_iter=2, max_leaf_nodes=max_leaf_nodes, min_samples_leaf=2, max_bins=None
    )
    expected = fingerprint(model.set_params(device="numpy").fit(X, y))
    assert max(tree.n_leaves for tree in model._fit_result.trees) == max_leaf_nodes
    assert fingerprint(model.set_params(device=device).fit(X, y)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 4, 9])
def test_threads_share_large_nodes_without_changing_the_model(seed):
    """The table is large enough for sub-bins, which later rounds recall."""
    problem = case(seed, n_rows=90_000)
    problem.model.set_params(max_bins=None, max_features=1.0, max_depth=3)
    expected = fingerprint(problem.fit(device="numpy"))
    for n_jobs in (1, 2, 5):
        assert fingerprint(problem.fit(device="numba", n_jobs=n_jobs)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_little_memory_and_many_pauses_change_nothing(seed, working_memory, monkeypatch):
    monkeypatch.setattr(boosted, "_FIRST_CAPACITY", 3)
    monkeypatch.setattr(boosted, "VALUES_PER_CALL", 1)
    problem = case(seed, n_rows=2000)
    expected = fingerprint(problem.fit(device="numpy"))
    assert fingerprint(problem.fit(device="numba", memory_limit=1)) == expected


@pytest.mark.parametrize("seed", [2, 4, 7])
def test_the_order_of_the_rows_changes_nothing(seed):
    problem = case(seed, n_rows=300, n_rounds=2)
    problem.model.set_params(early_stopping=False, device="numpy")
    order = np.random.default_rng(0).permutation(300)
    weights = None if problem.weights is None else problem.weights[order]
    shuffled = problem._replace(X=problem.X[order], y=problem.y[order], weights=weights)
    assert fingerprint(shuffled.fit()) == fingerprint(problem.fit())


@pytest.mark.parametrize("device", ["numpy", "cuda"])
def test_a_sparse_table_gives_its_dense_forms_model(device):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 5)) * (random.random((200, 5)) < 0.3)
    y = X[:, 0] - X[:, 1] + random.normal(size=200) / 10
    model = GradientBoostingRegressor(n_estimators=2, subsample=0.7, random_state=0, device="numpy")
    expected = fingerprint(model.fit(X, y))
    assert fingerprint(model.set_params(device=device).fit(csr_array(X), y)) == expected


@pytest.mark.parametrize("seed", [0, 1, 3, 7])
def test_a_warm_start_gives_the_model_of_one_fit(seed):
    problem = case(seed, n_rows=300, n_rounds=3)
    model = problem.model.set_params(device="numpy")
    expected = fingerprint(problem.fit())
    model.set_params(warm_start=True, **{model._rounds_parameter: 1})
    model.fit(problem.X, problem.y, problem.weights)
    model.set_params(**{model._rounds_parameter: 3}).fit(problem.X, problem.y, problem.weights)
    assert fingerprint(model) == expected


@pytest.mark.parametrize("seed", [0, 2])
@pytest.mark.parametrize("device", ["cuda"])
def test_a_view_on_the_card_gives_the_hosts_model_and_log_probabilities(device, seed):
    import cupy as cp

    problem = case(seed, n_rows=200, n_rounds=1)
    problem.model.set_params(max_bins=16, max_depth=2)
    expected = problem.fit(device="numpy").predict_log_proba(problem.X)
    view = cp.asarray(np.repeat(problem.X, 2, axis=0))[::2]
    found = problem._replace(X=view).fit(device=device).predict_log_proba(view)
    assert (found.get() == expected).all()


@pytest.mark.parametrize("device", ["numba"])
def test_rows_of_zero_weight_stay_within_a_warm_starts_smaller_trees(device, monkeypatch):
    """The kernel that adds the leaves' values does not check its indices."""
    add_values = NumbaBoosting.add_values
    are_within = []

    def checked(self, scores, nodes, values):
        are_within.append(nodes.max() < len(values))
        add_values(self, scores, nodes, values)

    monkeypatch.setattr(NumbaBoosting, "add_values", checked)
    X = np.random.default_rng(0).normal(size=(400, 3))
    data = X, X.sum(axis=1) > 0, np.arange(400) % 3
    model = HistGradientBoostingClassifier(max_iter=1, warm_start=True, device=device).fit(*data)
    model.set_params(max_iter=2, max_depth=1).fit(*data)
    assert are_within == [True] * 3
