"""The loop of growth, depth first and left before right. It repeats `grow/grower.py`."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numba import criterion
from gputree.backends.numba.annotations import (
    Float64s,
    Int64s,
    Record,
    Records,
)
from gputree.backends.numba.compiler import inline, kernel
from gputree.backends.numba.intrinsics import atomic_add
from gputree.backends.numba.layouts import Layout, by_outputs
from gputree.backends.numba.left_sums import left_at
from gputree.backends.numba.linking import run
from gputree.backends.numba.outputs import output_of
from gputree.backends.numba.score import direction_of
from gputree.backends.numba.subtrees.describe import (
    describe_node,
    summarise_node,
)
from gputree.backends.numba.subtrees.histograms import (
    release_slot,
    subtract_histograms,
)
from gputree.backends.numba.subtrees.monotonic import part_range, within_range
from gputree.backends.numba.subtrees.output import COUNTS, Output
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
from gputree.backends.records import FULL_SCORE, NODE, GrowthRules

#: The `split` of a FRAME whose node is yet to be visited.
_UNVISITED = -1

#: A node on the stack. One that is split stays there, below its children, until they are done.
FRAME = np.dtype(
    [
        ("node", NODE),
        ("split", "i8"),  # Its index among the output's splits, or _UNVISITED.
        ("position", "i8"),  # Its index among all the output's nodes, once it is split.
    ]
)

#: All that a walk remembers between calls, besides its stack and its histograms.
STATE = np.dtype(
    [
        ("walk", "i8"),  # Its own number.
        ("subtree", "i8"),  # The index of the one that it is growing.
        ("n_frames", "i8"),
        ("n_entries_done", "i8"),  # Those that have reached leaves.
        ("counts", COUNTS),
    ]
)


class Tasks(NamedTuple):
    """The subtrees to grow, which all walks share."""

    nodes: Records  #: [n_subtrees] NODE
    order: Int64s  #: [n_subtrees]: the indices of `nodes`, as they are to be taken
    n_taken: Int64s  #: [1]
    places: Records  #: [n_subtrees] PLACE, which the walks fill in


@inline
def _middle_value(steps: Steps, siblings: Records) -> float:
    """Return the value midway between two FRAMEs' nodes. They become the current one in turn."""
    objective = steps.objective
    node = steps.current.nodes[0]
    lowest_and_highest = steps.summariser.target_range
    middle = 0.0
    for frame in siblings:
        move_to(steps.current, frame.node)
        run(steps.summariser.summarise)
        whole = left_at(objective.layout, steps.current.totals[0], 0)
        criterion.leaf_values(
            objective, node, whole, lowest_and_highest[0], lowest_and_highest[1], steps.values
        )
        middle += within_range(node, steps.values[len(steps.values) - 1]) / 2
    return middle


@inline
def _own_outputs(layout: Layout, frame: Record, room: Records) -> None:
    """Copy the OUTPUT records that a frame's node points to into its own `room`."""
    for index in range(len(room)):
        room[index] = output_of(layout, frame.node, index)
    frame.node.outputs_address = room.ctypes.data


@inline
def _no_outputs(layout: Layout, frame: Record, room: Records) -> None:
    return


_take_outputs = by_outputs(_no_outputs, _own_outputs)


@inline
def _copy_values(values: Float64s, destination: Float64s) -> None:
    for index in range(len(values)):
        destination[index] = values[index]


@inline
def _has_room(state: Record, n_frames: int, output: Output, most_levels: int) -> bool:
    """Say whether one more node can be visited, whatever becomes of it."""
    counts = state.counts
    return (
        state.n_frames + 2 <= n_frames
        and max(counts.n_splits, counts.n_leaves) < len(output.splits)
        and counts.n_levels + most_levels <= len(output.levels)
    )


@inline
def _take_subtree(tasks: Tasks, state: Record, stack: Records) -> bool:
    """Put the next subtree's root on the empty stack. Return False if there is none."""
    turn = atomic_add(tasks.n_taken, 0, 1)
    if turn >= len(tasks.order):
        return False
    state.subtree = tasks.order[turn]
    place = tasks.places[state.subtree]
    place.walk = state.walk
    place.start = state.counts
    stack[0].node = tasks.nodes[state.subtree]
    stack[0].split = _UNVISITED
    state.n_frames = 1
    return True


