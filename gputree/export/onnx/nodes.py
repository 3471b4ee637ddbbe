"""The nodes of all of a model's trees, in the flat arrays that become the graph's constants."""

from typing import NamedTuple

import numpy as np

from gputree.export.fitted import Fitted
from gputree.export.onnx.thresholds import ThresholdConverter
from gputree.tree.tree import Missing, Tree

#: No protocol buffer can be larger.
MAX_BYTES = 2**31 - 1
#: About what a node takes in the graph, beside its value.
_BYTES_PER_NODE = 56


class FlatNodes(NamedTuple):
    """Trees laid end to end, with their nodes numbered throughout.

    A row stops at a node that leads it to that same node. A leaf does so for every row, and a
    split of ID3 for those that it has no branch for.
    """

    # Of shape (n_trees,).
    tree_sizes: np.ndarray

    # Of shape (n_nodes,). At a split of a category, the three children are the same: the one for
    # missing values and for the levels that are not listed.
    column: np.ndarray
    threshold: np.ndarray
    left_child: np.ndarray
    right_child: np.ndarray
    missing_child: np.ndarray
    value: np.ndarray  #: as `Tree.value`, so with two more axes

    # With one item for each level that a split lists.
    level_split: np.ndarray
    level_key: np.ndarray
    level_child: np.ndarray

    @property
    def is_split(self) -> np.ndarray:
        is_split = self.left_child != np.arange(len(self.left_child))
        is_split[self.level_split] = True
        return is_split


def fits_in_graph(n_nodes: int, n_value_bytes: int) -> bool:
    return n_nodes * _BYTES_PER_NODE + n_value_bytes <= MAX_BYTES


def flatten_trees(fitted: Fitted) -> FlatNodes:
    """Return the nodes of all trees. Too large a model is refused as soon as that is known."""
    converter = ThresholdConverter(fitted)
    flat_trees = []
    n_nodes = 0
    for tree in fitted.trees:
        flat_trees.append(_flatten_tree(tree, converter.convert(tree), root=n_nodes))
        n_nodes += tree.node_count
        if not fits_in_graph(n_nodes, n_nodes * tree.value[0].nbytes):
            raise ValueError("The model exceeds ONNX's limit of 2 GiB. Use fewer or smaller trees.")
    arrays_by_field = zip(*flat_trees, strict=True)
    return FlatNodes._make(np.concatenate(arrays) for arrays in arrays_by_field)


def _flatten_tree(tree: Tree, thresholds: np.ndarray, root: int) -> FlatNodes:
    """Return one tree's nodes, numbered from `root`."""
    nodes = np.arange(tree.node_count)
    left = np.where(tree.is_split, tree.children_left, nodes)
    right = np.where(tree.is_split, tree.children_right, nodes)
    if tree.missing == Missing.ONE_SIDE:
        missing = np.where(tree.missing_go_to_left, left, right)
    else:
        missing = nodes
    splits_category = tree.n_listed > 0
    return FlatNodes(
        tree_sizes=np.array([tree.node_count]),
        column=np.maximum(tree.feature, 0),  # Any valid column will do for a leaf.
        threshold=thresholds,
        left_child=root + np.where(splits_category, missing, left),
        right_child=root + np.where(splits_category, missing, right),
        missing_child=root + missing,
        value=tree.value,
        level_split=root + np.repeat(nodes, tree.n_listed),
        level_key=tree.levels,
        level_child=root + tree.level_children,
    )
