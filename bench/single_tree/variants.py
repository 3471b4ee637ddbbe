"""The other tables of `python -m bench`. Each differs from the main table in one way."""

from collections.abc import Callable

import numpy as np

from bench.datasets import REGRESSION, Dataset, synthetic_dataset
from bench.synthetic import with_missing

NOISE = "pure noise"
TENFOLD = "10 times the rows"
TINY_ROWS = 1000


def variants(n_rows: int) -> dict[str, Callable[[], Dataset]]:
    """Return a function for each case that makes its table, since all would not fit in memory."""
    return {
        TENFOLD: lambda: synthetic_dataset(10 * n_rows),
        "a tenth of the rows, 1,000 columns": lambda: synthetic_dataset(n_rows // 10, 1000),
        "7 classes": lambda: synthetic_dataset(n_rows, n_classes=7),
        "100 classes": lambda: synthetic_dataset(n_rows, n_classes=100),
        "regression": lambda: synthetic_dataset(n_rows, n_classes=REGRESSION),
        "float64": lambda: synthetic_dataset(n_rows, transform=_as_float64),
        NOISE: lambda: synthetic_dataset(n_rows, transform=_replaced_by_noise),
        "heavy ties": lambda: synthetic_dataset(n_rows, transform=_with_few_values),
        "20% missing": lambda: synthetic_dataset(n_rows, transform=_with_missing),
        f"{TINY_ROWS:,} rows": lambda: synthetic_dataset(TINY_ROWS),
    }


def _as_float64(X: np.ndarray) -> np.ndarray:
    return X.astype(np.float64)


def _replaced_by_noise(X: np.ndarray) -> np.ndarray:
    return np.random.default_rng(1).standard_normal(X.shape, np.float32)


def _with_few_values(X: np.ndarray) -> np.ndarray:
    return np.round(2 * X)


def _with_missing(X: np.ndarray) -> np.ndarray:
    return with_missing(X, np.random.default_rng(1))
