"""`details=True`: each node's class counts, impurity and gain."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestClassifier,
    rank_splits,
)
from tests import real
from tests.export.example_models import weather_model


def figures(pattern, text):
    return [float(figure) for figure in re.findall(pattern + r" (\d[\d.e-]*)", text)]


def test_the_weather_table_has_the_textbooks_figures():
    model = C45Classifier(device="numpy").fit(*real.load("weather"))
    assert model.to_text(max_depth=1, details=True).splitlines()[:3] == [
        "all rows: yes (64.3%, 14 rows) [node 0, entropy 0.940; {no: 5, yes: 9}; "
        "outlook: gain 0.247; gain ratio 0.156]",
        "|   outlook = overcast: yes (100.0%, 4 rows) [node 1, entropy 0.000; {no: 0, yes: 4}]",
        "|   outlook = rainy: yes (60.0%, 5 rows) [node 2, entropy 0.971; {no: 2, yes: 3}; "
        "wind: gain 0.971; gain ratio 1.000] ...",
    ]


@pytest.mark.parametrize(
    ("model", "name", "impurity"),
    [
        (DecisionTreeClassifier(), "gini", lambda y: 1 - ((np.bincount(y) / len(y)) ** 2).sum()),
        (
            DecisionTreeClassifier(criterion="log_loss"),
            "entropy",
            lambda y: entropy(np.bincount(y), base=2),
        ),
        (DecisionTreeRegressor(), "squared error", np.var),
        (
            DecisionTreeRegressor(criterion="absolute_error"),
            "absolute error",
            lambda y: np.abs(y - np.median(y)).mean(),
        ),
    ],
)
def test_figures_are_those_of_the_rows_in_each_node(model, name, impurity):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 3))
    y = (X[:, 0] + random.normal(size=200)).clip(0, 2).astype(int)
    text = model.set_params(max_depth=3, device="numpy").fit(X, y).to_text(details=True)

    tree = model.tree_
    in_node = model.decision_path(X).toarray().T > 0
    losses = np.array([rows.sum() * impurity(y[rows]) for rows in in_node])
    sizes = in_node.sum(axis=1)
    gains = (losses - losses[tree.children_left] - losses[tree.children_right]) / sizes
    assert figures(name, text) == pytest.approx(losses / sizes, abs=5e-4)
    assert figures("gain", text) == pytest.approx(gains[tree.is_split], abs=5e-4)
    if hasattr(model, "classes_"):
        counts = [np.bincount(y[rows], minlength=3)[2] for rows in in_node]
        assert figures(", 2:", text) == counts


def test_c45_shows_its_charge_for_a_cut():
    model = C45Classifier(device="numpy").fit(np.arange(5)[:, None], [0, 0, 1, 1, 1])
    # Two cuts leave two cases on each side, so naming one costs 1 bit among 5 cases.
    assert "gain 0.971 less 0.200 for the cut; gain ratio 0.794" in model.to_text(details=True)


def test_split_information_counts_gaps_as_a_branch():
    X, y = real.load("vote")
    text = C45Classifier(device="numpy", pruning=None).fit(X, y).to_text(details=True)
    best = rank_splits(X, y, device="numpy").sort_values("gain_ratio").iloc[-1]
    assert X[best["column"]].isna().any()
    assert f"gain {best.gain:.3f}; gain ratio {best.gain_ratio:.3f}]" in text.splitlines()[0]
    assert "gain ratio about" in text  # Further down, rows come in parts.


def test_id3_gives_the_ratio_only_if_it_chose_by_it():
    assert "ratio" not in weather_model().to_text(details=True)
    by_ratio = ID3Classifier(criterion="gain_ratio", device="numpy").fit(*real.load("weather"))
    assert "gain ratio 0.156" in by_ratio.to_text(details=True)


def test_weights_are_marked_and_small_ones_keep_their_digits():
    model = DecisionTreeClassifier(device="numpy").fit([[0], [1]], ["a", "b"], [0.001, 2.5])
    assert "weighted {a: 0.001, b: 2.5}" in model.to_text(details=True)


def test_each_output_and_a_forests_member_have_their_counts():
    X = [[0], [1], [2]]
    model = DecisionTreeClassifier(device="numpy").fit(X, [[0, 5], [1, 6], [1, 7]])
    assert "{0: 1, 1: 2}; {5: 1, 6: 1, 7: 1}" in model.to_text(details=True)
    forest = RandomForestClassifier(1, bootstrap=False, device="numpy").fit(X, [0, 1, 1])
    assert "gini 0.444; {0: 1, 1: 2}" in forest.estimators_[0].to_text(details=True)


def test_pictures_show_the_same_working(headless):
    model = weather_model()
    drawn = [text.get_text() for text in model.plot(details=True).texts]
    for line in ["node 0, entropy 0.940", "{no: 5, yes: 9}", "outlook: gain 0.247"]:
        assert line in drawn
        assert line in model.to_dot(details=True)
        assert line in model.to_html(details=True)
        assert line not in model.to_dot() + model.to_html() + model.to_text()


def test_a_box_names_only_the_heaviest_of_many_classes(headless):
    y = np.repeat(np.arange(10), np.arange(10) + 1)
    model = DecisionTreeClassifier(device="numpy").fit(pd.DataFrame({"a": y * 0}), y)
    drawn = " ".join(text.get_text() for text in model.plot(details=True).texts)
    assert "{4: 5, 5: 6, 6: 7, 7: 8, 8: 9, 9: 10, … 4 more}" in drawn


def test_details_must_be_a_flag():
    with pytest.raises(ValueError, match="details must be True or False"):
        weather_model().to_text(details="yes")
