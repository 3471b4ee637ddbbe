"""What every estimator, tree or forest, knows once it is fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from gputree.estimators.rows import Answers
from gputree.export.fitted import Fitted
from gputree.table.schema import Schema
from gputree.tree.model import Tree

#: Fitted attributes that are saved as they are, where a model has them.
_NOTED = "device_", "max_features_"
_TABLE = "pruning_table_"


class Model(BaseEstimator):
    tree_: Tree
    _schema: Schema
    _answers: Answers

    def _fitted(self, feature_names: Sequence[str] | None = None) -> Fitted:
        """Columns are called by `feature_names`, else by the frame's names, else x0, x1..."""
        check_is_fitted(self)
        names: Any = feature_names
        if names is None:
            names = getattr(self, "feature_names_in_", None)
        elif isinstance(names, str) or len(names) != self.n_features_in_:
            raise ValueError(
                f"feature_names must be a list of {self.n_features_in_} names, not {names!r}."
            )
        notes = {name: getattr(self, name) for name in _NOTED if hasattr(self, name)}
        notes |= {f"{_TABLE}{name}": values for name, values in getattr(self, _TABLE, {}).items()}
        if self._answers.class_factors is not None:
            notes["class_factors"] = self._answers.class_factors
        classes = None if self._answers.classes is None else [self._answers.classes]
        names = None if names is None else list(map(str, names))
        return Fitted([self.tree_], self._schema, names, classes, notes)

    def _restore(self, fitted: Fitted) -> None:
        """Become the model whose `_fitted` this is."""
        notes: dict[str, Any] = dict(fitted.notes)
        self.tree_, self._schema = fitted.tree, fitted.schema
        self._answers = Answers(fitted.classes and fitted.classes[0], notes.get("class_factors"))  # type: ignore[arg-type]
        self.n_features_in_, self.n_outputs_ = len(fitted.schema.columns), fitted.n_outputs
        if fitted.feature_names is not None:
            self.feature_names_in_ = np.array(fitted.feature_names, object)
        if fitted.classes is not None:
            self.classes_, self.n_classes_ = fitted.classes[0], len(fitted.classes[0])
        self.__dict__.update({name: notes[name] for name in _NOTED if name in notes})
        if table := {k.removeprefix(_TABLE): v for k, v in notes.items() if k.startswith(_TABLE)}:
            self.pruning_table_ = Bunch(**table)
