"""Shares subtrees out among threads, each of which walks one after another."""

from collections.abc import Callable
from threading import Event, get_ident

import numpy as np

from gputree.backends.numba.entries import Entries
from gputree.backends.numba.histogram import new_pool
from gputree.backends.numba.linking import Linker
from gputree.backends.numba.outputs import plain_nodes
from gputree.backends.numba.scan_sorted import values_per_entry
from gputree.backends.numba.subtrees.calls import StageCalls
from gputree.backends.numba.subtrees.output import PLACE, Output, join_outputs
from gputree.backends.numba.subtrees.steps import (
    FINISHED,
    LEAST_ENTRY_VALUES,
    NEEDS_ROOM,
    VALUES_PER_CALL,
    Steps,
)
from gputree.backends.numba.subtrees.walk import (
    FRAME,
    STATE,
    Tasks,
    walk,
)
from gputree.backends.ranges import lengthened, slices
from gputree.backends.records import OUTPUT, GrowthRules, Subtrees

#: Ctrl-C waits for the node that is being searched, so a walk gets none with more values than this.
_MAX_NODE_VALUES = 1 << 26
#: With subtrees this much smaller than a thread's share, threads finish at about the same time.
_SUBTREES_PER_THREAD = 3
#: Below this many values in all, a second thread costs more than it saves.
_LEAST_SHARED_VALUES = 1 << 17
#: A walk holds a histogram for each right child that waits, and trees are seldom deeper than this.
_MAX_SLOTS = 32
#: If threads cannot have this many each, they share the pool, in batches of all large nodes.
_LEAST_SLOTS = 3
#: The output starts with room for all the leaves that there can be, if that is at most this many
#: times the bytes of a temporary array. Memory that is never written to costs nothing.
_OUTPUT_PER_SCRATCH = 4
_FIRST_STACK_FRAMES = 128


class NumbaSubtreeGrower:
    """Implements `SubtreeGrower`.

    One thread takes whole trees. Several share the work on each large node, in batches, and take
    subtrees once those are small enough to be shared out evenly.
    """

    def __init__(
        self,
        entries: Entries,
        rules: GrowthRules,
        n_slots: int,
        max_gathered: int,
        release_batches: Callable[[], None],
    ) -> None:
        self._entries = entries
        self._rules = rules
        self._n_slots = n_slots
        self._max_gathered = max_gathered
        self._release_batches = release_batches
        self._linker = Linker()

        n_entries = len(entries.rows)
        n_values = len(rules.n_levels)
        if not entries.codes.stride:
            n_values = values_per_entry(entries, rules.max_columns)
        self._entry_values = max(n_values, LEAST_ENTRY_VALUES)
        self._n_threads = 1
        self.max_size = _MAX_NODE_VALUES // self._entry_values
        if entries.threads.count > 1 and n_entries * self._entry_values >= _LEAST_SHARED_VALUES:
            self._n_threads = entries.threads.count
            even_size = n_entries // (_SUBTREES_PER_THREAD * self._n_threads)
            self.max_size = min(self.max_size, max(even_size, rules.small_node))
            if 0 < n_slots < _LEAST_SLOTS * self._n_threads:
                self.max_size = rules.small_node

    def grow(self, nodes: np.ndarray, report: Callable[[float], None]) -> Subtrees:
        self._release_batches()
        n_walks = min(self._n_threads, len(nodes))
        largest_first = np.argsort(-nodes["size"], kind="stable")
        places = np.empty(len(nodes), PLACE)
        tasks = Tasks(plain_nodes(nodes), largest_first, np.zeros(1, np.int64), places)
        walks = [self._new_walk(tasks, number, n_walks) for number in range(n_walks)]
        n_entries = nodes["size"].sum()
        calling_thread = get_ident()
        stopped = Event()

        def task(span: slice) -> None:
            for one_walk in walks[span]:
                while not stopped.is_set() and one_walk.go_on():
                    if get_ident() == calling_thread:
                        report(sum(each.n_entries_done for each in walks) / n_entries)

        try:
            self._entries.threads.run_spans(task, list(slices(n_walks, 1)))
        finally:
            stopped.set()  # After an error or Ctrl-C, the other threads stop too.
        return join_outputs([each.output for each in walks], places, self._entries.objective)

    def _new_walk(self, tasks: Tasks, number: int, n_walks: int) -> "_Walk":
        entries = self._entries
        rules = self._rules
        largest_node = int(tasks.nodes["size"].max())
        n_slots = min(self._n_slots // n_walks, 1 if rules.sums_drawn_columns else _MAX_SLOTS)
        pool = new_pool(entries, n_slots if largest_node > rules.small_node else 0)
        steps = Steps.new(
            self._linker,
            StageCalls(),
            entries,
            rules,
            pool,
            largest_node,
            self._max_gathered // n_walks,
        )

        n_values = len(steps.values)
        leaf_bytes = sum(array.nbytes for array in Output.empty(1, 0, n_values))
        n_leaves = min(
            int(tasks.nodes["size"].sum()) // entries.objective.min_rows,
            len(tasks.nodes) << min(rules.max_depth, 32),
            _OUTPUT_PER_SCRATCH * entries.scratch // leaf_bytes,
        )
        output = Output.empty(n_leaves + 1, len(steps.partitioner.left_levels), n_values)
        return _Walk(number, steps, rules, tasks, output, VALUES_PER_CALL // self._entry_values)


class _Walk:
    """One thread's calls of the kernel, and the arrays that last from one to the next."""

    def __init__(
        self,
        number: int,
        steps: Steps,
        rules: GrowthRules,
        tasks: Tasks,
        output: Output,
        budget: int,
    ) -> None:
        self.output = output
        self._steps = steps
        self._rules = rules
        self._tasks = tasks
        self._budget = max(budget, 1)
        self._stack = np.empty(_FIRST_STACK_FRAMES, FRAME)
        # Frames point into these, so those that have been outgrown are kept.
        self._stack_outputs = [self._new_stack_outputs()]
        self._states = np.zeros(1, STATE)
        self._states["walk"] = number

    @property
    def n_entries_done(self) -> int:
        return int(self._states[0]["n_entries_done"])

    def go_on(self) -> bool:
        """Work for a moment. Return whether there is more to do."""
        outcome = walk(
            self._steps,
            self._rules,
            self._tasks,
            self._states,
            self._stack,
            self._stack_outputs[-1],
            self.output,
            self._budget,
        )
        if outcome == NEEDS_ROOM:
            self._make_room()
        return outcome != FINISHED

    def _new_stack_outputs(self) -> np.ndarray:
        return np.empty((len(self._stack), self._steps.objective.layout.n_outputs), OUTPUT)

    def _make_room(self) -> None:
        """Double whatever is full."""
        state = self._states[0]
        n_splits, n_leaves, n_levels = state["counts"].tolist()
        if state["n_frames"] + 2 > len(self._stack):
            self._stack = lengthened(self._stack, 2 * len(self._stack))
            self._stack_outputs.append(self._new_stack_outputs())
        *by_node, levels = self.output
        if max(n_splits, n_leaves) == len(self.output.splits):
            by_node = [_doubled(array) for array in by_node]
        if n_levels + len(self._steps.partitioner.left_levels) > len(levels):
            levels = _doubled(levels)
        self.output = Output._make([*by_node, levels])


def _doubled(array: np.ndarray) -> np.ndarray:
    return lengthened(array, 2 * len(array))
