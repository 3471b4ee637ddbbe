"""One tree from each peer, with no limit but the depth.

LightGBM and XGBoost cut each column into 255 bins first, so they try far fewer cuts than an exact
tree. With more than two classes they grow a tree for each class, as they have no other way.
"""

from typing import Any


def lightgbm_options(n_classes: int, depth: int, threads: int) -> dict[str, Any]:
    """Naming the layout spares LightGBM a trial of both."""
    objective = {0: "l2", 2: "binary"}.get(n_classes, "multiclass")
    options = {"objective": objective, "num_class": n_classes if n_classes > 2 else 1}
    options |= {"max_depth": depth, "num_leaves": 2**depth, "verbose": -1, "num_threads": threads}
    return options | {"min_data_in_leaf": 1, "min_sum_hessian_in_leaf": 0, "force_col_wise": True}


def xgboost_options(n_classes: int, depth: int, threads: int) -> dict[str, Any]:
    objective = {0: "reg:squarederror", 2: "binary:logistic"}.get(n_classes, "multi:softprob")
    options = {"objective": objective, "max_depth": depth, "min_child_weight": 0, "reg_lambda": 0}
    return (
        options
        | {"eta": 1, "nthread": threads}
        | ({"num_class": n_classes} if n_classes > 2 else {})
    )
