"""What a pruning method is, and the data that it may ask for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from gputree.backends.protocol import Backend
from gputree.grow.dataset import Dataset
from gputree.grow.progress import Report
from gputree.grow.trainer import Trainer
from gputree.pruning.folds import fold_entries
from gputree.pruning.held_out import HeldOut, sum_held_out
from gputree.pruning.steps import Steps
from gputree.tree.tree import Tree


@dataclass
class PruningData:
    """The rows that are at hand, if any. Asking for rows that are not raises the user's error."""

    n_classes: int  #: 0 for regression
    backend: Backend | None = None
    trainer: Trainer | None = None  #: holds the training rows
    validation: Dataset | None = None
    X: Any = None  #: as the user gave it, for cross-validation splitters
    groups: Any = None  #: likewise
    report: Report | None = None

    def training(self, purpose: str) -> Trainer:
        """Return the trainer of the training rows, which `purpose` needs."""
        if self.trainer is None:
            raise ValueError(f"{purpose} needs the training rows. Pass X and y to prune.")
        return self.trainer

    def held_out(self, tree: Tree, method: "Method") -> HeldOut:
        """Return the validation rows, summed by the tree's nodes."""
        if self.validation is None or self.backend is None:
            raise ValueError(
                f"{type(method).__name__} needs validation rows. Pass X_val and y_val to prune."
            )
        return sum_held_out(self.backend, tree, self.validation, self.n_classes)

    def validation_errors(self, tree: Tree, method: "Method") -> tuple[np.ndarray, np.ndarray]:
        """Return the errors of each node as a leaf, and of the rows that stop at it."""
        scoring = "accuracy" if self.n_classes else "neg_mean_squared_error"
        as_leaf, stopped = self.held_out(tree, method).losses(scoring)
        return as_leaf[0], stopped[0]

    @property
    def validation_unit(self) -> float:
        """The sample weight that 1 in `validation_errors` stands for."""
        assert self.validation is not None
        return self.validation.unit

    def folds(self, cv: Any) -> Iterator[tuple[Tree, HeldOut]]:
        """Yield each fold's tree, grown from the one encoded table, with its held-out rows."""
        trainer = self.training("Choosing a size without X_val and y_val")
        dataset = trainer.dataset
        folds = fold_entries(cv, dataset, self.n_classes, self.X, self.groups)
        for number, (train, test) in enumerate(folds, 1):
            if not len(train) or not len(test):
                raise ValueError("cv made a fold with no training rows, or no held-out rows.")
            if self.report:
                trainer.progress = partial(self.report, f"Growing fold {number}")
            tree = trainer.grow(dataset.part(train).targets, keep_codes=True)
            yield tree, sum_held_out(trainer.backend, tree, dataset.part(test), self.n_classes)


class Pruned(NamedTuple):
    """What a method returns."""

    tree: Tree
    table: dict[str, np.ndarray] | None = None  #: for `pruning_table_`
    steps: Steps | None = None  #: for `pruning_steps_`


class Method(BaseEstimator):
    """A way to prune a grown tree. Its options are scikit-learn parameters, for searches."""

    #: The string that stands for it as an estimator's `pruning`.
    name: ClassVar[str]
    #: Whether it suits regression as well as classification.
    for_regression: ClassVar[bool] = False
    #: Whether it takes weights for numbers of cases, so that their scale matters.
    counts_cases: ClassVar[bool] = False

    def check(self, n_classes: int) -> None:
        """Refuse bad options, before any tree is grown."""
        if not n_classes and not self.for_regression:
            raise ValueError(
                f"pruning={self.name!r} counts wrong classes, so it does not suit regression. "
                "Use 'cost_complexity', 'reduced_error' or 'pre_validation'."
            )

    @property
    def needs_validation(self) -> bool:
        """Whether `fit` must hold rows out if it is given none."""
        return False

    @property
    def uses_validation(self) -> bool:
        """Whether it judges by validation rows if it is given some."""
        return self.needs_validation

    @property
    def grows_more(self) -> bool:
        """Whether it grows more trees if it is given no validation rows."""
        return False

    def prune(self, tree: Tree, data: PruningData) -> Pruned:
        """Return a pruned copy of the tree."""
        raise NotImplementedError


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, (bool, np.bool_)):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
