"""The methods by which people read a model. Matplotlib is imported only when one draws."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np

from gputree.estimators.model import Model
from gputree.estimators.parameters import whole
from gputree.export.dot import tree_dot
from gputree.export.html import tree_html
from gputree.export.rules import Rules, explanations, tree_rules
from gputree.export.text import tree_text
from gputree.tree.routing import Router

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _limit(name: str, value: Any, least: int) -> int | None:
    return None if value is None else whole(name, value, least)


def _limits(max_depth: Any, max_leaves: Any) -> tuple[int | None, int | None]:
    return _limit("max_depth", max_depth, 0), _limit("max_leaves", max_leaves, 1)


def _axes(ax: Any) -> "Axes | None":
    from matplotlib.axes import Axes

    if ax is not None and not isinstance(ax, Axes):
        raise ValueError(f"ax must be None or one Matplotlib Axes, not {ax!r}.")
    return ax


class PlotsImportances(Model):
    """For trees and forests alike."""

    if TYPE_CHECKING:

        @property
        def feature_importances_(self) -> np.ndarray: ...

    def plot_importances(
        self,
        *,
        ax: "Axes | None" = None,
        max_columns: int | None = 20,
        feature_names: Sequence[str] | None = None,
    ) -> "Axes":
        """Draw `feature_importances_`, largest first. Those beyond `max_columns` share a bar."""
        from gputree.export.charts import importance_chart

        names, limit = self._fitted(feature_names).names, _limit("max_columns", max_columns, 1)
        return importance_chart(names, self.feature_importances_, _axes(ax), limit)


class Readable(PlotsImportances):
    """For single trees."""

    if TYPE_CHECKING:

        def _routed(self, X: Any) -> AbstractContextManager[Router]: ...

    def to_text(
        self, *, max_depth: int | None = None, feature_names: Sequence[str] | None = None
    ) -> str:
        """Return the tree as indented rules: all of it, or the splits above `max_depth`.

        Columns are called by `feature_names`, else by the frame's names, else x0, x1 and so on.
        """
        return tree_text(self._fitted(feature_names), _limit("max_depth", max_depth, 0))

    def rules(self, *, feature_names: Sequence[str] | None = None) -> Rules:
        """Return a list with an if-then rule for each leaf, which prints as one rule a line.

        A rule has `conditions` (a text for each column), `prediction`, `probabilities`, `support`
        and `leaf`. In CART every row meets exactly one. In ID3 and C4.5 so does every row but
        those whose value has no branch at some split: they meet none, and `explain` covers them.
        """
        return tree_rules(self._fitted(feature_names))

    def explain(self, X: Any, *, feature_names: Sequence[str] | None = None) -> list[str]:
        """Return one line for each row of X: the rule that gives its prediction.

        A row that stops at a split of ID3 gets that node's rule. One that C4.5 sends down several
        branches gets its prediction, and the rules that have the largest shares in it.
        """
        fitted = self._fitted(feature_names)
        with self._routed(X) as router:
            return explanations(fitted, router)

    def to_dot(
        self,
        *,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> str:
        """Return the tree in Graphviz's DOT language: all of it, or cut as `plot` cuts it."""
        return tree_dot(self._fitted(feature_names), *_limits(max_depth, max_leaves))

    def to_html(
        self, *, title: str | None = None, feature_names: Sequence[str] | None = None
    ) -> str:
        """Return a page that works offline: the whole tree, with folding, class bars and search."""
        if title is not None and not isinstance(title, str):
            raise ValueError(f"title must be None or text, not {title!r}.")
        return tree_html(self._fitted(feature_names), title or type(self).__name__)

    def plot(
        self,
        *,
        ax: "Axes | None" = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> "Axes":
        """Draw the tree from left to right, and return the Axes.

        Parameters
        ----------
        ax : Axes, optional
            By default, a new figure of the size that the tree needs.
        max_depth, max_leaves : int, optional
            Show only the heaviest branches within these limits; dashed boxes say what is left out.
            Without `max_leaves`, as many are shown as stay legible, up to 24 and to depth 6.
        feature_names : list of str, optional
        """
        from gputree.export.plot import plot_tree

        return plot_tree(self._fitted(feature_names), _axes(ax), *_limits(max_depth, max_leaves))

    def plot_pruning(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw `pruning_table_`: the held-out score, or else the training cost, against size."""
        from gputree.export.charts import pruning_chart

        n_leaves = self._fitted().tree.n_leaves
        if not hasattr(self, "pruning_table_"):
            raise ValueError(
                "This tree has no pruning_table_ to draw. Fit with pruning='cost_complexity' or "
                "'entropy_loss', or call prune(max_leaves=...)."
            )
        return pruning_chart(self.pruning_table_, n_leaves, _axes(ax))

    def _notebook_picture(self) -> str:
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
