"""Finds the best cut of a small node, without histograms.

In an exact search, a node's codes first become ranks, see `ranks.py`. Either way one byte orders
the entries, so nothing is sorted: a column sets one bit for each code that occurs, and the set
bits are walked from the lowest.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numba import types

from gputree.backends.criterion import Objective
from gputree.backends.numba.annotations import Cut, Int32s, Int64s, Node, Records, Uint8s
from gputree.backends.numba.columns import own_columns
from gputree.backends.numba.compiler import function_by_type, inline, kernel, unsigned
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.entries import Codes, Entries, EntryTargets, addend_of, code_of
from gputree.backends.numba.intrinsics import add_vector, lowest_bit
from gputree.backends.numba.keys import RawTable, read_key
from gputree.backends.numba.layouts import (
    ONE_TERM_LAYOUTS,
    Layout,
    by_outputs,
    count_outputs,
    count_stats,
    count_terms,
    counts_only,
    first_term_amount,
    has_one_term,
    has_outputs,
    is_numeric,
    layout_in,
)
from gputree.backends.numba.left_sums import LeftSums
from gputree.backends.numba.linking import KernelCall
from gputree.backends.numba.ranks import RankScratch, holds_ranks, rank_column
from gputree.backends.numba.score import score_cut, score_threshold, unbeatable_score
from gputree.backends.numba.screen import Screen, cut_may_reach, screen_of
from gputree.backends.records import (
    MAX_BINS,
    MISSING_CODE,
    NO_CUT,
    Bins,
    NodeBatch,
    new_cuts,
)

#: The codes that a byte can hold. No small node has more entries, nor therefore more classes.
_N_CODES = MAX_BINS + 1
#: The set of codes that occur is this many int64s of 64 bits.
_N_WORDS = _N_CODES // 64
#: Ends a linked list of entries.
_NO_ENTRY = -1
#: With plain counts, a code's two sums share an int64: its first term lies above its entries.
_COUNT_BITS = 32
_COUNT_MASK = (1 << _COUNT_BITS) - 1
#: With weights they are a vector: its first term, its weight, its entries, and padding.
_SUMS_PER_CODE = 4


class _Scratch(NamedTuple):
    """One thread's arrays. Here an entry's index counts from the start of its node.

    Those by code are cleared as they are read, so that no column pays for all 256 codes.
    """

    #: [n_entries]: with one term, what each adds to the first; else which term it adds to. With
    #: several outputs, [n_entries * n_outputs] of the same for each.
    contributions: Int64s
    weights: Int64s  #: [n_entries]
    totals: Int64s  #: [n_terms]: the node's, without the classes that it lacks
    term_of_class: Int64s  #: [n_classes]: each class's place in `totals`
    left: Int64s  #: [2 * n_terms]: the terms on the left of a cut, then those of missing values
    occurring: Int64s  #: [_N_WORDS]: a bit for each code
    code_sums: Int64s  #: [_N_CODES * _SUMS_PER_CODE]; only with one term
    #: [_N_CODES] and [n_entries]: a linked list of each code's entries; only with many terms.
    last_entry: Int64s
    previous_entry: Int64s

    @classmethod
    def new(cls, objective: Objective) -> "_Scratch":
        return cls(
            contributions=np.empty(_N_CODES * objective.n_outputs, np.int64),
            weights=np.empty(_N_CODES, np.int64),
            totals=np.empty(_N_CODES, np.int64),
            term_of_class=np.empty(objective.n_terms, np.int64),
            left=np.empty(2 * max(_N_CODES, objective.n_stats), np.int64),
            occurring=np.zeros(_N_WORDS, np.int64),
            code_sums=np.zeros(_N_CODES * _SUMS_PER_CODE, np.int64),
            last_entry=np.full(_N_CODES, _NO_ENTRY, np.int64),
            previous_entry=np.empty(_N_CODES, np.int64),
        )


@inline
def _load_one_output(
    layout: Layout, targets: EntryTargets, node: Node, totals: Int64s, scratch: _Scratch
) -> int:
    """Quantise the entries once for all columns. Return the number of terms that they need."""
    n_terms = 0
    for term in range(count_terms(layout)):
        if has_one_term(layout) or totals[term]:  # Of many classes, those absent add nothing.
            scratch.term_of_class[term] = n_terms
            scratch.totals[n_terms] = totals[term]
            n_terms += 1
    for index in range(node.size):
        addend = addend_of(layout, targets, node, node.start + index)
        scratch.weights[index] = addend.weight
        if has_one_term(layout):
            scratch.contributions[index] = first_term_amount(addend)
        else:
            scratch.contributions[index] = scratch.term_of_class[unsigned(addend.term)]
    return n_terms


@inline
def _load_outputs(
    layout: Layout, targets: EntryTargets, node: Node, totals: Int64s, scratch: _Scratch
) -> int:
    """As `_load_one_output`. The statistics keep their places, and only the terms are summed."""
    for index in range(node.size):
        addends = addend_of(layout, targets, node, node.start + index)
        scratch.weights[index] = addends.weight
        for output in range(layout.n_outputs):
            word = addends.words[unsigned(2 * output if is_numeric(layout) else output)]
            scratch.contributions[unsigned(index * layout.n_outputs + output)] = word
    return count_stats(layout)


_load_addends = by_outputs(_load_one_output, _load_outputs)


@inline
def _add_to_terms(layout: Layout, scratch: _Scratch, index: int, weight: int) -> None:
    """Add an entry of this weight to `scratch.left`, where there are many terms."""
    n_outputs = count_outputs(layout)
    for output in range(n_outputs):
        contribution = scratch.contributions[unsigned(index * n_outputs + output)]
        if is_numeric(layout):
            scratch.left[unsigned(2 * output)] += contribution
        else:
            scratch.left[unsigned(contribution)] += weight


@inline
def _note_code(occurring: Int64s, code: int) -> None:
    occurring[unsigned(code >> 6)] |= 1 << (code & 63)


@inline
def _keep_if_higher(cut: Cut, score: int, column: int, code: int, missing_left: int) -> None:
    """Cuts are met in the order that settles ties, so only a higher score wins."""
    if score > cut.score:
        cut.score = score
        cut.column = column
        cut.first_code = code
        cut.missing_left = missing_left


@inline
def _take_code_sums(layout: Layout, code_sums: Int64s, code: int) -> tuple[int, int, int]:
    """Return a code's first term, weight and number of entries, and clear them."""
    if counts_only(layout):
        packed = code_sums[unsigned(code)]
        code_sums[unsigned(code)] = 0
        rows = packed & _COUNT_MASK
        return packed >> _COUNT_BITS, rows, rows
    first = code * _SUMS_PER_CODE
    term = code_sums[unsigned(first)]
    weight = code_sums[unsigned(first + 1)]
    rows = code_sums[unsigned(first + 2)]
    code_sums[unsigned(first)] = 0
    code_sums[unsigned(first + 1)] = 0
    code_sums[unsigned(first + 2)] = 0
    return term, weight, rows


