"""Rules candidate bins out by a second, finer bound, before any of their entries are gathered.

A bin of `w` entries can hide a swing of about `w` in a sum, while noise over `n` entries moves the
best cut by about `sqrt(n)`. So on a weak signal, most bins of a large node are candidates. Here
a bin stays a candidate only if one of its sub-bins, see `sub_bins.py`, could hold the best cut.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import Int64s, Node, Records, Sums, Uint8s
from gputree.backends.numba.compiler import inline, kernel, unsigned
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.entries import Entries
from gputree.backends.numba.layouts import count_stats, rows_and_weight
from gputree.backends.numba.left_sums import count_sides, left_up_to, rows_up_to
from gputree.backends.numba.linking import KernelCall
from gputree.backends.numba.score import score_ceiling
from gputree.backends.numba.screen import range_may_reach, screen_of
from gputree.backends.numba.sub_bins import (
    PassScratch,
    SubBinSums,
    Values,
    count_bits,
    reusable_range,
    span_of_sums,
    sum_sub_bins,
)
from gputree.backends.records import MISSING_CODE, NodeBatch

#: In a smaller node, bins are narrow enough as they are.
LEAST_NODE_SIZE = 1 << 16
#: Gathering and scanning an entry costs about as much as summing this many by sub-bin.
_GATHER_COST = 3
#: In place of the summing that a column's sub-bins need, bounding them costs this many entries.
_BOUNDING_COST = 4096

# The lines of the histogram of one sub-bin, after that of missing values.
_BEFORE = 1
_AFTER = 2


class Candidates(NamedTuple):
    """What `scan_bins` has found for a batch, with the marks as bytes."""

    edge_cuts: Records
    sizes: Int64s
    marks: Uint8s


@inline
def _may_hold_best(
    objective: CompiledObjective,
    node: Node,
    totals: Int64s,
    histogram: Sums,
    code: int,
    sub_bins: Sums,
    floor: int,
    lines: Int64s,
) -> bool:
    """Say whether the ceiling of any of one bin's `sub_bins` reaches `floor`."""
    layout = objective.layout
    n_stats = count_stats(layout)
    screen = screen_of(objective, node, totals)
    for stat in range(n_stats):
        lines[MISSING_CODE * n_stats + stat] = histogram[MISSING_CODE * n_stats + stat]
        lines[_AFTER * n_stats + stat] = histogram[(code - 1) * n_stats + stat]
    for first in range(0, len(sub_bins), n_stats):
        if not rows_and_weight(layout, sub_bins, first)[0]:
            continue
        for stat in range(n_stats):
            lines[_BEFORE * n_stats + stat] = lines[_AFTER * n_stats + stat]
            lines[_AFTER * n_stats + stat] += sub_bins[unsigned(first + stat)]
        for missing_left in range(count_sides(layout, lines)):
            before = left_up_to(layout, lines, _BEFORE, missing_left)
            after = left_up_to(layout, lines, _AFTER, missing_left)
            if (
                range_may_reach(objective, screen, before, after, floor)
                and score_ceiling(objective, node, totals, before, after, floor) >= floor
            ):
                return True
    return False


@inline
def _choose_columns(
    kept: SubBinSums, node: Node, sizes: Int64s, n_bits: int, unseen: range, columns: Int64s
) -> tuple[int, int]:
    """List the next columns that repay their sub-bins, and can be summed in one pass.

    Return how many there are, and the first column that has not been seen.
    """
    n_columns = 0
    shared_range = (0, 0)
    for column in unseen:
        start, stop = reusable_range(kept.summed[column, n_bits], node)
        n_to_sum = stop - start - node.size if stop else node.size
        if sizes[column] * _GATHER_COST < n_to_sum + _BOUNDING_COST:
            continue
        if n_columns == len(columns) or (n_columns and (start, stop) != shared_range):
            return n_columns, column
        shared_range = (start, stop)
        columns[n_columns] = column
        n_columns += 1
    return n_columns, unseen.stop


@kernel
def _thin_candidates(
    objective: CompiledObjective,
    values: Values,
    pool: Sums,
    batch: NodeBatch,
    candidates: Candidates,
    column_bounds: Int64s,
    kept: SubBinSums,
    scratch: PassScratch,
    lines: Int64s,
) -> None:
    """`column_bounds` [2] are the first column to thin, and the stop."""
    first_column = column_bounds[0]
    stop_column = column_bounds[1]
    layout = objective.layout
    n_codes = values.edges.shape[1]
    for index in range(len(batch.nodes)):
        node = batch.nodes[index]
        if node.size < LEAST_NODE_SIZE:
            continue
        totals = batch.totals[index]
        sizes = candidates.sizes[index]
        floor = max(candidates.edge_cuts[index].score, 0)
        n_bits = count_bits(kept, node, n_codes)
        bin_width = count_stats(layout) << n_bits

        next_column = first_column
        while next_column < stop_column:
            unseen = range(next_column, stop_column)
            n_columns, next_column = _choose_columns(
                kept, node, sizes, n_bits, unseen, scratch.columns
            )
            if n_columns:
                sum_sub_bins(layout, values, node, kept, n_columns, scratch)
            for column in scratch.columns[:n_columns]:
                histogram = pool[node.slot, column]
                sums = kept.sums[column][span_of_sums(layout, n_codes, n_bits)]
                marks = candidates.marks[index, column]
                for code in range(1, n_codes):
                    sub_bins = sums[code * bin_width : (code + 1) * bin_width]
                    if marks[code] and not _may_hold_best(
                        objective, node, totals, histogram, code, sub_bins, floor, lines
                    ):
                        marks[code] = 0
                        sizes[column] -= rows_up_to(layout, histogram, code)
                        sizes[column] += rows_up_to(layout, histogram, code - 1)


def thin_candidates_call(
    entries: Entries,
    pool: np.ndarray,
    batch: NodeBatch,
    candidates: Candidates,
    column_bounds: np.ndarray,
    kept: SubBinSums,
) -> KernelCall:
    return partial(
        _thin_candidates,
        entries.compiled_objective,
        Values.of(entries),
        pool,
        batch,
        candidates,
        column_bounds,
        kept,
        PassScratch.new(entries),
        np.empty((_AFTER + 1) * entries.objective.n_stats, np.int64),
    )


def thin_candidates(
    entries: Entries, pool: np.ndarray, batch: NodeBatch, candidates: Candidates, kept: SubBinSums
) -> None:
    """Unmark the bins that the second bound rules out, and take their entries off the sizes."""
    is_large = batch.nodes["size"] >= LEAST_NODE_SIZE
    if not (kept.sums.size and is_large.any()):
        return

    def task(columns: slice) -> None:
        bounds = np.array([columns.start, columns.stop])
        thin_candidates_call(entries, pool, batch, candidates, bounds, kept)()

    entries.threads.run(task, _GATHER_COST * candidates.sizes[is_large].sum(axis=0) + 1)
