"""Formats that `fit` saves and `predict` uses, and files of any length."""

import pickle
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gputree
from gputree.files import parser
from tests.cli.commands import DATA, UNPRUNED, WEATHER, error_of, fit, predict, run, write_csv

#: In each, the first row is "low" and the second "high".
DATES = "x;y\n31/01/2024;low\n13/02/2024;high\n"
NUMBERS = "x;y\n12,5;low\n1.500,5;high\n"


def saved(text, name="t.csv"):
    Path(name).write_text(text)
    return name


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(parser, "_BATCH_CELLS", 4)


@pytest.mark.parametrize(
    ("training", "cells", "flags", "expected"),
    [
        (DATES, ["01/03/2024"], [], "high"),
        (DATES, ["01/03/2024"], ["--date-format", "%m/%d/%Y"], "low"),
        (DATES, ["01/03/2024", *["01/01/2024"] * 20, "01/13/2024"], [], "low"),
        (DATES, ["2024-01-03"], [], "low"),
        (DATES, ["1 Mar 2024"], [], "high"),
        (NUMBERS, ["1,234"], [], "low"),
        (NUMBERS, ["1.234"], [], "high"),
        (NUMBERS, ["1.234"], ["--decimal", "."], "low"),
        (NUMBERS, ["1.234", *["7"] * 20, "0.5"], [], "low"),
        (NUMBERS, ["1,234", *["7"] * 20, "1,234.5"], [], "high"),
    ],
)
@pytest.mark.usefixtures("small_batches")
def test_flags_come_first_then_the_only_reading_then_training(training, cells, flags, expected):
    fit(saved(training), *UNPRUNED)
    file = saved("k;x\n" + "".join(f"a;{cell}\n" for cell in cells), "new.csv")
    assert predict(file, *flags).columns["prediction"][0] == expected


def test_a_saved_format_is_named_and_survives_pickle():
    assert "assumed that dates are %d/%m/%Y in 'x'" in fit(saved(DATES), *UNPRUNED).stderr
    pickle.loads(pickle.dumps(gputree.load("m.json"))).save("m.json")
    assert "%d/%m/%Y, as in training, in 'x'" in predict(saved("x\n01/03/2024\n")).stderr


def test_a_format_that_a_flag_gave_is_saved_too():
    fit(saved(DATES.replace("2024", "24")), "--date-format", "%d/%m/%y", *UNPRUNED)
    assert predict(saved("x\n01/03/24\n")).columns["prediction"] == ["high"]


def test_one_column_shows_that_the_file_is_written_otherwise_than_in_training():
    fit(saved("x;z;y\n12,5;0,5;low\n1.500,5;0,5;high\n"), *UNPRUNED)
    assert predict(saved("x,z\n1.234,0.5\n")).columns["prediction"] == ["low"]


def test_without_a_saved_format_two_readings_are_refused():
    fit(write_csv(x=[1.5, 1500], day=["2024-01-31", "2024-02-13"], y=["low", "high"]), *UNPRUNED)
    assert "--decimal" in error_of("predict", "m.json", saved("x;day\n1,234;2024-01-01\n"))
    assert "--date-format" in error_of("predict", "m.json", saved("x;day\n1;01/03/2024\n"))
    assert predict(saved("x;day\n1.234;2024-01-01\n")).columns["prediction"] == ["low"]


def test_the_file_of_test_is_read_like_that_of_training():
    test_file = saved("x;y\n01/03/2024;high\n03/01/2024;low\n", "test.csv")
    assert fit(saved(DATES), "--prune", "none", "--test", test_file).scores("Accuracy")[0] == 100


@pytest.mark.parametrize("bad_cell", ["many", "2.5"])
@pytest.mark.usefixtures("small_batches")
def test_a_fault_in_a_late_batch_is_named_before_any_output(bad_cell):
    fit(saved(NUMBERS), *UNPRUNED)
    file = saved("k;x\n" + "a;1,5\n" * 50 + f"a;{bad_cell}\n")
    assert f"row 51 holds '{bad_cell}'" in error_of("predict", "m.json", file)
    file = saved("k;x\n" + "a;1,5\n" * 50 + "a\n")
    assert "line 52 ('a') has fewer" in error_of("predict", "m.json", file)


