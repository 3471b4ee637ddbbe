"""The methods by which a tree or a forest leaves Python."""

import os

from gputree.estimators.loading import public_estimators
from gputree.estimators.model import Model
from gputree.export.saved import document
from gputree.export.writing import replacing


class Deployable(Model):
    def _public_class(self) -> type[Model]:
        """Return this class, or for a user's subclass the one of ours that it extends."""
        ours = public_estimators().values()
        return next(cls for cls in type(self).__mro__ if cls in ours)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, whole or not at all, for `gputree.load` of any later release.

        A RandomState among the parameters is saved as None. Of a splitter only the description is
        kept, so set `cv` again before fitting the loaded model anew.
        """
        fitted, cls = self._fitted(), self._public_class()
        names = [name for name in cls._get_param_names() if hasattr(self, name)]
        saved = document.Saved(cls.__name__, {name: getattr(self, name) for name in names}, fitted)
        with replacing(path) as draft:
            document.write(draft, saved)
