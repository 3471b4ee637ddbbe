"""A forest's trees in less than half of their memory, and their splits joined for `vote`."""

import copy
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from gputree.backends.ranges import offsets
from gputree.backends.records import ROUTE, FlatForest, Routes
from gputree.tree.tree import AT_LEAVES, LINKS, Tree, fill_routes

#: A narrower type is first tried on this many values, which rules most out at once.
_PROBE = 8
#: In a tree of fewer nodes, such as a booster's, the arrays' headers take most of the memory.
_LEAST_NARROWED = 64
#: The fields of `Tree` that do not have an element for each node.
_WHOLE_FIELDS = "n_features", "missing", "levels", "level_children"

_Parts = tuple[str, np.ndarray, np.ndarray]


def _survives(values: np.ndarray, dtype: type) -> bool:
    """Return whether float64s keep their bits through `dtype`."""
    with np.errstate(all="ignore"):
        round_trip = values.astype(dtype).astype(np.float64)
    return bool((round_trip.view(np.int64) == values.view(np.int64)).all())


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Copy the same bits to a smaller type if there is one, or one element if all are equal."""
    if len(values) <= 1 or values.itemsize < 8:
        return values.copy()
    bits = values.view(np.int64)
    lowest = bits.min()
    highest = bits.max()
    if lowest == highest:
        return values[:1].copy()
    if values.dtype.kind == "i":
        return values.astype(np.min_scalar_type(min(lowest, -highest - 1)))
    for dtype in (np.uint8, np.float32):
        if _survives(values[:_PROBE], dtype) and _survives(values, dtype):
            return values.astype(dtype)
    return values.copy()


class PackedTree:
    """A binary tree whose arrays are each narrowed in two parts: at the splits and at the leaves.

    Links are kept as distances from their own node, which are small, and often all the same.
    """

    def __init__(
        self, is_split: np.ndarray, whole: dict[str, Any], parts: dict[str, _Parts]
    ) -> None:
        self.is_split = is_split
        self.n_splits = len(is_split) // 2
        #: The fields of `Tree` that do not have an element for each node.
        self.whole = whole
        #: For each of the others: its dtype, its values at the splits, and those at the leaves.
        self.parts = parts

    @classmethod
    def of(cls, tree: Tree) -> "PackedTree":
        """Pack a tree, and narrow it unless that would take longer than it is worth."""
        splits = np.flatnonzero(tree.is_split)
        leaves = np.flatnonzero(~tree.is_split)
        whole = {}
        at_splits = {}
        at_leaves = {}
        for field in fields(tree):
            name = field.name
            values = getattr(tree, name)
            if name in _WHOLE_FIELDS:
                whole[name] = values
                continue

            same_at_all_leaves = name in AT_LEAVES
            at_splits[name] = values.take(splits, axis=0)
            at_leaves[name] = values.take(leaves[:1] if same_at_all_leaves else leaves, axis=0)
            if name in LINKS:
                at_splits[name] -= splits
                if not same_at_all_leaves:
                    at_leaves[name] -= leaves
        packed = cls.of_parts(tree.is_split, whole, at_splits, at_leaves)
        return packed.narrowed() if tree.node_count >= _LEAST_NARROWED else packed

    @classmethod
    def of_parts(
        cls,
        is_split: np.ndarray,
        whole: dict[str, Any],
        at_splits: dict[str, np.ndarray],
        at_leaves: dict[str, np.ndarray],
    ) -> "PackedTree":
        """Hold the arrays of `Tree`, by name, as they are. One element may stand for all leaves."""
        parts = {
            name: (values.dtype.str, values, at_leaves[name]) for name, values in at_splits.items()
        }
        return cls(is_split, whole, parts)

    def narrowed(self) -> "PackedTree":
        """Return a copy in the smallest types. It keeps no other tree's arrays alive."""
        parts = {
            name: (dtype, _narrowed(at_splits), _narrowed(at_leaves))
            for name, (dtype, at_splits, at_leaves) in self.parts.items()
        }
        whole = {name: copy.copy(value) for name, value in self.whole.items()}
        return PackedTree(self.is_split.copy(), whole, parts)

    def at_splits(self, name: str) -> np.ndarray:
        """Return an array's values at the splits. Links stay distances."""
        dtype, values, _ = self.parts[name]
        return np.broadcast_to(values.astype(dtype), (self.n_splits, *values.shape[1:]))

    def leaf_values(self) -> np.ndarray:
        """Return `value` at the leaves, flat for each. It has one row if all are the same."""
        _, _, at_leaves = self.parts["value"]
        return at_leaves.reshape(len(at_leaves), -1)

    def unpacked(self) -> Tree:
        """Return the tree that was packed, to the bit."""
        splits = np.flatnonzero(self.is_split)
        leaves = np.flatnonzero(~self.is_split)
        arrays: dict[str, Any] = {}
        for name, (dtype, at_splits, at_leaves) in self.parts.items():
            values = np.empty((len(self.is_split), *at_leaves.shape[1:]), dtype)
            values[splits] = at_splits
            values[leaves] = at_leaves
            if name in LINKS:
                values[splits] += splits
                if name not in AT_LEAVES:
                    values[leaves] += leaves
            arrays[name] = values
        return Tree(**self.whole, **arrays)


