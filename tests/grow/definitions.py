"""Judges a fitted tree node by node, by the losses' definitions and none of the package's code."""

import math
from itertools import combinations

import numpy as np
import pytest

from gputree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)

CLASS_CRITERIA = ("gini", "entropy")


def estimator_for(criterion):
    return DecisionTreeClassifier if criterion in CLASS_CRITERIA else DecisionTreeRegressor


def loss(criterion, y, weights):
    """Return the impurity times the weight, from its definition, averaged over the outputs."""
    if y.ndim == 2:
        return np.mean([loss(criterion, output, weights) for output in y.T])
    if criterion == "absolute_error":
        return min(np.abs(y - median) @ weights for median in np.unique(y))
    total = weights.sum()
    if criterion in CLASS_CRITERIA:
        shares = np.array([weights[y == label].sum() for label in np.unique(y)]) / total
        impurity = 1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares)
        return total * impurity
    mean = y @ weights / total
    if criterion == "poisson":
        ratios = np.where(y > 0, y / (mean or 1), 1)
        return (y * np.log(ratios)) @ weights
    return (y - mean) ** 2 @ weights


def side_value(criterion, y, weights):
    """Return the value that a monotonic column judges: the mean, or the lower median."""
    if criterion != "absolute_error":
        return y @ weights / weights.sum()
    return min(value for value in y if 2 * weights[y <= value].sum() >= weights.sum())


def keeps_direction(model, y, weights, left, direction, bounds, margin):
    """Say whether a cut is in order and within `bounds`, if that may be missed by `margin`."""
    values = [side_value(model.criterion, y[side], weights[side]) for side in (left, ~left)]
    is_within = bounds[0] - margin <= min(values) and max(values) <= bounds[1] + margin
    return not direction or (is_within and direction * (values[1] - values[0]) >= -margin)


def loss_after_split(model, y, weights, left):
    """Return the children's loss, or infinity if the model may not make that split."""
    right = ~left
    if min(left.sum(), right.sum()) < model.min_samples_leaf:
        return math.inf
    if model.criterion == "poisson":
        smaller_sums = np.minimum(y[left].sum(axis=0), y[right].sum(axis=0))
        if np.any((smaller_sums == 0) & (y.sum(axis=0) > 0)):
            return math.inf
    return sum(loss(model.criterion, y[side], weights[side]) for side in (left, right))


def threshold_splits(column):
    """Yield a mask of the left side for each threshold, with missing values right and then left."""
    for value in np.unique(column[~np.isnan(column)]):
        for left in (column <= value, ~(column > value)):
            if not left.all():
                yield left


def subset_splits(column):
    """Yield a mask of the left side for each subset of the levels."""
    levels = list(dict.fromkeys(column))
    for count in range(1, len(levels)):
        for subset in combinations(levels, count):
            yield np.isin(column, subset)


def assert_every_split_is_best(model, decision_path, X, y, weights, splits_of):
    tree = model.tree_
    reaches = decision_path.toarray() > 0
    if weights is None:
        weights = np.ones(len(y))
    directions = model.monotonic_cst or [0] * X.shape[1]
    bounds = {0: (-math.inf, math.inf)}
    for node in range(tree.node_count):
        rows = np.flatnonzero(reaches[:, node] & (weights > 0))
        own = model, y[rows], weights[rows]
        node_loss = loss(model.criterion, y[rows], weights[rows])
        assert tree.impurity[node] * weights[rows].sum() == pytest.approx(node_loss, abs=1e-9)

        losses = [
            loss_after_split(*own, left)
            for column, direction in zip(X[rows].T, directions, strict=True)
            for left in splits_of(column)
            if not direction or keeps_direction(*own, left, direction, bounds[node], -1e-9)
        ]
        best = min(losses, default=math.inf)
        if not tree.is_split[node]:
            assert best == math.inf or node_loss < 1e-12 or tree.depth[node] == model.max_depth
            continue

        left = reaches[rows, node + 1]
        chosen = loss_after_split(*own, left)
        direction = directions[tree.feature[node]]
        assert chosen <= best + 1e-9
        assert chosen < math.inf
        children = [tree.children_left[node], tree.children_right[node]]
        bounds |= dict.fromkeys(children, bounds[node])
        if direction:
            assert keeps_direction(*own, left, direction, bounds[node], 1e-9)
            middle = np.mean([clipped_value(*own, side, bounds[node]) for side in (left, ~left)])
            lower, higher = children[::direction]
            bounds[lower] = bounds[node][0], middle
            bounds[higher] = middle, bounds[node][1]
        for child, side in zip(children, (left, ~left), strict=True):
            if any(directions):
                expected = clipped_value(*own, side, bounds[child])
                assert tree.value[child, 0, -1] == pytest.approx(expected, abs=1e-9)


def clipped_value(model, y, weights, side, bounds):
    """Return what some rows predict as a leaf. A median lies midway between two, if two will do."""
    lower = side_value(model.criterion, y[side], weights[side])
    upper = -side_value(model.criterion, -y[side], weights[side])
    return np.clip(lower / 2 + upper / 2, *bounds)
