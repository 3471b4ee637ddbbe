"""SHAP values by quadrature, as `numpy/shap.py` derives them: a block of rows, depth first.

Every row visits every node. So a node's ratios are worked out once for the block, and the loops
over its rows have no branch or division, and become vector instructions.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import Float64s, Int64s
from gputree.backends.numba.compiler import inline, kernel, unsigned
from gputree.backends.numba.keys import RawTable, raw_table
from gputree.backends.numba.predict import is_all_float32, next_node
from gputree.backends.numba.threads import Threads
from gputree.backends.numpy import shap as reference
from gputree.backends.numpy.shap import MISSED, SETTLED, TAKEN
from gputree.backends.ranges import slices
from gputree.backends.records import ShapForest, Table

#: Rows in a block. Fewer would repay a node's own cost less; more would leave the cache.
_BLOCK_ROWS = 128
#: Very deep trees get smaller blocks, so that a thread's path has at most this many elements.
_MAX_PATH_ELEMENTS = 1 << 23

_factor_ratios = inline(reference.factor_ratios)
_slope_changes = inline(reference.slope_changes)


class _Path(NamedTuple):
    """What a block's rows have at the node of each depth, from a root to the current one."""

    states: Int64s  #: [n_depths, n_rows] TAKEN, MISSED or SETTLED; as wide as a float, for vectors
    ways: Int64s  #: [n_depths, n_rows] what a split's route gives
    products: Float64s  #: [n_depths, n_points, n_rows]
    sums: Float64s  #: [n_depths, width, n_points, n_rows]
    amounts: Float64s  #: [n_rows] of the node that is being finished


@inline
def _choose(state: int, if_taken: float, if_missed: float, if_settled: float) -> float:
    otherwise = if_missed if state == MISSED else if_settled
    return if_taken if state == TAKEN else otherwise


@inline
def _follow_branch(forest: ShapForest, index: int, path: _Path) -> None:
    """Set the states and the products of a node that is no root."""
    node = forest.nodes[unsigned(index)]
    earlier = forest.nodes[unsigned(node.earlier)]
    states = path.states[node.depth]
    earlier_states = path.states[earlier.depth]
    ways = path.ways[node.depth - 1]
    taken_by = node.taken_by
    shared_by = node.shared_by
    for row in range(len(states)):
        is_settled = (earlier_states[row] != TAKEN) | (ways[row] == shared_by)
        if_open = TAKEN if ways[row] == taken_by else MISSED
        states[row] = SETTLED if is_settled else if_open

    share = node.share
    for point in range(len(forest.points)):
        t = forest.points[point]
        taken, missed = _factor_ratios(node.column_share, earlier.column_share, t)
        above = path.products[node.depth - 1, point]
        products = path.products[node.depth, point]
        for row in range(len(states)):
            products[row] = above[row] * _choose(states[row], taken, missed, share)


@inline
def _start_sums(forest: ShapForest, depth: int, link: int, path: _Path) -> None:
    """A leaf's are its values times its products. A split's start at 0."""
    for output in range(forest.values.shape[1]):
        value = forest.values[unsigned(~link), output] if link < 0 else 0.0
        for point in range(len(forest.points)):
            products = path.products[depth, point]
            sums = path.sums[depth, output, point]
            for row in range(len(sums)):
                sums[row] = value * products[row]


@inline
def _finish(forest: ShapForest, index: int, path: _Path, totals: Float64s) -> None:
    """Give a node's amounts to the column of its branch, and its sums to its parent."""
    node = forest.nodes[unsigned(index)]
    earlier_share = forest.nodes[unsigned(node.earlier)].column_share
    states = path.states[node.depth]
    amounts = path.amounts
    for output in range(forest.values.shape[1]):
        for point in range(len(forest.points)):
            t = forest.points[point]
            weight = forest.weights[point]
            taken, missed = _slope_changes(node.column_share, earlier_share, t, weight)
            sums = path.sums[node.depth, output, point]
            above = path.sums[node.depth - 1, output, point]
            for row in range(len(states)):
                node_sum = sums[row]
                amounts[row] += node_sum * _choose(states[row], taken, missed, 0.0)
                above[row] += node_sum

        column_totals = totals[node.column, output]
        for row in range(len(states)):
            column_totals[row] += amounts[row]
            amounts[row] = 0.0


@kernel
def _shap(
    raw: RawTable,
    all_float32: bool,
    forest: ShapForest,
    first_row: int,
    path: _Path,
    totals: Float64s,
) -> None:
    """Add a block's values to `totals` [n_cols, width, n_rows]."""
    nodes = forest.nodes
    for index in range(len(nodes)):
        depth = nodes[index].depth
        link = nodes[index].link
        if depth:
            _follow_branch(forest, index, path)
        _start_sums(forest, depth, link, path)

        if link >= 0:
            ways = path.ways[depth]
            if all_float32:
                for row in range(len(ways)):
                    ways[row] = next_node(raw, forest.routes, first_row + row, link, True)
            else:
                for row in range(len(ways)):
                    ways[row] = next_node(raw, forest.routes, first_row + row, link, False)
            continue

        # A leaf ends the subtrees of all nodes that are as deep as the next one, or deeper.
        next_depth = nodes[index + 1].depth if index + 1 < len(nodes) else 0
        ended = index
        for _ in range(max(next_depth, 1), depth + 1):
            _finish(forest, ended, path, totals)
            ended = nodes[unsigned(ended)].parent


def _new_path(forest: ShapForest, n_rows: int) -> _Path:
    """Return a path whose first depth suits every root."""
    n_depths = forest.n_depths
    n_points = len(forest.points)
    return _Path(
        states=np.full((n_depths, n_rows), TAKEN, np.int64),
        ways=np.empty((n_depths, n_rows), np.int64),
        products=np.ones((n_depths, n_points, n_rows)),
        sums=np.empty((n_depths, forest.values.shape[1], n_points, n_rows)),
        amounts=np.zeros(n_rows),
    )


def shap(threads: Threads, table: Table, forest: ShapForest) -> np.ndarray:
    """Return the trees' summed SHAP values, as [n_rows, n_cols, width]."""
    n_rows = len(table.values)
    n_cols = len(table.kinds)
    width = forest.values.shape[1]
    result = np.empty((n_rows, n_cols, width))
    raw = raw_table(table)
    all_float32 = is_all_float32(table)

    elements_per_node = len(forest.points) * (1 + width)
    rows_that_fit = max(_MAX_PATH_ELEMENTS // (forest.n_depths * elements_per_node), 1)
    block_rows = min(_BLOCK_ROWS, rows_that_fit, -(-n_rows // threads.count))
    blocks = list(slices(n_rows, block_rows))

    def task(span: slice) -> None:
        for rows in blocks[span]:
            size = rows.stop - rows.start
            totals = np.zeros((n_cols, width, size))
            _shap(raw, all_float32, forest, rows.start, _new_path(forest, size), totals)
            result[rows] = totals.transpose(2, 0, 1)

    threads.run(task, np.full(len(blocks), block_rows * len(forest.nodes) * elements_per_node))
    return result
