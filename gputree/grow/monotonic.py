"""`monotonic_cst`: the range within which each node's value must stay.

A cut of a monotonic column is admissible if its sides' values are in order, and within their node's
range. The split then parts that range midway between them. Of two classes, the value is the
second's share.
"""

import numpy as np


def part_ranges(children: np.ndarray, directions: np.ndarray, values: np.ndarray) -> None:
    """Narrow the ranges that pairs of children have from their parents.

    `directions` [n_pairs] are those of the splits' columns, and `values` the children's.
    """
    within = np.clip(values, children["lowest_value"], children["highest_value"])
    middles = np.repeat(within[::2] / 2 + within[1::2] / 2, 2)
    # 1 for the child that must have the higher value, and -1 for its sibling.
    roles = np.outer(directions, [-1, 1]).ravel()
    children["lowest_value"][roles > 0] = middles[roles > 0]
    children["highest_value"][roles < 0] = middles[roles < 0]


def keep_in_range(nodes: np.ndarray, leaf_values: np.ndarray) -> None:
    """Move `leaf_values` [n_nodes, 1 or 2] into their nodes' ranges."""
    values = leaf_values[:, -1]
    clipped = np.clip(values, nodes["lowest_value"], nodes["highest_value"])
    moved = clipped != values
    leaf_values[moved, 0] = 1 - clipped[moved]
    leaf_values[moved, -1] = clipped[moved]
