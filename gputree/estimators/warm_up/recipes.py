"""What decides the kernels of a fit, and a tiny fit that needs the same."""

from itertools import product
from typing import NamedTuple

import numpy as np

from gputree.backends.keys import I64, N64
from gputree.backends.numpy.criteria.entropy import ENTROPY
from gputree.backends.numpy.criteria.gini import GINI
from gputree.backends.numpy.criteria.newton import NEWTON
from gputree.backends.numpy.criteria.poisson import POISSON
from gputree.backends.numpy.criteria.squared_error import SQUARED_ERROR
from gputree.backends.protocol import Backend
from gputree.backends.records import MAX_BINS, Table, Targets
from gputree.boosting.booster import Booster, Method
from gputree.boosting.losses import LossFunction
from gputree.boosting.parts import Group
from gputree.grow.column_sampling import sums_drawn_columns
from gputree.grow.dataset import Dataset
from gputree.grow.problem import Problem
from gputree.grow.settings import Algorithm, Settings
from gputree.grow.trainer import Trainer
from gputree.tree.tree import Missing

#: Rows enough for every stage that a small table goes through,
FEW_ROWS = 1_000
#: and for those that only large nodes need.
MANY_ROWS = 70_000

_N_COLS = 4
#: More levels than have all their subsets tried.
_N_LEVELS = 12
_MAX_LEAVES = 32
_MAX_DEPTH = 12
_N_SCORES = 3
_N_HELD_OUT = 30


class Recipe(NamedTuple):
    """A kind of fit."""

    algorithm: Algorithm
    n_classes: int  #: 0 for regression, 2, or 3 for any more
    weighted: bool
    has_categories: bool = False
    random_cuts: bool = False
    draws_few_columns: bool = False
    binned: bool = False
    best_first: bool = False
    has_outputs: bool = False  #: whether there are several
    sorted: bool = False  #: whether CART's table gets no codes
    boosted: bool = False

    @classmethod
    def of(cls, problem: Problem, has_codes: bool) -> "Recipe":
        settings = problem.settings
        return cls(
            algorithm=settings.algorithm,
            n_classes=settings.n_classes if settings.n_classes in (0, 2) else 3,
            weighted=problem.objective.weighted,
            has_categories=bool(problem.n_levels.any()),
            random_cuts=settings.random_cuts,
            draws_few_columns=sums_drawn_columns(settings.max_columns, len(problem.n_levels)),
            binned=settings.max_bins is not None,
            best_first=settings.max_leaves is not None,
            has_outputs=bool(settings.output_classes),
            sorted=not has_codes,
            boosted=settings.n_scores > 0,
        )

    def rehearse(self, backend: Backend, n_rows: int) -> None:
        """Grow a tree of this kind from random numbers."""
        random = np.random.default_rng(0)
        values = random.integers(1 << 30, size=(n_rows, _N_COLS))
        n_levels = np.zeros(_N_COLS, np.int64)
        targets = random.random((n_rows, 2) if self.has_outputs else n_rows)
        if self.n_classes or self.boosted:
            targets = (targets * (self.n_classes or _N_SCORES)).astype(np.int32)
        kinds = np.full(_N_COLS, I64)
        if self.has_categories:
            n_levels[0] = _N_LEVELS
            kinds[0] = N64
            values[:, 0] %= _N_LEVELS
        settings = Settings(
            self.algorithm,
            self.n_classes,
            max_columns=1 if self.draws_few_columns else _N_COLS,
            max_depth=_MAX_DEPTH,
            max_leaves=_MAX_LEAVES if self.best_first else None,
            max_bins=MAX_BINS if self.binned else None,
            random_cuts=self.random_cuts,
            output_classes=(self.n_classes,) * 2 if self.has_outputs else (),
            n_scores=_N_SCORES if self.boosted else 0,
        )
        entries = Targets(np.arange(n_rows, dtype=np.int32), targets, None)
        dataset = Dataset(Table(values, kinds), entries, unit=1.0)
        problem = Problem.of(dataset, n_levels, settings, self.weighted)
        problem = problem._replace(is_sparse=self.sorted)  # Kernels read either kind of table.
        trainer = Trainer(backend, dataset, problem, None)
        if self.boosted:
            _rehearse_boosting(trainer)
        else:
            trainer.grow(entries)


def _rehearse_boosting(trainer: Trainer) -> None:
    """Every loss has the same kernels, and this one needs them all."""
    loss = LossFunction.of_classes("log_loss", _N_SCORES)
    booster = Booster(trainer, Method(loss, trainer.objective.weighted, learning_rate=1.0))
    booster.hold_out(_N_HELD_OUT)
    booster.start(np.zeros(_N_SCORES))
    booster.add_round()
    booster.mean_loss(booster.table, Group.HELD_OUT)


def every_recipe() -> list[list[Recipe]]:
    """Return recipes that need every kernel between them, in groups that share few."""
    recipes = [Recipe(Algorithm(criterion), 0, False) for criterion in (SQUARED_ERROR, POISSON)]
    of_classes = [Recipe(Algorithm(criterion), 2, False) for criterion in (GINI, ENTROPY)]
    recipes += [recipe._replace(has_outputs=True) for recipe in recipes + of_classes]
    groups = [_cart_recipes(recipe) for recipe in recipes]
    by_medians = Recipe(Algorithm(SQUARED_ERROR, by_medians=True), 0, False, has_categories=True)
    groups.append([by_medians, by_medians._replace(has_outputs=True)])
    for of_numbers in (SQUARED_ERROR, NEWTON):
        boosted = _cart_recipes(Recipe(Algorithm(of_numbers), 0, True, boosted=True))
        groups.append([recipe for recipe in boosted if not recipe.random_cuts])
    for criterion, n_classes, weighted in product((GINI, ENTROPY), (2, 3), (False, True)):
        cart = Recipe(Algorithm(criterion), n_classes, weighted)
        id3 = cart._replace(algorithm=Algorithm(criterion, Missing.NOWHERE), has_categories=True)
        groups.append([*_cart_recipes(cart), id3])  # C4.5 has the kernels of ID3.
    return groups


def _cart_recipes(plain: Recipe) -> list[Recipe]:
    return [
        plain,
        plain._replace(has_categories=True, draws_few_columns=True),
        plain._replace(random_cuts=True),
        plain._replace(has_categories=True, random_cuts=True),
        plain._replace(sorted=True),
        plain._replace(has_categories=True, sorted=True),
    ]
