"""What the four forests share."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_matrix, hstack
from sklearn.utils import metadata_routing

from gputree.backends.arrays import namespace, to_host
from gputree.backends.records import Array
from gputree.estimators import checks, prediction
from gputree.estimators.base import BaseModel
from gputree.estimators.ensemble.members import FlatForestCache, make_members, packed_trees
from gputree.estimators.fit.forest import count_members, fit_forest
from gputree.estimators.fit.kept_targets import check_kept_targets
from gputree.estimators.fit.parameters import Parameters
from gputree.estimators.fit.seeds import tree_seed
from gputree.estimators.missing_methods import ManyTreesMixin
from gputree.estimators.reasons import ReasonsMixin
from gputree.estimators.tree.base import BaseTree
from gputree.export.fitted import Fitted, PackedTrees
from gputree.table.source import is_dask
from gputree.tree.packed import PackedTree

#: The forest applies these itself, so its members keep their defaults.
_NOT_FOR_MEMBERS = ("class_weight", "verbose")


class BaseForest(ReasonsMixin, ManyTreesMixin, BaseModel):
    """A model that averages many trees, each of which is also an estimator in `estimators_`."""

    __metadata_request__predict: ClassVar = {"check_input": metadata_routing.UNUSED}

    _member_class: ClassVar[type[BaseTree]]
    _splitter: ClassVar[str]  #: the members'
    _flat_forest: FlatForestCache

    warm_start: bool
    estimators_: list[BaseTree]

    def _parameters(self) -> Parameters:
        return replace(super()._parameters(), splitter=self._splitter)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask. NaN, None and NaT are missing values.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The classes or numbers to predict. None may be missing.
        sample_weight : array-like of shape (n_samples,), default=None
            Not negative. A row of weight 0 is left out. With `bootstrap`, weights are the rows'
            chances of being drawn, as in scikit-learn.

        Returns
        -------
        self
            The fitted estimator.
        """
        parameters = self._parameters()
        n_members = count_members(parameters)
        data = self._read_input(X, y, sample_weight)
        kept_members = []
        if checks.check_flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__():
            kept_members = list(self.estimators_)
            _check_warm_start(len(kept_members), n_members)
            self._check_columns(data.source)

        previous = self._fitted() if kept_members else None
        self._adopt(fit_forest(parameters, data, previous), kept_members)
        return self

    def _adopt(self, fitted: Fitted, kept_members: Sequence[BaseTree] = ()) -> None:
        """After a warm start, the first trees already have their estimators in `kept_members`."""
        if not isinstance(fitted.trees, PackedTrees):  # As from a model file.
            check_kept_targets(fitted)
            packed = [PackedTree.of(tree) for tree in fitted.trees]
            fitted = replace(fitted, trees=PackedTrees(packed, fitted.n_outputs))
        new_members = make_members(self._member_template(), fitted, first=len(kept_members))
        attributes = {"estimators_": [*kept_members, *new_members]} | self._new_caches()
        # Only the members hold the trees, so that dropping a member frees its memory.
        self._replace_fit(replace(fitted, trees=PackedTrees([], fitted.n_outputs)), attributes)

    def _new_caches(self) -> dict[str, Any]:
        """Return the attributes that keep work between predictions. Pickles leave them out."""
        return {"_flat_forest": FlatForestCache()}

    def _member_template(self) -> BaseTree:
        """Return an unfitted tree with those of the forest's parameters that members have too."""
        names = set(self._member_class._get_param_names()) - set(_NOT_FOR_MEMBERS)
        parameters = self._parameters()
        return self._member_class(**{name: getattr(parameters, name) for name in names})

    def _packed_trees(self) -> list[PackedTree]:
        self._check_fitted()
        return packed_trees(self.estimators_, self._fit_result)

    def _with_current_trees(self, fitted: Fitted) -> Fitted:
        trees = PackedTrees(self._packed_trees(), fitted.n_outputs)
        seeds = [member.random_state for member in self.estimators_]
        return replace(fitted, trees=trees, seeds=seeds)

    def _predict_here(self, X: Any, decode: prediction.Decoder) -> Array:
        trees = self._packed_trees()
        with self._backend_for(X, len(trees)) as (backend, table):
            flat_forest = self._flat_forest.get(trees, table.kinds)
            sums = backend.vote(table, flat_forest, leaves=False)
            fitted = self._fit_result
            means = (sums / len(trees)).reshape(len(sums), fitted.n_outputs, -1)
            return decode(fitted, means)

    def apply(self, X: Any) -> Array:
        """Return the number of the leaf that each row ends in, in each tree.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.

        Returns
        -------
        array of shape (n_samples, n_estimators)
            Indices into the arrays of each member's `tree_`, where X is.
        """
        if is_dask(X):
            return self._call_on_partitions("apply", X, np.empty((0, len(self)), np.int64))
        trees = self._packed_trees()
        # A flat forest numbers its leaves through all trees, and leaves out the splits.
        node_of_leaf = np.concatenate([np.flatnonzero(~tree.is_split) for tree in trees])
        with self._backend_for(X, len(trees)) as (backend, table):
            flat_forest = self._flat_forest.get(trees, table.kinds)
            leaves = backend.vote(table, flat_forest, leaves=True)
            return namespace(leaves).asarray(node_of_leaf)[leaves]

    def decision_path(self, X: Any) -> tuple[csr_matrix, np.ndarray]:
        """Return the nodes that each row passes, in each tree.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host or a GPU.

        Returns
        -------
        indicator : sparse matrix of shape (n_samples, n_nodes)
            The members' `decision_path` side by side, in CSR format.
        n_nodes_ptr : ndarray of shape (n_estimators + 1,)
            Where each member's columns start, and where the last one's end.
        """
        leaves_by_tree = to_host(self.apply(X)).T
        trees = self._fitted().trees
        paths = [tree.paths_to(leaves) for tree, leaves in zip(trees, leaves_by_tree, strict=True)]
        n_nodes = [path.shape[1] for path in paths]
        return hstack(paths, "csr"), np.cumsum([0, *n_nodes])

    @property
    def estimator_(self) -> BaseTree:
        """An unfitted tree with the members' parameters."""
        self._check_fitted()
        return self._member_template()

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity, averaged over the trees that split."""
        trees = self._packed_trees()
        n_cols = len(self._fit_result.schema.columns)
        total = np.zeros(n_cols)
        for tree in trees:
            falls = np.bincount(tree.at_splits("feature"), tree.at_splits("decrease"), n_cols)
            total += falls / (falls.sum() or 1.0)
        return total / (total.sum() or 1.0)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each member drew, with repeats. A model file does not keep these."""
        self._check_fitted()
        if self._fit_result.sampling is None:
            raise AttributeError("A model file does not keep estimators_samples_. Pickle does.")
        bootstrap, n_rows, rows = self._fit_result.sampling
        if rows is None:
            rows = np.arange(n_rows, dtype=np.int32)
        if bootstrap is None:
            return [rows for _ in self.estimators_]
        seeds = [tree_seed(member.random_state) for member in self.estimators_]
        return [rows[bootstrap.places(seed, rows)] for seed in seeds]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        """An estimator is true, also before `fit` has given it a length."""
        return True

    def __getitem__(self, index: int | slice) -> BaseTree | list[BaseTree]:
        return self.estimators_[index]

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        for name in self._new_caches():
            state.pop(name, None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self.__dict__.update(self._new_caches())


def _check_warm_start(n_kept: int, n_members: int) -> None:
    if n_members < n_kept:
        raise ValueError(
            f"n_estimators={n_members} must be larger or equal to "
            f"len(estimators_)={n_kept} when warm_start==True."
        )
    if n_members == n_kept:
        warnings.warn(
            "Warm-start fitting without increasing n_estimators does not fit new trees.",
            stacklevel=3,
        )
