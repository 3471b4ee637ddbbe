"""A second bound, which keeps most of the gathered entries from being sent.

Each candidate bin is cut into *sub-bins* of equal width. Shards send the sub-bins' sums, and then
only the entries of each bin's *run*: from the first to the last of its sub-bins that could hold the
best cut. A best cut between two sub-bins makes candidates of both, so it always lies within a run.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputree.backends.criterion import Objective
from gputree.backends.numpy.entries import MAX_CHUNK, add_at, entry_addends
from gputree.backends.numpy.score import score_ceilings, score_cuts
from gputree.backends.ranges import offsets, spans
from gputree.backends.records import MAX_BINS, MISSING_CODE, GatheredEntries, NodeBatch
from gputree.backends.records.table import MIN_KEY
from gputree.backends.work_lists import cut_pieces
from gputree.shards.shard import Shard
from gputree.shards.worker import Worker

#: A sub-bin has about this many entries for each statistic, so its sums are far fewer bytes than
#: its entries.
_ENTRIES_PER_SUM = 16
#: Of one candidate bin.
_MAX_SUB_BINS = 256
#: Entries that are summed at once. Their several temporary arrays must all fit the cache.
_CHUNK = MAX_CHUNK // 4
_N_CODES = MAX_BINS + 1


class SubBins(NamedTuple):
    """How the candidate bins are cut. They are listed by pair and then code."""

    pairs: np.ndarray  #: [n_bins]: each bin's pair
    codes: np.ndarray  #: [n_bins]
    lowest_keys: np.ndarray  #: [n_bins]
    shifts: np.ndarray  #: [n_bins] uint64: a sub-bin is `2 ** shift` keys wide
    bounds: np.ndarray  #: [n_bins + 1]: the number of each bin's first sub-bin, and then of all

    @classmethod
    def of(
        cls, objective: Objective, edges: np.ndarray, marks: np.ndarray, pair_sizes: np.ndarray
    ) -> "SubBins":
        """Cut the marked bins. `edges` and `marks` are [n_pairs, n_codes]."""
        pairs, codes = np.nonzero(marks)
        mean_bin_sizes = pair_sizes // np.bincount(pairs)
        wanted = mean_bin_sizes // (_ENTRIES_PER_SUM * objective.n_stats)
        wanted = wanted.clip(1, _MAX_SUB_BINS)

        lowest_keys = np.where(codes > 1, edges[pairs, codes - 1] + 1, MIN_KEY)
        widths = (edges[pairs, codes] - lowest_keys).view(np.uint64)
        _, exponents = np.frexp(widths / wanted[pairs])
        shifts = exponents.clip(0, 63).astype(np.uint64)
        counts = (widths >> shifts).view(np.int64) + 1
        return cls(pairs, codes, lowest_keys, shifts, np.append(0, np.cumsum(counts)))

    def locate(self, bins: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Return the sub-bin of each key, given its bin's place in this list."""
        distances = (keys - self.lowest_keys.take(bins)).view(np.uint64)
        within_bin = distances >> self.shifts.take(bins)
        return self.bounds.take(bins) + within_bin.view(np.int64)


class SubBinnedEntries(NamedTuple):
    """One shard's gathered entries, with their sub-bins. This stays on the worker."""

    gathered: GatheredEntries
    sub_bins: np.ndarray  #: [n] int32: each entry's
    sums: np.ndarray  #: [n_sub_bins, n_stats] int64


@dataclass(frozen=True)
class SubBinTask:
    """Finds the sub-bin of each entry that a shard has gathered, and sums the sub-bins."""

    objective: Objective
    pair_nodes: np.ndarray  #: [n_pairs] NODE: each pair's node, for its quantisation
    sub_bins: SubBins

    def __call__(
        self, worker: Worker, shard: Shard, gathered: GatheredEntries | None
    ) -> SubBinnedEntries | None:
        if gathered is None:
            return None
        objective = self.objective
        sub_bins = self.sub_bins
        # Each pair is treated as a node, whose range is that of its gathered entries.
        nodes = self.pair_nodes.copy()
        nodes["start"] = offsets(gathered.counts)
        nodes["size"] = gathered.counts
        # A flat [n_pairs, _N_CODES] table, since `take` is quicker than two indices.
        bin_of_code = np.zeros(len(nodes) * _N_CODES, np.intp)
        bin_of_code[sub_bins.pairs * _N_CODES + sub_bins.codes] = np.arange(len(sub_bins.pairs))

        sub_bin_of_entry = np.empty(len(gathered.keys), np.int32)
        sums = np.zeros((sub_bins.bounds[-1], objective.n_stats), np.int64)
        all_pieces = cut_pieces(nodes, _CHUNK)
        for span in spans(all_pieces["size"], _CHUNK):
            pieces = all_pieces[span]
            chunk = slice(pieces["start"][0], pieces["start"][-1] + pieces["size"][-1])
            pair_offsets = np.repeat(pieces["node"] * _N_CODES, pieces["size"])
            bins = bin_of_code.take(pair_offsets + gathered.codes[chunk])
            chunk_sub_bins = sub_bins.locate(bins, gathered.keys[chunk])
            sub_bin_of_entry[chunk] = chunk_sub_bins

            targets = gathered.targets[chunk]
            weights = None if gathered.weights is None else gathered.weights[chunk]
            for stat, amount in entry_addends(objective, targets, weights, nodes, pieces):
                add_at(sums.reshape(-1), chunk_sub_bins * objective.n_stats + stat, amount)
        return SubBinnedEntries(gathered, sub_bin_of_entry, sums)


