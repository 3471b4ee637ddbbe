"""Scores cuts by absolute error. `kernels/scan_medians.cu` explains the steps."""

import cupy as cp
import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import Grid, block_for_each, thread_for_each, threads_for
from gputree.backends.cuda.medians import PIECE_SIZE, THREADS, ListedNodes, RankedTargets
from gputree.backends.cuda.sorting import sort_order
from gputree.backends.cuda.transfer import (
    binning_arguments,
    empty_records,
    fetch,
    send_together,
    zeroed_records,
)
from gputree.backends.ranges import offsets, spans
from gputree.backends.records import MEDIAN_CUT, Array, MedianScans
from gputree.backends.work_lists import cut_pieces

#: An item takes as much memory as this many gathered entries.
_GATHERED_PER_ITEM = 3

#: The struct `Side` of the kernels, which only they read.
SIDE = np.dtype([(name, "i8") for name in ("start", "stop", "weight", "amount", "rank")])


class _Items:
    """The items of some scans on the card, each one's in the order in which they go left."""

    def __init__(
        self,
        entries: Entries,
        listed: ListedNodes,
        nodes: np.ndarray,
        scans: np.ndarray,
        orderings: dict[str, Array],
    ) -> None:
        self._entries = entries
        self._listed = listed
        self._sizes = nodes["size"][scans["node"]]
        self._n_items = int(self._sizes.sum())
        self._grid = thread_for_each(self._n_items, THREADS)
        pieces = cut_pieces(nodes[["start", "size"]][scans["node"]], PIECE_SIZE)
        self._scans, self._starts, card_pieces = send_together(scans, offsets(self._sizes), pieces)
        self._cuts = zeroed_records(len(scans), MEDIAN_CUT)
        self._gains = cp.zeros(self._n_items, np.float64)
        self._left_weights = cp.empty(self._n_items, np.int64)

        keys = cp.empty(self._n_items, np.int64)
        groups = cp.empty(self._n_items, np.int32)
        sequence = cp.empty(self._n_items, np.int64)
        entries.launch(
            "scan_medians",
            "list_scan_keys",
            block_for_each(pieces, entries_per_thread=2, max_threads=THREADS),
            nodes=listed.nodes,
            scans=self._scans,
            pieces=card_pieces,
            list_starts=listed.list_starts,
            item_starts=self._starts,
            item_keys=keys,
            item_groups=groups,
            sequence=sequence,
            cuts=self._cuts,
            **orderings,
        )
        order = sort_order(groups, keys)
        self._keys = keys[order]
        self._groups = groups[order]
        self._sequence = sequence[order]

    def _launch(self, name: str, **arguments: Array) -> None:
        self._entries.launch("scan_medians", name, self._grid, n_items=self._n_items, **arguments)

    def add_gains(self, output: int, targets: RankedTargets) -> None:
        addends = cp.zeros(3 * (self._n_items + 1), np.int64)

        def running_sums(sequence: Array, bit: int) -> Array:
            listing = {"ranked": targets.ranked, "sequence": sequence, "bit": bit}
            self._launch("list_low_addends", addends=addends, **listing)
            return cp.cumsum(addends)

        n_bits = int(self._sizes.max() - 1).bit_length()
        sides = empty_records(2 * self._n_items, SIDE)
        common = {
            "nodes": self._listed.nodes,
            "scans": self._scans,
            "item_groups": self._groups,
            "sides": sides,
        }
        sequence = self._sequence
        self._launch(
            "start_sides",
            item_starts=self._starts,
            running_sums=running_sums(sequence, n_bits),
            left_weights=self._left_weights,
            **common,
        )
        for bit in reversed(range(n_bits)):
            regrouped = cp.empty(self._n_items, np.int64)
            self._launch(
                "follow_medians",
                running_sums=running_sums(sequence, bit),
                sequence=sequence,
                sides=sides,
                next_sequence=regrouped,
            )
            sequence = regrouped
        self._launch(
            "add_gains",
            list_starts=self._listed.list_starts,
            sorted_keys=targets.sorted_keys,
            output=output,
            gains=self._gains,
            **common,
        )

    def best_cuts(self, random_cuts: bool) -> np.ndarray:
        self._entries.launch(
            "scan_medians",
            "pick_median_cuts",
            Grid((len(self._sizes),), threads_for(self._sizes.mean(), THREADS)),
            kinds=self._entries.table.raw.kinds,
            nodes=self._listed.nodes,
            scans=self._scans,
            item_starts=self._starts,
            item_keys=self._keys,
            left_weights=self._left_weights,
            gains=self._gains,
            random_cuts=random_cuts,
            cuts=self._cuts,
        )
        return fetch(self._cuts, MEDIAN_CUT)


def scan_medians(
    entries: Entries, nodes: np.ndarray, work: MedianScans, max_gathered: int
) -> np.ndarray:
    """Return each scan's MEDIAN_CUT."""
    n_outputs = entries.objective.n_outputs
    levels, ranks = send_together(work.levels, work.ranks)
    orderings = {"levels": levels, "ranks": ranks, **binning_arguments(work.bins)}
    cuts = np.empty(len(work.scans), MEDIAN_CUT)
    for node_span in spans(nodes["size"], max_gathered // n_outputs):
        first, stop = work.scans["node"].searchsorted([node_span.start, node_span.stop])
        if first == stop:
            continue
        part = nodes[node_span]
        listed = ListedNodes(entries, part)
        outputs = [listed.rank(output) for output in range(n_outputs)]
        scans = work.scans[first:stop].copy()
        scans["node"] -= node_span.start
        for span in spans(part["size"][scans["node"]], max_gathered // _GATHERED_PER_ITEM):
            items = _Items(entries, listed, part, scans[span], orderings)
            for output, targets in enumerate(outputs):
                items.add_gains(output, targets)
            cuts[first:stop][span] = items.best_cuts(work.random_cuts)
    return cuts
