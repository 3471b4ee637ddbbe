"""Sums one column of one node for each distinct key."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.keys import MISSING_KEY, N64
from gputree.backends.numba.annotations import (
    Int32s,
    Int64s,
    Node,
    Records,
    Sums,
    TallyRequest,
    Uint32s,
)
from gputree.backends.numba.bucket_sort import SortScratch, sort
from gputree.backends.numba.compiler import inline, kernel, signed, unsigned
from gputree.backends.numba.entries import Codes, Entries, EntryTargets, addend_of, code_of
from gputree.backends.numba.keys import (
    RawTable,
    is_missing,
    is_sparse,
    key_at,
    read_any_column,
    sparse_key,
)
from gputree.backends.numba.layouts import Layout, add_entry, count_stats, rows_and_weight
from gputree.backends.numba.linking import KernelCall
from gputree.backends.records import (
    BY_LEVEL,
    BY_SIDE,
    BY_SORTING,
    FROM_HISTOGRAM,
    MISSING_CODE,
    Tally,
)

#: By side, missing values have the line after those of the two sides.
_MISSING_SIDE_LINE = 2


class _Lines(NamedTuple):
    """Lines of a tally."""

    keys: Int64s  #: [n_lines]
    sums: Int64s  #: [n_lines * n_stats]


@inline
def _sum_entries(
    layout: Layout,
    raw: RawTable,
    rows: Int32s,
    targets: EntryTargets,
    node: Node,
    request: TallyRequest,
    sums: Int64s,
) -> None:
    """Add each entry to the line of its level or its side."""
    by_side = request.method == BY_SIDE
    threshold = request.threshold
    n_levels = request.n_levels
    kind = raw.kinds[request.column]
    column_address = raw.address + request.column * raw.column_stride
    sums.fill(0)
    for entry in range(node.start, node.start + node.size):
        row = rows[unsigned(entry)]
        address = column_address + row * raw.row_stride
        if by_side:
            key = sparse_key(raw, row, request.column) if is_sparse(raw) else key_at(address, kind)
            # Without a branch, since sides and missing values come in no order.
            line = max(signed(key > threshold), _MISSING_SIDE_LINE * is_missing(key, kind))
        else:
            line = min(key_at(address, N64), n_levels)  # MISSING_KEY is above all levels.
        add_entry(layout, sums, line * count_stats(layout), addend_of(layout, targets, node, entry))


@inline
def _sum_codes(
    layout: Layout,
    codes: Codes,
    targets: EntryTargets,
    node: Node,
    request: TallyRequest,
    sums: Int64s,
) -> None:
    """As `_sum_entries` by level, for a column whose code is 1 plus its level."""
    n_levels = request.n_levels
    sums.fill(0)
    for entry in range(node.start, node.start + node.size):
        code = code_of(codes, entry, request.column)
        line = n_levels if code == MISSING_CODE else code - 1
        add_entry(layout, sums, line * count_stats(layout), addend_of(layout, targets, node, entry))


@inline
def _read_histogram(layout: Layout, histogram: Sums, n_levels: int, sums: Int64s) -> None:
    """Take the differences of a cumulative histogram, and put its missing values last."""
    n_stats = count_stats(layout)
    n_known = n_levels * n_stats
    for index in range(n_known):
        sums[index] = histogram[unsigned(index + n_stats)] - histogram[index]
    for stat in range(n_stats):
        sums[n_known + stat] = histogram[stat]


@inline
def _drop_empty_lines(layout: Layout, lines: _Lines) -> int:
    """Key the lines by number, the last as missing, close up the empty ones, and count the rest."""
    keys, sums = lines
    n_stats = count_stats(layout)
    n_kept = 0
    for line in range(len(keys)):  # Always copied, but kept only if it has entries.
        keys[unsigned(n_kept)] = line if line < len(keys) - 1 else MISSING_KEY
        for stat in range(n_stats):
            sums[unsigned(n_kept * n_stats + stat)] = sums[unsigned(line * n_stats + stat)]
        n_kept += rows_and_weight(layout, sums, line * n_stats)[0] > 0
    return n_kept


@inline
def _sort_column(
    raw: RawTable, rows: Int32s, column: int, keys: Int64s, order: Uint32s, scratch: SortScratch
) -> None:
    """Fill `keys` with those of `rows` in order, and `order` with their indices in `rows`."""
    read_any_column(raw, rows, column, keys)
    # Missing values lie far above the rest, which would waste the sort's first round. So they are
    # put at the back first. Each index is written at both ends, and only one end moves on.
    n_known = 0
    first_missing = len(keys)
    for index in range(len(keys)):
        key = keys[index]
        keys[unsigned(n_known)] = key
        order[unsigned(n_known)] = index
        order[unsigned(first_missing - 1)] = index
        n_known += key != MISSING_KEY
        first_missing -= key == MISSING_KEY
    keys[n_known:].fill(MISSING_KEY)
    sort(keys[:n_known], order[:n_known], raw.kinds[column], scratch)


@inline
def _sum_sorted(
    layout: Layout, targets: EntryTargets, node: Node, order: Uint32s, lines: _Lines
) -> int:
    """Merge equal keys, of which `lines` has one for each entry. Return how many are distinct."""
    keys, sums = lines
    sums.fill(0)
    line = 0
    previous_key = keys[0]
    for index in range(node.size):
        key = keys[index]
        line += key != previous_key  # Without a branch, since ties come in no order.
        keys[unsigned(line)] = key
        previous_key = key
        addend = addend_of(layout, targets, node, node.start + signed(order[index]))
        add_entry(layout, sums, line * count_stats(layout), addend)
    return line + 1


@kernel
def _tally(
    layout: Layout,
    raw: RawTable,
    rows: Int32s,
    codes: Codes,
    n_bins: int,
    targets: EntryTargets,
    pool: Sums,
    nodes: Records,
    requests: Records,
    all_lines: _Lines,
    sizes: Int64s,
    order: Uint32s,
    sort_scratch: SortScratch,
) -> None:
    """Fill each request's range of lines from its start, and say in `sizes` how far."""
    n_stats = count_stats(layout)
    for index in range(len(requests)):
        request = requests[index]
        node = nodes[request.node]
        start = request.start
        stop = start + request.size
        lines = _Lines(all_lines.keys[start:stop], all_lines.sums[start * n_stats : stop * n_stats])
        if request.method == BY_SORTING:
            keys = lines.keys[: node.size]
            _sort_column(raw, rows[node.start :], request.column, keys, order, sort_scratch)
            sizes[index] = _sum_sorted(layout, targets, node, order, lines)
            continue
        if request.method == FROM_HISTOGRAM:
            _read_histogram(layout, pool[node.slot, request.column], request.n_levels, lines.sums)
        elif request.method == BY_LEVEL and request.n_levels <= n_bins:
            _sum_codes(layout, codes, targets, node, request, lines.sums)
        else:
            _sum_entries(layout, raw, rows, targets, node, request, lines.sums)
        sizes[index] = _drop_empty_lines(layout, lines)


