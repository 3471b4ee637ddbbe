"""Moves data between the host, the card and other libraries.

CuPy has no arrays of records. On the card, a table of records is an array of int64s, which a kernel
takes as the struct of the same name in `kernels/records.cuh`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cupy as cp
import numpy as np

from gputree.backends.arrays import has_cuda_dlpack
from gputree.backends.cuda.memory import allocations_are_separate
from gputree.backends.ranges import slices
from gputree.backends.records import Array, Bins
from gputree.backends.sparse import SparseRows

#: A host table goes up in chunks of this many bytes, each copied while the next is staged.
CHUNK_BYTES = 16 << 20
#: The pinned buffers that take those chunks in turn.
_N_BUFFERS = 2
#: Arrays that share a buffer start at multiples of this, as separate allocations would.
_ALIGNMENT = 256


def adopt(data: Any) -> Array:
    """View another library's device array, with the current stream ordered after its producer's."""
    if isinstance(data, cp.ndarray):
        return data
    if has_cuda_dlpack(data):  # Preferred: PyTorch's array interface names no stream.
        _, card = data.__dlpack_device__()
        with cp.cuda.Device(card):
            return cp.from_dlpack(data)
    pointer, _ = data.__cuda_array_interface__["data"]  # Null if the array is empty.
    card = cp.cuda.runtime.pointerGetAttributes(pointer).device if pointer else None
    with cp.cuda.Device(card):
        return cp.asarray(data)


def _type_on_card(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.int64) if dtype.names else dtype


def _lay_out(sizes: list[int]) -> tuple[list[slice], int]:
    """Return where arrays of these sizes in bytes lie in one buffer, and the buffer's size.

    A gap after every array lets the emulator see a kernel that runs over its end.
    """
    spans = []
    start = 0
    for size in sizes:
        spans.append(slice(start, start + size))
        start += (size // _ALIGNMENT + 1) * _ALIGNMENT
    return spans, start


def send(table: np.ndarray) -> Array:
    """Copy an array of numbers or records to the card, flattened."""
    return cp.asarray(table.ravel().view(_type_on_card(table.dtype)))


def send_together(*tables: np.ndarray) -> list[Array]:
    """As `send` for each, but in one copy: a small one takes as long as several together.

    CuPy copies straight from pinned memory, and keeps that until the copy is done.
    """
    if allocations_are_separate():
        return [send(table) for table in tables]
    spans, n_bytes = _lay_out([table.nbytes for table in tables])
    staged = np.frombuffer(cp.cuda.alloc_pinned_memory(n_bytes), np.uint8, n_bytes)
    for span, table in zip(spans, tables, strict=True):
        staged[span] = table.ravel().view(np.uint8)
    buffer = cp.asarray(staged)
    return [
        buffer[span].view(_type_on_card(table.dtype))
        for span, table in zip(spans, tables, strict=True)
    ]


def empty_records(count: int, dtype: np.dtype) -> Array:
    """Return room on the card for `count` records."""
    return cp.empty(count * dtype.itemsize // 8, np.int64)


def zeroed_records(count: int, dtype: np.dtype) -> Array:
    return cp.zeros(count * dtype.itemsize // 8, np.int64)


def at_least(array: Array, length: int) -> Array:
    """Return a flat array if it is that long, and otherwise a copy with room for twice as much."""
    if len(array) >= length:
        return array
    longer = cp.empty(2 * length, array.dtype)
    longer[: len(array)] = array
    return longer


def fetch(records: Array, dtype: np.dtype) -> np.ndarray:
    """Wait for the card, and return its records."""
    return records.get().view(dtype)


class Results:
    """Arrays for kernels to write, which the host then fetches with one copy and one wait."""

    def __init__(self, *shapes: tuple[int, np.dtype]) -> None:
        """Each array is given by its length and its type on the host."""
        self._dtypes = [dtype for _, dtype in shapes]
        sizes = [count * dtype.itemsize for count, dtype in shapes]
        self._spans, _ = _lay_out(sizes)
        if allocations_are_separate():
            self._buffer = None
            parts = [cp.empty(size, np.uint8) for size in sizes]
        else:
            self._buffer = cp.empty(self._spans[-1].stop, np.uint8)
            parts = [self._buffer[span] for span in self._spans]
        self.on_card = [
            part.view(_type_on_card(dtype)) for part, dtype in zip(parts, self._dtypes, strict=True)
        ]

    def fetch(self) -> list[np.ndarray]:
        if self._buffer is None:
            parts = [array.get() for array in self.on_card]
        else:
            fetched = self._buffer.get()
            parts = [fetched[span] for span in self._spans]
        return [part.view(dtype) for part, dtype in zip(parts, self._dtypes, strict=True)]


class RawTable(NamedTuple):
    """Raw values on the card, as a kernel's TABLE_PARAMETERS."""

    values: Array  #: flat uint8
    row_stride: np.int64  #: in bytes; 0 if the table is sparse
    column_stride: np.int64  #: of a sparse table, from one stored value to the next
    kinds: Array  #: [n_cols] int64
    row_starts: Array  #: of a sparse table, as in `SparseArrays`
    stored_columns: Array

    @classmethod
    def from_host(cls, values: np.ndarray | SparseRows, kinds: np.ndarray) -> "RawTable":
        """Copy a table to the card."""
        if not isinstance(values, SparseRows):
            return cls.of(to_card(values), kinds)
        row_starts, columns, stored = map(send, values.arrays)
        itemsize = np.int64(values.dtype.itemsize)
        return cls(stored.view(np.uint8), np.int64(0), itemsize, send(kinds), row_starts, columns)

    @classmethod
    def of(cls, values: Array, kinds: np.ndarray) -> "RawTable":
        """View device `values` [n_rows, n_cols]. Only a strided view is copied."""
        n_rows, n_cols = values.shape
        if values.flags.f_contiguous:
            flat = values.T.ravel()
            row_step = 1
            column_step = n_rows
        else:
            flat = cp.ascontiguousarray(values).ravel()
            row_step = n_cols
            column_step = 1
        return cls(
            values=flat.view(np.uint8),
            row_stride=np.int64(row_step * values.itemsize),
            column_stride=np.int64(column_step * values.itemsize),
            kinds=send(kinds),
            row_starts=cp.empty(0, np.int64),
            stored_columns=cp.empty(0, np.int32),
        )


