"""The buffer of entries on the card, and the arguments that kernels take from it."""

import cupy as cp
import numpy as np

from gputree.backends.criterion import Objective
from gputree.backends.cuda.encode import CodedTable
from gputree.backends.cuda.launch import Grid, kernel, unused
from gputree.backends.cuda.transfer import send
from gputree.backends.cuda_sources import Variant
from gputree.backends.records import Array, Targets


class Entries:
    """An encoded table and a buffer of its entries, which every stage takes first.

    Codes stay in the order of the table's rows, since a row's are one or a few whole memory sectors
    wherever it lies. An entry's row number, target and weight move with it, between the two halves
    of the buffer.
    """

    def __init__(
        self, table: CodedTable, objective: Objective, targets: Targets, capacity: int
    ) -> None:
        """The buffer starts with a copy of `targets`, from the host or the card."""
        self.table = table
        self.objective = objective
        self.capacity = capacity
        self.buffer = Targets(
            rows=_lengthened(targets.rows, capacity),
            values=_lengthened(targets.values, capacity),
            weights=None if targets.weights is None else _lengthened(targets.weights, capacity),
        )
        self.n_cols, self.n_codes = table.bins.edges.shape
        directions = objective.directions
        self._variant = Variant.of(objective)
        #: A kernel that has a parameter of one of these names gets it without asking.
        self._common_arguments = {
            "table": table.raw,
            "codes": table.codes,
            "code_stride": table.codes.shape[1],
            "n_cols": self.n_cols,
            "n_codes": self.n_codes,
            "rows": self.buffer.rows,
            "targets": self.buffer.values,
            "weights": self.buffer.weights if objective.weighted else unused(np.float64),
            "n_classes": objective.n_classes,
            "min_rows": objective.min_rows,
            "directions": send(directions) if len(directions) else unused(np.int64),
        }

    def with_capacity(self, capacity: int) -> "Entries":
        """Return a copy of the entries in a longer buffer."""
        return Entries(self.table, self.objective, self.buffer, capacity)

    def read(self, places: slice) -> Targets:
        """Return a range of the buffer on the host."""
        rows, values, weights = self.buffer
        return Targets(
            rows=rows[places].get(),
            values=values[places].get(),
            weights=None if weights is None else weights[places].get(),
        )

    def launch(self, stage: str, name: str, grid: Grid, /, **arguments: Array) -> None:
        """Launch a kernel of `kernels/<stage>.cu`, as compiled for this objective.

        `arguments` are those that the table, the buffer and the objective do not give.
        """
        kernel(stage, name, self._variant).launch(grid, arguments, self._common_arguments)


def _lengthened(values: Array, length: int) -> Array:
    """Return a buffer on the card of `length` that starts with `values`."""
    buffer = cp.empty((length, *values.shape[1:]), values.dtype)
    if isinstance(values, np.ndarray):  # `asarray` would pin a whole copy, and CuPy keep that.
        buffer[: len(values)].set(np.ascontiguousarray(values))
    else:
        buffer[: len(values)] = values
    return buffer
