"""Where scikit-learn is faster, or more accurate: `python -m bench.weak_spots`."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
import sklearn.ensemble
import sklearn.tree
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score

import gputree
from bench.output import print_heading, print_ratio, print_ratio_heading, print_row, require
from bench.synthetic import noisy_rule
from bench.timing import time_best
from gputree.cli.adult import TRAINING_ROWS, load_adult

N_ROWS = 10_000
N_TREES = 10
#: The two libraries break ties and draw columns differently, so their scores only nearly agree.
SCORE_TOLERANCE = 0.03
NOISE_LEVELS = 3000


class Case(NamedTuple):
    """A table, and an estimator that both libraries have under one name."""

    title: str
    estimator: str
    parameters: dict[str, Any]
    X: Any
    y: np.ndarray


def documents(n_words: int = 20_000, length: int = 60) -> tuple[Any, np.ndarray]:
    """Return sparse counts of words with Zipf's frequencies, and two classes."""
    random = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, n_words + 1)
    words = random.choice(n_words, N_ROWS * length, p=frequencies / frequencies.sum())
    rows = np.repeat(np.arange(N_ROWS), length)
    X = scipy.sparse.csr_matrix((np.ones(len(words), np.float32), (rows, words)))
    score = X @ random.normal(size=X.shape[1])
    return X, score > np.median(score)


def cases() -> Iterator[Case]:
    X, score = noisy_rule(N_ROWS)
    regressor = "DecisionTreeRegressor"
    yield Case("10 outputs", regressor, {}, X, score[:, None] + X[:, :10])
    yield Case("Poisson deviance", regressor, {"criterion": "poisson"}, X, np.exp(score / 4))
    yield Case("absolute error", regressor, {"criterion": "absolute_error"}, X, score)
    rising_in_column_4 = (np.arange(X.shape[1]) == 4).astype(int)
    yield Case("a monotonic column", regressor, {"monotonic_cst": rising_in_column_4}, X, score)
    yield Case("sparse text", "DecisionTreeClassifier", {}, *documents())
    x = np.arange(2001)
    yield Case("a chain of 2,000 splits", "DecisionTreeClassifier", {}, x[:, None], x % 2)

    forest = "RandomForestClassifier"
    options = {"n_estimators": N_TREES}
    yield Case("sparse text, forest", forest, options, *documents())
    X, score = noisy_rule(500, 10_000)
    yield Case("500 rows by 10,000, forest", forest, options, X, score > 0)
    X, score = noisy_rule(150)
    yield Case("150 rows, forest", forest, options, X, score > 0)


def both_estimators(name: str, **parameters: Any) -> tuple[BaseEstimator, BaseEstimator]:
    """Return our estimator and scikit-learn's, each with one thread."""
    peer_class = getattr(sklearn.tree, name, None) or getattr(sklearn.ensemble, name)
    ours = getattr(gputree, name)(device="numba", n_jobs=1, random_state=0, **parameters)
    return ours, peer_class(random_state=0, **parameters)


def compare_speed(case: Case) -> None:
    ours, peer = both_estimators(case.estimator, **case.parameters)
    our_seconds, _ = time_best(partial(ours.fit, case.X, case.y))
    peer_seconds, _ = time_best(partial(peer.fit, case.X, case.y))
    score_gap = ours.score(case.X, case.y) - peer.score(case.X, case.y)
    require(abs(score_gap) < SCORE_TOLERANCE, f"{case.title}: the training score")
    print_ratio(case.title, "scikit-learn", peer_seconds, our_seconds, target=1)


def held_out_auc(model: BaseEstimator, X: pd.DataFrame, y: np.ndarray) -> str:
    model.fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    scores = model.predict_proba(X[TRAINING_ROWS:])[:, 1]
    return f"{roc_auc_score(y[TRAINING_ROWS:], scores):.3f}"


def compare_with_many_levels() -> None:
    """Print the held-out AUC on Adult, with and without a random category of many levels."""
    values, y, names = load_adult()
    adult = pd.DataFrame(values, columns=names).infer_objects()
    noise = np.random.default_rng(0).integers(NOISE_LEVELS, size=len(y))
    noisy = adult.assign(noise=pd.Categorical(noise))
    as_codes = noisy.copy()
    for name in noisy.select_dtypes(exclude="number"):
        as_codes[name] = noisy[name].astype("category").cat.codes

    print_heading("model", "ours", "ours with the noise", "scikit-learn with the noise, as codes")
    models = {"DecisionTreeClassifier": {"max_depth": 8}, "RandomForestClassifier": {}}
    for name, parameters in models.items():
        ours, peer = both_estimators(name, **parameters)
        runs = (ours, adult), (ours, noisy), (peer, as_codes)
        print_row(name, *(held_out_auc(model, X, y) for model, X in runs))


def main() -> None:
    print_ratio_heading("scikit-learn")
    for case in cases():
        compare_speed(case)
    print()
    compare_with_many_levels()


if __name__ == "__main__":
    main()
