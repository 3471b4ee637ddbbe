"""Sums a node and fills in its fields, as `grow/node_summary.py` and `grow/quantisation.py` do."""

from math import frexp, ldexp, sqrt
from typing import NamedTuple

import numpy as np

from gputree.backends.constants import (
    LEAST_IMPURITY,
    LEAST_SLACK,
    MAX_LIMIT_SCALE,
    MAX_SCALE_EXPONENT,
    RANGE_SHRINK,
    SLACK_TIMES_IMPURITY,
    UNREACHABLE_LIMIT,
    WEIGHT_BITS,
    WEIGHT_SHRINK,
    WEIGHT_TOLERANCE,
)
from gputree.backends.numba import criterion
from gputree.backends.numba.annotations import Float64s, Int64s, Node, Record, Root
from gputree.backends.numba.compiler import inline
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.entries import Entries
from gputree.backends.numba.layouts import (
    Layout,
    block_size,
    by_outputs,
    count_outputs,
    count_terms,
    counts_only,
    is_numeric,
    rows_and_weight,
)
from gputree.backends.numba.left_sums import from_stat, left_at
from gputree.backends.numba.linking import LinkedCall, Linker, run
from gputree.backends.numba.outputs import output_of
from gputree.backends.numba.subtrees.calls import StageCalls
from gputree.backends.numba.subtrees.current import Current
from gputree.backends.numba.subtrees.monotonic import keep_in_range
from gputree.backends.records import FULL_SCORE

#: A node that weighs less than this gets a finer quantisation.
_LEAST_WEIGHT = 2**WEIGHT_BITS // WEIGHT_SHRINK
_MAX_TARGET_SCALE = 2.0**MAX_SCALE_EXPONENT


class Summariser(NamedTuple):
    """Sums the current node."""

    summarise: LinkedCall
    target_range: Float64s  #: [2 * n_outputs], as in `NodeSums`

    @classmethod
    def new(
        cls, linker: Linker, calls: StageCalls, entries: Entries, current: Current
    ) -> "Summariser":
        ranges = np.zeros((1, 2 * entries.objective.n_outputs))
        call = calls.summarise(entries, current.nodes, current.pieces, current.totals, ranges)
        return cls(linker.link(call), ranges[0])


@inline
def is_too_coarse(layout: Layout, node: Node, target_range: Float64s) -> bool:
    """Say whether a summed node needs a finer quantisation."""
    if counts_only(layout):
        return False
    too_coarse = node.weight < _LEAST_WEIGHT
    n_numeric = count_outputs(layout) if is_numeric(layout) else 0
    for index in range(n_numeric):
        lowest = target_range[2 * index]
        highest = target_range[2 * index + 1]
        scale = output_of(layout, node, index).target_scale
        is_narrow = (highest / 2 - lowest / 2) * scale < 0.5 / RANGE_SHRINK
        too_coarse |= is_narrow and lowest < highest and scale < _MAX_TARGET_SCALE
    return too_coarse


@inline
def _requantise(layout: Layout, node: Node, target_range: Float64s) -> None:
    for index in range(count_outputs(layout) if is_numeric(layout) else 0):
        lowest = target_range[2 * index]
        highest = target_range[2 * index + 1]
        centre = lowest / 2 + highest / 2 + 0.0
        exponent = frexp(max(highest - centre, centre - lowest))[1]
        output = output_of(layout, node, index)
        output.target_centre = centre
        output.target_scale = ldexp(1.0, min(-exponent, MAX_SCALE_EXPONENT))
    node.weight_scale *= ldexp(1.0, WEIGHT_BITS - frexp(float(node.weight))[1])


@inline
def summarise_node(layout: Layout, summariser: Summariser, node: Node, totals: Int64s) -> bool:
    """Fill `totals`. Return whether the node has had to leave its parent's quantisation."""
    is_requantised = False
    while True:
        run(summariser.summarise)
        node.weight = rows_and_weight(layout, totals, 0)[1]
        if not is_too_coarse(layout, node, summariser.target_range):
            return is_requantised
        _requantise(layout, node, summariser.target_range)
        is_requantised = True


