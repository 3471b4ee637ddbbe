"""`load` gives back what `save` wrote, in this release or an earlier one."""

import datetime
import json
import pickle
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import gputree
from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from gputree.estimators.load import ESTIMATORS
from gputree.export.saved import document, values
from gputree.pruning import CostComplexity
from tests import real
from tests.export.deployed import HOSTILE, KINDS, chain, mixed_model
from tests.problems import random_frame, random_problem

pytestmark = pytest.mark.filterwarnings("ignore:column .* ID")
MODELS = Path(__file__).parents[1] / "data" / "models"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "late.json"


def same(a, b):
    np.testing.assert_array_equal(a, b, strict=True)


def reloaded(model, path, X):
    model.save(path)
    json.loads(path.read_bytes(), parse_constant=pytest.fail)  # Strict JSON has no NaN.
    loaded = gputree.load(path)
    assert type(loaded) is type(model)
    assert vars(loaded).keys() == vars(model).keys()
    assert loaded.tree_.tobytes() == model.tree_.tobytes()
    assert loaded.to_text(max_depth=20) == model.to_text(max_depth=20)
    for name in ("classes_", "feature_names_in_", "feature_importances_"):
        same(getattr(loaded, name, None), getattr(model, name, None))
    for method in ("predict", "predict_proba"):
        if hasattr(model, method):
            same(getattr(loaded, method)(X), getattr(model, method)(X))
    first = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == first
    return loaded


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2))
def test_every_type_of_column(kind, seed, path):
    model, X = mixed_model(kind, seed)
    assert reloaded(model, path, X).get_params() == model.get_params()


@pytest.mark.parametrize("seed", range(12))
def test_random_problems(seed, path):
    problem = random_problem(seed, 80)
    reloaded(problem.fit(device="numpy"), path, problem.X)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ID3Classifier, C45Classifier])
@pytest.mark.parametrize("seed", range(4))
def test_pruned_trees_with_weights(kind, seed, path):
    X, y, weights = random_frame(seed, 150, 3)
    pruning = ["error_based", "reduced_error"][seed // 3]
    reloaded(kind(device="numpy", pruning=pruning).fit(X, y, weights), path, X)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ID3Classifier])
@pytest.mark.parametrize(
    "column",
    [
        [-np.inf, 5e-324, 1.7e308, np.inf, np.nan],
        np.array([0, 2**63 + 1, 2**63 + 2, 2**64 - 1], np.uint64),
        np.array([1, 2], np.float16),
        np.array([1, 2], np.longdouble),
        np.array([1, 2], ">i4"),
        np.array([1, 2, "NaT"], "m8[ns]"),
        np.array(["2020-01", "2020-02"], "M8[M]"),
        [*HOSTILE, "", "\0", "\ud800"],
        [b"\xff", b"a"],
        [None, None],
    ],
)
def test_hard_columns(kind, column, path):
    X = np.array(column)[:, None]
    reloaded(kind(device="numpy").fit(X, np.arange(len(X))), path, X)


@pytest.mark.parametrize(
    "y",
    [
        [False, True],
        ["西", "it's"],
        [b"a", b"\xff"],
        np.array([1, 2], np.float32),
        np.array([1, 2], np.int8),
        np.array(["a", "b"], "T"),
        np.array(["a", ""], object),
        np.array(["2020", "2021"], "M8[D]"),
        np.array([2**70, 2**71], object),
        np.array([Decimal("1.5"), Decimal(2)]),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
        np.array([datetime.timedelta(-1), datetime.timedelta(0, 0, 1)]),
        pd.Series(pd.to_datetime(["2020", "2021"], utc=True)),
    ],
)
def test_classes_keep_their_type(y, path):
    reloaded(DecisionTreeClassifier(device="numpy").fit([[0], [1]], y), path, [[0], [1]])


def test_class_that_only_code_could_rebuild_is_refused(path):
    model = DecisionTreeClassifier().fit([[0], [1]], np.array([Fraction(1, 2), Fraction(1, 3)]))
    with pytest.raises(TypeError, match=r"cannot hold Fraction.*pickle"):
        model.save(path)
    assert not list(path.parent.iterdir())


