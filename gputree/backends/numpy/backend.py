"""The NumPy back end's entry point."""

from typing import NamedTuple

import numpy as np

from gputree.backends.boosting_protocol import BoostingStages
from gputree.backends.criterion import Objective
from gputree.backends.host_memory import free_host_memory
from gputree.backends.numpy.encode import encode, sample_keys
from gputree.backends.numpy.entries import Entries, chunk_size_for
from gputree.backends.numpy.gradients import NumpyBoosting
from gputree.backends.numpy.predict import predict
from gputree.backends.numpy.shap import shap
from gputree.backends.numpy.stages import NumpyStages
from gputree.backends.numpy.vote import vote
from gputree.backends.protocol import Device, HostBackend, StageMemory, Tuning
from gputree.backends.records import Bins, FlatForest, Routes, ShapForest, Starts, Table, Targets


class NumpyTable(NamedTuple):
    """Implements `EncodedTable`."""

    table: Table
    bins: Bins
    codes: np.ndarray  #: [n_cols, n_rows] uint8

    def load(
        self, targets: Targets, objective: Objective, memory: StageMemory, *, keep_codes: bool
    ) -> NumpyStages:
        entries = Entries(
            table=self.table,
            bins=self.bins,
            objective=objective,
            codes=self.codes,
            rows=targets.rows,
            targets=targets.values,
            weights=targets.weights,
            chunk_size=chunk_size_for(memory.scratch, objective.n_outputs),
        )
        return NumpyStages(entries.with_capacity(2 * len(targets.rows)), memory.max_gathered)

    def single_threaded(self) -> "NumpyTable":
        return self


class NumpyBackend:
    """Implements `HostBackend`, on one thread and without any state."""

    device = Device("numpy")

    @property
    def host(self) -> HostBackend:
        return self

    @property
    def boosting(self) -> BoostingStages:
        return NumpyBoosting()

    def tuning(self) -> Tuning:
        return Tuning(small_node=48, memory=64 << 20, gathered_bytes=256, max_uncoded_rows=4096)

    def free_memory(self) -> int:
        return free_host_memory()

    def sample_keys(self, table: Table, rows: np.ndarray) -> np.ndarray:
        return sample_keys(table, rows)

    def encode(self, table: Table, bins: Bins, scratch: int) -> NumpyTable:
        return NumpyTable(table, bins, encode(table, bins, scratch))

    def predict(self, table: Table, routes: Routes, starts: Starts | None) -> np.ndarray:
        return predict(table, routes, starts)

    def vote(self, table: Table, forest: FlatForest, leaves: bool) -> np.ndarray:
        return vote(table, forest, leaves)

    def shap(self, table: Table, forest: ShapForest) -> np.ndarray:
        return shap(table, forest)

    def scorer(
        self, bins: Bins, kinds: np.ndarray, objective: Objective, memory: StageMemory
    ) -> NumpyStages:
        encoded = self.encode(empty_table(kinds), bins, memory.scratch)
        return encoded.load(no_targets(objective), objective, memory, keep_codes=False)


def empty_table(kinds: np.ndarray) -> Table:
    """Return a table without rows, for a scorer."""
    return Table(np.empty((0, len(kinds)), np.int64), kinds)


def no_targets(objective: Objective) -> Targets:
    """Return no entries, in the types that the objective has, for a scorer."""
    shape = (0, objective.n_outputs) if objective.output_classes else (0,)
    values = np.empty(shape, np.int32 if objective.n_classes else np.float64)
    weights = np.empty(0) if objective.weighted else None
    return Targets(np.empty(0, np.int32), values, weights)
