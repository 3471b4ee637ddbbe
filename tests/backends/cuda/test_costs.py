"""What a depth of a tree asks of the card does not grow with its nodes or rows."""

import cupy as cp
import numpy as np
import pytest

from gputree import DecisionTreeClassifier, DecisionTreeRegressor, HistGradientBoostingClassifier
from gputree.backends.cuda.memory import FIT_POOL
from gputree.backends.cuda.subtrees.records import ROUND
from gputree.backends.cuda.subtrees.rounds import Rounds
from gputree.boosting.booster import Booster
from tests.conftest import emulated, only_emulated
from tests.cuda_on_cpu.costs import depth_costs

pytestmark = only_emulated


@pytest.mark.slow
def test_launches_and_copies_of_a_regression_do_not_grow_with_the_nodes(small_node):
    small_node("cuda", 16)
    X = np.random.default_rng(0).random((2500, 3))
    tree = DecisionTreeRegressor(max_depth=8, device="cuda").fit(X, X.sum(axis=1))
    assert tree.get_n_leaves() > 200
    # Besides one for each depth: the root twice, the result, and two for new quantisations.
    assert emulated.counts["to_host"] <= 8 + 5
    assert emulated.counts["launches"] <= 22 * 8


@pytest.mark.parametrize(
    ("search", "n_rows", "copies", "n_launches"),
    [
        ("exact", 4000, 16, 18),
        pytest.param("binned", 4000, 16, 12, marks=pytest.mark.slow),
        pytest.param("random cuts", 4000, 16, 12, marks=pytest.mark.slow),
        ("small nodes", 120, 2, 7),
    ],
)
def test_a_depth_is_one_wait_whatever_its_nodes_and_rows(search, n_rows, copies, n_launches):
    for costs in (depth_costs(search, n_rows), depth_costs(search, n_rows, copies)):
        assert list(zip(*costs, strict=True)) == [(n_launches, 1, 0, 1, ROUND.itemsize)] * 6


def test_a_fit_takes_few_blocks_from_the_driver(monkeypatch):
    block_sizes = []
    from_driver = FIT_POOL._allocator

    def counting_allocator(n_bytes):
        block_sizes.append(n_bytes)
        return from_driver(n_bytes)

    monkeypatch.setattr(FIT_POOL, "_allocator", counting_allocator)
    X = np.random.default_rng(0).random((4000, 3), np.float32)
    y = X.sum(axis=1) * 8 // 2 % 2
    DecisionTreeClassifier(max_depth=6, device="cuda").fit(X, y)
    assert 0 < np.count_nonzero(block_sizes) <= 3


def test_a_fit_uses_the_allocator_that_the_caller_has_set():
    pool = cp.cuda.MemoryPool()
    X = np.random.default_rng(0).random((300, 3))
    with cp.cuda.using_allocator(pool.malloc):
        DecisionTreeClassifier(max_depth=2, device="cuda").fit(X, X[:, 0] > 0.5)
    assert pool.total_bytes() > X.nbytes
    assert pool.used_bytes() == 0


@pytest.mark.slow
@pytest.mark.parametrize("max_bins", [None, 255])
@pytest.mark.parametrize("limits", [{"max_depth": 3}, {"max_depth": 5}, {"max_leaf_nodes": 8}])
def test_a_round_of_boosting_waits_once_a_depth_and_asks_the_driver_for_nothing(
    limits, max_bins, monkeypatch
):
    events = []
    from_driver = FIT_POOL._allocator

    def counting_allocator(n_bytes):
        events.append("block" if n_bytes else "nothing")
        return from_driver(n_bytes)

    monkeypatch.setattr(FIT_POOL, "_allocator", counting_allocator)
    one_depth = Rounds._round
    monkeypatch.setattr(Rounds, "_round", lambda self: events.append("depth") or one_depth(self))
    by_round = []
    add_round = Booster.add_round

    def counting_round(booster):
        waits = emulated.waits + emulated.counts["syncs"]
        by_round.append((events.count("block"), events.count("depth"), waits))
        return add_round(booster)

    monkeypatch.setattr(Booster, "add_round", counting_round)
    X = np.random.default_rng(0).random((1500, 3), np.float32)
    model = HistGradientBoostingClassifier(max_iter=5, max_bins=max_bins, device="cuda", **limits)
    model.fit(X, X.sum(axis=1) + np.random.default_rng(1).normal(size=1500) > 1.5)
    n_blocks, n_depths, n_waits = np.diff(by_round[1:], axis=0).T
    assert not n_blocks.any()
    # The gradients' range, the root's sums, the finished tree and the loss are the others.
    assert (n_waits <= n_depths + 4).all()
    # One describes the root, and a node that needs a finer quantisation comes one late.
    assert (n_depths <= limits.get("max_depth", 7) + 3).all()
