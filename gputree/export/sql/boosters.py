"""A booster's predictions as SQL, made from the expressions of its raw scores.

A class needs only comparisons of scores. So only probabilities and the log link take `exp`.
"""

import math
from collections.abc import Callable
from functools import cache

from gputree.export.fitted import Boosting
from gputree.export.sql.dialect import MAX_EXPONENT, Dialect
from gputree.export.sql.operators import label_of_highest, sum_of

#: For two classes, what the score is multiplied by to give the second's log-odds.
_LOG_ODDS_PER_SCORE = {"logit": 1.0, "half_logit": 2.0}
#: Log-odds this far below a threshold's still reach it. Users take thresholds from `predict_proba`,
#: and the engine's rounding must not drop the very row that gave one.
_THRESHOLD_SLACK = 1e-12


class BoosterWriter:
    """Writes a booster's number, probability or class.

    Parameters
    ----------
    boosting : Boosting
    dialect : Dialect
    raw_score : callable
        Takes the index of a raw score, and returns its expression in brackets.
    """

    def __init__(
        self, boosting: Boosting, dialect: Dialect, raw_score: Callable[[int], str]
    ) -> None:
        self._link = boosting.link
        self._n_scores = boosting.n_scores
        self._dialect = dialect
        self._score = cache(raw_score)

    def value(self, class_index: int) -> str:
        """Return the expression for a class's probability, or for a regressor's prediction."""
        if self._link == "identity":
            return self._score(0)
        if self._link == "log":
            return self._dialect.bounded_exp(self._score(0))
        odds = [self._dialect.bounded_exp(term) for term in self._log_odds_against(class_index)]
        return f"(1 / (1 + {sum_of(odds)}))"

    def predicted_label(self, labels: list[str]) -> str:
        """Return the expression for the predicted class, given each class's literal."""
        if self._link == "softmax":
            return self._likeliest(labels, list(range(self._n_scores)))
        return f"CASE WHEN {self._score(0)} > 0\nTHEN {labels[1]} ELSE {labels[0]} END"

    def label_by_threshold(self, labels: list[str], chosen: int, threshold: float) -> str:
        """Return the expression for class `chosen` from this probability up, else the next best."""
        if threshold == 0:
            return labels[chosen]
        double = self._dialect.double_literal
        log_odds = _lowest_log_odds(threshold) - _THRESHOLD_SLACK
        if self._link == "softmax":
            is_reached = f"{self.value(chosen)}\n>= {double(_sigmoid(log_odds))}"
        else:
            limit = log_odds / _LOG_ODDS_PER_SCORE[self._link]
            comparison = f">= {double(limit)}" if chosen == 1 else f"<= {double(-limit)}"
            is_reached = f"{self._score(0)} {comparison}"
        others = [index for index in range(len(labels)) if index != chosen]
        otherwise = self._likeliest(labels, others)
        return f"CASE WHEN {is_reached}\nTHEN {labels[chosen]} ELSE {otherwise} END"

    def _likeliest(self, labels: list[str], candidates: list[int]) -> str:
        if len(candidates) == 1:
            return labels[candidates[0]]
        scores = [self._score(index) for index in candidates]
        return label_of_highest(self._dialect, scores, [labels[index] for index in candidates])

    def _log_odds_against(self, class_index: int) -> list[str]:
        """Return the log-odds of each other class against this one.

        Softmax written with these differences needs no highest score, which would take another
        copy of every tree.
        """
        if self._link == "softmax":
            others = [index for index in range(self._n_scores) if index != class_index]
            return [f"{self._score(other)}\n- {self._score(class_index)}" for other in others]
        factor = _LOG_ODDS_PER_SCORE[self._link]
        if class_index == 1:
            factor = -factor
        return [f"{self._score(0)} * {self._dialect.double_literal(factor)}"]


def _sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def _lowest_log_odds(probability: float) -> float:
    """Return the lowest float64 whose sigmoid is at least `probability`.

    Near 1 that is well below the logit, since many log-odds round to one probability.
    """
    too_low = -MAX_EXPONENT
    enough = MAX_EXPONENT
    while (middle := (too_low + enough) / 2) not in (too_low, enough):
        if _sigmoid(middle) >= probability:
            enough = middle
        else:
            too_low = middle
    return enough
