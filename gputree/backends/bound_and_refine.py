"""The exact search's second step, which every back end shares: from bin edges to the best cut.

`scan_bins` has found each node's best cut at a bin edge, whose score is the node's *floor*. It has
also marked the *candidate bins*, whose ceiling reaches the floor. Only their entries are gathered,
sorted and scored here.
"""

from collections.abc import Callable

import numpy as np

from gputree.backends.ranges import join_records, offsets, spans
from gputree.backends.records import NO_CUT, PAIR, Bins, best_cuts

#: From PAIR records and the nodes' floors to each pair's best CUT inside its candidate bins.
ScanCandidates = Callable[[np.ndarray, np.ndarray], np.ndarray]


def refine(
    bins: Bins,
    edge_cuts: np.ndarray,
    candidate_sizes: np.ndarray,
    max_gathered: int,
    scan_candidates: ScanCandidates,
) -> np.ndarray:
    """Return each node's best CUT, at a bin edge or inside a candidate bin.

    `candidate_sizes` [n_nodes, n_cols] counts the entries of the candidate bins. They are scanned
    about `max_gathered` at a time, and each round raises the floors for the next.
    """
    nodes, columns = np.nonzero(candidate_sizes)
    pairs = np.empty(len(nodes), PAIR)
    pairs["node"] = nodes
    pairs["column"] = columns
    pairs["size"] = candidate_sizes[nodes, columns]

    cuts = [edge_cuts]
    floors = edge_cuts["score"].copy()
    for span in spans(pairs["size"], max_gathered):
        round_pairs = pairs[span]
        round_pairs["start"] = offsets(round_pairs["size"])
        inner_cuts = scan_candidates(round_pairs, floors)
        np.maximum.at(floors, round_pairs["node"], inner_cuts["score"])
        cuts.append(inner_cuts)

    n_nodes = len(edge_cuts)
    node_of_cut = np.concatenate([np.arange(n_nodes), nodes])
    best = best_cuts(join_records(cuts), node_of_cut, n_nodes)
    if bins.exact:
        _skip_bins_of_one_value(bins, best)
    return best


def scan_within(
    max_gathered: int,
    pairs: np.ndarray,
    marks: np.ndarray,
    rows_up_to_code: Callable[[int, int], np.ndarray],
    scan_marked: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return `scan_marked(pairs, marks)`. A lone pair that is too large goes a few bins at a time.

    `rows_up_to_code` gives the cumulative rows [n_codes] of a node's histogram of a column.
    """
    if len(pairs) > 1 or pairs["size"][0] <= max_gathered:
        return scan_marked(pairs, marks)
    codes = np.flatnonzero(marks[0])
    bin_sizes = np.diff(rows_up_to_code(pairs["node"][0], pairs["column"][0]), prepend=0)[codes]
    cuts = []
    for span in spans(bin_sizes, max_gathered):
        part = pairs.copy()
        part["size"] = bin_sizes[span].sum()
        part_marks = np.zeros_like(marks)
        part_marks[0, codes[span]] = True
        cuts.append(scan_marked(part, part_marks))
    return best_cuts(join_records(cuts), np.zeros(len(cuts), np.int64), 1)


def _skip_bins_of_one_value(bins: Bins, cuts: np.ndarray) -> None:
    """Spare `partition` the raw values of a bin beside the cut, if its edge is its only value."""
    with_cut = np.flatnonzero(cuts["score"] > NO_CUT)
    columns = cuts["column"][with_cut]
    left_bins = cuts["first_code"][with_cut]
    right_bins = cuts["last_code"][with_cut]

    known_left = with_cut[~bins.divisible[columns, left_bins]]
    cuts["highest_left"][known_left] = cuts["key"][known_left]
    cuts["first_code"][known_left] += 1

    is_known = ~bins.divisible[columns, right_bins] & (right_bins > left_bins)
    known_right = with_cut[is_known]
    cuts["lowest_right"][known_right] = bins.edges[columns[is_known], right_bins[is_known]]
    cuts["last_code"][known_right] -= 1
