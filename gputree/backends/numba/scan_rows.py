"""Finds the best cut inside candidate bins, between neighbouring entries.

Bound and refine is applied once more. Each candidate bin is cut into *sub-bins* of equal ranges of
keys, which are summed and bounded as bins are. Only the entries of the sub-bins that could still
hold the best cut are sorted.

One pair's sub-bins share a cumulative histogram, whose lines are, in order:

    the missing values, the running sums of `_scan_sorted`,
    and for each bin: the sums of all lower bins, then its sub-bins
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import (
    Bools,
    Cut,
    Int64s,
    Node,
    Record,
    Records,
    Sums,
)
from gputree.backends.numba.bucket_sort import SortScratch, sort
from gputree.backends.numba.compiler import inline, kernel, signed, unsigned
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.entries import Entries, EntryTargets, addend_of
from gputree.backends.numba.gather import Gathered
from gputree.backends.numba.intrinsics import atomic_max
from gputree.backends.numba.layouts import Layout, add_entry, count_stats
from gputree.backends.numba.left_sums import count_sides, left_stat, left_up_to, rows_up_to
from gputree.backends.numba.linking import KernelCall
from gputree.backends.numba.score import keep_if_better, score_ceiling, score_threshold
from gputree.backends.numba.screen import cut_may_reach, range_may_reach, screen_of
from gputree.backends.records import MISSING_CODE, NodeBatch, new_cuts
from gputree.backends.records.table import MIN_KEY

#: Fewer entries in a sub-bin would cost more to bound than to sort.
_SUB_BIN_ENTRIES = 12
#: One pair's sub-bins stay within the second cache.
_SUB_BIN_BYTES = 192 << 10
#: However few its entries, a bin has this many sub-bins at most, and one more line before them.
_MIN_SUB_BINS = 2
_LINES_PER_BIN = _MIN_SUB_BINS + 1

_RUNNING_LINE = 1
_FIRST_FREE_LINE = 2

#: How one bin is cut. A key lies in the sub-bin `first_line + ((key - lowest_key) >> shift)`.
_DIVISION = np.dtype(
    [
        ("first_line", "i8"),  # _UNDIVIDED until an entry of the bin is met.
        ("last_line", "i8"),
        ("lowest_key", "i8"),
        ("shift", "i8"),
    ]
)
_UNDIVIDED = 0


class _SubBins(NamedTuple):
    """One thread's room for the sub-bins of a pair."""

    divisions: Records  #: [n_codes] _DIVISION
    divided_codes: Int64s  #: [n_codes]: the bins that have been divided, in the order met
    histogram: Int64s  #: [n_lines * n_stats]
    is_candidate: Bools  #: [n_lines]

    @classmethod
    def new(cls, n_codes: int, n_lines: int, n_stats: int) -> "_SubBins":
        return cls(
            divisions=np.zeros(n_codes, _DIVISION),
            divided_codes=np.empty(n_codes, np.int64),
            histogram=np.empty(n_lines * n_stats, np.int64),
            is_candidate=np.empty(n_lines, bool),
        )


@inline
def _line_of(division: Record, key: int) -> int:
    offset = unsigned(key - division.lowest_key)
    return division.first_line + signed(offset >> unsigned(division.shift))


@inline
def _copy_line(layout: Layout, source: Sums, line: int, destination: Int64s, to_line: int) -> None:
    n_stats = count_stats(layout)
    for stat in range(n_stats):
        destination[unsigned(to_line * n_stats + stat)] = source[unsigned(line * n_stats + stat)]


@inline
def _divide(edges: Int64s, code: int, max_sub_bins: int, first_line: int, division: Record) -> None:
    """Cut a bin's range of keys into parts that are a power of two long."""
    division.lowest_key = edges[code - 1] + 1 if code > 1 else MIN_KEY
    key_range = unsigned(edges[code] - division.lowest_key)
    shift = 0
    while key_range >> unsigned(shift) >= unsigned(max_sub_bins):
        shift += 1
    division.shift = shift
    division.first_line = first_line
    division.last_line = _line_of(division, edges[code])


