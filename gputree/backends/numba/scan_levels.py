"""Finds the best way to divide a tally's lines in two.

Cuts in an order are bounded in *groups* of neighbouring lines, as bins are, and only the groups
whose ceilings reach a floor are scored line by line.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.keys import F64
from gputree.backends.numba import criterion
from gputree.backends.numba.annotations import (
    Int64s,
    LevelCut,
    LevelScan,
    Node,
    Records,
    Uint32s,
)
from gputree.backends.numba.arithmetic import log2
from gputree.backends.numba.bucket_sort import SortScratch, sort
from gputree.backends.numba.compiler import inline, kernel, signed, unsigned
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.entries import Entries
from gputree.backends.numba.intrinsics import lowest_bit, reinterpret
from gputree.backends.numba.keys import MAGNITUDE_64
from gputree.backends.numba.layouts import (
    Layout,
    count_stats,
    count_terms,
    has_outputs,
    rows_and_weight,
)
from gputree.backends.numba.left_sums import left_at
from gputree.backends.numba.linking import KernelCall
from gputree.backends.numba.score import is_admissible, score_ceiling, score_cut
from gputree.backends.records import ANY_SUBSET, BY_SHARE, LEVEL_CUT, NO_CUT, NodeBatch, Tally

#: The lines in a group.
_GROUP_SIZE = 16
#: With more groups than this, it pays to raise the floor by the cuts between them first.
_FEW_GROUPS = 3


class _Lines(NamedTuple):
    """One scan's lines, in the order in which they go left. Read that with `_line_at`."""

    sums: Int64s  #: [n_lines * n_stats] of the whole tally
    start: int
    size: int
    #: [size]: the lines, counted from `start`. It is empty where they are in order already.
    order: Uint32s


@inline
def _line_at(lines: _Lines, position: int) -> int:
    if len(lines.order):
        return lines.start + signed(lines.order[unsigned(position)])
    return lines.start + position


@kernel
def _order_by_share(
    layout: Layout,
    sums: Int64s,
    scans: Records,
    orders: Uint32s,
    keys: Int64s,
    scratch: SortScratch,
) -> None:
    """Fill `orders`, scan after scan, with the order of its lines by one term's share."""
    first = 0
    for scan in scans:
        order = orders[first : first + scan.size]
        first += scan.size
        for index in range(scan.size):
            line_start = (scan.start + index) * count_stats(layout)
            weight = rows_and_weight(layout, sums, line_start)[1]
            bits = reinterpret(sums[line_start + scan.order_term] / weight, np.int64)
            keys[index] = -(bits & MAGNITUDE_64) if bits < 0 else bits
            order[index] = index
        sort(keys[: scan.size], order, F64, scratch)


@inline
def _sum_groups(layout: Layout, lines: _Lines, group_sums: Int64s) -> None:
    """Fill `group_sums` [(n_groups + 1) * n_stats] with the sums before each group, and of all."""
    n_stats = count_stats(layout)
    group_sums[:n_stats].fill(0)
    for start in range(0, lines.size, _GROUP_SIZE):
        first = start // _GROUP_SIZE * n_stats
        for stat in range(n_stats):
            running = group_sums[unsigned(first + stat)]
            for position in range(start, min(start + _GROUP_SIZE, lines.size)):
                running += lines.sums[unsigned(_line_at(lines, position) * n_stats + stat)]
            group_sums[unsigned(first + n_stats + stat)] = running


