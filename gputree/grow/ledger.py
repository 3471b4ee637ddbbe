"""Records nodes and splits in the order that batches make them, and sorts them into a Tree."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from gputree.backends.keys import is_missing
from gputree.tree.model import LEAF, UNDEFINED, Tree
from gputree.tree.thresholds import midpoints


class _Columns:
    """Named arrays that grow together."""

    def __init__(self) -> None:
        self._parts: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self._parts[name].append(np.ascontiguousarray(array))

    def pop(self, name: str) -> np.ndarray:
        return np.concatenate(self._parts.pop(name, [np.empty(0, np.int64)]))


class Ledger:
    def __init__(self, kinds: np.ndarray) -> None:
        self._kinds = kinds
        self._nodes, self._splits = _Columns(), _Columns()
        self.n_nodes = 0

    def add_nodes(self, nodes: np.ndarray, **statistics: np.ndarray) -> None:
        """Number new nodes, and record their `place`, `weight`, `impurity` and `value`."""
        nodes["number"] = self.n_nodes + np.arange(len(nodes))
        self.n_nodes += len(nodes)
        self._nodes.add(depth=nodes["depth"], size=nodes["size"], **statistics)

    def add_splits(
        self, nodes: np.ndarray, cuts: np.ndarray, sides: np.ndarray, decrease: np.ndarray
    ) -> None:
        """Record splits whose children are the next nodes to be added."""
        saw_missing = sides["n_missing"] > 0
        self._splits.add(
            number=nodes["number"],
            left=self.n_nodes + 2 * np.arange(len(nodes)),
            column=cuts["column"],
            low=sides["low"],
            high=sides["high"],
            saw_missing=saw_missing,
            missing_left=np.where(
                saw_missing, cuts["missing_left"] > 0, sides["n_left"] > sides["n_right"]
            ),
            decrease=decrease,
        )

    def tree(self, keep: Callable[[np.ndarray], np.ndarray] | None) -> Tree:
        """Return the tree of all splits, or of those whose nodes' numbers `keep` approves."""
        nodes, splits = self._nodes, self._splits
        numbers = splits.pop("number")
        kept = slice(None) if keep is None else keep(numbers)
        numbers, left = numbers[kept], splits.pop("left")[kept]
        order, depth = np.concatenate([[0], left, left + 1]), nodes.pop("depth")
        # Entries are grouped from left to right, so their places give the depth-first order.
        order = order[np.argsort(nodes.pop("place")[order] << 32 | depth[order])]
        index = np.empty(self.n_nodes, np.int64)
        index[order] = np.arange(len(order))

        def by_node(values: np.ndarray, at_leaves: float, dtype: type) -> np.ndarray:
            spread: np.ndarray = np.full(len(order), at_leaves, dtype)
            spread[index[numbers]] = values
            return spread

        column, low, high = (splits.pop(name)[kept] for name in ("column", "low", "high"))
        threshold, residual, margin = midpoints(low, high, self._kinds[column])
        only_missing = is_missing(high, self._kinds[column])
        return Tree(
            n_features=len(self._kinds),
            max_depth=int(depth[order].max()),
            children_left=by_node(index[left], LEAF, np.int64),
            children_right=by_node(index[left + 1], LEAF, np.int64),
            feature=by_node(column, UNDEFINED, np.int64),
            threshold=by_node(np.where(only_missing, np.inf, threshold), UNDEFINED, np.float64),
            threshold_residual=by_node(residual, 0, np.float64),
            margin=by_node(np.where(only_missing, 0.0, margin), 0, np.float64),
            missing_go_to_left=by_node(splits.pop("missing_left")[kept], 0, np.uint8),
            saw_missing=by_node(splits.pop("saw_missing")[kept], 0, np.bool_),
            n_node_samples=nodes.pop("size")[order],
            weighted_n_node_samples=nodes.pop("weight")[order],
            impurity=nodes.pop("impurity")[order],
            decrease=by_node(splits.pop("decrease")[kept], 0, np.float64),
            value=nodes.pop("value")[order][:, None, :],
        )
