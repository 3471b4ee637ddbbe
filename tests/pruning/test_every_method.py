"""What holds for every pruning method, and what each says of bad input."""

import numpy as np
import pytest

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.pruning import CostComplexity, EntropyLoss, ErrorBased, ReducedError
from tests.pruning.brute_force import CLASSIFIERS, frame_for

FOR_ANY_TARGET = ["pre_validation", "reduced_error", "cost_complexity"]
FOR_CLASSES = ["pessimistic", "error_based", "entropy_loss"]

each_estimator_and_method = pytest.mark.parametrize(
    ("estimator", "method"),
    [(estimator, method) for estimator in CLASSIFIERS for method in FOR_ANY_TARGET + FOR_CLASSES]
    + [(DecisionTreeRegressor, method) for method in FOR_ANY_TARGET],
)


@each_estimator_and_method
def test_each_method_prunes_each_tree_alike_on_every_back_end(device, estimator, method):
    X, y, weights = frame_for(estimator, 3, 400)

    def fit(**parameters):
        return estimator(max_depth=5, min_samples_leaf=1, **parameters).fit(X, y, weights)

    model = fit(pruning=method, device=device)
    expected = fit(pruning=method, device="numpy")
    assert model.tree_.tobytes() == expected.tree_.tobytes()
    for name, column in getattr(expected, "pruning_table_", {}).items():
        assert np.array_equal(model.pruning_table_[name], column)
    for name, column in expected.pruning_steps_.items():
        assert np.array_equal(model.pruning_steps_[name], column)
    assert model.get_n_leaves() < fit(pruning=None).get_n_leaves()
    assert len(model.to_text().splitlines()) == max(model.tree_.node_count - 1, 1)


@each_estimator_and_method
def test_prune_gives_fits_tree_and_leaves_the_original(estimator, method):
    X, y, weights = frame_for(estimator, 1, 500)
    training = {"X": X[:300], "y": y[:300], "sample_weight": weights[:300]}
    held_out = {}
    if method in ("pre_validation", "reduced_error", "entropy_loss"):
        held_out = {"X_val": X[300:], "y_val": y[300:], "sample_weight_val": weights[300:]}
    full = estimator(pruning=None).fit(**training)
    full_bytes = full.tree_.tobytes()

    pruned = full.prune(method, **training, **held_out)

    expected = estimator(pruning=method).fit(**training, **held_out)
    assert pruned.tree_.tobytes() == expected.tree_.tobytes()
    assert pruned.pruning == method
    assert full.tree_.tobytes() == full_bytes
    assert full.pruning is None


@pytest.mark.slow
def test_a_chain_2999_deep_prunes():
    X = np.arange(3000)[:, None]
    y = X[:, 0] % 2
    model = DecisionTreeClassifier(device="numba").fit(X, y)
    assert model.prune("reduced_error", X_val=X, y_val=y).get_n_leaves() == 3000
    assert model.prune(EntropyLoss(0.1)).get_n_leaves() == 3000
    for method in ("pessimistic", ErrorBased(subtree_raising=False)):
        assert model.prune(method).get_n_leaves() < 3000
    assert model.prune(max_leaves=100).get_n_leaves() <= 100


X = np.arange(8.0).reshape(4, 2)
Y = [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("held_out", "message"),
    [
        ({"X_val": X[:, :1], "y_val": Y}, "X_val does not have the columns"),
        ({"X_val": X[:0], "y_val": []}, "X_val is empty"),
        ({"X_val": X}, "X_val and y_val must be passed together"),
        ({"X_val": X, "y_val": Y[:2]}, "y_val must have one value"),
        ({"X_val": X, "y_val": [*"0011"]}, "y_val has none of the classes"),
    ],
)
def test_bad_validation_rows_are_refused(held_out, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(pruning="reduced_error").fit(X, Y, **held_out)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"pruning": "cost_complexity"}, "cv=5 asks for more folds than"),
        ({"pruning": "pessimistic", "ccp_alpha": 0.1}, "ccp_alpha and pruning are both set"),
        ({"pruning": CostComplexity(cv=1)}, "cv must be"),
        ({"pruning": CostComplexity(cv=[])}, "cv gave no folds"),
        ({"pruning": CostComplexity(scoring="roc_auc")}, "scoring must be"),
        ({"pruning": CostComplexity(cost="loss")}, "cost must be"),
        ({"pruning": ErrorBased(confidence=0.9)}, "confidence must be"),
        ({"pruning": EntropyLoss(-1)}, "alpha must be"),
        ({"pruning": ReducedError("yes")}, "prune_ties must be"),
    ],
)
def test_bad_options_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(**parameters).fit(X, Y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either a pruning method or max_leaves"),
        ({"max_leaves": 0}, "max_leaves must be"),
        ({"method": "reduced_error"}, "Pass X_val and y_val"),
        ({"method": "error_based"}, "Pass X and y"),
        ({"method": "cost_complexity"}, "Pass X and y"),
        ({"method": "error_based", "X": X[:3], "y": Y[:3]}, "rows that the tree was grown on"),
    ],
)
def test_prune_says_what_it_lacks(arguments, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit(X, Y).prune(**arguments)


@pytest.mark.parametrize("method", FOR_CLASSES)
def test_methods_that_count_classes_refuse_regression(method):
    with pytest.raises(ValueError, match="does not suit regression"):
        DecisionTreeRegressor(pruning=method).fit(X, Y)


def test_unused_validation_rows_are_warned_of():
    with pytest.warns(UserWarning, match="X_val is not used"):
        DecisionTreeClassifier().fit(X, Y, X_val=X, y_val=Y)
