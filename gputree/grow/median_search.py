"""CART by absolute error: lists the columns that the stages are to sort, and picks the best cuts.

A category's levels are put in the order of their mean target, and then cut like numbers.
"""

import numpy as np

from gputree.backends.protocol import SortingStages
from gputree.backends.ranges import offsets, positions
from gputree.backends.records import (
    BY_SHARE,
    IN_ORDER,
    MEDIAN_SCAN,
    Bins,
    LevelCharge,
    MedianScans,
    NodeBatch,
    best_cuts,
    new_cuts,
)
from gputree.grow.candidates import best_subset_of_each_node
from gputree.grow.level_charge import apply_charge
from gputree.grow.subsets import SUBSET
from gputree.grow.tallies import read_lines, tally_requests
from gputree.grow.workspace import Workspace

_NO_LEVELS = np.empty(0, np.int64)


def _stages_and_scans(workspace: Workspace, batch: NodeBatch) -> tuple[SortingStages, np.ndarray]:
    """Return a MEDIAN_SCAN for each column of each node, and who can carry them out."""
    assert workspace.sorting, "Absolute error has no use for codes."
    nodes, columns = batch.pairs()
    scans = np.zeros(len(nodes), MEDIAN_SCAN)
    scans["node"] = nodes
    scans["column"] = columns
    return workspace.sorting, scans


def best_thresholds(workspace: Workspace, batch: NodeBatch, random_cuts: bool) -> np.ndarray:
    """Return each node's best CUT among its columns, which must be numeric."""
    stages, scans = _stages_and_scans(workspace, batch)
    if not len(scans):
        return new_cuts(len(batch.nodes))
    work = MedianScans(scans, _NO_LEVELS, _NO_LEVELS, workspace.bins, random_cuts)
    found = stages.scan_medians(batch.nodes, work)

    with_missing = scans.compress(found["n_missing"] > 0)
    if len(with_missing):
        with_missing["missing_left"] = 1
        more = stages.scan_medians(batch.nodes, work._replace(scans=with_missing))
        scans = np.concatenate([scans, with_missing])
        found = np.concatenate([found, more])

    cuts = new_cuts(len(scans))
    cuts["score"] = found["score"]
    cuts["key"] = found["key"]
    cuts["column"] = scans["column"]
    cuts["missing_left"] = scans["missing_left"]
    return best_cuts(cuts, scans["node"], len(batch.nodes))


def best_subsets(workspace: Workspace, batch: NodeBatch, charge: LevelCharge) -> np.ndarray:
    """As `subsets.best_subsets`."""
    stages, scans = _stages_and_scans(workspace, batch)
    if not len(scans):
        return best_subset_of_each_node(np.empty(0, SUBSET), _NO_LEVELS, len(batch.nodes), ())
    # Each scan is tallied as a node of its own, so that its lines can be told from the others'.
    scan_nodes = batch.nodes.take(scans["node"])
    requests = tally_requests(workspace, scan_nodes, np.arange(len(scans)), scans["column"])
    lines = read_lines(workspace, scan_nodes, requests)
    scans["n_levels"] = np.bincount(lines.nodes)
    scans["first_level"] = offsets(scans["n_levels"])
    weights = workspace.objective.weight(lines.sums.T)

    def scan_in(order: np.ndarray, chosen: np.ndarray, rule: int, term: int) -> np.ndarray:
        """Return the best SUBSET of each `chosen` scan, whose lines go left in this order."""
        ranks = np.empty(len(order), np.int64)
        ranks[order] = positions(scans["n_levels"])
        work = MedianScans(chosen, lines.keys, ranks, Bins.none(), random_cuts=False)
        found = stages.scan_medians(batch.nodes, work)

        subsets = np.zeros(len(chosen), SUBSET)
        subsets["score"] = found["score"]
        subsets["column"] = chosen["column"]
        subsets["rule"] = rule
        subsets["order_term"] = term
        last_left = order.take(chosen["first_level"] + found["key"], mode="clip")
        subsets["last_position"] = last_left - chosen["first_level"]
        apply_charge(charge, subsets, batch.nodes, chosen["node"], chosen["n_levels"])
        return subsets

    parts = []
    node_parts = []
    for term in workspace.objective.order_terms:
        by_share = np.lexsort((lines.sums[:, term] / weights, lines.nodes))
        parts.append(scan_in(by_share, scans, BY_SHARE, term))
        node_parts.append(scans["node"])
    charged = scans[charge.is_charged[scans["column"]]]
    if len(charged):
        parts.append(scan_in(np.arange(len(weights)), charged, IN_ORDER, term=0))
        node_parts.append(charged["node"])
    return best_subset_of_each_node(
        np.concatenate(parts),
        np.concatenate(node_parts),
        len(batch.nodes),
        tie_fields=("rule", "last_position"),
    )
