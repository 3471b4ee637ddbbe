"""The loop of growth for a booster's tree: the best split first, as `grow/best_first.py` finds it.

Targets are numbers, of one output. Without `max_leaves` the order does not matter, and the newest
node goes first, while its entries are cached.

About half of the nodes that are searched are never split, and on a weak signal their candidate bins
are the dearest to search. So a node first waits with their ceiling in place of its gain, and is
searched to the end only if it comes first even so.
"""

from math import frexp, ldexp
from typing import NamedTuple

import numpy as np

from gputree.backends.constants import GAIN_BITS
from gputree.backends.numba import criterion
from gputree.backends.numba.annotations import Bools, Int64s, Record, Records
from gputree.backends.numba.compiler import inline, kernel
from gputree.backends.numba.left_sums import left_at
from gputree.backends.numba.linking import run
from gputree.backends.numba.score import direction_of
from gputree.backends.numba.subtrees.describe import (
    describe_node,
    is_too_coarse,
    summarise_node,
)
from gputree.backends.numba.subtrees.histograms import release_slot, subtract_histograms
from gputree.backends.numba.subtrees.monotonic import part_range, within_range
from gputree.backends.numba.subtrees.output import BINARY_SPLIT, STATISTICS
from gputree.backends.numba.subtrees.split import split_node
from gputree.backends.numba.subtrees.steps import (
    FINISHED,
    NEEDS_ROOM,
    NODE_COST,
    PAUSED,
    Steps,
    is_accepted,
    make_child,
    may_split,
    move_to,
    search,
)
from gputree.backends.numba.subtrees.thresholds import SETTLED
from gputree.backends.records import CUT, FULL_SCORE, NO_SLOT, NODE, GrowthRules

#: The `left` of a node that has not been split. The root is nobody's child.
NO_CHILD = 0
#: An open node gives its slot up if that would leave fewer than these free: one for a sibling that
#: is subtracted, and one for a node that is searched without any.
_SPARE_SLOTS = 2

#: All that is kept of a node. Nodes are numbered as they are made, and siblings are neighbours.
GROWN = np.dtype(
    [
        ("node", NODE),
        ("lowest_target", "f8"),
        ("highest_target", "f8"),
        ("statistics", STATISTICS),
        ("value", "f8"),
        # Of an open node.
        ("cut", CUT),
        ("priority", "f8"),
        ("is_settled", "i8"),  # Whether the cut is its best. If not, the priority is a ceiling.
        ("first_line", "i8"),  # Of a subset: its range of `Growth.keys`.
        ("n_lines", "i8"),
        # Of a split.
        ("left", "i8"),
        ("split", BINARY_SPLIT),
        # Once the tree is done.
        ("position", "i8"),  # In depth-first order.
    ]
)

#: How far growth has come.
COUNTS = np.dtype(
    [
        ("n_nodes", "i8"),
        ("n_visited", "i8"),  # The first so many have been described and searched.
        ("n_open", "i8"),
        ("n_lines", "i8"),
    ]
)


class Growth(NamedTuple):
    """A tree that is growing."""

    counts: Records  #: [1] COUNTS
    grown: Records  #: [capacity] GROWN
    totals: Int64s  #: [capacity, n_stats]
    live_groups: Int64s  #: [capacity, n_words], see `grow/interactions.py`
    heap: Int64s  #: [capacity]: the open nodes, each before those at `2 * place + 1` and the next
    #: The `LevelSides` of open nodes. A split's listed levels then take the place of its keys.
    keys: Int64s
    goes_left: Bools


@inline
def _goes_first(one: Record, other: Record) -> bool:
    if one.priority == other.priority:
        return one.node.start < other.node.start
    return one.priority > other.priority


