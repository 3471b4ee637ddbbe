"""Scores the cuts between sorted entries, for `scan_rows`, `scan_small` and `scan_sparse`.

The entries lie in *runs*: one bin of a pair, or a small node's whole column. The left side of a cut
holds its run up to the cut, and whatever precedes the run.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gputree.backends.criterion import Addend, Objective
from gputree.backends.numpy.score import LeftSides, score_sides, terms_of
from gputree.backends.ranges import first_best, join_records, range_numbers, slices
from gputree.backends.records import NodeBatch, best_cuts, new_cuts

#: Some statistics by their indices, or None for the number of entries.
Stats = np.ndarray | None


class SortedRuns(NamedTuple):
    """Entries by pair, and then by key."""

    pairs: np.ndarray  #: [n_pairs] PAIR
    keys: np.ndarray  #: [n]
    codes: np.ndarray | None  #: [n], if each run is a bin
    #: Gives what the entries add to some statistics, as `entry_sums` does.
    sums: Callable[[Stats], np.ndarray]
    run_of_entry: np.ndarray  #: [n]
    run_starts: np.ndarray  #: [n_runs]
    #: Gives the sums [len(stats), n_runs] that precede each run. It takes the statistics, their
    #: running sums [len(stats), n + 1] over all entries, and whether missing values go left.
    preceding: Callable[[Stats, np.ndarray, bool], np.ndarray]


def entry_sums(
    objective: Objective, addends: list[Addend], stats: Stats, n_entries: int
) -> np.ndarray:
    """Return [len(stats), n + 1]: 0, and then what each entry adds.

    `stats` are some classes of one output, or one other statistic.
    """
    sums = np.zeros((1 if stats is None else len(stats), n_entries + 1), np.int64)
    if stats is None:
        sums[0, 1:] = 1
    elif stats[0] < objective.n_classes * objective.n_outputs:
        classes, amounts = addends[stats[0] // objective.n_classes]
        sums[:, 1:] = (classes == stats[:, None]) * amounts
    else:
        sums[0, 1:] = next(
            amount for stat, amount in addends if isinstance(stat, int) and stat == stats[0]
        )
    return sums


def _term_groups(
    objective: Objective, batch: NodeBatch, runs: SortedRuns, chunk_size: int
) -> list[list[np.ndarray]]:
    """Return each output's terms in groups whose running sums fit a chunk, but no absent class."""
    is_present = np.ones(objective.n_stats, bool)
    if objective.n_classes:
        is_present = batch.totals[np.unique(runs.pairs["node"])].any(axis=0)
    groups = []
    for output in range(objective.n_outputs):
        terms = terms_of(objective, output)
        terms = terms[is_present[terms]]
        groups.append([terms[span] for span in slices(len(terms), chunk_size // len(runs.keys))])
    return groups


def best_in_runs(
    objective: Objective,
    batch: NodeBatch,
    runs: SortedRuns,
    cut_after: np.ndarray,
    has_missing: np.ndarray,
    chunk_size: int,
) -> np.ndarray:
    """Return each pair's best CUT, of those after the entries `cut_after`.

    Each is tried with missing values on the right, and those that `has_missing` marks also left.
    """
    pair_of_entry = range_numbers(runs.pairs["size"])
    term_groups = _term_groups(objective, batch, runs, chunk_size)

    def best_of_side(last_left: np.ndarray, missing_left: bool) -> tuple[np.ndarray, np.ndarray]:
        pair_of_cut = pair_of_entry[last_left]
        run_of_cut = runs.run_of_entry[last_left]
        node_of_cut = runs.pairs["node"][pair_of_cut]
        first_right = last_left + 1

        def left_sums(stats: Stats) -> np.ndarray:
            # A sum across nodes may wrap around; differences within a node are still right.
            running = runs.sums(stats)
            np.cumsum(running, axis=1, out=running)
            shift = runs.preceding(stats, running, missing_left) - running[:, runs.run_starts]
            return running.take(first_right, axis=1) + shift.take(run_of_cut, axis=1)

        left_rows = left_sums(None)[0]
        left_weight = left_rows
        if not objective.counts_only:
            left_weight = left_sums(np.array([objective.n_stats - 2]))[0]
        left = LeftSides(left_rows, left_weight, left_sums, term_groups)
        column_of_cut = runs.pairs["column"][pair_of_cut]
        scores = score_sides(objective, batch, node_of_cut, column_of_cut, left)

        best = first_best(scores, pair_of_cut)
        cuts = new_cuts(len(best))
        cuts["score"] = scores[best]
        cuts["column"] = column_of_cut[best]
        cuts["key"] = runs.keys[last_left[best]]
        cuts["missing_left"] = missing_left
        if runs.codes is not None:
            cuts["first_code"] = runs.codes[last_left[best]]
            cuts["last_code"] = cuts["first_code"]
        return cuts, pair_of_cut[best]

    if not len(cut_after):
        return new_cuts(len(runs.pairs))
    cuts, pair_numbers = best_of_side(cut_after, missing_left=False)
    if has_missing.any():
        more_cuts, more_pair_numbers = best_of_side(cut_after[has_missing], missing_left=True)
        cuts = join_records([cuts, more_cuts])
        pair_numbers = np.concatenate([pair_numbers, more_pair_numbers])
    return best_cuts(cuts, pair_numbers, len(runs.pairs))
