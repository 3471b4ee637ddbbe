"""The fit of a booster, from parameters and data to a `Fitted`."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring

from gputree.backends import devices
from gputree.boosting.booster import Booster, Method, diverged
from gputree.boosting.losses import LossFunction
from gputree.boosting.parts import Group
from gputree.estimators import checks
from gputree.estimators.fit import seeds
from gputree.estimators.fit.boosting_parameters import BoostingParameters
from gputree.estimators.fit.boosting_rows import RowScorer, UserRows, fit_init, initial_scores
from gputree.estimators.fit.context import FitContext, fit_context
from gputree.estimators.fit.learning_curves import Curves, FriedmanCurves, NewtonCurves
from gputree.estimators.fit.parameters import Parameters
from gputree.estimators.fit.targets import TargetSchema
from gputree.estimators.fit.training import (
    TrainingSet,
    backend_name,
    read_dataset,
    read_training_set,
    read_training_targets,
    trainer_with,
    tree_settings,
)
from gputree.export.fitted import Boosting, Fitted, PackedTrees
from gputree.grow.dataset import Dataset
from gputree.tree.packed import PackedTree

#: A booster's shallow tree is about this share of the work of one that is grown in full.
_TREE_WORK = 0.2
#: With `early_stopping="auto"`, a table of more rows than this stops early.
_ROWS_TO_STOP_EARLY = 10_000
#: A fit has diverged if its training loss has risen by this many times what it started at.
_DIVERGED_RISE = 1000


class FittedBooster(NamedTuple):
    """A booster, so far or in the end."""

    fitted: Fitted
    init: Any  #: the fitted estimator that its scores start from, if there is one


class Callbacks(NamedTuple):
    """How a fit reaches the user's scorer and monitor."""

    #: Returns an estimator that is this booster. It may be told the raw scores of one X.
    model_of: Callable[[FittedBooster, tuple[Any, np.ndarray] | None], BaseEstimator]
    monitor: Callable[[int, BaseEstimator, dict[str, Any]], Any] | None = None


def fit_booster(
    parameters: Parameters,
    boosting: BoostingParameters,
    training: UserRows,
    validation: UserRows | None,
    previous: FittedBooster | None,
    callbacks: Callbacks,
) -> FittedBooster:
    """Boost on `training`. For a warm start, the rounds of `previous` are the first ones."""
    checks.check_non_negative("ccp_alpha", parameters.ccp_alpha)
    inputs = [rows.data for rows in (training, validation) if rows is not None]
    devices.expect_fits(boosting.n_rounds)
    with fit_context(parameters, inputs, _TREE_WORK * boosting.n_rounds) as context:
        return _BoostingFit(context, boosting, training, previous, callbacks).run(validation)


