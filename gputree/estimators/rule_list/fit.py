"""From a fitted tree and its rows to a list of rules."""

from typing import Any

import numpy as np

from gputree.backends.arrays import to_host
from gputree.backends.records import Table, Targets
from gputree.estimators.fit.targets import TargetSchema
from gputree.estimators.rule_list.candidates import candidate_rules
from gputree.estimators.rule_list.conditions import with_missing_levels
from gputree.estimators.rule_list.fitted import FittedRules, first_rules
from gputree.estimators.rule_list.sample import Sample
from gputree.estimators.rule_list.selection import select_rules
from gputree.export.fitted import Fitted
from gputree.table.schema import Schema
from gputree.table.source import Source, is_dask


def check_gives_rules(fitted: Fitted) -> None:
    """Refuse a tree that does not predict one class."""
    if fitted.classes is None:
        raise ValueError(
            "rule_list needs a tree of classes, and this one predicts numbers. For a few rules "
            "with their means, call prune(max_leaves=10).rules(). Or cut y into bands, and fit a "
            "DecisionTreeClassifier."
        )
    if fitted.n_outputs > 1:
        raise ValueError(
            f"rule_list needs a tree of one output, and this one has {fitted.n_outputs}. "
            "Fit a tree for each."
        )


def open_rows(X: Any) -> Source:
    """Check the shape of X, which must be in this process."""
    if is_dask(X):
        raise TypeError("A rule list does not take Dask. Pass X.compute(), or a part of it.")
    return Source(X)


def host_table(schema: Schema, source: Source) -> Table:
    """Convert rows by a list's schema, and copy them from a GPU if they are on one."""
    table = schema.table(source)
    return Table(to_host(table.values), table.kinds)


def fit_rules(
    fitted: Fitted, source: Source, y: Any, sample_weight: Any, max_rules: int
) -> FittedRules:
    """Choose rules from the tree on a sample of the rows, and measure them on all."""
    assert fitted.classes is not None
    (classes,) = fitted.classes
    schema = with_missing_levels(fitted.schema)
    table = host_table(schema, source)
    targets, unit = _read_targets(fitted, y, sample_weight, source.shape[0])

    sample = Sample(table, _weighted_by_class(targets, fitted.class_factors), schema, len(classes))
    premises = select_rules(candidate_rules(fitted, sample), sample, max_rules)

    rules = first_rules(premises, schema, table)[targets.rows]
    shape = len(premises) + 1, len(classes)
    cells = np.ravel_multi_index((rules, targets.values), shape)
    class_weights = np.bincount(cells, targets.weights, shape[0] * shape[1]).reshape(shape)
    return FittedRules(
        premises=premises,
        class_weights=class_weights * float(unit),
        n_rows=np.bincount(rules, minlength=shape[0]),
        schema=schema,
        feature_names=fitted.feature_names,
        classes=classes,
        class_factors=fitted.class_factors,
    )


def _read_targets(fitted: Fitted, y: Any, sample_weight: Any, n_rows: int) -> tuple[Targets, float]:
    """Return the rows of positive sample weight on the host, and the unit of their weights."""
    target_schema = TargetSchema(fitted.classes, n_outputs=1)
    targets, unit = target_schema.read(y, sample_weight, n_rows, suffix="")
    targets = Targets._make(None if array is None else to_host(array) for array in targets)
    unknown = targets.rows[targets.values == target_schema.n_classes]
    if len(unknown):
        raise ValueError(
            f"y has a class in row {unknown[0]} that the tree was not fitted on. "
            "Pass the tree's training rows, or fit it again."
        )
    return targets, unit


def _weighted_by_class(targets: Targets, class_factors: np.ndarray | None) -> Targets:
    """Return the targets as the tree's `class_weight` weighs them, less those that it zeroes."""
    if class_factors is None:
        return targets
    weights = class_factors[targets.values]
    if targets.weights is not None:
        weights = weights * targets.weights
    counts = weights > 0
    if not counts.any():
        raise ValueError("class_weight gives every row of y a weight of zero. Pass other rows.")
    return Targets(targets.rows[counts], targets.values[counts], weights[counts])
