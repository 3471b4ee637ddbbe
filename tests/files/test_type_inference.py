"""Whether a column of text becomes numbers, dates or levels, and when that would be a guess."""

import datetime

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error")


def csv_with_x(*cells):
    """Return the text of a file with semicolons, whose column "x" has these cells."""
    return "k;x\n" + "".join(f"a;{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "decimal", "numbers"),
    [
        (["12,5", "3"], ",", [12.5, 3]),
        (["1.234,5", "-0,5"], ",", [1234.5, -0.5]),
        (["1 234,5", "7"], ",", [1234.5, 7]),
        (["1,234", "0,125"], ",", [1.234, 0.125]),
        (["1.234", "1.234.567"], ",", [1234, 1234567]),
        (["1,234.5", "2"], ".", [1234.5, 2]),
        (["1,234", "1,234,567"], ".", [1234, 1234567]),
        (["1'234.5", "12,34,567"], ".", [1234.5, 1234567]),
        (["1 234", "5"], ".", [1234, 5]),
    ],
)
def test_marks_that_have_one_reading_are_read(read, cells, decimal, numbers):
    text = csv_with_x(*cells)
    with pytest.warns(UserWarning, match=r"assumed that numbers are like .* in 'x'"):
        assert read(text)["x"] == numbers
    assert read(text, decimal=decimal)["x"] == numbers


@pytest.mark.parametrize(
    ("cell", "with_comma", "with_point"), [("1.234", 1234, 1.234), ("1,234", 1.234, 1234)]
)
def test_marks_that_have_two_readings_need_decimal(read, cell, with_comma, with_point):
    text = csv_with_x(cell, 999)
    with pytest.raises(ValueError, match=r"column 'x'.*row 1 .*--decimal"):
        read(text)
    assert read(text, decimal=",")["x"] == [with_comma, 999]
    assert read(text, decimal=".")["x"] == [with_point, 999]


@pytest.mark.parametrize(
    ("row", "value"),
    [("1.234|2,5|1", 1234), ("1,234|2,5|1", 1.234), ("1,234|1,000.5|2.5", 1234)],
)
def test_another_columns_marks_settle_two_readings(read, row, value):
    with pytest.warns(UserWarning, match="assumed that numbers .* in 'a', 'b'"):
        assert read(f"a|b|c\n{row}\n")["a"] == [value]


def test_plain_numbers_in_another_column_settle_nothing(read):
    assert read("a|b\n1.234|2.5\n")["a"] == [1.234]
    for row in ("1,234|2.5|1", "1.234|2,5|2.5"):
        with pytest.raises(ValueError, match=r"column 'a'.*--decimal"):
            read(f"a|b|c\n{row}\n")


def test_both_marks_in_one_column_are_refused(read):
    with pytest.raises(ValueError, match=r"column 'x'.*--decimal"):
        read(csv_with_x("1,5", "2.5", "3,5"))
    with pytest.raises(ValueError, match="row 3 holds 'about 4'"):
        read(csv_with_x("1,5", "2,5", "about 4"))


@pytest.mark.parametrize(("cell", "decimal"), [("12,5", "."), ("12.5", ","), ("0.125", ",")])
def test_a_mark_out_of_place_is_never_dropped(read, cell, decimal):
    with pytest.raises(ValueError, match=f"row 2 holds '{cell}'"):
        read(csv_with_x(1, cell), decimal=decimal)


@pytest.mark.parametrize("word", ["#DIV/0!", "-", "about 5", "$5", "1_000", "0x1F"])
def test_a_word_among_numbers_is_named(read, word):
    text = csv_with_x(1.5, 2, 3, word, 5)
    with pytest.raises(ValueError, match=r"column 'x'.* row 4 holds .*--na.*--categorical"):
        read(text)
    assert read(text, na=[word])["x"] == [1.5, 2, 3, None, 5]
    assert read(text, categorical="x")["x"] == ["1.5", "2", "3", word, "5"]
    assert list(read(text, ignore="x")) == ["k"]


def test_numbers_are_found_below_a_long_run_of_words(read):
    cells = ["unknown"] * 3000 + list(range(3000))
    with pytest.raises(ValueError, match="row 1 holds 'unknown'"):
        read(csv_with_x(*cells))


@pytest.mark.parametrize("negative", ["({})", "{}-"])
@pytest.mark.parametrize("n_rows", [4, 60])
def test_negative_amounts_of_a_ledger_do_not_become_levels(read, negative, n_rows):
    cells = [str(row + 0.25) for row in range(n_rows)]
    cells[1::2] = [negative.format(cell) for cell in cells[1::2]]
    with pytest.raises(ValueError, match=r"looks like numbers, but row 2 holds '\(?1.25"):
        read("\n".join(["amount", *cells]))


@pytest.mark.parametrize(
    "cells", [["0", "1", "2", "3+"] * 2, ["007", "7"], ["1" * 25, "1" * 24 + "2"], ["True", "no"]]
)
def test_codes_stay_text(read, cells):
    assert read(csv_with_x(*cells))["x"] == cells


