"""A stack of open nodes on the card."""

import cupy as cp
import numpy as np

from gputree.backends.cuda.transfer import at_least, empty_records
from gputree.backends.records import NODE, Array

_WORDS_PER_NODE = NODE.itemsize // 8


class CardStack:
    """NODE records and their totals. Kernels push, and the host keeps the count."""

    def __init__(self, capacity: int, n_stats: int) -> None:
        self.height = 0
        self._n_stats = n_stats
        self._nodes = empty_records(capacity + 1, NODE)
        self._totals = cp.empty((capacity + 1) * n_stats, np.int64)

    def make_room(self, n_more: int) -> None:
        """See that so many more nodes can be pushed."""
        capacity = self.height + n_more + 1
        self._nodes = at_least(self._nodes, capacity * _WORDS_PER_NODE)
        self._totals = at_least(self._totals, capacity * self._n_stats)

    def pop(self, limit: int) -> int:
        """Take up to `limit` nodes off, and return how many. They stay in `above` until a push."""
        count = min(self.height, limit)
        self.height -= count
        return count

    def above(self) -> tuple[Array, Array]:
        """Return the nodes and the totals from the top of the stack on."""
        nodes = self._nodes[self.height * _WORDS_PER_NODE :]
        return nodes, self._totals[self.height * self._n_stats :]
