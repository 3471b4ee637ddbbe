"""A CART tree or forest as scikit-learn's own estimator, for the tools that insist on one.

scikit-learn has no public way to build a fitted estimator. So one is fitted to placeholder rows,
and its trees are then replaced through the state that pickle uses.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import sklearn.ensemble
import sklearn.tree
from sklearn.base import BaseEstimator

from gputree.export.fitted import Fitted
from gputree.pruning import ErrorBased
from gputree.tree.tree import Missing, Tree

#: The fields of scikit-learn's nodes that a Tree has under the same name, with the same meaning.
_SHARED_FIELDS = ("feature", "impurity", "n_node_samples", "weighted_n_node_samples")
#: scikit-learn reads False as 0 and True as 1.
_BOOLEAN_THRESHOLD = 0.5
#: Numbers count as equal within this share of their column's largest, which allows for rounding.
_GRID_TOLERANCE = 2.0**-48


def to_sklearn(fitted: Fitted, name: str, parameters: Mapping[str, Any]) -> Any:
    """Return scikit-learn's estimator called `name`, fitted, with this model's nodes.

    It gets those of `parameters` that it also has. A ValueError says why if it cannot express
    the model.
    """
    if fitted.boosting is not None:
        raise ValueError(
            f"to_sklearn converts trees and forests, but not a {name}. To explain it, use "
            "shap_values. To score it without gputree, use to_onnx or to_sql."
        )
    if fitted.trees[0].missing != Missing.ONE_SIDE:
        raise ValueError(
            f"scikit-learn cannot express the trees of {name}: its splits have two branches, and "
            "send a missing value down one. Use DecisionTreeClassifier."
        )
    model = _fit_placeholder(name, fitted)
    is_forest = hasattr(model, "estimators_")
    members = model.estimators_ if is_forest else [model]
    converter = _NodeConverter(fitted, _records_margins(name, parameters))
    for member, tree in zip(members, fitted.trees, strict=True):
        _replace_tree(member, tree, converter)
        _copy_parameters(member, parameters)
        member.max_features_ = fitted.notes.get("max_features_", member.max_features_)
    if is_forest:
        _copy_parameters(model, parameters)
    if fitted.classes is not None:
        model.classes_ = fitted.classes[0] if fitted.n_outputs == 1 else list(fitted.classes)
    if fitted.feature_names is not None:
        model.feature_names_in_ = np.array(fitted.feature_names, object)
    if parameters.get("bootstrap") or parameters.get("pruning"):  # Each tree saw only some rows.
        _warn_of_values_on_thresholds(fitted)
    return model


def _warn_of_values_on_thresholds(fitted: Fitted) -> None:
    """Warn of columns in which rows that a tree did not see are likely to lie on its thresholds."""
    splits = []
    for tree in fitted.trees:
        has_margin = tree.is_split & (tree.margin > 0)
        splits.append(np.stack([tree.feature, tree.threshold, tree.margin])[:, has_margin])
    columns, thresholds, margins = np.concatenate(splits, axis=1)
    names = []
    for index in np.unique(columns).astype(int):
        is_its = columns == index
        is_rounded = fitted.schema.columns[index].dtype == np.float64
        if is_rounded and _has_inexact_grid(thresholds[is_its], margins[is_its]):
            names.append(fitted.names[index])
    if names:
        warnings.warn(
            f"scikit-learn rounds values to float32, and those of {names} seem evenly spaced. Rows "
            "that lie on a threshold, even training rows, may then get another answer. For the "
            "same answers, convert X to float32 and fit again.",
            stacklevel=4,
        )


def _has_inexact_grid(thresholds: np.ndarray, margins: np.ndarray) -> bool:
    """Whether a column's splits show evenly spaced values that are not short decimals.

    Scaled counts are so. Only rounding decides on which side of a midpoint such a value lies.
    """
    values = np.unique(np.concatenate([thresholds - margins, thresholds + margins]))
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = values.astype(np.float32)
        decimals = rounded.astype(str).astype(float)
        tolerance = _GRID_TOLERANCE * np.abs(values).max()
        if (np.fmin(abs(values - decimals), abs(values - rounded)) <= tolerance).all():
            return False
    gaps = np.diff(values)
    gaps = np.sort(gaps[gaps > tolerance])
    # Among many gaps, a few are alike by chance.
    return bool((np.diff(gaps) <= tolerance).sum() > len(gaps) // 100)


def _fit_placeholder(name: str, fitted: Fitted) -> BaseEstimator:
    """Fit the class to blank rows of the right shape, so that it sets up its own private parts."""
    if fitted.classes is None:
        n_labels = [1] * fitted.n_outputs
    else:
        n_labels = [len(classes) for classes in fitted.classes]
    # Each label occurs at least twice, or scikit-learn warns that y looks like regression.
    n_rows = 2 * max(n_labels)
    X = np.zeros((n_rows, len(fitted.schema.columns)), np.float32)
    y = np.arange(n_rows)[:, None] % n_labels
    if fitted.n_outputs == 1:
        y = y[:, 0]

    if hasattr(sklearn.ensemble, name):
        model = getattr(sklearn.ensemble, name)(random_state=0, n_estimators=len(fitted.trees))
    else:
        model = getattr(sklearn.tree, name)(random_state=0)
    return model.fit(X, y)


def _replace_tree(member: BaseEstimator, tree: Tree, converter: "_NodeConverter") -> None:
    """Give one of scikit-learn's tree estimators the nodes and values of `tree`."""
    tree_class, arguments, state = member.tree_.__reduce__()
    state["nodes"] = converter.convert(tree, state["nodes"].dtype)
    state["values"] = np.ascontiguousarray(tree.value)
    state["max_depth"] = tree.max_depth
    state["node_count"] = tree.node_count
    # A new object, as in unpickling. A used one would keep its buffers, and overrun them.
    member.tree_ = tree_class(*arguments)
    member.tree_.__setstate__(state)


