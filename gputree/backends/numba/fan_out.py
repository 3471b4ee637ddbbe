"""Copies entries to the branches of multiway splits."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import Float64s, Int32s, Int64s, Records
from gputree.backends.numba.compiler import inline, kernel, unsigned
from gputree.backends.numba.entries import Entries, EntryTargets
from gputree.backends.numba.keys import RawTable, find, is_missing, read_any_key
from gputree.backends.records import LEAST_WEIGHT, NO_CHILD


class _Branches(NamedTuple):
    """The fields of BRANCH records as arrays of their own, in which keys can be searched."""

    keys: Int64s
    children: Int64s
    shares: Float64s


@inline
def _copy_entry(
    rows: Int32s, targets: EntryTargets, entry: int, cursors: Int64s, child: int, share: float
) -> None:
    """Append an entry to a child, with this share of its weight."""
    if child == NO_CHILD:
        return
    source = unsigned(entry)
    destination = unsigned(cursors[unsigned(child)])
    cursors[unsigned(child)] += 1
    rows[destination] = rows[source]
    if len(targets.classes):
        targets.classes[destination] = targets.classes[source]
    else:
        targets.numbers[destination] = targets.numbers[source]
    if len(targets.weights):
        targets.weights[destination] = max(targets.weights[source] * share, LEAST_WEIGHT)


@kernel
def _fan_out(
    raw: RawTable,
    rows: Int32s,
    targets: EntryTargets,
    nodes: Records,
    splits: Records,
    branches: _Branches,
    cursors: Int64s,
) -> None:
    """`cursors` says where each child's next entry goes. Only the child's parent moves it."""
    for index in range(len(nodes)):
        node = nodes[index]
        split = splits[index]
        column = split.column
        first_branch = split.first_branch
        n_branches = split.n_branches
        kind = raw.kinds[column]
        for entry in range(node.start, node.start + node.size):
            key = read_any_key(raw, rows[unsigned(entry)], column)
            if is_missing(key, kind) and split.shares_missing:
                for branch in range(first_branch, first_branch + n_branches):
                    child = branches.children[unsigned(branch)]
                    share = branches.shares[unsigned(branch)]
                    _copy_entry(rows, targets, entry, cursors, child, share)
            else:
                branch = find(branches.keys, first_branch, n_branches, key)
                _copy_entry(rows, targets, entry, cursors, branches.children[unsigned(branch)], 1.0)


def fan_out(
    entries: Entries,
    nodes: np.ndarray,
    splits: np.ndarray,
    branches: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Copy each node's entries to its children, for which the buffer has room at `starts`."""
    fields = _Branches(branches["key"].copy(), branches["child"].copy(), branches["share"].copy())
    cursors = starts.copy()

    def task(span: slice) -> None:
        _fan_out(
            entries.raw, entries.rows, entries.targets, nodes[span], splits[span], fields, cursors
        )

    entries.threads.run(task, 8 * nodes["size"] + 20)
