"""Scores cuts by absolute error.

A scan's entries are sorted by key. Taking them off from the last gives the loss of every left side,
and taking them off from the first that of every right side.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.criterion import FORBIDDEN
from gputree.backends.keys import I64, MISSING_KEY
from gputree.backends.numba.annotations import Float64s, Int32s, Int64s, Node, Record, Records
from gputree.backends.numba.bucket_sort import sort
from gputree.backends.numba.compiler import inline, kernel, unsigned
from gputree.backends.numba.criterion import CompiledObjective, are_in_order
from gputree.backends.numba.entries import Entries, EntryTargets
from gputree.backends.numba.keys import (
    RawTable,
    binned_key,
    binning_edges,
    find,
    is_missing,
    read_any_column,
)
from gputree.backends.numba.layouts import Layout, by_outputs, count_outputs
from gputree.backends.numba.medians import (
    DISTINCT,
    RANKED_ENTRY,
    Sorter,
    loss_of,
    rank_targets,
    whole_median,
    without_entry,
)
from gputree.backends.numba.outputs import output_of
from gputree.backends.numba.random_cuts import can_cut, draw_cut
from gputree.backends.numba.score import direction_of, is_admissible, round_score
from gputree.backends.records import MEDIAN_CUT, NO_CUT, MedianScans


class _Work(NamedTuple):
    """`MedianScans`, with the bins as `binned_key` takes them."""

    scans: Records
    levels: Int64s
    ranks: Int64s
    edges: Int64s
    random_cuts: bool


class _Scratch(NamedTuple):
    """One thread's arrays, for nodes of up to `size` entries."""

    # Of the node.
    ranked: Records  #: [n_outputs, size] RANKED_ENTRY
    distinct: Records  #: [n_outputs, size + 2] DISTINCT
    highest_ranks: Int64s  #: [n_outputs]
    # Of the scan, in the order in which its entries go left.
    sorter: Sorter
    raw_keys: Int64s  #: [size], still in the node's order
    in_order: Records  #: [size] RANKED_ENTRY, of one output
    remaining: Records  #: [size + 2] DISTINCT
    left_losses: Float64s  #: [size]: of the cut after each entry, as the next two
    left_medians: Float64s
    gains: Float64s

    @classmethod
    def new(cls, n_outputs: int, size: int) -> "_Scratch":
        return cls(
            ranked=np.empty((n_outputs, size), RANKED_ENTRY),
            distinct=np.empty((n_outputs, size + 2), DISTINCT),
            highest_ranks=np.empty(n_outputs, np.int64),
            sorter=Sorter.for_up_to(size),
            raw_keys=np.empty(size, np.int64),
            in_order=np.empty(size, RANKED_ENTRY),
            remaining=np.empty(size + 2, DISTINCT),
            left_losses=np.empty(size),
            left_medians=np.empty(size),
            gains=np.empty(size),
        )


@inline
def _sort_entries(
    raw: RawTable, rows: Int32s, node: Node, work: _Work, scan: Record, scratch: _Scratch
) -> int:
    """Fill the sorter's keys and order, with missing values on their side. Return their number."""
    raw_keys = scratch.raw_keys[: node.size]
    read_any_column(raw, rows[node.start :], scan.column, raw_keys)
    kind = I64 if scan.n_levels else raw.kinds[scan.column]
    n_missing = 0
    for key in raw_keys:
        n_missing += is_missing(key, kind)

    keys, order, sort_scratch = scratch.sorter
    first_known = n_missing if scan.missing_left else 0
    next_known = first_known
    next_missing = 0 if scan.missing_left else node.size - n_missing
    for index in range(node.size):
        key = raw_keys[index]
        if is_missing(key, kind):
            keys[unsigned(next_missing)] = MISSING_KEY
            order[unsigned(next_missing)] = index
            next_missing += 1
            continue
        if scan.n_levels:
            key = work.ranks[unsigned(find(work.levels, scan.first_level, scan.n_levels, key))]
        else:
            key = binned_key(work.edges, scan.column, key)
        keys[unsigned(next_known)] = key
        order[unsigned(next_known)] = index
        next_known += 1
    sort(keys[first_known:next_known], order[first_known:next_known], kind, sort_scratch)
    return n_missing


@inline
def _whole(layout: Layout, output: Record) -> float:
    return 1.0


@inline
def _own_part(layout: Layout, output: Record) -> float:
    return output.gain_factor


_gain_factor = by_outputs(_whole, _own_part)


