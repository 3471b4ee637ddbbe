"""The targets of `python -m bench`. Each public function measures one group of them."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.tree import BaseDecisionTree

from bench import machine, peers
from bench.datasets import Dataset
from bench.machine import N_CORES
from bench.output import require
from bench.single_tree.results import Results, Run
from bench.single_tree.trainers import OurTree, Trainers
from bench.single_tree.variants import TINY_ROWS
from bench.stage_share import share_outside_stages
from bench.timing import time_best, time_in_turns
from gputree.cli.adult import TRAINING_ROWS, load_adult

MAIN_CASE = "depth 12"

_NEW_PROCESS_SCRIPT = """
import numpy
from {package} import DecisionTreeClassifier

rows = numpy.load({file!r})
DecisionTreeClassifier().fit(rows["X"], rows["y"])
"""

_COLD_START_SCRIPT = """
import time, numpy
from gputree import DecisionTreeClassifier

rows = dict(numpy.load({file!r}))
started = time.perf_counter()
DecisionTreeClassifier(max_depth={depth}).fit(rows["X"], rows["y"])
print(time.perf_counter() - started)
"""


def main_table(results: Results, data: Dataset) -> Run:
    """Measure the main table against every peer, and return our run on all cores."""
    trainers = Trainers(results, MAIN_CASE, data)
    one_thread, tree = trainers.gputree(n_threads=1)
    scikit_learn, peer_tree = trainers.scikit_learn(one_thread)
    _require_like_scikit_learn(tree, peer_tree, data, MAIN_CASE)
    results.speedup(one_thread, scikit_learn, target=150)
    memory_ratio = one_thread.peak_bytes / data.X.nbytes
    results.at_most(MAIN_CASE, "times X's size in peak memory", memory_ratio, target=1.5)

    on_numpy, numpy_tree = trainers.gputree(n_threads=1, device="numpy")
    _require_same_tree(tree, numpy_tree, "NumPy")
    results.speedup(on_numpy, scikit_learn, target=5)

    percent = 100 * share_outside_stages(partial(clone(tree).fit, data.X, data.y))
    results.at_most("one thread", "% of the time outside the stages", percent, target=3)
    _cold_start(results, data, scikit_learn)
    _prediction(results, data, tree)

    all_cores, threaded_tree = trainers.gputree(N_CORES)
    _require_same_tree(tree, threaded_tree, "threads")
    results.speedup(all_cores, trainers.fastest_booster(all_cores), target=10)

    _binned(results, trainers, exact=all_cores)
    if N_CORES > 1:
        _two_threads(results, data, tree)
    return all_cores


def fully_grown(results: Results, data: Dataset) -> None:
    """Measure a tree with no limit on its depth against scikit-learn's."""
    case = "fully grown"
    trainers = Trainers(results, case, data)
    ours, tree = trainers.gputree(n_threads=1, max_depth=None)
    scikit_learn, peer_tree = trainers.scikit_learn(ours, max_depth=None)
    _require_like_scikit_learn(tree, peer_tree, data, case)
    results.speedup(ours, scikit_learn, target=30)


def variant(results: Results, case: str, data: Dataset, with_scikit_learn: bool) -> Run:
    """Measure one of the other tables, and return our run on all cores."""
    trainers = Trainers(results, case, data)
    is_tiny = data.n_rows <= TINY_ROWS
    all_cores, tree = trainers.gputree(N_CORES)
    if not is_tiny:
        results.speedup(all_cores, trainers.fastest_booster(all_cores), target=1)
    if not with_scikit_learn:
        return all_cores

    one_thread, one_thread_tree = trainers.gputree(n_threads=1)
    _require_same_tree(tree, one_thread_tree, case)
    scikit_learn, _ = trainers.scikit_learn(one_thread)
    results.speedup(one_thread, scikit_learn, target=0.5 if is_tiny else 1)
    if is_tiny:
        # A process fits its first small tables on NumPy, so as not to wait for a compiler.
        on_numpy, _ = trainers.gputree(n_threads=1, device="numpy")
        results.speedup(on_numpy, scikit_learn, target=0.5)
    return all_cores


def tenfold(results: Results, run: Run, main_run: Run) -> None:
    """Judge how time and memory grow from the main table to ten times its rows."""
    results.at_most(run.case, "times the time", run.seconds / main_run.seconds, target=12)
    results.at_most(run.case, "times the memory", run.peak_bytes / main_run.peak_bytes, target=10)


def noise(results: Results, run: Run, main_run: Run) -> None:
    """Judge the table on which bounds rule out least."""
    results.at_most(run.case, "times the time", run.seconds / main_run.seconds, target=3)


