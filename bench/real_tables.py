"""Real tables with their text as text, and held-out scores on them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import train_test_split

from bench.flights_data import LATE_MINUTES, SCHEDULE_COLUMNS, sample_flights
from gputree.cli.adult import load_adult
from tests.real import load

FLIGHT_ROWS = 60_000
#: A small table's score varies more from seed to seed, and costs less to measure.
LARGE_TABLE_SEEDS = 3
SMALL_TABLE_SEEDS = 10


class RealTable(NamedTuple):
    name: str
    X: pd.DataFrame
    y: np.ndarray
    is_regression: bool = False

    @property
    def n_seeds(self) -> int:
        return LARGE_TABLE_SEEDS if len(self.y) > 10_000 else SMALL_TABLE_SEEDS

    def as_codes(self) -> "RealTable":
        """Number the levels of text in sorted order, for scikit-learn. Missing text becomes -1."""
        texts = self.X.select_dtypes(exclude=["number", "bool"])
        codes = {name: pd.factorize(column, sort=True)[0] for name, column in texts.items()}
        return self._replace(X=self.X.assign(**codes))

    def scores(self, make_model: Callable[[int], BaseEstimator]) -> np.ndarray:
        """Return the AUC, or the R² of a regression, on a quarter of the rows, [n_seeds].

        A seed draws the held-out rows, and is given to `make_model`.
        """
        scores = []
        for seed in range(self.n_seeds):
            X_train, X_test, y_train, y_test = train_test_split(
                self.X, self.y, random_state=seed, stratify=None if self.is_regression else self.y
            )
            model = make_model(seed).fit(X_train, y_train)
            if self.is_regression:
                scores.append(r2_score(y_test, model.predict(X_test)))
                continue
            shares = model.predict_proba(X_test)
            ranked = shares[:, 1] if shares.shape[1] == 2 else shares
            scores.append(roc_auc_score(y_test, ranked, multi_class="ovr"))
        return np.array(scores)


def adult() -> RealTable:
    values, y, names = load_adult()
    return RealTable("Adult", pd.DataFrame(values, columns=names).infer_objects(), y)


def small_table(name: str) -> RealTable:
    X, y = load(name)
    return RealTable(name, X, np.asarray(y), is_regression=name == "abalone")


def late_arrivals(file: str) -> RealTable:
    """Whether a flight is late, from what is known beforehand. `tailnum` has many levels."""
    flights = sample_flights(file, FLIGHT_ROWS)
    is_late = flights["arr_delay"] > LATE_MINUTES
    return RealTable("flights", flights[[*SCHEDULE_COLUMNS, "tailnum"]], is_late.to_numpy())


def long_flights(file: str) -> RealTable:
    """Whether a flight is over 1,000 miles, which its aircraft shows better than its time does."""
    flights = sample_flights(file, FLIGHT_ROWS)
    X = flights[["month", "day", "sched_dep_time", "origin", "tailnum"]]
    return RealTable("long flights, by tail number", X, (flights["distance"] > 1000).to_numpy())
