"""The user's own rows, to which a booster fits `init`, and which it shows to scorers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing

from gputree.backends.arrays import to_host
from gputree.boosting.booster import Booster
from gputree.boosting.line_search import scores_of_shares
from gputree.boosting.losses import MAX_SCORE
from gputree.boosting.parts import Group
from gputree.boosting.scored_table import ScoredTable
from gputree.estimators.fit.inputs import InputData
from gputree.table.source import is_dask


class UserRows(NamedTuple):
    """Training or validation rows, with X as it was passed."""

    X: Any
    data: InputData


def _some_rows(X: Any, rows: np.ndarray, n_rows: int) -> Any:
    if len(rows) == n_rows:
        return X
    return _safe_indexing(X.tocsr() if issparse(X) else X, rows)


def fit_init(booster: Booster, init: Any, given: UserRows, unit: float) -> Any:
    """Return a copy of the estimator `init`, fitted to the training rows. Classes are numbered."""
    if is_dask(given.X):
        raise ValueError("init cannot be an estimator when X is on Dask. Pass None or 'zero'.")
    rows = booster.table.read_rows(Group.TRAINING)
    sample = booster.table.read(rows)
    X = _some_rows(given.X, rows, given.data.source.shape[0])
    fitted = clone(init, safe=False)
    if given.data.sample_weight is None:
        fitted.fit(X, sample.targets)
        return fitted
    try:
        fitted.fit(X, sample.targets, sample_weight=sample.weights * unit)
    except (TypeError, ValueError) as error:
        if "sample_weight" not in str(error):
            raise
        raise ValueError(
            f"The initial estimator {type(init).__name__} does not support sample weights."
        ) from error
    return fitted


def initial_scores(init: Any, link: str, n_scores: int, X: Any, n_rows: int) -> np.ndarray:
    """Return the scores [n_rows, n_scores] that a fitted `init` gives X."""
    if link == "identity":
        scores = np.asarray(to_host(init.predict(X)), np.float64).reshape(n_rows, -1)
        has_shape = scores.shape[1] == 1
    else:
        shares = np.asarray(to_host(init.predict_proba(X)), np.float64)
        has_shape = shares.shape == (n_rows, max(n_scores, 2))
        scores = scores_of_shares(link, shares)
    if not has_shape or not (np.abs(scores) <= MAX_SCORE).all():
        what = "one finite number" if link == "identity" else "a probability of each class"
        raise ValueError(
            f"init must predict {what} for each row, but {type(init).__name__} does not."
        )
    return scores


class RowScorer:
    """Implements `GroupScorer` by one of scikit-learn's scorers. Scores come to this process.

    `model_knowing(X, scores)` returns the model so far, which need not predict that X again.
    """

    def __init__(
        self,
        scorer: Callable[..., float],
        model_knowing: Callable[[Any, np.ndarray], BaseEstimator],
        given: dict[ScoredTable, UserRows],
        classes: np.ndarray | None,
    ) -> None:
        self._scorer = scorer
        self._model_knowing = model_knowing
        self._given = given
        self._classes = classes
        self._chosen: dict[tuple[ScoredTable, Group], tuple[np.ndarray, Any]] = {}

    def _choose_rows(self, table: ScoredTable, group: Group) -> tuple[np.ndarray, Any]:
        """Return the rows to score, and their X. Dask's stays on its workers, as no columns."""
        rows = table.read_rows(group)
        X, data = self._given[table]
        if is_dask(X) or data.source.card is not None:
            return rows, np.empty((len(rows), 0))
        return rows, _some_rows(X, rows, data.source.shape[0])

    def __call__(self, table: ScoredTable, group: Group) -> float:
        if (table, group) not in self._chosen:
            self._chosen[table, group] = self._choose_rows(table, group)
        rows, X = self._chosen[table, group]
        sample = table.read(rows)
        y = sample.targets
        if self._classes is not None:
            y = self._classes[y.astype(np.intp)]
        weights = {"sample_weight": sample.weights} if table.is_weighted else {}
        return float(self._scorer(self._model_knowing(X, sample.scores), X, y, **weights))
