"""Each column's gain and split information at each node, as ID3 and C4.5 measure them.

A column is measured on the entries whose value in it is known, and its gain is then multiplied by
their share of the node's weight. Split information and numeric cuts are only for a criterion whose
loss is in bits.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import take, to_host
from gputree.backends.numpy.arithmetic import log2, xlog2x, xlog2x_unit
from gputree.backends.numpy.criteria.classes import ClassCriterion
from gputree.backends.records import (
    BRANCH_SCAN,
    BY_SIDE,
    FULL_SCORE,
    IN_ORDER,
    NO_CUT,
    NodeBatch,
    Tally,
)
from gputree.grow.quantisation import quantised_limit
from gputree.grow.tallies import has_missing_line, last_lines, level_scans, tally_in_rounds
from gputree.grow.workspace import Workspace

#: Branches are summed as integers. Each is rounded to this many steps for a mean impurity of 1.
_BRANCH_STEPS = 2.0**48
#: C4.5 asks each side of a numeric cut for a tenth of a class's even share of the node,
_SIDE_DIVISOR = 10
#: but for no more than this many rows.
_MAX_SIDE_ROWS = 25
#: Stages may skip cuts that cannot pay their price, so they are told a little less, to be safe.
_PRICE_DISCOUNT = 0.999


class ColumnGains(NamedTuple):
    """How well each column would split each node. Each field is [n_nodes, n_cols]."""

    usable: np.ndarray  #: whether the column can split the node within the limits
    gain: np.ndarray  #: the fall in impurity
    split_info: np.ndarray  #: the entropy of the branches' weights, missing values being one more
    #: The branches' mean impurity. NaN for a numeric column whose best cut was searched for.
    branch_impurity: np.ndarray
    #: The further copies that it takes to send entries with missing values down every branch.
    n_copies: np.ndarray
    # Of a numeric column whose best cut was searched for:
    n_cuts: np.ndarray  #: its admissible cuts
    highest_left: np.ndarray  #: the keys on either side of the best of them
    lowest_right: np.ndarray

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> "ColumnGains":
        """Return gains by which no column is usable."""
        return cls(
            usable=np.zeros(shape, bool),
            gain=np.zeros(shape),
            split_info=np.zeros(shape),
            branch_impurity=np.full(shape, np.nan),
            n_copies=np.zeros(shape, np.int64),
            n_cuts=np.zeros(shape, np.int64),
            highest_left=np.zeros(shape, np.int64),
            lowest_right=np.zeros(shape, np.int64),
        )

    def cut_costs(self, n_rows: np.ndarray) -> np.ndarray:
        """Return the bits for each of a node's `n_rows` that it takes to name an admissible cut."""
        return log2(np.maximum(self.n_cuts, 1.0)) / n_rows[:, None]


def measure_columns(
    workspace: Workspace,
    batch: NodeBatch,
    requests: np.ndarray,
    *,
    every_branch_large: bool = False,
    one_row_weight: float | None = None,
) -> ColumnGains:
    """Measure the columns that the TALLY_REQUEST records name.

    A category gets a branch for each level, and a request by side one for each side. Those are
    usable if two branches reach the limits, or with `every_branch_large` if all do that are not
    empty. Any other numeric column is measured at its best cut. If `one_row_weight` is given, which
    is the weight of an entry whose sample weight is 1, that cut is subject to C4.5's limit.
    """
    gains = ColumnGains.blank((len(batch.nodes), len(workspace.kinds)))
    needs_cut = ~workspace.is_categorical[requests["column"]] & (requests["method"] != BY_SIDE)
    for tallied, tally in tally_in_rounds(workspace, batch.nodes, requests.compress(~needs_cut)):
        known = _known_parts(workspace, batch, tallied, tally)
        _measure_branches(workspace, batch, tally, known, every_branch_large, gains)
        gains.n_copies[known.nodes, known.columns] = known.n_missing * (known.n_lines - 1)
    for tallied, tally in tally_in_rounds(workspace, batch.nodes, requests.compress(needs_cut)):
        known = _known_parts(workspace, batch, tallied, tally)
        _measure_cuts(workspace, batch, tally, known, one_row_weight, gains)
        gains.n_copies[known.nodes, known.columns] = known.n_missing
    return gains


class _KnownParts(NamedTuple):
    """For each request of a tally, the part of its node whose value in its column is known."""

    nodes: np.ndarray  #: indices into the batch
    columns: np.ndarray
    first_line: np.ndarray
    n_lines: np.ndarray
    n_missing: np.ndarray  #: the node's other entries
    totals: np.ndarray  #: [n_requests, n_stats]
    weight: np.ndarray  #: quantised
    loss: np.ndarray
    to_mean: np.ndarray  #: a loss times this is its mean over the whole node's weight
    #: The split information, before each known branch's `weight * log2(weight)` is taken off.
    gross_split_info: np.ndarray

    def where(self, mask: np.ndarray) -> "_KnownParts":
        if mask.all():
            return self
        indices = np.flatnonzero(mask)
        return _KnownParts(*(field.take(indices, axis=0) for field in self))


