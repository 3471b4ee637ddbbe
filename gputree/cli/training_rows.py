"""The rows that `rank` and `fit` learn from: which columns, and what kind of target."""

import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.flags import Task, items
from gputree.files.columns import Reader, is_text, n_values
from gputree.files.parsing import database, fetched
from gputree.files.sheet import UNNAMED, Sheet, counted

MAX_CLASSES = 10_000
#: A target of whole numbers is taken for classes if it has no more values than this.
_FEW_CLASSES = 20
#: A column is like an ID if it has at least this many values, and this many per row.
_ID_VALUES, _ID_SHARE = 10, 0.9
_ID_NAME = re.compile(
    rf"(?i:(.*[ _.-])?id|index|row([ _]?(number|names?))?|no\.?|#|{UNNAMED}(: 0)?)"
    r"|.*[a-z]I[dD]|[编序]号"
)


class Rows(NamedTuple):
    X: pa.Table  #: or on a cluster, a `LazyTable`
    y: np.ndarray

    @property
    def lazy(self) -> bool:
        return not isinstance(self.X, pa.Table)

    @property
    def table(self) -> Any:
        """X as an estimator takes it."""
        return self.X.frame() if self.lazy else self.X

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.X.take(rows), self.y[rows])


class Training(NamedTuple):
    rows: Rows
    target: str
    task: Task
    categories: list[str]
    n_classes: int  #: 0 for regression


def with_targets(X: pa.Table, reader: Reader, targets: pa.ChunkedArray) -> Rows:
    if not n_values(targets):
        raise ValueError(f"The target {reader.label} has no values.")
    if targets.null_count:
        dropped = counted(targets.null_count, "row")
        warnings.warn(f"Dropped {dropped} with a missing target, {reader.label}.", stacklevel=2)
        X, targets = X.filter(targets.is_valid()), targets.drop_null()
    if not is_text(targets):
        return Rows(X, targets.to_numpy())
    labels = targets.unique()  # One Python string a class, not one a row.
    return Rows(X, np.array(labels.to_pylist(), object)[pc.index_in(targets, labels).to_numpy()])


def _targets(reader: Reader, task: Task | None, as_text: bool) -> tuple[pa.ChunkedArray, Task]:
    values = reader.levels() if as_text else reader.typed()
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        if pa.types.is_temporal(values.type):
            if task != Task.classification:
                raise ValueError(
                    f"The target {reader.label} holds dates or times. To take each as a class, "
                    "pass --task classification."
                )
            return reader.levels(), task
        if task == Task.regression:
            raise ValueError(f"Regression needs numbers, but the {reader.label} holds labels.")
        return values, Task.classification
    if (row := pc.index(pc.is_inf(values), True).as_py()) >= 0:
        raise ValueError(f"The target {reader.label} is infinite in row {row + 1:,}.")
    numbers = values.drop_null().to_numpy()
    whole = numbers.dtype.kind != "f" or bool(((numbers % 1 == 0) & (abs(numbers) < 2**53)).all())
    if task is None:
        few = whole and len(values.drop_null().unique()) <= min(
            _FEW_CLASSES, max(2, len(numbers) / 2)
        )
        task = Task.classification if few else Task.regression
    if task == Task.regression or numbers.dtype.kind != "f":
        return values, task
    if not whole:
        raise ValueError(
            f"The target {reader.label} holds fractions, which are not classes. To predict "
            "numbers, fit --algorithm cart or forest as a regression. If they are labels, name "
            "the column in --categorical."
        )
    return values.cast(pa.int64()), task


def _like_an_id(name: str, column: pa.ChunkedArray) -> bool:
    """Distinct numbers are usual, so of those only the name tells."""
    if not (is_text(column) or (pa.types.is_integer(column.type) and _ID_NAME.fullmatch(name))):
        return False
    least = max(_ID_VALUES, _ID_SHARE * n_values(column))
    if sum(len(chunk.unique().drop_null()) for chunk in column.chunks) < least:
        return False
    with database() as connection:  # Unlike Arrow's count of a long column, it heeds Ctrl-C.
        values = connection.from_arrow(pa.table({"value": column}))
        return fetched(connection, values.aggregate("count(DISTINCT value)"))[0][0].as_py() >= least


def _features(sheet: Sheet, names: list[str], categorical: list[str]) -> tuple[pa.Table, list[str]]:
    kept, categories = {}, []
    for name in names:
        reader, named = Reader(sheet, name), name in categorical
        as_text = named and (sheet.delimiter or is_text(sheet.columns[name]))
        column = reader.levels() if as_text else reader.typed()
        if not named and _like_an_id(name, column):
            warnings.warn(
                f"Left out {reader.label}: nearly every row has a value of its own, like an ID. "
                "To keep it, name it in --categorical.",
                stacklevel=2,
            )
            continue
        kept[name] = column
        if named or is_text(column) or pa.types.is_boolean(column.type):
            categories.append(name)
    if not kept:
        raise ValueError(
            f"{sheet.path} has no column to learn from, besides the target, those in --ignore "
            "and those like an ID (which --categorical keeps)."
        )
    return pa.table(kept), categories


def read_training(
    sheet: Sheet,
    target: str,
    task: Task | None,
    ignore: list[str] | None,
    categorical: list[str] | None,
    whole: tuple[Sheet, Callable[[pa.Table], Any]] | None = None,
) -> Training:
    """If `sheet` has only the first rows, `whole` has all targets, and extends a table to all."""
    (target,) = sheet.find([target], "--target")
    unwanted = {target, *sheet.find(items(ignore, sheet.columns), "--ignore")}
    named = sheet.find(items(categorical, sheet.columns), "--categorical")
    reader = Reader(whole[0] if whole else sheet, target)
    targets, task = _targets(reader, task, target in named)
    n_classes = len(targets.drop_null().unique()) if task == Task.classification else 0
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"The target {reader.label} has {n_classes:,} classes, but the limit is "
            f"{MAX_CLASSES:,}. Check --target, or group the classes."
        )
    X, categories = _features(sheet, [n for n in sheet.columns if n not in unwanted], named)
    X = whole[1](X) if whole else X
    return Training(with_targets(X, reader, targets), target, task, categories, n_classes)
