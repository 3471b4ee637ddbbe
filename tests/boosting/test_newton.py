"""Newton trees are those of a textbook search that tries every cut, and shares no code."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from gputree import HistGradientBoostingClassifier, HistGradientBoostingRegressor


class Leaf:
    def __init__(self, rows, lowest, highest, used):
        self.rows, self.lowest, self.highest, self.used = rows, lowest, highest, used


def newton_tree(X, descents, hessians, *, max_leaves, min_rows, l2, directions, groups):
    """Return what the tree adds to each row's score."""

    def value(leaf, descent, hessian):
        return np.clip(descent / (hessian + l2), leaf.lowest, leaf.highest)

    def best_cut(leaf):
        total, weight = descents[leaf.rows].sum(), hessians[leaf.rows].sum()
        best = (1e-9,)
        for column in range(X.shape[1]):
            if not any(leaf.used | {column} <= set(group) for group in groups):
                continue
            order = leaf.rows[np.argsort(X[leaf.rows, column])]
            sizes = np.arange(min_rows, len(order) - min_rows + 1)
            sums, weights = (np.cumsum(each[order])[sizes - 1] for each in (descents, hessians))
            left, right = value(leaf, sums, weights), value(leaf, total - sums, weight - weights)
            gains = sums * left + (total - sums) * right - total * value(leaf, total, weight)
            gains[directions[column] * (right - left) < 0] = 0
            if len(gains) and gains.max() > best[0]:
                at = gains.argmax()
                best = gains[at], column, np.split(order, [sizes[at]]), (left[at] + right[at]) / 2
        return best

    leaves = [Leaf(np.arange(len(X)), -np.inf, np.inf, set())]
    while len(leaves) < max_leaves:
        leaf = max(leaves, key=lambda leaf: best_cut(leaf)[0])
        if len(best_cut(leaf)) == 1:
            break
        _, column, sides, middle = best_cut(leaf)
        leaves.remove(leaf)
        for rows, role in zip(sides, (-directions[column], directions[column]), strict=True):
            lowest = middle if role > 0 else leaf.lowest
            leaves.append(
                Leaf(rows, lowest, middle if role < 0 else leaf.highest, leaf.used | {column})
            )
    added = np.empty(len(X))
    for leaf in leaves:
        added[leaf.rows] = value(leaf, descents[leaf.rows].sum(), hessians[leaf.rows].sum())
    return added


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("device", ["numpy", "numba"])
def test_exact_boosting_is_the_textbooks(device, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(1500, 4))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + random.normal(size=1500) > 0.5
    weights = random.uniform(0.5, 3, 1500)
    l2 = 20.0 if seed & 1 else 0.0
    directions = [0, -1, 1, 0] if seed & 2 else [0] * 4
    groups = [[0, 1], [1, 2], [3]] if seed & 4 else [[0, 1, 2, 3]]
    model = HistGradientBoostingClassifier(
        max_iter=3,
        learning_rate=0.7,
        max_leaf_nodes=7,
        max_bins=None,
        l2_regularization=l2,
        monotonic_cst=directions,
        interaction_cst=groups,
        device=device,
    ).fit(X, y, weights)

    scores = np.full(len(y), np.log(weights[y].sum() / weights[~y].sum()))
    options = {"max_leaves": 7, "min_rows": 20, "directions": directions, "groups": groups}
    for found in model.staged_decision_function(X):
        shares = expit(scores)
        hessians = weights * shares * (1 - shares)
        scores += 0.7 * newton_tree(X, weights * (y - shares), hessians, l2=l2, **options)
        np.testing.assert_allclose(found, scores, atol=1e-10)


def test_a_side_needs_hessians_that_add_up_to_a_thousandth():
    X = np.arange(100)[:, None]
    y = (X[:, 0] < 30).astype(float)
    model = HistGradientBoostingRegressor(max_iter=1, max_depth=1, min_samples_leaf=1)
    thresholds = []
    for weight in (1.0, 1e-3 / 39.5, 1e-3 / 60):
        (tree,) = model.fit(X, y, np.full(100, weight))._fit_result.trees
        thresholds.append(tree.threshold[tree.is_split].tolist())
    assert thresholds == [[29.5], [39.5], []]


def test_exact_cuts_find_a_rare_rule_on_which_bins_overshoot():
    X = np.random.default_rng(0).random((20_000, 1))
    y = X[:, 0] > 0.998
    model = HistGradientBoostingClassifier(max_iter=5, max_depth=1, early_stopping=False)
    with pytest.warns(ConvergenceWarning, match="diverged.*raise l2_regularization"):
        assert model.fit(X, y).score(X, y) < 0.999
    assert model.set_params(max_bins=None).fit(X, y).score(X, y) == 1
