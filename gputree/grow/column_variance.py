"""The share of a numeric target's variance that a split on each column alone would remove.

As in `column_gains`, a category gets a branch for each level and a number two, and a column is
measured on the entries whose value in it is known.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import take, to_host
from gputree.backends.ranges import range_numbers, ranges
from gputree.backends.records import FULL_SCORE, IN_ORDER, NO_CUT, NodeBatch, Tally
from gputree.grow.node_summary import describe_nodes
from gputree.grow.tallies import (
    has_missing_line,
    last_lines,
    level_scans,
    tally_in_rounds,
    tally_requests,
)
from gputree.grow.workspace import Workspace


class VarianceGains(NamedTuple):
    """How well each column would split the root. Each array is [n_cols]."""

    variance: float  #: the root's, in the target's own unit
    share: np.ndarray  #: of the variance, that the split removes
    has_cut: np.ndarray  #: whether the column is numeric, and has two values to cut between
    highest_left: np.ndarray  #: the keys on either side of the best cut
    lowest_right: np.ndarray


class _KnownParts(NamedTuple):
    """For some columns, the lines of a tally that hold their known values."""

    columns: np.ndarray
    first_line: np.ndarray
    n_lines: np.ndarray
    totals: np.ndarray  #: [len(columns), n_stats]

    def where(self, mask: np.ndarray) -> "_KnownParts":
        return _KnownParts(*(field[mask] for field in self))


def measure_variance(workspace: Workspace, root: np.ndarray) -> VarianceGains:
    """Measure every column at the NODE [1] `root`. The criterion must be the squared error."""
    summary = describe_nodes(workspace.stages, workspace.objective, root)
    root["min_weight"] = 1  # Any side that is not empty will do.
    n_cols = len(workspace.kinds)
    scale = root["target_scale"].item()
    gains = VarianceGains(
        variance=summary.impurity.item() / scale / scale,
        share=np.zeros(n_cols),
        has_cut=np.zeros(n_cols, bool),
        highest_left=np.zeros(n_cols, np.int64),
        lowest_right=np.zeros(n_cols, np.int64),
    )
    if summary.pure.item():
        return gains

    requests = tally_requests(workspace, root, np.zeros(n_cols, np.int64), np.arange(n_cols))
    for tallied, tally in tally_in_rounds(workspace, root, requests):
        has_missing = has_missing_line(workspace, tallied, tally)
        totals = summary.totals.repeat(len(tallied), axis=0)
        totals[has_missing] -= to_host(take(tally.sums, last_lines(tally)[has_missing]))
        known = _KnownParts(tallied["column"], tally.starts, tally.sizes - has_missing, totals)
        known = known.where(known.n_lines > 1)
        is_category = workspace.is_categorical[known.columns]
        if is_category.any():
            _measure_levels(workspace, root, tally, known.where(is_category), gains)
        if not is_category.all():
            _measure_cuts(workspace, root, tally, known.where(~is_category), gains)
    np.minimum(gains.share, 1.0, out=gains.share)  # Rounding may leave it just above.
    return gains


def _measure_levels(
    workspace: Workspace, root: np.ndarray, tally: Tally, known: _KnownParts, gains: VarianceGains
) -> None:
    """Fill in `gains` for categories, from the spread of their levels' means."""
    objective = workspace.objective
    sums = to_host(take(tally.sums, ranges(known.first_line, known.n_lines))).T
    part_of_line = range_numbers(known.n_lines)
    weight = objective.weight(sums)
    level_means = sums[objective.mean_term] / np.maximum(weight, 1)
    known_weight = objective.weight(known.totals.T)
    known_means = known.totals[:, objective.mean_term] / np.maximum(known_weight, 1)
    removed = weight * (level_means - known_means[part_of_line]) ** 2
    gains.share[known.columns] = np.bincount(part_of_line, removed) / root["loss"]


def _measure_cuts(
    workspace: Workspace, root: np.ndarray, tally: Tally, known: _KnownParts, gains: VarianceGains
) -> None:
    """Fill in `gains` for numeric columns. Each known part is scanned as a node of its own."""
    parts = root.repeat(len(known.columns))
    parts["size"], parts["weight"] = workspace.objective.rows_and_weight(known.totals.T)
    # The criterion's gain has the node's weight as a factor, and scores are to be the root's.
    parts["score_factor"] *= root["weight"] / np.maximum(parts["weight"], 1)
    scans = level_scans(np.arange(len(parts)), known.first_line, known.n_lines)
    batch = NodeBatch(parts, known.totals, np.arange(len(workspace.kinds))[None])
    cuts = workspace.stages.scan_levels(tally, batch, scans, IN_ORDER)

    has_cut = cuts["score"] > NO_CUT
    columns = known.columns[has_cut]
    cuts = cuts[has_cut]
    gains.has_cut[columns] = True
    gains.share[columns] = cuts["score"] / FULL_SCORE
    gains.highest_left[columns] = to_host(take(tally.keys, cuts["last_left"]))
    gains.lowest_right[columns] = to_host(take(tally.keys, cuts["last_left"] + 1))
