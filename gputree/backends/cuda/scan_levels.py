"""Scores the ways to divide a tally's lines."""

import cupy as cp
import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.gather import sort_order
from gputree.backends.cuda.launch import block_size, i32, i64
from gputree.backends.cuda.transfer import fetch, send_together
from gputree.backends.records import ANY_SUBSET, BRANCHES, BY_SHARE, FINDING, Batch, Tally
from gputree.backends.work import offsets


def scan_levels(
    entries: Entries, tally: Tally, batch: Batch, scans: np.ndarray, rule: int
) -> np.ndarray:
    objective, sizes = entries.objective, scans["size"]
    nodes, totals, on_card, firsts = send_together(batch.nodes, batch.totals, scans, offsets(sizes))
    n_classes, findings = (
        i32(objective.n_classes),
        cp.zeros(len(scans) * FINDING.itemsize // 8, np.int64),
    )
    work = 1 << sizes - 1 if rule == ANY_SUBSET else sizes
    shape = (len(scans),), (block_size(max(work.mean() / 2, work.max() / 64), 512),)
    args = tally.sums, nodes, totals, on_card, n_classes, i64(objective.min_rows)
    if rule in (ANY_SUBSET, BRANCHES):
        name = "scan_subsets" if rule == ANY_SUBSET else "scan_branches"
        entries.kernel("scan_levels", name)(*shape, (*args, findings))
        return fetch(findings, FINDING)

    order = firsts
    if rule == BY_SHARE:
        keys, groups = (cp.empty(int(sizes.sum()), dtype) for dtype in (np.int64, np.int32))
        entries.kernel("scan_levels", "list_shares")(
            *shape, (tally.sums, on_card, firsts, n_classes, keys, groups)
        )
        order = sort_order(groups, keys)
    carries = cp.empty((len(scans), objective.n_classes + 3), np.int64)
    entries.kernel("scan_levels", "scan_cuts")(
        *shape, (*args, firsts, order, i32(rule == BY_SHARE), carries, findings)
    )
    return fetch(findings, FINDING)
