"""CART for numbers."""

from typing import Any

import numpy as np

from gputree.estimators.answering import Regressing
from gputree.estimators.base import BaseTree
from gputree.pruning.method import Method


class DecisionTreeRegressor(Regressing, BaseTree):
    """An exact CART regressor, by squared error, absolute error or Poisson deviance.

    It has scikit-learn's parameters, and the further ones that `DecisionTreeClassifier` describes.
    """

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
        monotonic_cst: Any = None,
        max_bins: int | None = None,
        categorical_features: Any = None,
        pruning: str | Method | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
