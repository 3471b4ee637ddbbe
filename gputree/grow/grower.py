"""Pops a batch of open nodes, asks for their cuts, applies the limits and pushes the children."""

from typing import Any

import numpy as np

from gputree.backends.arrays import beside
from gputree.backends.protocol import Kernels
from gputree.backends.records import FULL_SCORE, NO_CUT, NODE, Objective, Table, Targets, no_cuts
from gputree.grow.best_first import BestFirst
from gputree.grow.binning import choose_bins
from gputree.grow.draws import child_paths, mix
from gputree.grow.ledger import Ledger
from gputree.grow.memory import Slots, plan_memory
from gputree.grow.search import Search
from gputree.grow.settings import Settings
from gputree.grow.stack import Stack
from gputree.grow.statistics import WEIGHT_BITS, Statistics, centre_grid, describe
from gputree.tree.model import Tree


def grow(
    kernels: Kernels,
    context: Any,
    table: Table,
    targets: Targets,
    settings: Settings,
    memory_limit: int | None,
) -> Tree:
    """Grow one tree. Its weights are in the unit of `targets.weights`."""
    return _Grower(kernels, context, table, targets, settings, memory_limit).run()


def _root(targets: Targets, objective: Objective, seed: int) -> np.ndarray:
    root, n = np.zeros(1, NODE), len(targets.rows)
    root["size"], root["slot"], root["scale"] = n, -1, 1.0
    root["weight_scale"] = 1.0 if objective.counted else 2.0 ** (WEIGHT_BITS - n.bit_length())
    root["path"] = mix(np.array([seed], np.uint64))
    if not objective.n_classes:
        with beside(targets.values):
            low, high = float(targets.values.min()), float(targets.values.max())
        centre_grid(root, slice(None), np.array([low]), np.array([high]))
    return root


