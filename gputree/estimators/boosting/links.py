"""Turns raw scores [n_rows, n_scores] into predictions, on the host or a card.

These are the `Decoder` functions of boosters. They give the same bits everywhere.
"""

from collections.abc import Callable

import numpy as np

from gputree.backends.arrays import namespace
from gputree.backends.numpy.arithmetic import exp, log
from gputree.backends.ranges import slices
from gputree.backends.records import Array
from gputree.estimators import prediction
from gputree.export.fitted import Fitted

#: On the host, the temporary arrays of this many scores stay in the cache.
_CHUNK_SCORES = 1 << 14


def _link_of(fitted: Fitted) -> str:
    assert fitted.boosting is not None
    return fitted.boosting.link


def _in_chunks(function: Callable[[Array], Array], scores: Array, width: int) -> Array:
    if not isinstance(scores, np.ndarray):
        return function(scores)
    result = np.empty((len(scores), width))
    for span in slices(len(scores), _CHUNK_SCORES // scores.shape[1]):
        result[span] = function(scores[span])
    return result


def _logistic(log_odds: Array) -> Array:
    """Each class's probability is computed by itself, so that a small one keeps its digits."""
    xp = namespace(log_odds)
    odds = exp(-xp.abs(log_odds))
    greater = 1.0 / (1.0 + odds)
    lesser = odds * greater
    is_second = log_odds >= 0
    by_class = xp.where(is_second, lesser, greater), xp.where(is_second, greater, lesser)
    return xp.concatenate(by_class, axis=1)


def _softmax(scores: Array) -> Array:
    powers = exp(scores - scores.max(axis=1, keepdims=True))
    total = powers[:, :1].copy()
    for column in range(1, scores.shape[1]):  # In order, which `sum` does not promise.
        total += powers[:, column : column + 1]
    return powers / total


def to_decisions(fitted: Fitted, scores: Array) -> Array:
    """Return the scores, as [n_rows] if each row has one."""
    return scores[:, 0] if scores.shape[1] == 1 else scores


def to_scores(fitted: Fitted, scores: Array) -> Array:
    return scores


def to_numbers(fitted: Fitted, scores: Array) -> Array:
    return (_in_chunks(exp, scores, 1) if _link_of(fitted) == "log" else scores)[:, 0]


def to_probabilities(fitted: Fitted, scores: Array) -> Array:
    if _link_of(fitted) == "softmax":
        return _in_chunks(_softmax, scores, scores.shape[1])
    return _in_chunks(_logistic, 2 * scores if _link_of(fitted) == "half_logit" else scores, 2)


def to_log_probabilities(fitted: Fitted, scores: Array) -> Array:
    return log(to_probabilities(fitted, scores))


def to_classes(fitted: Fitted, scores: Array) -> Array:
    xp = namespace(scores)
    if scores.shape[1] == 1:  # The first of two classes has the score 0.
        scores = xp.concatenate([xp.zeros(scores.shape), scores], axis=1)
    return prediction.to_classes(fitted, scores[:, None])
