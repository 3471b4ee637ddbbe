"""Boosting: the rows' scores, and the loss whose gradients the next tree is fitted to."""

from typing import NamedTuple

from gputree.backends.records.table import Array

# The kinds of `Loss`. The first four compare a score with the target as it is.
SQUARED = 0
ABSOLUTE = 1
PINBALL = 2
HUBER = 3
BINOMIAL = 4
MULTINOMIAL = 5
EXPONENTIAL = 6
POISSON_DEVIANCE = 7
GAMMA_DEVIANCE = 8

#: `exp` is taken of at most this, either way. With targets and scores within their limits, see
#: `boosting/losses.py`, no gradient or loss can then overflow.
MAX_EXPONENT = 300.0
#: A hessian counts as at least this share of its gradient. A row that is wrong beyond doubt would
#: otherwise ask for a step so long that the other rows' steps vanish in its rounding.
LEAST_CURVATURE = 2.0**-20
#: Nor does it count as less than this, which keeps `weight_scale` finite.
LEAST_HESSIAN = 2.0**-500
#: A quantised loss is cut off here, so that a scale that proves too fine still gives an int64.
MAX_QUANTISED_LOSS = 2.0**62


class Loss(NamedTuple):
    """A loss, as kernels take it."""

    kind: int
    parameter: float = 0.0  #: PINBALL's quantile, or the residual at which HUBER turns linear


class ScoredRows(NamedTuple):
    """All rows of a table, on its device."""

    targets: Array  #: [n_rows] float64: numbers, or the indices of classes
    weights: Array | None  #: [n_rows] float64, up to 1
    scores: Array  #: [n_scores, n_rows] float64
    #: [n_rows] float64: `log(sum(exp(scores)))` as the round began. Empty for a single score.
    normalisers: Array


class Gradients(NamedTuple):
    """What the next tree is to be fitted to."""

    loss: Loss
    score: int  #: which of a row's scores the tree will add to
    #: Whether an entry gets the target `-gradient / hessian`, and its row's weight times the
    #: hessian. If not, it gets `-gradient` and its row's weight.
    newton: bool


class EntryRange(NamedTuple):
    """What a root's quantisation must hold."""

    lowest_target: float
    highest_target: float
    heaviest: float  #: the greatest weight

    def joined(self, other: "EntryRange") -> "EntryRange":
        return EntryRange(
            min(self.lowest_target, other.lowest_target),
            max(self.highest_target, other.highest_target),
            max(self.heaviest, other.heaviest),
        )


#: Of no entries.
EMPTY_RANGE = EntryRange(float("inf"), float("-inf"), 0.0)


class LossSum(NamedTuple):
    """The weighted losses of some rows."""

    total: int  #: of each times a scale, rounded
    largest: float  #: in magnitude, without the scale. It shows whether the scale was right.

    def joined(self, other: "LossSum") -> "LossSum":
        return LossSum(self.total + other.total, max(self.largest, other.largest))
