"""The Numba back end's entry point."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from gputree.backends.boosting_protocol import BoostingStages
from gputree.backends.criterion import Objective
from gputree.backends.host_memory import free_host_memory
from gputree.backends.numba.code_vectors import N_LANES
from gputree.backends.numba.criterion import compile_objective
from gputree.backends.numba.encode import encode
from gputree.backends.numba.entries import Codes, Entries, EntryTargets, empty_aligned
from gputree.backends.numba.gradients import NumbaBoosting
from gputree.backends.numba.keys import raw_table
from gputree.backends.numba.predict import predict
from gputree.backends.numba.sample_keys import sample_keys
from gputree.backends.numba.shap import shap
from gputree.backends.numba.stages import NumbaStages
from gputree.backends.numba.threads import Threads
from gputree.backends.numba.vote import vote
from gputree.backends.numpy.backend import empty_table, no_targets
from gputree.backends.protocol import Device, HostBackend, StageMemory, Tuning
from gputree.backends.records import Bins, FlatForest, Routes, ShapForest, Starts, Table, Targets


class NumbaTable(NamedTuple):
    """Implements `EncodedTable`."""

    table: Table
    bins: Bins
    codes: np.ndarray  #: [n_rows, stride] uint8, each row padded to whole vectors
    threads: Threads
    sub_codes: list[np.ndarray]  #: the array of `Entries`, once any have asked for it

    def single_threaded(self) -> "NumbaTable":
        return self._replace(threads=self.threads.calling_thread_only())

    def load(
        self, targets: Targets, objective: Objective, memory: StageMemory, *, keep_codes: bool
    ) -> NumbaStages:
        n_entries = len(targets.rows)
        stride = self.codes.shape[1]
        entries = Entries(
            table=self.table,
            raw=raw_table(self.table),
            bins=self.bins,
            objective=objective,
            compiled_objective=compile_objective(objective),
            codes=Codes(self._codes_of(targets.rows, keep_codes).reshape(-1), stride),
            rows=targets.rows,
            targets=EntryTargets.of(targets.values, targets.weights),
            ranked=np.zeros((n_entries, -(-len(self.bins.edges) // 8)), np.uint8),
            sub_codes=self._sub_codes(memory.keeps_sub_codes),
            threads=self.threads,
            scratch=memory.scratch // self.threads.count,
        )
        return NumbaStages(entries.with_capacity(n_entries), memory.max_gathered)

    def _sub_codes(self, are_kept: bool) -> np.ndarray:
        """Columns that are never written to take no memory."""
        if not are_kept:
            return np.empty((0, 0), np.uint8)
        if not self.sub_codes:
            self.sub_codes.append(np.zeros((len(self.bins.edges), len(self.codes)), np.uint8))
        return self.sub_codes[0]

    def _codes_of(self, rows: np.ndarray, keep_codes: bool) -> np.ndarray:
        """Return [len(rows), stride] codes that the entries may reorder and overwrite."""
        n_rows, stride = self.codes.shape
        if not stride:
            return self.codes
        if not keep_codes and len(rows) == n_rows and (rows[1:] > rows[:-1]).all():
            return self.codes  # Every row comes once and in order, so no copy is needed.
        copies = empty_aligned(len(rows) * stride, np.uint8).reshape(len(rows), stride)

        def copy(span: slice) -> None:
            # Only with a `mode` does `take` write straight to `out`.
            self.codes.take(rows[span], axis=0, out=copies[span], mode="clip")

        self.threads.over_range(copy, len(rows), cost=stride / 4)
        return copies


class NumbaBackend:
    """Implements `HostBackend`, on the threads that `activate` holds for it."""

    def __init__(self, device: Device, threads: Threads) -> None:
        self.device = device
        self._threads = threads

    @property
    def host(self) -> HostBackend:
        return self

    @property
    def boosting(self) -> BoostingStages:
        return NumbaBoosting(self._threads)

    def tuning(self) -> Tuning:
        return Tuning(
            small_node=208,
            memory=64 << 20,
            gathered_bytes=32,
            sampled_bytes=8,
            group_entries=1 << 18,
            gathered_share=0.25,
            code_padding=N_LANES,
            entries_carry_codes=True,
            max_uncoded_rows=4096,
        )

    def free_memory(self) -> int:
        return free_host_memory()

    def sample_keys(self, table: Table, rows: np.ndarray) -> np.ndarray:
        return sample_keys(self._threads, table, rows)

    def encode(self, table: Table, bins: Bins, scratch: int) -> NumbaTable:
        codes = encode(self._threads, table, bins, scratch)
        return NumbaTable(table, bins, codes, self._threads, sub_codes=[])

    def predict(self, table: Table, routes: Routes, starts: Starts | None) -> np.ndarray:
        return predict(self._threads, table, routes, starts)

    def vote(self, table: Table, forest: FlatForest, leaves: bool) -> np.ndarray:
        return vote(self._threads, table, forest, leaves)

    def shap(self, table: Table, forest: ShapForest) -> np.ndarray:
        return shap(self._threads, table, forest)

    def scorer(
        self, bins: Bins, kinds: np.ndarray, objective: Objective, memory: StageMemory
    ) -> NumbaStages:
        encoded = self.encode(empty_table(kinds), bins, memory.scratch)
        return encoded.load(no_targets(objective), objective, memory, keep_codes=False)


@contextmanager
def activate(device: Device) -> Iterator[NumbaBackend]:
    """Hold the device's threads. They start when first needed, and end with the block."""
    n_others = max(device.n_threads - 1, 1)
    with ThreadPoolExecutor(n_others, thread_name_prefix="gputree") as executor:
        yield NumbaBackend(device, Threads(device.n_threads, executor))
