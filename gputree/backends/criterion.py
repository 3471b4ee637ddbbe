"""What a criterion declares, and the objective that applies one to a fit.

A criterion is a value. Its file in `numpy/criteria/` defines it, and files of the same name in
`numba/criteria/` and `kernels/criteria/` repeat its arithmetic. No stage names a criterion.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from gputree.backends.constants import MAX_OUTPUT_ORDERINGS
from gputree.backends.records import OUTPUT, Array, NodeSums

#: A statistic's index and what is added to it. Each is per entry, or the same for all entries.
Addend = tuple[np.ndarray | int, np.ndarray | int]

#: For a block of terms: their sums on the left of each cut, and in each cut's whole node. Both are
#: [n_terms_in_block, ...].
Terms = tuple[np.ndarray, np.ndarray]

#: A numeric target has two statistics: its one term, and one more for impurities and ceilings.
_NUMERIC_STATS = 2


#: The gain of a cut that a criterion does not allow.
FORBIDDEN = -np.inf


class NodeFields:
    """The fields of NODE, with one element for each cut. Each is copied when it is first read.

    `index` gives each cut's node. If one of several outputs is named, its own fields stand in.
    """

    def __init__(self, nodes: np.ndarray, index: np.ndarray, output: int | None = None) -> None:
        self._nodes = nodes
        self._index = index
        self._output = output

    def __getattr__(self, name: str) -> np.ndarray:
        records = self._nodes
        if self._output is not None and name in (OUTPUT.names or ()):
            records = records["outputs"][:, self._output]
        values = records[name][self._index]
        setattr(self, name, values)
        return values

    def of_output(self, output: int) -> "NodeFields":
        return NodeFields(self._nodes, self._index, output)


def are_in_order(
    node: NodeFields, directions: np.ndarray, left_value: np.ndarray, right_value: np.ndarray
) -> np.ndarray:
    """Say which cuts their columns' `directions` allow, given their sides' quantised values."""
    left = node.target_centre + left_value / node.target_scale
    right = node.target_centre + right_value / node.target_scale
    is_within = np.minimum(left, right) >= node.lowest_value
    is_within &= np.maximum(left, right) <= node.highest_value
    return (directions == 0) | (is_within & (directions * left <= directions * right))


class Impurity(NamedTuple):
    """How impure some nodes are. Each field is [n_nodes] float64."""

    mean: np.ndarray  #: as `tree_.impurity` reports it, but of quantised targets
    loss: np.ndarray  #: the same times the node's weight, in the criterion's `loss_unit`


@dataclass(frozen=True)
class Criterion(ABC):
    """An impurity that can be computed from integer sums, with what the exact search needs of it.

    A *term* is a sum that a cut's gain depends on: each class's weight, or the weighted sum of a
    numeric target. The impurity must be concave in the terms, as Gini, entropy and variance are.
    The ceilings, and the ordering of a category's levels, rely on that.

    A criterion sees one output. Where there are several, each is shown to it in turn.

    `gain` decides the tree, so the other back ends repeat its float64 operations in the same order.
    """

    #: The name of its file in each back end.
    name: ClassVar[str]

    @abstractmethod
    def addends(
        self, node: NodeFields, targets: np.ndarray, weights: np.ndarray | int
    ) -> list[Addend]:
        """Return what entries add to the criterion's statistics, as int64s.

        `targets` are classes, or quantised numbers within [-1, 1]. `weights` are quantised.
        """

    @abstractmethod
    def leaf_values(self, objective: "Objective", nodes: np.ndarray, sums: NodeSums) -> np.ndarray:
        """Return what each node predicts as a leaf, as [n_nodes, n_classes or 1]."""

    @abstractmethod
    def impurity(self, objective: "Objective", nodes: np.ndarray, sums: NodeSums) -> Impurity:
        """Return the impurity of whole nodes."""

    @abstractmethod
    def gain(
        self,
        objective: "Objective",
        node: NodeFields,
        left_weight: np.ndarray,
        terms: Iterable[Terms],
    ) -> np.ndarray:
        """Return the loss that each cut removes from its node, times `gain_scale`, or FORBIDDEN.

        `terms` come in blocks, in the order of the classes. A class that a node lacks may be left
        out, so it must add exactly nothing. A cut with an empty side may get any finite gain.
        """

    @abstractmethod
    def ceiling(
        self,
        objective: "Objective",
        node: NodeFields,
        totals: np.ndarray,
        before: np.ndarray,
        after: np.ndarray,
    ) -> np.ndarray:
        """Return at least the gain of every cut within a range of entries, such as a bin.

        `before` and `after` are the sums on the left at the range's two ends, and `totals` those of
        the node; all are [n_stats, ...]. A loose ceiling costs time, and a low one the exact tree.
        """

    def excess_gain(self, node: NodeFields, totals: np.ndarray) -> np.ndarray | float:
        """Return by how much any cut of each node may gain more than its `ceiling` says."""
        return 0.0

    def keeps_directions(
        self,
        node: NodeFields,
        directions: np.ndarray,
        left_weight: np.ndarray,
        left_term: np.ndarray,
        total: np.ndarray,
    ) -> np.ndarray:
        """Say which cuts their columns' `directions` allow, given the sums of the mean's term."""
        left_mean = left_term / np.maximum(left_weight, 1)
        right_mean = (total - left_term) / np.maximum(node.weight - left_weight, 1)
        return are_in_order(node, directions, left_mean, right_mean)

    def loss_unit(self, objective: "Objective") -> float:
        """Return what a quantised weight of 1 counts as in a loss."""
        return 1.0

    def gain_scale(self, node_weight: np.ndarray) -> np.ndarray | float:
        """Return a factor that `gain` has for a whole node, where that spares it a division."""
        return 1.0

    def loss_scale(self, nodes: np.ndarray) -> np.ndarray:
        """Quantising multiplies a node's impurity by its `target_scale`, and by this."""
        return nodes["target_scale"]

    def least_noise_gain(self, objective: "Objective") -> float:
        """Return what a meaningless level gains at least, if each entry's quantised weight is 1.

        It is needed only where that can be more than one entry's share of the loss.
        """
        return 0.0

    def check_targets(self, targets: Array) -> None:  # noqa: B027
        """Raise a ValueError if the criterion is not defined for these targets."""


