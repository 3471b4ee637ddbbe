"""What `HistGradientBoostingClassifier` and `HistGradientBoostingRegressor` share."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import get_scorer_names

from gputree.backends.numpy.criteria.newton import NEWTON
from gputree.estimators import checks
from gputree.estimators.boosting.base import BaseBooster
from gputree.estimators.fit.boosting_parameters import BoostingParameters
from gputree.estimators.fit.boosting_rows import UserRows
from gputree.estimators.fit.inputs import optional_input
from gputree.estimators.fit.parameters import Parameters
from gputree.export.fitted import Boosting, Fitted
from gputree.grow.settings import Algorithm


class BaseHistGradientBoosting(BaseBooster):
    """Fits trees to Newton steps."""

    _criteria: ClassVar = {None: Algorithm(NEWTON)}
    _losses: ClassVar[tuple[str, ...]]
    _rounds_parameter = "max_iter"

    loss: str
    learning_rate: float
    max_iter: int
    l2_regularization: float
    max_features: float
    categorical_features: Any
    interaction_cst: Any
    early_stopping: bool | str
    scoring: Any
    validation_fraction: float | None
    n_iter_no_change: int
    tol: float

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Boost. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask. NaN, None and NaT are missing values.
        y : array-like of shape (n_samples,)
            The classes or numbers to predict. None may be missing.
        sample_weight : array-like of shape (n_samples,), default=None
            Not negative. A row of weight 0 is left out.
        X_val, y_val, sample_weight_val : as X, y and sample_weight, default=None
            Rows for early stopping to watch, in place of held-out ones.

        Returns
        -------
        self
            The fitted estimator.
        """
        data = optional_input(X_val, y_val, sample_weight_val, "_val")
        if data is not None and self._stops_early() is False:
            raise ValueError(
                "X_val and y_val are passed to fit while at the same time early_stopping is False. "
                "Set it to True or 'auto', or leave them out."
            )
        return self._fit(X, y, sample_weight, None if data is None else UserRows(X_val, data))

    def _stops_early(self) -> bool | None:
        if isinstance(self.early_stopping, str) and self.early_stopping == "auto":
            return None
        if not isinstance(self.early_stopping, bool | np.bool_):
            checks.refuse("early_stopping", "'auto', True or False", self.early_stopping)
        return bool(self.early_stopping)

    def _validation_size(self) -> float | None:
        size = self.validation_fraction
        if size is None or checks.is_integer(size, 1):
            return None if size is None else int(size)
        return checks.check_share("validation_fraction", size)

    def _checked_scoring(self) -> Any:
        scoring = self.scoring
        is_name = isinstance(scoring, str) and (scoring == "loss" or scoring in get_scorer_names())
        if not (is_name or scoring is None or callable(scoring)):
            checks.refuse("scoring", "'loss', None, a scorer or the name of one", scoring)
        return scoring

    def _boosting_parameters(self) -> BoostingParameters:
        loss = checks.check_choice("loss", self.loss, self._losses)
        quantile = getattr(self, "quantile", None)
        needs_quantile = loss == "quantile" or quantile is not None
        return BoostingParameters(
            newton=True,
            loss=loss,
            quantile=checks.check_share("quantile", quantile) if needs_quantile else 0.5,
            n_rounds=checks.check_integer("max_iter", self.max_iter, 1),
            learning_rate=checks.check_finite(
                "learning_rate", self.learning_rate, may_be_zero=False
            ),
            stops_early=self._stops_early(),
            validation_size=self._validation_size(),
            patience=checks.check_integer("n_iter_no_change", self.n_iter_no_change, 1),
            tolerance=checks.check_finite("tol", self.tol),
            scoring=self._checked_scoring(),
            l2=checks.check_finite("l2_regularization", self.l2_regularization),
            interaction_cst=self.interaction_cst,
        )

    def _tree_parameters(self, n_cols: int) -> Parameters:
        share = checks.check_share("max_features", self.max_features, may_be_all=True)
        categories = [] if self.categorical_features is None else self.categorical_features
        return replace(
            self._parameters(),
            max_features=max(math.ceil(share * n_cols), 1),
            categorical_features=categories,
        )

    def _own_attributes(self, fitted: Fitted, boosting: Boosting) -> dict[str, Any]:
        is_categorical = fitted.schema.n_levels > 0
        return {
            "n_iter_": len(fitted.trees) // boosting.n_scores,
            "do_early_stopping_": boosting.stops_early,
            "train_score_": boosting.train_curve if boosting.stops_early else np.empty(0),
            "validation_score_": boosting.validation_curve,
            "is_categorical_": is_categorical if is_categorical.any() else None,
        }

    def _curves(self) -> tuple[np.ndarray, np.ndarray, str, int]:
        boosting = self._boosting
        label = "Loss" if boosting.metric == "loss" else f"Negated {boosting.metric}"
        return -boosting.train_curve, -boosting.validation_curve, label, 0
