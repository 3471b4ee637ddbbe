"""What the two forests for numbers share."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from gputree.backends.arrays import namespace, to_host
from gputree.backends.ranges import slices
from gputree.backends.records import Array, Table
from gputree.estimators import prediction
from gputree.estimators.ensemble.base import BaseForest
from gputree.estimators.ensemble.quantiles import LeafTargetsCache, check_quantiles
from gputree.estimators.fit.kept_targets import KeptTargets
from gputree.estimators.tree.cart import REGRESSION_CRITERIA, DecisionTreeRegressor
from gputree.table.source import is_dask

#: `predict_quantiles` finds the leaves of this many rows times trees at once.
_BATCH_LEAVES = 1 << 23


class BaseForestRegressor(RegressorMixin, BaseForest):
    """A forest that predicts numbers."""

    _member_class = DecisionTreeRegressor
    _criteria = REGRESSION_CRITERIA
    _leaf_targets: LeafTargetsCache

    def _new_caches(self) -> dict[str, Any]:
        return super()._new_caches() | {"_leaf_targets": LeafTargetsCache()}

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return the mean of the members' predictions.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        check_input : bool, default=True
            Accepted as by the single trees. Input is always checked.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_outputs)
            Where X is. For Dask it is lazy.
        """
        return self._predict("predict", X, prediction.to_numbers)

    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        """Return quantiles of each row's target. This needs a fit with `keep_targets=True`.

        Each tree spreads a weight of 1 over its training rows in the row's leaf, as they count in
        the leaf's mean: by their draws, or without `bootstrap` by `sample_weight`. A quantile is
        the least target up to which the trees put that share of their weight (Meinshausen, 2006).

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host or a GPU.
        quantiles : float or array-like of shape (n_quantiles,)
            From 0 to 1, in any order. `[0.05, 0.95]` gives a 90 % prediction interval.

        Returns
        -------
        array of shape (n_samples, n_quantiles) or (n_samples, n_outputs, n_quantiles)
            Where X is. For a single number as `quantiles` it has no last axis.
        """
        trees = self._packed_trees()
        fitted = self._fit_result
        if fitted.kept_targets is None:
            raise ValueError(
                "This forest has kept no targets to read quantiles from. Fit it with "
                "keep_targets=True."
            )
        wanted = check_quantiles(quantiles)
        if is_dask(X):
            raise TypeError("predict_quantiles does not take Dask. Pass X.compute().")
        leaf_targets = self._leaf_targets.get(KeptTargets(**fitted.kept_targets), trees)

        with self._backend_for(X, len(trees)) as (backend, table):
            flat_forest = self._flat_forest.get(trees, table.kinds)
            n_rows = len(table.values)
            result = np.empty((n_rows, fitted.n_outputs, wanted.size))
            for rows in slices(n_rows, _BATCH_LEAVES // len(trees)):
                batch = Table(table.values[rows], table.kinds)
                leaves = to_host(backend.vote(batch, flat_forest, leaves=True))
                result[rows] = leaf_targets.quantiles(leaves, wanted.ravel())
            outputs = (fitted.n_outputs,) if fitted.n_outputs > 1 else ()
            return namespace(table.values).asarray(result.reshape(n_rows, *outputs, *wanted.shape))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, R², of `predict`.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The true numbers.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        float
            1 for a perfect fit, and 0 for always predicting the mean. Outputs count equally.
        """
        return prediction.score_on_host(r2_score, y, self.predict(X), sample_weight)
