"""Random boosters on random tables, with ties, gaps, categories and weights."""

from typing import NamedTuple

import numpy as np
from sklearn.base import clone

import gputree

#: One for each class and loss.
KINDS = [
    ("HistGradientBoostingClassifier", "log_loss", 2),
    ("GradientBoostingRegressor", "huber", 0),
    ("HistGradientBoostingClassifier", "log_loss", 3),
    ("GradientBoostingClassifier", "log_loss", 3),
    ("HistGradientBoostingRegressor", "squared_error", 0),
    ("HistGradientBoostingRegressor", "poisson", 0),
    ("HistGradientBoostingRegressor", "gamma", 0),
    ("HistGradientBoostingRegressor", "quantile", 0),
    ("HistGradientBoostingRegressor", "absolute_error", 0),
    ("GradientBoostingClassifier", "log_loss", 2),
    ("GradientBoostingClassifier", "exponential", 2),
    ("GradientBoostingRegressor", "squared_error", 0),
    ("GradientBoostingRegressor", "quantile", 0),
]


class Case(NamedTuple):
    model: object
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None

    def fit(self, **parameters):
        return clone(self.model).set_params(**parameters).fit(self.X, self.y, self.weights)


def fingerprint(model):
    """Return all that a booster has learned and recorded, in a form that `==` compares."""
    fitted = model._fit_result
    curves = [np.asarray(field).tobytes() for field in fitted.boosting]
    return [*curves, *(tree.tobytes() for tree in fitted.trees)]


def targets_for(loss, n_classes, signal, random):
    if n_classes:
        return np.digitize(signal, np.quantile(signal, np.arange(1, n_classes) / n_classes))
    if loss == "poisson":
        return random.poisson(np.exp(signal / 3)).astype(float)
    return np.exp(signal / 3) if loss == "gamma" else signal


def case(seed, n_rows=700, n_rounds=3):
    """The first few seeds take each of `KINDS` in turn."""
    random = np.random.default_rng(seed)
    name, loss, n_classes = KINDS[seed % len(KINDS)]

    def one_of(*choices):
        return choices[random.integers(len(choices))]

    X = random.normal(size=(n_rows, 6))
    X[:, 1] = np.round(X[:, 1] * 3)
    X[:, 4] = random.integers(7, size=n_rows)
    X[:, 5] = random.integers(one_of(40, 300), size=n_rows)
    signal = (
        X[:, 0] * X[:, 1] / 3 + X[:, 2] + X[:, 4] % 2 + X[:, 5] % 3 + random.normal(size=n_rows)
    )
    X[random.random(X.shape) < one_of(0, 0.1)] = np.nan
    weights = one_of(None, random.integers(4, size=n_rows), random.lognormal(size=n_rows))

    parameters = {
        "loss": loss,
        "learning_rate": 0.5,
        "random_state": seed,
        "max_features": one_of(1.0, 1.0, 0.5, 0.1),
        "max_bins": one_of(None, None, 255, 16),
        "max_leaf_nodes": one_of(None, 5, 12),
        "max_depth": one_of(3, 5),
        "min_samples_leaf": one_of(1, 10),
        "categorical_features": one_of(None, [4, 5]),
    }
    if name.startswith("Hist"):
        parameters |= {
            "max_iter": n_rounds,
            "early_stopping": one_of(True, False),
            "l2_regularization": one_of(0, 3.0),
            "interaction_cst": one_of(None, None, "pairwise", [[0, 1, 4], [1, 2]]),
            "monotonic_cst": one_of(None, [0, -1, 1, 0, 0, 0]) if n_classes < 3 else None,
        }
        if loss == "quantile":
            parameters["quantile"] = 0.3
    else:
        parameters |= {
            "n_estimators": n_rounds,
            "n_iter_no_change": one_of(None, 5),
            "subsample": one_of(1.0, 0.6),
            "ccp_alpha": one_of(0, 1e-3),
            "min_impurity_decrease": one_of(0, 1e-4),
        }
    y = targets_for(loss, n_classes, signal, random)
    return Case(getattr(gputree, name)(**parameters), X, y, weights)
