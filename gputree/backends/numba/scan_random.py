"""Finds the best of one random cut for each column, as extremely randomised trees do.

A tiny node reads its raw values. A larger one takes a vector of columns at a time, and reads a raw
value only where the entry's code is its column's lowest, its highest, or that of the cut.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import Cut, Int32s, Int64s, Node, Records, Uint8s
from gputree.backends.numba.code_vectors import (
    N_LANES,
    lanes_below,
    lanes_equal,
    load_codes,
    max_codes,
    min_known_codes,
)
from gputree.backends.numba.columns import own_columns
from gputree.backends.numba.compiler import inline, kernel, signed, unsigned
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.entries import TILE_SIZE, Codes, Entries, EntryTargets, addend_of
from gputree.backends.numba.intrinsics import lowest_bit
from gputree.backends.numba.keys import (
    RawTable,
    find,
    is_missing,
    prefetch_rows,
    read_column,
    read_key,
)
from gputree.backends.numba.layouts import (
    Layout,
    add_entry,
    by_outputs,
    counts_only,
    first_term_amount,
    has_one_term,
    has_outputs,
    has_two_classes,
)
from gputree.backends.numba.left_sums import left_at
from gputree.backends.numba.linking import KernelCall
from gputree.backends.numba.random_cuts import can_cut, draw_cut
from gputree.backends.numba.score import score_threshold, unbeatable_score
from gputree.backends.records import MISSING_CODE, NO_CUT, NodeBatch, new_cuts
from gputree.backends.records.table import MAX_KEY, MIN_KEY

#: The most entries of a tiny node.
_TINY_NODE = 16
#: A tiny node's raw rows are prefetched this many nodes ahead.
_PREFETCH_DISTANCE = 2
_ALL_LANES = (1 << N_LANES) - 1


class _Values(NamedTuple):
    """Where the entries' values are, raw and encoded."""

    raw: RawTable
    rows: Int32s
    codes: Codes
    edges: Int64s


class _Scratch(NamedTuple):
    """One thread's arrays."""

    goes_left: Int32s  #: [TILE_SIZE]: for each entry, the mask of the lanes whose cuts send it left
    #: [TILE_SIZE]: an entry's place in its tile, shifted above the mask of the lanes to be read.
    to_read: Int64s
    tiny_keys: Int64s  #: [_TINY_NODE]: one column of a tiny node
    tiny_sums: Int64s  #: [_TINY_NODE, n_stats]: with several outputs, what each of its entries adds
    lowest: Int64s  #: [N_LANES]: the node's lowest known key
    highest: Int64s  #: [N_LANES]
    cut_keys: Int64s  #: [N_LANES]
    cut_codes: Uint8s  #: [N_LANES]
    missing_codes: Uint8s  #: [N_LANES]: all MISSING_CODE, to be compared with
    left: Int64s  #: [N_LANES, n_stats]: the sums on the left of each cut

    @classmethod
    def new(cls, n_stats: int) -> "_Scratch":
        return cls(
            goes_left=np.empty(TILE_SIZE, np.int32),
            to_read=np.empty(TILE_SIZE, np.int64),
            tiny_keys=np.empty(_TINY_NODE, np.int64),
            tiny_sums=np.empty((_TINY_NODE, n_stats), np.int64),
            lowest=np.empty(N_LANES, np.int64),
            highest=np.empty(N_LANES, np.int64),
            cut_keys=np.empty(N_LANES, np.int64),
            cut_codes=np.zeros(N_LANES, np.uint8),
            missing_codes=np.full(N_LANES, MISSING_CODE, np.uint8),
            left=np.empty((N_LANES, n_stats), np.int64),
        )


@inline
def _code_of_key(edges: Int64s, column: int, key: int) -> int:
    return find(edges[column], 1, edges.shape[1] - 1, key)


