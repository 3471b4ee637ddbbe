"""`to_sql` gives `predict`'s answer on every row, in real engines."""

import datetime
import sqlite3
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.exceptions import NotFittedError

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestClassifier,
)
from gputree.export.sql import expression
from gputree.export.sql.cases import MAX_NESTING
from gputree.export.sql.engines import DIALECTS
from gputree.export.sql.mixtures import DEPTHS_PER_TERM
from tests import real
from tests.export.databases import open_engine, run_in_sqlite
from tests.export.deployed import HOSTILE, KINDS, chain, mixed_model, near_thresholds
from tests.problems import random_problem
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore:column .* ID")


class Engine:
    """A running database, on which to try a model's SQL."""

    def __init__(self, dialect, run):
        self.dialect = dialect
        self.run = run

    def evaluate(self, model, X, **options):
        if isinstance(X, np.ndarray):  # As an Arrow table, so that NaN stays NaN.
            X = pa.table({f"x{index}": column for index, column in enumerate(X.T)})
        return self.run(model.to_sql(self.dialect, **options), X)

    def assert_same_predictions(self, model, X):
        assert self.evaluate(model, X) == model.predict(X).tolist()

    def assert_same_answers(self, model, X):
        """Check the predictions, and a classifier's probabilities of its last class."""
        self.assert_same_predictions(model, X)
        if hasattr(model, "classes_"):
            probabilities = self.evaluate(model, X, probability=model.classes_[-1])
            # The SQL sums the parts of C4.5's divided rows in another order.
            tolerance = 1e-13 if isinstance(model, C45Classifier) else 0
            expected = model.predict_proba(X)[:, -1]
            np.testing.assert_allclose(probabilities, expected, rtol=0, atol=tolerance)


@pytest.fixture(
    scope="module", params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)]
)
def engine(request):
    with open_engine(request.param) as run:
        yield Engine(request.param, run)


def one_class_each(kind, values, **options):
    """Return a model that tells all the values apart, and them as a table."""
    X = pa.table({"x": values})
    y = np.tile(np.arange(len(X)), 3)
    model = kind(device="numpy", pruning=None, **options).fit(pa.concat_tables([X] * 3), y)
    assert model.get_n_leaves() > 1
    return model, X


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2))
def test_every_type_of_column_is_read_with_gaps_and_unseen_levels(engine, kind, seed):
    model, X = mixed_model(kind, seed)
    engine.assert_same_answers(model, X)


@pytest.mark.parametrize("seed", seeds(range(6), quick=range(3)))
def test_values_at_and_beside_thresholds_and_nan_go_the_same_way(engine, seed):
    problem = random_problem(seed, 80)
    model = problem.fit(device="numpy")
    engine.assert_same_answers(model, near_thresholds(model, problem.X))


HARD_VALUES = {
    "tiny": [5e-324, 1e-323, 1e-310, 1e-300, 1e-9, 2e-9, None],
    "huge": [-np.inf, -1.7e308, 0.0, 1.6e308, 1.7e308, np.inf, np.nan],
    "adjacent": [0.3, 0.1 + 0.2, 1.0, np.nextafter(1, 2)],
    "float32": pa.array([0.1, 0.2, 0.3, np.nextafter(np.float32(0.3), 1), 16777216], pa.float32()),
    "large": [-(2**63), -(2**60), -(2**60) + 1, 2**53, 2**53 + 1, 2**62 + 1, 2**62 + 2, None],
    "decimal": [Decimal("0.10"), Decimal("0.29"), Decimal("1234567.57"), None],
    "flags": [False, True, None],
    "dates": [datetime.date(1, 1, 2), datetime.date(1969, 12, 31), datetime.date(9999, 12, 31)],
    "text": [*HOSTILE, "", "NULL", "A", None],
    "bytes": [b"a", b"\xff'", None],
}


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ID3Classifier, C45Classifier])
@pytest.mark.parametrize("name", HARD_VALUES)
def test_hard_values_are_told_apart(engine, name, kind):
    model, X = one_class_each(kind, HARD_VALUES[name])
    if name == "decimal" and engine.dialect == "sqlite":
        # SQLite has no decimals. By way of text, each becomes the nearest float.
        X = X.cast(pa.schema({"x": pa.string()})).cast(pa.schema({"x": pa.float64()}))
    engine.assert_same_predictions(model, X)


def test_booleans_can_be_split_as_numbers(engine):
    model, X = one_class_each(DecisionTreeClassifier, HARD_VALUES["flags"], categorical_features=[])
    engine.assert_same_answers(model, X)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ID3Classifier])
def test_durations_are_exact_or_refused(engine, kind):
    microseconds = [-90_000_000_001, -90_000_000_000, -1, 0, 1, 10**15, 10**15 + 1, None]
    model, X = one_class_each(kind, pa.array(microseconds, pa.duration("us")))
    if engine.dialect == "sqlite":
        with pytest.raises(ValueError, match="SQLite, which has no type for durations"):
            model.to_sql("sqlite")
    else:
        engine.assert_same_answers(model, X)


