"""Fits on a real cluster of processes give the bytes of one machine."""

import gc
import os
import signal
import subprocess
import sys

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import gputree
from gputree.grow.grower import Grower
from tests.boosting import cases as boosting
from tests.conftest import REAL_CARD, needs_linux
from tests.distributed.dask_tools import (
    all_partitioned,
    frame_of,
    n_held,
    noisy_table,
    partitioned,
    wait_until,
)
from tests.shards.cases import N_CASES, case, fingerprint

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shared_client():
    cluster = LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def scale_cluster(shared_client):
    """Return a function that gives the current client, with this many workers."""

    def scale(n_workers):
        gc.collect()  # Drops what earlier tests persisted.
        shared_client.cluster.scale(n_workers)
        wait_until(lambda: len(shared_client.nthreads()) == n_workers)
        return shared_client

    return scale


def test_without_a_client_fit_says_so():
    script = "import gputree, dask.array as a; gputree.ID3Classifier().fit(a.eye(2), [0, 1])"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ValueError: X is a Dask collection, but there is no Dask client" in ended.stderr


@pytest.mark.parametrize(
    ("n_workers", "seed"),
    [
        *((1, seed) for seed in (0, 5, 10)),
        *((2, seed) for seed in range(N_CASES)),
        *((3, N_CASES + seed) for seed in (2, 5, 11)),
    ],
)
def test_uneven_and_empty_partitions_give_one_machines_bytes(
    n_workers, seed, scale_cluster, depth_by_depth
):
    model, data = case(seed, 300)
    expected = fingerprint(model.set_params(device="numpy").fit(*data))
    client = scale_cluster(n_workers)
    assert fingerprint(model.fit(*all_partitioned(data, [0, 7, 190, 0]))) == expected
    wait_until(lambda: not n_held(client))


@pytest.mark.parametrize("kind", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_numba_workers_send_histograms_and_finish_subtrees(kind, scale_cluster, monkeypatch):
    monkeypatch.setattr("gputree.shards.candidate_scan.MANY_ENTRIES", 5000)
    monkeypatch.setattr("gputree.shards.candidate_scan.MANY_WORKERS", 2)
    X, y = noisy_table(120_000)
    model = getattr(gputree, kind)(max_depth=9, device="numba")
    expected = fingerprint(model.fit(X, y))
    scale_cluster(2)
    assert fingerprint(model.fit(*all_partitioned((X, y), [50_000, 900]))) == expected
    assert model.device_ == "numba"


@pytest.mark.parametrize("kind", ["DecisionTreeClassifier", "ID3Classifier", "C45Classifier"])
def test_classes_levels_and_gaps_that_only_one_partition_has_count_for_all(
    kind, scale_cluster, depth_by_depth
):
    random = np.random.default_rng(0)
    n = 90
    frame = pd.DataFrame(
        {
            "text": [*random.choice(["b", "c"], 30), *[None] * 30, *random.choice(["a", "c"], 30)],
            "count": pd.array([*random.integers(4, size=n - 5), *[None] * 5], "Int16"),
            "size": random.integers(5, size=n).astype(np.float32),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(4, size=n), "D"),
        }
    )
    y = pd.Series([*random.choice(["no", "yes"], 60), *random.choice(["maybe", "no"], 30)])
    model = getattr(gputree, kind)()
    expected = fingerprint(model.fit(frame, y))
    expected_text = model.to_text()

    scale_cluster(2)
    X = partitioned(frame, [30, 30])
    assert fingerprint(model.fit(X, partitioned(y, [30, 30]))) == expected
    assert model.to_text() == expected_text
    assert model.classes_.tolist() == ["maybe", "no", "yes"]
    assert model.predict(X).compute().tolist() == model.predict(frame).tolist()
    # y may also be cut differently, or not at all.
    assert fingerprint(model.fit(X, partitioned(y, [11]))) == expected
    assert fingerprint(model.fit(X, y)) == expected


