"""Shares the working memory out among histograms, gathered entries and node tables."""

from dataclasses import dataclass

import numpy as np

from gputree.backends.protocol import Tuning
from gputree.backends.records import MAX_BINS, Objective
from gputree.grow.settings import Settings

#: Of a node in a batch, with its children: records, then each statistic and each column.
_NODE_BYTES, _STAT_BYTES, _COLUMN_BYTES = 2048, 96, 192
#: Less than this leaves stages no room for their temporary arrays.
_LEAST_MEMORY = 64 << 10
#: An exact tree can do with fewer bins where 255 do not fit, but with fewer than this, bounds
#: rule nothing out.
_LEAST_BINS = 7
#: Without a limit, wide tables and many classes get room for a few histograms, within reason.
_WANTED_SLOTS, _MOST_UNASKED = 8, 1 << 30


@dataclass(frozen=True)
class Plan:
    n_bins: int
    n_slots: int  #: histograms held at once
    small_node: int
    batch_nodes: int  #: nodes searched at once
    gathered: int  #: entries sorted at once, unless one column of one node has more
    lines: int  #: lines tallied at once, with the same exception
    scratch: int  #: bytes for a stage's temporary arrays


def plan_memory(
    objective: Objective,
    tuning: Tuning,
    shape: tuple[int, int],
    settings: Settings,
    limit: int | None,
) -> Plan:
    """Give half of the memory to histograms, and a sixth to each of the other three uses."""
    (n_rows, n_cols), max_bins = shape, settings.max_bins
    multiway = settings.algorithm.multiway  # Has no histograms, and gives their room to tallies.
    code_bytes = 1 if multiway else n_cols * (objective.n_stats * objective.dtype.itemsize + 8)
    node_bytes = (
        _NODE_BYTES + _STAT_BYTES * objective.n_stats + _COLUMN_BYTES * n_cols * (1 + multiway)
    )
    # One histogram's worth is kept back for copies made while counting.
    least = max(_LEAST_MEMORY, 6 * code_bytes * ((max_bins or _LEAST_BINS) + 1), 6 * node_bytes)
    if limit is None:
        wanted = 2 * _WANTED_SLOTS * code_bytes * ((max_bins or MAX_BINS) + 1)
        limit = max(tuning.memory, least, min(wanted, _MOST_UNASKED))
    elif limit < least:
        raise ValueError(
            f"memory_limit is {limit:,} bytes, but this table needs at least {least:,}. Raise it."
        )
    n_bins = max_bins or min(MAX_BINS, limit // (6 * code_bytes) - 1)
    n_slots = limit // (2 * code_bytes * (n_bins + 1)) - 2
    return Plan(
        n_bins=n_bins,
        n_slots=min(
            n_slots, 2 * min(n_rows // (tuning.small_node + 1), 2 ** min(settings.max_depth, 31))
        ),
        small_node=tuning.small_node,
        batch_nodes=limit // (6 * node_bytes),
        gathered=limit // (6 * tuning.gathered_bytes),
        lines=limit // (2 if multiway else 6) // (16 * objective.n_stats + tuning.gathered_bytes),
        scratch=limit // 6,
    )


class Slots:
    """The free places in the pool of histograms. The last one freed is the next one used."""

    def __init__(self, count: int) -> None:
        self._free = np.arange(count)[::-1]
        #: Never lent to waiting nodes, so that a batch can always go ahead.
        self._reserve = (count + 3) // 4

    @property
    def n_free(self) -> int:
        return len(self._free)

    @property
    def n_spare(self) -> int:
        return len(self._free) - self._reserve

    def take(self, count: int) -> np.ndarray:
        self._free, taken = np.split(self._free, [len(self._free) - count])
        return taken

    def release(self, slots: np.ndarray) -> None:
        self._free = np.concatenate([self._free, slots[slots >= 0]])