def read_sub_bin_sums(
    worker: Worker, shard: Shard, entries: SubBinnedEntries | None
) -> np.ndarray | None:
    """A task that picks out the sums of `SubBinTask`'s result, so that only they are sent."""
    return None if entries is None else entries.sums


class Runs(NamedTuple):
    """The sub-bins that could hold a best cut: at most one run for each candidate bin."""

    bins: np.ndarray  #: [n_runs]: each run's bin, as a place in `SubBins`
    first: np.ndarray  #: [n_runs]: its first sub-bin
    last: np.ndarray  #: [n_runs]: its last sub-bin
    #: [n_runs, 3, n_stats]: a cumulative histogram with three codes, for the missing values, for
    #: all entries before the run, and for the run.
    histograms: np.ndarray


def find_runs(
    objective: Objective,
    batch: NodeBatch,
    pairs: np.ndarray,
    histograms: np.ndarray,
    sub_bins: SubBins,
    sums: np.ndarray,
    floors: np.ndarray,
) -> Runs:
    """Raise `floors` [n_nodes] to the best cuts between sub-bins, and bound the sub-bins by them.

    `histograms` is the pool, and `sums` [n_sub_bins, n_stats] are those of all shards.
    """
    # From here on, arrays have an element for each sub-bin with entries, unless named for bins.
    filled = np.flatnonzero(objective.rows(sums.T))
    sums = sums[filled]
    bins = sub_bins.bounds.searchsorted(filled, "right") - 1
    bin_pairs = pairs.take(sub_bins.pairs)
    bin_slots = batch.nodes["slot"][bin_pairs["node"]]
    bin_columns = bin_pairs["column"]

    # Continue the node's cumulative histogram from the bin's lower edge, through its sub-bins.
    running = np.cumsum(sums, axis=0)
    bin_firsts = bins.searchsorted(np.arange(len(bin_pairs)))
    running_before_bin = running[bin_firsts] - sums[bin_firsts]
    before_bin = histograms[bin_slots, bin_columns, sub_bins.codes - 1]
    cumulative = (before_bin - running_before_bin)[bins] + running
    missing = histograms[bin_slots, bin_columns, MISSING_CODE].astype(np.int64)[bins]

    # Missing values go right, and then, where there are any, left.
    sub_bin_pairs = bin_pairs.take(bins)
    left = cumulative - missing
    is_candidate = _reaches_floor(objective, batch, sub_bin_pairs, sums, left, floors)
    with_missing = np.flatnonzero(missing.any(axis=1))
    is_candidate[with_missing] |= _reaches_floor(
        objective,
        batch,
        sub_bin_pairs[with_missing],
        sums[with_missing],
        cumulative[with_missing],
        floors,
    )

    candidates = np.flatnonzero(is_candidate)
    first = candidates[np.diff(bins[candidates], prepend=-1) != 0]
    last = candidates[np.diff(bins[candidates], append=-1) != 0]
    before_run = cumulative[first] - sums[first]
    run_histograms = np.stack([missing[first], before_run, cumulative[last]], axis=1)
    return Runs(bins[first], filled[first], filled[last], run_histograms)


def _reaches_floor(
    objective: Objective,
    batch: NodeBatch,
    pairs: np.ndarray,
    sums: np.ndarray,
    left: np.ndarray,
    floors: np.ndarray,
) -> np.ndarray:
    """Raise `floors` by the cuts after some sub-bins, and return whose ceilings reach them.

    `pairs` has each sub-bin's PAIR. `sums` are the sub-bins' own, and `left` those on the left of
    the cuts. Both are [n, n_stats].
    """
    nodes = pairs["node"]
    np.maximum.at(floors, nodes, score_cuts(objective, batch, nodes, pairs["column"], left.T))
    ceilings = score_ceilings(objective, batch, nodes, (left - sums).T, left.T)
    return ceilings >= np.maximum(floors[nodes], 0)


@dataclass(frozen=True)
class RunEntriesTask:
    """Selects a shard's gathered entries that lie in runs. Its `counts` are for each run."""

    first: np.ndarray  #: as in `Runs`
    last: np.ndarray

    def __call__(
        self, worker: Worker, shard: Shard, entries: SubBinnedEntries | None
    ) -> GatheredEntries | None:
        if entries is None:
            return None
        n_runs = len(self.first)
        sub_bins = np.arange(len(entries.sums))
        next_run = self.last.searchsorted(sub_bins)  # The first not to end before the sub-bin.
        run_firsts = np.append(self.first, len(sub_bins))
        is_in_run = run_firsts[next_run] <= sub_bins

        places = np.flatnonzero(is_in_run.take(entries.sub_bins))
        next_run = next_run.astype(np.min_scalar_type(n_runs))  # A narrow type sorts faster.
        run_of_entry = next_run[entries.sub_bins[places]]
        places = places[np.argsort(run_of_entry, kind="stable")]
        gathered = entries.gathered
        return GatheredEntries(
            counts=np.bincount(run_of_entry, minlength=n_runs),
            keys=gathered.keys[places],
            codes=gathered.codes[places],
            targets=gathered.targets[places],
            weights=None if gathered.weights is None else gathered.weights[places],
        )
