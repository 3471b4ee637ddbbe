"""CART: binary trees for classes and for numbers."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from gputree.backends.numpy.criteria.entropy import ENTROPY
from gputree.backends.numpy.criteria.gini import GINI
from gputree.backends.numpy.criteria.poisson import POISSON
from gputree.backends.numpy.criteria.squared_error import SQUARED_ERROR
from gputree.backends.records import Array
from gputree.estimators import prediction
from gputree.estimators.base import PUBLIC_MODULE
from gputree.estimators.fit.parameters import Criteria
from gputree.estimators.tree.base import BaseTree, BaseTreeClassifier
from gputree.grow.settings import Algorithm
from gputree.pruning.method import Method

# What each value of `criterion` stands for, in these trees and in the forests.
CLASSIFICATION_CRITERIA: Criteria = {
    "gini": Algorithm(GINI),
    "entropy": Algorithm(ENTROPY),
    "log_loss": Algorithm(ENTROPY),
}
REGRESSION_CRITERIA: Criteria = {
    "squared_error": Algorithm(SQUARED_ERROR),
    "friedman_mse": Algorithm(SQUARED_ERROR),  # It orders cuts as squared error does.
    "absolute_error": Algorithm(SQUARED_ERROR, by_medians=True),
    "poisson": Algorithm(POISSON),
}


class DecisionTreeClassifier(BaseTreeClassifier):
    """An exact CART classifier.

    It takes scikit-learn's parameters, and also text, categories, dates and missing values. Every
    cut is tried, and the tree is the same on every device.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits reduce. "entropy" and "log_loss" are the same.
    splitter : {"best", "random"}, default="best"
        Try every cut of each column, or in each numeric column one cut drawn at random.
    max_depth : int, default=None
        The most splits on a path from the root. By default there is no limit.
    min_samples_split : int or float, default=2
        The rows that a node needs to be split, whatever they weigh. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The rows that each child needs, whatever they weigh. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The share of all weight that each child needs, up to 0.5.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        The columns drawn at each node: a count, a share, or a function of their number. None means
        all. More are drawn if none of them can split the node.
    random_state : int or RandomState, default=None
        Seeds the drawn columns, the random cuts and the rows held out for pruning. A tree without
        those needs no seed: of equally good cuts the first column wins, then the lowest cut.
    max_leaf_nodes : int, default=None
        Split the best nodes first, up to this many leaves. By default there is no limit.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity that a split must bring, times its node's share of all weight.
    class_weight : dict, list of dicts or "balanced", default=None
        A factor for the weight of each class. "balanced" makes it inversely proportional to the
        class's number of rows. With several outputs, pass "balanced" or a dict for each.
    ccp_alpha : float, default=0.0
        Prune by minimal cost-complexity, at this cost for each leaf. It cannot be combined with
        `pruning`.
    monotonic_cst : array-like of shape (n_features,) or dict by name, default=None
        1 for a numeric column with which the probability of the second class must not fall, -1 for
        one with which it must not rise, and otherwise 0. Only for one output of two classes.
    max_bins : int from 2 to 255, default=None
        Cut each column only at the edges of this many bins, which gives up exactness. By default
        every cut is tried. It cannot be combined with random cuts.
    categorical_features : list of names or indices, or a mask, default=None
        The columns to split by subsets of their levels. By default, a frame's category and boolean
        columns. Text always is one.
    regularize_categories : bool, default=True
        Charge a category of more than 32 levels the gain that noise would reach with as many, so
        that a postcode or a ticket number wins only the splits that it deserves. False gives the
        textbook's best subset.
    pruning : str or an object from `gputree.pruning`, default=None
        How to cut the grown tree back: "pre_validation", "reduced_error", "pessimistic",
        "error_based", "cost_complexity" or "entropy_loss". An object also sets the method's
        options.
    device : {"auto", "cuda", "cuda:N", "cpu", "numba", "numpy"}, default="auto"
        Where to train. The result is the same everywhere, and predicts on any machine. "auto" goes
        by the size and the place of X, and "cpu" is Numba if that can be imported.
    n_jobs : int, default=None
        Threads of the Numba back end. By default, all the cores that the process may use. -1 means
        all, and -2 all but one.
    memory_limit : int or str, default=None
        A bound on the encoded table, the entries and the working memory together, on the device
        that trains; on Dask, for each worker. It is a number of bytes, or text such as "8GB" or
        "8GiB". By default, three quarters of what is free. X, y and the fitted model come on top. A
        table that does not fit is streamed in shards, with the same result.
    verbose : int or bool, default=0
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or for several outputs a list of them
        The classes, in rising order.
    n_classes_ : int, or for several outputs ndarray of shape (n_outputs,)
        The number of classes.
    tree_ : Tree
        The nodes as flat arrays, named as in scikit-learn. `help(type(model.tree_))` lists them.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the fall in impurity.
    pruning_table_ : dict of arrays
        Only after cost-complexity or entropy-loss pruning, or `prune(max_leaves=...)`: each
        subtree's `alpha`, `leaves` and `train_cost`, and where rows were held out its `score` and
        `standard_error`.
    pruning_steps_ : dict of arrays
        Only after pruning. For each split that was judged: its `node`, `depth` and `column` in the
        unpruned tree, its cost `as_leaf` and `as_subtree`, and the `verdict`.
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
    >>> from gputree import DecisionTreeClassifier
    >>> X = [[1.0, "rain"], [2.0, "sun"], [3.0, "rain"], [4.0, "sun"]]
    >>> tree = DecisionTreeClassifier().fit(X, ["stay", "go", "stay", "go"])
    >>> tree.predict([[9.0, "sun"]]).tolist()
    ['go']
    """

    __module__ = PUBLIC_MODULE
    _criteria = CLASSIFICATION_CRITERIA

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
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
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.regularize_categories = regularize_categories
        self.pruning = pruning
        self.device = device
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit
        self.verbose = verbose


class DecisionTreeRegressor(RegressorMixin, BaseTree):
    """An exact CART regressor, by squared error, absolute error or Poisson deviance.

    It takes scikit-learn's parameters, and also text, categories, dates and missing values. Every
    cut is tried, and the tree is the same on every device.

    Parameters
    ----------
    criterion : {"squared_error", "friedman_mse", "absolute_error", "poisson"}, \
            default="squared_error"
        The loss that splits reduce. "friedman_mse" is squared error. With "absolute_error" a leaf
        predicts its median, and "poisson" needs y that is not negative.
    splitter : {"best", "random"}, default="best"
        Try every cut of each column, or in each numeric column one cut drawn at random.
    max_depth : int, default=None
        The most splits on a path from the root. By default there is no limit.
    min_samples_split : int or float, default=2
        The rows that a node needs to be split, whatever they weigh. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The rows that each child needs, whatever they weigh. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The share of all weight that each child needs, up to 0.5.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        The columns drawn at each node: a count, a share, or a function of their number. None means
        all. More are drawn if none of them can split the node.
    random_state : int or RandomState, default=None
        Seeds the drawn columns, the random cuts and the rows held out for pruning. A tree without
        those needs no seed: of equally good cuts the first column wins, then the lowest cut.
    max_leaf_nodes : int, default=None
        Split the best nodes first, up to this many leaves. By default there is no limit.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity that a split must bring, times its node's share of all weight.
    ccp_alpha : float, default=0.0
        Prune by minimal cost-complexity, at this cost for each leaf. It cannot be combined with
        `pruning`.
    monotonic_cst : array-like of shape (n_features,) or dict by name, default=None
        1 for a numeric column with which the prediction must not fall, -1 for one with which it
        must not rise, and otherwise 0. Only for one output.
    max_bins : int from 2 to 255, default=None
        Cut each column only at the edges of this many bins, which gives up exactness. By default
        every cut is tried. It cannot be combined with random cuts.
    categorical_features : list of names or indices, or a mask, default=None
        The columns to split by subsets of their levels. By default, a frame's category and boolean
        columns. Text always is one.
    regularize_categories : bool, default=True
        Charge a category of more than 32 levels the gain that noise would reach with as many, so
        that a postcode or a ticket number wins only the splits that it deserves. False gives the
        textbook's best subset.
    pruning : str or an object from `gputree.pruning`, default=None
        How to cut the grown tree back: "pre_validation", "reduced_error" or "cost_complexity". An
        object also sets the method's options.
    device : {"auto", "cuda", "cuda:N", "cpu", "numba", "numpy"}, default="auto"
        Where to train. The result is the same everywhere, and predicts on any machine. "auto" goes
        by the size and the place of X, and "cpu" is Numba if that can be imported.
    n_jobs : int, default=None
        Threads of the Numba back end. By default, all the cores that the process may use. -1 means
        all, and -2 all but one.
    memory_limit : int or str, default=None
        A bound on the encoded table, the entries and the working memory together, on the device
        that trains; on Dask, for each worker. It is a number of bytes, or text such as "8GB" or
        "8GiB". By default, three quarters of what is free. X, y and the fitted model come on top. A
        table that does not fit is streamed in shards, with the same result.
    verbose : int or bool, default=0
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    tree_ : Tree
        The nodes as flat arrays, named as in scikit-learn. `help(type(model.tree_))` lists them.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the fall in impurity.
    pruning_table_ : dict of arrays
        Only after cost-complexity or entropy-loss pruning, or `prune(max_leaves=...)`: each
        subtree's `alpha`, `leaves` and `train_cost`, and where rows were held out its `score` and
        `standard_error`.
    pruning_steps_ : dict of arrays
        Only after pruning. For each split that was judged: its `node`, `depth` and `column` in the
        unpruned tree, its cost `as_leaf` and `as_subtree`, and the `verdict`.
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
    >>> from gputree import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [1.0, 2.0, 7.0, 9.0])
    >>> tree.predict([[0], [10]]).tolist()
    [1.5, 8.0]
    """

    __module__ = PUBLIC_MODULE
    _criteria = REGRESSION_CRITERIA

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
        regularize_categories: bool = True,
        pruning: str | Method | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = 0,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.regularize_categories = regularize_categories
        self.pruning = pruning
        self.device = device
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit
        self.verbose = verbose

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return the weighted mean of each row's leaf, or by absolute error its median.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        check_input : bool, default=True
            Accepted as in scikit-learn. Input is always checked.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_outputs)
            Where X is. For Dask it is lazy.
        """
        return self._predict("predict", X, prediction.to_numbers)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, R², of `predict`.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The true numbers.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        float
            1 for a perfect fit, and 0 for always predicting the mean. Outputs count equally.
        """
        return prediction.score_on_host(r2_score, y, self.predict(X), sample_weight)
