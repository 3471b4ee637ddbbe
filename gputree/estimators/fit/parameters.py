"""An estimator's parameters as a value, and the grower's settings that follow from them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from gputree.backends.records import MAX_BINS
from gputree.estimators import checks
from gputree.estimators.fit import seeds
from gputree.estimators.fit.targets import TargetSchema
from gputree.grow.settings import UNLIMITED_DEPTH, Algorithm, Settings
from gputree.pruning.method import Method

#: The algorithm for each value of `criterion`, or for None if there is no such parameter.
Criteria = Mapping[str | None, Algorithm]


@dataclass(frozen=True)
class Parameters:
    """The parameters of a fit as the user set them, under their public names.

    Each is checked where it is used. One that an estimator lacks has its default here.
    """

    criteria: Criteria
    classify: bool

    # Of every tree.
    criterion: str | None = None
    splitter: str = "best"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    random_state: int | np.random.RandomState | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    class_weight: Any = None
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    max_bins: int | None = None
    categorical_features: Any = None
    regularize_categories: bool = False

    # Of a single tree.
    pruning: str | Method | None = None

    # Of a forest.
    n_estimators: int = 1
    bootstrap: bool = False
    max_samples: float | None = None
    oob_score: bool | Callable[..., float] = False
    oob_importances: bool = False
    keep_targets: bool = False

    # These never change the result.
    device: str = "auto"
    n_jobs: int | None = None
    memory_limit: int | str | None = None
    verbose: int = 0

    @classmethod
    def of(cls, estimator: object, **given: Any) -> Self:
        """Return the `given` fields, with the estimator's attributes for the others."""
        names = [field.name for field in fields(cls) if field.name not in given]
        values = {name: getattr(estimator, name) for name in names if hasattr(estimator, name)}
        return cls(**values, **given)

    @property
    def algorithm(self) -> Algorithm:
        """What `criterion` stands for."""
        if not isinstance(self.criterion, str | None) or self.criterion not in self.criteria:
            checks.refuse("criterion", " or ".join(map(repr, self.criteria)), self.criterion)
        return self.criteria[self.criterion]


def grower_settings(
    parameters: Parameters,
    n_rows: int,
    column_names: list[Any],
    n_levels: np.ndarray,
    target_schema: TargetSchema,
) -> Settings:
    """Check the learning parameters, and resolve them for a table.

    `n_rows` counts the rows of positive weight, and `n_levels` [n_cols] is 0 for a numeric column.
    """
    splitter = parameters.splitter
    if not isinstance(splitter, str) or splitter not in ("best", "random"):
        checks.refuse("splitter", "'best' or 'random'", splitter)
    random_cuts = splitter == "random"

    generator = checks.check_seed(parameters.random_state)
    max_columns = _count_columns(parameters.max_features, len(column_names))
    is_random = random_cuts or max_columns < len(column_names)

    max_bins = checks.check_optional_integer("max_bins", parameters.max_bins, 2, MAX_BINS)
    if max_bins and random_cuts:
        raise ValueError("Random cuts need no bins. Leave max_bins at None.")
    max_depth = checks.check_optional_integer("max_depth", parameters.max_depth, 1)

    return Settings(
        algorithm=parameters.algorithm,
        n_classes=target_schema.n_classes,
        max_depth=max_depth or UNLIMITED_DEPTH,
        min_rows_split=_count_rows("min_samples_split", parameters.min_samples_split, 2, n_rows),
        min_rows_leaf=_count_rows("min_samples_leaf", parameters.min_samples_leaf, 1, n_rows),
        min_weight_fraction=checks.check_non_negative(
            "min_weight_fraction_leaf", parameters.min_weight_fraction_leaf, 0.5
        ),
        min_decrease=checks.check_non_negative(
            "min_impurity_decrease", parameters.min_impurity_decrease
        ),
        max_leaves=checks.check_optional_integer("max_leaf_nodes", parameters.max_leaf_nodes, 2),
        max_columns=max_columns,
        max_bins=max_bins,
        regularize_categories=checks.check_flag(
            "regularize_categories", parameters.regularize_categories
        ),
        # A tree that draws nothing leaves the user's generator as it was.
        seed=seeds.tree_seed(generator) if is_random else 0,
        random_cuts=random_cuts,
        output_classes=target_schema.output_classes,
        monotonic_directions=_directions(
            parameters.monotonic_cst, column_names, n_levels, target_schema
        ),
    )


def _count_rows(name: str, value: float, low: int, n_rows: int) -> int:
    """Read a number of rows from `low` up, or a share of `n_rows`."""
    # As in scikit-learn, a split may ask for all the rows, but a leaf may not.
    may_be_all = low > 1
    if checks.is_positive_float(value, 1) and (may_be_all or value < 1):
        return max(low, math.ceil(value * n_rows))
    if not checks.is_integer(value, low):
        expected = f"an integer from {low} up, or a share of the rows between 0 and 1"
        checks.refuse(name, expected, value)
    return min(int(value), checks.UNLIMITED)


def _count_columns(max_features: Any, n_cols: int) -> int:
    """Read `max_features`."""
    if max_features is None:
        return n_cols
    if isinstance(max_features, str) and max_features in ("sqrt", "log2"):
        function = math.sqrt if max_features == "sqrt" else math.log2
        return max(1, int(function(n_cols)))
    if checks.is_positive_float(max_features, 1):
        return max(1, int(max_features * n_cols))
    if not checks.is_integer(max_features, 1):
        expected = "None, 'sqrt', 'log2', an integer from 1 up or a share"
        checks.refuse("max_features", expected, max_features)
    return min(int(max_features), n_cols)


def _directions(
    constraints: Any, column_names: list[Any], n_levels: np.ndarray, target_schema: TargetSchema
) -> tuple[int, ...]:
    """Read `monotonic_cst` as -1, 0 or 1 for each column, or as () if it constrains none."""
    if constraints is None:
        return ()
    if target_schema.n_outputs > 1 or target_schema.n_classes > 2:
        task = "multiple outputs" if target_schema.n_outputs > 1 else "multiclass classification"
        raise ValueError(
            f"Monotonicity constraints are not supported with {task}. Leave monotonic_cst at None."
        )
    if isinstance(constraints, Mapping):
        unknown = [name for name in constraints if name not in column_names]
        if unknown:
            raise ValueError(f"monotonic_cst names {unknown}, which are not columns of X.")
        constraints = [constraints.get(name, 0) for name in column_names]

    directions = np.asarray(constraints)
    if directions.shape != n_levels.shape or not np.isin(directions, (-1, 0, 1)).all():
        expected = f"None or -1, 0 or 1 for each of the {len(column_names)} columns"
        checks.refuse("monotonic_cst", expected, constraints)
    constrained_categories = np.flatnonzero((directions != 0) & (n_levels > 0))
    if len(constrained_categories):
        names = [column_names[column] for column in constrained_categories]
        raise ValueError(
            f"monotonic_cst must be 0 for the categories {names}, which have no order."
        )
    return tuple(map(int, directions)) if directions.any() else ()
