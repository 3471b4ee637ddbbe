"""`device="auto"` does not wait for Numba's compiler, and still comes to use Numba."""

import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import gputree
from gputree.backends import devices
from gputree.backends.compile_guard import check_may_compile
from gputree.backends.numba.backend import NumbaBackend
from gputree.estimators.warm_up import background, choice
from gputree.estimators.warm_up.recipes import FEW_ROWS, every_recipe
from tests.conftest import backend_class

X = np.random.default_rng(0).normal(size=(300, 4))
Y = X[:, 0] > X[:, 1]


@pytest.fixture
def requests(monkeypatch):
    """Make Numba due but cold, and return the list of what the background is asked for."""

    def compile_first(*arguments):
        check_may_compile()
        raise AssertionError("This would wait for the compiler.")

    asked = []
    monkeypatch.setattr(devices, "NUMBA_MIN_VALUES", 0)
    monkeypatch.setattr(devices, "_PREDICT_MIN_VALUES", 0)
    monkeypatch.setattr(choice, "_loaded", set())
    monkeypatch.setattr(choice, "compile_in_background", asked.append)
    for method in ("sample_keys", "encode", "predict", "vote"):
        monkeypatch.setattr(NumbaBackend, method, compile_first)
    return asked


@pytest.mark.parametrize(
    "model",
    [
        gputree.DecisionTreeClassifier(class_weight="balanced"),
        gputree.DecisionTreeClassifier(pruning="reduced_error", random_state=0),
        gputree.C45Classifier(),
        gputree.ExtraTreesRegressor(4, n_jobs=2, bootstrap=True, oob_score=False),
    ],
    ids=repr,
)
def test_numpy_works_while_the_cache_is_cold(model, requests):
    model.fit(X, Y).predict(X)
    assert model.device_ == "numpy"
    assert [len(recipes) for recipes in requests] == [1, 0]


def test_ranking_splits_does_not_wait_either(requests):
    assert len(gputree.rank_splits(X, Y)["gain"]) == 4
    assert len(requests) == 1


def test_a_named_device_and_a_huge_table_do_compile(requests, monkeypatch):
    with pytest.raises(AssertionError, match="wait for the compiler"):
        gputree.DecisionTreeClassifier(device="cpu").fit(X, Y)
    monkeypatch.setattr(choice, "_VALUES_WORTH_COMPILING", X.size)
    with pytest.raises(AssertionError, match="wait for the compiler"):
        gputree.DecisionTreeClassifier().fit(X, Y)
    assert not requests


@pytest.fixture
def starts(monkeypatch, tmp_path):
    """Allow the background, and return the list of the locks that processes are started with."""
    locks = []
    monkeypatch.delenv(background.SWITCH)
    monkeypatch.setattr("gputree.backends.numba.caching.cache_folder", lambda: tmp_path)
    monkeypatch.setattr(background, "_requested", set())
    monkeypatch.setattr(background, "_started", [])

    def start(recipes, lock, **options):
        locks.append(lock)
        return subprocess.Popen([sys.executable, "-c", ""])

    monkeypatch.setattr(background, "start_compiler", start)
    yield locks
    for process in background._started:
        process.wait()


def test_one_process_compiles_at_a_time_and_each_recipe_once(starts):
    first, second = every_recipe()[0][:2]
    background.compile_in_background([first])
    background.compile_in_background([second])
    assert len(starts) == 1

    long_ago = time.time() - background.TIME_LIMIT - 1
    os.utime(starts[0], (long_ago, long_ago))
    background.compile_in_background([first])
    assert len(starts) == 1
    background.compile_in_background([second])
    assert len(starts) == 2


def test_the_background_can_be_switched_off(starts, monkeypatch):
    monkeypatch.setenv(background.SWITCH, "0")
    background.compile_in_background([])
    assert not starts


def test_every_recipe_can_be_rehearsed():
    for group in every_recipe():
        for recipe in group:
            recipe.rehearse(backend_class("numpy")(), FEW_ROWS // 10)


_SCRIPT = """
import numpy as np, gputree
from gputree.backends.compile_guard import runs_without_compiling
X = np.random.default_rng(0).normal(size=(100_000, 20))
tree = gputree.DecisionTreeClassifier(max_depth=5)
assert runs_without_compiling(lambda: tree.fit(X, X[:, 0] > X[:, 1]).predict(X))
print(tree.device_)
"""


@pytest.mark.slow
def test_a_later_process_finds_what_the_background_has_compiled(tmp_path):
    def run_script():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), background.SWITCH: "1"}
        command = [sys.executable, "-c", _SCRIPT]
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert run_script() == "numpy"
    (lock,) = tmp_path.rglob("*.lock")  # The script has not waited for it.
    (compiler,) = [
        process
        for process in psutil.process_iter(["cmdline"])
        if str(lock) in (process.info["cmdline"] or [])
    ]
    compiler.kill()  # At its low priority, it would wait for all other tests.
    subprocess.run(
        compiler.info["cmdline"][:-1],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        check=True,
    )
    assert run_script() == "numba"