def as_tree(tree: Tree | PackedTree) -> Tree:
    return tree.unpacked() if isinstance(tree, PackedTree) else tree


def as_packed(tree: Tree | PackedTree) -> PackedTree:
    """Return the tree in the smallest form, to be kept."""
    return tree.narrowed() if isinstance(tree, PackedTree) else PackedTree.of(tree)


def _links(tree: PackedTree, first_split: int, first_leaf: int) -> np.ndarray:
    """Return each node's link in a flat forest: a split's number, or a leaf's complement."""
    splits_so_far = np.cumsum(tree.is_split)
    leaves_before = np.arange(len(tree.is_split)) - splits_so_far
    return np.where(tree.is_split, first_split + splits_so_far - 1, ~(first_leaf + leaves_before))


def _fill_tree_routes(
    routes: np.ndarray, tree: PackedTree, links: np.ndarray, first_level: int, kinds: np.ndarray
) -> None:
    """Write the ROUTE of each of a tree's splits."""
    splits = np.flatnonzero(tree.is_split)
    left = links[splits + 1]
    right = links[splits + tree.at_splits("children_right")]
    threshold = tree.at_splits("threshold")
    residual = tree.at_splits("threshold_residual")
    fill_routes(routes, tree.at_splits("feature"), threshold, residual, left, right, kinds)
    routes["missing"] = np.where(tree.at_splits("missing_go_to_left"), left, right)
    n_listed = tree.at_splits("n_listed")
    routes["first_level"] = first_level + offsets(n_listed)
    routes["n_levels"] = n_listed


def flatten_forest(trees: Sequence[PackedTree], kinds: np.ndarray) -> FlatForest:
    """Number all splits, and all leaves, tree after tree, for columns of these kinds."""
    n_splits = sum(tree.n_splits for tree in trees)
    routes = np.empty(n_splits, ROUTE)
    roots = np.empty(len(trees), np.int64)
    values = np.empty((n_splits + len(trees), trees[0].leaf_values().shape[1]))
    levels = []
    level_children = []

    first_split = 0
    first_level = 0
    for index, tree in enumerate(trees):
        first_leaf = first_split + index  # Each tree has one more leaf than splits.
        links = _links(tree, first_split, first_leaf)
        tree_routes = routes[first_split : first_split + tree.n_splits]
        _fill_tree_routes(tree_routes, tree, links, first_level, kinds)
        roots[index] = links[0]
        values[first_leaf : first_leaf + tree.n_splits + 1] = tree.leaf_values()
        levels.append(tree.whole["levels"])
        level_children.append(links[tree.whole["level_children"]])
        first_split += tree.n_splits
        first_level += len(tree.whole["levels"])
    all_routes = Routes(routes, np.concatenate(levels), np.concatenate(level_children))
    return FlatForest(all_routes, roots, values)