@inline
def _add_left_of_one_output(
    layout: Layout,
    targets: EntryTargets,
    node: Node,
    start: int,
    goes_left: Int32s,
    lane: int,
    sums: Int64s,
) -> None:
    """Add to `sums` those entries from `start` on that one lane's cut sends left.

    A branch on the side would be a guess, so every entry is added, under a mask of all bits or
    none. One term is summed in a register.
    """
    first_term = 0
    weight = 0
    rows = 0
    for index in range(len(goes_left)):
        is_left = (goes_left[index] >> lane) & 1
        mask = -is_left
        addend = addend_of(layout, targets, node, start + index)
        rows += is_left
        weight += addend.weight & mask
        if has_one_term(layout):
            first_term += first_term_amount(addend) & mask
        else:
            sums[unsigned(addend.term)] += addend.amount & mask
    sums[0] += first_term
    if has_two_classes(layout):
        sums[1] += weight - first_term
    if not counts_only(layout):
        sums[len(sums) - 2] += weight
        sums[len(sums) - 1] += rows


@inline
def _add_lanes_of_one_output(
    layout: Layout,
    targets: EntryTargets,
    node: Node,
    start: int,
    goes_left: Int32s,
    lanes: int,
    left: Int64s,
) -> None:
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        _add_left_of_one_output(layout, targets, node, start, goes_left, lane, left[lane])


@inline
def _add_lanes_of_outputs(
    layout: Layout,
    targets: EntryTargets,
    node: Node,
    start: int,
    goes_left: Int32s,
    lanes: int,
    left: Int64s,
) -> None:
    """Several outputs take long to quantise, so an entry goes to all lanes before the next."""
    for index in range(len(goes_left)):
        left_lanes = goes_left[index] & lanes
        if not left_lanes:
            continue
        addends = addend_of(layout, targets, node, start + index)
        while left_lanes:
            add_entry(layout, left[unsigned(lowest_bit(left_lanes))], 0, addends)
            left_lanes &= left_lanes - 1


#: Adds the entries from `start` on to the row of `left` of each of `lanes` that sends them left.
_add_left = by_outputs(_add_lanes_of_one_output, _add_lanes_of_outputs)


@inline
def _try_cut(
    objective: CompiledObjective,
    node: Node,
    totals: Int64s,
    sums: Int64s,
    column: int,
    key: int,
    missing_left: int,
    cut: Cut,
) -> None:
    """Keep a cut with `sums` on its left if it scores higher. Lower columns are tried first."""
    layout = objective.layout
    score = score_threshold(objective, node, totals, column, left_at(layout, sums, 0))
    if score > cut.score:
        cut.score = score
        cut.column = column
        cut.key = key
        cut.missing_left = missing_left


@inline
def _quantise_tiny(layout: Layout, targets: EntryTargets, node: Node, entry_sums: Int64s) -> None:
    for index in range(node.size):
        entry_sums[index].fill(0)
        addend = addend_of(layout, targets, node, node.start + index)
        add_entry(layout, entry_sums[index], 0, addend)


@inline
def _scan_tiny(
    objective: CompiledObjective,
    values: _Values,
    targets: EntryTargets,
    node: Node,
    totals: Int64s,
    column: int,
    scratch: _Scratch,
    cut: Cut,
) -> None:
    """Improve `cut` by one column of a tiny node."""
    kind = values.raw.kinds[column]
    keys = scratch.tiny_keys[: node.size]
    read_column(values.raw, values.rows[node.start :], column, keys)
    lowest = MAX_KEY
    highest = MIN_KEY
    has_missing = False
    for key in keys:
        key_is_missing = is_missing(key, kind)
        lowest = min(lowest, key)
        highest = max(highest, MIN_KEY if key_is_missing else key)
        has_missing |= key_is_missing
    if not can_cut(lowest, highest, has_missing):
        return

    cut_key, missing_left = draw_cut(node, column, kind, lowest, highest, has_missing)
    goes_left = scratch.goes_left[: len(keys)]
    for index in range(len(keys)):  # Only a missing value's key is above `highest`.
        goes_left[index] = (keys[index] <= cut_key) | (missing_left & (keys[index] > highest))
    sums = scratch.left[0]
    sums.fill(0)
    if has_outputs(objective.layout):
        for index in range(len(keys)):
            mask = -signed(goes_left[index])
            for stat in range(len(sums)):
                sums[stat] += scratch.tiny_sums[index, stat] & mask
    else:
        _add_left(objective.layout, targets, node, node.start, goes_left, 1, scratch.left)
    _try_cut(objective, node, totals, sums, column, cut_key, missing_left, cut)


