"""Draws an exact number of rows, by a rule that each shard can apply to its own.

The rows are ranked, and a rank `r` of `n` is drawn if `(step * r + shift) % n < n_drawn`. With a
step that shares no factor with `n`, that is a permutation. So the draw does not depend on how the
table is cut into shards, and every row has the same chance.

Alone, that rule would tie rows together: of two that are `n / 2` apart, a draw of half would always
take just one. So ranks are first shuffled within blocks, each block in a way of its own.
"""

from math import gcd
from types import ModuleType
from typing import NamedTuple

import numpy as np

from gputree.backends.hashing import mix
from gputree.backends.records import Array


def derived_seed(seed: int, *numbers: int) -> int:
    """Return a seed for one use among many, which `numbers` name."""
    hashed = mix(np.array([seed], np.uint64))
    for number in numbers:
        hashed = mix(hashed ^ np.uint64(number))
    return int(hashed[0])


class Draw(NamedTuple):
    """`n_drawn` of `n_rows` ranks."""

    n_rows: int
    n_drawn: int
    step: int
    shift: int
    block_seed: int

    @classmethod
    def of(cls, n_rows: int, n_drawn: int, seed: int) -> "Draw":
        n_rows = max(n_rows, 1)
        step = derived_seed(seed, 0) % n_rows
        while gcd(step, n_rows) != 1:
            step += 1
        return cls(n_rows, n_drawn, step, derived_seed(seed, 1) % n_rows, derived_seed(seed, 2))

    def mask(self, first_rank: int, n_ranks: int, xp: ModuleType) -> Array:
        """Return which of some ranks in a row are drawn."""
        ranks = xp.arange(first_rank, first_rank + n_ranks, dtype=np.uint64)
        return (self._shuffled(ranks) * self.step + self.shift) % self.n_rows < self.n_drawn

    def _shuffled(self, ranks: Array) -> Array:
        """Blocks have about the square root of `n_rows`. The last, if short, stays as it is."""
        n_bits = self.n_rows.bit_length() // 2
        blocks = ranks >> n_bits
        flips = mix(blocks ^ np.uint64(self.block_seed)) & ((1 << n_bits) - 1)
        return ranks ^ (flips * (blocks < self.n_rows >> n_bits))


def apportion(n_drawn: int, sizes: np.ndarray) -> np.ndarray:
    """Share a number out among classes of these sizes, and leave each a row that is not drawn."""
    shares, remainders = np.divmod(sizes.astype(np.uint64) * n_drawn, int(sizes.sum()))
    counts = shares.astype(np.int64)
    largest_first = np.argsort(-remainders.astype(np.int64), kind="stable")
    counts[largest_first[: n_drawn - counts.sum()]] += 1
    return np.minimum(counts, np.maximum(sizes - 1, 0))
