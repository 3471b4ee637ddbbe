"""Finds the current node's best subset of a category's levels, as `grow/subsets.py` does."""

from collections.abc import Callable
from math import sqrt
from typing import NamedTuple

import numpy as np
from numba import types

from gputree.backends.constants import MARGIN_DEVIATIONS, MAX_LEVELS_IN_FULL, MAX_ORDERINGS
from gputree.backends.keys import MISSING_KEY
from gputree.backends.numba.annotations import Bools, Cut, Int64s, Node, Records, Uint32s
from gputree.backends.numba.compiler import function_by_type, inline, signed, unsigned
from gputree.backends.numba.entries import Entries
from gputree.backends.numba.layouts import Layout
from gputree.backends.numba.linking import LinkedCall, Linker, run
from gputree.backends.numba.scan_levels import (
    order_by_share_call,
    scan_in_order_call,
    scan_subsets_call,
)
from gputree.backends.numba.subtrees.current import Current
from gputree.backends.numba.tally import tally_call
from gputree.backends.records import (
    BY_LEVEL,
    BY_SORTING,
    FROM_HISTOGRAM,
    FULL_SCORE,
    LEVEL_CUT,
    LEVEL_SCAN,
    MAX_BINS,
    NO_CUT,
    NO_SLOT,
    TALLY_REQUEST,
    GrowthRules,
    LevelCharge,
    Tally,
)

#: A line for each of this many levels costs less than the least sort.
_FEW_LEVELS = 32
#: In place of a class.
_NO_CLASS = -1


class LevelSides(NamedTuple):
    """The levels that the current node has in its best category, in order, missing values last."""

    keys: Int64s
    goes_left: Bools
    n_levels: Int64s  #: [1]

    @classmethod
    def new(cls, n_levels: np.ndarray, largest_node: int) -> "LevelSides":
        """Return room for the lines of any tally of a node."""
        most_levels = min(n_levels.max(), max(2 * largest_node + _FEW_LEVELS, MAX_BINS))
        size = most_levels + 1
        return cls(np.empty(size, np.int64), np.empty(size, bool), np.zeros(1, np.int64))


class SubsetSearch(NamedTuple):
    """The search of one category at a time. The arrays of records have one element."""

    n_levels: Int64s  #: [n_cols]
    n_bins: int  #: a category with at most this many levels has a code for each
    order_terms: Int64s  #: as in `Objective`
    charge: LevelCharge
    best_sides: LevelSides

    tally: LinkedCall
    requests: Records
    keys: Int64s  #: of the tally's lines
    n_lines: Int64s  #: [1]

    order_by_share: LinkedCall
    scan_in_order: LinkedCall
    scan_subsets: LinkedCall
    scans: Records
    order: Uint32s
    level_cuts: Records

    @classmethod
    def new(
        cls,
        linker: Linker,
        entries: Entries,
        current: Current,
        pool: np.ndarray,
        rules: GrowthRules,
        best_sides: LevelSides,
    ) -> "SubsetSearch":
        max_lines = len(best_sides.keys)
        batch = current.batch(current.columns)
        requests = np.zeros(1, TALLY_REQUEST)
        tally = Tally(
            keys=np.empty(max_lines, np.int64),
            sums=np.empty((max_lines, entries.objective.n_stats), np.int64),
            starts=np.zeros(1, np.int64),
            sizes=np.zeros(1, np.int64),
        )
        scans = np.zeros(1, LEVEL_SCAN)
        order = np.empty(max_lines, np.uint32)
        level_cuts = np.zeros(1, LEVEL_CUT)
        return cls(
            n_levels=rules.n_levels,
            n_bins=entries.bins.edges.shape[1] - 1,
            order_terms=entries.objective.order_terms,
            charge=rules.level_charge,
            best_sides=best_sides,
            tally=linker.link(tally_call(entries, pool, current.nodes, requests, tally, max_lines)),
            requests=requests,
            keys=tally.keys,
            n_lines=tally.sizes,
            order_by_share=linker.link(
                order_by_share_call(entries, tally, scans, order, max_lines)
            ),
            scan_in_order=linker.link(
                scan_in_order_call(entries, tally, batch, scans, order, level_cuts, max_lines)
            ),
            scan_subsets=linker.link(
                scan_subsets_call(entries, tally, batch, scans, level_cuts),
                is_needed=not len(entries.objective.order_terms),
            ),
            scans=scans,
            order=order,
            level_cuts=level_cuts,
        )


