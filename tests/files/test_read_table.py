"""`read_table`: however a table is saved, the clean result or a message that says what to pass."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import tracemalloc
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gputree import DecisionTreeClassifier, read_table
from gputree.files import database
from gputree.files.parsed_file import MAX_COLUMNS

pytestmark = pytest.mark.filterwarnings("error")

DATA = Path(__file__).parents[1] / "data"
TEXT = "city,zip,n,price\nOrléans,007,1,1.5\nRome,010,,-2.25\nOslo,123,3,1e3\n"
#: What `TEXT` holds.
TABLE = {
    "city": ["Orléans", "Rome", "Oslo"],
    "zip": ["007", "010", "123"],
    "n": [1, None, 3],
    "price": [1.5, -2.25, 1000.0],
}
WAYS_OF_SAVING = {
    "plain": TEXT,
    "semicolons": TEXT.replace(",", ";"),
    "tabs": TEXT.replace(",", "\t"),
    "bars": TEXT.replace(",", "|"),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "mixed line ends": TEXT.replace("\n", "\r\n", 2),
    "byte-order mark": "\ufeff" + TEXT.replace("city", '"city"'),
    "no last line end": TEXT.rstrip(),
    "blank lines": "\n" + TEXT.replace("\n", "\n  \n\n"),
    "padding": TEXT.replace(",", " ,\xa0 "),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "rows of separators": TEXT + ",,,\n,,,\n",
    "decomposed accent": TEXT.replace("é", "e\u0301"),
    "typeset minus": TEXT.replace("-", "\u2212"),
    "plus sign": TEXT.replace(",3,", ",+3,"),
}


def zip_compress(content, names=("t.csv",)):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("way", WAYS_OF_SAVING)
def test_ways_of_saving_give_one_table(read, way):
    assert read(WAYS_OF_SAVING[way]) == TABLE


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("GZ", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zip", zip_compress),
        ("zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compressed_files_are_read_whole_or_refused(read, suffix, compress):
    name = f"t.csv.{suffix}"
    compressed = compress(TEXT.encode())
    assert read(compressed, name) == TABLE
    cut_short = compressed[:-12]
    for damaged in (cut_short, TEXT):
        with pytest.raises(ValueError, match=rf"Cannot read .*t\.csv\.{suffix}: .*damaged"):
            read(damaged, name)


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("utf-16", "好瓜"), ("utf-16-le", "plain"), ("gbk", "好瓜"), ("cp1252", "5 €")],
)
def test_other_encodings_are_named_not_guessed(read, encoding, word):
    content = f"a,b\n{word},1\n".encode(encoding)
    with pytest.raises(ValueError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding) == {"a": [word], "b": [1]}


@pytest.mark.parametrize("name", ["data[1]", "data?", "data*", "it's", "k=v/data"])
def test_the_named_file_is_read_and_no_other(tmp_path, name):
    (tmp_path / "k=v").mkdir()
    for stem, value in {"data1": 1, name: 2}.items():
        (tmp_path / f"{stem}.csv").write_text(f"x\n{value}\n")
        pq.write_table(pa.table({"x": [value]}), tmp_path / f"{stem}.parquet")
    for suffix in ("csv", "parquet"):
        assert read_table(tmp_path / f"{name}.{suffix}").to_pydict() == {"x": [2]}


@pytest.mark.parametrize("line", [2, 5, 30_000])
@pytest.mark.parametrize(("row", "fault"), [("1,2", "fewer"), ("1,2,3,4", "more")])
def test_a_ragged_row_is_named_by_its_line(read, line, row, fault):
    lines = ["title", "a,b,c"] + ["1,2,3"] * 30_000
    lines[line] = row
    with pytest.raises(ValueError, match=rf"line {line + 1:,} \('{row}'\) has {fault} fields"):
        read("\n".join(lines), skip_rows=1)


def test_a_totals_row_is_left_out_but_a_level_named_total_is_not(read):
    with pytest.warns(UserWarning, match="last row"):
        assert read(TEXT + "Total,,4,999.25\n") == TABLE
    assert read("k,x\ntotal,1\npart,2\ntotal,3\n")["x"] == [1, 2, 3]


def test_odd_names_are_kept_as_written(read):
    assert read(',"a\nb","c,""d"""\n0,1,2\n') == {"unnamed": [0], "a\nb": [1], 'c,"d"': [2]}
    assert read("kg, net;m\n1;2\n", delimiter=";") == {"kg, net": [1], "m": [2]}
    assert read("#id,x y\n1,2\n") == {"#id": [1], "x y": [2]}
    assert read("a,A\n1,2\n") == {"a": [1], "A": [2]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        ("a,b,a\n1,2,3\n", {}, "more than one column named 'a'"),
        ('a,b\n1,2\n"3,4\n5,6\n', {}, "line 3 .* quote"),
        ('"a,b\n1,2\n', {}, "quote"),
        (",".join(["x"] * (MAX_COLUMNS + 1)), {}, "limit is 25,000"),
        (TEXT, {"name": "t.xls"}, "Save the sheet as CSV"),
        (TEXT, {"name": "t.xlsx"}, "not a zip file"),
        (b"SQLite format 3\0\x10\0", {}, "it is a SQLite database"),
        (gzip.compress(b"a,b", mtime=0), {}, "End its name in .gz"),
        ("% Notes\n@RELATION r\n@attribute a real\n", {}, "End its name in .arff"),
        ('x,"y\n' + "1,2\n" * 8000, {}, "line 1 \\('x,\"y'\\) has a quote that is not closed"),
        (TEXT, {"name": "t.parquet"}, "Cannot read .*Parquet"),
        pytest.param(
            zip_compress(TEXT, ["a.csv", "b.csv"]), {"name": "t.zip"}, "holds 2 files", id="zip"
        ),
        (TEXT, {"encoding": "klingon"}, "--encoding klingon"),
        (TEXT, {"skip_rows": 9}, "empty after --skip-rows"),
        (TEXT, {"decimal": ";"}, "--decimal"),
        (TEXT, {"ignore": ["prize"]}, "Did you mean 'price'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_not_a_table_is_refused(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


@pytest.mark.parametrize("line_end", ["", "\n"])
def test_a_line_past_the_limit_is_refused_wherever_it_is(read, line_end):
    content = "a,b\n" + "1,2\n" * 1000 + "3," + "x" * 40_000_000 + line_end
    with pytest.raises(ValueError, match=r"line 1,002 .* The limit is 2,000,000 characters"):
        read(content)


def test_a_quote_that_swallows_the_rest_of_a_large_file_is_refused(read):
    with pytest.raises(ValueError, match=r"quote|too long"):
        read("a,b\n" + "1,2\n" * 1000 + '3,"' + "4,5\n" * 10_000_000)


def test_a_compressed_line_is_refused_without_being_unpacked(read):
    content = gzip.compress(b"x" * 1_000_000) * 1000
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"line 1 .* is too long"):
            read(content, "t.csv.gz")
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


@pytest.fixture
def parquet_file(tmp_path):
    columns = {
        "a": ["NA", " b "],
        "A": ["1", "2"],
        "flag": [True, None],
        "money": [Decimal("0.10"), None],
        "ratio": pa.array([0.5, np.nan], pa.float32()),
        "day": [datetime.date(2024, 1, 2), None],
        "clock": [datetime.time(9, 30), None],
        "nested": [[1], [2]],
        "blob": [b"\xff", None],
        "dirty": ["1.5", "n/a"],
        "__index_level_0__": [4, 9],
    }
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table(columns), path, compression="zstd")
    return path


