"""Work lists: nodes of any size, cut into even shares for threads or blocks."""

import numpy as np

from gputree.backends.ranges import positions, range_numbers
from gputree.backends.records import PAIR, PIECE, NodeBatch


def cut_pieces(nodes: np.ndarray, limit: int) -> np.ndarray:
    """Cut each node's entries into PIECE records of at most `limit`. An empty node gets none.

    `nodes` may be any records with a `start` and a `size`.
    """
    sizes = nodes["size"]
    if sizes.max(initial=0) <= limit and sizes.all():
        pieces = np.empty(len(nodes), PIECE)
        pieces["node"] = np.arange(len(nodes))
        pieces["start"] = nodes["start"]
        pieces["size"] = sizes
        return pieces
    n_pieces = -(-sizes // limit)
    node_of_piece = range_numbers(n_pieces)
    skipped = positions(n_pieces) * limit
    pieces = np.empty(len(node_of_piece), PIECE)
    pieces["node"] = node_of_piece
    pieces["start"] = nodes["start"][node_of_piece] + skipped
    pieces["size"] = np.minimum(sizes[node_of_piece] - skipped, limit)
    return pieces


def pair_pieces(nodes: np.ndarray, pairs: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the pieces of the nodes that have pairs, and the bounds of each node's pairs.

    `pairs` are sorted by node. Node `i` has those from `bounds[i]` to `bounds[i + 1]`.
    """
    bounds = pairs["node"].searchsorted(np.arange(len(nodes) + 1))
    with_pairs = np.flatnonzero(np.diff(bounds))
    pieces = cut_pieces(nodes.take(with_pairs), limit)
    pieces["node"] = with_pairs[pieces["node"]]
    return pieces, bounds


def allowed_pairs(batch: NodeBatch) -> np.ndarray:
    """Return a PAIR for each allowed column of each node, with the node's range of the buffer."""
    nodes, columns = batch.pairs()
    pairs = np.empty(len(nodes), PAIR)
    pairs["node"] = nodes
    pairs["column"] = columns
    pairs["start"] = batch.nodes["start"][nodes]
    pairs["size"] = batch.nodes["size"][nodes]
    return pairs