def _cold_start(results: Results, data: Dataset, scikit_learn: Run) -> None:
    """Measure a new process's first fit with `device="auto"`, when nothing is compiled."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.npz")
        np.savez(file, X=data.X, y=data.y)
        # A process in the background would still be compiling during the next measurement.
        environment = os.environ | {"NUMBA_CACHE_DIR": folder, "GPUTREE_BACKGROUND_COMPILE": "0"}
        script = _COLD_START_SCRIPT.format(file=str(file), depth=peers.DEPTH)
        seconds = float(subprocess.check_output([sys.executable, "-c", script], env=environment))
    measure = f"times as fast as scikit-learn: {seconds:.2g} s"
    results.at_least("first fit, cold", measure, scikit_learn.seconds / seconds, target=10)


def new_process(results: Results) -> None:
    """Measure a first impression: a new process imports the library and fits Adult."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "adult.npz")
        _save_adult_as_numbers(file)
        # Numba's cache starts empty, and anything that it compiles shows in the folder.
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}

        def fit_with(package: str) -> None:
            script = _NEW_PROCESS_SCRIPT.format(package=package, file=str(file))
            subprocess.run([sys.executable, "-c", script], check=True, env=environment)

        fits = [partial(fit_with, "gputree"), partial(fit_with, "sklearn.tree")]
        our_seconds, peer_seconds = time_in_turns(fits, rounds=3)
        require(os.listdir(folder) == [file.name], "the new process compiled something")
    ratio = our_seconds / peer_seconds
    results.at_most("a new process fits Adult", "times scikit-learn's time", ratio, target=1.5)


def _save_adult_as_numbers(file: Path) -> None:
    """Save Adult's training rows with text as integers, which scikit-learn can take too."""
    adult = load_adult()
    columns = []
    for column in adult.X[:TRAINING_ROWS].T:
        if isinstance(column[0], str):
            _, column = np.unique(column.astype(str), return_inverse=True)
        columns.append(column)
    np.savez(file, X=np.array(columns, np.float32).T, y=adult.y[:TRAINING_ROWS].astype(str))


def _prediction(results: Results, data: Dataset, tree: OurTree) -> None:
    """Measure `predict` against the same tree in scikit-learn's own class."""
    peer_tree = tree.to_sklearn()
    require(np.array_equal(tree.predict(data.X), peer_tree.predict(data.X)), "predictions")
    peer_seconds, _ = time_best(partial(peer_tree.predict, data.X), repeats=9)
    our_seconds, _ = time_best(partial(tree.predict, data.X), repeats=9)
    read_seconds = data.X.nbytes / machine.read_bandwidth(1)
    times = f"{our_seconds:.2g} s, read time {read_seconds:.2g} s"
    measure = f"times as fast as scikit-learn, 1 thread: {times}"
    results.at_least("predict", measure, peer_seconds / our_seconds, target=3)

    # This pruning removes nothing. It gives a copy, which can take a user's default parameters.
    default_tree = tree.prune(max_leaves=2**peers.DEPTH)
    default_tree.set_params(device="auto", n_jobs=None)
    one_row = data.X[:1]
    peer_seconds, _ = time_best(partial(peer_tree.predict, one_row), repeats=999)
    our_seconds, _ = time_best(partial(default_tree.predict, one_row), repeats=999)
    ratio = our_seconds / peer_seconds
    results.at_most("predict one row", "times scikit-learn's time", ratio, target=2)


def _binned(results: Results, trainers: Trainers, exact: Run) -> None:
    """Measure `max_bins=255` against the exact tree, and against boosters that have binned."""
    binned, _ = trainers.gputree(N_CORES, max_bins=255)
    require(abs(binned.score - exact.score) < 0.01, "the binned tree's accuracy")
    ratio = exact.seconds / binned.seconds
    results.at_most(MAIN_CASE, "times the time of max_bins=255", ratio, target=1.6)
    for library in peers.BOOSTERS:
        booster = library(trainers.data.n_classes, N_CORES)
        results.speedup(binned, trainers.booster_after_binning(booster), target=1)


def _two_threads(results: Results, data: Dataset, tree: OurTree) -> None:
    """Measure what a second thread gains.

    Two separate fits at once show the most that this machine can give, and cap the target.
    """

    def new_fit(n_threads: int) -> Callable[[], OurTree]:
        return partial(clone(tree).set_params(n_jobs=n_threads).fit, data.X, data.y)

    separate_fits = [new_fit(1), new_fit(1)]
    shared_fit = new_fit(2)
    with ThreadPoolExecutor(2) as pool:

        def fit_both() -> None:
            list(pool.map(lambda fit: fit(), separate_fits))

        times = time_in_turns([separate_fits[0], shared_fit, fit_both], rounds=10)
    one_thread_seconds, two_thread_seconds, two_fit_seconds = times

    best_possible = 2 * one_thread_seconds / two_fit_seconds
    measure = f"times one thread's speed; two separate fits reach {best_possible:.2f}"
    speedup = one_thread_seconds / two_thread_seconds
    results.at_least("two threads", measure, speedup, target=round(0.95 * best_possible, 2))
    serial_percent = 100 * share_outside_stages(shared_fit)
    results.at_most("two threads", "% of the time in Python alone", serial_percent, target=5)


def _require_same_tree(one: OurTree, other: OurTree, case: str) -> None:
    require(one.tree_.tobytes() == other.tree_.tobytes(), f"{case}: the trees' bytes")


def _require_like_scikit_learn(
    tree: OurTree, peer_tree: BaseDecisionTree, data: Dataset, case: str
) -> None:
    """The two break ties differently, so their leaves and training accuracy only nearly agree."""
    leaf_ratio = tree.get_n_leaves() / peer_tree.get_n_leaves()
    require(abs(leaf_ratio - 1) < 0.01, f"{case}: leaves")
    accuracy_gap = tree.score(data.X, data.y) - peer_tree.score(data.X, data.y)
    require(abs(accuracy_gap) < 1e-3, f"{case}: accuracy")
