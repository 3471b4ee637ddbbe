"""A booster's own parameters, checked, and what they add to the grower's settings."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from gputree.boosting.losses import REGRESSION_KINDS, LossFunction
from gputree.estimators import checks
from gputree.estimators.fit.targets import TargetSchema
from gputree.grow.interactions import Groups
from gputree.grow.settings import Settings

#: As in scikit-learn, each side of a Newton split needs hessians that add up to this.
_LEAST_HESSIAN_SUM = 1e-3


@dataclass(frozen=True)
class BoostingParameters:
    """What the four boosters' parameters come to. All are checked, but `interaction_cst`."""

    newton: bool
    loss: str
    quantile: float
    n_rounds: int
    learning_rate: float

    # Early stopping.
    stops_early: bool | None  #: None leaves it to the number of rows
    validation_size: float | None  #: a share of the rows, or a number; None for the training rows
    patience: int
    tolerance: float

    # Of Friedman's algorithm.
    subsample: float = 1.0
    init: Any = None

    # Of Newton steps.
    scoring: Any = "loss"
    l2: float = 0.0
    interaction_cst: Any = None

    def loss_function(self, target_schema: TargetSchema) -> LossFunction:
        if target_schema.classes is None:
            return LossFunction(self.loss, REGRESSION_KINDS[self.loss], quantile=self.quantile)
        if target_schema.n_classes < 2:
            raise ValueError("y has only 1 class, and boosting needs at least 2.")
        return LossFunction.of_classes(self.loss, target_schema.n_classes)

    def count_held_out(self, n_rows: int) -> int:
        """Return the number of rows that `validation_size` asks for."""
        assert self.validation_size is not None
        is_count = isinstance(self.validation_size, int)
        count = math.ceil(self.validation_size * (1 if is_count else n_rows))
        if count >= n_rows:
            raise ValueError(
                f"validation_fraction={self.validation_size} leaves none of the {n_rows} rows "
                f"(n_samples={n_rows}) to train on."
            )
        return count

    def tree_settings(self, settings: Settings, n_scores: int, column_names: list[Any]) -> Settings:
        """Return the settings of the booster's trees, which all have numeric targets."""
        max_leaves = settings.max_leaves
        if max_leaves and (max_leaves - 1).bit_length() > settings.max_depth:
            max_leaves = None  # No tree of that depth has so many.
        return replace(
            settings,
            n_classes=0,
            max_leaves=max_leaves,
            n_scores=n_scores,
            l2=self.l2,
            min_weight_leaf=_LEAST_HESSIAN_SUM if self.newton else 0.0,
            interaction_groups=_interaction_groups(self.interaction_cst, column_names),
        )


def _interaction_groups(constraints: Any, column_names: list[Any]) -> Groups:
    """Read `interaction_cst`. The columns that it leaves out form a group of their own."""
    if constraints is None:
        return ()
    all_columns = range(len(column_names))
    expected = "None, 'pairwise', 'no_interactions' or a list of lists of columns"
    if isinstance(constraints, str):
        sizes = {"no_interactions": 1, "pairwise": 2}
        if constraints not in sizes:
            checks.refuse("interaction_cst", expected, constraints)
        return tuple(combinations(all_columns, sizes[constraints]))
    if not isinstance(constraints, Iterable):
        checks.refuse("interaction_cst", expected, constraints)

    groups = []
    for group in constraints:
        if isinstance(group, str) or not isinstance(group, Iterable):
            checks.refuse("interaction_cst", expected, constraints)
        groups.append(tuple(sorted({_column_index(column, column_names) for column in group})))
    others = tuple(sorted(set(all_columns).difference(*groups)))
    return (*groups, others) if others else tuple(groups)


def _column_index(column: Any, column_names: list[Any]) -> int:
    if isinstance(column, str) and column in column_names:
        return column_names.index(column)
    if not checks.is_integer(column, 0, len(column_names) - 1):
        raise ValueError(
            f"interaction_cst has {column!r}, which is neither the name of a column of X nor an "
            f"index from 0 to {len(column_names) - 1}."
        )
    return int(column)
