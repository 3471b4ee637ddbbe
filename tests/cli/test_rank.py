"""`gputree rank`."""

import re

import pytest

from tests.cli.commands import DATA, error_of, run, write_csv


def test_rank_gives_the_textbook_gains_best_first():
    lines = run("rank", DATA / "watermelon-3.csv", "--target", "好瓜").stdout.splitlines()
    assert lines[0].split() == ["column", "cut", "gain", "split_info", "gain_ratio", "gini_index"]
    assert lines[1].split() == ["纹理", "-", "0.3806", "1.4466", "0.2631", "0.2771"]
    assert lines[2].split()[:3] == ["含糖率", "0.126", "0.3493"]


def test_rank_prints_dates_and_names_as_they_are():
    file = write_csv(**{"[red]day": ["2024-01-01", "2024-01-03"], "y": "ab"})
    output = run("rank", file, "--target", "y").stdout
    assert re.search(r'"\[red\]day" +2024-01-02 +1.0000', output)


@pytest.mark.parametrize(
    ("y", "message"),
    [(["", ""], "no values"), ([1, "inf"], "infinite in row 2"), ([0.5, 1], "fractions")],
)
def test_a_target_that_is_not_classes_is_refused(y, message):
    file = write_csv(x=[1, 2], y=y)
    assert message in error_of("rank", file, "--target", "y", "--task", "classification")


@pytest.mark.parametrize(
    ("y", "flags", "last_measure"),
    [
        (range(30), [], "gini_index"),
        ([f"{value}.0" for value in range(30)], [], "gini_index"),
        ([f"2024-01-{day + 1:02}" for day in range(30)], [], "gini_index"),
        (range(30), ["--task", "regression"], "r2"),
        ([value / 2 for value in range(30)], [], "r2"),
    ],
)
def test_only_fractions_or_the_flag_mean_regression(y, flags, last_measure):
    output = run("rank", write_csv(x=range(30), y=y), "--target", "y", *flags).stdout
    assert output.splitlines()[0].split()[-1] == last_measure


def test_a_regression_ranks_by_the_weighted_fall_in_squared_error():
    file = write_csv(kind="abab", x=[1, 2, 3, 4], w=[3, 3, 1, 1], y=[0.5, 0.5, 4.5, 4.5])
    lines = run("rank", file, "--target", "y", "--weight", "w").stdout.splitlines()
    assert [line.split() for line in lines[1:]] == [
        ["x", "2.5", "3", "1.0000"],
        ["kind", "-", "0", "0.0000"],
    ]