@inline
def _add_gains(
    layout: Layout, node: Node, direction: int, output: int, cuts: range, scratch: _Scratch
) -> None:
    """Add an output's part to the gains of the cuts after a range of the sorted entries."""
    record = output_of(layout, node, output)
    factor = _gain_factor(layout, record)
    in_order = scratch.in_order
    for place in range(node.size):
        in_order[place] = scratch.ranked[output, scratch.sorter.order[place]]
    if not factor > 0:
        return

    highest_rank = scratch.highest_ranks[output]
    remaining = scratch.remaining
    whole = whole_median(scratch.distinct[output], highest_rank)
    for rank in range(1, highest_rank + 1):
        remaining[rank] = scratch.distinct[output, rank]
    median = whole
    for last_left in range(node.size - 2, cuts.start - 1, -1):
        median = without_entry(remaining, median, in_order[unsigned(last_left + 1)])
        scratch.left_losses[unsigned(last_left)] = loss_of(remaining, median)
        scratch.left_medians[unsigned(last_left)] = remaining[unsigned(median.rank)].quantised

    for rank in range(1, highest_rank + 1):
        remaining[rank] = scratch.distinct[output, rank]
    median = whole
    for last_left in range(cuts.stop):
        median = without_entry(remaining, median, in_order[last_left])
        if last_left < cuts.start:
            continue
        gain = record.loss - (scratch.left_losses[last_left] + loss_of(remaining, median))
        scratch.gains[last_left] += gain * factor
        if direction:
            right_median = remaining[unsigned(median.rank)].quantised
            if not are_in_order(node, direction, scratch.left_medians[last_left], right_median):
                scratch.gains[last_left] = FORBIDDEN


@inline
def _random_cut(
    node: Node, scan: Record, kind: int, keys: Int64s, known: range
) -> tuple[range, int]:
    """Return the range of the drawn cut, which is empty for the other side, and its key."""
    lowest = keys[unsigned(known.start)]
    highest = keys[unsigned(known.stop - 1)]
    has_missing = known.stop - known.start < node.size
    key, missing_left = draw_cut(node, scan.column, kind, lowest, highest, has_missing)
    if missing_left != scan.missing_left or not can_cut(lowest, highest, has_missing):
        return range(0), key
    last_left = known.start
    while last_left + 1 < known.stop and keys[unsigned(last_left + 1)] <= key:
        last_left += 1
    return range(last_left, last_left + 1), key


@inline
def _keep_best(
    objective: CompiledObjective, node: Node, cuts: range, scratch: _Scratch, best: Record
) -> None:
    keys = scratch.sorter.keys
    left_weight = 0
    for last_left in range(cuts.stop):
        left_weight += scratch.in_order[last_left].weight
        if last_left < cuts.start or keys[last_left] == keys[last_left + 1]:
            continue
        score = round_score(node, scratch.gains[last_left])
        if score > best.score and is_admissible(objective, node, last_left + 1, left_weight):
            best.score = score
            best.key = keys[last_left]


@kernel
def _scan_medians(
    objective: CompiledObjective,
    raw: RawTable,
    rows: Int32s,
    targets: EntryTargets,
    nodes: Records,
    work: _Work,
    best_cuts: Records,
    scratch: _Scratch,
) -> None:
    layout = objective.layout
    keys = scratch.sorter.keys
    ranked_node = -1
    for index in range(len(best_cuts)):
        scan = work.scans[index]
        node = nodes[scan.node]
        best = best_cuts[index]
        for output in range(count_outputs(layout) if scan.node != ranked_node else 0):
            ranked = scratch.ranked[output]
            scratch.highest_ranks[output] = rank_targets(
                layout, targets, node, output, scratch.sorter, ranked, scratch.distinct[output]
            )
        ranked_node = scan.node

        best.n_missing = _sort_entries(raw, rows, node, work, scan, scratch)
        first_known = best.n_missing if scan.missing_left else 0
        known = range(first_known, first_known + node.size - best.n_missing)
        if best.n_missing == node.size or keys[unsigned(first_known)] == keys[node.size - 1]:
            continue
        cuts = range(first_known, min(known.stop, node.size - 1))
        is_drawn = work.random_cuts and not scan.n_levels
        drawn_key = 0
        if is_drawn:
            cuts, drawn_key = _random_cut(node, scan, raw.kinds[scan.column], keys, known)
        if cuts.start == cuts.stop:
            continue

        scratch.gains[: cuts.stop].fill(0.0)
        direction = direction_of(objective, scan.column)
        for output in range(count_outputs(layout)):
            _add_gains(layout, node, direction, output, cuts, scratch)
        _keep_best(objective, node, cuts, scratch, best)
        if is_drawn:
            best.key = drawn_key


def scan_medians(entries: Entries, nodes: np.ndarray, work: MedianScans) -> np.ndarray:
    """Return each scan's MEDIAN_CUT."""
    cuts = np.zeros(len(work.scans), MEDIAN_CUT)
    cuts["score"] = NO_CUT
    n_outputs = entries.objective.n_outputs
    sizes = nodes["size"][work.scans["node"]]
    edges = binning_edges(work.bins)

    def task(span: slice) -> None:
        _scan_medians(
            entries.compiled_objective,
            entries.raw,
            entries.rows,
            entries.targets,
            nodes,
            _Work(work.scans[span], work.levels, work.ranks, edges, work.random_cuts),
            cuts[span],
            _Scratch.new(n_outputs, int(sizes[span].max())),
        )

    # Each task ranks its first node's targets again, so tasks are kept longer than others.
    entries.threads.run(task, 10 * n_outputs * sizes + 20)
    return cuts
