"""What a criterion's file in `criteria/` declares, and how kernels come to call it.

The file has the criterion's `name`, and sets `CRITERION` to a `CompiledCriterion`. Nothing lists
the files. A kernel's `objective` carries a tag for the criterion, so Numba compiles the kernel for
that one alone, with its functions inlined.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import types

from gputree.backends.criterion import Objective
from gputree.backends.numba.annotations import Float64s, Int64s, Node
from gputree.backends.numba.compiler import flag_by_type, function_by_type, inline
from gputree.backends.numba.layouts import Addend, Layout, count_terms, layout_class
from gputree.backends.numba.left_sums import LeftSums, left_stat
from gputree.backends.numba.tags import Tag, meaning_of, tag_for

_CRITERIA_PACKAGE = "gputree.backends.numba.criteria"


class CompiledObjective(NamedTuple):
    """An `Objective`, in the form that kernels which score cuts take."""

    layout: Layout
    criterion: Tag  #: stands for the `CompiledCriterion`
    min_rows: int
    directions: Int64s


# With several outputs, each is shown to the criterion in turn. `node` then has only the fields of
# an OUTPUT, and `weight` too where there is an `objective`.

#: `(layout, node, target, weight)`. The target is a class, or a quantised number within [-1, 1].
#: The weight is quantised, but still a float.
Addends = Callable[[Layout, Node, Any, float], Addend]
#: `(objective, node, totals, n_terms, left)`. `totals` starts with the node's terms. Classes that
#: the node lacks may have been dropped from both, which is why `n_terms` is passed.
Gain = Callable[[CompiledObjective, Node, Int64s, int, LeftSums], float]
#: `(objective, node, totals, before, after)`, with the left sides at a range's two ends.
Ceiling = Callable[[CompiledObjective, Node, Int64s, LeftSums, LeftSums], float]
#: `(objective, side)`
Loss = Callable[[CompiledObjective, LeftSums], float]
#: `(objective, node, whole, is_pure)`, of a whole node. It gives the two fields of an `Impurity`.
NodeImpurity = Callable[[CompiledObjective, Node, LeftSums, bool], tuple[float, float]]
#: `(objective, node_weight)`
GainScale = Callable[[CompiledObjective, float], float]
#: `(objective, node)`
LossScale = Callable[[CompiledObjective, Node], float]
#: `(objective)`
LossUnit = Callable[[CompiledObjective], float]
#: `(objective, node, whole, lowest_target, highest_target, values)`. It fills `values`.
LeafValues = Callable[[CompiledObjective, Node, LeftSums, float, float, Float64s], None]
#: `(objective, node, totals)`
OfTotals = Callable[[CompiledObjective, Node, Int64s], float]
#: `(objective, node, direction, left_weight, left_term, total)`
KeepsDirection = Callable[[CompiledObjective, Node, int, int, int, int], bool]


@dataclass(frozen=True)
class CompiledCriterion:
    """The `inline` functions that repeat a `Criterion`'s arithmetic for one cut at a time."""

    #: A plain function of a module, as its name identifies it. For classes, `classes.addends`.
    addends: Addends
    #: Decides the tree, so it must equal NumPy's to the bit. Neither side is empty.
    gain: Gain
    #: Need only be high enough. For classes, see `classes.best_corners`.
    ceiling: Ceiling
    #: Equals NumPy's to the bit. Every criterion for classes has it.
    loss: Loss | None = None

    # Each of these repeats the method of its name, and may be left out where the `Criterion` keeps
    # that of `ClassCriterion`.
    impurity: NodeImpurity | None = None
    leaf_values: LeafValues | None = None
    loss_unit: LossUnit | None = None
    gain_scale: GainScale | None = None
    loss_scale: LossScale | None = None
    excess_gain: OfTotals | None = None
    keeps_direction: KeepsDirection | None = None

    # The rest only save time, and may be left out.
    #: A bound on `gain` that is cheaper to compute.
    rough_gain: Gain | None = None
    #: A cheaper and looser `ceiling`, which is tried first.
    rough_ceiling: Ceiling | None = None
    #: With two classes or a numeric target, no cut of the node gains more than this times the first
    #: term's `deviation.term_gain`. Most cuts are then ruled out without a division, see `screen`.
    screen_factor: OfTotals | None = None


