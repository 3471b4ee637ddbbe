"""Sends many rows down many small trees, without walking them.

A row starts with a bit for each leaf of a tree. Each split that would send it right clears the bits
of the leaves on its left, whether or not the row comes to it. The lowest bit that is left is then
the row's leaf, as in QuickScorer (Lucchese and others, 2015). That tests every split, but for a
whole vector of rows at once, and with nothing to wait for.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import Bools, Float64s, Int64s, Records
from gputree.backends.numba.compiler import inline, kernel, signed, unsigned
from gputree.backends.numba.entries import empty_aligned
from gputree.backends.numba.intrinsics import lowest_bit
from gputree.backends.numba.keys import RawTable, is_missing, raw_table, read_column
from gputree.backends.numba.threads import Threads
from gputree.backends.records import FlatForest, Table
from gputree.backends.records.table import MAX_KEY, MIN_KEY

#: A leaf has a bit of an int64.
_MAX_LEAVES = 64
_BLOCK_ROWS = 256
#: Fewer rows do not repay the set-up.
_MIN_ROWS = 2 * _BLOCK_ROWS
#: Each split of a category has a byte for each level, and all of those should stay in the cache.
_MAX_LEVEL_BYTES = 1 << 20
#: Reading a column of a block costs about as much as testing this many splits.
_SPLITS_PER_COLUMN = 4
#: Thresholds are tested this many at a time, so a tree's are padded to a multiple.
_UNROLLING = 4

#: A split, as it is tested.
_TEST = np.dtype(
    [
        ("first_key", "i8"),  # Where a block's keys of its column start.
        ("threshold", "i8"),  # Higher keys go right. Of a category, its start in `goes_right`.
        ("kept_leaves", "i8"),  # The bits that stay if a row goes right.
    ]
)

#: A tree's range of the tests: first its thresholds, and then its subsets.
_TREE = np.dtype([("start", "i8"), ("first_subset", "i8"), ("stop", "i8"), ("first_leaf", "i8")])


class _Tests(NamedTuple):
    """A forest, as it is tested.

    A block has two copies of each column's keys, so that a split need not ask for missing values.
    They are above all others in the first, and below them in the second. A category has one copy,
    in which they, and levels that no split lists, are `n_levels`.
    """

    trees: Records  #: [n_trees] _TREE
    tests: Records  #: _TEST
    goes_right: Bools  #: for each split of a category, [n_levels + 1]
    columns: Int64s  #: those that any split reads
    n_levels: Int64s  #: of each of those: one more than its highest listed level, or else 0


def first_routes_of(forest: FlatForest) -> np.ndarray:
    """Return where each tree's routes start, and the last one's end."""
    # A tree has one more leaf than routes, so its first leaf is its first route plus its number.
    roots = forest.roots
    firsts = np.where(roots < 0, ~roots - np.arange(len(roots)), roots)
    return np.append(firsts, len(forest.routes.nodes))


def _count_levels(forest: FlatForest, n_cols: int) -> np.ndarray:
    """Return each column's highest listed level plus 1."""
    nodes, levels, _ = forest.routes
    n_levels = np.zeros(n_cols, np.int64)
    columns = np.repeat(nodes["column"], nodes["n_levels"])
    np.maximum.at(n_levels, columns, levels + 1)
    return n_levels


def suits(table: Table, forest: FlatForest) -> bool:
    """Say whether the trees are small, have one value a leaf, and repay reading whole columns."""
    nodes = forest.routes.nodes
    is_dense = isinstance(table.values, np.ndarray)
    if not is_dense or len(table.values) < _MIN_ROWS or forest.values.shape[1] > 1:
        return False
    if np.diff(first_routes_of(forest)).max() >= _MAX_LEAVES:
        return False
    # A threshold below all integers hides its left child, and missing values take the highest key.
    has_extreme_key = (nodes["left"] == nodes["right"]) | (nodes["key"] == MAX_KEY - 1)
    n_level_bytes = _count_levels(forest, len(table.kinds))[nodes["column"]].sum()
    n_columns = len(np.unique(nodes["column"]))
    repays = len(nodes) >= _SPLITS_PER_COLUMN * n_columns > 0
    return bool(repays and n_level_bytes <= _MAX_LEVEL_BYTES and not has_extreme_key.any())


@inline
def _leftmost_leaf(routes: Records, link: int) -> int:
    while link >= 0:
        link = signed(routes[link].left)
    return ~link


@kernel
def _lay_out(forest: FlatForest, first_routes: Int64s, places: Int64s, laid_out: _Tests) -> None:
    """Fill in the trees, the tests and `goes_right`. `places` are the columns' in a block."""
    routes, levels, children = forest.routes
    n_tests = 0
    n_level_bytes = 0
    for index in range(len(laid_out.trees)):
        tree = laid_out.trees[index]
        tree.first_leaf = first_routes[index] + index
        tree.start = n_tests
        for wants_subsets in (False, True):
            for number in range(first_routes[index], first_routes[index + 1]):
                route = routes[number]
                if (route.n_levels > 0) != wants_subsets:
                    continue
                test = laid_out.tests[n_tests]
                n_tests += 1
                first = _leftmost_leaf(routes, number) - tree.first_leaf
                stop = _leftmost_leaf(routes, signed(route.right)) - tree.first_leaf
                test.kept_leaves = ~(((1 << (stop - first)) - 1) << first)
                missing_left = route.missing != route.right
                place = places[route.column]
                test.first_key = (2 * place + (missing_left and not wants_subsets)) * _BLOCK_ROWS
                test.threshold = min(route.key, MAX_KEY - 1)
                if wants_subsets:
                    test.threshold = n_level_bytes
                    n_level_bytes += laid_out.n_levels[place] + 1
                    goes_right = laid_out.goes_right[test.threshold : n_level_bytes]
                    goes_right.fill(not missing_left)
                    for listed in range(route.first_level, route.first_level + route.n_levels):
                        goes_right[levels[listed]] = children[listed] == route.right
            if not wants_subsets:
                n_tests += (tree.start - n_tests) % _UNROLLING  # These tests stay blank.
                tree.first_subset = n_tests
        tree.stop = n_tests


