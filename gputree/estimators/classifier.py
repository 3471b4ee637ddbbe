"""CART for classes."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import metadata_routing

from gputree.backends.records import ENTROPY, GINI, Array, Targets
from gputree.estimators.base import BaseTree
from gputree.table.targets import read_classes
from gputree.table.weights import weigh


class DecisionTreeClassifier(ClassifierMixin, BaseTree):
    """An exact CART classifier, with scikit-learn's parameters and these besides.

    Parameters
    ----------
    max_bins : int from 2 to 255, optional
        Cut each column only at the edges of this many bins. By default every cut is tried.
    device : {"auto", "cuda", "cuda:N", "cpu", "numba", "numpy"}
        Where to train. The tree is the same everywhere.
    n_jobs : int, optional
        Threads of the Numba back end. By default, all the cores that the process may use.
    memory_limit : int or str, optional
        A bound on working memory, in bytes or as "8GB". The encoded table comes on top.

    Attributes
    ----------
    device_ : {"cuda", "numba", "numpy"}
        The back end that trained the tree.
    classes_ : array of shape (n_classes_,)
    tree_ : Tree
        The nodes, as flat arrays.
    """

    _criteria: ClassVar = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY}
    __metadata_request__predict_proba: ClassVar = {"check_input": metadata_routing.UNUSED}

    class_weight: Mapping[Any, float] | str | None
    classes_: np.ndarray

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
        class_weight: Mapping[Any, float] | str | None = None,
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
        classes, labels = read_classes(y, n_rows)
        targets, unit = weigh(labels, sample_weight, self.class_weight, classes)
        return targets, unit, {"classes_": classes, "n_classes_": len(classes)}

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return each row's class. Of classes with equal weight in a leaf, the first wins."""
        return self._answers(X, lambda shares: self.classes_[shares.argmax(axis=1)])

    def predict_proba(self, X: Any, check_input: bool = True) -> Array:
        """Return the shares of the classes in each row's leaf, as (n_rows, n_classes_)."""
        return self._answers(X, lambda shares: shares)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy."""
        return self._score(accuracy_score, X, y, sample_weight)

    def predict_log_proba(self, X: Any) -> Array:
        """Return the natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return self._answers(X, np.log)
