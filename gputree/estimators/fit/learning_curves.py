"""What a booster records after each round, and when that tells it to stop early.

scikit-learn's two kinds of booster differ in both, so each has its class here.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from gputree.backends.records.boosting import BINOMIAL, SQUARED
from gputree.boosting.booster import Booster
from gputree.boosting.parts import Group
from gputree.boosting.scored_table import ScoredTable
from gputree.estimators.fit.boosting_parameters import BoostingParameters
from gputree.export.fitted import Boosting

#: Scores a group of rows by the model so far. Higher is better.
GroupScorer = Callable[[ScoredTable, Group], float]

#: As in scikit-learn, a scorer sees this many of the training rows. So does a curve that is only
#: there to be drawn, since the loss of all rows takes a tenth of a round.
_WATCHED_ROWS = 10_000


class Curves(Protocol):
    """The curves of one fit. After a warm start they go on from the earlier fit's."""

    def before_round(self) -> None:
        """Look at the rows of the next round, once they are drawn."""

    def after_round(self) -> bool:
        """Record the round. Return whether to stop."""

    def recorded_in(self, boosting: Boosting) -> Boosting:
        """Return `boosting` with the curves so far."""


def _continued(earlier: np.ndarray, length: int, filler: float) -> list[float]:
    """Return an earlier fit's curve, or as many fillers if that did not record one."""
    return earlier.tolist() if len(earlier) == length else [filler] * length


class FriedmanCurves:
    """Implements `Curves` with a loss for each round."""

    def __init__(self, booster: Booster, parameters: BoostingParameters, earlier: Boosting) -> None:
        self._booster = booster
        self._tolerance = parameters.tolerance
        # scikit-learn reports the mean squared error, and the deviance of two classes.
        self._factor = 2 if booster.method.loss.kind in (SQUARED, BINOMIAL) else 1
        n_rounds = booster.n_rounds
        self._train = _continued(earlier.train_curve, n_rounds, np.nan)
        self._validation = _continued(earlier.validation_curve, n_rounds, np.nan)
        self._has_bags = booster.method.subsample < 1
        self._out_of_bag = _continued(earlier.out_of_bag_curve, n_rounds + 1, 0.0)
        self._recent_losses = [np.inf] * min(parameters.patience, parameters.n_rounds)

    def _loss(self, table: ScoredTable, group: Group) -> float:
        return self._factor * self._booster.mean_loss(table, group)

    def before_round(self) -> None:
        if self._has_bags and not self._booster.n_rounds:
            self._out_of_bag[0] = self._loss(self._booster.table, Group.OUT_OF_BAG)

    def after_round(self) -> bool:
        """It stops at a loss that is no better than the worst of the last few."""
        booster = self._booster
        self._train.append(self._loss(booster.table, Group.IN_BAG))
        if self._has_bags:
            self._out_of_bag.append(self._loss(booster.table, Group.OUT_OF_BAG))
        if booster.validation is None:
            return False
        loss = self._loss(*booster.validation)
        self._validation.append(loss)
        has_improved = loss + self._tolerance < max(self._recent_losses)
        self._recent_losses = [*self._recent_losses[1:], loss]
        return not has_improved

    def recorded_in(self, boosting: Boosting) -> Boosting:
        validates = self._booster.validation is not None
        return boosting._replace(
            train_curve=np.array(self._train),
            validation_curve=np.array(self._validation if validates else []),
            out_of_bag_curve=np.array(self._out_of_bag if self._has_bags else []),
            stops_early=validates,
        )


class NewtonCurves:
    """Implements `Curves` with a score for the start, and one for each round.

    Without a `scorer`, the score is the negated loss.
    """

    def __init__(
        self,
        booster: Booster,
        parameters: BoostingParameters,
        earlier: Boosting,
        stops_early: bool,
        scorer: GroupScorer | None,
    ) -> None:
        self._booster = booster
        self._parameters = parameters
        self._stops_early = stops_early
        self._scorer = scorer
        self._metric = "loss"
        if scorer is not None:
            self._metric = parameters.scoring if isinstance(parameters.scoring, str) else "score"

        def continued(curve: np.ndarray, table: ScoredTable, group: Group) -> list[float]:
            if len(curve) == booster.n_rounds + 1 and earlier.metric == self._metric:
                return curve.tolist()
            return [np.nan] * booster.n_rounds + [self._score(table, group)]

        self._training_group = Group.TRAINING
        if scorer is not None or not stops_early:
            self._training_group = Group.WATCHED
            booster.watch(_WATCHED_ROWS)
        self._train = continued(earlier.train_curve, booster.table, self._training_group)
        self._validation = []
        if booster.validation is not None:
            self._validation = continued(earlier.validation_curve, *booster.validation)

    def _score(self, table: ScoredTable, group: Group) -> float:
        if self._scorer is None:
            return -self._booster.mean_loss(table, group)
        return self._scorer(table, group)

    def before_round(self) -> None:
        return

    def after_round(self) -> bool:
        """It stops once none of the last few scores has beaten the one before them."""
        booster = self._booster
        self._train.append(self._score(booster.table, self._training_group))
        if booster.validation is not None:
            self._validation.append(self._score(*booster.validation))

        patience = self._parameters.patience
        scores = self._validation or self._train
        if not self._stops_early or len(scores) <= patience:
            return False
        return max(scores[-patience:]) <= scores[-patience - 1] + self._parameters.tolerance

    def recorded_in(self, boosting: Boosting) -> Boosting:
        return boosting._replace(
            train_curve=np.array(self._train),
            validation_curve=np.array(self._validation),
            metric=self._metric,
            stops_early=self._stops_early,
        )
