"""`to_onnx` gives `predict`'s answers in ONNX Runtime."""

import sys

import numpy as np
import pandas as pd
import pytest

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestClassifier,
)
from tests import real
from tests.export.boosters import CLASS_LINKS, LINKS, assemble_booster
from tests.export.dependencies import needed
from tests.export.deployed import KINDS, chain, mixed_model, near_thresholds, run_onnx
from tests.problems import random_frame, random_problem
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore:column .* ID")


def assert_same_answers(model, X, **options):
    outputs = run_onnx(model.to_onnx(**options), X, options.get("missing_text", ""))
    if isinstance(model, DecisionTreeRegressor):
        np.testing.assert_array_equal(outputs["prediction"], model.predict(X), strict=True)
        return
    assert outputs["label"].tolist() == model.predict(X).tolist()
    # The graph sums the parts of C4.5's divided rows in another order.
    tolerance = 1e-13 if isinstance(model, C45Classifier) else 0
    expected = model.predict_proba(X)
    np.testing.assert_allclose(outputs["probabilities"], expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("seed", seeds(range(12), quick=range(6)))
def test_values_at_and_beside_thresholds_and_nan_go_the_same_way(seed):
    problem = random_problem(seed, 80)
    model = problem.fit(device="numpy")
    assert_same_answers(model, near_thresholds(model, problem.X))
    for dtype in ("float32", "float64"):
        assert_same_answers(model, near_thresholds(model, problem.X.astype(dtype)), dtype=dtype)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2))
def test_every_type_of_column_is_read_with_gaps_and_unseen_levels(kind, seed):
    model, X = mixed_model(kind, seed)
    assert_same_answers(model, X)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", seeds(range(4), quick=range(2)))
def test_new_rows_of_random_frames_get_the_same_answers(kind, seed):
    X, y, weights = random_frame(seed, 150, 3)
    training_weights = None if weights is None else weights[:100]
    model = kind(device="numpy").fit(X[:100], y[:100], training_weights)
    assert_same_answers(model, X)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("categories", [[], [1]])
def test_extreme_numbers_are_exact_in_a_matrix_with_an_unused_column(kind, categories):
    values = [-np.inf, -1.7e308, -0.0, 5e-324, 1e-9, 0.3, 0.1 + 0.2, 1.7e308, np.inf, np.nan]
    X = np.column_stack([np.ones(30), np.tile(values, 3)])
    options = {} if kind is ID3Classifier else {"categorical_features": categories}
    model = kind(device="numpy", pruning=None, **options).fit(X, np.arange(30) % 10)
    new_rows = [[1, 0.0], [1, 7], [np.nan, -1]]
    assert_same_answers(model, np.concatenate([X, new_rows]))


def operators(proto):
    return {node.op_type for node in proto.graph.node}


def many_levels(n_levels, seed):
    """Return rows of many levels and of few, and the same with gaps and unseen levels."""
    random = np.random.default_rng(seed)
    ids = random.permutation(2 * n_levels) % n_levels
    X = pd.DataFrame(
        {"id": [f"id{key}" for key in ids], "kind": random.choice(list("abcd"), len(ids))}
    )
    y = random.integers(2, size=n_levels)[ids] ^ (random.random(len(ids)) < 0.1)
    odd_rows = X[:40].mask(random.random((40, 2)) < 0.4).replace(X["id"][:10].tolist(), "unseen")
    return X.mask(random.random(X.shape) < 0.02 * seed), y, pd.concat([X, odd_rows])


@pytest.mark.parametrize("n_levels", [60, 3000])
@pytest.mark.parametrize("seed", seeds(range(4), quick=range(2)))
def test_the_tree_operator_routes_every_one_of_thousands_of_levels(n_levels, seed):
    X, y, new_rows = many_levels(n_levels, seed)
    forest = RandomForestClassifier(3, max_depth=4, regularize_categories=False, random_state=seed)
    for model in (forest, ID3Classifier()):
        model.set_params(device="numpy").fit(X, y)
        assert "Loop" not in operators(model.to_onnx())
        assert_same_answers(model, new_rows)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ID3Classifier])
def test_a_loop_serves_a_model_whose_levels_are_too_many_for_the_operator(monkeypatch, kind):
    model, X = mixed_model(kind, 0)
    needed("onnx")
    monkeypatch.setattr("gputree.export.onnx.routing.MAX_NODES_PER_LEVEL", 2**31)
    assert "Loop" in operators(model.to_onnx())
    assert_same_answers(model, X)