@inline
def _is_pure(
    layout: Layout, node: Node, totals: Int64s, target_range: Float64s, output: int
) -> bool:
    if is_numeric(layout):
        return target_range[2 * output] == target_range[2 * output + 1]
    heaviest = 0
    for term in range(count_terms(layout)):
        heaviest = max(heaviest, totals[output * block_size(layout) + term])
    return heaviest == node.weight


@inline
def _describe_one_output(
    objective: CompiledObjective, node: Node, totals: Int64s, ranges: Float64s, values: Float64s
) -> tuple[float, bool]:
    whole = left_at(objective.layout, totals, 0)
    is_pure = _is_pure(objective.layout, node, totals, ranges, 0)
    impurity, node.loss = criterion.impurity(objective, node, whole, is_pure)
    criterion.leaf_values(objective, node, whole, ranges[0], ranges[1], values)
    if len(objective.directions):
        keep_in_range(node, values)
    return impurity, is_pure


@inline
def _describe_outputs(
    objective: CompiledObjective, node: Node, totals: Int64s, ranges: Float64s, values: Float64s
) -> tuple[float, bool]:
    """The node takes the quantisation of the impure output that has the coarsest."""
    layout = objective.layout
    coarsest = output_of(layout, node, 0)
    least_fineness = np.inf
    for index in range(layout.n_outputs):
        output = output_of(layout, node, index)
        fineness = sqrt(output.target_scale) * sqrt(criterion.loss_scale(objective, output))
        if fineness < least_fineness and not _is_pure(layout, node, totals, ranges, index):
            coarsest = output
            least_fineness = fineness
    node.target_centre = coarsest.target_centre
    node.target_scale = coarsest.target_scale

    impurity = 0.0
    for index in range(layout.n_outputs):
        output = output_of(layout, node, index)
        whole = from_stat(left_at(layout, totals, 0), index * block_size(layout))
        is_pure = _is_pure(layout, node, totals, ranges, index)
        own_impurity, output.loss = criterion.impurity(objective, output, whole, is_pure)
        own_values = values[index * count_terms(layout) :]
        lowest = ranges[2 * index]
        criterion.leaf_values(objective, output, whole, lowest, ranges[2 * index + 1], own_values)

        rescaling = node.target_scale / output.target_scale
        rescaling *= criterion.loss_scale(objective, node) / criterion.loss_scale(objective, output)
        output.gain_factor = 0.0 if is_pure else rescaling / layout.n_outputs
        impurity += own_impurity * output.gain_factor
    return impurity, least_fineness == np.inf


#: Fills in the losses and `values`, and returns the impurity and whether the node is pure.
_measure = by_outputs(_describe_one_output, _describe_outputs)


@inline
def describe_node(
    objective: CompiledObjective,
    root: Root,
    node: Node,
    totals: Int64s,
    target_range: Float64s,
    statistics: Record,
    values: Float64s,
) -> bool:
    """Fill in the rest of a summed node, and what a tree reports of it. Say whether it is pure."""
    impurity, is_pure = _measure(objective, node, totals, target_range, values)
    float_weight = float(node.weight)
    gain_scale = criterion.gain_scale(objective, float_weight)
    scaled_weight = float_weight * criterion.loss_unit(objective) * gain_scale
    measurable_impurity = max(impurity, LEAST_IMPURITY)
    node.score_factor = FULL_SCORE / (measurable_impurity * scaled_weight)
    node.slack = LEAST_SLACK + SLACK_TIMES_IMPURITY / measurable_impurity
    node.slack += criterion.excess_gain(objective, node, totals) * node.score_factor

    limit = root.min_weight * min(node.weight_scale, MAX_LIMIT_SCALE)
    node.min_weight = int(min(max(np.ceil(limit * WEIGHT_TOLERANCE), 1.0), UNREACHABLE_LIMIT))

    entry_weight = node.weight / node.weight_scale
    loss_scale = criterion.loss_scale(objective, node)
    tree_loss = entry_weight / root.weight * impurity * (root.target_scale / node.target_scale)
    node.tree_loss = tree_loss * (root.loss_scale / loss_scale)

    statistics.size = node.size
    statistics.weight = entry_weight * root.unit
    statistics.impurity = impurity / node.target_scale / loss_scale
    return is_pure
