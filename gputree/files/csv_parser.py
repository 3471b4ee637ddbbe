"""Takes the names off the top of a delimited text file, and copies its rows for DuckDB."""

import glob
import re
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path

from gputree.files import header
from gputree.files.csv_copy import CsvCopy, describe_open_quote, query_csv
from gputree.files.database import connect
from gputree.files.options import ReadOptions
from gputree.files.parsed_file import Heading, check_width, given_names
from gputree.files.phrases import MAX_QUOTED
from gputree.files.text_file import TextFile, open_text

_USUAL_DELIMITERS = ",;|\t"
_QUOTED_FIELD = re.compile(r'"[^"]*"')
_UNCLOSED_FIELD = re.compile(r'(^|[,;|\t])"[^"]*$')
_LINE_OF_SPACES = re.compile(r"\n +(?=\n)")
#: How Excel is told the delimiter.
_DELIMITER_LINE = re.compile(r'(?i)"?sep=(.)"?[,;\t ]*\n')
_ARFF_LINE = re.compile(r"(?i)@relation\s")
#: The header is judged on so many first lines, or on fewer if they hold so many characters.
_HEAD_LINES = 300
_HEAD_LENGTH = 2**22


def copy_csv(path: Path, options: ReadOptions, folder: Path) -> CsvCopy:
    """Copy the rows of a text file, which may be compressed, into `folder`."""
    with open_text(path, options.encoding) as text:
        head = _read_head(text, options.skip_rows)
        delimiter = options.delimiter_character
        assumptions = []

        if declared := _DELIMITER_LINE.fullmatch(head[0]):
            delimiter = delimiter or declared[1]
            assumptions.append(f"the line {head[0].strip()!r} names the delimiter")
            head = _from_first_text(head[1:], options.skip_rows)
        if options.header and not options.skip_rows:
            title = header.find_title(head, delimiter or _USUAL_DELIMITERS)
            if title:
                delimiter = title.delimiter
                head = head[title.n_lines :]
                assumptions.append(f"the table starts in line {text.n_lines - len(head) + 1:,}")

        n_lines_above = text.n_lines - len(head)
        first_row = _first_row(head, n_lines_above)
        delimiter, names = _split_first_row(first_row, delimiter, folder / "first.csv")
        if _has_header(head, delimiter, options):
            head = head[len(first_row) :]
            n_lines_above += len(first_row)
            if options.names is not None:
                assumptions.append("the given names replace its header")
        if options.names is not None or not options.header:
            names = given_names(options, len(names))

        heading = Heading(names, delimiter, assumptions=tuple(assumptions))
        copy = CsvCopy(folder / "rows.csv", heading, n_lines_above)
        copy.write(map(_without_lines_of_spaces, chain(["".join(head)], text.blocks())))
    return copy


def _read_head(text: TextFile, skip_rows: int) -> list[str]:
    """Return the first lines after `skip_rows`, from one that is not blank."""
    head = []
    length = 0
    for line in _skip_blank(islice(text, skip_rows, None)):
        head.append(line)
        length += len(line)
        if len(head) == _HEAD_LINES or length > _HEAD_LENGTH:
            break
    head = _from_first_text(head, skip_rows)
    if "\0" in head[0]:  # UTF-16 without a byte-order mark can pass for UTF-8.
        raise UnicodeError
    if any(map(_ARFF_LINE.match, head)):
        raise ValueError("it is ARFF. End its name in .arff.")
    return head


def _skip_blank(lines: Iterator[str]) -> Iterator[str]:
    return dropwhile(lambda line: not line.strip("\ufeff \t\n"), lines)


def _from_first_text(lines: list[str], skip_rows: int) -> list[str]:
    lines = list(_skip_blank(iter(lines)))
    if not lines:
        raise ValueError("it is empty after --skip-rows." if skip_rows else "it is empty.")
    return lines


def _first_row(head: list[str], n_lines_above: int) -> list[str]:
    """Return the first row's lines. There are several if a quoted name holds a line break."""
    for index, line in enumerate(head):
        open_quote = '"' if index else ""
        if not _UNCLOSED_FIELD.search(_QUOTED_FIELD.sub("x", open_quote + line)):
            return head[: index + 1]
    raise ValueError(describe_open_quote(n_lines_above + 1, head[0]))


def _split_first_row(
    lines: list[str], delimiter: str | None, path: Path
) -> tuple[str, Sequence[str | None]]:
    """Return the delimiter and the cells.

    DuckDB sees this row alone: given the others too, it bends the table to fit a bad one.
    """
    row = "".join(lines)
    check_width(1 + max(map(row.count, delimiter or _USUAL_DELIMITERS)))
    path.write_text(row, "utf-8", newline="\n")

    settings = """header = false, all_varchar = true, quote = '"', escape = '"', comment = ''"""
    arguments = [glob.escape(str(path))]
    if delimiter:
        settings += ", delim = ?"
        arguments.append(delimiter)
    sql = f"SELECT Delimiter, len(Columns) FROM sniff_csv(?, {settings})"
    with connect() as connection:
        found, n_columns = connection.execute(sql, arguments).fetchall()[0]
        return found, query_csv(connection, path, found, n_columns).fetchall()[0]


def _has_header(head: list[str], delimiter: str, options: ReadOptions) -> bool:
    """Whether the first row is a header. Raise if it should be one, but is like the others."""
    if not options.header:
        return False
    rows = [row.cells for row in header.split_rows(head, delimiter)]
    if not rows:
        return options.names is None
    first, *below = rows
    if options.names is not None:
        return first == list(options.names) or header.is_header(first, below)
    if header.is_data(first, below):
        raise ValueError(
            f"its first line ({head[0].rstrip()[:MAX_QUOTED]!r}) looks like a row of data. Pass "
            "--no-header to call the columns x0, x1 and so on, or name them with --names. If it "
            "is the header, repeat it in --names."
        )
    return True


def _without_lines_of_spaces(block: str) -> str:
    """A line of spaces becomes an empty one, which DuckDB skips but still counts."""
    return _LINE_OF_SPACES.sub("\n", "\n" + block)[1:]
