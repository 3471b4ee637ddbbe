"""`gputree fit --algorithm boosting`, and the other commands on its model."""

import re
import sqlite3
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import gputree
from tests.cli.commands import WEATHER, error_of, fit, predict, run, write_csv

QUICK = ("--algorithm", "boosting", "--max-depth", 2, "--learning-rate", 0.5, "--holdout", 0)


def noisy_file(classes=None):
    random = np.random.default_rng(0)
    x = random.integers(10, size=300)
    kind = random.choice(["p", "q"], 300)
    y = x + 3 * (kind == "q") + 3 * random.normal(size=300)
    if classes:
        y = np.array(classes)[np.digitize(y, [5, 8][: len(classes) - 1])]
    return write_csv(x=x, kind=kind, y=y)


@pytest.mark.parametrize("classes", [None, ["a", "b"], ["a", "b", "c"]])
def test_early_stopping_chooses_the_rounds_and_every_command_takes_the_model(classes):
    file = noisy_file(classes)
    model, report, _ = fit(file, *QUICK)
    assert 10 < model.n_iter_ < model.max_iter == 1000
    assert f"Rounds   {model.n_iter_}, chosen by early stopping on a random tenth" in report

    columns = predict(file, "--reasons", 1).columns
    expected = model.predict(gputree.read_table(file, ignore="y"))
    assert columns["prediction"] == list(map(str, expected.tolist()))
    assert all(re.match("(x|kind) = ", reason) for reason in columns["reason_1"])

    evaluation = run("evaluate", "m.json", file, "-o", "report.html").stdout
    assert re.search("Important columns.*\nx ", evaluation)
    assert "fitted to as many rows" in evaluation
    assert "A booster adds up" in Path("report.html").read_text()
    assert "booster cannot be shown as text" in error_of("show", "m.json")


def test_sql_with_a_threshold_decides_as_predict_does():
    fit(noisy_file(["a", "b"]), *QUICK, "--trees", 5)
    file = write_csv(x=range(10), kind="p" * 10)
    expected = predict(file, "--threshold", "a=0.7").columns["prediction"]
    sql = run("show", "m.json", "--threshold", "a=0.7").stdout
    query = f"SELECT {sql} FROM (SELECT ? AS x, 'p' AS kind)"
    database = sqlite3.connect(":memory:")
    assert [database.execute(query, [x]).fetchone()[0] for x in range(10)] == expected
    assert set(expected) == {"a", "b"}


def test_the_flags_reach_the_booster_and_a_limit_on_rounds_is_reported():
    flags = "--trees 3 --l2-regularization 2 --loss absolute_error --monotonic x=-1 --seed 4"
    model, report, _ = fit(noisy_file(), *QUICK, *flags.split())
    expected = {
        "max_iter": 3,
        "learning_rate": 0.5,
        "l2_regularization": 2,
        "loss": "absolute_error",
        "monotonic_cst": {"x": -1},
        "random_state": 4,
    }
    assert {name: model.get_params()[name] for name in expected} == expected
    assert "Rounds   3, the most that --trees allows" in report


def test_weights_of_rows_and_of_classes_multiply():
    file = write_csv(x=[0] * 100, w=[1, 3] * 50, y="ab" * 50)
    model = fit(file, *QUICK, "--weight", "w", "--class-weight", "a=6").model
    assert model.predict_proba(pa.table({"x": [0]}))[0] == pytest.approx([2 / 3, 1 / 3], abs=1e-4)


def test_ordered_rows_stop_on_the_last_and_a_class_only_there_is_still_learned():
    file = write_csv(x=range(100), y="ab" * 49 + "ac")
    model, report, _ = fit(file, *QUICK, "--ordered", "--trees", 30)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model._fitted().trees[0].n_node_samples[0] == 91
    assert "the last tenth" in report


def test_a_tiny_table_is_not_divided_and_its_single_leaves_are_explained():
    report = fit(WEATHER, "--algorithm", "boosting", "--trees", 2, target="play").stdout
    assert "Rounds   2, since the rows are too few" in report
    assert "--min-samples-leaf, which is 20" in report


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--prune pessimistic", "A booster is not pruned"),
        ("--criterion gini", "--criterion does not apply to --algorithm boosting"),
        ("--trees 0", "--trees must be from 1"),
        ("--learning-rate 0", "--learning-rate must be"),
        ("--loss poisson", "--loss does not apply to classification"),
        ("--algorithm cart --learning-rate 1", "--learning-rate does not apply"),
    ],
)
def test_bad_input_exits_with_one_message(flags, message):
    arguments = ["fit", WEATHER, "--target", "play", "--algorithm", "boosting", *flags.split()]
    assert message in error_of(*arguments)


@pytest.mark.parametrize(
    ("y", "flags", "message"),
    [
        ("a" * 8, "", "The target has only 1 class"),
        (
            [-0.5, 1] * 4,
            "--loss poisson",
            "--loss poisson requires non-negative targets, but one is",
        ),
        ([0.5] * 4 + [1] * 4, "--learning-rate 1e6 --min-samples-leaf 1", "Lower --learning-rate"),
    ],
)
def test_what_the_booster_refuses_is_told_in_flags(y, flags, message):
    file = write_csv(x=range(8), y=y)
    assert message in error_of("fit", file, "--target", "y", *QUICK, *flags.split())


def test_a_model_is_kept_although_the_rows_that_are_not_held_out_have_one_class():
    file = write_csv(x=range(8), y="aaaaaaab")
    model, report, stderr = fit(file, "--algorithm", "boosting", "--trees", 1, "--ordered")
    assert model.classes_.tolist() == ["a", "b"]
    assert "Held-out" not in report
    assert "only one class is left" in stderr


@pytest.mark.parametrize(
    "model",
    [
        gputree.HistGradientBoostingRegressor(max_iter=1),
        gputree.HistGradientBoostingRegressor(max_iter=1, early_stopping=True),
        gputree.HistGradientBoostingRegressor(
            max_iter=1, early_stopping=True, validation_fraction=33
        ),
        gputree.HistGradientBoostingRegressor(
            max_iter=1, early_stopping=True, validation_fraction=None
        ),
        gputree.GradientBoostingRegressor(n_estimators=1, subsample=0.7),
        gputree.GradientBoostingRegressor(n_estimators=1, subsample=0.7, n_iter_no_change=1),
    ],
)
def test_evaluate_knows_a_boosters_training_rows_whatever_it_set_aside(model):
    x = np.arange(215.0)
    model.fit(x[:, None], x).save("m.json")
    for n_rows, is_warned in [(215, True), (100, False)]:
        file = write_csv(x0=x[:n_rows], y=x[:n_rows])
        report = run("evaluate", "m.json", file, "--target", "y").stdout
        assert ("fitted to as many rows" in report) == is_warned
