"""A booster's SQL gives its numbers, probabilities and classes, in real engines."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gputree import DecisionTreeRegressor
from gputree.export.fitted import Boosting
from gputree.export.sql.cases import MAX_NESTING
from gputree.export.sql.engines import DIALECTS
from gputree.export.sql.expression import sql
from tests.export.boosters import CLASS_LINKS, LINKS, assemble_booster
from tests.export.databases import run_in_sqlite


def evaluate(database, booster, probability=None):
    return database.run(sql(booster.fitted, database.dialect, probability, None), booster.X)


def assert_same_answers(database, booster, rtol=1e-14):
    if booster.fitted.classes is None:
        np.testing.assert_allclose(evaluate(database, booster), booster.values, rtol)
        return
    assert evaluate(database, booster) == booster.labels
    for index in (0, -1):
        probabilities = evaluate(database, booster, booster.classes[index])
        np.testing.assert_allclose(probabilities, booster.values[:, index], rtol, atol=1e-300)


@pytest.mark.parametrize("link", LINKS)
def test_every_link_gives_the_same_answers(database, link):
    assert_same_answers(database, assemble_booster(link))


@pytest.mark.parametrize("link", CLASS_LINKS)
@pytest.mark.parametrize("scale", [200, 1e100, 1e-320])
def test_extreme_scores_neither_overflow_nor_underflow(database, link, scale):
    assert_same_answers(database, assemble_booster(link, 3, scale), rtol=1e-12)


def test_one_chain_of_trees_is_added_in_order(database):
    n_rounds = DIALECTS[database.dialect].max_chained_trees
    booster = assemble_booster("identity", n_rounds, max_depth=1)
    assert evaluate(database, booster) == booster.values.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("link", "n_rounds"), [("logit", 2100), ("softmax", 501)])
def test_thousands_of_trees_stay_within_the_height_of_an_expression(database, link, n_rounds):
    booster = assemble_booster(link, n_rounds, scale=0.05, max_depth=1)
    probabilities = evaluate(database, booster, booster.classes[1])
    np.testing.assert_allclose(probabilities, booster.values[:, 1], rtol=1e-13)


def test_bushy_trees_leave_room_in_sqlites_parser_for_a_query_around_them():
    X = pd.DataFrame({"x": np.arange(2.0 ** (MAX_NESTING + 1))})
    fitted = DecisionTreeRegressor(device="numpy").fit(X, X["x"] / 100)._fitted()
    boosting = Boosting(np.array([0.0, 1, 2]), "softmax", np.empty(0), np.empty(0))
    fitted = replace(fitted, trees=[fitted.tree] * 6, classes=[np.arange(3)], boosting=boosting)
    expression = sql(fitted, "sqlite", None, None, threshold=(1, 0.2))
    assert run_in_sqlite(f"(SELECT coalesce({expression}, -1))", X[:3]) == [1] * 3


def test_sqlite_gets_an_exp_that_needs_no_mathematical_functions():
    random = np.random.default_rng(0)
    x = np.concatenate([random.uniform(-700, 700, 500), random.normal(size=500), range(-9, 9)])
    expression = DIALECTS["sqlite"].bounded_exp("x")
    assert set(re.findall(r"(\w+)\(", expression)) == {"CAST", "max", "min"}
    results = run_in_sqlite(expression, pd.DataFrame({"x": x}))
    np.testing.assert_allclose(results, np.exp(x), rtol=2e-15)


@pytest.mark.parametrize("link", CLASS_LINKS)
def test_a_tie_goes_to_the_first_class(database, link):
    booster = assemble_booster(link, 1, scale=0)
    assert set(evaluate(database, booster)) == {booster.classes[0]}


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [
        (
            "mysql",
            "(1 / (1 + EXP(LEAST(GREATEST((-0.5e0 + CASE WHEN `x0` <= 0.5e0 THEN -1.0e0 "
            "ELSE 2.0e0 END) * -1.0e0, -700.0e0), 700.0e0))))",
        ),
        (
            "bigquery",
            "(1 / (1 + EXP(LEAST(GREATEST((-0.5 + CASE WHEN `x0` <= 0.5 THEN -1.0 "
            "ELSE 2.0 END) * -1.0, -700.0), 700.0))))",
        ),
    ],
)
def test_dialects_that_are_not_run_keep_their_spelling(dialect, expected):
    fitted = DecisionTreeRegressor(device="numpy").fit([[0], [1], [1]], [-1, 2, 2])._fitted()
    boosting = Boosting(np.array([-0.5]), "logit", np.empty(0), np.empty(0))
    fitted = replace(fitted, classes=[np.arange(2)], boosting=boosting)
    assert sql(fitted, dialect, 1, None).split() == expected.split()
