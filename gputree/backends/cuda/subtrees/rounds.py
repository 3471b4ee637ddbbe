"""The loop of growth on the card, which repeats `grow/grower.py`."""

from collections.abc import Callable
from typing import NamedTuple

import cupy as cp
import numpy as np

from gputree.backends.cuda import partition, scan_random, summarise
from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import launch, unused
from gputree.backends.cuda.pieces import Extent
from gputree.backends.cuda.subtrees import best_first
from gputree.backends.cuda.subtrees.lay_out import lay_out
from gputree.backends.cuda.subtrees.records import GROWN, ROUND
from gputree.backends.cuda.subtrees.search import Searched, Searcher, thread_for_each_node
from gputree.backends.cuda.subtrees.stack import CardStack
from gputree.backends.cuda.transfer import (
    at_least,
    empty_records,
    fetch,
    send_together,
    zeroed_records,
)
from gputree.backends.ranges import offsets
from gputree.backends.records import NODE, SIDES, SPLIT, Array, GrowthRules, Subtrees

#: A guess at the entries of a small node, from which blocks get their threads.
_SMALL_MEAN_SIZE = 16


class Room(NamedTuple):
    """The most that growing some subtrees can need at once."""

    n_nodes: int  #: in all
    n_large: int  #: that are open
    n_small: int
    n_slots: int
    batch_nodes: int  #: of either size, that are searched in one round
    max_gathered: int


