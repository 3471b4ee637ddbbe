"""Absolute error, which is measured from medians and so cannot be scored from sums.

The *loss* of some entries is the weighted sum of their quantised targets' distances from the
median. That is the sum of the targets in the upper half of their weight, less that in the lower
half. With `weight` and `sum` over all of them, and `low_weight` and `low_sum` over those below the
median:

    max((sum - 2 * low_sum) - (weight - 2 * low_weight) * median, 0)

Here the median is the lowest target up to which they have half of their weight. All else is
integers.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.records.table import Bins

#: One column of one node, whose entries are to be sorted and cut between any two distinct keys.
MEDIAN_SCAN = np.dtype(
    [
        ("node", "i8"),  # An index into the nodes that the stage was given.
        ("column", "i8"),
        ("missing_left", "i8"),  # Whether missing values go left. If not, they may go right alone.
        # Of a category: its range of `MedianScans.levels`. A numeric column has none.
        ("first_level", "i8"),
        ("n_levels", "i8"),
    ]
)

#: The first of a scan's best cuts.
MEDIAN_CUT = np.dtype(
    [
        ("score", "i8"),
        ("key", "i8"),  # Keys up to this go left, or of a category ranks. Undefined with NO_CUT.
        ("n_missing", "i8"),  # The entries whose number is missing.
    ]
)


class MedianScans(NamedTuple):
    """What to sort, and by what."""

    scans: np.ndarray  #: MEDIAN_SCAN, sorted by node
    levels: np.ndarray  #: int64: all levels that a scan's node has, sorted
    ranks: np.ndarray  #: int64: what each of `levels` is sorted by
    bins: Bins  #: unless these are exact, a number counts as its bin's upper edge
    random_cuts: bool  #: whether a numeric column offers only the cut that is drawn for it


class Medians(NamedTuple):
    """Of whole nodes. Each field is [n_nodes, n_outputs] float64."""

    #: The weighted median of the raw targets: midway between two where the weight divides evenly.
    values: np.ndarray
    losses: np.ndarray
