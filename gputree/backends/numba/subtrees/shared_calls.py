"""Shares the stages' work on one node among a crew.

Each kernel here stands in for a stage's own. It cuts the node into a piece for each task, has the
stage's kernel run on those, and joins their results.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import Float64s, Int64s, Piece, Records, Sides, Sums
from gputree.backends.numba.compiler import inline, kernel
from gputree.backends.numba.crew import Crew, SharedCall, run_shared
from gputree.backends.numba.entries import Entries
from gputree.backends.numba.gather import Gathered, Wanted, gather_call
from gputree.backends.numba.histogram import histogram_call, new_pool
from gputree.backends.numba.linking import KernelCall
from gputree.backends.numba.partition import partition_call, swap_ranges_call
from gputree.backends.numba.scan_rows import scan_rows_call
from gputree.backends.numba.score import keep_if_better
from gputree.backends.numba.sub_bins import SubBinSums
from gputree.backends.numba.subtrees.calls import StageCalls
from gputree.backends.numba.summarise import summarise_call
from gputree.backends.numba.thin_candidates import Candidates, thin_candidates_call
from gputree.backends.ranges import slices
from gputree.backends.records import NO_SLOT, NODE, PIECE, NodeBatch, new_cuts, new_sides
from gputree.backends.records.table import MAX_KEY, MIN_KEY

#: A piece has at least this many entries. Fewer would not repay their move to another core's cache.
LEAST_PIECE_SIZE = 2048


class _Pieces(NamedTuple):
    """Each task's part of a node, which its stage takes for a whole node."""

    call: SharedCall
    pieces: Records  #: [n_tasks] PIECE
    nodes: Records  #: [n_tasks] NODE


def _task_spans(n_tasks: int) -> list[slice]:
    return list(slices(n_tasks, 1))


