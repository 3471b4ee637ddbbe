"""A header below a title, and files that have none."""

import csv

import pytest

from gputree import read_table
from tests.real import FOLDER

pytestmark = pytest.mark.filterwarnings("error")

TEXT = "city,n,price\nRome,1,1.5\nOslo,3,2.5\nRome,2,0.5\n"
ROWS = TEXT.partition("\n")[2]
TABLE = {"city": ["Rome", "Oslo", "Rome"], "n": [1, 3, 2], "price": [1.5, 2.5, 0.5]}
TITLES = [
    "Sales\n",
    "Sales\n\n",
    "Sales,,\n,,\n",
    "Sales, by city\n",
    '"Sales,\nby city"\n',
    "Report: sales\nExported: 2024-01-31 09:30\n\n",
    "Exported by:,Finance,2024-01-31\n",
    "# Source: ledger\n# Rows: 3\n",
    "Place,Money,Money\n",
    ",Money,\n",
]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("title", TITLES)
def test_a_title_is_left_out(read, title, delimiter):
    n_lines = title.count("\n")
    text = (title + TEXT).replace(",", delimiter)
    with pytest.warns(UserWarning, match=f"assumed that the table starts in line {n_lines + 1}"):
        assert read(text) == TABLE
    assert read(text, skip_rows=n_lines) == TABLE


def test_a_title_does_not_choose_the_delimiter(read):
    with pytest.warns(UserWarning, match="starts in line 2"):
        assert read("Sales, by city, in euros\n" + TEXT.replace(",", ";")) == TABLE


@pytest.mark.parametrize("line", ["sep=;\n", '"sep=;"\r\n', "\ufeffSEP=;\n"])
def test_excels_line_names_the_delimiter(read, line):
    with pytest.warns(UserWarning, match="names the delimiter"):
        assert read(line + "kg, net;m\n1;2\n") == {"kg, net": [1], "m": [2]}


def test_lines_are_counted_from_the_top_of_the_file(read):
    with pytest.raises(ValueError, match=r"line 18 \('4,5'\) has fewer"):
        read("Sales\n" + TEXT + ROWS * 4 + "4,5\n")


@pytest.mark.parametrize("header", ["city,n", "city,,price", "city,n,n", "city,n,price,more"])
def test_a_faulty_header_is_not_taken_for_a_title(read, header):
    with pytest.raises(ValueError, match="--skip-rows"):
        read(f"{header}\n{ROWS}")


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        "21, Clerk, 1000, low\n35, Cook, 2000, high\n",
        "5.1,a\n4.9,b\n",
        "0,0,1\n1,0,1\n",
        "sun,hot,no\nsun,mild,no\nrain,hot,yes\n",
        "2024-01-31,a\n2024-02-01,b\n",
    ],
)
def test_a_first_line_of_data_is_never_taken_for_names(read, rows):
    with pytest.raises(ValueError, match="--no-header"):
        read(rows)
    table = read(rows, header=False)
    assert list(table)[:2] == ["x0", "x1"]
    assert len(table["x0"]) == rows.count("\n")


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,2021", "id,2019,2020", "1,2,3", "10,20,30"])
def test_years_and_counts_are_names(read, header):
    assert list(read(f"{header}\n7,8,9\n4,5,6\n")) == header.split(",")


def test_numbers_beside_the_name_of_a_column_of_levels_are_names(read):
    assert list(read("70,30,class\n" + "1,2,low\n3,4,high\n" * 10)) == ["70", "30", "class"]


def test_names_serve_with_and_without_a_header(read):
    names = ["a", "b", "c"]
    renamed = dict(zip(names, TABLE.values(), strict=True))
    assert read(ROWS, names=names) == renamed
    assert read(ROWS, names=names, header=False) == renamed
    with pytest.warns(UserWarning, match="names replace its header"):
        assert read(TEXT, names=names) == renamed
    with pytest.warns(UserWarning, match="names replace its header"):
        assert read("7,3\n1,2\n", names=["7", "3"]) == {"7": [1], "3": [2]}


@pytest.mark.parametrize(
    ("names", "message"), [(["a", "b"], "3 columns, but --names has 2"), (["a", "a", "b"], "own")]
)
def test_names_must_fit_the_columns(read, names, message):
    with pytest.raises(ValueError, match=message):
        read(ROWS, names=names)


@pytest.mark.parametrize("name", ["iris", "vote", "labor", "credit-g", "soybean", "weather"])
def test_real_tables_with_a_title_or_without_their_header(read, name):
    path = FOLDER / f"{name}.csv"
    clean = read_table(path).to_pydict()
    header, _, rows = path.read_text().partition("\n")
    with pytest.warns(UserWarning, match="starts in line 3"):
        assert read(f"The {name} table\n\n{header}\n{rows}") == clean
    with pytest.raises(ValueError, match="--no-header"):
        read(rows)
    assert read(rows, names=next(csv.reader([header]))) == clean
