"""The loop of boosting, a round at a time."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import to_host
from gputree.backends.records import Table
from gputree.backends.records.boosting import HUBER, Gradients, Loss
from gputree.boosting import line_search
from gputree.boosting.growth import DeviceGrowth, Growth, ShardedGrowth, grow_tree
from gputree.boosting.losses import MAX_SCORE, LossFunction
from gputree.boosting.parts import Group
from gputree.boosting.sampling import derived_seed
from gputree.boosting.scored_table import ScoredTable, on_device
from gputree.grow.dataset import Dataset, targets_on_host
from gputree.grow.level_charge import noise_factor
from gputree.grow.trainer import Trainer
from gputree.pruning.cost_complexity import at_alpha
from gputree.shards.executor import ShardedValues
from gputree.shards.trainer import ShardedTrainer
from gputree.tree.tree import Tree

# What a seed is derived for.
_HOLD_OUT = 0
_BAG = 1
_COLUMNS = 2
_WATCHED = 3


class Method(NamedTuple):
    """How each round's trees are made, apart from the grower's settings."""

    loss: LossFunction
    newton: bool  #: whether trees are fitted to Newton steps, or as Friedman's to the gradients
    learning_rate: float
    subsample: float = 1.0
    ccp_alpha: float = 0.0
    seed: int = 0
    #: Whether the start is an interpolated quantile, if any. So then are Newton's leaves.
    interpolates: bool = False


def diverged(method: Method, n_rounds: int, symptom: str) -> ValueError:
    """Return the error for a fit whose scores have run away from the targets."""
    remedy = ", or raise l2_regularization or min_samples_leaf" if method.newton else ""
    return ValueError(
        f"The fit has diverged: by round {n_rounds} {symptom}. "
        f"Lower learning_rate, which is {method.learning_rate:g}{remedy}."
    )


class Booster:
    """Adds trees to a model, and keeps the scores that it gives the training and validation rows.

    Call `hold_out` or `validate_on` if at all, then `start`, and then `add_round` for each round.

    Parameters
    ----------
    trainer : Trainer
        Its dataset has the true targets, and its settings are those of a regression tree.
    method : Method
        The loss, and how far to step.
    """

    def __init__(self, trainer: Trainer, method: Method) -> None:
        self.method = method
        self.settings = trainer.settings
        self._n_trees = 0
        self._trainer = trainer
        self._score_bound = 0.0  # No score is larger.
        self._loss = Loss(method.loss.kind, method.loss.quantile)
        self._total_weights: dict[tuple[ScoredTable, Group], float] = {}

        table, targets, _ = trainer.dataset
        self._noise_factor = noise_factor(targets.weights)
        self._growth: Growth
        n_scores = method.loss.n_scores
        if isinstance(trainer, ShardedTrainer):
            self.table = ScoredTable.in_shards(trainer.executor, table.kinds, targets, n_scores)
            self._growth = ShardedGrowth(trainer, self.table)
        else:
            table = on_device(trainer.backend, table)
            trainer.dataset = trainer.dataset._replace(table=table)
            self.table = ScoredTable.whole(trainer.backend, table, targets, n_scores)
            self._growth = DeviceGrowth(trainer, self.table, draws_bags=method.subsample < 1)
        #: The rows that judge the model, if any do.
        self.validation: tuple[ScoredTable, Group] | None = None
        self._other_tables: list[ScoredTable] = []

    @property
    def n_rounds(self) -> int:
        return self._n_trees // self.method.loss.n_scores

    def hold_out(self, count: int) -> None:
        """Keep about `count` training rows for validation, with every class in proportion."""
        loss = self.method.loss
        n_classes = max(loss.n_scores, 2) if loss.classifies else 1
        self.table.hold_out(count, n_classes, derived_seed(self.method.seed, _HOLD_OUT))
        self.validation = self.table, Group.HELD_OUT

    def watch(self, most_rows: int) -> None:
        """Draw the training rows of `Group.WATCHED`."""
        self.table.draw_watched(most_rows, derived_seed(self.method.seed, _WATCHED))

    def validate_on(self, dataset: Dataset) -> ScoredTable:
        """Take the rows of another table for validation, and return them."""
        backend = self._trainer.backend
        table, targets, _ = dataset
        n_scores = self.method.loss.n_scores
        if isinstance(table.values, ShardedValues):
            scored = ScoredTable.in_shards(table.values.executor, table.kinds, targets, n_scores)
        else:
            if isinstance(self._trainer, ShardedTrainer):  # The card, if any, has no room.
                backend = backend.host
                table = Table(to_host(table.values), table.kinds)
                targets = targets_on_host(targets)
            scored = ScoredTable.whole(backend, on_device(backend, table), targets, n_scores)
        self._other_tables.append(scored)
        self.validation = scored, Group.TRAINING
        return scored

    def best_constant(self) -> np.ndarray:
        """Return the scores [n_scores] of least loss on the training rows."""
        return line_search.best_constant(self.table, self.method.loss, self.method.interpolates)

    def start(self, scores: np.ndarray, earlier_trees: Iterable[Tree] = ()) -> None:
        """Start from `scores`, as in `ScoredTable.start_at`, and add the trees of a warm start."""
        tables = [self.table, *self._other_tables]
        for table in tables:
            table.start_at(scores)
        self._score_bound = float(np.abs(scores).max())
        for tree in earlier_trees:
            self.table.locate(tree)
            self._add_tree(tree)
        self._normalise()
        self._set_huber_limit()

    def draw_bag(self) -> None:
        """Draw the rows of the next round, if it does not take them all."""
        if self.method.subsample < 1:
            seed = derived_seed(self.method.seed, _BAG, self.n_rounds)
            self.table.draw_bag(self.method.subsample, seed)
            self._total_weights.pop((self.table, Group.IN_BAG), None)
            self._total_weights.pop((self.table, Group.OUT_OF_BAG), None)

    def add_round(self) -> list[Tree]:
        """Add and return a tree for each score. All are fitted to the gradients as they are now."""
        self._set_huber_limit()
        trees = []
        for score in range(self.method.loss.n_scores):
            trees.append(self._next_tree(Gradients(self._loss, score, self.method.newton)))
            self._add_tree(trees[-1])
        self._normalise()
        return trees

    def mean_loss(self, table: ScoredTable, group: Group) -> float:
        """Return a group's loss for each unit of weight, or NaN if it has no rows."""
        if not table.n_rows[group]:
            return np.nan
        if not table.is_weighted:
            return table.total_loss(self._loss, group) / table.n_rows[group]
        if (table, group) not in self._total_weights:
            self._total_weights[table, group] = line_search.total_weight(table, group)
        return table.total_loss(self._loss, group) / self._total_weights[table, group]

    def _set_huber_limit(self) -> None:
        if self._loss.kind == HUBER:
            self._loss = Loss(HUBER, line_search.huber_limit(self.table, self.method.loss))

    def _normalise(self) -> None:
        if self.method.loss.n_scores > 1:
            for table in (self.table, *self._other_tables):
                table.normalise()

    def _next_tree(self, wanted: Gradients) -> Tree:
        """Return a tree whose values are what it adds, with the training rows located in it."""
        method = self.method
        unit = self._trainer.dataset.unit
        seed = derived_seed(method.seed, _COLUMNS, self._n_trees)
        tree = grow_tree(self._trainer, self._growth, wanted, seed, self._noise_factor)
        tree = at_alpha(tree, method.ccp_alpha)
        self._growth.locate(tree)

        interpolate = method.interpolates and method.newton
        steps = line_search.leaf_steps(self.table, method.loss, wanted, tree, unit, interpolate)
        directions = self.settings.monotonic_directions
        if directions and method.loss.best_quantile is not None:
            steps = line_search.in_monotonic_order(tree, steps, np.array(directions))
        with np.errstate(over="ignore"):
            tree = replace(tree, value=(steps * method.learning_rate + 0.0).reshape(-1, 1, 1))
        return self._weighed_by_rows(tree) if method.newton and method.loss.has_curvature else tree

    def _weighed_by_rows(self, tree: Tree) -> Tree:
        """Put the rows' weights in place of the hessians, and keep impurity times weight."""
        weights = tree.n_node_samples.astype(np.float64)
        if self.table.is_weighted:
            weights = tree.over_subtrees(line_search.leaf_weights(self.table, tree))
        weights *= self._trainer.dataset.unit
        impurity = tree.impurity * (tree.weighted_n_node_samples / weights)
        return replace(tree, weighted_n_node_samples=weights, impurity=impurity)

    def _add_tree(self, tree: Tree) -> None:
        """Add a tree in which the training rows have been located."""
        values = np.ascontiguousarray(tree.value[:, 0, 0])
        self._score_bound += float(np.abs(values).max())
        if not self._score_bound <= MAX_SCORE:
            raise diverged(self.method, self.n_rounds + 1, f"scores exceed {MAX_SCORE:g}")
        score = self._n_trees % self.method.loss.n_scores
        self.table.add_values(score, values)
        for table in self._other_tables:
            table.locate(tree)
            table.add_values(score, values)
        self._n_trees += 1
