"""Reads the column to predict, and decides whether it holds classes or numbers."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.flags import Task
from gputree.files.column_reader import ColumnReader
from gputree.files.number_parser import WHOLE_FLOAT_LIMIT
from gputree.files.type_inference import read_inferred

MAX_CLASSES = 10_000
#: A target of whole numbers is taken for classes if it has no more distinct values than this.
_MAX_INFERRED_CLASSES = 20


class TargetColumn(NamedTuple):
    """The column to predict."""

    name: str
    label: str  #: what messages call it
    values: pa.ChunkedArray  #: null where missing
    task: Task
    n_classes: int  #: 0 for regression


def read_target(
    reader: ColumnReader, task: Task | None, categorical: bool, prefer_classes: bool = False
) -> TargetColumn:
    """Read the target for `task`, or for the task that it suggests if that is None.

    If it is `categorical`, its classes are texts, whatever they look like. With `prefer_classes`,
    it suggests classes whenever it can be read as those.
    """
    values = reader.as_levels() if categorical else read_inferred(reader)
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        values, task = _from_numbers(values, task, reader.label, prefer_classes)
    elif pa.types.is_temporal(values.type):
        if task is None and prefer_classes:
            task = Task.classification
        if task != Task.classification:
            raise ValueError(
                f"The target {reader.label} holds dates or times. To take each as a class, "
                "pass --task classification."
            )
        values = reader.as_levels()
    elif task == Task.regression:
        raise ValueError(f"Regression needs numbers, but the {reader.label} holds labels.")
    else:
        task = Task.classification

    n_classes = _n_distinct(values) if task == Task.classification else 0
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"The target {reader.label} has {n_classes:,} classes, but the limit is "
            f"{MAX_CLASSES:,}. Check --target, or group the classes."
        )
    return TargetColumn(reader.name, reader.label, values, task, n_classes)


def _n_distinct(values: pa.ChunkedArray) -> int:
    return len(values.drop_null().unique())


def _from_numbers(
    values: pa.ChunkedArray, task: Task | None, label: str, prefer_classes: bool
) -> tuple[pa.ChunkedArray, Task]:
    """Return a numeric target and its task. As classes, floats become integers."""
    infinite_row = pc.index(pc.is_inf(values), True).as_py()
    if infinite_row >= 0:
        raise ValueError(f"The target {label} is infinite in row {infinite_row + 1:,}.")
    numbers = values.drop_null().to_numpy()
    is_float = numbers.dtype.kind == "f"
    all_whole = not is_float or ((numbers % 1 == 0) & (abs(numbers) < WHOLE_FLOAT_LIMIT)).all()

    if task is None:
        # Classes repeat: unless there are only two, each has two rows on average.
        max_classes = min(_MAX_INFERRED_CLASSES, max(2, len(numbers) / 2))
        if prefer_classes:
            max_classes = MAX_CLASSES
        are_classes = all_whole and _n_distinct(values) <= max_classes
        task = Task.classification if are_classes else Task.regression
    if task == Task.regression or not is_float:
        return values, task
    if not all_whole:
        raise ValueError(
            f"The target {label} holds fractions, which are not classes. Numbers need --task "
            "regression, which id3 and c45 lack. If they are labels, name the column in "
            "--categorical."
        )
    return values.cast(pa.int64()), task
