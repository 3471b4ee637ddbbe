"""What a fitted booster offers, and what it refuses."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsRegressor

import gputree
from gputree import GradientBoostingClassifier as FriedmanClassifier
from gputree import GradientBoostingRegressor as FriedmanRegressor
from gputree import HistGradientBoostingClassifier as NewtonClassifier
from gputree import HistGradientBoostingRegressor as NewtonRegressor
from tests.boosting.cases import case, fingerprint

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3))
NUMBERS = 2 * X[:, 0] + (X[:, 1] > 0) + RANDOM.normal(size=200) / 3
CLASSES = np.array(["low", "middle", "high"])[np.digitize(NUMBERS, [-0.5, 1.5])]


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 5, 10])
def test_stages_shap_values_files_and_pickles_all_give_the_models_scores(seed, tmp_path):
    problem = case(seed, n_rows=200, n_rounds=7)
    model = problem.fit(device="numpy", max_depth=2)
    rows = problem.X[:50]
    stages = list(model.staged_predict(rows))
    assert len(stages) == 7 and (stages[-1] == model.predict(rows)).all()
    if hasattr(model, "classes_"):
        *_, shares = model.staged_predict_proba(rows)
        assert (shares == model.predict_proba(rows)).all()
        np.testing.assert_allclose(np.exp(model.predict_log_proba(rows)).sum(axis=1), 1)
        scores = model.decision_function(rows)
    else:
        scores = np.log(stages[-1]) if model.loss == "poisson" else stages[-1]
    explained = model.expected_value_ + model.shap_values(rows).sum(axis=1)
    np.testing.assert_allclose(explained, scores, atol=1e-12)

    model.save(tmp_path / "model.json")
    for copy in (gputree.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert fingerprint(copy) == fingerprint(model)
        assert vars(copy).keys() == vars(model).keys()
        assert (copy.predict(rows) == stages[-1]).all()


def test_the_expected_value_is_the_mean_score_of_the_training_rows():
    weights = RANDOM.random(200)
    for given in (None, weights):
        model = NewtonClassifier(max_iter=5, learning_rate=0.5).fit(X, NUMBERS > 1, given)
        mean = np.average(model.decision_function(X), weights=given)
        assert model.expected_value_ == pytest.approx(mean, abs=1e-12)


def test_frames_with_text_dates_and_gaps():
    frame = pd.DataFrame(
        {
            "town": pd.Series(RANDOM.choice(["a", "b", "c", None], 200), dtype=object),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(200), "D"),
            "grade": pd.Categorical(RANDOM.integers(3, size=200)),
        }
    )
    y = frame["town"].isna() * 4.0 + (frame["town"] == "b") + 2 * (frame["day"] > "2020-04-01")
    model = NewtonRegressor(max_iter=4, learning_rate=1, min_samples_leaf=1).fit(frame, y)
    np.testing.assert_allclose(model.predict(frame), y, atol=1e-12)
    assert model.is_categorical_.tolist() == [True, False, True]
    assert model.feature_importances_.round(2).tolist()[2] == 0
    assert model.explain(frame[frame["town"].isna()][:1])[0].count("town is missing") == 1

    model.set_params(categorical_features=None, interaction_cst=[["town"], ["day"]]).fit(frame, y)
    assert model.is_categorical_.tolist() == [True, False, False]


def test_members_and_apply_give_the_models_scores():
    model = FriedmanClassifier(n_estimators=3).fit(X, CLASSES)
    leaves = model.apply(X)
    assert model.estimators_.shape == leaves.shape[1:] == (3, 3)
    start = np.log(model.init_.predict_proba(X))
    sums = sum(np.column_stack([tree.predict(X) for tree in trees]) for trees in model.estimators_)
    np.testing.assert_allclose(start - start.mean() + 0.1 * sums, model.decision_function(X))
    assert (model.estimators_[2, 1].apply(X) == leaves[:, 2, 1]).all()


def test_out_of_bag_curves_and_a_monitor():
    seen = []

    def monitor(index, model, variables):
        seen.append((index, model.n_estimators_, model.predict(X[:1])[0]))
        return index == 4

    model = FriedmanRegressor(subsample=0.5, learning_rate=0.5, random_state=0)
    model.fit(X, NUMBERS, monitor=monitor)
    staged = [stage[0] for stage in model.staged_predict(X[:1])]
    assert seen == [(index, index + 1, staged[index]) for index in range(5)]
    assert all(tree.tree_.n_node_samples[0] == 100 for (tree,) in model.estimators_)
    assert model.oob_improvement_[0] > 1 > model.oob_score_ > model.train_score_[-1]
    np.testing.assert_allclose(model.oob_improvement_[1:], -np.diff(model.oob_scores_))


@pytest.mark.parametrize(
    "model",
    [
        FriedmanClassifier(n_iter_no_change=2, learning_rate=0.9, max_depth=4),
        NewtonClassifier(early_stopping=True, n_iter_no_change=2, learning_rate=0.9),
    ],
)
def test_early_stopping_holds_rows_out_and_draws_its_curve(model):
    model.set_params(validation_fraction=0.25).fit(X, NUMBERS + RANDOM.normal(size=200) > 0)
    assert 2 < len(model.validation_score_) < 20
    assert model._fit_result.trees[0].n_node_samples[0] == 150
    train, validation, best = model.plot_learning_curve().lines
    pyplot.close("all")
    assert (validation.get_ydata() == abs(model.validation_score_)).all()
    assert (train.get_ydata() == abs(model.train_score_)).all()
    assert best.get_xdata()[0] == validation.get_xdata()[validation.get_ydata().argmin()]


def test_a_fit_without_early_stopping_still_has_a_curve_to_draw():
    model = NewtonClassifier(max_iter=3).fit(X, CLASSES)
    assert not len(model.train_score_) and not model.do_early_stopping_
    (curve,) = model.plot_learning_curve().lines
    pyplot.close("all")
    assert curve.get_ydata()[-1] == pytest.approx(log_loss(CLASSES, model.predict_proba(X)))


def test_a_scorer_may_predict_other_rows():
    def scorer(model, X_given, y_given):
        return model.score(X_given, y_given) + model.predict(X[:1])[0] * 1000

    model = NewtonRegressor(
        max_iter=2, early_stopping=True, scoring=scorer, validation_fraction=None
    )
    model.fit(X, NUMBERS)
    assert model.train_score_[-1] == pytest.approx(scorer(model, X, NUMBERS))


def test_an_estimator_as_init_predicts_and_pickles_but_is_not_exported(tmp_path):
    init = LinearRegression()
    model = FriedmanRegressor(n_estimators=3, init=init).fit(X, NUMBERS)
    residuals = NUMBERS - model.init_.predict(X)
    on_residuals = FriedmanRegressor(n_estimators=3, init="zero").fit(X, residuals)
    expected = model.init_.predict(X) + on_residuals.predict(X)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), expected)
    np.testing.assert_allclose(list(model.staged_predict(X))[-1], expected)
    assert not hasattr(init, "coef_")
    for export in (model.to_sql, model.to_onnx, lambda: model.save(tmp_path / "model.json")):
        with pytest.raises(ValueError, match="predictions of its init, a LinearRegression"):
            export()
    with pytest.raises(ValueError, match="init"):
        model.shap_values(X)
    assert not list(tmp_path.iterdir())

    classifier = FriedmanClassifier(n_estimators=1, learning_rate=0, init=LogisticRegression())
    shares = classifier.fit(X, CLASSES).predict_proba(X)
    np.testing.assert_allclose(shares, classifier.init_.predict_proba(X), atol=1e-12)


VALIDATION = {"X_val": X, "y_val": NUMBERS}
FAULTS = [
    (NewtonRegressor, {"loss": "poisson"}, {}, "non-negative y, but y has -"),
    (NewtonRegressor, {"loss": "poisson"}, {"y": 0 * NUMBERS}, r"sum\(y\) > 0"),
    (NewtonRegressor, {"loss": "gamma"}, {"y": abs(NUMBERS), **VALIDATION}, "y_val has -"),
    (NewtonRegressor, {}, {"y": NUMBERS * 1e200}, "y has values beyond"),
    (NewtonRegressor, {"learning_rate": 9, "max_iter": 5}, {}, "diverged.*Lower learning_rate"),
    (FriedmanRegressor, {"learning_rate": 1e200}, {}, "diverged: by round 1 scores exceed"),
    (FriedmanClassifier, {"learning_rate": 1e6, "max_depth": 1}, {}, "diverged"),
    (NewtonRegressor, {}, {"X_val": X[:, :2], "y_val": NUMBERS}, "X_val does not have the columns"),
    (NewtonRegressor, {}, {"X_val": X}, "X_val and y_val must be passed together"),
    (NewtonRegressor, {"early_stopping": False}, VALIDATION, "early_stopping is False"),
    (NewtonClassifier, {}, {"X_val": X[:2], "y_val": ["low", "odd"]}, "y_val has a class that"),
    (NewtonClassifier, {}, {"y": ["low"] * 200}, "only 1 class"),
    (NewtonClassifier, {}, {"sample_weight": CLASSES == "low"}, "1 class after sample_weight"),
    (NewtonClassifier, {"monotonic_cst": [1, 0, 0]}, {}, "not supported with multiclass"),
    (FriedmanClassifier, {"loss": "exponential"}, {}, "y has 3 classes"),
    (NewtonRegressor, {}, {"y": X}, "y should be a 1d array"),
    (NewtonRegressor, {"loss": "quantile"}, {}, "quantile must be between 0 and 1, not None"),
    (NewtonRegressor, {"loss": "huber"}, {}, "loss must be"),
    (NewtonRegressor, {"interaction_cst": [[0, 3]]}, {}, "interaction_cst has 3"),
    (NewtonRegressor, {"interaction_cst": [0, 1]}, {}, "interaction_cst must be"),
    (NewtonRegressor, {"scoring": "best"}, {}, "scoring must be"),
    (NewtonRegressor, {"early_stopping": True, "validation_fraction": 200}, {}, "leaves none"),
    (NewtonRegressor, {"warm_start": True, "max_iter": 1}, {}, "max_iter=1 must be larger"),
    (NewtonRegressor, {"warm_start": True, "loss": "gamma"}, {"y": X[:, 0] ** 2}, "cannot change"),
    (NewtonClassifier, {"warm_start": True}, {"y": ["low", "odd"] * 100}, "y has a class that"),
    (FriedmanRegressor, {"subsample": 0}, {}, "subsample must be"),
    (FriedmanRegressor, {"init": "mean"}, {}, "init must be"),
    (FriedmanRegressor, {"init": KNeighborsRegressor()}, {"sample_weight": 2}, "sample weights"),
]


@pytest.mark.parametrize(("cls", "parameters", "arguments", "message"), FAULTS)
def test_a_bad_fit_names_its_cause_and_leaves_the_model_whole(cls, parameters, arguments, message):
    y = CLASSES if "Classifier" in cls.__name__ else NUMBERS
    model = cls(max_depth=2, **{cls._rounds_parameter: 2}).fit(X, y)
    before = fingerprint(model)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(**{"X": X, "y": y} | arguments)
    assert fingerprint(model) == before


@pytest.mark.parametrize(
    "loss", [{"loss": "absolute_error"}, {"loss": "quantile", "quantile": 0.8}]
)
def test_monotonic_columns_hold_where_leaves_are_quantiles(loss):
    model = NewtonRegressor(
        max_iter=10, learning_rate=0.5, min_samples_leaf=3, monotonic_cst=[1, 0, -1], **loss
    )
    model.set_params(device="numpy").fit(X, NUMBERS * (1 + X[:, 2] ** 2))
    for column, direction in ((0, 1), (2, -1)):
        grid = np.repeat(X[:30], 100, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 100), 30)
        rises = direction * np.diff(model.predict(grid).reshape(30, 100))
        assert rises.min() >= -1e-12 and rises.max() > 0


def test_a_warm_start_takes_the_class_weights_that_are_set_now():
    def continued(class_weight, weights):
        model = NewtonClassifier(max_iter=2, warm_start=True, class_weight={"high": 3})
        model.fit(X, CLASSES).set_params(max_iter=4, class_weight=class_weight)
        return model.fit(X, CLASSES, weights).decision_function(X)

    by_rows = continued(None, np.where(CLASSES == "low", 10, 1))
    np.testing.assert_allclose(continued({"low": 10}, None), by_rows, atol=1e-9)
