"""ID3: multiway trees in which every column is a category."""

from typing import Any

import numpy as np

from gputree.backends.numpy.criteria.entropy import ENTROPY
from gputree.backends.numpy.criteria.gini import GINI
from gputree.estimators.base import PUBLIC_MODULE
from gputree.estimators.fit.parameters import Criteria
from gputree.estimators.tree.base import BaseTreeClassifier
from gputree.grow.settings import Algorithm
from gputree.pruning.method import Method
from gputree.tree.tree import Missing

#: What each value of `criterion` stands for.
ID3_CRITERIA: Criteria = {
    "gain": Algorithm(ENTROPY, Missing.NOWHERE),
    "gain_ratio": Algorithm(ENTROPY, Missing.NOWHERE, by_gain_ratio=True),
    "gini": Algorithm(GINI, Missing.NOWHERE),
}


class ID3Classifier(BaseTreeClassifier):
    """Quinlan's ID3: every column is a category, and a split has a branch for each of its levels.

    A missing value is one more level, if its column had any in training. A row with a level that
    has no branch gets the answer of the node where it stops.

    Parameters
    ----------
    criterion : {"gain", "gain_ratio", "gini"}, default="gain"
        What chooses the column of a split. The gain ratio is compared among the columns of at least
        average gain.
    max_depth : int, default=None
        The most splits on a path from the root. By default there is no limit.
    min_samples_split : int or float, default=2
        The rows that a node needs to be split, whatever they weigh. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The rows that every branch must have, unless it has none. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The share of all weight that every branch must have, unless it has none. Up to 0.5.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        The columns drawn at each node: a count, a share, or a function of their number. None means
        all. More are drawn if none of them can split the node.
    random_state : int or RandomState, default=None
        Seeds the drawn columns and the rows held out for pruning. A tree without those needs no
        seed: of equally good columns the first wins.
    max_leaf_nodes : int, default=None
        Split the best nodes first, up to this many leaves. By default there is no limit.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity that a split must bring, times its node's share of all weight.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class. "balanced" makes it inversely proportional to the
        class's number of rows.
    ccp_alpha : float, default=0.0
        Prune by minimal cost-complexity, at this cost for each leaf. It cannot be combined with
        `pruning`.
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
    classes_ : ndarray of shape (n_classes,)
        The classes, in rising order.
    n_classes_ : int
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
        Always 1.
    max_features_ : int
        The number of columns that `max_features` came to.
    device_ : str
        The back end that trained: "cuda", "numba" or "numpy". If Dask's workers differ, theirs are
        joined by "+".

    Examples
    --------
    >>> from gputree import ID3Classifier
    >>> tree = ID3Classifier().fit([["rain"], ["snow"], ["sun"]], ["stay", "ski", "go"])
    >>> tree.get_depth(), tree.get_n_leaves()
    (1, 3)
    """

    __module__ = PUBLIC_MODULE
    _criteria = ID3_CRITERIA

    def __init__(
        self,
        *,
        criterion: str = "gain",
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
        pruning: str | Method | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = 0,
    ) -> None:
        self.criterion = criterion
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
        self.pruning = pruning
        self.device = device
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit
        self.verbose = verbose
