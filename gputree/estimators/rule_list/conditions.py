"""One condition of a rule, and the values that meet it.

As in SQL, a missing value meets only "is missing". A level that training did not see is a value
like any other, so it fails "in" and meets "not in".
"""

from collections.abc import Set
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from gputree.backends.keys import is_missing
from gputree.table.column import Column
from gputree.table.schema import Schema
from gputree.tree.thresholds import highest_keys


class Operator(StrEnum):
    """The values stand in files and pickles, so they never change."""

    AT_MOST = "<="
    ABOVE = ">"
    IN = "in"
    NOT_IN = "not in"
    MISSING = "is missing"
    PRESENT = "is not missing"


THRESHOLD_OPERATORS = Operator.AT_MOST, Operator.ABOVE
LEVEL_OPERATORS = Operator.IN, Operator.NOT_IN


class Condition(NamedTuple):
    """A test of one column."""

    column: int
    operator: Operator
    # Of "<=" and ">", as in `Tree`.
    threshold: float = 0.0
    residual: float = 0.0
    margin: float = 0.0
    #: Of "in" and "not in": sorted indices into the column's levels.
    levels: tuple[int, ...] = ()


def with_missing_levels(schema: Schema) -> Schema:
    """Give each category's missing values a key of their own, apart from that of new levels."""
    return Schema.of(
        [
            column if column.levels is None else replace(column, missing_level=True)
            for column in schema.columns
        ]
    )


def all_levels(column: Column) -> frozenset[int]:
    """Return the keys of a category's levels, without that of missing values."""
    assert column.levels is not None
    return frozenset(range(len(column.levels)))


def among_levels(index: int, column: Column, allowed: Set[int]) -> Condition:
    """Return the condition that allows just these of a column's levels, in its shortest form."""
    excluded = all_levels(column) - allowed
    if len(allowed) <= len(excluded):
        return Condition(index, Operator.IN, levels=tuple(sorted(allowed)))
    if not excluded:
        return Condition(index, Operator.PRESENT)
    return Condition(index, Operator.NOT_IN, levels=tuple(sorted(excluded)))


def meets(condition: Condition, column: Column, keys: np.ndarray, kind: int) -> np.ndarray:
    """Return a mask over `keys`, which come from a table of a schema `with_missing_levels`."""
    kinds = np.array([kind])
    missing = is_missing(keys, kinds) if column.levels is None else keys == len(column.levels)
    if condition.operator == Operator.MISSING:
        return missing
    if condition.operator == Operator.PRESENT:
        return ~missing
    if condition.operator in LEVEL_OPERATORS:
        # The key of a new level is above all others, and is clipped to the last place.
        is_listed = np.zeros(column.n_levels + 1, bool)
        is_listed[list(condition.levels)] = True
        is_in = is_listed[np.minimum(keys, column.n_levels)]
        return is_in if condition.operator == Operator.IN else ~is_in & ~missing

    threshold = np.array([condition.threshold])
    highest, any_key_is_below = highest_keys(threshold, np.array([condition.residual]), kinds)
    is_at_most = (keys <= highest) & any_key_is_below
    return (is_at_most if condition.operator == Operator.AT_MOST else ~is_at_most) & ~missing