def _known_parts(
    workspace: Workspace, batch: NodeBatch, requests: np.ndarray, tally: Tally
) -> _KnownParts:
    objective = workspace.objective
    criterion = objective.criterion
    if not isinstance(criterion, ClassCriterion):
        raise TypeError(f"Columns cannot be measured by {criterion.name}, which is not of classes.")

    has_missing = has_missing_line(workspace, requests, tally)
    totals = batch.totals[requests["node"]]
    totals[has_missing] -= to_host(take(tally.sums, last_lines(tally)[has_missing]))
    known_weight = objective.weight(totals.T)
    node_weight = batch.nodes["weight"][requests["node"]]
    missing_weight = node_weight - known_weight

    to_mean = 1.0 / (node_weight * criterion.loss_unit(objective))
    gross_bits = xlog2x(objective, node_weight) - xlog2x(objective, missing_weight)
    return _KnownParts(
        nodes=requests["node"],
        columns=requests["column"],
        first_line=tally.starts,
        n_lines=np.where(has_missing, tally.sizes - 1, tally.sizes),
        n_missing=batch.nodes["size"][requests["node"]] - objective.rows(totals.T),
        totals=totals,
        weight=known_weight,
        loss=criterion.loss(objective, totals.T),
        to_mean=to_mean,
        gross_split_info=gross_bits * to_mean,
    )


def _measure_branches(
    workspace: Workspace,
    batch: NodeBatch,
    tally: Tally,
    known: _KnownParts,
    every_branch_large: bool,
    gains: ColumnGains,
) -> None:
    """Fill in `gains` for splits that have a branch for each line."""
    known = known.where(known.n_lines > 0)
    if not len(known.nodes):
        return
    scans = np.empty(len(known.nodes), BRANCH_SCAN)
    scans["node"] = known.nodes
    scans["start"] = known.first_line
    scans["size"] = known.n_lines
    scans["scale"] = known.to_mean * _BRANCH_STEPS
    sums = workspace.stages.scan_branches(tally, batch.nodes, scans)

    node_weight = batch.nodes["weight"][known.nodes]
    remaining_loss = sums["loss"] / _BRANCH_STEPS
    split_info = known.gross_split_info - sums["weight_log_weight"] / _BRANCH_STEPS
    # With one branch the information is 0, of which rounding would leave a trace.
    divides_node = (known.n_lines > 1) | (known.weight < node_weight)
    n_needed = np.maximum(known.n_lines, 2) if every_branch_large else 2

    measured = known.nodes, known.columns
    gains.usable[measured] = sums["n_large_enough"] >= n_needed
    gains.gain[measured] = np.maximum(known.loss * known.to_mean - remaining_loss, 0.0)
    gains.split_info[measured] = np.where(divides_node, split_info, 0.0)
    gains.branch_impurity[measured] = remaining_loss * (node_weight / known.weight)


def _measure_cuts(
    workspace: Workspace,
    batch: NodeBatch,
    tally: Tally,
    known: _KnownParts,
    one_row_weight: float | None,
    gains: ColumnGains,
) -> None:
    """Fill in `gains` for numeric columns, each at its best cut."""
    objective = workspace.objective
    known = known.where(known.n_lines > 1)
    if not len(known.nodes):
        return
    # Each known part is scanned as a node of its own, with the whole node's `score_factor`.
    parts = batch.nodes.take(known.nodes)
    parts["size"], parts["weight"] = objective.rows_and_weight(known.totals.T)
    parts["loss"] = known.loss
    scans = level_scans(np.arange(len(parts)), known.first_line, known.n_lines)
    if one_row_weight is not None:
        _apply_c45_limits(workspace, parts, scans, one_row_weight)
    parts_batch = NodeBatch(parts, known.totals, batch.columns[:1])
    cuts = workspace.stages.scan_levels(tally, parts_batch, scans, IN_ORDER)

    has_cut = cuts["score"] > NO_CUT
    known = known.where(has_cut)
    cuts = cuts[has_cut]
    left_bits = xlog2x(objective, cuts["left_weight"])
    right_bits = xlog2x(objective, known.weight - cuts["left_weight"])
    neighbours = np.stack([cuts["last_left"], cuts["last_left"] + 1])
    highest_left, lowest_right = to_host(take(tally.keys, neighbours))

    measured = known.nodes, known.columns
    gains.usable[measured] = True
    gains.gain[measured] = cuts["score"] / parts["score_factor"][has_cut] * known.to_mean
    gains.split_info[measured] = known.gross_split_info - (left_bits + right_bits) * known.to_mean
    gains.n_cuts[measured] = cuts["n_admissible"]
    gains.highest_left[measured] = highest_left
    gains.lowest_right[measured] = lowest_right


def _apply_c45_limits(
    workspace: Workspace, parts: np.ndarray, scans: np.ndarray, one_row_weight: float
) -> None:
    """Raise the parts' least weight of a side, and tell their scans what naming a cut will cost."""
    objective = workspace.objective
    by_share = parts["weight"] / (_SIDE_DIVISOR * objective.n_classes)
    by_rows = _MAX_SIDE_ROWS * one_row_weight * parts["weight_scale"]
    least_side = quantised_limit(np.minimum(by_share, by_rows))
    parts["min_weight"] = np.maximum(parts["min_weight"], least_side)

    one_bit = one_row_weight * parts["weight_scale"] * xlog2x_unit(objective)  # For one row.
    scans["bit_price"] = np.minimum(_PRICE_DISCOUNT * one_bit * parts["score_factor"], FULL_SCORE)
