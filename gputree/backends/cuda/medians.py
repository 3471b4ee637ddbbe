"""Ranks the targets of nodes' entries, and finds the nodes' medians."""

from typing import NamedTuple

import cupy as cp
import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import block_for_each, thread_for_each
from gputree.backends.cuda.sorting import sort_order
from gputree.backends.cuda.transfer import Results, empty_records, send_together
from gputree.backends.ranges import offsets, spans
from gputree.backends.records import Array, Medians
from gputree.backends.work_lists import cut_pieces

PIECE_SIZE = 4096
THREADS = 256

#: The struct `RankedEntry` of the kernels, which only they read.
RANKED_ENTRY = np.dtype([("weight", "i8"), ("amount", "i8"), ("rank", "i8")])


class RankedTargets(NamedTuple):
    """One output of listed entries, as the parameters of these names."""

    sorted_keys: Array
    ranked: Array
    sorted_addends: Array


class ListedNodes:
    """Nodes on the card, whose entries are listed end to end."""

    def __init__(self, entries: Entries, nodes: np.ndarray) -> None:
        self._entries = entries
        self.n_listed = int(nodes["size"].sum())
        pieces = cut_pieces(nodes, PIECE_SIZE)
        self._grid = block_for_each(pieces, entries_per_thread=2, max_threads=THREADS)
        self.nodes, self.list_starts, self._pieces = send_together(
            nodes, offsets(nodes["size"]), pieces
        )

    def rank(self, output: int) -> RankedTargets:
        common = {
            "nodes": self.nodes,
            "list_starts": self.list_starts,
            "pieces": self._pieces,
            "output": output,
        }
        keys = cp.empty(self.n_listed, np.int64)
        groups = cp.empty(self.n_listed, np.int32)
        launch = self._entries.launch
        launch("medians", "list_targets", self._grid, keys=keys, groups=groups, **common)

        order = sort_order(groups, keys)
        result = RankedTargets(
            sorted_keys=keys[order],
            ranked=empty_records(self.n_listed, RANKED_ENTRY),
            sorted_addends=cp.zeros(2 * (self.n_listed + 1), np.int64),
        )
        arguments = {"order": order, "n_listed": self.n_listed, **result._asdict(), **common}
        launch("medians", "rank_targets", self._grid, **arguments)
        return result


def _of_nodes(entries: Entries, nodes: np.ndarray) -> list[np.ndarray]:
    n_outputs = entries.objective.n_outputs
    listed = ListedNodes(entries, nodes)
    results = Results(*[(len(nodes) * n_outputs, np.dtype(np.float64))] * 2)
    values, losses = results.on_card
    for output in range(n_outputs):
        targets = listed.rank(output)
        entries.launch(
            "medians",
            "find_medians",
            thread_for_each(len(nodes), threads=128),
            nodes=listed.nodes,
            list_starts=listed.list_starts,
            sorted_keys=targets.sorted_keys,
            running_sums=cp.cumsum(targets.sorted_addends),
            output=output,
            n_nodes=len(nodes),
            n_listed=listed.n_listed,
            values=values,
            losses=losses,
        )
    return [field.reshape(-1, n_outputs) for field in results.fetch()]


def medians(entries: Entries, nodes: np.ndarray, max_gathered: int) -> Medians:
    """Return each node's medians and losses."""
    parts = [_of_nodes(entries, nodes[span]) for span in spans(nodes["size"], max_gathered)]
    return Medians._make(np.concatenate(field) for field in zip(*parts, strict=True))
