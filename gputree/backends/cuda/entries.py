"""The encoded table on the card.

Codes stay in the order of the rows, since a row's are one or a few whole memory sectors wherever
it lies. An entry's row, target and weight move with it.
"""

from typing import Any, NamedTuple

import cupy as cp

from gputree.backends.cuda.launch import i32, i64, kernel
from gputree.backends.cuda.transfer import send
from gputree.backends.records import Array, Batch, Bins, Objective


class Entries(NamedTuple):
    raw: tuple[Any, ...]  #: RAW_PARAMETERS
    narrow: bool  #: whether keys fit 33 bits
    codes: Array  #: [n_rows, stride] uint8
    rows: Array  #: [2 * n_entries] int32
    targets: Array  #: [2 * n_entries] int32 or float64
    weights: Array  #: [2 * n_entries] float64; never read, and of one element, without weights
    edges: Array
    divisible: Array
    bins: Bins
    objective: Objective
    options: tuple[str, ...]

    def kernel(self, stage: str, name: str | None = None) -> Any:
        return kernel(stage, name or stage, self.options)

    @property
    def coded(self) -> tuple[Any, ...]:
        """The arguments `codes, stride, rows`."""
        return self.codes, i64(self.codes.shape[1]), self.rows

    @property
    def shape(self) -> tuple[Any, ...]:
        """The arguments `n_cols, n_codes, n_classes`."""
        return *map(i32, self.bins.edges.shape), i32(self.objective.n_classes)


def send_batch(batch: Batch) -> tuple[Array, Array, Array]:
    return send(batch.nodes), send(batch.totals), cp.asarray(batch.allowed)
