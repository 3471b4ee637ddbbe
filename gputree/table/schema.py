"""What a fit learns about each column, and how any table is then turned into keys for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gputree.backends.arrays import beside, namespace, to_host, widen
from gputree.backends.keys import MIN_KEY, MISSING_KEY, N64, kind_of
from gputree.backends.records import Array, Table
from gputree.table.cells import CONVERT, Cells, Family, readable_numbers
from gputree.table.doubts import first_word, refuse_numbers_as_text, warn_if_like_an_id
from gputree.table.source import Source

_TIMES = Family.DATE, Family.INSTANT, Family.DURATION


@dataclass(frozen=True, eq=False)
class Column:
    family: Family
    dtype: np.dtype  #: in training; that of dates and durations gives the unit of their keys
    levels: np.ndarray | None = None  #: a category's, sorted; a level's key is its place here
    missing_level: bool = False  #: whether a missing value is one more level, after those

    @property
    def n_levels(self) -> int:
        return 0 if self.levels is None else max(len(self.levels) + self.missing_level, 1)

    @property
    def keys_per_second(self) -> float:
        """1 unless it holds dates or durations."""
        if self.dtype.kind not in "Mm":
            return 1.0
        return 1e9 if np.datetime_data(time_type(self.dtype))[0] == "ns" else 1e6


def chosen_columns(source: Source, choice: Any, id3: bool) -> np.ndarray | None:
    """Read `categorical_features` as a mask, or None for the default."""
    n_cols = source.shape[1]
    if id3:
        return np.ones(n_cols, bool)
    if choice is None or (isinstance(choice, str) and choice == "from_dtype"):
        return None
    items = np.asarray(choice)
    if items.ndim != 1 or (len(items) and items.dtype.kind not in "biuOUT"):
        raise ValueError(
            f"categorical_features must be a list of names or indices, or a mask, not {choice!r}."
        )
    if items.dtype == bool:
        if len(items) != n_cols:
            raise ValueError(
                f"categorical_features is a mask of {len(items)}, but X has {n_cols} columns."
            )
        return items
    known: Any = range(n_cols) if items.dtype.kind in "iu" else source.names
    if unknown := [item for item in items.tolist() if item not in known]:
        raise ValueError(f"categorical_features has {unknown}, which are not columns of X.")
    return np.isin(np.arange(n_cols), [known.index(item) for item in items.tolist()])


def time_type(dtype: np.dtype) -> np.dtype:
    """Keys count microseconds, which span any date in use, unless the column has nanoseconds."""
    return np.dtype(f"{dtype.kind}8[{'ns' if np.datetime_data(dtype)[0] == 'ns' else 'us'}]")


def _learn_levels(cells: Cells, rows: Array | None, missing_is_level: bool) -> tuple[Column, Cells]:
    """Keep the levels that occur in `rows`. Return the cells too, now that they are factorised."""
    places, found = cells.factorised()
    cells = cells._replace(values=places, levels=found)
    places, xp = cells.spread(places, -1), namespace(places)
    if rows is not None:
        places = places[xp.asarray(rows) if xp is not np else to_host(rows)]
    occurs = xp.zeros(len(found) + 1, bool)  # The last stands for missing values.
    occurs[places] = True
    occurs = to_host(occurs)
    valid = occurs[:-1] & (found == found)
    gaps = missing_is_level and bool(occurs[-1] or (occurs[:-1] & ~valid).any())
    return Column(cells.family, found.dtype, np.unique(found[valid]), gaps), cells


def _level_keys(column: Column, cells: Cells) -> Array:
    """Match levels by value. One that training did not see gets the key of a missing value."""
    assert column.levels is not None
    (places, found), levels = cells.factorised(), column.levels
    gap = len(levels) if column.missing_level else MISSING_KEY
    if cells.family in _TIMES:
        wanted, known = (
            a.astype(time_type(levels.dtype)).view(np.int64).tolist() for a in (found, levels)
        )
    else:
        wanted, known = found.tolist(), levels.tolist()
    key_of = dict(zip(known, range(len(known)), strict=True))
    keys = np.array([key_of.get(level, MISSING_KEY) for level in wanted], np.int64)
    keys[found != found] = gap
    return cells.spread(namespace(places).asarray(np.append(keys, gap)).take(places), gap)


def _time_keys(column: Column, cells: Cells) -> np.ndarray:
    values, wanted = cells.plain(), time_type(column.dtype)
    keys = values.astype(wanted).view(np.int64)
    if (
        wanted != values.dtype and np.datetime_data(wanted)[0] == "ns"
    ):  # Far dates would wrap around.
        micro, limit = values.astype(f"{wanted.kind}8[us]").view(np.int64), MISSING_KEY // 1000
        keys = np.where(micro > limit, MISSING_KEY - 1, np.where(micro < -limit, MIN_KEY + 1, keys))
    return cells.spread(np.where(np.isnat(values), MISSING_KEY, keys), MISSING_KEY)


def _values(column: Column, cells: Cells, label: str, n_rows: int) -> tuple[Array, int]:
    """Return a column as kernels read it, and its kind."""
    if cells.family == Family.NOTHING or (cells.family != column.family and all_nan(cells)):
        return np.full(
            n_rows,
            len(column.levels)
            if column.missing_level and column.levels is not None
            else MISSING_KEY,
        ), N64
    if column.family == Family.NOTHING:  # No split uses it.
        return np.full(n_rows, MISSING_KEY), N64
    if cells.family != column.family or column.levels is None:
        cells = cells.compact()
    if cells.family != column.family:
        place = first_word(cells) if cells.family == Family.TEXT else 0
        value = to_host(cells.plain()[place : place + 1])[0]
        found = (
            f"the text {value!r}"
            if isinstance(value, str)
            else f"{value}, one of its {cells.family.value}"
        )
        raise ValueError(
            f"{label} held {column.family.value} during fit, but row {cells.row_of(place)} "
            f"holds {found}. {CONVERT}."
        )
    if column.levels is not None:
        return _level_keys(column, cells), N64
    if column.family in _TIMES:
        return _time_keys(column, cells), N64
    values = readable_numbers(cells.plain(), label)
    if cells.present is None:
        return values, kind_of(values.dtype)
    if values.dtype.kind == "f":
        return cells.spread(values, np.nan), kind_of(values.dtype)
    if values.max(initial=0) >= MISSING_KEY:
        raise ValueError(
            f"{label} has both gaps and integers from 2**63 - 1 up. Subtract an offset."
        )
    return cells.spread(values.astype(np.int64), MISSING_KEY), N64


def all_nan(cells: Cells) -> bool:
    first, values = cells.values[:1], cells.values
    return cells.levels is None and bool((first != first).all() and (values != values).all())


def join(parts: list[tuple[Array, int]], xp: Any) -> Table:
    """Join columns that share a kind as they are, and others as 64-bit words."""
    if len({kind for _, kind in parts}) > 1:
        wide = [
            widen(v) if v.dtype.kind == "f" else v.astype(f"{v.dtype.kind}8", copy=False)
            for v, _ in parts
        ]
        parts = [
            (v.view(np.int64), N64 if kind == N64 else kind_of(v.dtype))
            for v, (_, kind) in zip(wide, parts, strict=True)
        ]
    joined = xp.empty((len(parts), len(parts[0][0])), parts[0][0].dtype)
    for column, (values, _) in enumerate(parts):
        joined[column] = xp.asarray(values)
    return Table(joined.T, np.array([kind for _, kind in parts]))


@dataclass(frozen=True, eq=False)
class Schema:
    columns: list[Column]
    n_levels: np.ndarray
    plain: bool  #: whether all columns are numbers that are split in order

    @classmethod
    def of(cls, columns: list[Column]) -> "Schema":
        n_levels = np.array([column.n_levels for column in columns])
        numbers = {column.family for column in columns} == {Family.NUMBER}
        return cls(columns, n_levels, numbers and not n_levels.any())

    def table(self, source: Source, cells: list[Cells] | None = None) -> Table:
        """Return the table of `source`, whose `cells` may have been read already."""
        with beside(source.array):
            if self.plain and source.all_numbers:
                values = readable_numbers(source.array, source.name)
                return Table(values, np.full(values.shape[1], kind_of(values.dtype)))
            parts = [
                _values(
                    column,
                    cells[index] if cells else source.cells(index),
                    source.label(index),
                    source.shape[0],
                )
                for index, column in enumerate(self.columns)
            ]
            return join(parts, np if source.card is None else namespace(source.array))


def learn_column(
    cells: Cells, chosen: np.ndarray | None, index: int, rows: Array | None, id3: bool
) -> tuple[Column, Cells]:
    if cells.family == Family.TEXT or (cells.nominal if chosen is None else chosen[index]):
        return _learn_levels(cells, rows, id3)
    dtype = (cells.values if cells.levels is None else cells.levels).dtype
    return Column(cells.family, dtype), cells


def learn(source: Source, rows: Array, choice: Any, id3: bool) -> tuple[Schema, Table]:
    """Learn the schema from `rows`. For `id3` every column is a category, and missing a level."""
    (n_rows, n_cols), chosen = source.shape, chosen_columns(source, choice, id3)
    if source.all_numbers and (chosen is None or not chosen.any()):
        schema = Schema(
            [Column(Family.NUMBER, source.array.dtype)] * n_cols, np.zeros(n_cols, np.int64), True
        )
        return schema, schema.table(source)
    columns, read, some = [], [], None if len(rows) == n_rows else rows
    with beside(source.array):
        for index in range(n_cols):
            cells, label = source.cells(index), source.label(index)
            if cells.family == Family.TEXT and (chosen is None or not chosen[index]):
                refuse_numbers_as_text(
                    cells, label, source.frame is None and source.array.dtype != object
                )
            column, cells = learn_column(cells, chosen, index, some, id3)
            warn_if_like_an_id(label, column.n_levels, len(rows))
            columns.append(column)
            read.append(cells)
    schema = Schema.of(columns)
    return schema, schema.table(source, read)
