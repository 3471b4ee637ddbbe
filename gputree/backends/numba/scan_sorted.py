"""Finds each node's best cut in a table without codes, from the raw values of its columns.

Zeros are never listed: their sums are whatever the other entries leave of the node's. So a sparse
table's rows are read once for all columns, and only where they store a value.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import Bools, Cut, Int32s, Int64s, Node, Records, Uint32s
from gputree.backends.numba.bucket_sort import SortScratch, sort
from gputree.backends.numba.columns import own_columns
from gputree.backends.numba.compiler import inline, kernel, signed, unsigned
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.entries import Entries, EntryTargets, addend_of
from gputree.backends.numba.keys import (
    RawTable,
    binned_key,
    binning_edges,
    is_missing,
    is_sparse,
    read_column,
    row_start,
    stored_column,
    stored_key,
    zero_key,
)
from gputree.backends.numba.layouts import Layout, add_entry, count_stats, rows_and_weight
from gputree.backends.numba.left_sums import LeftSums, left_stat
from gputree.backends.numba.linking import KernelCall
from gputree.backends.numba.random_cuts import can_cut, draw_cut
from gputree.backends.numba.score import score_threshold
from gputree.backends.numba.screen import Screen, cut_may_reach, screen_of
from gputree.backends.records import NO_CUT, Bins, NodeBatch, new_cuts
from gputree.backends.records.table import MAX_KEY, MIN_KEY
from gputree.backends.sparse import SparseRows

#: Ends a linked list of hits.
_NO_HIT = -1

# The lines of `_Column.sums`.
_MISSING = 0
_LEFT = 1
_ZEROS = 2
_N_LINES = 3

#: A value that one of a node's rows stores in one of its columns.
_HIT = np.dtype([("key", "i8"), ("previous", "i8"), ("entry", "i8")])


class _Hits(NamedTuple):
    """A node's hits, in a linked list for each column. The arrays by column are left cleared."""

    is_drawn: Bools  #: [n_cols]
    last_hits: Int64s  #: [n_cols]
    columns: Int64s  #: [n_cols]: those that have any
    hits: Records

    @classmethod
    def new(cls, entries: Entries, largest_node: int) -> "_Hits":
        values = entries.table.values
        n_cols = most_hits = 0
        if isinstance(values, SparseRows):
            n_cols = values.shape[1]
            most_hits = min(values.matrix.nnz, largest_node * values.longest_row)
        return cls(
            is_drawn=np.zeros(n_cols, bool),
            last_hits=np.full(n_cols, _NO_HIT),
            columns=np.empty(n_cols + 1, np.int64),
            hits=np.empty(most_hits, _HIT),
        )


class _Column(NamedTuple):
    """The keys of one column of a node, with their entries."""

    keys: Int64s
    entries: Uint32s
    sums: Int64s  #: [_N_LINES * n_stats]
    sort_scratch: SortScratch


class _Search(NamedTuple):
    """What stays the same for all nodes."""

    objective: CompiledObjective
    targets: EntryTargets
    kinds: Int64s
    edges: Int64s  #: as `binned_key` takes them
    random_cuts: bool


@inline
def _find_hits(raw: RawTable, rows: Int32s, node: Node, columns: Int64s, found: _Hits) -> int:
    """Link the node's hits, and return how many of its `columns` have any."""
    has_all = len(columns) == len(found.is_drawn)
    for column in columns[: 0 if has_all else len(columns)]:
        found.is_drawn[unsigned(column)] = True
    n_columns = 0
    n_hits = 0
    for entry in range(node.start, node.start + node.size):
        row = signed(rows[unsigned(entry)])
        for stored in range(row_start(raw, row), row_start(raw, row + 1)):
            column = stored_column(raw, stored)
            if has_all or found.is_drawn[unsigned(column)]:
                hit = found.hits[unsigned(n_hits)]
                hit.key = stored_key(raw, stored)
                hit.entry = entry
                hit.previous = found.last_hits[unsigned(column)]
                found.last_hits[unsigned(column)] = n_hits
                found.columns[unsigned(n_columns)] = column  # Kept only if it is new.
                n_columns += hit.previous == _NO_HIT
                n_hits += 1
    for column in columns[: 0 if has_all else len(columns)]:
        found.is_drawn[unsigned(column)] = False
    return n_columns