NANOSECOND_TIMES = pd.to_datetime(1_700_000_000 * 10**9 + np.array([0, 1, 2, 1000, 3000]))


def test_thresholds_in_nanoseconds_are_exact_for_the_times_that_an_engine_holds(engine):
    model, X = one_class_each(DecisionTreeClassifier, NANOSECOND_TIMES)
    if engine.dialect == "postgres":
        X = X.take([0, 3, 4])  # The whole microseconds.
    engine.assert_same_answers(model, X)


def test_levels_in_nanoseconds_are_refused_where_the_engine_has_none():
    model, _ = one_class_each(ID3Classifier, NANOSECOND_TIMES)
    with pytest.raises(ValueError, match="no nanoseconds"):
        model.to_sql("postgres")


def test_sqlite_reads_every_float_as_it_was_meant():
    random = np.random.default_rng(0)
    bits_of_infinity = 2**63 - 2**52
    any_floats = random.integers(bits_of_infinity, size=3000).view(np.float64)
    short_decimals = np.round(random.random(20_000) * 100, 6)
    numbers = any_floats.tolist() + short_decimals.tolist()
    rows = ", ".join(f"({DIALECTS['sqlite'].double_literal(number)})" for number in numbers)
    with closing(sqlite3.connect(":memory:")) as connection:
        assert [number for (number,) in connection.execute(f"VALUES {rows}")] == numbers


def test_hostile_names_and_classes_are_quoted(engine):
    X = pd.DataFrame(np.eye(len(HOSTILE) + 1), columns=[*HOSTILE, "select"])
    model = DecisionTreeClassifier(device="numpy").fit(X, [*HOSTILE, ""])
    engine.assert_same_answers(model, X)


@pytest.mark.slow
def test_a_tree_may_be_deeper_than_any_nesting_limit(engine):
    model, X = chain()
    engine.assert_same_predictions(model, X)


def test_a_deep_id3_tree_stops_unseen_levels_at_their_splits(engine):
    X = np.eye(120)
    model = ID3Classifier(device="numpy").fit(X, np.arange(120))
    assert model.get_depth() == 119
    unseen = 2 * X[::9]
    engine.assert_same_predictions(model, np.concatenate([X, unseen]))


def test_a_deep_c45_tree_mixes_rows_with_gaps(engine):
    X = np.repeat(np.eye(70), 3, axis=0)
    y = np.repeat(np.arange(70) % 3, 3)
    model = C45Classifier(device="numpy", pruning=None, categorical_features=range(70)).fit(X, y)
    assert model.get_depth() > 2 * DEPTHS_PER_TERM
    gaps = np.random.default_rng(0).random(X.shape) < 0.2
    engine.assert_same_answers(model, np.where(gaps, np.nan, X))


def deepest_nesting(sql):
    depth = 0
    deepest = 0
    for word in sql.split():
        if word == "CASE":
            depth += 1
        elif word == "END":
            depth -= 1
        deepest = max(deepest, depth)
    return deepest


def test_a_bushy_tree_nests_no_deeper_than_the_limit(engine):
    x = np.arange(2.0 ** (MAX_NESTING + 2))
    X = x[:, None]
    model = DecisionTreeRegressor(device="numpy").fit(X, x)
    assert deepest_nesting(model.to_sql("sqlite")) == MAX_NESTING
    engine.assert_same_answers(model, near_thresholds(model, X))


@pytest.mark.parametrize("name", ["labor", "vote"])
def test_c45_mixes_the_same_answers_on_real_tables_with_gaps(engine, name):
    X, y = real.load(name)
    engine.assert_same_answers(C45Classifier(device="numpy").fit(X, y), X)


def test_c45_gives_a_tie_to_the_first_class(engine):
    model = C45Classifier(device="numpy").fit([[1], [2], [3], [7], [8], [9]], list("bbbaaa"))
    assert engine.evaluate(model, np.array([[np.nan], [1]])) == ["a", "b"]


@pytest.mark.slow
def test_as_many_trees_as_are_allowed_are_summed_in_float64_and_in_order(engine):
    n_trees = expression.MAX_TREES
    fitted = DecisionTreeRegressor(device="numpy").fit([[0.0], [1.0]], [0.1, 0.7])._fitted()
    forest = replace(fitted, trees=[fitted.tree] * n_trees)
    sql = expression.sql(forest, engine.dialect, probability=None, output=None)
    leaf_values = fitted.tree.value[1:, 0, 0]
    sums_in_order = np.cumsum([leaf_values] * n_trees, axis=0)[-1]
    assert engine.run(sql, pa.table({"x0": [0, 1]})) == (sums_in_order / n_trees).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_a_lone_leaf_answers_every_row(engine, kind):
    model = kind(device="numpy").fit([[1.0], [1.0]], [3, 3])
    engine.assert_same_answers(model, np.array([[np.nan], [2.0]]))


@pytest.mark.parametrize("labels", [[False, True], [-1.0, 2.0], [2**62, 2**62 + 1]])
def test_classes_keep_their_type(engine, labels):
    X = np.array([[0.0], [1.0]])
    engine.assert_same_answers(DecisionTreeClassifier(device="numpy").fit(X, labels), X)


