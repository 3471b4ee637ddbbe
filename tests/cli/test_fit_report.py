"""What `gputree fit` says of held-out rows, and the flags that weigh or constrain a fit."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import gputree
from gputree.cli.evaluation import importances
from gputree.cli.labelled_rows import LabelledRows
from tests.cli.commands import DATA, UNPRUNED, error_of, fit, numbers, table_after, write_csv

CREDIT = DATA / "credit-g.csv"


def test_a_tree_that_calls_every_loan_good_is_reported():
    result = fit(CREDIT, "--max-depth", 1, target="class")
    assert table_after(result.stdout, "actual \\") == {"bad": ["0", "75"], "good": ["0", "175"]}
    assert "Warning: The model never predicts the class 'bad'. " in result.stderr

    weighted = fit(
        CREDIT, "--max-depth", 1, "--class-weight", "bad=5", *UNPRUNED[:2], target="class"
    )
    assert "never predicts" not in weighted.stderr


@pytest.mark.parametrize(("holdout", "where"), [(0, ""), (0.5, " on the held-out rows")])
def test_a_forest_that_misses_a_class_is_reported(holdout, where):
    file = write_csv(x=[0] * 40 + [1] * 40, y="a" * 34 + "c" * 6 + "b" * 40)
    result = fit(file, "--algorithm", "forest", "--trees", 3, "--holdout", holdout)
    assert f"never predicts the class 'c'{where}. " in result.stderr


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_noise_of_many_values_is_important_only_in_training(task):
    random = np.random.default_rng(0)
    signal = random.integers(2, size=600)
    y = np.where(random.random(600) < 0.8, signal, 1 - signal)
    file = write_csv(noise=random.random(600), signal=signal, y=y)

    held_out = fit(file, "--task", task, "--prune", "none").stdout
    in_training = fit(file, "--task", task, *UNPRUNED).stdout

    assert next(iter(table_after(held_out, "Important columns"))) == "signal"
    assert next(iter(table_after(in_training, "Important columns"))) == "noise"
    assert "gain in training" in in_training

    forest = fit(file, "--task", task, "--algorithm", "forest", "--trees", 5, "--holdout", 0)
    assert next(iter(table_after(forest.stdout, "Important columns  fall in"))) == "signal"
    assert '"oob_importances":' not in Path("m.json").read_text()


def test_importances_of_a_large_table_cost_a_sample_of_its_most_used_columns(monkeypatch):
    monkeypatch.setattr(importances, "_MAX_ROWS", 2000)
    monkeypatch.setattr(importances, "_MAX_SHUFFLED_COLUMNS", 2)
    columns = np.random.default_rng(0).integers(2, size=(4, 6000))
    X = pa.table(list(columns), names=list("abcd"))
    y = 1.0 * columns[1] + 4.0 * columns[3]
    model = gputree.DecisionTreeRegressor(device="numpy").fit(X, y)
    sizes = []
    predict = model.predict
    monkeypatch.setattr(model, "predict", lambda X: sizes.append(len(X)) or predict(X))

    table = importances.importance_table(model, LabelledRows(X, y), seed=0)

    assert sizes == [2000, 2 * 2000]
    # Shuffling changes a fair coin in half of the rows.
    rises = {name: float(rise) for name, rise, _ in table.lines}
    assert rises == pytest.approx({"d": 4 * 0.5**0.5, "b": 0.5**0.5}, rel=0.05)
    assert "Only the 2 columns" in table.note


@pytest.mark.parametrize("seed", range(3))
def test_a_class_too_rare_for_a_plain_sample_still_shows_its_column(seed, monkeypatch):
    monkeypatch.setattr(importances, "_MAX_ROWS", 200)
    y = np.arange(20_000) % 2000 == 0
    X = pa.table({"x": y.astype(float)})
    model = gputree.DecisionTreeClassifier(device="numpy").fit(X, y)
    ((_, rise, _),) = importances.importance_table(model, LabelledRows(X, y), seed).lines
    assert float(rise) >= y.mean()  # Each rare row is then wrong.


def test_no_column_is_important_to_a_single_leaf():
    file = write_csv(x=range(200), y=np.random.default_rng(0).random(200))
    assert "No column raises the RMSE" in fit(file, "--min-samples-leaf", 200).stdout


def test_weights_reach_the_model_and_its_scores():
    file = write_csv(x=[1, 1, 1, 1, 1, 1], W=[5, 1, 1, 1, 0, ""], y=[*"abbbc", ""])
    result = fit(file, "--weight", "w", "--prune", "none", "--test", file)
    assert result.model.feature_names_in_.tolist() == ["x"]
    assert result.model.tree_.value[0, 0].tolist() == [5 / 8, 3 / 8]
    assert "2 classes\nTable    4 rows, 1 column (0 categorical), weighted by W" in result.stdout
    assert result.scores("Accuracy") == [62.5, 62.5]
    assert numbers(table_after(result.stdout, "actual \\")["a"]) == [5, 0]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, ""], "'w' .* is missing in row 2"),
        ([-2, 1], "'w' .* is -2 in row 1"),
        ([1, "inf"], "is inf in row 2"),
        ([0, 0], "0 in every row"),
        (["light", "heavy"], "--weight needs numbers"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    file = write_csv(x=[1, 2], w=weights, y="ab")
    assert re.search(message, error_of("fit", file, "--target", "y", "--weight", "w"))


@pytest.mark.parametrize("flags", ["--prune none", "--prune error_based", "--algorithm forest"])
def test_a_monotonic_column_moves_the_second_class_one_way(flags):
    random = np.random.default_rng(0)
    age = random.integers(50, size=200)
    file = write_csv(Age=age, y=np.where(random.random(200) < age / 50, "yes", "no"))
    trees = ["--trees", 3] if "forest" in flags else []

    result = fit(file, "--monotonic", "age=+1", "--holdout", 0, *flags.split(), *trees)

    steps = np.diff(result.model.predict_proba(pa.table({"Age": range(50)}))[:, 1])
    assert steps.min() >= 0
    assert steps.max() > 0
    assert "the probability of yes only rises with Age" in result.stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--monotonic x", "as in age=+1"),
        ("--monotonic x=2", "as in age=+1"),
        ("--monotonic x=1,X=-1", "twice"),
        ("--monotonic z=1", "no column 'z' (--monotonic)"),
        ("--monotonic kind=1", "no order"),
        ("--monotonic x=1 --ignore x", "does not learn from"),
        ("--monotonic x=1 --target kind", "has 3 classes"),
        ("--monotonic x=1 --algorithm c45", "--monotonic does not apply"),
        ("--weight y", "both name 'y'"),
        ("--weight x --test bare.csv", "bare.csv has no column 'x' (--weight"),
    ],
)
def test_bad_input_exits_with_one_message(flags, message):
    write_csv("bare.csv", kind="a", y="a")
    file = write_csv(x=[1, 2, 3], kind="abc", y="aab")
    assert message in error_of("fit", file, "--target", "y", *flags.split())
