"""`gputree evaluate`, as far as it prints."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

import gputree
from tests.cli.commands import UNPRUNED, error_of, fit, numbers, run, table_after, write_csv

#: Half of the last digit of a percentage.
ROUNDING = 5.1e-4


def random_problem(seed, n_classes):
    """Save a tree and a forest of some rows, and return both with other rows, which are t.csv."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(2, 400))
    y = x[0] + random.normal(size=400)
    if n_classes:
        y = np.array(list("abcd"))[np.digitize(y, [0.5, -0.5, -1.5][: n_classes - 1])]
    X = pa.table({"u": x[0], "v": x[1]})
    kind = "Classifier" if n_classes else "Regressor"
    models = {
        "tree.json": getattr(gputree, f"DecisionTree{kind}")(max_depth=3),
        "forest.json": getattr(gputree, f"RandomForest{kind}")(3, max_depth=3, random_state=0),
    }
    for name, model in models.items():
        model.fit(X[:250], y[:250]).save(name)
    weights = random.integers(1, 5, 150) if seed % 2 else np.ones(150, int)
    write_csv(y=y[250:], v=x[1, 250:], u=x[0, 250:], w=weights)
    flags = ["--weight", "w"] if seed % 2 else []
    report = run("evaluate", *models, "t.csv", "--target", "y", *flags).stdout
    return list(models.values()), X[250:], y[250:], weights, report


def scores_in(report):
    return {name: numbers(cells) for name, cells in table_after(report, "  ").items()}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_figures_of_classifiers_are_scikit_learns(seed, n_classes):
    models, X, y, weights, report = random_problem(seed, n_classes)
    weighted = {"sample_weight": weights}
    classes = models[0].classes_
    shares = np.array([weights[y == label].sum() for label in classes]) / weights.sum()
    probabilities = [*(model.predict_proba(X) for model in models), np.tile(shares, (len(y), 1))]

    scores = scores_in(report)
    accuracies = [
        metrics.accuracy_score(y, classes[p.argmax(1)], **weighted) for p in probabilities
    ]
    losses = [metrics.log_loss(y, p, **weighted) for p in probabilities]
    assert scores.pop("Accuracy") == pytest.approx(accuracies, abs=ROUNDING)
    assert scores.pop("Log-loss") == pytest.approx(losses, abs=ROUNDING)
    if n_classes == 2:
        areas = [metrics.roc_auc_score(y, p[:, 1], **weighted) for p in probabilities]
        assert scores.pop("AUC") == pytest.approx(areas, abs=ROUNDING)
    assert not scores
    assert ("Thresholds" in report) == (n_classes == 2)

    of_forest = report[report.index("forest.json (") :]
    predicted = models[1].predict(X)
    matrix = list(map(numbers, table_after(of_forest, "actual \\").values()))
    assert matrix == metrics.confusion_matrix(y, predicted, **weighted).tolist()
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        y, predicted, zero_division=np.nan, **weighted
    )
    by_class = list(map(numbers, table_after(of_forest, "class  ").values()))
    np.testing.assert_allclose(by_class, np.c_[support, precision, recall, f1], atol=ROUNDING)


@pytest.mark.parametrize("seed", range(2))
def test_each_threshold_has_scikit_learns_figures(seed):
    models, X, y, weights, report = random_problem(seed, n_classes=2)
    weighted = {"sample_weight": weights}
    is_second = y == "b"
    lines = table_after(report, "threshold ")
    assert "predict b from" in report
    assert len(lines) == 9
    for threshold, cells in lines.items():
        is_flagged = models[0].predict_proba(X)[:, 1] >= float(threshold)
        expected = [
            np.average(is_flagged, weights=weights),
            metrics.precision_score(is_second, is_flagged, **weighted),
            metrics.recall_score(is_second, is_flagged, **weighted),
            metrics.f1_score(is_second, is_flagged, **weighted),
            1 - metrics.recall_score(~is_second, ~is_flagged, **weighted),
            metrics.accuracy_score(is_second, is_flagged, **weighted),
        ]
        assert numbers(cells) == pytest.approx(expected, abs=ROUNDING)


@pytest.mark.parametrize("seed", range(2))
def test_the_figures_of_regressors_are_scikit_learns(seed):
    models, X, y, weights, report = random_problem(seed, n_classes=0)
    constant = np.full(len(y), np.average(y, weights=weights))
    predictions = [*(model.predict(X) for model in models), constant]
    for name, metric in [
        ("RMSE", metrics.root_mean_squared_error),
        ("MAE", metrics.mean_absolute_error),
        ("R²", metrics.r2_score),
    ]:
        expected = [metric(y, predicted, sample_weight=weights) for predicted in predictions]
        assert scores_in(report)[name] == pytest.approx(expected, abs=1e-4)
    assert next(iter(table_after(report, "Important columns"))) == "u"
    assert "Confusion" not in report


