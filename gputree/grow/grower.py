"""Pops a batch of open nodes, asks for their cuts, applies the limits and pushes the children."""

from collections.abc import Callable

import numpy as np

from gputree.backends.records import FULL_SCORE, NO_CUT
from gputree.grow.best_first import BestFirst, best_that_fit
from gputree.grow.binary import Binary
from gputree.grow.draws import child_paths
from gputree.grow.ledger import Adjust, Ledger
from gputree.grow.merits import least_weight
from gputree.grow.multiway import Multiway
from gputree.grow.settings import Settings
from gputree.grow.sorting.search import BySorting
from gputree.grow.workspace import Workspace
from gputree.tree.model import Tree


class Grower:
    def __init__(
        self, work: Workspace, roots: np.ndarray, settings: Settings, units: np.ndarray
    ) -> None:
        """`units` holds, for each root, the sample weight that a weight of 1 stands for."""
        self.roots, self.settings, self.units = roots, settings, units
        multiway, max_leaves = settings.algorithm.multiway, settings.max_leaves
        self.case = min(1.0 / float(units[0]), 2.0**60)
        self.open: Binary | Multiway
        if multiway:
            self.open = Multiway(work, settings, self.case)
        else:
            self.open = (
                BySorting(work, settings, roots)
                if work.sorts
                else Binary(work, settings, len(roots))
            )
        self.best_first = BestFirst(max_leaves) if max_leaves and not multiway else None
        self.ledger = Ledger(work.kinds, work.n_levels, settings.algorithm.missing, len(roots))
        self.to_do = 0.0

    def run(self, adjust: Adjust | None, report: Callable[[float], None] | None) -> list[Tree]:
        """Grow the trees. After each batch, `report` hears roughly what share is done."""
        best_first, max_leaves, self.reporting = (
            self.best_first,
            self.settings.max_leaves,
            bool(report),
        )
        self._add(self.roots)
        while self.open:
            nodes, cuts = self.open.search(best_first.reaches if best_first else None)
            self.to_do -= self._work_below(nodes)
            self._split(nodes, cuts)
            if report:
                report(1 - self.to_do)
        trees = self.ledger.trees(best_first.holds if best_first else None, adjust)
        return [best_that_fit(trees[0], max_leaves)] if max_leaves and not best_first else trees

    def _work_below(self, nodes: np.ndarray) -> float:
        if not self.reporting:
            return 0.0
        below = np.minimum(np.log2(nodes["size"] + 1.0), self.settings.max_depth - nodes["depth"])
        share = self._weights(nodes) / self._weights(self.roots)[nodes["tree"]] / len(self.roots)
        return float((share * below / (below + nodes["depth"])).sum())

    @staticmethod
    def _weights(nodes: np.ndarray) -> np.ndarray:
        return nodes["weight"] / nodes["weight_scale"]

    def _of_root(self, values: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        return values if len(values) == 1 else values[nodes["tree"]]

    def _split(self, nodes: np.ndarray, cuts: np.ndarray) -> None:
        chosen, roots = cuts["score"] > NO_CUT, self.roots
        if self.settings.min_decrease:
            with np.errstate(over="ignore"):
                least = self.settings.min_decrease * roots["scale"] * roots["scale"]
            # A step's benefit of the doubt lets a decrease pass that equals the limit.
            chosen &= (cuts["score"] + 1) / FULL_SCORE * nodes["loss"] >= self._of_root(
                least, nodes
            )
        gains = cuts["score"] / FULL_SCORE * nodes["loss"]
        if self.best_first:
            places = nodes["start"][chosen] % roots["size"].sum()
            chosen[chosen] = self.best_first.offer(nodes[chosen], places, gains[chosen])
        if not chosen.all():
            self.open.discard(nodes.compress(~chosen))
            nodes, cuts, gains = nodes.compress(chosen), cuts.compress(chosen), gains[chosen]
        if not len(nodes):
            return
        division = self.open.split(nodes, cuts)
        decrease = gains / self._of_root(np.where(roots["loss"], roots["loss"], 1.0), nodes)
        children = nodes.take(division.parents)
        children["parent"] = children["number"]
        children["number"] = self.ledger.add_splits(nodes, cuts["column"], division, decrease)
        children["start"], children["size"] = division.starts, division.sizes
        children["path"] = child_paths(children["path"], division.branches)
        children["depth"] += 1
        self._add(children)

    def _add(self, nodes: np.ndarray) -> None:
        """Complete and record new nodes, and push those that may split."""
        settings, statistics = self.settings, self.open.describe(nodes)
        weight, total = self._weights(nodes), self._of_root(self._weights(self.roots), nodes)
        least = settings.min_weight_fraction * total
        large_enough = nodes["size"] >= max(settings.min_rows_split, 2 * settings.min_rows_leaf)
        if settings.algorithm.release_8:
            least = np.maximum(least, settings.min_rows_leaf * self.case)
            large_enough = weight >= settings.min_rows_split * self.case * (1 - 2.0**-40)
        nodes["min_weight"] = (
            least_weight(least * nodes["weight_scale"].clip(max=2.0**900)) if least.any() else 1
        )
        scale = nodes["scale"].copy()
        shrunk = self._of_root(self.roots["scale"], nodes) / scale
        nodes["loss"] = weight / total * statistics.impurity * shrunk * shrunk
        with np.errstate(over="ignore"):
            weight, impurity = (
                weight * self._of_root(self.units, nodes),
                statistics.impurity / scale / scale,
            )
        self.ledger.add_nodes(nodes, weight=weight, impurity=impurity, value=statistics.value)
        is_open = ~statistics.pure & large_enough & (nodes["weight"] >> 1 >= nodes["min_weight"])
        is_open &= nodes["depth"] < settings.max_depth
        self.to_do += self._work_below(nodes[is_open]) if self.reporting else 0.0
        self.open.push(nodes, statistics, is_open)
