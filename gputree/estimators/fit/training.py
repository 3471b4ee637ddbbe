"""The steps that every kind of fit takes: read the data onto the device, and make a trainer."""

from typing import Any, NamedTuple

from gputree.backends.arrays import to_host
from gputree.backends.protocol import Device, RemoteValues
from gputree.backends.records import Table
from gputree.distributed.source import DaskSource
from gputree.estimators import checks
from gputree.estimators.fit.context import FitContext
from gputree.estimators.fit.inputs import AnySource, InputData, convert_table
from gputree.estimators.fit.parameters import Parameters, grower_settings
from gputree.estimators.fit.targets import TargetSchema, WeightedTargets, learn_targets
from gputree.grow.dataset import Dataset, targets_on_host
from gputree.grow.forest import count_workers
from gputree.grow.problem import Problem
from gputree.grow.settings import Settings
from gputree.grow.storage import best_stored
from gputree.grow.trainer import Trainer
from gputree.shards.streaming import trainer_for
from gputree.table.schema import Schema
from gputree.table.schema import learn as learn_schema
from gputree.table.targets import split_outputs
from gputree.tree.tree import Missing


class TrainingSet(NamedTuple):
    """The training rows on the device, with what was learned in reading them."""

    source: AnySource
    dataset: Dataset
    schema: Schema
    target_schema: TargetSchema


def read_training_set(
    context: FitContext,
    data: InputData,
    class_weight: Any,
    draws_rows: bool,
    one_output: bool = False,
) -> TrainingSet:
    """Learn the classes and the columns of `data`, and convert it.

    `draws_rows` says whether the fit will pick rows by number, as for a bootstrap. With
    `one_output`, y must be a vector, as it must for ID3 and C4.5.
    """
    parameters = context.parameters
    source = data.source
    target_schema, weighted = read_training_targets(
        parameters, data, class_weight, draws_rows, one_output
    )

    rows = weighted.targets.rows
    is_id3 = parameters.algorithm.missing == Missing.NOWHERE
    if isinstance(source, DaskSource):
        schema, table = source.learn(rows, parameters.categorical_features, is_id3)
    else:
        schema, table = learn_schema(source, rows, parameters.categorical_features, is_id3)

    dataset = dataset_on(context.backend.device, table, weighted)
    return TrainingSet(source, dataset, schema, target_schema)


def read_training_targets(
    parameters: Parameters,
    data: InputData,
    class_weight: Any,
    draws_rows: bool,
    one_output: bool = False,
) -> tuple[TargetSchema, WeightedTargets]:
    """Learn the classes of y. It stays on Dask's workers unless rows are weighed or drawn."""
    source = data.source
    needs_y_here = draws_rows or data.sample_weight is not None or class_weight is not None
    if isinstance(source, DaskSource) and not needs_y_here and source.is_aligned_with(data.y):
        classes, targets = source.read_targets_on_workers(parameters.classify)
        target_schema = TargetSchema(None if classes is None else [classes], n_outputs=1)
        return target_schema, WeightedTargets(targets, weight_unit=1.0)

    y, sample_weight = data.fetch_targets()
    outputs = [(y, "y")] if parameters.algorithm.multiway or one_output else split_outputs(y, "y")
    n_rows = source.shape[0]
    return learn_targets(outputs, sample_weight, n_rows, parameters.classify, class_weight)


def read_dataset(
    device: Device, data: InputData, schema: Schema, target_schema: TargetSchema
) -> Dataset:
    """Convert further rows, in the columns and classes that training had."""
    source = data.source
    y, sample_weight = data.fetch_targets()
    if device.backend == "cuda" and source.card not in (None, device.card):
        raise ValueError(f"{source.name} is on card {source.card}, not {device.card}.")
    suffix = source.name.removeprefix("X")
    weighted = target_schema.read(y, sample_weight, source.shape[0], suffix)
    return dataset_on(device, convert_table(source, schema), weighted)


def dataset_on(device: Device, table: Table, weighted: WeightedTargets) -> Dataset:
    """Join a table and its targets. A CPU back end gets copies of whatever is on a card."""
    targets = weighted.targets
    if device.backend != "cuda" and not isinstance(table.values, RemoteValues):
        table = Table(to_host(table.values), table.kinds)
        targets = targets_on_host(targets)
    return Dataset(table, targets, weighted.weight_unit)


def make_trainer(
    context: FitContext, training: TrainingSet, weighted: bool = False, n_trees: int = 1
) -> Trainer:
    """Return the trainer that grows trees from `training`: whole, in shards, or on Dask.

    `weighted` says that the trees will have weights even if the rows have none, as from a
    bootstrap. With `n_trees` enough, threads will grow trees of their own.
    """
    context.parameters.algorithm.criterion.check_targets(training.dataset.targets.values)
    settings = tree_settings(context.parameters, training)
    return trainer_with(context, training, settings, weighted, n_trees)


def tree_settings(parameters: Parameters, training: TrainingSet) -> Settings:
    """As `grower_settings`, for these rows."""
    n_rows = len(training.dataset.targets.rows)
    names = training.source.names
    n_levels = training.schema.n_levels
    return grower_settings(parameters, n_rows, names, n_levels, training.target_schema)


def trainer_with(
    context: FitContext, training: TrainingSet, settings: Settings, weighted: bool, n_trees: int = 1
) -> Trainer:
    """As `make_trainer`, with given settings."""
    parameters = context.parameters
    source = training.source
    dataset = training.dataset
    n_rows = len(dataset.targets.rows)
    n_levels = training.schema.n_levels
    limit = checks.check_memory_limit(parameters.memory_limit)
    if limit is None and context.backend.tuning().on_host:  # A sparse table cannot be streamed.
        dataset = best_stored(dataset, settings)
    problem = Problem.of(dataset, n_levels, settings, weighted)
    context.settle_backend(problem, n_rows)
    if isinstance(source, DaskSource):
        return source.trainer(context.backend, dataset, problem)
    n_workers = count_workers(context.backend.device, n_trees)
    return trainer_for(context.backend, dataset, problem, limit, n_workers)


def backend_name(context: FitContext, source: AnySource) -> str:
    """Return what `device_` reports, once the trainer is made. Dask's workers may mix several."""
    if isinstance(source, DaskSource):
        return source.backends
    return context.backend.device.backend
