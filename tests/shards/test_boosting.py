"""A booster whose table is in shards gives the bytes of one device."""

import numpy as np
import pytest

from gputree import HistGradientBoostingRegressor
from gputree.boosting import growth
from tests.boosting.cases import KINDS, case, fingerprint


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=() if seed < 4 else pytest.mark.slow) for seed in range(len(KINDS))],
)
def test_shards_give_the_model_of_one_device(seed, in_shards):
    problem = case(seed, n_rows=300, n_rounds=2)
    expected = fingerprint(problem.fit(device="numpy"))
    in_shards(n_shards=3, max_subtree=60)
    assert fingerprint(problem.fit(device="numpy")) == expected


def test_shards_without_any_training_row_and_given_validation_rows(in_shards):
    X, y = case(4, n_rows=400)[1:3]
    arguments = X[:300], y[:300], np.arange(300) >= 120
    model = HistGradientBoostingRegressor(max_iter=2, max_depth=2, device="numpy")
    expected = fingerprint(model.fit(*arguments, X_val=X[300:], y_val=y[300:]))
    in_shards(n_shards=3, max_subtree=60)
    assert fingerprint(model.fit(*arguments, X_val=X[300:], y_val=y[300:])) == expected


def test_a_memory_limit_counts_the_scores_and_streams_the_table(monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 200))
    model = HistGradientBoostingRegressor(max_iter=1, max_depth=1, max_bins=4, device="numpy")
    expected = fingerprint(model.fit(X, X[:, 0]))
    monkeypatch.setattr(growth.DeviceGrowth, "load", None)
    assert fingerprint(model.set_params(memory_limit="1.8MB").fit(X, X[:, 0])) == expected
    with pytest.raises(ValueError, match="memory_limit is 500,000 bytes"):
        model.set_params(memory_limit="0.5MB").fit(X, X[:, 0])
