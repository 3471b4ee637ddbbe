"""Shares the working memory out among histograms, gathered entries and node tables."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputree.backends.protocol import Tuning
from gputree.backends.records import MAX_BINS, Objective
from gputree.grow.settings import Settings

#: Of a node in a batch, with its children: records, then each statistic and each column.
_NODE_BYTES, _STAT_BYTES, _COLUMN_BYTES = 2048, 96, 192
#: The search by sorting keeps only a few flags for each node and column.
_SORTED_COLUMN_BYTES = 4
#: Less than this leaves stages no room for their temporary arrays.
_LEAST_MEMORY = 64 << 10
#: An exact tree can do with fewer bins where 255 do not fit, but with fewer than this, bounds
#: rule nothing out.
_LEAST_BINS = 7
#: Without a limit, wide tables and many classes get room for a few histograms, within reason.
_WANTED_SLOTS, _MOST_UNASKED = 8, 1 << 30
#: Besides its codes, an entry of a group of trees stands for this much of the working memory.
_GROUP_BYTES = 64


@dataclass(frozen=True)
class Plan:
    n_bins: int
    n_slots: int  #: histograms held at once
    small_node: int
    in_place: bool  #: whether children lie where their parent did, or in the buffer's other half
    batch_nodes: int  #: nodes searched at once
    gathered: int  #: entries sorted at once, unless one column of one node has more
    lines: int  #: lines tallied at once, with the same exception
    group_entries: int  #: of a forest's trees that grow together, unless one has more
    scratch: int  #: bytes for a stage's temporary arrays


class Footprint(NamedTuple):
    """Bytes that a device holds for as long as a tree grows."""

    row: int  #: for each row of the table
    entry: int  #: for each entry of a root
    answer: int  #: of one copy of an entry's row number, target and weight


def footprint(
    objective: Objective, tuning: Tuning, settings: Settings, n_cols: int, copied: int, sorts: bool
) -> Footprint:
    """`copied` is the bytes of a row's raw values, if they are on the host."""
    coded = not (settings.algorithm.multiway or sorts)
    codes = -(-n_cols // tuning.code_word) * tuning.code_word * coded
    targets = (4 if objective.n_classes else 8) * max(len(settings.output_classes), 1)
    answer = 4 + targets + 8 * objective.weighted
    entry = answer + codes if codes and tuning.codes_move else 2 * answer
    return Footprint(codes + copied * (not tuning.on_host), entry, answer)


def _unit_bytes(
    objective: Objective, n_cols: int, settings: Settings, sorts: bool
) -> tuple[int, int]:
    """Return the bytes of a histogram for each code, and those of a node in a batch."""
    multiway = settings.algorithm.multiway
    unbinned = multiway or sorts or settings.random_cuts
    code_bytes = 1 if unbinned else n_cols * (objective.n_stats * objective.dtype.itemsize + 8)
    node_bytes = (
        _NODE_BYTES
        + _STAT_BYTES * objective.n_stats
        + n_cols * (_SORTED_COLUMN_BYTES if sorts else _COLUMN_BYTES * (1 + multiway))
    )
    return code_bytes, node_bytes


def least_memory(objective: Objective, n_cols: int, settings: Settings, sorts: bool) -> int:
    code_bytes, node_bytes = _unit_bytes(objective, n_cols, settings, sorts)
    # One histogram's worth is kept back for copies made while counting.
    n_codes = (settings.max_bins or _LEAST_BINS) + 1
    return max(_LEAST_MEMORY, 6 * code_bytes * n_codes, 6 * node_bytes)


def plan_memory(
    objective: Objective,
    tuning: Tuning,
    n_cols: int,
    settings: Settings,
    limit: int | None,
    sorts: bool,
    n_workers: int,
    n_rows: int,
) -> Plan:
    """Give half of the memory to histograms, and a sixth to each of the other three uses."""
    max_bins = settings.max_bins
    multiway = settings.algorithm.multiway  # Has no histograms, and gives their room to tallies.
    code_bytes, node_bytes = _unit_bytes(objective, n_cols, settings, sorts)
    unasked = 0 if limit else int(n_rows * n_cols * tuning.gathered_share)
    if limit is None:
        wanted = 2 * _WANTED_SLOTS * code_bytes * ((max_bins or MAX_BINS) + 1)
        limit = max(tuning.memory // min(n_workers, 2), min(wanted, _MOST_UNASKED))
    else:
        limit //= n_workers
    limit = max(limit, least_memory(objective, n_cols, settings, sorts))
    n_bins = max_bins or min(MAX_BINS, limit // (6 * code_bytes) - 1)
    n_slots = limit // (2 * code_bytes * (n_bins + 1)) - 2
    return Plan(
        n_bins=n_bins,
        n_slots=n_slots,
        small_node=tuning.small_node,
        in_place=tuning.codes_move,
        # Random cuts have no histograms either, and give their room to nodes.
        batch_nodes=limit * (4 if settings.random_cuts else 1) // (6 * node_bytes),
        gathered=max(limit // (6 * tuning.gathered_bytes), unasked),
        lines=limit // (2 if multiway else 6) // (16 * objective.n_stats + tuning.gathered_bytes),
        group_entries=min(
            tuning.group_entries, limit // (_GROUP_BYTES + n_cols * tuning.codes_move)
        ),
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
