"""Finds where rows would end in a tree if a column were shuffled, for all columns in one pass.

The table is neither copied nor changed, since it may be sparse, on a card or on a cluster. Rows
move one split at a time, and at a split of the shuffled column another row steps for them.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import to_host
from gputree.backends.protocol import Backend, RemoteValues
from gputree.backends.ranges import join_records
from gputree.backends.records import Routes, Starts, Table
from gputree.tree.tree import Tree


class Detours(NamedTuple):
    """The pairs of a row and a column whose shuffling leads it to another leaf. All are [n]."""

    items: np.ndarray  #: which of the routed rows
    columns: np.ndarray
    leaves: np.ndarray  #: where the row ends with that column shuffled
    own_leaves: np.ndarray  #: and where it ends without


class _Stepper:
    """Moves rows from a node to its child, by routes in which every child is a leaf."""

    def __init__(self, backend: Backend, tree: Tree, table: Table) -> None:
        self._backend = backend
        self._table = table
        self._n_nodes = tree.node_count
        # The nodes come twice. The first lead to themselves, and the second to the first.
        nodes, levels, children = tree.routes(table.kinds)
        stops = np.zeros_like(nodes)
        for link in ("left", "right", "missing"):
            stops[link] = np.arange(len(nodes))
        self._routes = Routes(join_records([stops, nodes]), levels, children)

    def children(self, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        if not len(rows):
            return nodes
        starts = Starts(rows, nodes + self._n_nodes)
        if isinstance(self._table.values, RemoteValues):
            return self._table.values.predict(self._routes, starts)
        return to_host(self._backend.predict(self._table, self._routes, starts))


def find_detours(
    backend: Backend,
    tree: Tree,
    table: Table,
    rows: np.ndarray,
    donors: np.ndarray,
    is_shuffled: np.ndarray,
) -> Detours:
    """Route `rows` through a tree of CART, each taking a shuffled column's value from its donor.

    `is_shuffled` [n_cols] marks the columns that are tried, each by itself.
    """
    stepper = _Stepper(backend, tree, table)
    items, columns, nodes, own_leaves = _first_turns(stepper, tree, rows, donors, is_shuffled)
    moving = np.flatnonzero(tree.is_split[nodes])
    while len(moving):
        at_splits = nodes[moving]
        movers = items[moving]
        by_donor = tree.feature[at_splits] == columns[moving]
        children = stepper.children(np.where(by_donor, donors[movers], rows[movers]), at_splits)
        nodes[moving] = children
        moving = moving[tree.is_split[children]]
    return Detours(items, columns, nodes, own_leaves[items])


def _first_turns(
    stepper: _Stepper, tree: Tree, rows: np.ndarray, donors: np.ndarray, is_shuffled: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Follow each row's own path, and note for each column where its donor first turns off.

    Returns the items, columns and nodes of those turns, and each row's own leaf.
    """
    nodes = np.zeros(len(rows), np.int64)
    turned_items = [np.empty(0, np.int64)]
    turned_to = [np.empty(0, np.int64)]
    moving = np.flatnonzero(tree.is_split[nodes])
    while len(moving):
        at_splits = nodes[moving]
        children = stepper.children(rows[moving], at_splits)
        tried = np.flatnonzero(is_shuffled[tree.feature[at_splits]])
        donors_children = stepper.children(donors[moving[tried]], at_splits[tried])
        turns = donors_children != children[tried]
        turned_items.append(moving[tried[turns]])
        turned_to.append(donors_children[turns])
        nodes[moving] = children
        moving = moving[tree.is_split[children]]

    items = np.concatenate(turned_items)
    turn_nodes = np.concatenate(turned_to)
    columns = tree.feature[tree.parent[turn_nodes]]
    _, first = np.unique(items * len(is_shuffled) + columns, return_index=True)
    return items[first], columns[first], turn_nodes[first], nodes
