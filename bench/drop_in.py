"""Whether changing the import is ever slower: `python -m bench.drop_in [WORDS]`.

Each case is one estimator that scikit-learn has too, on one thread. With WORDS, only the cases run
whose titles have them.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
import sklearn.ensemble
import sklearn.tree
from sklearn.base import BaseEstimator

import gputree
from bench.output import print_ratio, print_ratio_heading, require
from bench.synthetic import noisy_rule
from bench.timing import time_best, time_once

N_COLUMNS = 20
N_TREES = 10
#: The two libraries break ties and draw columns differently, so their scores only nearly agree.
SCORE_TOLERANCE = 0.05
#: A fit that takes longer than this is timed only once.
LONG_SECONDS = 2

#: Makes X and y.
MakeTable = Callable[[], tuple[Any, np.ndarray]]


class Case(NamedTuple):
    """A table, and an estimator that both libraries have under one name."""

    title: str
    estimator: str
    table: MakeTable
    parameters: dict[str, Any]
    target: float = 1


def numbers(n_rows: int, n_columns: int = N_COLUMNS) -> tuple[Any, np.ndarray]:
    return noisy_rule(n_rows, n_columns)


def classes(n_rows: int, n_columns: int = N_COLUMNS) -> tuple[Any, np.ndarray]:
    X, score = noisy_rule(n_rows, n_columns)
    return X, score > 0


def counts(n_rows: int, n_columns: int = N_COLUMNS) -> tuple[Any, np.ndarray]:
    X, score = noisy_rule(n_rows, n_columns)
    return X, np.random.default_rng(0).poisson(np.exp(1 + score / 4))


def outputs(n_rows: int, n_columns: int = N_COLUMNS, n_outputs: int = 10) -> tuple[Any, np.ndarray]:
    X, score = noisy_rule(n_rows, n_columns)
    return X, score[:, None] + X[:, :n_outputs]


def labels(n_rows: int) -> tuple[Any, np.ndarray]:
    X, scores = outputs(n_rows, n_outputs=20)
    return X, scores > 0


def documents(n_rows: int, n_words: int = 20_000, length: int = 60) -> tuple[Any, np.ndarray]:
    """Return sparse counts of words with Zipf's frequencies, and two classes."""
    random = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, n_words + 1)
    words = random.choice(n_words, n_rows * length, p=frequencies / frequencies.sum())
    rows = np.repeat(np.arange(n_rows), length)
    ones = np.ones(len(words), np.float32)
    X = scipy.sparse.csr_matrix((ones, (rows, words)), (n_rows, n_words))
    score = X @ random.normal(size=n_words)
    return X, score > np.median(score)


def dense_documents(n_rows: int) -> tuple[Any, np.ndarray]:
    X, y = documents(n_rows, n_words=2000, length=30)
    return X.toarray(), y


def one_hot(n_rows: int = 5000, n_columns: int = 10, n_levels: int = 20) -> tuple[Any, np.ndarray]:
    random = np.random.default_rng(0)
    columns = random.integers(n_levels, size=(n_rows, n_columns)) + n_levels * np.arange(n_columns)
    rows = np.repeat(np.arange(n_rows), n_columns)
    X = scipy.sparse.csr_matrix((np.ones(columns.size, np.float32), (rows, columns.ravel())))
    return X, X @ random.normal(size=X.shape[1]) + random.normal(size=n_rows) > 0


def rare_levels(n_rows: int = 20_000) -> tuple[Any, np.ndarray]:
    """Return a frame with a category of 4,000 integers, and 20 classes."""
    X, score = noisy_rule(n_rows, N_COLUMNS)
    levels = np.random.default_rng(0).integers(4000, size=n_rows)
    frame = pd.DataFrame(X).rename(columns=str).assign(level=pd.Categorical(levels))
    return frame, score.argsort().argsort() * 20 // n_rows


def chain(n_rows: int = 2001) -> tuple[Any, np.ndarray]:
    return np.arange(n_rows)[:, None], np.arange(n_rows) % 2


def rising_in_one_column(n_columns: int) -> dict[str, Any]:
    return {"monotonic_cst": (np.arange(n_columns) == 4).astype(int)}


def tree_and_forest(title: str, task: str, table: MakeTable, **parameters: Any) -> Iterator[Case]:
    yield Case(f"{title}: tree", f"DecisionTree{task}", table, parameters)
    yield forest(title, task, table, **parameters)


