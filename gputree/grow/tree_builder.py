"""Records nodes and splits in the order that batches make them, and sorts them into trees."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gputree.backends.keys import is_missing
from gputree.backends.ranges import offsets, range_numbers
from gputree.backends.records import Subtrees
from gputree.grow.splitter import SplitResult
from gputree.tree.thresholds import split_thresholds
from gputree.tree.tree import LEAF, UNDEFINED, Missing, Tree, by_depth

#: Far above any useful tree, and below what exhausts a machine without a word.
MAX_NODES = 100_000_000

#: From numeric splits' columns, and the keys on the left and right of their thresholds, to other
#: such keys for the thresholds to lie between.
ThresholdAdjuster = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

#: From nodes' numbers to something about each.
_ByNumber = Callable[[np.ndarray], np.ndarray]

#: The fields of the logs that hold nodes' numbers.
_NUMBER_FIELDS = ("number", "child")


def check_node_count(n_nodes: int) -> None:
    if n_nodes > MAX_NODES:
        raise MemoryError(
            f"The tree has grown beyond {MAX_NODES:,} nodes. Set max_depth or "
            "min_samples_leaf, or leave out columns with very many levels."
        )


class _Log:
    """Named arrays that grow a batch at a time. Each can be read once, which frees its parts."""

    def __init__(self) -> None:
        self._parts: dict[str, list[np.ndarray]] = defaultdict(list)

    def append(self, **fields: np.ndarray) -> None:
        for name, values in fields.items():
            # A field of a record is copied, or it would keep all the other fields alive.
            self._parts[name].append(np.ascontiguousarray(values))

    def pop(self, name: str) -> np.ndarray:
        return np.concatenate(self._parts.pop(name, [np.empty(0, np.int64)]))

    def absorb(self, other: "_Log", renumber: _ByNumber) -> None:
        """Move all of another log to the end of this one."""
        for name in list(other._parts):
            values = other.pop(name)
            self._parts[name].append(renumber(values) if name in _NUMBER_FIELDS else values)


class _Layout(NamedTuple):
    """Where the nodes go in depth-first order. Each field is [n_nodes] int64, by their numbers."""

    parents: np.ndarray  #: their parents' numbers
    places: np.ndarray
    subtree_sizes: np.ndarray

    def arrange(
        self, values: np.ndarray, places: np.ndarray, dtype: type, otherwise: float = 0
    ) -> np.ndarray:
        """Return an array for all nodes, that has `values` at `places`."""
        array: np.ndarray = np.full(len(self.places), otherwise, dtype)
        array[places] = values
        return array


class TreeBuilder:
    """Logs what the grower makes, and turns it into `Tree` objects at the end.

    While trees grow, a node is known by its *number*, which counts nodes in the order of their
    creation, across all trees of a group. A split takes one number for each of its branches, even
    for an empty one. That order depends on the batches, and so on the memory and the back end.
    `trees` puts the nodes in depth-first order, which does not.

    Nothing is done for single nodes: each call appends a batch's arrays to a log.

    Parameters
    ----------
    kinds, n_levels : ndarray of shape (n_cols,)
        The columns, as in `Workspace`.
    missing : Missing
        Where the trees send missing values.
    n_nodes : int
        The numbers that are taken already: by the roots, or by all nodes of the builder to which
        this one will be grafted.
    """

    def __init__(
        self, kinds: np.ndarray, n_levels: np.ndarray, missing: Missing, n_nodes: int
    ) -> None:
        self._kinds = kinds
        self._n_levels = n_levels
        self._missing = missing
        self._n_initial_nodes = n_nodes
        self.n_nodes = n_nodes
        self._nodes = _Log()
        self._splits = _Log()
        self._levels = _Log()

    def add_nodes(
        self, nodes: np.ndarray, weight: np.ndarray, impurity: np.ndarray, value: np.ndarray
    ) -> None:
        """Record nodes that have entries, with their statistics as `Tree` reports them."""
        self._nodes.append(
            number=nodes["number"],
            size=nodes["size"],
            weight=weight,
            impurity=impurity,
            value=value,
        )

    def add_splits(
        self, nodes: np.ndarray, columns: np.ndarray, result: SplitResult, decrease: np.ndarray
    ) -> np.ndarray:
        """Record the nodes' splits, and return the numbers of `result.children`."""
        first_children = self.n_nodes + offsets(result.n_branches)
        self._take_numbers(int(result.n_branches.sum()))
        self._splits.append(
            number=nodes["number"],
            depth=nodes["depth"],
            column=columns,
            decrease=decrease,
            highest_left=result.highest_left,
            lowest_right=result.lowest_right,
            saw_missing=result.saw_missing,
            missing_left=result.missing_left,
            n_branches=result.n_branches,
        )
        levels = result.levels
        self._levels.append(
            number=nodes["number"][levels.nodes],
            key=levels.keys,
            child=first_children[levels.nodes] + levels.branches,
        )
        return first_children[result.children.parents] + result.children.branches

    def add_subtrees(self, roots: np.ndarray, subtrees: Subtrees) -> None:
        """Record all that a back end has grown below `roots`, which are recorded already."""
        splits = subtrees.splits
        split_places = np.flatnonzero(subtrees.is_split)
        n_nodes = 2 * subtrees.n_splits + 1
        first_children = self.n_nodes + 2 * np.arange(len(split_places))
        is_new_from = self.n_nodes
        self._take_numbers(2 * len(split_places))

        numbers = np.empty(len(subtrees.is_split), np.int64)
        numbers[offsets(n_nodes)] = roots["number"]
        numbers[split_places + 1] = first_children
        numbers[split_places + 1 + splits.n_left_nodes] = first_children + 1
        split_numbers = numbers[split_places]
        leaf_numbers = numbers[~subtrees.is_split]
        for part_numbers, nodes in (
            (split_numbers, subtrees.at_splits),
            (leaf_numbers, subtrees.at_leaves),
        ):
            is_new = part_numbers >= is_new_from
            self._nodes.append(
                number=part_numbers[is_new],
                size=nodes.size[is_new],
                weight=nodes.weight[is_new],
                impurity=nodes.impurity[is_new],
                value=nodes.value[is_new],
            )

        # Of the splits before one, those whose subtrees have not ended are its ancestors.
        n_ended = np.sort(split_places + splits.n_nodes).searchsorted(split_places, "right")
        n_ancestors = np.arange(len(split_places)) - n_ended
        self._splits.append(
            number=split_numbers,
            depth=np.repeat(roots["depth"], subtrees.n_splits) + n_ancestors,
            column=splits.column,
            decrease=splits.decrease,
            highest_left=splits.highest_left,
            lowest_right=splits.lowest_right,
            saw_missing=splits.saw_missing,
            missing_left=splits.missing_left,
            n_branches=np.full(len(split_places), 2),
        )

        split_of_level = range_numbers(splits.n_listed)
        self._levels.append(
            number=split_numbers[split_of_level],
            key=subtrees.levels,
            child=(first_children + splits.missing_left)[split_of_level],
        )

    def graft(self, other: "TreeBuilder") -> _ByNumber:
        """Take over the logs of a builder that has grown on from some of this one's nodes.

        Returns the function that gives the other's nodes their numbers here.
        """
        n_shared = other._n_initial_nodes
        shift = self.n_nodes - n_shared

        def renumber(numbers: np.ndarray) -> np.ndarray:
            return np.where(numbers >= n_shared, numbers + shift, numbers)

        self._take_numbers(other.n_nodes - n_shared)
        self._nodes.absorb(other._nodes, renumber)
        self._splits.absorb(other._splits, renumber)
        self._levels.absorb(other._levels, renumber)
        return renumber

    def _take_numbers(self, count: int) -> None:
        self.n_nodes += count
        check_node_count(self.n_nodes)

    def trees(
        self, keeps_split: _ByNumber | None, adjust_thresholds: ThresholdAdjuster | None
    ) -> list[Tree]:
        """Return a tree for each root. This empties the logs.

        The trees have all splits, or those whose nodes' numbers `keeps_split` approves.
        """
        n_roots = self._n_initial_nodes
        split_numbers = self._splits.pop("number")
        n_branches = self._splits.pop("n_branches")
        layout = _depth_first_layout(n_roots, split_numbers, self._splits.pop("depth"), n_branches)
        split_places = layout.places[split_numbers]
        all_trees = self._end_to_end(layout, split_places, n_branches, adjust_thresholds)

        root_places = layout.places[:n_roots]
        trees = [all_trees] if n_roots == 1 else [all_trees.subtree(root) for root in root_places]
        if keeps_split is None:
            return trees
        is_dropped = layout.arrange(~keeps_split(split_numbers), split_places, np.bool_)
        return [
            tree.collapsed(is_dropped[root : root + tree.node_count])
            for tree, root in zip(trees, root_places, strict=True)
        ]

    def _end_to_end(
        self,
        layout: _Layout,
        split_places: np.ndarray,
        n_branches: np.ndarray,
        adjust_thresholds: ThresholdAdjuster | None,
    ) -> Tree:
        """Return one `Tree` that holds the nodes of all trees, tree after tree."""
        places = layout.places
        arrange = layout.arrange
        first_children = self._n_initial_nodes + offsets(n_branches)
        last_children = first_children + n_branches - 1

        columns = self._splits.pop("column")
        is_numeric = self._n_levels[columns] == 0
        threshold, residual, margin = self._thresholds(columns, is_numeric, adjust_thresholds)
        numeric_places = split_places[is_numeric]

        logged_numbers = self._nodes.pop("number")
        logged_places = places[logged_numbers]
        level_places = places[self._levels.pop("number")]
        levels_by_place = np.argsort(level_places, kind="stable")

        return Tree(
            n_features=len(self._kinds),
            missing=self._missing,
            children_left=arrange(places[first_children], split_places, np.int64, LEAF),
            children_right=arrange(places[last_children], split_places, np.int64, LEAF),
            subtree_end=arrange(places + layout.subtree_sizes, places, np.int64),
            feature=arrange(columns, split_places, np.int64, UNDEFINED),
            threshold=arrange(threshold, numeric_places, np.float64, UNDEFINED),
            threshold_residual=arrange(residual, numeric_places, np.float64),
            margin=arrange(margin, numeric_places, np.float64),
            missing_go_to_left=arrange(self._splits.pop("missing_left"), split_places, np.uint8),
            saw_missing=arrange(self._splits.pop("saw_missing"), split_places, np.bool_),
            decrease=arrange(self._splits.pop("decrease"), split_places, np.float64),
            n_listed=np.bincount(level_places, minlength=len(places)),
            n_node_samples=arrange(self._nodes.pop("size"), logged_places, np.int64),
            weighted_n_node_samples=arrange(self._nodes.pop("weight"), logged_places, np.float64),
            impurity=arrange(self._nodes.pop("impurity"), logged_places, np.float64),
            value=self._nodes.pop("value")[_value_sources(layout, logged_numbers)],
            levels=self._levels.pop("key")[levels_by_place],
            level_children=places[self._levels.pop("child")[levels_by_place]],
        )

    def _thresholds(
        self, columns: np.ndarray, is_numeric: np.ndarray, adjust: ThresholdAdjuster | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the threshold, residual and margin of each numeric split, as `midpoints` does."""
        columns = columns[is_numeric]
        kinds = self._kinds[columns]
        highest_left = self._splits.pop("highest_left")[is_numeric]
        lowest_right = self._splits.pop("lowest_right")[is_numeric]
        if adjust:
            has_values_right = ~is_missing(lowest_right, kinds)
            highest_left, adjusted_right = adjust(columns, highest_left, lowest_right)
            lowest_right = np.where(has_values_right, adjusted_right, lowest_right)
        return split_thresholds(highest_left, lowest_right, kinds)


def _depth_first_layout(
    n_roots: int, split_numbers: np.ndarray, split_depths: np.ndarray, n_branches: np.ndarray
) -> _Layout:
    """Lay out the roots and the children of these splits, which are in the order of creation."""

    def per_node(per_split: np.ndarray) -> np.ndarray:
        """Give each node its parent's value, and the roots 0."""
        return np.concatenate([np.zeros(n_roots, np.int64), np.repeat(per_split, n_branches)])

    parents = per_node(split_numbers)
    first_siblings = per_node(n_roots + offsets(n_branches))  # The roots count as siblings.
    depths_below_roots = by_depth(per_node(split_depths + 1))[1:]

    subtree_sizes = np.ones(len(parents), np.int64)
    for nodes in reversed(depths_below_roots):
        np.add.at(subtree_sizes, parents[nodes], subtree_sizes[nodes])

    # A node comes after its parent, and after the subtrees of its earlier siblings. Siblings have
    # consecutive numbers, so the latter are a difference of running sums.
    running_sizes = offsets(subtree_sizes)
    places = running_sizes - running_sizes[first_siblings]
    for nodes in depths_below_roots:
        places[nodes] += places[parents[nodes]] + 1
    return _Layout(parents, places, subtree_sizes)


def _value_sources(layout: _Layout, logged_numbers: np.ndarray) -> np.ndarray:
    """Return where in the log of nodes each place finds its value.

    An empty branch is not in the log, and has its parent's value.
    """
    n_nodes = len(layout.places)
    sources = np.full(n_nodes, -1)
    sources[logged_numbers] = np.arange(len(logged_numbers))
    if len(logged_numbers) < n_nodes:
        sources = np.where(sources < 0, sources[layout.parents], sources)
    return layout.arrange(sources, layout.places, np.int64)
