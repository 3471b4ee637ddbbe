"""The constants that lower a loss most: the scores to start from, and the values of leaves."""

from functools import partial

import numpy as np

from gputree.backends.arrays import namespace
from gputree.backends.numpy.arithmetic import log, sum_in_order
from gputree.backends.records import Array, Targets
from gputree.backends.records.boosting import HUBER, MULTINOMIAL, Gradients
from gputree.boosting.losses import MAX_TARGET, LossFunction
from gputree.boosting.parts import Group, Part
from gputree.boosting.scored_table import ScoredTable
from gputree.boosting.statistics import Measured, quantiles, weighted_sums
from gputree.grow.monotonic import part_ranges
from gputree.shards.worker import Worker
from gputree.tree.tree import Tree, by_depth

#: A probability is kept this far from 0 and 1, so that its score is finite.
_LEAST_SHARE = float(np.finfo(np.float64).eps)


def _weights_of(part: Part, rows: Array) -> Array | None:
    return None if part.scored.weights is None else part.scored.weights[rows]


def _one_set(rows: Array) -> Array:
    return namespace(rows).zeros(len(rows), np.int64)


def _residuals_of(part: Part, rows: Array) -> Array:
    return part.scored.targets[rows] - part.scored.scores[0][rows]


# These are the `Measure` functions.


def _targets(worker: Worker, part: Part, rows: Array) -> Measured:
    return Measured(_one_set(rows), part.scored.targets[rows], _weights_of(part, rows))


def _ones(worker: Worker, part: Part, rows: Array) -> Measured:
    return Measured(_one_set(rows), namespace(rows).ones(len(rows)), _weights_of(part, rows))


def _ones_by_class(worker: Worker, part: Part, rows: Array) -> Measured:
    return _ones(worker, part, rows)._replace(sets=part.scored.targets[rows].astype(np.int64))


def _ones_by_leaf(worker: Worker, part: Part, rows: Array) -> Measured:
    return _ones(worker, part, rows)._replace(sets=part.nodes[rows])


def _absolute_residuals(worker: Worker, part: Part, rows: Array) -> Measured:
    sizes = namespace(rows).abs(_residuals_of(part, rows))
    return Measured(_one_set(rows), sizes, _weights_of(part, rows))


def _residuals_by_leaf(worker: Worker, part: Part, rows: Array) -> Measured:
    return Measured(part.nodes[rows], _residuals_of(part, rows), _weights_of(part, rows))


def _clipped_deviations_by_leaf(
    medians: np.ndarray, limit: float, worker: Worker, part: Part, rows: Array
) -> Measured:
    xp = namespace(rows)
    leaves, residuals, weights = _residuals_by_leaf(worker, part, rows)
    deviations = residuals - xp.asarray(medians)[leaves]
    return Measured(leaves, xp.minimum(xp.maximum(deviations, -limit), limit), weights)


def _hessians_by_leaf(wanted: Gradients, worker: Worker, part: Part, rows: Array) -> Measured:
    xp = namespace(rows)
    entries = Targets(rows, xp.empty(len(rows)), xp.empty(len(rows)))
    part.stages(worker).fill_gradients(part.scored, wanted._replace(newton=True), entries)
    return Measured(part.nodes[rows], entries.weights, None)


def total_weight(table: ScoredTable, group: Group) -> float:
    return float(weighted_sums(table, group, _ones, 1)[0])


def leaf_weights(table: ScoredTable, tree: Tree) -> np.ndarray:
    """Return the weight of the bag's rows in each leaf, as [n_nodes]."""
    return weighted_sums(table, Group.IN_BAG, _ones_by_leaf, tree.node_count)


def scores_of_shares(link: str, shares: np.ndarray) -> np.ndarray:
    """Return the scores [n, n_scores] that give these classes' `shares` [n, n_classes]."""
    shares = np.clip(shares, _LEAST_SHARE, 1 - _LEAST_SHARE)
    if link == "softmax":
        logarithms = log(shares)
        return logarithms - sum_in_order(logarithms.T.copy())[:, None] / shares.shape[1]
    log_odds = log(shares[:, 1:] / (1 - shares[:, 1:]))
    return log_odds / 2 if link == "half_logit" else log_odds