def forest(title: str, task: str, table: MakeTable, **parameters: Any) -> Case:
    parameters = {"n_estimators": N_TREES} | parameters
    return Case(f"{title}: forest", f"RandomForest{task}", table, parameters)


def cases() -> Iterator[Case]:
    for n_rows in (150, 1000, 10_000):
        yield from tree_and_forest(f"{n_rows:,} rows", "Classifier", partial(classes, n_rows))

    for title, task, table in (
        ("10 outputs", "Regressor", outputs),
        ("20 labels", "Classifier", labels),
    ):
        yield Case(f"{title}: tree", f"DecisionTree{task}", partial(table, 10_000), {})
        yield forest(title, task, partial(table, 2000))
        extra_trees = f"ExtraTrees{task}", partial(table, 2000), {"n_estimators": N_TREES}
        yield Case(f"{title}: extra trees", *extra_trees)

    options: list[tuple[str, Callable[..., Any], dict[str, Any]]] = [
        ("Poisson", counts, {"criterion": "poisson"}),
        ("monotonic", numbers, rising_in_one_column(N_COLUMNS)),
        ("absolute error", numbers, {"criterion": "absolute_error"}),
    ]
    for name, make, parameters in options:
        yield from tree_and_forest(
            f"{name}, 2,000 rows", "Regressor", partial(make, 2000), **parameters
        )
        title = f"{name}, 100,000 rows: tree"
        yield Case(title, "DecisionTreeRegressor", partial(make, 100_000), parameters)

    for n_rows in (2000, 20_000):
        title = f"sparse text, {n_rows:,} rows"
        yield from tree_and_forest(title, "Classifier", partial(documents, n_rows))
        yield forest(
            f"dense counts, {n_rows:,} rows", "Classifier", partial(dense_documents, n_rows)
        )
    hashed_words = partial(documents, 100_000, 262_144)
    yield forest("100,000 by 262,144 words", "Classifier", hashed_words, n_estimators=2)
    yield from tree_and_forest("one-hot", "Classifier", one_hot)
    yield forest("500 by 10,000", "Classifier", partial(classes, 500, 10_000), n_estimators=100)
    yield from tree_and_forest("4,000 levels", "Classifier", rare_levels)
    yield Case("a chain of 2,000 splits", "DecisionTreeClassifier", chain, {})

    large: list[tuple[str, Callable[..., Any], dict[str, Any], float]] = [
        ("Poisson", counts, {"criterion": "poisson"}, 20),
        ("monotonic", numbers, rising_in_one_column(28), 20),
        ("3 outputs", partial(outputs, n_outputs=3), {}, 20),
        ("absolute error", numbers, {"criterion": "absolute_error"}, 3),
    ]
    for name, make, parameters, target in large:
        title = f"{name}, 200,000 by 28, depth 12"
        table = partial(make, 200_000, 28)
        yield Case(title, "DecisionTreeRegressor", table, parameters | {"max_depth": 12}, target)


def both_estimators(name: str, **parameters: Any) -> tuple[BaseEstimator, BaseEstimator]:
    """Return our estimator and scikit-learn's, each with one thread."""
    peer_class = getattr(sklearn.tree, name, None) or getattr(sklearn.ensemble, name)
    ours = getattr(gputree, name)(device="numba", n_jobs=1, random_state=0, **parameters)
    return ours, peer_class(random_state=0, **parameters)


def least_seconds(fit: Callable[[], object]) -> float:
    seconds, _ = time_once(fit)
    return seconds if seconds > LONG_SECONDS else min(seconds, time_best(fit)[0])


def compare(case: Case) -> None:
    X, y = case.table()
    ours, peer = both_estimators(case.estimator, **case.parameters)
    ours.fit(X, y)  # Compiles, or loads the cache.
    our_seconds = least_seconds(partial(ours.fit, X, y))
    peer_seconds = least_seconds(partial(peer.fit, X, y))
    score_gap = ours.score(X, y) - peer.score(X, y)
    require(abs(score_gap) < SCORE_TOLERANCE, f"{case.title}: the training score")
    print_ratio(case.title, "scikit-learn", peer_seconds, our_seconds, case.target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="?", default="")
    words = parser.parse_args().words
    print_ratio_heading("scikit-learn")
    for case in cases():
        if words in case.title:
            compare(case)


if __name__ == "__main__":
    main()