class _Grower:
    def __init__(
        self,
        kernels: Kernels,
        context: Any,
        table: Table,
        targets: Targets,
        settings: Settings,
        memory_limit: int | None,
    ) -> None:
        self.kernels, self.settings, self.n_entries = kernels, settings, len(targets.rows)
        counted = settings.n_classes > 0 and targets.weights is None
        self.objective = objective = Objective(
            settings.criterion, settings.n_classes, counted, settings.min_rows_leaf
        )
        shape, exact = (self.n_entries, len(table.kinds)), settings.max_bins is None
        self.plan = plan = plan_memory(
            objective, kernels.tuning(objective), shape, settings, memory_limit
        )
        bins = choose_bins(kernels, table, targets.rows, plan.n_bins, exact, 3 * plan.scratch)
        self.entries = kernels.encode(context, table, targets, bins, objective, plan.scratch)
        self.search = Search(kernels, self.entries, bins, plan, settings.max_columns)
        self.slots, self.ledger = Slots(plan.n_slots), Ledger(table.kinds)
        self.best_first = BestFirst(settings.max_leaves) if settings.max_leaves else None
        self.large, self.small = Stack(), Stack()
        self.root = _root(targets, objective, settings.seed)

    def run(self) -> Tree:
        statistics, is_open = self._add(self.root)
        self._push(self.root.copy(), statistics.totals, is_open)
        while self.large or self.small:
            found = []
            if self.large:
                found.append(self._cuts(*self._pop_large()))
            if self.small:
                found.append(
                    self._cuts(*self._still_wanted(*self.small.pop(self.plan.batch_nodes)))
                )
            nodes, cuts = (
                found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
            )
            self._split(nodes, cuts)
        return self.ledger.tree(self.best_first.holds if self.best_first else None)

    def _still_wanted(self, nodes: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.best_first is None:
            return nodes, totals
        wanted = self.best_first.reaches(nodes)
        self.slots.release(nodes["slot"][~wanted])
        return nodes.compress(wanted), totals[wanted]

    def _pop_large(self) -> tuple[np.ndarray, np.ndarray]:
        """Take as many large nodes as can have histograms, and count those that have none."""
        nodes, totals = self.large.pop(min(self.plan.batch_nodes, self.plan.n_slots))
        waiting = np.count_nonzero(np.cumsum(nodes["slot"][::-1] < 0) > self.slots.n_free)
        self.large.push(nodes[:waiting], totals[:waiting])
        nodes, totals = self._still_wanted(nodes[waiting:], totals[waiting:])
        fresh = np.flatnonzero(nodes["slot"] < 0)
        nodes["slot"][fresh] = self.slots.take(len(fresh))
        self.search.count(nodes.take(fresh), np.full(len(fresh), -1))
        return nodes, totals

    def _cuts(self, nodes: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return nodes, self.search.best(nodes, totals) if len(nodes) else no_cuts(0)

    def _split(self, nodes: np.ndarray, cuts: np.ndarray) -> None:
        scale = float(self.root["scale"][0])
        # A step's benefit of the doubt lets a decrease pass that equals the limit.
        enough = (cuts["score"] + 1) / FULL_SCORE * nodes["loss"] >= (
            self.settings.min_decrease * scale * scale
        )
        chosen = (cuts["score"] > NO_CUT) & enough
        gains = cuts["score"] / FULL_SCORE * nodes["loss"]
        if self.best_first:
            places = nodes["start"][chosen] % self.n_entries
            chosen[chosen] = self.best_first.offer(nodes[chosen], places, gains[chosen])
        self.slots.release(nodes["slot"][~chosen])
        if not chosen.any():
            return
        nodes, cuts = nodes.compress(chosen), cuts.compress(chosen)
        sides = self.search.partition(nodes, cuts)
        self.ledger.add_splits(nodes, cuts, sides, gains[chosen] / (self.root["loss"][0] or 1.0))

        children = nodes.repeat(2)
        children["start"] = (children["start"] + self.n_entries) % (2 * self.n_entries)
        children["start"][1::2] += sides["n_left"]
        children["size"][0::2], children["size"][1::2] = sides["n_left"], sides["n_right"]
        children["presorted"], children["slot"] = children["slot"] < 0, -1
        children["parent"], children["path"] = children["number"], child_paths(nodes["path"])
        children["depth"] += 1
        statistics, is_open = self._add(children)
        self._subtract(nodes["slot"], children, is_open, statistics.regridded)
        self._push(children, statistics.totals, is_open)

    def _add(self, nodes: np.ndarray) -> tuple[Statistics, np.ndarray]:
        """Complete and record new nodes. Return their statistics, and which of them may split."""
        settings, root = self.settings, self.root
        statistics = describe(self.kernels, self.entries, self.objective, nodes)
        weight = nodes["weight"] / nodes["weight_scale"]
        total = float(root["weight"][0] / root["weight_scale"][0])
        least = np.ceil(
            settings.min_weight_fraction * total * nodes["weight_scale"].clip(max=2.0**900)
        )
        nodes["min_weight"] = np.clip(least, 1, 2.0**62)
        shrunk = root["scale"] / nodes["scale"]
        nodes["loss"] = weight / total * statistics.impurity * shrunk * shrunk
        with np.errstate(over="ignore"):
            impurity = statistics.impurity / nodes["scale"] / nodes["scale"]
        place = nodes["start"] % self.n_entries
        self.ledger.add_nodes(
            nodes, place=place, weight=weight, impurity=impurity, value=statistics.value
        )
        return statistics, (
            ~statistics.pure
            & (nodes["depth"] < settings.max_depth)
            & (nodes["size"] >= max(settings.min_rows_split, 2 * settings.min_rows_leaf))
            & (nodes["weight"] // 2 >= nodes["min_weight"])
        )

    def _subtract(
        self, slots: np.ndarray, children: np.ndarray, is_open: np.ndarray, regridded: np.ndarray
    ) -> None:
        """Turn parents' histograms into their larger children's, by counting the smaller.

        Where slots are short the largest go first; the others are counted when their turn comes.
        """
        sizes = children["size"]
        needs_slot = is_open & (sizes > self.plan.small_node)
        larger = 2 * np.arange(len(slots)) + (sizes[1::2] > sizes[0::2])
        able = np.flatnonzero(needs_slot[larger] & ~regridded[larger] & ~regridded[larger ^ 1])
        # Each family takes one more slot, and each parent left out gives one back.
        room = (self.slots.n_spare + np.count_nonzero(slots >= 0)) // 2
        families = np.sort(able[np.argsort(-sizes[larger[able]])[: max(room, 0)]])
        self.slots.release(np.delete(slots, families))
        larger, smaller = larger[families], larger[families] ^ 1
        children["slot"][larger] = slots[families]
        children["slot"][smaller] = self.slots.take(len(families))
        self.search.count(children.take(smaller), slots[families])
        done = smaller[~needs_slot[smaller]]
        self.slots.release(children["slot"][done])
        children["slot"][done] = -1

    def _push(self, nodes: np.ndarray, totals: np.ndarray, is_open: np.ndarray) -> None:
        small = nodes["size"] <= self.plan.small_node
        for stack, index in ((self.small, is_open & small), (self.large, is_open & ~small)):
            stack.push(nodes.compress(index), totals[index])
