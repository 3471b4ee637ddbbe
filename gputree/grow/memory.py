"""Shares the working memory out among histograms, gathered entries and node tables."""

from dataclasses import dataclass
from typing import NamedTuple

from gputree.backends.criterion import Objective
from gputree.backends.protocol import StageMemory, Tuning
from gputree.backends.records import MAX_BINS
from gputree.grow.settings import Settings

# The bytes of a node in a batch, with its children:
_NODE_BYTES = 2048  # for its records,
_STAT_BYTES = 96  # for each statistic,
_COLUMN_BYTES = 192  # and for each column, or twice that in a multiway tree.
#: Without codes, only the columns that a node has drawn cost anything.
_DRAWN_COLUMN_BYTES = 64
#: Besides its sums, each code of each column of a histogram costs this much while it is scanned.
_SCANNED_CODE_BYTES = 8
#: A line of a tally has each statistic twice, as int64.
_LINE_STAT_BYTES = 16
#: Besides its codes, an entry of a group of trees stands for this much of the working memory.
_GROUP_ENTRY_BYTES = 64
#: A copy of an entry stands for this much: it has 16 bytes, several depths have copies at once,
#: and the buffer grows by doubling.
_COPY_BYTES = 384
#: The same for subtree raising, which counts all depths, but whose trials make more copies.
_KEPT_BYTES = 160
#: Each subtree takes many small steps, so without a limit subtree raising keeps this many entries.
_DEFAULT_KEPT = 1 << 23

#: Less than this leaves stages no room for their temporary arrays.
_LEAST_MEMORY = 64 << 10
#: An exact tree can do with fewer bins where 255 do not fit, but with fewer than this, bounds
#: rule nothing out.
_LEAST_BINS = 7
#: Without a limit, wide tables and many classes get room for this many histograms,
_WANTED_SLOTS = 8
#: unless that takes more than this.
_MAX_DEFAULT_MEMORY = 1 << 30

#: Codes do not repay their making where there are this many columns for each that a node draws.
_UNCODED_COLUMNS_PER_DRAWN = 32

# Memory is shared out in sixths. Histograms get three, and nodes, gathered entries and temporary
# arrays one each.
_N_SHARES = 6
_HISTOGRAM_SHARES = 3
#: The histograms' worth of their shares that is kept back, for copies made while counting.
_SPARE_HISTOGRAMS = 2


@dataclass(frozen=True)
class MemoryPlan:
    """How much is done at once. Nothing here changes a tree."""

    has_codes: bool  #: whether CART searches by codes, or else by sorting
    n_bins: int  #: of each column
    n_slots: int  #: histograms held at once
    small_node: int  #: nodes of up to this many entries skip histograms
    batch_nodes: int  #: nodes searched at once
    max_gathered: int  #: entries sorted at once, unless one column of one node has more
    max_lines: int  #: lines tallied at once, with the same exception
    #: Further copies that C4.5's splits make of entries at once, unless one split makes more.
    max_copies: int
    max_kept: int  #: entries that subtree raising keeps for a subtree that it judges in one go
    group_entries: int  #: of a forest's trees that grow together, unless one has more
    scratch: int  #: bytes for a stage's temporary arrays
    sampled_bytes: int  #: of a value that is sampled to choose bins
    keeps_sub_codes: bool  #: as in `StageMemory`

    @property
    def stage_memory(self) -> StageMemory:
        return StageMemory(self.scratch, self.max_gathered, self.keeps_sub_codes)


class Footprint(NamedTuple):
    """Bytes that a device holds for as long as a tree grows, besides its working memory."""

    row: int  #: for each row of the table
    entry: int  #: for each entry of a root
    target: int  #: of one copy of an entry's row number, target and weight


