"""Pops a batch of open nodes, asks for their cuts, applies the limits and pushes the children."""

from collections.abc import Callable

import numpy as np

from gputree.backends.records import FULL_SCORE, NO_CUT
from gputree.grow.best_first import BestFirst, best_that_fit
from gputree.grow.binary import Binary
from gputree.grow.draws import child_paths
from gputree.grow.ledger import Ledger
from gputree.grow.merits import least_weight
from gputree.grow.multiway import Multiway
from gputree.grow.settings import Settings
from gputree.grow.statistics import describe
from gputree.grow.workspace import Workspace
from gputree.tree.model import Tree


class Grower:
    def __init__(self, work: Workspace, root: np.ndarray, settings: Settings, unit: float) -> None:
        """`unit` is the sample weight that an entry's weight of 1 stands for."""
        self.work, self.root, self.settings, self.unit = work, root, settings, unit
        multiway, max_leaves = settings.algorithm.multiway, settings.max_leaves
        self.case = min(1.0 / unit, 2.0**60)
        self.open = Multiway(work, settings, self.case) if multiway else Binary(work, settings)
        self.best_first = BestFirst(max_leaves) if max_leaves and not multiway else None
        self.ledger = Ledger(work.kinds, work.n_levels, settings.algorithm.missing)

    def run(self, adjust: Callable[..., tuple[np.ndarray, np.ndarray]] | None) -> Tree:
        """Grow the tree. `adjust` is as in `Ledger.tree`."""
        best_first, max_leaves = self.best_first, self.settings.max_leaves
        wanted = best_first.reaches if best_first else lambda nodes: np.ones(len(nodes), bool)
        self._add(self.root)
        while self.open:
            self._split(*self.open.search(wanted))
        tree = self.ledger.tree(best_first.holds if best_first else None, adjust)
        return best_that_fit(tree, max_leaves) if max_leaves and not best_first else tree

    def _split(self, nodes: np.ndarray, cuts: np.ndarray) -> None:
        scale = float(self.root["scale"][0])
        least = self.settings.min_decrease * scale * scale
        # A step's benefit of the doubt lets a decrease pass that equals the limit.
        chosen = (cuts["score"] > NO_CUT) & (
            (cuts["score"] + 1) / FULL_SCORE * nodes["loss"] >= least
        )
        gains = cuts["score"] / FULL_SCORE * nodes["loss"]
        if self.best_first:
            places = nodes["start"][chosen] % self.root["size"]
            chosen[chosen] = self.best_first.offer(nodes[chosen], places, gains[chosen])
        self.open.discard(nodes.compress(~chosen))
        if not chosen.any():
            return
        nodes, cuts = nodes.compress(chosen), cuts.compress(chosen)
        division = self.open.split(nodes, cuts)
        decrease = gains[chosen] / (self.root["loss"][0] or 1.0)
        children = nodes.take(division.parents)
        children["parent"] = children["number"]
        children["number"] = self.ledger.add_splits(nodes, cuts["column"], division, decrease)
        children["start"], children["size"] = division.starts, division.sizes
        children["path"] = child_paths(children["path"], division.branches)
        children["depth"] += 1
        self._add(children)

    def _add(self, nodes: np.ndarray) -> None:
        """Complete and record new nodes, and push those that may split."""
        settings, root, work = self.settings, self.root, self.work
        statistics = describe(work.kernels, work.entries, work.objective, nodes)
        weight = nodes["weight"] / nodes["weight_scale"]
        total = float(root["weight"][0] / root["weight_scale"][0])
        least, large_enough = (
            settings.min_weight_fraction * total,
            nodes["size"] >= max(settings.min_rows_split, 2 * settings.min_rows_leaf),
        )
        if settings.algorithm.release_8:
            least = max(least, settings.min_rows_leaf * self.case)
            large_enough = weight >= settings.min_rows_split * self.case * (1 - 2.0**-40)
        nodes["min_weight"] = least_weight(least * nodes["weight_scale"].clip(max=2.0**900))
        shrunk = root["scale"] / nodes["scale"]
        nodes["loss"] = weight / total * statistics.impurity * shrunk * shrunk
        with np.errstate(over="ignore"):
            impurity = statistics.impurity / nodes["scale"] / nodes["scale"]
            self.ledger.add_nodes(
                nodes, weight=weight * self.unit, impurity=impurity, value=statistics.value
            )
        is_open = ~statistics.pure & large_enough & (nodes["weight"] // 2 >= nodes["min_weight"])
        self.open.push(nodes, statistics, is_open & (nodes["depth"] < settings.max_depth))
