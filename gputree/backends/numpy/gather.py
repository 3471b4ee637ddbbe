"""Collects the entries of candidate bins, with their keys."""

import numpy as np

from gputree.backends.keys import read_keys
from gputree.backends.numpy.entries import Entries, chunks
from gputree.backends.records import GatheredEntries

_NO_PAIR = -1


def _find_marked(
    entries: Entries, nodes: np.ndarray, pairs: np.ndarray, marks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the places of the entries that have `marks` [n_pairs, n_codes], and their pairs."""
    n_codes = marks.shape[1]
    with_pairs, node_of_pair = np.unique(pairs["node"], return_inverse=True)
    pair_table = np.full((len(with_pairs), len(entries.codes)), _NO_PAIR)
    pair_table[node_of_pair, pairs["column"]] = np.arange(len(pairs))

    places = []
    pair_numbers = []
    for chunk in chunks(entries, nodes.take(with_pairs)):
        piece_pairs = pair_table[chunk.pieces["node"]]
        piece_sizes = chunk.pieces["size"]
        for column in np.flatnonzero((piece_pairs != _NO_PAIR).any(axis=0)):
            has_pair = piece_pairs[:, column] != _NO_PAIR
            searched = slice(None) if has_pair.all() else np.repeat(has_pair, piece_sizes)
            mark_offsets = np.repeat(piece_pairs[has_pair, column] * n_codes, piece_sizes[has_pair])
            codes = entries.codes[column].take(chunk.rows[searched])
            marked = np.flatnonzero(marks.take(mark_offsets + codes))
            places.append(chunk.places[searched][marked])
            pair_numbers.append(mark_offsets[marked] // n_codes)
    return np.concatenate(places), np.concatenate(pair_numbers)


def gather(
    entries: Entries, nodes: np.ndarray, pairs: np.ndarray, marks: np.ndarray
) -> GatheredEntries:
    """Return the entries of each pair whose codes have `marks` [n_pairs, n_codes]."""
    places, pair_numbers = _find_marked(entries, nodes, pairs, marks)
    places = places.take(np.argsort(pair_numbers, kind="stable"))
    counts = np.bincount(pair_numbers, minlength=len(pairs))
    rows = entries.rows.take(places)
    columns = np.repeat(pairs["column"], counts)
    return GatheredEntries(
        counts=counts,
        keys=read_keys(entries.table, rows, columns),
        codes=entries.codes.take(columns * entries.codes.shape[1] + rows),
        targets=entries.targets.take(places, axis=0),
        weights=None if entries.weights is None else entries.weights.take(places),
    )
