"""Random forests and extremely randomised trees."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gputree.estimators.answering import Classifying, Regressing
from gputree.estimators.classifier import DecisionTreeClassifier
from gputree.estimators.forest import BaseForest
from gputree.estimators.regressor import DecisionTreeRegressor


class RandomForestClassifier(Classifying, BaseForest):
    """Breiman's random forest of exact trees.

    It has scikit-learn's parameters and attributes, and `max_bins`, `categorical_features`,
    `device` and `memory_limit` as in `DecisionTreeClassifier`. One `random_state` gives the same
    forest on every device. `n_jobs=None` uses all cores.
    """

    _member, _splitter = DecisionTreeClassifier, "best"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        max_bins: int | None = None,
        categorical_features: Any = None,
        device: str = "auto",
        memory_limit: int | str | None = None,
    ) -> None:
        self._store(locals())


class RandomForestRegressor(Regressing, BaseForest):
    """As `RandomForestClassifier`, for numbers."""

    _member, _splitter = DecisionTreeRegressor, "best"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        max_bins: int | None = None,
        categorical_features: Any = None,
        device: str = "auto",
        memory_limit: int | str | None = None,
    ) -> None:
        self._store(locals())


class ExtraTreesClassifier(Classifying, BaseForest):
    """As `RandomForestClassifier`, but each numeric column offers one cut, drawn at random."""

    _member, _splitter = DecisionTreeClassifier, "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        max_bins: int | None = None,
        categorical_features: Any = None,
        device: str = "auto",
        memory_limit: int | str | None = None,
    ) -> None:
        self._store(locals())


class ExtraTreesRegressor(Regressing, BaseForest):
    """As `ExtraTreesClassifier`, for numbers."""

    _member, _splitter = DecisionTreeRegressor, "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        max_bins: int | None = None,
        categorical_features: Any = None,
        device: str = "auto",
        memory_limit: int | str | None = None,
    ) -> None:
        self._store(locals())
