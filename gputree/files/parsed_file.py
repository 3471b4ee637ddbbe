"""What the parser of any format returns."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import pyarrow as pa

from gputree.files.options import ReadOptions
from gputree.files.phrases import count_phrase

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

#: DuckDB's buffers take about 50 kB a column, however few the rows.
MAX_COLUMNS = 25_000


class Heading(NamedTuple):
    """What the top of a file says about its columns, unchecked."""

    names: Sequence[str | None]  #: which may be empty or repeated
    delimiter: str | None = None  #: None for Parquet, whose columns have types. Others are text.
    declared_levels: frozenset[str] = frozenset()  #: the columns that the file calls categories
    assumptions: tuple[str, ...] = ()  #: clauses that follow "assumed that"


class StoredTable(Protocol):
    """A file that DuckDB can read, any number of times."""

    @property
    def heading(self) -> Heading: ...

    def read(self, connection: "DuckDBPyConnection") -> pa.Table:
        """Return all rows. The columns' names mean nothing."""

    def read_batches(self, connection: "DuckDBPyConnection", n_rows: int) -> Iterator[pa.Table]:
        """Yield the same in at least one batch, each of up to `n_rows`."""


def check_width(n_columns: int) -> None:
    """Refuse a file that is too wide, before DuckDB tries to read it."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"it has {n_columns:,} columns, but the limit is {MAX_COLUMNS:,}.")


def given_names(options: ReadOptions, n_columns: int) -> Sequence[str]:
    """Return the user's names for the columns, or else x0, x1 and so on."""
    if options.names is None:
        return [f"x{index}" for index in range(n_columns)]
    if len(options.names) != n_columns:
        n_names = len(options.names)
        raise ValueError(
            f"it has {count_phrase(n_columns, 'column')}, but --names has {n_names:,}."
        )
    return options.names
