"""Paths of the kernels that only unusual inputs take."""

import numpy as np
import pytest
from sklearn.base import clone

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from gputree.backends.criterion import Objective
from gputree.backends.numpy.criteria.gini import GINI
from gputree.backends.records import NO_COLUMN, NO_SLOT
from tests.backends.scenes import GAPPY, SMOOTH, TIED, scene_on
from tests.conftest import REAL_CARD, emulated

COMMON_VALUE = 350
MODELS = [
    C45Classifier(max_depth=3),
    DecisionTreeClassifier(max_depth=3, categorical_features=[0, 2]),
    DecisionTreeRegressor(max_depth=3, categorical_features=[0, 2]),
]


def table_with_a_common_value(random):
    X = random.integers(0, 700, (400, 3))
    X[random.random(X.shape) < 0.4] = COMMON_VALUE
    X[:, 2] //= 4
    y = (X[:, 0] // 100 + (X[:, 1] == COMMON_VALUE) + random.integers(0, 2, 400)) % 3
    # One node has so few rows that it sorts even its categories, and most share one level.
    X[:75, 1] = -1
    X[:66, 0] = COMMON_VALUE
    y[:75] += 10
    return X, y


@pytest.mark.parametrize("piece_size", [3, 70])
@pytest.mark.parametrize(
    "seed", [2, 5, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (0, 1, 3, 4))]
)
def test_blocks_share_a_long_scan_and_warps_a_common_value(monkeypatch, seed, piece_size):
    """The seeds go through each model, without and with weights."""
    monkeypatch.setattr("gputree.backends.cuda.scan_levels.MIN_PIECE_SIZE", piece_size)
    emulated.seed = seed
    random = np.random.default_rng(seed)
    X, y = table_with_a_common_value(random)
    weights = random.random(len(y)) if seed % 2 else None
    model = clone(MODELS[seed // 2])

    expected = model.set_params(device="numpy").fit(X, y, weights).tree_
    emulated.launched.clear()
    assert model.set_params(device="cuda").fit(X, y, weights).tree_.tobytes() == expected.tobytes()
    assert REAL_CARD or {"sum_pieces", "tally_sorted"} <= set(emulated.launched)


def test_padding_in_a_list_of_columns_touches_no_histogram():
    columns = np.array([[SMOOTH, TIED], [GAPPY, NO_COLUMN], [NO_COLUMN, NO_COLUMN]])
    with scene_on("cuda", Objective(GINI, 2, weighted=False, min_rows=1)) as scene:
        scene.count_histograms()
        expected = scene.stages.read_histograms()
        scene.stages.histogram(scene.nodes, np.full(len(columns), NO_SLOT), columns)
        np.testing.assert_array_equal(scene.stages.read_histograms(), expected)
