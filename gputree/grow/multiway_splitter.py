"""ID3's and C4.5's way to search and split open nodes."""

import numpy as np

from gputree.backends.ranges import positions, range_numbers, spans
from gputree.backends.records import FULL_SCORE, NO_CHILD, NO_CUT, NodeBatch
from gputree.grow.column_gains import ColumnGains, measure_columns
from gputree.grow.column_sampling import search_sampled_columns
from gputree.grow.fan_out import LineRouting, child_sums, copy_to_children
from gputree.grow.node_stack import NodeStack, extent
from gputree.grow.node_summary import NodeSummary, describe_nodes
from gputree.grow.quantisation import entry_weight
from gputree.grow.settings import Settings
from gputree.grow.splitter import Children, ListedLevels, NodeFilter, SplitResult
from gputree.grow.tallies import read_lines, split_requests, tally_requests
from gputree.grow.workspace import Workspace
from gputree.tree.tree import Missing

#: Gains and ratios that differ by less than this are equal, and the first column wins.
TIE = 2.0**-38
#: C4.5 lets a gain count as average that falls this far short.
_NEARLY_AVERAGE = 1e-3
#: C4.5 leaves a category with this many levels per row out of the average gain.
_MANY_LEVELS = 0.3

#: A candidate for a multiway split.
CHOSEN_COLUMN = np.dtype(
    [
        ("score", "i8"),
        ("column", "i8"),
        ("n_copies", "i8"),  # As in `ColumnGains`.
        # Of a numeric column: the keys on either side of its cut.
        ("highest_left", "i8"),
        ("lowest_right", "i8"),
    ]
)


