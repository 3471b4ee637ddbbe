"""Finds the median of a node, and follows it as entries leave. See `records/medians.py`.

The node's distinct targets are a sorted, doubly linked list. When an entry leaves, the median moves
past as many of them as it takes to make up half that entry's weight: as a rule, one or none.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.constants import BALANCE_BITS
from gputree.backends.keys import F64
from gputree.backends.numba.annotations import Float64s, Int64s, Node, Record, Records, Uint32s
from gputree.backends.numba.bucket_sort import SortScratch, sort
from gputree.backends.numba.compiler import inline, kernel, signed, unsigned
from gputree.backends.numba.entries import Entries, EntryTargets, output_addend, quantised_weight
from gputree.backends.numba.intrinsics import reinterpret
from gputree.backends.numba.keys import MAGNITUDE_64
from gputree.backends.numba.layouts import Layout, count_outputs
from gputree.backends.numba.outputs import output_of
from gputree.backends.records import Medians

#: One entry of a node, for one output.
RANKED_ENTRY = np.dtype([("weight", "i8"), ("amount", "i8"), ("rank", "i8")])

#: One distinct target, with the sums of its entries. They count from 1, between two empty ones.
DISTINCT = np.dtype(
    [("weight", "i8"), ("amount", "i8"), ("quantised", "f8"), ("lower", "u4"), ("higher", "u4")]
)


class Sorter(NamedTuple):
    """One thread's room to sort a node's entries."""

    keys: Int64s
    order: Uint32s  #: the entries, counted from the node's start
    scratch: SortScratch

    @classmethod
    def for_up_to(cls, size: int) -> "Sorter":
        return cls(np.empty(size, np.int64), np.empty(size, np.uint32), SortScratch.for_up_to(size))


class Median(NamedTuple):
    """The median of the entries that are left."""

    rank: int
    #: Their weight and their sum, each less twice that of those below the median.
    weight: int
    amount: int


@inline
def _target(layout: Layout, targets: EntryTargets, entry: int, output: int) -> float:
    return targets.numbers[unsigned(entry * count_outputs(layout) + output)]


@inline
def rank_targets(
    layout: Layout,
    targets: EntryTargets,
    node: Node,
    output: int,
    sorter: Sorter,
    ranked: Records,
    distinct: Records,
) -> int:
    """Fill `ranked` and `distinct`, and leave the entries in order. Return the highest rank."""
    keys = sorter.keys[: node.size]
    order = sorter.order[: node.size]
    for index in range(node.size):
        bits = reinterpret(_target(layout, targets, node.start + index, output), np.int64)
        keys[index] = -(bits & MAGNITUDE_64) if bits < 0 else bits
        order[index] = index
    sort(keys, order, F64, sorter.scratch)

    quantisation = output_of(layout, node, output)
    rank = 0
    for place in range(node.size):
        entry = node.start + signed(order[place])
        if place == 0 or keys[place] != keys[unsigned(place - 1)]:
            rank += 1
            from_centre = _target(layout, targets, entry, output) - quantisation.target_centre
            new = distinct[unsigned(rank)]
            new.weight = 0
            new.amount = 0
            new.quantised = from_centre * quantisation.target_scale
            new.lower = rank - 1
            new.higher = rank + 1
        weight = quantised_weight(layout, targets, node, entry)
        addend = output_addend(layout, targets, node, entry, output, weight)
        distinct[unsigned(rank)].weight += addend.weight
        distinct[unsigned(rank)].amount += addend.amount
        ranked_entry = ranked[order[place]]
        ranked_entry.weight = addend.weight
        ranked_entry.amount = addend.amount
        ranked_entry.rank = rank
    return rank


@inline
def _settle(distinct: Records, rank: int, weight: int, amount: int) -> Median:
    """Move a median until it is the lowest target up to which there is half of the weight."""
    while 2 * distinct[unsigned(rank)].weight < weight:
        passed = distinct[unsigned(rank)]
        weight -= 2 * passed.weight
        amount -= 2 * passed.amount
        rank = signed(passed.higher)
    while weight <= 0:
        rank = signed(distinct[unsigned(rank)].lower)
        weight += 2 * distinct[unsigned(rank)].weight
        amount += 2 * distinct[unsigned(rank)].amount
    return Median(rank, weight, amount)


@inline
def whole_median(distinct: Records, highest_rank: int) -> Median:
    weight = 0
    amount = 0
    for rank in range(1, highest_rank + 1):
        weight += distinct[rank].weight
        amount += distinct[rank].amount
    return _settle(distinct, 1, weight, amount)


@inline
def without_entry(distinct: Records, median: Median, entry: Record) -> Median:
    """Take a RANKED_ENTRY, which is not the last, off the list, and return the new median."""
    own = distinct[unsigned(entry.rank)]
    own.weight -= entry.weight
    own.amount -= entry.amount
    if not own.weight:
        distinct[own.lower].higher = own.higher
        distinct[own.higher].lower = own.lower
    sign = 1 if entry.rank < median.rank else -1
    weight = median.weight + sign * entry.weight
    return _settle(distinct, median.rank, weight, median.amount + sign * entry.amount)


@inline
def loss_of(distinct: Records, median: Median) -> float:
    return max(median.amount - median.weight * distinct[unsigned(median.rank)].quantised, 0.0)


@inline
def _middle_value(
    layout: Layout, targets: EntryTargets, node: Node, output: int, order: Uint32s, ranked: Records
) -> float:
    """Return the node's value, given its entries in the order of their targets."""
    imbalance = 0
    for index in range(node.size):
        imbalance -= ranked[index].weight
    tolerance = -imbalance >> BALANCE_BITS
    lower = 0
    upper = 0
    for place in range(node.size):
        imbalance += 2 * ranked[order[place]].weight
        lower += imbalance < -tolerance
        upper += imbalance <= tolerance
    low_target = _target(layout, targets, node.start + signed(order[lower]), output)
    high_target = _target(layout, targets, node.start + signed(order[upper]), output)
    return low_target / 2 + high_target / 2 + 0.0  # Never -0.0.


@kernel
def _medians(
    layout: Layout,
    targets: EntryTargets,
    nodes: Records,
    values: Float64s,
    losses: Float64s,
    sorter: Sorter,
    ranked: Records,
    distinct: Records,
) -> None:
    for index in range(len(nodes)):
        node = nodes[index]
        for output in range(count_outputs(layout)):
            highest_rank = rank_targets(layout, targets, node, output, sorter, ranked, distinct)
            losses[index, output] = loss_of(distinct, whole_median(distinct, highest_rank))
            values[index, output] = _middle_value(
                layout, targets, node, output, sorter.order, ranked
            )


def medians(entries: Entries, nodes: np.ndarray) -> Medians:
    """Return each node's medians and losses."""
    n_outputs = entries.objective.n_outputs
    values, losses = np.empty((2, len(nodes), n_outputs))

    def task(span: slice) -> None:
        size = int(nodes["size"][span].max())
        scratch = Sorter.for_up_to(size), np.empty(size, RANKED_ENTRY), np.empty(size + 2, DISTINCT)
        _medians(entries.layout, entries.targets, nodes[span], values[span], losses[span], *scratch)

    entries.threads.run(task, 40 * n_outputs * nodes["size"] + 50)
    return Medians(values, losses)
