"""Finds the best cut without histograms, by sorting every column of each node."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gputree.backends.keys import is_missing, read_keys
from gputree.backends.numpy.entries import Entries
from gputree.backends.numpy.sorted_runs import SortedRuns, Stats, best_in_runs, entry_sums
from gputree.backends.ranges import join_records, offsets, range_numbers, ranges, sort_order, spans
from gputree.backends.records import MISSING_CODE, NodeBatch, best_cuts, new_cuts
from gputree.backends.work_lists import allowed_pairs


def _read(entries: Entries, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return keys, and which are missing. Under `max_bins`, a value counts as its bin's edge."""
    if entries.bins.exact:
        keys = read_keys(entries.table, rows, columns)
        return keys, is_missing(keys, entries.table.kinds[columns])
    codes = entries.codes[columns, rows]
    return entries.bins.edges[columns, codes], codes == MISSING_CODE


def best_in_pairs(
    entries: Entries,
    batch: NodeBatch,
    pairs: np.ndarray,
    keys: np.ndarray,
    missing: np.ndarray,
    sums: Callable[[Stats], np.ndarray],
) -> np.ndarray:
    """Return each pair's best CUT. A pair is one sorted run, with its missing values last."""
    pair_of_entry = range_numbers(pairs["size"])
    starts = offsets(pairs["size"])
    stops = starts + pairs["size"]
    known_stops = stops - np.add.reduceat(missing, starts, dtype=np.int64)

    def preceding(stats: Stats, running: np.ndarray, missing_left: bool) -> np.ndarray:
        if missing_left:
            return running[:, stops] - running[:, known_stops]
        return np.zeros((len(running), 1), np.int64)

    value_changes = (keys[1:] != keys[:-1]) | missing[1:]
    same_pair = pair_of_entry[1:] == pair_of_entry[:-1]
    cut_after = np.flatnonzero(value_changes & same_pair & ~missing[:-1])
    has_missing = (known_stops < stops)[pair_of_entry[cut_after]]
    runs = SortedRuns(pairs, keys, None, sums, pair_of_entry, starts, preceding)
    return best_in_runs(entries.objective, batch, runs, cut_after, has_missing, entries.chunk_size)


def _scan_pairs(entries: Entries, batch: NodeBatch, pairs: np.ndarray) -> np.ndarray:
    pair_of_entry = range_numbers(pairs["size"])
    places = ranges(pairs["start"], pairs["size"])
    keys, missing = _read(entries, entries.rows.take(places), pairs["column"][pair_of_entry])
    order = sort_order(2 * pair_of_entry + missing, keys)
    addends = entries.addends(places.take(order), batch.nodes, pairs)
    sums = partial(entry_sums, entries.objective, addends, n_entries=len(keys))
    return best_in_pairs(entries, batch, pairs, keys.take(order), missing.take(order), sums)


def scan_small(entries: Entries, batch: NodeBatch) -> np.ndarray:
    """Return each node's best CUT."""
    pairs = allowed_pairs(batch)
    if not len(pairs):
        return new_cuts(len(batch.nodes))
    cuts = [
        _scan_pairs(entries, batch, pairs[span])
        for span in spans(pairs["size"], entries.chunk_size // 2)
    ]
    return best_cuts(join_records(cuts), pairs["node"], len(batch.nodes))
