"""The tables of `python -m bench`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.flights import COLUMNS
from bench.tables import noisy_rule

_HELD_OUT = 100_000


class Shape(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    n_classes: int  #: 0 for regression

    def score(self, predict: Callable[[Any], np.ndarray]) -> float:
        """Return the held-out accuracy, or R²."""
        found = predict(self.X_test)
        if self.n_classes:
            return float((found == self.y_test).mean())
        return float(1 - ((found - self.y_test) ** 2).mean() / self.y_test.var())


def synthetic(
    n_rows: int,
    n_cols: int = 28,
    n_classes: int = 2,
    change: Callable[[np.ndarray], np.ndarray] = lambda X: X,
) -> Shape:
    X, y = noisy_rule(n_rows + min(_HELD_OUT, 10 * n_rows, 10**7 // n_cols), n_cols)
    if n_classes:
        y = np.quantile(y[:_HELD_OUT], np.arange(1, n_classes) / n_classes).searchsorted(y)
    X = change(X)
    return Shape(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], n_classes)


def _with_gaps(X: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(1).random(X.shape, np.float32) < 0.2, np.nan, X)


def _unrelated(X: np.ndarray) -> np.ndarray:
    return np.random.default_rng(1).standard_normal(X.shape, np.float32)


def flights(file: str) -> Shape:
    table = pd.read_parquet(file).dropna(subset="arr_delay")
    X = table[COLUMNS].astype(dict.fromkeys(["carrier", "origin", "dest"], "category"))
    y, train = (table["arr_delay"] > 15).to_numpy(int), np.arange(len(X)) % 4 > 0
    return Shape(X[train], y[train], X[~train], y[~train], 2)


def others(n_rows: int) -> dict[str, Callable[[], Shape]]:
    """Each differs from the main table of `n_rows` by 28 in one way."""
    return {
        "10 times the rows": lambda: synthetic(10 * n_rows),
        "a tenth of the rows, 1,000 columns": lambda: synthetic(n_rows // 10, 1000),
        "7 classes": lambda: synthetic(n_rows, n_classes=7),
        "100 classes": lambda: synthetic(n_rows, n_classes=100),
        "regression": lambda: synthetic(n_rows, n_classes=0),
        "float64": lambda: synthetic(n_rows, change=lambda X: X.astype(np.float64)),
        "pure noise": lambda: synthetic(n_rows, change=_unrelated),
        "heavy ties": lambda: synthetic(n_rows, change=lambda X: np.round(2 * X)),
        "20% missing": lambda: synthetic(n_rows, change=_with_gaps),
        "1,000 rows": lambda: synthetic(1000),
    }
