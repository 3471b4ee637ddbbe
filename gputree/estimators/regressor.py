"""CART for numbers."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from gputree.backends.records import SQUARED_ERROR, Array, Targets
from gputree.estimators.base import BaseTree
from gputree.table.targets import read_numbers
from gputree.table.weights import weigh


class DecisionTreeRegressor(RegressorMixin, BaseTree):
    """An exact CART regressor, by squared error.

    It has scikit-learn's parameters, and `max_bins`, `device`, `n_jobs` and `memory_limit` as
    `DecisionTreeClassifier` describes them.
    """

    _criteria: ClassVar = {"squared_error": SQUARED_ERROR}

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
        device: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self._store(locals())

    def _read_targets(
        self, y: Any, sample_weight: Any, n_rows: int
    ) -> tuple[Targets, float, dict[str, Any]]:
        return *weigh(read_numbers(y, "y", n_rows), sample_weight), {}

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return the weighted mean target of each row's leaf."""
        return self._answers(X, lambda means: means[:, 0])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R²."""
        return self._score(r2_score, X, y, sample_weight)
