"""`gputree predict`."""

import datetime
import errno
import os
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gputree
from gputree.cli import predict as predict_module
from tests.cli.commands import DATA, UNPRUNED, WEATHER, error_of, fit, predict, run, write_csv


def fit_in_python(X, y):
    """Leave in m.json a model that the command's reader had no part in."""
    gputree.DecisionTreeClassifier().fit(X, y).save("m.json")


def predictions(file):
    return predict(file).columns["prediction"]


@pytest.mark.parametrize("algorithm", ["cart", "id3", "c45"])
def test_predictions_probabilities_and_rules_are_the_librarys(algorithm, monkeypatch):
    monkeypatch.setattr(predict_module, "_BATCH_CELLS", 100)
    file = DATA / "labor.csv"
    model = fit(file, "--algorithm", algorithm, *UNPRUNED, target="class").model

    columns, stderr = predict(file, "--proba", "--explain", "--keep", "class,duration")

    X = gputree.read_table(file, ignore="class")
    assert list(columns) == ["class", "duration", "prediction", "proba_bad", "proba_good", "rule"]
    assert columns["prediction"] == model.predict(X).tolist()
    assert list(map(float, columns["proba_good"])) == model.predict_proba(X)[:, 1].tolist()
    assert columns["rule"] == model.explain(X)
    assert columns["duration"][:3] == ["1.0", "2.0", ""]
    assert stderr == ""


@pytest.mark.parametrize(("name", "target"), [("labor", "class"), ("iris", "petalwidth")])
def test_a_forest_is_fitted_and_predicts_but_has_no_rules(name, target):
    file = DATA / f"{name}.csv"
    result = fit(file, "--algorithm", "forest", "--trees", 3, target=target)
    assert len(result.model.estimators_) == 3
    assert "forest: 3 trees" in result.stdout

    expected = result.model.predict(gputree.read_table(file, ignore=target)).tolist()
    assert predictions(file) == list(map(str, expected))
    assert "forest" in error_of("show", "m.json", "--as", "rules")
    assert "forest" in error_of("predict", "m.json", file, "--explain")


def test_columns_are_matched_by_name():
    fit(write_csv(a=[0, 0, 1, 1], b=[0, 1, 0, 1], y=[0.5, 1.5, 2.5, 3.5]), *UNPRUNED)
    assert predict(write_csv(extra=["1/2/3"], B=[1], a=[0])).columns == {"prediction": ["1.5"]}
    assert "no column 'b'" in error_of("predict", "m.json", write_csv(a=[0]))


def test_a_column_that_was_text_is_read_as_text():
    fit(write_csv(code=["007", "7", "NA", "x"], y="abcd"), "--na", "", *UNPRUNED)
    assert predictions(write_csv(code=[7, 7])) == ["b", "b"]

    columns, stderr = predict(write_csv(code=["007", "NA"]))
    assert columns == {"prediction": ["a", "c"]}
    assert stderr == ""

    pq.write_table(pa.table({"code": [7]}), "t.parquet")
    assert predictions("t.parquet") == ["b"]


def test_a_column_that_was_numbers_is_read_as_numbers():
    fit(write_csv(x=[1, 9], y="ab"), *UNPRUNED)
    assert predictions(write_csv(x=["001", "009"])) == ["a", "b"]
    message = error_of("predict", "m.json", write_csv(x=[1, "nine"]))
    assert re.search("'x' .* held numbers in training, but row 2 holds 'nine'", message)


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        ([False, True], ["FALSE", "True"]),
        (["false", "true"], ["FALSE", "True"]),
        ([" a", " b"], ["a", " b"]),
        (pa.array([0.1, 0.2], pa.float32()), ["0.1", "0.2"]),
        ([2**60, 2**60 + 1], [2**60, 2**60 + 1]),
        ([datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)], ["2024/1/1", "2024-01-02 10:00"]),
        (
            pa.array([0, 3600], pa.timestamp("s", "UTC")),
            ["1970-01-01T01:00:00+01:00", "1970-01-01T01:00:00Z"],
        ),
    ],
)
def test_a_model_from_python_reads_text_and_parquet_alike(values, cells):
    X = pa.table({"x": values})
    fit_in_python(X, ["a", "b"])
    pq.write_table(X, "t.parquet")
    for file in (write_csv(x=cells), "t.parquet"):
        columns, stderr = predict(file)
        assert columns == {"prediction": ["a", "b"]}
        assert stderr == ""

    all_missing = write_csv(x=["", ""], k=[1, 2])
    assert len(predictions(all_missing)) == 2


