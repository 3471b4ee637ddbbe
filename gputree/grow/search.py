"""Finds the best cut of every node in a batch, by bound and refine."""

from typing import Any

import numpy as np

from gputree.backends.keys import MAX_KEY
from gputree.backends.protocol import Kernels
from gputree.backends.records import NO_CUT, PAIR, Batch, Bins, best_cuts, no_cuts
from gputree.backends.work import offsets, spans
from gputree.grow.draws import column_order
from gputree.grow.memory import Plan


class Search:
    def __init__(
        self, kernels: Kernels, entries: Any, bins: Bins, plan: Plan, max_columns: int
    ) -> None:
        self.kernels, self.entries, self.bins, self.plan = kernels, entries, bins, plan
        self.pool = kernels.new_pool(entries, plan.n_slots)
        self.max_columns = max_columns

    def count(self, nodes: np.ndarray, parents: np.ndarray) -> None:
        """Fill the nodes' slots, and take them out of their `parents` slots, where not -1."""
        if len(nodes):
            self.kernels.histogram(self.entries, self.pool, nodes, parents)

    def best(self, nodes: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Return the cuts of nodes that are all small, or all have histograms.

        A node whose drawn columns offer no cut draws as many again as it has drawn so far.
        """
        n_cols = len(self.bins.edges)
        if self.max_columns >= n_cols:
            return self._among(Batch(nodes, totals, np.ones((len(nodes), n_cols), bool)))
        cuts, order = no_cuts(len(nodes)), column_order(nodes["path"], n_cols)
        waiting, drawn = np.arange(len(nodes)), 0
        while len(waiting) and drawn < n_cols:
            allowed = np.zeros((len(waiting), n_cols), bool)
            draw = order[waiting, drawn : (drawn := max(self.max_columns, 2 * drawn))]
            np.put_along_axis(allowed, draw, True, axis=1)
            found = self._among(Batch(nodes.take(waiting), totals[waiting], allowed))
            cuts.put(waiting, found)
            waiting = waiting[found["score"] == NO_CUT]
        return cuts

    def _among(self, batch: Batch) -> np.ndarray:
        if batch.nodes["slot"][0] < 0:
            return self.kernels.scan_small(self.entries, batch)
        cuts, doubts = self.kernels.scan_bins(self.entries, self.pool, batch)
        owners, columns = np.nonzero(doubts.sizes)
        pairs = np.empty(len(owners), PAIR)
        pairs["node"], pairs["column"] = owners, columns
        pairs["size"] = doubts.sizes[owners, columns]
        found = [cuts]
        for span in spans(pairs["size"], self.plan.gathered):
            some = pairs[span]
            some["start"] = offsets(some["size"])
            gathered = self.kernels.gather(self.entries, batch, doubts, some)
            found.append(self.kernels.scan_rows(self.entries, self.pool, batch, some, gathered))
        owners = np.concatenate([np.arange(len(cuts)), owners])
        return best_cuts(np.concatenate(found), owners, len(cuts))

    def partition(self, nodes: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """Apply the cuts. In the result, `low` and `high` are the keys that a threshold parts."""
        bins, column, first, last = self.bins, cuts["column"], cuts["first"], cuts["last"]
        # Raw values need no reading in a bin of one value. Small nodes' codes say nothing.
        by_code = bins.exact & (nodes["slot"] >= 0)
        first_known = by_code & ~bins.divisible[column, first * by_code]
        last_known = by_code & ~bins.divisible[column, last * by_code] & (last > first)
        reads = cuts.copy()
        reads["first"] += first_known
        reads["last"] -= last_known
        sides = self.kernels.partition(self.entries, nodes, reads)
        sides["low"] = np.where(first_known, cuts["key"], sides["low"])
        sides["high"] = np.where(last_known, bins.edges[column, last * by_code], sides["high"])
        at_edge = bins.coarse[column] & (sides["high"] < MAX_KEY)
        sides["low"] = np.where(at_edge, cuts["key"], sides["low"])
        sides["high"] = np.where(at_edge, cuts["key"] + 1, sides["high"])
        return sides
