"""CART for numbers."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from gputree.backends.records import SQUARED_ERROR, Array
from gputree.estimators.base import BaseTree
from gputree.grow.settings import Algorithm
from gputree.pruning.method import Method


class DecisionTreeRegressor(RegressorMixin, BaseTree):
    """An exact CART regressor, by squared error.

    It has scikit-learn's parameters, and the further ones that `DecisionTreeClassifier` describes.
    """

    _algorithms: ClassVar = {"squared_error": Algorithm(SQUARED_ERROR)}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        max_bins: int | None = None,
        categorical_features: Any = None,
        pruning: str | Method | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return the weighted mean target of each row's leaf."""
        return self._predicted(X, lambda means: means[:, 0])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R²."""
        return self._score(r2_score, X, y, sample_weight)
