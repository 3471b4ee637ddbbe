"""What is to be grown, apart from the data and the device."""

from typing import NamedTuple

import numpy as np

from gputree.backends.criterion import Objective
from gputree.backends.keys import may_miss
from gputree.backends.protocol import Tuning
from gputree.backends.sparse import SparseRows
from gputree.grow.dataset import Dataset
from gputree.grow.memory import Footprint, MemoryCosts, MemoryPlan
from gputree.grow.settings import Settings
from gputree.tree.tree import Missing


class Problem(NamedTuple):
    """The settings, and what follows from them for one table. It is small enough to send."""

    n_levels: np.ndarray  #: [n_cols] int64: of each category; 0 for a numeric column
    settings: Settings
    objective: Objective
    is_sparse: bool

    @classmethod
    def of(
        cls, dataset: Dataset, n_levels: np.ndarray, settings: Settings, weighted: bool = False
    ) -> "Problem":
        """Work out the objective and the kind of search.

        `weighted` says that the trees' samples will have weights even if `dataset` has none.
        """
        algorithm = settings.algorithm
        table = dataset.table
        # An entry that is shared among branches has a part of its weight in each.
        shares_entries = algorithm.missing == Missing.SHARED and bool(may_miss(table.kinds).any())
        objective = Objective(
            criterion=algorithm.criterion,
            n_classes=settings.n_classes,
            weighted=weighted or shares_entries or dataset.targets.weights is not None,
            # C4.5's limit is on weight, and the grower sets it for each node.
            min_rows=1 if algorithm.c45_rules else settings.min_rows_leaf,
            output_classes=settings.output_classes,
            directions=np.array(settings.monotonic_directions, np.int64),
            by_medians=algorithm.by_medians,
        )
        return cls(n_levels, settings, objective, isinstance(table.values, SparseRows))

    @property
    def needs_sorting(self) -> bool:
        """Whether CART must sort whole columns of nodes, so that all rows must be on one device."""
        algorithm = self.settings.algorithm
        return (algorithm.by_medians or self.is_sparse) and not algorithm.multiway

    @property
    def _costs(self) -> MemoryCosts:
        return MemoryCosts(self.objective, self.settings, len(self.n_levels), self.needs_sorting)

    @property
    def least_memory(self) -> int:
        """The bytes of working memory below which the tree cannot be grown."""
        return self._costs.least_memory

    def footprint(self, tuning: Tuning, raw_row_bytes: int) -> Footprint:
        """As `MemoryCosts.footprint`."""
        return self._costs.footprint(tuning, raw_row_bytes)

    def plan(self, tuning: Tuning, limit: int | None, n_workers: int, n_rows: int) -> MemoryPlan:
        """As `MemoryCosts.plan`."""
        return self._costs.plan(tuning, limit, n_workers, n_rows)
