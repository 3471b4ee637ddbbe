"""A threshold in SQL picks the class that it would from `predict_proba`."""

import numpy as np
import pandas as pd
import pytest

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestClassifier,
)
from gputree.export.sql.expression import sql
from tests.export.boosters import CLASS_LINKS, assemble_booster
from tests.export.deployed import mixed_frame, mixed_model

pytestmark = pytest.mark.filterwarnings("ignore:column .* ID")


def decided(probabilities, classes, chosen, threshold):
    others = np.delete(np.arange(len(classes)), chosen)
    next_best = others[probabilities[:, others].argmax(axis=1)]
    return classes[np.where(probabilities[:, chosen] >= threshold, chosen, next_best)].tolist()


def run_with(database, fitted, X, threshold):
    return database.run(sql(fitted, database.dialect, None, None, threshold), X)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ID3Classifier, C45Classifier])
def test_a_tree_gives_the_class_from_its_threshold_up(database, kind):
    _, X = mixed_model(kind, 0)
    model = kind(device="numpy", pruning=None, max_depth=3).fit(X[:150], np.arange(150) ** 3 % 7)
    probabilities = model.predict_proba(X)
    for chosen, threshold in [(0, 0.0), (0, 0.123), (1, 0.5), (2, 1.0)]:
        expected = decided(probabilities, model.classes_, chosen, threshold)
        pair = model.classes_[chosen], threshold
        assert run_with(database, model._fitted(), X, pair) == expected


def test_a_divided_row_reaches_a_threshold_that_is_its_own_probability(database):
    x = np.arange(9.0)
    model = C45Classifier(device="numpy").fit(pd.DataFrame({"x": x}), x > 2)
    X = pd.DataFrame({"x": [np.nan, 0]})
    own = model.predict_proba(X)[0, 1]
    assert run_with(database, model._fitted(), X, own) == [True, False]
    assert run_with(database, model._fitted(), X, own + 1e-13) == [False, False]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_forest_gives_the_class_even_at_exactly_its_threshold(database, n_classes):
    X = mixed_frame(0, 80)
    forest = RandomForestClassifier(4, max_depth=3, random_state=0, device="numpy")
    probabilities = forest.fit(X, np.arange(80) % n_classes).predict_proba(X)
    for chosen in (0, 1):
        threshold = np.sort(probabilities[:, chosen])[50]
        expected = decided(probabilities, forest.classes_, chosen, threshold)
        assert run_with(database, forest._fitted(), X, (chosen, threshold)) == expected


@pytest.mark.parametrize("link", CLASS_LINKS)
def test_a_booster_gives_the_class_from_its_threshold_up(database, link):
    booster = assemble_booster(link)
    for chosen, threshold in [(0, 0.3), (1, 0.7), (1, 0.1), (1, 0.0), (0, 1.0)]:
        expected = decided(booster.values, booster.classes, chosen, threshold)
        pair = booster.classes[chosen], threshold
        assert run_with(database, booster.fitted, booster.X, pair) == expected


@pytest.mark.parametrize(
    ("link", "n_rounds", "scale"), [("logit", 30, 0.5), ("half_logit", 5, 8), ("softmax", 2, 0.5)]
)
def test_a_boosters_row_reaches_a_threshold_that_is_its_own_probability(
    database, link, n_rounds, scale
):
    booster = assemble_booster(link, n_rounds, scale, max_depth=2)
    for row in range(8):
        chosen = row % 2
        threshold = booster.values[row, chosen]
        expected = decided(booster.values, booster.classes, chosen, threshold)
        pair = booster.classes[chosen], threshold
        assert run_with(database, booster.fitted, booster.X, pair) == expected


def test_a_lone_number_is_for_the_second_of_two_classes():
    fitted = assemble_booster("logit").fitted
    assert sql(fitted, "sqlite", None, None, 0.2) == sql(fitted, "sqlite", None, None, ("yes", 0.2))


@pytest.mark.parametrize(
    ("threshold", "probability", "message"),
    [
        (0.5, None, r"must say which of the classes .* as in \(\"it's\", 0.5\)"),
        (("d", 0.5), None, "threshold's class must be one of the classes"),
        (("a", 1.5), None, "threshold must be a probability from 0 to 1"),
        (("a", float("nan")), None, "threshold must be a probability"),
        (("a", True), None, "threshold must be a probability"),
        ((0.5, "a"), None, "threshold must be a probability"),
        ("0.5", None, "threshold must be a probability"),
        (("a", 0.5), "a", "Pass only one"),
    ],
)
def test_bad_thresholds_are_named(threshold, probability, message):
    with pytest.raises(ValueError, match=message):
        sql(assemble_booster("softmax").fitted, "sqlite", probability, None, threshold)


def test_a_regressor_has_no_threshold():
    model, _ = mixed_model(DecisionTreeRegressor, 0)
    with pytest.raises(ValueError, match="threshold is for classifiers"):
        sql(model._fitted(), "sqlite", None, None, 0.5)
