"""Which rules `rule_list` chooses, and the figures that it gives them."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from gputree.estimators.rule_list import sample
from tests import real
from tests.problems import random_frame
from tests.seeds import seeds

CLASSIFIERS = DecisionTreeClassifier, ID3Classifier, C45Classifier


def rules_of(X, y, kind=DecisionTreeClassifier, **parameters):
    return kind(device="numpy", **parameters).fit(X, y).rule_list(X, y)


def conditions(rules):
    return {rule.conditions for rule in rules}


def test_the_weather_table_has_two_exceptions():
    rules = rules_of(*real.load("weather"), ID3Classifier)
    assert rules.to_text().splitlines() == [
        "The first rule that a row meets decides. A missing value meets no condition.",
        "1. if outlook = sunny and humidity = high then no "
        "(3 rows, coverage 21.4%, precision 100.0%, lift 2.80)",
        "2. if outlook = rainy and wind = windy then no "
        "(2 rows, coverage 14.3%, precision 100.0%, lift 2.80)",
        "otherwise yes (9 rows, coverage 64.3%, precision 100.0%, lift 1.56)",
    ]
    assert repr(rules) == rules.to_text()
    assert [rule.support for rule in rules[::-1]] == [rules[-1].support, 3]


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_subtree_that_the_tree_repeats_becomes_one_rule(kind):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.choice(["n", "y"], (1500, 6)), columns=list("abcdef"))
    a, b, c, d = (X[name] == "y" for name in "abcd")
    y = (a & b | c & d) ^ (random.random(len(X)) < 0.05)
    found = {frozenset(texts) for texts in conditions(rules_of(X, y, kind))}
    assert found == {frozenset(["a = y", "b = y"]), frozenset(["c = y", "d = y"])}


@pytest.mark.parametrize("n_levels", [9, 300])
def test_siblings_with_one_answer_share_a_rule(n_levels):
    shops = np.repeat(np.arange(n_levels), 20)
    rules = rules_of(pd.DataFrame({"shop": shops}), shops % 3 == 0, ID3Classifier)
    listed = ", ".join(map(str, range(0, n_levels, 3)))
    assert conditions(rules) == {(f"shop in {{{listed}}}",)}


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ID3Classifier])
def test_gaps_that_matter_get_a_rule_of_their_own(kind):
    X = pd.DataFrame({"x": np.repeat([1, 2, 3, 4, np.nan], [30, 30, 30, 30, 20])})
    y = X.x.isna() | (X.x == 4)
    rules = rules_of(X, y, kind)
    assert ("x is missing",) in conditions(rules)
    assert rules.score(X, y) == 1
    assert 'meets no condition but "is missing"' in rules.to_text()


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("seed", seeds(range(6), quick=[0, 1]))
def test_figures_are_those_of_the_rows_that_each_rule_decides(kind, seed):
    X, y, weights = random_frame(seed, 300, 3)
    y = np.asarray(y)
    weights = weights if seed % 2 else np.ones(len(y))
    tree = kind(device="numpy", pruning=None).fit(X, y, weights)
    rules = tree.rule_list(X, y, sample_weight=weights)
    assert len(rules) > 0
    deciding = rules.apply(X)
    predicted = rules.predict(X)
    assert (rules.classes_[rules.predict_proba(X).argmax(axis=1)] == predicted).all()
    for index, rule in enumerate([*rules, rules.default]):
        decided = weights * (deciding == index)
        has_class = y == rule.prediction
        assert (predicted[deciding == index] == rule.prediction).all()
        assert rule.support == np.count_nonzero(decided) > 0
        assert rule.coverage == pytest.approx(decided.sum() / weights.sum())
        assert rule.precision == pytest.approx(np.average(has_class, weights=decided))
        assert rule.lift == pytest.approx(rule.precision / np.average(has_class, weights=weights))


def test_max_rules_limits_the_list():
    X, y = real.load("glass")
    tree = DecisionTreeClassifier(device="numpy").fit(X, y)
    lists = [tree.rule_list(X, y, limit) for limit in (1, 3, None)]
    assert [len(rules) for rules in lists[:2]] == [1, 3]
    assert lists[0].score(X, y) < lists[1].score(X, y) < lists[2].score(X, y)


def test_weights_choose_the_rules_but_class_weight_leaves_the_figures():
    X = np.repeat([0, 1], 100)[:, None]
    y = np.repeat(["good", "bad", "good", "bad"], [95, 5, 70, 30])
    plain = DecisionTreeClassifier(device="numpy").fit(X, y)
    assert plain.rule_list(X, y).to_text().splitlines()[1].startswith("always good (200 rows")

    weighted = plain.rule_list(X, y, sample_weight=np.where(y == "bad", 5, 1))
    assert weighted.predict([[0], [1]]).tolist() == ["good", "bad"]
    assert "weighted by sample_weight" in weighted.to_text()

    costly = DecisionTreeClassifier(device="numpy", class_weight={"bad": 5}).fit(X, y)
    rules = costly.rule_list(X, y)
    assert (rules[0].prediction, rules[0].precision) == ("bad", 0.3)
    assert rules.predict_proba(X) == pytest.approx(costly.predict_proba(X))


def test_a_sampled_table_keeps_its_rare_class_and_is_measured_whole(monkeypatch):
    monkeypatch.setattr(sample, "MAX_CASES", 1000)
    X = np.arange(20_000.0)[:, None]
    rules = rules_of(X, X[:, 0] >= 19_800)
    assert conditions(rules) == {("x0 > 19799.5",)}
    assert (rules[0].support, rules.default.support) == (200, 19_800)


def test_a_sparse_table_gives_its_dense_forms_rules():
    X = (np.random.default_rng(0).random((600, 30)) < 0.1) * 1.0
    y = X[:, 3] + X[:, 7] > 0
    rules = rules_of(csr_array(X), y)
    assert conditions(rules) == {("x3 > 0.5",), ("x7 > 0.5",)}
    assert rules.to_text() == rules_of(X, y).to_text()
    assert (rules.predict(csr_array(X)) == y).all()


def test_rows_on_a_cuda_card_give_the_same_rules():
    import cupy as cp

    X = np.arange(40.0).reshape(20, 2)
    y = (X[:, 0] > 25) * 1
    tree = DecisionTreeClassifier(device="numpy").fit(X, y)
    rules = tree.rule_list(cp.asarray(X), cp.asarray(y))
    assert rules.to_text() == tree.rule_list(X, y).to_text()
    assert rules.predict(cp.asarray(X)).tolist() == y.tolist()


def test_a_single_leaf_gives_only_a_default():
    rules = rules_of([[0], [1]], ["a", "a"])
    assert (len(rules), rules.predict([[5]]).tolist(), rules.to_sql()) == (0, ["a"], "'a'")


@pytest.mark.slow
def test_adult_takes_at_most_15_rules_within_a_point_of_the_pruned_tree():
    X, y = real.load("adult")
    tree = C45Classifier(device="numpy").fit(X[:22_000], y[:22_000])
    rules = tree.rule_list(X[:22_000], y[:22_000])
    assert len(rules) <= 15
    assert rules.score(X[22_000:], y[22_000:]) >= tree.score(X[22_000:], y[22_000:]) - 0.01


def test_bad_requests_say_what_to_do():
    X, y = real.load("weather")
    tree = ID3Classifier(device="numpy").fit(X, y)
    with pytest.raises(ValueError, match=r"predicts numbers.*prune\(max_leaves"):
        rules_of([[0], [1]], [0.5, 1.5], DecisionTreeRegressor)
    with pytest.raises(ValueError, match=r"one output.*Fit a tree for each"):
        rules_of([[0], [1]], [[0, 1], [1, 0]])
    with pytest.raises(ValueError, match="max_rules must be an integer from 1 up"):
        tree.rule_list(X, y, max_rules=0)
    with pytest.raises(ValueError, match="class in row 3 that the tree was not fitted on"):
        tree.rule_list(X, y.mask(y.index == 3, "maybe"))
    with pytest.raises(ValueError, match="each of the 14 rows"):
        tree.rule_list(X, y[:5])
    for call in (lambda rows: tree.rule_list(rows, y), tree.rule_list(X, y).predict):
        with pytest.raises(ValueError, match="same order"):
            call(X.iloc[:, ::-1])
