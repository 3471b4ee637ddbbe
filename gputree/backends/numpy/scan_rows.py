"""Finds the best cut inside candidate bins, by sorting their gathered entries."""

from functools import partial

import numpy as np

from gputree.backends.numpy.entries import Entries, entry_addends
from gputree.backends.numpy.sorted_runs import SortedRuns, Stats, best_in_runs, entry_sums
from gputree.backends.ranges import range_numbers, sort_order
from gputree.backends.records import MISSING_CODE, GatheredEntries, NodeBatch


def scan_rows(
    entries: Entries,
    pool: np.ndarray,
    batch: NodeBatch,
    pairs: np.ndarray,
    gathered: GatheredEntries,
) -> np.ndarray:
    """Return each pair's best CUT between two entries of one bin.

    The node's histogram gives the sums of everything that precedes the bin.
    """
    objective = entries.objective
    pair_of_entry = range_numbers(pairs["size"])
    order = sort_order(pair_of_entry, gathered.keys)
    keys = gathered.keys.take(order)
    codes = gathered.codes.take(order)
    weights = None if gathered.weights is None else gathered.weights.take(order)
    targets = gathered.targets.take(order, axis=0)
    addends = entry_addends(objective, targets, weights, batch.nodes, pairs)

    n_codes = pool.shape[-1]
    starts_bin = np.diff(pair_of_entry * n_codes + codes, prepend=-1) != 0
    bin_starts = np.flatnonzero(starts_bin)
    bin_of_entry = np.cumsum(starts_bin) - 1
    pair_of_bin = pair_of_entry[bin_starts]
    slots = batch.nodes["slot"][pairs["node"][pair_of_bin]]
    columns = pairs["column"][pair_of_bin]
    previous_codes = codes[bin_starts] - 1

    def sums_up_to(code: np.ndarray | int, stats: Stats) -> np.ndarray:
        if stats is None:
            return objective.rows(pool[slots, columns, :, code].T)
        return pool[slots, columns, stats[:, None], code]

    def preceding(stats: Stats, running: np.ndarray, missing_left: bool) -> np.ndarray:
        sums = sums_up_to(previous_codes, stats)
        return sums if missing_left else sums - sums_up_to(MISSING_CODE, stats)

    cut_after = np.flatnonzero(~starts_bin[1:] & (keys[1:] != keys[:-1]))
    has_missing = sums_up_to(MISSING_CODE, None)[bin_of_entry[cut_after]] > 0
    sums = partial(entry_sums, objective, addends, n_entries=len(keys))
    runs = SortedRuns(pairs, keys, codes, sums, bin_of_entry, bin_starts, preceding)
    return best_in_runs(objective, batch, runs, cut_after, has_missing, entries.chunk_size)
