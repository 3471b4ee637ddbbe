"""`gputree show`."""

import sqlite3
from pathlib import Path

import pytest

from tests.cli.commands import UNPRUNED, WEATHER, error_of, fit, predict, run, write_csv


def test_each_text_format_is_the_librarys():
    model = fit(WEATHER, "--algorithm", "id3", target="play").model
    for flags, expected in [
        ("", model.to_text()),
        ("--max-depth 1", model.to_text(max_depth=1)),
        ("--details", model.to_text(details=True)),
        ("--details --as dot", model.to_dot(details=True)),
        ("--details --as html", model.to_html(details=True)),
        ("--as rules", str(model.rules())),
        ("--as dot", model.to_dot()),
        ("--as html", model.to_html()),
        ("--as sql --dialect mysql", model.to_sql(dialect="mysql")),
    ]:
        assert run("show", "m.json", *flags.split()).stdout.strip() == expected.strip()


def test_a_picture_is_asked_for_by_flag_or_by_suffix():
    fit(WEATHER, "--algorithm", "id3", target="play")
    assert "</svg>" in run("show", "m.json", "--as", "svg", "--details").stdout
    run("show", "m.json", "-o", "tree.png")
    assert Path("tree.png").read_bytes().startswith(b"\x89PNG")


def test_sql_gives_the_probability_of_a_numeric_class():
    fit(write_csv(x=[1, 1, 1, 1, 2], y=[0, 1, 1, 1, 0]), *UNPRUNED)
    sql = run("show", "m.json", "--as", "sql", "--probability", 1).stdout
    query = f"SELECT {sql} FROM (SELECT 1 AS x)"
    assert sqlite3.connect(":memory:").execute(query).fetchall() == [(0.75,)]


@pytest.mark.parametrize("flags", ["--prune none", "--algorithm forest --trees 3"])
@pytest.mark.parametrize("threshold", ["2=0.1", "1=0.9"])
def test_sql_with_a_threshold_decides_as_predict_does(flags, threshold):
    fit(write_csv(x="00001111" * 30, y="00121112" * 30), "--holdout", 0, *flags.split())
    expected = predict(write_csv(x=[0, 1]), "--threshold", threshold).columns["prediction"]
    sql = run("show", "m.json", "--threshold", threshold).stdout
    query = f"SELECT {sql} FROM (SELECT 0 AS x UNION ALL SELECT 1)"
    assert [str(label) for (label,) in sqlite3.connect(":memory:").execute(query)] == expected
    assert expected != predict("t.csv").columns["prediction"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.json", "No such file"),
        ("m.json --as rules --max-depth 1", "--max-depth needs --as text"),
        ("m.json --as sql --details", "--details needs --as text"),
        ("m.json --as text --threshold 0.5", "--threshold needs --as sql"),
        ("m.json --threshold 0.5", "predicts numbers"),
        ("m.json --threshold 0.5 --probability a", "only one"),
        ("m.json --as sql --dialect oracle", "--dialect"),
        ("m.json --as sql --probability a", "predicts numbers"),
    ],
)
def test_bad_input_exits_with_one_message(arguments, message):
    fit(write_csv(x=[1, 2], y=[0.5, 1]), *UNPRUNED)
    assert message in error_of("show", *arguments.split())
