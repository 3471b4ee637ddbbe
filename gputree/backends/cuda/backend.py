"""The CUDA back end's entry point."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import cupy as cp

from gputree.backends.boosting_protocol import BoostingStages
from gputree.backends.criterion import Objective
from gputree.backends.cuda.encode import CODES_PER_LOAD, CodedTable, encode, sample_keys
from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.gradients import CudaBoosting
from gputree.backends.cuda.memory import allocating, free_memory
from gputree.backends.cuda.predict import predict
from gputree.backends.cuda.refine import GATHERED_BYTES
from gputree.backends.cuda.shap import shap
from gputree.backends.cuda.stages import CudaStages
from gputree.backends.cuda.vote import vote
from gputree.backends.numpy.backend import NumpyBackend
from gputree.backends.protocol import Backend, Device, HostBackend, StageMemory, Tuning
from gputree.backends.records import (
    Array,
    Bins,
    FlatForest,
    Routes,
    ShapForest,
    Starts,
    Table,
    Targets,
)

#: From counts of instructions, `scan_small` and a histogram should cost the same about here.
_SMALL_NODE = 96
#: Room for all nodes of eight fully grown trees of a million rows. A fit takes only what it needs.
_MAX_MEMORY = 8 << 30
#: A forest's trees grow together until they have one entry for each so many free bytes,
_FREE_BYTES_PER_GROUP_ENTRY = 4096
#: or else this many entries.
_MAX_GROUP_ENTRIES = 1 << 23


class CudaTable(NamedTuple):
    """Implements `EncodedTable`."""

    table: CodedTable

    def load(
        self, targets: Targets, objective: Objective, memory: StageMemory, *, keep_codes: bool
    ) -> CudaStages:
        entries = Entries(self.table, objective, targets, capacity=2 * len(targets.rows))
        return CudaStages(entries, memory)

    def single_threaded(self) -> "CudaTable":
        return self


class CudaBackend:
    """Implements `Backend` on the current card and stream. Use it within `activate`."""

    def __init__(self, device: Device) -> None:
        self.device = device

    @property
    def host(self) -> HostBackend:
        return NumpyBackend()

    @property
    def boosting(self) -> BoostingStages:
        return CudaBoosting()

    def tuning(self) -> Tuning:
        free = free_memory()
        return Tuning(
            small_node=_SMALL_NODE,
            memory=min(free // 4, _MAX_MEMORY),
            gathered_bytes=96,
            group_entries=min(free // _FREE_BYTES_PER_GROUP_ENTRY, _MAX_GROUP_ENTRIES),
            code_padding=CODES_PER_LOAD,
            entry_scratch_bytes=GATHERED_BYTES,
            on_host=False,
        )

    def free_memory(self) -> int:
        return free_memory()

    def sample_keys(self, table: Table, rows: Array) -> Array:
        return sample_keys(table, rows)

    def encode(self, table: Table, bins: Bins, scratch: int) -> CudaTable:
        return CudaTable(encode(table, bins))

    def predict(self, table: Table, routes: Routes, starts: Starts | None) -> Array:
        return predict(table, routes, starts)

    def vote(self, table: Table, forest: FlatForest, leaves: bool) -> Array:
        return vote(table, forest, leaves)

    def shap(self, table: Table, forest: ShapForest) -> Array:
        return shap(table, forest)


def _is_out_of_memory(error: BaseException) -> bool:
    # A sort that finds no room raises Thrust's own error.
    return isinstance(error, cp.cuda.memory.OutOfMemoryError) or "bad_alloc" in str(error)


@contextmanager
def activate(device: Device, fitting: bool) -> Iterator[Backend]:
    """Make a card the current one. At the end, wait for it and give back what a fit has freed."""
    with cp.cuda.Device(device.card), allocating(fitting):
        stream = cp.cuda.get_current_stream()
        try:
            yield CudaBackend(device)
        except BaseException as error:
            traceback.clear_frames(error.__traceback__)  # They hold the fit's arrays.
            if not _is_out_of_memory(error):
                raise
            raise MemoryError(
                f"Card {device.card} has too little free memory for this table ({error}). "
                "Lower memory_limit, free the card, or use device='cpu'."
            ) from None
        finally:
            # The caller may free or overwrite its arrays, on any stream, as soon as we return.
            stream.synchronize()
