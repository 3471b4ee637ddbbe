"""Finds the best of one random cut for each column, as extremely randomised trees do."""

import numpy as np

from gputree.backends import keys
from gputree.backends.hashing import mix
from gputree.backends.numpy.entries import Entries, add_at
from gputree.backends.numpy.score import score_cuts
from gputree.backends.ranges import join_records, offsets, range_numbers, ranges, spans
from gputree.backends.records import NodeBatch, best_cuts, new_cuts
from gputree.backends.work_lists import allowed_pairs

#: The keys of the largest finite floats, which stand in for infinities when a cut is drawn.
LARGEST_32 = 0x7F7FFFFF
LARGEST_64 = 0x7FEFFFFFFFFFFFFF


def _floats_between(
    low: np.ndarray, high: np.ndarray, share: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    """Return the key of the float at `share` of the way from `low` to `high`."""
    largest = np.where(kinds == keys.F32, LARGEST_32, LARGEST_64)
    first = keys.to_floats(np.clip(low, -largest, largest), kinds)
    last = keys.to_floats(np.clip(high, -largest, largest), kinds)
    with np.errstate(over="ignore"):
        value = first * (1.0 - share) + last * share
        single = np.abs(value).astype(np.float32)
    rounded_up = single > np.abs(value)
    magnitude = single.view(np.int32) - rounded_up  # The float32 next toward zero.
    single_keys = np.where(value < 0, -magnitude, magnitude)
    return np.where(kinds == keys.F32, single_keys, keys.to_keys(value))


def random_cuts(
    paths: np.ndarray, columns: np.ndarray, low: np.ndarray, high: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw keys evenly by value from `low` to below `high`, and whether missing values go left.

    The draw is a hash of each node's path and the column.
    """
    bits = mix(paths ^ mix(~columns.astype(np.uint64)))
    share = (bits >> 11) * 2.0**-53  # The top 53 bits, as a float64 within [0, 1).
    width = (high - low).view(np.uint64)
    integer_keys = low + (share * width).astype(np.uint64).view(np.int64)
    drawn = np.where(keys.is_float(kinds), _floats_between(low, high, share, kinds), integer_keys)
    highest_allowed = np.where(high > low, high - 1, high)
    return np.maximum(np.minimum(drawn, highest_allowed), low), (bits & 1).astype(np.int64)


def _scan_pairs(entries: Entries, batch: NodeBatch, pairs: np.ndarray) -> np.ndarray:
    """Return the CUT that is drawn for each pair, with its score."""
    objective = entries.objective
    places = ranges(pairs["start"], pairs["size"])
    pair_of_entry = range_numbers(pairs["size"])
    rows = entries.rows.take(places)
    entry_keys = keys.read_keys(entries.table, rows, pairs["column"][pair_of_entry])
    kinds = entries.table.kinds[pairs["column"]]
    missing = keys.is_missing(entry_keys, kinds[pair_of_entry])

    starts = offsets(pairs["size"])
    low = np.minimum.reduceat(entry_keys, starts)
    high = np.maximum.reduceat(np.where(missing, keys.MIN_KEY, entry_keys), starts)
    paths = batch.nodes["path"][pairs["node"]]
    cut_keys, missing_left = random_cuts(paths, pairs["column"], low, high, kinds)
    has_choice_of_side = np.logical_or.reduceat(missing, starts) & (low < high)
    missing_left[~has_choice_of_side] = 0

    goes_left = np.where(
        missing, missing_left[pair_of_entry] > 0, entry_keys <= cut_keys[pair_of_entry]
    )
    sums = np.zeros((objective.n_stats, len(pairs), 2), np.int64)  # On the right, on the left.
    for stat, amount in entries.addends(places, batch.nodes, pairs):
        add_at(sums.reshape(-1), (stat * len(pairs) + pair_of_entry) * 2 + goes_left, amount)

    cuts = new_cuts(len(pairs))
    cuts["score"] = score_cuts(objective, batch, pairs["node"], pairs["column"], sums[..., 1])
    cuts["column"] = pairs["column"]
    cuts["key"] = cut_keys
    cuts["missing_left"] = missing_left
    return cuts


def scan_random(entries: Entries, batch: NodeBatch) -> np.ndarray:
    """Return each node's best CUT, of one drawn in each allowed column."""
    pairs = allowed_pairs(batch)
    if not len(pairs):
        return new_cuts(len(batch.nodes))
    costs = pairs["size"] + entries.objective.n_stats
    cuts = [_scan_pairs(entries, batch, pairs[span]) for span in spans(costs, entries.chunk_size)]
    return best_cuts(join_records(cuts), pairs["node"], len(batch.nodes))
