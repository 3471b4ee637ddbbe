"""The loop of growth, and the limits that say when a node stays a leaf."""

import copy
from collections.abc import Callable, Sequence

import numpy as np

from gputree.backends.constants import MAX_LIMIT_SCALE, WEIGHT_TOLERANCE
from gputree.backends.hashing import mix
from gputree.backends.protocol import SubtreeGrower
from gputree.backends.ranges import join_records, offsets
from gputree.backends.records import FULL_SCORE, NO_CUT, NO_SLOT, Subtrees
from gputree.grow.best_first import limit_multiway_leaves
from gputree.grow.binary_splitter import BinarySplitter
from gputree.grow.growth_state import GrownSubtrees, GrowthState, SubtreeScheduler
from gputree.grow.multiway_splitter import MultiwaySplitter
from gputree.grow.node_summary import NodeSummary
from gputree.grow.progress import GrowthProgress
from gputree.grow.quantisation import entry_weight, quantised_limit
from gputree.grow.rules import growth_rules, one_row_weight
from gputree.grow.splitter import Children, Splitter
from gputree.grow.tree_builder import ThresholdAdjuster, TreeBuilder, check_node_count
from gputree.grow.workspace import Workspace
from gputree.tree.packed import PackedTree
from gputree.tree.subtrees import pack_subtrees
from gputree.tree.tree import Tree


