"""The protocol's stages on the CUDA back end. Each is done in the file of its name."""

from functools import partial

import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.fan_out import fan_out
from gputree.backends.cuda.gather import gather_to_host
from gputree.backends.cuda.histogram import histogram, new_pool
from gputree.backends.cuda.medians import medians
from gputree.backends.cuda.partition import partition
from gputree.backends.cuda.refine import refine
from gputree.backends.cuda.scan_bins import CardBatch, best_edges
from gputree.backends.cuda.scan_branches import scan_branches
from gputree.backends.cuda.scan_levels import scan_levels
from gputree.backends.cuda.scan_medians import scan_medians
from gputree.backends.cuda.scan_random import scan_random
from gputree.backends.cuda.scan_small import scan_small
from gputree.backends.cuda.scan_sparse import scan_sparse
from gputree.backends.cuda.subtrees import best_first
from gputree.backends.cuda.subtrees.grower import CudaSubtreeGrower
from gputree.backends.cuda.summarise import summarise
from gputree.backends.cuda.tally import tally
from gputree.backends.cuda.transfer import fetch
from gputree.backends.protocol import StageMemory
from gputree.backends.records import (
    CUT,
    NO_SLOT,
    Bins,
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


class CudaStages:
    """Implements `ShardStages`. It holds a buffer of entries and a pool of histograms on a card."""

    def __init__(self, entries: Entries, memory: StageMemory) -> None:
        self.entries = entries
        self._memory = memory
        self._pool = new_pool(entries, 0)

    def subtree_grower(self, rules: GrowthRules, n_slots: int) -> CudaSubtreeGrower | None:
        # The host lists the levels of a subset, measures several outputs, and has values sorted.
        # It also keeps track of interactions, and of very many leaves.
        entries = self.entries
        if rules.n_levels.any() or entries.objective.output_classes or not entries.n_cols:
            return None
        if rules.max_leaves > best_first.MAX_LEAVES or rules.column_groups.size:
            return None
        release = partial(self.reserve_histograms, 0)
        return CudaSubtreeGrower(self.entries, rules, n_slots, self._memory, release)

    def summarise(self, nodes: np.ndarray) -> NodeSums:
        return summarise(self.entries, nodes)

    def reserve_histograms(self, n_slots: int) -> None:
        self._pool = new_pool(self.entries, n_slots)

    def histogram(
        self, nodes: np.ndarray, parent_slots: np.ndarray, columns: np.ndarray | None
    ) -> None:
        histogram(self.entries, self._pool, nodes, parent_slots, columns)

    def best_thresholds(self, batch: NodeBatch) -> np.ndarray:
        if batch.nodes["slot"][0] == NO_SLOT:
            return scan_small(self.entries, batch)
        if self.entries.table.bins.exact:
            return refine(self.entries, self._pool, batch, self._memory.max_gathered)
        return fetch(best_edges(self.entries, self._pool, CardBatch.of(self.entries, batch)), CUT)

    def random_thresholds(self, batch: NodeBatch) -> np.ndarray:
        return scan_random(self.entries, batch)

    def sorted_thresholds(self, batch: NodeBatch, bins: Bins, random_cuts: bool) -> np.ndarray:
        return scan_sparse(self.entries, batch, bins, random_cuts, self._memory.max_gathered)

    def medians(self, nodes: np.ndarray) -> Medians:
        return medians(self.entries, nodes, self._memory.max_gathered)

    def scan_medians(self, nodes: np.ndarray, work: MedianScans) -> np.ndarray:
        return scan_medians(self.entries, nodes, work, self._memory.max_gathered)

    def tally(self, nodes: np.ndarray, requests: np.ndarray) -> Tally:
        return tally(self.entries, self._pool, nodes, requests)

    def scan_levels(
        self, tally: Tally, batch: NodeBatch, scans: np.ndarray, rule: int
    ) -> np.ndarray:
        return scan_levels(self.entries, tally, batch, scans, rule)

    def scan_branches(self, tally: Tally, nodes: np.ndarray, scans: np.ndarray) -> np.ndarray:
        return scan_branches(self.entries, tally, nodes, scans)

    def partition(self, nodes: np.ndarray, splits: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return partition(self.entries, nodes, splits, levels)

    def fan_out(
        self, nodes: np.ndarray, splits: np.ndarray, branches: np.ndarray, starts: np.ndarray
    ) -> None:
        capacity = self.entries.capacity
        if starts[-1] > capacity:
            self.entries = self.entries.with_capacity(grown_capacity(capacity, starts[-1]))
        fan_out(self.entries, nodes, splits, branches, starts)

    def read_entries(self, start: int, stop: int) -> Targets:
        return self.entries.read(slice(start, stop))

    def read_histograms(self) -> np.ndarray:
        return self._pool.get().swapaxes(2, 3)

    def gather_entries(
        self, nodes: np.ndarray, pairs: np.ndarray, marks: np.ndarray
    ) -> GatheredEntries:
        return gather_to_host(self.entries, nodes, pairs, marks)
