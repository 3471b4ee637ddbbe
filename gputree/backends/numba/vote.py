"""Sends rows down all trees of a forest: a chunk of rows down one tree, while that is cached."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.numba import predict_float32, vote_by_masks
from gputree.backends.numba.annotations import Float64s, Int64s
from gputree.backends.numba.compiler import inline, kernel, unsigned
from gputree.backends.numba.keys import RawTable, raw_table
from gputree.backends.numba.predict import BLOCK_ROWS, is_all_float32, next_node
from gputree.backends.numba.threads import Threads
from gputree.backends.ranges import slices
from gputree.backends.records import FlatForest, Routes, Table

#: Rows in a chunk. Fewer would fetch each tree more often; more would leave the cache themselves.
_MAX_CHUNK_ROWS = 1 << 15
#: Trees in one call on a full chunk, so that Ctrl-C is not kept waiting.
_TREES_PER_CALL = 32
#: Fewer rows do not repay the three calls for each tree that `predict_float32` takes,
_FLOAT32_MIN_ROWS = 2048
#: nor do they repay making a compact tree with more routes than this for each row.
_FLOAT32_MAX_ROUTES_PER_ROW = 4


class _Votes(NamedTuple):
    """The result for some rows. The one that is not wanted has no columns."""

    sums: Float64s  #: [n_rows, width]
    leaves: Int64s  #: [n_rows, n_trees]

    def part(self, rows: slice) -> "_Votes":
        return _Votes(self.sums[rows], self.leaves[rows])


@inline
def _walk(
    raw: RawTable, routes: Routes, first_row: int, links: Int64s, moving: Int64s, all_float32: bool
) -> None:
    """Advance a block's `links`, which all start at one root, until each is that of a leaf."""
    n_moving = len(links) if links[0] >= 0 else 0
    for index in range(n_moving):
        moving[index] = index
    while n_moving:
        n_kept = 0
        for item in moving[:n_moving]:  # Always copied, but kept only if not at a leaf.
            link = next_node(raw, routes, first_row + item, links[unsigned(item)], all_float32)
            links[unsigned(item)] = link
            moving[unsigned(n_kept)] = item
            n_kept += link >= 0
        n_moving = n_kept


@inline
def _add_vote(leaf_values: Float64s, tree: int, row: int, leaf: int, votes: _Votes) -> None:
    if votes.leaves.shape[1]:
        votes.leaves[unsigned(row), unsigned(tree)] = leaf
    for index in range(votes.sums.shape[1]):
        votes.sums[unsigned(row), index] += leaf_values[unsigned(leaf), index]


@kernel
def _vote(
    raw: RawTable,
    all_float32: bool,
    forest: FlatForest,
    trees: tuple[int, int],
    rows: tuple[int, int],
    scratch: Int64s,
    votes: _Votes,
) -> None:
    """`trees` and `rows` are each a start and a stop. `scratch` is [2, BLOCK_ROWS]."""
    start, stop = rows
    moving = scratch[1]
    for tree in range(trees[0], trees[1]):
        for first_row in range(start, stop, BLOCK_ROWS):
            links = scratch[0][: min(BLOCK_ROWS, stop - first_row)]
            links.fill(forest.roots[tree])
            if all_float32:
                _walk(raw, forest.routes, first_row, links, moving, True)
            else:
                _walk(raw, forest.routes, first_row, links, moving, False)
            for index in range(len(links)):
                _add_vote(forest.values, tree, first_row + index, ~links[index], votes)


@kernel
def _add_votes(
    leaf_values: Float64s, tree: int, stops: Int64s, leaf_offset: int, votes: _Votes
) -> None:
    for row in range(len(stops)):
        _add_vote(leaf_values, tree, row, stops[row] + leaf_offset, votes)


def _vote_any(table: Table, forest: FlatForest, trees: slice, rows: slice, votes: _Votes) -> None:
    """Add the votes of some trees for some rows."""
    _vote(
        raw_table(table),
        is_all_float32(table),
        forest,
        (trees.start, trees.stop),
        (rows.start, rows.stop),
        np.empty((2, BLOCK_ROWS), np.int64),
        votes,
    )


def _vote_float32(
    table: Table, forest: FlatForest, trees: slice, rows: slice, votes: _Votes
) -> None:
    """As `_vote_any`, by way of `predict_float32`."""
    first_routes = vote_by_masks.first_routes_of(forest).tolist()

    stops = np.empty(rows.stop - rows.start, np.int64)
    chunk_votes = votes.part(rows)
    for tree in range(trees.start, trees.stop):
        first_route = first_routes[tree]
        first_leaf = first_route + tree
        routes = forest.routes.nodes[first_route : first_routes[tree + 1]]
        n_nodes = 2 * len(routes) + 1
        compact = predict_float32.compact_tree(table, routes, n_nodes, first_route, first_leaf)
        predict_float32.descend(table, compact, rows, stops)
        _add_votes(forest.values, tree, stops, first_leaf - len(routes), chunk_votes)


def vote(threads: Threads, table: Table, forest: FlatForest, leaves: bool) -> np.ndarray:
    """Return each row's sum of leaf values, added tree after tree, or else its `leaves`."""
    n_rows = len(table.values)
    n_trees = len(forest.roots)
    if not leaves and vote_by_masks.suits(table, forest):
        return vote_by_masks.vote(threads, table, forest)
    votes = _Votes(
        sums=np.zeros((n_rows, 0 if leaves else forest.values.shape[1])),
        leaves=np.empty((n_rows, n_trees if leaves else 0), np.int64),
    )

    chunks_per_thread = -(-n_rows // (_MAX_CHUNK_ROWS * threads.count))
    chunk_rows = -(-n_rows // (chunks_per_thread * threads.count))
    n_chunks = -(-n_rows // chunk_rows)
    routes_per_tree = len(forest.routes.nodes) // n_trees
    repays = chunk_rows >= max(routes_per_tree // _FLOAT32_MAX_ROUTES_PER_ROW, _FLOAT32_MIN_ROWS)
    by_float32 = repays and predict_float32.suits_table(table, forest.routes)
    add_votes = _vote_float32 if by_float32 else _vote_any

    def task(trees: slice, chunks: slice) -> None:
        rows = slice(chunks.start * chunk_rows, min(chunks.stop * chunk_rows, n_rows))
        add_votes(table, forest, trees, rows, votes)

    for trees in slices(n_trees, _TREES_PER_CALL * _MAX_CHUNK_ROWS // chunk_rows):
        cost_per_chunk = 50 * chunk_rows * (trees.stop - trees.start)
        threads.run(partial(task, trees), np.full(n_chunks, cost_per_chunk))
    return votes.leaves if leaves else votes.sums
