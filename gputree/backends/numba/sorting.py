"""Sorts keys, and entries with them, by repeated bucketing."""

import numpy as np

from gputree.backends.keys import F64
from gputree.backends.numba.compiling import at, inline, signed
from gputree.backends.numba.keys import value_of

#: Buckets up to this size are left to the final insertion sort.
_SHORT = 12
_MOST_BUCKETS = 2048


def work_size(n_keys: int) -> int:
    """Return room for a stack of disjoint ranges, and then the ends of buckets."""
    return 2 * (n_keys // _SHORT + 1) + min(2 * n_keys, _MOST_BUCKETS) + 1


@inline
def _bucket(
    keys: np.ndarray, entries: np.ndarray, kind: int, spare: np.ndarray, ends: np.ndarray
) -> int:
    """Group by bucket, leave each bucket's end in `ends`, and return how many are unsorted.

    Floats of both signs have keys that crowd at two ends, so those are bucketed by value.
    """
    low, high = keys[0], keys[0]
    for index in range(len(keys)):
        low, high = min(low, keys[index]), max(high, keys[index])
    if low == high:
        return 0
    n_buckets, shift, origin, scale = min(2 * len(keys), _MOST_BUCKETS), at(0), 0.0, 0.0
    if kind <= F64 and low <= 0 <= high:
        origin = value_of(low, kind)
        scale = (n_buckets - 1) / (value_of(high, kind) - origin)
    by_value = 0 < scale < np.inf
    while not by_value and at(high - low) >> shift >= at(n_buckets):
        shift += at(1)
    n_buckets = n_buckets if by_value else signed(at(high - low) >> shift) + 1
    ends[: n_buckets + 1].fill(0)
    for index in range(len(keys)):
        key = keys[index]
        cell = (
            int((value_of(key, kind) - origin) * scale)
            if by_value
            else signed(at(key - low) >> shift)
        )
        spare[index, 0], spare[index, 1] = key, cell << 32 | entries[index]
        ends[at(cell + 1)] += 1
    running = 0
    for bucket in range(n_buckets):
        running += ends[bucket]
        ends[bucket] = running
    for index in range(len(keys)):
        cell = at(spare[index, 1] >> 32)
        place = at(ends[cell])
        ends[cell] += 1
        keys[place], entries[place] = spare[index, 0], spare[index, 1] & 0xFFFFFFFF
    return n_buckets if by_value or shift else 0


@inline
def sort(
    keys: np.ndarray, entries: np.ndarray, kind: int, spare: np.ndarray, work: np.ndarray
) -> None:
    """Sort in place, stably. `spare` is [len(keys), 2] int64, and `work` has `work_size` int64s."""
    stack, ends = work, work[2 * (len(keys) // _SHORT + 1) :]
    stack[0], stack[1] = 0, len(keys)
    top = 2 if len(keys) > _SHORT else 0
    while top:
        top -= 2
        start, stop = stack[top], stack[top + 1]
        first = start
        for end in ends[: _bucket(keys[start:stop], entries[start:stop], kind, spare, ends)]:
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
