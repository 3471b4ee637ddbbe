"""Opens a file in the format that its name says, and words each failure for the user."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pyarrow as pa

from gputree.files.csv_parser import copy_csv
from gputree.files.database import connect
from gputree.files.options import ReadOptions
from gputree.files.parquet_parser import ParquetFile, is_parquet
from gputree.files.parsed_file import StoredTable
from gputree.files.text_file import content_suffix

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_OTHER_WORKBOOK_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
#: What the decompressors raise for a file that is cut short, or is not theirs.
_DAMAGE_ERRORS = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, OSError)
#: What a file is that was to be read as text, by its first bytes.
_SIGNATURES = {
    b"SQLite format 3\0": "a SQLite database. Export the table as CSV",
    b"PAR1\x15": "Parquet. End its name in .parquet",
    b"ARROW1\0": "an Arrow or Feather file. Save it as Parquet",
    b"PK\3\4": "a workbook or another zip archive. End its name in .xlsx or .zip",
    b"\x1f\x8b": "compressed. End its name in .gz",
    b"\x28\xb5\x2f\xfd": "compressed. End its name in .zst",
    b"\xfd7zXZ": "compressed. End its name in .xz",
    b"\xd0\xcf\x11\xe0": "an old or an encrypted workbook. Save the sheet as .xlsx or CSV",
    b"\x89HDF": "an HDF5 file. Save the table as Parquet",
    b"\x93NUMPY": "a NumPy array. Load it in Python",
    b"%PDF-": "a PDF document",
}
#: A batch has about this many cells.
_BATCH_CELLS = 2**20


class OpenFile(NamedTuple):
    """A file whose rows can be read, whole or in batches."""

    path: Path
    options: ReadOptions
    stored: StoredTable

    def read(self) -> pa.Table:
        with _naming_the_file(self.path, self.options), connect() as connection:
            return self.stored.read(connection)

    def read_batches(self) -> Iterator[pa.Table]:
        n_rows = max(_BATCH_CELLS // len(self.stored.heading.names), 1)
        with _naming_the_file(self.path, self.options), connect() as connection:
            yield from self.stored.read_batches(connection, n_rows)


@contextmanager
def open_file(path: Path, options: ReadOptions) -> Iterator[OpenFile]:
    """Open a file. All but Parquet are copied to the temporary folder while the block lasts."""
    with TemporaryDirectory(prefix="gputree-") as folder:
        with _naming_the_file(path, options):
            stored = _open_by_suffix(path, options, Path(folder))
        yield OpenFile(path, options, stored)


def _open_by_suffix(path: Path, options: ReadOptions, folder: Path) -> StoredTable:
    """The libraries for workbooks and ARFF are imported only for those."""
    suffix = path.suffix.lower()
    if suffix in _OTHER_WORKBOOK_SUFFIXES:
        raise ValueError(f"it is a workbook of the kind {suffix}. Save the sheet as CSV or .xlsx.")
    if suffix in _WORKBOOK_SUFFIXES:
        from gputree.files.workbook_parser import copy_workbook

        return copy_workbook(path, options, folder)

    is_arff = content_suffix(path) == ".arff"
    if not is_arff and not is_parquet(path):
        return copy_csv(path, options, folder)
    if options.names is not None or not options.header:
        raise ValueError("it names its own columns. Leave out --no-header and --names.")
    if is_arff:
        from gputree.files.arff_parser import copy_arff

        return copy_arff(path, options, folder)
    return ParquetFile.open(path)


@contextmanager
def _naming_the_file(path: Path, options: ReadOptions) -> Iterator[None]:
    """The parsers' messages start with "it" or a line, and complete "Cannot read FILE:"."""
    try:
        yield
        return
    except UnicodeError:
        problem = _describe_binary(path) or (
            f"it is not {options.encoding} text. Name its --encoding, such as utf-16, cp1252 or "
            "gbk. A Parquet or compressed file needs its usual suffix."
        )
    except LookupError:
        problem = f"--encoding {options.encoding} is not a text encoding that Python knows."
    except _DAMAGE_ERRORS as error:
        if getattr(error, "errno", None):  # The system's, such as a file that is not there.
            raise
        problem = f"it is cut short or damaged ({error})."
    except ValueError as error:
        problem = str(error)
        if "when sniffing" in problem:
            problem = "its header is not CSV. Check its quotes, --delimiter and --skip-rows."
    raise ValueError(f"Cannot read {path}: {problem}") from None


def _describe_binary(path: Path) -> str | None:
    """Say what kind of file this is, if it is a well-known one that is not text."""
    if not path.is_file() or content_suffix(path) != path.suffix.lower():
        return None
    with path.open("rb") as file:
        start = file.read(max(map(len, _SIGNATURES)))
    for signature, description in _SIGNATURES.items():
        if start.startswith(signature):
            return f"it is {description}."
    return None
