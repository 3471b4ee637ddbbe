"""Trees of real tables keep the bytes that release 0.1.0 gave them, on every back end.

The oracles allow for rounding, and the back ends could all change together. These digests cannot.
"""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    ID3Classifier,
    RandomForestClassifier,
)
from tests.real import FOLDER, load

#: For each case: the table, the model, and whether rows have weights.
CASES = {
    "gini": ("credit-g", DecisionTreeClassifier(), False),
    "gini-weighted": ("soybean", DecisionTreeClassifier(), True),
    "entropy": ("segment", DecisionTreeClassifier(criterion="entropy"), False),
    "entropy-weighted": ("labor", DecisionTreeClassifier(criterion="entropy"), True),
    "squared-error": ("abalone", DecisionTreeRegressor(min_samples_leaf=3), False),
    "squared-error-weighted": ("abalone", DecisionTreeRegressor(max_depth=8), True),
    "binned": ("vehicle", DecisionTreeClassifier(max_bins=16), False),
    "best-first": ("vehicle", DecisionTreeClassifier(max_leaf_nodes=20), False),
    "cross-validated": ("credit-g", DecisionTreeClassifier(pruning="cost_complexity"), False),
    "poisson": ("abalone", DecisionTreeRegressor(criterion="poisson", max_depth=5), False),
    "absolute": ("abalone", DecisionTreeRegressor(criterion="absolute_error", max_depth=4), False),
    "id3": ("vote", ID3Classifier(), False),
    "c45-numbers": ("glass", C45Classifier(), False),
    "c45-gaps": ("soybean", C45Classifier(), False),
    "random-forest": ("credit-g", RandomForestClassifier(3, random_state=0), False),
    "extra-trees": ("abalone", ExtraTreesRegressor(3, max_depth=8, random_state=0), False),
}
ON_EVERY_BACK_END = {"gini"}
#: Release 0.1.0 summed these impurities in another way, so they agree with its only as float32s.
WITH_ROUNDED_IMPURITIES = {"poisson"}


def digest(case, device):
    table, model, weighted = CASES[case]
    X, y = load(table)
    weights = (1 + np.arange(len(y)) % 7) / 3 if weighted else None
    model = clone(model).set_params(device=device).fit(X, y, weights)
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    if case in WITH_ROUNDED_IMPURITIES:
        trees = [
            replace(tree, impurity=tree.impurity.astype("f4"), decrease=tree.decrease.astype("f4"))
            for tree in trees
        ]
    return hashlib.sha256(b"".join(tree.tobytes() for tree in trees)).hexdigest()


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, marks=pytest.mark.every_backend if case in ON_EVERY_BACK_END else ())
        for case in CASES
    ],
)
def test_a_tree_keeps_its_released_bytes(device, case):
    released = json.loads((FOLDER / "released_trees.json").read_text(encoding="utf-8"))
    assert digest(case, device) == released[case]
