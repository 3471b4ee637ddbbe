"""What the grower asks of a splitter.

A splitter holds the open nodes, and is the only part of growth that calls the stages. There are
two: `BinarySplitter` for CART, and `MultiwaySplitter` for ID3 and C4.5.

A node's *candidate* is the best way that was found to split it. It is a record whose `score` and
`column` are as in a CUT. Its other fields are the splitter's, which gets it back in `split`.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from gputree.grow.node_summary import NodeSummary

#: From NODE records to a mask over them.
NodeFilter = Callable[[np.ndarray], np.ndarray]


class ListedLevels(NamedTuple):
    """The levels that splits send down a branch of their own, by node and then key.

    A level that is not listed goes as missing values do. Each field is [n_listed] int64.
    """

    nodes: np.ndarray  #: indices into the nodes that were split
    keys: np.ndarray
    branches: np.ndarray


class Children(NamedTuple):
    """The children that got entries, by parent and then branch. Each field is [n_children]."""

    parents: np.ndarray  #: indices into the nodes that were split
    branches: np.ndarray  #: the number of the parent's branch; 0 is left
    starts: np.ndarray  #: their ranges of the buffer
    sizes: np.ndarray


class SplitResult(NamedTuple):
    """Splits that have been made. The arrays are [n_nodes]."""

    #: The keys that a threshold lies between. Undefined for a category.
    highest_left: np.ndarray
    lowest_right: np.ndarray
    saw_missing: np.ndarray  #: whether the node had missing values in its split's column
    missing_left: np.ndarray  #: whether missing values go left in a prediction
    n_branches: np.ndarray  #: including those that got no entries
    levels: ListedLevels
    children: Children


class Splitter(Protocol):
    """Keeps open nodes, finds their candidates, and moves their entries to their children.

    A node is first described and then pushed. If it is open, `search` later returns it, and the
    grower then either discards it or has it split.
    """

    def describe(self, nodes: np.ndarray) -> NodeSummary:
        """Sum new nodes, and fill in their quantisation and the fields that scores need."""

    def push(self, nodes: np.ndarray, summary: NodeSummary, is_open: np.ndarray) -> None:
        """Take the roots, or all children of the latest `split`, and keep the open ones."""

    def adopt(self, nodes: np.ndarray, totals: np.ndarray) -> None:
        """Take open nodes that another splitter has described."""

    def has_open_nodes(self) -> bool: ...

    def search(self, is_wanted: NodeFilter | None) -> tuple[np.ndarray, np.ndarray]:
        """Remove a batch of open nodes, and return them with their candidates.

        Nodes that fail `is_wanted` are dropped, so the batch may be empty.
        """

    def discard(self, nodes: np.ndarray) -> None:
        """Free what is held for nodes of the batch that stay leaves."""

    def split(self, nodes: np.ndarray, candidates: np.ndarray) -> SplitResult:
        """Move the entries of the batch's other nodes, so that each child's are adjacent."""
