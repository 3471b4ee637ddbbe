"""A model file that is damaged is refused, or else gives a model that works."""

import base64
import copy
import json
import pickle
import random
import tracemalloc
import zlib

import numpy as np
import pytest

import gputree
from gputree import C45Classifier, ID3Classifier
from tests import real
from tests.export.deployed import KINDS


@pytest.fixture
def path(tmp_path):
    return tmp_path / "late.json"


def record_of(kind, path):
    X, y = real.load("weather-numeric")
    kind(device="numpy").fit(X, y == "yes").save(path)
    return json.loads(path.read_bytes()), X


def changed(record, place, value):
    record = node = copy.deepcopy(record)
    *steps, last = place
    for step in steps:
        node = node[step]
    node[last] = value
    return record


def array_note(dtype, values):
    return {"array": {"dtype": dtype, "shape": [len(values)], "values": values}}


def at(name, index):
    return "trees", 0, name, "values", index


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["format"], "other", "not a model file"),
        (["version"], 3, "version 3 .* Upgrade gputree"),
        (["version"], "1", "'version' has the wrong type"),
        (["estimator"], "load", "'load' is not an estimator"),
        (["estimator"], "DecisionTreeRegressor", "not those of a DecisionTreeRegressor"),
        (["estimator"], "ID3Classifier", "ID3Classifier"),
        (["parameters", "colour"], 1, r"no parameters \['colour'\]"),
        (["parameters", "pruning"], {"pruning": {"name": "print"}}, "not a pruning method"),
        (["feature_names"], ["a"], "does not name each column"),
        (["columns", 0, "levels", "values", 0], "z", "levels are not in order"),
        (["columns", 1, "dtype"], "O", "cannot have the type"),
        (["classes", 0, "values"], [True, True], "distinct classes"),
        (["notes", "device_"], None, "a note has the wrong type"),
        (["trees"], [], "no trees"),
        (at("branches", 0), 0, "do not make one tree"),
        (at("branches", -1), 2, "do not make one tree"),
        (at("branches", 0), 200, "more branches than"),
        (at("column", 0), 4, "column that does not exist"),
        (at("column", 0), -1, "out of bounds"),
        (at("column", 0), 0.5, "value of another type"),
        (at("column", 0), 1, "does not suit its column"),
        (at("levels", 2), 3, "level that does not exist"),
        (at("levels", 0), 2, "levels are not in order"),
        (at("n_levels", 0), 2, "does not add up"),
        (at("threshold", 2), {"float": "nan"}, "threshold is impossible"),
        (at("weight", 1), -1, "weight is impossible"),
        (at("weight", 0), 0, "not that of its branches"),
        (at("value", 0), 0.9, "do not add up to 1"),
        (["trees", 0, "value", "shape"], [8, 2, 1], "'value' has the wrong shape"),
        (["trees", 0, "rows", "shape"], [9], "length of its shape"),
        (["trees", 0, "rows", "shape"], [10**12], "length of its shape"),
        (["notes", "file_formats"], "%d", "does not describe each column"),
        (["notes", "target_name"], 3, "'target_name' is not text"),
        (["notes", "oob_importances_"], 0.5, "a number for each column"),
        (["notes", "oob_importances_"], array_note("f8", [0.5] * 3), "a number for each column"),
        (["notes", "oob_importances_"], array_note("U1", ["a"] * 4), "a number for each column"),
        (["notes", "pruning_steps_node"], 1, "'pruning_steps' is not a table"),
        (["notes", "boosting_link"], "logit", "version 1 of the format has no boosters"),
    ],
)
def test_faults_are_found_on_loading(place, value, message, path):
    record = record_of(C45Classifier, path)[0]
    if place == ["estimator"]:  # Or a parameter that the other class lacks would be found first.
        record["parameters"] = {}
    path.write_text(json.dumps(changed(record, place, value)))
    with pytest.raises(ValueError, match=rf"late\.json cannot be loaded: .*{message}"):
        gputree.load(path)


def places(node, steps=()):
    for step in node if isinstance(node, dict) else range(len(node)):
        yield *steps, step
        if isinstance(node[step], dict | list):
            yield from places(node[step], (*steps, step))


@pytest.mark.parametrize("kind", KINDS)
def test_any_changed_field_is_refused_or_leaves_a_working_model(kind, path):
    record, X = record_of(kind, path)
    choose = random.Random(0).choice
    refused = 0
    record["parameters"] = {"device": "numpy"}
    others = None, True, -1, 0, 1, 2, 3, 2**63, 0.5, 1e308, "", "f8", "i8", [], [1], {}
    spots = [place for place in places(record) if place[0] not in ("parameters", "feature_names")]
    for _ in range(150):
        path.write_text(json.dumps(changed(record, choose(spots), choose(others))))
        try:
            model = gputree.load(path)
        except ValueError:
            refused += 1
        else:
            assert len(model.predict(X.mask(np.eye(*X.shape) > 0))) == len(X)
    assert 75 < refused < 150


def test_cut_and_foreign_files(path):
    record_of(ID3Classifier, path)
    whole = path.read_bytes()
    cuts = [whole[:end] for end in range(0, len(whole) - 1, 97)]
    for data in [*cuts, b"a,b\n1,2", b"[]", b"{}", b"{\xff", pickle.dumps(1), b'{"a":' * 10**5]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"late\.json cannot be loaded"):
            gputree.load(path)


def refusal_and_peak(record, path):
    """Return the message with which a record is refused, or None, and the bytes that that took."""
    path.write_text(json.dumps(record))
    tracemalloc.start()
    try:
        gputree.load(path)
        return None, tracemalloc.get_traced_memory()[1]
    except ValueError as error:
        return str(error), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", [C45Classifier, gputree.DecisionTreeRegressor])
def test_no_array_can_claim_much_more_memory_than_its_file_has(kind, path):
    record, _ = record_of(kind, path)
    record["notes"]["class_factors"] = {"array": {"dtype": "f8", "shape": [0], "values": []}}
    n_bytes = 120_000_000
    zeros = base64.b64encode(zlib.compress(bytes(n_bytes))).decode()
    arrays = [place[:-1] for place in places(record) if place[-1] == "shape"]
    assert len(arrays) > 14
    for place in arrays:
        for huge in (
            {"dtype": "u1", "shape": [n_bytes], "packed": zeros},
            {"dtype": "f8", "shape": [n_bytes // 8], "packed": zeros},
            {"dtype": "f8", "shape": [5, n_bytes // 40, 1], "packed": zeros},
            {"dtype": "U99999999", "shape": [2], "values": ["a", "b"]},
        ):
            refusal, peak = refusal_and_peak(changed(record, place, huge), path)
            assert refusal and peak < 5_000_000, (place, huge["shape"])


def test_changed_bytes_are_refused_or_leave_a_working_model(path):
    _, X = record_of(C45Classifier, path)
    whole = path.read_bytes()
    generator = random.Random(0)
    n_refused = 0
    for _ in range(200):
        start = generator.randrange(whole.index(b'"columns"'), len(whole))
        insertion = generator.choice([b"", b"0", b"9999999999", b"-", b'"', b"]", b"\xff", b"e9"])
        path.write_bytes(whole[:start] + insertion + whole[start + generator.randrange(3) :])
        try:
            model = gputree.load(path)
        except ValueError as error:
            assert "late.json cannot be loaded" in str(error)
            n_refused += 1
        else:
            assert np.allclose(model.predict_proba(X).sum(axis=1), 1)
    assert 100 < n_refused < 200
