"""The methods by which people read a single tree."""

from collections.abc import Sequence

from gputree.estimators.model import Model
from gputree.export.text import tree_text


class Readable(Model):
    def to_text(
        self, *, max_depth: int | None = None, feature_names: Sequence[str] | None = None
    ) -> str:
        """Return the tree as indented rules: all of it, or the splits above `max_depth`.

        Columns are called by `feature_names`, else by the frame's names, else x0, x1 and so on.
        """
        fitted = self._fitted(feature_names)
        classes = fitted.classes[0] if fitted.classes else None
        return tree_text(fitted.tree, fitted.schema, fitted.names, classes, max_depth)
