"""Reduced-error pruning."""

import numpy as np

from gputree.pruning.bottom_up import NOISE, judge_upward
from gputree.pruning.method import Method, Pruned, PruningData, check_flag
from gputree.pruning.steps import upward_steps
from gputree.tree.tree import Tree


class ReducedError(Method):
    """From the bottom up, make a leaf wherever that does better on validation rows.

    `fit` holds those rows out if it is given none.

    Parameters
    ----------
    prune_ties : bool, default=False
        Also where it does as well, which gives the smallest tree of the least error.

    Examples
    --------
    >>> from gputree import DecisionTreeRegressor
    >>> from gputree.pruning import ReducedError
    >>> tree = DecisionTreeRegressor(pruning=ReducedError(prune_ties=True))
    """

    name = "reduced_error"
    for_regression = True

    def __init__(self, prune_ties: bool = False) -> None:
        self.prune_ties = prune_ties

    @property
    def needs_validation(self) -> bool:
        return True

    def check(self, n_classes: int) -> None:
        check_flag("prune_ties", self.prune_ties)

    def prune(self, tree: Tree, data: PruningData) -> Pruned:
        leaf_errors, stopped_errors = data.validation_errors(tree, self)
        noise = NOISE * leaf_errors + np.finfo(np.float64).tiny
        allowance = noise if self.prune_ties else -noise
        leaves, subtree_errors = judge_upward(tree, leaf_errors, stopped_errors, allowance)
        unit = data.validation_unit
        steps = upward_steps(tree, leaves, leaf_errors * unit, subtree_errors * unit)
        return Pruned(tree.collapsed(leaves), steps=steps)
