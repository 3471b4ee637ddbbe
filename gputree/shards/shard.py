"""Some rows of a table, and what a device has kept of them since their last task.

What is kept only saves time. It is lost when the shard is moved, spilled or computed anew, and is
then made again from the rows and the holding.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gputree.backends.records import Bins, Coded, Table, Targets
from gputree.backends.work import offsets
from gputree.grow.trainer import Problem, with_weights
from gputree.shards.holding import Found, Holding
from gputree.shards.team import Hand

#: Of an encoded row on the host, for each column and besides, for those who measure memory.
_CELL_BYTES, _ROW_BYTES = 3, 32


class Setup(NamedTuple):
    """What all tasks of one tree share."""

    problem: Problem
    bins: Bins
    coding: str  #: names the bins
    scratch: int


@dataclass
class Loaded:
    """A back end's entries, for the nodes with `keys` as of the holding with this `stamp`."""

    coding: str
    coded: Coded
    entries: Any
    origins: np.ndarray | None  #: the shard's rows that were encoded, unless all
    stamp: Any = None
    keys: Any = None  #: sorted
    starts: Any = None

    def rows_of(self, own: np.ndarray) -> np.ndarray:
        return own if self.origins is None else self.origins[own]

    def place(self, stamp: Any, keys: np.ndarray, starts: np.ndarray) -> None:
        order = np.argsort(keys)
        self.stamp, self.keys, self.starts = stamp, keys[order], starts[order]

    def starts_of(self, stamp: Any, keys: np.ndarray) -> np.ndarray | None:
        if stamp != self.stamp:
            return None
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return self.starts[places] if (self.keys[places] == keys).all() else None


#: The shards of this process that may keep what they have loaded, and its bytes.
_KEEPERS: "WeakKeyDictionary[Shard, int]" = WeakKeyDictionary()
_ADMITTING = Lock()


def _admit(hand: Hand, shard: "Shard", n_bytes: int) -> bool:
    with _ADMITTING:
        _KEEPERS.pop(shard, None)
        if hand.keeps is None:
            room = hand.kernels.free_memory() // 3
        else:
            room = hand.keeps - sum(_KEEPERS.values())
        if n_bytes <= room:
            _KEEPERS[shard] = n_bytes
        return n_bytes <= room


def forget_all(owner: str) -> None:
    """Drop what the shards of one fit have kept in this process."""
    with _ADMITTING:
        for shard in [shard for shard in _KEEPERS if shard.owner == owner]:
            del _KEEPERS[shard]
            shard.kept = None
    if "gputree.backends.cuda" in sys.modules:
        sys.modules["gputree.backends.cuda.card"].give_back()


class Shard:
    def __init__(self, table: Table, owner: str = "") -> None:
        """`owner` names the fit."""
        self.table, self.owner, self._lock = table, owner, Lock()
        self.kept: Loaded | None = None

    def __reduce__(self) -> tuple[type, tuple[Table, str]]:
        return type(self), (self.table, self.owner)

    def __sizeof__(self) -> int:
        values = self.table.values
        return values.nbytes + _CELL_BYTES * values.size + _ROW_BYTES * len(values)

    def _load(self, hand: Hand, setup: Setup, kept: Loaded | None, targets: Targets) -> Loaded:
        (values, kinds), kernels, problem = self.table, hand.kernels, setup.problem
        targets, origins = with_weights(targets, problem.objective), None
        if kept:
            coded = kept.coded
        else:
            row, entry, _ = problem.footprint(kernels.tuning(problem.objective), values[0].nbytes)
            whole, few = (row + entry) * len(values), values[0].nbytes + row + entry
            # Encoding a copy of a few rows is quicker, unless the codes can serve again.
            if not _admit(hand, self, whole) and row and few * len(targets.rows) < whole:
                origins, values = targets.rows, values[targets.rows]
                targets = targets._replace(rows=np.arange(len(values), dtype=np.int32))
            coded = kernels.encode(hand.context, Table(values, kinds), setup.bins, setup.scratch)
        entries = kernels.enter(hand.context, coded, targets, problem.objective, setup.scratch)
        return Loaded(setup.coding, coded, entries, origins)

    @contextmanager
    def opened(
        self, hand: Hand, setup: Setup, holding: Holding, nodes: np.ndarray, found: Found
    ) -> Iterator[tuple[Loaded, np.ndarray]]:
        """Put the nodes that were `found` on the device, and give their records there."""
        with self._lock:
            loaded, lines, self.kept = self.kept, found.lines, None  # A failure leaves nothing.
            loaded = loaded if loaded and loaded.coding == setup.coding else None
            starts = loaded.starts_of(holding.stamp, lines["key"]) if loaded else None
            if loaded is None or starts is None:
                if loaded:
                    loaded.entries = None
                loaded = self._load(hand, setup, loaded, holding.entries(lines))
                loaded.place(holding.stamp, lines["key"], starts := offsets(lines["size"]))
            local = nodes.take(found.own)
            local["start"], local["size"] = starts, lines["size"]
            yield loaded, local
            self.kept = loaded if self in _KEEPERS else None
