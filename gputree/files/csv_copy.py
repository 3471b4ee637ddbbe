"""A temporary copy of a table's rows, as CSV in UTF-8, which DuckDB parses."""

import glob
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from gputree.files.database import fetch, stream
from gputree.files.parsed_file import Heading
from gputree.files.phrases import MAX_QUOTED

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

#: The first cell of a row that is added to the copy. DuckDB drops a very long last row in silence.
_END_MARK = "\x03"
#: A line with too many fields may be the real header, if it is this close below the first line.
_MAX_TITLE_LINES = 30
#: The parts of DuckDB's report of a line that it cannot parse.
_REPORTED_LINE = re.compile(rf"on Line: (\d+)\s+Original Line:\s*(.{{0,{MAX_QUOTED}}})")
_REPORTED_FIELDS = re.compile(r"Found: (\d+)")
_QUOTE_ADVICE = 'has a quote that is not closed. Inside quotes, write a quote as "".'


def query_csv(
    connection: "DuckDBPyConnection", path: Path, delimiter: str, n_columns: int
) -> "DuckDBPyRelation":
    """Return a query for the cells of a file, all as text. Every row must be this wide."""
    return connection.read_csv(
        glob.escape(str(path)),
        auto_detect=False,
        hive_partitioning=False,
        delimiter=delimiter,
        columns={f"c{index}": "VARCHAR" for index in range(n_columns)},
        quotechar='"',
        escapechar='"',
        header=False,
    )


def describe_open_quote(number: int, line: str) -> str:
    return f"line {number:,} ({line.rstrip()[:MAX_QUOTED]!r}) {_QUOTE_ADVICE}"


class CsvCopy(NamedTuple):
    """A `StoredTable`."""

    path: Path
    heading: Heading
    n_lines_above: int  #: in the user's file, the header among them

    def write(self, blocks: Iterable[str]) -> None:
        """Fill the copy with text that ends in a line end."""
        with self.path.open("w", encoding="utf-8", newline="\n") as copy:
            copy.writelines(blocks)
            copy.write(_END_MARK + self._delimiter * (len(self.heading.names) - 1) + "\n")

    def read(self, connection: "DuckDBPyConnection") -> pa.Table:
        with self._naming_bad_lines():
            return _without_end_mark(fetch(connection, self._query(connection)))

    def read_batches(self, connection: "DuckDBPyConnection", n_rows: int) -> Iterator[pa.Table]:
        with self._naming_bad_lines():
            batches = stream(self._query(connection), n_rows)
            previous = next(batches)
            for batch in batches:
                yield previous
                previous = batch
            yield _without_end_mark(previous)

    @property
    def _delimiter(self) -> str:
        assert self.heading.delimiter is not None
        return self.heading.delimiter

    def _query(self, connection: "DuckDBPyConnection") -> "DuckDBPyRelation":
        return query_csv(connection, self.path, self._delimiter, len(self.heading.names))

    @contextmanager
    def _naming_bad_lines(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            problem = self._describe_bad_line(str(error))
            if problem:
                raise ValueError(problem) from None
            raise

    def _describe_bad_line(self, report: str) -> str | None:
        """Put DuckDB's report of a line in terms of our flags. Return None for any other error."""
        reported_line = _REPORTED_LINE.search(report)
        if not reported_line:
            return None
        number_in_copy = int(reported_line[1])
        number = number_in_copy + self.n_lines_above
        if "unterminated quote" in report:
            return describe_open_quote(number, reported_line[2])
        line = f"line {number:,} ({reported_line[2]!r})"
        reported_fields = _REPORTED_FIELDS.search(report)
        if not reported_fields:
            return f"{line} is too long, or is not CSV."

        n_columns = len(self.heading.names)
        too_many = int(reported_fields[1]) > n_columns
        comparison = "more" if too_many else "fewer"
        may_be_header = too_many and number_in_copy < _MAX_TITLE_LINES
        skip_rows = str(number - 1) if may_be_header else "N"
        return (
            f"{line} has {comparison} fields than the {n_columns} of the table's first line. Mend "
            "the line, or name the right --delimiter. If a title stands above the table, pass "
            f"--skip-rows {skip_rows}."
        )


def _without_end_mark(table: pa.Table) -> pa.Table:
    if not len(table) or table.column(0)[-1].as_py() != _END_MARK:
        raise ValueError(f"a row near its end {_QUOTE_ADVICE}")
    return table.slice(0, len(table) - 1)
