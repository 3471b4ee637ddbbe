"""`shap_values` are Shapley's, add up to the prediction, and are the same on every device."""

import pickle
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.exceptions import NotFittedError

import gputree
from gputree.backends.compile_guard import check_may_compile
from gputree.backends.numpy.backend import NumpyBackend
from gputree.estimators import shap_values
from gputree.export.fitted import Boosting
from gputree.table.source import Source
from gputree.tree.shap_forest import gauss_legendre
from tests.estimators.shapley_oracle import shapley_values
from tests.problems import random_frame
from tests.real import load
from tests.seeds import seeds

#: Each with the number of classes that it is given, or 0 for numbers.
MODELS = {
    "cart": (lambda: gputree.DecisionTreeClassifier(max_depth=5), 3),
    "two classes": (lambda: gputree.DecisionTreeClassifier(max_depth=5), 2),
    "regression": (lambda: gputree.DecisionTreeRegressor(max_depth=5), 0),
    "id3": (lambda: gputree.ID3Classifier(max_depth=3), 3),
    "c45": (gputree.C45Classifier, 3),
    "forest": (lambda: gputree.RandomForestClassifier(3, max_depth=4, random_state=0), 2),
    "extra trees": (lambda: gputree.ExtraTreesRegressor(3, max_depth=4, random_state=0), 0),
}


def fitted_with_rows(name, seed, n_rows):
    """Return a model, and rows with more gaps than it was fitted on and with new levels."""
    make, n_classes = MODELS[name]
    X, y, weights = random_frame(seed, 150, n_classes, numbers=name != "id3")
    model = make().set_params(device="numpy").fit(X, y, weights)
    random = np.random.default_rng(seed)
    rows = X[:n_rows].mask(random.random(X[:n_rows].shape) < 0.15)
    for column in rows.select_dtypes(exclude="number"):
        rows.loc[random.random(n_rows) < 0.1, column] = "unseen"
    return model, rows


