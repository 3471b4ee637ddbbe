"""Fitted trees, in the form in which back ends send rows down them."""

from typing import NamedTuple

import numpy as np

#: A node of a fitted tree, for one type of input. A row stops at a node that leads to itself.
ROUTE = np.dtype(
    [
        ("key", "i8"),  # Keys up to this go left.
        ("column", "i4"),
        ("left", "i4"),
        ("right", "i4"),
        ("missing", "i4"),  # The child for missing values.
        # A split of a category has a range of `Routes.levels`, and ignores `key`. A level that is
        # not listed there goes as missing values do.
        ("first_level", "i4"),
        ("n_levels", "i4"),
    ]
)


class Routes(NamedTuple):
    """A tree's nodes, with the levels that its splits of categories list."""

    nodes: np.ndarray  #: [n_nodes] ROUTE
    levels: np.ndarray  #: int64, sorted within each node's range
    children: np.ndarray  #: int64: where each of `levels` goes


class FlatForest(NamedTuple):
    """The splits of all trees of a forest. A link below 0 is the bitwise complement of a leaf."""

    routes: Routes
    roots: np.ndarray  #: [n_trees] int64 links
    values: np.ndarray  #: [n_leaves, width] float64


class Starts(NamedTuple):
    """Rows to be sent down a tree from other nodes than the root."""

    rows: np.ndarray  #: int64
    nodes: np.ndarray  #: int64


#: A node of a tree, with the branch that leads to it. A root counts as a branch that all rows take.
SHAP_NODE = np.dtype(
    [
        ("share", "f8"),  # Of its parent's training weight.
        ("column_share", "f8"),  # The product of the shares, on its path, of its branch's column.
        ("parent", "i4"),
        ("earlier", "i4"),  # The nearest ancestor whose branch has the same column, else the root.
        ("depth", "i4"),
        ("column", "i4"),  # That its parent splits.
        (
            "link",
            "i4",
        ),  # A split's place in `routes`, or the bitwise complement of a leaf's number.
        ("taken_by", "i4"),  # What its parent's route gives for the rows that take this branch,
        ("shared_by", "i4"),  # and for those that C4.5 shares among all branches; else -1.
        ("finish", "i4"),  # Its place in the order in which each node follows its descendants.
    ]
)


class ShapForest(NamedTuple):
    """Trees as `Backend.shap` reads them, with the quadrature rule that is exact for them."""

    nodes: np.ndarray  #: [n_nodes] SHAP_NODE, tree after tree, each depth first
    routes: Routes  #: of the splits. Their children are only ever compared with a node's fields.
    values: np.ndarray  #: [n_leaves, width] float64
    points: np.ndarray  #: [n_points] float64, between 0 and 1
    weights: np.ndarray  #: [n_points] float64
    n_depths: int  #: one more than the greatest depth
