"""A trainer whose table is in shards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from uuid import uuid4

import numpy as np

from gputree.backends.arrays import to_host
from gputree.backends.criterion import Objective
from gputree.backends.numpy.backend import NumpyBackend
from gputree.backends.protocol import Backend, RemoteValues
from gputree.backends.ranges import offsets
from gputree.backends.records import Array, Bins, Table, Targets
from gputree.grow.dataset import Dataset, TreeSample, join_targets
from gputree.grow.growth_state import SubtreeScheduler
from gputree.grow.problem import Problem
from gputree.grow.trainer import Trainer
from gputree.grow.tree_builder import ThresholdAdjuster
from gputree.grow.workspace import Workspace
from gputree.shards.entries import select
from gputree.shards.executor import Executor, Handle, by_shard
from gputree.shards.memory import WorkerCapacity
from gputree.shards.node_ranges import NewNodes, NodeRanges
from gputree.shards.shard import TreeSetup
from gputree.shards.stages import ShardedStages
from gputree.shards.subtrees import ShardedSubtrees
from gputree.shards.tasks.keys import KeysUpToTask, SampleKeysTask
from gputree.shards.tasks.roots import AllRowsTask, GivenRootsTask, OwnEntriesTask, all_rows
from gputree.shards.tasks.whole_table import GrowGroupTask, join_shards
from gputree.tree.packed import PackedTree
from gputree.tree.tree import Tree

#: Shards gather this many times the entries that one machine would at once. Each gathering is a
#: pass over all shards, whose histograms meanwhile need no memory.
_GATHER_FACTOR = 4


@dataclass(frozen=True)
class ShardedTargets:
    """Stands for `Targets.values` where the targets of all rows stay with their shards."""

    parts: list[Handle[np.ndarray]]  #: for each shard
    least: float
    greatest: float

    def min(self) -> float:
        return self.least

    def max(self) -> float:
        return self.greatest


@dataclass(frozen=True)
class ShardedEntries:
    """Stands for `Targets.values` where each shard has its own entries, with their weights."""

    parts: list[Handle[Targets]]


class ShardedTrainer(Trainer):
    """Grows trees with `ShardedStages`, and has small nodes finished on single workers.

    Parameters
    ----------
    backend : Backend
        This process's device. Its host back end scores what the shards have summed.
    dataset : Dataset
        Its table is that of all shards. The values and the targets may stand for remote ones.
    problem : Problem
        What to grow.
    memory : int or None
        The bytes of working memory for scoring.
    executor : Executor
        Holds the shards, and runs their tasks.
    capacity : WorkerCapacity
        How large a subtree one worker can finish.
    """

    def __init__(
        self,
        backend: Backend,
        dataset: Dataset,
        problem: Problem,
        memory: int | None,
        executor: Executor,
        capacity: WorkerCapacity,
    ) -> None:
        super().__init__(backend.host, dataset, problem, memory)  # The plan is for scoring.
        self.backend = backend
        self.executor = executor
        self._capacity = capacity
        with_codes = backend.host.tuning()._replace(max_uncoded_rows=0)  # Shards cannot sort.
        self.plan = problem.plan(with_codes, memory, 1, len(dataset.targets.rows))
        group_entries = min(capacity.max_entries, self.plan.group_entries) * executor.n_workers
        self.plan = replace(
            self.plan,
            max_gathered=_GATHER_FACTOR * self.plan.max_gathered,
            small_node=1,  # A node is spread over shards, so it cannot be sorted where it is.
            sampled_bytes=NumpyBackend().tuning().sampled_bytes,  # NumPy samples the shards.
            group_entries=group_entries,
            keeps_sub_codes=False,
        )
        self._id = uuid4().hex
        self._whole_table: Handle[Table] | None = None

    def workspace(
        self, parts: Sequence[Targets], objective: Objective, *, binned: bool, keep_codes: bool
    ) -> Workspace:
        """Give each shard its entries of `parts`. Whether codes are kept is up to the caches."""
        bins = self.bins if binned else Bins.none()
        kinds = self.dataset.table.kinds
        setup = TreeSetup(
            problem=self.problem._replace(objective=objective),
            bins=bins,
            encoding_id=f"{self._id}-{binned}",
            memory=self.plan.stage_memory,
        )
        node_ranges = self._load_roots(parts)
        return Workspace(
            stages=ShardedStages(self.executor, setup, node_ranges, kinds, self.backend.host),
            n_entries=sum(len(part.rows) for part in parts),
            objective=objective,
            plan=self.plan,
            bins=bins,
            kinds=kinds,
            n_levels=self.n_levels,
        )

    def _load_roots(self, roots: Sequence[Targets]) -> list[Handle[NodeRanges]]:
        """Return each shard's node ranges, for roots that lie end to end in the global buffer."""
        executor = self.executor
        tree_id = uuid4().hex
        if isinstance(roots[0].values, ShardedTargets):
            return executor.map_shards(AllRowsTask(tree_id), roots[0].values.parts)
        if isinstance(roots[0].values, ShardedEntries):
            return executor.map_shards(OwnEntriesTask(tree_id), roots[0].values.parts)

        anchors = offsets(np.array([len(root.rows) for root in roots]))
        places_by_root = [by_shard(executor.bounds, root.rows) for root in roots]
        node_ranges = []
        for number, worker in enumerate(executor.shard_workers):
            parts = [
                select(root, places[number])
                for root, places in zip(roots, places_by_root, strict=True)
            ]
            sizes = np.array([len(part.rows) for part in parts])
            entries = join_targets(parts)
            entries = entries._replace(rows=entries.rows - int(executor.bounds[number]))
            task = GivenRootsTask(tree_id, NewNodes(anchors, sizes, entries))
            node_ranges.append(executor.start(worker, task))
        return node_ranges

    def subtree_scheduler(self, workspace: Workspace) -> SubtreeScheduler | None:
        if self.settings.interaction_groups:  # Only this grower knows which groups are live.
            return None
        stages = workspace.stages
        assert isinstance(stages, ShardedStages)
        stages.drop_parents = True  # A grower never returns to a node that it has split.
        is_remote = isinstance(self.dataset.table.values, RemoteValues)
        return ShardedSubtrees(stages, workspace, self._capacity, is_remote)

    def sample_keys(self, rows: Array, columns: slice) -> np.ndarray:
        """The keys come shard by shard, which is in the order of `rows` only if that is sorted."""
        executor = self.executor
        rows = to_host(rows)
        handles = []
        for number, places in enumerate(by_shard(executor.bounds, rows)):
            task = SampleKeysTask(rows[places] - executor.bounds[number], columns)
            worker = executor.shard_workers[number]
            handles.append(executor.start(worker, task, executor.shards[number]))
        return np.concatenate(executor.results(handles), axis=1)

    def keys_up_to(self, targets: Targets, columns: np.ndarray, limits: np.ndarray) -> np.ndarray:
        node_ranges = self._load_roots([targets])
        handles = self.executor.map_shards(KeysUpToTask(columns, limits), node_ranges)
        return reduce(np.maximum, self.executor.results(handles))

    def grow_group(
        self,
        samples: Sequence[TreeSample],
        *,
        keep_codes: bool,
        adjust_thresholds: ThresholdAdjuster | None = None,
    ) -> Sequence[Tree | PackedTree]:
        if self.problem.needs_sorting:
            return self._grow_on_one_worker(samples)
        return super().grow_group(
            samples, keep_codes=keep_codes, adjust_thresholds=adjust_thresholds
        )

    def _grow_on_one_worker(self, samples: Sequence[TreeSample]) -> Sequence[Tree | PackedTree]:
        """Sorting needs each column of a node whole, so one worker gets all rows."""
        executor = self.executor
        targets = self.dataset.targets
        if isinstance(targets.values, ShardedTargets):
            targets = all_rows(np.concatenate(executor.results(targets.values.parts)))
            samples = [self.sample_of(targets)]
        worker = executor.shard_workers[0]
        if self._whole_table is None:
            self._whole_table = executor.start(worker, join_shards, *executor.shards)
        task = GrowGroupTask(self.problem, targets, samples, self._capacity.memory)
        (trees,) = executor.results([executor.start(worker, task, self._whole_table)])
        return trees