@inline
def _push_open(growth: Growth, number: int) -> None:
    heap = growth.heap
    place = growth.counts[0].n_open
    growth.counts[0].n_open += 1
    while place and _goes_first(growth.grown[number], growth.grown[heap[(place - 1) // 2]]):
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = number


@inline
def _pop_open(growth: Growth) -> int:
    heap = growth.heap
    grown = growth.grown
    growth.counts[0].n_open -= 1
    n_open = growth.counts[0].n_open
    first = heap[0]
    last = heap[n_open]
    place = 0
    while 2 * place + 1 < n_open:
        below = 2 * place + 1
        if below + 1 < n_open and _goes_first(grown[heap[below + 1]], grown[heap[below]]):
            below += 1
        if _goes_first(grown[last], grown[heap[below]]):
            break
        heap[place] = heap[below]
        place = below
    heap[place] = last
    return first


@inline
def _rounded(gain: float) -> float:
    mantissa, exponent = frexp(gain)
    return ldexp(np.rint(mantissa * 2**GAIN_BITS), exponent)


@inline
def _is_full(rules: GrowthRules, growth: Growth) -> bool:
    return growth.counts[0].n_nodes == 2 * rules.max_leaves - 1


@inline
def _copy(source: Int64s, destination: Int64s) -> None:
    for index in range(len(source)):
        destination[index] = source[index]


@inline
def _take_up(steps: Steps, growth: Growth, number: int) -> None:
    """Make a node the current one, with its sums."""
    record = growth.grown[number]
    move_to(steps.current, record.node)
    _copy(growth.totals[number], steps.current.totals[0])
    steps.summariser.target_range[0] = record.lowest_target
    steps.summariser.target_range[1] = record.highest_target


@inline
def _keep_sums(steps: Steps, growth: Growth, number: int) -> None:
    record = growth.grown[number]
    _copy(steps.current.totals[0], growth.totals[number])
    record.lowest_target = steps.summariser.target_range[0]
    record.highest_target = steps.summariser.target_range[1]


@inline
def _keep_candidate(
    steps: Steps, rules: GrowthRules, growth: Growth, number: int, ceiling: float
) -> None:
    """Let the current node wait its turn with the candidate that it has found."""
    counts = growth.counts[0]
    record = growth.grown[number]
    cut = steps.current.cuts[0]
    record.cut = cut
    record.is_settled = ceiling == SETTLED
    gain = max(cut.score, ceiling) / FULL_SCORE * steps.current.nodes[0].tree_loss
    record.priority = _rounded(gain) if rules.max_leaves else float(number)

    sides = steps.partitioner.level_sides
    record.first_line = counts.n_lines
    record.n_lines = sides.n_levels[0] if rules.n_levels[cut.column] else 0
    for line in range(record.n_lines):
        growth.keys[record.first_line + line] = sides.keys[line]
        growth.goes_left[record.first_line + line] = sides.goes_left[line]
    counts.n_lines += record.n_lines
    _push_open(growth, number)


@inline
def _describe(steps: Steps, rules: GrowthRules, growth: Growth, number: int) -> bool:
    """Describe a new node, and say whether it may be split. All but the root have been summed."""
    layout = steps.objective.layout
    record = growth.grown[number]
    node = steps.current.nodes[0]
    totals = steps.current.totals[0]
    target_range = steps.summariser.target_range

    _take_up(steps, growth, number)
    if number == 0 or is_too_coarse(layout, node, target_range):
        release_slot(steps.histograms.slots, node)
        summarise_node(layout, steps.summariser, node, totals)
        _keep_sums(steps, growth, number)
    is_pure = describe_node(
        steps.objective, rules.roots[0], node, totals, target_range, record.statistics, steps.values
    )
    record.value = steps.values[0]
    record.left = NO_CHILD
    is_open = may_split(rules, node) and not is_pure and not _is_full(rules, growth)
    if not is_open:
        release_slot(steps.histograms.slots, node)
    record.node = node
    return is_open


@inline
def _search(steps: Steps, rules: GrowthRules, growth: Growth, number: int, may_defer: bool) -> None:
    """Search a described node. It stays open if it has a candidate, or may yet find one."""
    node = steps.current.nodes[0]
    slots = steps.histograms.slots
    _take_up(steps, growth, number)
    _copy(growth.live_groups[number], steps.live_groups)
    ceiling = search(steps, rules, steps.objective.layout, may_defer)
    score = steps.current.cuts[0].score
    is_open = ceiling != SETTLED or is_accepted(rules.roots[0], node, score)
    if is_open:
        _keep_candidate(steps, rules, growth, number, ceiling)
    if not is_open or slots.n_free[0] < _SPARE_SLOTS:
        release_slot(slots, node)
    growth.grown[number].node = node


@inline
def _sum_children(steps: Steps, growth: Growth, parent: int, smaller: int, larger: int) -> None:
    """The larger's sums are what the smaller leaves, and so is its range unless that has an end."""
    grown = growth.grown
    for child in (smaller, larger):
        if (
            child == larger
            and grown[smaller].lowest_target > grown[parent].lowest_target
            and grown[smaller].highest_target < grown[parent].highest_target
        ):
            _take_up(steps, growth, parent)
            totals = steps.current.totals[0]
            for stat in range(len(totals)):
                totals[stat] -= growth.totals[smaller, stat]
        else:
            move_to(steps.current, grown[child].node)
            run(steps.summariser.summarise)
        _keep_sums(steps, growth, child)
        grown[child].node.weight = left_at(steps.objective.layout, growth.totals[child], 0).weight


@inline
def _middle_value(steps: Steps, growth: Growth, left: int) -> float:
    """Return the value midway between two siblings."""
    middle = 0.0
    for child in (left, left + 1):
        record = growth.grown[child]
        whole = left_at(steps.objective.layout, growth.totals[child], 0)
        lowest = record.lowest_target
        criterion.leaf_values(
            steps.objective, record.node, whole, lowest, record.highest_target, steps.values
        )
        middle += within_range(record.node, steps.values[0]) / 2
    return middle


@inline
def _move_entries(steps: Steps, growth: Growth, number: int) -> int:
    """Partition a node by its candidate, and return how many entries go left."""
    record = growth.grown[number]
    sides = steps.partitioner.level_sides
    sides.n_levels[0] = record.n_lines
    for line in range(record.n_lines):
        sides.keys[line] = growth.keys[record.first_line + line]
        sides.goes_left[line] = growth.goes_left[record.first_line + line]
    move_to(steps.current, record.node)
    return split_node(steps.partitioner, record.cut, record.split, growth.keys[record.first_line :])


@inline
def _split(steps: Steps, rules: GrowthRules, growth: Growth, number: int) -> None:
    """Split an open node, sum its children, and turn its histogram into theirs."""
    grown = growth.grown
    record = grown[number]
    node = record.node
    cut = record.cut
    record.split.decrease = cut.score / FULL_SCORE * node.tree_loss / rules.roots[0].tree_loss
    n_left = _move_entries(steps, growth, number)

    left = growth.counts[0].n_nodes
    right = left + 1
    growth.counts[0].n_nodes += 2
    record.left = left
    make_child(grown[left], node, 0, node.start, n_left)
    make_child(grown[right], node, 1, node.start + n_left, node.size - n_left)
    for word in range(growth.live_groups.shape[1]):
        live = growth.live_groups[number, word] & rules.column_groups[cut.column, word]
        growth.live_groups[left, word] = live
        growth.live_groups[right, word] = live

    smaller, larger = (left, right) if 2 * n_left < node.size else (right, left)
    _sum_children(steps, growth, number, smaller, larger)
    direction = direction_of(steps.objective, cut.column)
    if direction:
        part_range(
            grown[left].node, grown[right].node, direction, _middle_value(steps, growth, left)
        )

    # `_sum_children` has left the larger's range in the summariser.
    target_range = steps.summariser.target_range
    keeps_quantisation = not is_too_coarse(steps.objective.layout, grown[larger].node, target_range)
    will_be_searched = node.depth + 1 < rules.max_depth and not _is_full(rules, growth)
    if node.slot != NO_SLOT and keeps_quantisation and will_be_searched:
        subtract_histograms(steps.histograms, node, grown[left].node, grown[right].node)
    release_slot(steps.histograms.slots, node)


@inline
def _lay_out(grown: Records) -> None:
    """Count each node's subtree, and find its place in depth-first order."""
    for number in range(len(grown) - 1, -1, -1):
        record = grown[number]
        record.split.n_nodes = 1
        if record.left != NO_CHILD:
            record.split.n_left_nodes = grown[record.left].split.n_nodes
            record.split.n_nodes += record.split.n_left_nodes + grown[record.left + 1].split.n_nodes
    grown[0].position = 0
    for record in grown:
        if record.left != NO_CHILD:
            grown[record.left].position = record.position + 1
            grown[record.left + 1].position = record.position + 1 + record.split.n_left_nodes


@kernel
def grow_best_first(steps: Steps, rules: GrowthRules, growth: Growth, budget: int) -> int:
    """Go on growing, until nodes with about `budget` entries in all have been visited."""
    counts = growth.counts[0]
    most_lines = len(steps.partitioner.left_levels)
    while counts.n_visited < counts.n_nodes or (counts.n_open and not _is_full(rules, growth)):
        if counts.n_nodes + 2 > len(growth.grown) or counts.n_lines + most_lines > len(growth.keys):
            return NEEDS_ROOM
        if budget <= 0:
            return PAUSED
        is_new = counts.n_visited < counts.n_nodes
        number = counts.n_visited if is_new else _pop_open(growth)
        counts.n_visited += is_new
        budget -= growth.grown[number].node.size + NODE_COST
        if not is_new and growth.grown[number].is_settled:
            _split(steps, rules, growth, number)
        elif not is_new or _describe(steps, rules, growth, number):
            _search(steps, rules, growth, number, is_new and rules.max_leaves > 0)
    _lay_out(growth.grown[: counts.n_nodes])
    return FINISHED
