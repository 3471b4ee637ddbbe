"""Reads a file for a fitted model: its columns by name and in its types, and what is new."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import BaseEstimator

from gputree.cli.evaluation.outcomes import class_keys
from gputree.cli.labelled_rows import LabelledRows, attach_targets
from gputree.cli.models import Kind, Signature, kind_of, signature_of
from gputree.cli.weight_column import read_weights
from gputree.files.column_reader import ColumnReader
from gputree.files.notes import Notes
from gputree.files.phrases import count_phrase, list_phrase
from gputree.files.raw_table import RawTable
from gputree.files.readings import STANDARD
from gputree.files.trained_formats import FormatSurvey
from gputree.files.trained_types import has_format, read_as_trained
from gputree.files.type_inference import read_expecting_numbers
from gputree.table.column import Column
from gputree.table.values import Family

#: A message lists this many levels or classes.
_MAX_LISTED = 5
#: A column's unseen levels are told apart up to this many.
_MAX_COUNTED_LEVELS = 100_000


class ModelColumns:
    """Reads a model's columns from the batches of a file, and counts what training did not see.

    Parameters
    ----------
    model : estimator or RuleList
    batches : iterable of RawTable
        The whole file, which is checked here. Only all of its rows can show its formats.
    target : tuple of a name, a Column and a saved format, optional
        One more column to read, after the model's.

    Attributes
    ----------
    n_rows : int
        In the file.
    """

    def __init__(
        self,
        model: BaseEstimator,
        batches: Iterable[RawTable],
        target: tuple[str, Column, str] | None = None,
    ) -> None:
        self._model = model
        signature = signature_of(model)
        self._features = signature.columns
        self._columns = list(signature.columns)
        saved_formats = list(signature.formats)
        self.n_rows = 0
        for table in batches:
            if not self.n_rows:
                self._names = table.find_columns(signature.names, "the model's")
                if target:
                    self._names.append(table.find_column(target[0], "--target"))
                    self._columns.append(target[1])
                    saved_formats.append(target[2])
                survey = FormatSurvey(dict(zip(self._names, saved_formats, strict=True)))
                self._notes = table.notes
                self._labels = [ColumnReader(table, name).label for name in self._names]
            self._survey(table, survey)
            self.n_rows += table.n_rows
        self._formats = survey.choose(self._notes)
        self._n_missing: Counter[int] = Counter()
        self._unseen: dict[int, _UnseenLevels] = defaultdict(_UnseenLevels)

    def _survey(self, table: RawTable, survey: FormatSurvey) -> None:
        table.notes = Notes(table.path)  # Missing words are counted when they are read.
        for name, column in zip(self._names, self._columns, strict=True):
            reader = ColumnReader(table, name)
            if has_format(reader, column):
                survey.add(reader, column.family)
            elif column.family != Family.TEXT:
                read_as_trained(reader, column, STANDARD)

    def read(self, table: RawTable) -> list[pa.ChunkedArray]:
        """Return a batch's columns, in the model's order."""
        table.notes = self._notes
        columns = [
            read_as_trained(ColumnReader(table, name), column, self._formats.get(name, STANDARD))
            for name, column in zip(self._names, self._columns, strict=True)
        ]
        for index, column in enumerate(self._features):
            self._n_missing[index] += columns[index].null_count
            if column.levels is not None and column.family in (Family.TEXT, Family.NUMBER):
                self._unseen[index].add(columns[index], column.levels)
        return columns

    def warn(self) -> None:
        """Tell what was assumed of the rows that were read, and what was new in them."""
        self._notes.warn()
        rows = count_phrase(self.n_rows, "row")
        is_list = kind_of(self._model) == Kind.rule_list  # It has its own rule for both cases.
        never_missing = set() if is_list else _split_but_never_missing(self._model)
        treatment = 'which meet only "!=" and "not in"' if is_list else "treated as missing"
        for index, n_missing in self._n_missing.items():
            label = self._labels[index]
            unseen = self._unseen[index]
            if unseen.n_rows:
                warnings.warn(
                    f"In {label}, {unseen.n_rows:,} of {rows} hold {unseen.describe(treatment)}.",
                    stacklevel=2,
                )
            if n_missing and index in never_missing:
                warnings.warn(
                    f"In {label}, {n_missing:,} of {rows} are missing, but the model's splits on "
                    "it met no missing value in training.",
                    stacklevel=2,
                )


class _UnseenLevels:
    """Counts the rows of a column whose level training lacked."""

    def __init__(self) -> None:
        self.n_rows = 0
        self._counts: Counter[object] = Counter()
        self._is_complete = True

    def add(self, values: pa.ChunkedArray, levels: np.ndarray) -> None:
        known = set(levels.tolist())
        for found in pc.value_counts(values.drop_null()).to_pylist():
            level = found["values"]
            if level in known:
                continue
            self.n_rows += found["counts"]
            if level in self._counts or len(self._counts) < _MAX_COUNTED_LEVELS:
                self._counts[level] += found["counts"]
            else:
                self._is_complete = False

    def describe(self, treatment: str) -> str:
        levels = count_phrase(len(self._counts), "level")
        commonest_first = [level for level, _ in self._counts.most_common()]
        return (
            f"{levels if self._is_complete else f'over {levels}'} unseen in training, "
            f"{treatment}: {list_phrase(commonest_first, _MAX_LISTED)}"
        )


def read_labelled_rows(
    table: RawTable,
    model: BaseEstimator,
    target_name: str,
    weight_name: str | None,
    target_format: str | None = None,
) -> LabelledRows:
    """Read a file to score a model on. Its target is read as what the model predicts.

    `target_format` is the target's decimal mark in training, or None if that is not known.
    """
    signature = signature_of(model)
    reader = ColumnReader(table, table.find_column(target_name, "--target"))
    if reader.name in table.find_columns(signature.names, "the model's"):
        raise ValueError(
            f"The target {reader.label} is one of the model's inputs. Pass the column that it "
            "predicts to --target."
        )
    target_column = _target_column(signature.classes)
    if target_format is None:
        target_format = _presumed_format(reader, target_column, signature)
    model_columns = ModelColumns(model, [table], (reader.name, target_column, target_format))
    *columns, targets = model_columns.read(table)
    weights = None
    if weight_name is not None:
        weight_reader = ColumnReader(table, table.find_column(weight_name, "--weight"))
        weights = read_weights(weight_reader, targets)
    model_columns.warn()

    rows = attach_targets(pa.table(columns, names=signature.names), targets, reader.label, weights)
    if signature.classes is not None:
        _check_classes(rows.y, signature.classes, reader.label)
    elif rows.y.dtype.kind not in "iuf" or not np.isfinite(rows.y).all():
        raise ValueError(f"The target {reader.label} must hold finite numbers.")
    return rows


def _target_column(classes: np.ndarray | None) -> Column:
    if classes is None:
        return Column(Family.NUMBER, np.dtype(np.float64))
    if classes.dtype.kind in "biuf":
        return Column(Family.NUMBER, classes.dtype)
    return Column(Family.TEXT, np.dtype(object), levels=np.array(class_keys(classes), object))


def _presumed_format(reader: ColumnReader, column: Column, signature: Signature) -> str:
    """A model keeps no format for its target, so take the decimal mark that its columns had.

    If they had none, a target such as 1.234 is refused wherever `fit` would ask for --decimal.
    """
    marks = {".", ","}.intersection(signature.formats)
    if len(marks) == 1:
        return marks.pop()
    if has_format(reader, column):
        with warnings.catch_warnings(action="ignore"):
            read_expecting_numbers(ColumnReader(reader.table.with_new_notes(), reader.name))
    return STANDARD


def _split_but_never_missing(model: BaseEstimator) -> set[int]:
    """Return the columns that are split, though never where training had a missing value."""
    fitted = model._fitted()
    split = set()
    saw_missing = set()
    for tree in fitted.trees:
        split.update(np.unique(tree.feature[tree.is_split]).tolist())
        saw_missing.update(np.unique(tree.feature[tree.saw_missing]).tolist())
    columns = fitted.schema.columns
    return {index for index in split - saw_missing if not columns[index].missing_level}


def _check_classes(y: np.ndarray, classes: np.ndarray, label: str) -> None:
    """Warn if some rows have a class that training lacked, and raise if all have."""
    known = set(class_keys(classes))
    unseen = [value for value in y.tolist() if value not in known]
    if not unseen:
        return
    distinct_unseen = list(dict.fromkeys(unseen))
    problem = (
        f"In {label}, {len(unseen):,} of {count_phrase(len(y), 'row')} hold "
        f"classes that training lacked: {list_phrase(distinct_unseen, _MAX_LISTED)}."
    )
    if len(unseen) == len(y):
        raise ValueError(f"{problem} Training had {list_phrase(sorted(known), _MAX_LISTED)}.")
    warnings.warn(f"{problem} They count as errors.", stacklevel=2)
