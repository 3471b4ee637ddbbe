"""Fitted boosters give their own answers from a file, in SQL and in ONNX."""

import json
from functools import cache

import numpy as np
import pytest

import gputree
from tests.export.databases import run_in_sqlite
from tests.export.deployed import mixed_frame, run_onnx

#: An estimator's name, its loss, and its number of classes.
every_link = pytest.mark.parametrize(
    ("name", "loss", "n_classes"),
    [
        ("GradientBoostingRegressor", "squared_error", None),
        ("GradientBoostingClassifier", "exponential", 2),
        ("HistGradientBoostingRegressor", "poisson", None),
        ("HistGradientBoostingClassifier", "log_loss", 2),
        ("HistGradientBoostingClassifier", "log_loss", 3),
    ],
)
NEW_ROWS = mixed_frame(1, 60, unseen=True)


@cache
def fit(name, loss, n_classes):
    rounds = "max_iter" if name.startswith("Hist") else "n_estimators"
    model = getattr(gputree, name)(loss=loss, device="numpy", **{rounds: 4})
    y = np.random.default_rng(0).integers(n_classes or 9, size=150)
    return model.fit(mixed_frame(0, 150), y)


def numbers(model):
    """Return a regressor's predictions, or the second class's probabilities."""
    if hasattr(model, "classes_"):
        return model.predict_proba(NEW_ROWS)[:, 1]
    return model.predict(NEW_ROWS)


@every_link
def test_a_loaded_booster_gives_the_same_answers(name, loss, n_classes, tmp_path):
    model = fit(name, loss, n_classes)
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(numbers(gputree.load(tmp_path / "model.json")), numbers(model))


@every_link
def test_sql_and_onnx_give_the_same_answers(name, loss, n_classes):
    model = fit(name, loss, n_classes)
    in_sql = run_in_sqlite(model.to_sql(probability=1 if n_classes else None), NEW_ROWS)
    outputs = run_onnx(model.to_onnx(), NEW_ROWS)
    in_onnx = outputs["probabilities"][:, 1] if n_classes else outputs["prediction"]
    np.testing.assert_allclose([in_sql, in_onnx], [numbers(model)] * 2, rtol=1e-14)
    if n_classes:
        labels = model.predict(NEW_ROWS).tolist()
        assert run_in_sqlite(model.to_sql(), NEW_ROWS) == outputs["label"].tolist() == labels


def test_a_boosters_trees_are_not_loaded_as_a_forests(tmp_path):
    path = tmp_path / "model.json"
    fit("GradientBoostingRegressor", "squared_error", None).save(path)
    record = json.loads(path.read_bytes())
    path.write_text(json.dumps(record | {"estimator": "RandomForestRegressor", "parameters": {}}))
    with pytest.raises(ValueError, match="not those of a RandomForestRegressor"):
        gputree.load(path)
