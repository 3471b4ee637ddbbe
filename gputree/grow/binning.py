"""Chooses each column's bin edges from a sample of its values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import namespace, take, to_host
from gputree.backends.hashing import mix
from gputree.backends.keys import F32, MISSING_KEY, may_miss, round_edges
from gputree.backends.ranges import slices
from gputree.backends.records import Array, Bins
from gputree.backends.records.table import MAX_KEY, MIN_KEY
from gputree.grow.memory import MemoryPlan
from gputree.tree.thresholds import highest_keys, midpoints

#: An exact tree does not depend on its edges, so rough quantiles serve.
EXACT_SAMPLE = 8192
#: The outermost of narrow bins hold a few in this many rows.
_NARROW_ENDS_SAMPLE = 65_536
#: Up to this many rows a binned tree's edges come from all of them, in whatever order.
BINNED_SAMPLE = 200_000

#: Nothing else is in the working memory yet, so choosing bins may use this many times the scratch.
_SCRATCH_MULTIPLE = 4
#: The most temporary bytes that any back end has for a sampled value,
_MAX_SAMPLED_BYTES = 64
#: and those for an edge.
_EDGE_BYTES = 256
#: Edges are only rounded if this share of them stays distinct.
_LEAST_DISTINCT_SHARE = 0.9


class _Landmarks(NamedTuple):
    """The sampled keys at which a span of columns get their edges."""

    keys: np.ndarray  #: [n_cols, n_edges], sorted
    next_keys: np.ndarray  #: the next higher key in the sample after each, or else the same
    #: [n_cols] bool: whether the column had too many distinct keys for each to be a landmark.
    are_quantiles: np.ndarray


class _EdgeRanks(NamedTuple):
    """Each edge has `numerators / denominator` of a column's values up to it."""

    numerators: np.ndarray  #: [n_edges] int64
    denominator: int


def _edge_ranks(n_edges: int, narrow_ends: bool) -> _EdgeRanks:
    """Return equal shares, or with `narrow_ends` bins that are as wide as `sqrt(p * (1 - p))`.

    A cut with the share `p` of a node on its left has a gain in inverse proportion to
    `p * (1 - p)`. So equal bins have far higher ceilings near a column's ends, and on a weak
    signal those of every column are candidates. Narrow ends give all bins about the same.
    """
    numbers = np.arange(1, n_edges + 1)
    if not narrow_ends:
        return _EdgeRanks(numbers, n_edges + 1)
    shares = np.sin(np.pi / 2 * numbers / (n_edges + 1)) ** 2
    return _EdgeRanks((shares * 2**32).astype(np.int64), 2**32)


