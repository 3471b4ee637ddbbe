"""The nested subtrees that minimise a cost plus alpha for each leaf.

Give each split its fall in cost per leaf added. The alpha at which it goes is then the weighted
isotonic regression of those ratios, with no split above its parent. That is found by dividing:
each block of splits is parted into those that outlast the block's mean and those that do not, all
blocks at once, until none can be parted.
"""

from typing import NamedTuple

import numpy as np

from gputree.pruning.bottom_up import judge_upward
from gputree.pruning.held_out import Losses
from gputree.pruning.method import Pruned
from gputree.pruning.steps import downward_steps
from gputree.tree.tree import Tree, by_depth

#: A fall in cost below this share of the node's cost is rounding noise.
_NO_GAIN = 1e-12
#: Alphas that differ by less than this share are equal.
_SAME = 1e-9


def _split_alphas(
    parent: np.ndarray, depth: np.ndarray, gain: np.ndarray, leaves_added: np.ndarray
) -> np.ndarray:
    """Return the alpha at which each split goes.

    All arrays are over the splits alone, and the first is the root. A block is a connected set of
    splits, named by the topmost.
    """
    n_splits = len(gain)
    block = np.zeros(n_splits, np.int64)
    alphas = np.zeros(n_splits)
    unsettled = np.ones(n_splits, bool)
    depths = by_depth(depth)[1:]
    while unsettled.any():
        splits = np.flatnonzero(unsettled)
        block_gain = np.bincount(block[splits], gain[splits], n_splits)
        block_leaves = np.bincount(block[splits], leaves_added[splits], n_splits)
        alphas[splits] = block_gain[block[splits]] / block_leaves[block[splits]]

        # What each split is worth at its block's alpha, with the best part of the block below it.
        worth = gain - alphas * leaves_added * (1 - _SAME)
        below_top = unsettled & (block != np.arange(n_splits))
        depths = [at_depth[below_top[at_depth]] for at_depth in depths]
        depths = [at_depth for at_depth in depths if len(at_depth)]
        for at_depth in reversed(depths):
            np.add.at(worth, parent[at_depth], np.maximum(worth[at_depth], 0.0))

        # The topmost splits that are not worth their leaves start new blocks.
        old_block = block.copy()
        for at_depth in depths:
            parent_block = block[parent[at_depth]]
            starts_block = (worth[at_depth] < 0) & (parent_block == old_block[at_depth])
            block[at_depth] = np.where(starts_block, at_depth, parent_block)
        was_parted = np.zeros(n_splits, bool)
        was_parted[old_block[block != old_block]] = True
        unsettled &= was_parted[old_block]
    return alphas


class PruningSequence(NamedTuple):
    """A tree's nested subtrees, from the whole tree at alpha 0 down to the root alone."""

    tree: Tree
    node_costs: np.ndarray  #: [n_nodes]: each as a leaf
    node_alphas: np.ndarray  #: [n_nodes]: from which on each split is gone
    alphas: np.ndarray  #: [n_subtrees]: the distinct ones, from 0 up
    leaves: np.ndarray  #: [n_subtrees]
    costs: np.ndarray  #: [n_subtrees]: on the training rows

    def at(self, alpha: float) -> Tree:
        """Return the smallest subtree of the least cost at `alpha`."""
        return self.tree.collapsed(self._leaves_at(alpha))

    def _leaves_at(self, alpha: float) -> np.ndarray:
        return self.node_alphas <= alpha * (1 + _SAME)

    def pruned_at(self, alpha: float, table: dict[str, np.ndarray] | None) -> Pruned:
        """As `at`, with steps that compare each split's best subtree with a leaf, at `alpha`."""
        tree = self.tree
        leaves = self._leaves_at(alpha)
        as_leaf = self.node_costs + alpha
        _, as_subtree = judge_upward(tree, as_leaf, np.zeros(tree.node_count), 0.0)
        steps = downward_steps(tree, leaves, as_leaf, as_subtree)
        return Pruned(tree.collapsed(leaves), table, steps)

    def table(self) -> dict[str, np.ndarray]:
        """Return the first columns of `pruning_table_`."""
        return {"alpha": self.alphas, "leaves": self.leaves, "train_cost": self.costs}

    def losses_at(self, alphas: np.ndarray, losses: Losses) -> np.ndarray:
        """Return the held-out sums [2, n_alphas] of the subtrees at `alphas`."""
        splits = np.flatnonzero(self.tree.is_split)
        splits = splits[np.argsort(self.node_alphas[splits], kind="stable")]
        n_gone = self.node_alphas[splits].searchsorted(alphas * (1 + _SAME), "right")
        curves = []
        for as_leaf, stopped in zip(losses.as_leaf, losses.stopped, strict=True):
            rise_without_split = as_leaf - stopped - self.tree.over_children(as_leaf)
            steps = np.concatenate([[stopped.sum()], rise_without_split[splits]])
            curves.append(np.cumsum(steps)[n_gone])
        return np.maximum(curves, 0.0)


def pruning_sequence(tree: Tree, cost: np.ndarray) -> PruningSequence:
    """Return a tree's sequence, from each node's `cost` as a leaf."""
    if not np.isfinite(cost).all():
        raise ValueError(
            "y or sample_weight is too large for its squares to be summed. Scale it down."
        )
    splits = np.flatnonzero(tree.is_split)
    gain = (cost - tree.over_children(cost))[splits]
    gain[gain < _NO_GAIN * cost[splits]] = 0.0
    leaves_added = tree.over_children(np.ones(tree.node_count))[splits] - 1
    split_numbers = np.cumsum(tree.is_split) - 1
    parent = split_numbers[tree.parent[splits]]
    split_alphas = _split_alphas(parent, tree.depth[splits], gain, leaves_added)

    # Number the distinct alphas. The first is 0, whether or not a split goes there.
    all_alphas = np.concatenate([[0.0], split_alphas])
    order = np.argsort(all_alphas, kind="stable")
    rising = all_alphas[order]
    is_distinct = np.concatenate([[True], rising[1:] > rising[:-1] * (1 + _SAME)])
    alphas = rising[is_distinct]
    steps = np.empty(len(all_alphas), np.int64)
    steps[order] = np.cumsum(is_distinct) - 1
    step_of_split = steps[1:]

    node_alphas = np.zeros(tree.node_count)
    node_alphas[splits] = alphas[step_of_split]
    leaves_lost = np.cumsum(np.bincount(step_of_split, leaves_added, len(alphas)))
    cost_added = np.cumsum(np.bincount(step_of_split, gain, len(alphas)))
    leaves = tree.n_leaves - leaves_lost.astype(np.int64)
    costs = cost[~tree.is_split].sum() + cost_added
    return PruningSequence(tree, cost, node_alphas, alphas, leaves, costs)
