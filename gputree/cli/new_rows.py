"""Rows for a fitted model: its columns by name and in its types, and what is new about them."""

import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.training_rows import Rows, Training, with_targets
from gputree.export.fitted import Fitted
from gputree.files.columns import Reader
from gputree.files.matching import as_trained
from gputree.files.sheet import Sheet, counted, listed
from gputree.table.cells import Family
from gputree.table.schema import Column


def _without_gaps(fitted: Fitted) -> set[int]:
    """Return the columns that are split, though never where training had a missing value."""
    split, with_gaps = set(), set()
    for tree in fitted.trees:
        split |= set(np.unique(tree.feature[tree.is_split]).tolist())
        with_gaps |= set(np.unique(tree.feature[tree.saw_missing]).tolist())
    return {place for place in split - with_gaps if not fitted.schema.columns[place].missing_level}


def _warn_of_unseen(reader: Reader, values: pa.ChunkedArray, column: Column) -> None:
    if column.levels is None or column.family not in (Family.TEXT, Family.NUMBER):
        return
    counts = pc.value_counts(values.drop_null())
    known, found = set(column.levels.tolist()), counts.field("values").to_pylist()
    pairs = zip(found, counts.field("counts").to_pylist(), strict=True)
    if unseen := {level: count for level, count in pairs if level not in known}:
        warnings.warn(
            f"In {reader.label}, {sum(unseen.values()):,} of {counted(len(values), 'row')} hold "
            f"{counted(len(unseen), 'level')} unseen in training, treated as missing: "
            f"{listed(sorted(unseen, key=lambda level: -unseen[level]), 5)}.",
            stacklevel=2,
        )


def read_new(sheet: Sheet, fitted: Fitted) -> pa.Table:
    names, complete, read = sheet.find(fitted.names, "the model's"), _without_gaps(fitted), []
    for place, (name, column) in enumerate(zip(names, fitted.schema.columns, strict=True)):
        reader = Reader(sheet, name)
        read.append(values := as_trained(reader, column))
        _warn_of_unseen(reader, values, column)
        if values.null_count and place in complete:
            warnings.warn(
                f"In {reader.label}, {values.null_count:,} of {counted(len(values), 'row')} are "
                "missing, but the model's splits on it met no missing value in training.",
                stacklevel=2,
            )
    return pa.table(read, names=fitted.names)


def read_test(sheet: Sheet, fitted: Fitted, training: Training) -> Rows:
    reader, y = Reader(sheet, *sheet.find([training.target], "--target")), training.rows.y
    if fitted.classes is not None and y.dtype == object:
        column = Column(Family.TEXT, y.dtype, fitted.classes[0])
    else:
        column = Column(Family.NUMBER, y.dtype)
    rows = with_targets(read_new(sheet, fitted), reader, as_trained(reader, column))
    if fitted.classes is not None:
        known = set(fitted.classes[0].tolist())
        if unseen := [label for label in rows.y.tolist() if label not in known]:
            problem = (
                f"In {reader.label}, {len(unseen):,} of {counted(len(rows.y), 'row')} hold "
                f"classes that training lacked: {listed(list(dict.fromkeys(unseen)), 5)}."
            )
            if len(unseen) == len(rows.y):
                raise ValueError(f"{problem} Training had {listed(sorted(known), 5)}.")
            warnings.warn(f"{problem} They count as errors.", stacklevel=2)
    elif rows.y.dtype.kind not in "iuf" or not np.isfinite(rows.y).all():
        raise ValueError(f"The target {reader.label} must hold finite numbers.")
    return rows
