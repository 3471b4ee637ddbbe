"""Combines `sample_weight` and `class_weight` into weights whose overall scale is gone.

Kernels sum weights in fixed point. They get them scaled into (0, 1], so that multiplying all
weights by a constant cannot change the tree.
"""

import warnings
from collections.abc import Mapping
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.arrays import beside, namespace, to_host
from gputree.backends.input_arrays import on_card
from gputree.backends.records import LEAST_WEIGHT, Array, Targets
from gputree.table.targets import first_true, read_numbers

#: Weights that are whole multiples of one step, to this relative error, count as exactly that.
_TOLERANCE = 2.0**-49
#: The largest weight may be this many of those steps.
_MAX_STEPS = 2**24
#: A tree holds its nodes' weights as float64, and pruning adds and multiplies them.
_MAX_TOTAL_WEIGHT = 1e306
#: A node's weights are summed in 52 bits or more, of which a row this much lighter gets few.
MAX_SPREAD = 1e12


class WeightedTargets(NamedTuple):
    """The rows that take part in a fit, and what was learned in weighing them."""

    targets: Targets  #: the rows of positive weight
    unit: float  #: the user's weight that a weight of 1 in `targets` stands for
    class_factors: np.ndarray | None  #: [n_classes], if classes of a single output are weighted


def weigh(
    values: Array,
    sample_weight: Any,
    name: str,
    class_weight: Any,
    classes: list[np.ndarray] | None = None,
) -> WeightedTargets:
    """Attach weights to the targets, and drop the rows that weigh nothing.

    Parameters
    ----------
    values : array of [n_rows] or [n_rows, n_outputs]
        Class indices, or regression targets.
    sample_weight : array-like, number or None
        As the user gave it.
    name : str
        What messages call `sample_weight`.
    class_weight : object
        With `classes`, the estimator's parameter. Without, the `class_factors` of an earlier fit.
        None leaves classes unweighted.
    classes : list of arrays, optional
        Each output's classes.
    """
    weights = None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(len(values), sample_weight)
    if sample_weight is not None:
        weights = read_numbers(sample_weight, name, len(values))

    # If either array is on a GPU, the other joins it there.
    anchor = weights if on_card(weights) else values
    xp = namespace(anchor)
    with beside(anchor):
        values = xp.asarray(values)
        if weights is not None:
            weights = xp.asarray(weights)
            _refuse_negative(weights, name)
            _refuse_all_zero(weights, name)

        class_factors = None
        if class_weight is not None:
            if classes is None:
                factors_by_output = [class_weight]
            else:
                counted = values if weights is None else values[weights > 0]
                factors_by_output = _factors_by_output(class_weight, classes, counted)
            weights = _apply_class_factors(factors_by_output, values, weights)
            _refuse_all_zero(weights, "class_weight")
            if values.ndim == 1:
                class_factors = factors_by_output[0]

        rows = xp.arange(len(values), dtype=np.int32)
        if weights is None:
            return WeightedTargets(Targets(rows, values, None), 1.0, class_factors)
        is_positive = weights > 0
        if not is_positive.all():
            rows = rows[is_positive]
            values = values[is_positive]
            weights = weights[is_positive]
        scaled, unit = _remove_scale(weights, name)
        return WeightedTargets(Targets(rows, values, scaled), unit, class_factors)


def _refuse_negative(weights: Array, name: str) -> None:
    row = first_true(weights < 0)
    if row is not None:
        raise ValueError(f"{name} is negative in row {row}: {float(weights[row])}.")


def _refuse_all_zero(weights: Array, name: str) -> None:
    if not (weights > 0).any():
        raise ValueError(f"{name} gives every row a weight of zero, which leaves nothing to fit.")


