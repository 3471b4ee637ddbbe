"""Whole subtrees of CART: the rules that a back end grows them by, and what it hands back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

#: What the nodes of one tree are measured against. A NODE's `tree` is an index into these.
ROOT = np.dtype(
    [
        ("weight", "f8"),  # Of its entries, before quantising.
        ("target_scale", "f8"),  # As in its NODE.
        ("loss_scale", "f8"),  # The criterion's, of its NODE.
        ("tree_loss", "f8"),  # As in its NODE, or 1 if that is 0.
        ("unit", "f8"),  # The sample weight that an entry's weight of 1 stands for.
        ("min_weight", "f8"),  # That a leaf must have, before quantising.
        ("min_gain", "f8"),  # That a split must have, in the unit of `tree_loss`.
    ]
)


class LevelCharge(NamedTuple):
    """What a subset is charged for its column's levels. `grow/level_charge.py` has the formula."""

    is_charged: np.ndarray  #: [n_cols] bool
    tree_factors: np.ndarray  #: [n_trees] float64: by which each tree's unequal weights add noise
    least_gain: float  #: the criterion's `least_noise_gain`


class GrowthRules(NamedTuple):
    """The learning parameters that `Objective` and `Bins` do not hold, and how to search."""

    roots: np.ndarray  #: [n_trees] ROOT
    n_levels: np.ndarray  #: [n_cols] int64: of each category; 0 for a numeric column
    level_charge: LevelCharge
    max_depth: int
    min_size: int  #: a node with fewer entries stays a leaf
    max_columns: int  #: drawn for each node
    random_cuts: bool  #: whether each numeric column offers one cut, drawn at random
    #: Whether these are a booster's whole trees. Only then may the next two set any limit.
    is_boosted: bool
    max_leaves: int  #: of best-first growth, or 0 for no limit
    #: [n_cols, n_words] int64: a bit for each group that has the column. Without groups it has no
    #: words. See `grow/interactions.py`.
    column_groups: np.ndarray
    # These change no tree.
    small_node: int  #: nodes of up to this many entries skip histograms
    sums_drawn_columns: bool  #: whether histograms have only the drawn columns, and not all


class NodeStatistics(NamedTuple):
    """What `Tree` reports of some nodes."""

    size: np.ndarray  #: [n] int64
    weight: np.ndarray  #: [n] float64: the sum of sample weights
    impurity: np.ndarray  #: [n] float64
    value: np.ndarray  #: [n, n_outputs, n_classes or 1] float64


class BinarySplits(NamedTuple):
    """Splits in depth-first order. Each field is [n_splits]."""

    n_left_nodes: np.ndarray  #: int64: in the left child's subtree
    n_nodes: np.ndarray  #: int64: in the split's own subtree, with itself
    column: np.ndarray  #: int64
    #: int64: the keys that a threshold lies between. Undefined for a category.
    highest_left: np.ndarray
    lowest_right: np.ndarray
    decrease: np.ndarray  #: float64: the share of the root's impurity that the split removes
    saw_missing: np.ndarray  #: bool: whether the node had missing values in its column
    missing_left: np.ndarray  #: bool: whether missing values go left in a prediction
    n_listed: np.ndarray  #: int64: how many of `Subtrees.levels` are this split's


class Subtrees(NamedTuple):
    """Subtrees end to end, each in depth-first order from its own root, on the host.

    Splits and leaves are kept apart, as in a `PackedTree`. A subtree has one more leaf than splits.
    """

    n_splits: np.ndarray  #: [n_subtrees] int64
    is_split: np.ndarray  #: [n_nodes] bool
    splits: BinarySplits
    at_splits: NodeStatistics
    at_leaves: NodeStatistics
    #: int64: split after split, the sorted levels that go the other way than missing values.
    levels: np.ndarray


def join_subtrees(parts: Sequence[Subtrees]) -> Subtrees:
    """Lay several results end to end."""
    return parts[0] if len(parts) == 1 else _join_fields(parts)


def _join_fields(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return parts[0]._make(map(_join_fields, zip(*parts, strict=True)))
