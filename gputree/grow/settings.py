"""The algorithm and the learning parameters, as plain values."""

from dataclasses import dataclass

from gputree.backends.criterion import Criterion
from gputree.tree.tree import Missing

#: The `max_depth` of a tree without a limit. No tree gets there, and sums with it cannot overflow.
UNLIMITED_DEPTH = 2**40


@dataclass(frozen=True)
class Algorithm:
    """What tells CART, ID3 and C4.5 apart."""

    criterion: Criterion
    #: Where missing values go: to one side in CART, nowhere in ID3, down every branch in C4.5.
    missing: Missing = Missing.ONE_SIDE
    #: Whether columns are chosen by gain ratio, among those of at least average gain.
    by_gain_ratio: bool = False
    #: Whether the rules of C4.5, release 8, apply: limits count weight, numeric cuts have a cost,
    #: and subtrees that save no errors collapse.
    c45_rules: bool = False
    #: Whether nodes are measured by absolute error, for which the criterion's sums only assist.
    by_medians: bool = False

    @property
    def multiway(self) -> bool:
        """Whether a category gets a branch for each level."""
        return self.missing != Missing.ONE_SIDE


@dataclass(frozen=True)
class Settings:
    """The learning parameters. With the data, these decide the tree, and nothing else does."""

    algorithm: Algorithm
    n_classes: int  #: 0 for regression
    max_columns: int  #: drawn for each node, as `max_features` asks
    max_depth: int = UNLIMITED_DEPTH
    min_rows_split: int = 2
    min_rows_leaf: int = 1
    min_weight_fraction: float = 0.0  #: of the root's weight, that a leaf must have
    min_decrease: float = 0.0  #: as `min_impurity_decrease`
    max_leaves: int | None = None
    max_bins: int | None = None  #: if set, cuts lie only at bin edges
    regularize_categories: bool = False  #: whether subsets of many levels pay a `level_charge`
    seed: int = 0
    random_cuts: bool = False  #: whether each numeric column offers one cut, drawn at random
    output_classes: tuple[int, ...] = ()  #: if there are several outputs, each one's `n_classes`
    #: If any column must be monotonic, each one's -1, 0 or 1.
    monotonic_directions: tuple[int, ...] = ()

    # Of boosting.
    n_scores: int = 0  #: that each row has. It is 0 unless the trees are a booster's.
    l2: float = 0.0  #: Newton's penalty on a leaf's value, in the unit of sample weights
    min_weight_leaf: float = 0.0  #: in the same unit
    #: If there are any, the columns on a path from the root must all be in one of these groups.
    interaction_groups: tuple[tuple[int, ...], ...] = ()
