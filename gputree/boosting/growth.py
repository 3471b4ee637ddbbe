"""Grows a tree from a `ScoredTable`'s gradients, and finds each row's leaf in it."""

from functools import partial
from typing import Protocol

import numpy as np

from gputree.backends.boosting_protocol import InPlaceStages
from gputree.backends.records import Starts, Targets
from gputree.backends.records.boosting import EntryRange, Gradients
from gputree.boosting import parts
from gputree.boosting.parts import BagEntries, Group
from gputree.boosting.scored_table import ScoredTable
from gputree.grow.dataset import TreeSample
from gputree.grow.trainer import Trainer
from gputree.grow.workspace import Workspace
from gputree.shards.shard import Shard
from gputree.shards.trainer import ShardedEntries
from gputree.shards.worker import Worker
from gputree.tree.packed import as_tree
from gputree.tree.tree import Tree


class Growth(Protocol):
    """The way from gradients to a tree, for one kind of trainer."""

    def load(self, wanted: Gradients) -> tuple[Workspace, Targets, EntryRange]:
        """Make the rows in the bag the entries of a workspace, with these gradients."""

    def locate(self, tree: Tree) -> None:
        """Find every row's leaf in the tree that has just grown, or in a pruned copy of it."""


def grow_tree(trainer: Trainer, growth: Growth, wanted: Gradients, seed: int, noise: float) -> Tree:
    """`noise` is the `noise_factor` of the rows' own weights. Hessians add nothing to it."""
    workspace, entries, entry_range = growth.load(wanted)
    sample = TreeSample(entries, trainer.dataset.unit, seed, entry_range, noise)
    (tree,) = trainer.grow_in(workspace, [sample])
    return as_tree(tree)


class DeviceGrowth:
    """Implements `Growth` for a table on one device.

    Stages that are `InPlaceStages` keep their buffer while the bag stays the same, and each row's
    leaf is read off their last partition. Other stages are loaded anew for each tree. Their leaves
    lie in either half of a buffer, so rows are sent down the tree instead.
    """

    def __init__(self, trainer: Trainer, table: ScoredTable, draws_bags: bool) -> None:
        self._trainer = trainer
        self._table = table
        self._is_loaded_once = trainer.backend.tuning().entries_carry_codes and not draws_bags
        self._workspace: Workspace | None = None
        self._in_place: InPlaceStages | None = None

    def load(self, wanted: Gradients) -> tuple[Workspace, Targets, EntryRange]:
        trainer = self._trainer
        if self._workspace and self._in_place and self._is_loaded_once:
            entries = self._in_place.rewind()
            scored = self._table.parts[0].result().scored
            entry_range = trainer.backend.boosting.fill_gradients(scored, wanted, entries)
            return self._workspace, entries, entry_range

        self._workspace = self._in_place = None  # Frees the old buffer first.
        (bag,) = self._table.map(partial(parts.bag_entries, wanted, trainer.objective.weighted))
        entries, entry_range = bag.result()
        workspace = trainer.workspace(
            [entries], trainer.objective, binned=True, keep_codes=not self._is_loaded_once
        )
        if isinstance(workspace.stages, InPlaceStages):
            self._workspace = workspace
            self._in_place = workspace.stages
            # `locate` passes over rows of zero weight, which a warm start has left in old leaves.
            self._table.parts[0].result().nodes.fill(0)
        return workspace, entries, entry_range

    def locate(self, tree: Tree) -> None:
        if not self._in_place:
            self._table.locate(tree)
            return
        part = self._table.parts[0].result()
        leaves = np.flatnonzero(~tree.is_split)
        self._in_place.mark_leaves(leaves, tree.n_node_samples[leaves], part.nodes)
        # Rows of zero weight stay at the node 0, which every tree has. Nothing reads their scores.
        others = np.concatenate([part.rows[Group.HELD_OUT], part.rows[Group.OUT_OF_BAG]])
        if len(others):
            table = self._trainer.dataset.table
            starts = Starts(others.astype(np.int64), np.zeros(len(others), np.int64))
            routes = tree.routes(table.kinds)
            part.nodes[starts.rows] = self._trainer.backend.predict(table, routes, starts)


def _entries_of(worker: Worker, shard: Shard, bag: BagEntries) -> Targets:
    return bag.entries


def _range_of(worker: Worker, shard: Shard, bag: BagEntries) -> EntryRange:
    return bag.entry_range


class ShardedGrowth:
    """Implements `Growth` for a table in shards. The gradients stay with them."""

    def __init__(self, trainer: Trainer, table: ScoredTable) -> None:
        self._trainer = trainer
        self._table = table

    def load(self, wanted: Gradients) -> tuple[Workspace, Targets, EntryRange]:
        trainer = self._trainer
        executor = self._table.executor
        bags = self._table.map(partial(parts.bag_entries, wanted, trainer.objective.weighted))
        entry_range = executor.reduce_shards(_range_of, EntryRange.joined, bags)
        values = ShardedEntries(executor.map_shards(_entries_of, bags))
        entries = Targets(range(self._table.n_rows[Group.IN_BAG]), values, None)
        workspace = trainer.workspace([entries], trainer.objective, binned=True, keep_codes=True)
        return workspace, entries, entry_range

    def locate(self, tree: Tree) -> None:
        self._table.locate(tree)
