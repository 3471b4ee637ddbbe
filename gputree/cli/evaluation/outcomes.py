"""What a model predicted for each row, beside the truth. Every score and chart reads this."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator

from gputree.cli.labelled_rows import LabelledRows

#: This many probabilities are in memory at a time, however many classes there are.
_BATCH_VALUES = 2**22


class ClassOutcomes(NamedTuple):
    """A classifier's outcomes. An array has an element for each row, unless it says otherwise."""

    classes: list[str]  #: the model's, and after them those that only the rows have
    n_model_classes: int
    actual: np.ndarray  #: indices into `classes`
    predicted: np.ndarray
    weights: np.ndarray | None
    probability_of_actual: np.ndarray
    probability_of_predicted: np.ndarray
    squared_errors: np.ndarray  #: of the probabilities. Their mean is the Brier score.
    probabilities: np.ndarray | None  #: [n_rows, n_model_classes], if they were to be kept

    def weight_by_class(self, indices: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
        """Return [len(classes)]: the weight of the rows that `indices` give to each class."""
        rows = slice(None) if where is None else where
        weights = None if self.weights is None else self.weights[rows]
        return np.bincount(indices[rows], weights, len(self.classes))


class NumberOutcomes(NamedTuple):
    """A regressor's outcomes. Each array has a float64 for each row."""

    actual: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray | None

    @property
    def squared_errors(self) -> np.ndarray:
        return (self.actual - self.predicted) ** 2


Outcomes = ClassOutcomes | NumberOutcomes


def predict_outcomes(
    model: BaseEstimator, rows: LabelledRows, max_kept_classes: int = 2
) -> Outcomes:
    """Predict `rows`. All probabilities are kept only of a model of up to `max_kept_classes`."""
    if hasattr(model, "classes_"):
        return _predict_classes(model, rows, keep=len(model.classes_) <= max_kept_classes)
    predicted = np.asarray(model.predict(rows.estimator_input()), np.float64)
    return NumberOutcomes(rows.y.astype(np.float64), predicted, rows.weights)


def class_keys(classes: np.ndarray) -> list:
    """Return a model's classes as a file's target holds them: numbers, or else their text."""
    return classes.tolist() if classes.dtype.kind in "biuf" else list(map(str, classes))


def number_classes(y: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return each row's index among `classes` followed by y's others, and the names of all."""
    index_of = {label: index for index, label in enumerate(class_keys(classes))}
    encoded = pa.array(y).dictionary_encode()
    labels = encoded.dictionary.to_pylist()
    for label in sorted(set(labels) - set(index_of)):
        index_of[label] = len(index_of)
    indices = np.array([index_of[label] for label in labels], np.int32)
    return indices[encoded.indices.to_numpy()], list(map(str, index_of))


def _predict_classes(model: BaseEstimator, rows: LabelledRows, keep: bool) -> ClassOutcomes:
    n_classes = len(model.classes_)
    actual, names = number_classes(rows.y, model.classes_)
    outcomes = ClassOutcomes(
        classes=names,
        n_model_classes=n_classes,
        actual=actual,
        predicted=np.empty(rows.n_rows, np.int32),
        weights=rows.weights,
        probability_of_actual=np.empty(rows.n_rows),
        probability_of_predicted=np.empty(rows.n_rows),
        squared_errors=np.empty(rows.n_rows),
        probabilities=np.empty((rows.n_rows, n_classes)) if keep else None,
    )
    # For two classes scikit-learn counts one term, which is half of the sum.
    brier_scale = 0.5 if n_classes == 2 else 1.0
    for batch, probabilities in _probabilities_in_batches(model, rows):
        padded = np.pad(probabilities, ((0, 0), (0, 1)))  # A class that the model lacks gets 0.
        of_actual = padded[np.arange(len(padded)), np.minimum(actual[batch], n_classes)]
        sum_of_squares = (probabilities**2).sum(axis=1)
        outcomes.predicted[batch] = probabilities.argmax(axis=1)
        outcomes.probability_of_actual[batch] = of_actual
        outcomes.probability_of_predicted[batch] = probabilities.max(axis=1)
        outcomes.squared_errors[batch] = brier_scale * (sum_of_squares + 1 - 2 * of_actual)
        if outcomes.probabilities is not None:
            outcomes.probabilities[batch] = probabilities
    return outcomes


def _probabilities_in_batches(
    model: BaseEstimator, rows: LabelledRows
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield runs of rows, each with its probabilities of [n, n_classes]."""
    if rows.on_cluster:  # Each batch would read the folder again.
        yield slice(None), np.asarray(model.predict_proba(rows.estimator_input()))
        return
    batch_rows = _BATCH_VALUES // len(model.classes_)
    for start in range(0, rows.n_rows, batch_rows):
        X = rows.X.slice(start, batch_rows)
        yield slice(start, start + batch_rows), model.predict_proba(X)
