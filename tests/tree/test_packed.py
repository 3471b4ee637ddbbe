"""Packing a forest's tree loses nothing."""

import pytest

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.tree.packed import PackedTree
from tests.problems import random_frame, random_problem


@pytest.mark.parametrize("seed", range(6))
def test_a_tree_of_numbers_unpacks_to_its_bytes(seed):
    tree = random_problem(seed, 300).fit(device="numpy").tree_
    assert PackedTree.of(tree).unpacked().tobytes() == tree.tobytes()


@pytest.mark.parametrize(
    ("estimator", "n_classes"), [(DecisionTreeClassifier, 3), (DecisionTreeRegressor, 0)]
)
def test_a_tree_of_categories_unpacks_to_its_bytes(estimator, n_classes):
    tree = estimator(device="numpy").fit(*random_frame(1, 300, n_classes)).tree_
    assert len(tree.levels)
    assert PackedTree.of(tree).unpacked().tobytes() == tree.tobytes()


def test_a_lone_leaf_unpacks_to_its_bytes():
    tree = DecisionTreeClassifier().fit([[0], [1]], [1, 1]).tree_
    assert PackedTree.of(tree).unpacked().tobytes() == tree.tobytes()