@inline
def _scan_one_term(
    objective: CompiledObjective,
    codes: Codes,
    node: Node,
    totals: Int64s,
    column: int,
    n_terms: int,
    screen: Screen,
    scratch: _Scratch,
    cut: Cut,
) -> None:
    """Improve `cut` by a column. Running sums stay in registers, and few cuts pass the screen."""
    layout = objective.layout
    occurring = scratch.occurring
    code_sums = scratch.code_sums
    start = node.start
    for index in range(node.size):
        code = code_of(codes, start + index, column)
        _note_code(occurring, code)
        amount = scratch.contributions[index]
        if counts_only(layout):
            code_sums[unsigned(code)] += (amount << _COUNT_BITS) | 1
        else:
            add_vector(code_sums, code * _SUMS_PER_CODE, (amount, scratch.weights[index], 1, 0))
    missing_term, missing_weight, missing_rows = _take_code_sums(layout, code_sums, MISSING_CODE)
    occurring[0] &= ~(1 << MISSING_CODE)

    term = 0
    weight = 0
    rows = 0
    floor = cut.score + 1
    for word in range(_N_WORDS):
        bits = occurring[word]
        occurring[word] = 0
        while bits:
            code = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            code_term, code_weight, code_rows = _take_code_sums(layout, code_sums, code)
            term += code_term
            weight += code_weight
            rows += code_rows
            may_win = cut_may_reach(screen, term, weight, floor)
            if missing_rows and not may_win:
                may_win = cut_may_reach(screen, term + missing_term, weight + missing_weight, floor)
            if not may_win:
                continue

            # The second class has the rest of the weight. A numeric target's gain ignores it.
            sums = scratch.left
            sums[0] = term
            sums[1] = weight - term
            sums[2] = missing_term
            sums[3] = missing_weight - missing_term
            for missing_left in range(2 if missing_rows else 1):
                left_rows = rows + missing_left * missing_rows
                left_weight = weight + missing_left * missing_weight
                left = LeftSums(sums, 0, 2, missing_left, left_rows, left_weight)
                score = score_threshold(objective, node, totals, column, left)
                _keep_if_higher(cut, score, column, code, missing_left)
            floor = cut.score + 1


