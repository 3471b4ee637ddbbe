"""Fits a single tree, and prunes one that is fitted."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gputree.backends.arrays import to_host
from gputree.backends.hashing import mix
from gputree.estimators import checks
from gputree.estimators.fit import seeds
from gputree.estimators.fit.context import FitContext, fit_context
from gputree.estimators.fit.inputs import AnySource, InputData
from gputree.estimators.fit.parameters import Parameters
from gputree.estimators.fit.targets import TargetSchema
from gputree.estimators.fit.training import (
    TrainingSet,
    backend_name,
    make_trainer,
    read_dataset,
    read_training_set,
)
from gputree.export.fitted import Fitted
from gputree.grow.dataset import Dataset
from gputree.pruning.cost_complexity import impurity_sequence
from gputree.pruning.method import Method, Pruned, PruningData
from gputree.pruning.steps import no_steps
from gputree.table.source import Source

#: `fit` holds out one row in this many, for a method that needs validation rows and gets none.
HELD_OUT_EVERY = 4


def fit_tree(
    parameters: Parameters, data: InputData, validation: InputData | None, groups: Any
) -> Fitted:
    """Grow a tree on `data`, and prune it. `validation` must have the same columns."""
    inputs = [data] if validation is None else [data, validation]
    with fit_context(parameters, inputs) as context:
        return _grow_and_prune(context, data, validation, groups)


def _grow_and_prune(
    context: FitContext, data: InputData, validation: InputData | None, groups: Any
) -> Fitted:
    parameters = context.parameters
    method = checks.check_pruning(parameters.pruning, parameters.ccp_alpha)
    draws_rows = method is not None and method.uses_validation and validation is None
    training = read_training_set(context, data, parameters.class_weight, draws_rows)
    target_schema = training.target_schema

    trainer = make_trainer(context, training)
    if context.report:
        trainer.progress = partial(context.report, "Growing the tree")
    pruning_data = PruningData(
        target_schema.n_classes,
        context.backend,
        trainer,
        X=_splitter_input(data.source),
        groups=groups,
        report=context.report,
    )
    if validation is not None:
        device = context.backend.device
        pruning_data.validation = read_dataset(device, validation, training.schema, target_schema)

    dataset = training.dataset
    if method is None:
        tree = trainer.grow(dataset.targets)
        alpha = parameters.ccp_alpha
        pruned = impurity_sequence(tree).pruned_at(alpha, table=None) if alpha else Pruned(tree)
    else:
        check_method_suits(method, parameters, target_schema)
        if method.needs_validation and validation is None:
            seed = seeds.hold_out_seed(parameters.random_state)
            dataset, pruning_data.validation = hold_out(dataset, target_schema.n_classes, seed)
        grows_folds = method.grows_more and validation is None
        tree = trainer.grow(dataset.targets, keep_codes=grows_folds)
        pruned = method.prune(tree, pruning_data)

    fitted = Fitted(
        trees=[pruned.tree],
        schema=training.schema,
        feature_names=data.feature_names,
        classes=target_schema.classes,
        class_factors=target_schema.class_factors,
        device=backend_name(context, data.source),
        max_features=trainer.settings.max_columns,
    )
    return _with_pruned(fitted, pruned)


def prune_tree(
    fitted: Fitted,
    method: Method,
    parameters: Parameters,
    data: InputData | None,
    validation: InputData | None,
    groups: Any,
) -> Fitted:
    """Return `fitted` with its tree pruned. `data`, if given, must be the rows of its fit."""
    inputs = [given for given in (data, validation) if given is not None]
    if not inputs:
        n_classes = TargetSchema.of(fitted).n_classes
        return _with_pruned(fitted, method.prune(fitted.tree, PruningData(n_classes)))
    with fit_context(parameters, inputs) as context:
        return _prune_with_rows(context, fitted, method, data, validation, groups)


def _prune_with_rows(
    context: FitContext,
    fitted: Fitted,
    method: Method,
    data: InputData | None,
    validation: InputData | None,
    groups: Any,
) -> Fitted:
    device = context.backend.device
    target_schema = TargetSchema.of(fitted)
    pruning_data = PruningData(
        target_schema.n_classes, context.backend, groups=groups, report=context.report
    )
    if data is not None:
        dataset = read_dataset(device, data, fitted.schema, target_schema)
        _check_same_rows(dataset, fitted, target_schema.n_classes)
        training = TrainingSet(data.source, dataset, fitted.schema, target_schema)
        pruning_data.trainer = make_trainer(context, training)
        pruning_data.X = _splitter_input(data.source)
    if validation is not None:
        pruning_data.validation = read_dataset(device, validation, fitted.schema, target_schema)
    return _with_pruned(fitted, method.prune(fitted.tree, pruning_data))


def prune_to_size(fitted: Fitted, max_leaves: int) -> Fitted:
    """Return `fitted` with the largest tree of its cost-complexity sequence within the limit."""
    tree = fitted.tree
    sequence = impurity_sequence(tree)
    if tree.n_leaves <= max_leaves:
        return _with_pruned(fitted, Pruned(tree, sequence.table(), no_steps(tree)))
    alpha = sequence.alphas[np.argmax(sequence.leaves <= max_leaves)]
    return _with_pruned(fitted, sequence.pruned_at(alpha, sequence.table()))


def _with_pruned(fitted: Fitted, pruned: Pruned) -> Fitted:
    steps = pruned.steps
    if steps is not None:
        steps = steps | {"column": np.array(fitted.names, object)[steps["column"]]}
    return replace(fitted, trees=[pruned.tree], pruning_table=pruned.table, pruning_steps=steps)


def check_method_suits(method: Method, parameters: Parameters, target_schema: TargetSchema) -> None:
    """Refuse a pruning method that cannot serve these targets or parameters."""
    if target_schema.n_outputs > 1:
        raise ValueError(
            "pruning is not supported with several outputs. "
            "Use ccp_alpha, or prune(max_leaves=...)."
        )
    method.check(target_schema.n_classes)
    if getattr(method, "subtree_raising", False) and parameters.monotonic_cst is not None:
        raise ValueError(
            "Subtree raising would break monotonic_cst. Use ErrorBased(subtree_raising=False)."
        )


def _check_same_rows(dataset: Dataset, fitted: Fitted, n_classes: int) -> None:
    """Refuse other rows than those of the fit, as far as their count, weight and classes show."""
    tree = fitted.tree
    targets = dataset.targets
    n_rows = len(targets.values)
    weight = n_rows if targets.weights is None else float(targets.weights.sum())
    same_count = n_rows == tree.n_node_samples[0]
    same_weight = np.isclose(weight * dataset.unit, tree.weighted_n_node_samples[0], atol=0)
    has_new_class = n_classes > 0 and int(targets.values.max()) >= n_classes
    if not same_count or not same_weight or has_new_class:
        raise ValueError("X, y and sample_weight must be the rows that the tree was grown on.")


def _splitter_input(source: AnySource) -> Any:
    """Return the X that scikit-learn's splitters get. Of Dask's, they get only the length."""
    if isinstance(source, Source):
        return source.shaped
    return np.empty((source.shape[0], 0))


def hold_out(dataset: Dataset, n_classes: int, seed: int) -> tuple[Dataset, Dataset]:
    """Return training and validation rows. Each class is divided in the same proportion."""
    n_rows = len(dataset.targets.rows)
    if n_rows < 2:
        raise ValueError("With 1 sample, no row can be held out for pruning. Pass X_val and y_val.")
    salt = mix(np.array([seed], np.uint64))
    shuffled = np.argsort(mix(np.arange(n_rows, dtype=np.uint64) ^ salt))
    if n_classes:
        classes = to_host(dataset.targets.values)[shuffled]
        shuffled = shuffled[np.argsort(classes, kind="stable")]
    is_held_out = np.zeros(n_rows, bool)
    is_held_out[shuffled[1::HELD_OUT_EVERY]] = True
    return dataset.part(np.flatnonzero(~is_held_out)), dataset.part(np.flatnonzero(is_held_out))
