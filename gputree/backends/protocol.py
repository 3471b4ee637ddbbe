"""The interfaces between the grower and a back end. mypy holds every implementation to them.

    Backend --encode--> EncodedTable --load--> Stages

The grower calls `Stages`, and for a table without codes `SortingStages`. A table in shards
implements the first, by running a back end's `ShardStages` on each shard and scoring the summed
results with `HostStages`.

Node tables are host arrays. Entries and histograms belong to the back end, and stay on its device.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from gputree.backends.boosting_protocol import BoostingStages
from gputree.backends.criterion import Objective
from gputree.backends.records import (
    Array,
    Bins,
    CandidateBins,
    FlatForest,
    GatheredEntries,
    GrowthRules,
    Medians,
    MedianScans,
    NodeBatch,
    NodeSums,
    Routes,
    ShapForest,
    Starts,
    Subtrees,
    Table,
    Tally,
    Targets,
)


class Device(NamedTuple):
    """Where work runs."""

    backend: str  #: "cuda", "numba" or "numpy"
    card: int = 0
    n_threads: int = 1


class Tuning(NamedTuple):
    """A back end's preferences and costs, from which memory is planned. None changes a tree."""

    small_node: int  #: nodes of up to this many entries skip histograms; at most MAX_BINS
    memory: int  #: bytes of working memory when the user sets no limit
    gathered_bytes: int  #: of a gathered entry, while it is sorted and scored
    sampled_bytes: int = 64  #: of a value that is sampled to choose bins, with temporary arrays
    group_entries: int = 1 << 20  #: a forest's trees grow together until they have this many
    #: Without a limit, this share of a table's values may be gathered at once, whatever `memory`.
    gathered_share: float = 0.0
    code_padding: int = 1  #: a row's codes are padded to a multiple of this many bytes
    #: Whether each entry has a copy of its row's codes. If not, the buffer has two halves instead.
    entries_carry_codes: bool = False
    entry_scratch_bytes: int = 0  #: that a binary split's search holds for each entry of a root
    #: A table of up to this many rows, whose nodes draw few of very many columns, gets no codes.
    max_uncoded_rows: int = 0
    on_host: bool = True  #: if not, a host table is copied to the device


class StageMemory(NamedTuple):
    """What stages may use besides entries and histograms."""

    scratch: int  #: bytes for temporary arrays
    max_gathered: int  #: entries that are sorted at once, unless one column of one node has more
    keeps_sub_codes: bool = (
        False  #: whether a second byte for each value may last from tree to tree
    )


class SubtreeGrower(Protocol):
    """Grows whole subtrees of CART where the entries are, with no arithmetic on nodes in Python.

    The result is to the bit what `grow.Grower` makes of the same nodes by the other stages, so that
    is the readable statement of this one.
    """

    @property
    def max_size(self) -> int:
        """The most entries of a node that this should be given."""

    def grow(self, nodes: np.ndarray, report: Callable[[float], None]) -> Subtrees:
        """Return the subtree of each open NODE, in their order. This is the stages' last call.

        No node has a histogram. Several times a second, `report` hears roughly what share is done,
        and may raise.
        """


