"""Splits the current node by its best candidate, as `grow/partition.py` does."""

from typing import NamedTuple

import numpy as np

from gputree.backends.keys import MISSING_KEY
from gputree.backends.numba.annotations import Bools, Cut, Int64s, Record, Records, Sides, Split
from gputree.backends.numba.compiler import inline, unsigned
from gputree.backends.numba.entries import Entries
from gputree.backends.numba.linking import LinkedCall, Linker, run
from gputree.backends.numba.subtrees.calls import StageCalls
from gputree.backends.numba.subtrees.current import Current
from gputree.backends.numba.subtrees.subsets import LevelSides
from gputree.backends.records import (
    SIDES,
    SPLIT,
    SUBSET_BY_CODE,
    SUBSET_BY_VALUE,
    THRESHOLD,
    GrowthRules,
)
from gputree.backends.records.table import MAX_KEY, MIN_KEY


class Partitioner(NamedTuple):
    """Moves the current node's entries."""

    partition: LinkedCall
    splits: Records  #: [1] SPLIT
    left_levels: Int64s
    sides: Records  #: [1] SIDES

    level_sides: LevelSides
    split_kinds: Int64s  #: [n_cols]: the kind of SPLIT that each column takes
    keeps_bin_edges: Bools  #: [n_cols]: whether `max_bins` has merged any of its values
    random_cuts: bool

    @classmethod
    def new(
        cls,
        linker: Linker,
        calls: StageCalls,
        entries: Entries,
        rules: GrowthRules,
        current: Current,
        level_sides: LevelSides,
    ) -> "Partitioner":
        bins = entries.bins
        splits = np.zeros(1, SPLIT)
        left_levels = np.empty_like(level_sides.keys)
        sides = np.zeros(1, SIDES)
        has_level_codes = (rules.n_levels < bins.edges.shape[1]) & (entries.codes.stride > 0)
        subset_kinds = np.where(has_level_codes, SUBSET_BY_CODE, SUBSET_BY_VALUE)
        return cls(
            partition=linker.link(
                calls.partition(entries, splits, left_levels, current.pieces, sides)
            ),
            splits=splits,
            left_levels=left_levels,
            sides=sides,
            level_sides=level_sides,
            split_kinds=np.where(rules.n_levels > 0, subset_kinds, THRESHOLD),
            keeps_bin_edges=np.zeros(len(rules.n_levels), bool) if bins.exact else bins.coarse,
            random_cuts=rules.random_cuts,
        )


@inline
def list_levels(level_sides: LevelSides, goes_left: bool, keys: Int64s) -> int:
    """Put the levels of one side in `keys`, and return their number."""
    n_listed = 0
    for line in range(level_sides.n_levels[0]):
        if level_sides.goes_left[line] == goes_left:
            keys[unsigned(n_listed)] = level_sides.keys[line]
            n_listed += 1
    return n_listed


@inline
def _keeps_place(partitioner: Partitioner, split: Split, sides: Sides, lowest_right: int) -> bool:
    """Say whether a threshold stays at its key, and is not put midway between the nearest two."""
    if partitioner.keeps_bin_edges[split.column] and lowest_right < MAX_KEY:
        return True
    n_missing_right = 0 if split.missing_left else sides.n_missing
    return partitioner.random_cuts and sides.n_right > n_missing_right


@inline
def split_node(partitioner: Partitioner, cut: Cut, record: Record, listed_levels: Int64s) -> int:
    """Move the entries, and return how many go left.

    `record` gets the fields of `BinarySplits` that say where rows go, and `listed_levels` starts
    with its `n_listed` levels.
    """
    split = partitioner.splits[0]
    split.kind = partitioner.split_kinds[cut.column]
    split.column = cut.column
    if split.kind == THRESHOLD:
        split.missing_left = cut.missing_left
        split.key = cut.key
        split.first_code = cut.first_code
        split.last_code = cut.last_code
    else:
        split.n_levels = list_levels(partitioner.level_sides, True, partitioner.left_levels)
        split.missing_left = partitioner.left_levels[split.n_levels - 1] == MISSING_KEY

    sides = partitioner.sides[0]
    sides.n_missing = 0
    sides.highest_left = MIN_KEY
    sides.lowest_right = MAX_KEY
    run(partitioner.partition)

    record.column = cut.column
    record.saw_missing = sides.n_missing > 0
    left_is_larger = sides.n_left > sides.n_right
    record.missing_left = split.missing_left > 0 if record.saw_missing else left_is_larger
    record.highest_left = max(cut.highest_left, sides.highest_left)
    record.lowest_right = min(cut.lowest_right, sides.lowest_right)
    record.n_listed = 0
    if split.kind != THRESHOLD:
        other_side = not record.missing_left
        record.n_listed = list_levels(partitioner.level_sides, other_side, listed_levels)
    elif _keeps_place(partitioner, split, sides, record.lowest_right):
        record.highest_left = cut.key
        record.lowest_right = cut.key + 1
    return sides.n_left
