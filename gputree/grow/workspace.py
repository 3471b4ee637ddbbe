"""What every part of the search needs to call a stage."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gputree.backends.protocol import Kernels
from gputree.backends.records import Bins, Objective
from gputree.grow.memory import Plan

#: Entries are numbered in 32 bits.
_MOST_ENTRIES = 2**32 - 1


@dataclass
class Workspace:
    kernels: Kernels
    entries: Any
    capacity: int  #: of the buffer of entries
    objective: Objective
    plan: Plan
    bins: Bins
    kinds: np.ndarray
    n_levels: np.ndarray  #: of each column; 0 for numbers
    sorts: bool = False  #: whether the search is by sorting, on the host
    pool: Any = None  #: of histograms
    #: Ranges of the buffer that hold nodes which were set aside, to be finished elsewhere.
    pinned: list[tuple[int, int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        n_bins = self.bins.edges.shape[1] - 1 if len(self.bins.edges) else 0
        #: Which columns are categories with a bin for each level.
        self.level_bins = (self.n_levels > 0) & (self.n_levels <= n_bins)

    def reserve(self, capacity: int) -> None:
        if capacity > _MOST_ENTRIES:
            raise MemoryError(
                "Rows with missing values have been shared among so many branches that there are "
                f"over {_MOST_ENTRIES:,} parts. Set max_depth, or fill some of the gaps."
            )
        if capacity > self.capacity:
            self.capacity = min(max(capacity, 2 * self.capacity), _MOST_ENTRIES)
            self.entries = self.kernels.enlarge(self.entries, self.capacity)
