"""From a criterion's gains to scores and ceilings. Other back ends repeat scores to the bit."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gputree.backends.criterion import FORBIDDEN, NodeFields, Objective, Terms
from gputree.backends.records import FULL_SCORE, NO_CUT, NodeBatch


class LeftSides(NamedTuple):
    """The left sides of some cuts, whose sums may be too many to hold at once."""

    rows: np.ndarray
    weight: np.ndarray
    #: Gives the sums [len(stats), ...] of some statistics of one output.
    sums: Callable[[np.ndarray], np.ndarray]
    #: For each output, its terms in the groups in which `sums` is to be asked for them.
    term_groups: Sequence[Sequence[np.ndarray]]


def terms_of(objective: Objective, output: int) -> np.ndarray:
    """Return the statistics that are an output's terms."""
    return output * objective.block_size + np.arange(objective.n_terms)


def mean_over_outputs(
    objective: Objective, node: NodeFields, gain_of: Callable[[int, NodeFields], np.ndarray]
) -> np.ndarray:
    """Return a node's gains, given a function of an output's number and its fields."""
    if not objective.output_classes:
        return gain_of(0, node)
    gain = np.zeros(())
    for output in range(objective.n_outputs):
        fields = node.of_output(output)
        is_impure = fields.gain_factor > 0
        if is_impure.any():
            gain = gain + np.where(is_impure, gain_of(output, fields), 0.0) * fields.gain_factor
    return gain


def is_admissible(
    objective: Objective, node: NodeFields, left_rows: np.ndarray, left_weight: np.ndarray
) -> np.ndarray:
    """Say which cuts leave both sides enough rows and weight."""
    enough_rows = np.minimum(left_rows, node.size - left_rows) >= objective.min_rows
    enough_weight = np.minimum(left_weight, node.weight - left_weight) >= node.min_weight
    return enough_rows & enough_weight


def round_scores(
    objective: Objective,
    node: NodeFields,
    left_rows: np.ndarray,
    left_weight: np.ndarray,
    gain: np.ndarray,
) -> np.ndarray:
    """Return int64 scores, and NO_CUT for the cuts that are forbidden or leave a side too small."""
    scores = (np.clip(gain * node.score_factor, 0.0, 2 * FULL_SCORE) + 0.5).astype(np.int64)
    is_allowed = is_admissible(objective, node, left_rows, left_weight) & (gain != FORBIDDEN)
    return np.where(is_allowed, scores, NO_CUT)


def score_sides(
    objective: Objective,
    batch: NodeBatch,
    nodes: np.ndarray,
    columns: np.ndarray | None,
    left: LeftSides,
) -> np.ndarray:
    """Score cuts. `nodes`, which are of the batch, and `columns` broadcast with them.

    Cuts of categories, which are never monotonic, need no `columns`.
    """
    node = NodeFields(batch.nodes, nodes)

    def terms(groups: Sequence[np.ndarray]) -> Iterator[Terms]:
        for stats in groups:
            yield left.sums(stats), batch.totals.T[stats].take(nodes, axis=1)

    def gain_of(output: int, fields: NodeFields) -> np.ndarray:
        output_terms = terms(left.term_groups[output])
        return objective.criterion.gain(objective.one_output, fields, left.weight, output_terms)

    gain = mean_over_outputs(objective, node, gain_of)
    if columns is not None and len(objective.directions):
        (((left_sum,), (total,)),) = terms([np.array([objective.mean_term])])
        is_allowed = objective.criterion.keeps_directions(
            node, objective.directions[columns], left.weight, left_sum, total
        )
        gain = np.where(is_allowed, gain, FORBIDDEN)
    return round_scores(objective, node, left.rows, left.weight, gain)


def score_cuts(
    objective: Objective,
    batch: NodeBatch,
    nodes: np.ndarray,
    columns: np.ndarray | None,
    left: np.ndarray,
) -> np.ndarray:
    """As `score_sides`, for cuts that have the sums `left` [n_stats, ...] on their left."""

    def sums(stats: np.ndarray) -> np.ndarray:
        return left[stats[0] : stats[-1] + 1]

    term_groups = [[terms_of(objective, output)] for output in range(objective.n_outputs)]
    sides = LeftSides(*objective.rows_and_weight(left), sums, term_groups)
    return score_sides(objective, batch, nodes, columns, sides)


def score_ceilings(
    objective: Objective, batch: NodeBatch, nodes: np.ndarray, before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """Bound the scores of all cuts whose left sums lie from `before` to `after` [n_stats, ...].

    `nodes` is as for `score_sides`. A range without an admissible cut gets less than NO_CUT.
    """
    node = NodeFields(batch.nodes, nodes)
    totals = batch.totals.T[:, nodes]

    def ceiling_of(output: int, fields: NodeFields) -> np.ndarray:
        sums = [objective.output_sums(each, output) for each in (totals, before, after)]
        return objective.criterion.ceiling(objective.one_output, fields, *sums)

    gain = mean_over_outputs(objective, node, ceiling_of)
    rows_before, weight_before = objective.rows_and_weight(before)
    rows_after, weight_after = objective.rows_and_weight(after)
    enough_rows = np.minimum(rows_after, node.size - rows_before) >= objective.min_rows
    enough_weight = np.minimum(weight_after, node.weight - weight_before) >= node.min_weight
    ceilings = gain * node.score_factor + node.slack
    return np.where(enough_rows & enough_weight, ceilings, NO_CUT - 1.0)
