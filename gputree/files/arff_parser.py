"""Reads Weka's ARFF, with liac-arff."""

import datetime
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import arff

from gputree.files.cell_text import csv_line
from gputree.files.csv_copy import CsvCopy
from gputree.files.options import ReadOptions
from gputree.files.parsed_file import Heading, check_width
from gputree.files.text_file import TextFile, open_text

_DECLARATION = re.compile(
    r"""(?i)\s*@attribute\s+(?P<name>'.*?'|".*?"|[^\s{]+)\s*(?P<type>\{.*\}|\w+)(?P<rest>.*)\n"""
)
_DEFAULT_DATE_PATTERN = "yyyy-MM-dd'T'HH:mm:ss"
#: The code of `strptime` for each of Java's, in which ARFF describes dates.
_DATE_CODES = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "hh": "%I",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%f",
    "a": "%p",
    "Z": "%z",
}


def copy_arff(path: Path, options: ReadOptions, folder: Path) -> CsvCopy:
    """Copy the rows into `folder` as CSV. Nominal and string attributes are declared as levels."""
    with open_text(path, options.encoding) as text:
        date_formats: dict[int, str] = {}
        try:
            content = arff.load(_simplified(text, date_formats), return_type=arff.DENSE_GEN)
            attributes = content["attributes"]
            check_width(len(attributes))
            declared_levels = frozenset(
                name
                for index, (name, kind) in enumerate(attributes)
                if kind != "NUMERIC" and index not in date_formats
            )
            heading = Heading([name for name, _ in attributes], ",", declared_levels)
            copy = CsvCopy(folder / "rows.csv", heading, text.n_lines)
            rows = _with_dates(content["data"], date_formats, text)
            copy.write(csv_line(row, options.decimal) for row in rows)
        except arff.ArffException as error:
            error.line = text.n_lines  # The library counts no lines among the rows.
            raise ValueError(f"it is not valid ARFF. {error}") from None
    return copy


def _simplified(lines: Iterable[str], date_formats: dict[int, str]) -> Iterator[str]:
    """Yield the lines with types that the library reads whole, and fill in `date_formats`.

    It refuses dates, and would cut the fraction off a value that is declared an integer.
    """
    index = 0
    for line in lines:
        declaration = _DECLARATION.fullmatch(line)
        if not declaration:
            yield line.lstrip()
            continue
        kind = declaration["type"]
        if kind.lower() in ("integer", "real"):
            kind = "numeric"
        elif kind.lower() == "date":
            date_formats[index] = _date_format(declaration["rest"].strip())
            kind = "string"
        yield f"@attribute {declaration['name']} {kind}"
        index += 1


def _date_format(written: str) -> str:
    """Translate a pattern of Java's, in which quotes mark letters that stand for themselves."""
    is_quoted = written.startswith(("'", '"'))
    pattern = written[1:-1].replace("\\'", "'") if is_quoted else written
    return re.sub(
        r"'([^']*)'|([A-Za-z])\2*",
        lambda match: match[1] or _DATE_CODES.get(match[0], match[0]),
        pattern or _DEFAULT_DATE_PATTERN,
    )


def _with_dates(
    rows: Iterable[list[Any]], date_formats: dict[int, str], text: TextFile
) -> Iterator[list[Any]]:
    for row in rows:
        for index, date_format in date_formats.items():
            if row[index] is None:
                continue
            try:
                row[index] = datetime.datetime.strptime(str(row[index]), date_format)
            except ValueError as error:
                raise ValueError(f"line {text.n_lines:,} has a bad date: {error}.") from None
        yield row
