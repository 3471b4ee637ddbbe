"""One call of `fit` or `prune`: reads its rows onto a device, then grows and prunes there."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from sklearn.base import is_classifier

from gputree.backends import devices
from gputree.backends.protocol import Device
from gputree.estimators import parameters
from gputree.estimators.rows import hold_out, learn_answers, placed
from gputree.grow.trainer import Sample, Trainer
from gputree.pruning.cost_complexity import impurity_sequence
from gputree.pruning.method import Evidence, Method, Pruned
from gputree.table import schema
from gputree.table.source import Source
from gputree.tree.model import Missing

if TYPE_CHECKING:
    from gputree.estimators.base import BaseTree

Result = TypeVar("Result")


class Rows(NamedTuple):
    """Rows as the user gave them."""

    source: Source
    y: Any
    weights: Any


def rows_of(X: Any, y: Any, weights: Any, suffix: str = "") -> Rows | None:
    if X is None and y is None and weights is None:
        return None
    if X is None or y is None:
        raise ValueError(f"X{suffix} and y{suffix} must be passed together.")
    return Rows(Source(X, f"X{suffix}"), y, weights)


def on_device(
    name: str, n_jobs: int | None, source: Source, work: Callable[[Device, Any], Result]
) -> Result:
    """Call `work` with a device and its context. What it holds there is freed when it ends."""
    parameters.check_placement(name, n_jobs)
    device = devices.choose(name, n_jobs, source.shape[0] * source.shape[1], source.card)
    with devices.load(device.backend).activate(device, fitting=True) as context:
        return work(device, context)


class Job:
    def __init__(self, model: "BaseTree", device: Device, context: Any) -> None:
        self.model, self.device, self.context = model, device, context
        self.kernels, self.given = devices.load(device.backend), model.get_params(deep=False)
        self.algorithm = parameters.algorithm_of(model, model._algorithms)

    def fit(
        self, rows: Rows, validation: Rows | None, groups: Any, method: Method | None
    ) -> Pruned:
        """Grow and prune. What is learned besides the tree is set on the model."""
        sample = self._learn(rows)
        evidence = self._evidence(sample, rows, validation, groups)
        trainer = evidence.training("fit")
        self.model.max_features_ = trainer.settings.max_columns
        if method is None:
            tree, alpha = trainer.grow(sample.targets), self.given["ccp_alpha"]
            return Pruned(impurity_sequence(tree).at(alpha) if alpha else tree)
        method.check(evidence.n_classes)
        if method.needs_validation and validation is None:
            seed = parameters.hold_out_seed(self.given["random_state"])
            sample, evidence.validation = hold_out(sample, evidence.n_classes, seed)
        again = method.grows_more and validation is None
        return method.prune(trainer.grow(sample.targets, again), evidence)

    def prune(
        self, rows: Rows | None, validation: Rows | None, groups: Any, method: Method
    ) -> Pruned:
        sample = None if rows is None else self._read_again(rows)
        return method.prune(self.model.tree_, self._evidence(sample, rows, validation, groups))

    def _learn(self, rows: Rows) -> Sample:
        model, (source, y, weights) = self.model, rows
        answers, targets, unit = learn_answers(
            y, weights, source.shape[0], is_classifier(model), self.given.get("class_weight")
        )
        id3 = self.algorithm.missing == Missing.NOWHERE
        categorical = self.given.get("categorical_features")
        model._schema, table = schema.learn(source, targets.rows, categorical, id3)
        model._answers, model.n_outputs_, model.device_ = answers, 1, self.device.backend
        if answers.classes is not None:
            model.classes_, model.n_classes_ = answers.classes, answers.n_classes
        return placed(self.device, table, targets, unit)

    def _read(self, rows: Rows) -> Sample:
        source, y, weights = rows
        if self.device.backend == "cuda" and source.card not in (None, self.device.card):
            raise ValueError(f"{source.name} is on card {source.card}, not {self.device.card}.")
        suffix = source.name.removeprefix("X")
        answers = self.model._answers.read(y, weights, source.shape[0], suffix)
        return placed(self.device, self.model._table(source), *answers)

    def _read_again(self, rows: Rows) -> Sample:
        """Read rows that must be those of the fit, as far as their number and weight show."""
        sample, tree, n_classes = self._read(rows), self.model.tree_, self.model._answers.n_classes
        _, values, weights = sample.targets
        weight = (len(values) if weights is None else float(weights.sum())) * sample.unit
        if (
            len(values) != tree.n_node_samples[0]
            or not np.isclose(weight, tree.weighted_n_node_samples[0], atol=0)
            or (n_classes and int(values.max()) >= n_classes)
        ):
            raise ValueError("X, y and sample_weight must be the rows that the tree was grown on.")
        return sample

    def _evidence(
        self, sample: Sample | None, rows: Rows | None, validation: Rows | None, groups: Any
    ) -> Evidence:
        n_classes, n_levels = self.model._answers.n_classes, self.model._schema.n_levels
        evidence = Evidence(n_classes, self.kernels, self.context, groups=groups)
        if sample and rows:
            shape = len(sample.targets.rows), len(n_levels)
            settings = parameters.settings_of(self.given, self.algorithm, shape, n_classes)
            limit = parameters.memory_bytes(self.given["memory_limit"])
            evidence.trainer = Trainer(
                self.kernels, self.context, sample, n_levels, settings, limit
            )
            evidence.X = rows.source.shaped
        if validation:
            evidence.validation = self._read(validation)
        return evidence
