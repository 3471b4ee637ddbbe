"""How the single trees are fitted and pruned, and what a tree of classes predicts."""

import copy
import os
import warnings
from typing import Any, ClassVar, Self

from sklearn.base import ClassifierMixin, clone
from sklearn.utils import Bunch, Tags, metadata_routing

from gputree.backends.records import Array
from gputree.estimators import checks, prediction
from gputree.estimators.fit.inputs import optional_input
from gputree.estimators.fit.targets import TargetSchema
from gputree.estimators.fit.tree import check_method_suits, fit_tree, prune_to_size, prune_tree
from gputree.estimators.tree.model import TreeModel
from gputree.export.fitted import Fitted
from gputree.pruning.cost_complexity import impurity_sequence
from gputree.pruning.method import Method
from gputree.tree.tree import Tree

#: Lighter weights, such as AdaBoost's, were not meant as numbers of cases.
_LEAST_MEAN_WEIGHT = 0.1
#: More pruning steps are left out of a model file. These take about 100 kB.
_MAX_SAVED_STEPS = 2_000


class BaseTree(TreeModel):
    """A single tree that can be fitted and pruned."""

    # A search's `groups` are for its own splitter, unless `set_fit_request` asks for them too.
    __metadata_request__fit: ClassVar = {"check_input": metadata_routing.UNUSED, "groups": False}
    __metadata_request__predict: ClassVar = {"check_input": metadata_routing.UNUSED}

    pruning: str | Method | None
    ccp_alpha: float

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
    ) -> Self:
        """Grow and prune the tree. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask. NaN, None and NaT are missing values.
        y : array-like of shape (n_samples,), or for CART (n_samples, n_outputs)
            The classes or numbers to predict. None may be missing.
        sample_weight : array-like of shape (n_samples,), default=None
            Not negative. A row of weight 0 is left out.
        check_input : bool, default=True
            Accepted as in scikit-learn. Input is always checked.
        X_val, y_val, sample_weight_val : as X, y and sample_weight, default=None
            Validation rows for `pruning`. A method that needs them and gets none holds out a
            quarter of the rows, drawn by `random_state`.
        groups : array-like of shape (n_samples,), default=None
            For the splitter of cost-complexity pruning.

        Returns
        -------
        self
            The fitted estimator.
        """
        method = checks.check_pruning(self.pruning, self.ccp_alpha)
        validation = optional_input(X_val, y_val, sample_weight_val, "_val")
        data = self._read_input(X, y, sample_weight, validation)
        if validation is not None and not (method and method.uses_validation):
            warnings.warn(f"X_val is not used with pruning={self.pruning!r}.", stacklevel=2)

        fitted = fit_tree(self._parameters(), data, validation, groups)
        self._warn_about(fitted.tree, method)
        self._adopt(fitted)
        return self

    def _warn_about(self, tree: Tree, method: Method | None) -> None:
        """Warn if a tree that was just grown or pruned is unlikely to be what the user meant."""
        if method is None or not method.counts_cases:
            return
        n_cases = tree.weighted_n_node_samples[0]
        n_rows = tree.n_node_samples[0]
        is_constant = tree.node_count == 1 and n_cases < 2 < n_rows
        if is_constant or n_cases < _LEAST_MEAN_WEIGHT * n_rows:
            warnings.warn(
                f"pruning={method.name!r} counts weights as cases, and the {n_rows:,} rows weigh "
                f"only {n_cases:.3g} in all, so it removes too much. "
                "Scale the weights so that their mean is about 1.",
                stacklevel=3,
            )

    def prune(
        self,
        method: str | Method | None = None,
        *,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
        max_leaves: int | None = None,
    ) -> Self:
        """Return a pruned copy, without growing the tree again.

        Parameters
        ----------
        method : str or an object from `gputree.pruning`, default=None
            As the parameter `pruning`. No rows are held out, so pass those that it needs.
        X, y, sample_weight, groups : as in `fit`, default=None
            The rows that `fit` was given, for folds and for subtree raising.
        X_val, y_val, sample_weight_val : as in `fit`, default=None
            Validation rows.
        max_leaves : int, default=None
            In place of `method`: take the largest tree of the cost-complexity sequence that has at
            most this many leaves.

        Returns
        -------
        estimator
            A fitted estimator of the same class. This one is left as it is.

        Examples
        --------
        >>> from gputree import DecisionTreeRegressor
        >>> full = DecisionTreeRegressor().fit([[0], [1], [2], [3]], [0.0, 0.1, 5.0, 5.2])
        >>> full.get_n_leaves(), full.prune(max_leaves=2).get_n_leaves()
        (4, 2)
        """
        fitted = self._fitted()
        chosen = checks.check_pruning(method)
        if (chosen is None) == (max_leaves is None):
            raise ValueError("Pass either a pruning method or max_leaves.")
        if chosen is None:
            pruned = prune_to_size(fitted, checks.check_integer("max_leaves", max_leaves, 1))
            self._warn_about(pruned.tree, None)
            return self._copy_with(pruned)

        parameters = self._parameters()
        check_method_suits(chosen, parameters, TargetSchema.of(fitted))
        data = optional_input(X, y, sample_weight)
        validation = optional_input(X_val, y_val, sample_weight_val, "_val")
        for given in (data, validation):
            if given is not None:
                self._check_columns(given.source)

        pruned = prune_tree(fitted, chosen, parameters, data, validation, groups)
        self._warn_about(pruned.tree, chosen)
        result = self._copy_with(pruned)
        result.pruning = method
        result.ccp_alpha = 0.0
        return result

    def _copy_with(self, pruned: Fitted) -> Self:
        """Return a copy with this tree and pruning record, and every other attribute as it is."""
        result = copy.copy(self)
        result._fit_result = pruned
        result.tree_ = pruned.tree.locked()
        result.__dict__.pop("pruning_table_", None)
        if pruned.pruning_table is not None:
            result.pruning_table_ = Bunch(**pruned.pruning_table)
        result.__dict__.pop("pruning_steps_", None)
        if pruned.pruning_steps is not None:
            result.pruning_steps_ = Bunch(**pruned.pruning_steps)
        return result

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, whole or not at all, for `gputree.load` of any later release.

        A RandomState among the parameters is saved as None. Of a splitter only the description is
        kept, so set `cv` again before fitting the loaded model anew. `pruning_steps_` is left out
        if it has over 2,000 steps.

        Parameters
        ----------
        path : str or path-like
            The file to write. One that exists is replaced.
        """
        saved = copy.copy(self)
        steps = self._fitted().pruning_steps
        if steps is not None and len(steps["node"]) > _MAX_SAVED_STEPS:
            del saved.pruning_steps_
        TreeModel.save(saved, path)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow an unpruned tree, and return the values of `ccp_alpha` at which it would shrink.

        Parameters
        ----------
        X, y, sample_weight : as in `fit`
            The training rows. This estimator is left as it is.

        Returns
        -------
        Bunch
            `ccp_alphas` holds the distinct values, from 0 up, and `impurities` the total impurity
            of the leaves at each.
        """
        unpruned = clone(self).set_params(pruning=None, ccp_alpha=0.0)
        unpruned.fit(X, y, sample_weight)
        sequence = impurity_sequence(unpruned.tree_)
        return Bunch(ccp_alphas=sequence.alphas, impurities=sequence.costs)


