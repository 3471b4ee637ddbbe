"""The best cut of a small node, without histograms.

When a node first becomes small, its entries' codes are replaced by their ranks within it. Ranks
move with the entries, so no descendant reads a raw value to sort again: it sets one bit per rank,
and walks the bits.
"""

from typing import Any, NamedTuple

import numpy as np

from gputree.backends.numba.compiling import at, inline, kernel, lowest_bit, signed
from gputree.backends.numba.entries import (
    Data,
    Entries,
    addend,
    has_two_counts,
    is_counted,
    is_regression,
    n_terms,
)
from gputree.backends.numba.keys import read_key
from gputree.backends.numba.score import Left, score
from gputree.backends.records import FULL_SCORE, MAX_BINS, MISSING_CODE, Batch, no_cuts

_CODES = MAX_BINS + 1
_END = -1


class _Scratch(NamedTuple):
    """Each array has room for _CODES int64s, and `sums` for twice that."""

    keys: np.ndarray
    terms: np.ndarray  #: of each entry, numbering only the classes that the node has
    amounts: np.ndarray
    weights: np.ndarray
    totals: np.ndarray
    heads: np.ndarray  #: each code's latest entry; _END between columns
    links: np.ndarray  #: each entry's predecessor with the same code
    bits: np.ndarray  #: the codes present; 0 between columns
    sums: np.ndarray  #: terms on the left, then of missing values
    numbers: np.ndarray  #: [n_classes]: each class's term


@inline
def _rank(data: Data, node: Any, keys: np.ndarray) -> None:
    """Count the lower keys of each: quadratic, but in vector instructions and with no branches."""
    for column in range(len(data.edges)):
        for index in range(node.size):
            keys[index] = read_key(data.raw, data.rows[at(node.start + index)], column)
        for index in range(node.size):
            key, rank, cell = keys[index], 1, at((node.start + index) * data.stride + column)
            for other in range(node.size):
                rank += keys[other] < key
            data.codes[cell] = MISSING_CODE if data.codes[cell] == MISSING_CODE else rank


@inline
def _load(data: Data, node: Any, totals: np.ndarray, scratch: _Scratch) -> int:
    """Fetch the entries' addends, and return the number of terms. Absent classes add nothing."""
    count = 0
    for k in range(n_terms(data)):
        if totals[k] or is_regression(data) or has_two_counts(data):
            scratch.numbers[k], scratch.totals[count] = count, totals[k]
            count += 1
    for index in range(node.size):
        term, amount, _, weight = addend(data, node, node.start + index)
        scratch.terms[index] = scratch.numbers[term]
        scratch.amounts[index], scratch.weights[index] = amount, weight
    return n_terms(data) if is_regression(data) or has_two_counts(data) else count


@inline
def _scan_column(
    data: Data, node: Any, column: int, terms: int, scratch: _Scratch, cut: Any
) -> None:
    heads, links, bits, sums = scratch.heads, scratch.links, scratch.bits, scratch.sums
    for index in range(node.size):
        code = signed(data.codes[at((node.start + index) * data.stride + column)])
        links[index], heads[at(code)] = heads[at(code)], index
        bits[at(code >> 6)] |= 1 << (code & 63)
    for k in range(2 * terms):
        sums[k] = 0
    rows, weight, rows_missing, weight_missing, best = 0, 0, 0, 0, cut.score
    for word in range(_CODES // 64):
        waiting, bits[word] = bits[word], 0
        while waiting:
            code = 64 * word + lowest_bit(waiting)
            waiting &= waiting - 1
            index = latest = heads[at(code)]
            heads[at(code)] = _END
            while index != _END:
                sums[at(scratch.terms[at(index)])] += (
                    1 if is_counted(data) else scratch.amounts[at(index)]
                )
                rows, weight = (
                    rows + 1,
                    weight + (1 if is_counted(data) else scratch.weights[at(index)]),
                )
                index = links[at(index)]
            if code == MISSING_CODE:
                for k in range(terms):
                    sums[terms + k], sums[k] = sums[k], 0
                rows, weight, rows_missing, weight_missing = 0, 0, rows, weight
                continue
            side, found = (
                0,
                score(data, node, scratch.totals, terms, Left(sums, 0, terms, 0, rows, weight)),
            )
            if rows_missing:
                left = Left(sums, 0, terms, 1, rows + rows_missing, weight + weight_missing)
                other = score(data, node, scratch.totals, terms, left)
                side, found = int(other > found), max(found, other)
            if found > best:
                best = found
                cut.score, cut.column, cut.missing_left, cut.key = found, column, side, latest


@kernel
def _scan_small(data: Data, batch: Batch, cuts: np.ndarray, scratch: _Scratch) -> None:
    for index, node in enumerate(batch.nodes):
        if data.exact and not node.presorted:
            _rank(data, node, scratch.keys)
        terms, cut = _load(data, node, batch.totals[index], scratch), cuts[index]
        for column in range(len(data.edges)):
            if batch.allowed[index, column]:
                _scan_column(data, node, column, terms, scratch, cut)
                # No later column can beat a cut that leaves both sides pure.
                if cut.score >= (
                    0 if node.size == 2 else FULL_SCORE if is_counted(data) else np.inf
                ):
                    break
        entry = node.start + cut.key  # So far the key has named the last entry on the left.
        code = data.codes[entry * data.stride + cut.column]
        cut.key = (
            read_key(data.raw, data.rows[entry], cut.column)
            if data.exact
            else data.edges[cut.column, code]
        )
        cut.first, cut.last = 1, MAX_BINS


def scan_small(entries: Entries, batch: Batch) -> np.ndarray:
    cuts, objective = no_cuts(len(batch.nodes)), entries.objective

    def task(span: slice) -> None:
        sums, numbers = np.empty(2 * _CODES, np.int64), np.empty(objective.n_stats, np.int64)
        scratch = _Scratch._make([*np.zeros((8, _CODES), np.int64), sums, numbers])
        scratch.heads.fill(_END)
        _scan_small(entries.data, batch.part(span), cuts[span], scratch)

    sizes = batch.nodes["size"]
    terms = np.minimum(sizes, objective.n_stats)
    entries.threads.run(task, len(entries.bins.edges) * (sizes * (6 + terms) + 20))
    return cuts