def test_parameters_and_notes_serve_to_fit_and_prune_again(path):
    X, y = real.load("iris")
    y = pd.factorize(y)[0]
    model = DecisionTreeClassifier(
        device="numpy",
        class_weight={0: 2.5, np.int64(1): 1},
        categorical_features=X.columns[3:],
        max_depth=np.int64(4),
        pruning=CostComplexity(cv=list(KFold(2, shuffle=True, random_state=0).split(X))),
    ).fit(X, y)
    loaded = reloaded(model, path, X)
    assert loaded.class_weight == {0: 2.5, 1: 1}
    for name, column in model.pruning_table_.items():
        same(loaded.pruning_table_[name], column)
    assert clone(loaded).fit(X, y).tree_.tobytes() == model.tree_.tobytes()
    pruned = [m.prune("error_based", X=X, y=y).tree_.tobytes() for m in (model, loaded)]
    assert pruned[0] == pruned[1]


def test_splitter_and_random_state_do_not_fail_the_save(path):
    X, y = real.load("iris")
    options = {"pruning": CostComplexity(KFold(3)), "random_state": np.random.RandomState(0)}
    loaded = reloaded(DecisionTreeClassifier(device="numpy", **options).fit(X, y), path, X)
    assert loaded.random_state is None
    with pytest.raises(ValueError, match=r"cv must be .* not NotSaved.*KFold\(n_splits=3"):
        loaded.fit(X, y)
    loaded.set_params(pruning__cv=3).fit(X, y)


def test_subclass_loads_as_its_base(path):
    class Own(DecisionTreeRegressor):
        pass

    Own(max_depth=2).fit([[0], [1]], [0, 1]).save(path)
    assert repr(gputree.load(path)) == "DecisionTreeRegressor(max_depth=2)"


@pytest.mark.slow
def test_a_tree_2999_deep(path):
    model, X = chain()
    reloaded(model, path, X)
    same(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("saved", sorted(MODELS.glob("*.model.json")), ids=lambda p: p.name)
def test_files_of_earlier_releases_give_their_recorded_answers(saved):
    model = gputree.load(saved)
    X = pd.read_parquet(MODELS / "rows.parquet")[model.feature_names_in_]
    expected = json.loads(saved.with_name(saved.name.replace(".model", ".answers")).read_bytes())
    for method, answers in expected.items():
        given = getattr(model, method)(X)
        by_output = (given, answers) if isinstance(given, list) else ([given], [answers])
        for found, recorded in zip(*by_output, strict=True):
            if found.dtype.kind == "f":
                np.testing.assert_allclose(found, recorded, rtol=0, atol=1e-13)
            else:
                assert found.tolist() == recorded


def test_every_estimator_has_such_a_file():
    saved = {type(gputree.load(file)) for file in MODELS.glob("*.model.json")}
    assert saved == set(ESTIMATORS.values())


@pytest.mark.parametrize("limit", [(document, "MAX_FILE_BYTES"), (values, "MAX_ARRAY_BYTES")])
def test_limits_hold_for_saving_as_for_loading(limit, path, monkeypatch):
    model = mixed_model(ID3Classifier, 0)[0]
    model.save(path)
    monkeypatch.setattr(*limit, 1000)
    for action in (model.save, gputree.load):
        with pytest.raises(ValueError, match="the limit of"):
            action(path)


def test_bad_calls(path):
    with pytest.raises(NotFittedError):
        DecisionTreeClassifier().save(path)
    with pytest.raises(FileNotFoundError):
        gputree.load(path)
    for action in (mixed_model(ID3Classifier, 0)[0].save, gputree.load):
        with pytest.raises(TypeError, match="path must be the name of a file"):
            action(3)
        with pytest.raises(IsADirectoryError):
            action(path.parent)
        with pytest.raises(FileNotFoundError, match=r"absent/a\.json"):
            action(path.parent / "absent" / "a.json")


@pytest.mark.parametrize("name", ["cart-classifier", "forest-regressor", "extra-classifier"])
def test_a_model_from_before_categories_were_charged_keeps_the_textbooks_subsets(name):
    from_file = gputree.load(MODELS / f"{name}.model.json")
    state = from_file.__getstate__()
    del state["regularize_categories"]
    from_pickle = object.__new__(type(from_file))
    from_pickle.__setstate__(state)
    for model in (from_file, from_pickle, *getattr(from_file, "estimators_", ())):
        assert clone(model).regularize_categories is False
