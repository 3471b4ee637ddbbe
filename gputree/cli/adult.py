"""The embedded copy of the Adult census table."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

CREDIT = "Becker and Kohavi (1996), UCI Machine Learning Repository, CC BY 4.0"
TRAINING_ROWS = 32_561
_TARGET = "income"


class Adult(NamedTuple):
    X: np.ndarray  #: Python objects: numbers, text and None
    y: np.ndarray
    names: list[str]


def load_adult() -> Adult:
    with np.load(Path(__file__).parent / "data" / "adult.npz") as file:

        def column(name: str) -> np.ndarray:
            if f"{name}.levels" not in file:
                return file[name].astype(object)
            return np.array([*file[f"{name}.levels"].tolist(), None], object)[file[name]]

        names = [name for name in file if name != _TARGET and not name.endswith(".levels")]
        return Adult(np.stack([column(name) for name in names], axis=1), column(_TARGET), names)
