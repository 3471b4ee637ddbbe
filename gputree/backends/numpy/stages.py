"""The protocol's stages on the NumPy back end. Each is done in the file of its name."""

import numpy as np

from gputree.backends.bound_and_refine import refine, scan_within
from gputree.backends.numpy.entries import Entries
from gputree.backends.numpy.fan_out import fan_out
from gputree.backends.numpy.gather import gather
from gputree.backends.numpy.histogram import histogram, new_pool
from gputree.backends.numpy.medians import medians
from gputree.backends.numpy.partition import partition
from gputree.backends.numpy.scan_bins import scan_bins
from gputree.backends.numpy.scan_branches import scan_branches
from gputree.backends.numpy.scan_levels import scan_levels
from gputree.backends.numpy.scan_medians import scan_medians
from gputree.backends.numpy.scan_random import scan_random
from gputree.backends.numpy.scan_rows import scan_rows
from gputree.backends.numpy.scan_small import scan_small
from gputree.backends.numpy.scan_sparse import scan_sparse
from gputree.backends.numpy.summarise import summarise
from gputree.backends.numpy.tally import tally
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
from gputree.backends.sparse import SparseRows


class NumpyStages:
    """Implements `HostStages`. It holds a buffer of entries and a pool of histograms."""

    def __init__(self, entries: Entries, max_gathered: int) -> None:
        self.entries = entries
        self._max_gathered = max_gathered
        self._pool = new_pool(entries, 0)

    def subtree_grower(self, rules: GrowthRules, n_slots: int) -> None:
        return None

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
        edge_cuts, candidates = self.scan_bins(batch)

        def rows_up_to_code(node: int, column: int) -> np.ndarray:
            return self.entries.objective.rows(self._pool[batch.nodes["slot"][node], column])

        def scan_candidates(pairs: np.ndarray, floors: np.ndarray) -> np.ndarray:
            def scan_marked(part: np.ndarray, marks: np.ndarray) -> np.ndarray:
                gathered = self.gather_entries(batch.nodes, part, marks)
                return self.scan_gathered(batch, part, gathered, floors)

            marks = candidates.marks[pairs["node"], pairs["column"]]
            return scan_within(self._max_gathered, pairs, marks, rows_up_to_code, scan_marked)

        bins = self.entries.bins
        return refine(bins, edge_cuts, candidates.sizes, self._max_gathered, scan_candidates)

    def random_thresholds(self, batch: NodeBatch) -> np.ndarray:
        return scan_random(self.entries, batch)

    def sorted_thresholds(self, batch: NodeBatch, bins: Bins, random_cuts: bool) -> np.ndarray:
        if isinstance(self.entries.table.values, SparseRows):
            return scan_sparse(self.entries, batch, bins, random_cuts)
        return (scan_random if random_cuts else scan_small)(self.entries, batch)

    def medians(self, nodes: np.ndarray) -> Medians:
        return medians(self.entries, nodes)

    def scan_medians(self, nodes: np.ndarray, work: MedianScans) -> np.ndarray:
        return scan_medians(self.entries, nodes, work)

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
        capacity = len(self.entries.rows)
        if starts[-1] > capacity:
            self.entries = self.entries.with_capacity(grown_capacity(capacity, starts[-1]))
        fan_out(self.entries, nodes, splits, branches, starts)

    def read_entries(self, start: int, stop: int) -> Targets:
        entries = self.entries
        weights = None if entries.weights is None else entries.weights[start:stop]
        return Targets(entries.rows[start:stop], entries.targets[start:stop], weights)

    def read_histograms(self) -> np.ndarray:
        return self._pool.swapaxes(2, 3)

    def gather_entries(
        self, nodes: np.ndarray, pairs: np.ndarray, marks: np.ndarray
    ) -> GatheredEntries:
        return gather(self.entries, nodes, pairs, marks)

    def scan_bins(self, batch: NodeBatch) -> tuple[np.ndarray, CandidateBins]:
        return scan_bins(self.entries, self._pool, batch)

    def scan_gathered(
        self, batch: NodeBatch, pairs: np.ndarray, gathered: GatheredEntries, floors: np.ndarray
    ) -> np.ndarray:
        return scan_rows(self.entries, self._pool, batch, pairs, gathered)
