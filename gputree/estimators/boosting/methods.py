"""The predictions of boosters for classes, and of boosters for numbers."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from gputree.backends.records import Array
from gputree.estimators import prediction
from gputree.estimators.boosting import links
from gputree.estimators.boosting.base import BaseBooster


class BoosterForClasses(ClassifierMixin, BaseBooster):
    """A booster whose raw scores are log-odds."""

    def predict(self, X: Any) -> Array:
        """Return each row's most likely class.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.

        Returns
        -------
        array of shape (n_samples,)
            Where X is, unless the classes are not numbers.
        """
        return self._predict("predict", X, links.to_classes)

    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.

        Returns
        -------
        array of shape (n_samples, n_classes)
            In the order of `classes_`, where X is.
        """
        return self._predict("predict_proba", X, links.to_probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of each class's probability.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.

        Returns
        -------
        array of shape (n_samples, n_classes)
            In the order of `classes_`, where X is.
        """
        return self._predict("predict_log_proba", X, links.to_log_probabilities)

    def decision_function(self, X: Any) -> Array:
        """Return the raw scores: the start, plus the values of each row's leaves.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_classes)
            Two classes have one score, which is positive for the second.
        """
        return self._predict("decision_function", X, links.to_decisions)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield what `predict` would give after each round.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host or a GPU.

        Yields
        ------
        array of shape (n_samples,)
            Where X is, unless the classes are not numbers.
        """
        return self._staged(X, links.to_classes)

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """Yield what `predict_proba` would give after each round.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host or a GPU.

        Yields
        ------
        array of shape (n_samples, n_classes)
            In the order of `classes_`, where X is.
        """
        return self._staged(X, links.to_probabilities)

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """Yield what `decision_function` would give after each round.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host or a GPU.

        Yields
        ------
        array of shape (n_samples,) or (n_samples, n_classes)
            Where X is.
        """
        return self._staged(X, links.to_decisions)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class is predicted right.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        y : array-like of shape (n_samples,)
            The true classes.
        sample_weight : array-like of shape (n_samples,), default=None
            By default, all rows weigh the same.

        Returns
        -------
        float
            From 0 to 1.
        """
        return prediction.accuracy(y, self.predict(X), sample_weight)


class BoosterForNumbers(RegressorMixin, BaseBooster):
    """A booster whose raw scores are numbers, or their logarithms."""

    def predict(self, X: Any) -> Array:
        """Return each row's predicted number.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.

        Returns
        -------
        array of shape (n_samples,)
            Where X is.
        """
        return self._predict("predict", X, links.to_numbers)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield what `predict` would give after each round.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host or a GPU.

        Yields
        ------
        array of shape (n_samples,)
            Where X is.
        """
        return self._staged(X, links.to_numbers)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², the share of the variance of y that the predictions explain.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        y : array-like of shape (n_samples,)
            The true numbers.
        sample_weight : array-like of shape (n_samples,), default=None
            By default, all rows weigh the same.

        Returns
        -------
        float
            At most 1.
        """
        return prediction.score_on_host(r2_score, y, self.predict(X), sample_weight)
