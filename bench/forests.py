"""Forests beside their peers, with default parameters: `python -m bench.forests`.

YDF and scikit-learn-intelex are used if they are installed. Both get scikit-learn's limits. YDF
is exact; scikit-learn-intelex cuts each column into 256 bins.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import joblib
import numpy as np
import sklearn.ensemble

import gputree
from bench import machine
from bench.measuring import print_header, print_ratio, require, timed
from bench.shapes import Shape, synthetic

THREADS = joblib.cpu_count()
Fit = Callable[[np.ndarray, np.ndarray], Callable[[np.ndarray], np.ndarray]]


def _estimator(kind: Any, n_trees: int, X: np.ndarray, y: np.ndarray) -> Any:
    return kind(n_trees, n_jobs=THREADS, random_state=0).fit(X, y).predict


def _ydf(n_trees: int, X: np.ndarray, y: np.ndarray) -> Any:
    import ydf

    learner = ydf.RandomForestLearner(
        label="y",
        num_trees=n_trees,
        max_depth=-1,
        min_examples=1,
        num_candidate_attributes=int(X.shape[1] ** 0.5),
        compute_oob_performances=False,
        num_threads=THREADS,
    )
    model = learner.train({"x": X, "y": y}, verbose=0)
    return lambda rows: model.predict({"x": rows}, num_threads=THREADS) > 0.5


def _peers(name: str, n_trees: int) -> Iterator[tuple[str, Fit]]:
    yield "scikit-learn", partial(_estimator, getattr(sklearn.ensemble, name), n_trees)
    if find_spec("sklearnex"):
        import sklearnex.ensemble

        yield (
            "scikit-learn-intelex, binned",
            partial(_estimator, getattr(sklearnex.ensemble, name), n_trees),
        )
    if find_spec("ydf") and name.startswith("Random"):
        yield "YDF", partial(_ydf, n_trees)


def _measure(fit: Fit, shape: Shape) -> tuple[float, float, int, float]:
    """Return the times to fit and to predict, the peak memory, and the held-out accuracy."""
    (seconds, predict), peak = machine.with_peak(partial(timed, partial(fit, shape.X, shape.y), 1))
    return seconds, timed(partial(predict, shape.X_test), 2)[0], peak, shape.score(predict)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=100)
    n_trees, shape, notes = parser.parse_args().trees, synthetic(200_000), []
    print_header("scikit-learn")
    for name in ("RandomForestClassifier", "ExtraTreesClassifier"):
        fit = partial(_estimator, partial(getattr(gputree, name), device="numba"), n_trees)
        fit(shape.X[:2000], shape.y[:2000])(shape.X[:9])  # Compiles.
        ours = _measure(fit, shape)
        notes.append(f"| {name} | gputree | {ours[2] / 1e6:,.0f} MB | {ours[3]:.4f} |")
        for peer, fit in _peers(name, n_trees):
            theirs, main_peer = _measure(fit, shape), peer == "scikit-learn"
            require(ours[3] > theirs[3] - 0.005, f"accuracy beside that of {peer}")
            print_ratio(f"{name}, fit", peer, theirs[0], ours[0], 8 if main_peer else 1)
            print_ratio(f"{name}, predict", peer, theirs[1], ours[1], 2 if main_peer else 1)
            notes.append(f"| {name} | {peer} | {theirs[2] / 1e6:,.0f} MB | {theirs[3]:.4f} |")
    print("\n| forest | trainer | peak memory | held out |\n|---|---|---|---|", *notes, sep="\n")


if __name__ == "__main__":
    main()
