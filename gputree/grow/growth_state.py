"""How a grower hands open nodes to other growers, and gets their subtrees back.

A table in shards is slow to visit. So once a node fits on one device it is *set aside*, and a
second grower finishes it there from a copy of its entries.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from gputree.backends.records import LevelCharge
from gputree.grow.best_first import BestFirst
from gputree.grow.settings import Settings
from gputree.grow.tree_builder import TreeBuilder


class GrowthState(NamedTuple):
    """What a grower must know of the trees so far, to grow on from any of their open nodes."""

    roots: np.ndarray  #: [n_trees] NODE
    settings: Settings
    units: np.ndarray  #: [n_trees]: the sample weight that a weight of 1 stands for
    level_charge: LevelCharge
    n_nodes: int  #: made so far, so also the next node's number
    best_first: BestFirst | None  #: under `max_leaves`, the splits that are still in the running

    @classmethod
    def at_roots(
        cls, roots: np.ndarray, settings: Settings, units: np.ndarray, level_charge: LevelCharge
    ) -> "GrowthState":
        """Return the state before the first split."""
        best_first = None
        # A multiway tree is grown in full, and cut back to `max_leaves` afterwards.
        if settings.max_leaves and not settings.algorithm.multiway:
            best_first = BestFirst(settings.max_leaves)
        return cls(roots, settings, units, level_charge, len(roots), best_first)


class GrownSubtrees(NamedTuple):
    """What a second grower has made of some open nodes."""

    builder: TreeBuilder
    best_first: BestFirst | None


class SubtreeScheduler(Protocol):
    """Takes open nodes off a grower, and has them finished on other devices."""

    def set_aside(self, nodes: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Claim any of these open nodes. Returns a mask over `nodes`."""

    def finish(self, state: GrowthState) -> Iterator[tuple[np.ndarray, GrownSubtrees]]:
        """Yield groups of the claimed nodes, each with what has grown from it."""