def run_booster(booster):
    needed("onnx")
    from gputree.export.onnx.model import to_onnx

    return run_onnx(to_onnx(booster.fitted, None, ""), booster.X)


@pytest.mark.parametrize("link", LINKS)
def test_a_booster_gives_its_answers_in_float64(link):
    booster = assemble_booster(link, n_rounds=30)
    outputs = run_booster(booster)
    if link in CLASS_LINKS:
        assert outputs["label"].tolist() == booster.labels
        np.testing.assert_allclose(outputs["probabilities"], booster.values, 2e-15, strict=True)
    else:
        tolerance = 0 if link == "identity" else 1e-15
        np.testing.assert_allclose(outputs["prediction"], booster.values, tolerance, strict=True)


@pytest.mark.parametrize("link", CLASS_LINKS)
@pytest.mark.parametrize("scale", [0, 1e-300, 200, 1e100])
def test_a_boosters_tied_and_extreme_scores_give_the_same_answers(link, scale):
    booster = assemble_booster(link, 3, scale)
    outputs = run_booster(booster)
    assert outputs["label"].tolist() == booster.labels
    np.testing.assert_allclose(outputs["probabilities"], booster.values, 2e-15, atol=1e-300)


@pytest.mark.parametrize("name", ["labor", "vote", "iris"])
def test_c45_mixes_the_same_answers_on_real_tables_with_gaps(name):
    X, y = real.load(name)
    model = C45Classifier(device="numpy").fit(X, y)
    gaps = np.random.default_rng(0).random(X.shape) < 0.2
    assert_same_answers(model, pd.concat([X, X.mask(gaps)]))


@pytest.mark.slow
def test_a_tree_2999_deep_gives_the_same_answers():
    model, X = chain()
    assert_same_answers(model, X)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("value", [1.0, "a"])
def test_a_lone_leaf_answers_every_row(kind, value):
    X = pd.DataFrame({"x": [value] * 3})
    assert_same_answers(kind(device="numpy").fit(X, [3, 3, 4]), X)


@pytest.mark.parametrize("labels", [[False, True], [-1.0, 2.0], [2**62, 2**62 + 1]])
def test_classes_keep_their_type(labels):
    X = np.array([[0.0], [1.0]])
    model = DecisionTreeClassifier(device="numpy").fit(X, labels)
    np.testing.assert_array_equal(run_onnx(model.to_onnx(), X)["label"], labels, strict=True)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ID3Classifier])
def test_empty_text_as_a_level_needs_another_mark_for_missing(kind):
    X = pd.DataFrame({"x": ["", "a", None]})
    model = kind(device="numpy").fit(X, [0, 1, 2])
    with pytest.raises(ValueError, match="Pass another missing_text"):
        model.to_onnx()
    assert_same_answers(model, X, missing_text="?")


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ID3Classifier])
@pytest.mark.parametrize("dtype", ["int64", "M8[ns]", "m8[ns]"])
def test_large_integers_and_nanoseconds_are_exact_or_refused(kind, dtype):
    start = 1_024_000 * 10**12  # Here float64s are 128 apart.
    y = [0, 1, 0, 1]
    coarse = pd.DataFrame({"x": (start + 128_000 * np.arange(4)).astype(dtype)})
    assert_same_answers(kind(device="numpy").fit(coarse, y), coarse)

    fine = pd.DataFrame({"x": (start + np.arange(4)).astype(dtype)})
    model = kind(device="numpy").fit(fine, y)
    with pytest.raises(ValueError, match=r"column 'x' as float64 .* cannot tell apart"):
        model.to_onnx()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "int8"}, "dtype must be"),
        ({"missing_text": None}, "missing_text must be"),
        ({"feature_names": ["", "b"]}, "cannot call its inputs"),
        ({"feature_names": ["b", "b"]}, "cannot call its inputs"),
        ({"feature_names": ["label", "b"]}, "'label' is the name of an output"),
    ],
)
def test_bad_arguments_are_named(options, message):
    model = DecisionTreeClassifier(device="numpy").fit([["a", 0], ["b", 1]], [0, 1])
    with pytest.raises(ValueError, match=message):
        model.to_onnx(**options)


def test_a_model_beyond_the_size_of_a_protocol_buffer_is_refused(monkeypatch):
    model, _ = mixed_model(DecisionTreeClassifier, 0)
    monkeypatch.setattr("gputree.export.onnx.nodes.MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="limit of 2 GiB"):
        model.to_onnx()


def test_without_onnx_the_error_says_what_to_install(monkeypatch):
    model, _ = mixed_model(DecisionTreeClassifier, 0)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"gputree-trainer\[onnx\]"):
        model.to_onnx()
