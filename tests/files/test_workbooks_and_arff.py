"""Excel's and Weka's files give what the same table gives as CSV."""

import datetime
import gzip
import io
import zipfile

import openpyxl
import pytest

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [
    ["city", "zip", "n", "price", "day"],
    ['Rome, "old"', "007", 1, 1.234, datetime.datetime(2024, 1, 2)],
    ["Orléans", "010", None, -2.5, datetime.datetime(2024, 3, 4)],
    ["Oslo", "123", 3, 1e3, None],
]
TABLE = {
    "city": ['Rome, "old"', "Orléans", "Oslo"],
    "zip": ["007", "010", "123"],
    "n": [1, None, 3],
    "price": [1.234, -2.5, 1000.0],
    "day": [datetime.date(2024, 1, 2), datetime.date(2024, 3, 4), None],
}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def with_replaced(content, old, new):
    """Return a workbook whose XML is changed."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file, "w") as changed:
        parts = {name: source.read(name) for name in source.namelist()}
        assert any(old in part for part in parts.values())
        for name, part in parts.items():
            changed.writestr(name, part.replace(old, new))
    return file.getvalue()


@pytest.mark.parametrize("decimal", [None, ",", "."])
def test_a_sheets_numbers_and_dates_need_no_format(read, decimal):
    assert read(workbook(Sales=ROWS), "t.xlsx", decimal=decimal) == TABLE


def test_a_table_is_found_below_a_title_and_away_from_the_corner(read):
    rows = [["Sales"], [], *([None, None, *row] for row in ROWS), []]
    with pytest.warns(UserWarning, match="starts in line 3"):
        assert read(workbook(Sales=rows), "t.XLSX") == TABLE


def test_sheets_are_chosen_by_name(read):
    content = workbook(Sales=ROWS, Costs=[["a"], [1]], Empty=[])
    with pytest.warns(UserWarning, match=r"sheet 'Sales', not in 'Costs'.*--sheet"):
        assert read(content, "t.xlsx") == TABLE
    assert read(content, "t.xlsx", sheet="costs") == {"a": [1]}
    with pytest.raises(ValueError, match=r"no --sheet 'Tax'. It has 'Sales', 'Costs'"):
        read(content, "t.xlsx", sheet="Tax")
    with pytest.raises(ValueError, match="sheet 'Empty' is empty"):
        read(content, "t.xlsx", sheet="Empty")


def test_a_sheet_is_read_past_the_range_that_it_states(read):
    content = with_replaced(workbook(Sales=ROWS), b'ref="A1:E4"', b'ref="A1:B2"')
    assert read(content, "t.xlsx") == TABLE


def test_a_formula_gives_its_result_and_never_a_gap(read):
    content = workbook(Sales=[["a", "b"], [1, 5], [2, "=A3*2"]])
    with pytest.raises(ValueError, match="cell B3 has a formula that was never calculated"):
        read(content, "t.xlsx")
    calculated = with_replaced(content, b"<f>A3*2</f>", b"<f>A3*2</f><v>4</v>")
    assert read(calculated, "t.xlsx") == {"a": [1, 2], "b": [5, 4]}


def test_a_damaged_workbook_is_refused(read):
    content = workbook(Sales=ROWS)
    for damaged in (content[:-40], with_replaced(content, b"</sheetData>", b"")):
        with pytest.raises(ValueError, match=r"Cannot read .*damaged"):
            read(damaged, "t.xlsx")


ARFF = """% Sales
@RELATION 'sales 2024'

@ATTRIBUTE city string
@attribute 'zip'\t{'007',010, 123}
@attribute n INTEGER [0,9]
@attribute price integer
@attribute day date "dd/MM/yyyy"
@DATA
'Rome, "old"',007,1,1.234,02/01/2024
% A remark
Orléans, 010, ?, -2.5, 04/03/2024
Oslo,123,3,1e3,?
"""


def test_arff_is_read_with_its_declared_types(read):
    assert read(ARFF, "t.arff") == TABLE
    assert read(gzip.compress(ARFF.replace("\n", "\r\n").encode()), "t.arff.gz") == TABLE


def test_nominal_values_stay_levels_whatever_they_look_like(read):
    text = "@relation r\n@attribute a {1,2}\n@attribute b {NA,EU}\n@data\n1,NA\n2,?\n"
    assert read(text, "t.arff") == {"a": ["1", "2"], "b": ["NA", None]}


def test_sparse_rows_omit_zeros_and_first_levels(read):
    text = "@relation r\n@attribute a real\n@attribute b {x,y}\n@data\n{0 2.5}\n{1 y}\n"
    assert read(text, "t.arff") == {"a": [2.5, 0], "b": ["x", "y"]}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Oslo,123", "Oslo,124", r"124 .* line 13"),
        ("1e3,?", "1e3", "line 13"),
        ("1e3", "many", "line 13"),
        ("04/03/2024", "04/13/2024", "line 12 has a bad date"),
        ("city string", "city relational", "line 4"),
        ("@DATA", "", "not valid ARFF"),
    ],
)
def test_a_fault_in_arff_is_named_by_its_line(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(ARFF.replace(old, new), "t.arff")
