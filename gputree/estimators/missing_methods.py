"""Stand-ins for methods that only another kind of model has. Each says what to do instead."""

from typing import NoReturn

_FOR_RULE_LIST = "Fit a DecisionTreeClassifier, and call its rule_list."
_FOR_ONE_TREE = (
    "That is for a single tree: fit one, or take a member of estimators_ where there is one. "
    "For this model's reasons for each row, call explain(X)."
)
FOR_QUANTILES = (
    "Fit a RandomForestRegressor or an ExtraTreesRegressor with keep_targets=True. Or fit a "
    "HistGradientBoostingRegressor with loss='quantile' for each quantile."
)


class MissingMethod:
    """Raises `AttributeError`, so `hasattr` still tells which models have the method."""

    def __init__(self, advice: str) -> None:
        self._advice = advice

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: object, owner: type) -> NoReturn:
        raise AttributeError(f"{owner.__name__} has no {self._name}. {self._advice}")


class ManyTreesMixin:
    """What a forest or a booster lacks of a single tree's methods."""

    rule_list = MissingMethod(_FOR_RULE_LIST)
    rules = MissingMethod(_FOR_ONE_TREE)
    plot = MissingMethod(_FOR_ONE_TREE)
    to_text = MissingMethod(_FOR_ONE_TREE)
    to_dot = MissingMethod(_FOR_ONE_TREE)
    to_html = MissingMethod(_FOR_ONE_TREE)
    prune = MissingMethod(_FOR_ONE_TREE)