def _mean_term(n_classes: int) -> int:
    return 1 if n_classes == 2 else 0


class Objective(NamedTuple):
    """A criterion as one fit applies it, which fixes the statistics that stages sum.

    Unweighted classes of one output have one count for each class, and nothing else. Otherwise each
    output has a *block* of statistics: each class's weight, or two for a numeric target. After
    those comes the weight, and last the number of entries.
    """

    criterion: Criterion
    n_classes: int  #: 0 for regression; of several outputs, the most that any has
    weighted: bool  #: whether entries have weights
    min_rows: int  #: the fewest entries that a child may have
    output_classes: tuple[int, ...] = ()  #: if there are several outputs, each one's `n_classes`
    #: [n_cols] int64: 1 where the value must rise with the column, -1 where it must fall, and else
    #: 0. It is empty if no column is monotonic.
    directions: np.ndarray = np.empty(0, np.int64)
    #: Whether nodes are measured by absolute error, for which the sums only assist.
    by_medians: bool = False

    @property
    def n_outputs(self) -> int:
        return len(self.output_classes) or 1

    @property
    def counts_only(self) -> bool:
        """Whether the statistics are plain counts of classes."""
        return self.n_classes > 0 and not self.weighted and not self.output_classes

    @property
    def n_terms(self) -> int:
        """The number of statistics that a gain reads, from the first of an output's block."""
        return self.n_classes or 1

    @property
    def block_size(self) -> int:
        return self.n_classes or _NUMERIC_STATS

    @property
    def n_stats(self) -> int:
        if self.counts_only:
            return self.n_classes
        return self.n_outputs * self.block_size + 2

    @property
    def mean_term(self) -> int:
        """The term whose share of the weight is the mean target, for two classes or fewer."""
        return _mean_term(self.n_classes)

    @property
    def order_terms(self) -> np.ndarray:
        """The statistics by whose shares a category's levels are ordered, in every node.

        There are none for one output of more than two classes, where each node chooses its own.
        """
        if not self.output_classes:
            return np.array([self.mean_term] if self.n_classes <= 2 else [], np.int64)
        stats = [
            output * self.block_size + term
            for output, n_classes in enumerate(self.output_classes)
            for term in (range(n_classes) if n_classes > 2 else [_mean_term(n_classes)])
        ]
        return np.array(stats[:MAX_OUTPUT_ORDERINGS], np.int64)

    @property
    def one_output(self) -> "Objective":
        """The objective by which the criterion measures any one output."""
        return self._replace(output_classes=(), weighted=True) if self.output_classes else self

    def output_sums(self, sums: np.ndarray, output: int) -> np.ndarray:
        """Return the statistics that `one_output` has, of `sums` [n_stats, ...]."""
        if not self.output_classes:
            return sums
        first = output * self.block_size
        return np.concatenate([sums[first : first + self.block_size], sums[-2:]])

    def loss_scale(self, nodes: np.ndarray) -> np.ndarray:
        """As the criterion's. A distance from a median has the targets' scale just once."""
        return np.ones(nodes.shape) if self.by_medians else self.criterion.loss_scale(nodes)

    @property
    def dtype(self) -> np.dtype:
        """The type of a histogram's sums."""
        return np.dtype(np.int32 if self.counts_only else np.int64)

    def rows_and_weight(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the number of entries and the quantised weight of `sums` [n_stats, ...]."""
        if self.counts_only:
            rows = sums.sum(axis=0, dtype=np.int64)
            return rows, rows
        return sums[-1], sums[-2]

    def rows(self, sums: np.ndarray) -> np.ndarray:
        return self.rows_and_weight(sums)[0]

    def weight(self, sums: np.ndarray) -> np.ndarray:
        return self.rows_and_weight(sums)[1]
