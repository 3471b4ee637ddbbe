"""Finds the current node's best threshold, as the stages for thresholds do."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import types

from gputree.backends.numba.annotations import Bools, Cut, Float64s, Int64s, Node, Records, Uint8s
from gputree.backends.numba.columns import count_listed
from gputree.backends.numba.compiler import function_by_type, inline, unsigned
from gputree.backends.numba.entries import Entries
from gputree.backends.numba.gather import Gathered, Wanted
from gputree.backends.numba.linking import LinkedCall, Linker, run
from gputree.backends.numba.scan_bins import scan_bins_call
from gputree.backends.numba.scan_random import scan_random_call
from gputree.backends.numba.scan_small import scan_small_call
from gputree.backends.numba.scan_sorted import scan_sorted_call
from gputree.backends.numba.sub_bins import SubBinSums
from gputree.backends.numba.subtrees.calls import StageCalls
from gputree.backends.numba.subtrees.current import Current
from gputree.backends.numba.thin_candidates import LEAST_NODE_SIZE, Candidates
from gputree.backends.records import NO_CUT, NO_SLOT, PAIR, Bins, NodeBatch

#: In place of a ceiling, where a search has found the best cut.
SETTLED = 0.0


class PlainThresholds(NamedTuple):
    """A search that takes one kernel: of random cuts, or of a table without codes."""

    scan: LinkedCall

    @classmethod
    def new(
        cls,
        linker: Linker,
        entries: Entries,
        current: Current,
        batch: NodeBatch,
        random_cuts: bool,
        largest_node: int,
    ) -> "PlainThresholds":
        if entries.codes.stride:
            return cls(linker.link(scan_random_call(entries, batch, current.cuts)))
        call = scan_sorted_call(
            entries, batch, current.cuts, entries.bins, random_cuts, largest_node
        )
        return cls(linker.link(call))


class _Refinement(NamedTuple):
    """The search inside candidate bins, as in `bound_and_refine.py`."""

    gather: LinkedCall
    wanted: Wanted  #: with room for a pair for each column
    cursors: Int64s  #: [n_cols]
    capacity: int  #: the entries that can be gathered at once

    scan_rows: LinkedCall
    scanned_pairs: Records  #: [n_scanned_pairs] PAIR, of which the last may be empty
    floors: Int64s  #: [1]

    @classmethod
    def new(
        cls,
        linker: Linker,
        calls: StageCalls,
        entries: Entries,
        current: Current,
        batch: NodeBatch,
        pool: np.ndarray,
        largest_node: int,
        max_gathered: int,
    ) -> "_Refinement":
        n_cols, n_codes = entries.bins.edges.shape
        is_needed = entries.bins.exact and len(pool) > 0
        longest_pair = largest_node if is_needed else 0
        capacity = min(max(max_gathered, longest_pair), longest_pair * n_cols)
        gathered = Gathered.empty(capacity)
        wanted = Wanted(
            pairs=np.zeros(n_cols, PAIR),
            marks=np.empty((n_cols, n_codes), np.uint8),
            pair_bounds=np.zeros(2, np.int64),
        )
        cursors = np.empty(n_cols, np.int64)
        pairs = np.zeros(calls.n_scanned_pairs, PAIR)
        floors = np.zeros(1, np.int64)
        gather = calls.gather(entries, wanted, current.pieces, cursors, gathered)
        scan_rows = calls.scan_rows(
            entries, pool, batch, pairs, gathered, floors, current.cuts, longest_pair
        )
        return cls(
            gather=linker.link(gather, is_needed=is_needed),
            wanted=wanted,
            cursors=cursors,
            capacity=capacity,
            scan_rows=linker.link(scan_rows, is_needed=is_needed),
            scanned_pairs=pairs,
            floors=floors,
        )


class BestThresholds(NamedTuple):
    """The search of all cuts."""

    bins: Bins
    scan_small: LinkedCall
    scan_bins: LinkedCall
    thin_candidates: LinkedCall
    has_sub_bins: bool
    summed_sub_bins: Records  #: as in `SubBinSums`
    columns: Int64s  #: [n_cols]: the numeric ones that the node has drawn
    candidate_sizes: Int64s  #: [n_cols], as in `CandidateBins`. It is left cleared.
    candidate_marks: Uint8s  #: [n_cols, n_codes]
    candidate_ceiling: Float64s  #: [1]: the highest of any candidate bin
    refinement: _Refinement

    @classmethod
    def new(
        cls,
        linker: Linker,
        calls: StageCalls,
        entries: Entries,
        current: Current,
        batch: NodeBatch,
        pool: np.ndarray,
        largest_node: int,
        max_gathered: int,
    ) -> "BestThresholds":
        n_cols, n_codes = entries.bins.edges.shape
        sizes = np.zeros((1, n_cols), np.int64)
        marks = np.empty((1, n_cols, n_codes), np.uint8)
        ceiling = np.zeros(1)
        scan_bins = scan_bins_call(entries, pool, batch, current.cuts, sizes, marks, ceiling)
        thins = entries.bins.exact and largest_node >= LEAST_NODE_SIZE
        kept = SubBinSums.new(entries, largest_node, max_gathered if thins else 0)
        candidates = Candidates(current.cuts, sizes, marks)
        thin = calls.thin_candidates(entries, pool, batch, candidates, np.array([0, n_cols]), kept)
        has_sub_bins = kept.sums.size > 0
        return cls(
            bins=entries.bins,
            scan_small=linker.link(scan_small_call(entries, batch, current.cuts)),
            scan_bins=linker.link(scan_bins, is_needed=len(pool) > 0),
            thin_candidates=linker.link(thin, is_needed=has_sub_bins),
            has_sub_bins=has_sub_bins,
            summed_sub_bins=kept.summed,
            columns=batch.columns[0],
            candidate_sizes=sizes[0],
            candidate_marks=marks[0],
            candidate_ceiling=ceiling,
            refinement=_Refinement.new(
                linker, calls, entries, current, batch, pool, largest_node, max_gathered
            ),
        )


@inline
def _want_columns(refinement: _Refinement, columns: Int64s, sizes: Int64s, marks: Uint8s) -> int:
    """Make pairs of the columns with candidates while there is room. Return how many are done."""
    wanted = refinement.wanted
    n_pairs = 0
    n_gathered = 0
    n_seen = 0
    for column in columns:
        if n_gathered + sizes[column] > refinement.capacity:
            break
        if sizes[column]:
            pair = wanted.pairs[n_pairs]
            pair.column = column
            pair.start = n_gathered
            pair.size = sizes[column]
            sizes[column] = 0
            for code in range(marks.shape[1]):
                wanted.marks[unsigned(n_pairs), code] = marks[unsigned(column), code]
            refinement.cursors[n_pairs] = n_gathered
            n_gathered += pair.size
            n_pairs += 1
        n_seen += 1
    wanted.pair_bounds[1] = n_pairs
    return n_seen


@inline
def _refine(search: BestThresholds, cut: Cut) -> None:
    """Improve the best cut at a bin edge by those inside the candidate bins."""
    refinement = search.refinement
    wanted = refinement.wanted
    refinement.floors[0] = 0
    columns = search.columns[: count_listed(search.columns)]
    while len(columns):
        n_seen = _want_columns(refinement, columns, search.candidate_sizes, search.candidate_marks)
        columns = columns[n_seen:]
        n_pairs = wanted.pair_bounds[1]
        if n_pairs:
            run(refinement.gather)
        scanned = refinement.scanned_pairs
        for first in range(0, n_pairs, len(scanned)):
            for index in range(len(scanned)):
                if first + index < n_pairs:
                    scanned[index] = wanted.pairs[first + index]
                else:
                    scanned[index].size = 0
            refinement.floors[0] = max(refinement.floors[0], cut.score)
            run(refinement.scan_rows)


@inline
def _skip_bins_of_one_value(edges: Int64s, divisible: Bools, cut: Cut) -> None:
    """As in `bound_and_refine.py`. The arrays are those of the cut's column."""
    left_bin = cut.first_code
    right_bin = cut.last_code
    if not divisible[left_bin]:
        cut.highest_left = cut.key
        cut.first_code += 1
    if not divisible[right_bin] and right_bin > left_bin:
        cut.lowest_right = edges[right_bin]
        cut.last_code -= 1


