"""The protocol's stages on the Numba back end. Each is done in the file of its name."""

import numpy as np

from gputree.backends.bound_and_refine import refine
from gputree.backends.numba.entries import Entries, EntryTargets
from gputree.backends.numba.fan_out import fan_out
from gputree.backends.numba.gather import Gathered, copy_gathered, gather
from gputree.backends.numba.histogram import histogram, new_pool
from gputree.backends.numba.medians import medians
from gputree.backends.numba.outputs import plain_batch, plain_nodes
from gputree.backends.numba.partition import partition
from gputree.backends.numba.reuse import mark_leaves, restore_codes
from gputree.backends.numba.scan_bins import scan_bins
from gputree.backends.numba.scan_branches import scan_branches
from gputree.backends.numba.scan_levels import scan_levels
from gputree.backends.numba.scan_medians import scan_medians
from gputree.backends.numba.scan_random import scan_random
from gputree.backends.numba.scan_rows import scan_rows
from gputree.backends.numba.scan_small import scan_small
from gputree.backends.numba.scan_sorted import scan_sorted
from gputree.backends.numba.sub_bins import SubBinSums
from gputree.backends.numba.subtrees.boosted import BoostedTreeGrower
from gputree.backends.numba.subtrees.grower import NumbaSubtreeGrower
from gputree.backends.numba.summarise import summarise
from gputree.backends.numba.tally import tally
from gputree.backends.numba.thin_candidates import Candidates, thin_candidates
from gputree.backends.protocol import SubtreeGrower
from gputree.backends.records import (
    NO_SLOT,
    Bins,
    CandidateBins,
    GatheredEntries,
    GrowthRules,
    Medians,
    MedianScans,
    NodeBatch,
    NodeSums,
    Tally,
    Targets,
    grown_capacity,
)


