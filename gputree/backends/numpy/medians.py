"""Finds the medians of nodes, and of ranges of their entries. See `records/medians.py`."""

from typing import NamedTuple

import numpy as np

from gputree.backends.constants import BALANCE_BITS
from gputree.backends.keys import to_keys
from gputree.backends.numpy.entries import Entries, by_output
from gputree.backends.ranges import offsets, range_numbers, ranges, sort_order, spans
from gputree.backends.records import PIECE, Medians, outputs_of


class Ranges(NamedTuple):
    """Ranges of a sequence of entries, each within one node. Each field is [n_ranges] int64."""

    starts: np.ndarray
    stops: np.ndarray
    nodes: np.ndarray


class RankedTargets:
    """One output of some nodes' entries, which are numbered end to end.

    Attributes
    ----------
    weights : ndarray of shape (n_entries,)
        Quantised.
    """

    def __init__(self, entries: Entries, nodes: np.ndarray, output: int) -> None:
        self._sizes = nodes["size"]
        self._starts = offsets(self._sizes)
        node_of = range_numbers(self._sizes)
        places = ranges(nodes["start"], self._sizes)
        pieces = np.zeros(len(nodes), PIECE)
        pieces["node"] = np.arange(len(nodes))
        pieces["size"] = self._sizes
        addends = dict(entries.addends(places, nodes, pieces))
        self._amounts = np.asarray(addends[output * entries.objective.block_size])
        self.weights = np.asarray(addends[entries.objective.n_stats - 2])

        targets = by_output(entries.targets)[output][places]
        self._order = sort_order(node_of, to_keys(targets))
        self._sorted = targets[self._order]
        quantisation = outputs_of(nodes)[:, output]
        centres = quantisation["target_centre"][node_of]
        quantised = (self._sorted - centres) * quantisation["target_scale"][node_of]

        is_new = np.ones(len(places), bool)
        is_new[1:] = self._sorted[1:] != self._sorted[:-1]
        is_new[self._starts] = True
        distinct_numbers = np.cumsum(is_new) - 1
        #: The distinct targets, quantised, node after node,
        self._distinct = quantised[is_new]
        #: each node's first among them,
        self._first_distinct = distinct_numbers[self._starts]
        #: and each entry's rank among those of its node.
        self._ranks = np.empty(len(places), np.int64)
        self._ranks[self._order] = distinct_numbers - self._first_distinct[node_of]

    def of_whole_nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the fields of `Medians` for this output."""
        starts = self._starts
        stops = starts + self._sizes
        node_of = range_numbers(self._sizes)
        weight_before = sums_before(self.weights[self._order])
        sum_before = sums_before(self._amounts[self._order])
        weight = weight_before[stops] - weight_before[starts]
        imbalance = 2 * (weight_before[1:] - weight_before[starts][node_of]) - weight[node_of]
        tolerance = (weight >> BALANCE_BITS)[node_of]

        def count(mask: np.ndarray) -> np.ndarray:
            return np.add.reduceat(mask, starts, dtype=np.int64)

        lower = self._sorted[starts + count(imbalance < -tolerance)]
        upper = self._sorted[starts + count(imbalance <= tolerance)]

        ranks = self._ranks[self._order]
        median_ranks = ranks[starts + count(imbalance < 0)]
        low_stops = starts + count(ranks < median_ranks[node_of])
        weight -= 2 * (weight_before[low_stops] - weight_before[starts])
        total = sum_before[stops] - sum_before[starts]
        total -= 2 * (sum_before[low_stops] - sum_before[starts])
        losses = np.maximum(total - weight * self._distinct[self._first_distinct + median_ranks], 0)
        return lower / 2 + upper / 2 + 0.0, losses  # Adding 0.0 turns -0.0 into 0.0.

    def of_ranges(self, sequence: np.ndarray, parts: Ranges) -> tuple[np.ndarray, np.ndarray]:
        """Return the loss and the quantised median of each range of a `sequence` of entries.

        This is a wavelet matrix. For each bit of the ranks, from the highest, the entries are
        stably regrouped into those with a 0 there and those with a 1. Each range follows the group
        that has its median, and so learns one bit of the median's rank.
        """
        starts, stops, nodes = parts

        def sums_within(amounts: np.ndarray) -> np.ndarray:
            before = sums_before(amounts)
            return before.take(stops) - before.take(starts)

        # These two lose twice what is found to lie below the median.
        weight = sums_within(self.weights.take(sequence))
        total = sums_within(self._amounts.take(sequence))
        median_ranks = np.zeros(len(starts), np.int64)

        for bit in reversed(range(int(self._ranks.max()).bit_length())):
            is_low = (self._ranks.take(sequence) >> bit) & 1 == 0
            # Multiplying by a mask is quicker than `where`.
            twice_low_weight = 2 * sums_within(self.weights.take(sequence) * is_low)
            twice_low_sum = 2 * sums_within(self._amounts.take(sequence) * is_low)
            is_high = twice_low_weight < weight  # Whether the median has a 1 here.
            weight -= twice_low_weight * is_high
            total -= twice_low_sum * is_high
            median_ranks = 2 * median_ranks + is_high

            low_counts = sums_before(is_low)
            starts = _follow(starts, low_counts, is_high)
            stops = _follow(stops, low_counts, is_high)
            sequence = np.concatenate([sequence[is_low], sequence[~is_low]])

        medians = self._distinct[self._first_distinct[nodes] + median_ranks]
        return np.maximum(total - weight * medians, 0.0), medians


def sums_before(amounts: np.ndarray) -> np.ndarray:
    """Return [n + 1] int64: the sum of the amounts before each place, and of all.

    A sum across nodes may wrap around; differences within a node are still right.
    """
    sums = np.zeros(len(amounts) + 1, np.int64)
    np.cumsum(amounts, out=sums[1:])
    return sums


def _follow(places: np.ndarray, low_counts: np.ndarray, is_high: np.ndarray) -> np.ndarray:
    """Return where places of a sequence lie in its low or its high group, once it is regrouped."""
    n_low_before = low_counts.take(places)
    return np.where(is_high, low_counts[-1] + places - n_low_before, n_low_before)


def medians(entries: Entries, nodes: np.ndarray) -> Medians:
    """Return each node's medians and losses."""
    values, losses = np.empty((2, len(nodes), entries.objective.n_outputs))
    for span in spans(nodes["size"], entries.chunk_size):
        for output in range(entries.objective.n_outputs):
            targets = RankedTargets(entries, nodes[span], output)
            values[span, output], losses[span, output] = targets.of_whole_nodes()
    return Medians(values, losses)