def best_constant(table: ScoredTable, loss: LossFunction, interpolate: bool) -> np.ndarray:
    """Return the scores [n_scores] that every row starts from. For HUBER that is the median."""
    if loss.best_quantile is not None:
        return quantiles(table, Group.TRAINING, _targets, 1, loss.best_quantile, interpolate)
    weight = total_weight(table, Group.TRAINING)
    if loss.classifies:
        by_class = weighted_sums(table, Group.TRAINING, _ones_by_class, max(loss.n_scores, 2))
        return scores_of_shares(loss.link, by_class[None] / weight)[0]
    mean = weighted_sums(table, Group.TRAINING, _targets, 1) / weight
    if loss.link == "identity":
        return mean
    if mean[0] < 1 / MAX_TARGET:
        raise ValueError(
            f"loss='{loss.name}' requires non-negative y and sum(y) > 0, but the mean of y in the "
            f"training rows is {mean[0]:g}. If that is not 0, scale y up."
        )
    return log(mean)


def huber_limit(table: ScoredTable, loss: LossFunction) -> float:
    """Return the size of residual at which the loss now turns linear."""
    (limit,) = quantiles(table, Group.TRAINING, _absolute_residuals, 1, loss.quantile, False)
    return float(limit)


def leaf_steps(
    table: ScoredTable,
    loss: LossFunction,
    wanted: Gradients,
    tree: Tree,
    unit: float,
    interpolate: bool,
) -> np.ndarray:
    """Return the step of each node, before the learning rate. Splits keep the tree's own values.

    The table's rows must have been located in the tree. `unit` is the dataset's.
    """
    values = tree.value[:, 0, 0]
    n_nodes = tree.node_count
    weights = tree.weighted_n_node_samples / unit
    if loss.best_quantile is not None:
        share = loss.best_quantile
        steps = quantiles(table, Group.IN_BAG, _residuals_by_leaf, n_nodes, share, interpolate)
        if loss.kind == HUBER:
            measure = partial(_clipped_deviations_by_leaf, steps, wanted.loss.parameter)
            steps = steps + weighted_sums(table, Group.IN_BAG, measure, n_nodes) / weights
    elif loss.has_curvature and not wanted.newton:
        hessians = weighted_sums(table, Group.IN_BAG, partial(_hessians_by_leaf, wanted), n_nodes)
        steps = values * weights / np.where(tree.is_split, 1.0, hessians)
        if loss.kind == MULTINOMIAL:
            steps *= (loss.n_scores - 1) / loss.n_scores
    else:
        return values
    return np.where(tree.is_split, values, steps)


def in_monotonic_order(tree: Tree, steps: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return the leaves' `steps`, each moved into the range that monotonic columns leave it.

    The grower has put the gradients' means in order, but quantiles of residuals need not follow
    them. So ranges are parted again as in `grow/monotonic.py`, by the means of the steps.
    """
    weights = np.where(tree.is_split, 0, tree.weighted_n_node_samples)
    means = tree.over_subtrees(weights * steps) / tree.over_subtrees(weights)
    ranges = np.empty(tree.node_count, [("lowest_value", float), ("highest_value", float)])
    ranges[0] = -np.inf, np.inf
    for nodes in by_depth(tree.depth):
        splits = nodes[tree.is_split[nodes]]
        children = np.column_stack(
            [tree.children_left[splits], tree.children_right[splits]]
        ).ravel()
        child_ranges = np.repeat(ranges[splits], 2)
        part_ranges(child_ranges, directions[tree.feature[splits]], means[children])
        ranges[children] = child_ranges
    within = np.clip(steps, ranges["lowest_value"], ranges["highest_value"])
    return np.where(tree.is_split, steps, within)
