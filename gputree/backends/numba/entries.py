"""The buffer of entries, and the integers that each entry adds to a sum.

An entry's codes, row number, target and weight all move with it, so a node is one stretch of
memory. In kernels, `entry` is a place in the buffer.
"""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import DTypeLike

from gputree.backends.criterion import Objective
from gputree.backends.numba.annotations import Float64s, Int32s, Int64s, Node, Record, Uint8s
from gputree.backends.numba.compiler import function_by_type, inline, signed, unsigned
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.keys import RawTable
from gputree.backends.numba.layouts import (
    NUMERIC_LAYOUTS,
    Addend,
    Layout,
    OutputAddends,
    by_outputs,
    count_outputs,
    counts_only,
    is_numeric,
)
from gputree.backends.numba.outputs import output_of
from gputree.backends.numba.tags import meaning_of
from gputree.backends.numba.threads import Threads
from gputree.backends.ranges import lengthened
from gputree.backends.records import Bins, Table

#: The most entries in a PIECE.
PIECE_SIZE = 1 << 15
#: A *tile* has this many entries. They stay in the fastest cache for a loop's several passes.
TILE_SIZE = 512

_CACHE_LINE_BYTES = 64
#: Keeps two threads' words off one cache line.
_PADDING_WORDS = _CACHE_LINE_BYTES // 8


class Codes(NamedTuple):
    """The entries' codes. That of a column is `flat[entry * stride + column]`."""

    flat: Uint8s  #: [n_entries * stride]
    stride: int  #: the number of columns, padded to whole vectors; 0 for a table without bins


class EntryTargets(NamedTuple):
    """The entries' targets [capacity * n_outputs] and weights [capacity].

    An array that the objective has no use for is empty, so this has one type in all fits, and a
    kernel that only moves entries is compiled once.
    """

    classes: Int32s
    numbers: Float64s
    weights: Float64s
    n_outputs: int
    words: Int64s  #: one thread's room for `OutputAddends`

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None) -> "EntryTargets":
        """Wrap int32 classes or float64 numbers, and any weights, without copying them."""
        if weights is None:
            weights = np.empty(0)
        n_outputs = prod(values.shape[1:])
        flat = np.ascontiguousarray(values).reshape(-1)
        no_words = np.empty(0, np.int64)
        if values.dtype == np.float64:
            return cls(np.empty(0, np.int32), flat, weights, n_outputs, no_words)
        return cls(flat, np.empty(0), weights, n_outputs, no_words)

    def for_thread(self) -> "EntryTargets":
        """Return the same entries, as a kernel needs them that sums any."""
        if self.n_outputs == 1:
            return self
        return self._replace(words=empty_aligned(2 * self.n_outputs + _PADDING_WORDS, np.int64))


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
    #: [n_cols, n_rows], or empty: each value's sub-code where it is known, see `sub_bins.py`.
    sub_codes: Uint8s
    threads: Threads
    scratch: int  #: bytes of temporary arrays for each thread

    @property
    def layout(self) -> Layout:
        return self.compiled_objective.layout

    def with_capacity(self, capacity: int) -> "Entries":
        """Return a copy of the rows, targets and weights in a buffer of this length."""
        values = lengthened(self.target_values(), capacity)
        weights = lengthened(self.targets.weights, capacity if self.objective.weighted else 0)
        targets = EntryTargets.of(values, weights)
        return self._replace(rows=lengthened(self.rows, capacity), targets=targets)

    def target_values(self) -> np.ndarray:
        """Return the classes or the numbers, whichever the objective has, as `Targets.values`."""
        flat = self.targets.classes if self.objective.n_classes else self.targets.numbers
        return flat.reshape(-1, self.targets.n_outputs) if self.objective.output_classes else flat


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
def _class_of(layout: Layout, targets: EntryTargets, quantisation: Record, index: int) -> int:
    return targets.classes[unsigned(index)]


@inline
def _quantised_number(
    layout: Layout, targets: EntryTargets, quantisation: Record, index: int
) -> float:
    number = targets.numbers[unsigned(index)]
    return (number - quantisation.target_centre) * quantisation.target_scale


@function_by_type
def _target_of(layout: types.NamedTuple) -> Callable[..., float]:
    return _quantised_number if layout.instance_class in NUMERIC_LAYOUTS else _class_of


@function_by_type
def _criterion_addends(layout: types.NamedTuple) -> Callable[..., Addend]:
    return meaning_of(layout, "addends")


@inline
def quantised_weight(layout: Layout, targets: EntryTargets, node: Node, entry: int) -> float:
    if counts_only(layout):
        return 1.0
    if len(targets.weights):
        return max(np.rint(targets.weights[unsigned(entry)] * node.weight_scale), 1.0)
    return node.weight_scale


@inline
def output_addend(
    layout: Layout, targets: EntryTargets, node: Node, entry: int, output: int, weight: float
) -> Addend:
    """Return what an entry of this quantised weight adds to one output's block of statistics."""
    quantisation = output_of(layout, node, output)
    target = _target_of(layout, targets, quantisation, entry * count_outputs(layout) + output)
    return _criterion_addends(layout, quantisation, target, weight)


@inline
def _one_addend(layout: Layout, targets: EntryTargets, node: Node, entry: int) -> Addend:
    weight = quantised_weight(layout, targets, node, entry)
    return output_addend(layout, targets, node, entry, 0, weight)


@inline
def _all_addends(layout: Layout, targets: EntryTargets, node: Node, entry: int) -> OutputAddends:
    weight = quantised_weight(layout, targets, node, entry)
    words = targets.words
    for output in range(layout.n_outputs):
        addend = output_addend(layout, targets, node, entry, output, weight)
        if is_numeric(layout):
            words[unsigned(2 * output)] = addend.amount
            words[unsigned(2 * output + 1)] = addend.extra
        else:
            words[unsigned(output)] = output * layout.n_classes + addend.term
    return OutputAddends(words, int(weight))


#: `(layout, targets, node, entry)` quantises an entry as its node says, for `add_entry`.
addend_of = by_outputs(_one_addend, _all_addends)
