"""`interaction_cst`: the columns on a path from the root must all be in one group.

A group is *live* at a node if it has every column that the node's ancestors split by. The node may
be split by the columns of its live groups. Sets of groups are held as bits.
"""

from functools import lru_cache

import numpy as np

from gputree.backends.ranges import lengthened

Groups = tuple[tuple[int, ...], ...]

_WORD_BITS = 64


@lru_cache(maxsize=1)  # A booster asks for the same again, for each tree.
def column_groups(groups: Groups, n_cols: int) -> np.ndarray:
    """Return [n_cols, n_words] int64, with a bit for each group that has the column."""
    words = np.zeros((n_cols, -(-len(groups) // _WORD_BITS)), np.int64)
    numbers = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    columns = np.array([column for group in groups for column in group], np.int64)
    np.bitwise_or.at(words, (columns, numbers // _WORD_BITS), 1 << numbers % _WORD_BITS)
    return words


class Interactions:
    """Keeps the groups that are live below each split of one grower."""

    def __init__(self, groups: Groups, n_cols: int) -> None:
        self._column_groups = column_groups(groups, n_cols)
        self._live_below = np.empty((1, self._column_groups.shape[1]), np.int64)  # By number.

    def _live_groups(self, nodes: np.ndarray) -> np.ndarray:
        is_root = nodes["depth"] == 0
        inherited = self._live_below[np.where(is_root, 0, nodes["parent"])]
        return np.where(is_root[:, None], -1, inherited)

    def allowed_columns(self, nodes: np.ndarray) -> np.ndarray:
        """Return a mask [n_nodes, n_cols] of the columns that NODE records may be split by."""
        allowed = np.zeros((len(nodes), len(self._column_groups)), bool)
        for live, of_columns in zip(self._live_groups(nodes).T, self._column_groups.T, strict=True):
            allowed |= (live[:, None] & of_columns) != 0
        return allowed

    def add_splits(self, nodes: np.ndarray, columns: np.ndarray) -> None:
        """Note that NODE records are split by these columns."""
        n_numbers = nodes["number"].max() + 1
        if n_numbers > len(self._live_below):
            self._live_below = lengthened(self._live_below, 2 * n_numbers)
        self._live_below[nodes["number"]] = self._live_groups(nodes) & self._column_groups[columns]