class MultiwaySplitter:
    """Implements `Splitter` for ID3 and C4.5: a branch for each level, or two for a number.

    These algorithms compare columns by more than their gains, so every column of every node is
    measured, on tallies. There are no bins and no histograms. One depth takes these stages:

    - `search` calls `tally`, then `scan_branches` for the categories and `scan_levels` for the
      numbers (see `column_gains`). It chooses each node's column here, on the host.
    - `split` calls `tally` on the chosen columns, to learn the children's sizes, and `fan_out`.
      C4.5 sends an entry with a missing value down every branch, so children may have more entries
      than their parent. They are copied to a free range of the buffer, not regrouped in place.
    - `describe` calls `summarise` on the children.

    Candidates are CHOSEN_COLUMN records.

    Parameters
    ----------
    workspace : Workspace
        The entries, loaded without bins.
    settings : Settings
        The learning parameters.
    one_row_weight : float
        The weight of an entry whose sample weight is 1.
    n_rows : int
        The entries of the root.
    """

    def __init__(
        self, workspace: Workspace, settings: Settings, one_row_weight: float, n_rows: int
    ) -> None:
        self._workspace = workspace
        self._settings = settings
        self._algorithm = settings.algorithm
        self._one_row_weight = one_row_weight
        self._open = NodeStack()
        #: Nodes that wait for room for their copies, with their candidates in place of totals.
        self._searched = NodeStack()

        #: [n_cols] bool: the columns whose gains make the average.
        self._in_average = np.ones(len(workspace.n_levels), bool)
        has_many_levels = workspace.n_levels >= _MANY_LEVELS * n_rows
        if settings.algorithm.c45_rules and not has_many_levels.all():
            self._in_average = ~has_many_levels

    def describe(self, nodes: np.ndarray) -> NodeSummary:
        return describe_nodes(self._workspace.stages, self._workspace.objective, nodes)

    def push(self, nodes: np.ndarray, summary: NodeSummary, is_open: np.ndarray) -> None:
        self._open.push_where(is_open, nodes, summary.totals)

    def adopt(self, nodes: np.ndarray, totals: np.ndarray) -> None:
        self._open.push(nodes, totals)

    def has_open_nodes(self) -> bool:
        return bool(self._open or self._searched)

    def search(self, is_wanted: NodeFilter | None) -> tuple[np.ndarray, np.ndarray]:
        """Every node is wanted: `max_leaves` is applied to a multiway tree once it is grown.

        Copies multiply with each depth. So a batch makes only as many as the plan allows, and the
        other nodes wait until its subtrees are done.
        """
        plan = self._workspace.plan
        if self._open:
            nodes, totals = self._open.pop(plan.batch_nodes)
            n_cols = len(self._workspace.n_levels)
            candidates = search_sampled_columns(
                self._choose_columns, nodes, totals, n_cols, self._settings.max_columns
            )
        else:
            nodes, candidates = self._searched.pop_group()
        fitting = next(spans(candidates["n_copies"][::-1], plan.max_copies))
        n_waiting = len(nodes) - fitting.stop
        self._searched.push(nodes[:n_waiting], candidates[:n_waiting])
        return nodes[n_waiting:], candidates[n_waiting:]

    def discard(self, nodes: np.ndarray) -> None:
        """Nothing is held for a node but its entries, whose range is free once it is not open."""

    def split(self, nodes: np.ndarray, candidates: np.ndarray) -> SplitResult:
        workspace = self._workspace
        columns = candidates["column"]
        requests = split_requests(workspace, nodes, columns, candidates["highest_left"])
        lines = read_lines(workspace, nodes, requests)

        # Each line but that of missing values becomes a child.
        is_known = ~lines.missing
        line_children = np.where(is_known, np.cumsum(is_known) - 1, NO_CHILD)
        routing = LineRouting(lines, line_children, self._algorithm.missing == Missing.SHARED)
        n_children = int(np.count_nonzero(is_known))
        shares, sizes, _ = child_sums(workspace.objective, routing, n_children)
        first_entry = self._first_gap(nodes, int(sizes.sum()))
        starts = copy_to_children(workspace, nodes, requests, routing, shares, sizes, first_entry)

        # Every level has the branch of its number, even if the node has none of it.
        n_levels = workspace.n_levels[columns]
        levels = positions(n_levels)
        return SplitResult(
            highest_left=candidates["highest_left"],
            lowest_right=candidates["lowest_right"],
            saw_missing=np.bincount(lines.nodes, lines.missing) > 0,
            missing_left=np.zeros(len(nodes), bool),
            n_branches=np.where(n_levels > 0, n_levels, 2),
            levels=ListedLevels(nodes=range_numbers(n_levels), keys=levels, branches=levels),
            children=Children(lines.nodes[is_known], lines.keys[is_known], starts, sizes),
        )

    def _choose_columns(self, batch: NodeBatch) -> np.ndarray:
        """Return each node's CHOSEN_COLUMN, among its allowed ones."""
        nodes = batch.nodes
        node_indices, columns = batch.pairs()
        gains = measure_columns(
            self._workspace,
            batch,
            tally_requests(self._workspace, nodes, node_indices, columns),
            every_branch_large=not self._algorithm.c45_rules,
            one_row_weight=self._one_row_weight,
        )
        net_gain = self._net_gains(nodes, gains)
        eligible = self._eligible_columns(net_gain, gains.usable)
        if self._algorithm.by_gain_ratio:
            best_columns = _first_best(net_gain / np.maximum(gains.split_info, TIE), eligible)
        else:
            best_columns = _first_best(net_gain, eligible)

        best = np.arange(len(nodes)), best_columns
        candidates = np.empty(len(nodes), CHOSEN_COLUMN)
        candidates["score"] = np.where(eligible[best], self._scores(nodes, net_gain[best]), NO_CUT)
        candidates["column"] = best_columns
        candidates["n_copies"] = np.where(eligible[best], gains.n_copies[best], 0)
        candidates["highest_left"] = gains.highest_left[best]
        candidates["lowest_right"] = gains.lowest_right[best]
        return candidates

    def _net_gains(self, nodes: np.ndarray, gains: ColumnGains) -> np.ndarray:
        """Return the gains, less what C4.5 charges a numeric column for its choice of cuts."""
        if not self._algorithm.c45_rules:
            return gains.gain
        return gains.gain - gains.cut_costs(entry_weight(nodes) / self._one_row_weight)

    def _eligible_columns(self, gain: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """Return the columns [n_nodes, n_cols] that may be chosen."""
        c45_rules = self._algorithm.c45_rules
        eligible = usable
        if c45_rules:
            # A category that gains nothing is not chosen either, but it does count in the average.
            eligible = eligible & ((gain > TIE) | self._workspace.is_categorical)
        if self._algorithm.by_gain_ratio:
            averaged = eligible & self._in_average
            n_averaged = averaged.sum(axis=1, keepdims=True)
            total_gain = np.cumsum(gain * averaged, axis=1)[:, -1:]  # `sum` chooses its own order.
            average_gain = total_gain / np.maximum(n_averaged, 1)
            allowance = _NEARLY_AVERAGE if c45_rules else TIE
            eligible = eligible & (n_averaged > 0) & (gain >= average_gain - allowance)
        if c45_rules:
            eligible = eligible & (gain > TIE)
        return eligible

    def _scores(self, nodes: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """Turn falls in the nodes' mean impurity into scores, as the stages would give them."""
        objective = self._workspace.objective
        weight = nodes["weight"].astype(np.float64)
        unit = objective.criterion.loss_unit(objective) * objective.criterion.gain_scale(weight)
        return np.clip(np.rint(gain * weight * unit * nodes["score_factor"]), 0, FULL_SCORE)

    def _first_gap(self, nodes: np.ndarray, size: int) -> int:
        """Return the start of the first `size` entries that no node is using, these included."""
        waiting = [*self._open.extents(), *self._searched.extents()]
        in_use = [*waiting, *self._workspace.pinned, extent(nodes)]
        gap_start = 0
        for start, stop in sorted(in_use):
            if start - gap_start >= size:
                break
            gap_start = max(gap_start, stop)
        return gap_start


def _first_best(gains: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """Return each row's first eligible column whose gain, or gain ratio, ties with the highest."""
    gains = np.where(eligible, gains, -np.inf)
    return (gains >= gains.max(axis=1, keepdims=True) - TIE).argmax(axis=1)
