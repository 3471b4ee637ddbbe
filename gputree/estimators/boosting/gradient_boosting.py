"""Friedman's gradient boosting, for classes and for numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gputree.backends.records import Array
from gputree.estimators.base import PUBLIC_MODULE
from gputree.estimators.boosting import links
from gputree.estimators.boosting.friedman import BaseGradientBoosting
from gputree.estimators.boosting.methods import BoosterForClasses, BoosterForNumbers


class GradientBoostingClassifier(BoosterForClasses, BaseGradientBoosting):
    """Friedman's gradient boosting of exact trees, for classes.

    Each round fits a regression tree to the negative gradient of the loss, and then gives each leaf
    the value that lowers the loss. It takes scikit-learn's parameters, and also text, categories,
    dates and missing values.

    Parameters
    ----------
    loss : {"log_loss", "exponential"}, default="log_loss"
        "exponential" is AdaBoost's, and only for two classes.
    learning_rate : float, default=0.1
        What each tree's values are multiplied by.
    n_estimators : int, default=100
        The number of rounds, unless the fit stops early.
    subsample : float, default=1.0
        The share of the rows that each round draws, without replacement.
    criterion : {"deprecated", "friedman_mse", "squared_error"}, default="deprecated"
        It has no effect, as in scikit-learn.
    min_samples_split : int or float, default=2
        The rows that a node needs to be split, whatever they weigh. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The rows that each child needs, whatever they weigh. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The share of all weight that each child needs, up to 0.5.
    max_depth : int or None, default=3
        The most splits on a path from the root.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity that a split must bring, times its node's share of all weight.
    init : estimator, "zero" or None, default=None
        What the scores start from. By default, the best constant. An estimator needs `fit` and
        `predict_proba`. A model that starts from one can be pickled, but not saved or exported.
    random_state : int or RandomState, default=None
        Seeds the drawn rows and columns, and the held-out rows. One seed gives the same model on
        every device.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        The columns drawn at each node: a count, a share, or a function of their number. None means
        all. More are drawn if none of them can split the node.
    verbose : int or bool, default=0
        Whether to show a progress bar on standard error.
    max_leaf_nodes : int, default=None
        Split the best nodes first, up to this many leaves. By default there is no limit.
    warm_start : bool, default=False
        Whether `fit` keeps the rounds so far, and only adds more up to `n_estimators`.
    validation_fraction : float, default=0.1
        The share of the rows that early stopping holds out.
    n_iter_no_change : int, default=None
        Stop at a round whose held-out loss is no better than the worst of this many before it. By
        default, the fit does not stop early.
    tol : float, default=1e-4
        By how much the loss must be better.
    ccp_alpha : float, default=0.0
        Prune each tree by minimal cost-complexity, at this cost for each leaf.
    max_bins : int from 2 to 255, default=None
        Cut each column only at the edges of this many bins, which gives up exactness. By default
        every cut is tried.
    categorical_features : list of names or indices, or a mask, default=None
        The columns to split by subsets of their levels. By default, a frame's category and boolean
        columns. Text always is one.
    regularize_categories : bool, default=True
        Charge a category of more than 32 levels the gain that noise would reach with as many, so
        that a postcode or a ticket number wins only the splits that it deserves. False gives the
        textbook's best subset.
    device : {"auto", "cuda", "cuda:N", "cpu", "numba", "numpy"}, default="auto"
        Where to train. The result is the same everywhere, and predicts on any machine. "auto" goes
        by the size and the place of X, and "cpu" is Numba if that can be imported.
    n_jobs : int, default=None
        Threads of the Numba back end. By default, all the cores that the process may use. -1 means
        all, and -2 all but one.
    memory_limit : int or str, default=None
        A bound on the encoded table, the scores, the entries and the working memory together, on
        the device that trains; on Dask, for each worker. It is a number of bytes, or text such as
        "8GB". By default, three quarters of what is free. A table that does not fit is streamed in
        shards, with the same result.

    Attributes
    ----------
    n_estimators_ : int
        The number of rounds.
    estimators_ : ndarray of DecisionTreeRegressor, of shape (n_estimators_, n_trees_per_iteration_)
        Copies of the trees, without the learning rate. Changing them does not change the model.
    init_ : estimator or "zero"
        What the scores start from.
    train_score_ : ndarray of shape (n_estimators_,)
        The loss after each round, on the rows that it drew.
    validation_score_ : ndarray of shape (n_estimators_,)
        Only with `n_iter_no_change`: the same on the held-out rows.
    oob_scores_, oob_improvement_ : ndarray of shape (n_estimators_,)
        Only with `subsample`: the loss on the rows that each round did not draw, and its fall since
        the round before.
    oob_score_ : float
        Only with `subsample`: the last of `oob_scores_`.
    classes_ : ndarray of shape (n_classes,)
        The classes, in rising order.
    n_classes_ : int
        The number of classes.
    n_trees_per_iteration_ : int
        The trees of a round: one, or for more than two classes one for each.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of what the splits have gained.
    expected_value_ : float or ndarray of shape (n_classes,)
        The raw score that a row's `shap_values` start from.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, only if X was a frame whose names are all text.
    max_features_ : int
        The number of columns that `max_features` came to.
    device_ : str
        The back end that trained: "cuda", "numba" or "numpy". If Dask's workers differ, theirs are
        joined by "+".

    Examples
    --------
    >>> from gputree import GradientBoostingClassifier
    >>> X = [[value] for value in range(100)]
    >>> model = GradientBoostingClassifier().fit(X, ["low"] * 50 + ["high"] * 50)
    >>> model.predict([[0], [99]]).tolist()
    ['low', 'high']
    """

    __module__ = PUBLIC_MODULE
    _losses = "log_loss", "exponential"

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: str = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: int | np.random.RandomState | None = None,
        max_features: float | str | None = None,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
        max_bins: int | None = None,
        categorical_features: Any = None,
        regularize_categories: bool = True,
        device: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample = subsample
        self.criterion = criterion
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.min_impurity_decrease = min_impurity_decrease
        self.init = init
        self.random_state = random_state
        self.max_features = max_features
        self.verbose = verbose
        self.max_leaf_nodes = max_leaf_nodes
        self.warm_start = warm_start
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.ccp_alpha = ccp_alpha
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.regularize_categories = regularize_categories
        self.device = device
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """Yield the raw scores after each round.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host or a GPU.

        Yields
        ------
        array of shape (n_samples, n_trees_per_iteration_)
            As in scikit-learn, two classes' scores are a column here.
        """
        return self._staged(X, links.to_scores)


class GradientBoostingRegressor(BoosterForNumbers, BaseGradientBoosting):
    """Friedman's gradient boosting of exact trees, for numbers.

    Each round fits a regression tree to the negative gradient of the loss, and then gives each leaf
    the value that lowers the loss. It takes scikit-learn's parameters, and also text, categories,
    dates and missing values.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile"}, default="squared_error"
        What to lower. They predict the mean, the median, a mean that resists outliers, and the
        quantile `alpha`.
    learning_rate : float, default=0.1
        What each tree's values are multiplied by.
    n_estimators : int, default=100
        The number of rounds, unless the fit stops early.
    subsample : float, default=1.0
        The share of the rows that each round draws, without replacement.
    criterion : {"deprecated", "friedman_mse", "squared_error"}, default="deprecated"
        It has no effect, as in scikit-learn.
    min_samples_split : int or float, default=2
        The rows that a node needs to be split, whatever they weigh. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The rows that each child needs, whatever they weigh. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The share of all weight that each child needs, up to 0.5.
    max_depth : int or None, default=3
        The most splits on a path from the root.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity that a split must bring, times its node's share of all weight.
    init : estimator, "zero" or None, default=None
        What the scores start from. By default, the best constant. An estimator needs `fit` and
        `predict`. A model that starts from one can be pickled, but not saved or exported.
    random_state : int or RandomState, default=None
        Seeds the drawn rows and columns, and the held-out rows. One seed gives the same model on
        every device.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        The columns drawn at each node: a count, a share, or a function of their number. None means
        all. More are drawn if none of them can split the node.
    alpha : float, default=0.9
        The quantile to predict, or for "huber" the share of the residuals that count by their
        squares.
    verbose : int or bool, default=0
        Whether to show a progress bar on standard error.
    max_leaf_nodes : int, default=None
        Split the best nodes first, up to this many leaves. By default there is no limit.
    warm_start : bool, default=False
        Whether `fit` keeps the rounds so far, and only adds more up to `n_estimators`.
    validation_fraction : float, default=0.1
        The share of the rows that early stopping holds out.
    n_iter_no_change : int, default=None
        Stop at a round whose held-out loss is no better than the worst of this many before it. By
        default, the fit does not stop early.
    tol : float, default=1e-4
        By how much the loss must be better.
    ccp_alpha : float, default=0.0
        Prune each tree by minimal cost-complexity, at this cost for each leaf.
    max_bins : int from 2 to 255, default=None
        Cut each column only at the edges of this many bins, which gives up exactness. By default
        every cut is tried.
    categorical_features : list of names or indices, or a mask, default=None
        The columns to split by subsets of their levels. By default, a frame's category and boolean
        columns. Text always is one.
    regularize_categories : bool, default=True
        Charge a category of more than 32 levels the gain that noise would reach with as many, so
        that a postcode or a ticket number wins only the splits that it deserves. False gives the
        textbook's best subset.
    device : {"auto", "cuda", "cuda:N", "cpu", "numba", "numpy"}, default="auto"
        Where to train. The result is the same everywhere, and predicts on any machine. "auto" goes
        by the size and the place of X, and "cpu" is Numba if that can be imported.
    n_jobs : int, default=None
        Threads of the Numba back end. By default, all the cores that the process may use. -1 means
        all, and -2 all but one.
    memory_limit : int or str, default=None
        A bound on the encoded table, the scores, the entries and the working memory together, on
        the device that trains; on Dask, for each worker. It is a number of bytes, or text such as
        "8GB". By default, three quarters of what is free. A table that does not fit is streamed in
        shards, with the same result.

    Attributes
    ----------
    n_estimators_ : int
        The number of rounds.
    estimators_ : ndarray of DecisionTreeRegressor, of shape (n_estimators_, n_trees_per_iteration_)
        Copies of the trees, without the learning rate. Changing them does not change the model.
    init_ : estimator or "zero"
        What the scores start from.
    train_score_ : ndarray of shape (n_estimators_,)
        The loss after each round, on the rows that it drew.
    validation_score_ : ndarray of shape (n_estimators_,)
        Only with `n_iter_no_change`: the same on the held-out rows.
    oob_scores_, oob_improvement_ : ndarray of shape (n_estimators_,)
        Only with `subsample`: the loss on the rows that each round did not draw, and its fall since
        the round before.
    oob_score_ : float
        Only with `subsample`: the last of `oob_scores_`.
    n_trees_per_iteration_ : int
        The trees of a round, which is 1.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of what the splits have gained.
    expected_value_ : float
        The raw score that a row's `shap_values` start from.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, only if X was a frame whose names are all text.
    max_features_ : int
        The number of columns that `max_features` came to.
    device_ : str
        The back end that trained: "cuda", "numba" or "numpy". If Dask's workers differ, theirs are
        joined by "+".

    Examples
    --------
    >>> from gputree import GradientBoostingRegressor
    >>> X = [[value] for value in range(100)]
    >>> model = GradientBoostingRegressor().fit(X, [1.0] * 50 + [5.0] * 50)
    >>> model.predict([[0], [99]]).round(2).tolist()
    [1.0, 5.0]
    """

    __module__ = PUBLIC_MODULE
    _losses = "squared_error", "absolute_error", "huber", "quantile"

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: str = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: int | np.random.RandomState | None = None,
        max_features: float | str | None = None,
        alpha: float = 0.9,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
        max_bins: int | None = None,
        categorical_features: Any = None,
        regularize_categories: bool = True,
        device: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample = subsample
        self.criterion = criterion
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.min_impurity_decrease = min_impurity_decrease
        self.init = init
        self.random_state = random_state
        self.max_features = max_features
        self.alpha = alpha
        self.verbose = verbose
        self.max_leaf_nodes = max_leaf_nodes
        self.warm_start = warm_start
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.ccp_alpha = ccp_alpha
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.regularize_categories = regularize_categories
        self.device = device
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit
