"""A tree as the file holds it, and back.

The file has no links between nodes: only each node's number of branches, in depth-first order. So
it cannot describe a cycle, and the links that kernels follow are always made here.
"""

from typing import Any, NamedTuple

import numpy as np

from gputree.backends.ranges import offsets, ranges
from gputree.export.saved.values import Reader, Writer, field, parse_dtype, require, shape_of
from gputree.grow.tree_builder import MAX_NODES
from gputree.table.schema import Schema
from gputree.tree.tree import AT_LEAVES, LEAF, Missing, Tree


class _TreeArray(NamedTuple):
    """An array of `Tree`."""

    attribute: str
    dtype: type


#: By their names in the file, the arrays that it holds for every node,
_AT_NODES = {
    "rows": _TreeArray("n_node_samples", np.int64),
    "weight": _TreeArray("weighted_n_node_samples", np.float64),
    "impurity": _TreeArray("impurity", np.float64),
}
#: and those that it holds only for the splits.
_AT_SPLITS = {
    "column": _TreeArray("feature", np.int64),
    "threshold": _TreeArray("threshold", np.float64),
    "residual": _TreeArray("threshold_residual", np.float64),
    "margin": _TreeArray("margin", np.float64),
    "missing_left": _TreeArray("missing_go_to_left", np.uint8),
    "saw_missing": _TreeArray("saw_missing", np.bool_),
    "decrease": _TreeArray("decrease", np.float64),
    "n_levels": _TreeArray("n_listed", np.int64),
}
#: The kinds of dtype in which the file may hold each of a tree's types.
_FILE_KINDS: dict[type, str] = {np.float64: "f", np.int64: "iu", np.uint8: "b", np.bool_: "b"}
#: Half the gap between the float64s below 2**64.
_MAX_RESIDUAL = 2.0**11
#: The share by which rounding may part a split's weight from that of its branches.
_WEIGHT_TOLERANCE = 1e-3


def write_tree(writer: Writer, tree: Tree) -> dict[str, Any]:
    """Return the tree's record, with each array of integers in the narrowest type."""
    splits = np.flatnonzero(tree.is_split)
    arrays: dict[str, np.ndarray] = {}
    arrays["branches"] = np.bincount(tree.parent[1:], minlength=tree.node_count)
    for name, (attribute, _) in _AT_NODES.items():
        arrays[name] = getattr(tree, attribute)
    arrays["value"] = tree.value
    for name, (attribute, _) in _AT_SPLITS.items():
        arrays[name] = getattr(tree, attribute)[splits]
    arrays["missing_left"] = arrays["missing_left"] > 0
    arrays["levels"] = tree.levels
    return {name: writer.tree_array(_narrowed(array)) for name, array in arrays.items()}


def _narrowed(array: np.ndarray) -> np.ndarray:
    """No integer that is written is negative."""
    if array.dtype.kind != "i":
        return array
    return array.astype(np.min_scalar_type(array.max(initial=0)))


def read_tree(
    reader: Reader, record: Any, schema: Schema, missing: Missing, value_shape: tuple[int, ...]
) -> Tree:
    """Check a tree's record, and return the tree with its links. `value_shape` is one node's."""

    def read(name: str, dtype: type, *shape: int) -> np.ndarray:
        array = reader.tree_array(_checked(record, name, dtype, shape))
        array = array.astype(dtype, copy=False)
        require(dtype is np.float64 or (array >= 0).all(), f"{name!r} holds a number out of range")
        return array

    # The arrays over nodes vouch for each other's length, before any is unpacked.
    node_shape = shape_of(field(record, "branches", dict))
    require(len(node_shape) == 1, "'branches' has the wrong shape")
    for name, (_, dtype) in _AT_NODES.items():
        _checked(record, name, dtype, node_shape)
    _checked(record, "value", np.float64, node_shape + value_shape)

    branches = read("branches", np.int64, *node_shape)
    children, subtree_end = _links(branches)
    n_nodes = len(branches)
    splits = np.flatnonzero(branches)

    arrays = {}
    for name, (attribute, dtype) in _AT_NODES.items():
        arrays[attribute] = read(name, dtype, n_nodes)
    for name, (attribute, dtype) in _AT_SPLITS.items():
        arrays[attribute] = np.full(n_nodes, AT_LEAVES[attribute], dtype)
        arrays[attribute][splits] = read(name, dtype, len(splits))

    left = np.full(n_nodes, LEAF)
    left[splits] = splits + 1
    last_branch = offsets(branches) + branches - 1
    right = np.full(n_nodes, LEAF)
    right[splits] = children[last_branch[splits]]

    n_listed = arrays["n_listed"]
    require(n_listed.max() <= schema.n_levels.max(), "a split does not suit its column")
    adds_up = shape_of(field(record, "levels", dict)) == (n_listed.sum(),)
    require(adds_up, "'n_levels' does not add up to 'levels'")
    levels = read("levels", np.int64, n_listed.sum())
    if missing == Missing.ONE_SIDE:  # The listed levels go the other way than missing values.
        expected_branches = np.full(len(splits), 2)
        level_children = np.repeat(np.where(arrays["missing_go_to_left"], right, left), n_listed)
    else:  # Each listed level has a branch.
        expected_branches = np.where(n_listed, n_listed, 2)[splits]
        level_children = children[np.repeat(n_listed > 0, branches)]
    has_branches = (branches[splits] == expected_branches).all()
    require(has_branches, "a split has the wrong number of branches")

    tree = Tree(
        n_features=len(schema.columns),
        missing=missing,
        children_left=left,
        children_right=right,
        subtree_end=subtree_end,
        value=read("value", np.float64, n_nodes, *value_shape),
        levels=levels,
        level_children=level_children,
        **arrays,
    )
    _check_columns_and_levels(tree, schema, splits)
    _check_numbers(tree, splits)
    return tree


