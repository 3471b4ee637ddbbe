"""The SHAP values of a tree, a forest or a booster, and the expected values that they start from.

Both have a last axis of *scores*: a booster's raw scores, or else a leaf's values, flattened.
"""

from typing import Any

import numpy as np

from gputree.backends.arrays import namespace
from gputree.backends.protocol import Backend
from gputree.backends.records import Array, Table
from gputree.export.fitted import Fitted
from gputree.tree.shap_forest import shap_forests
from gputree.tree.tree import Tree

#: A row's visit to one node takes as long as predicting from this many values with one tree.
_VALUES_PER_VISIT = 4


def equivalent_trees(fitted: Fitted) -> int:
    """Return the number of trees whose predictions would be as much work, to choose a device by."""
    n_nodes = sum(len(tree.is_split) for tree in fitted.packed_trees or fitted.trees)
    return 1 + _VALUES_PER_VISIT * n_nodes // len(fitted.schema.columns)


def count_scores(fitted: Fitted) -> int:
    if fitted.boosting is not None:
        return fitted.boosting.n_scores
    return fitted.n_outputs * (max(map(len, fitted.classes)) if fitted.classes else 1)


def compute(backend: Backend, table: Table, fitted: Fitted) -> Array:
    """Return the SHAP values as [n_rows, n_cols, n_scores], where the table is."""
    n_scores = count_scores(fitted)
    shape = len(table.values), len(table.kinds), n_scores
    values = namespace(table.values).zeros(shape, np.float64)
    if fitted.boosting is not None:
        for score in range(n_scores):
            for forest in shap_forests(fitted.trees[score::n_scores], table.kinds, slice(None)):
                values[:, :, score : score + 1] += backend.shap(table, forest)
        return values

    # What one of two classes gains the other loses, which halves the work.
    has_two_classes = fitted.classes is not None and fitted.n_outputs == 1 and n_scores == 2
    scores = slice(1, 2) if has_two_classes else slice(None)
    for forest in shap_forests(fitted.trees, table.kinds, scores):
        values[:, :, scores] += backend.shap(table, forest)
    if has_two_classes:
        values[:, :, 0] -= values[:, :, 1]
    values /= float(len(fitted.trees))
    return values


def _mean_of_leaves(tree: Tree) -> np.ndarray:
    """Return the mean of the leaves' values, flattened. A booster's splits may hold others."""
    leaves = ~tree.is_split
    weights = tree.weighted_n_node_samples[leaves]
    values = tree.value[leaves].reshape(len(weights), -1)
    return (values * (weights / weights.sum())[:, None]).sum(axis=0)


def expected_values(fitted: Fitted) -> np.ndarray:
    """Return the scores [n_scores] of a row of which no column is known."""
    means = np.array([_mean_of_leaves(tree) for tree in fitted.trees])
    if fitted.boosting is None:
        return means.mean(axis=0)
    return fitted.boosting.baseline + means.reshape(-1, fitted.boosting.n_scores).sum(axis=0)


def as_published(fitted: Fitted, values: Array) -> Any:
    """Give the axis of scores the form that predictions have: none, one, or a list of arrays."""
    if fitted.classes is None or fitted.boosting is not None:
        if values.shape[-1] > 1:
            return values
        return values[..., 0] if values.ndim > 1 else values.item()
    if fitted.n_outputs == 1:
        return values
    width = values.shape[-1] // fitted.n_outputs
    return [
        values[..., output * width : output * width + len(classes)]
        for output, classes in enumerate(fitted.classes)
    ]
