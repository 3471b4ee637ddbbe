"""A rule list's SQL, file and pickle give what its `predict` does."""

import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import get_scorer

import gputree
from gputree import C45Classifier, DecisionTreeClassifier, ID3Classifier
from gputree.estimators.rule_list.conditions import Operator
from tests import real
from tests.data.models import recipes
from tests.estimators.pickles.test_state import paths_named_by
from tests.export.databases import open_engine
from tests.export.deployed import mixed_frame

pytestmark = pytest.mark.filterwarnings("ignore:column .* ID")
KINDS = DecisionTreeClassifier, ID3Classifier, C45Classifier


@cache
def mixed_rules(kind):
    """Return a list for each type of column, with rows that have gaps and new values."""
    X = mixed_frame(0, 400)
    rows = pd.concat([X[:100], mixed_frame(100, 200, unseen=True)], ignore_index=True)
    classes = np.array(["no", "it's", "西\\"])
    lists = []
    for seed, name in enumerate(X):
        codes, distinct = pd.factorize(X[name], use_na_sentinel=False)
        shares = [0.6, 0.2, 0.2] if seed % 2 else [0.2, 0.7, 0.1]
        y = np.random.default_rng(seed).choice(classes, len(distinct), p=shares)[codes]
        y[X.flag.isna()] = classes[0]
        lists.append(kind(device="numpy", pruning=None).fit(X, y).rule_list(X, y))
    return lists, rows


@pytest.fixture(
    scope="module", params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)]
)
def database(request):
    with open_engine(request.param) as run:
        yield request.param, run


def test_the_examples_have_every_operator():
    lists = [rules for kind in KINDS for rules in mixed_rules(kind)[0]]
    premises = [premise for rules in lists for premise in rules._fit_result.premises]
    assert {condition.operator for premise in premises for condition in premise} == set(Operator)


@pytest.mark.parametrize("kind", KINDS)
def test_sql_agrees_on_gaps_and_new_values(kind, database):
    dialect, run = database
    lists, rows = mixed_rules(kind)
    for rules in lists:
        assert run(rules.to_sql(dialect), rows) == rules.predict(rows).tolist()
        shares = run(rules.to_sql(dialect, probability=rules.classes_[0]), rows)
        assert shares == rules.predict_proba(rows)[:, 0].tolist()


def test_a_new_level_is_a_value_but_a_gap_and_nan_are_not(database):
    dialect, run = database
    X = pd.DataFrame({"job": list("abcd") * 40, "pay": np.repeat([0.0, 0.0, 0.0, 1.0], 40)})
    y = np.where((X.job != "a") & (X.pay > 0), "yes", "no")
    rules = DecisionTreeClassifier(device="numpy").fit(X, y).rule_list(X, y)
    assert [rule.conditions for rule in rules] == [("pay > 0.5", "job != a")]
    rows = pa.table({"job": ["new", None, "b", "b"], "pay": [1.0, 1.0, np.nan, None]})
    assert rules.predict(rows).tolist() == ["yes", "no", "no", "no"]
    assert run(rules.to_sql(dialect), rows) == ["yes", "no", "no", "no"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_and_a_pickle_give_the_list_back(kind, tmp_path):
    lists, rows = mixed_rules(kind)
    path = tmp_path / "rules.json"
    for rules in lists:
        rules.save(path)
        json.loads(path.read_bytes(), parse_constant=pytest.fail)
        for other in (gputree.load(path), pickle.loads(pickle.dumps(rules))):
            assert other.to_text() == rules.to_text()
            assert other.to_sql("duckdb") == rules.to_sql("duckdb")
            assert np.array_equal(other.predict_proba(rows), rules.predict_proba(rows))


@pytest.mark.parametrize(
    "values", [np.array([2**63 + 1, 2**63 + 2], np.uint64), np.array([-np.inf, 0.0])]
)
def test_extreme_thresholds_stay_exact(values, tmp_path):
    X = np.repeat(values, [10, 20])[:, None]
    y = np.repeat([1, 0], [10, 20])
    tree = DecisionTreeClassifier(device="numpy", class_weight="balanced").fit(X, y)
    tree.rule_list(X, y).save(tmp_path / "rules.json")
    assert gputree.load(tmp_path / "rules.json").score(X, y) == 1


@pytest.fixture(scope="module")
def weather():
    X, y = real.load("weather-numeric")
    return C45Classifier(device="numpy").fit(X, y).rule_list(X, y), X, y


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('"version": 1', '"version": 2', "Upgrade gputree"),
        ('"column": 0', '"column": 9', "column that does not exist"),
        ('"levels": [2]', '"levels": [3]', "level that does not exist"),
        ('"operator": ">"', '"operator": ">="', "not a valid Operator"),
        ('"threshold": 75.0', '"threshold": NaN', "threshold is impossible"),
        ('"column": 2', '"column": 3', "category cannot have a threshold"),
        ("[3.0, 0.0]", "[3.0]", "must weigh each class"),
        ("[3.0, 0.0]", "[0, 0]", "has no rows"),
        (
            '"conditions": []',
            '"conditions": [{"column": 0, "operator": "is missing"}]',
            "last rule",
        ),
        ("\n ]\n}", "", "cut short"),
    ],
)
def test_a_damaged_file_is_refused(old, new, fault, weather, tmp_path):
    path = tmp_path / "rules.json"
    weather[0].save(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"rules.json cannot be loaded: .*{fault}"):
        gputree.load(path)


def test_a_pickle_names_only_the_public_path(weather):
    paths = paths_named_by(pickle.dumps(weather[0]))
    assert {path for path in paths if path.startswith("gputree")} == {"gputree.RuleList"}


def test_other_names_and_bad_arguments(weather):
    rules, X, y = weather
    assert "if a = sunny and c > 75 then" in rules.to_text(feature_names=list("abcd"))
    assert "`a` = 'sunny'" in rules.to_sql(feature_names=list("abcd"))
    assert get_scorer("roc_auc")(rules, X, y) == 1
    with pytest.raises(ValueError, match="cannot tell it from another"):
        rules.to_sql(feature_names=list("aAcd"))
    with pytest.raises(ValueError, match="dialect must be one of"):
        rules.to_sql("oracle")
    with pytest.raises(ValueError, match="probability must be one of the classes"):
        rules.to_sql(probability="maybe")
    with pytest.raises(ValueError, match="a list of 4 names"):
        rules.to_text(feature_names=["a"])


def test_the_file_and_the_pickle_of_an_earlier_release_give_their_recorded_answers():
    recorded = json.loads((recipes.FOLDER / "policy.answers.json").read_bytes())
    unpickled = pickle.loads((recipes.FOLDER / "policy.pickle").read_bytes())
    for rules in (unpickled, gputree.load(recipes.FOLDER / "policy.rules.json")):
        np.testing.assert_allclose(rules.predict_proba(recipes.FRAME), recorded, atol=1e-13)
