"""Exact decision trees at histogram speed, the same on GPU and CPU."""

from gputree import pruning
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
from gputree.estimators.load import ESTIMATORS as _ESTIMATORS
from gputree.estimators.load import load
from gputree.estimators.pickles import unversioned as _unversioned
from gputree.estimators.pickles.standalone import _unpickle as _unpickle
from gputree.estimators.rank_splits import rank_splits
from gputree.estimators.rule_list.model import RuleList
from gputree.estimators.tree.c45 import C45Classifier
from gputree.estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.estimators.tree.extra_tree import ExtraTreeClassifier, ExtraTreeRegressor
from gputree.estimators.tree.id3 import ID3Classifier
from gputree.files.read_table import read_table
from gputree.version import __version__ as __version__

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "ID3Classifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RuleList",
    "load",
    "pruning",
    "rank_splits",
    "read_table",
]

_unversioned.install(_ESTIMATORS)
