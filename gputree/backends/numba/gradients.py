"""The losses of boosting, row by row, by the operations of `numpy/gradients.py`.

A tile's rows are first copied side by side, so that the arithmetic runs in vector instructions.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import Float64s, Int32s, Int64s
from gputree.backends.numba.arithmetic import exp, log, nearest_int
from gputree.backends.numba.compiler import inline, kernel, unsigned
from gputree.backends.numba.entries import TILE_SIZE
from gputree.backends.numba.intrinsics import greater_of, lesser_of
from gputree.backends.numba.threads import Threads
from gputree.backends.records import Targets
from gputree.backends.records.boosting import (
    ABSOLUTE,
    BINOMIAL,
    EMPTY_RANGE,
    EXPONENTIAL,
    HUBER,
    LEAST_CURVATURE,
    LEAST_HESSIAN,
    MAX_QUANTISED_LOSS,
    MULTINOMIAL,
    PINBALL,
    POISSON_DEVIANCE,
    SQUARED,
    EntryRange,
    Gradients,
    Loss,
    LossSum,
    ScoredRows,
)

#: Rough nanoseconds for a row that needs `exp`.
_ROW_COST = 6
_NO_WEIGHTS = np.empty(0)


class _Tile(NamedTuple):
    """One thread's copies of some rows. Each is [TILE_SIZE]."""

    targets: Float64s
    scores: Float64s  #: of MULTINOMIAL, less the normalisers
    weights: Float64s

    @classmethod
    def new(cls) -> "_Tile":
        return cls(*np.ones((3, TILE_SIZE)))


class _Scored(NamedTuple):
    """`ScoredRows` with an empty array in place of None, so that a kernel is compiled once."""

    targets: Float64s
    weights: Float64s
    scores: Float64s
    normalisers: Float64s

    @classmethod
    def of(cls, scored: ScoredRows) -> "_Scored":
        weights = _NO_WEIGHTS if scored.weights is None else scored.weights
        return cls(scored.targets, weights, scored.scores, scored.normalisers)


class _Entries(NamedTuple):
    """The same of `Targets`."""

    rows: Int32s
    values: Float64s
    weights: Float64s


@inline
def _load_tile(scored: _Scored, scores: Float64s, rows: Int32s, tile: _Tile) -> None:
    for index in range(len(rows)):
        row = unsigned(rows[index])
        tile.targets[index] = scored.targets[row]
        tile.scores[index] = scores[row]
    if len(scored.weights):
        for index in range(len(rows)):
            tile.weights[index] = scored.weights[unsigned(rows[index])]
    if len(scored.normalisers):
        for index in range(len(rows)):
            tile.scores[index] -= scored.normalisers[unsigned(rows[index])]


@inline
def _descent_of_residual(loss: Loss, residual: float) -> float:
    if loss.kind == SQUARED:
        return residual
    if loss.kind == ABSOLUTE:
        return 1.0 if residual >= 0 else -1.0
    if loss.kind == PINBALL:
        return loss.parameter if residual >= 0 else loss.parameter - 1.0
    return min(max(residual, -loss.parameter), loss.parameter)


@inline
def _descent_and_hessian(kind: int, index: int, target: float, score: float) -> tuple[float, float]:
    """`index` is that of the score."""
    if kind == BINOMIAL:
        odds = exp(-abs(score))
        greater = 1.0 / (1.0 + odds)
        lesser = odds * greater
        of_other_class = lesser if (score >= 0) == (target > 0) else greater
        return of_other_class if target > 0 else -of_other_class, greater * lesser
    if kind == MULTINOMIAL:
        share = exp(score)
        return 1.0 - share if target == index else -share, share * (1.0 - share)
    if kind == EXPONENTIAL:
        sign = 2.0 * target - 1.0
        size = exp(-sign * score)
        return sign * size, size
    if kind == POISSON_DEVIANCE:
        mean = exp(score)
        return target - mean, mean
    ratio = target * exp(-score)
    return ratio - 1.0, ratio


@inline
def _differentiate(
    kind: int, score_index: int, tile: _Tile, descents: Float64s, hessians: Float64s
) -> None:
    for index in range(len(descents)):
        descents[index], hessians[index] = _descent_and_hessian(
            kind, score_index, tile.targets[index], tile.scores[index]
        )


@inline
def _take_newton_steps(tile: _Tile, values: Float64s, hessians: Float64s) -> None:
    """Divide the negative gradients by the hessians, and weigh those."""
    for index in range(len(values)):
        least = max(abs(values[index]) * LEAST_CURVATURE, LEAST_HESSIAN)
        hessian = max(hessians[index], least)
        values[index] /= hessian
        hessians[index] = max(tile.weights[index] * hessian, LEAST_HESSIAN)


@kernel
def _fill_gradients(
    scored: _Scored, wanted: Gradients, entries: _Entries, tile: _Tile, spare: Float64s
) -> tuple[float, float, float]:
    """`spare` [TILE_SIZE] stands in for the entries' weights if they have none."""
    loss = wanted.loss
    lowest = np.inf
    highest = -np.inf
    heaviest = 0.0
    for start in range(0, len(entries.rows), TILE_SIZE):
        rows = entries.rows[start : start + TILE_SIZE]
        values = entries.values[start : start + len(rows)]
        weights = spare[: len(rows)]
        if len(entries.weights):
            weights = entries.weights[start : start + len(rows)]
        _load_tile(scored, scored.scores[wanted.score], rows, tile)

        if loss.kind <= HUBER:
            for index in range(len(rows)):
                values[index] = _descent_of_residual(loss, tile.targets[index] - tile.scores[index])
        elif loss.kind == BINOMIAL:  # A constant kind leaves a loop without branches.
            _differentiate(BINOMIAL, wanted.score, tile, values, weights)
        elif loss.kind == MULTINOMIAL:
            _differentiate(MULTINOMIAL, wanted.score, tile, values, weights)
        else:
            _differentiate(loss.kind, wanted.score, tile, values, weights)

        if wanted.newton and loss.kind > HUBER:
            _take_newton_steps(tile, values, weights)
        else:
            for index in range(len(rows)):
                weights[index] = tile.weights[index]

        for index in range(len(rows)):
            lowest = lesser_of(lowest, values[index])
            highest = greater_of(highest, values[index])
            heaviest = greater_of(heaviest, weights[index])
    return lowest, highest, heaviest


