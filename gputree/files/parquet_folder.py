"""A folder of Parquet files, as partitions that any process can read. Needs the `dask` extra."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.dataset as ds
from dask.utils import natural_sort_key

from gputree.files.options import ReadOptions
from gputree.files.parquet_parser import PARQUET_SUFFIXES
from gputree.files.parsed_file import Heading
from gputree.files.phrases import list_phrase
from gputree.files.raw_table import RawTable

#: Row groups are joined until they hold this many values, so that small files make few tasks.
_PARTITION_VALUES = 16_000_000


@dataclass
class Partition:
    """Neighbouring row groups, which one task reads."""

    row_groups: list[ds.ParquetFileFragment] = field(default_factory=list)
    n_rows: int = 0


class ParquetFolder(NamedTuple):
    """What all partitions share. It leaves them out, since it is sent along with each task."""

    path: Path
    options: ReadOptions
    schema: pa.Schema

    def read(self, partition: Partition, names: Sequence[str] | None = None) -> pa.Table:
        """Read a partition's columns with these stored `names`, or all."""
        tables = [group.to_table(self.schema, columns=names) for group in partition.row_groups]
        return pa.concat_tables(tables)

    def raw_table(self, tables: Sequence[pa.Table]) -> RawTable:
        """Join what `read` returned, as if it were one file."""
        table = pa.concat_tables(tables)
        return RawTable(self.path, self.options, Heading(table.column_names), table)


def open_folder(path: Path, options: ReadOptions) -> tuple[ParquetFolder, list[Partition]]:
    """Read the metadata of a folder, or of one file. Folders named like `year=2024` add a column.

    The partitions are in the order of the files' names, and none is empty.
    """
    path.stat()  # A path that is not there gets the system's own message.
    try:
        dataset = ds.dataset(
            _list_files(path), partitioning="hive", partition_base_dir=str(path.absolute())
        )
        files = list(dataset.get_fragments())
        schema = _common_schema(dataset, files)
        row_groups = [group for file in files for group in file.split_by_row_group()]
    except pa.ArrowException as error:
        raise ValueError(f"Cannot read {path} as one table: {error}") from None
    partitions = _join_row_groups(row_groups, n_columns=len(schema))
    if not partitions:
        raise ValueError(f"{path} has a header but no rows.")
    return ParquetFolder(path, options, schema), partitions


def _list_files(path: Path) -> list[str]:
    """Return the Parquet files under `path`, with "part.2" before "part.10"."""
    visible = [file for file in path.rglob("*") if file.is_file() and not _is_hidden(file, path)]
    files = [file for file in visible or [path] if file.suffix.lower() in PARQUET_SUFFIXES]
    if not files:
        raise ValueError(f"{path} has no Parquet file, and a cluster reads nothing else.")
    return sorted((str(file.absolute()) for file in files), key=natural_sort_key)


def _is_hidden(file: Path, folder: Path) -> bool:
    """Names that start with a dot or an underscore are a writer's own, such as `_temporary`."""
    return any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)


def _common_schema(dataset: ds.Dataset, files: list[ds.ParquetFileFragment]) -> pa.Schema:
    """Return types that hold every file's values. All files must have the same columns."""
    schemas = [_without_dictionaries(file.physical_schema) for file in files]
    for file, schema in zip(files, schemas, strict=True):
        unshared = sorted(set(schema.names) ^ set(schemas[0].names))
        if unshared:
            raise ValueError(
                f"Only one of {files[0].path} and {file.path} has {list_phrase(unshared)}."
            )
    schemas.append(_without_dictionaries(dataset.schema))  # It adds the folders' columns.
    return pa.unify_schemas(schemas, promote_options="permissive")


def _without_dictionaries(schema: pa.Schema) -> pa.Schema:
    columns = []
    for column in schema:
        is_dictionary = pa.types.is_dictionary(column.type)
        columns.append((column.name, column.type.value_type if is_dictionary else column.type))
    return pa.schema(columns)


def _join_row_groups(row_groups: list[ds.ParquetFileFragment], n_columns: int) -> list[Partition]:
    partitions = [Partition()]
    for group in row_groups:
        if partitions[-1].n_rows * n_columns >= _PARTITION_VALUES:
            partitions.append(Partition())
        partitions[-1].row_groups.append(group)
        partitions[-1].n_rows += group.row_groups[0].num_rows  # `count_rows` gives the file's.
    return [partition for partition in partitions if partition.n_rows]
