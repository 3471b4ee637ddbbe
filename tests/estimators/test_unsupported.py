"""What docs/scikit-learn.md lists as unsupported raises, and is never silently ignored."""

import copy
import inspect
import pydoc

import numpy as np
import pytest
import scipy.sparse
import sklearn.tree
from sklearn.inspection import partial_dependence

import gputree
from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    ID3Classifier,
    RandomForestClassifier,
)
from tests.export.dependencies import needed

TWO = np.arange(12) % 2
THREE = np.arange(12) % 3
SEVERAL = np.c_[TWO, THREE]
X = np.c_[TWO, np.arange(12) // 3]
RISING = {"monotonic_cst": [1, 0]}


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (DecisionTreeRegressor(criterion=object()), TWO, "criterion must be"),
        (DecisionTreeClassifier(), scipy.sparse.csr_array(SEVERAL), "y is sparse"),
        (ID3Classifier(), SEVERAL, "one value for each"),
        (C45Classifier(), SEVERAL, "one value for each"),
        (DecisionTreeClassifier(pruning="pessimistic"), SEVERAL, "several outputs"),
        (RandomForestClassifier(30, oob_score=True, random_state=0), SEVERAL, "multioutput"),
        (DecisionTreeClassifier(**RISING), THREE, "multiclass"),
        (DecisionTreeRegressor(**RISING), SEVERAL, "multiple outputs"),
        (DecisionTreeRegressor(**RISING, categorical_features=[0]), TWO, "have no order"),
        (DecisionTreeClassifier(**RISING, pruning="error_based"), TWO, "Subtree raising"),
        (DecisionTreeRegressor(pruning="pessimistic"), TWO, "regression"),
        (DecisionTreeRegressor(pruning="error_based"), TWO, "regression"),
        (DecisionTreeRegressor(pruning="entropy_loss"), TWO, "regression"),
        (DecisionTreeClassifier(pruning="pessimistic", ccp_alpha=0.1), TWO, "both set"),
        (DecisionTreeClassifier(splitter="random", max_bins=9), TWO, "need no bins"),
        (ExtraTreesRegressor(max_bins=9), TWO, "need no bins"),
    ],
)
def test_a_fit_is_refused(model, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X, y)


ONE_TREE_ONLY = ["rule_list", "rules", "plot", "to_text", "to_dot", "to_html", "prune"]


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (ExtraTreesRegressor(2), ONE_TREE_ONLY),
        (RandomForestClassifier(2), [*ONE_TREE_ONLY, "predict_quantiles"]),
        (GradientBoostingClassifier(n_estimators=2), [*ONE_TREE_ONLY, "predict_quantiles"]),
        (HistGradientBoostingRegressor(max_iter=2), [*ONE_TREE_ONLY, "predict_quantiles"]),
        (DecisionTreeRegressor(), ["predict_quantiles"]),
    ],
)
def test_a_method_of_another_kind_of_model_is_absent_and_says_what_to_do(model, names):
    model.fit(X, TWO)
    for name in names:
        advice = f"{type(model).__name__} has no {name}\\. .*[Ff]it "
        with pytest.raises(AttributeError, match=advice):
            getattr(model, name)
    assert "fit" in dict(inspect.getmembers(type(model)))
    assert "predict(self" in pydoc.render_doc(type(model), renderer=pydoc.plaintext)


def test_tools_that_need_scikit_learns_own_class_refuse_ours():
    tree = DecisionTreeRegressor().fit(X, THREE)
    for tool in (sklearn.tree.plot_tree, sklearn.tree.export_text):
        with pytest.raises(ValueError, match="must be an instance"):
            tool(tree)
    with pytest.raises(ValueError, match="recursion"):
        partial_dependence(tree, X * 1.0, [0], method="recursion")
    with pytest.raises(ValueError, match="not yet supported"):
        needed("shap").TreeExplainer(tree)


def test_the_splits_of_a_fitted_tree_cannot_be_edited():
    tree = DecisionTreeClassifier().fit(X, TWO)
    member = RandomForestClassifier(1).fit(X, TWO)[0]
    for array in (
        tree.tree_.threshold,
        copy.deepcopy(tree).tree_.children_left,
        member.tree_.feature,
        member.tree_.value,
    ):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = -1


def test_a_loaded_forest_does_not_know_its_draws(tmp_path):
    RandomForestClassifier(2).fit(X, TWO).save(tmp_path / "model.json")
    with pytest.raises(AttributeError, match="does not keep estimators_samples_"):
        _ = gputree.load(tmp_path / "model.json").estimators_samples_