@inline
def _find_key_ranges(
    values: _Values, node: Node, first_column: int, lanes: int, scratch: _Scratch
) -> int:
    """Fill `scratch.lowest` and `.highest` for `lanes`. Return the lanes with missing values."""
    codes = values.codes
    stop = node.start + node.size
    missing = load_codes(scratch.missing_codes, 0)
    lowest_codes = missing
    highest_codes = missing
    with_missing = 0
    for entry in range(node.start, stop):
        vector = load_codes(codes.flat, entry * codes.stride + first_column)
        lowest_codes = min_known_codes(lowest_codes, vector)
        highest_codes = max_codes(highest_codes, vector)
        with_missing |= lanes_equal(vector, missing)
    with_known = lanes & ~lanes_equal(highest_codes, missing)

    scratch.lowest.fill(MAX_KEY)
    scratch.highest.fill(MIN_KEY)
    for start in range(node.start, stop, TILE_SIZE):
        n_to_read = 0
        for index in range(min(TILE_SIZE, stop - start)):  # Always listed, but seldom kept.
            vector = load_codes(codes.flat, (start + index) * codes.stride + first_column)
            at_an_end = lanes_equal(vector, lowest_codes) | lanes_equal(vector, highest_codes)
            lanes_to_read = at_an_end & with_known
            scratch.to_read[unsigned(n_to_read)] = (index << N_LANES) | lanes_to_read
            n_to_read += lanes_to_read > 0
        for packed in scratch.to_read[:n_to_read]:
            row = values.rows[unsigned(start + (packed >> N_LANES))]
            lanes_to_read = packed & _ALL_LANES
            while lanes_to_read:
                lane = lowest_bit(lanes_to_read)
                lanes_to_read &= lanes_to_read - 1
                key = read_key(values.raw, row, first_column + lane)
                scratch.lowest[unsigned(lane)] = min(scratch.lowest[unsigned(lane)], key)
                scratch.highest[unsigned(lane)] = max(scratch.highest[unsigned(lane)], key)
    return with_missing


@inline
def _draw_cuts(
    values: _Values, node: Node, first_column: int, lanes: int, scratch: _Scratch
) -> tuple[int, int]:
    """Draw a cut for each of `lanes` that can have one, and clear its sums.

    Return the mask of those lanes, and the mask of the ones that send missing values left.
    """
    with_missing = _find_key_ranges(values, node, first_column, lanes, scratch)
    with_cut = 0
    missing_left_lanes = 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        column = first_column + lane
        lowest = scratch.lowest[lane]
        highest = scratch.highest[lane]
        has_missing = (with_missing >> lane) & 1 == 1
        if can_cut(lowest, highest, has_missing):
            kind = values.raw.kinds[column]
            key, missing_left = draw_cut(node, column, kind, lowest, highest, has_missing)
            scratch.cut_keys[lane] = key
            scratch.cut_codes[lane] = _code_of_key(values.edges, column, key)
            scratch.left[lane].fill(0)
            with_cut |= 1 << lane
            missing_left_lanes |= missing_left << lane
    return with_cut, missing_left_lanes


@inline
def _decide_sides(
    values: _Values,
    start: int,
    goes_left: Int32s,
    first_column: int,
    lanes: int,
    missing_left_lanes: int,
    scratch: _Scratch,
) -> None:
    """Fill `goes_left` for the entries from `start` on, by the cuts of `lanes`."""
    codes = values.codes
    cut_codes = load_codes(scratch.cut_codes, 0)
    missing = load_codes(scratch.missing_codes, 0)
    n_to_read = 0
    for index in range(len(goes_left)):
        vector = load_codes(codes.flat, (start + index) * codes.stride + first_column)
        may_go_left = missing_left_lanes | ~lanes_equal(vector, missing)
        goes_left[index] = lanes_below(vector, cut_codes) & may_go_left
        lanes_to_read = lanes_equal(vector, cut_codes) & lanes
        scratch.to_read[unsigned(n_to_read)] = (index << N_LANES) | lanes_to_read
        n_to_read += lanes_to_read > 0
    for packed in scratch.to_read[:n_to_read]:
        index = packed >> N_LANES
        row = values.rows[unsigned(start + index)]
        lanes_to_read = packed & _ALL_LANES
        while lanes_to_read:
            lane = lowest_bit(lanes_to_read)
            lanes_to_read &= lanes_to_read - 1
            key = read_key(values.raw, row, first_column + lane)
            goes_left[unsigned(index)] |= signed(key <= scratch.cut_keys[unsigned(lane)]) << lane


