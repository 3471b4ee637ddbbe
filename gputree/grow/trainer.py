"""Encodes a table once, and grows trees from any of its rows."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.arrays import namespace, take, to_host
from gputree.backends.keys import may_miss
from gputree.backends.protocol import Kernels
from gputree.backends.records import Bins, Coded, Objective, Table, Targets
from gputree.grow.binning import choose_bins
from gputree.grow.grower import Grower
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


class Trainer:
    def __init__(
        self,
        kernels: Kernels,
        context: Any,
        sample: Sample,
        n_levels: np.ndarray,
        settings: Settings,
        memory_limit: int | None,
    ) -> None:
        self.kernels, self.context, self.sample = kernels, context, sample
        self.n_levels, self.settings = n_levels, settings
        algorithm, (table, targets, _) = settings.algorithm, sample
        fractions = algorithm.missing == Missing.SHARED and may_miss(table.kinds).any()
        weighted, min_rows = (
            targets.weights is not None,
            1 if algorithm.release_8 else settings.min_rows_leaf,
        )
        self.objective = Objective(
            algorithm.criterion, settings.n_classes, bool(weighted or fractions), min_rows
        )
        shape = len(targets.rows), len(table.kinds)
        self.plan = plan_memory(
            self.objective, kernels.tuning(self.objective), shape, settings, memory_limit
        )
        self._coded: dict[bool, Coded] = {}

    def _encode(self, binned: bool) -> Coded:
        table, plan, bins = self.sample.table, self.plan, Bins.none()
        if binned:
            exact, rows = self.settings.max_bins is None, self.sample.targets.rows
            bins = choose_bins(
                self.kernels, table, rows, self.n_levels, plan.n_bins, exact, 3 * plan.scratch
            )
        return self.kernels.encode(self.context, table, bins, plan.scratch)

    def workspace(
        self, targets: Targets, binned: bool, again: bool
    ) -> tuple[Workspace, np.ndarray]:
        """Return entries of `targets`, and their root. The codes are kept if needed `again`."""
        coded = self._coded.pop(binned, None) or self._encode(binned)
        if again:
            self._coded[binned] = coded
        objective, n = self.objective, len(targets.rows)
        if objective.weighted and targets.weights is None:
            targets = targets._replace(weights=namespace(targets.rows).ones(n))
        entries = self.kernels.enter(self.context, coded, targets, objective, self.plan.scratch)
        kinds = coded.table.kinds
        work = Workspace(
            self.kernels, entries, 2 * n, objective, self.plan, coded.bins, kinds, self.n_levels
        )
        return work, root_node(targets, objective, self.settings.seed)

    def grow(self, targets: Targets, again: bool = False) -> Tree:
        algorithm = self.settings.algorithm
        work, root = self.workspace(targets, not algorithm.multiway, again or algorithm.multiway)
        grower = Grower(work, root, self.settings, self.sample.unit)
        if not algorithm.release_8:
            return grower.run(None)
        tree = grower.run(partial(self._values_below, targets))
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
