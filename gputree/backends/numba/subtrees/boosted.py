"""Grows a booster's trees whole, one after another, with all threads on each."""

from collections.abc import Callable

import numpy as np

from gputree.backends.numba.crew import Crew
from gputree.backends.numba.entries import Entries
from gputree.backends.numba.histogram import new_pool
from gputree.backends.numba.linking import Linker
from gputree.backends.numba.subtrees.best_first import (
    COUNTS,
    GROWN,
    NO_CHILD,
    Growth,
    grow_best_first,
)
from gputree.backends.numba.subtrees.shared_calls import LEAST_PIECE_SIZE, shared_calls
from gputree.backends.numba.subtrees.steps import (
    FINISHED,
    LEAST_ENTRY_VALUES,
    NEEDS_ROOM,
    VALUES_PER_CALL,
    Steps,
)
from gputree.backends.ranges import lengthened, ranges
from gputree.backends.records import (
    MAX_ENTRIES,
    BinarySplits,
    GrowthRules,
    NodeStatistics,
    Subtrees,
)

_FIRST_CAPACITY = 128
#: A thread joins the crew for each so many pieces of the root. In smaller tables it would mostly
#: wait, and take entries out of the leading thread's cache.
_PIECES_PER_THREAD = 4
#: Without `max_leaves` only right children wait with a histogram, and trees are seldom deeper.
_DEPTH_FIRST_SLOTS = 32
#: Shallow trees' splits are lopsided, so subtracting whole histograms pays unless a node draws
#: less than one in so many columns.
_COLUMNS_PER_DRAWN = 8


class BoostedTreeGrower:
    """Implements `SubtreeGrower`, for one root at a time. Its arrays serve tree after tree."""

    max_size = MAX_ENTRIES

    def __init__(
        self, entries: Entries, rules: GrowthRules, n_slots: int, max_gathered: int
    ) -> None:
        n_entries = len(entries.rows)
        n_cols = len(rules.n_levels)
        self._sums_drawn_columns = _COLUMNS_PER_DRAWN * rules.max_columns <= n_cols
        self._budget = max(VALUES_PER_CALL // max(n_cols, LEAST_ENTRY_VALUES), 1)
        self.follow(rules)

        self._linker = Linker()
        n_threads = n_entries // (_PIECES_PER_THREAD * LEAST_PIECE_SIZE)
        crew_size = max(min(n_threads, entries.threads.count), 1)
        self._crew = Crew(entries.threads, crew_size, self._linker)
        n_useful = rules.max_leaves + 2 if rules.max_leaves else _DEPTH_FIRST_SLOTS
        pool = new_pool(entries, min(n_slots, 1 if self._sums_drawn_columns else n_useful))
        self._steps = Steps.new(
            self._linker,
            shared_calls(self._crew),
            entries,
            self._rules,
            pool,
            n_entries,
            max_gathered,
        )
        n_lines = 2 * len(self._steps.partitioner.left_levels)
        self._growth = Growth(
            counts=np.zeros(1, COUNTS),
            grown=np.empty(_FIRST_CAPACITY, GROWN),
            totals=np.empty((_FIRST_CAPACITY, entries.objective.n_stats), np.int64),
            live_groups=np.empty((_FIRST_CAPACITY, rules.column_groups.shape[1]), np.int64),
            heap=np.empty(_FIRST_CAPACITY, np.int64),
            keys=np.empty(n_lines, np.int64),
            goes_left=np.empty(n_lines, bool),
        )

    def follow(self, rules: GrowthRules) -> None:
        """Take the next tree's rules, which differ from the last one's only in their `roots`."""
        self._rules = rules._replace(sums_drawn_columns=self._sums_drawn_columns)

    def grow(self, nodes: np.ndarray, report: Callable[[float], None]) -> Subtrees:
        self._steps.reset()
        self._growth.counts[0] = 1, 0, 0, 0
        self._growth.grown["node"][:1] = nodes
        self._growth.live_groups[0] = -1
        self._crew.lead(self._go_on)
        return _subtree(self._growth)

    def _go_on(self) -> bool:
        """Work for a moment. Return whether there is more to do."""
        outcome = grow_best_first(self._steps, self._rules, self._growth, self._budget)
        if outcome == NEEDS_ROOM:
            counts, *by_node, keys, goes_left = self._growth
            if counts["n_nodes"][0] + 2 > len(self._growth.grown):
                by_node = [lengthened(array, 2 * len(array)) for array in by_node]
            else:
                keys = lengthened(keys, 2 * len(keys))
                goes_left = lengthened(goes_left, len(keys))
            self._growth = Growth._make([counts, *by_node, keys, goes_left])
        return outcome != FINISHED


def _subtree(growth: Growth) -> Subtrees:
    """Return a copy of the finished tree, in depth-first order."""
    grown = growth.grown[: growth.counts["n_nodes"][0]]
    in_order = np.argsort(grown["position"])
    is_split = grown["left"][in_order] != NO_CHILD
    splits = in_order[is_split]

    def statistics(numbers: np.ndarray) -> NodeStatistics:
        fields = (grown["statistics"][name][numbers] for name in ("size", "weight", "impurity"))
        return NodeStatistics._make([*fields, grown["value"][numbers].reshape(-1, 1, 1)])

    binary_splits = BinarySplits._make(
        grown["split"][name][splits] for name in BinarySplits._fields
    )
    return Subtrees(
        n_splits=np.array([len(splits)]),
        is_split=is_split,
        splits=binary_splits,
        at_splits=statistics(splits),
        at_leaves=statistics(in_order[~is_split]),
        levels=growth.keys[ranges(grown["first_line"][splits], binary_splits.n_listed)],
    )
