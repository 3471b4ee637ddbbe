"""From a criterion's gains to scores and ceilings, by the operations of `numpy/score.py`."""

from typing import Any, NamedTuple

import numpy as np

from gputree.backends.criterion import FORBIDDEN
from gputree.backends.numba import criterion
from gputree.backends.numba.annotations import Cut, Int64s, Node, Record
from gputree.backends.numba.compiler import inline, unsigned
from gputree.backends.numba.criterion import Ceiling, CompiledObjective
from gputree.backends.numba.layouts import (
    Layout,
    block_size,
    by_outputs,
    count_terms,
    counts_only,
    has_one_term,
    has_two_classes,
)
from gputree.backends.numba.left_sums import LeftSums, from_stat, left_stat
from gputree.backends.numba.outputs import output_of
from gputree.backends.records import FULL_SCORE, NO_CUT


@inline
def is_admissible(objective: CompiledObjective, node: Node, rows: int, weight: int) -> bool:
    """Say whether a cut with these `rows` and `weight` on its left leaves both sides enough."""
    enough_rows = min(rows, node.size - rows) >= objective.min_rows
    enough_weight = min(weight, node.weight - weight) >= node.min_weight
    return enough_rows & enough_weight


class OutputNode(NamedTuple):
    """What a criterion sees of a node with several outputs."""

    weight: int
    loss: float
    target_centre: float
    target_scale: float


@inline
def output_node(node: Node, output: Record) -> Any:
    return OutputNode(node.weight, output.loss, output.target_centre, output.target_scale)


@inline
def _mean_gain(
    objective: CompiledObjective, node: Node, totals: Int64s, n_terms: int, left: LeftSums
) -> float:
    layout = objective.layout
    gain = 0.0
    for index in range(layout.n_outputs):
        output = output_of(layout, node, index)
        if output.gain_factor > 0:
            first = index * block_size(layout)
            own_totals = totals[unsigned(first) :]
            own_left = from_stat(left, first)
            own = criterion.gain(
                objective, output_node(node, output), own_totals, n_terms, own_left
            )
            gain += own * output.gain_factor
    return gain


def _mean_ceiling_by(ceiling: Ceiling) -> Ceiling:
    @inline
    def mean_ceiling(
        objective: CompiledObjective, node: Node, totals: Int64s, before: LeftSums, after: LeftSums
    ) -> float:
        layout = objective.layout
        gain = 0.0
        for index in range(layout.n_outputs):
            output = output_of(layout, node, index)
            if output.gain_factor > 0:
                first = index * block_size(layout)
                own = ceiling(
                    objective,
                    output_node(node, output),
                    totals[unsigned(first) :],
                    from_stat(before, first),
                    from_stat(after, first),
                )
                gain += own * output.gain_factor
        return gain

    return mean_ceiling


def _one_ceiling_by(ceiling: Ceiling) -> Ceiling:
    @inline
    def one_ceiling(
        objective: CompiledObjective, node: Node, totals: Int64s, before: LeftSums, after: LeftSums
    ) -> float:
        return ceiling(objective, node, totals, before, after)

    return one_ceiling


@inline
def _one_gain(
    objective: CompiledObjective, node: Node, totals: Int64s, n_terms: int, left: LeftSums
) -> float:
    return criterion.gain(objective, node, totals, n_terms, left)


_gain = by_outputs(_one_gain, _mean_gain)
_ceiling = by_outputs(_one_ceiling_by(criterion.ceiling), _mean_ceiling_by(criterion.ceiling))
_rough_ceiling = by_outputs(
    _one_ceiling_by(criterion.rough_ceiling), _mean_ceiling_by(criterion.rough_ceiling)
)


@inline
def round_score(node: Node, gain: float) -> int:
    if gain == FORBIDDEN:
        return NO_CUT
    return int(min(max(gain * node.score_factor, 0.0), 2 * FULL_SCORE) + 0.5)


@inline
def score_cut(
    objective: CompiledObjective, node: Node, totals: Int64s, n_terms: int, left: LeftSums
) -> int:
    """Return a cut's score, or NO_CUT. The arguments are those of the criterion's `gain`."""
    if not is_admissible(objective, node, left.rows, left.weight):
        return NO_CUT
    return round_score(node, _gain(objective, node, totals, n_terms, left))


@inline
def direction_of(objective: CompiledObjective, column: int) -> int:
    """Return a column's monotonic direction. It is a constant 0 where none could have one."""
    if has_one_term(objective.layout) and len(objective.directions):
        return objective.directions[unsigned(column)]
    return 0


@inline
def score_threshold(
    objective: CompiledObjective, node: Node, totals: Int64s, column: int, left: LeftSums
) -> int:
    """As `score_cut` with all terms, for a numeric column, which may be monotonic."""
    layout = objective.layout
    direction = direction_of(objective, column)
    if direction:
        term = 1 if has_two_classes(layout) else 0
        if not criterion.keeps_direction(
            objective, node, direction, left.weight, left_stat(left, term), totals[term]
        ):
            return NO_CUT
    return score_cut(objective, node, totals, count_terms(layout), left)


@inline
def score_ceiling(
    objective: CompiledObjective,
    node: Node,
    totals: Int64s,
    before: LeftSums,
    after: LeftSums,
    floor: int,
) -> float:
    """Bound the scores of all cuts whose left sides lie from `before` to `after`.

    A range without an admissible cut gets less than NO_CUT. A bound below `floor` may be rough.
    """
    too_few_rows = min(after.rows, node.size - before.rows) < objective.min_rows
    if too_few_rows or min(after.weight, node.weight - before.weight) < node.min_weight:
        return NO_CUT - 1.0
    rough_gain = _rough_ceiling(objective, node, totals, before, after)
    rough_score = rough_gain * node.score_factor + node.slack
    if rough_score < floor:
        return rough_score
    gain = _ceiling(objective, node, totals, before, after)
    return gain * node.score_factor + node.slack


@inline
def unbeatable_score(layout: Layout, node: Node) -> float:
    """Return a score after which no later column can win."""
    if node.size == 2:  # All cuts are the same.
        return 0.0
    if counts_only(layout):  # Both sides are pure. With weights, rounding could give more.
        return FULL_SCORE
    return np.inf


@inline
def keep_if_better(
    cut: Cut, score: int, column: int, key: int, missing_left: int, code: int
) -> None:
    """Replace `cut` by one in the bin `code`, if that wins in the order of `best_cuts`."""
    if score == NO_CUT or score < cut.score:
        return
    if score > cut.score or (column, key, missing_left) < (cut.column, cut.key, cut.missing_left):
        cut.score = score
        cut.column = column
        cut.key = key
        cut.missing_left = missing_left
        cut.first_code = code
        cut.last_code = code
