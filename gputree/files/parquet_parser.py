"""Opens one Parquet file."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from gputree.files.database import fetch, stream
from gputree.files.parsed_file import Heading, check_width

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

PARQUET_SUFFIXES = (".parquet", ".pq")


def is_parquet(path: Path) -> bool:
    """Some writers add the codec, as in "a.parquet.gzip". But "a.parquet.csv" is CSV."""
    if path.suffix.lower() == ".csv":
        return False
    return any(suffix.lower() in PARQUET_SUFFIXES for suffix in path.suffixes[-2:])


class ParquetFile(NamedTuple):
    """A `StoredTable`."""

    path: Path
    heading: Heading

    @classmethod
    def open(cls, path: Path) -> "ParquetFile":
        with path.open("rb") as file:  # DuckDB would rename columns that differ in case alone.
            names = pq.read_schema(file).names
        check_width(len(names))
        return cls(path, Heading(names))

    def read(self, connection: "DuckDBPyConnection") -> pa.Table:
        return fetch(connection, self._query(connection))

    def read_batches(self, connection: "DuckDBPyConnection", n_rows: int) -> Iterator[pa.Table]:
        return stream(self._query(connection), n_rows)

    def _query(self, connection: "DuckDBPyConnection") -> "DuckDBPyRelation":
        pattern = glob.escape(str(self.path.absolute()))
        return connection.read_parquet(pattern, hive_partitioning=False)
