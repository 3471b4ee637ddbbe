"""The commands on a saved rule list."""

import sqlite3
from pathlib import Path

import pyarrow as pa
import pytest

import gputree
from tests.cli.commands import error_of, predict, run, table_after, write_csv


@pytest.fixture(autouse=True)
def rules():
    """In m.json: old people in Oslo say yes, and so does a quarter of the others."""
    X = pa.table({"age": [20, 20, 60, 60] * 40, "city": ["Lima", "Oslo"] * 80})
    y = ["no", "no", "no", "yes"] * 30 + ["yes"] * 40
    rules = gputree.DecisionTreeClassifier().fit(X, y).rule_list(X, y)
    rules.save("m.json")
    write_csv(city=["Oslo", "Lima", "Pune"], age=[70, 70, 10], y=["yes", "yes", "no"])
    return rules


def test_predictions_rules_and_reasons_are_the_lists(rules):
    X = gputree.read_table("t.csv").select(["age", "city"])
    columns, stderr = predict("t.csv", "--proba", "--explain", "--reasons", 2)

    assert columns["prediction"] == rules.predict(X).tolist()
    assert list(map(float, columns["proba_yes"])) == rules.predict_proba(X)[:, 1].tolist()
    lines = rules.to_text().splitlines()[1:]
    assert columns["rule"] == [lines[index] for index in rules.apply(X)]
    assert columns["reason_1"] == ["age = 70 (rule 1: age > 40)", *["no rule applies"] * 2]
    assert columns["reason_2"] == ["city = Oslo (rule 1: city = Oslo)", "", ""]
    assert 'meet only "!=" and "not in": \'Pune\'' in stderr


def test_show_gives_text_and_sql(rules):
    assert run("show", "m.json").stdout.strip() == rules.to_text()
    assert run("show", "m.json", "--as", "rules").stdout.strip() == rules.to_text()
    assert run("show", "m.json", "--dialect", "mysql").stdout.strip() == rules.to_sql("mysql")
    assert "rule list cannot be shown as png" in error_of("show", "m.json", "-o", "rules.png")
    assert "--details needs a tree" in error_of("show", "m.json", "--details")


@pytest.mark.parametrize(("threshold", "expected"), [("0.25", "yes"), ("0.26", "no")])
def test_a_threshold_holds_in_predict_and_in_sql(threshold, expected):
    assert predict("t.csv", "--threshold", threshold).columns["prediction"][1] == expected
    sql = run("show", "m.json", "--threshold", threshold).stdout
    query = f"SELECT {sql} FROM (SELECT 70 AS age, 'Lima' AS city)"
    assert sqlite3.connect(":memory:").execute(query).fetchall() == [(expected,)]


def test_evaluate_scores_a_list_and_its_page_shows_the_rules():
    report = run("evaluate", "m.json", "t.csv", "--target", "y", "-o", "report.html").stdout
    assert "1 rule and a default" in report
    assert table_after(report, "actual \\") == {"no": ["1", "0"], "yes": ["1", "1"]}
    assert "if age &gt; 40 and city = Oslo then yes" in Path("report.html").read_text()
