"""Sorts keys, and entries with them, by repeated bucketing on their leading bits."""

import numpy as np

from gputree.backends.numba.compiling import at, inline, signed

#: Buckets up to this size are left to the final insertion sort.
_SHORT = 12
_MOST_BUCKETS = 2048


def work_size(n_keys: int) -> int:
    """Return room for a stack of disjoint ranges, and then the ends of buckets."""
    return 2 * (n_keys // _SHORT + 1) + min(2 * n_keys, _MOST_BUCKETS) + 1


@inline
def _bucket(keys: np.ndarray, entries: np.ndarray, spare: np.ndarray, ends: np.ndarray) -> int:
    """Group by bucket, leave each bucket's end in `ends`, and return how many are unsorted."""
    low, high = keys[0], keys[0]
    for key in keys:
        low, high = min(low, key), max(high, key)
    if low == high:
        return 0
    width, shift = at(high - low), at(0)
    while width >> shift >= at(min(2 * len(keys), _MOST_BUCKETS)):
        shift += at(1)
    n_buckets = signed(width >> shift) + 1
    ends[: n_buckets + 1].fill(0)
    for index, key in enumerate(keys):
        spare[index, 0], spare[index, 1] = key, entries[index]
        ends[(at(key - low) >> shift) + at(1)] += 1
    running = 0
    for bucket in range(n_buckets):
        running += ends[bucket]
        ends[bucket] = running
    for index in range(len(keys)):
        key = spare[index, 0]
        cell = at(key - low) >> shift
        place = at(ends[cell])
        ends[cell] += 1
        keys[place], entries[place] = key, spare[index, 1]
    return n_buckets if shift else 0


@inline
def sort(keys: np.ndarray, entries: np.ndarray, spare: np.ndarray, work: np.ndarray) -> None:
    """Sort in place, stably. `spare` is [len(keys), 2] int64, and `work` has `work_size` int64s."""
    stack, ends = work, work[2 * (len(keys) // _SHORT + 1) :]
    stack[0], stack[1] = 0, len(keys)
    top = 2 if len(keys) > _SHORT else 0
    while top:
        top -= 2
        start, stop = stack[top], stack[top + 1]
        first = start
        for end in ends[: _bucket(keys[start:stop], entries[start:stop], spare, ends)]:
            if start + end - first > _SHORT:
                stack[top], stack[top + 1] = first, start + end
                top += 2
            first = start + end
    for index in range(1, len(keys)):
        key, entry, place = keys[index], entries[index], index
        while place and keys[at(place - 1)] > key:
            keys[at(place)], entries[at(place)] = keys[at(place - 1)], entries[at(place - 1)]
            place -= 1
        keys[at(place)], entries[at(place)] = key, entry
