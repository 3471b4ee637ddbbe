"""What the two forests for classes share."""

from typing import Any, ClassVar

from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, metadata_routing

from gputree.backends.records import Array
from gputree.estimators import prediction
from gputree.estimators.ensemble.base import BaseForest
from gputree.estimators.missing_methods import FOR_QUANTILES, MissingMethod
from gputree.estimators.tree.cart import CLASSIFICATION_CRITERIA, DecisionTreeClassifier


class BaseForestClassifier(ClassifierMixin, BaseForest):
    """A forest that predicts classes."""

    __metadata_request__predict_proba: ClassVar = {"check_input": metadata_routing.UNUSED}

    _member_class = DecisionTreeClassifier
    _criteria = CLASSIFICATION_CRITERIA

    predict_quantiles = MissingMethod(FOR_QUANTILES)

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return the class of highest `predict_proba`. Of equal ones, the first wins.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        check_input : bool, default=True
            Accepted as by the single trees. Input is always checked.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_outputs)
            Where X is, but on the host if a GPU cannot hold the classes. For Dask it is lazy.
        """
        return self._predict("predict", X, prediction.to_classes)

    def predict_proba(self, X: Any, check_input: bool = True) -> Array | list[Array]:
        """Return the mean of the members' class shares.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        check_input : bool, default=True
            Accepted as by the single trees. Input is always checked.

        Returns
        -------
        array of shape (n_samples, n_classes), or for several outputs a list of them
            In the order of `classes_`, where X is. For Dask it is lazy.
        """
        shares = self._predict("predict_proba", X, prediction.to_shares)
        return prediction.split_by_output(self._fit_result, shares)

    def predict_log_proba(self, X: Any) -> Array | list[Array]:
        """Return the natural logarithm of `predict_proba`.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.

        Returns
        -------
        array of shape (n_samples, n_classes), or for several outputs a list of them
            Minus infinity for a class that all of a row's leaves lack.
        """
        logarithms = self._predict("predict_log_proba", X, prediction.to_log_shares)
        return prediction.split_by_output(self._fit_result, logarithms)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The true classes.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        float
            The share of the rows that are right, in all their outputs.
        """
        return prediction.accuracy(y, self.predict(X), sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
