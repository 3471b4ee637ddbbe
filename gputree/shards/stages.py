"""The protocol's stages on a table in shards. Shards sum and move entries; this process scores."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from gputree.backends.bound_and_refine import refine, scan_within
from gputree.backends.keys import is_missing
from gputree.backends.numpy.scan_random import random_cuts
from gputree.backends.numpy.score import score_cuts
from gputree.backends.protocol import HostBackend
from gputree.backends.ranges import offsets
from gputree.backends.records import (
    BY_SIDE,
    FROM_HISTOGRAM,
    NO_COLUMN,
    NO_SLOT,
    TALLY_REQUEST,
    GrowthRules,
    NodeBatch,
    NodeSums,
    Tally,
    best_cuts,
    new_cuts,
)
from gputree.shards.candidate_scan import CandidateScanner
from gputree.shards.executor import Executor, Handle, Result, ShardTask
from gputree.shards.node_ranges import NodeRanges
from gputree.shards.shard import TreeSetup
from gputree.shards.tasks.fan_out import FanOutTask
from gputree.shards.tasks.gather import GatherTask
from gputree.shards.tasks.histogram import HistogramTask, add_sums
from gputree.shards.tasks.key_ranges import KeyRangeTask, add_key_ranges
from gputree.shards.tasks.partition import (
    PartitionTask,
    add_partition_counts,
    read_partition_counts,
)
from gputree.shards.tasks.summarise import SummariseTask, add_node_sums
from gputree.shards.tasks.tally import PartialTally, TallyTask, add_tallies

#: A tally BY_SIDE has a line for each side of the threshold, and one for missing values.
_LINES_BY_SIDE = 3


class ShardedStages:
    """Implements `Stages`, for one tree or group of trees, by rounds of tasks on all shards.

    The grower sees the nodes and the buffer that one machine would have, and so grows the same
    tree. The entries stay with their shards. The pool of histograms is in this process, and holds
    the sums of all shards.
    """

    def __init__(
        self,
        executor: Executor,
        setup: TreeSetup,
        node_ranges: Sequence[Handle[NodeRanges]],
        kinds: np.ndarray,
        host: HostBackend,
    ) -> None:
        """`node_ranges` has each shard's entries of the roots. `host` does the scoring."""
        self.executor = executor
        self.setup = setup
        #: Each shard's latest. A stage that moves entries replaces them all.
        self.node_ranges = node_ranges
        #: Whether `fan_out` may free a node's entries once its children have theirs.
        self.drop_parents = False
        self._kinds = kinds
        self._scorer = host.scorer(setup.bins, kinds, setup.objective, setup.memory)
        self._candidate_scanner = CandidateScanner(executor, setup, host, self._scorer)
        self._child_sums: NodeSums | None = None

    def _total(
        self, task: ShardTask[NodeRanges, Result], add: Callable[[Result, Result], Result]
    ) -> Result:
        return self.executor.reduce_shards(task, add, self.node_ranges)

    def subtree_grower(self, rules: GrowthRules, n_slots: int) -> None:
        return None

    def summarise(self, nodes: np.ndarray) -> NodeSums:
        """The first nodes to be summed after `partition` are its children, which it has summed."""
        child_sums = self._child_sums
        self._child_sums = None
        if child_sums is not None:
            return child_sums
        return self._total(SummariseTask(self.setup, nodes), add_node_sums)

    def reserve_histograms(self, n_slots: int) -> None:
        self._scorer.reserve_histograms(n_slots)

    def histogram(
        self, nodes: np.ndarray, parent_slots: np.ndarray, columns: np.ndarray | None
    ) -> None:
        sums = self._total(HistogramTask(self.setup, nodes, columns), add_sums)
        assert sums is not None, "Nodes have entries."
        pool = self._scorer.read_histograms()
        slots = nodes["slot"]
        if columns is not None:
            listed = np.nonzero(columns != NO_COLUMN)
            node_of_column, _ = listed
            pool[slots[node_of_column], columns[listed]] = sums[listed]
            return
        # Node by node, since indexing by all slots at once would copy their histograms.
        for node_sums, slot, parent_slot in zip(
            sums, slots.tolist(), parent_slots.tolist(), strict=True
        ):
            pool[slot] = node_sums
            if parent_slot != NO_SLOT:
                pool[parent_slot] -= pool[slot]

    def best_thresholds(self, batch: NodeBatch) -> np.ndarray:
        """All nodes have histograms: no shard has all of a small node's entries, to sort them."""
        edge_cuts, candidates = self._scorer.scan_bins(batch)

        max_gathered = self.setup.memory.max_gathered

        def rows_up_to_code(node: int, column: int) -> np.ndarray:
            pool = self._scorer.read_histograms()
            return self.setup.objective.rows(pool[batch.nodes["slot"][node], column].T)

        def scan_candidates(pairs: np.ndarray, floors: np.ndarray) -> np.ndarray:
            def scan_marked(part: np.ndarray, marks: np.ndarray) -> np.ndarray:
                task = GatherTask(self.setup, batch.nodes, part, np.packbits(marks, axis=1))
                gathered = self.executor.map_shards(task, self.node_ranges)
                return self._candidate_scanner.scan(batch, part, marks, gathered, floors)

            marks = candidates.marks[pairs["node"], pairs["column"]]
            return scan_within(max_gathered, pairs, marks, rows_up_to_code, scan_marked)

        return refine(self.setup.bins, edge_cuts, candidates.sizes, max_gathered, scan_candidates)

    def random_thresholds(self, batch: NodeBatch) -> np.ndarray:
        """One round finds each column's range, and another sums the sides of the cut drawn."""
        nodes, columns = batch.pairs()
        if not len(nodes):
            return new_cuts(len(batch.nodes))
        kinds = self._kinds[columns]
        requests = np.zeros(len(nodes), TALLY_REQUEST)
        requests["node"] = nodes
        requests["column"] = columns
        requests["method"] = BY_SIDE
        requests["size"] = _LINES_BY_SIDE

        low, high, any_missing = self._total(KeyRangeTask(batch.nodes, requests), add_key_ranges)
        keys, drawn_sides = random_cuts(batch.nodes["path"][nodes], columns, low, high, kinds)
        missing_left = (drawn_sides > 0) & any_missing & (low < high)

        requests = requests.copy()  # The first round's task still refers to them.
        requests["threshold"] = keys
        lines = self._tally_shards(batch.nodes, requests)
        line_is_missing = is_missing(lines.keys, kinds[lines.requests])
        goes_left = np.where(line_is_missing, missing_left[lines.requests], lines.keys == 0)
        left_sums = np.zeros((len(requests), self.setup.objective.n_stats), np.int64)
        np.add.at(left_sums, lines.requests[goes_left], lines.sums[goes_left])

        cuts = new_cuts(len(requests))
        cuts["score"] = score_cuts(self.setup.objective, batch, nodes, columns, left_sums.T)
        cuts["column"] = columns
        cuts["key"] = keys
        cuts["missing_left"] = missing_left
        return best_cuts(cuts, nodes, len(batch.nodes))

    def _tally_shards(self, nodes: np.ndarray, requests: np.ndarray) -> PartialTally:
        lines = self._total(TallyTask(self.setup, nodes, requests), add_tallies)
        assert lines is not None, "Nodes have entries."
        return lines

    def tally(self, nodes: np.ndarray, requests: np.ndarray) -> Tally:
        """What can be read off a histogram is read here, and only the rest is asked of shards."""
        from_histogram = requests["method"] == FROM_HISTOGRAM
        for_shards = np.flatnonzero(~from_histogram)
        for_scorer = np.flatnonzero(from_histogram)
        lines: PartialTally | None = None
        if len(for_shards):
            lines = self._tally_shards(nodes, requests.take(for_shards))
            lines = lines._replace(requests=for_shards[lines.requests])
        if len(for_scorer):
            scorer_requests = requests.take(for_scorer)
            scorer_requests["start"] = offsets(scorer_requests["size"])
            scorer_tally = self._scorer.tally(nodes, scorer_requests)
            lines = add_tallies(lines, PartialTally.of(scorer_tally, for_scorer))
        assert lines is not None, "There is at least one request."
        return lines.to_tally(len(requests))

    def scan_levels(
        self, tally: Tally, batch: NodeBatch, scans: np.ndarray, rule: int
    ) -> np.ndarray:
        return self._scorer.scan_levels(tally, batch, scans, rule)

    def scan_branches(self, tally: Tally, nodes: np.ndarray, scans: np.ndarray) -> np.ndarray:
        return self._scorer.scan_branches(tally, nodes, scans)

    def partition(self, nodes: np.ndarray, splits: np.ndarray, levels: np.ndarray) -> np.ndarray:
        executor = self.executor
        task = PartitionTask(self.setup, nodes, splits, levels)
        self.node_ranges = executor.map_shards(task, self.node_ranges)
        # Unlike `reduce_shards`, this leaves shards on disk if they have been spilled.
        shard_counts = [
            executor.start(worker, read_partition_counts, node_ranges)
            for worker, node_ranges in zip(executor.shard_workers, self.node_ranges, strict=True)
        ]
        counts = reduce(add_partition_counts, executor.results(shard_counts))
        self._child_sums = counts.child_sums
        sides = counts.sides.copy()  # With one shard, these are still the task's own result.
        sides["start"] = nodes["start"]
        return sides

    def fan_out(
        self, nodes: np.ndarray, splits: np.ndarray, branches: np.ndarray, starts: np.ndarray
    ) -> None:
        task = FanOutTask(self.setup, nodes, splits, branches, starts, self.drop_parents)
        self.node_ranges = self.executor.map_shards(task, self.node_ranges)