def test_batches_change_neither_the_output_nor_the_warnings(monkeypatch):
    fit(write_csv(k=["a", "b"], x=[1, 2], y=[0.5, 1]), *UNPRUNED)
    file = write_csv(k=[*"abcdc" * 5, "Total"], x=[*[1, "NA", 2, 3, 4] * 5, 50])
    whole = predict(file, "--keep", "k")
    assert len(whole.columns["k"]) == 25
    assert "15 of 25 rows hold 2 levels" in whole.stderr
    assert "5 cells of 'NA'" in whole.stderr
    for n_cells in (2, 6, 26, 52):
        monkeypatch.setattr(parser, "_BATCH_CELLS", n_cells)
        assert predict(file, "--keep", "k") == whole


@pytest.mark.usefixtures("small_batches")
def test_parquet_output_has_types_and_no_escapes():
    model = fit(write_csv(x=[1, 2], y=["=a", "b"]), *UNPRUNED).model
    X = pa.table({"id": range(9), "x": [1, 2, 2] * 3})
    pq.write_table(X, "t.parquet")
    run("predict", "m.json", "t.parquet", "--proba", "--keep", "id", "-o", "out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {
        "id": list(range(9)),
        "prediction": model.predict(X.select(["x"])).tolist(),
        "proba_=a": [1.0, 0.0, 0.0] * 3,
        "proba_b": [0.0, 1.0, 1.0] * 3,
    }


def test_a_carriage_return_stays_inside_its_cell():
    fit(write_csv(x=[1, 2], y=["a", "b"]), *UNPRUNED)
    pq.write_table(pa.table({"note": ["a\r=1+1"], "x": [1]}), "t.parquet")
    run("predict", "m.json", "t.parquet", "--keep", "note", "-o", "out.csv")
    assert Path("out.csv").read_bytes() == b'note,prediction\n"a\r=1+1",a\n'


def test_every_command_reads_a_file_without_a_header():
    header, _, rows = WEATHER.read_text().partition("\n")
    file = saved(rows)
    assert "--no-header" in error_of("fit", file, "--target", "no")
    assert "x0" in run("rank", file, "--target", "x4", "--no-header").stdout
    fit(file, "--no-header", *UNPRUNED, target="x4")
    assert len(predict(file, "--no-header").columns["prediction"]) == 14
    named = fit(file, "--names", header, *UNPRUNED, target="play")
    assert named.stdout == fit(WEATHER, *UNPRUNED, target="play").stdout


@pytest.mark.parametrize("flags", [["bad=5"], ["good=1,BAD=5"], ["bad=5", "good=1"]])
def test_class_weight_names_classes(flags):
    arguments = [part for flag in flags for part in ("--class-weight", flag)]
    result = fit(DATA / "credit-g.csv", "--max-depth", 1, *arguments, *UNPRUNED, target="class")
    assert result.model.class_weight == {"good": 1, "bad": 5}


@pytest.mark.parametrize("labels", [(0, 1), ("<=50K", ">50K, net")])
def test_class_weight_takes_any_label(labels):
    pq.write_table(pa.table({"x": [1, 2], "y": labels}), "t.parquet")
    model = fit("t.parquet", "--class-weight", f"{labels[1]}=2.5", *UNPRUNED).model
    assert model.class_weight == {labels[0]: 1, labels[1]: 2.5}


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--class-weight", "heavy", "as in no=5"),
        ("--class-weight", "yes=-1", "from 0 up"),
        ("--class-weight", "maybe=2", "the classes are 'no', 'yes'"),
        ("--max-depth", "0", "--max-depth must be an integer"),
        ("--max-features", "all", "--max-features must be 'sqrt'"),
        ("--max-bins", "1", "--max-bins"),
        ("--n-jobs", "0", "--n-jobs"),
        ("--memory-limit", "much", "--memory-limit"),
        ("--max-leaf-nodes", "1", "--max-leaf-nodes"),
    ],
)
def test_no_message_asks_for_what_a_shell_cannot_give(flag, value, message):
    error = error_of("fit", WEATHER, "--target", "play", flag, value)
    assert message in error
    assert "None" not in error and "dict" not in error