class NumbaStages:
    """Implements `HostStages` and `InPlaceStages`, on a buffer of entries."""

    def __init__(self, entries: Entries, max_gathered: int) -> None:
        self.entries = entries
        self._max_gathered = max_gathered
        self._boosted_grower: BoostedTreeGrower | None = None
        self._release()

    def subtree_grower(self, rules: GrowthRules, n_slots: int) -> SubtreeGrower:
        entries = self.entries
        if not rules.is_boosted:
            return NumbaSubtreeGrower(entries, rules, n_slots, self._max_gathered, self._release)
        if self._boosted_grower is None:
            self._boosted_grower = BoostedTreeGrower(entries, rules, n_slots, self._max_gathered)
        self._boosted_grower.follow(rules)
        return self._boosted_grower

    def mark_leaves(self, leaves: np.ndarray, sizes: np.ndarray, nodes: np.ndarray) -> None:
        mark_leaves(self.entries, leaves, sizes, nodes)

    def rewind(self) -> Targets:
        restore_codes(self.entries)
        return self.read_entries(0, len(self.entries.rows))

    def summarise(self, nodes: np.ndarray) -> NodeSums:
        return summarise(self.entries, plain_nodes(nodes))

    def reserve_histograms(self, n_slots: int) -> None:
        entries = self.entries
        self._pool = new_pool(entries, n_slots)
        has_use = n_slots and entries.bins.exact
        max_gathered = self._max_gathered if has_use else 0
        self._sub_bin_sums = SubBinSums.new(entries, len(entries.rows), max_gathered)

    def histogram(
        self, nodes: np.ndarray, parent_slots: np.ndarray, columns: np.ndarray | None
    ) -> None:
        histogram(self.entries, self._pool, plain_nodes(nodes), parent_slots, columns)

    def best_thresholds(self, batch: NodeBatch) -> np.ndarray:
        return self._best_thresholds(plain_batch(batch))

    def _best_thresholds(self, batch: NodeBatch) -> np.ndarray:
        if batch.nodes["slot"][0] == NO_SLOT:
            return scan_small(self.entries, batch)
        edge_cuts, candidates = self.scan_bins(batch)
        found = Candidates(edge_cuts, candidates.sizes, candidates.marks.view(np.uint8))
        thin_candidates(self.entries, self._pool, batch, found, self._sub_bin_sums)

        def scan_candidates(pairs: np.ndarray, floors: np.ndarray) -> np.ndarray:
            marks = candidates.marks[pairs["node"], pairs["column"]]
            gathered = self._room_to_gather(pairs)
            gather(self.entries, batch.nodes, pairs, marks, gathered)
            return scan_rows(self.entries, self._pool, batch, pairs, gathered, floors)

        bins = self.entries.bins
        return refine(bins, edge_cuts, candidates.sizes, self._max_gathered, scan_candidates)

    def random_thresholds(self, batch: NodeBatch) -> np.ndarray:
        return scan_random(self.entries, plain_batch(batch))

    def sorted_thresholds(self, batch: NodeBatch, bins: Bins, random_cuts: bool) -> np.ndarray:
        return scan_sorted(self.entries, plain_batch(batch), bins, random_cuts)

    def medians(self, nodes: np.ndarray) -> Medians:
        return medians(self.entries, plain_nodes(nodes))

    def scan_medians(self, nodes: np.ndarray, work: MedianScans) -> np.ndarray:
        return scan_medians(self.entries, plain_nodes(nodes), work)

    def tally(self, nodes: np.ndarray, requests: np.ndarray) -> Tally:
        return tally(self.entries, self._pool, plain_nodes(nodes), requests)

    def scan_levels(
        self, tally: Tally, batch: NodeBatch, scans: np.ndarray, rule: int
    ) -> np.ndarray:
        return scan_levels(self.entries, tally, plain_batch(batch), scans, rule)

    def scan_branches(self, tally: Tally, nodes: np.ndarray, scans: np.ndarray) -> np.ndarray:
        return scan_branches(self.entries, tally, nodes, scans)

    def partition(self, nodes: np.ndarray, splits: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return partition(self.entries, nodes, splits, levels)

    def fan_out(
        self, nodes: np.ndarray, splits: np.ndarray, branches: np.ndarray, starts: np.ndarray
    ) -> None:
        capacity = len(self.entries.rows)
        if starts[-1] > capacity:
            self.entries = self.entries.with_capacity(grown_capacity(capacity, starts[-1]))
        fan_out(self.entries, nodes, splits, branches, starts)

    def read_entries(self, start: int, stop: int) -> Targets:
        entries = self.entries
        weights = entries.targets.weights[start:stop] if entries.objective.weighted else None
        return Targets(entries.rows[start:stop], entries.target_values()[start:stop], weights)

    def read_histograms(self) -> np.ndarray:
        n_cols, n_codes = self.entries.bins.edges.shape
        return self._pool.reshape(len(self._pool), n_cols, n_codes, self.entries.objective.n_stats)

    def gather_entries(
        self, nodes: np.ndarray, pairs: np.ndarray, marks: np.ndarray
    ) -> GatheredEntries:
        gathered = self._room_to_gather(pairs)
        counts = gather(self.entries, nodes, pairs, marks, gathered)
        return copy_gathered(self.entries, gathered, pairs["start"], counts)

    def scan_bins(self, batch: NodeBatch) -> tuple[np.ndarray, CandidateBins]:
        return scan_bins(self.entries, self._pool, plain_batch(batch))

    def scan_gathered(
        self, batch: NodeBatch, pairs: np.ndarray, gathered: GatheredEntries, floors: np.ndarray
    ) -> np.ndarray:
        # The gathered targets stand in for the buffer, in which each is its own entry.
        entries = self.entries._replace(targets=EntryTargets.of(gathered.targets, gathered.weights))
        places = np.arange(len(gathered.keys), dtype=np.uint32)
        copies = Gathered(places, gathered.keys.copy(), gathered.codes.astype(np.uint16))
        return scan_rows(entries, self._pool, plain_batch(batch), pairs, copies, floors)

    def _release(self) -> None:
        """Hold none of the arrays that only batches use."""
        self.reserve_histograms(0)
        self._gather_buffer = Gathered.empty(0)

    def _room_to_gather(self, pairs: np.ndarray) -> Gathered:
        """Return the same arrays each time, since fresh pages cost as much as their use."""
        size = pairs["size"].sum()
        if len(self._gather_buffer.keys) < size:
            del self._gather_buffer  # Frees it before the larger one is made.
            self._gather_buffer = Gathered.empty(size)
        return self._gather_buffer
