"""Which rows are held out. A file is often sorted, so by default they are drawn at random."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.model_selection import BaseCrossValidator, KFold, StratifiedKFold, TimeSeriesSplit

_N_FOLDS = 5


class HoldoutScheme(NamedTuple):
    """How rows are set aside, both to score a model and to choose how far it is pruned."""

    stratified: bool  #: whether the targets are classes, each of which should keep its share
    ordered: bool  #: whether rows are in order of time, and only later ones may judge earlier ones
    seed: int

    def split(self, y: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of training and of held-out rows, sorted. Neither part is empty."""
        n_rows = len(y)
        n_held_out = min(max(round(share * n_rows), 1), n_rows - 1)
        is_held_out = np.zeros(n_rows, bool)
        if self.ordered:
            is_held_out[n_rows - n_held_out :] = True
        else:
            is_held_out[self._draw(y, n_held_out)] = True
        return np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)

    def folds(self, y: np.ndarray) -> BaseCrossValidator:
        """Return a splitter for cross-validation. There must be three rows or more."""
        if self.ordered:
            return TimeSeriesSplit(min(_N_FOLDS, len(y) - 1))
        # `StratifiedKFold` needs one class that has a row for each fold.
        can_stratify = self.stratified and np.bincount(class_indices(y)).max() >= _N_FOLDS
        splitter = StratifiedKFold if can_stratify else KFold
        return splitter(min(_N_FOLDS, len(y)), shuffle=True, random_state=self.seed)

    def _draw(self, y: np.ndarray, n_drawn: int) -> np.ndarray:
        """Shuffle the rows, group them by class, and take the middles of `n_drawn` equal runs."""
        order = np.random.default_rng(self.seed).permutation(len(y))
        if self.stratified:
            order = order[np.argsort(class_indices(y)[order], kind="stable")]
        middles = (2 * np.arange(n_drawn) + 1) * len(y) // (2 * n_drawn)
        return order[middles]


def class_indices(y: np.ndarray) -> np.ndarray:
    """Number the classes by their first rows. Arrow hashes text, where NumPy would sort it."""
    return pa.array(y).dictionary_encode().indices.to_numpy()
