"""Orders a category's levels by their mean target, so that they can be cut like numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gputree.backends.constants import MAX_ORDERINGS
from gputree.backends.ranges import ranges
from gputree.grow.candidates import mean_term
from gputree.grow.sorting.output import Output
from gputree.grow.sorting.sorted_columns import SortedColumns

#: A candidate for a split of a category: a prefix of the node's levels in one ordering.
RANKED_SUBSET = np.dtype(
    [
        ("score", "i8"),
        ("column", "i8"),
        ("ordering", "i8"),  # An index into `list_orderings`.
        ("last_rank", "i8"),  # The levels with ranks up to this go left.
    ]
)

#: These orderings are not chosen for each node, as the stages' are, so twice as many are tried.
_MAX_ORDERINGS = 2 * MAX_ORDERINGS


class Ordering(NamedTuple):
    """An order of levels: by one term's share of their weight, in one output."""

    output: int
    term: int


def list_orderings(output_classes: Sequence[int]) -> list[Ordering]:
    """Return the orderings to try, for outputs with these numbers of classes."""
    orderings = []
    for output, n_classes in enumerate(output_classes):
        terms = range(n_classes) if n_classes > 2 else [mean_term(n_classes)]
        orderings += [Ordering(output, term) for term in terms]
    return orderings[:_MAX_ORDERINGS]


class RankedLevels(NamedTuple):
    """The levels of sorted columns, by pair and then key. The arrays are [n_levels]."""

    sorted_columns: SortedColumns
    first_items: np.ndarray
    ranks: np.ndarray  #: within their pair. Equal shares keep the order of keys.
    order: np.ndarray  #: the levels by pair and then rank

    @classmethod
    def of(cls, sorted_columns: SortedColumns, output: Output, term: int) -> "RankedLevels":
        first_items = np.union1d(sorted_columns.starts, sorted_columns.before_changes + 1)
        entries = sorted_columns.entries
        term_sums = np.add.reduceat(output.term_amounts(term)[entries], first_items)
        weights = np.add.reduceat(output.weights[entries], first_items)
        pairs = sorted_columns.pair_of[first_items]
        order = np.lexsort((term_sums / weights, pairs))
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.arange(len(order)) - pairs.searchsorted(pairs)
        return cls(sorted_columns, first_items, ranks, order)

    @property
    def nodes(self) -> np.ndarray:
        return self.sorted_columns.nodes[self.sorted_columns.pair_of[self.first_items]]

    @property
    def keys(self) -> np.ndarray:
        return self.sorted_columns.keys[self.first_items]

    def sorted_by_rank(self) -> SortedColumns:
        """Return the same items in the order of their levels' ranks, which become their keys."""
        sizes = np.diff(self.first_items, append=len(self.sorted_columns.keys))
        items = ranges(self.first_items[self.order], sizes[self.order])
        return self.sorted_columns.reordered(items, keys=np.repeat(self.ranks, sizes))
