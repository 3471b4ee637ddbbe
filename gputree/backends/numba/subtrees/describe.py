"""Sums a node and fills in its fields, as `grow/node_summary.py` and `grow/quantisation.py` do."""

from math import frexp, ldexp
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
    count_terms,
    counts_only,
    is_numeric,
    rows_and_weight,
)
from gputree.backends.numba.left_sums import left_at
from gputree.backends.numba.linking import LinkedCall, Linker, run
from gputree.backends.numba.subtrees.current import Current
from gputree.backends.numba.summarise import summarise_call
from gputree.backends.records import FULL_SCORE

#: A node that weighs less than this gets a finer quantisation.
_LEAST_WEIGHT = 2**WEIGHT_BITS // WEIGHT_SHRINK
_MAX_TARGET_SCALE = 2.0**MAX_SCALE_EXPONENT


class Summariser(NamedTuple):
    """Sums the current node."""

    summarise: LinkedCall
    target_range: Float64s  #: [2]: the least and the greatest target. Undefined for classes.

    @classmethod
    def new(cls, linker: Linker, entries: Entries, current: Current) -> "Summariser":
        ranges = np.empty((1, 2))
        call = summarise_call(entries, current.nodes, current.pieces, current.totals, ranges)
        return cls(linker.link(call), ranges[0])


@inline
def _requantise(layout: Layout, node: Node, weight: int, lowest: float, highest: float) -> bool:
    """Give the node a finer quantisation if its own is too coarse, and say whether it was."""
    if counts_only(layout):
        return False
    too_coarse = weight < _LEAST_WEIGHT
    if is_numeric(layout):
        is_narrow = (highest / 2 - lowest / 2) * node.target_scale < 0.5 / RANGE_SHRINK
        can_be_finer = lowest < highest and node.target_scale < _MAX_TARGET_SCALE
        too_coarse |= is_narrow and can_be_finer
        if too_coarse:
            centre = lowest / 2 + highest / 2 + 0.0
            exponent = frexp(max(highest - centre, centre - lowest))[1]
            node.target_centre = centre
            node.target_scale = ldexp(1.0, min(-exponent, MAX_SCALE_EXPONENT))
    if too_coarse:
        node.weight_scale *= ldexp(1.0, WEIGHT_BITS - frexp(float(weight))[1])
    return too_coarse


@inline
def summarise_node(layout: Layout, summariser: Summariser, node: Node, totals: Int64s) -> bool:
    """Fill `totals`. Return whether the node has had to leave its parent's quantisation."""
    is_requantised = False
    while True:
        run(summariser.summarise)
        node.weight = rows_and_weight(layout, totals, 0)[1]
        lowest = summariser.target_range[0]
        highest = summariser.target_range[1]
        if not _requantise(layout, node, node.weight, lowest, highest):
            return is_requantised
        is_requantised = True


@inline
def is_pure(layout: Layout, node: Node, totals: Int64s, target_range: Float64s) -> bool:
    if is_numeric(layout):
        return target_range[0] == target_range[1]
    heaviest = 0
    for term in range(count_terms(layout)):
        heaviest = max(heaviest, totals[term])
    return heaviest == node.weight


@inline
def describe_node(
    objective: CompiledObjective,
    root: Root,
    node: Node,
    totals: Int64s,
    target_range: Float64s,
    statistics: Record,
    values: Float64s,
) -> None:
    """Fill in the rest of a summed node, and what a tree reports of it."""
    whole = left_at(objective.layout, totals, 0)
    pure = is_pure(objective.layout, node, totals, target_range)
    impurity, loss = criterion.impurity(objective, whole, pure)

    float_weight = float(node.weight)
    gain_scale = criterion.gain_scale(objective, float_weight)
    scaled_weight = float_weight * criterion.loss_unit(objective) * gain_scale
    measurable_impurity = max(impurity, LEAST_IMPURITY)
    node.loss = loss
    node.score_factor = FULL_SCORE / (measurable_impurity * scaled_weight)
    node.slack = LEAST_SLACK + SLACK_TIMES_IMPURITY / measurable_impurity

    limit = root.min_weight * min(node.weight_scale, MAX_LIMIT_SCALE)
    node.min_weight = int(min(max(np.ceil(limit * WEIGHT_TOLERANCE), 1.0), UNREACHABLE_LIMIT))

    entry_weight = node.weight / node.weight_scale
    to_root_scale = root.target_scale / node.target_scale
    node.tree_loss = entry_weight / root.weight * impurity * to_root_scale * to_root_scale

    statistics.size = node.size
    statistics.weight = entry_weight * root.unit
    statistics.impurity = impurity / node.target_scale / node.target_scale
    criterion.leaf_values(objective, node, whole, target_range[0], target_range[1], values)