@inline
def _sum_sub_bins(
    layout: Layout,
    targets: EntryTargets,
    node: Node,
    histogram: Sums,
    edges: Int64s,
    gathered: Gathered,
    sub_bins: _SubBins,
) -> int:
    """Fill the sub-bins' histogram from one pair's entries, given its column's own `histogram`.

    Each entry's code is replaced by its sub-bin's line. Return the number of bins divided.
    """
    n_stats = count_stats(layout)
    n_entries = len(gathered.keys)
    sums = sub_bins.histogram
    spare_lines = len(sub_bins.is_candidate) - _LINES_PER_BIN * len(edges)
    _copy_line(layout, histogram, MISSING_CODE, sums, MISSING_CODE)

    free_line = _FIRST_FREE_LINE
    n_divided = 0
    for index in range(n_entries):
        code = signed(gathered.codes[index])
        division = sub_bins.divisions[unsigned(code)]
        if division.first_line == _UNDIVIDED:
            rows = rows_up_to(layout, histogram, code) - rows_up_to(layout, histogram, code - 1)
            n_wanted = min(rows // _SUB_BIN_ENTRIES, rows * spare_lines // n_entries)
            _divide(edges, code, max(n_wanted, _MIN_SUB_BINS), free_line + 1, division)
            _copy_line(layout, histogram, code - 1, sums, free_line)
            free_line = division.last_line + 1
            sums[division.first_line * n_stats : free_line * n_stats].fill(0)
            sub_bins.divided_codes[n_divided] = code
            n_divided += 1
        line = _line_of(division, gathered.keys[index])
        gathered.codes[index] = line
        addend = addend_of(layout, targets, node, signed(gathered.places[index]))
        add_entry(layout, sums, line * n_stats, addend)

    for code in sub_bins.divided_codes[:n_divided]:
        division = sub_bins.divisions[code]
        for index in range(division.first_line * n_stats, (division.last_line + 1) * n_stats):
            sums[unsigned(index)] += sums[unsigned(index - n_stats)]
    return n_divided


@inline
def _mark_candidates(
    objective: CompiledObjective,
    node: Node,
    totals: Int64s,
    column: int,
    sub_bins: _SubBins,
    n_divided: int,
    floor: int,
) -> int:
    """Raise `floor` by the sub-bins' edges, mark those whose ceilings reach it, and return it."""
    layout = objective.layout
    screen = screen_of(objective, node, totals)
    sums = sub_bins.histogram
    is_candidate = sub_bins.is_candidate
    n_sides = count_sides(layout, sums)

    for code in sub_bins.divided_codes[:n_divided]:
        division = sub_bins.divisions[code]
        for line in range(division.first_line, division.last_line + 1):
            has_entries = rows_up_to(layout, sums, line) > rows_up_to(layout, sums, line - 1)
            is_candidate[unsigned(line)] = has_entries
            for missing_left in range(n_sides if has_entries else 0):
                left = left_up_to(layout, sums, line, missing_left)
                if cut_may_reach(screen, left_stat(left, 0), left.weight, floor):
                    score = score_threshold(objective, node, totals, column, left)
                    floor = max(floor, score)

    for code in sub_bins.divided_codes[:n_divided]:
        division = sub_bins.divisions[code]
        for line in range(division.first_line, division.last_line + 1):
            reaches = False
            for missing_left in range(n_sides if is_candidate[unsigned(line)] else 0):
                before = left_up_to(layout, sums, line - 1, missing_left)
                after = left_up_to(layout, sums, line, missing_left)
                if range_may_reach(objective, screen, before, after, floor):
                    reaches |= score_ceiling(objective, node, totals, before, after, floor) >= floor
            is_candidate[unsigned(line)] = reaches
    return floor


@inline
def _sort_candidates(
    gathered: Gathered, is_candidate: Bools, kind: int, scratch: SortScratch
) -> int:
    """Move the entries of candidate sub-bins to the front, sort them, and return their number."""
    places, keys, lines = gathered
    n_kept = 0
    for index in range(len(keys)):
        if is_candidate[lines[index]]:
            keys[unsigned(n_kept)] = keys[index]
            places[unsigned(n_kept)] = places[index]
            n_kept += 1
    sort(keys[:n_kept], places[:n_kept], kind, scratch)
    return n_kept


@inline
def _scan_sorted(
    objective: CompiledObjective,
    targets: EntryTargets,
    node: Node,
    totals: Int64s,
    column: int,
    edges: Int64s,
    gathered: Gathered,
    n_sorted: int,
    sub_bins: _SubBins,
    floor: int,
    cut: Cut,
) -> None:
    """Improve `cut` by the cuts after the first `n_sorted` of a pair's entries."""
    layout = objective.layout
    screen = screen_of(objective, node, totals)
    sums = sub_bins.histogram
    n_sides = count_sides(layout, sums)
    code = 1
    current_line = -1
    rows_at_bin_edge = 0
    for index in range(n_sorted):
        key = gathered.keys[index]
        while key > edges[unsigned(code)]:
            code += 1
        division = sub_bins.divisions[unsigned(code)]
        line = _line_of(division, key)
        if line != current_line:  # Sub-bins may have been skipped, so start from the one before.
            current_line = line
            rows_at_bin_edge = rows_up_to(layout, sums, division.last_line)
            _copy_line(layout, sums, line - 1, sums, _RUNNING_LINE)
        addend = addend_of(layout, targets, node, signed(gathered.places[index]))
        add_entry(layout, sums, _RUNNING_LINE * count_stats(layout), addend)

        if rows_up_to(layout, sums, _RUNNING_LINE) == rows_at_bin_edge:
            continue  # `scan_bins` has scored that cut.
        if index + 1 < n_sorted and gathered.keys[index + 1] == key:
            continue
        for missing_left in range(n_sides):
            left = left_up_to(layout, sums, _RUNNING_LINE, missing_left)
            if cut_may_reach(screen, left_stat(left, 0), left.weight, floor):
                score = score_threshold(objective, node, totals, column, left)
                keep_if_better(cut, score, column, key, missing_left, code)
                floor = max(floor, cut.score)


@kernel
def _scan_rows(
    objective: CompiledObjective,
    targets: EntryTargets,
    all_edges: Int64s,
    kinds: Int64s,
    pool: Sums,
    batch: NodeBatch,
    pairs: Records,
    all_gathered: Gathered,
    floors: Int64s,
    cuts: Records,
    sub_bins: _SubBins,
    sort_scratch: SortScratch,
) -> None:
    """Fill in each pair's cut. All threads raise `floors`, so each gains by the others' finds."""
    for index in range(len(pairs)):
        pair = pairs[index]
        column = pair.column
        node = batch.nodes[pair.node]
        totals = batch.totals[pair.node]
        edges = all_edges[column]
        span = slice(pair.start, pair.start + pair.size)
        gathered = Gathered(
            all_gathered.places[span], all_gathered.keys[span], all_gathered.codes[span]
        )

        histogram = pool[node.slot, column]
        n_divided = _sum_sub_bins(
            objective.layout, targets, node, histogram, edges, gathered, sub_bins
        )
        floor = floors[pair.node]
        floor = _mark_candidates(objective, node, totals, column, sub_bins, n_divided, floor)
        atomic_max(floors, pair.node, floor)
        n_sorted = _sort_candidates(gathered, sub_bins.is_candidate, kinds[column], sort_scratch)
        cut = cuts[index]
        _scan_sorted(
            objective,
            targets,
            node,
            totals,
            column,
            edges,
            gathered,
            n_sorted,
            sub_bins,
            floor,
            cut,
        )
        for code in sub_bins.divided_codes[:n_divided]:
            sub_bins.divisions[code].first_line = _UNDIVIDED


def scan_rows_call(
    entries: Entries,
    pool: np.ndarray,
    batch: NodeBatch,
    pairs: np.ndarray,
    gathered: Gathered,
    floors: np.ndarray,
    cuts: np.ndarray,
    longest_pair: int,
) -> KernelCall:
    """The call improves each pair's one of `cuts`. `floors` must not be negative."""
    n_stats = entries.objective.n_stats
    n_codes = entries.bins.edges.shape[1]
    line_bytes = n_stats * np.dtype(np.int64).itemsize
    max_spare_lines = min(_SUB_BIN_BYTES, entries.scratch) // line_bytes
    n_lines = min(max_spare_lines, longest_pair) + _LINES_PER_BIN * n_codes
    return partial(
        _scan_rows,
        entries.compiled_objective,
        entries.targets.for_thread(),
        entries.bins.edges,
        entries.table.kinds,
        pool,
        batch,
        pairs,
        gathered,
        floors,
        cuts,
        _SubBins.new(n_codes, n_lines, n_stats),
        SortScratch.for_up_to(longest_pair),
    )


def scan_rows(
    entries: Entries,
    pool: np.ndarray,
    batch: NodeBatch,
    pairs: np.ndarray,
    gathered: Gathered,
    floors: np.ndarray,
) -> np.ndarray:
    """Return each pair's best CUT inside a bin, and overwrite `gathered`.

    A pair whose cuts are all below its node's floor may give a worse one of them, or none.
    """
    cuts = new_cuts(len(pairs))
    floors = np.maximum(floors, 0)

    def task(span: slice) -> None:
        longest = pairs["size"][span].max()
        scan_rows_call(entries, pool, batch, pairs[span], gathered, floors, cuts[span], longest)()

    entries.threads.run(task, pairs["size"] * (8 + entries.objective.n_stats) + 500)
    return cuts
