"""The learning parameters, as plain numbers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """With the data, these decide the tree. Nothing else does."""

    criterion: int
    n_classes: int  #: 0 for regression
    max_depth: int
    min_rows_split: int
    min_rows_leaf: int
    min_weight_fraction: float
    min_decrease: float
    max_leaves: int | None
    max_columns: int
    max_bins: int | None
    seed: int
