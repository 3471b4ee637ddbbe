"""Forests beside their peers, with default parameters: `python -m bench.forests`.

YDF and scikit-learn-intelex are used if they are installed. Both get scikit-learn's limits. YDF
is exact; scikit-learn-intelex cuts each column into 256 bins.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn.ensemble
from sklearn.base import BaseEstimator

import gputree
from bench import machine
from bench.datasets import Dataset, Predict, synthetic_dataset
from bench.machine import N_CORES
from bench.output import (
    megabytes,
    print_heading,
    print_ratio,
    print_ratio_heading,
    print_row,
    require,
)
from bench.stage_share import share_outside_stages
from bench.timing import time_best
from gputree.cli.adult import TRAINING_ROWS, load_adult

N_ROWS = 200_000
#: The targets for a fit, by the name that a class has in gputree and in its peers alike.
TIMES_SCIKIT_LEARN = {"RandomForestClassifier": 10, "ExtraTreesClassifier": 3}

Fit = Callable[[np.ndarray, np.ndarray], Predict]


class Peer(NamedTuple):
    """Another library's forest, and how many times as fast as it we want to be."""

    name: str
    fit: Fit
    fit_target: float = 1
    predict_target: float = 1


class Measurement(NamedTuple):
    """One trainer's results on the table."""

    fit_seconds: float
    predict_seconds: float
    peak_bytes: int
    accuracy: float  #: on held-out rows


def fit_estimator(
    make_forest: Callable[..., BaseEstimator], n_trees: int, X: np.ndarray, y: np.ndarray
) -> Predict:
    forest = make_forest(n_trees, n_jobs=N_CORES, random_state=0)
    return forest.fit(X, y).predict


def fit_ydf(n_trees: int, X: np.ndarray, y: np.ndarray) -> Predict:
    import ydf

    learner = ydf.RandomForestLearner(
        label="y",
        num_trees=n_trees,
        max_depth=-1,
        min_examples=1,
        num_candidate_attributes=int(X.shape[1] ** 0.5),
        compute_oob_performances=False,
        num_threads=N_CORES,
    )
    model = learner.train({"x": X, "y": y}, verbose=0)
    return lambda rows: model.predict({"x": rows}, num_threads=N_CORES) > 0.5


def installed_peers(class_name: str, n_trees: int) -> Iterator[Peer]:
    fit = partial(fit_estimator, getattr(sklearn.ensemble, class_name), n_trees)
    yield Peer("scikit-learn", fit, fit_target=TIMES_SCIKIT_LEARN[class_name], predict_target=2)

    if find_spec("sklearnex"):
        import sklearnex.ensemble

        fit = partial(fit_estimator, getattr(sklearnex.ensemble, class_name), n_trees)
        yield Peer("scikit-learn-intelex, binned", fit)

    if find_spec("ydf") and class_name == "RandomForestClassifier":
        yield Peer("YDF", partial(fit_ydf, n_trees))


def measure(fit: Fit, data: Dataset) -> Measurement:
    fit_seconds, peak_bytes, predict = machine.time_and_memory(partial(fit, data.X, data.y))
    predict_seconds, _ = time_best(partial(predict, data.X_test), repeats=2)
    return Measurement(fit_seconds, predict_seconds, peak_bytes, data.score(predict))


def compare_forests(class_name: str, n_trees: int, data: Dataset) -> dict[str, Measurement]:
    """Print our ratios to each peer, and return every trainer's measurement."""
    make_forest = partial(getattr(gputree, class_name), device="numba")
    our_fit = partial(fit_estimator, make_forest, n_trees)
    # An untimed fit and prediction compile the kernels.
    predict = fit_estimator(make_forest, N_CORES, data.X, data.y)
    predict(data.X[:9])

    ours = measure(our_fit, data)
    measurements = {"gputree": ours}
    for peer in installed_peers(class_name, n_trees):
        theirs = measure(peer.fit, data)
        require(ours.accuracy > theirs.accuracy - 0.005, f"accuracy beside that of {peer.name}")
        print_ratio(
            f"{class_name}, fit", peer.name, theirs.fit_seconds, ours.fit_seconds, peer.fit_target
        )
        print_ratio(
            f"{class_name}, predict",
            peer.name,
            theirs.predict_seconds,
            ours.predict_seconds,
            peer.predict_target,
        )
        measurements[peer.name] = theirs
    return measurements


def compare_on_adult(n_trees: int) -> None:
    """We get the raw frame, and scikit-learn gets its text as integer codes."""
    values, y, names = load_adult()
    frame = pd.DataFrame(values, columns=names).infer_objects()
    as_codes = frame.copy()
    for name in frame.select_dtypes(exclude="number"):
        as_codes[name] = frame[name].astype("category").cat.codes

    def time_and_score(make_forest: Callable[..., BaseEstimator], X: Any) -> tuple[float, float]:
        fit = partial(fit_estimator, make_forest, n_trees, X[:TRAINING_ROWS], y[:TRAINING_ROWS])
        seconds, predict = time_best(fit)
        return seconds, np.mean(predict(X[TRAINING_ROWS:]) == y[TRAINING_ROWS:])

    our_forest = partial(gputree.RandomForestClassifier, device="numba")
    our_seconds, our_score = time_and_score(our_forest, frame)
    peer_seconds, peer_score = time_and_score(sklearn.ensemble.RandomForestClassifier, as_codes)
    require(our_score > peer_score - 0.01, "accuracy on Adult")
    print_ratio("Adult, fit", "scikit-learn", peer_seconds, our_seconds, target=2)


def print_shares_outside_stages(data: Dataset) -> None:
    print_heading("forest", "time outside the stages, on one thread", "target")
    for class_name in TIMES_SCIKIT_LEARN:
        forest = getattr(gputree, class_name)(10, device="numba", n_jobs=1, random_state=0)
        share = share_outside_stages(partial(forest.fit, data.X, data.y), repeats=2)
        print_row(class_name, f"{share:.1%}", "3%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=100)
    n_trees = parser.parse_args().trees
    data = synthetic_dataset(N_ROWS)

    print_ratio_heading("scikit-learn")
    by_class = {name: compare_forests(name, n_trees, data) for name in TIMES_SCIKIT_LEARN}
    compare_on_adult(n_trees)

    print()
    print_heading("forest", "trainer", "peak memory", "held out")
    for class_name, measurements in by_class.items():
        for trainer, result in measurements.items():
            print_row(class_name, trainer, megabytes(result.peak_bytes), f"{result.accuracy:.4f}")
    print()
    print_shares_outside_stages(data)


if __name__ == "__main__":
    main()
