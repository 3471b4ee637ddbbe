"""The losses of boosting, row by row. Numba and CUDA repeat these operations in the same order."""

from collections.abc import Iterator

import numpy as np

from gputree.backends.numpy.arithmetic import exp, log
from gputree.backends.ranges import slices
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

#: The temporary arrays of this many rows stay in the cache.
_CHUNK_ROWS = 1 << 13


def _chunks(rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    for span in slices(len(rows), _CHUNK_ROWS):
        yield span, rows[span].astype(np.intp)


def _descent_of_residual(loss: Loss, residual: np.ndarray) -> np.ndarray:
    """Return the negative gradient of a loss whose hessian is taken to be 1."""
    if loss.kind == SQUARED:
        return residual
    if loss.kind == ABSOLUTE:
        return np.where(residual >= 0, 1.0, -1.0)
    if loss.kind == PINBALL:
        return np.where(residual >= 0, loss.parameter, loss.parameter - 1.0)
    return np.clip(residual, -loss.parameter, loss.parameter)


def _descent_and_hessian(
    scored: ScoredRows, wanted: Gradients, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the negative gradient and the second derivative."""
    kind = wanted.loss.kind
    target = scored.targets.take(rows)
    score = scored.scores[wanted.score].take(rows)
    if kind <= HUBER:
        return _descent_of_residual(wanted.loss, target - score), np.ones(len(rows))
    if kind == BINOMIAL:
        # Taking the lesser probability from 1 would lose its digits.
        odds = exp(-np.abs(score))
        greater = 1.0 / (1.0 + odds)
        lesser = odds * greater
        of_other_class = np.where((score >= 0) == (target > 0), lesser, greater)
        return np.where(target > 0, of_other_class, -of_other_class), greater * lesser
    if kind == MULTINOMIAL:
        share = exp(score - scored.normalisers.take(rows))
        return np.where(target == wanted.score, 1.0 - share, -share), share * (1.0 - share)
    if kind == EXPONENTIAL:
        sign = 2.0 * target - 1.0
        size = exp(-sign * score)
        return sign * size, size
    if kind == POISSON_DEVIANCE:
        mean = exp(score)
        return target - mean, mean
    ratio = target * exp(-score)
    return ratio - 1.0, ratio


def fill_gradients(scored: ScoredRows, wanted: Gradients, entries: Targets) -> EntryRange:
    """See `BoostingStages.fill_gradients`."""
    entry_range = EMPTY_RANGE
    for span, rows in _chunks(entries.rows):
        values, hessian = _descent_and_hessian(scored, wanted, rows)
        weights = np.ones(len(rows)) if scored.weights is None else scored.weights.take(rows)
        if wanted.newton and wanted.loss.kind > HUBER:
            least = np.maximum(np.abs(values) * LEAST_CURVATURE, LEAST_HESSIAN)
            hessian = np.maximum(hessian, least)
            values = values / hessian
            weights = np.maximum(weights * hessian, LEAST_HESSIAN)
        entries.values[span] = values
        if entries.weights is not None:
            entries.weights[span] = weights
        entry_range = entry_range.joined(EntryRange(values.min(), values.max(), weights.max()))
    return entry_range


def _loss_of_residual(loss: Loss, residual: np.ndarray) -> np.ndarray:
    size = np.abs(residual)
    if loss.kind == SQUARED:
        return 0.5 * size * size
    if loss.kind == HUBER:
        within = np.minimum(size, loss.parameter)
        return within * (size - 0.5 * within)
    return residual * _descent_of_residual(loss, residual)


def _losses(scored: ScoredRows, loss: Loss, rows: np.ndarray) -> np.ndarray:
    """As in scikit-learn, terms that do not depend on the score are left out."""
    target = scored.targets.take(rows)
    if loss.kind == MULTINOMIAL:
        return scored.normalisers.take(rows) - scored.scores[target.astype(np.intp), rows]
    score = scored.scores[0].take(rows)
    if loss.kind <= HUBER:
        return _loss_of_residual(loss, target - score)
    if loss.kind == BINOMIAL:
        return log(1.0 + exp(-np.abs(score))) + (np.maximum(score, 0.0) - target * score)
    if loss.kind == EXPONENTIAL:
        return exp(-(2.0 * target - 1.0) * score)
    if loss.kind == POISSON_DEVIANCE:
        return exp(score) - target * score
    return score + target * exp(-score)


def sum_losses(scored: ScoredRows, loss: Loss, rows: np.ndarray, scale: float) -> LossSum:
    """See `BoostingStages.sum_losses`."""
    result = LossSum(0, 0.0)
    for _, chunk_rows in _chunks(rows):
        losses = _losses(scored, loss, chunk_rows)
        if scored.weights is not None:
            losses *= scored.weights.take(chunk_rows)
        with np.errstate(over="ignore"):
            scaled = np.clip(losses * scale, -MAX_QUANTISED_LOSS, MAX_QUANTISED_LOSS)
        total = np.rint(scaled).astype(np.int64).sum()
        result = result.joined(LossSum(int(total), float(np.abs(losses).max())))
    return result


def normalise(scored: ScoredRows) -> None:
    """See `BoostingStages.normalise`."""
    for span in slices(len(scored.targets), _CHUNK_ROWS):
        scores = scored.scores[:, span]
        highest = scores.max(axis=0)
        total = np.zeros(len(highest))
        for score in scores:
            total += exp(score - highest)
        scored.normalisers[span] = highest + log(total)


class NumpyBoosting:
    """Implements `BoostingStages`."""

    fill_gradients = staticmethod(fill_gradients)
    sum_losses = staticmethod(sum_losses)
    normalise = staticmethod(normalise)

    def place(self, array: np.ndarray) -> np.ndarray:
        return array

    def add_values(self, scores: np.ndarray, nodes: np.ndarray, values: np.ndarray) -> None:
        for span in slices(len(scores), _CHUNK_ROWS):
            scores[span] += values.take(nodes[span])