def test_validation_rows_on_the_cluster_prune_the_same(scale_cluster, depth_by_depth):
    X, y = noisy_table(400)
    X_val = X[::3]
    y_val = 1 - y[::3] * (X_val[:, 0] > 0)
    tree = gputree.DecisionTreeClassifier(pruning="reduced_error", max_depth=5)
    expected = fingerprint(tree.fit(X, y, X_val=X_val, y_val=y_val))

    scale_cluster(2)
    lazy_X_val, lazy_y_val = all_partitioned((X_val, y_val), [9])
    tree.fit(*all_partitioned((X, y), [150]), X_val=lazy_X_val, y_val=lazy_y_val)
    assert fingerprint(tree) == expected


def test_the_out_of_bag_score_is_one_machines(scale_cluster, depth_by_depth):
    X, y = noisy_table(400)
    forest = gputree.RandomForestClassifier(30, max_depth=2, oob_score=True, random_state=0)
    expected = forest.fit(X, y).oob_score_
    scale_cluster(2)
    assert forest.fit(*all_partitioned((X, y), [150])).oob_score_ == expected


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_poisson_deviance_leaves_the_rows_with_their_workers(
    n_outputs, scale_cluster, depth_by_depth, monkeypatch
):
    X, _ = noisy_table(400)
    y = np.exp(X[:, :n_outputs]).squeeze()
    tree = gputree.DecisionTreeRegressor(criterion="poisson", max_depth=3)
    expected = fingerprint(tree.fit(X, y))
    scale_cluster(2)
    monkeypatch.delattr("gputree.shards.trainer.ShardedTrainer._grow_on_one_worker")
    assert fingerprint(tree.fit(*all_partitioned((X, y), [150]))) == expected


def test_absolute_error_gives_one_machines_bytes(scale_cluster, depth_by_depth):
    table, _ = noisy_table(400)
    tree = gputree.DecisionTreeRegressor(criterion="absolute_error", max_depth=3)
    expected = fingerprint(tree.fit(table[:, 1:], table[:, 0]))
    scale_cluster(2)
    lazy_table = partitioned(table, [150])
    assert fingerprint(tree.fit(lazy_table[:, 1:], lazy_table[:, 0])) == expected


def after_depth(monkeypatch, depth, action):
    """Call `action` once, when a fit has split nodes of `depth`. Returns the calls still due."""
    split = Grower._split
    due = [action]

    def interrupted(self, nodes, candidates):
        split(self, nodes, candidates)
        if due and (nodes["depth"] >= depth).any():
            due.pop()()

    monkeypatch.setattr(Grower, "_split", interrupted)
    return due


@pytest.mark.parametrize("kind", ["DecisionTreeClassifier", "C45Classifier"])
def test_a_worker_killed_during_a_fit_changes_nothing(
    kind, scale_cluster, depth_by_depth, monkeypatch
):
    X, y = noisy_table(1500)
    model = getattr(gputree, kind)(max_depth=5, device="numpy")
    expected = fingerprint(model.fit(X, y))
    client = scale_cluster(2)

    def kill_busiest_worker():
        results = client.has_what()
        busiest = max(results, key=lambda address: len(results[address]))
        os.kill(client.run(os.getpid)[busiest], signal.SIGKILL)

    due = after_depth(monkeypatch, 2, kill_busiest_worker)
    assert fingerprint(model.fit(*all_partitioned((X, y), [400, 400, 400]))) == expected
    assert not due


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_a_failed_fit_leaves_only_what_the_user_persisted(
    failure, scale_cluster, depth_by_depth, monkeypatch
):
    X, y = noisy_table(1500)
    client = scale_cluster(2)
    persisted = client.persist(partitioned(X, [700]))
    n_persisted = 4  # Two partitions, each with a task and a result.
    tree = gputree.DecisionTreeClassifier()
    earlier_fit = fingerprint(tree.fit(X[:9], y[:9]))
    wait_until(lambda: n_held(client) == n_persisted)

    def fail():
        raise failure

    after_depth(monkeypatch, 1, fail)
    with pytest.raises(failure) as caught:  # Its traceback keeps the fit's frames alive.
        tree.fit(persisted, partitioned(y, [700]))
    wait_until(lambda: n_held(client) == n_persisted)
    assert caught.traceback
    assert fingerprint(tree) == earlier_fit
    assert np.array_equal(persisted.compute(), X)


