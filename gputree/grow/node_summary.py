"""From a node's integer sums to its value, its impurity, and the fields that scores need."""

from typing import NamedTuple

import numpy as np

from gputree.backends.constants import LEAST_IMPURITY, LEAST_SLACK, SLACK_TIMES_IMPURITY
from gputree.backends.criterion import Objective
from gputree.backends.protocol import Stages
from gputree.backends.records import FULL_SCORE, NodeSums
from gputree.grow.quantisation import requantise


class NodeSummary(NamedTuple):
    """What is known of new nodes once their entries have been summed."""

    totals: np.ndarray  #: [n_nodes, n_stats] int64
    value: np.ndarray  #: [n_nodes, n_outputs, n_classes or 1]: what each predicts as a leaf
    impurity: np.ndarray  #: [n_nodes]: times the square of the node's `target_scale`
    pure: np.ndarray  #: [n_nodes] bool: whether all its entries have the same target
    requantised: np.ndarray  #: [n_nodes] bool: whether it has left its parent's quantisation


def describe_nodes(stages: Stages, objective: Objective, nodes: np.ndarray) -> NodeSummary:
    """Sum new nodes. In `nodes`, renew the quantisation and fill in what scoring a cut needs.

    Only `min_weight` is left to the caller.
    """
    criterion = objective.criterion
    sums, requantised = _summarise(stages, objective, nodes)
    weight = objective.weight(sums.totals.T)
    impurity = criterion.impurity(objective, sums)

    float_weight = weight.astype(np.float64)
    scaled_weight = (
        float_weight * criterion.loss_unit(objective) * criterion.gain_scale(float_weight)
    )
    measurable_impurity = np.maximum(impurity.mean, LEAST_IMPURITY)
    nodes["weight"] = weight
    nodes["loss"] = impurity.loss
    nodes["score_factor"] = FULL_SCORE / (measurable_impurity * scaled_weight)
    nodes["slack"] = LEAST_SLACK + SLACK_TIMES_IMPURITY / measurable_impurity

    value = criterion.leaf_values(objective, nodes, sums)
    pure = _is_pure(objective, sums, weight)
    return NodeSummary(sums.totals, value[:, None], impurity.mean, pure, requantised)


def _summarise(
    stages: Stages, objective: Objective, nodes: np.ndarray
) -> tuple[NodeSums, np.ndarray]:
    """Sum nodes, and again those that then need a finer quantisation. Also return which did."""
    sums = stages.summarise(nodes)
    requantised = np.zeros(len(nodes), bool)
    changed = requantise(objective, nodes, sums)
    # One round is enough, unless weights were too small for the old quantisation to measure.
    while len(changed):
        sums.totals[changed] = stages.summarise(nodes.take(changed)).totals
        requantised[changed] = True
        changed = requantise(objective, nodes, sums)
    return sums, requantised


def _is_pure(objective: Objective, sums: NodeSums, weight: np.ndarray) -> np.ndarray:
    if objective.n_classes:
        # Transposed and copied, because NumPy is slow to reduce short rows.
        by_class = sums.totals.T[: objective.n_classes].copy()
        return by_class.max(axis=0) == weight
    lowest, highest = sums.target_range.T
    return lowest == highest
