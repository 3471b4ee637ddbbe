"""SHAP values by quadrature, a depth at a time.

Take a row and a node. For each distinct column on the node's path, let `q` be the product of the
training weight's shares along that column's branches, and `s` the product of the row's own. The
column's *factor* is `q + t (s - q)`, and its *slope* is `(s - q) / factor`. A leaf adds to a column
the integral, over `t` from 0 to 1, of

    the leaf's value * the product of all factors * that column's slope

Products are carried down the tree, at each point `t` of the quadrature, and values times products
are summed back up. A node's sum then gives the column of its branch the change of slope that the
branch makes. Along a path those changes add up to the leaf's own slope.

All back ends do these operations in the same order: children and points as they are listed, and a
column's amounts by the nodes' `finish`.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.numpy.predict import step
from gputree.backends.ranges import slices, spans
from gputree.backends.records import ShapForest, Table

# What a branch is to a row. `kernels/shap.cu` has the same numbers.
#: The row takes it, and took the earlier ones of its column: `s` stays 1.
TAKEN = 0
#: The row took the earlier ones, but does not take this: `s` falls to 0.
MISSED = 1
#: `s` is 0 already, or equals `q` because C4.5 shares the row among the branches. Either way the
#: factor is multiplied by the branch's share, and the slope stays.
SETTLED = 2

#: Small trees are taken together, up to this many nodes.
_BATCH_NODES = 1 << 13
#: Rows are taken together until their sums at all nodes have this many elements.
_BATCH_ELEMENTS = 1 << 22


def factor_ratios(share: Any, earlier_share: Any, point: Any) -> tuple[Any, Any]:
    """Return what a TAKEN and a MISSED branch multiply a product by.

    The shares are the `column_share` of the node, and of its `earlier` one.
    """
    earlier_factor = earlier_share + point * (1.0 - earlier_share)
    taken_factor = share + point * (1.0 - share)
    missed_factor = share * (1.0 - point)
    return taken_factor / earlier_factor, missed_factor / earlier_factor


def slope_changes(share: Any, earlier_share: Any, point: Any, weight: Any) -> tuple[Any, Any]:
    """Return what a TAKEN and a MISSED branch add to a slope, times the point's weight."""
    earlier_slope = (1.0 - earlier_share) / (earlier_share + point * (1.0 - earlier_share))
    taken_slope = (1.0 - share) / (share + point * (1.0 - share))
    missed_slope = -1.0 / (1.0 - point)
    return weight * (taken_slope - earlier_slope), weight * (missed_slope - earlier_slope)


class _Depth(NamedTuple):
    """The nodes of one depth in a batch of trees."""

    places: np.ndarray  #: [n] within the batch
    nodes: np.ndarray  #: [n] SHAP_NODE
    parents: np.ndarray  #: [n] places within the depth above
    earlier: np.ndarray  #: [n] places within the batch
    ratios: np.ndarray  #: [n_points, 3 n]: for each node, if TAKEN, MISSED and SETTLED
    changes: np.ndarray  #: [n_points, 3 n] likewise

    def options(self, states: np.ndarray) -> np.ndarray:
        """Return [n, n_rows] indices into `ratios` and `changes`, from the batch's states."""
        return states[self.places] + 3 * np.arange(len(self.places))[:, None]


def _depths(forest: ShapForest, batch: slice) -> list[_Depth]:
    """Return the nodes of some whole trees, from the roots down."""
    all_depths = forest.nodes["depth"][batch]
    depth_ends = np.cumsum(np.bincount(all_depths))
    points = forest.points[:, None]
    weights = forest.weights[:, None]
    depths: list[_Depth] = []
    for places in np.split(np.argsort(all_depths, kind="stable"), depth_ends[:-1]):
        nodes = forest.nodes.take(batch.start + places)
        shares = nodes["column_share"], forest.nodes["column_share"][nodes["earlier"]]
        ratios = np.broadcast_arrays(*factor_ratios(*shares, points), nodes["share"])
        changes = np.broadcast_arrays(*slope_changes(*shares, points, weights), 0.0)
        above = depths[-1].places if depths else places
        depth = _Depth(
            places=places,
            nodes=nodes,
            parents=above.searchsorted(nodes["parent"] - batch.start),
            earlier=nodes["earlier"] - batch.start,
            ratios=np.stack(ratios, axis=2).reshape(len(points), -1),
            changes=np.stack(changes, axis=2).reshape(len(points), -1),
        )
        depths.append(depth)
    return depths


