"""Finds the best way to divide a tally's lines in two."""

import numpy as np

from gputree.backends.criterion import NodeFields, Objective
from gputree.backends.numpy.entries import Entries
from gputree.backends.numpy.score import is_admissible, score_cuts
from gputree.backends.ranges import first_best, offsets, range_numbers, ranges, slices, spans
from gputree.backends.records import ANY_SUBSET, BY_SHARE, LEVEL_CUT, NodeBatch, Tally


def shares(objective: Objective, sums: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Return what BY_SHARE orders lines [n, n_stats] by: each one's term over its weight."""
    return sums[np.arange(len(sums)), terms] / objective.weight(sums.T)


def lines_at_once(entries: Entries) -> int:
    """Return how many lines, or cuts, can be scored together within the cache."""
    return 2 * entries.chunk_size // (entries.objective.n_stats + 2)


def _best_of_each_scan(
    objective: Objective,
    batch: NodeBatch,
    scans: np.ndarray,
    left: np.ndarray,
    scan_of_cut: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Score cuts with the sums `left` [n_stats, n_cuts]. Return LEVEL_CUTs, and which cuts won."""
    nodes = scans["node"][scan_of_cut]
    scores = score_cuts(objective, batch, nodes, None, left)
    node = NodeFields(batch.nodes, nodes)
    admissible = is_admissible(objective, node, objective.rows(left), objective.weight(left))
    winners = first_best(scores, scan_of_cut)
    best = np.zeros(len(scans), LEVEL_CUT)
    best["score"] = scores[winners]
    best["n_admissible"] = np.bincount(scan_of_cut[admissible], minlength=len(scans))
    best["left_weight"] = objective.weight(left[:, winners])
    return best, winners


def _scan_prefixes(
    objective: Objective, tally: Tally, batch: NodeBatch, scans: np.ndarray, rule: int
) -> np.ndarray:
    """Try the cut after each line, in the rule's order."""
    lines = ranges(scans["start"], scans["size"])
    scan_of_line = range_numbers(scans["size"])
    if rule == BY_SHARE:
        line_shares = shares(objective, tally.sums[lines], scans["order_term"][scan_of_line])
        lines = lines[np.lexsort((line_shares, scan_of_line))]

    sums = np.ascontiguousarray(tally.sums.take(lines, axis=0).T)
    left = np.cumsum(sums, axis=1)
    firsts = offsets(scans["size"])
    of_earlier_scans = left[:, firsts] - sums[:, firsts]
    left -= of_earlier_scans.take(scan_of_line, axis=1)

    best, winners = _best_of_each_scan(objective, batch, scans, left, scan_of_line)
    best["last_left"] = lines[winners]
    return best


def _scan_subsets(
    objective: Objective, tally: Tally, batch: NodeBatch, scans: np.ndarray
) -> np.ndarray:
    """Try every subset of all lines but the last. The scans must have equally many lines."""
    left = np.zeros((objective.n_stats, len(scans), 1), np.int64)  # The last axis is the mask.
    for line in range(scans["size"][0] - 1):
        line_sums = tally.sums[scans["start"] + line].T[..., None]
        left = np.concatenate([left, left + line_sums], axis=2)
    scan_of_subset, masks = np.indices(left.shape[1:]).reshape(2, -1)

    subset_sums = left.reshape(objective.n_stats, -1)
    best, winners = _best_of_each_scan(objective, batch, scans, subset_sums, scan_of_subset)
    best["left_mask"] = masks[winners]
    return best


def scan_levels(
    entries: Entries, tally: Tally, batch: NodeBatch, scans: np.ndarray, rule: int
) -> np.ndarray:
    """Return the best LEVEL_CUT of each LEVEL_SCAN."""
    objective = entries.objective
    best = np.empty(len(scans), LEVEL_CUT)
    if rule != ANY_SUBSET:
        for span in spans(scans["size"], lines_at_once(entries)):
            best[span] = _scan_prefixes(objective, tally, batch, scans[span], rule)
        return best
    for n_lines in np.unique(scans["size"]):
        alike = np.flatnonzero(scans["size"] == n_lines)
        n_subsets = 1 << (n_lines - 1)
        for span in slices(len(alike), lines_at_once(entries) // n_subsets):
            best[alike[span]] = _scan_subsets(objective, tally, batch, scans[alike[span]])
    return best
