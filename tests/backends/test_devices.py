"""How `device="auto"` chooses."""

import numpy as np

from gputree import DecisionTreeClassifier, GradientBoostingRegressor
from gputree.backends import devices


def test_auto_turns_to_a_warm_numba_once_there_has_been_work_enough(monkeypatch):
    X = np.random.default_rng(0).random((1000, 1))
    DecisionTreeClassifier(device="numba").fit(X, X[:, 0] > 0.5)
    monkeypatch.setattr(devices, "_fitted_values", 0)
    monkeypatch.setattr(devices, "NUMBA_MIN_VALUES", 100_000)
    used = [DecisionTreeClassifier().fit([[0], [1]], [0, 1]).device_ for _ in range(4)]
    assert used == ["numpy", "numpy", "numba", "numba"]


def test_each_round_of_a_booster_counts_as_a_fit(monkeypatch):
    def device_chosen(n_rounds):
        monkeypatch.setattr(devices, "_fitted_values", 0)
        GradientBoostingRegressor(n_estimators=n_rounds, device="numpy").fit([[0], [1]], [0, 1])
        return devices.choose("auto", 1, 0, None).backend

    assert (device_chosen(2), device_chosen(50)) == ("numpy", "numba")
