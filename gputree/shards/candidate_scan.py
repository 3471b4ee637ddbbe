"""Finds the best cuts inside candidate bins, from the entries that shards have gathered."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gputree.backends.keys import I64
from gputree.backends.protocol import HostBackend, HostStages
from gputree.backends.ranges import offsets
from gputree.backends.records import PAIR, Bins, GatheredEntries, NodeBatch, best_cuts, new_cuts
from gputree.backends.records.table import MIN_KEY
from gputree.shards.executor import Executor, Handle
from gputree.shards.shard import TreeSetup
from gputree.shards.sub_bins import (
    RunEntriesTask,
    SubBins,
    SubBinTask,
    find_runs,
    read_sub_bin_sums,
)
from gputree.shards.tasks.gather import join_gathered
from gputree.shards.tasks.histogram import add_sums

#: Sub-bins are used from this many entries. Fewer arrive sooner than another round of tasks would.
MANY_ENTRIES = 400_000
#: And from this many workers. Fewer take longer to sum sub-bins than this process does to receive
#: and score all of their entries.
MANY_WORKERS = 4

#: The last of the three codes in `Runs.histograms`.
_RUN_CODE = 2


@dataclass(frozen=True)
class CandidateScanner:
    """Brings gathered entries to this process, all or only those of runs, and scores them."""

    executor: Executor
    setup: TreeSetup
    host: HostBackend
    scorer: HostStages  #: has the histograms of the nodes

    def scan(
        self,
        batch: NodeBatch,
        pairs: np.ndarray,
        marks: np.ndarray,
        gathered: Sequence[Handle[GatheredEntries | None]],
        floors: np.ndarray,
    ) -> np.ndarray:
        """As `HostStages.scan_gathered`, where each shard has its entries of the marked bins."""
        if pairs["size"].sum() >= MANY_ENTRIES and self.executor.n_workers >= MANY_WORKERS:
            return self._scan_by_sub_bins(batch, pairs, marks, gathered, floors)
        return self.scorer.scan_gathered(batch, pairs, self._fetch(gathered), floors)

    def _fetch(self, gathered: Sequence[Handle[GatheredEntries | None]]) -> GatheredEntries:
        return join_gathered(self.setup.objective, self.executor.results(gathered))

    def _scan_by_sub_bins(
        self,
        batch: NodeBatch,
        pairs: np.ndarray,
        marks: np.ndarray,
        gathered: Sequence[Handle[GatheredEntries | None]],
        floors: np.ndarray,
    ) -> np.ndarray:
        """One round fetches the sums of sub-bins, and another the entries that they leave open."""
        executor = self.executor
        objective = self.setup.objective
        edges = self.setup.bins.edges[pairs["column"]]
        sub_bins = SubBins.of(objective, edges, marks, pairs["size"])
        task = SubBinTask(objective, batch.nodes.take(pairs["node"]), sub_bins)
        sub_binned = executor.map_shards(task, gathered)
        sums = executor.reduce_shards(read_sub_bin_sums, add_sums, sub_binned)
        assert sums is not None, "Candidate bins have entries."

        floors = floors.copy()
        histograms = self.scorer.read_histograms()
        runs = find_runs(objective, batch, pairs, histograms, sub_bins, sums, floors)
        if not len(runs.bins):
            return new_cuts(len(pairs))
        entries = self._fetch(
            executor.map_shards(RunEntriesTask(runs.first, runs.last), sub_binned)
        )

        pair_of_run = sub_bins.pairs[runs.bins]
        node_of_run = pairs["node"][pair_of_run]
        columns = pairs["column"][pair_of_run]
        run_batch = batch.part(node_of_run)
        cuts = self._scan_runs(run_batch, columns, runs.histograms, entries, floors[node_of_run])
        cuts["column"] = columns
        cuts["first_code"] = sub_bins.codes[runs.bins]
        cuts["last_code"] = cuts["first_code"]
        return best_cuts(cuts, pair_of_run, len(pairs))

    def _scan_runs(
        self,
        batch: NodeBatch,
        columns: np.ndarray,
        histograms: np.ndarray,
        entries: GatheredEntries,
        floors: np.ndarray,
    ) -> np.ndarray:
        """Return each run's best CUT, but for its column and codes.

        A back end scores bins, not runs. So each run becomes a node of its own, in a table whose
        columns' last bin is the run. It has a column for each monotonic direction that `columns`
        have. `batch` and `floors` repeat the real node's for each run.
        """
        n_runs = len(histograms)
        keys = entries.keys
        distinct_keys = None
        if keys.min() == MIN_KEY:  # No edge lies below it, so ranks stand in for the keys.
            distinct_keys, keys = np.unique(keys, return_inverse=True)
        objective = self.setup.objective
        run_columns = np.zeros(n_runs, np.int64)
        if len(objective.directions):
            directions, run_columns = np.unique(objective.directions[columns], return_inverse=True)
            objective = objective._replace(directions=directions)
        n_cols = run_columns.max() + 1
        edges = np.tile([MIN_KEY, keys.min() - 1, keys.max()], (n_cols, 1))
        bins = Bins(edges, np.ones(edges.shape, bool), coarse=np.zeros(n_cols, bool), exact=True)
        scorer = self.host.scorer(bins, np.full(n_cols, I64), objective, self.setup.memory)
        scorer.reserve_histograms(n_runs)
        scorer.read_histograms()[np.arange(n_runs), run_columns] = histograms
        batch.nodes["slot"] = np.arange(n_runs)

        pairs = np.zeros(n_runs, PAIR)
        pairs["node"] = np.arange(n_runs)
        pairs["column"] = run_columns
        pairs["start"] = offsets(entries.counts)
        pairs["size"] = entries.counts
        entries = entries._replace(keys=keys, codes=np.full(len(keys), _RUN_CODE, np.uint8))
        run_cuts = scorer.scan_gathered(batch, pairs, entries, floors)

        cuts = new_cuts(n_runs)
        cuts["score"] = run_cuts["score"]
        cuts["key"] = run_cuts["key"] if distinct_keys is None else distinct_keys[run_cuts["key"]]
        cuts["missing_left"] = run_cuts["missing_left"]
        return cuts
