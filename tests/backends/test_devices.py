"""How `device="auto"` chooses."""

import numpy as np

from gputree import DecisionTreeClassifier
from gputree.backends import devices


def test_auto_turns_to_a_warm_numba_once_there_has_been_work_enough(monkeypatch):
    X = np.random.default_rng(0).random((1000, 1))
    DecisionTreeClassifier(device="numba").fit(X, X[:, 0] > 0.5)
    monkeypatch.setattr(devices, "_fitted_values", 0)
    monkeypatch.setattr(devices, "NUMBA_MIN_VALUES", 100_000)
    used = [DecisionTreeClassifier().fit([[0], [1]], [0, 1]).device_ for _ in range(4)]
    assert used == ["numpy", "numpy", "numba", "numba"]