def test_parquet_keeps_its_types_and_names(parquet_file):
    table = read_table(parquet_file, ignore=["nested", "blob"], na="n/a")
    first_row = {
        "a": "NA",
        "A": "1",
        "flag": True,
        "money": 0.1,
        "ratio": 0.5,
        "day": datetime.date(2024, 1, 2),
        "clock": "09:30:00.000000",
        "dirty": 1.5,
    }
    assert table.to_pylist()[0] == first_row
    assert table.column_names == list(first_row)
    assert table["a"][1].as_py() == "b"
    assert table["ratio"].null_count == 1


@pytest.mark.parametrize(
    ("ignore", "message"),
    [
        ([], r"'nested'.*--ignore"),
        ("nested", r"'blob'.*--ignore"),
        (["nested", "blob"], r"'dirty'.* row 2 holds 'n/a'"),
    ],
)
def test_a_parquet_column_that_cannot_be_split_is_named(parquet_file, ignore, message):
    with pytest.raises(ValueError, match=message):
        read_table(parquet_file, ignore=ignore)


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_come_back_as_written(read, seed, monkeypatch):
    monkeypatch.setattr(database, "CHUNK_ROWS", 7)
    random = np.random.default_rng(seed)
    n_rows = 30
    characters = list("ab,;|\t\"'\\\n #好=")
    table = {
        "text": [f"q{''.join(random.choice(characters, 4))}z" for _ in range(n_rows)],
        "whole": random.integers(-(2**63), 2**63 - 1, n_rows).tolist(),
        "real": (random.normal(size=n_rows) * 10.0 ** random.integers(-300, 300, n_rows)).tolist(),
        "day": random.integers(0, 30_000, n_rows).astype("M8[D]").tolist(),
    }
    for name in ("whole", "real", "day"):
        table[name][random.integers(n_rows)] = None

    text = io.StringIO()
    quoting = csv.QUOTE_ALL if seed % 3 else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=",;\t|"[seed % 4], quoting=quoting)
    writer.writerow(table)
    writer.writerows(zip(*table.values(), strict=True))

    assert read(text.getvalue()) == table


def test_the_estimators_take_the_table_as_it_is():
    table = read_table(DATA / "labor.csv")
    X = table.drop_columns("class")
    tree = DecisionTreeClassifier().fit(X, table["class"])
    assert tree.feature_names_in_.tolist() == X.column_names
    assert tree.predict(X).tolist() == table["class"].to_pylist()
