"""A file's names and cells, as DuckDB parses them."""

import bz2
import glob
import gzip
import io
import lzma
import re
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from gputree.files.options import Options

#: DuckDB's buffers take about 50 kB a column, however few the rows.
MAX_COLUMNS = 25_000
#: Later steps take a chunk at a time, so Ctrl-C waits for no more than this many cells.
CHUNK_ROWS = 2**18
#: The system may hand Ctrl-C to any thread, and Python acts on it only once the main one wakes.
_WAKE_SECONDS = 0.02
_WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods", ".numbers"
_DAMAGED = EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, OSError
_QUOTING = {"quotechar": '"', "escapechar": '"', "header": False}


class Parsed(NamedTuple):
    names: list[str | None]
    columns: list[pa.ChunkedArray]  #: those of a CSV file are all text
    delimiter: str | None  #: None for Parquet


@contextmanager
def database() -> Iterator[Any]:
    """Yield a DuckDB connection that downloads nothing and writes no file of its own."""
    import duckdb

    off = dict.fromkeys(("autoinstall_known_extensions", "autoload_known_extensions"), False)
    try:
        with duckdb.connect(config={**off, "temp_directory": ""}) as connection:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield connection
    except duckdb.OutOfMemoryException as error:
        raise MemoryError from error
    except duckdb.Error as error:
        raise ValueError(str(error).partition("\n")[0]) from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # How DuckDB passes on Ctrl-C.
            raise KeyboardInterrupt from None
        raise


def fetched(connection: Any, rows: Any) -> pa.Table:
    """Run a query in a thread, since DuckDB may not look for Ctrl-C until a long task ends."""
    result: futures.Future[pa.Table] = futures.Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(rows.to_arrow_table(CHUNK_ROWS))
            except BaseException as error:
                result.set_exception(error)

    try:
        threading.Thread(target=run).start()
        while not result.done():
            futures.wait([result], _WAKE_SECONDS)
        return result.result()
    finally:
        result.cancel()
        while not result.done():
            connection.interrupt()
            futures.wait([result], _WAKE_SECONDS)


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not re.search("^__MACOSX/|/$", n)]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files. Unpack the one to read.")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".zip": _only_member,
}


def _transcribe(path: Path, options: Options, header: Path, whole: Path) -> int:
    """Copy the table as plain UTF-8, and its header apart. Return the number of lines above it."""
    opener = _OPENERS.get(path.suffix.lower(), lambda path: open(path, "rb"))  # noqa: SIM115
    with opener(path) as raw, io.TextIOWrapper(raw, options.encoding) as text:
        lines = islice(enumerate(text), options.skip_rows, None)
        above, first = next(((n, s) for n, s in lines if s.strip("\ufeff \t\n")), (0, ""))
        if not first:
            raise ValueError(f"it is empty{' after --skip-rows' * bool(options.skip_rows)}.")
        if "\0" in first:
            raise UnicodeError
        first = first.removeprefix("\ufeff")
        while re.search(r'(^|[,;|\t])"([^"]|"")*$', re.sub(r'"[^"]*"', "x", first)):
            if not (more := text.readline()) or len(first) > 2**16:
                break
            first += more  # A quoted name goes on over a line break.
        header.write_text(first, "utf-8", newline="\n")
        with whole.open("w", encoding="utf-8", newline="\n") as copy:
            copy.write(first)
            copy.writelines(line if line.strip(" \n") else "\n" for line in text)
    return above


def _check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"it has {n_columns:,} columns, but the limit is {MAX_COLUMNS:,}.")


def _bad_line(report: str, above: int, n_columns: int) -> str | None:
    """Put DuckDB's report of a line in terms of our flags."""
    if not (found := re.search(r"on Line: (\d+)\s+Original Line:\s*(.{0,60})", report)):
        return None
    number = int(found[1]) + above
    line = f"line {number:,} ({found[2]!r})"
    if "unterminated quote" in report:
        return f'{line} has a quote that is not closed. Inside quotes, write a quote as "".'
    if not (fields := re.search(r"Found: (\d+)", report)):
        return f"{line} is too long, or is not CSV."
    more = int(fields[1]) > n_columns
    return (
        f"{line} has {'more' if more else 'fewer'} fields than the {n_columns} of the header in "
        f"line {above + 1}. Mend the line, or name the right --delimiter. If a title stands above "
        f"the table, pass --skip-rows {number - 1 if more and number - above < 30 else 'N'}."
    )


def _text(path: Path, options: Options) -> Parsed:
    """DuckDB sniffs the header alone: given the rows too, it bends the table to fit a bad one."""
    with TemporaryDirectory(prefix="gputree-") as folder, database() as connection:
        header, whole = Path(folder, "header.csv"), Path(folder, "whole.csv")
        above = _transcribe(path, options, header, whole)
        delimiter = "\t" if options.delimiter in ("tab", "\\t") else options.delimiter
        _check_width(1 + max(map(header.read_text("utf-8").count, delimiter or ",;|\t")))
        delimiter, n_columns = connection.execute(
            "SELECT Delimiter, len(Columns) FROM sniff_csv(?, header = false, all_varchar = true, "
            f"""quote = '"', escape = '"', comment = ''{", delim = ?" * bool(delimiter)})""",
            [glob.escape(str(header)), *filter(None, [delimiter])],
        ).fetchall()[0]
        try:
            rows = connection.read_csv(
                glob.escape(str(whole)),
                auto_detect=False,
                hive_partitioning=False,
                delimiter=delimiter,
                columns={f"c{place}": "VARCHAR" for place in range(n_columns)},
                **_QUOTING,
            )
            table = fetched(connection, rows)
        except Exception as error:
            if problem := _bad_line(str(error), above, n_columns):
                raise ValueError(problem) from None
            raise
    return Parsed([c[0].as_py() for c in table.columns], table.slice(1).columns, delimiter)


def _parquet(path: Path) -> Parsed:
    with path.open("rb") as file:  # DuckDB would rename columns that differ in case alone.
        names = pq.read_schema(file).names
    _check_width(len(names))
    with database() as connection:
        rows = connection.read_parquet(glob.escape(str(path.absolute())), hive_partitioning=False)
        return Parsed(names, fetched(connection, rows).columns, None)


def parse(path: Path, options: Options) -> Parsed:
    suffixes = [suffix.lower() for suffix in path.suffixes]
    try:
        if path.suffix.lower() in _WORKBOOKS:
            raise ValueError("it is a workbook. Save the sheet as CSV.")
        if {".parquet", ".pq"} & set(suffixes[-2:]) and ".csv" not in suffixes[-1:]:
            return _parquet(path)
        return _text(path, options)
    except UnicodeError:
        problem = (
            f"it is not {options.encoding} text. Name its --encoding, such as utf-16, cp1252 or "
            "gbk. A Parquet or compressed file needs its usual suffix."
        )
    except LookupError:
        problem = f"--encoding {options.encoding} is not a text encoding that Python knows."
    except _DAMAGED as error:
        if getattr(error, "errno", None):  # The system's, such as a file that is not there.
            raise
        problem = f"it is cut short or damaged ({error})."
    except ValueError as error:
        problem = str(error)
        if "when sniffing" in problem:
            problem = "its header is not CSV. Check its quotes, --delimiter and --skip-rows."
    raise ValueError(f"Cannot read {path}: {problem}")
