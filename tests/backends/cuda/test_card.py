"""The card and its memory: what a fit takes, what it gives back, and what is said if it fails."""

import os

import cupy as cp
import numpy as np
import pytest

from gputree import DecisionTreeClassifier
from gputree.backends.cuda import card
from gputree.backends.cuda.memory import FIT_POOL
from gputree.backends.cuda.subtrees.rounds import Rounds
from tests.conftest import leave_free, only_emulated
from tests.problems import random_problem


@only_emulated
def test_a_missing_card_is_named(monkeypatch):
    def no_driver():
        raise cp.cuda.runtime.CUDARuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setattr(cp.cuda.runtime, "getDeviceCount", no_driver)
    with pytest.raises(RuntimeError, match="device='cuda' cannot be used: no NVIDIA card"):
        random_problem(0, 10).fit(device="cuda")


def test_a_forked_process_is_told_to_spawn(monkeypatch):
    monkeypatch.setattr(card, "_started_in", os.getppid())
    with pytest.raises(RuntimeError, match="Start workers with the 'spawn' method"):
        random_problem(0, 10).fit(device="cuda")


def held_bytes():
    return {"default": cp.get_default_memory_pool().total_bytes(), "fits": FIT_POOL.total_bytes()}


def test_a_fit_holds_no_device_memory_when_it_ends_or_fails(monkeypatch):
    problem = random_problem(5, 200)
    problem = problem._replace(X=cp.asarray(problem.X), y=cp.asarray(problem.y))
    cp.get_default_memory_pool().free_all_blocks()
    before = held_bytes() | {"fits": 0}
    assert problem.fit().device_ == "cuda"
    assert held_bytes() == before

    monkeypatch.setattr(Rounds, "_split", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError) as caught:
        problem.fit()
    assert caught.tb  # It would keep the fit's frames, and with them its arrays.
    assert held_bytes() == before


@only_emulated
def test_a_full_card_is_named_and_the_model_kept():
    problem = random_problem(0, 5000)
    model = problem.fit(device="numpy")
    before = model.tree_
    leave_free(50_000)
    with pytest.raises(MemoryError, match="Card 0 has too little free memory"):
        model.set_params(device="cuda").fit(problem.X, problem.y)
    assert model.tree_ is before


def test_a_host_table_goes_up_in_chunks(monkeypatch):
    monkeypatch.setattr("gputree.backends.cuda.transfer.CHUNK_BYTES", 100)
    monkeypatch.setattr("gputree.backends.cuda.predict.HOST_CHUNK_BYTES", 700)
    problem = random_problem(0, 200)
    expected = problem.fit(device="numpy")
    model = problem.fit(device="cuda")
    assert model.tree_.tobytes() == expected.tree_.tobytes()
    assert np.array_equal(model.apply(problem.X), expected.apply(problem.X))


@only_emulated
def test_random_cuts_of_many_columns_and_classes_fit_a_small_card(monkeypatch):
    monkeypatch.setattr("gputree.backends.cuda.scan_random.MAX_SUM_BYTES", 200_000)
    X = np.random.default_rng(0).random((300, 100), np.float32)
    y = np.arange(300) % 100
    model = DecisionTreeClassifier(splitter="random", random_state=0, memory_limit="100MB")
    expected = model.set_params(device="numpy").fit(X, y).tree_
    leave_free(1_000_000)
    assert model.set_params(device="cuda").fit(X, y).tree_.tobytes() == expected.tobytes()
