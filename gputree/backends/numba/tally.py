"""Sums per distinct key of one column of one node."""

from typing import Any, NamedTuple

import numpy as np

from gputree.backends.keys import MISSING_KEY
from gputree.backends.numba.compiling import at, inline, kernel, signed
from gputree.backends.numba.entries import Data, Entries, add, addend, n_stats, rows_and_weight
from gputree.backends.numba.keys import is_missing, read_key
from gputree.backends.numba.sorting import sort, work_size
from gputree.backends.records import Tally


class _Scratch(NamedTuple):
    entries: np.ndarray
    spare: np.ndarray
    work: np.ndarray


@inline
def _by_level(data: Data, node: Any, count: Any, keys: np.ndarray, sums: np.ndarray) -> int:
    stats, kind, used = n_stats(data), data.raw.kinds[count.column], 0
    sums.fill(0)
    for entry in range(node.start, node.start + node.size):
        key = read_key(data.raw, data.rows[at(entry)], count.column)
        line = signed(key > count.key) if count.two_way else key
        line = count.n_levels if is_missing(key, kind) else line
        add(data, sums, line * stats, addend(data, node, entry))
    for line in range(count.size):
        if rows_and_weight(data, sums, line * stats)[0]:
            keys[used] = line if line < count.n_levels else MISSING_KEY
            for stat in range(stats):
                sums[at(used * stats + stat)] = sums[at(line * stats + stat)]
            used += 1
    return used


@inline
def _by_sorting(
    data: Data, node: Any, count: Any, keys: np.ndarray, sums: np.ndarray, scratch: _Scratch
) -> int:
    stats, members, used = n_stats(data), scratch.entries[: node.size], 0
    known, last = 0, node.size
    for entry in range(node.start, node.start + node.size):
        keys[entry - node.start] = read_key(data.raw, data.rows[at(entry)], count.column)
    # Missing values lie far above the rest, which would waste the sort's first round.
    for index in range(node.size):
        key = keys[index]
        keys[at(known)], members[at(known)], members[at(last - 1)] = key, index, index
        known, last = known + (key != MISSING_KEY), last - (key == MISSING_KEY)
    keys[known:].fill(MISSING_KEY)
    sort(keys[:known], members[:known], scratch.spare, scratch.work)
    for index in range(node.size):
        if index == 0 or keys[index] != keys[at(used - 1)]:
            keys[at(used)] = keys[index]
            for stat in range(stats):
                sums[at(used * stats + stat)] = 0
            used += 1
        add(data, sums, (used - 1) * stats, addend(data, node, node.start + signed(members[index])))
    return used


@kernel
def _tally(
    data: Data,
    nodes: np.ndarray,
    counts: np.ndarray,
    keys: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
    scratch: _Scratch,
) -> None:
    for index, count in enumerate(counts):
        node, stop = nodes[count.node], count.start + count.size
        own = sums[count.start * n_stats(data) : stop * n_stats(data)]
        if count.n_levels:
            sizes[index] = _by_level(data, node, count, keys[count.start : stop], own)
        else:
            sizes[index] = _by_sorting(data, node, count, keys[count.start : stop], own, scratch)


def tally(entries: Entries, nodes: np.ndarray, counts: np.ndarray) -> Tally:
    n_lines, sorted_sizes = counts["size"].sum(), counts["size"] * (counts["n_levels"] == 0)
    keys, sums = (
        np.empty(n_lines, np.int64),
        np.empty((n_lines, entries.objective.n_stats), np.int64),
    )
    sizes = np.empty(len(counts), np.int64)

    def task(span: slice) -> None:
        longest = sorted_sizes[span].max()
        spare, work = np.empty((longest, 2), np.int64), np.empty(work_size(longest), np.int64)
        scratch = _Scratch(np.empty(longest, np.uint32), spare, work)
        _tally(entries.data, nodes, counts[span], keys, sums.reshape(-1), sizes[span], scratch)

    entries.threads.run(task, 5 * nodes["size"][counts["node"]] + 20 * sorted_sizes + 50)
    return Tally(keys, sums, counts["start"].copy(), sizes)
