"""What a rule list has learned: one frozen value, which prediction and every export read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gputree.backends.keys import read_keys
from gputree.backends.ranges import slices
from gputree.backends.records import Table
from gputree.estimators.rule_list.conditions import Condition, meets
from gputree.table.schema import Schema

#: The conditions of one rule, all of which a row must meet.
Premise = tuple[Condition, ...]

#: The keys of so many rows stay in the cache while the rules are tried.
_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class FittedRules:
    """An ordered list of rules. Arrays over rules have one more element, for the default."""

    premises: Sequence[Premise]
    #: [n_rules + 1, n_classes]: the sample weight of the rows that each rule decided
    class_weights: np.ndarray
    n_rows: np.ndarray  #: [n_rules + 1]: their number
    schema: Schema  #: `with_missing_levels`
    feature_names: list[str] | None
    classes: np.ndarray
    class_factors: np.ndarray | None  #: [n_classes] from the tree's `class_weight`

    @property
    def names(self) -> list[str]:
        """The columns' names: `feature_names`, or else x0, x1 and so on."""
        return self.feature_names or [f"x{column}" for column in range(len(self.schema.columns))]

    @cached_property
    def probabilities(self) -> np.ndarray:
        """[n_rules + 1, n_classes]. Like the tree's, they are weighted by `class_weight` too."""
        weights = self.class_weights
        if self.class_factors is not None:
            weights = weights * self.class_factors
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def labels(self) -> np.ndarray:
        """[n_rules + 1]: the index of the class that each rule predicts."""
        return self.probabilities.argmax(axis=1)

    @cached_property
    def coverage(self) -> np.ndarray:
        """[n_rules + 1]: the share of all rows that each rule decided."""
        return self.class_weights.sum(axis=1) / self.class_weights.sum()

    @cached_property
    def precision(self) -> np.ndarray:
        """[n_rules + 1]: the share of those that have the rule's class."""
        right = self.class_weights[np.arange(len(self.labels)), self.labels]
        return right / self.class_weights.sum(axis=1)

    @cached_property
    def lift(self) -> np.ndarray:
        """[n_rules + 1]: the precision over that class's share of all rows."""
        class_shares = self.class_weights.sum(axis=0) / self.class_weights.sum()
        return self.precision / class_shares[self.labels]


def first_rules(premises: Sequence[Premise], schema: Schema, table: Table) -> np.ndarray:
    """Return the first premise that each row of a host table meets, or `len(premises)`."""
    first = np.full(len(table.values), len(premises))
    for span in slices(len(first), _ROWS_AT_ONCE):
        for index, premise in enumerate(premises):
            rows = span.start + np.flatnonzero(first[span] == len(premises))
            for condition in premise:
                column = condition.column
                keys = read_keys(table, rows, np.full(len(rows), column))
                rows = rows[meets(condition, schema.columns[column], keys, table.kinds[column])]
            first[rows] = index
    return first