class Stages(Protocol):
    """The entries of one tree, or of a group of trees, and the steps of growth on them.

    The entries lie in one buffer, in which each open node has a range. Every call serves a whole
    batch of nodes, none of them empty. Arguments named `nodes` are NODE records.
    """

    def subtree_grower(self, rules: GrowthRules, n_slots: int) -> SubtreeGrower | None:
        """Return who finishes open nodes by these rules, with at most `n_slots` histograms.

        With None, they are all searched and split in batches, by the methods below.
        """

    def summarise(self, nodes: np.ndarray) -> NodeSums:
        """Sum each node's entries, with that node's quantisation."""

    def reserve_histograms(self, n_slots: int) -> None:
        """Replace the pool of histograms by one with `n_slots`. With 0, this frees the pool."""

    def histogram(
        self, nodes: np.ndarray, parent_slots: np.ndarray, columns: np.ndarray | None
    ) -> None:
        """Fill each node's slot with its sums for each column, cumulative over codes.

        Unless its parent's slot is NO_SLOT, the node is also subtracted from that, which leaves the
        sibling's histogram there. If `columns` [n_nodes, k] is given, as in a `NodeBatch`, only
        those are filled, and no parent has a slot.
        """

    def best_thresholds(self, batch: NodeBatch) -> np.ndarray:
        """Return each node's best CUT among its allowed columns, which must be numeric.

        Either every node has a histogram, or none has and all are within `Tuning.small_node`.
        """

    def random_thresholds(self, batch: NodeBatch) -> np.ndarray:
        """Return each node's best CUT, of one drawn at random in each allowed column."""

    def tally(self, nodes: np.ndarray, requests: np.ndarray) -> Tally:
        """Sum the entries of each TALLY_REQUEST for each distinct key."""

    def scan_levels(
        self, tally: Tally, batch: NodeBatch, scans: np.ndarray, rule: int
    ) -> np.ndarray:
        """Return the best LEVEL_CUT of each LEVEL_SCAN. `batch.columns` is not read.

        Of equal cuts the first wins, and of equal subsets the lowest mask.
        """

    def scan_branches(self, tally: Tally, nodes: np.ndarray, scans: np.ndarray) -> np.ndarray:
        """Return the BRANCH_SUMS of each BRANCH_SCAN. Only for criteria of classes."""

    def partition(self, nodes: np.ndarray, splits: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Regroup each node's entries by its SPLIT, left child first, and return its SIDES.

        `levels` lists the levels of all subsets, each one's sorted. The children take their
        parent's range, or the same range of the buffer's other half. So a node's start, modulo the
        number of entries loaded, counts the entries on its left in the whole tree.
        """

    def fan_out(
        self, nodes: np.ndarray, splits: np.ndarray, branches: np.ndarray, starts: np.ndarray
    ) -> None:
        """Copy each node's entries to its children, by its MULTIWAY_SPLIT and their BRANCH records.

        `starts` [n_children + 1] says where each child starts and the last one ends. The buffer
        grows to hold them. Only for a table without bins, and never followed by `partition`.
        """


class SortingStages(Protocol):
    """The stages that sort whole columns of a node, and so need all its entries on one device.

    They serve a table that was encoded without bins.
    """

    def sorted_thresholds(self, batch: NodeBatch, bins: Bins, random_cuts: bool) -> np.ndarray:
        """As `best_thresholds` or `random_thresholds`, for nodes of any size.

        A sparse table's zeros are not read. Unless `bins` are exact, cuts lie only at their edges,
        and the table is sparse. A dense table comes only within `Tuning.max_uncoded_rows`.
        """

    def medians(self, nodes: np.ndarray) -> Medians:
        """Return each node's medians and losses, with that node's quantisation."""

    def scan_medians(self, nodes: np.ndarray, work: MedianScans) -> np.ndarray:
        """Return each scan's MEDIAN_CUT."""


class ShardStages(Stages, SortingStages, Protocol):
    """Stages on one device, whose partial results can be handed to another process."""

    def read_entries(self, start: int, stop: int) -> Targets:
        """Return a range of the buffer on the host. It may be a view, which later stages change."""

    def read_histograms(self) -> np.ndarray:
        """Return the pool on the host, as [n_slots, n_cols, n_codes, n_stats]."""

    def gather_entries(
        self, nodes: np.ndarray, pairs: np.ndarray, marks: np.ndarray
    ) -> GatheredEntries:
        """Return the entries of each PAIR whose codes have `marks` [n_pairs, n_codes].

        The pairs are sorted by node. Their ranges lie end to end, and need only be large enough.
        """


class HostStages(ShardStages, Protocol):
    """Stages that can score what shards have summed. `read_histograms` is a view to write it to."""

    def scan_bins(self, batch: NodeBatch) -> tuple[np.ndarray, CandidateBins]:
        """Return each node's best CUT at a bin edge, and the bins that could match or beat it.

        A cut's `first_code` is the bin that it follows. Its `last_code` is the node's next bin
        with entries, or the same again if there is none.
        """

    def scan_gathered(
        self, batch: NodeBatch, pairs: np.ndarray, gathered: GatheredEntries, floors: np.ndarray
    ) -> np.ndarray:
        """Return each PAIR's best CUT inside a bin. Both of its codes are that bin's.

        `floors` [n_nodes] are scores that the nodes have reached. Where a pair cannot hold its
        node's best cut, any lower one will do.
        """


class EncodedTable(Protocol):
    """A table's codes on a device, from which any number of trees can be grown."""

    def load(
        self, targets: Targets, objective: Objective, memory: StageMemory, *, keep_codes: bool
    ) -> ShardStages:
        """Return stages whose buffer starts with a copy of `targets`.

        Unless `keep_codes`, this is the table's last use, and the entries may take its memory.
        """

    def single_threaded(self) -> "EncodedTable":
        """Return the same codes, with stages that run on the calling thread alone.

        Each of a forest's threads then grows trees of its own from one table.
        """


class Backend(Protocol):
    """A device that is held for one fit or prediction, as `devices.activate` gives it."""

    @property
    def device(self) -> Device: ...

    @property
    def host(self) -> "HostBackend":
        """The back end that does this one's work on the host: itself, or NumPy's for a card."""

    @property
    def boosting(self) -> BoostingStages: ...

    def tuning(self) -> Tuning: ...

    def free_memory(self) -> int:
        """Return the bytes that are free on the device."""

    def sample_keys(self, table: Table, rows: Array) -> Array:
        """Return the keys of `rows` as [n_cols, len(rows)], where the table is."""

    def encode(self, table: Table, bins: Bins, scratch: int) -> EncodedTable:
        """Give every value its code, with at most `scratch` bytes of temporary arrays."""

    def predict(self, table: Table, routes: Routes, starts: Starts | None) -> Array:
        """Return the node at which each row stops, where the table is."""

    def vote(self, table: Table, forest: FlatForest, leaves: bool) -> Array:
        """Return each row's sum of leaf values, added tree after tree, or else its `leaves`."""

    def shap(self, table: Table, forest: ShapForest) -> Array:
        """Return the trees' summed SHAP values as [n_rows, n_cols, width], where the table is."""


class HostBackend(Backend, Protocol):
    """A back end that runs on the CPU."""

    def scorer(
        self, bins: Bins, kinds: np.ndarray, objective: Objective, memory: StageMemory
    ) -> HostStages:
        """Return stages without entries, for a table of these `kinds` that others hold."""


class RemoteValues(ABC):
    """Stands for `Table.values` where other processes hold them."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def predict(self, routes: Routes, starts: Starts | None) -> np.ndarray:
        """As `Backend.predict`."""
