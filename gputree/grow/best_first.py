"""`max_leaf_nodes`: the splits that best-first growth would make, found in batches.

Best-first growth reaches a split only after the weakest split on its path. So it makes splits in
the order of that weakest one, and those that share it in the same order again, counted from just
below it. More splits can only push one later, so a split that has fallen out stays out.
"""

import heapq
from collections.abc import Callable

import numpy as np

from gputree.backends.constants import GAIN_BITS
from gputree.tree.tree import Tree

#: A split that competes for a place in its tree.
_CONTENDER = np.dtype(
    [
        # As in its NODE.
        ("number", "i8"),
        ("parent", "i8"),
        ("depth", "i8"),
        ("tree", "i8"),
        ("gain", "f8"),  # By `_rounded`.
        ("position", "i8"),  # The number of entries on its node's left, which breaks ties.
    ]
)


class BestFirst:
    """The splits of binary trees that are still among the first `max_leaves - 1` of their tree.

    A shallow copy is independent of its original, since the splits are never changed in place.
    """

    def __init__(self, max_leaves: int) -> None:
        self._max_splits = max_leaves - 1
        self._kept = np.empty(0, _CONTENDER)

    def keeps(self, numbers: np.ndarray) -> np.ndarray:
        """Return which of the nodes with these numbers have a split that is still kept."""
        return np.isin(numbers, self._kept["number"])

    def reaches(self, nodes: np.ndarray) -> np.ndarray:
        """Return which NODE records are still in the tree."""
        return (nodes["depth"] == 0) | self.keeps(nodes["parent"])

    def offer(self, nodes: np.ndarray, positions: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Weigh the splits of nodes that are still in the tree, and return which are kept."""
        splits = np.empty(len(nodes), _CONTENDER)
        for name in ("number", "parent", "depth", "tree"):
            splits[name] = nodes[name]
        splits["gain"] = _rounded(gains)
        splits["position"] = positions
        self.admit([splits])
        return self.keeps(nodes["number"])

    def added_since(
        self, original: "BestFirst", renumber: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Return the splits gained since this was copied from `original`, for `admit`."""
        splits = self._kept[~original.keeps(self._kept["number"])]
        splits["number"] = renumber(splits["number"])
        splits["parent"] = renumber(splits["parent"])
        return splits

    def admit(self, parts: list[np.ndarray]) -> None:
        """Weigh more splits, whose parents are kept or among them."""
        splits = np.concatenate([self._kept, *parts])
        is_kept = np.ones(len(splits), bool)
        for tree in np.flatnonzero(np.bincount(splits["tree"]) > self._max_splits):
            in_tree = splits["tree"] == tree
            is_kept[in_tree] = _first_made(splits[in_tree], self._max_splits)
        self._kept = splits[is_kept]


def _rounded(gains: np.ndarray) -> np.ndarray:
    """Return the gains to GAIN_BITS, all multiplied by one factor, for comparing alone."""
    mantissa, exponent = np.frexp(gains)
    return np.ldexp(np.rint(mantissa * 2**GAIN_BITS), exponent)


def _first_made(splits: np.ndarray, count: int) -> np.ndarray:
    """Return which `count` splits of one tree are made first. Of equal gains, the leftmost is."""
    strongest_first = np.lexsort((splits["depth"], splits["position"], -splits["gain"]))
    ranks = np.argsort(strongest_first)
    by_number = np.argsort(splits["number"])
    parents = by_number[splits["number"].searchsorted(splits["parent"], sorter=by_number)]

    made = np.zeros(len(splits), bool)
    undecided = np.ones(len(splits), bool)
    while count:
        weakest = _weakest_on_path(np.where(made, -1, ranks), parents)
        # The last split to fit waits for the split of this rank. All that wait for less are made,
        # and so is that one. Those below it are ordered by the next round.
        limit = np.partition(weakest[undecided], count - 1)[count - 1]
        made_now = undecided & ((weakest < limit) | (ranks == limit))
        made |= made_now
        undecided &= ~made_now & (weakest == limit)
        count -= int(made_now.sum())
    return made


def _weakest_on_path(ranks: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Return the highest rank from each split up to the root, which is its own parent.

    Each round looks twice as far up as the one before.
    """
    ancestors = parents
    while True:
        ranks = np.maximum(ranks, ranks[ancestors])
        further_ancestors = ancestors[ancestors]
        if (further_ancestors == ancestors).all():
            return ranks
        ancestors = further_ancestors


def limit_multiway_leaves(tree: Tree, max_leaves: int) -> Tree:
    """Replay best-first growth of a multiway tree, skipping a split whose branches do not fit.

    Skipping lets a later split in, so unlike a binary tree's this cannot be settled while growing.
    """
    gains = _rounded(tree.decrease)
    made = np.zeros(tree.node_count, bool)
    n_leaves = 1
    heap = [(0.0, 0)] if tree.node_count > 1 else []
    while heap and n_leaves < max_leaves:
        _, node = heapq.heappop(heap)
        children = tree.children(node)
        n_new_leaves = len(children) - 1
        if n_leaves + n_new_leaves <= max_leaves:
            made[node] = True
            n_leaves += n_new_leaves
            for child in children[tree.is_split[children]].tolist():
                heapq.heappush(heap, (-gains[child], child))
    return tree.collapsed(~made)
