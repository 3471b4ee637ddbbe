"""Random forests, for classes and for numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gputree.estimators.base import PUBLIC_MODULE
from gputree.estimators.ensemble.classifier import BaseForestClassifier
from gputree.estimators.ensemble.regressor import BaseForestRegressor


class RandomForestClassifier(BaseForestClassifier):
    """Breiman's random forest of exact trees, for classes.

    Each tree draws its rows, and at each node the columns whose best cuts compete. It takes
    scikit-learn's parameters, and also text, categories, dates and missing values. Unlike
    scikit-learn's, it uses all cores by default.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits reduce. "entropy" and "log_loss" are the same.
    max_depth : int, default=None
        The most splits on a path from the root. By default there is no limit.
    min_samples_split : int or float, default=2
        The rows that a node needs to be split, whatever they weigh. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The rows that each child needs, whatever they weigh. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The share of all weight that each child needs, up to 0.5.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        The columns drawn at each node: a count, a share, or a function of their number. None means
        all. More are drawn if none of them can split the node.
    max_leaf_nodes : int, default=None
        Split the best nodes first, up to this many leaves. By default there is no limit.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity that a split must bring, times its node's share of all weight.
    bootstrap : bool, default=True
        Whether each tree draws its rows with replacement, with chances in proportion to their
        weights. If not, every tree gets all rows.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that did not draw it: by accuracy, or by a function
        of `(y, predicted)`. It needs `bootstrap`.
    n_jobs : int, default=None
        Threads of the Numba back end. By default, all the cores that the process may use. -1 means
        all, and -2 all but one.
    random_state : int or RandomState, default=None
        Seeds the members' rows, columns and cuts. One seed gives the same forest on every device.
        Without one, each fit differs.
    verbose : int or bool, default=0
        Whether to show a progress bar on standard error.
    warm_start : bool, default=False
        Whether `fit` keeps the trees so far, and only adds more up to `n_estimators`.
    class_weight : dict, list of dicts, "balanced" or "balanced_subsample", default=None
        A factor for the weight of each class. "balanced" makes it inversely proportional to the
        class's number of rows, and "balanced_subsample" does so within each tree's own draw. With
        several outputs, pass one of those or a dict for each.
    ccp_alpha : float, default=0.0
        Prune each tree by minimal cost-complexity, at this cost for each leaf.
    max_samples : int or float, default=None
        The draws for each tree: a count, or a share of the rows' total weight. By default, the
        number of rows. It needs `bootstrap`.
    monotonic_cst : array-like of shape (n_features,) or dict by name, default=None
        1 for a numeric column with which the probability of the second class must not fall, -1 for
        one with which it must not rise, and otherwise 0. Only for one output of two classes.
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
    oob_importances : bool, default=False
        Whether to measure how far the out-of-bag score falls when each column is shuffled. Unlike
        `feature_importances_`, that does not favour columns of many values. It needs `bootstrap`.
    device : {"auto", "cuda", "cuda:N", "cpu", "numba", "numpy"}, default="auto"
        Where to train. The result is the same everywhere, and predicts on any machine. "auto" goes
        by the size and the place of X, and "cpu" is Numba if that can be imported.
    memory_limit : int or str, default=None
        A bound on the encoded table, the entries and the working memory together, on the device
        that trains; on Dask, for each worker. It is a number of bytes, or text such as "8GB" or
        "8GiB". By default, three quarters of what is free. X, y and the fitted model come on top. A
        table that does not fit is streamed in shards, with the same result.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or for several outputs a list of them
        The classes, in rising order.
    n_classes_ : int, or for several outputs ndarray of shape (n_outputs,)
        The number of classes.
    estimators_ : list of DecisionTreeClassifier
        The members. Drop some, or put pruned copies in their place, and predictions follow.
    estimator_ : DecisionTreeClassifier
        An unfitted tree with the members' parameters.
    estimators_samples_ : list of ndarray
        The rows that each member drew, with repeats. A model file does not keep them.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the fall in impurity.
    oob_score_ : float
        Only with `oob_score`: the score of the rows that some tree did not draw.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes[, n_outputs])
        Only with `oob_score`: each row's class shares by the trees that did not draw it.
    oob_importances_ : ndarray of shape (n_features,)
        Only with `oob_importances`: the fall in out-of-bag score when each column is shuffled.
    expected_value_ : ndarray of shape (n_classes,), or for several outputs a list of them
        What a row's `shap_values` start from.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, only if X was a frame whose names are all text.
    n_outputs_ : int
        The number of outputs in `fit`.
    max_features_ : int
        The number of columns that `max_features` came to.
    device_ : str
        The back end that trained: "cuda", "numba" or "numpy". If Dask's workers differ, theirs are
        joined by "+".

    Examples
    --------
    >>> from gputree import RandomForestClassifier
    >>> X = [[value] for value in range(20)]
    >>> forest = RandomForestClassifier(10, random_state=0).fit(X, ["low"] * 10 + ["high"] * 10)
    >>> forest.predict([[0], [19]]).tolist()
    ['low', 'high']
    """

    __module__ = PUBLIC_MODULE
    _splitter = "best"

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
        regularize_categories: bool = True,
        oob_importances: bool = False,
        device: str = "auto",
        memory_limit: int | str | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.regularize_categories = regularize_categories
        self.oob_importances = oob_importances
        self.device = device
        self.memory_limit = memory_limit


class RandomForestRegressor(BaseForestRegressor):
    """Breiman's random forest of exact trees, for numbers.

    Each tree draws its rows, and at each node the columns whose best cuts compete. It takes
    scikit-learn's parameters, and also text, categories, dates and missing values. Unlike
    scikit-learn's, it uses all cores by default.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "friedman_mse", "absolute_error", "poisson"}, \
            default="squared_error"
        The loss that splits reduce. "friedman_mse" is squared error. With "absolute_error" a leaf
        predicts its median, and "poisson" needs y that is not negative.
    max_depth : int, default=None
        The most splits on a path from the root. By default there is no limit.
    min_samples_split : int or float, default=2
        The rows that a node needs to be split, whatever they weigh. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The rows that each child needs, whatever they weigh. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The share of all weight that each child needs, up to 0.5.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        The columns drawn at each node: a count, a share, or a function of their number. None means
        all. More are drawn if none of them can split the node.
    max_leaf_nodes : int, default=None
        Split the best nodes first, up to this many leaves. By default there is no limit.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity that a split must bring, times its node's share of all weight.
    bootstrap : bool, default=True
        Whether each tree draws its rows with replacement, with chances in proportion to their
        weights. If not, every tree gets all rows.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that did not draw it: by R², or by a function of `(y,
        predicted)`. It needs `bootstrap`.
    n_jobs : int, default=None
        Threads of the Numba back end. By default, all the cores that the process may use. -1 means
        all, and -2 all but one.
    random_state : int or RandomState, default=None
        Seeds the members' rows, columns and cuts. One seed gives the same forest on every device.
        Without one, each fit differs.
    verbose : int or bool, default=0
        Whether to show a progress bar on standard error.
    warm_start : bool, default=False
        Whether `fit` keeps the trees so far, and only adds more up to `n_estimators`.
    ccp_alpha : float, default=0.0
        Prune each tree by minimal cost-complexity, at this cost for each leaf.
    max_samples : int or float, default=None
        The draws for each tree: a count, or a share of the rows' total weight. By default, the
        number of rows. It needs `bootstrap`.
    monotonic_cst : array-like of shape (n_features,) or dict by name, default=None
        1 for a numeric column with which the prediction must not fall, -1 for one with which it
        must not rise, and otherwise 0. Only for one output.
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
    oob_importances : bool, default=False
        Whether to measure how far the out-of-bag score falls when each column is shuffled. Unlike
        `feature_importances_`, that does not favour columns of many values. It needs `bootstrap`.
    keep_targets : bool, default=False
        Whether to keep y, and the training rows of each leaf, for `predict_quantiles`. That takes
        up to 8 bytes for each row and tree, also in a model file.
    device : {"auto", "cuda", "cuda:N", "cpu", "numba", "numpy"}, default="auto"
        Where to train. The result is the same everywhere, and predicts on any machine. "auto" goes
        by the size and the place of X, and "cpu" is Numba if that can be imported.
    memory_limit : int or str, default=None
        A bound on the encoded table, the entries and the working memory together, on the device
        that trains; on Dask, for each worker. It is a number of bytes, or text such as "8GB" or
        "8GiB". By default, three quarters of what is free. X, y and the fitted model come on top. A
        table that does not fit is streamed in shards, with the same result.

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
        The members. Drop some, or put pruned copies in their place, and predictions follow.
    estimator_ : DecisionTreeRegressor
        An unfitted tree with the members' parameters.
    estimators_samples_ : list of ndarray
        The rows that each member drew, with repeats. A model file does not keep them.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the fall in impurity.
    oob_score_ : float
        Only with `oob_score`: the score of the rows that some tree did not draw.
    oob_prediction_ : ndarray of shape (n_samples[, n_outputs])
        Only with `oob_score`: each row's prediction by the trees that did not draw it.
    oob_importances_ : ndarray of shape (n_features,)
        Only with `oob_importances`: the fall in out-of-bag score when each column is shuffled.
    expected_value_ : float, or for several outputs ndarray of shape (n_outputs,)
        What a row's `shap_values` start from.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, only if X was a frame whose names are all text.
    n_outputs_ : int
        The number of outputs in `fit`.
    max_features_ : int
        The number of columns that `max_features` came to.
    device_ : str
        The back end that trained: "cuda", "numba" or "numpy". If Dask's workers differ, theirs are
        joined by "+".

    Examples
    --------
    >>> from gputree import RandomForestRegressor
    >>> X = [[value] for value in range(20)]
    >>> forest = RandomForestRegressor(10, random_state=0).fit(X, [1.0] * 10 + [5.0] * 10)
    >>> forest.predict([[0], [19]]).tolist()
    [1.0, 5.0]
    """

    __module__ = PUBLIC_MODULE
    _splitter = "best"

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
        regularize_categories: bool = True,
        oob_importances: bool = False,
        keep_targets: bool = False,
        device: str = "auto",
        memory_limit: int | str | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.regularize_categories = regularize_categories
        self.oob_importances = oob_importances
        self.keep_targets = keep_targets
        self.device = device
        self.memory_limit = memory_limit
