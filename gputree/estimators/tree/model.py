"""What can be done with one fitted tree: route rows through it, print it and draw it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import NotFittedError

from gputree.backends.arrays import namespace, to_host
from gputree.backends.records import Array
from gputree.estimators import checks
from gputree.estimators.base import BaseModel
from gputree.estimators.missing_methods import FOR_QUANTILES, MissingMethod
from gputree.estimators.prediction import Decoder, fits_on_card
from gputree.estimators.rule_list.fit import check_gives_rules, fit_rules, open_rows
from gputree.estimators.rule_list.model import RuleList
from gputree.export.dot import tree_dot
from gputree.export.fitted import Fitted, PackedTrees
from gputree.export.html import tree_html
from gputree.export.rules import Rules, explanations, tree_rules
from gputree.export.text import tree_text
from gputree.grow.settings import Algorithm
from gputree.table.source import is_dask
from gputree.tree.packed import PackedTree
from gputree.tree.routing import Router
from gputree.tree.tree import Tree

if TYPE_CHECKING:  # Matplotlib is imported only when something is drawn.
    from matplotlib.axes import Axes


class TreeModel(BaseModel):
    """A model that holds one tree, whether its own `fit` grew that or a forest's did."""

    predict_quantiles = MissingMethod(FOR_QUANTILES)

    def _adopt(self, fitted: Fitted) -> None:
        self._replace_fit(fitted, {"tree_": fitted.trees[0].locked()})

    @cached_property
    def tree_(self) -> Tree:
        """The nodes, as flat arrays. A forest's member unpacks them when first asked."""
        if not self.__sklearn_is_fitted__() or not self._fit_result.packed_trees:
            raise NotFittedError(
                f"This {type(self).__name__} has no tree_, since it is not fitted yet."
            )
        # The forest reads the packed values, and would not see an edit of these.
        return self._fit_result.tree.locked("value")

    def _with_current_trees(self, fitted: Fitted) -> Fitted:
        return replace(fitted, trees=[self.tree_])

    def _packed_tree(self) -> PackedTree:
        """Return the tree as a forest reads it. One that a user put there is packed once."""
        if not self._fit_result.packed_trees:
            trees = PackedTrees([PackedTree.of(self.tree_)], self._fit_result.n_outputs)
            self._fit_result = replace(self._fit_result, trees=trees)
        return self._fit_result.packed_trees[0]

    @contextmanager
    def _routed(self, X: Any) -> Iterator[Router]:
        """Send the rows of X down the tree, on a device that is held until the block ends."""
        with self._backend_for(X) as (backend, table):
            yield Router(backend, self.tree_, table)

    def _predict_here(self, X: Any, decode: Decoder) -> Array:
        with self._routed(X) as router:
            fitted = self._fit_result
            stops = router.stops
            node_values = self.tree_.value
            # Decode the rows or the nodes, whichever are fewer.
            if isinstance(stops, np.ndarray) and len(stops) < len(node_values):
                result = decode(fitted, node_values[stops])
            else:
                by_node = decode(fitted, node_values)
                if not fits_on_card(by_node.dtype):
                    stops = to_host(stops)
                result = namespace(stops).asarray(by_node).take(stops, axis=0)

            if len(router.divided):  # C4.5 sent these rows down several branches.
                xp = namespace(result)
                mixed = decode(fitted, router.mixed()[:, None])
                result[xp.asarray(router.divided)] = xp.asarray(mixed)
            return result

    def apply(self, X: Any, check_input: bool = True) -> Array:
        """Return the number of the leaf that each row ends in.

        In ID3, a level with no branch ends at its split. In C4.5, a missing value takes the
        heaviest branch.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host, a GPU or Dask.
        check_input : bool, default=True
            Accepted as in scikit-learn. Input is always checked.

        Returns
        -------
        array of shape (n_samples,)
            Indices into the arrays of `tree_`, where X is.
        """
        if is_dask(X):
            return self._call_on_partitions("apply", X, np.empty(0, np.int64))
        with self._routed(X) as router:
            return router.leaves()

    def decision_path(self, X: Any, check_input: bool = True) -> csr_matrix:
        """Return the nodes that each row passes on the way to its leaf, as `apply` finds it.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host or a GPU.
        check_input : bool, default=True
            Accepted as in scikit-learn. Input is always checked.

        Returns
        -------
        sparse matrix of shape (n_samples, n_nodes)
            In CSR format, with a one for each node that a row passes.
        """
        leaves = to_host(self.apply(X))
        return self.tree_.paths_to(leaves)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity, as an array of shape (n_features,)."""
        self._check_fitted()
        return self.tree_.compute_feature_importances()

    def get_depth(self) -> int:
        """Return the depth of the tree.

        Returns
        -------
        int
            The most splits on a path from the root to a leaf.
        """
        self._check_fitted()
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves.

        Returns
        -------
        int
            The leaves, empty branches included.
        """
        self._check_fitted()
        return self.tree_.n_leaves

    def _details(self, details: object) -> Algorithm | None:
        """Check the argument `details`, and return it in the form that the exports take."""
        return self._parameters().algorithm if checks.check_flag("details", details) else None

    def to_text(
        self,
        *,
        max_depth: int | None = None,
        details: bool = False,
        feature_names: Sequence[str] | None = None,
    ) -> str:
        """Return the tree as indented rules.

        Parameters
        ----------
        max_depth : int, default=None
            Show only the splits above this depth. By default, all.
        details : bool, default=False
            Add each node's number, impurity and class counts, and each split's gain. C4.5, and ID3
            by gain ratio, also give that ratio.
        feature_names : list of str, default=None
            The columns' names. By default the frame's, else x0, x1 and so on.

        Returns
        -------
        str
            One line for each branch, and with `details` one for the root.
        """
        fitted = self._fitted(feature_names)
        max_depth = checks.check_optional_integer("max_depth", max_depth, 0)
        return tree_text(fitted, max_depth, self._details(details))

    def rules(self, *, feature_names: Sequence[str] | None = None) -> Rules:
        """Return an if-then rule for each leaf.

        In CART every row meets exactly one. In ID3 and C4.5 so does every row but those whose
        value has no branch at some split: they meet none, and `explain` covers them.

        Parameters
        ----------
        feature_names : list of str, default=None
            The columns' names. By default the frame's, else x0, x1 and so on.

        Returns
        -------
        list of rules
            It prints as one rule a line. A rule has `conditions` (a text for each column),
            `prediction`, `probabilities`, `support` and `leaf`.
        """
        return tree_rules(self._fitted(feature_names))

    def rule_list(
        self, X: Any, y: Any, max_rules: int | None = None, *, sample_weight: Any = None
    ) -> RuleList:
        """Return a short ordered list of rules that classifies about as well as this tree.

        In the manner of C4.5's rules, paths lose their needless conditions, only those that earn
        their place are kept, and a default takes the other rows. Only for a tree of classes.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            The rows by which rules are chosen and measured: usually those of `fit`.
        y : array-like of shape (n_samples,)
            Their classes.
        max_rules : int, default=None
            The most rules, without the default. By default, as many as pay for their length.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. The tree's `class_weight` applies too.

        Returns
        -------
        RuleList
            A model of its own, with `len`, `predict`, `predict_proba`, `to_text`, `to_sql` and
            `save`. It prints each rule with its coverage, precision and lift.
        """
        fitted = self._fitted()
        check_gives_rules(fitted)
        limit = checks.check_optional_integer("max_rules", max_rules, 1) or checks.UNLIMITED
        source = open_rows(X)
        self._check_columns(source)
        return RuleList(fit_rules(fitted, source, y, sample_weight, limit))

    def explain(self, X: Any, *, feature_names: Sequence[str] | None = None) -> list[str]:
        """Return the rule that gives each row's prediction.

        A row that stops at a split of ID3 gets that node's rule. One that C4.5 sends down several
        branches gets its prediction, and the rules that have the largest shares in it.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host or a GPU.
        feature_names : list of str, default=None
            The columns' names. By default the frame's, else x0, x1 and so on.

        Returns
        -------
        list of str
            One line for each row of X.
        """
        fitted = self._fitted(feature_names)
        with self._routed(X) as router:
            return explanations(fitted, router)

    def to_dot(
        self,
        *,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        details: bool = False,
        feature_names: Sequence[str] | None = None,
    ) -> str:
        """Return the tree in Graphviz's DOT language.

        Parameters
        ----------
        max_depth, max_leaves : int, default=None
            Show only the heaviest branches within these limits, as `plot` does. By default, all.
        details : bool, default=False
            Add each node's working, as `to_text` does.
        feature_names : list of str, default=None
            The columns' names. By default the frame's, else x0, x1 and so on.

        Returns
        -------
        str
            The source of one directed graph.
        """
        fitted = self._fitted(feature_names)
        max_depth = checks.check_optional_integer("max_depth", max_depth, 0)
        max_leaves = checks.check_optional_integer("max_leaves", max_leaves, 1)
        return tree_dot(fitted, max_depth, max_leaves, self._details(details))

    def to_html(
        self,
        *,
        title: str | None = None,
        details: bool = False,
        feature_names: Sequence[str] | None = None,
    ) -> str:
        """Return a page that shows the whole tree, with folding, class bars and search.

        Parameters
        ----------
        title : str, default=None
            The page's title. By default, the name of the class.
        details : bool, default=False
            Show the selected node's working, as `to_text` gives it.
        feature_names : list of str, default=None
            The columns' names. By default the frame's, else x0, x1 and so on.

        Returns
        -------
        str
            One HTML document, which works offline.
        """
        if title is not None and not isinstance(title, str):
            checks.refuse("title", "None or text", title)
        fitted = self._fitted(feature_names)
        return tree_html(fitted, title or type(self).__name__, self._details(details))

    def plot(
        self,
        *,
        ax: "Axes | None" = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        details: bool = False,
        feature_names: Sequence[str] | None = None,
    ) -> "Axes":
        """Draw the tree from left to right.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Where to draw. By default, in a new figure of the size that the tree needs.
        max_depth, max_leaves : int, default=None
            Show only the heaviest branches within these limits; dashed boxes say what is left out.
            Without `max_leaves`, as many are shown as stay legible, up to 24 and to depth 6.
        details : bool, default=False
            Add each node's working, as `to_text` does.
        feature_names : list of str, default=None
            The columns' names. By default the frame's, else x0, x1 and so on.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes that were drawn in.
        """
        from gputree.export.plot import plot_tree

        fitted = self._fitted(feature_names)
        checks.check_axes(ax)
        max_depth = checks.check_optional_integer("max_depth", max_depth, 0)
        max_leaves = checks.check_optional_integer("max_leaves", max_leaves, 1)
        return plot_tree(fitted, ax, max_depth, max_leaves, self._details(details))

    def plot_pruning(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw `pruning_table_`: the held-out score, or else the training cost, against size.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes that were drawn in.
        """
        from gputree.export.charts import pruning_chart

        fitted = self._fitted()
        if fitted.pruning_table is None:
            raise ValueError(
                "This tree has no pruning_table_ to draw. Fit with pruning='cost_complexity' or "
                "'entropy_loss', or call prune(max_leaves=...)."
            )
        checks.check_axes(ax)
        return pruning_chart(fitted.pruning_table, fitted.tree.n_leaves, ax)

    def _notebook_picture(self) -> str:
        """Return the HTML that a notebook shows below scikit-learn's box of parameters."""
        if not hasattr(self, "tree_"):
            return ""
        from gputree.export.plot import image_tag

        return image_tag(self._fitted())

    def _repr_html_inner(self) -> str:
        return super()._repr_html_inner() + self._notebook_picture()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if "text/html" in bundle:
            bundle["text/html"] += self._notebook_picture()
        return bundle
