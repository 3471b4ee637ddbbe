"""The trees as the runtime's tree operator takes them: with only tests of `x <= threshold`.

A split of a category becomes a *chain* of tests on the level's key, in rising order. To send the
keys 2, 3 and 7 to A and all others to B::

    x <= 1? --no--> x <= 3? --no--> x <= 6? --no--> x <= 7? --no--> B
       |               |               |               |
       B               A               B               A

NaN, which stands for a missing or unseen level, fails every test, and so also ends in B. A long
chain is cut into short ones, and a chain above them picks the right one, as in a B-tree.

ONNX Runtime lets several nodes have the same true child. But a false child must be new to it, when
it walks the tree false child first. Hence B ends the topmost chain, and the others end in leaves
that no row reaches.

Tests of equality and of membership would take fewer nodes. But what the runtime makes of them
differs from release to release, and membership needs a later opset.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.ranges import positions
from gputree.export.onnx.nodes import FlatNodes

#: The most tests in a chain. With 8, a forest on tail numbers was a tenth larger, and no faster.
_MAX_CHAIN = 32
#: A level takes up to two tests, and cutting chains adds less than half as many nodes again.
MAX_NODES_PER_LEVEL = 3
_NO_CHILD = -1


class BinaryNodes(NamedTuple):
    """Arrays of shape (n_binary_nodes,). The flat nodes keep their numbers, and new ones follow."""

    origin: np.ndarray  #: the flat node whose column it tests, or for which it answers as a leaf
    threshold: np.ndarray
    true_child: np.ndarray
    false_child: np.ndarray

    @property
    def is_leaf(self) -> np.ndarray:
        return self.true_child == _NO_CHILD


class _Tests(NamedTuple):
    """Tests that have no nodes yet, sorted by split and then by key. Each of shape (n_tests,)."""

    split: np.ndarray
    highest_key: np.ndarray  #: that passes
    child: np.ndarray  #: where a key goes that passes

    def take(self, selection: np.ndarray) -> "_Tests":
        return _Tests._make(array[selection] for array in self)


def binary_nodes(nodes: FlatNodes) -> BinaryNodes:
    """Return nodes that send each row to a leaf whose `origin` is the row's final flat node."""
    is_split = nodes.is_split
    binary = BinaryNodes(
        origin=np.arange(len(is_split)),
        threshold=nodes.threshold.copy(),
        true_child=np.where(is_split, nodes.left_child, _NO_CHILD),
        false_child=np.where(is_split, nodes.right_child, _NO_CHILD),
    )
    if len(nodes.level_key) == 0:
        return binary

    # A row for which ID3 has no branch stops at the split, and the operator needs a leaf for that.
    unlisted_child = nodes.missing_child.copy()
    stops = np.flatnonzero(is_split & (unlisted_child == binary.origin))
    binary, unlisted_child[stops] = _with_leaves(binary, stops)

    tests = _level_tests(nodes, unlisted_child)
    while len(tests.split):
        _, first_tests, n_tests = np.unique(tests.split, return_index=True, return_counts=True)
        is_short = n_tests <= _MAX_CHAIN
        splits = tests.split[first_tests[is_short]]
        short = tests.take(np.repeat(is_short, n_tests))
        binary = _with_chains(binary, short, n_tests[is_short], splits, unlisted_child[splits])

        long = tests.take(np.repeat(~is_short, n_tests))
        binary, tests = _with_lower_chains(binary, long, n_tests[~is_short])
    return binary


def _level_tests(nodes: FlatNodes, unlisted_child: np.ndarray) -> _Tests:
    """Return a test for each run of keys that go the same way, up to a split's last listed key."""
    split = nodes.level_split
    key = nodes.level_key
    child = nodes.level_child
    starts_split = np.diff(split, prepend=-1) != 0
    previous_key = np.where(starts_split, -1, np.roll(key, 1))
    follows_gap = key > previous_key + 1
    starts_run = starts_split | follows_gap | (child != np.roll(child, 1))
    ends_run = np.roll(starts_run, -1)

    # Each listed level offers two tests: one for the gap before it, and one for itself.
    offered = _Tests(
        split=np.repeat(split, 2),
        highest_key=np.column_stack([key - 1, key]).ravel(),
        child=np.column_stack([unlisted_child[split], child]).ravel(),
    )
    return offered.take(np.column_stack([follows_gap, ends_run]).ravel())


def _with_lower_chains(
    binary: BinaryNodes, tests: _Tests, n_tests: np.ndarray
) -> tuple[BinaryNodes, _Tests]:
    """Cut each split's tests into chains. Return the nodes, and a test that leads to each chain."""
    firsts = np.flatnonzero(positions(n_tests) % _MAX_CHAIN == 0)
    lengths = np.diff(firsts, append=len(tests.split))
    splits = tests.split[firsts]
    binary, heads = _with_leaves(binary, splits)
    binary, dead_ends = _with_leaves(binary, splits)
    binary = _with_chains(binary, tests, lengths, heads, dead_ends)
    return binary, _Tests(splits, tests.highest_key[firsts + lengths - 1], heads)


def _with_chains(
    binary: BinaryNodes, tests: _Tests, lengths: np.ndarray, heads: np.ndarray, ends: np.ndarray
) -> BinaryNodes:
    """Return the nodes with these tests as chains of the given `lengths`, [n_chains].

    A chain's first test replaces its node in `heads`. What fails all goes to its node in `ends`.
    """
    is_head = positions(lengths) == 0
    test_nodes = np.repeat(heads, lengths)
    binary, test_nodes[~is_head] = _with_leaves(binary, tests.split[~is_head])
    next_nodes = np.roll(test_nodes, -1)
    next_nodes[np.cumsum(lengths) - 1] = ends
    binary.threshold[test_nodes] = tests.highest_key
    binary.true_child[test_nodes] = tests.child
    binary.false_child[test_nodes] = next_nodes
    return binary


def _with_leaves(binary: BinaryNodes, origins: np.ndarray) -> tuple[BinaryNodes, np.ndarray]:
    """Return the nodes with a new leaf for each of `origins`, and the leaves' numbers."""
    no_children = np.full(len(origins), _NO_CHILD)
    leaves = BinaryNodes(origins, np.zeros(len(origins)), no_children, no_children)
    joined = BinaryNodes._make(map(np.concatenate, zip(binary, leaves, strict=True)))
    return joined, np.arange(len(binary.origin), len(joined.origin))