def binning_arguments(bins: Bins) -> dict[str, Array]:
    """Return the arguments of a kernel that calls `binned_key`."""
    if bins.exact:
        return {"edges": cp.empty(0, np.int64), "n_edges": 0}
    return {"edges": send(bins.edges), "n_edges": bins.edges.shape[1]}


def row_bytes(values: np.ndarray | SparseRows) -> int:
    """Return what a row of a host table takes on the card."""
    return values.row_bytes if isinstance(values, SparseRows) else values[0].nbytes


def upload(values: np.ndarray, target: Array) -> Iterator[slice]:
    """Copy a host table through pinned buffers. Yield each span of rows once its copy is queued."""
    n_rows, n_cols = values.shape
    chunk_rows = min(max(CHUNK_BYTES // (n_cols * values.itemsize), 1), n_rows)
    n_staged = _N_BUFFERS * chunk_rows * n_cols
    pinned = cp.cuda.alloc_pinned_memory(n_staged * values.itemsize)
    buffers = np.frombuffer(pinned, values.dtype, n_staged).reshape(_N_BUFFERS, chunk_rows, n_cols)

    stream = cp.cuda.get_current_stream()
    chunk_copied: list[cp.cuda.Event] = []
    try:
        for chunk, rows in enumerate(slices(n_rows, chunk_rows)):
            if chunk >= _N_BUFFERS:
                chunk_copied[chunk - _N_BUFFERS].synchronize()  # It had the same buffer.
            staged = buffers[chunk % _N_BUFFERS, : rows.stop - rows.start]
            staged[...] = values[rows]
            target[rows].set(staged, stream)
            chunk_copied.append(stream.record())
            yield rows
    finally:
        stream.synchronize()  # Before the buffers go back to CuPy's pool.


def to_card(values: np.ndarray) -> Array:
    """Return a copy of a host table on the card."""
    target = cp.empty(values.shape, values.dtype)
    for _ in upload(values, target):
        pass
    return target
