"""Saved models as the commands see them: their kind, columns and size, and classes by name."""

from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from gputree import load
from gputree.estimators.rule_list.model import RuleList
from gputree.files.phrases import count_phrase, list_phrase
from gputree.files.readings import STANDARD
from gputree.table.column import Column


class Kind(StrEnum):
    """What a model is, as messages call it."""

    tree = "tree"
    forest = "forest"
    booster = "booster"
    rule_list = "rule list"


class Signature(NamedTuple):
    """What a model of any kind reads and predicts."""

    names: list[str]
    columns: list[Column]
    formats: list[str]  #: each column's decimal mark or date format in the file of `fit`
    classes: np.ndarray | None  #: None for regression
    target_name: str | None


def kind_of(model: BaseEstimator) -> Kind:
    """Return what kind of model this is."""
    if isinstance(model, RuleList):
        return Kind.rule_list
    if hasattr(model, "tree_"):
        return Kind.tree
    return Kind.forest if model._fit_result.boosting is None else Kind.booster


def signature_of(model: BaseEstimator) -> Signature:
    """Return the signature of a model of one output."""
    fitted = model._fit_result
    is_list = kind_of(model) == Kind.rule_list  # It comes from Python, and knows of no file.
    formats = None if is_list else fitted.file_formats
    return Signature(
        names=fitted.names,
        columns=list(fitted.schema.columns),
        formats=list(formats or [STANDARD] * len(fitted.names)),
        classes=getattr(model, "classes_", None),
        target_name=None if is_list else fitted.target_name,
    )


def load_to_predict(path: Path) -> BaseEstimator:
    """Load a model of one output, which then takes a table with its signature's `names`."""
    model = load(path)
    if getattr(model, "n_outputs_", 1) > 1:
        raise ValueError(f"{path} has several outputs. Predict with it in Python.")
    # A model that was fitted to an array has no names, and would warn of those that X has.
    model.feature_names_in_ = np.array(signature_of(model).names, object)
    return model


def describe_size(model: BaseEstimator) -> str:
    """Return a phrase such as "3 trees, 12 leaves, depth 2"."""
    if kind_of(model) == Kind.rule_list:
        return f"{count_phrase(len(model), 'rule')} and a default"
    trees = model._fitted().trees
    n_leaves = 0
    depth = 0
    for tree in trees:
        n_leaves += tree.n_leaves
        depth = max(depth, tree.max_depth)
    size = f"{count_phrase(n_leaves, 'leaf', 'leaves')}, depth {depth}"
    return size if kind_of(model) == Kind.tree else f"{count_phrase(len(trees), 'tree')}, {size}"


def match_class(name: str, names: list[str]) -> int | None:
    """Return the index of `name` among `names`. Its case may differ if only one fits."""
    if name in names:
        return names.index(name)
    similar = [index for index, other in enumerate(names) if other.casefold() == name.casefold()]
    return similar[0] if len(similar) == 1 else None


def find_class(model: BaseEstimator, name: str, flag: str) -> int:
    """Return the index of the model's class that prints as `name`."""
    names = [str(label) for label in getattr(model, "classes_", ())]
    index = match_class(name, names)
    if index is not None:
        return index
    reason = f"its classes are {list_phrase(names)}" if names else "it predicts numbers"
    raise ValueError(f"{flag} {name} is not a class of the model: {reason}.")
