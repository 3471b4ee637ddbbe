"""Pruning by entropy loss."""

from numbers import Real

import numpy as np

from gputree.backends.numpy.arithmetic import log2
from gputree.pruning.method import Method, Pruned, PruningData
from gputree.pruning.selection import scoring_name, select_subtree
from gputree.pruning.sequence import pruning_sequence
from gputree.tree.tree import Tree


class EntropyLoss(Method):
    """Take the smallest subtree that minimises the sum over leaves of weight * entropy + alpha.

    For classification only.

    Parameters
    ----------
    alpha : float, default=None
        The cost of a leaf, in bits. By default, the one whose tree has the least capped log-loss on
        validation rows. `fit` holds those out if it is given none.

    Examples
    --------
    >>> from gputree import ID3Classifier
    >>> from gputree.pruning import EntropyLoss
    >>> tree = ID3Classifier(pruning=EntropyLoss(alpha=2.0))
    """

    name = "entropy_loss"

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    @property
    def needs_validation(self) -> bool:
        return self.alpha is None

    def check(self, n_classes: int) -> None:
        super().check(n_classes)
        if self.alpha is not None and not (isinstance(self.alpha, Real) and self.alpha >= 0):
            raise ValueError(f"alpha must be None or a number from 0 up, not {self.alpha!r}.")

    def prune(self, tree: Tree, data: PruningData) -> Pruned:
        shares = tree.value[:, 0]
        log_shares = log2(np.where(shares > 0, shares, 1.0))
        entropy = 0.0 - (shares * log_shares).sum(axis=1)  # Never -0.0.
        sequence = pruning_sequence(tree, tree.weighted_n_node_samples * entropy)
        if self.alpha is not None:
            return sequence.pruned_at(self.alpha, sequence.table())
        trials = [(sequence, data.held_out(tree, self))]
        scoring = scoring_name(None, data.n_classes)
        return select_subtree(sequence, trials, scoring, one_standard_error=False)
