"""What `GradientBoostingClassifier` and `GradientBoostingRegressor` share."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import metadata_routing

from gputree.backends.arrays import namespace
from gputree.backends.numpy.criteria.squared_error import SQUARED_ERROR
from gputree.backends.records import Array
from gputree.estimators import checks
from gputree.estimators.boosting import links
from gputree.estimators.boosting.base import BaseBooster
from gputree.estimators.fit.boosting_parameters import BoostingParameters
from gputree.estimators.tree.cart import DecisionTreeRegressor
from gputree.export.fitted import Boosting, Fitted
from gputree.grow.settings import Algorithm
from gputree.table.source import is_dask
from gputree.tree.packed import flatten_forest

_NOT_FOR_MEMBERS = "criterion", "random_state", "verbose"


class BaseGradientBoosting(BaseBooster):
    """Fits squared-error trees to the negative gradient."""

    __metadata_request__fit: ClassVar = {"monitor": metadata_routing.UNUSED}

    _criteria: ClassVar = dict.fromkeys(
        ("deprecated", "friedman_mse", "squared_error"), Algorithm(SQUARED_ERROR)
    )
    _losses: ClassVar[tuple[str, ...]]
    _rounds_parameter = "n_estimators"

    loss: str
    learning_rate: float
    n_estimators: int
    subsample: float
    init: Any
    validation_fraction: float
    n_iter_no_change: int | None
    tol: float

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        monitor: Callable[..., Any] | None = None,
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
        monitor : callable, default=None
            Called after each round with its index, a copy of the model so far, and an empty dict.
            If it returns True, the fit stops.

        Returns
        -------
        self
            The fitted estimator.
        """
        if monitor is not None and not callable(monitor):
            checks.refuse("monitor", "None or a function", monitor)
        return self._fit(X, y, sample_weight, monitor=monitor)

    def _boosting_parameters(self) -> BoostingParameters:
        patience = checks.check_optional_integer("n_iter_no_change", self.n_iter_no_change, 1)
        return BoostingParameters(
            newton=False,
            loss=checks.check_choice("loss", self.loss, self._losses),
            quantile=checks.check_share("alpha", getattr(self, "alpha", 0.5)),
            n_rounds=checks.check_integer("n_estimators", self.n_estimators, 1),
            learning_rate=checks.check_finite("learning_rate", self.learning_rate),
            stops_early=patience is not None,
            validation_size=checks.check_share("validation_fraction", self.validation_fraction),
            patience=patience or 1,
            tolerance=checks.check_finite("tol", self.tol),
            subsample=checks.check_share("subsample", self.subsample, may_be_all=True),
            init=self._checked_init(),
        )

    def _checked_init(self) -> Any:
        init = self.init
        method = "predict_proba" if is_classifier(self) else "predict"
        is_estimator = hasattr(init, "fit") and hasattr(init, method)
        if not (init is None or is_estimator or (isinstance(init, str) and init == "zero")):
            checks.refuse("init", f"None, 'zero' or an estimator with fit and {method}", init)
        return init

    def _own_attributes(self, fitted: Fitted, boosting: Boosting) -> dict[str, Any]:
        attributes: dict[str, Any] = {
            "n_estimators_": len(fitted.trees) // boosting.n_scores,
            "train_score_": boosting.train_curve,
        }
        if boosting.stops_early:
            attributes["validation_score_"] = boosting.validation_curve
        if len(boosting.out_of_bag_curve):
            attributes["oob_scores_"] = boosting.out_of_bag_curve[1:]
            attributes["oob_improvement_"] = -np.diff(boosting.out_of_bag_curve)
            attributes["oob_score_"] = float(boosting.out_of_bag_curve[-1])
        return attributes

    def _curves(self) -> tuple[np.ndarray, np.ndarray, str, int]:
        boosting = self._boosting
        return boosting.train_curve, boosting.validation_curve, "Loss", 1

    @property
    def estimators_(self) -> np.ndarray:
        """Copies of the trees without the learning rate, by round and score."""
        n_scores = self._boosting.n_scores
        if "_members_" not in vars(self):
            members = np.empty(len(self._fit_result.trees), object)
            members[:] = list(self._new_members())
            self._members_ = members.reshape(-1, n_scores)
        return self._members_

    def _new_members(self) -> Iterator[DecisionTreeRegressor]:
        fitted = self._fit_result
        names = set(DecisionTreeRegressor._get_param_names()) & set(self._get_param_names())
        parameters = {name: getattr(self, name) for name in names.difference(_NOT_FOR_MEMBERS)}
        for tree in fitted.trees:
            member = DecisionTreeRegressor(**parameters)
            unshrunk = replace(tree, value=tree.value / (self.learning_rate or 1.0))
            member._adopt(
                Fitted(
                    trees=[unshrunk],
                    schema=fitted.schema,
                    feature_names=fitted.feature_names,
                    classes=None,
                    device=fitted.device,
                    max_features=fitted.max_features,
                )
            )
            yield member

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_members_", None)
        return state

    def __len__(self) -> int:
        return self._n_rounds

    def __bool__(self) -> bool:
        return True  # Or `len` would decide, and fail before a fit.

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    @property
    def init_(self) -> Any:
        """What the scores start from: the fitted `init`, or an estimator of the baseline."""
        baseline = self._boosting.baseline
        if self._fitted_init is not None or isinstance(self.init, str):
            return self.init if self._fitted_init is None else self._fitted_init
        if not is_classifier(self):
            return DummyRegressor().fit([[0]], baseline)
        (shares,) = links.to_probabilities(self._fit_result, baseline[None])
        return DummyClassifier().fit(np.zeros((len(shares), 1)), np.arange(len(shares)), shares)

    def apply(self, X: Any) -> Array:
        """Return the number of the leaf that each row ends in, in each tree.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.

        Returns
        -------
        array of shape (n_samples, n_estimators_) or (n_samples, n_estimators_, n_scores)
            Indices into the arrays of each member's `tree_`. A classifier's has the last axis.
        """
        shape: tuple[int, ...] = (self._n_rounds,)
        if is_classifier(self):
            shape += (self._boosting.n_scores,)
        if is_dask(X):
            return self._call_on_partitions("apply", X, np.empty((0, *shape), np.int64))
        trees = self._fit_result.packed_trees
        node_of_leaf = np.concatenate([np.flatnonzero(~tree.is_split) for tree in trees])
        with self._backend_for(X, len(trees)) as (backend, table):
            leaves = backend.vote(table, flatten_forest(trees, table.kinds), leaves=True)
            return namespace(leaves).asarray(node_of_leaf)[leaves].reshape(-1, *shape)