def find_criterion(name: str) -> CompiledCriterion:
    """Return what the criterion's file declares."""
    module_name = f"{_CRITERIA_PACKAGE}.{name}"
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if error.name != module_name:
            raise
        raise NotImplementedError(
            f"The Numba back end has no criterion {name!r}. Use device='numpy', or write "
            f"gputree/backends/numba/criteria/{name}.py after the pattern of gini.py."
        ) from None
    return module.CRITERION


def compile_objective(objective: Objective) -> CompiledObjective:
    """Return the objective as kernels take it. They are compiled when they first meet its type."""
    name = objective.criterion.name
    criterion = find_criterion(name)
    addends = criterion.addends
    addends_file = addends.__module__.rpartition(".")[2]
    addends_tag = tag_for(addends, f"{addends_file}_{addends.__name__}")
    layout = layout_class(objective)(objective.n_classes, objective.n_outputs, addends_tag)
    directions = objective.directions.copy()  # One that Dask has sent may be read-only.
    return CompiledObjective(layout, tag_for(criterion, name), objective.min_rows, directions)


@inline
def _no_bound(*arguments: object) -> float:
    return np.inf


@inline
def _one(*arguments: object) -> float:
    return 1.0


@inline
def _zero(*arguments: object) -> float:
    return 0.0


@inline
def are_in_order(node: Node, direction: int, left_value: float, right_value: float) -> bool:
    """Say whether a monotonic column allows a cut, given its sides' quantised values."""
    left = node.target_centre + left_value / node.target_scale
    right = node.target_centre + right_value / node.target_scale
    is_within = node.lowest_value <= min(left, right) and max(left, right) <= node.highest_value
    return is_within and direction * left <= direction * right


@inline
def _means_are_in_order(
    objective: CompiledObjective,
    node: Node,
    direction: int,
    left_weight: int,
    left_term: int,
    total: int,
) -> bool:
    right_mean = (total - left_term) / (node.weight - left_weight)
    return are_in_order(node, direction, left_term / left_weight, right_mean)


@inline
def _impurity_by_loss(
    objective: CompiledObjective, node: Node, whole: LeftSums, is_pure: bool
) -> tuple[float, float]:
    node_loss = loss(objective, whole)
    return max(node_loss / (whole.weight * loss_unit(objective)), 0.0), node_loss


@inline
def _target_scale(objective: CompiledObjective, node: Node) -> float:
    return node.target_scale


@inline
def _class_shares(
    objective: CompiledObjective,
    node: Node,
    whole: LeftSums,
    lowest_target: float,
    highest_target: float,
    values: Float64s,
) -> None:
    for term in range(count_terms(objective.layout)):
        values[term] = left_stat(whole, term) / whole.weight


def _declared(field: str, default: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Return a helper that is this function of the criterion in its first argument."""

    def choose(objective: types.NamedTuple) -> Callable[..., Any]:
        function = getattr(meaning_of(objective, "criterion"), field) or default
        if function is None:
            raise NotImplementedError(f"This stage needs a criterion that declares `{field}`.")
        return function

    return function_by_type(choose)


# What kernels call, with the arguments that are described above.
gain: Gain = _declared("gain")
ceiling: Ceiling = _declared("ceiling")
loss: Loss = _declared("loss")
impurity: NodeImpurity = _declared("impurity", _impurity_by_loss)
leaf_values: LeafValues = _declared("leaf_values", _class_shares)
loss_unit: LossUnit = _declared("loss_unit", _one)
gain_scale: GainScale = _declared("gain_scale", _one)
loss_scale: LossScale = _declared("loss_scale", _target_scale)
rough_gain: Gain = _declared("rough_gain", _no_bound)
rough_ceiling: Ceiling = _declared("rough_ceiling", _no_bound)
excess_gain: OfTotals = _declared("excess_gain", _zero)
keeps_direction: KeepsDirection = _declared("keeps_direction", _means_are_in_order)
screen_factor: OfTotals = _declared("screen_factor", _no_bound)


@flag_by_type
def has_screen(objective: types.NamedTuple) -> bool:
    return meaning_of(objective, "criterion").screen_factor is not None
