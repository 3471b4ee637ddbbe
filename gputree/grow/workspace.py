"""The stages that hold a fit's entries, with what the search must know to call them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gputree.backends.criterion import Objective
from gputree.backends.protocol import SortingStages, Stages
from gputree.backends.records import Bins
from gputree.grow.memory import MemoryPlan
from gputree.grow.node_stack import extent


@dataclass
class Workspace:
    """The entries of one tree, or of one group of trees, on a device or in shards."""

    stages: Stages
    n_entries: int  #: that were loaded
    objective: Objective
    plan: MemoryPlan
    bins: Bins
    kinds: np.ndarray  #: [n_cols], as in `Table`
    n_levels: np.ndarray  #: [n_cols]: of each category; 0 for a numeric column
    #: The same stages, if CART's table has no codes. Its nodes are then searched by sorting.
    sorting: SortingStages | None = None
    #: Ranges of the buffer that `fan_out` must not overwrite, as (start, stop).
    pinned: list[tuple[int, int]] = field(default_factory=list)

    @cached_property
    def is_categorical(self) -> np.ndarray:
        """[n_cols] bool."""
        return self.n_levels > 0

    @cached_property
    def has_level_codes(self) -> np.ndarray:
        """[n_cols] bool: the categories that were encoded with a bin for each level."""
        is_encoded = len(self.bins.edges) > 0 and self.sorting is None
        n_bins = self.bins.edges.shape[1] - 1 if is_encoded else 0
        return self.is_categorical & (self.n_levels <= n_bins)

    def pin(self, nodes: np.ndarray) -> None:
        """Keep the entries of nodes that have been set aside, to be finished on another device."""
        self.pinned.append(extent(nodes))
