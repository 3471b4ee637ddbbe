"""The buffer of entries, and the integers that each entry adds to a sum.

An entry's codes, row number, target and weight all move with it, so a node is one stretch of
memory. In kernels, `entry` is a place in the buffer.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import DTypeLike

from gputree.backends.criterion import Objective
from gputree.backends.numba.annotations import Float64s, Int32s, Node, Uint8s
from gputree.backends.numba.compiler import function_by_type, inline, signed, unsigned
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.keys import RawTable
from gputree.backends.numba.layouts import Addend, Layout, NumericSums, counts_only
from gputree.backends.numba.tags import meaning_of
from gputree.backends.numba.threads import Threads
from gputree.backends.ranges import lengthened
from gputree.backends.records import Bins, Table

#: The most entries in a PIECE.
PIECE_SIZE = 1 << 15
#: A *tile* has this many entries. They stay in the fastest cache for a loop's several passes.
TILE_SIZE = 512

_CACHE_LINE_BYTES = 64


class Codes(NamedTuple):
    """The entries' codes. That of a column is `flat[entry * stride + column]`."""

    flat: Uint8s  #: [n_entries * stride]
    stride: int  #: the number of columns, padded to whole vectors; 0 for a table without bins


class EntryTargets(NamedTuple):
    """The entries' targets and weights, each [capacity].

    An array that the objective has no use for is empty, so this has one type in all fits, and a
    kernel that only moves entries is compiled once.
    """

    classes: Int32s
    numbers: Float64s
    weights: Float64s

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None) -> "EntryTargets":
        """Wrap int32 classes or float64 numbers, and any weights, without copying them."""
        if weights is None:
            weights = np.empty(0)
        if values.dtype == np.float64:
            return cls(np.empty(0, np.int32), values, weights)
        return cls(values, np.empty(0), weights)


class Entries(NamedTuple):
    """An encoded table and a buffer of its entries, which every stage's Python part takes first.

    Kernels get only the fields that they need, since each one adds to the time of compiling.
    """

    table: Table  #: keeps the memory of `raw` alive
    raw: RawTable
    bins: Bins
    objective: Objective
    compiled_objective: CompiledObjective
    codes: Codes
    rows: Int32s  #: [capacity]
    targets: EntryTargets
    #: [n_entries, ceil(n_cols / 8)]: a bit for each code that is now a rank, see `ranks.py`.
    #: That happens to a whole node, whose descendants stay within its range, so these do not move,
    #: and a node's first entry speaks for all.
    ranked: Uint8s
    threads: Threads
    scratch: int  #: bytes of temporary arrays for each thread

    @property
    def layout(self) -> Layout:
        return self.compiled_objective.layout

    def with_capacity(self, capacity: int) -> "Entries":
        """Return a copy of the rows, targets and weights in a buffer of this length."""
        is_classification = self.objective.n_classes > 0
        targets = EntryTargets(
            classes=lengthened(self.targets.classes, capacity if is_classification else 0),
            numbers=lengthened(self.targets.numbers, 0 if is_classification else capacity),
            weights=lengthened(self.targets.weights, capacity if self.objective.weighted else 0),
        )
        return self._replace(rows=lengthened(self.rows, capacity), targets=targets)

    def target_values(self) -> np.ndarray:
        """Return the classes or the numbers, whichever the objective has."""
        return self.targets.classes if self.objective.n_classes else self.targets.numbers


def empty_aligned(size: int, dtype: DTypeLike) -> np.ndarray:
    """Return an array that starts on a cache line, so that no vector in it straddles two."""
    n_bytes = size * np.dtype(dtype).itemsize
    memory = np.empty(n_bytes + _CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE_BYTES
    return memory[start : start + n_bytes].view(dtype)


@inline
def code_of(codes: Codes, entry: int, column: int) -> int:
    return signed(codes.flat[unsigned(entry * codes.stride + column)])


@inline
def _class_of(layout: Layout, targets: EntryTargets, node: Node, entry: int) -> int:
    return targets.classes[unsigned(entry)]


@inline
def _quantised_number(layout: Layout, targets: EntryTargets, node: Node, entry: int) -> float:
    return (targets.numbers[unsigned(entry)] - node.target_centre) * node.target_scale


@function_by_type
def _target_of(layout: types.NamedTuple) -> Callable[..., float]:
    return _quantised_number if layout.instance_class is NumericSums else _class_of


@function_by_type
def _criterion_addends(layout: types.NamedTuple) -> Callable[..., Addend]:
    return meaning_of(layout, "addends")


@inline
def addend_of(layout: Layout, targets: EntryTargets, node: Node, entry: int) -> Addend:
    """Quantise an entry as its node says, and return what it adds to the statistics."""
    weight = 1.0
    if not counts_only(layout):
        weight = node.weight_scale
        if len(targets.weights):
            weight = max(np.rint(targets.weights[unsigned(entry)] * weight), 1.0)
    return _criterion_addends(layout, _target_of(layout, targets, node, entry), weight)