@inline
def _pop_finished(tasks: Tasks, state: Record, stack: Records, output: Output) -> None:
    """Pop a leaf, and each split that it is the last leaf of. Count the nodes below those."""
    n_nodes = state.counts.n_splits + state.counts.n_leaves
    state.n_frames -= 1
    while state.n_frames and stack[state.n_frames - 1].split != _UNVISITED:
        state.n_frames -= 1
        finished = stack[state.n_frames]
        output.splits[finished.split].n_nodes = n_nodes - finished.position
    if state.n_frames:  # A right child is on top, and its parent below it.
        parent = stack[state.n_frames - 2]
        output.splits[parent.split].n_left_nodes = n_nodes - parent.position - 1
    else:
        tasks.places[state.subtree].stop = state.counts


@kernel
def walk(
    steps: Steps,
    rules: GrowthRules,
    tasks: Tasks,
    states: Records,
    stack: Records,
    stack_outputs: Records,
    output: Output,
    budget: int,
) -> int:
    """Go on from `states[0]`, until nodes with about `budget` entries in all have been visited.

    With several outputs, `stack_outputs` [n_frames, n_outputs] has room for each frame's.
    """
    layout = steps.objective.layout
    state = states[0]
    counts = state.counts
    current = steps.current
    node = current.nodes[0]
    totals = current.totals[0]
    cut = current.cuts[0]
    slots = steps.histograms.slots
    target_range = steps.summariser.target_range
    statistics = steps.statistics[0]

    while state.n_frames or _take_subtree(tasks, state, stack):
        if not _has_room(state, len(stack), output, len(steps.partitioner.left_levels)):
            return NEEDS_ROOM
        if budget <= 0:
            return PAUSED
        frame = stack[state.n_frames - 1]
        _take_outputs(layout, frame, stack_outputs[state.n_frames - 1])
        move_to(current, frame.node)
        budget -= node.size + NODE_COST

        root = rules.roots[node.tree]
        if summarise_node(layout, steps.summariser, node, totals):
            release_slot(slots, node)  # Its sums have the old quantisation.
        is_pure = describe_node(
            steps.objective, root, node, totals, target_range, statistics, steps.values
        )
        is_split = may_split(rules, node) and not is_pure
        if is_split:
            search(steps, rules, layout, False)
            is_split = is_accepted(root, node, cut.score)

        position = counts.n_splits + counts.n_leaves
        output.is_split[position] = is_split
        if is_split:
            frame.split = counts.n_splits
            frame.position = position
            output.split_statistics[frame.split] = statistics
            _copy_values(steps.values, output.split_values[frame.split])
            record = output.splits[frame.split]
            record.decrease = cut.score / FULL_SCORE * node.tree_loss / root.tree_loss
            n_left = split_node(steps.partitioner, cut, record, output.levels[counts.n_levels :])
            counts.n_splits += 1
            counts.n_levels += record.n_listed

            right = stack[state.n_frames]
            left = stack[state.n_frames + 1]
            state.n_frames += 2
            make_child(left, node, 0, node.start, n_left)
            make_child(right, node, 1, node.start + n_left, node.size - n_left)
            left.split = _UNVISITED
            right.split = _UNVISITED
            if node.depth + 1 < rules.max_depth:
                subtract_histograms(steps.histograms, node, left.node, right.node)
            release_slot(slots, node)
            direction = direction_of(steps.objective, cut.column)
            if direction:
                middle = _middle_value(steps, stack[state.n_frames - 2 : state.n_frames])
                part_range(left.node, right.node, direction, middle)
        else:
            output.leaf_statistics[counts.n_leaves] = statistics
            _copy_values(steps.values, output.leaf_values[counts.n_leaves])
            counts.n_leaves += 1
            state.n_entries_done += node.size
            _pop_finished(tasks, state, stack, output)
            release_slot(slots, node)
    return FINISHED
