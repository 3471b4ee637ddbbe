"""`predict_quantiles` gives Meinshausen's quantiles, whatever becomes of the forest."""

import json
import pickle
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

import gputree
from gputree import ExtraTreesRegressor, RandomForestRegressor
from tests.problems import random_frame
from tests.real import load
from tests.seeds import seeds

QUANTILES = [0.95, 0, 0.05, 0.25, 0.5, 1]
X, Y, _ = random_frame(0, 120, n_classes=0)


def forest(n_estimators=4, forest_class=RandomForestRegressor, **parameters):
    defaults = {"min_samples_leaf": 3, "keep_targets": True, "random_state": 0, "device": "numpy"}
    return forest_class(n_estimators, **defaults | parameters)


def by_definition(model, trainings, rows, weights=None):
    """Return the quantiles in exact arithmetic. `trainings` has each member's X, y and draws."""
    shares = [defaultdict(Fraction) for _ in range(len(rows))]
    for member, (X_train, y, drawn) in zip(model, trainings, strict=True):
        training_leaves = member.apply(X_train)[drawn]
        for row_shares, leaf in zip(shares, member.apply(rows), strict=True):
            mates = drawn[training_leaves == leaf]
            parts = [Fraction(1 if weights is None else weights[mate]) for mate in mates]
            for mate, part in zip(mates, parts, strict=True):
                row_shares[y[mate]] += part / sum(parts) / len(model)
    quantiles = []
    for row_shares in shares:
        targets = sorted(row_shares)
        reached = np.cumsum([row_shares[target] for target in targets])
        quantiles.append([targets[np.argmax(reached >= Fraction(str(q)))] for q in QUANTILES])
    return quantiles


def trainings_of(model, X_train, y):
    return [(X_train, y, drawn) for drawn in model.estimators_samples_]


@pytest.mark.parametrize("seed", seeds(range(8), quick=[0, 1]))
@pytest.mark.parametrize("forest_class", [RandomForestRegressor, ExtraTreesRegressor])
def test_quantiles_are_those_of_the_definition(forest_class, seed):
    X, y, weights = random_frame(seed, 150, n_classes=0)
    y = np.round(y, 1)
    model = forest(5, forest_class).fit(
        X[:120], y[:120], weights if weights is None else weights[:120]
    )
    trainings = trainings_of(model, X, y)
    expected = by_definition(model, trainings, X[110:], None if model.bootstrap else weights)
    assert model.predict_quantiles(X[110:], QUANTILES).tolist() == expected


def test_the_mean_of_all_quantiles_is_the_prediction():
    model = forest().fit(X, Y)
    means = model.predict_quantiles(X[:10], (np.arange(20_000) + 0.5) / 20_000).mean(axis=1)
    np.testing.assert_allclose(means, model.predict(X[:10]), atol=1e-3)


def test_intervals_cover_held_out_rows_of_a_real_table():
    X, y = load("abalone")
    model = forest(20, min_samples_leaf=20, max_features=2).fit(X[::3], y[::3])
    low, high = model.predict_quantiles(X[1::3], [0.05, 0.95]).T
    assert 0.88 < np.mean((low <= y[1::3]) & (y[1::3] <= high)) < 0.96
    assert np.mean(high - low) < 0.8 * np.ptp(np.quantile(y, [0.05, 0.95]))


@pytest.mark.filterwarnings("ignore:Warm-start fitting without increasing")
def test_every_device_keeps_and_predicts_the_same(device):
    expected = forest(2, max_depth=3).fit(X, Y).predict_quantiles(X, QUANTILES)
    # NumPy grows the trees, so that nothing else has to be compiled.
    model = forest(2, max_depth=3, keep_targets=False, warm_start=True).fit(X, Y)
    model.set_params(device=device, keep_targets=True).fit(X, Y)
    assert model.predict_quantiles(X, QUANTILES).tobytes() == expected.tobytes()


@pytest.mark.slow
def test_the_quantiles_of_a_cuda_array_are_on_the_card():
    import cupy as cp

    numbers = np.random.default_rng(0).random((len(Y), 2))
    model = forest(2).fit(numbers, Y)
    on_card = model.predict_quantiles(cp.asarray(numbers), QUANTILES)
    assert (on_card.get() == model.predict_quantiles(numbers, QUANTILES)).all()


def test_batches_change_nothing(monkeypatch):
    model = forest().fit(X, Y)
    expected = model.predict_quantiles(X, QUANTILES)
    monkeypatch.setattr("gputree.estimators.ensemble.regressor._BATCH_LEAVES", 100)
    monkeypatch.setattr("gputree.estimators.ensemble.quantiles._BATCH_TARGETS", 1000)
    assert (model.predict_quantiles(X, QUANTILES) == expected).all()


