"""Finds each node's best cut at a bin edge, and the candidate bins that could match or beat it."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.entries import Entries
from gputree.backends.numpy.score import score_ceilings, score_cuts
from gputree.backends.ranges import join_records, slices
from gputree.backends.records import (
    MISSING_CODE,
    NO_COLUMN,
    NO_CUT,
    CandidateBins,
    NodeBatch,
    best_cuts,
    new_cuts,
)

#: Bins are first bounded in groups of this many, which rules most of them out together.
GROUP = 8


class _Sweeps(NamedTuple):
    """Passes over codes, each in one column of one node, with missing values on one side.

    A sweep goes in steps, of a group of bins or of a single bin.
    """

    node: np.ndarray  #: [n_sweeps]
    column: np.ndarray  #: [n_sweeps]
    missing_left: np.ndarray  #: [n_sweeps] bool
    codes: np.ndarray  #: [n_sweeps, n_steps + 1]: the code before the sweep, then each step's last

    def part(self, span: slice) -> "_Sweeps":
        return _Sweeps._make(field[span] for field in self)


class _BinScan:
    """Scores and bounds sweeps over a batch's histograms, and keeps each node's floor."""

    def __init__(self, entries: Entries, pool: np.ndarray, batch: NodeBatch) -> None:
        self.objective = entries.objective
        self.bins = entries.bins
        self.chunk_size = entries.chunk_size
        self.pool = pool
        self.batch = batch
        self.floors = np.zeros(len(batch.nodes), np.int64)

    def parts(self, sweeps: _Sweeps) -> list[_Sweeps]:
        """Divide sweeps into parts whose temporary arrays fit the cache."""
        elements_per_sweep = sweeps.codes.shape[1] * (self.objective.n_stats + 2)
        step = 2 * self.chunk_size // elements_per_sweep
        return [sweeps.part(span) for span in slices(len(sweeps.node), step)]

    def left_sums(self, sweeps: _Sweeps) -> np.ndarray:
        """Return the sums left of the sweeps' codes, as [n_stats, n_sweeps, n_steps + 1]."""
        _, n_cols, n_stats, n_codes = self.pool.shape
        histograms = self.batch.nodes["slot"][sweeps.node] * n_cols + sweeps.column
        stats = np.arange(n_stats)[:, None]
        first_codes = ((histograms * n_stats + stats) * n_codes)[..., None]
        missing_on_right = self.pool.take(first_codes) * ~sweeps.missing_left[:, None]
        return self.pool.take(first_codes + sweeps.codes) - missing_on_right

    def step_sizes(self, sums: np.ndarray) -> np.ndarray:
        """Return the number of entries in each step."""
        return np.diff(self.objective.rows(sums))

    def score_edges(self, sweeps: _Sweeps, sums: np.ndarray) -> np.ndarray:
        """Score the edge after each step that has entries, and raise the floors to the best.

        Before a node's first value, an edge would send just the missing values left. That is no
        cut, and a monotonic column may forbid the one that sends just them right.
        """
        nodes = sweeps.node[:, None]
        columns = sweeps.column[:, None]
        scores = score_cuts(self.objective, self.batch, nodes, columns, sums[..., 1:])
        scores[self.step_sizes(sums) == 0] = NO_CUT
        np.maximum.at(self.floors, sweeps.node, scores.max(axis=1))
        return scores

    def reaches_floor(self, sweeps: _Sweeps, sums: np.ndarray) -> np.ndarray:
        """Return which steps have a ceiling that is not below their node's floor."""
        nodes = sweeps.node[:, None]
        ceilings = score_ceilings(self.objective, self.batch, nodes, sums[..., :-1], sums[..., 1:])
        return ceilings >= self.floors[nodes]


def _whole_columns(scan: _BinScan) -> _Sweeps:
    """Return a sweep, group by group, of each allowed column; two if it has missing values."""
    nodes, columns = scan.batch.pairs()
    missing_sums = scan.pool[scan.batch.nodes["slot"][nodes], columns, :, MISSING_CODE]
    with_missing = np.flatnonzero(missing_sums.any(axis=1))
    pairs = np.concatenate([np.arange(len(nodes)), with_missing])
    missing_left = np.arange(len(pairs)) >= len(nodes)
    last_code = scan.pool.shape[-1] - 1
    group_ends = np.append(np.arange(0, last_code, GROUP), last_code)
    codes = np.broadcast_to(group_ends, (len(pairs), len(group_ends)))
    return _Sweeps(nodes[pairs], columns[pairs], missing_left, codes)


