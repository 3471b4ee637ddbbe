"""Saved models as the commands see them: their kind, their size, and their classes by name."""

from enum import StrEnum
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator

from gputree import load
from gputree.files.phrases import count_phrase, list_phrase


class Kind(StrEnum):
    """What a model is, as messages call it."""

    tree = "tree"
    forest = "forest"
    booster = "booster"


def kind_of(model: BaseEstimator) -> Kind:
    """Return what kind of model this is."""
    if hasattr(model, "tree_"):
        return Kind.tree
    return Kind.forest if model._fitted().boosting is None else Kind.booster


def load_to_predict(path: Path) -> BaseEstimator:
    """Load a model of one output, which then takes a table with the columns `Fitted.names`."""
    model = load(path)
    fitted = model._fitted()
    if fitted.n_outputs > 1:
        raise ValueError(f"{path} has several outputs. Predict with it in Python.")
    # A model that was fitted to an array has no names, and would warn of those that X has.
    model.feature_names_in_ = np.array(fitted.names, object)
    return model


def describe_size(model: BaseEstimator) -> str:
    """Return a phrase such as "3 trees, 12 leaves, depth 2"."""
    trees = model._fitted().trees
    n_leaves = 0
    depth = 0
    for tree in trees:
        n_leaves += tree.n_leaves
        depth = max(depth, tree.max_depth)
    size = f"{count_phrase(n_leaves, 'leaf', 'leaves')}, depth {depth}"
    return size if kind_of(model) == Kind.tree else f"{count_phrase(len(trees), 'tree')}, {size}"


def find_class(model: BaseEstimator, name: str, flag: str) -> int:
    """Return the index of the class that prints as `name`. Its case may differ if only one fits."""
    names = [str(label) for label in getattr(model, "classes_", ())]
    if name in names:
        return names.index(name)
    similar = [index for index, other in enumerate(names) if other.casefold() == name.casefold()]
    if len(similar) == 1:
        return similar[0]
    reason = f"its classes are {list_phrase(names)}" if names else "it predicts numbers"
    raise ValueError(f"{flag} {name} is not a class of the model: {reason}.")