@inline
def _scan_vector(
    objective: CompiledObjective,
    values: _Values,
    targets: EntryTargets,
    node: Node,
    totals: Int64s,
    first_column: int,
    lanes: int,
    scratch: _Scratch,
    cut: Cut,
) -> None:
    """Improve `cut` by the columns from `first_column` on that have a bit in `lanes`."""
    with_cut, missing_left_lanes = _draw_cuts(values, node, first_column, lanes, scratch)
    stop = node.start + node.size
    for start in range(node.start, stop, TILE_SIZE):
        goes_left = scratch.goes_left[: stop - start]
        _decide_sides(values, start, goes_left, first_column, with_cut, missing_left_lanes, scratch)
        _add_left(objective.layout, targets, node, start, goes_left, with_cut, scratch.left)

    to_score = with_cut
    while to_score:
        lane = lowest_bit(to_score)
        to_score &= to_score - 1
        column = first_column + lane
        key = scratch.cut_keys[lane]
        missing_left = (missing_left_lanes >> lane) & 1
        _try_cut(objective, node, totals, scratch.left[lane], column, key, missing_left, cut)


@kernel
def _scan_random(
    objective: CompiledObjective,
    values: _Values,
    targets: EntryTargets,
    batch: NodeBatch,
    cuts: Records,
    scratch: _Scratch,
) -> None:
    for index in range(len(cuts)):
        ahead = batch.nodes[min(index + _PREFETCH_DISTANCE, len(cuts) - 1)]
        if ahead.size <= _TINY_NODE:
            prefetch_rows(values.raw, values.rows[ahead.start : ahead.start + ahead.size])

        node = batch.nodes[index]
        totals = batch.totals[index]
        columns = batch.columns[own_columns(batch, index)]
        cut = cuts[index]
        unbeatable = unbeatable_score(objective.layout, node)
        is_tiny = node.size <= _TINY_NODE
        if is_tiny and has_outputs(objective.layout):
            _quantise_tiny(objective.layout, targets, node, scratch.tiny_sums)
        lanes = 0
        for place in range(len(columns)):
            column = columns[place]
            if cut.score >= unbeatable:
                break
            if is_tiny:
                _scan_tiny(objective, values, targets, node, totals, column, scratch, cut)
                continue
            first_column = column - column % N_LANES
            lanes |= 1 << (column - first_column)
            if place + 1 == len(columns) or columns[place + 1] >= first_column + N_LANES:
                _scan_vector(
                    objective, values, targets, node, totals, first_column, lanes, scratch, cut
                )
                lanes = 0
        if cut.score != NO_CUT:
            cut.first_code = _code_of_key(values.edges, cut.column, cut.key)
            cut.last_code = cut.first_code


def scan_random_call(entries: Entries, batch: NodeBatch, cuts: np.ndarray) -> KernelCall:
    objective = entries.compiled_objective
    values = _Values(entries.raw, entries.rows, entries.codes, entries.bins.edges)
    scratch = _Scratch.new(entries.objective.n_stats)
    return partial(
        _scan_random, objective, values, entries.targets.for_thread(), batch, cuts, scratch
    )


def scan_random(entries: Entries, batch: NodeBatch) -> np.ndarray:
    """Return each node's best CUT, of one drawn at random in each allowed column."""
    n_stats = entries.objective.n_stats
    cuts = new_cuts(len(batch.nodes))

    def task(span: slice) -> None:
        scan_random_call(entries, batch.part(span), cuts[span])()

    cost_per_column = 2 * batch.nodes["size"] + 100 + n_stats
    entries.threads.run(task, batch.columns.shape[1] * cost_per_column + 1)
    return cuts
