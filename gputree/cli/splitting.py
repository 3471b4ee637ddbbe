"""Which rows are held out. A file is often sorted, so by default they are drawn at random."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

FOLDS = 5


class Splitting(NamedTuple):
    classes: bool
    ordered: bool  #: whether rows are in order of time, and only later ones may judge earlier ones
    seed: int

    def hold_out(self, y: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Return training and held-out rows, in the file's order. Classes keep their shares."""
        n = len(y)
        n_held = min(max(round(share * n), 1), n - 1)
        held = np.zeros(n, bool)
        if self.ordered:
            held[n - n_held :] = True
        else:
            order = np.random.default_rng(self.seed).permutation(n)
            if self.classes:
                order = order[np.argsort(_codes(y)[order], kind="stable")]
            held[order[(2 * np.arange(n_held) + 1) * n // (2 * n_held)]] = True
        return np.flatnonzero(~held), np.flatnonzero(held)

    def folds(self, y: np.ndarray) -> Any:
        """There must be three rows or more."""
        if self.ordered:
            return TimeSeriesSplit(min(FOLDS, len(y) - 1))
        stratified = self.classes and np.bincount(_codes(y)).max() >= FOLDS
        splitter = StratifiedKFold if stratified else KFold
        return splitter(min(FOLDS, len(y)), shuffle=True, random_state=self.seed)


def _codes(y: np.ndarray) -> np.ndarray:
    return pa.array(y).dictionary_encode().indices.to_numpy()