@inline
def _scan_many_terms(
    objective: CompiledObjective,
    codes: Codes,
    node: Node,
    totals: Int64s,
    column: int,
    n_terms: int,
    screen: Screen,
    scratch: _Scratch,
    cut: Cut,
) -> None:
    """Improve `cut` by a column. Sums for each code would be long, so its entries are listed."""
    layout = objective.layout
    occurring = scratch.occurring
    last_entry = scratch.last_entry
    start = node.start
    for index in range(node.size):
        code = code_of(codes, start + index, column)
        _note_code(occurring, code)
        scratch.previous_entry[index] = last_entry[unsigned(code)]
        last_entry[unsigned(code)] = index

    sums = scratch.left
    for place in range(2 * n_terms):
        sums[place] = 0
    rows = 0
    weight = 0
    missing_rows = 0
    missing_weight = 0
    for word in range(_N_WORDS):
        bits = occurring[word]
        occurring[word] = 0
        while bits:
            code = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            index = last_entry[unsigned(code)]
            last_entry[unsigned(code)] = _NO_ENTRY
            while index != _NO_ENTRY:
                amount = 1 if counts_only(layout) else scratch.weights[unsigned(index)]
                _add_to_terms(layout, scratch, index, amount)
                rows += 1
                weight += amount
                index = scratch.previous_entry[unsigned(index)]

            if code == MISSING_CODE:  # It comes first. Set its sums aside, and start again.
                for term in range(n_terms):
                    sums[n_terms + term] = sums[term]
                    sums[term] = 0
                missing_rows = rows
                missing_weight = weight
                rows = 0
                weight = 0
                continue
            for missing_left in range(2 if missing_rows else 1):
                left_rows = rows + missing_left * missing_rows
                left_weight = weight + missing_left * missing_weight
                left = LeftSums(sums, 0, n_terms, missing_left, left_rows, left_weight)
                if has_outputs(layout):
                    score = score_cut(objective, node, totals, count_terms(layout), left)
                else:
                    score = score_cut(objective, node, scratch.totals, n_terms, left)
                _keep_if_higher(cut, score, column, code, missing_left)


@function_by_type
def _scan_column(objective: types.NamedTuple) -> Callable[..., None]:
    return _scan_one_term if layout_in(objective) in ONE_TERM_LAYOUTS else _scan_many_terms


@inline
def _complete_cut(
    raw: RawTable, bins: Bins, codes: Codes, rows: Int32s, node: Node, cut: Cut
) -> None:
    """Given the code that a cut follows, fill in its key and the next code that the node has."""
    column = cut.column
    cut_code = cut.first_code
    entry_at_cut = node.start
    next_code = _N_CODES
    for entry in range(node.start, node.start + node.size):
        code = code_of(codes, entry, column)
        entry_at_cut = entry if code == cut_code else entry_at_cut
        next_code = min(next_code, code if code > cut_code else _N_CODES)
    cut.last_code = next_code if next_code < _N_CODES else cut_code
    if bins.exact:
        cut.key = read_key(raw, rows[entry_at_cut], column)
    else:
        cut.key = bins.edges[column, cut_code]


@kernel
def _scan_small(
    objective: CompiledObjective,
    raw: RawTable,
    bins: Bins,
    codes: Codes,
    rows: Int32s,
    targets: EntryTargets,
    ranked: Uint8s,
    batch: NodeBatch,
    cuts: Records,
    rank_scratch: RankScratch,
    scratch: _Scratch,
) -> None:
    for index in range(len(cuts)):
        node = batch.nodes[index]
        totals = batch.totals[index]
        cut = cuts[index]
        n_terms = _load_addends(objective.layout, targets, node, totals, scratch)
        screen = screen_of(objective, node, totals)
        unbeatable = unbeatable_score(objective.layout, node)
        for column in batch.columns[own_columns(batch, index)]:
            if cut.score >= unbeatable:
                break
            if bins.exact and not holds_ranks(ranked, node, column):
                rank_column(raw, codes, rows, ranked, node, column, rank_scratch)
            _scan_column(objective, codes, node, totals, column, n_terms, screen, scratch, cut)
        if cut.score != NO_CUT:
            _complete_cut(raw, bins, codes, rows, node, cut)


def scan_small_call(entries: Entries, batch: NodeBatch, cuts: np.ndarray) -> KernelCall:
    return partial(
        _scan_small,
        entries.compiled_objective,
        entries.raw,
        entries.bins,
        entries.codes,
        entries.rows,
        entries.targets.for_thread(),
        entries.ranked,
        batch,
        cuts,
        RankScratch.new(),
        _Scratch.new(entries.objective),
    )


def scan_small(entries: Entries, batch: NodeBatch) -> np.ndarray:
    """Return each node's best CUT. Its codes are those that the entries then hold, maybe ranks."""
    objective = entries.objective
    cuts = new_cuts(len(batch.nodes))

    def task(span: slice) -> None:
        scan_small_call(entries, batch.part(span), cuts[span])()

    sizes = batch.nodes["size"]
    n_classes_present = np.minimum(sizes, objective.n_classes)
    cost_per_column = sizes * (2 + n_classes_present) + 20
    entries.threads.run(task, batch.columns.shape[1] * objective.n_outputs * cost_per_column)
    return cuts