def test_numbers_keep_every_digit(read):
    assert read(csv_with_x(2**62 + 1, ""))["x"] == [2**62 + 1, None]
    assert read(csv_with_x("0.30000000000000004", "-inf"))["x"] == [0.1 + 0.2, -np.inf]


def test_missing_words_are_counted_and_can_be_kept(read):
    text = csv_with_x("NA", "EU", "NA", "", "none")
    with pytest.warns(UserWarning, match=r"column 'x'.* 2 cells of 'NA'.*--na"):
        assert read(text)["x"] == [None, "EU", None, None, "none"]
    assert read(text, na=[])["x"] == ["NA", "EU", "NA", None, "none"]


def test_levels_that_differ_in_case_alone_stay_apart_with_a_warning(read):
    with pytest.warns(UserWarning, match=r"'Calm', 'calm'.*--categorical"):
        assert read(csv_with_x("calm", "Calm", "windy"))["x"] == ["calm", "Calm", "windy"]


@pytest.mark.parametrize(
    ("cell", "date_format", "value"),
    [
        ("01/02/2024", "%d/%m/%Y", datetime.date(2024, 2, 1)),
        ("01/02/2024", "%m/%d/%Y", datetime.date(2024, 1, 2)),
        ("1.2.24", "%d.%m.%y", datetime.date(2024, 2, 1)),
        ("25 Jul 24", "%d %b %y", datetime.date(2024, 7, 25)),
        ("1/2/2024 9:30", "%d/%m/%Y %H:%M", datetime.datetime(2024, 2, 1, 9, 30)),
    ],
)
def test_other_dates_need_their_format(read, cell, date_format, value):
    text = f"iso,x\n2024-03-04,{cell}\n"
    with pytest.raises(ValueError, match=r"column 'x'.*--date-format"):
        read(text)
    assert read(text, date_format=date_format) == {"iso": [datetime.date(2024, 3, 4)], "x": [value]}


@pytest.mark.parametrize(
    "date_format",
    [
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d-%m-%Y",
        "%d %b %Y",
        "%d %B %Y",
        "%d-%b-%Y",
        "%b %d, %Y",
    ],
)
@pytest.mark.parametrize("time_format", ["", " %H:%M", " %I:%M:%S %p"])
def test_dates_that_have_one_reading_are_read(read, date_format, time_format):
    times = [datetime.datetime(2024, month, day, 14, 5) for month, day in [(2, 1), (5, 3), (1, 31)]]
    cells = [time.strftime(date_format + time_format).removeprefix("0") for time in times]
    with pytest.warns(UserWarning, match="assumed that dates are .* in 'x'"):
        dates = read(csv_with_x(*cells))["x"]
    assert dates == (times if time_format else [time.date() for time in times])


def test_the_last_of_many_dates_can_settle_their_format(read):
    with pytest.warns(UserWarning, match="%m/%d/%Y"):
        dates = read(csv_with_x(*["01/02/2024"] * 5000, "01/13/2024"))["x"]
    assert dates[0] == datetime.date(2024, 1, 2)


@pytest.mark.parametrize("odd_cell", ["01/31/2024", "31/02/2024", "soon"])
def test_a_date_unlike_the_others_is_named(read, odd_cell):
    with pytest.raises(ValueError, match=f"row 3 holds '{odd_cell}'"):
        read(csv_with_x("31/01/2024", "25/01/2024", odd_cell))


def test_a_given_format_is_never_turned_round(read):
    with pytest.raises(ValueError, match="row 1 holds '31/01/2024'"):
        read(csv_with_x("31/01/2024"), date_format="%m/%d/%Y")


def test_all_that_was_assumed_takes_one_line_and_missing_words_another(read):
    with pytest.warns(UserWarning) as caught:
        read("Sales\nday;a;b;c\n31.01.2024;1,5;2,5;NA\n01.02.2024;NA;3,5;x\n")
    assumed, missing = (str(warning.message) for warning in caught)
    assert assumed.endswith(
        "assumed that the table starts in line 2; dates are %d.%m.%Y in 'day'; numbers are like "
        "1.234,5 in 'a', 'b'."
    )
    assert missing.startswith("In columns 'a', 'c' of ")


@pytest.mark.parametrize("cell", ["30/02/2024", "01/13/2024", "01/02/24", "soon"])
def test_a_date_that_does_not_fit_the_format_is_named(read, cell):
    with pytest.raises(ValueError, match=f"row 3 holds '{cell}'"):
        read(csv_with_x("01/02/2024", "02/02/2024", cell), date_format="%d/%m/%Y")


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-02T10:00:00+02:00",
        "2024-01-02 10:00+02:00",
        "2024-01-02 4:30-0330",
        "2024-01-02T08:00Z",
        "2024-01-02 08:00:00 UTC",
    ],
)
def test_times_with_a_zone_become_utc(read, cell):
    assert read(csv_with_x(cell))["x"] == [datetime.datetime(2024, 1, 2, 8, tzinfo=datetime.UTC)]


def test_times_with_and_without_a_zone_do_not_mix(read):
    with pytest.raises(ValueError, match="row 2"):
        read(csv_with_x("2024-01-02T10:00:00Z", "2024-01-02 10:00:00"))
