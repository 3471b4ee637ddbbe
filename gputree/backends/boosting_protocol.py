"""What boosting asks of a back end, besides growing trees and sending rows down them."""

from typing import Protocol, runtime_checkable

import numpy as np

from gputree.backends.records import Array, Targets
from gputree.backends.records.boosting import EntryRange, Gradients, Loss, LossSum, ScoredRows


class BoostingStages(Protocol):
    """The steps on a table's scores. Arrays are on the device, unless they are NumPy's by type."""

    def place(self, array: Array) -> Array:
        """Return an array on the device. If it is there, only a strided view may be copied."""

    def fill_gradients(self, scored: ScoredRows, wanted: Gradients, entries: Targets) -> EntryRange:
        """Write the targets of the entries' rows into `entries`, and weights if it has room."""

    def sum_losses(self, scored: ScoredRows, loss: Loss, rows: Array, scale: float) -> LossSum:
        """Sum the weighted losses of int32 `rows`. If `scale` is too fine, the total is void."""

    def normalise(self, scored: ScoredRows) -> None:
        """Bring the normalisers of several scores up to date."""

    def add_values(self, scores: Array, nodes: Array, values: np.ndarray) -> None:
        """Add to each of `scores` [n_rows] the value of its row's node, by `nodes` [n_rows]."""


@runtime_checkable
class InPlaceStages(Protocol):
    """Stages that keep all entries in one range, so that a buffer can serve tree after tree."""

    def mark_leaves(self, leaves: np.ndarray, sizes: np.ndarray, nodes: np.ndarray) -> None:
        """Set `nodes` [n_rows] to the leaf of each entry's row, as the last partition left them.

        `leaves` are the numbers of the tree's leaves from left to right, with these `sizes`.
        """

    def rewind(self) -> Targets:
        """Make all entries one root again. Return the buffer, to be given new targets."""
