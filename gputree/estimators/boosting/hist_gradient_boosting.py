"""Boosting by Newton steps, for classes and for numbers."""

from typing import Any

import numpy as np

from gputree.estimators.base import PUBLIC_MODULE
from gputree.estimators.boosting.methods import BoosterForClasses, BoosterForNumbers
from gputree.estimators.boosting.newton import BaseHistGradientBoosting


class HistGradientBoostingClassifier(BoosterForClasses, BaseHistGradientBoosting):
    """Boosting by Newton steps, on binned or exact columns, for classes.

    Each round grows a tree from the gradients and second derivatives of the loss, its best splits
    first. It takes scikit-learn's parameters, and also text, dates and categories of any size.

    Parameters
    ----------
    loss : {"log_loss"}, default="log_loss"
        What to lower.
    learning_rate : float, default=0.1
        What each tree's values are multiplied by.
    max_iter : int, default=100
        The number of rounds, unless the fit stops early.
    max_leaf_nodes : int or None, default=31
        Split the best nodes first, up to this many leaves.
    max_depth : int, default=None
        The most splits on a path from the root. By default there is no limit.
    min_samples_leaf : int, default=20
        The rows that each child needs, whatever they weigh.
    l2_regularization : float, default=0.0
        Added to each leaf's sum of hessians, which shrinks the values of small leaves.
    max_features : float, default=1.0
        The share of the columns that each node draws.
    max_bins : int from 2 to 255 or None, default=255
        Cut each column only at the edges of this many bins. With None, every cut is tried.
    categorical_features : names, indices, a mask, "from_dtype" or None, default="from_dtype"
        The columns to split by subsets of their levels, of which they may have any number. By
        default, a frame's category and boolean columns. Text always is one, and with None only
        text.
    monotonic_cst : array-like of shape (n_features,) or dict by name, default=None
        1 for a numeric column with which the probability of the second class must not fall, -1 for
        one with which it must not rise, and otherwise 0. Only for two classes.
    interaction_cst : {"pairwise", "no_interactions"} or list of lists of columns, default=None
        The groups of columns, by index or name, that may meet on a path from the root. Those that
        no group has form one more.
    warm_start : bool, default=False
        Whether `fit` keeps the rounds so far, and only adds more up to `max_iter`.
    early_stopping : "auto" or bool, default="auto"
        Whether to stop once the score no longer rises. "auto" does so with more than 10,000 rows,
        or if `fit` gets validation rows.
    scoring : str, callable or None, default="loss"
        What early stopping watches: the loss, one of scikit-learn's scorers, or with None the
        `score` method.
    validation_fraction : float, int or None, default=0.1
        The share or number of the rows that early stopping holds out. With None, it watches the
        training rows.
    n_iter_no_change : int, default=10
        Stop once none of this many rounds has beaten the one before them.
    tol : float, default=1e-7
        By how much the score must be better.
    verbose : int or bool, default=0
        Whether to show a progress bar on standard error.
    random_state : int or RandomState, default=None
        Seeds the drawn columns and the held-out rows. One seed gives the same model on every
        device.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class. "balanced" makes it inversely proportional to the
        class's number of rows.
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
    n_iter_ : int
        The number of rounds.
    do_early_stopping_ : bool
        What `early_stopping` came to.
    train_score_, validation_score_ : ndarray of shape (n_iter_ + 1,)
        The score at the start and after each round; of the loss, its negative. They are empty
        without early stopping, and the second also without validation rows.
    is_categorical_ : ndarray of shape (n_features,) or None
        Which columns are split by subsets, or None if none is.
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
    >>> from gputree import HistGradientBoostingClassifier
    >>> X = [[value] for value in range(100)]
    >>> model = HistGradientBoostingClassifier().fit(X, ["low"] * 50 + ["high"] * 50)
    >>> model.predict([[0], [99]]).tolist()
    ['low', 'high']
    """

    __module__ = PUBLIC_MODULE
    _losses = ("log_loss",)

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int | None = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        class_weight: Any = None,
        regularize_categories: bool = True,
        device: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_features = max_features
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.warm_start = warm_start
        self.early_stopping = early_stopping
        self.scoring = scoring
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.class_weight = class_weight
        self.regularize_categories = regularize_categories
        self.device = device
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit


