"""C4.5: multiway trees that cut numbers, and share rows with missing values among branches."""

import warnings
from typing import Any

import numpy as np

from gputree.backends.numpy.criteria.entropy import ENTROPY
from gputree.estimators.base import PUBLIC_MODULE
from gputree.estimators.fit.parameters import Criteria
from gputree.estimators.tree.base import BaseTreeClassifier
from gputree.grow.settings import Algorithm
from gputree.pruning.method import Method
from gputree.tree.tree import Missing, Tree

#: C4.5 has no parameter `criterion`.
C45_CRITERIA: Criteria = {
    None: Algorithm(ENTROPY, Missing.SHARED, by_gain_ratio=True, c45_rules=True),
}


class C45Classifier(BaseTreeClassifier):
    """Quinlan's C4.5, release 8.

    Columns are chosen by gain ratio. A category gets a branch for each level, and a number two. A
    row with a missing value goes down every branch, in parts. Sample weights count as cases, so
    their scale matters.

    Parameters
    ----------
    max_depth : int, default=None
        The most splits on a path from the root. By default there is no limit.
    min_samples_split : int or float, default=2
        The cases that a node needs to be split. A float is a share of all rows.
    min_samples_leaf : int or float, default=2
        The cases that at least two branches of a split must have. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The share of all weight that at least two branches of a split must have, up to 0.5.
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
        Prune by minimal cost-complexity, at this cost for each leaf. It needs `pruning=None`.
    categorical_features : list of names or indices, or a mask, default=None
        The columns that get a branch for each level. By default, a frame's category and boolean
        columns. Text always is one.
    pruning : str, an object from `gputree.pruning`, or None, default="error_based"
        How to cut the grown tree back: "error_based", which is C4.5's own, "pre_validation",
        "reduced_error", "pessimistic", "cost_complexity" or "entropy_loss". An object also sets the
        method's options.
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
    >>> from gputree import C45Classifier
    >>> tree = C45Classifier().fit([["rain"]] * 6 + [["sun"]] * 2, ["stay"] * 6 + ["go"] * 2)
    >>> tree.predict_proba([["sun"], [None]]).tolist()
    [[1.0, 0.0], [0.25, 0.75]]
    """

    __module__ = PUBLIC_MODULE
    _criteria = C45_CRITERIA

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 2,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        categorical_features: Any = None,
        pruning: str | Method | None = "error_based",
        device: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        verbose: int = 0,
    ) -> None:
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
        self.categorical_features = categorical_features
        self.pruning = pruning
        self.device = device
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit
        self.verbose = verbose

    def _warn_about(self, tree: Tree, method: Method | None) -> None:
        """Warn if there were rows enough for a split, but their weights were too small."""
        n_cases = tree.weighted_n_node_samples[0]
        n_rows = tree.n_node_samples[0]
        if tree.node_count == 1 and n_cases < 2 * self.min_samples_leaf <= n_rows:
            warnings.warn(
                f"C4.5 counts weights as cases, and the {n_rows:,} rows weigh only {n_cases:.3g} "
                "in all, too little for any split. "
                "Scale the weights so that their mean is about 1.",
                stacklevel=3,
            )
        else:
            super()._warn_about(tree, method)