def tally_call(
    entries: Entries,
    pool: np.ndarray,
    nodes: np.ndarray,
    requests: np.ndarray,
    result: Tally,
    most_sorted: int,
) -> KernelCall:
    """The call fills the lines of `result`, and its `sizes`, which has one for each request."""
    return partial(
        _tally,
        entries.layout,
        entries.raw,
        entries.rows,
        entries.codes,
        entries.bins.edges.shape[1] - 1 if entries.codes.stride else 0,
        entries.targets.for_thread(),
        pool,
        nodes,
        requests,
        _Lines(result.keys, result.sums.reshape(-1)),
        result.sizes,
        np.empty(most_sorted, np.uint32),
        SortScratch.for_up_to(most_sorted),
    )


def tally(entries: Entries, pool: np.ndarray, nodes: np.ndarray, requests: np.ndarray) -> Tally:
    """Sum the entries of each TALLY_REQUEST. The lines that one does not need are undefined."""
    n_lines = requests["size"].sum()
    keys = np.empty(n_lines, np.int64)
    sums = np.empty((n_lines, entries.objective.n_stats), np.int64)
    sizes = np.empty(len(requests), np.int64)
    n_sorted = np.where(requests["method"] == BY_SORTING, requests["size"], 0)
    n_read = np.where(requests["method"] == FROM_HISTOGRAM, 0, nodes["size"][requests["node"]])

    def task(span: slice) -> None:
        part = Tally(keys, sums, requests["start"][span], sizes[span])
        tally_call(entries, pool, nodes, requests[span], part, n_sorted[span].max())()

    entries.threads.run(task, 5 * n_read + 20 * n_sorted + 4 * requests["size"] + 50)
    return Tally(keys, sums, requests["start"].copy(), sizes)
