"""The arrays that a walk records nodes in, and the way from those to `Subtrees`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gputree.backends.criterion import Objective
from gputree.backends.numba.annotations import Bools, Float64s, Int64s, Records
from gputree.backends.records import BinarySplits, NodeStatistics, Subtrees

#: The fields of `NodeStatistics` but `value`, whose length varies between fits.
STATISTICS = np.dtype([("size", "i8"), ("weight", "f8"), ("impurity", "f8")])

#: The fields of `BinarySplits`.
BINARY_SPLIT = np.dtype(
    [
        ("n_left_nodes", "i8"),
        ("n_nodes", "i8"),
        ("column", "i8"),
        ("highest_left", "i8"),
        ("lowest_right", "i8"),
        ("decrease", "f8"),
        ("n_listed", "i8"),
        ("saw_missing", "?"),
        ("missing_left", "?"),
    ],
    align=True,
)

#: How much a walk has recorded.
COUNTS = np.dtype([("n_splits", "i8"), ("n_leaves", "i8"), ("n_levels", "i8")])

#: Where one subtree has been recorded: in which walk's output, and from and to which counts.
PLACE = np.dtype([("walk", "i8"), ("start", COUNTS), ("stop", COUNTS)])


class Output(NamedTuple):
    """One walk's subtrees, end to end. Its COUNTS say how much of each array is filled."""

    is_split: Bools
    splits: Records
    split_statistics: Records
    split_values: Float64s
    leaf_statistics: Records
    leaf_values: Float64s
    levels: Int64s

    @classmethod
    def empty(cls, n_leaves: int, n_levels: int, n_values: int) -> "Output":
        """Return room for this many leaves, and as many splits."""
        return cls(
            is_split=np.empty(2 * n_leaves, bool),
            splits=np.empty(n_leaves, BINARY_SPLIT),
            split_statistics=np.empty(n_leaves, STATISTICS),
            split_values=np.empty((n_leaves, n_values)),
            leaf_statistics=np.empty(n_leaves, STATISTICS),
            leaf_values=np.empty((n_leaves, n_values)),
            levels=np.empty(n_levels, np.int64),
        )

    def between(self, start: tuple[int, int, int], stop: tuple[int, int, int]) -> "Output":
        """Return views of what was recorded between two COUNTS."""
        splits, leaves, levels = map(slice, start, stop)
        nodes = slice(splits.start + leaves.start, splits.stop + leaves.stop)
        return Output(
            is_split=self.is_split[nodes],
            splits=self.splits[splits],
            split_statistics=self.split_statistics[splits],
            split_values=self.split_values[splits],
            leaf_statistics=self.leaf_statistics[leaves],
            leaf_values=self.leaf_values[leaves],
            levels=self.levels[levels],
        )


def join_outputs(outputs: Sequence[Output], places: np.ndarray, objective: Objective) -> Subtrees:
    """Return the subtrees that have these PLACE records, in that order."""
    parts = [outputs[walk].between(start, stop) for walk, start, stop in places.tolist()]

    def join_statistics(records: list[np.ndarray], values: list[np.ndarray]) -> NodeStatistics:
        size, weight, impurity = _join_fields(records, ("size", "weight", "impurity"))
        value = np.concatenate(values).reshape(-1, objective.n_outputs, objective.n_terms)
        return NodeStatistics(size, weight, impurity, value)

    return Subtrees(
        n_splits=places["stop"]["n_splits"] - places["start"]["n_splits"],
        is_split=np.concatenate([part.is_split for part in parts]),
        splits=BinarySplits(*_join_fields([part.splits for part in parts], BinarySplits._fields)),
        at_splits=join_statistics(
            [part.split_statistics for part in parts], [part.split_values for part in parts]
        ),
        at_leaves=join_statistics(
            [part.leaf_statistics for part in parts], [part.leaf_values for part in parts]
        ),
        levels=np.concatenate([part.levels for part in parts]),
    )


def _join_fields(parts: list[np.ndarray], names: Sequence[str]) -> list[np.ndarray]:
    return [np.concatenate([part[name] for part in parts]) for name in names]