def _copy_parameters(estimator: BaseEstimator, parameters: Mapping[str, Any]) -> None:
    accepted = estimator.get_params(deep=False)
    estimator.set_params(**{name: parameters[name] for name in accepted if name in parameters})


def _records_margins(name: str, parameters: Mapping[str, Any]) -> bool:
    """Whether a margin of 0 always means that a split lies between adjacent floats.

    Random cuts, and the subtrees that error-based pruning raises, have 0 for an unknown margin.
    """
    has_random_cuts = name.startswith("ExtraTrees") or parameters.get("splitter") == "random"
    pruning = parameters.get("pruning")
    raises_subtrees = pruning == ErrorBased.name or isinstance(pruning, ErrorBased)
    return not (has_random_cuts or raises_subtrees)


class _NodeConverter:
    """Turns a model's trees into scikit-learn's arrays of nodes, or says why it cannot.

    scikit-learn rounds X to float32 and has only thresholds, so some thresholds must move, and
    splits of booleans must become thresholds.
    """

    def __init__(self, fitted: Fitted, records_margins: bool) -> None:
        columns = fitted.schema.columns
        self._columns = columns
        self._names = fitted.names
        self._records_margins = records_margins

        # Masks of shape (n_columns,).
        kinds = np.array([column.dtype.kind for column in columns])
        is_ordered_number = np.isin(kinds, ["i", "u", "f"]) & (fitted.schema.n_levels == 0)
        self._is_supported = is_ordered_number | (kinds == "b")
        self._is_rounded = np.array(
            [not np.can_cast(column.dtype, np.float32) for column in columns]
        )
        self._has_only_true = np.array(
            [np.array_equal(np.asarray(column.levels), [True]) for column in columns]
        )

    def convert(self, tree: Tree, node_dtype: np.dtype) -> np.ndarray:
        """Return a structured array of shape (n_nodes,)."""
        self._check_columns(tree)
        nodes = np.zeros(tree.node_count, node_dtype)
        for field in _SHARED_FIELDS:
            nodes[field] = getattr(tree, field)
        nodes["threshold"] = self._thresholds(tree)
        nodes["left_child"] = tree.children_left
        nodes["right_child"] = tree.children_right
        nodes["missing_go_to_left"] = tree.missing_go_to_left > 0
        self._convert_boolean_splits(tree, nodes)
        return nodes

    def _check_columns(self, tree: Tree) -> None:
        split_columns = tree.feature[tree.is_split]
        unsupported = split_columns[~self._is_supported[split_columns]]
        if len(unsupported):
            index = unsupported[0]
            column = self._columns[index]
            contents = "a category" if column.n_levels else column.family.value
            raise ValueError(
                f"scikit-learn's trees split only numbers, but this model splits column "
                f"{self._names[index]!r} as {contents}. Encode it as numbers and fit again."
            )

    def _thresholds(self, tree: Tree) -> np.ndarray:
        """Return each node's threshold, moved where scikit-learn rounds its column."""
        splits = np.flatnonzero(tree.is_split & (tree.threshold < np.inf))
        splits = splits[self._is_rounded[tree.feature[splits]]]
        margins = tree.margin[splits]
        moved, is_inseparable = _thresholds_for_float32(tree.threshold[splits], margins)
        if not self._records_margins:
            is_inseparable &= margins > 0
        if is_inseparable.any():
            split = splits[is_inseparable.argmax()]
            name = self._names[tree.feature[split]]
            raise ValueError(
                f"scikit-learn rounds values to float32, which cannot tell apart those that this "
                f"model splits at {tree.threshold[split]} in column {name!r}. "
                "Convert X to float32 and fit again."
            )
        thresholds = tree.threshold.copy()
        thresholds[splits] = moved
        return thresholds

    def _convert_boolean_splits(self, tree: Tree, nodes: np.ndarray) -> None:
        """Rewrite in `nodes` the splits that list levels, which by now can only be booleans.

        Such a split lists the levels that go the other way than missing values.
        """
        splits = np.flatnonzero(tree.n_listed)
        lists_both = tree.n_listed[splits] == 2
        nodes["threshold"][splits] = np.where(lists_both, np.inf, _BOOLEAN_THRESHOLD)

        # True has the key 1, unless training saw no False.
        first_keys = tree.levels[tree.first_listed[splits]]
        lists_only_true = (first_keys > 0) | self._has_only_true[tree.feature[splits]]
        # A threshold sends False left. So missing values must go left if only True is listed,
        # and otherwise right. Where the tree has it the other way, the children change places.
        missing_go_left = tree.missing_go_to_left[splits] > 0
        swapped = splits[missing_go_left != lists_only_true]
        nodes["missing_go_to_left"][splits] = lists_only_true
        nodes["left_child"][swapped] = tree.children_right[swapped]
        nodes["right_child"][swapped] = tree.children_left[swapped]


def _thresholds_for_float32(
    thresholds: np.ndarray, margins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return thresholds for values that will be rounded to float32, and where none can serve.

    The values that round as the threshold does must all go one way. They follow a training value
    among them, or else the shortest decimal, so that data of up to six digits keep their way.
    """
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
        below_rounded = np.nextafter(rounded, np.float32(-np.inf))
        # The nearest that a training value can be, on either side.
        left_neighbour = (thresholds - margins).astype(np.float32)
        right_neighbour = (thresholds + margins).astype(np.float32)
        shortest_decimal = rounded.astype(str).astype(float)

    joins_left = rounded == left_neighbour
    joins_right = rounded == right_neighbour
    joins_one_side = joins_left != joins_right
    should_go_left = np.where(joins_one_side, joins_left, shortest_decimal <= thresholds)
    would_go_left = rounded <= thresholds
    corrected = np.where(should_go_left, rounded, below_rounded)
    moved = np.where(should_go_left == would_go_left, thresholds, corrected)
    return moved, left_neighbour == right_neighbour
