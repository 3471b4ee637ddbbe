"""The ceilings rule bins out. If they stopped, every tree would still be right, but slow."""

import sys

import numpy as np
import pytest

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.backends.bound_and_refine import refine
from gputree.grow.binary_splitter import BinarySplitter
from tests.conftest import backend_class

N_ROWS = 20_000
N_COLS = 8
DEPTH = 3


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        pytest.param(DecisionTreeClassifier(), 2, id="gini", marks=pytest.mark.every_backend),
        pytest.param(DecisionTreeClassifier(), 4, id="gini-4"),
        pytest.param(DecisionTreeClassifier(criterion="entropy"), 2, id="entropy"),
        pytest.param(DecisionTreeClassifier(criterion="entropy"), 4, id="entropy-4"),
        pytest.param(DecisionTreeRegressor(), 0, id="squared", marks=pytest.mark.every_backend),
        pytest.param(DecisionTreeRegressor(criterion="poisson"), 0, id="poisson"),
    ],
)
def test_few_entries_are_sorted_where_the_columns_carry_a_signal(
    device, monkeypatch, model, n_classes
):
    random = np.random.default_rng(0)
    X = random.normal(size=(N_ROWS, N_COLS)).astype(np.float32)
    y = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + 0.5 * random.normal(size=N_ROWS)
    y -= y.min()
    if n_classes:
        y = y.argsort().argsort() * n_classes // N_ROWS

    candidate_entries = []

    def counting_refine(bins, edge_cuts, candidate_sizes, *rest):
        candidate_entries.append(candidate_sizes.sum())
        return refine(bins, edge_cuts, candidate_sizes, *rest)

    def counting_marks(*arguments):
        marks, sizes = mark_candidates(*arguments)
        candidate_entries.append(sizes.get().sum())
        return marks, sizes

    backend_class(device)  # Imports the back end.
    if device == "cuda":
        module = sys.modules["gputree.backends.cuda.refine"]
        mark_candidates = module.mark_candidates
        monkeypatch.setattr(module, "mark_candidates", counting_marks)
    else:
        stages = sys.modules[f"gputree.backends.{device}.stages"]
        monkeypatch.setattr(stages, "refine", counting_refine)
        # Numba's subtrees call the same kernels, but count nothing for Python.
        monkeypatch.setattr(BinarySplitter, "subtree_grower", lambda self, rules: None)
    model.set_params(max_depth=DEPTH, device=device).fit(X, y)

    assert len(candidate_entries) == DEPTH
    assert 0 < sum(candidate_entries) < 0.05 * N_ROWS * N_COLS * DEPTH
