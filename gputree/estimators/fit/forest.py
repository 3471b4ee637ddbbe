"""Fits a forest, or adds members to one."""

import math
import sys
from dataclasses import replace
from functools import partial
from typing import Any

from gputree.backends.arrays import to_host
from gputree.estimators import checks
from gputree.estimators.fit import seeds
from gputree.estimators.fit.context import FitContext, fit_context
from gputree.estimators.fit.inputs import InputData, convert_table
from gputree.estimators.fit.kept_targets import keep_targets
from gputree.estimators.fit.out_of_bag import OutOfBag
from gputree.estimators.fit.parameters import Parameters
from gputree.estimators.fit.targets import TargetSchema
from gputree.estimators.fit.training import (
    TrainingSet,
    backend_name,
    dataset_on,
    make_trainer,
    read_training_set,
    read_training_targets,
)
from gputree.export.fitted import Fitted, PackedTrees, Sampling
from gputree.grow.dataset import Dataset, TreeSample
from gputree.grow.forest import Bootstrap, balance_classes, grow_forest
from gputree.pruning.cost_complexity import at_alpha
from gputree.table.source import MAX_LENGTH

#: A member, which draws its columns, is about this share of a single tree's work.
_MEMBER_WORK = 0.5
#: The most members that a forest may have.
_MAX_ESTIMATORS = 2**20


def count_members(parameters: Parameters) -> int:
    """Read `n_estimators`."""
    return checks.check_integer("n_estimators", parameters.n_estimators, 1, _MAX_ESTIMATORS)


def fit_forest(parameters: Parameters, data: InputData, previous: Fitted | None) -> Fitted:
    """Grow a forest on `data`. For a warm start, the members of `previous` are its first ones."""
    checks.check_non_negative("ccp_alpha", parameters.ccp_alpha)
    checks.check_flag("keep_targets", parameters.keep_targets)
    _check_bootstrap_parameters(parameters)
    with fit_context(parameters, [data], _MEMBER_WORK * count_members(parameters)) as context:
        return _grow_members(context, data, previous)


def _grow_members(context: FitContext, data: InputData, previous: Fitted | None) -> Fitted:
    parameters = context.parameters
    class_weight = parameters.class_weight
    balance_each = isinstance(class_weight, str) and class_weight == "balanced_subsample"
    if balance_each:
        # Without a bootstrap, every member's sample is the whole table.
        class_weight = None if parameters.bootstrap else "balanced"

    if previous is None:
        training = read_training_set(context, data, class_weight, draws_rows=True)
        kept_trees = []
        kept_seeds = []
    else:
        training = _read_for_warm_start(context, data, class_weight, previous)
        kept_trees = previous.packed_trees
        kept_seeds = list(previous.seeds or ())
    dataset = training.dataset
    bootstrap = _make_bootstrap(dataset, parameters.max_samples) if parameters.bootstrap else None

    all_seeds = seeds.member_seeds(parameters.random_state, count_members(parameters))
    new_seeds = all_seeds[len(kept_trees) :]
    trainer = make_trainer(context, training, bootstrap is not None, len(new_seeds))
    draw_sample = partial(_draw_sample, dataset, bootstrap, balance_each)
    prune = partial(at_alpha, ccp_alpha=parameters.ccp_alpha) if parameters.ccp_alpha else None
    new_trees = grow_forest(trainer, new_seeds, draw_sample, prune, context.report)

    fitted = Fitted(
        trees=PackedTrees(kept_trees + new_trees, training.target_schema.n_outputs),
        schema=training.schema,
        feature_names=data.feature_names,
        classes=training.target_schema.classes,
        class_factors=training.target_schema.class_factors,
        device=backend_name(context, data.source),
        max_features=trainer.settings.max_columns,
        seeds=[*kept_seeds, *new_seeds],
        sampling=_sampling(training, bootstrap),
    )
    if parameters.keep_targets:
        kept_so_far = None if previous is None else previous.kept_targets
        kept_targets = keep_targets(context, fitted, dataset, bootstrap, kept_so_far)
        fitted = replace(fitted, kept_targets=kept_targets)
    if bootstrap is None or not (parameters.oob_score or parameters.oob_importances):
        return fitted

    votes = OutOfBag(context, fitted, dataset, bootstrap)
    if parameters.oob_score:
        fitted = replace(fitted, oob_score=votes.score(), oob_predictions=votes.predictions())
    if parameters.oob_importances:
        fitted = replace(fitted, oob_importances=votes.importances())
    return fitted


def _check_bootstrap_parameters(parameters: Parameters) -> None:
    bootstrap = checks.check_flag("bootstrap", parameters.bootstrap)
    if not callable(parameters.oob_score):
        checks.check_flag("oob_score", parameters.oob_score)
    if not bootstrap and parameters.oob_score:
        raise ValueError("oob_score needs bootstrap=True.")
    if checks.check_flag("oob_importances", parameters.oob_importances) and not bootstrap:
        raise ValueError("oob_importances needs bootstrap=True.")
    if not bootstrap and parameters.max_samples is not None:
        raise ValueError("max_samples needs bootstrap=True.")


def _read_for_warm_start(
    context: FitContext, data: InputData, class_weight: Any, previous: Fitted
) -> TrainingSet:
    """Convert `data` in the columns and classes of the members so far."""
    target_schema = TargetSchema.of(previous)
    learned, weighted = read_training_targets(
        context.parameters, data, class_weight, draws_rows=True
    )
    if not learned.matches(target_schema):
        raise ValueError("With warm_start, y must have the outputs and classes of the first fit.")
    table = convert_table(data.source, previous.schema)
    dataset = dataset_on(context.backend.device, table, weighted)
    return TrainingSet(data.source, dataset, previous.schema, target_schema)


def _make_bootstrap(dataset: Dataset, max_samples: Any) -> Bootstrap:
    """Read `max_samples`. A float is a share of the rows' total weight, and may be above 1."""
    targets = dataset.targets
    n_rows = len(targets.rows)
    n_draws = n_rows if max_samples is None else max_samples
    if checks.is_positive_float(max_samples, sys.float_info.max):
        weight = n_rows if targets.weights is None else math.fsum(to_host(targets.weights))
        n_draws = max(int(float(max_samples) * (weight * dataset.unit)), 1)
    if not checks.is_integer(n_draws, 1, MAX_LENGTH):
        checks.refuse("max_samples", "None, a share above 0, or from 1 to 2**31 - 1 rows", n_draws)
    return Bootstrap.of(targets, int(n_draws))


def _draw_sample(
    dataset: Dataset, bootstrap: Bootstrap | None, balance: bool, random_state: int
) -> TreeSample:
    """Return the rows and the seed of the member that has this `random_state`."""
    seed = seeds.tree_seed(random_state)
    if bootstrap is None:
        return TreeSample(dataset.targets, dataset.unit, seed)
    sample = bootstrap.sample(dataset.targets, seed)
    return balance_classes(sample) if balance else sample


def _sampling(training: TrainingSet, bootstrap: Bootstrap | None) -> Sampling:
    """Return on the host what it takes to repeat the members' draws."""
    if bootstrap is not None and bootstrap.cumulative_weights is not None:
        bootstrap = bootstrap._replace(cumulative_weights=to_host(bootstrap.cumulative_weights))
    rows = training.dataset.targets.rows
    all_have_weight = len(rows) == training.source.shape[0]
    return Sampling(bootstrap, len(rows), None if all_have_weight else to_host(rows))
