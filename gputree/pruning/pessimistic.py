"""Pessimistic pruning, after Quinlan (1987)."""

import numpy as np

from gputree.pruning.bottom_up import NOISE
from gputree.pruning.method import Method, Pruned, PruningData
from gputree.pruning.steps import downward_steps
from gputree.tree.tree import Tree


class Pessimistic(Method):
    """From the top down, make a leaf of a subtree that is not a standard error better than one.

    Each leaf counts for half an error more than it makes in training. Weights count as cases. The
    method is for classification only, and needs neither training nor validation rows.

    Examples
    --------
    >>> from gputree import DecisionTreeClassifier
    >>> from gputree.pruning import Pessimistic
    >>> tree = DecisionTreeClassifier(pruning=Pessimistic())
    """

    name = "pessimistic"
    counts_cases = True

    def prune(self, tree: Tree, data: PruningData) -> Pruned:
        cases = tree.weighted_n_node_samples
        leaf_errors = tree.errors + 0.5
        subtree_errors = tree.over_subtrees(np.where(tree.is_split, 0.0, leaf_errors))
        share_right = np.maximum(cases - subtree_errors, 0.0) / np.where(cases > 0, cases, 1.0)
        standard_error = np.sqrt(subtree_errors * share_right)
        subtree_limit = subtree_errors + standard_error
        leaves = leaf_errors * (1 - NOISE) <= subtree_limit
        steps = downward_steps(tree, leaves, leaf_errors, subtree_limit)
        return Pruned(tree.collapsed(leaves), steps=steps)