class Rounds:
    """Grows the subtrees of some open nodes.

    Every node comes in through the list of `pairs`, where it is summed and described. If it is
    open, it then waits on the stack of its size.
    """

    def __init__(self, entries: Entries, rules: GrowthRules, roots: np.ndarray, room: Room) -> None:
        self._entries = entries
        self._rules = rules
        self._room = room
        self._n_subtrees = len(roots)
        self._n_entries = int(roots["size"].sum())
        self._largest = int(roots["size"].max())
        self._n_open_entries = self._n_entries  # Those that have yet to reach leaves.
        self._n_nodes = len(roots)
        self._n_admitted = 0

        n_stats = entries.objective.n_stats
        self._large = CardStack(room.n_large, n_stats)
        self._small = CardStack(room.n_small, n_stats)
        self._n_new_large = 0
        self._mean_large_size = roots["size"].mean()

        bins = entries.table.bins
        first_pairs, first_records = _starting_records(roots)
        self._carried, records, self._roots, self._coarse = send_together(
            first_pairs, first_records, rules.roots, bins.coarse & (not bins.exact)
        )
        self._n_carried = len(roots)
        self._grown = empty_records(room.n_nodes, GROWN)
        self._grown[: len(records)] = records
        self._leaf_values = cp.empty(room.n_nodes * entries.objective.n_terms, np.float64)
        self._searcher = Searcher(entries, rules, self._grown, room.n_slots, room.max_gathered)

    def grow(self, report: Callable[[int], None]) -> Subtrees:
        """After each round, `report` hears how many entries have reached leaves."""
        while self._n_open_entries:
            self._round()
            report(self._n_entries - self._n_open_entries)
        n_splits = (self._n_nodes - self._n_subtrees) // 2
        if self._rules.max_leaves:
            n_splits = self._n_admitted
            best_first.drop_splits(self._grown, self._n_nodes, self._rules.max_leaves)
        grown = self._grown, self._leaf_values, self._n_nodes, self._n_subtrees, n_splits
        return lay_out(self._entries.objective.n_terms, *grown, self._n_entries)

    def _make_room_for_round(self) -> None:
        """Splits that fall out again have no useful bound in all, but they do in one round."""
        n_children = 2 * self._rules.max_leaves
        n_nodes = self._n_nodes + n_children
        self._grown = self._searcher.grown = at_least(self._grown, n_nodes * GROWN.itemsize // 8)
        self._leaf_values = at_least(self._leaf_values, n_nodes)
        for stack in (self._large, self._small):
            stack.make_room(n_children + self._n_carried)

    def _round(self) -> None:
        if self._rules.max_leaves:
            self._make_room_for_round()
        card_counts = zeroed_records(1, ROUND)
        batches = self._search(card_counts)
        refinement = batches[-1].refinement if batches else None

        n_searched = refinement.n_searched if refinement else 0
        carried = self._split_and_describe(batches, card_counts, n_searched)
        (counts,) = fetch(card_counts, ROUND)
        if refinement and counts["n_candidate_entries"] > n_searched:  # So nothing was done.
            refinement.search_up_to(int(counts["n_candidate_entries"]))
            carried = self._split_and_describe(batches, card_counts, refinement.n_searched)
            (counts,) = fetch(card_counts, ROUND)

        self._carried = carried
        self._n_carried = int(counts["n_carried_pairs"])
        self._n_nodes += int(counts["n_children"])
        self._n_admitted = max(self._n_admitted, int(counts["n_admitted"]))
        self._n_open_entries -= int(counts["n_entries_done"])
        self._n_new_large = int(counts["n_large"])
        self._large.height += self._n_new_large
        self._small.height += int(counts["n_small"])
        if self._n_new_large:
            self._mean_large_size = int(counts["n_large_entries"]) / self._n_new_large
        self._searcher.allow_further_draws(int(counts["most_drawn"]))

    def _search(self, counts: Array) -> list[Searched]:
        """Take a batch off each stack that has nodes, the large ones last, and search it."""
        searcher = self._searcher
        max_small = max_large = self._room.batch_nodes
        if self._rules.random_cuts:
            max_small = max_large = min(
                max_small, scan_random.most_nodes(self._entries, searcher.n_listed)
            )
        else:
            max_large = min(max_large, searcher.max_large)

        batches = []
        if n_small := self._small.pop(max_small):
            extent = self._extent(n_small, self._rules.small_node, _SMALL_MEAN_SIZE)
            batches.append(searcher.search_small(*self._small.above(), extent))
        if n_large := self._large.pop(max_large):
            extent = self._extent(n_large, self._largest, self._mean_large_size)
            nodes, totals = self._large.above()
            batches.append(searcher.search_large(nodes, totals, extent, self._n_new_large, counts))
        return batches

    def _extent(self, n_nodes: int, max_size: int, mean_size: float) -> Extent:
        # A large node may have its sibling summed in its place, which is no larger.
        max_entries = min(n_nodes * max_size, self._n_open_entries)
        return Extent(n_nodes, max_entries, min(max_size, max_entries), mean_size)

    def _split_and_describe(self, batches: list[Searched], counts: Array, n_searched: int) -> Array:
        """Queue the rest of a round. Return the pairs that it carries to the next."""
        n_pairs = self._n_carried + sum(batch.extent.n_nodes for batch in batches)
        pairs = empty_records(2 * n_pairs, NODE)
        if self._n_carried:
            carried = slice(2 * self._n_carried * NODE.itemsize // 8)
            pairs[carried] = self._carried[carried]
        progress = {"round": counts, "n_searched": n_searched}
        if self._rules.max_leaves and batches:
            best_first.admit_splits(
                self._roots, batches, self._grown, self._n_nodes, self._rules.max_leaves, progress
            )
        for batch in batches:
            self._split(batch, pairs, progress)

        n_entries = self._n_carried * self._mean_large_size
        n_entries += sum(batch.extent.n_nodes * batch.extent.mean_size for batch in batches)
        extent = self._extent(2 * n_pairs, self._largest, n_entries / (2 * n_pairs))
        return self._describe(pairs, extent, progress)

    def _split(self, batch: Searched, pairs: Array, progress: dict[str, Array]) -> None:
        entries = self._entries
        n_nodes = batch.extent.n_nodes
        grid = thread_for_each_node(n_nodes)
        threads, piece_size = partition.block_shape(batch.extent.mean_size)
        piece_list, pieces = batch.extent.piece_list(piece_size)
        splits = empty_records(n_nodes, SPLIT)
        sides = empty_records(n_nodes, SIDES)
        shared = {
            "roots": self._roots,
            "nodes": batch.nodes,
            "cuts": batch.cuts,
            "n_nodes": n_nodes,
            "sides": sides,
            "grown": self._grown,
            "max_leaves": self._rules.max_leaves,
            **progress,
        }
        launch(
            "split_nodes",
            "plan_splits",
            grid,
            capacity=entries.capacity,
            piece_size=piece_size,
            splits=splits,
            pieces=piece_list,
            **shared,
        )
        entries.launch(
            "partition",
            "partition",
            pieces.grid(threads),
            nodes=batch.nodes,
            splits=splits,
            levels=unused(np.int64),
            pieces=pieces.records,
            sides=sides,
        )
        launch(
            "split_nodes",
            "make_children",
            grid,
            coarse=self._coarse,
            n_cols=entries.n_cols,
            max_columns=self._rules.max_columns,
            random_cuts=self._rules.random_cuts,
            first_number=self._n_nodes,
            first_pair=self._n_carried,
            pairs=pairs,
            **shared,
        )

    def _describe(self, pairs: Array, extent: Extent, progress: dict[str, Array]) -> Array:
        entries = self._entries
        rules = self._rules
        threads, piece_size = summarise.block_shape(extent.mean_size)
        piece_list, pieces = extent.piece_list(piece_size)
        summaries = cp.empty(extent.n_nodes * (entries.objective.n_stats + 2), np.int64)
        shared = {"pairs": pairs, "summaries": summaries, "n_old_pairs": self._n_carried}
        entries.launch(
            "describe",
            "plan_sums",
            thread_for_each_node(extent.n_nodes),
            piece_size=piece_size,
            pieces=piece_list,
            **shared,
            **progress,
        )
        entries.launch(
            "summarise",
            "summarise",
            pieces.grid(threads),
            nodes=pairs,
            pieces=pieces.records,
            summaries=summaries,
        )

        carried = empty_records(0 if entries.objective.counts_only else 2 * extent.n_nodes, NODE)
        large_nodes, large_totals = self._large.above()
        small_nodes, small_totals = self._small.above()
        entries.launch(
            "describe",
            "describe_nodes",
            thread_for_each_node(extent.n_nodes // 2),
            roots=self._roots,
            min_size=rules.min_size,
            max_depth=rules.max_depth,
            small_node=rules.small_node,
            grown=self._grown,
            leaf_values=self._leaf_values,
            carried_pairs=carried,
            large_nodes=large_nodes,
            large_totals=large_totals,
            small_nodes=small_nodes,
            small_totals=small_totals,
            **shared,
            **progress,
        )
        return carried


def _starting_records(roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each root as a pair with an empty node, and as a GROWN record."""
    numbers = np.arange(len(roots))
    pairs = np.zeros((len(roots), 2), NODE)
    pairs[:, 0] = roots
    pairs["number"][:, 0] = numbers
    records = np.zeros(len(roots), GROWN)
    records["start"] = offsets(roots["size"])
    records["size"] = roots["size"]
    records["subtree"] = numbers
    return pairs, records
