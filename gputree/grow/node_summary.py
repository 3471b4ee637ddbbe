"""From a node's integer sums to its value, its impurity, and the fields that scores need."""

from typing import NamedTuple

import numpy as np

from gputree.backends.constants import LEAST_IMPURITY, LEAST_SLACK, SLACK_TIMES_IMPURITY
from gputree.backends.criterion import Impurity, NodeFields, Objective
from gputree.backends.protocol import SortingStages, Stages
from gputree.backends.records import FULL_SCORE, NodeSums, outputs_of
from gputree.grow.monotonic import keep_in_range, part_ranges
from gputree.grow.quantisation import requantise


class NodeSummary(NamedTuple):
    """What is known of new nodes once their entries have been summed."""

    totals: np.ndarray  #: [n_nodes, n_stats] int64
    value: np.ndarray  #: [n_nodes, n_outputs, n_classes or 1]: what each predicts as a leaf
    impurity: np.ndarray  #: [n_nodes]: times the node's `target_scale` and `loss_scale`
    pure: np.ndarray  #: [n_nodes] bool: whether all its entries have the same target
    requantised: np.ndarray  #: [n_nodes] bool: whether it has left its parent's quantisation


class _OutputSummary(NamedTuple):
    """The same of one output."""

    value: np.ndarray
    impurity: Impurity
    pure: np.ndarray


def describe_nodes(
    stages: Stages,
    objective: Objective,
    nodes: np.ndarray,
    sorting: SortingStages | None = None,
    split_directions: np.ndarray | None = None,
) -> NodeSummary:
    """Sum new nodes. In `nodes`, renew the quantisation and fill in what scoring a cut needs.

    Only `min_weight` is left to the caller. Absolute error needs the `sorting` stages. If any
    column is monotonic, pairs of children come with the directions of their splits' columns.
    """
    sums = stages.summarise(nodes)
    if split_directions is not None and split_directions.any():
        (output,) = _describe_outputs(objective, nodes, sums, sorting)
        part_ranges(nodes, split_directions, output.value[:, -1])
    requantised = _sum_finely(stages, objective, nodes, sums)

    outputs = _describe_outputs(objective, nodes, sums, sorting)
    weight = objective.weight(sums.totals.T)
    if objective.output_classes:
        impurity = _average_outputs(objective, nodes, outputs)
    else:
        impurity, nodes["loss"] = outputs[0].impurity

    criterion = objective.criterion
    float_weight = weight.astype(np.float64)
    gain_scale = 1.0 if objective.by_medians else criterion.gain_scale(float_weight)
    scaled_weight = float_weight * criterion.loss_unit(objective) * gain_scale
    measurable_impurity = np.maximum(impurity, LEAST_IMPURITY)
    nodes["weight"] = weight
    nodes["score_factor"] = FULL_SCORE / (measurable_impurity * scaled_weight)
    nodes["slack"] = LEAST_SLACK + SLACK_TIMES_IMPURITY / measurable_impurity
    fields = NodeFields(nodes, np.arange(len(nodes)))
    nodes["slack"] += criterion.excess_gain(fields, sums.totals.T) * nodes["score_factor"]

    value = np.stack([output.value for output in outputs], axis=1)
    if len(objective.directions):
        keep_in_range(nodes, value[:, 0])
    pure = np.logical_and.reduce([output.pure for output in outputs])
    return NodeSummary(sums.totals, value, impurity, pure, requantised)


def _sum_finely(
    stages: Stages, objective: Objective, nodes: np.ndarray, sums: NodeSums
) -> np.ndarray:
    """Sum those nodes again that need a finer quantisation, and return which did."""
    requantised = np.zeros(len(nodes), bool)
    changed = requantise(objective, nodes, sums)
    # One round is enough, unless weights were too small for the old quantisation to measure.
    while len(changed):
        sums.totals[changed] = stages.summarise(nodes.take(changed)).totals
        requantised[changed] = True
        changed = requantise(objective, nodes, sums)
    return requantised


def _describe_outputs(
    objective: Objective, nodes: np.ndarray, sums: NodeSums, sorting: SortingStages | None
) -> list[_OutputSummary]:
    criterion = objective.criterion
    one_output = objective.one_output
    weight = objective.weight(sums.totals.T)
    medians = sorting.medians(nodes) if sorting and objective.by_medians else None
    outputs = []
    for output, records in enumerate(outputs_of(nodes).T):
        totals = objective.output_sums(sums.totals.T, output).T
        output_sums = NodeSums(totals, sums.target_range[:, 2 * output : 2 * output + 2])
        pure = _is_pure(one_output, output_sums, weight)
        if medians:
            value = medians.values[:, output, None]
            loss = np.where(pure, 0.0, medians.losses[:, output])
            impurity = Impurity(loss / weight, loss)
        else:
            value = criterion.leaf_values(one_output, records, output_sums)
            impurity = criterion.impurity(one_output, records, output_sums)
        outputs.append(_OutputSummary(value, impurity, pure))
    return outputs


def _average_outputs(
    objective: Objective, nodes: np.ndarray, outputs: list[_OutputSummary]
) -> np.ndarray:
    """Fill in the OUTPUT records, and return the mean of their impurities.

    Each node takes the quantisation of the impure output that has the coarsest, and so its unit.
    """
    records = nodes["outputs"]
    is_pure = np.stack([output.pure for output in outputs], axis=1)
    scales = records["target_scale"]
    loss_scales = objective.loss_scale(records)
    fineness = np.where(is_pure, np.inf, np.sqrt(scales) * np.sqrt(loss_scales))
    coarsest = np.arange(len(nodes)), fineness.argmin(axis=1)
    nodes["target_centre"] = records["target_centre"][coarsest]
    nodes["target_scale"] = scales[coarsest]

    with np.errstate(over="ignore", invalid="ignore"):  # Only a pure output can be coarser.
        rescaling = scales[coarsest][:, None] / scales
        rescaling *= loss_scales[coarsest][:, None] / loss_scales
    records["gain_factor"] = np.where(is_pure, 0.0, rescaling / len(outputs))
    impurity = np.zeros(len(nodes))
    for index, output in enumerate(outputs):
        records["loss"][:, index] = output.impurity.loss
        impurity += output.impurity.mean * records["gain_factor"][:, index]
    return impurity


def _is_pure(objective: Objective, sums: NodeSums, weight: np.ndarray) -> np.ndarray:
    if objective.n_classes:
        # Transposed and copied, because NumPy is slow to reduce short rows.
        by_class = sums.totals.T[: objective.n_classes].copy()
        return by_class.max(axis=0) == weight
    lowest, highest = sums.target_range.T
    return lowest == highest
