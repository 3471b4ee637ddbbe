"""Finds each node's best cut at a bin edge, and the candidate bins that could still beat it.

Bins are first bounded in *groups* of neighbours, which rules most of them out together.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import (
    Bools,
    Cut,
    Float64s,
    Int64s,
    Node,
    Record,
    Records,
    Sums,
    Uint8s,
)
from gputree.backends.numba.columns import own_columns
from gputree.backends.numba.compiler import inline, kernel
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.entries import Entries
from gputree.backends.numba.layouts import Layout
from gputree.backends.numba.left_sums import count_sides, left_stat, left_up_to, rows_up_to
from gputree.backends.numba.linking import KernelCall
from gputree.backends.numba.score import keep_if_better, score_ceiling, score_threshold
from gputree.backends.numba.screen import cut_may_reach, range_may_reach, screen_of
from gputree.backends.records import NO_CUT, Bins, CandidateBins, NodeBatch, new_cuts

#: The bins in a group.
_GROUP_SIZE = 16

#: A group that may hold the best cut, with missing values on one side.
_GROUP = np.dtype(
    [
        ("ceiling", "f8"),
        ("column", "i8"),
        ("missing_left", "i8"),
        ("code_before", "i8"),  # Its bins have the codes above this,
        ("last_code", "i8"),  # up to this.
    ]
)


class _Candidates(NamedTuple):
    """`CandidateBins`, with the marks as bytes."""

    sizes: Int64s
    marks: Uint8s
    ceilings: Float64s  #: [n_nodes]: the highest of any marked bin, or 0


@inline
def _list_groups(
    objective: CompiledObjective,
    node: Node,
    totals: Int64s,
    columns: Int64s,
    histograms: Sums,
    n_codes: int,
    groups: Records,
) -> tuple[int, int]:
    """Fill `groups`. Return how many there are, and the best score at any one's last edge.

    That score is a floor, which rises along the way and rules later groups out.
    """
    layout = objective.layout
    screen = screen_of(objective, node, totals)
    floor = 0
    n_groups = 0
    for column in columns:
        histogram = histograms[column]
        for missing_left in range(count_sides(layout, histogram)):
            before = left_up_to(layout, histogram, 0, missing_left)
            for code_before in range(0, n_codes - 1, _GROUP_SIZE):
                last_code = min(code_before + _GROUP_SIZE, n_codes - 1)
                after = left_up_to(layout, histogram, last_code, missing_left)
                has_entries = after.rows > before.rows
                if has_entries and range_may_reach(objective, screen, before, after, floor):
                    ceiling = score_ceiling(objective, node, totals, before, after, floor)
                    if ceiling >= floor:
                        score = score_threshold(objective, node, totals, column, after)
                        floor = max(floor, score)
                        group = groups[n_groups]
                        group.ceiling = ceiling
                        group.column = column
                        group.missing_left = missing_left
                        group.code_before = code_before
                        group.last_code = last_code
                        n_groups += 1
                before = after
    return n_groups, floor


@inline
def _scan_edges(
    objective: CompiledObjective,
    node: Node,
    totals: Int64s,
    histogram: Sums,
    edges: Int64s,
    group: Record,
    floor: int,
    cut: Cut,
) -> None:
    """Improve `cut` by the edges of a group's bins. `histogram` and `edges` are its column's."""
    layout = objective.layout
    screen = screen_of(objective, node, totals)
    missing_left = group.missing_left
    rows_before = left_up_to(layout, histogram, group.code_before, missing_left).rows
    for code in range(group.code_before + 1, group.last_code + 1):
        left = left_up_to(layout, histogram, code, missing_left)
        may_win = cut_may_reach(screen, left_stat(left, 0), left.weight, max(floor, cut.score))
        if may_win and left.rows > rows_before:
            score = score_threshold(objective, node, totals, group.column, left)
            keep_if_better(cut, score, group.column, edges[code], missing_left, code)
        rows_before = left.rows


@inline
def _next_filled_code(layout: Layout, histogram: Sums, code: int, n_codes: int) -> int:
    """Return the first bin after `code` that has entries, or else `code`."""
    rows = rows_up_to(layout, histogram, code)
    for later_code in range(code + 1, n_codes):
        if rows_up_to(layout, histogram, later_code) > rows:
            return later_code
    return code


@inline
def _mark_candidates(
    objective: CompiledObjective,
    node: Node,
    totals: Int64s,
    histogram: Sums,
    divisible: Bools,
    group: Record,
    floor: int,
    marks: Uint8s,
    n_marked: int,
) -> tuple[int, float]:
    """Mark the group's bins whose ceilings reach `floor`. The arrays are those of its column.

    `n_marked` counts the entries of the column's marked bins. Return its new value, and the
    highest ceiling of the bins that were marked here.
    """
    layout = objective.layout
    screen = screen_of(objective, node, totals)
    missing_left = group.missing_left
    before = left_up_to(layout, histogram, group.code_before, missing_left)
    highest = 0.0
    for code in range(group.code_before + 1, group.last_code + 1):
        after = left_up_to(layout, histogram, code, missing_left)
        rows = after.rows - before.rows
        if (
            range_may_reach(objective, screen, before, after, floor)
            and rows > 1
            and divisible[code]
        ):
            ceiling = score_ceiling(objective, node, totals, before, after, floor)
            if ceiling >= floor:
                highest = max(highest, ceiling)
                if not n_marked:  # Most columns never get a mark, and are never cleared.
                    marks.fill(0)
                if not marks[code]:
                    marks[code] = 1
                    n_marked += rows
        before = after
    return n_marked, highest


@kernel
def _scan_bins(
    objective: CompiledObjective,
    bins: Bins,
    pool: Sums,
    batch: NodeBatch,
    cuts: Records,
    candidates: _Candidates,
    groups: Records,
) -> None:
    n_codes = bins.edges.shape[1]
    for index in range(len(cuts)):
        node = batch.nodes[index]
        totals = batch.totals[index]
        histograms = pool[node.slot]
        cut = cuts[index]
        n_groups, floor = _list_groups(
            objective,
            node,
            totals,
            batch.columns[own_columns(batch, index)],
            histograms,
            n_codes,
            groups,
        )

        for group in groups[:n_groups]:
            if group.ceiling >= max(floor, cut.score):
                histogram = histograms[group.column]
                edges = bins.edges[group.column]
                _scan_edges(objective, node, totals, histogram, edges, group, floor, cut)
        if cut.score != NO_CUT:
            histogram = histograms[cut.column]
            cut.last_code = _next_filled_code(objective.layout, histogram, cut.first_code, n_codes)

        if not bins.exact:
            continue
        candidates.ceilings[index] = 0.0
        for group in groups[:n_groups]:
            if group.ceiling >= cut.score:
                column = group.column
                candidates.sizes[index, column], ceiling = _mark_candidates(
                    objective,
                    node,
                    totals,
                    histograms[column],
                    bins.divisible[column],
                    group,
                    max(cut.score, 0),
                    candidates.marks[index, column],
                    candidates.sizes[index, column],
                )
                candidates.ceilings[index] = max(candidates.ceilings[index], ceiling)


def scan_bins_call(
    entries: Entries,
    pool: np.ndarray,
    batch: NodeBatch,
    cuts: np.ndarray,
    sizes: np.ndarray,
    marks: np.ndarray,
    ceilings: np.ndarray,
) -> KernelCall:
    """The call fills blank `cuts`, and the fields of `CandidateBins`, whose `sizes` start as 0."""
    n_codes = entries.bins.edges.shape[1]
    groups_per_column = 2 * -(-n_codes // _GROUP_SIZE)  # With missing values on either side.
    groups = np.empty(batch.columns.shape[1] * groups_per_column, _GROUP)
    objective = entries.compiled_objective
    candidates = _Candidates(sizes, marks, ceilings)
    return partial(_scan_bins, objective, entries.bins, pool, batch, cuts, candidates, groups)


def scan_bins(
    entries: Entries, pool: np.ndarray, batch: NodeBatch
) -> tuple[np.ndarray, CandidateBins]:
    """Return each node's best CUT at a bin edge, and the bins that could match or beat it."""
    n_nodes = len(batch.nodes)
    n_cols, n_codes = entries.bins.edges.shape
    cuts = new_cuts(n_nodes)
    sizes = np.zeros((n_nodes, n_cols), np.int64)
    marks = np.empty((n_nodes, n_cols, n_codes), np.uint8)
    ceilings = np.empty(n_nodes)

    def task(span: slice) -> None:
        found = cuts[span], sizes[span], marks[span], ceilings[span]
        scan_bins_call(entries, pool, batch.part(span), *found)()

    entries.threads.run(task, np.full(n_nodes, pool[0].size))
    return cuts, CandidateBins(sizes, marks.view(bool))
