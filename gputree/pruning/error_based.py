"""C4.5's error-based pruning."""

from functools import partial
from numbers import Real
from statistics import NormalDist

import numpy as np

from gputree.pruning.bottom_up import judge_upward
from gputree.pruning.method import Method, Pruned, PruningData, check_flag
from gputree.pruning.steps import upward_steps
from gputree.pruning.subtree_raising import ALLOWANCE, SubtreeRaising
from gputree.tree.tree import Tree

#: Cases are squared, so they are kept below this. Beyond it, the limit is the errors themselves.
_MOST_CASES = 1e100
#: With a lower confidence, `1 - confidence` is too close to 1 for a float64.
_LEAST_CONFIDENCE = 1e-15


def _wilson_limit(z: float, n: np.ndarray, errors: np.ndarray | float) -> np.ndarray:
    """Return the upper limit of `errors` among `n` cases, by the normal approximation."""
    rate = np.minimum((errors + 0.5) / n, 1.0)  # With the correction for continuity.
    root = np.sqrt(rate / n - rate * rate / n + z * z / (4 * n * n))
    limit = n * (rate + z * z / (2 * n) + z * root) / (1 + z * z / n)
    return np.where(rate < 1, limit, n)


def estimated_errors(confidence: float, cases: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return the upper confidence limit of the errors of leaves.

    It is the binomial's own for no errors, and the normal approximation from one error up. Between
    the two it is interpolated.
    """
    z = NormalDist().inv_cdf(1 - confidence)
    n = np.clip(cases, 1 / _MOST_CASES, _MOST_CASES)
    at_no_error = -n * np.expm1(np.log(confidence) / n)
    at_one_error = np.where(n <= 1.5, np.maximum(n, 1.0), _wilson_limit(z, n, 1.0))
    below_one = at_no_error + np.minimum(errors, 1.0) * (at_one_error - at_no_error)
    from_one = np.where(cases > _MOST_CASES, errors, _wilson_limit(z, n, errors))
    limit = np.where(errors < 1, below_one, from_one)
    return np.where(cases > 0, limit, 0.0)


class ErrorBased(Method):
    """From the bottom up, keep a subtree, its heaviest branch or a leaf, by estimated errors.

    This is C4.5's method, for classification only. It needs no validation rows.

    Parameters
    ----------
    confidence : float, default=0.25
        Above 0, and at most 0.5. Lower values prune more. Weights count as cases.
    subtree_raising : bool, default=True
        Whether a branch may take its parent's place. That needs the training rows.

    Examples
    --------
    >>> from gputree import C45Classifier
    >>> from gputree.pruning import ErrorBased
    >>> tree = C45Classifier(pruning=ErrorBased(confidence=0.1))
    """

    name = "error_based"
    counts_cases = True

    def __init__(self, confidence: float = 0.25, subtree_raising: bool = True) -> None:
        self.confidence = confidence
        self.subtree_raising = subtree_raising

    def check(self, n_classes: int) -> None:
        super().check(n_classes)
        check_flag("subtree_raising", self.subtree_raising)
        if not isinstance(self.confidence, Real) or not _LEAST_CONFIDENCE < self.confidence <= 0.5:
            raise ValueError(
                f"confidence must be above 0 and at most 0.5, not {self.confidence!r}."
            )

    def prune(self, tree: Tree, data: PruningData) -> Pruned:
        estimate = partial(estimated_errors, self.confidence)
        if self.subtree_raising:
            trainer = data.training("Subtree raising")
            raising = SubtreeRaising(tree, trainer, estimate)
            pruned = raising.run()
            return Pruned(pruned, steps=raising.steps())
        leaf_errors = estimate(tree.weighted_n_node_samples, tree.errors)
        leaves, subtree_errors = judge_upward(
            tree, leaf_errors, np.zeros(tree.node_count), ALLOWANCE
        )
        steps = upward_steps(tree, leaves, leaf_errors, subtree_errors)
        return Pruned(tree.collapsed(leaves), steps=steps)
