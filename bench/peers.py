"""One tree from each peer, with no limit but the depth.

LightGBM and XGBoost cut each column into 255 bins first, so they try far fewer cuts than an exact
tree. With more than two classes they grow a tree for each class. scikit-learn has one thread, and
gets the levels of text columns as integers.
"""

from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import sklearn.tree
import xgboost

DEPTH = 12
#: From rows to classes or numbers.
Predict = Callable[[Any], np.ndarray]


def lightgbm_options(n_classes: int, threads: int) -> dict[str, Any]:
    """Naming the layout spares LightGBM a trial of both, and the pool 17 GB on a wide table."""
    objective = {0: "l2", 2: "binary"}.get(n_classes, "multiclass")
    options = {"objective": objective, "num_class": n_classes if n_classes > 2 else 1}
    options |= {"max_depth": DEPTH, "num_leaves": 2**DEPTH, "learning_rate": 1, "verbose": -1}
    options |= {"min_data_in_leaf": 1, "min_sum_hessian_in_leaf": 0, "force_col_wise": True}
    return options | {"num_threads": threads, "histogram_pool_size": 1024}


def xgboost_options(n_classes: int, threads: int) -> dict[str, Any]:
    objective = {0: "reg:squarederror", 2: "binary:logistic"}.get(n_classes, "multi:softprob")
    options = {"objective": objective, "max_depth": DEPTH, "min_child_weight": 0, "reg_lambda": 0}
    options |= {"num_class": n_classes} if n_classes > 2 else {}
    return options | {"eta": 1, "nthread": threads}


def _answers(found: np.ndarray, n_classes: int) -> np.ndarray:
    return found.argmax(axis=1) if n_classes > 2 else found > 0.5 if n_classes else found


def lightgbm_bins(X: Any, y: np.ndarray, n_classes: int, threads: int) -> lightgbm.Dataset:
    return lightgbm.Dataset(X, y, params=lightgbm_options(n_classes, threads)).construct()


def lightgbm_tree(table: lightgbm.Dataset, n_classes: int, threads: int) -> Predict:
    model = lightgbm.train(lightgbm_options(n_classes, threads), table, 1)
    return lambda X: _answers(model.predict(X), n_classes)


def xgboost_bins(X: Any, y: np.ndarray, n_classes: int, threads: int) -> xgboost.DMatrix:
    return xgboost.QuantileDMatrix(X, y, nthread=threads, enable_categorical=True)


def xgboost_tree(table: xgboost.DMatrix, n_classes: int, threads: int) -> Predict:
    model = xgboost.train(xgboost_options(n_classes, threads), table, 1)
    return lambda X: _answers(model.inplace_predict(X), n_classes)


#: Each one's two steps: binning, and growing.
BOOSTERS = {"LightGBM": (lightgbm_bins, lightgbm_tree), "XGBoost": (xgboost_bins, xgboost_tree)}


def boosted(name: str, X: Any, y: np.ndarray, n_classes: int, threads: int) -> Predict:
    bins, tree = BOOSTERS[name]
    return tree(bins(X, y, n_classes, threads), n_classes, threads)


def as_numbers(X: Any) -> Any:
    if not isinstance(X, pd.DataFrame):
        return X
    return X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)


def scikit_learn_tree(X: Any, y: np.ndarray, n_classes: int, depth: int | None) -> Any:
    kind = sklearn.tree.DecisionTreeClassifier if n_classes else sklearn.tree.DecisionTreeRegressor
    return kind(max_depth=depth, random_state=0).fit(X, y)
