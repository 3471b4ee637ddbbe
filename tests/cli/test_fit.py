"""`gputree fit` on one file."""

import re
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import gputree
from gputree.cli import fit_plan
from gputree.cli.algorithms import Prune
from gputree.cli.target_column import MAX_CLASSES
from tests.cli.commands import DATA, UNPRUNED, WEATHER, error_of, fit, run, write_csv


@pytest.mark.parametrize("algorithm", ["id3", "c45"])
def test_the_saved_model_is_fitted_to_all_rows(algorithm):
    result = fit(WEATHER, "--algorithm", algorithm, target="play")
    assert result.model.get_n_leaves() == 5
    assert result.model.tree_.n_node_samples[0] == 14
    assert "5 leaves" in result.stdout
    assert re.search(r"Important columns.*\n(outlook|humidity|wind) +\d+", result.stdout)


@pytest.mark.parametrize("name", list(Prune))
def test_every_pruning_works_on_a_tiny_table(name):
    result = fit(WEATHER, "--prune", name, target="play")
    pruning = result.model.pruning or "none"
    assert getattr(pruning, "name", pruning) == name
    assert "Warning" not in result.stderr


def test_noise_is_pruned_by_default():
    random = np.random.default_rng(0)
    x = random.random(300)
    is_flipped = random.random(300) < 0.1
    file = write_csv(x=x, y=(x > 0.5) ^ is_flipped)
    assert fit(file).model.get_n_leaves() == 2
    assert fit(file, "--prune", "none").model.get_n_leaves() > 30


@pytest.mark.parametrize("seed", range(4))
def test_pruning_keeps_all_classes_of_a_small_sorted_table(seed):
    accuracy, _ = fit(DATA / "iris.csv", "--seed", seed, target="class").scores("Accuracy")
    assert accuracy > 90


def test_scores_on_a_test_file_are_scikit_learns():
    header, *rows = (DATA / "vote.csv").read_text().splitlines(keepends=True)
    Path("train.csv").write_text(header + "".join(rows[:299]))
    Path("test.csv").write_text(header + "".join(rows[299:]))
    target = header.strip().split(",")[-1]

    result = fit("train.csv", "--test", "test.csv", "--min-samples-leaf", 20, target=target)

    y_train = gputree.read_table("train.csv")[target].to_numpy() == "republican"
    test = gputree.read_table("test.csv")
    y = test[target].to_numpy() == "republican"
    of_model = result.model.predict_proba(test.drop_columns(target))[:, 1]
    of_constant = np.full(len(y), y_train.mean())
    for name, metric, tolerance in [
        ("Accuracy", lambda y, p: 100 * metrics.accuracy_score(y, p > 0.5), 0.05),
        ("Log-loss", metrics.log_loss, 5e-5),
        ("AUC", metrics.roc_auc_score, 5e-5),
    ]:
        expected = [metric(y, of_model), metric(y, of_constant)]
        assert result.scores(name) == pytest.approx(expected, abs=tolerance)


def test_classes_that_only_the_test_file_has_are_errors():
    train = write_csv(x=[1, 2], y=["007", "a"])
    test = write_csv("test.csv", y=["007", "08"], x=[1, 2])
    result = fit(train, "--test", test)
    assert result.scores("Accuracy") == [50, 50]
    assert "training lacked: '08'" in result.stderr


def test_a_test_file_with_none_of_the_classes_is_refused():
    train = write_csv(x=[1, 2], y=["007", "a"])
    test = write_csv("test.csv", x=[1], y=["b"])
    assert "Training had '007', 'a'" in error_of("fit", train, "--target", "y", "--test", test)


@pytest.mark.parametrize(
    ("y", "flags", "classes"),
    [
        ([0, 1] * 3, [], [0, 1]),
        (["0.0", "1.0"] * 3, [], [0, 1]),
        ([0, 1] * 3, ["--task", "regression"], None),
        ([0.5, 1] * 3, [], None),
        ([0.5, 1] * 3, ["--categorical", "y"], ["0.5", "1"]),
        ([10, 20, 30, 40, 50, 60], [], None),
        ([10, 20, 30, 40, 50, 60], ["--task", "classification"], [10, 20, 30, 40, 50, 60]),
    ],
)
def test_the_target_or_a_flag_decides_the_task(y, flags, classes):
    model = fit(write_csv(x=range(6), y=y), *UNPRUNED, *flags).model
    actual = model.classes_.tolist() if hasattr(model, "classes_") else None
    assert repr(actual) == repr(classes)  # Unlike `==`, this tells 1 from 1.0.


def test_ids_are_left_out_and_missing_targets_counted():
    file = write_csv(
        name=[f"n{i}" for i in range(20)],
        PassengerId=range(20),
        paid=range(20),
        junk=["1/2/24"] * 20,
        y=["", "", ""] + ["a"] * 8 + ["b"] * 9,
    )
    result = fit(file, "--ignore", "junk")
    assert result.model.feature_names_in_.tolist() == ["paid"]
    assert re.search(
        r"Left out column 'name'.*\n.*'PassengerId'.*\n.*Dropped 3 rows", result.stderr
    )
    assert "17 rows" in result.stdout

    with_name = fit(file, "--ignore", "junk,paid", "--categorical", "name")
    assert with_name.model.feature_names_in_.tolist() == ["name"]


