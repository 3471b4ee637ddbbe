"""Restates the learning parameters for each tree, in the units that its nodes are measured in."""

import numpy as np

from gputree.backends.criterion import Objective
from gputree.backends.records import ROOT, GrowthRules
from gputree.grow.column_sampling import sums_drawn_columns
from gputree.grow.growth_state import GrowthState
from gputree.grow.interactions import column_groups
from gputree.grow.quantisation import entry_weight

#: Entries weigh at most 1 and are fewer than 2**32, so no node reaches this weight. A higher limit
#: would mean the same, and could overflow.
_UNREACHABLE_WEIGHT = 2.0**60
#: Keeps a limit on the sum of hessians finite, however small the sample weights are.
_MAX_WEIGHT = 2.0**400


def one_row_weight(state: GrowthState) -> float:
    """Return the weight of an entry whose sample weight is 1. C4.5's limits count rows so."""
    return min(1.0 / float(state.units[0]), _UNREACHABLE_WEIGHT)


def growth_rules(
    state: GrowthState, objective: Objective, n_levels: np.ndarray, small_node: int, at_roots: bool
) -> GrowthRules:
    """Return the rules for trees whose roots have been described, and have their `tree_loss`."""
    settings = state.settings
    scales = state.roots["target_scale"]
    losses = state.roots["tree_loss"]

    roots = np.empty(len(state.roots), ROOT)
    roots["weight"] = entry_weight(state.roots)
    roots["target_scale"] = scales
    roots["loss_scale"] = objective.loss_scale(state.roots)
    roots["tree_loss"] = np.where(losses != 0, losses, 1.0)
    roots["unit"] = state.units
    roots["min_weight"] = settings.min_weight_fraction * roots["weight"]
    if settings.algorithm.c45_rules:
        by_rows = settings.min_rows_leaf * one_row_weight(state)
        roots["min_weight"] = np.maximum(roots["min_weight"], by_rows)
    with np.errstate(over="ignore"):
        roots["min_weight"] = np.maximum(
            roots["min_weight"], np.minimum(settings.min_weight_leaf / state.units, _MAX_WEIGHT)
        )
        roots["min_gain"] = settings.min_decrease * scales * roots["loss_scale"]

    return GrowthRules(
        roots=roots,
        n_levels=n_levels,
        level_charge=state.level_charge,
        max_depth=settings.max_depth,
        min_size=max(settings.min_rows_split, 2 * settings.min_rows_leaf),
        max_columns=settings.max_columns,
        random_cuts=settings.random_cuts,
        is_boosted=at_roots and settings.n_scores > 0,
        max_leaves=settings.max_leaves or 0,
        column_groups=column_groups(settings.interaction_groups, len(n_levels)),
        small_node=small_node,
        sums_drawn_columns=sums_drawn_columns(settings.max_columns, len(n_levels)),
    )