@inline
def _read_block(raw: RawTable, laid_out: _Tests, rows: Int64s, keys: Int64s) -> None:
    for place in range(len(laid_out.columns)):
        column = laid_out.columns[place]
        n_levels = laid_out.n_levels[place]
        kind = raw.kinds[column]
        high = keys[2 * place * _BLOCK_ROWS :][: len(rows)]
        low = keys[(2 * place + 1) * _BLOCK_ROWS :]
        read_column(raw, rows, column, high)
        if n_levels:
            for index in range(len(high)):
                high[index] = high[index] if 0 <= high[index] < n_levels else n_levels
        else:
            for index in range(len(high)):
                is_gap = is_missing(high[index], kind)
                key = min(high[index], MAX_KEY - 1)
                low[index] = MIN_KEY if is_gap else key
                high[index] = MAX_KEY if is_gap else key


@inline
def _kept_by(keys: Int64s, first_key: int, threshold: int, kept_leaves: int, row: int) -> int:
    return kept_leaves if keys[unsigned(first_key + row)] > threshold else -1


@inline
def _test_thresholds(tests: Records, keys: Int64s, masks: Int64s) -> None:
    for start in range(0, len(tests), _UNROLLING):
        # Read before the loop, which could not know that its stores leave them as they are.
        a, b, c, d = tests[start], tests[start + 1], tests[start + 2], tests[start + 3]
        first_keys = a.first_key, b.first_key, c.first_key, d.first_key
        thresholds = a.threshold, b.threshold, c.threshold, d.threshold
        kept = a.kept_leaves, b.kept_leaves, c.kept_leaves, d.kept_leaves
        for row in range(_BLOCK_ROWS):
            masks[row] &= (
                _kept_by(keys, first_keys[0], thresholds[0], kept[0], row)
                & _kept_by(keys, first_keys[1], thresholds[1], kept[1], row)
                & _kept_by(keys, first_keys[2], thresholds[2], kept[2], row)
                & _kept_by(keys, first_keys[3], thresholds[3], kept[3], row)
            )


@kernel
def _vote(
    raw: RawTable,
    laid_out: _Tests,
    values: Float64s,
    first_row: int,
    sums: Float64s,
    keys: Int64s,
    masks: Int64s,
) -> None:
    """Add to `sums`, which are of the rows from `first_row` on."""
    for start in range(0, len(sums), _BLOCK_ROWS):
        block_sums = sums[start : start + _BLOCK_ROWS]
        n_rows = len(block_sums)
        for row in range(n_rows):  # For now, `masks` holds the rows' numbers.
            masks[row] = first_row + start + row
        _read_block(raw, laid_out, masks[:n_rows], keys)

        for tree in laid_out.trees:
            masks.fill(-1)
            _test_thresholds(laid_out.tests[tree.start : tree.first_subset], keys, masks)
            for test in laid_out.tests[tree.first_subset : tree.stop]:
                goes_right = laid_out.goes_right[test.threshold :]
                levels = keys[test.first_key :]
                kept = test.kept_leaves
                for row in range(n_rows):
                    masks[row] &= kept | (signed(goes_right[unsigned(levels[row])]) - 1)
            leaf_values = values[tree.first_leaf :]
            for row in range(n_rows):
                block_sums[row] += leaf_values[unsigned(lowest_bit(masks[row]))]


def vote(threads: Threads, table: Table, forest: FlatForest) -> np.ndarray:
    """Return each row's sum of leaf values, added tree after tree, as [n_rows, 1]."""
    nodes = forest.routes.nodes
    n_trees = len(forest.roots)
    n_levels = _count_levels(forest, len(table.kinds))
    columns = np.unique(nodes["column"]).astype(np.int64)
    laid_out = _Tests(
        trees=np.empty(n_trees, _TREE),
        tests=np.array([(0, MAX_KEY, -1)], _TEST).repeat(len(nodes) + _UNROLLING * n_trees),
        goes_right=np.empty((n_levels[nodes["column"]] + 1).sum(), bool),
        columns=columns,
        n_levels=n_levels[columns],
    )
    _lay_out(
        forest, first_routes_of(forest), columns.searchsorted(np.arange(len(n_levels))), laid_out
    )

    raw = raw_table(table)
    values = forest.values.reshape(-1)
    sums = np.zeros(len(table.values))

    def task(rows: slice) -> None:
        keys = empty_aligned(2 * len(columns) * _BLOCK_ROWS, np.int64)
        masks = empty_aligned(_BLOCK_ROWS, np.int64)
        _vote(raw, laid_out, values, rows.start, sums[rows], keys, masks)

    threads.over_range(task, len(sums), cost=len(nodes) / 8 + n_trees + len(columns))
    return sums[:, None]
