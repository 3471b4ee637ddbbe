"""Works out once what a tile's entries add, for a loop that then takes several columns in turn.

That pays for numbers, which take long to quantise. Classes are read afresh each time.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from gputree.backends.criterion import Objective
from gputree.backends.numba.annotations import Int64s, Node, Sums
from gputree.backends.numba.compiler import function_by_type, inline, unsigned
from gputree.backends.numba.entries import (
    TILE_SIZE,
    EntryTargets,
    addend_of,
    empty_aligned,
)
from gputree.backends.numba.intrinsics import add_vector, load_four
from gputree.backends.numba.layouts import (
    Addend,
    Layout,
    NumericSums,
    OutputAddends,
    OutputSums,
    add_entry,
    count_stats,
    layout_in,
)


class AddendTile(NamedTuple):
    """One thread's room for a tile."""

    layout: Layout
    targets: EntryTargets
    tile: Int64s  #: as `new_tile` makes it


def new_tile(objective: Objective) -> np.ndarray:
    """Return room for [TILE_SIZE * n_stats] statistics, if the targets are numbers."""
    return empty_aligned(0 if objective.n_classes else TILE_SIZE * objective.n_stats, np.int64)


@inline
def _quantise_numbers(source: AddendTile, node: Node, start: int, stop: int) -> None:
    n_stats = count_stats(source.layout)
    source.tile[: (stop - start) * n_stats].fill(0)
    for entry in range(start, stop):
        addend = addend_of(source.layout, source.targets, node, entry)
        add_entry(source.layout, source.tile, (entry - start) * n_stats, addend)


@inline
def _fill_tile(source: AddendTile, node: Node, start: int, stop: int) -> None:
    tile = source.tile
    for index in range(stop - start):
        addend = addend_of(source.layout, source.targets, node, start + index)
        tile[unsigned(4 * index)] = addend.amount
        tile[unsigned(4 * index + 1)] = addend.extra
        tile[unsigned(4 * index + 2)] = addend.weight
        tile[unsigned(4 * index + 3)] = 1


@inline
def _quantise_number(source: AddendTile, node: Node, start: int, stop: int) -> None:
    """Each copy of the loop loses its test for weights, and can then run in vector instructions."""
    if len(source.targets.weights):
        _fill_tile(source, node, start, stop)
    else:
        _fill_tile(source, node, start, stop)


@inline
def _quantise_nothing(source: AddendTile, node: Node, start: int, stop: int) -> None:
    return


@function_by_type
def quantise_tile(source: types.NamedTuple) -> Callable[..., None]:
    """`(source, node, start, stop)` prepares the tile of these entries."""
    of_layout = {NumericSums: _quantise_number, OutputSums: _quantise_numbers}
    return of_layout.get(layout_in(source), _quantise_nothing)


@inline
def _of_classes(source: AddendTile, node: Node, start: int, entry: int) -> Addend:
    return addend_of(source.layout, source.targets, node, entry)


@inline
def _of_number(source: AddendTile, node: Node, start: int, entry: int) -> tuple[int, ...]:
    return load_four(source.tile, (entry - start) * count_stats(source.layout))


@inline
def _of_numbers(source: AddendTile, node: Node, start: int, entry: int) -> OutputAddends:
    n_stats = count_stats(source.layout)
    words = source.tile[unsigned((entry - start) * n_stats) :]
    return OutputAddends(words, words[unsigned(n_stats - 2)])


@function_by_type
def addend_in_tile(source: types.NamedTuple) -> Callable[..., Any]:
    """`(source, node, start, entry)`, of the tile that begins at `start`."""
    of_layout: dict[type, Callable[..., Any]] = {NumericSums: _of_number, OutputSums: _of_numbers}
    return of_layout.get(layout_in(source), _of_classes)


@inline
def _add_stats(layout: Layout, sums: Sums, first: int, stats: tuple[int, ...]) -> None:
    add_vector(sums, first, stats)


@inline
def _add_addend(layout: Layout, sums: Sums, first: int, addend: Addend | OutputAddends) -> None:
    add_entry(layout, sums, first, addend)


@function_by_type
def add_from_tile(layout: types.NamedTuple) -> Callable[..., None]:
    """As `add_entry`, for what `addend_in_tile` gives."""
    return _add_stats if layout.instance_class is NumericSums else _add_addend