@inline
def _tally_column(search: SubsetSearch, node: Node, column: int) -> int:
    """Tally by the cheapest method. Return the number of lines."""
    request = search.requests[0]
    request.column = column
    request.n_levels = search.n_levels[column]
    request.size = request.n_levels + 1
    if node.slot != NO_SLOT and request.n_levels <= search.n_bins:
        request.method = FROM_HISTOGRAM
    elif request.n_levels < 2 * node.size + _FEW_LEVELS:
        request.method = BY_LEVEL
    else:
        request.method = BY_SORTING
        request.size = node.size
    run(search.tally)
    return search.n_lines[0]


@inline
def _next_heaviest_class(layout: Layout, totals: Int64s, previous: int) -> int:
    """Return the class after `previous`, by falling weight and then number, unless it is absent."""
    heaviest = _NO_CLASS
    most_weight = 0
    for term in range(layout.n_classes):
        is_later = previous == _NO_CLASS or (-totals[term], term) > (-totals[previous], previous)
        if is_later and totals[term] > most_weight:
            heaviest = term
            most_weight = totals[term]
    return heaviest


@inline
def _keep_subset(sides: LevelSides, keys: Int64s, score: int, column: int, cut: Cut) -> None:
    """Make a subset of the levels `keys` the best candidate. The caller fills in their sides."""
    cut.score = score
    cut.column = column
    sides.n_levels[0] = len(keys)
    for line in range(len(keys)):
        sides.keys[line] = keys[line]


@inline
def _charge_for(charge: LevelCharge, node: Node, column: int, n_shares: float, reach: float) -> int:
    """As in `grow/level_charge.py`."""
    if not charge.is_charged[column]:
        return 0
    least_score = charge.least_gain * node.weight / node.size * node.score_factor
    level_score = max(FULL_SCORE / (node.size - 1) * reach, least_score)
    amount = n_shares * level_score * charge.tree_factors[node.tree]
    return int(min(amount, 4 * FULL_SCORE))


@inline
def _reach_of_a_split(layout: Layout, node: Node, totals: Int64s) -> float:
    largest = 0.0
    total = 0.0
    for term in range(layout.n_classes):
        variance = (totals[term] / node.weight) * ((node.weight - totals[term]) / node.weight)
        largest = max(largest, variance)
        total += variance
    return 2 * largest / total


