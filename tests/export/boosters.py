"""Boosters put together from single trees, with the answers that every export must give.

Those come from the single trees' own leaves and SciPy's links, and owe nothing to a booster's
`predict`.
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from gputree import DecisionTreeRegressor
from gputree.export.fitted import Boosting, Fitted, PackedTrees
from gputree.tree.packed import PackedTree
from tests.export.deployed import mixed_frame

_CLASSES = {
    "identity": None,
    "log": None,
    "logit": [np.array(["no", "yes"])],
    "half_logit": [np.array([3, 7])],
    "softmax": [np.array(["a", "b", "c", "it's"])],
}
LINKS = list(_CLASSES)
CLASS_LINKS = [link for link in LINKS if _CLASSES[link]]


class Booster(NamedTuple):
    fitted: Fitted
    X: pd.DataFrame
    scores: np.ndarray  #: raw, of shape (n_rows, n_scores)

    @property
    def classes(self):
        return self.fitted.classes[0]

    @property
    def values(self):
        """A regressor's predictions, or each class's probabilities."""
        link = self.fitted.boosting.link
        score = self.scores[:, 0]
        if link == "identity":
            return score
        if link == "log":
            return np.exp(score)
        if link == "softmax":
            return softmax(self.scores, axis=1)
        log_odds = score if link == "logit" else 2 * score
        return np.column_stack([expit(-log_odds), expit(log_odds)])

    @property
    def labels(self):
        if self.scores.shape[1] == 1:
            return self.classes[(self.scores[:, 0] > 0).astype(int)].tolist()
        return self.classes[self.scores.argmax(axis=1)].tolist()


@cache
def _single_trees(max_depth):
    """Return a few fitted trees, rows with gaps and unseen levels, and each tree's leaves."""
    X = mixed_frame(0, 120).rename(columns={"double": "x"})
    new_rows = mixed_frame(1, 60, unseen=True).rename(columns={"double": "x"})
    rows = pd.concat([X[:40], new_rows], ignore_index=True)
    targets = np.random.default_rng(0).normal(size=(7, len(X)))
    tree = DecisionTreeRegressor(device="numpy", max_depth=max_depth, regularize_categories=False)
    fits = []
    leaves = []
    for y in targets:
        fits.append(tree.fit(X, y)._fitted())
        leaves.append(tree.apply(rows))
    return fits, rows, leaves


@cache
def assemble_booster(link, n_rounds=5, scale=0.5, max_depth=3):
    """Return a booster whose nodes hold random values of about the size `scale`."""
    fits, X, leaves = _single_trees(max_depth)
    random = np.random.default_rng(n_rounds)
    classes = _CLASSES[link]
    n_scores = len(classes[0]) if link == "softmax" else 1
    baseline = scale * random.normal(size=n_scores)
    scores = np.tile(baseline, (len(X), 1))
    packed = []
    for index in range(n_rounds * n_scores):
        tree = fits[index % len(fits)].tree
        tree = replace(tree, value=scale * random.normal(size=tree.value.shape))
        scores[:, index % n_scores] += tree.value[leaves[index % len(fits)], 0, 0]
        packed.append(PackedTree.of(tree))
    boosting = Boosting(baseline, link, random.random(n_rounds + 1), np.empty(0))
    fitted = replace(fits[0], trees=PackedTrees(packed, 1), classes=classes, boosting=boosting)
    return Booster(fitted, X, scores)