class _BoostingFit:
    """One fit, with what its steps share."""

    def __init__(
        self,
        context: FitContext,
        boosting: BoostingParameters,
        given: UserRows,
        previous: FittedBooster | None,
        callbacks: Callbacks,
    ) -> None:
        self._context = context
        self._boosting = boosting
        self._previous = previous
        self._callbacks = callbacks
        self._init = None if previous is None else previous.init
        self._trees = [] if previous is None else list(previous.fitted.packed_trees)

        self._training = self._read_training_set(given)
        loss = boosting.loss_function(self._training.target_schema)
        _check_targets(loss, self._training.dataset, self._training.target_schema, "y")
        self._booster = self._new_booster(loss, given)
        self._given = {self._booster.table: given}
        self._fitted = self._fitted_without_trees(given)

    def _read_training_set(self, given: UserRows) -> TrainingSet:
        data = given.data
        if data.n_outputs > 1:
            raise ValueError(
                f"y should be a 1d array, but has {data.n_outputs} outputs. Fit a booster to each, "
                "as sklearn.multioutput does."
            )
        class_weight = self._context.parameters.class_weight
        if self._previous is None:
            return read_training_set(
                self._context, data, class_weight, draws_rows=False, one_output=True
            )
        schema = self._previous.fitted.schema
        target_schema = TargetSchema.of(self._previous.fitted)._replace(class_factors=None)
        if class_weight is not None:
            weighed, _ = read_training_targets(
                self._context.parameters, data, class_weight, draws_rows=False, one_output=True
            )
            if not weighed.matches(target_schema):
                raise ValueError("With warm_start and class_weight, y must have the same classes.")
            target_schema = weighed
        dataset = read_dataset(self._context.backend.device, data, schema, target_schema)
        return TrainingSet(data.source, dataset, schema, target_schema)

    def _new_booster(self, loss: LossFunction, given: UserRows) -> Booster:
        context = self._context
        parameters = context.parameters
        boosting = self._boosting
        training = self._training
        settings = tree_settings(replace(parameters, random_state=0), training)
        names = training.source.names
        settings = boosting.tree_settings(settings, loss.n_scores, names)
        trainer = trainer_with(context, training, settings, boosting.newton and loss.has_curvature)

        # Held-out rows alone are the same in every fit without a seed, as they are for pruning.
        is_random = boosting.subsample < 1 or settings.max_columns < len(names)
        if self._previous is not None and self._previous.fitted.seeds:
            seed = self._previous.fitted.seeds[0] or 0
        else:
            seed = (seeds.tree_seed if is_random else seeds.hold_out_seed)(parameters.random_state)
        method = Method(
            loss=loss,
            newton=boosting.newton,
            learning_rate=boosting.learning_rate,
            subsample=boosting.subsample,
            ccp_alpha=parameters.ccp_alpha,
            seed=seed,
            interpolates=given.data.sample_weight is None,
        )
        return Booster(trainer, method)

    def _fitted_without_trees(self, given: UserRows) -> Fitted:
        booster = self._booster
        loss = booster.method.loss
        boosting = Boosting(np.zeros(loss.n_scores), loss.link, np.empty(0), np.empty(0))
        if self._previous is not None:
            assert self._previous.fitted.boosting is not None
            boosting = self._previous.fitted.boosting
            if boosting.link != loss.link:
                raise ValueError(
                    f"With warm_start, loss cannot change to {loss.name!r}, whose scores mean "
                    "something else than those of the trees so far."
                )
        return Fitted(
            trees=PackedTrees([], 1),
            schema=self._training.schema,
            feature_names=given.data.feature_names,
            classes=self._training.target_schema.classes,
            class_factors=self._training.target_schema.class_factors,
            device=backend_name(self._context, given.data.source),
            max_features=booster.settings.max_columns,
            seeds=[booster.method.seed],
            boosting=boosting,
        )

    def run(self, validation: UserRows | None) -> FittedBooster:
        booster = self._booster
        stops_early = self._prepare_validation(validation)
        self._start()
        curves = self._new_curves(stops_early)
        monitor = self._callbacks.monitor
        report = self._context.report

        first_loss = booster.mean_loss(booster.table, Group.TRAINING)
        for index in range(booster.n_rounds, self._boosting.n_rounds):
            booster.draw_bag()
            curves.before_round()
            self._trees += map(PackedTree.of, booster.add_round())
            is_done = curves.after_round()
            if report:
                report("Boosting", booster.n_rounds / self._boosting.n_rounds)
            if monitor is not None:
                model = self._callbacks.model_of(self._result(curves), None)
                is_done |= bool(monitor(index, model, {}))
            if is_done:
                break

        self._check_rise(first_loss, booster.mean_loss(booster.table, Group.TRAINING))
        return self._result(curves)

    def _check_rise(self, first_loss: float, last_loss: float) -> None:
        """Refuse a fit that has diverged.

        With a rare class, even short Newton steps may leave a few rows wrong beyond all doubt. The
        other rows' predictions are still of use, so that gets only a warning.
        """
        if last_loss - first_loss <= _DIVERGED_RISE * abs(first_loss):
            return
        method = self._booster.method
        symptom = f"the training loss has gone from {first_loss:.3g} to {last_loss:.3g}"
        error = diverged(method, self._booster.n_rounds, symptom)
        if not method.loss.classifies or method.learning_rate > 1:
            raise error
        warnings.warn(str(error), ConvergenceWarning, stacklevel=6)

    def _prepare_validation(self, validation: UserRows | None) -> bool:
        """Give the booster its validation rows, if any. Return whether it is to stop early."""
        booster = self._booster
        boosting = self._boosting
        if validation is not None:
            training = self._training
            target_schema = training.target_schema._replace(class_factors=None)
            device = self._context.backend.device
            dataset = read_dataset(device, validation.data, training.schema, target_schema)
            _check_targets(booster.method.loss, dataset, target_schema, "y_val")
            self._given[booster.validate_on(dataset)] = validation
            return True

        n_rows = booster.table.n_rows[Group.TRAINING]
        stops_early = boosting.stops_early
        if stops_early is None:
            stops_early = n_rows > _ROWS_TO_STOP_EARLY
        if stops_early and boosting.validation_size is not None:
            booster.hold_out(boosting.count_held_out(n_rows))
            if not booster.table.n_rows[Group.HELD_OUT]:
                raise ValueError(
                    "No row can be held out for early stopping, since the classes of y have too "
                    "few. Turn early stopping off."
                )
        return stops_early

    def _start(self) -> None:
        booster = self._booster
        given = self._given[booster.table]
        boosting = self._fitted.boosting
        assert boosting is not None
        init = self._boosting.init
        if self._previous is None and init is None:
            boosting = boosting._replace(baseline=booster.best_constant())
            self._fitted = replace(self._fitted, boosting=boosting)
        elif self._previous is None and not isinstance(init, str):
            self._init = fit_init(booster, init, given, self._training.dataset.unit)

        scores = boosting.baseline
        if self._init is not None:
            n_rows = given.data.source.shape[0]
            scores = initial_scores(self._init, boosting.link, boosting.n_scores, given.X, n_rows)
        booster.start(scores, PackedTrees(self._trees, 1))

    def _new_curves(self, stops_early: bool) -> Curves:
        booster = self._booster
        boosting = self._boosting
        earlier = self._fitted.boosting
        assert earlier is not None
        if not boosting.newton:
            return FriedmanCurves(booster, boosting, earlier)
        if not stops_early or boosting.scoring == "loss":
            return NewtonCurves(booster, boosting, earlier, stops_early, None)

        def model_knowing(X: Any, scores: np.ndarray) -> BaseEstimator:
            return self._callbacks.model_of(self._result(None), (X, scores))

        scorer = check_scoring(self._callbacks.model_of(self._result(None), None), boosting.scoring)
        classes = None if self._fitted.classes is None else self._fitted.classes[0]
        row_scorer = RowScorer(scorer, model_knowing, self._given, classes)
        return NewtonCurves(booster, boosting, earlier, stops_early, row_scorer)

    def _result(self, curves: Curves | None) -> FittedBooster:
        boosting = self._fitted.boosting
        assert boosting is not None
        fitted = replace(
            self._fitted,
            trees=PackedTrees(list(self._trees), 1),
            boosting=boosting if curves is None else curves.recorded_in(boosting),
        )
        return FittedBooster(fitted, self._init)


def _check_targets(loss: LossFunction, dataset: Dataset, schema: TargetSchema, name: str) -> None:
    values = dataset.targets.values
    if not loss.classifies:
        loss.check_targets(float(values.min()), float(values.max()), name)
    elif values.max() >= schema.n_classes:
        assert schema.classes is not None
        raise ValueError(
            f"{name} has a class that the model lacks. It has {schema.classes[0].tolist()}."
        )
    elif name == "y" and values.min() == values.max():
        raise ValueError(
            "y contains 1 class after sample_weight trimmed classes with zero weights, while a "
            "minimum of 2 classes are required."
        )
