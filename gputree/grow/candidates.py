"""Chooses among the candidates for a binary split, where some are subsets of a category's levels.

A subset is a record with a `score`, a `charge`, a `column`, and fields that say which levels go
left. Nothing here reads those but to break ties.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from gputree.backends.records import CUT, NO_CUT


def best_subset_of_each_node(
    subsets: np.ndarray, nodes: np.ndarray, n_nodes: int, tie_fields: Sequence[str]
) -> np.ndarray:
    """Return each node's best subset, where `nodes` [n_subsets] says whose each subset is.

    The highest score wins, then the lowest column, the lowest of each of `tie_fields` in turn, and
    last the first in `subsets`. A node without any gets the score NO_CUT.
    """
    top_scores = np.full(n_nodes, NO_CUT)
    np.maximum.at(top_scores, nodes, subsets["score"])
    tied = np.flatnonzero(subsets["score"] == top_scores[nodes])
    subsets = subsets.take(tied)
    nodes = nodes[tied]

    sort_keys = [nodes, subsets["column"], *(subsets[name] for name in tie_fields)]
    order = np.lexsort(sort_keys[::-1])
    is_first_of_node = np.diff(nodes[order], prepend=-1) != 0
    winners = order[is_first_of_node]
    best = np.zeros(n_nodes, subsets.dtype)
    best["score"] = NO_CUT
    best.put(nodes[winners], subsets.take(winners))
    return best


def best_of_both(cuts: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """Return the better of each node's CUT and subset, as a record with the fields of both.

    Its `score` and `column` are the winner's, so the column's type says which other fields apply.
    A subset competes less its charge, which it gets back if it wins.
    """
    is_tied = subsets["score"] == cuts["score"]
    wins_tie = is_tied & (subsets["column"] < cuts["column"])
    subset_wins = (subsets["score"] > cuts["score"]) | wins_tie

    candidates = np.empty(len(cuts), _with_fields_of_cut(subsets.dtype))
    for records in (subsets, cuts):
        for name in records.dtype.names or ():
            candidates[name] = records[name]
    candidates["column"] = np.where(subset_wins, subsets["column"], cuts["column"])
    whole_scores = subsets["score"] + np.where(subsets["score"] > NO_CUT, subsets["charge"], 0)
    candidates["score"] = np.where(subset_wins, whole_scores, cuts["score"])
    return candidates


@cache
def _with_fields_of_cut(subset: np.dtype) -> np.dtype:
    return np.dtype(CUT.descr + [field for field in subset.descr if field not in CUT.descr])