def test_feature_names_rename_columns(engine):
    model = DecisionTreeClassifier(device="numpy").fit(pd.DataFrame({"": [1, 2]}), [0, 1])
    assert engine.evaluate(model, pa.table({"b": [2, 1]}), feature_names=["b"]) == [1, 0]


def test_sqlite_reports_an_absent_column():
    model, _ = one_class_each(DecisionTreeClassifier, [1, 2])
    with pytest.raises(sqlite3.OperationalError, match="no such column: x"):
        run_in_sqlite(model.to_sql("sqlite"), pa.table({"y": [1]}))


EXPECTED_SQL = {
    "mysql": r"""CASE
  WHEN CAST(CONVERT(`a``\` USING utf8mb4) AS BINARY) = X'27735c0a' THEN _utf8mb4 'it''s'
  WHEN `n` <= 1.5e0 THEN _utf8mb4 'low'
  ELSE _utf8mb4 X'e9ab98'
END""",
    "bigquery": r"""CASE
  WHEN `a\`\\` = '\'s\\\n' THEN 'it\'s'
  WHEN `n` <= 1.5 THEN 'low'
  ELSE '高'
END""",
}


@pytest.mark.parametrize("dialect", EXPECTED_SQL)
def test_dialects_that_are_not_run_keep_their_spelling(dialect):
    X = pd.DataFrame({"a`\\": ["'s\\\n"] * 3 + ["b"] * 4, "n": [1, 2, 2, 1, 2, 2, 2]})
    model = DecisionTreeClassifier(device="numpy").fit(X, ["it's"] * 3 + ["low"] + ["高"] * 3)
    assert model.to_sql(dialect) == EXPECTED_SQL[dialect]


def test_bigquery_gets_durations_with_two_digits_of_minutes_and_seconds():
    model, _ = one_class_each(ID3Classifier, pd.to_timedelta([-4000, -3661.5, 7], unit="s"))
    sql = model.to_sql("bigquery")
    assert "INTERVAL '-1:01:01.5' HOUR TO SECOND" in sql
    assert "INTERVAL '0:00:07' HOUR TO SECOND" in sql


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "oracle"}, "dialect must be one of"),
        ({"probability": 7}, r"probability must be one of the classes \[0, 1\]"),
        ({"probability": [0, 1]}, "probability must be one of"),
        ({"output": 1}, "output must"),
        ({"feature_names": ["a"]}, "feature_names must be a list of 2"),
        ({"feature_names": ["a", "A"]}, "SQLite cannot tell from another"),
        ({"feature_names": ["a" * 63, "a" * 64], "dialect": "postgres"}, "tell from another"),
        ({"feature_names": ["", "b"], "dialect": "duckdb"}, "DuckDB cannot have"),
    ],
)
def test_bad_arguments_are_named(options, message):
    model = DecisionTreeClassifier(device="numpy").fit([[0, 0], [1, 1]], [0, 1])
    with pytest.raises(ValueError, match=message):
        model.to_sql(**options)


def test_a_model_must_be_fitted():
    with pytest.raises(NotFittedError):
        DecisionTreeClassifier().to_sql()


def test_a_regressor_has_no_probability():
    model, _ = mixed_model(DecisionTreeRegressor, 0)
    with pytest.raises(ValueError, match="probability is for classifiers"):
        model.to_sql(probability=1)


@pytest.mark.parametrize(
    ("levels", "dialect", "message"),
    [(["a\0b", "c"], "sqlite", "NUL"), ([1.0, np.inf], "mysql", "MySQL, which has no infinity")],
)
def test_a_level_that_the_engine_cannot_spell_is_refused(levels, dialect, message):
    model, _ = one_class_each(ID3Classifier, levels)
    with pytest.raises(ValueError, match=message):
        model.to_sql(dialect)


@pytest.mark.parametrize("unit", ["characters", "nodes", "trees"])
def test_a_model_beyond_a_limit_is_refused(monkeypatch, unit):
    model, _ = mixed_model(C45Classifier, 0)
    if unit == "characters":
        monkeypatch.setattr(DIALECTS["sqlite"], "max_characters", 0)
    else:
        monkeypatch.setattr(expression, f"MAX_{unit.upper()}", 0)
    with pytest.raises(ValueError, match=f"too large for SQL.* 0 {unit}"):
        model.to_sql()


def test_duckdb_gets_each_classs_probability_once():
    random = np.random.default_rng(0)
    forest = RandomForestClassifier(3, max_depth=4, random_state=0)
    forest.fit(random.normal(size=(300, 4)), np.arange(300) % 26)
    probabilities = [forest.to_sql("duckdb", probability=label) for label in range(26)]
    assert [forest.to_sql("duckdb").count(text) for text in probabilities] == [1] * 26


def test_a_statement_longer_than_the_engine_takes_is_refused():
    forest = RandomForestClassifier(random_state=0).fit(*real.load("credit-g"))
    assert len(forest.to_sql("duckdb")) > 2**20
    with pytest.raises(ValueError, match="1,048,576 characters, the limit for BigQuery"):
        forest.to_sql("bigquery")