def _states(table: Table, forest: ShapForest, depths: list[_Depth], rows: slice) -> np.ndarray:
    """Return what each node's branch is to each row, as [n_nodes, n_rows]."""
    row_numbers = np.arange(rows.start, rows.stop)
    states = np.full((sum(len(depth.places) for depth in depths), len(row_numbers)), TAKEN, np.int8)
    for above, depth in pairwise(depths):
        splits, parents = np.unique(above.nodes["link"][depth.parents], return_inverse=True)
        each_row = np.tile(row_numbers, len(splits))
        ways = step(table, forest.routes, each_row, np.repeat(splits, len(row_numbers)))
        ways = ways.reshape(len(splits), -1)[parents]
        is_settled = (states[depth.earlier] != TAKEN) | (ways == depth.nodes["shared_by"][:, None])
        if_open = np.where(ways == depth.nodes["taken_by"][:, None], TAKEN, MISSED)
        states[depth.places] = np.where(is_settled, SETTLED, if_open)
    return states


def _add_in_order(totals: np.ndarray, places: np.ndarray, amounts: np.ndarray) -> None:
    """Add `amounts[i]` to `totals[places[i]]`, one after another. `totals` is contiguous."""
    size = totals[0].size  # `add.at` is several times as quick on flat arrays.
    flat_places = places.astype(np.int64)[:, None] * size + np.arange(size)
    np.add.at(totals.reshape(-1), flat_places.ravel(), amounts.ravel())


def _amounts(forest: ShapForest, depths: list[_Depth], states: np.ndarray) -> np.ndarray:
    """Return what each node gives the column of its branch, as [n_nodes, width, n_rows]."""
    n_points = len(forest.points)
    width = forest.values.shape[1]
    n_nodes, n_rows = states.shape
    options = [depth.options(states) for depth in depths]

    products = [np.ones((n_points, len(depths[0].places), n_rows))]
    for depth, option in zip(depths[1:], options[1:], strict=True):
        products.append(products[-1][:, depth.parents] * depth.ratios.take(option, axis=1))

    amounts = np.zeros((n_nodes, width, n_rows))
    below = None
    for depth, option, product in zip(depths[:0:-1], options[:0:-1], products[:0:-1], strict=True):
        sums = np.zeros((len(depth.places), n_points, width, n_rows))
        leaves = np.flatnonzero(depth.nodes["link"] < 0)
        values = forest.values[~depth.nodes["link"][leaves]]
        sums[leaves] = values[:, None, :, None] * product[:, leaves, None].swapaxes(0, 1)
        if below is not None:
            _add_in_order(sums, *below)
        below = depth.parents, sums

        amount = np.zeros((len(depth.places), width, n_rows))
        for point in range(n_points):
            amount += sums[:, point] * depth.changes[point].take(option)[:, None]
        amounts[depth.places] = amount
    return amounts


def shap(table: Table, forest: ShapForest) -> np.ndarray:
    """Return the trees' summed SHAP values, as [n_rows, n_cols, width]."""
    n_rows = len(table.values)
    n_cols = len(table.kinds)
    width = forest.values.shape[1]
    result = np.zeros((n_rows, n_cols, width))
    bounds = np.append(np.flatnonzero(forest.nodes["depth"] == 0), len(forest.nodes))
    for trees in spans(np.diff(bounds), _BATCH_NODES):
        batch = slice(bounds[trees.start], bounds[trees.stop])
        depths = _depths(forest, batch)
        nodes = forest.nodes[batch]
        order = np.argsort(nodes["finish"])
        order = order[nodes["depth"][order] > 0]
        elements_per_row = (len(nodes) * len(forest.points) + n_cols) * width
        for rows in slices(n_rows, _BATCH_ELEMENTS // elements_per_row):
            amounts = _amounts(forest, depths, _states(table, forest, depths, rows))
            by_column = np.ascontiguousarray(result[rows].transpose(1, 2, 0))
            _add_in_order(by_column, nodes["column"][order], amounts[order])
            result[rows] = by_column.transpose(2, 0, 1)
    return result
