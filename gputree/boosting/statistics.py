"""Sums and quantiles of a `ScoredTable`'s rows, for each leaf or class.

Sums are of integers, so they do not depend on the order of the rows or on the shards.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import largest_at, namespace, sum_at, sum_scales, to_host
from gputree.backends.records import Array
from gputree.boosting.parts import Group, Part
from gputree.boosting.scored_table import ScoredTable
from gputree.shards.executor import Executor, Handle
from gputree.shards.shard import Shard
from gputree.shards.worker import Worker

#: A quantile is narrowed down where the rows are, until so few remain that the host sorts them.
_MAX_SORTED_ROWS = 1 << 14
#: Each narrowing reads at most this many bits of the values: at first the sign and the exponent.
_DIGIT_BITS = 12
#: With many leaves it reads fewer, so that all their digits number about 2 to this power.
_TABLE_BITS = 20
_SIGN_BIT = np.uint64(1 << 63)


class Measured(NamedTuple):
    """A number for each of some rows of a part."""

    sets: Array  #: int64: the leaf or class that each row counts towards
    values: Array  #: float64
    weights: Array | None


#: Measures these rows of a part.
Measure = Callable[[Worker, Part, Array], Measured]


def _measure(measure: Measure, group: Group, worker: Worker, shard: Shard, part: Part) -> Measured:
    return measure(worker, part, part.rows[group])


def _terms(measured: Measured) -> Array:
    return measured.values if measured.weights is None else measured.values * measured.weights


def _largest(n_sets: int, worker: Worker, shard: Shard, measured: Measured) -> np.ndarray:
    return largest_at(measured.sets, _terms(measured), n_sets)


def _sum(scales: np.ndarray, worker: Worker, shard: Shard, measured: Measured) -> np.ndarray:
    xp = namespace(measured.sets)
    quantised = xp.rint(_terms(measured) * xp.asarray(scales)[measured.sets]).astype(np.int64)
    return sum_at(measured.sets, quantised, len(scales))


def weighted_sums(table: ScoredTable, group: Group, measure: Measure, n_sets: int) -> np.ndarray:
    """Return each set's sum of values times weights."""
    executor = table.executor
    measured = table.map(partial(_measure, measure, group))
    greater: Callable[[np.ndarray, np.ndarray], np.ndarray] = np.maximum
    largest = executor.reduce_shards(partial(_largest, n_sets), greater, measured)
    scales = sum_scales(largest, table.n_rows[group])
    return executor.reduce_shards(partial(_sum, scales), operator.add, measured) / scales


class _Ranked(NamedTuple):
    """Rows that may yet hold their set's quantile."""

    sets: Array
    keys: Array  #: uint64, in the order of the values
    weights: Array  #: int64, from 1 up


def _rank(
    measure: Measure, group: Group, scale: float, worker: Worker, shard: Shard, part: Part
) -> _Ranked:
    sets, values, weights = measure(worker, part, part.rows[group])
    xp = namespace(sets)
    bits = (values + 0.0).view(np.uint64)  # Adding 0.0 turns -0.0 into 0.0.
    keys = xp.where(values < 0, ~bits, bits | _SIGN_BIT)
    if weights is None:
        return _Ranked(sets, keys, xp.ones(len(keys), np.int64))
    return _Ranked(sets, keys, xp.maximum(xp.rint(weights * scale), 1.0).astype(np.int64))


def _digits(ranked: _Ranked, shift: int, n_bits: int) -> Array:
    return ((ranked.keys >> shift) & ((1 << n_bits) - 1)).view(np.int64)


def _sum_digits(
    n_sets: int, shift: int, n_bits: int, worker: Worker, shard: Shard, ranked: _Ranked
) -> np.ndarray:
    places = (ranked.sets << n_bits) + _digits(ranked, shift, n_bits)
    return sum_at(places, ranked.weights, n_sets << n_bits).reshape(n_sets, -1)


def _keep_digits(
    digits: np.ndarray, shift: int, n_bits: int, worker: Worker, shard: Shard, ranked: _Ranked
) -> _Ranked:
    xp = namespace(ranked.sets)
    kept = xp.flatnonzero(_digits(ranked, shift, n_bits) == xp.asarray(digits)[ranked.sets])
    return _Ranked._make(field[kept] for field in ranked)


def _count(worker: Worker, shard: Shard, ranked: _Ranked) -> int:
    return len(ranked.keys)


def _fetch(worker: Worker, shard: Shard, ranked: _Ranked) -> _Ranked:
    return _Ranked._make(map(to_host, ranked))


def _select_on_host(by_part: list[_Ranked], needed: np.ndarray) -> np.ndarray:
    sets, keys, weights = map(np.concatenate, zip(*by_part, strict=True))
    order = np.lexsort((keys, sets))
    running_weight = np.append(0, np.cumsum(weights[order]))
    weight_before = running_weight[sets[order].searchsorted(np.arange(len(needed)))]
    return keys[order].take(running_weight.searchsorted(weight_before + needed) - 1, mode="clip")


def _select(executor: Executor, ranked: list[Handle[_Ranked]], needed: np.ndarray) -> np.ndarray:
    """Return each set's least value such that the values up to it weigh `needed`."""
    n_sets = len(needed)
    keys = np.zeros(n_sets, np.uint64)
    shift = 64
    while shift:
        if executor.reduce_shards(_count, operator.add, ranked) <= max(_MAX_SORTED_ROWS, n_sets):
            keys = _select_on_host(executor.results(executor.map_shards(_fetch, ranked)), needed)
            break
        n_bits = min(max(_TABLE_BITS - n_sets.bit_length(), 2), _DIGIT_BITS, shift)
        shift -= n_bits
        task = partial(_sum_digits, n_sets, shift, n_bits)
        weights = executor.reduce_shards(task, operator.add, ranked)
        is_below = np.cumsum(weights, axis=1) < needed[:, None]
        digits = is_below.sum(axis=1)
        needed = needed - weights.sum(axis=1, where=is_below)
        keys |= digits.astype(np.uint64) << shift
        ranked = executor.map_shards(partial(_keep_digits, digits, shift, n_bits), ranked)
    return np.where(keys >= _SIGN_BIT, keys ^ _SIGN_BIT, ~keys).view(np.float64)


def quantiles(
    table: ScoredTable, group: Group, measure: Measure, n_sets: int, share: float, interpolate: bool
) -> np.ndarray:
    """Return each set's quantile, or 0 if it has no rows.

    That is the least value such that those up to it have this `share` of the weight. For rows
    without weights, `interpolate` gives NumPy's default instead.
    """
    executor = table.executor
    weight_scale = float(sum_scales(np.ones(1), table.n_rows[group])[0])
    ranked = table.map(partial(_rank, measure, group, weight_scale))
    totals = executor.reduce_shards(partial(_sum_digits, n_sets, 0, 0), operator.add, ranked)[:, 0]

    def select(needed: np.ndarray) -> np.ndarray:
        needed = np.minimum(np.maximum(needed.astype(np.int64), 1), totals)
        return np.where(totals > 0, _select(executor, ranked, needed), 0.0)

    if not interpolate:
        return select(np.ceil(share * totals))
    fraction, n_below = np.modf(share * (totals - 1))
    lower = select(n_below + 1)
    return lower + fraction * (select(n_below + 2) - lower) if fraction.any() else lower
