"""A model's scores on held-out rows, beside those of a constant guess."""

from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.metrics import roc_auc_score

from gputree.cli.training_rows import Rows

#: Probabilities are made for this many cells at a time.
BATCH_CELLS = 2**22
_LEAST = np.finfo(np.float64).eps  # scikit-learn's floor in the log-loss.


def _places(classes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A class that the model lacks gets the place after the last."""
    known = {label: place for place, label in enumerate(classes.tolist())}
    coded = pa.array(y).dictionary_encode()
    places = [known.get(label, len(known)) for label in coded.dictionary.to_pylist()]
    return np.array(places)[coded.indices.to_numpy()]


def _of_classes(model: Any, trained_on: np.ndarray, held: Rows) -> list[tuple[str, str, str]]:
    n_classes, truth = len(model.classes_), _places(model.classes_, held.y)
    prior = np.bincount(_places(model.classes_, trained_on), minlength=n_classes + 1)
    parts, size = [], len(truth) if held.lazy else BATCH_CELLS // n_classes
    for start in range(0, len(truth), size):
        X = held.table if held.lazy else held.X.slice(start, size)
        shares = np.pad(np.asarray(model.predict_proba(X)), ((0, 0), (0, 1)))
        of_truth = shares[np.arange(len(shares)), truth[start : start + size]]
        parts.append((shares.argmax(axis=1), of_truth, shares[:, 1].copy()))
    chosen, of_truth, of_second = map(np.concatenate, zip(*parts, strict=True))
    losses = (-np.log(np.maximum(p, _LEAST)).mean() for p in (of_truth, prior[truth] / prior.sum()))
    loss, constant_loss = (f"{abs(loss):.4f}" for loss in losses)
    scores = [
        ("Accuracy", f"{np.mean(chosen == truth):.1%}", f"{np.mean(truth == prior.argmax()):.1%}"),
        ("Log-loss", loss, constant_loss),
    ]
    if n_classes == 2 and 0 < np.mean(truth == 1) < 1:
        scores.append(("AUC", f"{roc_auc_score(truth == 1, of_second):.4f}", "0.5000"))
    return scores


def _of_numbers(model: Any, trained_on: np.ndarray, held: Rows) -> list[tuple[str, str, str]]:
    y = held.y.astype(np.float64)
    errors = np.asarray(model.predict(held.table)) - y, trained_on.mean(dtype=np.float64) - y
    squares = [np.mean(error**2) for error in errors]
    scores = [
        ("RMSE", f"{squares[0] ** 0.5:.5g}", f"{squares[1] ** 0.5:.5g}"),
        ("MAE", f"{abs(errors[0]).mean():.5g}", f"{abs(errors[1]).mean():.5g}"),
    ]
    if variance := y.var():
        scores.append(
            ("R²", f"{1 - squares[0] / variance:.4f}", f"{1 - squares[1] / variance:.4f}")
        )
    return scores


def scores(model: Any, trained_on: np.ndarray, held: Rows) -> list[tuple[str, str, str]]:
    """Return each score's name, the model's and the constant's, which knows `trained_on` alone."""
    return (_of_classes if hasattr(model, "classes_") else _of_numbers)(model, trained_on, held)