def test_a_model_of_an_array_reads_x0_and_x1():
    fit_in_python(np.array([[5, 0], [5, 1]]), [3, 4])
    columns, stderr = predict(write_csv(x1=[1, 0], x0=[5, 5]))
    assert columns == {"prediction": ["4", "3"]}
    assert stderr == ""


def test_unseen_levels_and_new_missing_values_are_counted():
    fit(write_csv(carrier=["AA", "AA", "UA", "UA"], n=[1, 2, 1, 2], y="abcd"), *UNPRUNED)
    columns, stderr = predict(write_csv(carrier=["aa", "aa", "ua", "AA", ""], n=[1, "", 1, 1, ""]))
    assert len(columns["prediction"]) == 5
    assert re.search(r"'carrier'.* 3 of 5 rows hold 2 levels unseen.*'aa', 'ua'", stderr)
    assert re.search(r"'n'.* 2 of 5 rows are missing", stderr)


def test_formulas_stay_text_and_values_stay_as_they_are():
    formulas = ["=1+1", "@A1", "+A1", "-2+3", " =A1", "\t1", "-A1"]
    values = ["-1", "-1.5e-3", "+7", "-1,5", "-", "007", "a=b", 'x"\ny']
    pq.write_table(pa.table({"=k": formulas + values, "x": [0] * 14 + [1]}), "t.parquet")
    fit_in_python(pa.table({"x": [0, 1]}), ["=A1", "-1"])

    columns = predict("t.parquet", "--keep", "=k").columns

    assert columns["'=k"] == [f"'{text}" for text in formulas] + values
    assert columns["prediction"] == ["'=A1"] * 14 + ["-1"]


def test_a_failure_leaves_the_old_output_whole(monkeypatch):
    fit(WEATHER, *UNPRUNED, target="play")
    assert run("predict", "m.json", WEATHER, "-o", "out.csv").stdout == ""
    old_output = Path("out.csv").read_text()
    assert old_output.count("\n") == 15

    batches = [[pa.array(["yes"])]]

    def fail_after_one_batch(*_):
        if batches:
            return batches.pop()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(predict_module, "_BATCH_CELLS", 1)
    monkeypatch.setattr(predict_module, "_predict", fail_after_one_batch)
    assert "No space" in error_of("predict", "m.json", WEATHER, "-o", "out.csv")
    assert Path("out.csv").read_text() == old_output
    assert sorted(os.listdir()) == ["m.json", "out.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.json t.csv --proba", "predicts numbers"),
        ("m.json t.csv --quantiles 0.5", "--keep-targets, but m.json is a tree"),
        ("m.json t.csv --keep prediction", "two columns"),
        ("m.json t.csv -o out.xlsx", "plain CSV or Parquet"),
        ("m.json t.csv -o t.csv", "replace an input"),
        ("t.csv m.json", "t.csv"),
    ],
)
def test_bad_input_exits_with_one_message(arguments, message):
    fit(write_csv(x=[1, 2], prediction=[1, 1], y=[0.5, 1]), *UNPRUNED)
    assert message in error_of("predict", *arguments.split())