class HistGradientBoostingRegressor(BoosterForNumbers, BaseHistGradientBoosting):
    """Boosting by Newton steps, on binned or exact columns, for numbers.

    Each round grows a tree from the gradients and second derivatives of the loss, its best splits
    first. It takes scikit-learn's parameters, and also text, dates and categories of any size.

    Parameters
    ----------
    loss : str, default="squared_error"
        "squared_error", "absolute_error" or "quantile"; "poisson" for counts, or "gamma" for
        positive amounts. The last two predict the mean, and add up its logarithm.
    quantile : float, default=None
        The quantile to predict, if `loss` is "quantile".
    learning_rate : float, default=0.1
        What each tree's values are multiplied by.
    max_iter : int, default=100
        The number of rounds, unless the fit stops early.
    max_leaf_nodes : int or None, default=31
        Split the best nodes first, up to this many leaves.
    max_depth : int, default=None
        The most splits on a path from the root. By default there is no limit.
    min_samples_leaf : int, default=20
        The rows that each child needs, whatever they weigh.
    l2_regularization : float, default=0.0
        Added to each leaf's sum of hessians, which shrinks the values of small leaves.
    max_features : float, default=1.0
        The share of the columns that each node draws.
    max_bins : int from 2 to 255 or None, default=255
        Cut each column only at the edges of this many bins. With None, every cut is tried.
    categorical_features : names, indices, a mask, "from_dtype" or None, default="from_dtype"
        The columns to split by subsets of their levels, of which they may have any number. By
        default, a frame's category and boolean columns. Text always is one, and with None only
        text.
    monotonic_cst : array-like of shape (n_features,) or dict by name, default=None
        1 for a numeric column with which the prediction must not fall, -1 for one with which it
        must not rise, and otherwise 0.
    interaction_cst : {"pairwise", "no_interactions"} or list of lists of columns, default=None
        The groups of columns, by index or name, that may meet on a path from the root. Those that
        no group has form one more.
    warm_start : bool, default=False
        Whether `fit` keeps the rounds so far, and only adds more up to `max_iter`.
    early_stopping : "auto" or bool, default="auto"
        Whether to stop once the score no longer rises. "auto" does so with more than 10,000 rows,
        or if `fit` gets validation rows.
    scoring : str, callable or None, default="loss"
        What early stopping watches: the loss, one of scikit-learn's scorers, or with None the
        `score` method.
    validation_fraction : float, int or None, default=0.1
        The share or number of the rows that early stopping holds out. With None, it watches the
        training rows.
    n_iter_no_change : int, default=10
        Stop once none of this many rounds has beaten the one before them.
    tol : float, default=1e-7
        By how much the score must be better.
    verbose : int or bool, default=0
        Whether to show a progress bar on standard error.
    random_state : int or RandomState, default=None
        Seeds the drawn columns and the held-out rows. One seed gives the same model on every
        device.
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
    n_iter_ : int
        The number of rounds.
    do_early_stopping_ : bool
        What `early_stopping` came to.
    train_score_, validation_score_ : ndarray of shape (n_iter_ + 1,)
        The score at the start and after each round; of the loss, its negative. They are empty
        without early stopping, and the second also without validation rows.
    is_categorical_ : ndarray of shape (n_features,) or None
        Which columns are split by subsets, or None if none is.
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
    >>> from gputree import HistGradientBoostingRegressor
    >>> X = [[value] for value in range(100)]
    >>> model = HistGradientBoostingRegressor().fit(X, [1.0] * 50 + [5.0] * 50)
    >>> model.predict([[0], [99]]).round(2).tolist()
    [1.0, 5.0]
    """

    __module__ = PUBLIC_MODULE
    _losses = "squared_error", "absolute_error", "quantile", "poisson", "gamma"

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int | None = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        regularize_categories: bool = True,
        device: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_features = max_features
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.warm_start = warm_start
        self.early_stopping = early_stopping
        self.scoring = scoring
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.regularize_categories = regularize_categories
        self.device = device
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit
