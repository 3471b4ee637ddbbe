"""Pre-pruning on validation rows."""

from gputree.pruning.bottom_up import NOISE
from gputree.pruning.method import Method, Pruned, PruningData
from gputree.pruning.steps import downward_steps
from gputree.tree.tree import Tree


class PreValidation(Method):
    """Keep a split only if it, with its children as leaves, does better on validation rows.

    `fit` holds those rows out if it is given none.

    Examples
    --------
    >>> from gputree import DecisionTreeClassifier
    >>> from gputree.pruning import PreValidation
    >>> tree = DecisionTreeClassifier(pruning=PreValidation())
    """

    name = "pre_validation"
    for_regression = True

    @property
    def needs_validation(self) -> bool:
        return True

    def prune(self, tree: Tree, data: PruningData) -> Pruned:
        leaf_errors, stopped_errors = data.validation_errors(tree, self)
        split_errors = stopped_errors + tree.over_children(leaf_errors)
        leaves = split_errors >= leaf_errors * (1 - NOISE)
        unit = data.validation_unit
        steps = downward_steps(tree, leaves, leaf_errors * unit, split_errors * unit)
        return Pruned(tree.collapsed(leaves), steps=steps)