@pytest.mark.parametrize(
    ("y", "threshold", "expected"),
    [
        ("aaab" + "abbb", "0.25", "bb"),
        ("aaab" + "abbb", "0.76", "aa"),
        ("aaab" + "abbb", "A=0.25", "aa"),
        ([0, 0, 0, 1, 0, 1, 1, 1], "0=0.8", "11"),
        ("aabc" + "bbbc", "c=0.25", "cc"),
        ("aabb" + "bbbc", "b=0.8", "ac"),
    ],
)
def test_a_threshold_gives_its_class_from_there_up_and_else_the_next_best(y, threshold, expected):
    fit(write_csv(x=[0] * 4 + [1] * 4, y=y), *UNPRUNED)
    columns = predict(write_csv(x=[0, 1]), "--threshold", threshold).columns
    assert columns == {"prediction": list(expected)}


@pytest.mark.parametrize(
    ("y", "threshold", "message"),
    [
        ("abb", "30%", "from 0 to 1"),
        ("abb", "a=1.5", "from 0 to 1"),
        ("abb", "nan", "from 0 to 1"),
        ("abb", "c=0.5", "its classes are 'a', 'b'"),
        ("abc", "0.5", "must name one, as in c=0.5"),
        ([0.5, 1, 2], "0.5", "predicts numbers"),
    ],
)
def test_a_bad_threshold_is_refused(y, threshold, message):
    fit(write_csv(x=[1, 2, 3], y=y), *UNPRUNED)
    assert message in error_of("predict", "m.json", "t.csv", "--threshold", threshold)


@pytest.mark.parametrize("flags", ["--prune none", "--algorithm forest --trees 3"])
def test_reasons_are_the_columns_of_the_largest_shap_values(flags):
    file = DATA / "labor.csv"
    model = fit(file, "--holdout", 0, *flags.split(), target="class").model
    X = gputree.read_table(file, ignore="class")

    columns = predict(file, "--reasons", 2, "--threshold", "bad=0").columns

    assert list(columns) == ["prediction", "reason_1", "reason_2"]
    effects_on_bad = model.shap_values(X)[:, :, 0]
    for row, effects in enumerate(effects_on_bad):
        name, fact, effect = re.fullmatch(
            r"(\S+) (.*) \((\S+)\)", columns["reason_1"][row]
        ).groups()
        assert abs(effects[X.column_names.index(name)]) == abs(effects).max()
        assert float(effect) == pytest.approx(effects[X.column_names.index(name)], rel=0.01)
        assert (fact == "is missing") == (X[name][row].as_py() is None)


def test_a_column_of_no_effect_is_not_a_reason():
    fit(write_csv(x=[1, 2], z=[0, 0], y=[0.5, 2.5]), *UNPRUNED)
    assert predict("t.csv", "--reasons", 10**12).columns == {
        "prediction": ["0.5", "2.5"],
        "reason_1": ["x = 1 (-1)", "x = 2 (+1)"],
        "reason_2": ["", ""],
    }


def test_quantiles_are_the_librarys_and_need_kept_targets():
    file = DATA / "iris.csv"
    forest = ["--algorithm", "forest", "--trees", 3, "--min-samples-leaf", 10]
    model = fit(file, *forest, "--keep-targets", target="petalwidth").model
    expected = model.predict_quantiles(gputree.read_table(file, ignore="petalwidth"), [0.9, 0.05])

    columns = predict(file, "--quantiles", "0.9,.05").columns

    assert list(columns) == ["prediction", "quantile_0.9", "quantile_0.05"]
    assert list(map(float, columns["quantile_0.9"])) == expected[:, 0].tolist()
    assert list(map(float, columns["quantile_0.05"])) == expected[:, 1].tolist()
    assert "One was '95'" in error_of("predict", "m.json", file, "--quantiles", "0.05,95")
    fit(file, *forest, "--holdout", 0, target="petalwidth")
    assert "--keep-targets, but m.json has not" in error_of(
        "predict", "m.json", file, "--quantiles", 1
    )
    assert "apply to classification" in error_of(
        "fit", file, "--target", "class", *forest, "--keep-targets"
    )
