"""Sums per distinct key of one column of one node."""

from typing import Any, NamedTuple

import numpy as np

from gputree.backends.keys import MISSING_KEY, N64
from gputree.backends.numba.compiling import at, inline, kernel, signed
from gputree.backends.numba.entries import Data, Entries, add, addend, n_stats, rows_and_weight
from gputree.backends.numba.keys import is_missing, key_at
from gputree.backends.numba.sorting import sort, work_size
from gputree.backends.records import Tally


class _Scratch(NamedTuple):
    entries: np.ndarray
    spare: np.ndarray
    work: np.ndarray


@inline
def _by_level(data: Data, node: Any, count: Any, sums: np.ndarray) -> None:
    raw, n_levels, two_way, limit = data.raw, count.n_levels, count.two_way, count.key
    kind, base = raw.kinds[count.column], raw.address + count.column * raw.column_stride
    sums.fill(0)
    for entry in range(node.start, node.start + node.size):
        address = base + data.rows[at(entry)] * raw.row_stride
        if two_way:
            key = key_at(address, kind)
            line = max(signed(key > limit), 2 * is_missing(key, kind))
        else:
            line = min(key_at(address, N64), n_levels)
        add(data, sums, line * n_stats(data), addend(data, node, entry))


@inline
def _from_pool(data: Data, histogram: np.ndarray, count: Any, sums: np.ndarray) -> None:
    stats = n_stats(data)
    first, known = count.column * data.edges.shape[1] * stats, count.n_levels * stats
    for cell in range(known):
        sums[cell] = histogram[at(first + stats + cell)] - histogram[at(first + cell)]
    for stat in range(stats):
        sums[known + stat] = histogram[first + stat]


@inline
def _drop_empty(data: Data, count: Any, keys: np.ndarray, sums: np.ndarray) -> int:
    stats, used = n_stats(data), 0
    for line in range(count.size):
        keys[at(used)] = line if line < count.n_levels else MISSING_KEY
        for stat in range(stats):
            sums[at(used * stats + stat)] = sums[at(line * stats + stat)]
        used += rows_and_weight(data, sums, line * stats)[0] > 0
    return used


@inline
def _by_sorting(
    data: Data, node: Any, count: Any, keys: np.ndarray, sums: np.ndarray, scratch: _Scratch
) -> int:
    raw, stats, size, start = data.raw, n_stats(data), node.size, node.start
    kind, base = raw.kinds[count.column], raw.address + count.column * raw.column_stride
    members, known, last = scratch.entries[:size], 0, size
    for index in range(size):
        keys[index] = key_at(base + data.rows[at(start + index)] * raw.row_stride, kind)
    # Missing values lie far above the rest, which would waste the sort's first round.
    for index in range(size):
        key = keys[index]
        keys[at(known)], members[at(known)], members[at(last - 1)] = key, index, index
        known, last = known + (key != MISSING_KEY), last - (key == MISSING_KEY)
    keys[known:].fill(MISSING_KEY)
    sort(keys[:known], members[:known], kind, scratch.spare, scratch.work)
    line, previous = 0, keys[0]
    sums.fill(0)
    for index in range(size):
        line, previous = line + (keys[index] != previous), keys[index]
        keys[at(line)] = previous
        add(data, sums, line * stats, addend(data, node, start + signed(members[index])))
    return line + 1


@kernel
def _tally(
    data: Data,
    pool: np.ndarray,
    nodes: np.ndarray,
    counts: np.ndarray,
    result: Tally,
    scratch: _Scratch,
) -> None:
    for index, count in enumerate(counts):
        node, stop = nodes[count.node], count.start + count.size
        keys = result.keys[count.start : stop]
        sums = result.sums[count.start * n_stats(data) : stop * n_stats(data)]
        if not count.n_levels:
            result.sizes[index] = _by_sorting(data, node, count, keys, sums, scratch)
            continue
        if count.in_pool:
            _from_pool(data, pool[node.slot], count, sums)
        else:
            _by_level(data, node, count, sums)
        result.sizes[index] = _drop_empty(data, count, keys, sums)


def tally(
    entries: Entries, pool: np.ndarray | None, nodes: np.ndarray, counts: np.ndarray
) -> Tally:
    objective, n_lines = entries.objective, counts["size"].sum()
    keys, sums = np.empty(n_lines, np.int64), np.empty((n_lines, objective.n_stats), np.int64)
    result = Tally(keys, sums, counts["start"].copy(), np.empty(len(counts), np.int64))
    pool = np.empty((0, 0), objective.dtype) if pool is None else pool
    sorted_sizes = counts["size"] * (counts["n_levels"] == 0)

    def task(span: slice) -> None:
        longest = sorted_sizes[span].max()
        spare, work = np.empty((longest, 2), np.int64), np.empty(work_size(longest), np.int64)
        scratch = _Scratch(np.empty(longest, np.uint32), spare, work)
        part = result._replace(sums=sums.reshape(-1), sizes=result.sizes[span])
        _tally(entries.data, pool, nodes, counts[span], part, scratch)

    read = nodes["size"][counts["node"]] * (counts["in_pool"] == 0)
    entries.threads.run(task, 5 * read + 20 * sorted_sizes + 4 * counts["size"] + 50)
    return result
