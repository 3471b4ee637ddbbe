"""A folder of Parquet files, as pieces that any process can read. Needs the `dask` extra."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.dataset as ds
from dask.utils import natural_sort_key

from gputree.files.options import Options
from gputree.files.parsing import Parsed
from gputree.files.sheet import Sheet, listed

#: Row groups are joined until they have this many cells.
_PIECE_CELLS = 16_000_000
_SUFFIXES = ".parquet", ".pq"


@dataclass
class Piece:
    """Neighbouring row groups."""

    groups: list[Any]
    n_rows: int


def _files(path: Path) -> list[str]:
    """Names that start with a dot or an underscore are a writer's own, such as `_temporary`."""
    found = [
        file
        for file in path.rglob("*")
        if file.is_file() and not any(part[0] in "._" for part in file.relative_to(path).parts)
    ]
    files = [file for file in found or [path] if file.suffix.lower() in _SUFFIXES]
    if not files:
        raise ValueError(f"{path} has no Parquet file, and a cluster reads nothing else.")
    return sorted((str(file.absolute()) for file in files), key=natural_sort_key)


def _plain(schema: pa.Schema) -> pa.Schema:
    return pa.schema(
        (f.name, f.type.value_type if pa.types.is_dictionary(f.type) else f.type) for f in schema
    )


class Folder(NamedTuple):
    path: Path
    options: Options
    schema: pa.Schema

    @classmethod
    def open(cls, path: Path, options: Options) -> tuple["Folder", list[Piece]]:
        """Folders named like `year=2024` add a column."""
        path.stat()
        try:
            whole = ds.dataset(
                _files(path), partitioning="hive", partition_base_dir=str(path.absolute())
            )
            files = list(whole.get_fragments())
            schemas = [_plain(file.physical_schema) for file in files]
            for file, schema in zip(files, schemas, strict=True):
                if odd := sorted(set(schema.names) ^ set(schemas[0].names)):
                    raise ValueError(
                        f"Only one of {files[0].path} and {file.path} has {listed(odd)}."
                    )
            schema = pa.unify_schemas(
                [*schemas, _plain(whole.schema)], promote_options="permissive"
            )
            groups = [group for file in files for group in file.split_by_row_group()]
        except pa.ArrowException as error:
            raise ValueError(f"Cannot read {path} as one table: {error}") from None
        pieces: list[Piece] = []
        for group in groups:
            if not pieces or pieces[-1].n_rows * len(schema) >= _PIECE_CELLS:
                pieces.append(Piece([], 0))
            pieces[-1].groups.append(group)
            pieces[-1].n_rows += group.row_groups[0].num_rows  # `count_rows` gives the file's.
        if not (pieces := [piece for piece in pieces if piece.n_rows]):
            raise ValueError(f"{path} has a header but no rows.")
        return cls(path, options, schema), pieces

    def table(self, piece: Piece, names: Sequence[str] | None = None) -> pa.Table:
        return pa.concat_tables(g.to_table(self.schema, columns=names) for g in piece.groups)

    def sheet(self, tables: Sequence[pa.Table]) -> Sheet:
        table = pa.concat_tables(tables)
        return Sheet(self.path, self.options, Parsed(table.column_names, table.columns, None))
