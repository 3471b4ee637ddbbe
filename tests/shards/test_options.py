"""Poisson deviance, several outputs and monotonic columns are summed by shards, as all else is."""

import numpy as np
import pytest

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.shards.cases import fingerprint
from tests.shards.test_sub_bins import use_sub_bins

random = np.random.default_rng(0)
X = random.normal(size=(900, 3))
SIGNAL = X[:, 0] - X[:, 1] + np.sin(3 * X[:, 0]) + random.normal(size=len(X))
X[random.random(X.shape) < 0.05] = np.nan
OUTPUTS = np.column_stack([SIGNAL, 1e6 + SIGNAL**2])

CASES = {
    "poisson": (DecisionTreeRegressor(criterion="poisson"), random.poisson(np.exp(SIGNAL / 3))),
    "monotonic": (DecisionTreeRegressor(monotonic_cst=[1, -1, 0]), SIGNAL),
    "monotonic-random": (
        DecisionTreeClassifier(monotonic_cst=[1, 1, 0], splitter="random"),
        SIGNAL > 0,
    ),
    "outputs": (DecisionTreeRegressor(), OUTPUTS),
    "labels": (DecisionTreeClassifier(), OUTPUTS.argsort(axis=0).argsort(axis=0) // [450, 300]),
}


@pytest.mark.parametrize("max_subtree", [0, 200])
@pytest.mark.parametrize("case", CASES)
def test_shards_give_one_machines_bytes(device, case, max_subtree, in_shards, monkeypatch):
    model, y = CASES[case]
    model.set_params(max_depth=5, random_state=0, device="numpy")
    expected = fingerprint(model.fit(X, y))

    in_shards(3, max_subtree)
    monkeypatch.delattr("gputree.shards.trainer.ShardedTrainer._grow_on_one_worker")
    monkeypatch.setattr("gputree.grow.memory.MAX_BINS", 9)
    if max_subtree:
        use_sub_bins(monkeypatch)
    assert fingerprint(model.set_params(device=device).fit(X, y)) == expected


@pytest.mark.parametrize("max_subtree", [0, 200])
def test_many_levels_are_charged_as_on_one_machine(device, max_subtree, in_shards):
    with_levels = np.column_stack([X, np.arange(len(X)) * 7 % 60])
    y = SIGNAL + 3 * np.sin(with_levels[:, 3])
    weights = 1 + np.arange(len(X)) % 3
    model = DecisionTreeRegressor(max_depth=6, categorical_features=[3], device="numpy")
    expected = fingerprint(model.fit(with_levels, y, weights))
    assert 3 in model.tree_.feature

    in_shards(3, max_subtree)
    assert fingerprint(model.set_params(device=device).fit(with_levels, y, weights)) == expected