@inline
def _shares_in_order(n_lines: int) -> float:
    """Return the shares that a cut of the levels in order pays."""
    n_bits = 0
    while n_lines >> n_bits:
        n_bits += 1
    return float(min(n_lines - 2, n_bits // 2))


@inline
def _shares_of_subset(n_lines: int, size: int) -> float:
    deviation = sqrt(2 * (n_lines - 1) * (size - n_lines + 1) / (size + 1))
    lines_per_row = n_lines / size
    margin = MARGIN_DEVIATIONS * deviation * lines_per_row * lines_per_row * lines_per_row
    return n_lines - 2 + margin


@inline
def _beats(score: int, column: int, cut: Cut) -> bool:
    return score != NO_CUT and (score, -column) > (cut.score, -cut.column)


@inline
def _search_in_order(
    search: SubsetSearch, keys: Int64s, column: int, charge: int, cut: Cut
) -> None:
    level_cut = search.level_cuts[0]
    level_cut.score = NO_CUT
    for line in range(len(keys)):
        search.order[line] = line
    run(search.scan_in_order)
    level_cut.score = max(level_cut.score - charge, NO_CUT)
    if _beats(level_cut.score, column, cut):
        _keep_subset(search.best_sides, keys, level_cut.score, column, cut)
        for line in range(len(keys)):
            search.best_sides.goes_left[line] = line <= level_cut.last_left


@inline
def _search_in_full(search: SubsetSearch, keys: Int64s, column: int, charge: int, cut: Cut) -> None:
    level_cut = search.level_cuts[0]
    level_cut.score = NO_CUT
    run(search.scan_subsets)
    level_cut.score = max(level_cut.score - charge, NO_CUT)
    if _beats(level_cut.score, column, cut):
        _keep_subset(search.best_sides, keys, level_cut.score, column, cut)
        for line in range(len(keys)):
            search.best_sides.goes_left[line] = (level_cut.left_mask >> line) & 1


@inline
def _search_by_share(
    search: SubsetSearch,
    layout: Layout,
    totals: Int64s,
    keys: Int64s,
    column: int,
    charge: int,
    cut: Cut,
) -> None:
    """Of equal subsets, the one whose last level has the lowest key wins, and then the first."""
    level_cut = search.level_cuts[0]
    best_last_left = -1  # Until this column has the best candidate.
    term = _NO_CLASS
    for turn in range(len(search.order_terms) or MAX_ORDERINGS):
        if len(search.order_terms):
            term = search.order_terms[turn]
        else:
            term = _next_heaviest_class(layout, totals, term)
        if term == _NO_CLASS:
            return
        search.scans[0].order_term = term
        level_cut.score = NO_CUT
        run(search.order_by_share)
        run(search.scan_in_order)
        level_cut.score = max(level_cut.score - charge, NO_CUT)

        wins_tie = level_cut.score == cut.score and level_cut.last_left < best_last_left
        if wins_tie or _beats(level_cut.score, column, cut):
            _keep_subset(search.best_sides, keys, level_cut.score, column, cut)
            best_last_left = level_cut.last_left
            goes_left = True
            for line in search.order[: len(keys)]:
                search.best_sides.goes_left[line] = goes_left
                goes_left &= signed(line) != best_last_left


@inline
def _search_categories(
    search: SubsetSearch, layout: Layout, node: Node, totals: Int64s, columns: Int64s, cut: Cut
) -> None:
    best_charge = 0
    for column in columns:
        if not search.n_levels[column]:
            continue
        n_lines = _tally_column(search, node, column)
        if n_lines < 2:
            continue
        keys = search.keys[:n_lines]
        search.scans[0].size = n_lines
        n_known = n_lines - (keys[unsigned(n_lines - 1)] == MISSING_KEY)
        if search.charge.is_charged[column]:
            charge = _charge_for(search.charge, node, column, _shares_in_order(n_lines), 1.0)
            score_to_beat = cut.score, cut.column
            _search_in_order(search, keys, column, charge, cut)
            if (cut.score, cut.column) != score_to_beat:
                best_charge = charge

        reach = 1.0
        if search.charge.is_charged[column] and not len(search.order_terms):
            reach = _reach_of_a_split(layout, node, totals)
        n_shares = _shares_of_subset(n_lines, node.size)
        charge = _charge_for(search.charge, node, column, n_shares, reach)
        score_to_beat = cut.score, cut.column
        if not len(search.order_terms) and n_known <= MAX_LEVELS_IN_FULL:
            _search_in_full(search, keys, column, charge, cut)
        else:
            _search_by_share(search, layout, totals, keys, column, charge, cut)
        if (cut.score, cut.column) != score_to_beat:
            best_charge = charge
    cut.score += best_charge


@inline
def _search_nothing(*arguments: object) -> None:
    return


@function_by_type
def search_subsets(search: types.Type) -> Callable[..., None]:
    """`(search, layout, node, totals, columns, cut)` improves the cut by the categories listed.

    A subset that wins sets the cut's score and column, and `search.best_sides`. For a table
    without categories, `search` is None.
    """
    return _search_nothing if search == types.none else _search_categories