def test_a_rare_class_gets_low_thresholds_and_is_reported_as_never_predicted():
    fit(
        write_csv(x=[0] * 90 + [1] * 10, Fraud=["no"] * 98 + ["yes"] * 2), *UNPRUNED, target="fraud"
    )
    report = run("evaluate", "m.json", "t.csv").stdout
    assert "Target   Fraud" in report
    assert "never predicts the class 'yes'" in report
    assert "fitted to as many rows" in report
    thresholds = table_after(report, "threshold ")
    assert next(iter(thresholds)) == "0.01"
    assert thresholds["0.2"][:3] == ["10.0%", "20.0%", "100.0%"]
    assert thresholds["0.3"][:3] == ["0.0%", "-", "0.0%"]

    of_first = run("evaluate", "m.json", "t.csv", "--positive", "no").stdout
    assert table_after(of_first, "threshold ")["0.99"][:3] == ["90.0%", "100.0%", "91.8%"]


@pytest.mark.parametrize(
    ("classes", "cells"),
    [
        ([False, True], ["FALSE", "true"]),
        ([1.0, 2.0], ["1", "2.0"]),
        ([1, 2], ["1.0", "2"]),
        (np.array(["007", "NA"]), ["007", " NA"]),
        (np.array(["2024-01-01", "2024-01-02"], "M8[D]"), ["2024-01-01", "2024-01-02"]),
    ],
)
def test_the_target_is_read_as_the_classes_of_a_model_from_python(classes, cells):
    gputree.DecisionTreeClassifier().fit(np.array([[0], [1]]), classes).save("m.json")
    file = write_csv(x0=[0, 1], y=cells)
    result = run("evaluate", "m.json", file, "--target", "y")
    assert scores_in(result.stdout)["Accuracy"] == [1, 0.5]
    assert result.stderr == ""
    assert "with --target COL" in error_of("evaluate", "m.json", file)


def test_a_class_that_the_model_lacks_has_a_line_and_counts_as_an_error():
    fit(write_csv(x=[0, 1], y="bc"), *UNPRUNED)
    result = run("evaluate", "m.json", write_csv(x=[0, 1, 1, 1, 1], y=[*"bcaa", ""]))
    assert scores_in(result.stdout)["Accuracy"] == [0.5, 0.5]
    assert table_after(result.stdout, "actual \\")["a"] == ["0", "2"]
    assert table_after(result.stdout, "threshold ")["0.5"][-1] == "50.0%"
    assert re.search("Dropped 1 row.*\n.*training lacked: 'a'", result.stderr)


def test_many_classes_show_their_largest_errors():
    y = [f"c{number}" for number in range(40)]
    fit(write_csv(x=range(40), y=y), *UNPRUNED)
    report = run("evaluate", "m.json", write_csv(x=[*range(40), 0, 0], y=[*y, "c9", "c9"])).stdout
    assert table_after(report, "actual →") == {"c9 → c0": ["2"]}
    assert "Not listed: 10 rarer classes." in report


def test_an_ambiguous_target_has_the_columns_decimal_mark_or_is_refused():
    Path("t.csv").write_text("x;y\n0,5;1.500\n1,5;2.500\n")
    fit("t.csv", "--task", "regression", *UNPRUNED)
    Path("u.csv").write_text("x;y\n0;1.500\n2;2.500\n")
    assert scores_in(run("evaluate", "m.json", "u.csv").stdout)["MAE"] == [0, 500]

    fit("u.csv", "--task", "regression", "--decimal", ",", "--categorical", "x", *UNPRUNED)
    assert "--decimal" in error_of("evaluate", "m.json", "u.csv")


def test_warnings_are_not_repeated_for_each_model():
    fit(write_csv(x=[0, 1, "NA"], y="abb"), *UNPRUNED)
    Path("again.json").write_bytes(Path("m.json").read_bytes())
    stderr = run("evaluate", "m.json", "again.json", "t.csv").stderr
    assert re.fullmatch("Warning: .* 1 cell of 'NA' .*\n", stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.json bare.csv", "no column 'y' (the target: pass --target"),
        ("m.json t.csv --target x", "one of the model's inputs"),
        ("m.json t.csv --target z", "training lacked"),
        ("m.json t.csv --positive c", "its classes are 'a', 'b'"),
        ("m.json t.csv -o report.pdf", "Name a .html"),
        ("m.json t.csv -o m.json", "replace an input"),
        ("m.json numbers.json t.csv", "cannot be compared"),
        ("m.json other.json t.csv", "different targets, 'y', 'z'"),
        ("numbers.json t.csv --positive a", "needs a model of two classes"),
        ("numbers.json t.csv --target y", "row 1 holds 'a'"),
        ("t.csv m.json", "not a model file"),
    ],
)
def test_bad_input_exits_with_one_message(arguments, message):
    write_csv("bare.csv", x=[1])
    file = write_csv(x=[1, 2], y="ab", z=[3, 4])
    if "numbers" in arguments or "other" in arguments:
        task = "regression" if "numbers" in arguments else "classification"
        fit(file, "--ignore", "y", "--task", task, *UNPRUNED, target="z")
        Path("m.json").rename(re.search("(numbers|other).json", arguments)[0])
    fit(file, "--ignore", "z", *UNPRUNED)
    assert message in error_of("evaluate", *arguments.split())