@inline
def _take_hits(found: _Hits, column: int, listed: _Column) -> int:
    """Move a column's hits to `listed`, and return their number."""
    count = 0
    index = found.last_hits[unsigned(column)]
    found.last_hits[unsigned(column)] = _NO_HIT
    while index != _NO_HIT:
        hit = found.hits[unsigned(index)]
        listed.keys[unsigned(count)] = hit.key
        listed.entries[unsigned(count)] = hit.entry
        count += 1
        index = hit.previous
    return count


@inline
def _add(search: _Search, node: Node, entry: int, sums: Int64s, line: int) -> None:
    layout = search.objective.layout
    addend = addend_of(layout, search.targets, node, signed(entry))
    add_entry(layout, sums, line * count_stats(layout), addend)


@inline
def _set_aside(
    search: _Search, node: Node, totals: Int64s, column: int, zero: int, count: int, listed: _Column
) -> int:
    """Take missing values and zeros off the list, sum them, and return how many keys are left."""
    keys, entries, sums, _ = listed
    n_stats = count_stats(search.objective.layout)
    sums[: _N_LINES * n_stats].fill(0)
    kind = search.kinds[unsigned(column)]
    n_kept = 0
    n_missing = 0
    for index in range(count):
        if is_missing(keys[index], kind):
            _add(search, node, entries[index], sums, _MISSING)
            n_missing += 1
            continue
        key = binned_key(search.edges, column, keys[index])
        keys[unsigned(n_kept)] = key
        entries[unsigned(n_kept)] = entries[index]
        n_kept += key != zero

    if n_kept + n_missing < node.size:
        for entry in entries[:n_kept]:
            _add(search, node, entry, sums, _ZEROS)
        for stat in range(n_stats):
            of_zeros = unsigned(_ZEROS * n_stats + stat)
            sums[of_zeros] = totals[stat] - sums[of_zeros] - sums[_MISSING * n_stats + stat]
    return n_kept


@inline
def _rows_in(layout: Layout, sums: Int64s, line: int) -> int:
    return rows_and_weight(layout, sums, line * count_stats(layout))[0]


@inline
def _add_zeros(layout: Layout, sums: Int64s) -> None:
    n_stats = count_stats(layout)
    for stat in range(n_stats):
        sums[unsigned(_LEFT * n_stats + stat)] += sums[unsigned(_ZEROS * n_stats + stat)]


@inline
def _try_cut(
    objective: CompiledObjective,
    node: Node,
    totals: Int64s,
    screen: Screen,
    sums: Int64s,
    column: int,
    key: int,
    missing_left: int,
    cut: Cut,
) -> None:
    """Improve `cut`. Columns come in any order, but one's cuts in the order that settles ties."""
    layout = objective.layout
    first = _LEFT * count_stats(layout)
    rows, weight = rows_and_weight(layout, sums, first)
    if missing_left:
        missing_rows, missing_weight = rows_and_weight(layout, sums, _MISSING)
        rows += missing_rows
        weight += missing_weight
    left = LeftSums(sums, first, _MISSING, missing_left, rows, weight)
    floor = cut.score + (column >= cut.column)
    if cut_may_reach(screen, left_stat(left, 0), weight, floor):
        score = score_threshold(objective, node, totals, column, left)
        if score >= floor and score != NO_CUT:
            cut.score = score
            cut.column = column
            cut.key = key
            cut.missing_left = missing_left


@inline
def _try_all_cuts(
    search: _Search,
    node: Node,
    totals: Int64s,
    screen: Screen,
    column: int,
    zero: int,
    count: int,
    listed: _Column,
    cut: Cut,
) -> None:
    objective = search.objective
    keys, entries, sums, sort_scratch = listed
    sort(keys[:count], entries[:count], search.kinds[unsigned(column)], sort_scratch)
    n_sides = 2 if _rows_in(objective.layout, sums, _MISSING) else 1
    zeros_wait = _rows_in(objective.layout, sums, _ZEROS) > 0
    index = 0
    while index < count or zeros_wait:
        if zeros_wait and (index == count or keys[unsigned(index)] > zero):
            key = zero
            zeros_wait = False
            _add_zeros(objective.layout, sums)
        else:
            key = keys[unsigned(index)]
            _add(search, node, entries[unsigned(index)], sums, _LEFT)
            index += 1
            if index < count and keys[unsigned(index)] == key:
                continue
        for missing_left in range(n_sides):
            _try_cut(objective, node, totals, screen, sums, column, key, missing_left, cut)


