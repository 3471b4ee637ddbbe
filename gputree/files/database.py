"""A private DuckDB connection, and queries on it that Ctrl-C can stop."""

import threading
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

#: Later steps take a chunk at a time, so Ctrl-C waits for no more than this many rows of a column.
CHUNK_ROWS = 2**18
#: The system may hand Ctrl-C to any thread, and Python acts on it only once the main one wakes.
_WAKE_SECONDS = 0.02


@contextmanager
def connect() -> Iterator["DuckDBPyConnection"]:
    """Yield a connection that downloads nothing and writes no file of its own.

    DuckDB's errors leave the block as Python's: ValueError, MemoryError or KeyboardInterrupt.
    """
    import duckdb  # Here, so that a command which reads no file does not wait for it.

    try:
        with duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "temp_directory": "",
            }
        ) as connection:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield connection
    except duckdb.OutOfMemoryException as error:
        raise MemoryError from error
    except duckdb.Error as error:
        first_line = str(error).partition("\n")[0]
        raise ValueError(first_line) from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # How DuckDB passes on Ctrl-C.
            raise KeyboardInterrupt from None
        raise


def fetch(connection: "DuckDBPyConnection", query: "DuckDBPyRelation") -> pa.Table:
    """Return a query's rows.

    It runs in a thread, since DuckDB may not look for Ctrl-C until a long task ends. The main
    thread waits, and interrupts the query if it is interrupted itself.
    """
    result: futures.Future[pa.Table] = futures.Future()

    def run_query() -> None:
        if not result.set_running_or_notify_cancel():
            return
        try:
            result.set_result(query.to_arrow_table(CHUNK_ROWS))
        except BaseException as error:
            result.set_exception(error)

    try:
        threading.Thread(target=run_query).start()
        while not result.done():
            futures.wait([result], _WAKE_SECONDS)
        return result.result()
    finally:
        result.cancel()
        while not result.done():
            connection.interrupt()
            futures.wait([result], _WAKE_SECONDS)


def stream(query: "DuckDBPyRelation", n_rows: int) -> Iterator[pa.Table]:
    """Yield a query's rows, in at least one batch. DuckDB reads only a little ahead."""
    reader = query.arrow(n_rows)
    is_empty = True
    for batch in reader:
        is_empty = False
        yield pa.Table.from_batches([batch])
    if is_empty:
        yield reader.schema.empty_table()
