"""CART on categories: which levels go left. Missing values count as one more level.

For regression and two classes, some prefix of the levels in the order of their mean target is the
best of all subsets. With more classes, every subset is tried where levels are few, and otherwise
the prefixes in the order of each of the heaviest classes' shares. With several outputs, the
prefixes in each one's orders are tried.
"""

from functools import partial

import numpy as np

from gputree.backends.constants import MAX_LEVELS_IN_FULL, MAX_ORDERINGS
from gputree.backends.criterion import Objective
from gputree.backends.numpy.scan_levels import shares
from gputree.backends.ranges import offsets, positions
from gputree.backends.records import ANY_SUBSET, BY_SHARE, IN_ORDER, LevelCharge, NodeBatch, Tally
from gputree.grow.candidates import best_subset_of_each_node
from gputree.grow.level_charge import apply_charge, reach_of_a_split
from gputree.grow.partition import LevelSides
from gputree.grow.tallies import (
    has_missing_line,
    level_scans,
    read_lines,
    tally_in_rounds,
    tally_requests,
)
from gputree.grow.workspace import Workspace

#: A candidate for a split of a category. It does not list its levels, since most candidates lose;
#: `level_sides` finds them again. A level's *position* counts the node's levels with lower keys.
SUBSET = np.dtype(
    [
        ("score", "i8"),  # Less the charge.
        ("charge", "i8"),  # For the column's levels: see `level_charge`.
        ("column", "i8"),
        ("rule", "i8"),  # IN_ORDER, BY_SHARE or ANY_SUBSET. The other rules' fields are 0.
        ("order_term", "i8"),  # For BY_SHARE: the term whose share orders the levels,
        ("last_position", "i8"),  # and the position of the last level in that order to go left.
        ("left_mask", "i8"),  # For ANY_SUBSET: a bit for each position that goes left.
    ]
)

#: Shifts are limited to this, which keeps them defined. No mask is nearly so long.
_HIGHEST_MASK_BIT = 62


def best_subsets(workspace: Workspace, batch: NodeBatch, charge: LevelCharge) -> np.ndarray:
    """Return each node's best SUBSET among its allowed columns, which must be categories.

    Of equal subsets of one column, one IN_ORDER wins, then the lowest position or mask, and then
    the first ordering.
    """
    node_indices, columns = batch.pairs()
    all_requests = tally_requests(workspace, batch.nodes, node_indices, columns)
    objective = workspace.objective
    reach = np.ones(len(batch.nodes))
    if charge.is_charged.any() and not len(objective.order_terms):
        reach = reach_of_a_split(batch.totals[:, : objective.n_classes])
    subset_parts = [np.empty(0, SUBSET)]
    node_parts = [np.empty(0, np.int64)]
    for requests, tally in tally_in_rounds(workspace, batch.nodes, all_requests):
        in_full = _has_few_levels(workspace, requests, tally)
        for scan, applies in (
            (partial(_scan_once, IN_ORDER), charge.is_charged[requests["column"]]),
            (partial(_scan_once, ANY_SUBSET), in_full),
            (_scan_by_share, ~in_full),
        ):
            chosen = np.flatnonzero(applies & (tally.sizes > 1))
            if len(chosen):
                subsets, scans = scan(workspace, batch, requests, tally, chosen)
                apply_charge(
                    charge, subsets, batch.nodes, scans["node"], scans["size"], reach[scans["node"]]
                )
                subset_parts.append(subsets)
                node_parts.append(scans["node"])
    return best_subset_of_each_node(
        np.concatenate(subset_parts),
        np.concatenate(node_parts),
        len(batch.nodes),
        tie_fields=("rule", "last_position", "left_mask"),
    )


def _has_few_levels(workspace: Workspace, requests: np.ndarray, tally: Tally) -> np.ndarray:
    """Return which requests get every subset tried."""
    if len(workspace.objective.order_terms):
        return np.zeros(len(requests), bool)
    n_levels = np.where(has_missing_line(workspace, requests, tally), tally.sizes - 1, tally.sizes)
    return n_levels <= MAX_LEVELS_IN_FULL


def _scan_once(
    rule: int,
    workspace: Workspace,
    batch: NodeBatch,
    requests: np.ndarray,
    tally: Tally,
    chosen: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each chosen request's best SUBSET by IN_ORDER or ANY_SUBSET, and its LEVEL_SCAN."""
    scans = level_scans(requests["node"][chosen], tally.starts[chosen], tally.sizes[chosen])
    level_cuts = workspace.stages.scan_levels(tally, batch, scans, rule)
    subsets = np.zeros(len(scans), SUBSET)
    subsets["score"] = level_cuts["score"]
    subsets["column"] = requests["column"][chosen]
    subsets["rule"] = rule
    if rule == IN_ORDER:
        subsets["last_position"] = level_cuts["last_left"] - scans["start"]
    else:
        subsets["left_mask"] = level_cuts["left_mask"]
    return subsets, scans


def _scan_by_share(
    workspace: Workspace, batch: NodeBatch, requests: np.ndarray, tally: Tally, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best SUBSET in each ordering of each chosen request, and its LEVEL_SCAN."""
    totals = batch.totals[requests["node"][chosen]]
    indices, terms = _orderings(workspace.objective, totals)
    scanned = chosen[indices]
    scans = level_scans(requests["node"][scanned], tally.starts[scanned], tally.sizes[scanned])
    scans["order_term"] = terms
    level_cuts = workspace.stages.scan_levels(tally, batch, scans, BY_SHARE)
    subsets = np.zeros(len(scans), SUBSET)
    subsets["score"] = level_cuts["score"]
    subsets["column"] = requests["column"][scanned]
    subsets["rule"] = BY_SHARE
    subsets["order_term"] = terms
    subsets["last_position"] = level_cuts["last_left"] - scans["start"]
    return subsets, scans


def _orderings(objective: Objective, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the orderings to try in nodes with these totals: each one's node, and its term."""
    n_classes = objective.n_classes
    terms = objective.order_terms
    if len(terms):
        return np.arange(len(totals)).repeat(len(terms)), np.tile(terms, len(totals))
    heaviest = np.argsort(-totals[:, :n_classes], axis=1, kind="stable")[:, :MAX_ORDERINGS]
    nodes, ranks = np.nonzero(np.take_along_axis(totals, heaviest, axis=1))  # Not absent classes.
    return nodes, heaviest[nodes, ranks]


def level_sides(workspace: Workspace, nodes: np.ndarray, subsets: np.ndarray) -> LevelSides:
    """Tally each node by the column of its SUBSET, and say which of its levels go left."""
    requests = tally_requests(workspace, nodes, np.arange(len(nodes)), subsets["column"])
    lines = read_lines(workspace, nodes, requests)
    n_lines = np.bincount(lines.nodes)
    position = positions(n_lines)

    # Each line is judged by all rules, and then takes the answer of its subset's rule.
    share = shares(workspace.objective, lines.sums, subsets["order_term"][lines.nodes])
    last_share = share[offsets(n_lines) + subsets["last_position"]][lines.nodes]
    is_not_later = position <= subsets["last_position"][lines.nodes]
    in_prefix = (share < last_share) | ((share == last_share) & is_not_later)

    shifted_mask = subsets["left_mask"][lines.nodes] >> np.minimum(position, _HIGHEST_MASK_BIT)
    in_mask = (shifted_mask & 1) == 1

    rules = subsets["rule"][lines.nodes]
    goes_left = np.select(
        [rules == IN_ORDER, rules == BY_SHARE], [is_not_later, in_prefix], in_mask
    )
    return LevelSides(lines.nodes, lines.keys, goes_left)
