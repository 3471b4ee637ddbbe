"""C4.5's copies of rows with gaps, and those of subtree raising, stay within `memory_limit`."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from gputree import C45Classifier, DecisionTreeClassifier
from tests.problems import random_frame


def half_missing(n_rows):
    """Return categories of ten levels, with half of their values missing, and two classes."""
    random = np.random.default_rng(0)
    levels = random.integers(10, size=(n_rows, 6))
    y = (levels[:, 0] + levels[:, 1] > 9) ^ (random.random(n_rows) < 0.1)
    X = pd.DataFrame(np.where(random.random(levels.shape) < 0.5, np.nan, levels))
    return X.astype("category"), y


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "model", [C45Classifier(), DecisionTreeClassifier(pruning="error_based")], ids=["c45", "cart"]
)
@pytest.mark.filterwarnings("ignore:.*like an ID")
def test_few_copies_at_a_time_give_the_same_tree(model, seed, monkeypatch):
    X, y, weights = random_frame(seed, 300, 3)
    expected = model.fit(X, y, weights).tree_.tobytes()
    monkeypatch.setattr("gputree.grow.memory._DEFAULT_KEPT", 0)
    monkeypatch.setattr("gputree.grow.memory._KEPT_BYTES", 2**18 << seed % 3 * 2)
    monkeypatch.setattr("gputree.grow.memory._COPY_BYTES", 2**22)
    assert model.fit(X, y, weights).tree_.tobytes() == expected


@pytest.mark.slow
def test_millions_of_copies_pass_through_a_small_limit():
    X, y = half_missing(20_000)
    limit = 20_000_000
    model = C45Classifier(device="numba", memory_limit=limit)
    model.fit(X[:500], y[:500])  # Compiles.
    tracemalloc.start()
    model.fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < limit
    assert model.set_params(pruning=None).fit(X, y).tree_.n_node_samples.sum() > 2_000_000
