"""Sums the entries of whole nodes."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import types

from gputree.backends.numba.annotations import Float64s, Int64s, Node, Piece, Records
from gputree.backends.numba.compiler import function_by_type, inline, kernel, unsigned
from gputree.backends.numba.entries import PIECE_SIZE, Entries, EntryTargets, addend_of
from gputree.backends.numba.intrinsics import atomic_add, greater_of, lesser_of
from gputree.backends.numba.layouts import (
    Layout,
    NumericSums,
    TwoCounts,
    TwoWeights,
    add_entry,
    count_outputs,
    counts_only,
    first_term_amount,
    is_numeric,
)
from gputree.backends.numba.linking import KernelCall
from gputree.backends.records import NodeSums
from gputree.backends.work_lists import cut_pieces


@inline
def _sum_two_classes(
    layout: Layout, targets: EntryTargets, node: Node, piece: Piece, sums: Int64s
) -> None:
    """Sum in registers, and so in vector instructions."""
    of_first_class = 0
    weight = 0
    for entry in range(piece.start, piece.start + piece.size):
        addend = addend_of(layout, targets, node, entry)
        of_first_class += first_term_amount(addend)
        weight += addend.weight
    sums[0] = of_first_class
    sums[1] = weight - of_first_class
    if not counts_only(layout):
        sums[2] = weight
        sums[3] = piece.size


@inline
def _sum_numbers_plainly(
    layout: Layout, targets: EntryTargets, node: Node, piece: Piece, sums: Int64s
) -> None:
    """Sum in registers, where no entry waits for the last one's store."""
    amount = 0
    extra = 0
    weight = 0
    for entry in range(piece.start, piece.start + piece.size):
        addend = addend_of(layout, targets, node, entry)
        amount += addend.amount
        extra += addend.extra
        weight += addend.weight
    sums[0] = amount
    sums[1] = extra
    sums[2] = weight
    sums[3] = piece.size


@inline
def _sum_numbers(
    layout: Layout, targets: EntryTargets, node: Node, piece: Piece, sums: Int64s
) -> None:
    """Each copy of the loop loses its test for weights, and can then run in vector instructions."""
    if len(targets.weights):
        _sum_numbers_plainly(layout, targets, node, piece, sums)
    else:
        _sum_numbers_plainly(layout, targets, node, piece, sums)


@inline
def _find_ranges(n_outputs: int, targets: EntryTargets, piece: Piece, ranges: Float64s) -> None:
    for output in range(n_outputs):
        lowest = np.inf
        highest = -np.inf
        for entry in range(piece.start, piece.start + piece.size):
            number = targets.numbers[unsigned(entry * n_outputs + output)]
            lowest = lesser_of(lowest, number)
            highest = greater_of(highest, number)
        ranges[2 * output] = lowest
        ranges[2 * output + 1] = highest


@inline
def _sum_any(layout: Layout, targets: EntryTargets, node: Node, piece: Piece, sums: Int64s) -> None:
    sums.fill(0)
    for entry in range(piece.start, piece.start + piece.size):
        add_entry(layout, sums, 0, addend_of(layout, targets, node, entry))


@function_by_type
def _sum_piece(layout: types.NamedTuple) -> Callable[..., None]:
    in_registers = {
        TwoCounts: _sum_two_classes,
        TwoWeights: _sum_two_classes,
        NumericSums: _sum_numbers,
    }
    return in_registers.get(layout.instance_class, _sum_any)


@kernel
def _summarise(
    layout: Layout,
    targets: EntryTargets,
    nodes: Records,
    pieces: Records,
    sums: Int64s,
    totals: Int64s,
    target_ranges: Float64s,
) -> None:
    """Add each piece to its node's `totals`, and fill its row of `target_ranges`."""
    n_stats = len(sums)
    for index in range(len(pieces)):
        piece = pieces[index]
        node = nodes[piece.node]
        _sum_piece(layout, targets, node, piece, sums)
        if is_numeric(layout):
            _find_ranges(count_outputs(layout), targets, piece, target_ranges[index])

        for stat in range(n_stats):
            if piece.size == node.size:
                totals[piece.node, stat] = sums[stat]
            elif sums[stat]:
                atomic_add(totals, piece.node * n_stats + stat, sums[stat])


def summarise_call(
    entries: Entries,
    nodes: np.ndarray,
    pieces: np.ndarray,
    totals: np.ndarray,
    piece_ranges: np.ndarray,
) -> KernelCall:
    sums = np.empty(entries.objective.n_stats, np.int64)
    return partial(
        _summarise,
        entries.layout,
        entries.targets.for_thread(),
        nodes,
        pieces,
        sums,
        totals,
        piece_ranges,
    )


def summarise(entries: Entries, nodes: np.ndarray) -> NodeSums:
    """Sum each node's entries, with that node's quantisation."""
    n_stats = entries.objective.n_stats
    pieces = cut_pieces(nodes, PIECE_SIZE)
    totals = np.zeros((len(nodes), n_stats), np.int64)
    piece_ranges = np.zeros((len(pieces), 2 * entries.objective.n_outputs))

    def task(span: slice) -> None:
        summarise_call(entries, nodes, pieces[span], totals, piece_ranges[span])()

    entries.threads.run(task, pieces["size"] + n_stats)
    if len(pieces) == len(nodes):
        return NodeSums(totals, piece_ranges)
    first_pieces = pieces["node"].searchsorted(np.arange(len(nodes)))
    target_range = np.minimum.reduceat(piece_ranges, first_pieces)
    target_range[:, 1::2] = np.maximum.reduceat(piece_ranges[:, 1::2], first_pieces)
    return NodeSums(totals, target_range)
