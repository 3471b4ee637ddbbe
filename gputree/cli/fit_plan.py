"""The model that `fit`'s flags ask for, which is fitted once to keep and once to be scored."""

import sys
import warnings
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator

from gputree.cli.algorithms import CLASSIFIERS, REGRESSORS, Algorithm, Prune
from gputree.cli.boosting import fit_booster
from gputree.cli.holdout import HoldoutScheme
from gputree.cli.labelled_rows import LabelledRows
from gputree.cli.messages import flag_name
from gputree.cli.training_data import TrainingData
from gputree.files.phrases import list_phrase
from gputree.pruning import CostComplexity, ErrorBased
from gputree.pruning.method import Method

#: Nodes times classes, were every tree to grow as large as its limits allow: 32 GB of float64.
MAX_MODEL_SIZE = 4_000_000_000
#: At this depth a binary tree may have more leaves than any table has rows.
_UNLIMITED_DEPTH = 64
#: With fewer rows, none can be spared to judge a split.
_MIN_ROWS_TO_PRUNE = 3
#: With fewer rows the Brier score chooses the size, since a few sure errors swamp the log-loss:
#: held-out accuracy rose from 91% to 95% on iris, and from 55% to 62% on glass. On 327,000
#: flights the log-loss chose better.
_MIN_ROWS_FOR_LOG_LOSS = 5_000


class FitPlan(NamedTuple):
    """All that is needed to fit the same kind of model to any part of `data`."""

    algorithm: Algorithm
    prune: Prune
    parameters: dict[str, Any]  #: the estimator's, as far as flags gave them
    holdout: HoldoutScheme
    data: TrainingData

    def check(self) -> None:
        """Warn of numbers that would be taken as levels, and refuse too large a model."""
        if self.algorithm == Algorithm.id3:
            self._warn_of_ordered_columns()
        size = self._max_model_size()
        if size > MAX_MODEL_SIZE:
            raise ValueError(
                f"The model could grow to {size:,.0f} values (nodes times classes), but the limit "
                f"is {MAX_MODEL_SIZE:,}. Raise --min-samples-leaf, or set --max-leaf-nodes."
            )

    def fit(self, rows: LabelledRows) -> BaseEstimator:
        """Return a new model of `rows`, showing its progress on a terminal."""
        model = self._new_estimator()
        if self.algorithm.is_one_tree:
            model.set_params(pruning=self._pruning_parameter(rows))
        model.set_params(verbose=1 if sys.stderr.isatty() else 0)
        if self.algorithm == Algorithm.boosting:
            fit_booster(model, rows, self.holdout)
        else:
            model.fit(rows.estimator_input(), rows.y, sample_weight=rows.weights)
        model.set_params(verbose=0)  # The saved model is the same with and without a terminal.
        return model

    def pruning_for(self, rows: LabelledRows) -> Prune:
        """Return the method by which a fit to `rows` is pruned."""
        return self.prune if rows.n_rows >= _MIN_ROWS_TO_PRUNE else Prune.none

    def _new_estimator(self) -> BaseEstimator:
        model = (CLASSIFIERS if self.data.is_classification else REGRESSORS)[self.algorithm]()
        inapplicable = self.parameters.keys() - model.get_params().keys()
        if "loss" in self.parameters and self.data.is_classification:
            inapplicable.add("loss")
        if inapplicable:
            raise ValueError(
                f"{flag_name(min(inapplicable))} does not apply to {self.data.task}. If the "
                "target was taken for what it is not, pass --task."
            )
        if self.algorithm != Algorithm.id3:  # To ID3 every column is categorical.
            model.set_params(categorical_features=self.data.categorical)
        return model.set_params(random_state=self.holdout.seed, **self.parameters)

    def _pruning_parameter(self, rows: LabelledRows) -> Method | str | None:
        prune = self.pruning_for(rows)
        if prune == Prune.none:
            return None
        if prune == Prune.error_based and self.data.directions:
            return ErrorBased(subtree_raising=False)  # Raising would break the constraints.
        if prune != Prune.cost_complexity:
            return prune.value
        # All rows decide, so that the model which is scored is pruned like the one that is kept.
        is_small = self.data.rows.n_rows < _MIN_ROWS_FOR_LOG_LOSS
        scoring = "neg_brier_score" if is_small and self.data.is_classification else None
        return CostComplexity(self.holdout.folds(rows.y), scoring=scoring)

    def _warn_of_ordered_columns(self) -> None:
        categorical = set(self.data.categorical)
        ordered = [name for name in self.data.rows.X.column_names if name not in categorical]
        if ordered:
            warnings.warn(
                f"id3 gives a branch to each value of {list_phrase(ordered)}. To cut them at "
                "thresholds, use --algorithm c45 or cart.",
                stacklevel=2,
            )

    def _max_model_size(self) -> float:
        """Return nodes times classes, over all trees, if only the limits stop their growth."""
        parameters = self._new_estimator().get_params()
        n_rows = self.data.rows.n_rows
        leaf_rows = parameters["min_samples_leaf"]
        if isinstance(leaf_rows, str):  # The estimator will refuse it.
            leaf_rows = 1
        elif leaf_rows < 1:  # It is a share.
            leaf_rows *= n_rows

        n_leaves = min(n_rows / max(leaf_rows, 1), n_rows)
        if parameters["max_leaf_nodes"]:
            n_leaves = min(n_leaves, parameters["max_leaf_nodes"])
        is_binary = self.algorithm not in (Algorithm.id3, Algorithm.c45)
        if parameters["max_depth"] and is_binary:
            n_leaves = min(n_leaves, 2 ** min(parameters["max_depth"], _UNLIMITED_DEPTH))

        n_nodes = 2 * n_leaves
        values_per_node = max(self.data.n_classes, 1)
        # A round of boosting has at most a tree for each class, with one value a node.
        n_rounds = parameters.get("n_estimators", parameters.get("max_iter", 1))
        return n_nodes * values_per_node * n_rounds
