"""How a set of statistics is laid out, and how an entry is added to one.

`Objective` says what the statistics are. Here each of its cases is a class, so that Numba compiles
a kernel for the one in use, and the tests of it below are constants. Two classes are cases of their
own: their few sums stay in registers, and loops over them are unrolled.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types

from gputree.backends.criterion import Objective
from gputree.backends.numba.annotations import Int64s, Sums
from gputree.backends.numba.compiler import flag_by_type, function_by_type, inline, signed, unsigned
from gputree.backends.numba.intrinsics import add_vector
from gputree.backends.numba.tags import Tag


class Layout(NamedTuple):
    """All that a stage which sums entries knows of the objective. Use one of the subclasses."""

    n_classes: int
    n_outputs: int
    #: Stands for the criterion's `addends`. Criteria that share those share such stages' code.
    addends: Tag


class TwoCounts(Layout):
    """The counts of two classes."""


class ManyCounts(Layout):
    """The count of each class."""


class TwoWeights(Layout):
    """The weights of two classes, then the weight of both, then the number of entries."""


class ManyWeights(Layout):
    """The weight of each class, then the weight of all, then the number of entries."""


class NumericSums(Layout):
    """A numeric target's term and its extra sum, then the weight, then the number of entries."""


class OutputWeights(Layout):
    """The weight of each class of each output, then the weight, then the number of entries."""


class OutputSums(Layout):
    """The term and the extra sum of each output, then the weight, then the number of entries."""


def layout_class(objective: Objective) -> type[Layout]:
    if objective.output_classes:
        return OutputWeights if objective.n_classes else OutputSums
    if not objective.n_classes:
        return NumericSums
    if objective.counts_only:
        return TwoCounts if objective.n_classes == 2 else ManyCounts
    return TwoWeights if objective.n_classes == 2 else ManyWeights


def _is_one_of(*classes: type[Layout]) -> Callable[[Layout], bool]:
    return flag_by_type(lambda layout: layout.instance_class in classes)


#: The layouts in which a cut's first term and its weight on the left decide its gain.
ONE_TERM_LAYOUTS = (TwoCounts, TwoWeights, NumericSums)
NUMERIC_LAYOUTS = (NumericSums, OutputSums)
OUTPUT_LAYOUTS = (OutputWeights, OutputSums)

has_outputs = _is_one_of(*OUTPUT_LAYOUTS)
has_one_term = _is_one_of(*ONE_TERM_LAYOUTS)
counts_only = _is_one_of(TwoCounts, ManyCounts)
is_numeric = _is_one_of(*NUMERIC_LAYOUTS)
has_two_classes = _is_one_of(TwoCounts, TwoWeights)
has_two_stats = _is_one_of(TwoCounts)
has_four_stats = _is_one_of(TwoWeights, NumericSums)


def by_outputs(of_one: Callable[..., Any], of_several: Callable[..., Any]) -> Callable[..., Any]:
    """Return a helper that is one of two `inline` functions, by its first argument.

    That is a layout, or has one.
    """

    def choose(first: types.NamedTuple) -> Callable[..., Any]:
        return of_several if layout_in(first) in OUTPUT_LAYOUTS else of_one

    return function_by_type(choose)


def layout_in(owner: types.NamedTuple) -> type[Layout]:
    """While compiling, return the class of a layout, or of the one in a named tuple."""
    layout = owner[owner.fields.index("layout")] if "layout" in owner.fields else owner
    return layout.instance_class


class Addend(NamedTuple):
    """What one entry adds to a set of statistics, besides 1 to the number of entries."""

    term: int  #: its class, or 0 for a numeric target
    amount: int  #: added to that term
    extra: int  #: added to a numeric target's second statistic
    weight: int  #: quantised


class OutputAddends(NamedTuple):
    """The same with several outputs. It lasts until the thread works out another entry's."""

    #: For numbers, what it adds to each statistic. For classes, each output's statistic.
    words: Int64s
    weight: int


@inline
def count_outputs(layout: Layout) -> int:
    return layout.n_outputs if has_outputs(layout) else 1


@inline
def block_size(layout: Layout) -> int:
    """As `Objective.block_size`."""
    return 2 if is_numeric(layout) else count_terms(layout)


@inline
def count_terms(layout: Layout) -> int:
    """As `Objective.n_terms`, but a constant wherever the layout fixes it."""
    if has_two_classes(layout):
        return 2
    if is_numeric(layout):
        return 1
    return layout.n_classes


@inline
def count_stats(layout: Layout) -> int:
    """As `Objective.n_stats`, but a constant wherever the layout fixes it."""
    if has_two_stats(layout):
        return 2
    if has_four_stats(layout):
        return 4
    if counts_only(layout):
        return layout.n_classes
    return count_outputs(layout) * block_size(layout) + 2


@inline
def first_term_amount(addend: Addend) -> int:
    """Return what an entry adds to the first of at most two terms.

    `term - 1` has all bits set for the first term and none for the second. A branch on the class
    would be mispredicted, and would keep a loop from being vectorised.
    """
    return addend.amount & (addend.term - 1)


@inline
def _add_one_output(layout: Layout, sums: Sums, first: int, addend: Addend) -> None:
    if is_numeric(layout):
        add_vector(sums, first, (addend.amount, addend.extra, addend.weight, 1))
    elif has_four_stats(layout):
        to_second_class = addend.amount & -addend.term
        add_vector(sums, first, (first_term_amount(addend), to_second_class, addend.weight, 1))
    else:
        sums[unsigned(first + addend.term)] += addend.amount
        if not counts_only(layout):
            add_vector(sums, first + layout.n_classes, (addend.weight, 1))


@inline
def _add_outputs(layout: Layout, sums: Sums, first: int, addends: OutputAddends) -> None:
    words = addends.words
    for output in range(layout.n_outputs):
        if is_numeric(layout):
            pair = words[unsigned(2 * output)], words[unsigned(2 * output + 1)]
            add_vector(sums, first + 2 * output, pair)
        else:
            sums[unsigned(first + words[unsigned(output)])] += addends.weight
    add_vector(sums, first + count_stats(layout) - 2, (addends.weight, 1))


#: `(layout, sums, first, addend)` adds an entry to the statistics that start at `sums[first]`.
add_entry = by_outputs(_add_one_output, _add_outputs)


@inline
def rows_and_weight(layout: Layout, sums: Sums, first: int) -> tuple[int, int]:
    """Return the number of entries and the weight of the statistics that start at `sums[first]`."""
    stop = first + count_stats(layout)
    if not counts_only(layout):
        return signed(sums[unsigned(stop - 1)]), signed(sums[unsigned(stop - 2)])
    rows = 0
    for term in range(count_stats(layout)):
        rows += sums[unsigned(first + term)]
    return rows, rows