class BaseTreeClassifier(ClassifierMixin, BaseTree):
    """A single tree that predicts classes."""

    __metadata_request__predict_proba: ClassVar = {"check_input": metadata_routing.UNUSED}

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return the most likely class of each row's leaf. Of equal ones, the first wins.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        check_input : bool, default=True
            Accepted as in scikit-learn. Input is always checked.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_outputs)
            Where X is, but on the host if a GPU cannot hold the classes. For Dask it is lazy.
        """
        return self._predict("predict", X, prediction.to_classes)

    def predict_proba(self, X: Any, check_input: bool = True) -> Array | list[Array]:
        """Return the weighted class shares of each row's leaf.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        check_input : bool, default=True
            Accepted as in scikit-learn. Input is always checked.

        Returns
        -------
        array of shape (n_samples, n_classes), or for several outputs a list of them
            In the order of `classes_`, where X is. For Dask it is lazy.
        """
        shares = self._predict("predict_proba", X, prediction.to_shares)
        return prediction.split_by_output(self._fit_result, shares)

    def predict_log_proba(self, X: Any) -> Array | list[Array]:
        """Return the natural logarithm of `predict_proba`.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.

        Returns
        -------
        array of shape (n_samples, n_classes), or for several outputs a list of them
            Minus infinity for a class that a row's leaf lacks.
        """
        logarithms = self._predict("predict_log_proba", X, prediction.to_log_shares)
        return prediction.split_by_output(self._fit_result, logarithms)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The true classes.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        float
            The share of the rows that are right, in all their outputs.
        """
        return prediction.accuracy(y, self.predict(X), sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags
