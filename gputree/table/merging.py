"""One schema and one set of kinds, from partitions that each show only a part of a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.keys import DTYPES, MISSING_KEY, N64, is_float, kind_of
from gputree.backends.records import Table
from gputree.table.cells import Family
from gputree.table.doubts import stray_word, warn_if_like_an_id
from gputree.table.schema import Column, Schema, all_nan, chosen_columns, join, learn_column
from gputree.table.source import Source


class Survey(NamedTuple):
    """What one partition shows of each column."""

    columns: list[Column]
    blank: list[bool]  #: whether it has only missing values, so that its type says little
    named: list[bool]  #: whether the user made it a category


def survey(source: Source, rows: np.ndarray | None, choice: Any, id3: bool) -> Survey:
    chosen, found = chosen_columns(source, choice, id3), Survey([], [], [])
    for index in range(source.shape[1]):
        cells = source.cells(index)
        found.columns.append(learn_column(cells, chosen, index, rows, id3)[0])
        found.blank.append(cells.family == Family.NOTHING or all_nan(cells))
        found.named.append(chosen is not None and bool(chosen[index]))
    return found


def union(parts: Sequence[np.ndarray], label: str) -> np.ndarray:
    if len({part.dtype.kind in "OSU" for part in parts}) > 1:
        raise ValueError(f"{label} holds text in some partitions, and numbers in others.")
    return np.unique(np.concatenate(parts))


def _merged(parts: list[Column], blank: list[bool], label: str) -> Column:
    filled = [part for part, empty in zip(parts, blank, strict=True) if not empty]
    typed = filled or [part for part in parts if part.family != Family.NOTHING] or parts
    kinds = {(part.family, part.levels is None) for part in typed}
    if filled and len(kinds) > 1:
        names = sorted(
            f"{family.value}{'' if plain else ' as categories'}" for family, plain in kinds
        )
        raise ValueError(
            f"{label} holds {names[0]} in some partitions, and {names[1]} in others. Give it one "
            "type, with astype."
        )
    typed = [part for part in typed if part.family == typed[0].family]
    column = replace(typed[0], dtype=np.result_type(*{part.dtype for part in typed}))
    if column.levels is None:
        return column
    levels = union([part.levels for part in typed if part.levels is not None], label)
    return replace(column, levels=levels, missing_level=any(part.missing_level for part in parts))


def merge(surveys: list[Survey], labels: list[str], n_rows: int) -> Schema:
    columns = []
    for index, label in enumerate(labels):
        parts = [own.columns[index] for own in surveys]
        blank, named = [own.blank[index] for own in surveys], surveys[0].named[index]
        columns.append(column := _merged(parts, blank, label))
        if column.levels is None:
            continue
        words = column.levels.tolist() if column.family == Family.TEXT and not named else []
        if (word := stray_word(words)) is not None:
            raise ValueError(
                f"{label} holds numbers, but also the text {word!r}. Pass a missing value there "
                "and convert the column, or name it in categorical_features."
            )
        warn_if_like_an_id(label, column.n_levels, n_rows)
    return Schema.of(columns)


def common_kinds(kinds: np.ndarray) -> np.ndarray:
    """From [n_tables, n_cols], return the kinds that the tables would have if read as one."""
    common = kinds[0].copy()
    for column in np.flatnonzero((kinds != common).any(axis=0)):
        own = np.unique(kinds[:, column])
        gaps = N64 in own and not is_float(own).any()
        common[column] = N64 if gaps else kind_of(np.result_type(*(DTYPES[kind] for kind in own)))
    return join([(np.empty(0, DTYPES[kind]), kind) for kind in common.tolist()], np).kinds


def conform(table: Table, kinds: np.ndarray) -> Table:
    parts = []
    for column, (kind, wanted) in enumerate(zip(table.kinds.tolist(), kinds.tolist(), strict=True)):
        values = table.values[:, column].view(DTYPES[kind])
        converted = values.astype(DTYPES[wanted])
        if kind == N64 and converted.dtype.kind == "f":
            converted[values == MISSING_KEY] = np.nan
        parts.append((converted, wanted))
    return join(parts, np)
