"""Rows with their targets, as the commands train and score on them."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.files.chunked_arrays import is_text, n_values
from gputree.files.phrases import count_phrase


class LabelledRows(NamedTuple):
    """Features, and a target for each row."""

    X: pa.Table  #: or a `ClusterTable`, which has those of its members that the command uses
    y: np.ndarray  #: [n_rows], never missing
    weights: np.ndarray | None = None  #: [n_rows] float64, all positive

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def on_cluster(self) -> bool:
        """Whether X is with Dask's workers."""
        return not isinstance(self.X, pa.Table)

    def estimator_input(self) -> Any:
        """Return X as an estimator takes it: an Arrow table or a Dask frame."""
        return self.X.to_dask() if self.on_cluster else self.X

    def take(self, rows: np.ndarray) -> "LabelledRows":
        """Return the rows with these indices. On a cluster they must be sorted and distinct."""
        weights = None if self.weights is None else self.weights[rows]
        return LabelledRows(self.X.take(rows), self.y[rows], weights)

    def in_memory(self) -> "LabelledRows":
        """Return the same rows with X in this process."""
        if not self.on_cluster:
            return self
        frame = self.X.to_dask().compute()
        return self._replace(X=pa.Table.from_pandas(frame, preserve_index=False))


def attach_targets(
    X: pa.Table, targets: pa.ChunkedArray, label: str, weights: np.ndarray | None = None
) -> LabelledRows:
    """Pair X with its targets, and drop the rows that have none or weigh nothing.

    `label` names the targets' column.
    """
    if not n_values(targets):
        raise ValueError(f"The target {label} has no values.")
    if targets.null_count:
        dropped = count_phrase(targets.null_count, "row")
        warnings.warn(f"Dropped {dropped} with a missing target, {label}.", stacklevel=2)
        X = X.filter(targets.is_valid())
        weights = None if weights is None else weights[targets.is_valid().to_numpy()]
        targets = targets.drop_null()
    rows = LabelledRows(X, _to_numpy(targets), weights)
    return rows if weights is None or weights.all() else rows.take(np.flatnonzero(weights))


def _to_numpy(targets: pa.ChunkedArray) -> np.ndarray:
    if not is_text(targets):
        return targets.to_numpy()
    classes = targets.unique()  # One Python string for each class, not for each row.
    class_indices = pc.index_in(targets, classes).to_numpy()
    return np.array(classes.to_pylist(), object)[class_indices]