@inline
def _try_random_cut(
    search: _Search,
    node: Node,
    totals: Int64s,
    screen: Screen,
    column: int,
    zero: int,
    count: int,
    listed: _Column,
    cut: Cut,
) -> None:
    objective = search.objective
    keys, entries, sums, _ = listed
    has_zeros = _rows_in(objective.layout, sums, _ZEROS) > 0
    has_missing = _rows_in(objective.layout, sums, _MISSING) > 0
    lowest = zero if has_zeros else MAX_KEY
    highest = zero if has_zeros else MIN_KEY
    for key in keys[:count]:
        lowest = min(lowest, key)
        highest = max(highest, key)
    if not can_cut(lowest, highest, has_missing):
        return

    kind = search.kinds[unsigned(column)]
    cut_key, missing_left = draw_cut(node, column, kind, lowest, highest, has_missing)
    for index in range(count):
        if keys[index] <= cut_key:
            _add(search, node, entries[index], sums, _LEFT)
    if zero <= cut_key:
        _add_zeros(objective.layout, sums)
    _try_cut(objective, node, totals, screen, sums, column, cut_key, missing_left, cut)


@kernel
def _scan_sorted(
    search: _Search,
    raw: RawTable,
    rows: Int32s,
    batch: NodeBatch,
    cuts: Records,
    found: _Hits,
    listed: _Column,
) -> None:
    for index in range(len(cuts)):
        node = batch.nodes[index]
        totals = batch.totals[index]
        cut = cuts[index]
        screen = screen_of(search.objective, node, totals)
        columns = batch.columns[own_columns(batch, index)]
        if is_sparse(raw):
            columns = found.columns[: _find_hits(raw, rows, node, columns, found)]

        for column in columns:
            count = node.size
            if is_sparse(raw):
                count = _take_hits(found, column, listed)
            else:
                read_column(raw, rows[node.start :], column, listed.keys[:count])
                for place in range(count):
                    listed.entries[place] = node.start + place
            zero = binned_key(search.edges, column, zero_key(raw.kinds[unsigned(column)]))
            count = _set_aside(search, node, totals, column, zero, count, listed)
            if search.random_cuts:
                _try_random_cut(search, node, totals, screen, column, zero, count, listed, cut)
            else:
                _try_all_cuts(search, node, totals, screen, column, zero, count, listed, cut)


def values_per_entry(entries: Entries, n_drawn: int) -> int:
    """Return how many raw values the search of a node reads for each of its entries."""
    values = entries.table.values
    return int(values.mean_row_size) + 1 if isinstance(values, SparseRows) else n_drawn


def scan_sorted_call(
    entries: Entries,
    batch: NodeBatch,
    cuts: np.ndarray,
    bins: Bins,
    random_cuts: bool,
    largest_node: int,
) -> KernelCall:
    objective = entries.compiled_objective
    targets = entries.targets.for_thread()
    search = _Search(objective, targets, entries.table.kinds, binning_edges(bins), random_cuts)
    listed = _Column(
        keys=np.empty(largest_node, np.int64),
        entries=np.empty(largest_node, np.uint32),
        sums=np.empty(_N_LINES * entries.objective.n_stats, np.int64),
        sort_scratch=SortScratch.for_up_to(largest_node),
    )
    found = _Hits.new(entries, largest_node)
    return partial(_scan_sorted, search, entries.raw, entries.rows, batch, cuts, found, listed)


def scan_sorted(entries: Entries, batch: NodeBatch, bins: Bins, random_cuts: bool) -> np.ndarray:
    """Return each node's best CUT: of all, or of one that is drawn in each of its columns."""
    cuts = new_cuts(len(batch.nodes))
    sizes = batch.nodes["size"]

    def task(span: slice) -> None:
        largest = int(sizes[span].max())
        scan_sorted_call(entries, batch.part(span), cuts[span], bins, random_cuts, largest)()

    entries.threads.run(task, 20 * sizes * values_per_entry(entries, batch.columns.shape[1]))
    return cuts
