"""Scores cuts by absolute error. An *item* is one entry of one scan."""

import numpy as np

from gputree.backends.criterion import FORBIDDEN, NodeFields, are_in_order
from gputree.backends.keys import binned_keys, find, is_missing, read_keys
from gputree.backends.numpy.entries import Entries
from gputree.backends.numpy.medians import Ranges, RankedTargets, sums_before
from gputree.backends.numpy.scan_random import random_cuts
from gputree.backends.numpy.score import mean_over_outputs, round_scores
from gputree.backends.ranges import first_best, offsets, positions, range_numbers, sort_order, spans
from gputree.backends.records import MEDIAN_CUT, NO_CUT, MedianScans


def _read_keys(
    entries: Entries, work: MedianScans, scans: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return what items are sorted by, and which are missing. `scans` has each item's."""
    columns = scans["column"]
    keys = read_keys(entries.table, entries.rows.take(places), columns)
    of_category = np.flatnonzero(scans["n_levels"])
    first_levels = scans["first_level"][of_category]
    levels = find(work.levels, first_levels, scans["n_levels"][of_category], keys[of_category])
    keys = binned_keys(work.bins, entries.table.kinds, columns, keys)
    keys[of_category] = work.ranks[levels]
    return keys, is_missing(keys, entries.table.kinds[columns])


class _SortedScans:
    """The items of some scans, each one's in the order in which they go left."""

    def __init__(
        self, entries: Entries, nodes: np.ndarray, work: MedianScans, scans: np.ndarray
    ) -> None:
        self.scans = scans
        self.sizes = nodes["size"][scans["node"]]
        self.starts = offsets(self.sizes)
        self.scan_of = range_numbers(self.sizes)
        self.position = positions(self.sizes)
        places = nodes["start"][scans["node"]][self.scan_of] + self.position
        keys, missing = _read_keys(entries, work, scans.take(self.scan_of), places)
        self.n_missing = np.add.reduceat(missing, self.starts, dtype=np.int64)
        #: The items before a scan's first known key.
        self.n_before = self.n_missing * scans["missing_left"]

        missing_place = missing * np.where(scans["missing_left"], -1, 1)[self.scan_of]
        order = sort_order(3 * self.scan_of + 1 + missing_place, keys)
        self.keys = keys.take(order)
        #: Each item's entry, where those of all nodes are numbered end to end.
        self.sequence = (offsets(nodes["size"])[scans["node"]][self.scan_of] + self.position)[order]

    def last_lefts(self) -> np.ndarray:
        """Return the items with a known key that another key follows."""
        is_known = self.position >= self.n_before[self.scan_of]
        is_followed = self.scan_of[1:] == self.scan_of[:-1]
        return np.flatnonzero((self.keys[1:] != self.keys[:-1]) & is_followed & is_known[:-1])

    def draw_cuts(
        self, paths: np.ndarray, kinds: np.ndarray, last_lefts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Keep the cuts of categories, and those that are drawn. Also return their keys."""
        scan = self.scan_of[last_lefts]
        scans = self.scans.take(scan)
        first_known = (self.starts + self.n_before)[scan]
        low = self.keys[first_known]
        high = self.keys[first_known + (self.sizes - self.n_missing)[scan] - 1]
        columns = scans["column"]
        drawn_keys, sides = random_cuts(paths[scans["node"]], columns, low, high, kinds[columns])
        missing_left = (sides > 0) & (self.n_missing[scan] > 0) & (low < high)
        is_drawn = (self.keys[last_lefts] <= drawn_keys) & (drawn_keys < self.keys[last_lefts + 1])
        is_drawn &= missing_left == (scans["missing_left"] > 0)
        is_category = scans["n_levels"] > 0
        keys = np.where(is_category, self.keys[last_lefts], drawn_keys)
        return last_lefts[is_drawn | is_category], keys[is_drawn | is_category]


def _score(
    entries: Entries,
    nodes: np.ndarray,
    outputs: list[RankedTargets],
    items: _SortedScans,
    last_lefts: np.ndarray,
) -> np.ndarray:
    """Score the cuts after some items."""
    objective = entries.objective
    scan = items.scan_of[last_lefts]
    node_of_cut = items.scans["node"][scan]
    starts = items.starts[scan]
    sides = Ranges(
        starts=np.concatenate([starts, last_lefts + 1]),
        stops=np.concatenate([last_lefts + 1, starts + items.sizes[scan]]),
        nodes=np.tile(node_of_cut, 2),
    )

    def gain_of(output: int, fields: NodeFields) -> np.ndarray:
        losses, medians = outputs[output].of_ranges(items.sequence, sides)
        left_loss, right_loss = losses.reshape(2, -1)
        gain = fields.loss - (left_loss + right_loss)
        if not len(objective.directions):
            return gain
        directions = objective.directions[items.scans["column"][scan]]
        is_allowed = are_in_order(fields, directions, *medians.reshape(2, -1))
        return np.where(is_allowed, gain, FORBIDDEN)

    node = NodeFields(nodes, node_of_cut)
    gain = mean_over_outputs(objective, node, gain_of)
    weight_before = sums_before(outputs[0].weights.take(items.sequence))
    left_weight = weight_before[last_lefts + 1] - weight_before[starts]
    return round_scores(objective, node, last_lefts + 1 - starts, left_weight, gain)


def _scan(
    entries: Entries,
    nodes: np.ndarray,
    outputs: list[RankedTargets],
    work: MedianScans,
    scans: np.ndarray,
) -> np.ndarray:
    items = _SortedScans(entries, nodes, work, scans)
    last_lefts = items.last_lefts()
    keys = items.keys[last_lefts]
    if work.random_cuts:
        last_lefts, keys = items.draw_cuts(nodes["path"], entries.table.kinds, last_lefts)

    cuts = np.zeros(len(scans), MEDIAN_CUT)
    cuts["score"] = NO_CUT
    cuts["n_missing"] = items.n_missing
    if len(last_lefts):
        scores = _score(entries, nodes, outputs, items, last_lefts)
        scan = items.scan_of[last_lefts]
        best = first_best(scores, scan)
        cuts["score"][scan[best]] = scores[best]
        cuts["key"][scan[best]] = keys[best]
    return cuts


def scan_medians(entries: Entries, nodes: np.ndarray, work: MedianScans) -> np.ndarray:
    """Return each scan's MEDIAN_CUT."""
    cuts = np.empty(len(work.scans), MEDIAN_CUT)
    for node_span in spans(nodes["size"], entries.chunk_size):
        first, stop = work.scans["node"].searchsorted([node_span.start, node_span.stop])
        if first == stop:
            continue
        part = nodes[node_span]
        outputs = [RankedTargets(entries, part, k) for k in range(entries.objective.n_outputs)]
        scans = work.scans[first:stop].copy()
        scans["node"] -= node_span.start
        for span in spans(part["size"][scans["node"]], entries.chunk_size // 2):
            cuts[first:stop][span] = _scan(entries, part, outputs, work, scans[span])
    return cuts
