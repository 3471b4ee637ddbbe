"""`load`: brings back the estimator that a model file describes."""

import os
from typing import Any

from sklearn.base import is_classifier

from gputree.estimators.base import BaseModel
from gputree.estimators.boosting.base import BaseBooster
from gputree.estimators.boosting.gradient_boosting import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from gputree.estimators.boosting.hist_gradient_boosting import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from gputree.estimators.ensemble.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from gputree.estimators.ensemble.random_forest import RandomForestClassifier, RandomForestRegressor
from gputree.estimators.rule_list.model import RuleList
from gputree.estimators.rule_list.saved import holds_rules, read_rules
from gputree.estimators.tree.c45 import C45Classifier
from gputree.estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.estimators.tree.extra_tree import ExtraTreeClassifier, ExtraTreeRegressor
from gputree.estimators.tree.id3 import ID3Classifier
from gputree.export.fitted import Fitted
from gputree.export.saved import document
from gputree.export.saved.values import require
from gputree.export.writing import path_of

_CLASSES: list[type[BaseModel]] = [
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    ID3Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
]
#: The only classes that a file can name.
ESTIMATORS = {cls.__name__: cls for cls in _CLASSES}


def load(path: str | os.PathLike[str]) -> Any:
    """Return the fitted estimator or rule list that `save` wrote, in this or an earlier release.

    Nothing in the file is run, so unlike a pickle it need not be trusted.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    estimator or RuleList
        Of the class that was saved, or for a user's subclass of its base in gputree.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or comes from a later version of the format.

    Examples
    --------
    >>> import gputree
    >>> gputree.DecisionTreeClassifier().fit([[1], [3]], ["no", "yes"]).save("late.json")
    >>> gputree.load("late.json").predict([[4]]).tolist()
    ['yes']
    """
    path = path_of(path)
    with document.errors_naming(path):
        if holds_rules(path):
            return RuleList(read_rules(path))
        name, parameters, fitted = document.read(path)
        require(name in ESTIMATORS, f"{name!r} is not an estimator of gputree")
        cls = ESTIMATORS[name]
        unknown = sorted(set(parameters) - set(cls._get_param_names()))
        require(not unknown, f"{name} has no parameters {unknown} in this release")
        model = cls(**cls._absent_parameters() | parameters)
        require(_could_have_fitted(model, fitted), f"its trees are not those of a {name}")
        model._adopt(fitted)
    return model


def _could_have_fitted(model: BaseModel, fitted: Fitted) -> bool:
    """Whether `fitted` has the targets, and the rule for missing values, of this kind of model."""
    algorithm = next(iter(model._criteria.values()))  # They differ only in their criteria.
    if is_classifier(model) != (fitted.classes is not None):
        return False
    if isinstance(model, BaseBooster) != (fitted.boosting is not None):
        return False
    if algorithm.multiway and fitted.n_outputs > 1:
        return False
    return fitted.trees[0].missing == algorithm.missing