@inline
def _loss_of(kind: int, loss: Loss, target: float, score: float) -> float:
    if kind == BINOMIAL:
        return log(1.0 + exp(-abs(score))) + (max(score, 0.0) - target * score)
    if kind == EXPONENTIAL:
        return exp(-(2.0 * target - 1.0) * score)
    if kind == POISSON_DEVIANCE:
        return exp(score) - target * score
    if kind > HUBER:
        return score + target * exp(-score)
    residual = target - score
    size = abs(residual)
    if kind == SQUARED:
        return 0.5 * size * size
    if kind == HUBER:
        within = min(size, loss.parameter)
        return within * (size - 0.5 * within)
    return residual * _descent_of_residual(loss, residual)


@kernel
def _sum_losses(
    scored: _Scored, loss: Loss, all_rows: Int32s, scale: float, tile: _Tile
) -> tuple[int, float]:
    total = 0
    largest = 0.0
    losses = tile.scores
    for start in range(0, len(all_rows), TILE_SIZE):
        rows = all_rows[start : start + TILE_SIZE]
        _load_tile(scored, scored.scores[0], rows, tile)
        if loss.kind == MULTINOMIAL:
            for index in range(len(rows)):
                row = unsigned(rows[index])
                own_score = scored.scores[unsigned(tile.targets[index]), row]
                losses[index] = scored.normalisers[row] - own_score
        elif loss.kind == BINOMIAL:
            for index in range(len(rows)):
                losses[index] = _loss_of(BINOMIAL, loss, tile.targets[index], losses[index])
        else:
            for index in range(len(rows)):
                losses[index] = _loss_of(loss.kind, loss, tile.targets[index], losses[index])

        for index in range(len(rows)):
            weighted = losses[index] * tile.weights[index]
            largest = greater_of(largest, abs(weighted))
            scaled = min(max(weighted * scale, -MAX_QUANTISED_LOSS), MAX_QUANTISED_LOSS)
            total += nearest_int(scaled)
    return total, largest


@kernel
def _normalise(scored: _Scored, first_row: int, stop: int, totals: Float64s) -> None:
    for start in range(first_row, stop, TILE_SIZE):
        highest = scored.normalisers[start : min(start + TILE_SIZE, stop)]
        highest.fill(-np.inf)
        totals.fill(0.0)
        for score in range(len(scored.scores)):
            scores = scored.scores[score][start:]
            for index in range(len(highest)):
                highest[index] = max(highest[index], scores[index])
        for score in range(len(scored.scores)):
            scores = scored.scores[score][start:]
            for index in range(len(highest)):
                totals[index] += exp(scores[index] - highest[index])
        for index in range(len(highest)):
            highest[index] += log(totals[index])


@kernel
def _add_values(scores: Float64s, nodes: Int64s, values: Float64s) -> None:
    for row in range(len(scores)):
        scores[row] += values[unsigned(nodes[row])]


class NumbaBoosting:
    """Implements `BoostingStages`."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads

    def place(self, array: np.ndarray) -> np.ndarray:
        return array

    def fill_gradients(self, scored: ScoredRows, wanted: Gradients, entries: Targets) -> EntryRange:
        all_rows = _Scored.of(scored)
        weights = _NO_WEIGHTS if entries.weights is None else entries.weights
        ranges = []

        def task(span: slice) -> None:
            part = _Entries(entries.rows[span], entries.values[span], weights[span])
            bounds = _fill_gradients(all_rows, wanted, part, _Tile.new(), np.empty(TILE_SIZE))
            ranges.append(EntryRange(*bounds))

        self._threads.over_range(task, len(entries.rows), _ROW_COST)
        return reduce(EntryRange.joined, ranges, EMPTY_RANGE)

    def sum_losses(self, scored: ScoredRows, loss: Loss, rows: np.ndarray, scale: float) -> LossSum:
        all_rows = _Scored.of(scored)
        sums = []

        def task(span: slice) -> None:
            sums.append(LossSum(*_sum_losses(all_rows, loss, rows[span], scale, _Tile.new())))

        self._threads.over_range(task, len(rows), _ROW_COST)
        return reduce(LossSum.joined, sums, LossSum(0, 0.0))

    def normalise(self, scored: ScoredRows) -> None:
        all_rows = _Scored.of(scored)

        def task(span: slice) -> None:
            _normalise(all_rows, span.start, span.stop, np.empty(TILE_SIZE))

        self._threads.over_range(task, len(scored.targets), _ROW_COST * len(scored.scores))

    def add_values(self, scores: np.ndarray, nodes: np.ndarray, values: np.ndarray) -> None:
        def task(span: slice) -> None:
            _add_values(scores[span], nodes[span], values)

        self._threads.over_range(task, len(scores), cost=1)
