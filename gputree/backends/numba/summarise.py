"""Sums the entries of whole nodes."""

from functools import partial

import numpy as np

from gputree.backends.numba.annotations import Float64s, Int64s, Node, Piece, Records
from gputree.backends.numba.compiler import inline, kernel, unsigned
from gputree.backends.numba.entries import PIECE_SIZE, Entries, EntryTargets, addend_of
from gputree.backends.numba.intrinsics import atomic_add
from gputree.backends.numba.layouts import (
    Layout,
    add_entry,
    counts_only,
    first_term_amount,
    has_two_classes,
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
        lowest = np.inf
        highest = -np.inf
        if has_two_classes(layout):
            _sum_two_classes(layout, targets, node, piece, sums)
        else:
            sums.fill(0)
            for entry in range(piece.start, piece.start + piece.size):
                add_entry(layout, sums, 0, addend_of(layout, targets, node, entry))
                if is_numeric(layout):
                    lowest = min(lowest, targets.numbers[unsigned(entry)])
                    highest = max(highest, targets.numbers[unsigned(entry)])
        target_ranges[index, 0] = lowest
        target_ranges[index, 1] = highest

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
        _summarise, entries.layout, entries.targets, nodes, pieces, sums, totals, piece_ranges
    )


def summarise(entries: Entries, nodes: np.ndarray) -> NodeSums:
    """Sum each node's entries, with that node's quantisation."""
    n_stats = entries.objective.n_stats
    pieces = cut_pieces(nodes, PIECE_SIZE)
    totals = np.zeros((len(nodes), n_stats), np.int64)
    piece_ranges = np.empty((len(pieces), 2))

    def task(span: slice) -> None:
        summarise_call(entries, nodes, pieces[span], totals, piece_ranges[span])()

    entries.threads.run(task, pieces["size"] + n_stats)
    if len(pieces) == len(nodes):
        return NodeSums(totals, piece_ranges)
    first_pieces = pieces["node"].searchsorted(np.arange(len(nodes)))
    lowest = np.minimum.reduceat(piece_ranges[:, 0], first_pieces)
    highest = np.maximum.reduceat(piece_ranges[:, 1], first_pieces)
    return NodeSums(totals, np.stack([lowest, highest], axis=1))