def choose_bins(
    sample_keys: Callable[[Array, slice], Array],
    kinds: np.ndarray,
    rows: Array,
    n_levels: np.ndarray,
    plan: MemoryPlan,
    exact: bool,
    narrow_ends: bool = False,
) -> Bins:
    """Cut each column into the plan's `n_bins`, by its values in `rows`, or a category by level.

    `sample_keys` gives the keys of some rows in a span of columns, as [n_cols, n_rows]. For
    `narrow_ends`, see `_edge_ranks`.
    """
    n_cols = len(kinds)
    n_edges = plan.n_bins - 1
    memory = _SCRATCH_MULTIPLE * plan.scratch
    sample_size = BINNED_SAMPLE
    if exact:
        wanted = _NARROW_ENDS_SAMPLE if narrow_ends else EXACT_SAMPLE
        sample_size = min(wanted, memory // _MAX_SAMPLED_BYTES)
    ranks = _edge_ranks(n_edges, narrow_ends)
    rows = _sample_rows(rows, sample_size)
    column_bytes = plan.sampled_bytes * len(rows) + _EDGE_BYTES * plan.n_bins
    # For an exact tree a value is marked twice, which gives it a bin to itself.
    n_copies = 2 if exact else 1

    edges = np.empty((n_cols, plan.n_bins + 1), np.int64)
    edges[:, 0] = MIN_KEY
    edges[:, -1] = MAX_KEY
    inner_edges = edges[:, 1:-1]
    coarse = np.zeros(n_cols, bool)
    for span in slices(n_cols, memory // column_bytes):
        sample = sample_keys(rows, span)
        pick = _landmarks_on_host if isinstance(sample, np.ndarray) else _landmarks_on_card
        landmarks = pick(sample, may_miss(kinds[span]), ranks, n_copies)
        if exact:
            inner_edges[span] = _exact_edges(landmarks.keys, kinds[span])
        else:
            inner_edges[span] = _binned_edges(landmarks, kinds[span, None])
            coarse[span] = landmarks.are_quantiles
    inner_edges[n_levels > 0] = np.arange(n_edges)

    if exact:
        edges = _without_empty_bins(edges, n_levels)
    divisible = np.zeros(edges.shape, bool)
    if exact:
        divisible[:, 1] = True
        divisible[:, 2:] = np.diff(edges[:, 1:]).view(np.uint64) > 1
    return Bins(edges, divisible, coarse, exact)


def _without_empty_bins(edges: np.ndarray, n_levels: np.ndarray) -> np.ndarray:
    """Keep only as many bins as any column needs, so that few values make short histograms."""
    inner_edges = edges[:, 1:-1]
    n_edges = inner_edges.shape[1]
    is_repeated = np.zeros(inner_edges.shape, bool)
    is_repeated[:, 1:] = inner_edges[:, 1:] == inner_edges[:, :-1]
    n_needed = np.where(n_levels > 0, n_levels - 1, n_edges - is_repeated.sum(axis=1)).max()
    if 2 * n_needed > n_edges:
        return edges
    distinct_first = np.argsort(is_repeated, axis=1, kind="stable")[:, :n_needed]
    kept = np.sort(np.take_along_axis(inner_edges, distinct_first, axis=1), axis=1)
    return np.column_stack([edges[:, 0], kept, edges[:, -1]])


def one_bin_each(n_cols: int) -> Bins:
    """Return exact bins whose codes only tell missing values from the others."""
    edges = np.tile([MIN_KEY, MAX_KEY], (n_cols, 1))
    return Bins(edges, np.tile([False, True], (n_cols, 1)), np.zeros(n_cols, bool), exact=True)


def _sample_rows(rows: Array, size: int) -> Array:
    """Take one row from each of `size` even ranges, at a place that follows no period.

    `rows` may be a `range` from 0, where other processes hold the table.
    """
    if len(rows) <= size:
        return np.arange(len(rows)) if isinstance(rows, range) else rows
    bounds = np.arange(size + 1) * len(rows) // size
    hashes = (mix(np.arange(size, dtype=np.uint64)) >> 1).astype(np.int64)
    places = bounds[:-1] + hashes % np.diff(bounds)
    return places if isinstance(rows, range) else take(rows, places)


def _landmarks_on_host(
    sample: np.ndarray, can_miss: np.ndarray, ranks: _EdgeRanks, n_copies: int
) -> _Landmarks:
    """Pick `n_edges` keys per column: each distinct one `n_copies` times if they fit, or quantiles.

    This goes a column at a time, which stays in the cache. It may reorder `sample`.
    """
    n_edges = len(ranks.numerators)
    landmarks = np.empty((len(sample), n_edges), np.int64)
    next_keys = np.empty_like(landmarks)
    are_quantiles = np.empty(len(sample), bool)
    edge_numbers = np.arange(n_edges)
    for column, sampled_keys in enumerate(sample):
        keys = _sorted_known_keys(sampled_keys, can_miss[column])
        ends_run = keys[1:] != keys[:-1]
        n_distinct = np.count_nonzero(ends_run) + 1
        are_quantiles[column] = n_distinct * n_copies > n_edges + 1
        if are_quantiles[column]:
            n_up_to_edge = ranks.numerators * len(keys) // ranks.denominator
            picked = keys[np.maximum(n_up_to_edge - 1, 0)]
        else:
            distinct_keys = np.append(keys[:-1][ends_run], keys[-1])
            picked = distinct_keys.take(edge_numbers // n_copies, mode="clip")
        landmarks[column] = picked
        next_keys[column] = keys.take(keys.searchsorted(picked, "right"), mode="clip")
    return _Landmarks(landmarks, next_keys, are_quantiles)


def _sorted_known_keys(keys: np.ndarray, can_miss: bool) -> np.ndarray:
    """Sort a column's keys, perhaps in place, without the missing ones unless all are missing."""
    lowest = keys.min()
    highest = keys.max()
    if can_miss and lowest < highest == MISSING_KEY:
        keys = keys[keys != MISSING_KEY]
        highest = keys.max()
    if lowest >= -(2**31) and highest < 2**31:
        keys = keys.astype(np.int32)  # Sorts faster.
    keys.sort()
    return keys


def _landmarks_on_card(
    sample: Array, can_miss: np.ndarray, edge_ranks: _EdgeRanks, n_copies: int
) -> _Landmarks:
    """As `_landmarks_on_host`, for all columns at once. Only the result leaves the card."""
    xp = namespace(sample)
    n_cols, size = sample.shape
    n_edges = len(edge_ranks.numerators)
    sample = xp.sort(sample, axis=1)
    keys = sample.ravel()
    is_missing = (sample == MISSING_KEY) & xp.asarray(can_miss)[:, None]
    n_known = xp.maximum(size - is_missing.sum(axis=1)[:, None], 1)
    # Each column's first and last known key, as places in `keys`.
    first = xp.arange(n_cols)[:, None] * size
    last = first + n_known - 1

    # Ranks number the distinct keys, and run on from one column to the next.
    starts_run = xp.ones(sample.shape, bool)
    starts_run[:, 1:] = sample[:, 1:] != sample[:, :-1]
    ranks = xp.cumsum(starts_run.ravel())
    n_distinct = ranks[last] - ranks[first] + 1
    are_quantiles = n_distinct * n_copies > n_edges + 1

    edge_numbers = xp.arange(n_edges)[None, :]
    n_up_to_edge = xp.asarray(edge_ranks.numerators) * n_known // edge_ranks.denominator
    quantile_ranks = ranks[first + xp.maximum(n_up_to_edge - 1, 0)]
    picked_ranks = xp.where(are_quantiles, quantile_ranks, ranks[first] + edge_numbers // n_copies)
    places = xp.minimum(xp.searchsorted(ranks, picked_ranks), last)
    next_places = xp.minimum(xp.searchsorted(ranks, picked_ranks + 1), last)
    return _Landmarks(
        to_host(keys[places]), to_host(keys[next_places]), to_host(are_quantiles)[:, 0]
    )


def _just_below(keys: np.ndarray) -> np.ndarray:
    return np.maximum(keys, MIN_KEY + 1) - 1


def _exact_edges(landmarks: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Give a value that is marked twice a bin to itself, which never needs refining.

    Other edges are rounded, which makes encoding quicker, if that leaves nearly all of them apart.
    """
    is_repeated = np.zeros(landmarks.shape, bool)
    is_repeated[:, :-1] = landmarks[:, :-1] == landmarks[:, 1:]
    edges = np.where(is_repeated, _just_below(landmarks), landmarks)

    rounded_edges = round_edges(landmarks)
    n_distinct = (np.diff(rounded_edges) > 0).sum(axis=1)
    stay_apart = n_distinct >= _LEAST_DISTINCT_SHARE * landmarks.shape[1]
    is_rounded = (kinds == F32) & stay_apart & ~is_repeated.any(axis=1)
    return np.where(is_rounded[:, None], rounded_edges, edges)


def _binned_edges(landmarks: _Landmarks, kinds: np.ndarray) -> np.ndarray:
    """Put edges midway between values. A landmark on the highest value goes just below it."""
    keys, next_keys, _ = landmarks
    with np.errstate(invalid="ignore"):  # A column that is all missing has no midpoints.
        threshold, residual, _ = midpoints(keys, next_keys, kinds)
        midway, _ = highest_keys(threshold, residual, kinds)
    edges = np.where(next_keys > keys, midway, _just_below(keys))
    return np.sort(edges, axis=1)
