"""The objects that are stored in this folder's pickles, and what is recorded about each.

Every release runs this file, so it uses only the public interface. Stored files were made from
these recipes: add new ones, and never change one.
"""

import hashlib
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline

import gputree
from gputree import pruning

FOLDER = Path(__file__).parent

#: A column of every type, most with gaps. `empty` holds nothing but gaps.
FRAME = pd.read_parquet(FOLDER / "rows.parquet").assign(empty=None)
FRAME["code"] = FRAME["code"].astype("category")
MATRIX = FRAME[["double", "single", "integer"]].to_numpy(np.float64, na_value=np.nan)

_ROW = np.arange(len(FRAME))
CLASSES = np.array(["no", "it's", "西"])[_ROW**2 // 7 % 3]
NUMBERS = _ROW**2 % 11 / 4
#: These follow a column, so that cross-validation leaves more than a root.
LEARNABLE_NUMBERS = np.round(MATRIX[:, 1] * 3) + NUMBERS / 4
TWO_CLASS_OUTPUTS = np.c_[_ROW % 2, _ROW // 4 % 3]
TWO_NUMBER_OUTPUTS = np.c_[NUMBERS, _ROW / 8]
#: Some are 0, so that a forest must remember which rows it drew from.
WEIGHTS = _ROW % 5 / 2

_TREE = {"device": "numpy", "max_depth": 3}
_FOREST = {"device": "numpy", "max_depth": 2, "n_estimators": 3, "random_state": 0}
_NEWTON = {"device": "numpy", "max_depth": 2, "max_iter": 3, "min_samples_leaf": 2}


class NamedTree(gputree.DecisionTreeClassifier):
    """A user's subclass, with an attribute and a result of its own."""

    def fit(self, X, y):
        super().fit(X, y)
        self.name = "churn"
        self.n_rows_ = len(y)
        return self


def _out_of_bag(forest, X, y, sample_weight=None):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
        return forest.set_params(bootstrap=True, oob_score=True).fit(X, y, sample_weight)


def _warm_started():
    forest = gputree.RandomForestRegressor(**_FOREST, warm_start=True)
    forest.set_params(n_estimators=2).fit(MATRIX, NUMBERS)
    return forest.set_params(n_estimators=3).fit(MATRIX, NUMBERS)


def _edited_forest():
    """One member is dropped, one has unpacked its `tree_`, and one is a pruned copy."""
    forest = gputree.RandomForestClassifier(**_FOREST).fit(FRAME, CLASSES)
    first, second, _ = forest.estimators_
    assert first.tree_.node_count > 1
    forest.estimators_ = [first, second.prune(max_leaves=2)]
    return forest


def _loaded():
    """A model file cannot hold the splitter, so `load` leaves a placeholder for it."""
    tree = gputree.DecisionTreeRegressor(**_TREE, pruning=pruning.CostComplexity(KFold(3)))
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        tree.fit(MATRIX, LEARNABLE_NUMBERS).save(path)
        return gputree.load(path)


def _cart():
    return gputree.DecisionTreeClassifier(**_TREE, class_weight="balanced").fit(FRAME, CLASSES)


def _c45():
    method = pruning.ErrorBased(confidence=0.4)
    return gputree.C45Classifier(**_TREE, pruning=method).fit(FRAME, CLASSES, WEIGHTS)


def _pruned():
    method = pruning.CostComplexity(cv=3, one_standard_error=False)
    return gputree.DecisionTreeRegressor(**_TREE, pruning=method).fit(FRAME, LEARNABLE_NUMBERS)


def _forest():
    forest = gputree.RandomForestClassifier(**_FOREST, class_weight={"no": 2.0})
    return _out_of_bag(forest, FRAME, CLASSES, WEIGHTS)


def _search():
    pipeline = Pipeline([("tree", gputree.DecisionTreeClassifier(device="numpy"))])
    grid = {"tree__max_depth": [2, 3], "tree__pruning": [pruning.Pessimistic()]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(MATRIX, MATRIX[:, 1] > 0.45)
    del search.scorer_  # Its class is private to scikit-learn, which may rename it.
    return search


#: Fitted estimators. Each is stored as a pickle, and as a model file.
MODELS = {
    "cart-classifier": _cart,
    "cart-regressor": lambda: gputree.DecisionTreeRegressor(**_TREE).fit(MATRIX, NUMBERS, WEIGHTS),
    "id3": lambda: gputree.ID3Classifier(device="numpy", max_depth=1).fit(FRAME, CLASSES),
    "c45": _c45,
    "several-outputs": lambda: gputree.DecisionTreeClassifier(**_TREE).fit(
        FRAME, TWO_CLASS_OUTPUTS
    ),
    "pruned": _pruned,
    "subclass": lambda: NamedTree(**_TREE).fit(MATRIX, CLASSES),
    "loaded": _loaded,
    "forest-classifier": _forest,
    "forest-regressor": _warm_started,
    "extra-classifier": lambda: gputree.ExtraTreesClassifier(**_FOREST).fit(FRAME, CLASSES),
    "extra-regressor": lambda: _out_of_bag(
        gputree.ExtraTreesRegressor(**_FOREST), MATRIX, TWO_NUMBER_OUTPUTS
    ),
    "edited-forest": _edited_forest,
    "member": lambda: _forest().estimators_[1],
}

#: The same, of classes that came after the unversioned pickles.
SINCE_VERSION_1 = {
    "extra-tree-classifier": lambda: gputree.ExtraTreeClassifier(**_TREE, random_state=0).fit(
        FRAME, CLASSES
    ),
    "extra-tree-regressor": lambda: gputree.ExtraTreeRegressor(**_TREE, random_state=0).fit(
        MATRIX, NUMBERS
    ),
    "friedman-classifier": lambda: gputree.GradientBoostingClassifier(**_FOREST, subsample=0.8).fit(
        FRAME, CLASSES, WEIGHTS
    ),
    "friedman-regressor": lambda: gputree.GradientBoostingRegressor(
        **_FOREST, loss="huber", n_iter_no_change=3
    ).fit(MATRIX, LEARNABLE_NUMBERS),
    "newton-classifier": lambda: gputree.HistGradientBoostingClassifier(
        **_NEWTON, class_weight="balanced", early_stopping=True
    ).fit(FRAME, CLASSES == "no"),
    "newton-regressor": lambda: gputree.HistGradientBoostingRegressor(
        **_NEWTON, loss="poisson"
    ).fit(FRAME, NUMBERS),
    "quantile-forest": lambda: gputree.RandomForestRegressor(**_FOREST, keep_targets=True).fit(
        MATRIX, NUMBERS
    ),
}

#: Whatever else users could have pickled.
OTHERS = {
    "unfitted": lambda: [
        gputree.C45Classifier(max_depth=2),
        gputree.DecisionTreeClassifier(pruning=pruning.ReducedError()),
        gputree.DecisionTreeRegressor(criterion="poisson"),
        gputree.ExtraTreesClassifier(7),
        gputree.ExtraTreesRegressor(bootstrap=True),
        gputree.ID3Classifier(criterion="gini"),
        gputree.RandomForestClassifier(class_weight={0: 2}),
        gputree.RandomForestRegressor(max_samples=0.5),
    ],
    "pruners": lambda: [
        pruning.CostComplexity(cv=3),
        pruning.EntropyLoss(alpha=0.5),
        pruning.ErrorBased(subtree_raising=False),
        pruning.Pessimistic(),
        pruning.PreValidation(),
        pruning.ReducedError(prune_ties=True),
    ],
    "tree": lambda: _c45().tree_,
    "rules": lambda: _cart().rules(),
    "pruning-path": lambda: _pruned().cost_complexity_pruning_path(MATRIX, NUMBERS),
    "search": _search,
}

#: The model that is also stored by `joblib.dump`.
DUMPED_BY_JOBLIB = "forest-classifier"


_ESTIMATOR_ATTRIBUTES = "estimator_", "estimators_", "init_"


def rows_for(model):
    """Return the table that the model was fitted on."""
    return FRAME if hasattr(model, "feature_names_in_") else MATRIX


def answers(model):
    """Return a model's public attributes and its predictions, as JSON values."""
    found = {}
    for name in dir(model):
        is_result = name.endswith("_") and not name.startswith("_")
        if is_result and name not in _ESTIMATOR_ATTRIBUTES and hasattr(model, name):
            found[name] = _as_json(getattr(model, name))
    X = rows_for(model)[::3]
    for method in ("predict", "predict_proba", "apply"):
        if hasattr(model, method):
            found[method] = _as_json(getattr(model, method)(X))
    if getattr(model, "keep_targets", False):
        found["predict_quantiles"] = _as_json(model.predict_quantiles(X, [0.1, 0.9]))
    if hasattr(model, "estimators_"):
        members = model.estimators_
        members = members.ravel() if isinstance(members, np.ndarray) else members
        found["estimators_"] = [_as_json(member.tree_) for member in members]
    return found


def _as_json(value):
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        return {name: _as_json(item) for name, item in value.items()}
    if hasattr(value, "node_count"):
        return hashlib.sha256(value.tobytes()).hexdigest()
    return value