@inline
def _cut(whole: Piece, pieces: Records) -> int:
    """Cut a piece into even ones, and return their number."""
    n_tasks = max(min(whole.size // LEAST_PIECE_SIZE, len(pieces)), 1)
    for task in range(n_tasks):
        skipped = whole.size * task // n_tasks
        pieces[task].start = whole.start + skipped
        pieces[task].size = whole.size * (task + 1) // n_tasks - skipped
    return n_tasks


@inline
def _cut_node(nodes: Records, pieces: Records, tasks: _Pieces) -> int:
    n_tasks = _cut(pieces[0], tasks.pieces)
    for task in range(n_tasks):
        tasks.nodes[task] = nodes[0]
        tasks.nodes[task].size = tasks.pieces[task].size
    return n_tasks


@kernel
def _summarise(
    nodes: Records,
    pieces: Records,
    totals: Int64s,
    target_range: Float64s,
    tasks: _Pieces,
    task_totals: Int64s,
    task_ranges: Float64s,
) -> None:
    n_tasks = _cut_node(nodes, pieces, tasks)
    run_shared(tasks.call, n_tasks)
    totals.fill(0)
    target_range[0] = np.inf
    target_range[1] = -np.inf
    for task in range(n_tasks):
        for stat in range(len(totals)):
            totals[stat] += task_totals[task, stat]
        target_range[0] = min(target_range[0], task_ranges[task, 0])
        target_range[1] = max(target_range[1], task_ranges[task, 1])


def _summarise_call(
    crew: Crew,
    entries: Entries,
    nodes: np.ndarray,
    pieces: np.ndarray,
    totals: np.ndarray,
    ranges: np.ndarray,
) -> KernelCall:
    own_nodes = np.zeros(crew.size, NODE)
    own_pieces = np.zeros(crew.size, PIECE)
    own_totals = np.zeros((crew.size, totals.shape[1]), np.int64)
    own_ranges = np.zeros((crew.size, ranges.shape[1]))
    calls = [
        summarise_call(
            entries, own_nodes[task], own_pieces[task], own_totals[task], own_ranges[task]
        )
        for task in _task_spans(crew.size)
    ]
    tasks = _Pieces(crew.share(calls), own_pieces, own_nodes)
    return partial(_summarise, nodes, pieces, totals[0], ranges[0], tasks, own_totals, own_ranges)


@kernel
def _histogram(
    pool: Sums,
    nodes: Records,
    parent_slots: Int64s,
    pieces: Records,
    tasks: _Pieces,
    task_parent_slots: Int64s,
    spare_pool: Sums,
) -> None:
    """The first task counts in the node's slot, and the others each in one of `spare_pool`."""
    n_tasks = _cut_node(nodes, pieces, tasks)
    task_parent_slots[0] = parent_slots[0] if n_tasks == 1 else NO_SLOT
    for task in range(1, n_tasks):
        tasks.nodes[task].slot = task - 1
    run_shared(tasks.call, n_tasks)

    sums = pool[nodes[0].slot]
    for task in range(1, n_tasks):
        task_sums = spare_pool[task - 1]
        for index in range(len(sums)):
            sums[index] += task_sums[index]
    if n_tasks > 1 and parent_slots[0] != NO_SLOT:
        parent_sums = pool[parent_slots[0]]
        for index in range(len(sums)):
            parent_sums[index] -= sums[index]


def _histogram_call(
    crew: Crew,
    entries: Entries,
    pool: np.ndarray,
    nodes: np.ndarray,
    parent_slots: np.ndarray,
    pieces: np.ndarray,
) -> KernelCall:
    n_slots, n_cols, width = pool.shape
    slot_bytes = max(n_cols * width * pool.itemsize, 1)
    n_spare = min(crew.size - 1, max(entries.scratch * entries.threads.count // slot_bytes, 1))
    spare_pool = new_pool(entries, n_spare if n_slots else 0)
    n_tasks = len(spare_pool) + 1
    own_nodes = np.zeros(n_tasks, NODE)
    own_pieces = np.zeros(n_tasks, PIECE)
    own_parent_slots = np.full(n_tasks, NO_SLOT)
    calls = [
        histogram_call(
            entries,
            spare_pool if task.start else pool,
            own_nodes[task],
            own_parent_slots[task],
            own_pieces[task],
        )
        for task in _task_spans(n_tasks)
    ]
    tasks = _Pieces(crew.share(calls, is_needed=n_slots > 0), own_pieces, own_nodes)
    return partial(
        _histogram,
        pool.reshape(n_slots, n_cols * width),
        nodes,
        parent_slots,
        pieces,
        tasks,
        own_parent_slots,
        spare_pool.reshape(len(spare_pool), n_cols * width),
    )


class _Swaps(NamedTuple):
    """For each task, ranges of entries to swap. The arrays are [n_tasks, 2 * n_tasks]."""

    call: SharedCall
    starts: Int64s
    other_starts: Int64s
    sizes: Int64s


@inline
def _add_sides(sides: Sides, of_piece: Sides) -> None:
    sides.n_left += of_piece.n_left
    sides.n_right += of_piece.n_right
    sides.n_missing += of_piece.n_missing
    sides.highest_left = max(sides.highest_left, of_piece.highest_left)
    sides.lowest_right = min(sides.lowest_right, of_piece.lowest_right)


@inline
def _plan_swaps(piece_sides: Records, border: int, swaps: _Swaps) -> None:
    """Pair the right sides' entries that lie before `border` with the left sides' after it."""
    n_strays = 0
    for sides in piece_sides:
        n_strays += max(min(border - sides.start - sides.n_left, sides.n_right), 0)
    quota = -(-n_strays // len(piece_sides))
    swaps.sizes.fill(0)

    early_piece = -1
    early = early_stop = 0
    late_piece = -1
    late = late_stop = 0
    n_planned = 0
    n_ranges = 0
    while n_planned < n_strays:
        while early >= early_stop:
            early_piece += 1
            early = piece_sides[early_piece].start + piece_sides[early_piece].n_left
            early_stop = min(early + piece_sides[early_piece].n_right, border)
        while late >= late_stop:
            late_piece += 1
            late = max(piece_sides[late_piece].start, border)
            late_stop = piece_sides[late_piece].start + piece_sides[late_piece].n_left
        task, n_of_task = divmod(n_planned, quota)
        n_ranges = n_ranges if n_of_task else 0
        size = min(early_stop - early, late_stop - late, quota - n_of_task)
        swaps.starts[task, n_ranges] = early
        swaps.other_starts[task, n_ranges] = late
        swaps.sizes[task, n_ranges] = size
        n_ranges += 1
        n_planned += size
        early += size
        late += size


@kernel
def _partition(
    pieces: Records,
    node_sides: Records,
    call: SharedCall,
    task_pieces: Records,
    task_sides: Records,
    swaps: _Swaps,
) -> None:
    n_tasks = _cut(pieces[0], task_pieces)
    piece_sides = task_sides[:n_tasks]
    for of_piece in piece_sides:
        of_piece.n_missing = 0
        of_piece.highest_left = MIN_KEY
        of_piece.lowest_right = MAX_KEY
    run_shared(call, n_tasks)

    sides = node_sides[0]
    sides.start = pieces[0].start
    sides.n_left = 0
    sides.n_right = 0
    for of_piece in piece_sides:
        _add_sides(sides, of_piece)
    if n_tasks > 1:
        _plan_swaps(piece_sides, sides.start + sides.n_left, swaps)
        run_shared(swaps.call, n_tasks)


def _partition_call(
    crew: Crew,
    entries: Entries,
    splits: np.ndarray,
    levels: np.ndarray,
    pieces: np.ndarray,
    sides: np.ndarray,
) -> KernelCall:
    own_pieces = np.zeros(crew.size, PIECE)
    own_sides = new_sides(crew.size)
    calls = [
        partition_call(entries, splits, levels, own_pieces[task], own_sides[task])
        for task in _task_spans(crew.size)
    ]
    ranges = np.zeros((3, crew.size, 2 * crew.size), np.int64)
    swap_calls = [swap_ranges_call(entries, *ranges[:, task]) for task in range(crew.size)]
    swaps = _Swaps(crew.share(swap_calls), *ranges)
    return partial(_partition, pieces, sides, crew.share(calls), own_pieces, own_sides, swaps)


@kernel
def _gather(pieces: Records, call: SharedCall, task_pieces: Records) -> None:
    run_shared(call, _cut(pieces[0], task_pieces))


def _gather_call(
    crew: Crew,
    entries: Entries,
    wanted: Wanted,
    pieces: np.ndarray,
    cursors: np.ndarray,
    gathered: Gathered,
) -> KernelCall:
    own_pieces = np.zeros(crew.size, PIECE)
    calls = [
        gather_call(entries, wanted, own_pieces[task], cursors, gathered)
        for task in _task_spans(crew.size)
    ]
    call = crew.share(calls, is_needed=len(gathered.keys) > 0)
    return partial(_gather, pieces, call, own_pieces)


@kernel
def _thin_candidates(sizes: Int64s, call: SharedCall, column_bounds: Int64s) -> None:
    """Each task takes a range of columns, with about as many candidate entries as the others."""
    n_tasks = len(call.tasks)
    n_entries = 0
    for size in sizes:
        n_entries += size
    column_bounds[1:].fill(len(sizes))
    task = 1
    n_before = 0
    for column in range(len(sizes)):
        if task < n_tasks and (n_before + sizes[column] // 2) * n_tasks > task * n_entries:
            column_bounds[task] = column
            task += 1
        n_before += sizes[column]
    run_shared(call, n_tasks)


def _thin_candidates_call(
    crew: Crew,
    entries: Entries,
    pool: np.ndarray,
    batch: NodeBatch,
    candidates: Candidates,
    all_columns: np.ndarray,
    kept: SubBinSums,
) -> KernelCall:
    bounds = np.zeros(crew.size + 1, np.int64)
    calls = [
        thin_candidates_call(entries, pool, batch, candidates, bounds[task : task + 2], kept)
        for task in range(crew.size)
    ]
    call = crew.share(calls, is_needed=kept.sums.size > 0)
    return partial(_thin_candidates, candidates.sizes[0], call, bounds)


@kernel
def _scan_rows(pairs: Records, cuts: Records, call: SharedCall, task_cuts: Records) -> None:
    """Each task takes one pair."""
    n_tasks = 0
    while n_tasks < len(pairs) and pairs[n_tasks].size:
        task_cuts[n_tasks] = cuts[0]
        n_tasks += 1
    run_shared(call, n_tasks)
    for cut in task_cuts[:n_tasks]:
        keep_if_better(cuts[0], cut.score, cut.column, cut.key, cut.missing_left, cut.first_code)


def _scan_rows_call(
    crew: Crew,
    entries: Entries,
    pool: np.ndarray,
    batch: NodeBatch,
    pairs: np.ndarray,
    gathered: Gathered,
    floors: np.ndarray,
    cuts: np.ndarray,
    longest_pair: int,
) -> KernelCall:
    own_cuts = new_cuts(len(pairs))
    calls = [
        scan_rows_call(
            entries, pool, batch, pairs[task], gathered, floors, own_cuts[task], longest_pair
        )
        for task in _task_spans(len(pairs))
    ]
    return partial(_scan_rows, pairs, cuts, crew.share(calls, is_needed=longest_pair > 0), own_cuts)


def shared_calls(crew: Crew) -> StageCalls:
    """Return the calls of a walk that leads this crew. They serve one numeric output."""
    return StageCalls(
        summarise=partial(_summarise_call, crew),
        histogram=partial(_histogram_call, crew),
        partition=partial(_partition_call, crew),
        gather=partial(_gather_call, crew),
        thin_candidates=partial(_thin_candidates_call, crew),
        scan_rows=partial(_scan_rows_call, crew),
        n_scanned_pairs=crew.size,
    )
