"""The methods that need only the training rows: pessimistic, error-based and entropy loss."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from gputree import C45Classifier, DecisionTreeClassifier, ID3Classifier
from gputree.pruning import EntropyLoss, ErrorBased
from tests.grow.multiway_oracle import entropy, upper_limit
from tests.pruning.brute_force import CLASSIFIERS, assert_smallest_of_least_cost, frame_for
from tests.real import load
from tests.seeds import seeds


@pytest.mark.parametrize(
    ("class_counts", "n_leaves"), [([(9, 1), (1, 4), (3, 2)], 3), ([(9, 1), (2, 4), (2, 2)], 1)]
)
def test_pessimistic_pruning_keeps_a_split_that_saves_three_errors_but_not_two(
    class_counts, n_leaves
):
    """20 rows with 7 errors stay split into three leaves with 4 errors, but not with 5."""
    counts = np.ravel(class_counts)
    levels = np.repeat([0, 0, 1, 1, 2, 2], counts)
    y = np.repeat([0, 1, 0, 1, 0, 1], counts)
    assert ID3Classifier(pruning="pessimistic").fit(levels[:, None], y).get_n_leaves() == n_leaves


def bits(tree):
    return tree.weighted_n_node_samples * [entropy(shares) for shares in tree.value[:, 0]]


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize("seed", seeds(range(8), quick=[0, 1]))
def test_entropy_loss_gives_the_smallest_subtree_of_least_cost(estimator, seed):
    model = estimator(max_leaf_nodes=16, pruning=None).fit(*frame_for(estimator, seed, 200))
    for alpha in (0, 0.5, 2, 5, 11, 30):
        pruned = model.prune(EntropyLoss(alpha))
        assert_smallest_of_least_cost(pruned.tree_, model.tree_, bits, alpha)


def test_a_methods_options_nest_in_a_grid_search():
    search = GridSearchCV(C45Classifier(pruning=EntropyLoss()), {"pruning__alpha": [1e3, 2]})
    assert search.fit(*load("iris")).best_params_ == {"pruning__alpha": 2}


def estimated_errors(tree):
    leaves = ~tree.is_split
    return sum(map(upper_limit, tree.weighted_n_node_samples[leaves], tree.errors[leaves].round(9)))


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, ID3Classifier])
@pytest.mark.parametrize("name", ["credit-g", "vote", "soybean"])
@pytest.mark.filterwarnings("ignore:.*like an ID")
def test_after_raising_each_leaf_counts_the_rows_that_reach_it(estimator, name):
    X, y = load(name)
    model = estimator(pruning="error_based").fit(X, y)
    tree = model.tree_
    counts = np.zeros((tree.node_count, model.n_classes_))
    np.add.at(counts, (model.apply(X), model.classes_.searchsorted(y)), 1)
    np.testing.assert_allclose(
        tree.over_subtrees(counts), tree.value[:, 0] * tree.n_node_samples[:, None]
    )

    without_raising = estimator(pruning=ErrorBased(subtree_raising=False)).fit(X, y)
    assert estimated_errors(tree) <= estimated_errors(without_raising.tree_)


@pytest.mark.parametrize("method", ["error_based", "pessimistic"])
def test_huge_weights_keep_every_split_that_saves_an_error(method):
    X = np.repeat([[0], [1]], 10, axis=0)
    y = [0] * 9 + [1] * 10 + [0]
    model = C45Classifier(device="numpy", pruning=method).fit(X, y, np.full(20, 1e300))
    assert model.predict([[0], [1]]).tolist() == [0, 1]
    assert "1e+301 cases" in model.to_text()


@pytest.mark.parametrize("weight", [1e-300, 1 / 20])
def test_c45_says_when_the_weights_are_too_light_to_split(weight):
    X = np.arange(20)[:, None]
    y = np.arange(20) < 15
    with pytest.warns(UserWarning, match="counts weights as cases"):
        model = C45Classifier(device="numpy").fit(X, y, np.full(20, weight))
    np.testing.assert_allclose(model.predict_proba([[0]]), [[0.25, 0.75]])
