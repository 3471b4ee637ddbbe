"""Boosting's speed and memory, beside its peers': `python -m bench.boosting`.

Every time is of a whole `fit` of 100 rounds without early stopping, with the same threads for all.
Newton's boosters have 31 leaves of at least 20 rows, 255 bins and a learning rate of 0.1.
"""

import argparse
from collections.abc import Callable
from functools import partial

import joblib
import lightgbm
import numpy as np
import pandas as pd
import sklearn.ensemble
import xgboost
from sklearn.base import BaseEstimator
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from bench.machine import time_and_memory
from bench.output import (
    megabytes,
    print_heading,
    print_ratio,
    print_ratio_heading,
    print_row,
    require,
)
from bench.real_tables import RealTable, adult, small_table
from bench.synthetic import two_classes
from bench.timing import time_in_turns, time_once
from gputree import GradientBoostingClassifier, HistGradientBoostingClassifier

N_ROUNDS = 100
#: Our held-out log-loss may be this many times a peer's, and still count as the same result.
_LOSS_TOLERANCE = 1.01
_N_TEST_ROWS = 100_000
#: Enough rows for every kernel, so that no timed fit compiles or loads one.
_WARM_UP_ROWS = 80_000


def our_booster(n_threads: int, **parameters: object) -> HistGradientBoostingClassifier:
    defaults = {"max_iter": N_ROUNDS, "early_stopping": False, "device": "numba"}
    return HistGradientBoostingClassifier(**defaults | parameters, n_jobs=n_threads)


def peers(n_threads: int) -> dict[str, BaseEstimator]:
    return {
        "LightGBM": lightgbm.LGBMClassifier(n_estimators=N_ROUNDS, n_jobs=n_threads, verbose=-1),
        "XGBoost": xgboost.XGBClassifier(
            n_estimators=N_ROUNDS,
            learning_rate=0.1,
            grow_policy="lossguide",
            max_leaves=31,
            max_depth=0,
            reg_lambda=0,
            n_jobs=n_threads,
        ),
        "scikit-learn": sklearn.ensemble.HistGradientBoostingClassifier(
            max_iter=N_ROUNDS, early_stopping=False
        ),
    }


def newton_steps(n_rows: int, n_threads: int, n_repeats: int) -> dict[str, int]:
    """Print the rows of the binned fit, the exact fit and prediction. Return each one's memory."""
    X, y = two_classes(n_rows)
    X_test, y_test = two_classes(_N_TEST_ROWS, seed=1)
    for max_bins in (255, None):
        model = our_booster(n_threads, max_iter=20, max_bins=max_bins)
        model.fit(X[:_WARM_UP_ROWS], y[:_WARM_UP_ROWS]).predict_proba(X_test)
    their_models = peers(n_threads)
    models = their_models | {
        "binned": our_booster(n_threads),
        "exact": our_booster(n_threads, max_bins=None),
    }

    seconds = dict.fromkeys(models, np.inf)
    memory = dict.fromkeys(models, 0)
    for _ in range(n_repeats):
        for name, model in models.items():
            fit_seconds, n_bytes, _ = time_and_memory(partial(model.fit, X, y))
            seconds[name] = min(seconds[name], fit_seconds)
            memory[name] = max(memory[name], n_bytes)
    losses = {name: log_loss(y_test, model.predict_proba(X_test)) for name, model in models.items()}
    least_loss = min(losses[name] for name in their_models)
    require(max(losses["binned"], losses["exact"]) <= _LOSS_TOLERANCE * least_loss, str(losses))

    table = f"{n_rows:,} rows"
    for name in their_models:
        print_ratio(f"Newton, binned, {table}", name, seconds[name], seconds["binned"], 1.5)
    print_ratio("the same, exact", "our binned fit", seconds["binned"], seconds["exact"], 1 / 3)
    predictions = [partial(models[name].predict_proba, X) for name in (*their_models, "binned")]
    *their_seconds, our_seconds = time_in_turns(predictions, n_repeats)
    for name, peer_seconds in zip(their_models, their_seconds, strict=True):
        print_ratio(f"`predict_proba`, {table}", name, peer_seconds, our_seconds, 2)
    return memory


def raw_frame(table: RealTable, n_threads: int, target: float | None) -> None:
    """We get text as text. LightGBM cannot take that, and its conversion is not timed."""
    name, X, y, _ = table
    texts = X.select_dtypes(exclude="number").columns
    with_categories = X.astype(dict.fromkeys(texts, "category"))
    ours = our_booster(n_threads).fit(X, y)
    theirs = peers(n_threads)["LightGBM"].fit(with_categories, y)

    def loss(model: BaseEstimator, frame: pd.DataFrame) -> float:
        return log_loss(y, model.predict_proba(frame))

    require(loss(ours, X) <= _LOSS_TOLERANCE * loss(theirs, with_categories), f"{name}'s log-loss")
    fits: list[Callable[[], object]] = [
        partial(theirs.fit, with_categories, y),
        partial(ours.fit, X, y),
    ]
    print_ratio(f"Newton, binned, {name}'s frame", "LightGBM", *time_in_turns(fits, 5), target)


def friedman(n_rows: int, n_threads: int) -> None:
    """scikit-learn has one thread here, and takes minutes."""
    X, y = two_classes(n_rows)
    theirs = sklearn.ensemble.GradientBoostingClassifier(n_estimators=N_ROUNDS)
    peer_seconds, _ = time_once(partial(theirs.fit, X, y))
    for n_jobs in sorted({1, n_threads}):
        ours = GradientBoostingClassifier(n_estimators=N_ROUNDS, device="numba", n_jobs=n_jobs)
        (our_seconds,) = time_in_turns([partial(ours.fit, X, y)], 3)
        # scikit-learn takes values that are 1e-7 apart for equal, so a few cuts differ.
        losses = [model.train_score_[-1] for model in (ours, theirs)]
        require(np.isclose(*losses, rtol=1e-3), f"the training losses {losses}")
        case = f"Friedman's, {n_rows:,} rows, {n_jobs} of our threads"
        print_ratio(case, "scikit-learn", peer_seconds, our_seconds, 50)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--friedman-rows", type=int, default=200_000, help="0 leaves it out")
    parser.add_argument("--threads", type=int, default=joblib.cpu_count())
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()

    print_ratio_heading("scikit-learn", "lightgbm")
    with threadpool_limits(options.threads):
        memory = newton_steps(options.rows, options.threads, options.repeats)
        raw_frame(adult(), options.threads, target=1 / 1.5)
        raw_frame(small_table("credit-g"), options.threads, target=None)
        if options.friedman_rows:
            friedman(options.friedman_rows, options.threads)
    print()
    print_heading("memory of the fit, besides X", *memory)
    print_row(f"{options.rows:,} rows", *map(megabytes, memory.values()))


if __name__ == "__main__":
    main()