class MemoryCosts(NamedTuple):
    """What growing one kind of tree takes in memory."""

    objective: Objective
    settings: Settings
    n_cols: int
    needs_sorting: bool

    @property
    def _multiway(self) -> bool:
        return self.settings.algorithm.multiway

    @property
    def _code_bytes(self) -> int:
        """The bytes of a histogram for each code. Without histograms it is 1, to divide by."""
        if self._multiway or self.needs_sorting or self.settings.random_cuts:
            return 1
        sum_bytes = self.objective.n_stats * self.objective.dtype.itemsize
        return self.n_cols * (sum_bytes + _SCANNED_CODE_BYTES)

    @property
    def _node_bytes(self) -> int:
        """The bytes of a node in a batch."""
        if self._multiway:
            column_bytes = 2 * _COLUMN_BYTES * self.n_cols
        elif not self.needs_sorting:
            column_bytes = _COLUMN_BYTES * self.n_cols
        elif self.objective.by_medians or self.settings.max_columns < self.n_cols:
            column_bytes = _DRAWN_COLUMN_BYTES * self.settings.max_columns
        else:
            column_bytes = 0
        return _NODE_BYTES + _STAT_BYTES * self.objective.n_stats + column_bytes

    def _histogram_bytes(self, n_bins: int) -> int:
        return self._code_bytes * (n_bins + 1)  # Missing values have a code too.

    @property
    def least_memory(self) -> int:
        """The working memory in which each share holds one histogram, or one node."""
        histogram_bytes = self._histogram_bytes(self.settings.max_bins or _LEAST_BINS)
        return max(_LEAST_MEMORY, _N_SHARES * histogram_bytes, _N_SHARES * self._node_bytes)

    def _keeps_sub_codes(self, tuning: Tuning) -> bool:
        is_exact_booster = self.settings.n_scores > 0 and self.settings.max_bins is None
        return is_exact_booster and tuning.entries_carry_codes and not self.needs_sorting

    def footprint(self, tuning: Tuning, raw_row_bytes: int) -> Footprint:
        """Return what rows and entries take on a device.

        `raw_row_bytes` is the size of a row's raw values if they are on the host, and else 0.
        """
        if self._multiway or self.needs_sorting:
            code_bytes = 0
        else:
            code_bytes = -(-self.n_cols // tuning.code_padding) * tuning.code_padding
        row_bytes = code_bytes if tuning.on_host else code_bytes + raw_row_bytes
        if self._keeps_sub_codes(tuning):
            row_bytes += self.n_cols

        n_outputs = self.objective.n_outputs
        output_bytes = 4 if self.objective.n_classes else 8
        weight_bytes = 8 if self.objective.weighted else 0
        row_number_bytes = 4
        target_bytes = row_number_bytes + n_outputs * output_bytes + weight_bytes

        if code_bytes and tuning.entries_carry_codes:
            entry_bytes = target_bytes + code_bytes
        else:
            entry_bytes = 2 * target_bytes  # The buffer has two halves.
        if code_bytes:
            entry_bytes += tuning.entry_scratch_bytes
        return Footprint(row_bytes, entry_bytes, target_bytes)

    def _worker_memory(self, tuning: Tuning, limit: int | None, n_workers: int) -> int:
        """Return the bytes of working memory that each worker gets."""
        if limit is None:
            histogram_bytes = self._histogram_bytes(self.settings.max_bins or MAX_BINS)
            wanted = _WANTED_SLOTS * histogram_bytes * _N_SHARES // _HISTOGRAM_SHARES
            memory = max(tuning.memory // min(n_workers, 2), min(wanted, _MAX_DEFAULT_MEMORY))
        else:
            memory = limit // n_workers
        return max(memory, self.least_memory)

    def _is_better_sorted(self, tuning: Tuning, n_rows: int) -> bool:
        """Say whether a table is so short and wide that its nodes would read few of the codes."""
        settings = self.settings
        draws_few = _UNCODED_COLUMNS_PER_DRAWN * settings.max_columns <= self.n_cols
        is_exact_cart = settings.max_bins is None and not self._multiway
        return is_exact_cart and draws_few and n_rows <= tuning.max_uncoded_rows

    def plan(self, tuning: Tuning, limit: int | None, n_workers: int, n_rows: int) -> MemoryPlan:
        """Plan for each of `n_workers`, which together may use `limit` bytes of working memory."""
        if not self.needs_sorting and self._is_better_sorted(tuning, n_rows):
            return self._replace(needs_sorting=True).plan(tuning, limit, n_workers, n_rows)
        memory = self._worker_memory(tuning, limit, n_workers)
        share = memory // _N_SHARES
        histogram_memory = memory * _HISTOGRAM_SHARES // _N_SHARES

        n_bins = self.settings.max_bins or min(MAX_BINS, share // self._code_bytes - 1)
        n_slots = histogram_memory // self._histogram_bytes(n_bins) - _SPARE_HISTOGRAMS

        max_gathered = share // tuning.gathered_bytes
        if not limit and not self.needs_sorting:
            max_gathered = max(max_gathered, int(n_rows * self.n_cols * tuning.gathered_share))

        # Random cuts and sorting have no histograms, and give their room to nodes.
        lacks_histograms = self.settings.random_cuts or self.needs_sorting
        node_shares = 1 + _HISTOGRAM_SHARES if lacks_histograms else 1
        node_memory = memory * node_shares // _N_SHARES

        # Nor do multiway trees, which give it to tallies.
        line_memory = histogram_memory if self._multiway else share
        line_bytes = _LINE_STAT_BYTES * self.objective.n_stats + tuning.gathered_bytes

        group_entry_bytes = _GROUP_ENTRY_BYTES
        if tuning.entries_carry_codes and not self.needs_sorting:
            group_entry_bytes += self.n_cols

        return MemoryPlan(
            has_codes=not self.needs_sorting,
            n_bins=n_bins,
            n_slots=n_slots,
            small_node=tuning.small_node,
            batch_nodes=node_memory // self._node_bytes,
            max_gathered=max_gathered,
            max_lines=line_memory // line_bytes,
            max_copies=memory // _COPY_BYTES,
            max_kept=memory // _KEPT_BYTES if limit else max(_DEFAULT_KEPT, memory // _KEPT_BYTES),
            group_entries=min(tuning.group_entries, memory // group_entry_bytes),
            scratch=share,
            sampled_bytes=tuning.sampled_bytes,
            keeps_sub_codes=self._keeps_sub_codes(tuning),
        )
