"""`regularize_categories`: charges a subset of levels the score that noise would give it.

If `k` levels say nothing about the target, they still account for `k - 1` *shares* of the variance
in `n` rows, each of `1 / (n - 1)`, and their best subset gets most of that. One cut of a number
gets its first share free, so a subset is charged `k - 2`. It competes with what is left, and is no
candidate if nothing is. The split that wins is recorded with its whole score.

Where nearly every row has a level of its own, the best subset gets all of those shares, and chance
would often leave it some. So the charge has a margin: several of the shares' standard deviations,
times `(k / n)**3`. Both figures were chosen by held-out scores.

A charged column also offers the cuts of its levels in sorted order, since neighbouring postcodes or
serial numbers are often alike. Those are few, and pay about `log2(k) / 2` shares.
"""

from collections.abc import Sequence

import numpy as np

from gputree.backends.arrays import namespace
from gputree.backends.constants import MARGIN_DEVIATIONS
from gputree.backends.criterion import Objective
from gputree.backends.records import FULL_SCORE, IN_ORDER, NO_CUT, Array, LevelCharge
from gputree.grow.dataset import TreeSample
from gputree.grow.settings import Settings

#: A category with at most this many levels in the table is never charged.
MAX_FREE_LEVELS = 32
#: Weights are rounded to this many steps, so that their sums do not depend on the rows' order.
_WEIGHT_STEPS = 2**15


def level_charge(
    samples: Sequence[TreeSample], settings: Settings, objective: Objective, n_levels: np.ndarray
) -> LevelCharge:
    """Return what levels cost in the trees of these samples."""
    is_charged = (n_levels > MAX_FREE_LEVELS) & settings.regularize_categories
    factors = np.ones(len(samples))
    if is_charged.any():
        factors[:] = [
            sample.noise_factor or noise_factor(sample.targets.weights) for sample in samples
        ]
    return LevelCharge(is_charged, factors, objective.criterion.least_noise_gain(objective))


def noise_factor(weights: Array | None) -> float:
    """Return how many times more noise these weights let through than equal ones (Kish, 1965)."""
    if weights is None:
        return 1.0
    xp = namespace(weights)
    steps = xp.rint(weights / weights.max() * _WEIGHT_STEPS).astype(np.int64)
    return len(steps) * int((steps * steps).sum()) / int(steps.sum()) ** 2


def reach_of_a_split(class_weights: np.ndarray) -> np.ndarray:
    """Bound the part of each node's impurity that parting one class from the others can remove.

    Noise is spread over all classes, and a subset fits only that part of it. `class_weights` is
    [n_nodes, n_classes].
    """
    weight = class_weights.sum(axis=1, keepdims=True)
    variances = (class_weights / weight) * ((weight - class_weights) / weight)
    return 2 * variances.max(axis=1) / np.cumsum(variances, axis=1)[:, -1]  # Added in order.


def apply_charge(
    charge: LevelCharge,
    subsets: np.ndarray,
    nodes: np.ndarray,
    node_indices: np.ndarray,
    n_lines: np.ndarray,
    reach: np.ndarray | float = 1.0,
) -> None:
    """Move a part of each SUBSET's `score` to its `charge`.

    `node_indices` says which of `nodes` each subset is for, and `n_lines` how many levels it has.
    `reach` is each one's `reach_of_a_split`, where there are more than two classes.
    """
    if not charge.is_charged.any():
        return
    size, weight, score_factor, tree = (
        nodes[name][node_indices] for name in ("size", "weight", "score_factor", "tree")
    )
    is_in_order = subsets["rule"] == IN_ORDER
    reach = np.where(is_in_order, 1.0, reach)
    least_score = charge.least_gain * weight / size * score_factor
    level_score = np.maximum(FULL_SCORE / (size - 1) * reach, least_score)
    n_shares = np.where(is_in_order, _shares_in_order(n_lines), _shares_of_subset(n_lines, size))
    amounts = n_shares * level_score * charge.tree_factors[tree]
    amounts = np.minimum(amounts, 4 * FULL_SCORE).astype(np.int64)
    subsets["charge"] = np.where(charge.is_charged[subsets["column"]], amounts, 0)
    subsets["score"] = np.maximum(subsets["score"] - subsets["charge"], NO_CUT)


def _shares_in_order(n_lines: np.ndarray) -> np.ndarray:
    _, n_bits = np.frexp(n_lines)
    return np.minimum(n_lines - 2, n_bits // 2)


def _shares_of_subset(n_lines: np.ndarray, size: np.ndarray) -> np.ndarray:
    # One repeat is added, so that levels which never repeat have a margin too.
    deviation = np.sqrt(2 * (n_lines - 1) * (size - n_lines + 1) / (size + 1))
    lines_per_row = n_lines / size
    margin = MARGIN_DEVIATIONS * deviation * lines_per_row * lines_per_row * lines_per_row
    return n_lines - 2 + margin
