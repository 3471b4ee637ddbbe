"""The best cut between neighbouring entries of a bin."""

import numpy as np

from gputree.backends.numba.compiling import at, kernel, signed
from gputree.backends.numba.entries import Data, Entries, add, addend, n_stats, n_terms
from gputree.backends.numba.gather import Gathered
from gputree.backends.numba.scan_bins import left_of
from gputree.backends.numba.score import Left, offer, score
from gputree.backends.records import MISSING_CODE, Batch, no_cuts


@kernel
def _scan_rows(
    data: Data,
    pool: np.ndarray,
    batch: Batch,
    pairs: np.ndarray,
    gathered: Gathered,
    cuts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`sums` holds the statistics on the left, missing values included, then those alone."""
    stats = n_stats(data)
    for index, pair in enumerate(pairs):
        node, totals, cut = batch.nodes[pair.node], batch.totals[pair.node], cuts[index]
        histogram = pool[node.slot]
        missing = left_of(data, histogram, pair.column, MISSING_CODE, 1)
        for stat in range(stats):
            sums[stats + stat] = histogram[missing.first + stat]
        current, rows, weight = MISSING_CODE, 0, 0
        for place in range(pair.start, pair.start + pair.size - 1):
            entry, key = signed(gathered.entries[at(place)]), gathered.keys[at(place)]
            if current == MISSING_CODE or key > data.edges[pair.column, current]:
                current += 1
                while key > data.edges[pair.column, current]:
                    current += 1
                before = left_of(data, histogram, pair.column, current - 1, 1)
                rows, weight = before.rows, before.weight
                for stat in range(stats):
                    sums[stat] = histogram[before.first + stat]
            amounts = addend(data, node, entry)
            add(data, sums, 0, amounts)
            rows, weight = rows + 1, weight + amounts[3]
            if key < gathered.keys[at(place + 1)] <= data.edges[pair.column, current]:
                for side in range(1 + (missing.rows > 0)):
                    sign = side - 1
                    left = Left(
                        sums,
                        0,
                        stats,
                        sign,
                        rows + sign * missing.rows,
                        weight + sign * missing.weight,
                    )
                    found = score(data, node, totals, n_terms(data), left)
                    if found > cut.score:
                        offer(cut, found, pair.column, key, side, current)


def scan_rows(
    entries: Entries, pool: np.ndarray, batch: Batch, pairs: np.ndarray, gathered: Gathered
) -> np.ndarray:
    cuts, stats = no_cuts(len(pairs)), entries.objective.n_stats

    def task(span: slice) -> None:
        sums = np.empty(2 * stats, np.int64)
        _scan_rows(entries.data, pool, batch, pairs[span], gathered, cuts[span], sums)

    entries.threads.run(task, pairs["size"] * (10 + 2 * stats))
    return cuts
