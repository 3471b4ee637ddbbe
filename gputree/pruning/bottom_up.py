"""Pruning that compares each node, as a leaf, with what is left of its subtree."""

import numpy as np

from gputree.tree.tree import Tree, by_depth

#: Sums of weights that differ by less than this share are equal.
NOISE = 1e-10


def judge_upward(
    tree: Tree, leaf_cost: np.ndarray, split_cost: np.ndarray, allowance: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """From the bottom up, choose a leaf wherever that raises the cost by at most `allowance`.

    A subtree's cost is the sum of `split_cost` over its splits, and of `leaf_cost` over its leaves.
    Returns a mask of the nodes chosen, and the cost of each node's subtree when it was judged.
    """
    subtree_cost = np.where(tree.is_split, split_cost, leaf_cost)
    discounted_leaf_cost = leaf_cost - allowance
    leaves = np.zeros(tree.node_count, bool)
    for depth, nodes in reversed(list(enumerate(by_depth(tree.depth)))):
        leaves[nodes] = discounted_leaf_cost[nodes] <= subtree_cost[nodes]
        if depth > 0:
            chosen_cost = np.where(leaves[nodes], leaf_cost[nodes], subtree_cost[nodes])
            np.add.at(subtree_cost, tree.parent[nodes], chosen_cost)
    return leaves, subtree_cost
