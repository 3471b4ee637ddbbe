"""`read_table`, the file reader as Python sees it."""

from collections.abc import Sequence
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from gputree.files.options import ReadOptions

if TYPE_CHECKING:
    import pyarrow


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
    sheet: str | None = None,
    header: bool = True,
    names: str | Sequence[str] | None = None,
) -> "pyarrow.Table":
    """Read a CSV, TSV, Parquet, Excel or ARFF file as the `gputree` command does.

    All rows decide whether a column holds integers, floats, dates or text. Where that would be a
    guess, as for only "1,234" or "01/02/2024", the read stops and says what to pass.

    Parameters
    ----------
    path : str or path-like
        One local file. A name that ends in .parquet or .pq is Parquet, in .xlsx or .xlsm a
        workbook, and in .arff ARFF. Any other is delimited text. That and ARFF may be compressed:
        .gz, .bz2, .xz, .zst, or a .zip of one file.
    encoding : str, default="utf-8"
        Any of Python's codecs, such as "utf-16", "cp1252" or "gbk".
    delimiter : str, default=None
        One character, or "tab". If None, the comma, semicolon, tab or bar that parts the header.
    skip_rows : int, default=0
        The number of lines above the header. If 0, a title is found and left out.
    decimal : {".", ","}, default=None
        The decimal mark. If None, each column's, where only one fits.
    date_format : str, default=None
        As for `strptime`, such as "%d/%m/%Y". If None, each column's, where only one fits.
    na : str or list of str, default=None
        The words that mean a missing value. If None, those of a text file are "NA", "n/a", "null",
        "?" and the like, and Parquet has none. An empty cell is always missing.
    categorical : str or list of str, default=()
        Columns to keep as text, whatever they look like.
    ignore : str or list of str, default=()
        Columns to leave out.
    sheet : str, default=None
        The name of a workbook's sheet. If None, the first.
    header : bool, default=True
        If False, the first line is a row of data, and the columns are "x0", "x1" and so on.
    names : list of str, default=None
        A name for each column. The first line is then a row of data, unless `header` is True and
        the line is plainly a header.

    Returns
    -------
    table : pyarrow.Table
        The estimators take it as it is. Names and text are trimmed, missing values are null, and
        empty rows of a text file are left out.

    Raises
    ------
    ValueError
        If the file is not a table, or a read would be a guess. The message names the line, or the
        column and row, and the option to pass. It spells that as a flag: --skip-rows for
        `skip_rows`.
    OSError
        If the file cannot be opened.

    Warns
    -----
    UserWarning
        If a title, a decimal mark or a date format is assumed, default words are read as missing,
        levels differ only in case, or a last row of totals is left out.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> import gputree
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "sales.csv")
    ...     _ = path.write_text("store;net\\n007;1.234,5\\n012;99\\n")
    ...     table = gputree.read_table(path, decimal=",")
    >>> table.to_pydict()
    {'store': ['007', '012'], 'net': [1234.5, 99.0]}
    """
    try:
        options = ReadOptions(
            encoding,
            delimiter,
            skip_rows,
            decimal,
            date_format,
            na=None if na is None else _as_sequence(na),
            sheet=sheet,
            header=header,
            names=None if names is None else list(_as_sequence(names)),
        )
        file = Path(path).expanduser()
        return _read(file, options, _as_sequence(categorical), _as_sequence(ignore))
    except ValueError as error:
        names_a_flag = " --" in f" {error}"
        if names_a_flag:
            error.add_note("In Python, a flag such as --skip-rows is the keyword skip_rows.")
        if "--no-header" in str(error):
            error.add_note("--no-header is header=False.")
        raise


def _as_sequence(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _read(
    path: Path, options: ReadOptions, categorical: Sequence[str], ignore: Sequence[str]
) -> "pyarrow.Table":
    # These are imported here, so that `import gputree` does not wait for Arrow.
    import pyarrow as pa
    import pyarrow.compute as pc

    from gputree.files.column_reader import ColumnReader
    from gputree.files.raw_table import RawTable
    from gputree.files.type_inference import read_inferred

    raw = RawTable.read(path, options)
    categorical = raw.find_columns(categorical, "categorical")
    ignore = raw.find_columns(ignore, "ignore")
    columns = {}
    for name in raw.columns:
        if name in ignore:
            continue
        reader = ColumnReader(raw, name)
        columns[name] = reader.as_levels() if name in categorical else read_inferred(reader)
    table = pa.table(columns)
    raw.notes.warn()

    may_have_empty_rows = raw.is_csv and all(column.null_count for column in raw.columns.values())
    if not columns or not may_have_empty_rows:
        return table
    has_a_cell = reduce(pc.or_, (column.is_valid() for column in raw.columns.values()))
    return table.filter(has_a_cell)
