"""Error-based pruning with subtree raising, for all nodes at once whose children are settled.

A split keeps its entries in the buffer until it is judged. To try a branch in its parent's place,
the parent's entries are sent down it, a depth at a time, through the stages that grew the tree. A
subtree whose splits have too many entries between them is judged a few branches at a time.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.backends.keys import find
from gputree.backends.numpy.criteria.classes import ClassCriterion
from gputree.backends.ranges import offsets, ranges, spans
from gputree.backends.records import NO_CHILD
from gputree.grow.fan_out import LineRouting, child_sums, copy_to_children
from gputree.grow.tallies import TallyLines, read_lines, split_requests
from gputree.grow.trainer import Trainer
from gputree.pruning.steps import KEPT, PRUNED, RAISED, Steps, deepest_first, list_steps
from gputree.tree.tree import Missing, Tree

#: A simpler tree wins if its estimated errors are higher by no more than this.
ALLOWANCE = 0.1
#: Branches whose weights differ by less than this share are equally heavy.
_NOISE = 1e-10
#: Estimated errors are summed as integers, in which all cases together have this many bits.
_ERROR_BITS = 60
#: A trial's steps are so short that this many make as many copies as a subtree may keep.
_TRIAL_DEPTHS = 4

#: From leaves' weights and training errors, in cases, to their estimated errors.
ErrorEstimate = Callable[[np.ndarray, np.ndarray], np.ndarray]


class _Arrivals(NamedTuple):
    """The nodes that entries have reached at one depth of a descent."""

    nodes: np.ndarray
    origins: np.ndarray  #: from which of the descent's first nodes each was reached
    starts: np.ndarray  #: of their entries in the buffer; only splits have theirs copied
    sizes: np.ndarray
    class_weights: np.ndarray  #: [n, n_classes], with the root's quantisation

    def part(self, index: slice | np.ndarray) -> "_Arrivals":
        return _Arrivals._make(field[index] for field in self)


class _Judged(NamedTuple):
    """Splits that were judged together, with the estimated errors of each choice."""

    nodes: np.ndarray
    verdicts: np.ndarray
    as_leaf: np.ndarray
    as_subtree: np.ndarray
    as_branch: np.ndarray


class SubtreeRaising:
    """Prunes one tree. Nodes keep their original numbers throughout.

    A *position* is where a node stood in the original tree. A raised branch takes its parent's
    position, so links lead to positions, and `node_at` says which node stands there now.
    """

    def __init__(self, tree: Tree, trainer: Trainer, estimate: ErrorEstimate) -> None:
        n_nodes = tree.node_count
        self.tree = tree
        self.estimate = estimate
        self.workspace, self.root = trainer.unbinned_root(keep_codes=False)
        self.routes = tree.routes(self.workspace.kinds)
        self.n_classes = self.workspace.objective.n_classes
        self.weight_unit = trainer.dataset.unit
        #: The end of the entries that are in use in the buffer.
        self.buffer_end = int(self.root["size"][0])

        #: The positions of all children, parent after parent.
        self.child_positions = np.argsort(tree.parent[1:], kind="stable") + 1
        self.n_children = np.bincount(tree.parent[1:], minlength=n_nodes)
        self.first_child = offsets(self.n_children)
        # For each entry of a node, what its children and all splits of its subtree had in training.
        n_entries = np.maximum(tree.n_node_samples, 1).astype(np.float64)
        self.child_entries = tree.over_children(n_entries) / n_entries
        self.subtree_entries = tree.over_subtrees(n_entries * tree.is_split) / n_entries
        self.node_at = np.arange(n_nodes)
        self.position_of = np.arange(n_nodes)

        # The state of each node.
        self.is_split = tree.is_split.copy()
        self.pending = np.zeros(n_nodes, bool)  #: splits that have yet to be judged
        self.removed = np.zeros(n_nodes, bool)
        self.has_new_rows = np.zeros(n_nodes, bool)  #: because it is in a raised branch
        self.starts = np.zeros(n_nodes, np.int64)
        self.sizes = np.zeros(n_nodes, np.int64)
        self.class_weights = np.zeros((n_nodes, self.n_classes), np.int64)
        self.estimated_errors = np.zeros(n_nodes)  #: of its subtree, once that is judged

        no_splits = np.empty(0, np.int64)
        no_errors = np.empty(0)
        #: Every batch of verdicts so far. The first is empty, for a tree that has no split.
        self.judged = [_Judged(no_splits, no_splits, no_errors, no_errors, no_errors)]

    def run(self) -> Tree:
        """Judge every split from the bottom up, and return the pruned tree."""
        root_totals = self.workspace.stages.summarise(self.root).totals
        self.sizes[0] = self.buffer_end
        self.class_weights[0] = root_totals[0, : self.n_classes]
        under_way = [self._settle(np.flatnonzero(self.is_split[:1]))]
        while under_way:  # A stack of its own, since trees can be too deep for recursion.
            splits = next(under_way[-1], None)
            if splits is None:
                under_way.pop()
            else:
                under_way.append(self._settle(splits))
        return self._pruned_tree()

    def steps(self) -> Steps:
        """Return the verdicts of `run`, in an order that does not depend on its batches."""
        nodes, *columns = map(np.concatenate, zip(*self.judged, strict=True))
        order = deepest_first(self.tree, nodes)
        verdicts, as_leaf, as_subtree, as_branch = (column[order] for column in columns)
        figures = {"as_leaf": as_leaf, "as_subtree": as_subtree, "as_branch": as_branch}
        return list_steps(self.tree, nodes[order], verdicts, **figures)

    def _settle(self, splits: np.ndarray) -> Iterator[np.ndarray]:
        """Judge whole subtrees. Yield any other splits that must be settled before it goes on."""
        max_kept = self.workspace.plan.max_kept
        n_kept = self.sizes[splits] * self.subtree_entries[splits]
        buffer_end = self.buffer_end
        for span in spans(n_kept, max_kept):
            group = splits[span]
            if n_kept[span].sum() <= max_kept:
                self._settle_in_one_go(group)
            else:
                arrivals = self._step(self._first_arrivals(group, group))
                self._record(arrivals, self.has_new_rows[group])
                yield arrivals.nodes[self.is_split[arrivals.nodes]]
                self.buffer_end = buffer_end
                yield self._judge(group)
            self.buffer_end = buffer_end

    def _settle_in_one_go(self, splits: np.ndarray) -> None:
        while True:
            self._fill_subtrees(splits)
            pending = np.flatnonzero(self.pending)
            if not len(pending):
                return
            positions = self.position_of[pending]
            with_pending_child = self.tree.parent[positions[positions > 0]]
            splits = self._judge(np.setdiff1d(pending, with_pending_child))

    def _cases(self, quantised_weight: np.ndarray) -> np.ndarray:
        return quantised_weight / self.root["weight_scale"][0] * self.weight_unit

    def _leaf_errors(self, class_weights: np.ndarray) -> np.ndarray:
        weight = class_weights.sum(axis=1)
        wrong = weight - class_weights.max(axis=1)
        return self.estimate(self._cases(weight), self._cases(wrong))

    def _children_of_lines(self, splits: np.ndarray, lines: TallyLines) -> np.ndarray:
        """Return the node that each line of the splits' tally leads to, or NO_CHILD."""
        parents = splits[lines.nodes]
        route = self.routes.nodes.take(parents)
        by_side = np.where(lines.keys == 0, route["left"], route["right"])
        positions = np.where(lines.missing, route["missing"], by_side)

        by_level = np.flatnonzero(route["n_levels"])
        levels = lines.keys[by_level]
        nearest = find(
            self.routes.levels, route["first_level"][by_level], route["n_levels"][by_level], levels
        )
        is_listed = self.routes.levels[nearest] == levels
        positions[by_level] = np.where(
            is_listed, self.routes.children[nearest], route["missing"][by_level]
        )
        return np.where(positions == parents, NO_CHILD, self.node_at[positions])

    def _first_arrivals(self, splits: np.ndarray, owners: np.ndarray) -> _Arrivals:
        """Return the start of a descent, in which each of `splits` has the entries of its owner."""
        origins = np.arange(len(splits))
        weights = self.class_weights[owners]
        return _Arrivals(splits, origins, self.starts[owners], self.sizes[owners], weights)

    def _step(self, splits: _Arrivals) -> _Arrivals:
        """Send entries down from the splits at which they have arrived."""
        workspace = self.workspace
        records = self.root.repeat(len(splits.nodes))
        records["start"] = splits.starts
        records["size"] = splits.sizes
        route = self.routes.nodes.take(splits.nodes)
        requests = split_requests(workspace, records, route["column"], route["key"])
        lines = read_lines(workspace, records, requests)

        child_of_line = self._children_of_lines(splits.nodes, lines)
        routed = np.flatnonzero(child_of_line != NO_CHILD)
        if not len(routed):
            return splits.part(slice(0))
        children, first_lines, child_numbers = np.unique(
            child_of_line[routed], return_index=True, return_inverse=True
        )
        child_of_line[routed] = child_numbers
        origins = splits.origins[lines.nodes[routed[first_lines]]]

        routing = LineRouting(lines, child_of_line, self.tree.missing == Missing.SHARED)
        shares, sizes, sums = child_sums(workspace.objective, routing, len(children))
        copied_sizes = np.where(self.is_split[children], sizes, 0)
        starts = copy_to_children(
            workspace, records, requests, routing, shares, copied_sizes, self.buffer_end
        )
        self.buffer_end += int(copied_sizes.sum())
        return _Arrivals(children, origins, starts, sizes, sums[:, : self.n_classes])

    def _record(self, arrivals: _Arrivals, origin_has_new_rows: np.ndarray) -> None:
        nodes = arrivals.nodes
        self.starts[nodes] = arrivals.starts
        self.sizes[nodes] = arrivals.sizes
        self.class_weights[nodes] = arrivals.class_weights
        self.estimated_errors[nodes] = self._leaf_errors(arrivals.class_weights)
        self.has_new_rows[nodes] = origin_has_new_rows[arrivals.origins]

    def _fill_subtrees(self, splits: np.ndarray) -> None:
        """Send the splits' entries down for good, and leave all splits below them to be judged."""
        arrivals = self._first_arrivals(splits, splits)
        while len(arrivals.nodes):
            self.pending[arrivals.nodes] = True
            arrivals = self._step(arrivals)
            self._record(arrivals, self.has_new_rows[splits])
            arrivals = arrivals.part(self.is_split[arrivals.nodes])

    def _errors_if_raised(self, parents: np.ndarray, branches: np.ndarray) -> np.ndarray:
        """Return the estimated errors of the splits `branches`, given all entries of `parents`."""
        _, case_bits = np.frexp(self._cases(self.class_weights[0].sum()))
        errors = np.zeros(len(parents), np.int64)
        buffer_end = self.buffer_end
        # Each comes with the end of the entries that it and those below it on the stack need.
        waiting = [(self._first_arrivals(branches, parents), buffer_end)] if len(parents) else []
        while waiting:
            splits, self.buffer_end = waiting.pop()
            n_copied = splits.sizes * self.child_entries[splits.nodes]
            span = next(spans(n_copied, self.workspace.plan.max_kept // _TRIAL_DEPTHS))
            if span.stop < len(n_copied):
                waiting.append((splits.part(slice(span.stop, None)), self.buffer_end))
            arrivals = self._step(splits.part(span))

            is_split = self.is_split[arrivals.nodes]
            leaf_errors = self._leaf_errors(arrivals.class_weights[~is_split])
            quantised = np.rint(np.ldexp(leaf_errors, _ERROR_BITS - case_bits)).astype(np.int64)
            np.add.at(errors, arrivals.origins[~is_split], quantised)
            if is_split.any():
                waiting.append((arrivals.part(is_split), self.buffer_end))
        self.buffer_end = buffer_end  # The trial's copies are not needed again.
        return np.ldexp(errors, case_bits - _ERROR_BITS)

    def _heaviest(self, children: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return the heaviest of each parent's `counts` children; of equals, the last."""
        firsts = offsets(counts)
        weights = self.class_weights[children].sum(axis=1)
        top_weights = np.repeat(np.maximum.reduceat(weights, firsts), counts)
        heavy_places = np.where(weights >= top_weights * (1 - _NOISE), np.arange(len(children)), 0)
        return children[np.maximum.reduceat(heavy_places, firsts)]

    def _judge(self, splits: np.ndarray) -> np.ndarray:
        """Keep each split, make it a leaf, or raise its heaviest branch into its position.

        Returns the raised branches, which have new entries and must be settled again.
        """
        counts = self.n_children[splits]
        children = self.node_at[self.child_positions[ranges(self.first_child[splits], counts)]]
        heaviest = self._heaviest(children, counts)
        as_leaf = self._leaf_errors(self.class_weights[splits])
        as_subtree = np.add.reduceat(self.estimated_errors[children], offsets(counts))
        can_raise = self.is_split[heaviest]
        as_branch = as_leaf.copy()
        as_branch[can_raise] = self._errors_if_raised(splits[can_raise], heaviest[can_raise])

        becomes_leaf = as_leaf <= np.minimum(as_subtree, as_branch) + ALLOWANCE
        self.is_split[splits[becomes_leaf]] = False
        self.pending[splits] = False
        self.estimated_errors[splits] = np.where(becomes_leaf, as_leaf, as_subtree)

        raises = ~becomes_leaf & can_raise & (as_branch <= as_subtree + ALLOWANCE)
        verdicts = np.select([becomes_leaf, raises], [PRUNED, RAISED], KEPT)
        self.judged.append(_Judged(splits, verdicts, as_leaf, as_subtree, as_branch))
        is_other_branch = children != np.repeat(heaviest, counts)
        dropped = children[np.repeat(raises, counts) & is_other_branch]
        self.removed[dropped] = True
        self.is_split[dropped] = False
        self._raise(splits[raises], heaviest[raises])
        return heaviest[raises]

    def _raise(self, parents: np.ndarray, branches: np.ndarray) -> None:
        """Give each branch its parent's position and entries."""
        self.removed[parents] = True
        self.node_at[self.position_of[parents]] = branches
        for array in (self.position_of, self.starts, self.sizes, self.class_weights):
            array[branches] = array[parents]
        self.has_new_rows[branches] = True

    def _impurities(self, weight: np.ndarray) -> np.ndarray:
        objective = self.workspace.objective
        criterion = objective.criterion
        assert isinstance(criterion, ClassCriterion)
        sums = self.class_weights
        if not objective.counts_only:
            sums = np.column_stack([sums, weight, self.sizes])
        loss = criterion.loss(objective, sums.T)
        return np.maximum(loss / (np.maximum(weight, 1) * criterion.loss_unit(objective)), 0.0)

    def _pruned_tree(self) -> Tree:
        """Return the pruned tree, with new statistics wherever rows have moved."""
        tree = self.tree
        if not self.removed.any():
            return tree.collapsed(~self.is_split)
        is_new = self.has_new_rows
        weight = self.class_weights.sum(axis=1)
        shares = self.class_weights / np.maximum(weight, 1)[:, None]
        tree = replace(
            tree,
            n_node_samples=np.where(is_new, self.sizes, tree.n_node_samples),
            weighted_n_node_samples=np.where(
                is_new, self._cases(weight), tree.weighted_n_node_samples
            ),
            impurity=np.where(is_new, self._impurities(weight), tree.impurity),
            value=np.where(is_new[:, None, None], shares[:, None], tree.value),
            margin=np.where(is_new, 0.0, tree.margin),
            decrease=np.where(is_new, np.nan, tree.decrease),  # Filled in below.
        )
        tree = tree.collapsed(~self.is_split, self.removed)

        is_empty = tree.weighted_n_node_samples == 0
        tree.value[is_empty] = tree.value[tree.parent[is_empty]]
        loss = tree.weighted_n_node_samples * tree.impurity
        decrease = np.maximum(loss - tree.over_children(loss), 0.0) / loss[0]
        tree.decrease = np.where(np.isnan(tree.decrease), decrease, tree.decrease)
        return tree
