"""The reasons for a prediction follow the SHAP values, and show the row's own values."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array

import gputree
from gputree.estimators.reasons import Reason, strongest_reasons
from gputree.export.fitted import Boosting
from tests.problems import random_frame

#: A forest that is the one tree of its table.
WHOLE = {"n_estimators": 1, "bootstrap": False, "max_features": None}
LOANS = pd.DataFrame({"months": [6, 6, 48, 48], "account": ["none", "full"] * 2, "branch": 1})


@pytest.mark.parametrize(
    "model",
    [gputree.C45Classifier(), gputree.ExtraTreesClassifier(3, max_depth=4, random_state=0)],
    ids=["c45", "forest"],
)
def test_reasons_are_the_largest_values_for_the_predicted_or_a_given_class(model, monkeypatch):
    monkeypatch.setattr("gputree.estimators.reasons._BATCH_VALUES", 200)
    X, y, _ = random_frame(0, 60, n_classes=3)
    values = model.fit(X, y).shap_values(X)
    for labels, classes in [(None, model.predict(X)), (y[::-1], y[::-1])]:
        for row, reasons in enumerate(strongest_reasons(model, X, 2, labels=labels)):
            effects = pd.Series(values[row, :, classes[row]], X.columns)
            largest = effects[effects.abs().nlargest(2).index]
            expected = list(largest[largest.abs() > 1e-13].items())
            assert [(reason.column, reason.effect) for reason in reasons] == expected


def test_a_forest_explains_its_class_and_leaves_out_columns_of_no_effect():
    model = gputree.RandomForestClassifier(**WHOLE).fit(LOANS, ["good", "good", "bad", "good"])
    assert model.explain(LOANS[2:]) == [
        "bad (probability 1, on average 0.25): months = 48 (+0.375), account = none (+0.375)",
        "good (probability 1, on average 0.75): account = full (+0.375), months = 48 (-0.125)",
    ]
    assert model.explain(LOANS[3:], 1, feature_names=["a", "b, c", "d"]) == [
        'good (probability 1, on average 0.75): "b, c" = full (+0.375)'
    ]


def test_a_forest_explains_each_output():
    y = np.column_stack([LOANS["months"] * 1000.0, np.full(4, 0.1)])
    model = gputree.ExtraTreesRegressor(**WHOLE).fit(LOANS, y)
    assert model.explain(LOANS[:1]) == [
        "6000 (on average 27000): months = 6 (-21000); 0.1 (on average 0.1)"
    ]
    assert strongest_reasons(model, LOANS[:1], 3, output=1) == [[]]

    labels = np.column_stack([LOANS["account"], ["a", "b", "c", "c"]])
    (line,) = gputree.RandomForestClassifier(**WHOLE).fit(LOANS, labels).explain(LOANS[3:], 1)
    assert line == (
        "full (probability 1, on average 0.5): account = full (+0.5); "
        "c (probability 1, on average 0.5): months = 48 (+0.5)"
    )


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        (pd.array([2**60 + 1, None, 3], "Int64"), [str(2**60 + 1), None, "3"]),
        (np.float32([0.1, np.nan, 2]), ["0.1", None, "2"]),
        (pd.Categorical(["a, b", None, "missing"]), ['"a, b"', None, '"missing"']),
        ([True, False, True], ["True", "False", "True"]),
        (
            pd.to_datetime(["2024-05-01 00:00", None, "2024-05-02 08:30"]),
            ["2024-05-01", None, "2024-05-02T08:30"],
        ),
    ],
)
@pytest.mark.parametrize("to_frame", [pd.DataFrame, pl.from_pandas])
def test_a_reason_has_the_rows_own_value(values, texts, to_frame):
    X = to_frame(pd.DataFrame({"c": values}))
    model = gputree.DecisionTreeRegressor().fit(X, [0, 1, 5])
    assert [reason.value for (reason,) in strongest_reasons(model, X, 1)] == texts


def test_a_new_level_a_gap_and_a_sparse_zero_are_shown_as_they_are():
    model = gputree.DecisionTreeRegressor().fit(LOANS, [0, 2, 0, 2])
    rows = LOANS[:2].assign(account=["closed", None])
    conditions = [reason.condition for (reason,) in strongest_reasons(model, rows, 1)]
    assert conditions == ["account = closed", "account is missing"]

    X = csr_array(np.eye(4))
    model.fit(X, [0, 0, 0, 4])
    assert strongest_reasons(model, X, 1)[0] == [Reason("x3", "0", pytest.approx(-1))]


def test_a_booster_of_two_classes_explains_the_raw_score_of_the_predicted_one(monkeypatch):
    model = gputree.ExtraTreesRegressor(**WHOLE).fit(LOANS, [-3, -3, 1, 1])
    boosting = Boosting(np.array([0.5]), "logit", np.empty(0), np.empty(0))
    classes = [np.array(["good", "late"])]
    fitted = replace(model._fitted(), boosting=boosting, classes=classes)
    monkeypatch.setattr(model, "_fitted", lambda names: fitted)
    monkeypatch.setattr(model, "predict", lambda X: classes[0][[0, 1]])
    assert model.explain(LOANS[1:3]) == [
        "good (raw score 2.5, on average 0.5): months = 6 (+2)",
        "late (raw score 1.5, on average -0.5): months = 48 (+2)",
    ]


def test_bad_arguments_are_refused():
    model = gputree.RandomForestClassifier(**WHOLE).fit(LOANS, LOANS["account"])
    with pytest.raises(ValueError, match="n_reasons must be an integer from 1 up"):
        model.explain(LOANS, 0)
    with pytest.raises(ValueError, match=r"labels must have one of \['full', 'none'\]"):
        strongest_reasons(model, LOANS, 1, labels=["full", "none", "none", "other"])
    with pytest.raises(ValueError, match="output must be"):
        strongest_reasons(model, LOANS, 1, output=1)