def _candidate_groups(scan: _BinScan) -> _Sweeps:
    """Return a sweep, bin by bin, of each group that could hold its node's best cut."""
    last_code = scan.pool.shape[-1] - 1
    candidates = []
    for part in scan.parts(_whole_columns(scan)):
        sums = scan.left_sums(part)
        scan.score_edges(part, sums)
        is_candidate = scan.reaches_floor(part, sums) & (scan.step_sizes(sums) > 0)
        sweep, group = np.nonzero(is_candidate)
        codes = part.codes[sweep, group, None] + np.arange(GROUP + 1)
        codes = np.minimum(codes, last_code).astype(np.uint8)
        candidates.append((part.node[sweep], part.column[sweep], part.missing_left[sweep], codes))
    return _Sweeps._make(map(np.concatenate, zip(*candidates, strict=True)))


def _best_edges(scan: _BinScan, sweeps: _Sweeps) -> np.ndarray:
    """Return each node's best CUT at the edge of a bin that has entries."""
    n_nodes = len(scan.batch.nodes)
    best = new_cuts(n_nodes)
    for part in scan.parts(sweeps):
        sums = scan.left_sums(part)
        scores = scan.score_edges(part, sums)
        sweep, step = np.nonzero(scores >= scan.floors[part.node, None])
        cuts = new_cuts(len(sweep))
        cuts["score"] = scores[sweep, step]
        cuts["column"] = part.column[sweep]
        cuts["missing_left"] = part.missing_left[sweep]
        cuts["first_code"] = part.codes[sweep, step + 1]
        cuts["key"] = scan.bins.edges[cuts["column"], cuts["first_code"]]
        node_of_cut = np.concatenate([np.arange(n_nodes), part.node[sweep]])
        best = best_cuts(join_records([best, cuts]), node_of_cut, n_nodes)
    best["last_code"] = _next_filled_bins(scan, best)
    return best


def _next_filled_bins(scan: _BinScan, cuts: np.ndarray) -> np.ndarray:
    """Return the first bin after each node's cut that has entries, or else the cut's own."""
    sums = scan.pool[scan.batch.nodes["slot"], cuts["column"]]
    rows_up_to = scan.objective.rows(sums.swapaxes(0, 1))
    rows_left = np.take_along_axis(rows_up_to, cuts["first_code"][:, None], axis=1)
    next_bins = (rows_up_to <= rows_left).sum(axis=1)
    return np.where(next_bins < rows_up_to.shape[1], next_bins, cuts["first_code"])


def _mark_candidates(scan: _BinScan, sweeps: _Sweeps, candidates: CandidateBins) -> None:
    """Mark and count the bins that a cut can lie inside, and whose ceiling reaches the floor."""
    sizes, marks = candidates
    n_codes = marks.shape[2]
    for part in scan.parts(sweeps):
        sums = scan.left_sums(part)
        bin_sizes = scan.step_sizes(sums)
        divisible = scan.bins.divisible[part.column[:, None], part.codes[:, 1:]] & (bin_sizes > 1)
        sweep, step = np.nonzero(divisible & scan.reaches_floor(part, sums))
        coordinates = part.node[sweep], part.column[sweep], part.codes[sweep, step + 1]
        # The sweeps for the two sides of missing values may mark one bin, which counts once.
        bins, first = np.unique(np.ravel_multi_index(coordinates, marks.shape), return_index=True)
        new_entries = np.where(marks.take(bins), 0, bin_sizes[sweep, step][first])
        np.add.at(sizes.reshape(-1), bins // n_codes, new_entries)
        marks.put(bins, True)


def scan_bins(
    entries: Entries, pool: np.ndarray, batch: NodeBatch
) -> tuple[np.ndarray, CandidateBins]:
    """Return each node's best CUT at a bin edge, and the candidate bins of an exact search."""
    n_nodes = len(batch.nodes)
    candidates = CandidateBins(
        sizes=np.zeros((n_nodes, len(entries.bins.edges)), np.int64),
        marks=np.zeros((n_nodes, *entries.bins.edges.shape), bool),
    )
    if (batch.columns == NO_COLUMN).all():
        return new_cuts(n_nodes), candidates
    scan = _BinScan(entries, pool, batch)
    sweeps = _candidate_groups(scan)
    cuts = _best_edges(scan, sweeps)
    if entries.bins.exact:
        _mark_candidates(scan, sweeps, candidates)
    return cuts, candidates
