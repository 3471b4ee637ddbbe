"""Cuts: the candidates for a node's split on a numeric column."""

from typing import NamedTuple

import numpy as np

from gputree.backends.records.table import MAX_BINS, MAX_KEY, MIN_KEY

#: The score of a cut that is not admissible, or of a node that has none.
NO_CUT = -1
#: A score is the share of its node's impurity that a cut removes, in this many steps. Rounding
#: to them makes gains tie that are equal but for floating-point noise.
FULL_SCORE = 2.0**40

#: A cut of a numeric column.
#:
#: The last four fields pass on what the search has learned, to spare `partition` the reading of raw
#: values. A search that has learned nothing leaves them as `new_cuts` sets them.
CUT = np.dtype(
    [
        ("score", "i8"),
        ("column", "i8"),
        ("key", "i8"),  # Entries with keys up to this go left.
        ("missing_left", "i8"),  # Whether missing values go left.
        ("first_code", "i8"),  # Entries with a lower code go left, unless they are missing.
        ("last_code", "i8"),  # Entries with a higher code go right.
        ("highest_left", "i8"),  # The highest key among the lower codes, or MIN_KEY if unknown.
        ("lowest_right", "i8"),  # The lowest key among the higher codes, or MAX_KEY if unknown.
    ]
)

#: One column of one node, and a range of some flat array that holds entries for it.
PAIR = np.dtype(
    [
        ("node", "i8"),  # An index into the nodes that the stage was given.
        ("column", "i8"),
        ("start", "i8"),
        ("size", "i8"),
    ]
)

_BLANK_CUT = np.array([(NO_CUT, 0, 0, 0, 1, MAX_BINS, MIN_KEY, MAX_KEY)], CUT)


class CandidateBins(NamedTuple):
    """The bins that could hold a cut as good as their node's best cut at a bin edge."""

    sizes: np.ndarray  #: [n_nodes, n_cols]: the entries in those bins
    #: [n_nodes, n_cols, n_codes] bool: which bins. Defined only where the size is not 0.
    marks: np.ndarray


class GatheredEntries(NamedTuple):
    """Entries of candidate bins, copied to the host. They lie pair after pair, but unsorted."""

    counts: np.ndarray  #: [n_pairs]: how many each pair has
    keys: np.ndarray  #: [n] int64
    codes: np.ndarray  #: [n] uint8
    targets: np.ndarray  #: as `Targets.values`
    weights: np.ndarray | None  #: [n] float64


def new_cuts(count: int) -> np.ndarray:
    """Return CUT records with the score NO_CUT, which know nothing about codes."""
    return _BLANK_CUT.repeat(count)


def best_cuts(cuts: np.ndarray, nodes: np.ndarray, n_nodes: int) -> np.ndarray:
    """Return the best cut of each node, where `nodes` [n_cuts] says whose each cut is.

    The highest score wins, then the lowest column, the lowest key, and missing values going right.
    """
    top_scores = np.full(n_nodes, NO_CUT)
    np.maximum.at(top_scores, nodes, cuts["score"])
    tied = np.flatnonzero(cuts["score"] == top_scores[nodes])
    cuts = cuts.take(tied)
    nodes = nodes[tied]

    order = np.lexsort((cuts["missing_left"], cuts["key"], cuts["column"], nodes))
    is_first_of_node = np.diff(nodes[order], prepend=-1) != 0
    winners = order[is_first_of_node]
    best = new_cuts(n_nodes)
    best.put(nodes[winners], cuts.take(winners))
    return best