class Grower:
    """Grows one tree, or a group of trees, a batch of open nodes at a time.

    A batch is a whole depth if memory allows, and otherwise a part of one. Nodes are NODE records
    in arrays, and nothing here loops over them. For each batch:

    1. The splitter searches it, and returns each node's best candidate (`_grow`).
    2. The candidates that the limits allow become splits (`_accept`).
    3. The splitter moves those nodes' entries to their children, and the tree builder records the
       splits (`_split`).
    4. The splitter sums the children and the builder records them. Those that may be split in
       their turn go back to the splitter as open nodes (`_add_nodes`).

    The grower never touches an entry, and a splitter never decides when to stop.

    A back end that has a `SubtreeGrower` takes these same steps by itself. It gets every open node
    that is small enough for it, which may be the roots, and finishes them after the last batch.

    Parameters
    ----------
    workspace : Workspace
        The entries.
    state : GrowthState
        The trees so far: just their roots for `run`, and more for `resume`.
    n_open : int
        The number of nodes that growth starts from.
    """

    def __init__(self, workspace: Workspace, state: GrowthState, n_open: int) -> None:
        self._workspace = workspace
        self._state = state
        self._roots = state.roots
        self._settings = state.settings
        self._one_row_weight = one_row_weight(state)
        self._n_root_entries = int(state.roots["size"].sum())

        self._splitter = self._choose_splitter(workspace, n_open)
        missing = state.settings.algorithm.missing
        self._builder = TreeBuilder(workspace.kinds, workspace.n_levels, missing, state.n_nodes)
        self._best_first = copy.copy(state.best_first)
        self._positions = _TreePositions(self._n_root_entries)
        self._progress: GrowthProgress | None = None
        self._scheduler: SubtreeScheduler | None = None
        self._subtree_grower: SubtreeGrower | None = None
        self._handed_over: list[np.ndarray] = []  # The open nodes that wait for that.

    def _choose_splitter(self, workspace: Workspace, n_open: int) -> Splitter:
        settings = self._settings
        if settings.algorithm.multiway:
            return MultiwaySplitter(workspace, settings, self._one_row_weight, self._n_root_entries)
        return BinarySplitter(workspace, settings, self._state.level_charge, n_open)

    def run(
        self,
        adjust_thresholds: ThresholdAdjuster | None,
        report: Callable[[float], None] | None,
        scheduler: SubtreeScheduler | None,
    ) -> Sequence[Tree | PackedTree]:
        """Grow the trees from their roots. Those that a back end grows whole come packed.

        Now and then `report` hears roughly what share is done. A `scheduler` is offered every open
        node, and finishes those that it claims.
        """
        summary = self._splitter.describe(self._roots)
        self._roots["tree_loss"] = summary.impurity
        self._set_rules(at_roots=True)
        if report:
            self._progress = GrowthProgress(report, self._roots, self._settings.max_depth)
        self._scheduler = scheduler
        self._add_nodes(self._roots, summary)

        if sum(map(len, self._handed_over)) == len(self._roots):
            _, whole_trees = self._grow_handed_over()
            check_node_count(len(whole_trees.is_split))
            return pack_subtrees(whole_trees, self._workspace.kinds, self._workspace.n_levels)

        self._grow()
        if scheduler:
            self._graft_subtrees(scheduler)
        if self._best_first:
            return self._builder.trees(self._best_first.keeps, adjust_thresholds)
        trees = self._builder.trees(None, adjust_thresholds)
        max_leaves = self._settings.max_leaves
        if max_leaves:
            return [limit_multiway_leaves(tree, max_leaves) for tree in trees]
        return trees

    def resume(self, nodes: np.ndarray, totals: np.ndarray) -> GrownSubtrees:
        """Finish open nodes of another grower. Their entries fill the workspace, in their order."""
        self._set_rules(at_roots=False)
        self._positions = _TreePositions.of_copied_nodes(nodes, self._positions)
        nodes = nodes.copy()
        nodes["start"] = offsets(nodes["size"])
        is_open = self._hand_over(nodes, np.ones(len(nodes), bool))
        self._splitter.adopt(nodes[is_open], totals[is_open])
        self._grow()
        return GrownSubtrees(self._builder, self._best_first)

    def _set_rules(self, *, at_roots: bool) -> None:
        """Work out the limits, once the roots are described, and ask who else can apply them."""
        workspace = self._workspace
        self._rules = growth_rules(
            self._state,
            workspace.objective,
            workspace.n_levels,
            workspace.plan.small_node,
            at_roots,
        )
        # Best-first growth weighs each split against those of other subtrees. So a back end takes
        # it over only for a booster's trees, and only whole.
        may_hand_over = self._rules.is_boosted or not self._best_first
        if isinstance(self._splitter, BinarySplitter) and may_hand_over:
            self._subtree_grower = self._splitter.subtree_grower(self._rules)

    def _grow(self) -> None:
        is_wanted = self._best_first.reaches if self._best_first else None
        while self._splitter.has_open_nodes():
            nodes, candidates = self._splitter.search(is_wanted)
            self._split(nodes, candidates)
            if self._progress:
                self._progress.close(nodes)
        if self._handed_over:
            self._builder.add_subtrees(*self._grow_handed_over())

    def _hand_over(self, nodes: np.ndarray, is_open: np.ndarray) -> np.ndarray:
        """Keep back the open nodes that the subtree grower takes. Return which others are open."""
        if not self._subtree_grower:
            return is_open
        is_taken = is_open & (nodes["size"] <= self._subtree_grower.max_size)
        if is_taken.any():
            self._handed_over.append(nodes.compress(is_taken))
        return is_open & ~is_taken

    def _grow_handed_over(self) -> tuple[np.ndarray, Subtrees]:
        """Return the nodes that were handed over, and their subtrees."""
        assert self._subtree_grower
        nodes = join_records(self._handed_over)
        nodes["slot"] = NO_SLOT
        report = self._progress.closing(nodes) if self._progress else lambda share: None
        return nodes, self._subtree_grower.grow(nodes, report)

    def _split(self, nodes: np.ndarray, candidates: np.ndarray) -> None:
        """Split the nodes of a batch whose candidates are accepted, and add their children."""
        gains = candidates["score"] / FULL_SCORE * nodes["tree_loss"]
        accepted = self._accept(nodes, candidates["score"], gains)
        if not accepted.all():
            self._splitter.discard(nodes.compress(~accepted))
            nodes = nodes.compress(accepted)
            candidates = candidates.compress(accepted)
            gains = gains[accepted]
        if not len(nodes):
            return

        result = self._splitter.split(nodes, candidates)
        decrease = gains / self._of_root("tree_loss", nodes)
        numbers = self._builder.add_splits(nodes, candidates["column"], result, decrease)
        children = _child_nodes(nodes, result.children, numbers)
        self._add_nodes(children, self._splitter.describe(children))

    def _of_root(self, field: str, nodes: np.ndarray) -> np.ndarray:
        """Give each node a field of its tree's ROOT. A lone tree's is left to broadcast."""
        values = self._rules.roots[field]
        return values if len(values) == 1 else values[nodes["tree"]]

    def _accept(self, nodes: np.ndarray, scores: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Return which nodes have a candidate that `min_decrease` and `max_leaves` allow."""
        accepted = scores > NO_CUT
        if self._settings.min_decrease:
            # Scores are rounded. One step more lets a decrease pass that equals the limit.
            generous_gains = (scores + 1) / FULL_SCORE * nodes["tree_loss"]
            accepted &= generous_gains >= self._of_root("min_gain", nodes)
        if self._best_first:
            offered = nodes[accepted]
            positions = self._positions.of(offered["start"])
            accepted[accepted] = self._best_first.offer(offered, positions, gains[accepted])
        return accepted

    def _add_nodes(self, nodes: np.ndarray, summary: NodeSummary) -> None:
        """Complete and record described nodes, and pass on those that may be split."""
        weight = entry_weight(nodes)
        root_weight = self._of_root("weight", nodes)
        nodes["min_weight"] = self._min_child_weight(nodes)

        # An impurity is of quantised targets, so it has two scales.
        scale = nodes["target_scale"].copy()
        loss_scale = self._workspace.objective.loss_scale(nodes)
        tree_loss = weight / root_weight * summary.impurity
        tree_loss *= self._of_root("target_scale", nodes) / scale
        nodes["tree_loss"] = tree_loss * (self._of_root("loss_scale", nodes) / loss_scale)
        with np.errstate(over="ignore"):
            sample_weight = weight * self._of_root("unit", nodes)
            impurity = summary.impurity / scale / loss_scale
        self._builder.add_nodes(nodes, sample_weight, impurity, summary.value)

        is_open = self._may_split(nodes, summary, weight)
        if self._progress:
            self._progress.open(nodes.compress(is_open))
        if self._scheduler:
            claimed = self._scheduler.set_aside(nodes[is_open], summary.totals[is_open])
            is_open[is_open] = ~claimed
        self._splitter.push(nodes, summary, self._hand_over(nodes, is_open))

    def _min_child_weight(self, nodes: np.ndarray) -> np.ndarray | int:
        """Return the least quantised weight that a child of each node may have."""
        limit = self._of_root("min_weight", nodes)
        if not limit.any():
            return 1
        return quantised_limit(limit * nodes["weight_scale"].clip(max=MAX_LIMIT_SCALE))

    def _may_split(self, nodes: np.ndarray, summary: NodeSummary, weight: np.ndarray) -> np.ndarray:
        """Return which nodes are impure, large enough for two children, and not too deep."""
        settings = self._settings
        if settings.algorithm.c45_rules:
            least_weight = settings.min_rows_split * self._one_row_weight * WEIGHT_TOLERANCE
            enough_rows = weight >= least_weight
        else:
            enough_rows = nodes["size"] >= self._rules.min_size
        enough_weight = nodes["weight"] >> 1 >= nodes["min_weight"]
        return ~summary.pure & enough_rows & enough_weight & (nodes["depth"] < settings.max_depth)

    def _graft_subtrees(self, scheduler: SubtreeScheduler) -> None:
        """Have the nodes that were set aside finished, and add what has grown to the trees."""
        best_first = self._best_first
        state = self._state._replace(n_nodes=self._builder.n_nodes, best_first=best_first)
        new_splits = []
        for nodes, subtrees in scheduler.finish(state):
            renumber = self._builder.graft(subtrees.builder)
            if best_first and subtrees.best_first:
                new_splits.append(subtrees.best_first.added_since(best_first, renumber))
            if self._progress:
                self._progress.close(nodes)
        if best_first:
            best_first.admit(new_splits)


def _child_nodes(parents: np.ndarray, children: Children, numbers: np.ndarray) -> np.ndarray:
    """Return the children as NODE records. They start with their parent's quantisation and slot."""
    nodes = parents.take(children.parents)
    nodes["parent"] = nodes["number"]
    nodes["number"] = numbers
    nodes["start"] = children.starts
    nodes["size"] = children.sizes
    nodes["path"] = mix(nodes["path"] ^ (children.branches + 1).astype(np.uint64))
    nodes["depth"] += 1
    return nodes


class _TreePositions:
    """Says how many entries lie on a node's left in the whole tree, from its start in the buffer.

    Best-first growth breaks ties by that, since it does not depend on the order of the batches.
    """

    def __init__(self, n_entries: int) -> None:
        self._n_entries = n_entries
        # The buffer is made of ranges, each of which has been shifted from its place in the tree.
        self._range_starts = np.zeros(1, np.int64)
        self._shifts = np.zeros(1, np.int64)

    @classmethod
    def of_copied_nodes(cls, nodes: np.ndarray, original: "_TreePositions") -> "_TreePositions":
        """Return the positions for a buffer that holds only the entries of `nodes`, end to end."""
        positions = cls(int(nodes["size"].sum()))
        positions._range_starts = offsets(nodes["size"])
        positions._shifts = original.of(nodes["start"]) - positions._range_starts
        return positions

    def of(self, starts: np.ndarray) -> np.ndarray:
        starts = starts % self._n_entries  # Both halves of a buffer count alike.
        return starts + self._shifts[self._range_starts.searchsorted(starts, "right") - 1]
