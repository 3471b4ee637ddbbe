"""The printed tree."""

import json
import re
from fractions import Fraction

import numpy as np
import pytest

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from gputree.export.text import tree_text
from tests.export.example_models import two_outputs


def test_each_branch_has_a_line():
    X = [[1, 0], [2, 0], [np.nan, 0], [7, 0], [8, 1], [9, 1], [9, 1]]
    y = ["a", "a", "a", "b", "c", "c", "c"]
    weights = [1, 1, 1, 1, 2, 2, 2]
    model = DecisionTreeClassifier(device="numpy").fit(X, y, weights)
    assert model.to_text(feature_names=["age", "paid"]).splitlines() == [
        "age <= 7.5 or missing",
        "|   age <= 4.5 or missing: a (100.0%, 3 rows)",
        "|   age > 4.5: b (100.0%, 1 row)",
        "age > 7.5: c (100.0%, 3 rows)",
    ]
    cut_short = model.to_text(max_depth=1).splitlines()
    assert cut_short[0] == "x0 <= 7.5 or missing: a (75.0% weighted, 4 rows) ..."


def test_a_lone_leaf_has_a_line():
    model = DecisionTreeRegressor(device="numpy").fit([[0], [0]], [1, 2])
    assert model.to_text() == "all rows: 1.5 (2 rows)"


@pytest.mark.parametrize(
    "x",
    [
        np.array([0.0005, 0.0015, 0.0025, 0.0035]),
        np.float32([0.1, 0.2, 0.3]),
        1 + np.arange(5) * 2.0**-52,
        np.float32(1 + np.arange(5) * 2.0**-23),
        np.arange(-2, 3) * 1e-300,
        np.arange(4) + 2**62,
        -np.arange(4)[::-1] - 2**62,
        np.sort(np.random.default_rng(0).lognormal(0, 9, 50)),
    ],
)
def test_printed_thresholds_send_every_training_row_the_same_way(x):
    text = DecisionTreeRegressor(device="numpy").fit(x[:, None], np.arange(len(x))).to_text()
    parse = Fraction if x.dtype.kind == "i" else float
    thresholds = [parse(printed) for printed in re.findall(r"<= ([^\s:]+)", text)]
    # x is sorted, and each value has a leaf of its own.
    for rank, value in enumerate(x.tolist()):
        assert sum(threshold < value for threshold in thresholds) == rank


def test_thresholds_are_short():
    model = DecisionTreeRegressor(device="numpy").fit(np.float32([[0.1], [0.2]]), [0, 1])
    assert "x0 <= 0.15:" in model.to_text()


@pytest.mark.parametrize(
    "name", ["it's", 'a"b', "a\\b", "<b>", "a\nb", "a\u2028b", "", "a <= 1", "a or b"]
)
def test_odd_names_are_quoted_on_one_line(name):
    model = DecisionTreeClassifier(device="numpy").fit([[0], [1]], [name, "色泽"])
    first, second = model.to_text(feature_names=[name]).splitlines()
    column, label = re.fullmatch(r'(".*") <= 0.5: (".*") \(100.0%, 1 row\)', first).groups()
    assert json.loads(column) == name
    assert json.loads(label) == name
    assert second.endswith(": 色泽 (100.0%, 1 row)")


@pytest.mark.parametrize(("argument", "value"), [("max_depth", -1), ("feature_names", ["a", "b"])])
def test_bad_arguments_are_named(argument, value):
    model = DecisionTreeClassifier(device="numpy").fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match=argument):
        model.to_text(**{argument: value})


def test_every_output_has_its_prediction():
    assert tree_text(two_outputs(), max_depth=None).splitlines() == [
        "x0 <= 0.5: [no, c] (100.0%, 75.0%, 2 rows)",
        "x0 > 0.5: [yes, a] (100.0%, 100.0%, 2 rows)",
    ]
    root_only = tree_text(two_outputs(regression=True), max_depth=0)
    assert root_only == "all rows: [1.75, 100] (4 rows) ..."


def test_shares_and_means_that_are_weighted_say_so():
    X = [[0], [0], [0], [1], [1], [1]]
    y = ["bad", "good", "good", "good", "good", "good"]
    weights = [4, 1, 1, 1, 1, 1]
    for tree in (
        DecisionTreeClassifier(class_weight={"bad": 4}).fit(X, y),
        DecisionTreeClassifier().fit(X, y, weights),
    ):
        assert tree.to_text().startswith("x0 <= 0.5: bad (66.7% weighted, 3 rows)")
    c45 = C45Classifier(pruning=None).fit(X, y, weights)
    assert "bad (66.7% weighted, 6 cases)" in c45.to_text()
    regressor = DecisionTreeRegressor().fit(X, [3, 0, 0, 9, 9, 9], weights)
    assert "2 (weighted, 3 rows)" in regressor.to_text()
    assert "weighted" not in DecisionTreeClassifier().fit(X, [0, 0, 0, 1, 1, 1], [2] * 6).to_text()
