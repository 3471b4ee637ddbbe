"""Subtrees that a back end grows by itself are NumPy's, however short of room it is."""

import numpy as np
import pytest
from sklearn.base import clone

from gputree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestRegressor
from gputree.backends.numba import thin_candidates
from gputree.backends.numba.subtrees import grower as numba_grower
from tests.conftest import emulated

MODELS = [
    DecisionTreeClassifier(),
    DecisionTreeClassifier(max_features=1, random_state=0),
    DecisionTreeClassifier(splitter="random", max_features=2, random_state=0),
    DecisionTreeRegressor(min_samples_leaf=2, min_impurity_decrease=1e-3),
    DecisionTreeRegressor(max_bins=15, max_features=5, random_state=0),
    RandomForestRegressor(3, max_depth=6, random_state=0),
]


def trees_of(model, device, X, y, **parameters):
    model = clone(model).set_params(device=device, **parameters).fit(X, y)
    return [member.tree_.tobytes() for member in getattr(model, "estimators_", [model])]


def awkward_table(seed, n_rows):
    """Most columns are constant, so draws often find no cut, and targets have a long tail."""
    random = np.random.default_rng(seed)
    X = np.zeros((n_rows, 7))
    X[:, 1] = random.normal(size=n_rows)
    X[:, 4] = random.integers(0, 3, n_rows)
    X[:, 6] = np.where(random.random(n_rows) < 0.2, np.nan, random.lognormal(0, 9, n_rows))
    return X, np.floor(np.exp(X[:, 1] + random.normal(size=n_rows))).clip(max=40)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2 * len(MODELS)))
def test_cuda_with_few_slots_short_batches_and_small_windows(seed, monkeypatch, small_node):
    from gputree.backends.cuda.subtrees.grower import CudaSubtreeGrower

    emulated.seed = seed
    random = np.random.default_rng(seed)
    make_room = CudaSubtreeGrower._make_room

    def little_room(grower, *arguments):
        room = make_room(grower, *arguments)
        return room._replace(
            n_slots=min(room.n_slots, int(random.integers(1, 9))),
            batch_nodes=int(random.integers(3, 20)),
            max_gathered=int(random.integers(20, 60)),
        )

    monkeypatch.setattr(CudaSubtreeGrower, "_make_room", little_room)
    small_node("cuda", 8)
    X, y = awkward_table(seed, 200)
    model = MODELS[seed % len(MODELS)]
    assert trees_of(model, "cuda", X, y) == trees_of(model, "numpy", X, y)


@pytest.mark.slow
def test_cuda_grows_subtrees_in_several_turns(monkeypatch):
    monkeypatch.setattr("gputree.backends.cuda.subtrees.grower.free_memory", lambda: 200_000)
    X, y = awkward_table(0, 300)
    emulated.launched.clear()
    assert trees_of(MODELS[3], "cuda", X, y) == trees_of(MODELS[3], "numpy", X, y)
    assert emulated.launched["lay_out"] > 1


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 400], ids=["shared memory", "scratch"])
def test_cuda_cuts_a_wide_bin_again_and_again(n_classes, monkeypatch):
    """Three bins leave long runs of entries, whose values span hundreds of powers of ten."""
    monkeypatch.setattr("gputree.grow.memory.MAX_BINS", 3)
    random = np.random.default_rng(0)
    X = random.lognormal(0, 90, (900, 1)) * random.choice([-1, 1], (900, 1))
    X[:300] = 1 + random.integers(0, 50, (300, 1)) * 2.0**-52
    y = random.permutation(900) % n_classes
    model = DecisionTreeClassifier(max_depth=2)
    assert trees_of(model, "cuda", X, y) == trees_of(model, "numpy", X, y)


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_numba_pauses_at_every_node_and_outgrows_its_arrays(model, n_jobs, monkeypatch):
    monkeypatch.setattr(numba_grower, "VALUES_PER_CALL", 1)
    monkeypatch.setattr(numba_grower, "_LEAST_SHARED_VALUES", 1)
    monkeypatch.setattr(numba_grower, "_FIRST_STACK_FRAMES", 1)
    monkeypatch.setattr(numba_grower, "_OUTPUT_PER_SCRATCH", 0)
    monkeypatch.setattr(numba_grower, "_MAX_SLOTS", 3)
    X, y = awkward_table(n_jobs, 3000)
    assert trees_of(model, "numba", X, y, n_jobs=n_jobs) == trees_of(model, "numpy", X, y)


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_numba_keeps_sub_bins_from_a_node_to_its_larger_child(seed, n_jobs):
    """On noise, splits cut off a few entries, some of which then come to hold ranks."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(2 * thin_candidates.LEAST_NODE_SIZE, 4))
    X[random.random(len(X)) < 0.1, 0] = np.nan
    X = X.astype(np.float32) if seed < 2 else X
    model = DecisionTreeRegressor(max_depth=7) if seed % 2 else DecisionTreeClassifier(max_depth=7)
    y = random.integers(0, 2, len(X))
    assert trees_of(model, "numba", X, y, n_jobs=n_jobs) == trees_of(model, "numpy", X, y)


@pytest.mark.slow
def test_numba_gathers_little_of_a_large_node_of_noise(monkeypatch):
    from gputree.backends.numba import stages

    n_gathered = []
    gather = stages.gather

    def counting_gather(entries, nodes, pairs, *more):
        n_gathered.append(pairs["size"].sum())
        return gather(entries, nodes, pairs, *more)

    monkeypatch.setattr(stages, "gather", counting_gather)
    random = np.random.default_rng(0)
    X = random.normal(size=(1_000_000, 4)).astype(np.float32)
    y = random.integers(0, 2, len(X))
    DecisionTreeClassifier(max_depth=1, device="numba", n_jobs=2).fit(X, y)
    assert 0 < sum(n_gathered) < X.size / 10
