"""Single extremely randomised trees: CART with other defaults."""

from typing import Any

import numpy as np

from gputree.estimators.base import PUBLIC_MODULE
from gputree.estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.pruning.method import Method


class ExtraTreeClassifier(DecisionTreeClassifier):
    """An extremely randomised tree for classes, as a member for ensembles such as bagging.

    Each node draws some columns and one cut in each, and takes the best of those.

    Parameters
    ----------
    splitter : {"best", "random"}, default="random"
        Try every cut of each column, or in each numeric column one cut drawn at random.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        The columns drawn at each node: a count, a share, or a function of their number. None means
        all. More are drawn if none of them can split the node.
    criterion, random_state, class_weight, monotonic_cst, max_bins, categorical_features
        As for `DecisionTreeClassifier`, which also lists the attributes.
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, max_leaf_nodes
        Limits on growth, as there.
    min_impurity_decrease, regularize_categories, ccp_alpha, pruning
        What a split must be worth, as there.
    device, n_jobs, memory_limit, verbose
        How to train, as there.

    Examples
    --------
    >>> from gputree import ExtraTreeClassifier
    >>> tree = ExtraTreeClassifier(random_state=0).fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
    >>> tree.predict([[0], [10]]).tolist()
    ['a', 'b']
    """

    __module__ = PUBLIC_MODULE

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        random_state: int | np.random.RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        max_bins: int | None = None,
        categorical_features: Any = None,
        regularize_categories: bool = True,
        pruning: str | Method | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            criterion=criterion,
            splitter=splitter,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            min_weight_fraction_leaf=min_weight_fraction_leaf,
            max_features=max_features,
            random_state=random_state,
            max_leaf_nodes=max_leaf_nodes,
            min_impurity_decrease=min_impurity_decrease,
            class_weight=class_weight,
            ccp_alpha=ccp_alpha,
            monotonic_cst=monotonic_cst,
            max_bins=max_bins,
            categorical_features=categorical_features,
            regularize_categories=regularize_categories,
            pruning=pruning,
            device=device,
            n_jobs=n_jobs,
            memory_limit=memory_limit,
            verbose=verbose,
        )


class ExtraTreeRegressor(DecisionTreeRegressor):
    """An extremely randomised tree for numbers, as a member for ensembles such as bagging.

    Each node draws one cut in each column, and takes the best of those.

    Parameters
    ----------
    splitter : {"best", "random"}, default="random"
        Try every cut of each column, or in each numeric column one cut drawn at random.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        The columns drawn at each node: a count, a share, or a function of their number. None means
        all. More are drawn if none of them can split the node.
    criterion, random_state, monotonic_cst, max_bins, categorical_features
        As for `DecisionTreeRegressor`, which also lists the attributes.
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, max_leaf_nodes
        Limits on growth, as there.
    min_impurity_decrease, regularize_categories, ccp_alpha, pruning
        What a split must be worth, as there.
    device, n_jobs, memory_limit, verbose
        How to train, as there.

    Examples
    --------
    >>> from gputree import ExtraTreeRegressor
    >>> tree = ExtraTreeRegressor(random_state=0).fit([[1], [2], [8], [9]], [1.0, 2.0, 7.0, 9.0])
    >>> tree.predict([[0], [10]]).tolist()
    [1.0, 9.0]
    """

    __module__ = PUBLIC_MODULE

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        random_state: int | np.random.RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        max_bins: int | None = None,
        categorical_features: Any = None,
        regularize_categories: bool = True,
        pruning: str | Method | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            criterion=criterion,
            splitter=splitter,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            min_weight_fraction_leaf=min_weight_fraction_leaf,
            max_features=max_features,
            random_state=random_state,
            max_leaf_nodes=max_leaf_nodes,
            min_impurity_decrease=min_impurity_decrease,
            ccp_alpha=ccp_alpha,
            monotonic_cst=monotonic_cst,
            max_bins=max_bins,
            categorical_features=categorical_features,
            regularize_categories=regularize_categories,
            pruning=pruning,
            device=device,
            n_jobs=n_jobs,
            memory_limit=memory_limit,
            verbose=verbose,
        )
