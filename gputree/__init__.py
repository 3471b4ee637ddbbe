"""Exact decision trees at histogram speed, the same on GPU and CPU."""

from gputree.estimators.classifier import DecisionTreeClassifier
from gputree.estimators.regressor import DecisionTreeRegressor

__version__ = "0.1.0"
__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor"]
