"""The embedded copy of the Adult census table."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

CREDIT = "Becker and Kohavi (1996), UCI Machine Learning Repository, CC BY 4.0"
TRAINING_ROWS = 32_561
_TARGET = "income"


class Adult(NamedTuple):
    X: np.ndarray  #: text columns as the numbers of their levels, in alphabetical order
    y: np.ndarray
    names: list[str]


def load_adult() -> Adult:
    with np.load(Path(__file__).parent / "data" / "adult.npz") as file:
        names = [name for name in file if name != _TARGET and not name.endswith(".levels")]
        X = np.stack([file[name] for name in names], axis=1).astype(np.float32)
        X[X < 0] = np.nan
        return Adult(X, file[f"{_TARGET}.levels"][file[_TARGET]], names)