def _checked(record: Any, name: str, dtype: type, shape: tuple[int, ...]) -> dict[str, Any]:
    """Return the record of one of a tree's arrays, which must state this type and shape."""
    array = field(record, name, dict)
    kind = parse_dtype(field(array, "dtype", str)).kind
    require(kind in _FILE_KINDS[dtype], f"{name!r} has the wrong type")
    require(shape_of(array) == shape, f"{name!r} has the wrong shape")
    return array


def _links(branches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the children of all nodes [n_nodes - 1], parent by parent, and each subtree's end.

    This needs no loop over nodes. Count the branches that are open, which is to say still without
    a node, on coming to each node. A branch is taken up by the first later node at which that count
    is back to what it was with this branch on top. A subtree ends where the count first falls below
    what it was at the subtree's root.
    """
    n_nodes = len(branches)
    require(0 < n_nodes <= MAX_NODES, f"a tree must have from 1 to {MAX_NODES:,} nodes")
    require((branches < n_nodes).all(), "a node has more branches than its tree has nodes")
    n_open = np.concatenate([[1], 1 + np.cumsum(branches - 1)])  # The last is after all nodes.
    require(n_open[-1] == 0 and n_open[:-1].min() > 0, "the branches do not make one tree")

    # Each key joins a count and a position, so that they sort by count and then by position.
    n_positions = n_nodes + 1
    keys = np.sort(n_open * n_positions + np.arange(n_positions))

    def first_after(nodes: np.ndarray, count: np.ndarray) -> np.ndarray:
        return keys[keys.searchsorted(count * n_positions + nodes, "right")] % n_positions

    nodes = np.arange(n_nodes)
    parents = np.repeat(nodes, branches)
    n_earlier_siblings = ranges(np.zeros_like(branches), branches)
    children = first_after(parents, n_open[parents + 1] - n_earlier_siblings)
    subtree_end = first_after(nodes, n_open[:-1] - 1)
    return children, subtree_end


def _check_columns_and_levels(tree: Tree, schema: Schema, splits: np.ndarray) -> None:
    columns = tree.feature[splits]
    require((columns < tree.n_features).all(), "a split names a column that does not exist")

    # CART lists some of a category's levels, and a multiway tree all of them.
    n_levels = schema.n_levels[columns]
    n_listed = tree.n_listed[splits]
    fewest = np.minimum(n_levels, 1) if tree.missing == Missing.ONE_SIDE else n_levels
    suits_column = (fewest <= n_listed) & (n_listed <= n_levels)
    require(suits_column.all(), "a split does not suit its column")

    exists = tree.levels < np.repeat(n_levels, n_listed)
    require(exists.all(), "a split names a level that does not exist")
    rises = np.diff(tree.levels) > 0
    starts_next_split = np.diff(np.repeat(splits, n_listed)) > 0
    require((rises | starts_next_split).all(), "a split's levels are not in order")


def _check_numbers(tree: Tree, splits: np.ndarray) -> None:
    is_possible = (
        ~np.isnan(tree.threshold)
        & (np.abs(tree.threshold_residual) <= _MAX_RESIDUAL)
        & (tree.margin >= 0)
        & np.isfinite(tree.margin)
    )
    require(is_possible.all(), "a threshold is impossible")

    weights = tree.weighted_n_node_samples
    require((weights >= 0).all(), "a weight is impossible")
    if tree.missing == Missing.SHARED:  # Rows are divided in these proportions.
        of_branches = tree.over_children(weights)[splits]
        adds_up = np.allclose(of_branches, weights[splits], rtol=_WEIGHT_TOLERANCE, atol=0)
        require(adds_up and weights[splits].all(), "a split's weight is not that of its branches")
    require(np.isfinite(tree.value).all(), "a node's value is not a finite number")
