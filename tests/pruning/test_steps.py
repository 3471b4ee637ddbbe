"""`pruning_steps_`: what each method compared, and what it decided."""

import pickle

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from gputree.pruning import EntropyLoss, ErrorBased, ReducedError
from gputree.pruning.error_based import estimated_errors
from tests.pruning.brute_force import CLASSIFIERS, frame_for
from tests.real import load

#: Each method, with how far above the subtree's figure a leaf's may be and still win.
METHODS = [
    ("pre_validation", 0),
    ("reduced_error", 0),
    (ReducedError(prune_ties=True), 0),
    ("pessimistic", 0),
    (ErrorBased(subtree_raising=False), 0.1),
    ("cost_complexity", 0),
    (EntropyLoss(alpha=3.0), 0),
]


def steps_of(model):
    return pd.DataFrame(model.pruning_steps_)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_verdicts_follow_from_the_figures_and_give_the_pruned_tree(estimator):
    X, y, weights = frame_for(estimator, 2, 400)
    full = estimator(pruning=None, max_depth=5, device="numpy").fit(X[:250], y[:250], weights[:250])
    tree = full.tree_
    assert not hasattr(full, "pruning_steps_")
    for method, allowance in METHODS:
        pruned = full.prune(method, X_val=X[250:], y_val=y[250:], sample_weight_val=weights[250:])
        steps = steps_of(pruned)
        is_pruned = steps.verdict == "pruned"
        excess = steps.as_leaf - steps.as_subtree - allowance
        assert (excess[is_pruned] < 1e-8).all(), method
        assert (excess[~is_pruned] > -1e-8).all(), method
        leaves = np.isin(np.arange(tree.node_count), steps.node[is_pruned])
        assert tree.collapsed(leaves).tobytes() == pruned.tree_.tobytes()
        assert steps.column.tolist() == X.columns[tree.feature[steps.node]].tolist()
        assert steps.depth.tolist() == tree.depth[steps.node].tolist()


def test_validation_figures_are_in_the_users_weights():
    X, y, weights = frame_for(DecisionTreeRegressor, 0, 200)
    weights = weights * 7
    stump = DecisionTreeRegressor(max_depth=1, device="numpy").fit(X[:100], y[:100])
    held_out = {"X_val": X[100:], "y_val": y[100:], "sample_weight_val": weights[100:]}
    for method in ("pre_validation", "reduced_error"):
        steps = stump.prune(method, **held_out).pruning_steps_
        assert steps.as_leaf == pytest.approx([weights[100:] @ (y[100:] - y[:100].mean()) ** 2])
        errors = y[100:] - stump.predict(X[100:])
        assert steps.as_subtree == pytest.approx([weights[100:] @ errors**2])


def test_quinlans_pessimistic_example():
    """20 cases with 7 errors, against three leaves with 4 in all."""
    X = np.repeat(["a", "b", "c"], [7, 6, 7])[:, None]
    y = [0] * 6 + [1] + [0] * 5 + [1] + [0] * 2 + [1] * 5
    steps = steps_of(ID3Classifier(pruning="pessimistic", device="numpy").fit(X, y))
    assert steps.round(3).to_numpy().tolist() == [[0, 0, "x0", 7.5, 7.497, "kept"]]


def test_cost_complexity_compares_costs_at_the_chosen_alpha():
    X, y = load("iris")
    model = DecisionTreeClassifier(ccp_alpha=0.02, device="numpy").fit(X, y)
    tree = model.tree_
    steps = steps_of(model)
    leaf_costs = (tree.impurity * tree.n_node_samples / 150 + 0.02)[~tree.is_split]
    assert steps.as_leaf[0] == pytest.approx(2 / 3 + 0.02)
    assert steps.as_subtree[0] == pytest.approx(leaf_costs.sum())
    assert (steps.verdict == "kept").sum() == tree.is_split.sum()
    assert len(steps) <= tree.node_count  # Nothing below a pruned split is listed.


def test_raising_lists_its_third_figure_whatever_the_memory(working_memory):
    X, y = load("credit-g")
    model = C45Classifier(device="numpy").fit(X, y)
    steps = steps_of(model)
    makes_leaf = steps.as_leaf <= np.minimum(steps.as_subtree, steps.as_branch) + 0.1
    raises = steps.as_branch <= steps.as_subtree + 0.1
    expected = np.select([makes_leaf, raises], ["pruned", "raised"], "kept")
    assert steps.verdict.tolist() == expected.tolist()
    assert "raised" in set(steps.verdict)
    assert steps.as_leaf.iloc[-1] == pytest.approx(
        estimated_errors(0.25, np.array(1000), np.array(300))
    )
    assert steps.equals(steps_of(model.set_params(memory_limit="200KB").fit(X, y)))


def test_a_tree_with_nothing_to_judge_has_no_steps():
    leaf = C45Classifier(device="numpy").fit([[0], [1]], [0, 0])
    assert steps_of(leaf).empty
    model = C45Classifier(device="numpy").fit(*load("iris"))
    assert steps_of(model.prune(max_leaves=100)).empty
    assert steps_of(model.prune(max_leaves=1)).verdict.tolist() == ["pruned"]
    assert not hasattr(model.set_params(pruning=None).fit(*load("iris")), "pruning_steps_")


def test_a_file_keeps_the_steps_unless_they_are_many(tmp_path, monkeypatch):
    model = C45Classifier(device="numpy").fit(*load("iris"))
    path = tmp_path / "model.json"
    model.save(path)
    assert steps_of(gputree.load(path)).equals(steps_of(model))

    monkeypatch.setattr("gputree.estimators.tree.base._MAX_SAVED_STEPS", 2)
    model.save(path)
    assert not hasattr(gputree.load(path), "pruning_steps_")
    assert steps_of(pickle.loads(pickle.dumps(model))).equals(steps_of(model))