def _factors_by_output(
    class_weight: Any, classes: list[np.ndarray], class_indices: Array
) -> list[np.ndarray]:
    """Read `class_weight` as each output's factors. "balanced" counts the `class_indices`."""
    if isinstance(class_weight, str):
        settings = [class_weight] * len(classes)
    elif isinstance(class_weight, list):
        settings = class_weight
    else:
        settings = [class_weight]
    if len(settings) != len(classes):
        raise ValueError(
            f"class_weight must be a list of {len(classes)} dicts, one for each output, "
            f"not {class_weight!r}."
        )
    xp = namespace(class_indices)
    by_output = class_indices.reshape(len(class_indices), -1)
    factors = []
    for output, output_classes in enumerate(classes):
        counts = to_host(xp.bincount(by_output[:, output], minlength=len(output_classes)))
        factors.append(_class_factors(settings[output], output_classes, counts))
    return factors


def _class_factors(class_weight: Any, classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return a factor for each class of one output, given each one's number of rows."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1))
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    labels = classes.tolist()
    extra_keys = class_weight.keys() - set(labels)
    unweighted = set(labels) - class_weight.keys()
    # A fold may lack a class, so an extra key is a mistake only beside a class without one.
    if extra_keys and unweighted:
        raise ValueError(f"class_weight names {sorted(extra_keys, key=str)}, but y has {labels}.")
    for label, factor in class_weight.items():
        if not isinstance(factor, Real) or not 0 <= float(factor) < np.inf:
            raise ValueError(f"class_weight[{label!r}] must be a number from 0 up, not {factor!r}.")
    return np.array([class_weight.get(label, 1.0) for label in labels], np.float64)


def _apply_class_factors(
    factors_by_output: list[np.ndarray], class_indices: Array, weights: Array | None
) -> Array:
    """Return each row's weight times the factor of its class in every output."""
    xp = namespace(class_indices)
    by_output = class_indices.reshape(len(class_indices), -1)
    product = 1.0 if weights is None else weights
    for output, factors in enumerate(factors_by_output):
        product = xp.asarray(factors)[by_output[:, output]] * product
    return product


def _remove_scale(weights: Array, name: str) -> tuple[Array | None, float]:
    """Return positive weights scaled into (0, 1], or None if all are equal, and their unit."""
    xp = namespace(weights)
    largest = float(weights.max())
    shares = xp.maximum(weights / largest, LEAST_WEIGHT)
    may_overflow = largest * len(weights) > _MAX_TOTAL_WEIGHT  # If not, the sum is spared.
    if may_overflow and largest * float(shares.sum()) > _MAX_TOTAL_WEIGHT:
        raise ValueError(f"{name} adds up to more than {_MAX_TOTAL_WEIGHT:g}. Scale it down.")

    n_steps = _common_denominator(shares)
    if n_steps is None:
        if float(shares.min()) * MAX_SPREAD < 1:
            warnings.warn(
                f"The largest of {name} is over {MAX_SPREAD:g} times the least. Where the lightest "
                "rows decide a split, it may not be the best one. Narrow the weights, or set the "
                "negligible ones to 0.",
                stacklevel=2,
            )
        return shares, largest
    if n_steps == 1:
        return None, largest
    # Whole numbers of steps over a power of two are exact in fixed point.
    power_of_two = 2.0 ** n_steps.bit_length()
    exact_shares = xp.rint(shares * float(n_steps)) / power_of_two
    return exact_shares, largest / n_steps * power_of_two


def _common_denominator(shares: Array) -> int | None:
    """Return the least number that makes all `shares` whole, if there is a small one.

    Weights 1, 2, 3 and 1.1, 2.2, 3.3 then become the same integers, whose sums tie exactly.
    """
    xp = namespace(shares)
    denominator = 1
    while True:
        scaled = shares * float(denominator)
        is_fractional = xp.abs(scaled - xp.rint(scaled)) > scaled * _TOLERANCE
        if not is_fractional.any():
            return denominator
        smallest = float(xp.where(is_fractional, scaled, np.inf).min())
        fraction = Fraction(smallest).limit_denominator(_MAX_STEPS // denominator)
        error = abs(fraction - Fraction(smallest))
        if fraction.denominator == 1 or error > smallest * _TOLERANCE:
            return None
        denominator *= fraction.denominator
