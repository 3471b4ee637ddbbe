"""The fitted tree."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from gputree.backends.records import ROUTE
from gputree.tree.thresholds import highest_keys

#: What a leaf holds in place of children, and of a column and threshold, as in scikit-learn.
LEAF, UNDEFINED = -1, -2


@dataclass(eq=False)
class Tree:
    """One array element per node, in depth-first order. Shared names mean as in scikit-learn."""

    n_features: int
    max_depth: int
    children_left: np.ndarray
    children_right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray  #: infinite where the split asks only whether the value is missing
    threshold_residual: np.ndarray  #: see `thresholds`
    margin: np.ndarray  #: no training value of the node lies closer to the threshold
    missing_go_to_left: np.ndarray
    saw_missing: np.ndarray  #: whether that side was learned from missing values
    n_node_samples: np.ndarray
    weighted_n_node_samples: np.ndarray
    impurity: np.ndarray
    decrease: np.ndarray  #: the share of the root's impurity that the split removes
    value: np.ndarray  #: [node_count, 1, n_classes] shares, or [node_count, 1, 1] means
    _routes: dict[bytes, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.children_left == LEAF))

    def tobytes(self) -> bytes:
        """Return the whole tree as bytes, for comparing or hashing."""
        return b"".join(np.asarray(getattr(self, f.name)).tobytes() for f in fields(self) if f.init)

    def importances(self) -> np.ndarray:
        """Return each column's share of the fall in impurity."""
        splits = self.children_left != LEAF
        falls = np.zeros(self.n_features)
        np.add.at(falls, self.feature[splits], self.decrease[splits])
        return falls / (falls.sum() or 1.0)

    def routes(self, kinds: np.ndarray) -> np.ndarray:
        """Return the nodes as `predict` reads them for columns of these kinds."""
        routes = self._routes.get(kinds.tobytes())
        if routes is None:
            routes = np.empty(self.node_count, ROUTE)
            leaf, own = self.children_left == LEAF, np.arange(self.node_count)
            left = np.where(leaf, own, self.children_left)
            right = routes["right"] = np.where(leaf, own, self.children_right)
            columns = routes["column"] = np.where(leaf, 0, self.feature)
            routes["key"], any_left = highest_keys(
                self.threshold, self.threshold_residual, kinds[columns]
            )
            routes["left"] = np.where(any_left, left, right)
            routes["missing"] = np.where(self.missing_go_to_left, left, right)
            self._routes = {kinds.tobytes(): routes}
        return routes

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_routes": {}}
