"""Lists of PIECE records on the card, each of which is the work of one block."""

from typing import NamedTuple

import numpy as np

from gputree.backends.cuda.launch import Grid
from gputree.backends.cuda.transfer import zeroed_records
from gputree.backends.records import PIECE, Array

_WORDS_PER_PIECE = PIECE.itemsize // 8


class CardPieces(NamedTuple):
    """Some of the pieces may be empty, and their blocks end at once."""

    records: Array
    length: int
    mean_size: float  #: roughly, of those that are not empty

    def grid(self, threads: int) -> Grid:
        return Grid((self.length,), threads)


class Extent(NamedTuple):
    """What the host knows of some nodes that lie on the card."""

    n_nodes: int
    max_entries: int  #: in all
    max_size: int  #: of any one
    mean_size: float  #: roughly

    def piece_list(self, piece_size: int) -> tuple[Array, CardPieces]:
        """Return a list for the kernels' `append_pieces`, and the pieces that it will hold."""
        length = self.n_nodes + self.max_entries // piece_size
        with_count = zeroed_records(length + 1, PIECE)
        mean_size = min(self.mean_size, piece_size)
        return with_count, CardPieces(with_count[_WORDS_PER_PIECE:], length, mean_size)


def sent_pieces(records: Array, pieces: np.ndarray) -> CardPieces:
    """Describe `pieces` that the host has cut, and sent as `records`."""
    return CardPieces(records, len(pieces), pieces["size"].mean())
