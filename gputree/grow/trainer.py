"""Encodes a table once, and grows trees from any of its rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.arrays import namespace, take, to_host
from gputree.backends.keys import may_miss
from gputree.backends.protocol import Kernels
from gputree.backends.records import SQUARED_ERROR, Bins, Coded, Objective, Table, Targets
from gputree.backends.sparse import SparseRows
from gputree.backends.work import offsets
from gputree.grow.binning import choose_bins
from gputree.grow.grower import Grower
from gputree.grow.ledger import Adjust
from gputree.grow.memory import plan_memory
from gputree.grow.settings import Settings
from gputree.grow.statistics import root_node
from gputree.grow.workspace import Workspace
from gputree.tree.model import Missing, Tree
from gputree.tree.thresholds import highest_keys, midpoints

#: C4.5 keeps a subtree only if it makes this many fewer training errors than a leaf.
_LEAST_SAVING = 1e-3


class Sample(NamedTuple):
    """Rows with their answers."""

    table: Table
    targets: Targets
    unit: float  #: the sample weight that a weight of 1 in `targets` stands for

    def part(self, places: np.ndarray) -> "Sample":
        parts = (None if array is None else take(array, places) for array in self.targets)
        return self._replace(targets=Targets._make(parts))


class Member(NamedTuple):
    """One of several trees that grow together."""

    targets: Targets
    unit: float
    seed: int


class Trainer:
    def __init__(
        self,
        kernels: Kernels,
        context: Any,
        sample: Sample,
        n_levels: np.ndarray,
        settings: Settings,
        memory_limit: int | None,
        weighted: bool = False,
        n_workers: int = 1,
    ) -> None:
        """`weighted`: whether members have weights even if `sample` has none. `n_workers` copies
        of this trainer may grow trees at once, within the one `memory_limit`.
        """
        self.kernels, self.context, self.sample = kernels, context, sample
        self.n_levels, self.settings = n_levels, settings
        self.progress: Callable[[float], None] | None = None
        algorithm, (table, targets, _) = settings.algorithm, sample
        weighted |= targets.weights is not None
        weighted |= algorithm.missing == Missing.SHARED and bool(may_miss(table.kinds).any())
        min_rows = 1 if algorithm.release_8 else settings.min_rows_leaf
        criterion = min(algorithm.criterion, SQUARED_ERROR)
        self.objective = Objective(criterion, settings.n_classes, weighted, min_rows)
        self.sorts = not algorithm.multiway and (
            settings.beyond_kernels or isinstance(table.values, SparseRows)
        )
        self.tuning = kernels.tuning(self.objective)
        self.plan = plan_memory(
            self.objective,
            self.tuning,
            len(table.kinds),
            settings,
            memory_limit,
            self.sorts,
            n_workers,
        )
        self._coded: dict[bool, Coded] = {}

    def encode(self, binned: bool = True) -> Coded:
        """Return the encoded table, and keep it."""
        if binned not in self._coded:
            table, plan, bins = self.sample.table, self.plan, Bins.none()
            exact, rows = self.settings.max_bins is None, self.sample.targets.rows
            if binned and not (self.sorts and exact):
                bins = choose_bins(
                    self.kernels, table, rows, self.n_levels, plan.n_bins, exact, 3 * plan.scratch
                )
            used = Bins.none() if self.sorts else bins
            coded = self.kernels.encode(self.context, table, used, plan.scratch)
            self._coded[binned] = coded._replace(bins=bins)
        return self._coded[binned]

    def workspace(
        self, members: list[Member], binned: bool, again: bool
    ) -> tuple[Workspace, np.ndarray]:
        """Return the members' entries, and their roots. The codes are kept if needed `again`."""
        coded, objective = self.encode(binned), self.objective
        if not again:
            del self._coded[binned]
        roots = np.concatenate([root_node(own, objective, seed) for own, _, seed in members])
        roots["start"] = offsets(roots["size"])
        roots["number"] = roots["parent"] = roots["tree"] = np.arange(len(roots))
        targets, n = members[0].targets, int(roots["size"].sum())
        xp = namespace(targets.rows)
        if len(members) > 1:
            parts = zip(*(member.targets for member in members), strict=True)
            targets = Targets._make(None if p[0] is None else xp.concatenate(p) for p in parts)
        if objective.weighted and targets.weights is None:
            targets = targets._replace(weights=xp.ones(n))
        entries = self.kernels.enter(self.context, coded, targets, objective, self.plan.scratch)
        table = coded.bins, coded.table.kinds, self.n_levels
        return Workspace(
            self.kernels, entries, 2 * n, objective, self.plan, *table, self.sorts
        ), roots

    def alone(self, targets: Targets) -> list[Member]:
        return [Member(targets, self.sample.unit, self.settings.seed)]

    def grow_together(
        self, members: list[Member], again: bool, adjust: Adjust | None = None
    ) -> list[Tree]:
        multiway = self.settings.algorithm.multiway
        work, roots = self.workspace(members, not multiway, again or multiway)
        units = np.array([member.unit for member in members])
        return Grower(work, roots, self.settings, units).run(adjust, self.progress)

    def grow(self, targets: Targets, again: bool = False) -> Tree:
        if not self.settings.algorithm.release_8:
            return self.grow_together(self.alone(targets), again)[0]
        (tree,) = self.grow_together(
            self.alone(targets), again, partial(self._values_below, targets)
        )
        as_subtree = tree.over_subtrees(np.where(tree.is_split, 0.0, tree.errors))
        return tree.collapsed(as_subtree >= tree.errors - _LEAST_SAVING)

    def _values_below(
        self, targets: Targets, columns: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move C4.5's thresholds down to the largest value that their column has."""
        table = self.sample.table
        keys, _ = highest_keys(
            *midpoints(low, high, table.kinds[columns])[:2], table.kinds[columns]
        )
        for column in np.unique(columns).tolist():
            alone = Table(table.values[:, column : column + 1], table.kinds[column : column + 1])
            values = self.kernels.sample_keys(alone, targets.rows)[0]
            xp, own = namespace(values), columns == column
            values = xp.sort(values)
            keys[own] = to_host(
                values[xp.searchsorted(values, xp.asarray(keys[own]), side="right") - 1]
            )
        return keys, keys