def answer(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def assert_adds_up(model, X, tolerance=1e-12):
    totals = model.expected_value_ + model.shap_values(X).sum(axis=1)
    np.testing.assert_allclose(totals, answer(model, X), rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize("seed", seeds(range(8), quick=[1, 2]))
@pytest.mark.parametrize("name", MODELS)
def test_values_are_shapleys_by_brute_force(name, seed):
    model, rows = fitted_with_rows(name, seed, n_rows=8)
    fitted = model._fitted()
    expected = [
        np.mean([shapley_values(tree, fitted.schema.columns, row) for tree in fitted.trees], axis=0)
        for row in rows.to_numpy(object)
    ]
    values = model.shap_values(rows)
    assert np.abs(values).max() > 0.01
    np.testing.assert_allclose(values.reshape(np.shape(expected)), expected, atol=1e-12)
    assert_adds_up(model, rows)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("device", ["numba", "cuda"])
def test_every_device_gives_the_same_bytes(name, device):
    model, rows = fitted_with_rows(name, seed=3, n_rows=140)
    expected = model.shap_values(rows)
    for n_jobs in (1, 3):
        model.set_params(device=device, n_jobs=n_jobs)
        assert model.shap_values(rows).tobytes() == expected.tobytes()


def test_batches_do_not_change_the_bytes(device, monkeypatch):
    model, rows = fitted_with_rows("forest", seed=3, n_rows=20)
    expected = model.shap_values(rows)
    monkeypatch.setattr("gputree.backends.numpy.shap._BATCH_NODES", 1)
    monkeypatch.setattr("gputree.backends.numpy.shap._BATCH_ELEMENTS", 1)
    monkeypatch.setattr("gputree.backends.numba.shap._MAX_PATH_ELEMENTS", 1)
    monkeypatch.setattr("gputree.backends.cuda.shap._PATH_BYTES", 2000)
    assert model.set_params(device=device).shap_values(rows).tobytes() == expected.tobytes()


def test_trees_may_be_laid_out_in_several_groups(monkeypatch):
    model, rows = fitted_with_rows("forest", seed=3, n_rows=20)
    expected = model.shap_values(rows)
    monkeypatch.setattr("gputree.tree.shap_forest._GROUP_NODES", 30)
    np.testing.assert_allclose(model.shap_values(rows), expected, atol=1e-14)


def test_sparse_and_float32_tables_give_the_dense_values(device):
    random = np.random.default_rng(0)
    X = np.float32(random.normal(size=(80, 6)) * (random.random((80, 6)) < 0.2))
    model = gputree.DecisionTreeRegressor(max_depth=5, device="numpy").fit(X, X @ np.arange(6))
    expected = model.shap_values(X.astype(np.float64))
    model.set_params(device=device)
    for table in (X, csr_array(X)):
        assert model.shap_values(table).tobytes() == expected.tobytes()


@pytest.mark.slow
def test_the_values_of_a_cuda_array_stay_on_the_card(monkeypatch):
    import cupy as cp

    X, y = load("iris")
    model = gputree.RandomForestClassifier(3, device="numpy").fit(X.to_numpy(), y == y[70])
    monkeypatch.setattr("gputree.backends.cuda.shap._PATH_BYTES", 20_000)
    values = model.shap_values(cp.asarray(X.to_numpy()))
    assert values.get().tobytes() == model.shap_values(X.to_numpy()).tobytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
def test_the_shap_package_agrees_on_numeric_trees(name):
    import shap

    X, y = load("glass")
    X = X.astype(np.float32).mask(np.random.default_rng(0).random(X.shape) < 0.05)
    y = pd.factorize(y)[0]
    model = getattr(gputree, name)(4, bootstrap=False, max_features=3, random_state=0).fit(X, y)
    explainer = shap.TreeExplainer(model.to_sklearn())
    np.testing.assert_allclose(model.shap_values(X), explainer.shap_values(X), atol=1e-12)
    np.testing.assert_allclose(model.expected_value_, explainer.expected_value, atol=1e-12)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::PendingDeprecationWarning")
def test_the_shap_packages_plots_take_the_values():
    import shap

    X, y = load("credit-g")
    model = gputree.DecisionTreeClassifier(max_depth=4).fit(X, y)
    rows = X[:30]
    bases = np.tile(model.expected_value_, (len(rows), 1))
    explanation = shap.Explanation(
        model.shap_values(rows), bases, rows.to_numpy(), feature_names=list(X)
    )[..., 0]
    plt.switch_backend("agg")
    for plot, shown in [(shap.plots.waterfall, explanation[0]), (shap.plots.beeswarm, explanation)]:
        labels = [label.get_text() for label in plot(shown, show=False).get_yticklabels()]
        assert any("checking_status" in label for label in labels)
        plt.close("all")


@pytest.mark.parametrize("n_cols", [2, 70])
def test_values_add_up_in_a_tree_of_depth_60(n_cols, device):
    """Each split takes off one row, by many columns or by the same ones again and again."""
    rows = np.arange(70)
    X = np.zeros((70, n_cols))
    X[rows, rows % n_cols] = rows + 1
    model = gputree.DecisionTreeRegressor(max_depth=60, device="numpy")
    model.fit(X, (-1.0) ** (rows // 2) * (1 + rows / 70), sample_weight=1.2**rows)
    assert model.get_depth() == 60
    assert_adds_up(model.set_params(device=device), X, tolerance=1e-13)


@pytest.mark.parametrize("n_points", [1, 2, 7, 30, 400])
def test_the_quadrature_is_exact_up_to_its_degree(n_points):
    points, weights = gauss_legendre(n_points)
    degrees = np.arange(2 * n_points)
    np.testing.assert_allclose(points ** degrees[:, None] @ weights, 1 / (degrees + 1), rtol=1e-12)


@pytest.mark.parametrize("name", ["soybean", "labor", "vote"])
def test_values_of_c45_add_up_on_real_tables_with_gaps(name):
    X, y = load(name)
    assert_adds_up(gputree.C45Classifier().fit(X, y), X[X.isna().any(axis=1)])


def test_a_date_is_explained_and_an_unused_column_gets_nothing():
    days = pd.Series(pd.date_range("2024-01-01", periods=40)).mask(np.arange(40) == 3)
    X = pd.DataFrame({"constant": 1.0, "day": days})
    model = gputree.DecisionTreeRegressor().fit(X, (days >= "2024-01-31") * 8.0)
    assert model.expected_value_ == 2.0
    assert isinstance(model.expected_value_, float)
    np.testing.assert_allclose(model.shap_values(X.iloc[[0, 3, 39]]), [[0, -2], [0, -2], [0, 6]])


def test_a_tree_of_one_leaf_has_only_its_expected_value(device):
    model = gputree.DecisionTreeClassifier(device="numpy").fit([[1], [1]], ["a", "b"])
    assert model.expected_value_.tolist() == [0.5, 0.5]
    assert model.set_params(device=device).shap_values([[3]]).tolist() == [[[0, 0]]]


def test_several_outputs_have_the_form_of_their_predictions():
    X, y, _ = random_frame(0, 100, n_classes=6)
    outputs = np.column_stack([y % 2, y // 2])
    regressor = gputree.RandomForestRegressor(2, max_depth=4).fit(X, outputs)
    assert regressor.shap_values(X).shape == (*X.shape, 2)
    assert_adds_up(regressor, X)

    classifier = gputree.DecisionTreeClassifier(max_depth=4).fit(X, outputs)
    by_output = classifier.expected_value_, classifier.shap_values(X), classifier.predict_proba(X)
    for expected, values, shares in zip(*by_output, strict=True):
        np.testing.assert_allclose(expected + values.sum(axis=1), shares, atol=1e-12, strict=True)


@pytest.mark.parametrize(("n_scores", "classes"), [(1, None), (1, ["a", "b"]), (3, [1, 2, 3])])
def test_a_boosters_values_add_up_to_its_raw_scores(n_scores, classes):
    X, y, _ = random_frame(0, 100, n_classes=0)
    forest = gputree.ExtraTreesRegressor(6, max_depth=3, max_features=1, random_state=0).fit(X, y)
    boosting = Boosting(np.arange(1.0, n_scores + 1), "identity", np.empty(0), np.empty(0))
    fitted = replace(forest._fitted(), boosting=boosting, classes=classes and [np.array(classes)])
    by_tree = np.array([member.predict(X) for member in forest]).reshape(-1, n_scores, len(X))
    raw_scores = (boosting.baseline + by_tree.sum(axis=0).T).squeeze()

    values = shap_values.compute(NumpyBackend(), fitted.schema.table(Source(X)), fitted)
    expected = shap_values.as_published(fitted, shap_values.expected_values(fitted))
    totals = expected + shap_values.as_published(fitted, values).sum(axis=1)
    np.testing.assert_allclose(totals, raw_scores, atol=1e-12, strict=True)


def test_values_follow_the_members_and_survive_a_file_and_a_pickle(tmp_path):
    model, rows = fitted_with_rows("forest", seed=1, n_rows=20)
    model.estimators_.pop()
    assert_adds_up(model, rows)
    model.save(tmp_path / "model.json")
    for copy in (gputree.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert copy.shap_values(rows).tobytes() == model.shap_values(rows).tobytes()


def test_an_unfitted_model_and_other_columns_are_refused():
    assert not hasattr(gputree.RandomForestRegressor(), "expected_value_")
    with pytest.raises(NotFittedError):
        gputree.C45Classifier().shap_values([[1]])
    model, rows = fitted_with_rows("cart", seed=1, n_rows=5)
    with pytest.raises(ValueError, match="feature names"):
        model.shap_values(rows.iloc[:, ::-1])


def test_an_automatic_device_waits_for_the_compiler_only_for_much_work(monkeypatch):
    def compile_first(*arguments):
        check_may_compile()
        raise AssertionError("This would wait for the compiler.")

    model, rows = fitted_with_rows("cart", seed=1, n_rows=5)
    monkeypatch.setattr("gputree.backends.numba.backend.NumbaBackend.shap", compile_first)
    monkeypatch.setattr("gputree.backends.devices.NUMBA_MIN_VALUES", 0)
    monkeypatch.setattr("gputree.backends.devices._PREDICT_MIN_VALUES", 0)
    expected = model.shap_values(rows)
    assert (model.set_params(device="auto").shap_values(rows) == expected).all()
    monkeypatch.setattr("gputree.estimators.warm_up.choice._SHAP_VISITS_WORTH_COMPILING", 10)
    with pytest.raises(AssertionError, match="wait for the compiler"):
        model.shap_values(rows)
