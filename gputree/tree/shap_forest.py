"""Lays trees out for `Backend.shap`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np
from scipy.special import roots_legendre

from gputree.backends.ranges import join_records, offsets
from gputree.backends.records import SHAP_NODE, Routes, ShapForest
from gputree.tree.tree import Missing, Tree, by_depth

#: Trees are laid out in groups of about this many nodes. That bounds the memory, and the time for
#: which a kernel keeps Ctrl-C waiting.
_GROUP_NODES = 1 << 17
#: No route gives this.
_NO_WAY = -1
#: The roots that a library finds are trusted to this many decimals, on any machine,
_ROOT_DECIMALS = 9
#: and this many of Newton's steps then give all their bits.
_NEWTON_STEPS = 3


def shap_forests(trees: Iterable[Tree], kinds: np.ndarray, outputs: slice) -> Iterator[ShapForest]:
    """Yield the trees in groups, for columns of these `kinds`.

    `outputs` picks from the values of a leaf, which are flattened.
    """
    group: list[Tree] = []
    n_nodes = 0
    for tree in trees:
        group.append(tree)
        n_nodes += tree.node_count
        if n_nodes >= _GROUP_NODES:
            yield _lay_out(group, kinds, outputs)
            group = []
            n_nodes = 0
    if group:
        yield _lay_out(group, kinds, outputs)


@cache
def gauss_legendre(n_points: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the points and weights that integrate from 0 to 1, exactly below degree 2 n_points.

    The last bits of SciPy's depend on the machine's LAPACK, so they are found anew by arithmetic.
    """
    roots = np.round(roots_legendre(n_points)[0], _ROOT_DECIMALS)
    for _ in range(_NEWTON_STEPS):
        lower = np.ones(n_points)
        polynomial = roots
        for degree in range(2, n_points + 1):
            higher = ((2 * degree - 1) * roots * polynomial - (degree - 1) * lower) / degree
            lower = polynomial
            polynomial = higher
        derivative = n_points * (lower - roots * polynomial) / (1 - roots * roots)
        roots = roots - polynomial / derivative
    return (1 + roots) / 2, 1 / ((1 - roots * roots) * derivative * derivative)


def _lay_out(trees: Sequence[Tree], kinds: np.ndarray, outputs: slice) -> ShapForest:
    parts = []
    weights = []
    values = []
    first_node = 0
    for tree in trees:
        tree_nodes, sources = _tree_nodes(tree, first_node)
        leaves = sources[tree_nodes["link"] < 0]
        parts.append(tree_nodes)
        weights.append(np.where(tree.is_split, 0, tree.weighted_n_node_samples)[sources])
        values.append(tree.value.reshape(tree.node_count, -1)[leaves, outputs])
        first_node += len(tree_nodes)

    nodes = join_records(parts)
    is_split = nodes["link"] >= 0
    split_numbers = np.cumsum(is_split, dtype=np.int64) - 1
    leaf_numbers = np.cumsum(~is_split, dtype=np.int64) - 1
    nodes["link"] = np.where(is_split, split_numbers, ~leaf_numbers)
    depths = by_depth(nodes["depth"])
    _fill_shares(nodes, depths, np.concatenate(weights))
    n_columns = _fill_columns(nodes, depths)
    # A path of n columns gives a polynomial of degree n - 1.
    points, point_weights = gauss_legendre(max((n_columns + 1) // 2, 1))
    leaf_values = np.ascontiguousarray(np.concatenate(values), np.float64)
    routes = _split_routes(trees, kinds)
    return ShapForest(nodes, routes, leaf_values, points, point_weights, len(depths))


def _tree_nodes(tree: Tree, first_node: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a tree's SHAP_NODEs, and which of its own nodes each stands for.

    Their shares and `earlier` are not yet set, and `link` has only its sign. A row may stop at a
    split of ID3, so each of those comes twice: the second is a leaf of no weight, its first child.
    """
    n_copies = 1 + (tree.is_split & (tree.missing == Missing.NOWHERE))
    sources = np.repeat(np.arange(tree.node_count), n_copies)
    places = np.append(offsets(n_copies), len(sources))
    is_stop = np.diff(sources, prepend=-1) == 0
    parents = np.where(is_stop, sources, tree.parent[sources])
    depths = tree.depth[sources] + is_stop
    ends = np.where(is_stop, places[sources] + 2, places[tree.subtree_end[sources]])

    nodes = np.zeros(len(sources), SHAP_NODE)
    nodes["parent"] = first_node + places[parents]
    nodes["depth"] = depths
    nodes["column"] = tree.feature[parents]
    nodes["link"] = np.where(tree.is_split[sources] & ~is_stop, 0, -1)
    # A route gives the split's own number for a row that has no branch.
    nodes["taken_by"] = sources
    nodes["shared_by"] = parents if tree.missing == Missing.SHARED else _NO_WAY
    nodes["finish"] = first_node + ends - depths - 1
    return nodes, sources


def _fill_shares(nodes: np.ndarray, depths: list[np.ndarray], weights: np.ndarray) -> None:
    """Set `share`, from `weights` that are 0 at splits, so that siblings' add up to 1."""
    parents = nodes["parent"].astype(np.intp)
    for places in depths[:0:-1]:
        np.add.at(weights, parents[places], weights[places])
    above = weights[parents]
    nodes["share"] = weights / np.where(above > 0, above, 1)


def _fill_columns(nodes: np.ndarray, depths: list[np.ndarray]) -> int:
    """Set `earlier` and `column_share`. Returns the most distinct columns on one path."""
    parents = nodes["parent"].astype(np.intp)
    is_root = nodes["depth"] == 0
    columns = nodes["column"].copy()
    earlier = parents.copy()
    seeking = np.flatnonzero(~is_root)
    while len(seeking):
        ancestors = earlier[seeking]
        seeking = seeking[~is_root[ancestors] & (columns[ancestors] != columns[seeking])]
        earlier[seeking] = parents[earlier[seeking]]

    column_shares = np.where(is_root, 1.0, nodes["share"])
    n_columns = np.zeros(len(nodes), np.int64)
    for places in depths[1:]:
        column_shares[places] *= column_shares[earlier[places]]
        n_columns[places] = n_columns[parents[places]] + is_root[earlier[places]]
    nodes["earlier"] = earlier
    nodes["column_share"] = column_shares
    return int(n_columns.max())


def _split_routes(trees: Sequence[Tree], kinds: np.ndarray) -> Routes:
    """Join the routes of the trees' splits. Their children keep each tree's own numbers."""
    parts = []
    first_level = 0
    for tree in trees:
        routes = tree.routes(kinds).nodes.compress(tree.is_split)
        routes["first_level"] += first_level
        parts.append(routes)
        first_level += len(tree.levels)
    levels = np.concatenate([tree.levels for tree in trees])
    children = np.concatenate([tree.level_children for tree in trees])
    return Routes(join_records(parts), levels, children)