@inline
def _search_best(search: BestThresholds, node: Node, cut: Cut, may_defer: bool) -> float:
    if node.slot == NO_SLOT:
        run(search.scan_small)
        return SETTLED
    run(search.scan_bins)
    bins = search.bins
    if not bins.exact:
        return SETTLED
    if may_defer and cut.score != NO_CUT and search.candidate_ceiling[0] > 0:
        search.candidate_sizes.fill(0)
        return search.candidate_ceiling[0]
    if search.has_sub_bins and node.size >= LEAST_NODE_SIZE:
        run(search.thin_candidates)
    _refine(search, cut)
    if cut.score != NO_CUT:
        _skip_bins_of_one_value(bins.edges[cut.column], bins.divisible[cut.column], cut)
    return SETTLED


@inline
def _search_plainly(search: PlainThresholds, node: Node, cut: Cut, may_defer: bool) -> float:
    run(search.scan)
    return SETTLED


@function_by_type
def search_thresholds(search: types.NamedTuple) -> Callable[..., float]:
    """`(search, node, cut, may_defer)` fills the current node's blank cut, and returns SETTLED.

    If it `may_defer`, it stops short of the candidate bins, and returns their highest ceiling.
    """
    return _search_plainly if search.instance_class is PlainThresholds else _search_best