def test_several_outputs_and_a_single_quantile_have_their_shapes():
    model = forest().fit(X, np.column_stack([Y, -Y]))
    quantiles = model.predict_quantiles(X, QUANTILES)
    for output, y in enumerate([Y, -Y]):
        expected = by_definition(model, trainings_of(model, X, y), X[:10])
        assert quantiles[:10, output].tolist() == expected
    assert np.array_equal(model.predict_quantiles(X, 0.95), quantiles[..., 0])
    assert forest().fit(X, Y).predict_quantiles(X, 0.5).shape == (len(X),)


@pytest.mark.parametrize("forest_class", [RandomForestRegressor, ExtraTreesRegressor])
def test_targets_survive_a_file_and_a_pickle_and_then_a_warm_start(forest_class, tmp_path):
    training = X, Y, 1 + np.arange(len(Y)) % 3
    model = forest(3, forest_class, warm_start=True).fit(*training)
    expected = model.predict_quantiles(X, QUANTILES)
    at_once = forest(5, forest_class).fit(*training)
    model.save(tmp_path / "model.json")
    for copy in (gputree.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (copy.predict_quantiles(X, QUANTILES) == expected).all()
        copy.set_params(n_estimators=5).fit(*training)
        np.testing.assert_equal(copy._fitted().kept_targets, at_once._fitted().kept_targets)


def test_after_a_warm_start_on_other_rows_each_tree_has_its_own():
    model = forest(2, warm_start=True).fit(X, Y)
    trainings = trainings_of(model, X, Y)
    model.predict_quantiles(X, 0.5)
    model.set_params(n_estimators=4).fit(X[:50], Y[:50] + 1)
    trainings += trainings_of(model, X, Y + 1)[2:]
    expected = by_definition(model, trainings, X[:20])
    assert model.predict_quantiles(X[:20], QUANTILES).tolist() == expected


def test_a_warm_start_can_keep_the_targets_of_earlier_trees_only_from_their_rows():
    model = forest(2, warm_start=True, keep_targets=False).fit(X, Y)
    model.set_params(n_estimators=4, keep_targets=True)
    with pytest.raises(ValueError, match="Fit again with warm_start=False"):
        model.fit(X[:9], Y[:9])
    assert len(model) == 2
    expected = forest().fit(X, Y).predict_quantiles(X, QUANTILES)
    assert (model.fit(X, Y).predict_quantiles(X, QUANTILES) == expected).all()


def test_quantiles_follow_the_members():
    model = forest().fit(X, Y)
    model.predict_quantiles(X, 0.5)
    model.estimators_ = model.estimators_[:0:-2]
    expected = by_definition(model, trainings_of(model, X, Y), X[:20])
    assert model.predict_quantiles(X[:20], QUANTILES).tolist() == expected

    model.estimators_[1] = model[1].prune(max_leaves=3)
    with pytest.raises(ValueError, match=r"estimators_\[1\] .* warm_start=True"):
        model.predict_quantiles(X, 0.5)
    with pytest.warns(UserWarning, match="does not fit new trees"):
        model.set_params(warm_start=True, n_estimators=2).fit(X, Y)
    expected = by_definition(model, trainings_of(model, X, Y), X[:20])
    assert model.predict_quantiles(X[:20], QUANTILES).tolist() == expected


def test_without_kept_targets_the_error_names_the_parameter_and_the_file_does_not(tmp_path):
    with pytest.raises(NotFittedError):
        forest().predict_quantiles(X, 0.5)
    model = forest(2).fit(X, Y).set_params(keep_targets=False).fit(X, Y)
    with pytest.raises(ValueError, match="Fit it with keep_targets=True"):
        model.predict_quantiles(X, 0.5)
    model.save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert not any(word in text for word in ("keep_targets", "kept_targets", "oob_importances"))
    with pytest.raises(ValueError, match="keep_targets must be True or False"):
        forest(keep_targets="yes").fit(X, Y)


@pytest.mark.parametrize("quantiles", [[5, 95], -0.1, [np.nan], [], [[0.5]], "median", None, True])
def test_bad_quantiles_are_refused(quantiles):
    with pytest.raises(ValueError, match="quantiles must be a number from 0 to 1"):
        forest(1, max_depth=1).fit(X, Y).predict_quantiles(X, quantiles)


@pytest.mark.parametrize(
    ("name", "value"),
    [("rows", 200), ("leaf_bounds", 0), ("n_leaves", 1), ("values", {"float": "nan"})],
)
def test_damaged_targets_in_a_file_are_refused(name, value, tmp_path):
    path = tmp_path / "model.json"
    forest(2).fit(X, Y).save(path)
    document = json.loads(path.read_text())
    document["notes"][f"kept_targets_{name}"]["array"]["values"][1] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="its kept targets are damaged"):
        gputree.load(path)
