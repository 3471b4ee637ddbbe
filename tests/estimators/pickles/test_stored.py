"""Pickles that earlier releases wrote still open, whole. They lie in `tests/data/models`."""

import json
import pickle

import joblib
import numpy as np
import pytest
from sklearn.base import clone

import gputree
from gputree.estimators.load import ESTIMATORS
from gputree.estimators.pickles.state import VERSION
from tests.data.models import recipes

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore:column .* ID"),
]

RECORDED = recipes.FOLDER / "recorded"
FORMATS = ["unversioned", *(f"version-{number}" for number in range(1, VERSION + 1))]


@pytest.fixture(params=FORMATS)
def folder(request):
    return recipes.FOLDER / request.param


def unpickle(folder, name):
    return pickle.loads((folder / f"{name}.pickle").read_bytes())


def assert_close(found, recorded, where=""):
    """Compare JSON values. Floats may differ in their last bits, as NumPy's sums do by release."""
    if isinstance(recorded, dict):
        for key in recorded:
            assert_close(found[key], recorded[key], f"{where}/{key}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), where
        for found_item, recorded_item in zip(found, recorded, strict=True):
            assert_close(found_item, recorded_item, where)
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, abs=1e-13, nan_ok=True), where
    else:
        assert found == recorded, where


def assert_answers_as_recorded(model, name):
    recorded = json.loads((RECORDED / f"{name}.answers.json").read_bytes())
    assert_close(recipes.answers(model), recorded)


def saved_document(path):
    return json.loads(path.read_bytes()) | {"written_by": None}


@pytest.mark.parametrize("name", recipes.MODELS)
def test_a_model_keeps_its_attributes_and_answers(folder, name):
    model = unpickle(folder, name)
    assert_answers_as_recorded(model, name)
    assert_answers_as_recorded(pickle.loads(pickle.dumps(model)), name)


@pytest.mark.parametrize("name", recipes.MODELS)
def test_a_model_saves_the_file_that_it_did(folder, name, tmp_path):
    path = tmp_path / "model.json"
    unpickle(folder, name).save(path)
    assert saved_document(path) == saved_document(RECORDED / f"{name}.model.json")


@pytest.mark.parametrize("name", recipes.MODELS)
def test_a_recipe_still_gives_its_model(name):
    assert_answers_as_recorded(recipes.MODELS[name](), name)


@pytest.mark.parametrize("name", recipes.SINCE_VERSION_1)
@pytest.mark.parametrize("folder", FORMATS[1:], indirect=True)
def test_a_model_of_a_later_class_keeps_its_attributes_and_answers(folder, name):
    assert_answers_as_recorded(unpickle(folder, name), name)


def test_every_estimator_is_among_them(folder):
    classes = {type(unpickle(folder, name)) for name in recipes.MODELS}
    later = recipes.FOLDER / FORMATS[-1]
    classes |= {type(unpickle(later, name)) for name in recipes.SINCE_VERSION_1}
    assert classes >= set(ESTIMATORS.values())


@pytest.mark.parametrize("mmap_mode", [None, "r"])
def test_a_file_from_joblib(folder, mmap_mode):
    name = recipes.DUMPED_BY_JOBLIB
    assert_answers_as_recorded(joblib.load(folder / f"{name}.joblib", mmap_mode), name)


def test_a_forest_goes_on_growing_from_a_warm_start(folder):
    forest = unpickle(folder, "forest-regressor").set_params(n_estimators=5)
    X = recipes.MATRIX
    y = recipes.NUMBERS
    expected = clone(forest).fit(X, y)
    assert np.array_equal(forest.fit(X, y).predict(X), expected.predict(X))


def test_a_tree_can_still_be_pruned(folder):
    """Its class weights must have come through, or the counts of errors would differ."""
    data = {"X": recipes.FRAME, "y": recipes.CLASSES}
    expected = recipes.MODELS["cart-classifier"]().prune("error_based", **data)
    pruned = unpickle(folder, "cart-classifier").prune("error_based", **data)
    assert pruned.tree_.tobytes() == expected.tree_.tobytes()


def test_a_subclass_keeps_its_own_attributes(folder):
    model = unpickle(folder, "subclass")
    assert type(model) is recipes.NamedTree
    assert model.name == "churn"


@pytest.mark.parametrize("name", ["unfitted", "pruners"])
def test_parameters_are_kept(folder, name):
    expected = recipes.OTHERS[name]()
    for estimator in expected:
        if hasattr(estimator, "regularize_categories"):  # They were stored before it existed.
            estimator.regularize_categories = False
    assert repr(unpickle(folder, name)) == repr(expected)


def test_an_unfitted_estimator_can_be_fitted(folder):
    for estimator in unpickle(folder, "unfitted"):
        if hasattr(estimator, "n_estimators"):
            estimator.set_params(n_estimators=2)
        estimator.fit(recipes.MATRIX, np.arange(len(recipes.MATRIX)) % 2)
        assert len(estimator.predict(recipes.MATRIX)) == len(recipes.MATRIX)


def test_a_bare_tree(folder):
    expected = recipes.OTHERS["tree"]()
    tree = unpickle(folder, "tree")
    assert type(tree) is type(expected)
    assert tree.tobytes() == expected.tobytes()


def test_rules(folder):
    expected = recipes.OTHERS["rules"]()
    for rule in expected:  # A rule keeps its text, and these were stored without the mark.
        vars(rule)["_answer"] = rule._answer.replace(" weighted", "")
    rules = unpickle(folder, "rules")
    assert str(rules) == str(expected)
    for rule, expected_rule in zip(rules, expected, strict=True):
        np.testing.assert_equal(vars(rule), vars(expected_rule))


def test_a_pruning_path(folder):
    expected = recipes.OTHERS["pruning-path"]()
    path = unpickle(folder, "pruning-path")
    np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas)
    np.testing.assert_allclose(path.impurities, expected.impurities)


def test_a_search_over_a_pipeline(folder):
    tree = unpickle(folder, "search").best_estimator_["tree"]
    assert isinstance(tree.pruning, gputree.pruning.Pessimistic)
    assert np.array_equal(tree.predict(recipes.MATRIX), recipes.MATRIX[:, 1] > 0.45)