@pytest.mark.parametrize(
    ("x", "y", "flags", "reason"),
    [
        ([1], "a", [], "only one row"),
        ([1, 2, 3], "aaa", [], "only one class"),
        ([1, 1, 1], "aba", [], "every column is constant"),
        (range(12), "ab" * 6, [], "pruning removed every split"),
        (range(6), "aaabbb", ["--min-samples-leaf", 4], "within the limits"),
    ],
)
def test_a_single_leaf_is_explained(x, y, flags, reason):
    assert reason in fit(write_csv(x=x, y=y), *flags).stdout


def test_every_limit_reaches_the_estimator():
    parameters = {
        "criterion": "entropy",
        "max_depth": 3,
        "max_leaf_nodes": 5,
        "min_samples_leaf": 0.1,
        "min_samples_split": 4,
        "min_weight_fraction_leaf": 0.01,
        "min_impurity_decrease": 0.001,
        "max_features": "sqrt",
        "max_bins": 16,
        "ccp_alpha": 0.002,
        "class_weight": "balanced",
        "device": "numpy",
        "n_jobs": 1,
        "memory_limit": "1GB",
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in parameters.items()]
    actual = fit(DATA / "iris.csv", "--seed", 7, *flags, target="class").model.get_params()
    expected = parameters | {"random_state": 7, "pruning": None}
    assert {name: actual[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target plays", "no column 'plays' .*Did you mean 'play'"),
        ("--ignore nope", "no column 'nope' .--ignore"),
        ("--ignore outlook,wind --ignore temperature,humidity", "no column to learn from"),
        ("--task regression", "Regression needs numbers"),
        ("--task regression --algorithm c45", "classes only"),
        ("--max-depth 0", "--max-depth must be"),
        ("--min-samples-leaf many", "--min-samples-leaf must be"),
        ("--class-weight heavy", "--class-weight"),
        ("--keep-targets", "Use --algorithm forest"),
        ("--trees 5", "--trees does not apply"),
        ("--algorithm forest --trees 10001", "from 1 to 10,000"),
        ("--algorithm c45 --max-bins 8", "--max-bins does not apply"),
        ("--algorithm forest --prune pessimistic", "not pruned"),
        ("--prune pessimistic --ccp-alpha 0.1", "not both"),
        ("--device tpu", "--device must be"),
        ("--device cuda:99", "cannot be used"),
        ("--test absent.csv", "absent.csv: No such file"),
        ("-o absent/m.json", "does not exist"),
        ("-o .", "is a folder"),
        ("-o w.csv", "would replace an input"),
    ],
)
def test_bad_input_exits_with_one_message(flags, message):
    Path("w.csv").write_bytes(WEATHER.read_bytes())
    assert re.search(message, error_of("fit", "w.csv", "--target", "play", *flags.split()))


def test_too_many_classes_are_refused():
    n_rows = MAX_CLASSES + 1
    file = write_csv(x=range(n_rows), y=[f"c{row}" for row in range(n_rows)])
    assert "10,001 classes, but the limit" in error_of("fit", file, "--target", "y")


def test_too_large_a_model_is_refused_unless_a_limit_shrinks_it(monkeypatch):
    monkeypatch.setattr(fit_plan, "MAX_MODEL_SIZE", 50)
    assert "could grow to 56 values" in error_of("fit", WEATHER, "--target", "play")
    fit(WEATHER, "--max-depth", 3, target="play")


def test_reading_flags_reach_every_command():
    text = "Title\nd:v:w:y\n" + "01/02/2024:1,5:é:a\n02/03/2024:leer:NA:b\n" * 2
    Path("t.csv").write_text(text, "utf-16")
    flags = [
        "--encoding=utf-16",
        "--skip-rows=1",
        "--delimiter=:",
        "--decimal=,",
        "--na=leer",
        "--date-format=%d/%m/%Y",
    ]
    assert "2024-02-16" in run("rank", "t.csv", "--target", "y", *flags).stdout
    assert "d <= 2024-02-16" in fit("t.csv", "--prune", "none", *flags).stdout
    assert run("predict", "m.json", "t.csv", *flags).stdout.split() == ["prediction", *"abab"]


def vouchers(share_following_group):
    random = np.random.default_rng(0)
    group = random.integers(2, size=900)
    y = np.where(random.random(900) < share_following_group, group, 1 - group)
    voucher = [f"v{number}" for number in random.integers(1500, size=900)]
    return {"group": np.array(["a", "b"])[group], "voucher": voucher, "y": y}


def test_a_column_of_many_levels_does_not_hide_the_real_split():
    file = write_csv(**vouchers(0.8))
    assert fit(file).model.to_text().startswith("group")
    textbook = fit(file, "--no-regularize-categories").stdout
    assert "single leaf: the best split is on voucher, whose many levels fit noise" in textbook


def test_a_single_leaf_beside_many_levels_names_them():
    file = write_csv(**vouchers(0.5))
    report = fit(file, "--ignore", "group", "--max-depth", "1").stdout
    assert re.search("single leaf: .*voucher.* noise", report)
