"""What both walks do with the current node, and the limits of `grow/grower.py`."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import (
    Float64s,
    Int64s,
    Node,
    Record,
    Records,
    Root,
)
from gputree.backends.numba.arithmetic import mix
from gputree.backends.numba.columns import count_listed, end_list
from gputree.backends.numba.compiler import inline, unsigned
from gputree.backends.numba.criterion import CompiledObjective
from gputree.backends.numba.entries import Entries
from gputree.backends.numba.layouts import Layout
from gputree.backends.numba.linking import Linker
from gputree.backends.numba.subtrees.calls import StageCalls
from gputree.backends.numba.subtrees.columns import Drawer, draw_columns
from gputree.backends.numba.subtrees.current import Current, clear_cut
from gputree.backends.numba.subtrees.describe import (
    Summariser,
)
from gputree.backends.numba.subtrees.histograms import (
    Histograms,
    provide_histogram,
)
from gputree.backends.numba.subtrees.output import STATISTICS
from gputree.backends.numba.subtrees.split import Partitioner
from gputree.backends.numba.subtrees.subsets import LevelSides, SubsetSearch, search_subsets
from gputree.backends.numba.subtrees.thresholds import (
    SETTLED,
    BestThresholds,
    PlainThresholds,
    search_thresholds,
)
from gputree.backends.records import FULL_SCORE, NO_COLUMN, NO_CUT, NO_SLOT, GrowthRules

# What the kernel of a walk returns.
FINISHED = 0
PAUSED = 1  #: It has done the work that one call may do.
NEEDS_ROOM = 2  #: One of its arrays is full.

#: A walk pauses for Python after nodes with this many values in all,
VALUES_PER_CALL = 1 << 25
#: where an entry counts as at least this many.
LEAST_ENTRY_VALUES = 32
#: A node costs about as much as this many of its entries.
NODE_COST = 16


class Steps(NamedTuple):
    """One thread's means to describe, search and split a node."""

    objective: CompiledObjective
    current: Current
    statistics: Records  #: [1] STATISTICS of the current node
    values: Float64s  #: [n_outputs * (n_classes or 1)]: what it predicts
    summariser: Summariser
    drawer: Drawer
    live_groups: Int64s  #: [n_words]: the current node's, see `grow/interactions.py`
    allowed_columns: Int64s  #: [n_cols]: those of its drawn columns that they have
    numeric_columns: Int64s  #: [n_cols]: those of these that are not categories
    histograms: Histograms
    thresholds: BestThresholds | PlainThresholds
    subsets: SubsetSearch | None
    partitioner: Partitioner

    @classmethod
    def new(
        cls,
        linker: Linker,
        calls: StageCalls,
        entries: Entries,
        rules: GrowthRules,
        pool: np.ndarray,
        largest_node: int,
        max_gathered: int,
    ) -> "Steps":
        n_cols = len(rules.n_levels)
        current = Current.new(entries)
        numbers = current.batch(current.columns).among(rules.n_levels == 0)
        thresholds: BestThresholds | PlainThresholds
        if rules.random_cuts or not entries.codes.stride:
            thresholds = PlainThresholds.new(
                linker, entries, current, numbers, rules.random_cuts, largest_node
            )
        else:
            thresholds = BestThresholds.new(
                linker, calls, entries, current, numbers, pool, largest_node, max_gathered
            )
        level_sides = LevelSides.new(rules.n_levels, largest_node)
        subsets = None
        if rules.n_levels.any():
            subsets = SubsetSearch.new(linker, entries, current, pool, rules, level_sides)
        return cls(
            objective=entries.compiled_objective,
            current=current,
            statistics=np.empty(1, STATISTICS),
            values=np.empty(entries.objective.n_outputs * entries.objective.n_terms),
            summariser=Summariser.new(linker, calls, entries, current),
            drawer=Drawer.new(n_cols),
            live_groups=np.empty(rules.column_groups.shape[1], np.int64),
            allowed_columns=np.arange(n_cols),
            numeric_columns=numbers.columns[0],
            histograms=Histograms.new(linker, calls, entries, rules, current, pool),
            thresholds=thresholds,
            subsets=subsets,
            partitioner=Partitioner.new(linker, calls, entries, rules, current, level_sides),
        )

    def reset(self) -> None:
        """Forget the sums of the last tree."""
        self.histograms.slots.free_all()
        if isinstance(self.thresholds, BestThresholds):
            self.thresholds.summed_sub_bins["size"] = 0


@inline
def may_split(rules: GrowthRules, node: Node) -> bool:
    """Say whether an impure node is large enough for two children, and not too deep."""
    enough_weight = node.weight >> 1 >= node.min_weight
    return node.size >= rules.min_size and enough_weight and node.depth < rules.max_depth


@inline
def is_accepted(root: Root, node: Node, score: int) -> bool:
    if score == NO_CUT:
        return False
    generous_gain = (score + 1) / FULL_SCORE * node.tree_loss
    return root.min_gain == 0 or generous_gain >= root.min_gain


@inline
def _is_allowed(live_groups: Int64s, groups_of_column: Int64s) -> bool:
    in_common = 0
    for word in range(len(live_groups)):
        in_common |= live_groups[word] & groups_of_column[word]
    return in_common != 0 or len(live_groups) == 0


@inline
def _list_columns(steps: Steps, rules: GrowthRules, drawn: Int64s) -> None:
    n_allowed = 0
    n_numeric = 0
    for column in drawn:  # Always copied, but kept only where it belongs.
        is_allowed = _is_allowed(steps.live_groups, rules.column_groups[unsigned(column)])
        steps.allowed_columns[unsigned(n_allowed)] = column
        steps.numeric_columns[unsigned(n_numeric)] = column
        n_allowed += is_allowed
        n_numeric += is_allowed & (rules.n_levels[unsigned(column)] == 0)
    end_list(steps.allowed_columns, n_allowed)
    end_list(steps.numeric_columns, n_numeric)


@inline
def search(steps: Steps, rules: GrowthRules, layout: Layout, may_defer: bool) -> float:
    """Find the current node's candidate. If its columns offer none, draw as many again.

    The last argument and the result are those of `search_thresholds`.
    """
    current = steps.current
    node = current.nodes[0]
    columns = current.columns[0]
    cut = current.cuts[0]
    n_drawn = 0
    while True:
        if rules.max_columns < len(columns):
            draw_columns(steps.drawer, node.path, rules.max_columns, n_drawn, columns)
        if rules.max_columns < len(columns) or len(steps.live_groups):
            _list_columns(steps, rules, columns[: count_listed(columns)])
        clear_cut(cut)
        provide_histogram(steps.histograms, node)
        ceiling = SETTLED
        if steps.numeric_columns[0] != NO_COLUMN:
            ceiling = search_thresholds(steps.thresholds, node, cut, may_defer)
        allowed = steps.allowed_columns[: count_listed(steps.allowed_columns)]
        search_subsets(steps.subsets, layout, node, current.totals[0], allowed, cut)
        n_drawn = max(2 * n_drawn, rules.max_columns)
        if cut.score != NO_CUT or n_drawn >= len(columns):
            return ceiling


@inline
def move_to(current: Current, node: Node) -> None:
    current.nodes[0] = node
    current.pieces[0].start = node.start
    current.pieces[0].size = node.size


@inline
def make_child(holder: Record, parent: Node, branch: int, start: int, size: int) -> None:
    """Set the `node` of `holder` to a child of `parent`."""
    holder.node = parent
    child = holder.node
    child.start = start
    child.size = size
    child.slot = NO_SLOT
    child.path = mix(parent.path ^ unsigned(branch + 1))
    child.depth += 1
