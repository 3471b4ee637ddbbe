"""The fall in squared error by single columns, as `rank_splits` reports it for regression."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from gputree import rank_splits


def loss(y, weights):
    return np.sum(weights * (y - np.average(y, weights=weights)) ** 2)


def brute_force(column, y, weights):
    """Return the best cut, or NaN for text, and the loss that it removes among the known rows."""
    known = column.notna().to_numpy()
    values = column.to_numpy()[known]
    y = y[known]
    weights = weights[known]

    def removed(groups):
        remaining = [loss(y[groups == group], weights[groups == group]) for group in set(groups)]
        return loss(y, weights) - sum(remaining)

    if isinstance(values[0], str):
        return np.nan, removed(values)
    distinct = np.unique(values)
    cuts = (distinct[:-1] + distinct[1:]) / 2
    gains = [removed(values <= cut) for cut in cuts]
    return cuts[np.argmax(gains)], max(gains)


@pytest.mark.parametrize("seed", range(4))
def test_gains_and_cuts_are_those_of_brute_force(device, seed):
    random = np.random.default_rng(seed)
    n_rows = 60
    X = pd.DataFrame(
        {
            "number": random.normal(size=n_rows),
            "count": random.integers(5, size=n_rows).astype(float),
            "text": random.choice(list("abcd"), n_rows),
        }
    )
    y = 1e6 + 10.0**seed * (X["number"] + (X["text"] == "a") + random.normal(size=n_rows))
    y = y.to_numpy()
    X = X.mask(random.random(X.shape) < 0.2 * (seed % 2))
    weights = random.uniform(0.1, 3, n_rows) if seed > 1 else np.ones(n_rows)

    ranks = rank_splits(X, y, weights, task="regression", device=device)

    cuts, removed = np.transpose([brute_force(X[name], y, weights) for name in X])
    assert ranks.columns.tolist() == ["column", "cut", "gain", "r2"]
    np.testing.assert_allclose(ranks["cut"], cuts)
    np.testing.assert_allclose(ranks["gain"], removed / weights.sum(), rtol=1e-6)
    np.testing.assert_allclose(ranks["r2"], removed / loss(y, weights), rtol=1e-6)
    assert ranks.equals(rank_splits(X, y, weights, task="regression", device="numpy"))


@pytest.mark.parametrize("container", [np.array, csr_matrix])
def test_a_column_that_cannot_split_gains_nothing(container):
    X = container(np.array([[0, 1, np.nan], [0, 1, np.nan], [2, 1, np.nan], [2, 1, 3]]))
    ranks = rank_splits(X, [0.5, 0.5, 2.5, 2.5], task="regression")
    np.testing.assert_array_equal(ranks["cut"], [1, np.nan, np.nan])
    assert ranks["gain"].tolist() == pytest.approx([1, 0, 0])


def test_a_constant_target_has_no_gains():
    assert rank_splits(np.eye(2), [0.5, 0.5], task="regression")["r2"].tolist() == [0, 0]


def test_an_unknown_task_is_refused():
    with pytest.raises(ValueError, match="task must be 'classification' or 'regression'"):
        rank_splits(np.eye(2), [0, 1], task="ranking")
