"""Shapley values from their definition, over all subsets of a small frame's columns."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from gputree.tree.tree import Missing


def _branch(tree, column, node, value):
    """Return the child that a value takes, or None if the split has no way for it."""
    left = tree.children_left[node]
    right = tree.children_right[node]
    if tree.n_listed[node]:
        keys = [*column.levels, *[None] * column.missing_level]
        listed = [keys[key] for key in tree.levels[tree.listed(node)]]
        level = None if pd.isna(value) else value
        if level in listed:
            return tree.level_children[tree.listed(node)][listed.index(level)]
    elif not pd.isna(value):
        return left if value <= tree.threshold[node] else right
    if tree.missing == Missing.ONE_SIDE:
        return left if tree.missing_go_to_left[node] else right
    return None


def expectation(tree, columns, row, known, node=0):
    """Return the tree's mean value, if only the `known` columns of the row are looked at."""
    if not tree.is_split[node]:
        return tree.value[node].ravel()
    feature = tree.feature[node]
    if feature in known:
        child = _branch(tree, columns[feature], node, row[feature])
        if child is not None:
            return expectation(tree, columns, row, known, child)
        if tree.missing == Missing.NOWHERE:
            return tree.value[node].ravel()
    weights = tree.weighted_n_node_samples
    return sum(
        weights[child] / weights[node] * expectation(tree, columns, row, known, child)
        for child in tree.children(node)
    )


def shapley_values(tree, columns, row):
    """Return [n_cols, n_values]: each column's mean gain, over all orders of revealing them."""
    n_cols = len(columns)
    worth = {
        frozenset(known): expectation(tree, columns, row, known)
        for size in range(n_cols + 1)
        for known in combinations(range(n_cols), size)
    }
    values = np.zeros((n_cols, tree.value[0].size))
    for known, before in worth.items():
        for column in set(range(n_cols)) - known:
            chance = 1 / (n_cols * comb(n_cols - 1, len(known)))
            values[column] += chance * (worth[known | {column}] - before)
    return values
