"""`read_table`."""

from collections.abc import Sequence
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from gputree.files.options import Options

if TYPE_CHECKING:
    import pyarrow


def _several(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def read_table(
    path: str | PathLike[str],
    *,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    skip_rows: int = 0,
    decimal: str | None = None,
    date_format: str | None = None,
    na: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
) -> "pyarrow.Table":
    """Read a CSV, TSV or Parquet file as the command does. A doubtful read raises ValueError.

    Parameters
    ----------
    path : str or path
        Text may be compressed: .gz, .bz2, .xz, .zst or .zip.
    encoding : str
        Any of Python's codecs.
    delimiter : str, optional
        By default the comma, semicolon, tab or bar that parts the header.
    skip_rows : int
        Lines above the header.
    decimal : {".", ","}, optional
        The decimal mark. Once it is named, thousands marks are read too.
    date_format : str, optional
        As for `strptime`. Dates that start with the year need none.
    na : list of str, optional
        The words that mean a missing value, in place of "NA", "n/a", "null", "?" and the like.
    categorical : list of str
        Columns to keep as text, whatever they look like.
    ignore : list of str
        Columns to leave out.

    Returns
    -------
    A `pyarrow.Table`, which the estimators take as it is. Empty rows of a text file are left out.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    from gputree.files.columns import Reader
    from gputree.files.sheet import Sheet

    try:
        words = None if na is None else _several(na)
        options = Options(encoding, delimiter, skip_rows, decimal, date_format, words)
        sheet = Sheet(Path(path).expanduser(), options)
        as_text = sheet.find(_several(categorical), "categorical")
        unwanted = sheet.find(_several(ignore), "ignore")
        readers = [Reader(sheet, name) for name in sheet.columns if name not in unwanted]
        table = pa.table({r.name: r.levels() if r.name in as_text else r.typed() for r in readers})
    except ValueError as error:
        if " --" in f" {error}":
            error.add_note("In Python, a flag such as --skip-rows is the keyword skip_rows.")
        raise
    if readers and sheet.delimiter and all(c.null_count for c in sheet.columns.values()):
        return table.filter(reduce(pc.or_, (c.is_valid() for c in sheet.columns.values())))
    return table
