"""What `rank` and `fit` learn from: a file's target, and its columns that serve as features."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gputree.cli.flags import Task, parse_list
from gputree.cli.labelled_rows import LabelledRows, attach_targets
from gputree.cli.monotonic import parse_monotonic
from gputree.cli.target_column import TargetColumn, read_target
from gputree.cli.weight_column import read_weights
from gputree.files.chunked_arrays import is_text, n_values
from gputree.files.column_reader import ColumnReader
from gputree.files.database import connect, fetch
from gputree.files.raw_table import UNNAMED, RawTable
from gputree.files.type_inference import read_inferred
from gputree.table.text_checks import min_levels_of_an_id

#: Names such as "id", "user_id", "PassengerId", "row number" and "no.".
_ID_NAME = re.compile(
    rf"(?i:(.*[ _.-])?id|index|row([ _]?(number|names?))?|no\.?|#|{UNNAMED}(: 0)?)"
    r"|.*[a-z]I[dD]|[编序]号"
)


class ColumnFlags(NamedTuple):
    """The flags that say what each column is for, as they were typed."""

    target: str
    task: Task | None
    ignore: list[str] | None
    categorical: list[str] | None
    weight: str | None = None
    monotonic: list[str] | None = None
    prefer_classes: bool = False  #: without a `task`, whether all that can be classes are


class Features(NamedTuple):
    """The columns to learn from."""

    X: pa.Table
    categorical: list[str]  #: the names of those that are split as categories
    formats: dict[str, str]  #: as in `Notes`


class Columns(NamedTuple):
    """A file's columns, by what each is for."""

    features: Features
    target: TargetColumn
    weight_name: str | None
    weights: np.ndarray | None
    directions: dict[str, int]  #: 1 or -1, for each feature that --monotonic names


class TrainingData(NamedTuple):
    """All rows of a file that have a target, and what is known of its columns."""

    rows: LabelledRows
    categorical: list[str]  #: the features that are split as categories
    target_name: str
    task: Task
    n_classes: int  #: 0 for regression
    formats: dict[str, str]  #: as in `Notes`, the target's included
    weight_name: str | None
    directions: dict[str, int]

    @classmethod
    def of(cls, columns: Columns) -> "TrainingData":
        """Join features, a target and weights of the same rows."""
        features = columns.features
        target = columns.target
        rows = attach_targets(features.X, target.values, target.label, columns.weights)
        n_classes = target.n_classes
        if n_classes and rows.weights is not None:  # All rows of a class may weigh nothing.
            n_classes = len(pa.array(rows.y).unique())
        return cls(
            rows=rows,
            categorical=features.categorical,
            target_name=target.name,
            task=target.task,
            n_classes=n_classes,
            formats=features.formats,
            weight_name=columns.weight_name,
            directions=columns.directions,
        )

    @property
    def is_classification(self) -> bool:
        return self.task == Task.classification


def read_training_data(table: RawTable, column_flags: ColumnFlags) -> TrainingData:
    """Read a file that is in this process."""
    return TrainingData.of(read_columns(table, table, column_flags))


def read_columns(table: RawTable, target_table: RawTable, column_flags: ColumnFlags) -> Columns:
    """Read the features from `table`, and the target and the weights from `target_table`.

    The two differ on a cluster, where this process sees all targets but only the first features.
    """
    target_name = table.find_column(column_flags.target, "--target")
    ignored = table.find_columns(parse_list(column_flags.ignore, table.columns), "--ignore")
    declared_categorical = table.find_columns(
        parse_list(column_flags.categorical, table.columns), "--categorical"
    )
    target = read_target(
        ColumnReader(target_table, target_name),
        column_flags.task,
        categorical=target_name in declared_categorical,
        prefer_classes=column_flags.prefer_classes,
    )
    weight_name = None
    weights = None
    if column_flags.weight is not None:
        weight_name = table.find_column(column_flags.weight, "--weight")
        if weight_name == target_name:
            raise ValueError(f"--weight and --target both name {target_name!r}. Name two columns.")
        weights = read_weights(ColumnReader(target_table, weight_name), target.values)
    directions = parse_monotonic(column_flags.monotonic, table)

    left_out = {target_name, weight_name, *ignored}
    feature_names = [name for name in table.columns if name not in left_out]
    features = _read_features(table, feature_names, declared_categorical)
    _check_directions(directions, features, target)
    table.notes.warn()
    return Columns(features, target, weight_name, weights, directions)


def _check_directions(directions: dict[str, int], features: Features, target: TargetColumn) -> None:
    if directions and target.n_classes > 2:
        raise ValueError(
            f"--monotonic needs a target of numbers or of two classes, but the {target.label} has "
            f"{target.n_classes:,} classes. If they are amounts, pass --task regression."
        )
    for name in directions:
        if name not in features.X.column_names:
            raise ValueError(
                f"--monotonic names {name!r}, which the model does not learn from: it is the "
                "target, the weight, in --ignore or like an ID."
            )
        if name in features.categorical:
            raise ValueError(
                f"--monotonic names {name!r}, whose levels have no order. Name a column of numbers "
                "or dates."
            )


def _read_features(table: RawTable, names: list[str], declared_categorical: list[str]) -> Features:
    """Read these columns, and leave out any that is like an ID unless the user named it."""
    columns = {}
    categorical = []
    for name in names:
        reader = ColumnReader(table, name)
        is_declared = name in declared_categorical
        if is_declared and is_text(table.columns[name]):
            column = reader.as_levels()
        else:
            column = read_inferred(reader)
        if not is_declared and _is_like_an_id(name, column):
            warnings.warn(
                f"Left out {reader.label}: nearly every row has a value of its own, like an ID. "
                "To keep it, name it in --categorical.",
                stacklevel=2,
            )
            continue
        columns[name] = column
        if is_declared or is_text(column) or pa.types.is_boolean(column.type):
            categorical.append(name)
    if not columns:
        raise ValueError(
            f"{table.path} has no column to learn from, besides the target, those in --ignore "
            "and those like an ID (which --categorical keeps)."
        )
    return Features(pa.table(columns), categorical, table.notes.formats)


def _is_like_an_id(name: str, column: pa.ChunkedArray) -> bool:
    """Whether nearly all values are distinct. That is usual for numbers, so the name must tell."""
    is_named_as_id = pa.types.is_integer(column.type) and _ID_NAME.fullmatch(name)
    if not is_text(column) and not is_named_as_id:
        return False
    min_distinct = min_levels_of_an_id(n_values(column))
    upper_bound = sum(len(chunk.unique().drop_null()) for chunk in column.chunks)
    return upper_bound >= min_distinct and _count_distinct(column) >= min_distinct


def _count_distinct(column: pa.ChunkedArray) -> int:
    """Count in DuckDB, which unlike Arrow heeds Ctrl-C in a long column."""
    with connect() as connection:
        values = connection.from_arrow(pa.table({"value": column}))
        counts = fetch(connection, values.aggregate("count(DISTINCT value)"))
    return counts.column(0)[0].as_py()