def test_bad_input_is_named_and_leaves_nothing(scale_cluster):
    X, y = noisy_table(60)
    client = scale_cluster(2)
    tree = gputree.DecisionTreeClassifier()
    y_with_gap = np.where(np.arange(60) == 33, np.nan, y)
    y_reversed = pd.Series(y)[::-1]
    numbers = pd.DataFrame({"a": np.arange(60.0)})
    words = pd.DataFrame({"a": [*map(str, range(59)), "n/a"]})
    mixed = frame_of([numbers[:30], words[30:]])
    for data, message in [
        (all_partitioned((X, y_with_gap), [30]), "y in partition 1 is missing .* row 3"),
        ((partitioned(X, [30]), y[:-1]), "one value for each of the 60 rows"),
        ((partitioned(X[:0], []), y[:0]), "X is empty"),
        ((da.from_array(y), y), "table of rows by columns"),
        ((partitioned(words, [30]), y), "column 'a' of X holds numbers, but also the text 'n/a'"),
        ((mixed, y), "column 'a' of X holds numbers in some partitions, and text"),
        (all_partitioned((numbers, y_reversed), []), "same rows in different orders"),
    ]:
        with pytest.raises(ValueError, match=message):
            tree.fit(*data)
    with pytest.raises(ValueError, match="needs at least"):
        tree.set_params(memory_limit="1kB").fit(partitioned(X, [30]), y)
    wait_until(lambda: not n_held(client))


def emulate_a_card():
    """Make `device="auto"` choose the emulated card in this process, for any table."""
    from gputree.backends import devices
    from tests import cuda_on_cpu

    cuda_on_cpu.install()
    devices._import_problem.cache_clear()
    devices.CUDA_MIN_VALUES = 0


@needs_linux
@pytest.mark.skipif(REAL_CARD, reason="every worker would find the card")
def test_cuda_and_cpu_workers_share_a_fit(scale_cluster, depth_by_depth):
    client = scale_cluster(2)
    client.run(emulate_a_card, workers=list(client.nthreads())[:1])
    for seed in (0, 5, 10, 11, 15):
        model, data = case(seed, 200)
        expected = fingerprint(model.set_params(device="numpy").fit(*data))
        model.set_params(device="auto").fit(*all_partitioned(data, [40, 70, 30]))
        assert model.device_ == "cuda+numpy"
        assert fingerprint(model) == expected


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_a_booster_gives_the_bytes_of_one_machine(seed, scale_cluster, depth_by_depth):
    client = scale_cluster(2)
    problem = boosting.case(seed, n_rows=400, n_rounds=2)
    expected = problem.fit(device="numpy", max_depth=2)
    X, y, weights = all_partitioned(problem[1:], [150, 0, 90])
    model = problem._replace(X=X, y=y, weights=weights).fit(device="numpy", max_depth=2)
    assert boosting.fingerprint(model) == boosting.fingerprint(expected)
    assert (model.predict(X).compute() == expected.predict(problem.X)).all()
    wait_until(lambda: n_held(client) == 0)


def test_a_boosters_validation_rows_may_be_on_the_cluster_too(scale_cluster):
    scale_cluster(2)
    X, y = noisy_table(500)
    model = gputree.HistGradientBoostingClassifier(
        max_iter=2, max_depth=2, scoring="roc_auc", device="numpy"
    )
    expected = boosting.fingerprint(model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:]))
    X_val, y_val = all_partitioned((X[400:], y[400:]), [30])
    model.fit(*all_partitioned((X[:400], y[:400]), [100]), X_val=X_val, y_val=y_val)
    assert boosting.fingerprint(model) == expected