@inline
def _count_admissible(
    objective: CompiledObjective, node: Node, lines: _Lines, group_sums: Int64s
) -> int:
    """Count the admissible cuts. If both ends of a group are, so is every cut between them."""
    layout = objective.layout
    n_stats = count_stats(layout)
    count = 0
    for start in range(0, lines.size, _GROUP_SIZE):
        stop = min(start + _GROUP_SIZE, lines.size)
        first = start // _GROUP_SIZE * n_stats
        rows, weight = rows_and_weight(layout, group_sums, first)
        rows_after, weight_after = rows_and_weight(layout, group_sums, first + n_stats)
        starts_admissible = is_admissible(objective, node, rows, weight)
        if starts_admissible and is_admissible(objective, node, rows_after, weight_after):
            count += stop - start
            continue
        for position in range(start, stop):
            line_start = _line_at(lines, position) * n_stats
            line_rows, line_weight = rows_and_weight(layout, lines.sums, line_start)
            rows += line_rows
            weight += line_weight
            count += 1 if is_admissible(objective, node, rows, weight) else 0
    return count


@inline
def _raise_floor(
    objective: CompiledObjective,
    node: Node,
    totals: Int64s,
    group_sums: Int64s,
    n_groups: int,
    floor: int,
) -> int:
    """Return the best score of the cuts between the first `n_groups` groups, or else `floor`."""
    layout = objective.layout
    n_terms = count_terms(layout)
    for group in range(1, n_groups):
        left = left_at(layout, group_sums, group * count_stats(layout))
        rough_gain = criterion.rough_gain(objective, node, totals, n_terms, left)
        if has_outputs(layout) or rough_gain * node.score_factor > floor:
            floor = max(floor, score_cut(objective, node, totals, n_terms, left))
    return floor


@inline
def _scan_groups(
    objective: CompiledObjective,
    node: Node,
    totals: Int64s,
    lines: _Lines,
    group_sums: Int64s,
    floor: int,
    best: LevelCut,
) -> None:
    """Score the cuts of each group whose ceiling reaches `floor`, adding to its `group_sums`."""
    layout = objective.layout
    n_stats = count_stats(layout)
    for start in range(0, lines.size, _GROUP_SIZE):
        first = start // _GROUP_SIZE * n_stats
        before = left_at(layout, group_sums, first)
        after = left_at(layout, group_sums, first + n_stats)
        floor = max(floor, best.score)
        if score_ceiling(objective, node, totals, before, after, floor) < floor:
            continue
        for position in range(start, min(start + _GROUP_SIZE, lines.size)):
            line = _line_at(lines, position)
            for stat in range(n_stats):
                group_sums[unsigned(first + stat)] += lines.sums[unsigned(line * n_stats + stat)]
            left = left_at(layout, group_sums, first)
            score = score_cut(objective, node, totals, count_terms(layout), left)
            if score > best.score:
                best.score = score
                best.last_left = line
                best.left_weight = left.weight


@kernel
def _scan_in_order(
    objective: CompiledObjective,
    sums: Int64s,
    batch: NodeBatch,
    scans: Records,
    orders: Uint32s,
    best_cuts: Records,
    group_sums: Int64s,
) -> None:
    """Find each scan's best cut: BY_SHARE in the `orders` of `_order_by_share`, else IN_ORDER."""
    first = 0
    for index in range(len(scans)):
        scan = scans[index]
        node = batch.nodes[scan.node]
        totals = batch.totals[scan.node]
        best = best_cuts[index]
        lines = _Lines(sums, scan.start, scan.size, orders[first : first + scan.size])
        first += scan.size

        _sum_groups(objective.layout, lines, group_sums)
        best.n_admissible = _count_admissible(objective, node, lines, group_sums)
        if not best.n_admissible:
            continue
        floor = 0
        if not len(orders):
            floor = int(scan.bit_price * log2(float(best.n_admissible)))
        if scan.size > _FEW_GROUPS * _GROUP_SIZE:
            n_whole_groups = scan.size // _GROUP_SIZE
            floor = _raise_floor(objective, node, totals, group_sums, n_whole_groups, floor)
        _scan_groups(objective, node, totals, lines, group_sums, floor, best)


