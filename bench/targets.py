"""Each function measures one group of targets."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import perf_counter
from typing import Any
from unittest.mock import patch

import joblib
import numpy as np
from sklearn.base import clone

from bench import machine, peers
from bench.measuring import require, timed
from bench.record import Record, Run
from bench.shapes import Shape
from gputree.backends.numba.threads import Threads
from gputree.cli.adult import TRAINING_ROWS, load_adult

MAIN, CORES = "depth 12", joblib.cpu_count()


def _same_tree(one: Any, other: Any, case: str) -> None:
    require(one.tree_.tobytes() == other.tree_.tobytes(), f"{case}: the trees' bytes")


def _like_scikit_learns(tree: Any, peer: Any, shape: Shape, case: str) -> None:
    require(abs(tree.get_n_leaves() / peer.get_n_leaves() - 1) < 0.01, f"{case}: leaves")
    require(abs(tree.score(*shape[:2]) - peer.score(*shape[:2])) < 1e-3, f"{case}: accuracy")


def _serial_share(fit: Callable[[], Any]) -> float:
    """Return the share of a fit that passes outside the stages that threads share."""
    shared, run = [0.0], Threads.run

    def clocked(*arguments: Any) -> None:
        started = perf_counter()
        run(*arguments)
        shared[0] += perf_counter() - started

    with patch.object(Threads, "run", clocked):
        seconds, _ = timed(lambda: [fit() for _ in range(5)], 1)
    return 1 - shared[0] / seconds


def _two_threads(record: Record, shape: Shape, tree: Any) -> None:
    """The three take turns, so that a busy spell of the machine slows them alike."""
    one, other, both = (
        partial(clone(tree).set_params(n_jobs=n).fit, *shape[:2]) for n in (1, 1, 2)
    )
    with ThreadPoolExecutor(2) as pool:
        ways = one, both, lambda: list(pool.map(lambda fit: fit(), (one, other)))
        alone, shared, apart = np.min([[timed(way, 1)[0] for way in ways] for _ in range(10)], 0)
    ceiling = 2 * alone / apart
    measure = f"times one thread's speed; two separate fits reach {ceiling:.2f}"
    record.at_least("two threads", measure, alone / shared, round(min(1.7, ceiling), 2))
    record.at_most("two threads", "% of the time in Python alone", 100 * _serial_share(both), 5)


def _predicting(record: Record, shape: Shape, tree: Any) -> None:
    peer = tree.to_sklearn()  # The same tree, in scikit-learn's own class.
    require(np.array_equal(tree.predict(shape.X), peer.predict(shape.X)), "predictions")
    theirs, ours = (timed(partial(model.predict, shape.X), 9)[0] for model in (peer, tree))
    floor = shape.X.nbytes / machine.bandwidth(1)
    measure = f"times as fast as scikit-learn, 1 thread: {ours:.2g} s, floor {floor:.2g} s"
    record.at_least("predict", measure, theirs / ours, 3)
    usual = tree.prune(max_leaves=2**peers.DEPTH).set_params(device="auto", n_jobs=None)
    theirs, ours = (timed(partial(model.predict, shape.X[:1]), 999)[0] for model in (peer, usual))
    record.at_most("predict one row", "times scikit-learn's time", ours / theirs, 2)


def _binned(record: Record, shape: Shape, exact: Run) -> None:
    binned, _ = record.ours(MAIN, shape, CORES, max_bins=255)
    require(abs(binned.score - exact.score) < 0.01, "the binned tree's accuracy")
    record.at_most(MAIN, "times the time of max_bins=255", exact.seconds / binned.seconds, 1.6)
    for name, (bins, grow) in peers.BOOSTERS.items():
        fit = partial(grow, bins(shape.X, shape.y, 2, CORES), 2, CORES)
        record.beside(
            binned, record.measure((MAIN, f"{name} after binning", CORES), shape, fit)[0], 1
        )


def main_table(record: Record, shape: Shape) -> Run:
    """Return the run on all cores."""
    one, tree = record.ours(MAIN, shape, 1)
    theirs, peer = record.scikit_learn(MAIN, shape, one, peers.DEPTH)
    _like_scikit_learns(tree, peer, shape, MAIN)
    record.beside(one, theirs, 100)
    record.at_most(MAIN, "times X's size in peak memory", one.peak_bytes / shape.X.nbytes, 1.5)
    plain, same = record.ours(MAIN, shape, 1, device="numpy")
    _same_tree(tree, same, "NumPy")
    record.beside(plain, theirs, 5)
    _predicting(record, shape, tree)
    many, same = record.ours(MAIN, shape, CORES)
    _same_tree(tree, same, "threads")
    record.beside(many, min(record.boosters(MAIN, shape, many), key=lambda run: run.seconds), 8)
    _binned(record, shape, many)
    if CORES > 1:
        _two_threads(record, shape, tree)
    return many


def fully_grown(record: Record, shape: Shape) -> None:
    ours, tree = record.ours("fully grown", shape, 1, max_depth=None)
    theirs, peer = record.scikit_learn("fully grown", shape, ours, None)
    _like_scikit_learns(tree, peer, shape, "fully grown")
    record.beside(ours, theirs, 30)


def other_shape(record: Record, case: str, shape: Shape, with_scikit_learn: bool) -> Run:
    many, tree = record.ours(case, shape, CORES)
    tiny = len(shape.y) <= 1000
    if not tiny:
        record.beside(many, min(record.boosters(case, shape, many), key=lambda run: run.seconds), 1)
    if with_scikit_learn:
        one, same = record.ours(case, shape, 1)
        _same_tree(tree, same, case)
        record.beside(
            one, theirs := record.scikit_learn(case, shape, one, peers.DEPTH)[0], 1 - tiny / 2
        )
    if (
        with_scikit_learn and tiny
    ):  # Until a process has some work behind it, it waits for no compiler.
        record.beside(record.ours(case, shape, 1, device="numpy")[0], theirs, 0.5)
    return many


def new_process(record: Record) -> None:
    X, y, _ = (own[:TRAINING_ROWS] for own in load_adult())
    coded = [
        np.unique(own.astype(str), return_inverse=True)[1] if isinstance(own[0], str) else own
        for own in X.T
    ]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/adult.npz", X=np.array(coded, np.float32).T, y=y.astype(str))
        script = (
            "import numpy; from {} import DecisionTreeClassifier as Tree; "
            f"rows = numpy.load({folder!r} + '/adult.npz'); Tree().fit(rows['X'], rows['y'])"
        )
        run = partial(subprocess.run, check=True, env=os.environ | {"NUMBA_CACHE_DIR": folder})
        ways = [[sys.executable, "-c", script.format(name)] for name in ("gputree", "sklearn.tree")]
        times = [[timed(partial(run, way), 1)[0] for way in ways] for _ in range(3)]
        require(os.listdir(folder) == ["adult.npz"], "the new process compiled something")
    ours, theirs = np.min(times, axis=0)
    record.at_most("a new process fits Adult", "times scikit-learn's time", ours / theirs, 1.5)
