"""How a tree's or a forest's values become classes, probabilities or numbers."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import metadata_routing

from gputree.backends.arrays import namespace, to_host
from gputree.backends.records import ABSOLUTE_ERROR, ENTROPY, GINI, POISSON, SQUARED_ERROR, Array
from gputree.estimators.model import Model
from gputree.grow.settings import Algorithm
from gputree.table.source import is_dask

_UNUSED = {"check_input": metadata_routing.UNUSED}


class Classifying(ClassifierMixin, Model):
    __metadata_request__predict: ClassVar = _UNUSED
    __metadata_request__predict_proba: ClassVar = _UNUSED

    _algorithms: ClassVar = {
        "gini": Algorithm(GINI),
        "entropy": Algorithm(ENTROPY),
        "log_loss": Algorithm(ENTROPY),
    }

    def _labels(self, shares: Array) -> Array:
        places, classes = namespace(shares).argmax(shares, axis=2), self._answers.classes or []
        if len(classes) == 1 and classes[0].dtype.kind in "biuf":  # A card holds no text.
            return namespace(places).asarray(classes[0])[places[:, 0]]
        labels = [own[found] for own, found in zip(classes, to_host(places).T, strict=True)]
        if len({own.dtype.kind for own in classes}) > 1:
            labels = [own.astype(object) for own in labels]
        return labels[0] if len(labels) == 1 else np.stack(labels, axis=1)

    def _by_output(self, shares: Array) -> Any:
        if is_dask(shares):
            return shares
        counts = self._answers.output_classes
        return [shares[:, k, :count] for k, count in enumerate(counts)] if counts else shares[:, 0]

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return each row's class. Of classes that are equally likely, the first wins."""
        return self._answered("predict", X, self._labels)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Return the classes' shares as (n_rows, n_classes_); for several outputs, a list."""
        return self._by_output(self._answered("predict_proba", X, lambda shares: shares))

    def predict_log_proba(self, X: Any) -> Any:
        """Return the natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return self._by_output(
                self._answered("predict_log_proba", X, lambda shares: namespace(shares).log(shares))
            )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy."""
        return self._score(accuracy_score, X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags


class Regressing(RegressorMixin, Model):
    __metadata_request__predict: ClassVar = _UNUSED

    _algorithms: ClassVar = {
        "squared_error": Algorithm(SQUARED_ERROR),
        "friedman_mse": Algorithm(SQUARED_ERROR),  # It orders cuts as squared error does.
        "absolute_error": Algorithm(ABSOLUTE_ERROR),
        "poisson": Algorithm(POISSON),
    }

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return the weighted mean of each row's leaf, or by absolute error its median."""
        return self._answered(
            "predict", X, lambda means: means[:, :, 0] if self.n_outputs_ > 1 else means[:, 0, 0]
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R²."""
        return self._score(r2_score, X, y, sample_weight)