@inline
def _best_subset(
    objective: CompiledObjective,
    sums: Int64s,
    node: Node,
    totals: Int64s,
    scan: LevelScan,
    left_sums: Int64s,
    best: LevelCut,
) -> None:
    """Visit subsets in the order of a Gray code, in which one line changes sides at a time."""
    layout = objective.layout
    n_stats = count_stats(layout)
    left_sums.fill(0)
    mask = 0
    for step in range(1, 1 << (scan.size - 1)):
        line = lowest_bit(step)
        mask ^= 1 << line
        sign = 1 if (mask >> line) & 1 else -1
        for stat in range(n_stats):
            left_sums[stat] += sign * sums[unsigned((scan.start + line) * n_stats + stat)]
        left = left_at(layout, left_sums, 0)
        score = score_cut(objective, node, totals, count_terms(layout), left)
        if score == NO_CUT:
            continue
        best.n_admissible += 1
        if score > best.score or (score == best.score and mask < best.left_mask):
            best.score = score
            best.left_mask = mask
            best.left_weight = left.weight


@kernel
def _scan_subsets(
    objective: CompiledObjective,
    sums: Int64s,
    batch: NodeBatch,
    scans: Records,
    best_cuts: Records,
    left_sums: Int64s,
) -> None:
    for index in range(len(scans)):
        scan = scans[index]
        node = batch.nodes[scan.node]
        totals = batch.totals[scan.node]
        _best_subset(objective, sums, node, totals, scan, left_sums, best_cuts[index])


def order_by_share_call(
    entries: Entries, tally: Tally, scans: np.ndarray, orders: np.ndarray, longest_scan: int
) -> KernelCall:
    sums = tally.sums.reshape(-1)
    keys = np.empty(longest_scan, np.int64)
    scratch = SortScratch.for_up_to(longest_scan)
    return partial(_order_by_share, entries.layout, sums, scans, orders, keys, scratch)


def scan_in_order_call(
    entries: Entries,
    tally: Tally,
    batch: NodeBatch,
    scans: np.ndarray,
    orders: np.ndarray,
    best_cuts: np.ndarray,
    longest_scan: int,
) -> KernelCall:
    objective = entries.compiled_objective
    sums = tally.sums.reshape(-1)
    max_groups = longest_scan // _GROUP_SIZE + 1
    group_sums = np.empty((max_groups + 1) * entries.objective.n_stats, np.int64)
    return partial(_scan_in_order, objective, sums, batch, scans, orders, best_cuts, group_sums)


def scan_subsets_call(
    entries: Entries, tally: Tally, batch: NodeBatch, scans: np.ndarray, best_cuts: np.ndarray
) -> KernelCall:
    objective = entries.compiled_objective
    sums = tally.sums.reshape(-1)
    left_sums = np.empty(entries.objective.n_stats, np.int64)
    return partial(_scan_subsets, objective, sums, batch, scans, best_cuts, left_sums)


def scan_levels(
    entries: Entries, tally: Tally, batch: NodeBatch, scans: np.ndarray, rule: int
) -> np.ndarray:
    """Return the best LEVEL_CUT of each LEVEL_SCAN."""
    best_cuts = np.zeros(len(scans), LEVEL_CUT)
    best_cuts["score"] = NO_CUT
    cost_per_cut = 8 * entries.objective.n_stats

    def subsets_task(span: slice) -> None:
        scan_subsets_call(entries, tally, batch, scans[span], best_cuts[span])()

    def in_order_task(span: slice) -> None:
        sizes = scans["size"][span]
        longest = sizes.max()
        orders = np.empty(0, np.uint32)
        if rule == BY_SHARE:
            orders = np.empty(sizes.sum(), np.uint32)
            order_by_share_call(entries, tally, scans[span], orders, longest)()
        scan_in_order_call(entries, tally, batch, scans[span], orders, best_cuts[span], longest)()

    if rule == ANY_SUBSET:
        entries.threads.run(subsets_task, (1 << scans["size"]) * cost_per_cut)
    else:
        entries.threads.run(in_order_task, scans["size"] * cost_per_cut)
    return best_cuts
