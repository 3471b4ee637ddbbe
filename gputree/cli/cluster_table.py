"""A folder's features, which stay with Dask's workers. Only targets and weights come here."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

from gputree.cli.training_data import ColumnFlags, TrainingData, read_columns
from gputree.files.chunked_arrays import is_text
from gputree.files.column_reader import ColumnReader
from gputree.files.options import ReadOptions
from gputree.files.parquet_folder import ParquetFolder, Partition, open_folder
from gputree.files.raw_table import RawTable, clean_text
from gputree.files.type_inference import read_inferred
from gputree.shards.executor import by_shard

#: The columns' types, and which are like an ID, are judged on at least this many first rows.
_MIN_SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class ClusterTable:
    """Some rows and columns of a folder, not yet read.

    It has those members of `pyarrow.Table` that the command uses, and stands in for one.
    """

    folder: ParquetFolder
    partitions: list[Partition]
    template: pa.Table  #: the columns and their types, without rows
    rows: np.ndarray  #: [num_rows] int32, sorted: indices into the whole folder

    @property
    def column_names(self) -> list[str]:
        return self.template.column_names

    @property
    def num_columns(self) -> int:
        return self.template.num_columns

    @property
    def num_rows(self) -> int:
        return len(self.rows)

    def take(self, indices: np.ndarray) -> "ClusterTable":
        """Keep the rows with these sorted indices."""
        return replace(self, rows=self.rows[indices])

    def filter(self, mask: pa.ChunkedArray) -> "ClusterTable":
        """Keep the rows where `mask` is true."""
        return replace(self, rows=self.rows[mask.to_numpy()])

    def to_dask(self) -> dd.DataFrame:
        """Return a lazy frame, each partition of which a worker reads from the folder."""
        return dd.from_map(
            partial(_read_partition, self.folder, self.template),
            self.partitions,
            self._packed_masks(),
            meta=_to_pandas(self.template),
            enforce_metadata=False,
        )

    def _packed_masks(self) -> list[np.ndarray]:
        """Return each partition's share of `rows` as one bit a row, which is cheap to send."""
        bounds = np.cumsum([0, *(partition.n_rows for partition in self.partitions)])
        masks = []
        for index, selection in enumerate(by_shard(bounds, self.rows)):
            mask = np.zeros(self.partitions[index].n_rows, bool)
            mask[self.rows[selection] - bounds[index]] = True
            masks.append(np.packbits(mask))
        return masks


def read_training_folder(
    path: Path, options: ReadOptions, column_flags: ColumnFlags
) -> TrainingData:
    """As `read_training_data`, for a folder of Parquet files and the current Dask client."""
    folder, partitions = open_folder(path, options)
    ends = np.cumsum([partition.n_rows for partition in partitions])
    first_partitions = partitions[: ends.searchsorted(_MIN_SAMPLE_ROWS) + 1]
    sample = folder.raw_table([folder.read(partition) for partition in first_partitions])
    fetched_names = [sample.find_column(column_flags.target, "--target")]
    if column_flags.weight is not None:
        fetched_names.append(sample.find_column(column_flags.weight, "--weight"))
    all_targets = _fetch_columns(folder, partitions, fetched_names)

    columns = read_columns(sample, all_targets, column_flags)
    template = columns.features.X.schema.empty_table()
    X = ClusterTable(folder, partitions, template, rows=np.arange(ends[-1], dtype=np.int32))
    return TrainingData.of(columns._replace(features=columns.features._replace(X=X)))


def _stored_names(folder: ParquetFolder, names: list[str]) -> list[str]:
    """Return the files' own spelling of columns whose `names` have been cleaned."""
    return [stored for stored in folder.schema.names if clean_text(stored) in names]


def _fetch_columns(
    folder: ParquetFolder, partitions: list[Partition], names: list[str]
) -> RawTable:
    """Have the workers read some columns of every partition, and send them here."""
    stored_names = _stored_names(folder, names)
    # Inside a `partial`, Dask does not look into the arguments or take them apart.
    tasks = [
        dask.delayed(partial(folder.read, partition, stored_names))() for partition in partitions
    ]
    return folder.raw_table(dask.compute(*tasks))


def _read_partition(
    folder: ParquetFolder, template: pa.Table, partition: Partition, packed_mask: np.ndarray
) -> pd.DataFrame:
    """Read the columns of `template`, in the rows whose bit is set. This runs on a worker."""
    # A first column without a name has no stored name to ask for, so all are read.
    stored_names = _stored_names(folder, template.column_names) or None
    table = folder.raw_table([folder.read(partition, stored_names)])
    columns = {}
    with warnings.catch_warnings(action="ignore"):  # The first rows have given them.
        for name in template.column_names:
            reader = ColumnReader(table, name)
            columns[name] = reader.as_levels() if is_text(template[name]) else read_inferred(reader)
    mask = np.unpackbits(packed_mask, count=partition.n_rows).view(bool)
    return _to_pandas(pa.table(columns).filter(mask))


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    """Keep Arrow's types, in which an integer with missing values stays an integer."""
    return table.to_pandas(types_mapper=pd.ArrowDtype)
