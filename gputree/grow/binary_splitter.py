"""CART's way to search and split open nodes."""

import numpy as np

from gputree.backends.protocol import SubtreeGrower
from gputree.backends.ranges import join_records
from gputree.backends.records import NO_SLOT, GrowthRules, LevelCharge, NodeBatch, new_cuts
from gputree.grow import median_search, subsets
from gputree.grow.candidates import best_of_both
from gputree.grow.column_sampling import search_sampled_columns, sums_drawn_columns
from gputree.grow.histogram_slots import HistogramSlots
from gputree.grow.interactions import Interactions
from gputree.grow.node_stack import NodeStack
from gputree.grow.node_summary import NodeSummary, describe_nodes
from gputree.grow.partition import LevelSides, partition_nodes
from gputree.grow.settings import Settings
from gputree.grow.splitter import NodeFilter, SplitResult
from gputree.grow.workspace import Workspace

#: Entries are numbered in 32 bits, so no depth is wider than a full tree is at this one.
_WIDEST_DEPTH = 31


class BinarySplitter:
    """Implements `Splitter` for CART: two children, by a threshold or by a subset of levels.

    Open nodes wait on two stacks. A *large* node is searched through its histogram, which takes a
    slot in the stages' pool. A *small* node has too few entries to repay one, and the stages sort
    its entries instead. Both ways find the same cut. A table without codes has only small nodes.

    One depth takes these stages:

    - `search` calls `histogram` for the large nodes that lack one. It then calls `best_thresholds`
      for the numeric columns, and `tally` and `scan_levels` for the categories (see `subsets`).
      Absolute error calls `scan_medians` for both instead (see `median_search`).
    - `split` calls `partition`.
    - `describe` calls `summarise` on the children.
    - `push` calls `histogram` on the smaller of each two siblings. Subtracting that from the
      parent's histogram gives the larger one's without reading its entries.

    Candidates are CUT records. If the table has categories, they also have the fields of a SUBSET.

    Parameters
    ----------
    workspace : Workspace
        The entries, whose pool of histograms this reserves.
    settings : Settings
        The learning parameters.
    level_charge : LevelCharge
        What subsets pay for their columns' levels.
    n_roots : int
        The number of nodes that growth starts from, which limits how many slots can be of use.
    """

    def __init__(
        self, workspace: Workspace, settings: Settings, level_charge: LevelCharge, n_roots: int
    ) -> None:
        self._workspace = workspace
        self._stages = workspace.stages
        self._settings = settings
        self._level_charge = level_charge
        self._n_cols = len(workspace.kinds)
        self._has_categories = bool(workspace.is_categorical.any())
        self._has_numbers = not workspace.is_categorical.all()
        self._sums_drawn_columns = sums_drawn_columns(settings.max_columns, self._n_cols)

        has_useful_codes = self._has_numbers or bool(workspace.has_level_codes.any())
        uses_histograms = has_useful_codes and not settings.random_cuts and not workspace.sorting
        self._small_node = workspace.plan.small_node if uses_histograms else np.inf
        #: The histograms that may be held at once. It is 0 if no node needs one.
        self._n_slots = self._count_useful_slots(n_roots) if uses_histograms else 0
        self._slots = HistogramSlots(self._n_slots)
        self._has_pool = False
        self._large = NodeStack()
        self._small = NodeStack()
        self._interactions: Interactions | None = None
        if settings.interaction_groups:
            self._interactions = Interactions(settings.interaction_groups, self._n_cols)
        #: Those of the latest splits' columns, if any column is monotonic.
        self._split_directions: np.ndarray | None = None

    def _count_useful_slots(self, n_roots: int) -> int:
        """Return two slots for each large node that can be open at once, if memory allows."""
        plan = self._workspace.plan
        most_by_size = self._workspace.n_entries // (plan.small_node + 1)
        most_by_depth = n_roots << min(self._settings.max_depth, _WIDEST_DEPTH)
        return min(plan.n_slots, 2 * min(most_by_size, most_by_depth))

    def subtree_grower(self, rules: GrowthRules) -> SubtreeGrower | None:
        """Return who can take this splitter's steps by itself, if anyone can."""
        workspace = self._workspace
        sorts_by_bins = workspace.sorting is not None and not workspace.bins.exact
        if sorts_by_bins or workspace.objective.by_medians:
            return None
        return self._stages.subtree_grower(rules, self._n_slots)

    def describe(self, nodes: np.ndarray) -> NodeSummary:
        workspace = self._workspace
        return describe_nodes(
            self._stages, workspace.objective, nodes, workspace.sorting, self._split_directions
        )

    def push(self, nodes: np.ndarray, summary: NodeSummary, is_open: np.ndarray) -> None:
        is_large = is_open & (nodes["size"] > self._small_node)
        are_roots = nodes["depth"][0] == 0
        if not are_roots:
            # Children come in pairs, and still name their parent's slot.
            parent_slots = nodes["slot"][::2].copy()
            nodes["slot"] = NO_SLOT
            if self._sums_drawn_columns:
                self._slots.release(parent_slots)
            elif is_large.any() or (parent_slots != NO_SLOT).any():
                self._subtract_histograms(parent_slots, nodes, is_large, summary.requantised)
        self._small.push_where(is_open & ~is_large, nodes, summary.totals)
        self._large.push_where(is_large, nodes, summary.totals)

    def adopt(self, nodes: np.ndarray, totals: np.ndarray) -> None:
        nodes["slot"] = NO_SLOT
        is_large = nodes["size"] > self._small_node
        self._small.push_where(~is_large, nodes, totals)
        self._large.push_where(is_large, nodes, totals)

    def has_open_nodes(self) -> bool:
        return bool(self._large or self._small)

    def search(self, is_wanted: NodeFilter | None) -> tuple[np.ndarray, np.ndarray]:
        """Search some large nodes and some small ones, and return them as one batch."""
        groups = []
        if self._large:
            nodes, totals = self._pop_large()
            nodes, totals = self._drop_unwanted(nodes, totals, is_wanted)
            self._provide_histograms(nodes)
            groups.append((nodes, totals))
        if self._small:
            nodes, totals = self._small.pop(self._workspace.plan.batch_nodes)
            groups.append(self._drop_unwanted(nodes, totals, is_wanted))

        candidates = [
            search_sampled_columns(
                self._best_candidates, nodes, totals, self._n_cols, self._settings.max_columns
            )
            for nodes, totals in groups
            if len(nodes)
        ]
        batch_nodes = join_records([nodes for nodes, _ in groups])
        return batch_nodes, join_records(candidates) if candidates else new_cuts(0)

    def discard(self, nodes: np.ndarray) -> None:
        self._slots.release(nodes["slot"])

    def split(self, nodes: np.ndarray, candidates: np.ndarray) -> SplitResult:
        def level_sides(indices: np.ndarray) -> LevelSides:
            return subsets.level_sides(
                self._workspace, nodes.take(indices), candidates.take(indices)
            )

        if self._interactions:
            self._interactions.add_splits(nodes, candidates["column"])
        directions = self._workspace.objective.directions
        if len(directions):
            self._split_directions = directions[candidates["column"]]
        random_cuts = self._settings.random_cuts
        return partition_nodes(self._workspace, nodes, candidates, level_sides, random_cuts)

    def _pop_large(self) -> tuple[np.ndarray, np.ndarray]:
        """Take as many large nodes off the top of their stack as can have histograms."""
        if not self._has_pool:  # A back end that grows the trees whole never needs it.
            self._stages.reserve_histograms(self._n_slots)
            self._has_pool = True
        nodes, totals = self._large.pop(min(self._workspace.plan.batch_nodes, self._n_slots))
        slots_needed = np.cumsum(nodes["slot"][::-1] == NO_SLOT)
        n_waiting = np.count_nonzero(slots_needed > self._slots.n_free)
        self._large.push(nodes[:n_waiting], totals[:n_waiting])
        return nodes[n_waiting:], totals[n_waiting:]

    def _drop_unwanted(
        self, nodes: np.ndarray, totals: np.ndarray, is_wanted: NodeFilter | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if is_wanted is None:
            return nodes, totals
        wanted = is_wanted(nodes)
        self.discard(nodes.compress(~wanted))
        return nodes.compress(wanted), totals[wanted]

    def _provide_histograms(self, nodes: np.ndarray) -> None:
        """Give a slot to each node without one. Fill it, unless columns are yet to be drawn."""
        without_slot = np.flatnonzero(nodes["slot"] == NO_SLOT)
        nodes["slot"][without_slot] = self._slots.take(len(without_slot))
        if len(without_slot) and not self._sums_drawn_columns:
            self._fill_histograms(nodes.take(without_slot), columns=None)

    def _fill_histograms(self, nodes: np.ndarray, columns: np.ndarray | None) -> None:
        no_parents = np.full(len(nodes), NO_SLOT)
        self._stages.histogram(nodes, no_parents, columns)

    def _best_candidates(self, batch: NodeBatch) -> np.ndarray:
        """Search the allowed columns of nodes that are all large, or all small."""
        if self._interactions:
            batch = batch.among(self._interactions.allowed_columns(batch.nodes))
        if self._sums_drawn_columns and batch.nodes["slot"][0] != NO_SLOT:
            self._fill_histograms(batch.nodes, batch.columns_by_node())
        if not self._has_categories:
            return self._best_thresholds(batch)

        workspace = self._workspace
        search = median_search if workspace.objective.by_medians else subsets
        best_subsets = search.best_subsets(
            workspace, batch.among(workspace.is_categorical), self._level_charge
        )
        if self._has_numbers:
            cuts = self._best_thresholds(batch.among(~workspace.is_categorical))
        else:
            cuts = new_cuts(len(batch.nodes))
        return best_of_both(cuts, best_subsets)

    def _best_thresholds(self, batch: NodeBatch) -> np.ndarray:
        workspace = self._workspace
        random_cuts = self._settings.random_cuts
        if workspace.objective.by_medians:
            return median_search.best_thresholds(workspace, batch, random_cuts)
        if workspace.sorting:
            return workspace.sorting.sorted_thresholds(batch, workspace.bins, random_cuts)
        if random_cuts:
            return self._stages.random_thresholds(batch)
        return self._stages.best_thresholds(batch)

    def _subtract_histograms(
        self,
        parent_slots: np.ndarray,
        children: np.ndarray,
        is_large: np.ndarray,
        requantised: np.ndarray,
    ) -> None:
        """Turn parents' histograms into their larger children's, by summing the smaller children.

        Where slots are short the largest go first. The others get histograms when their turn comes.
        """
        sizes = children["size"]
        left = np.arange(0, len(children), 2)
        right_is_larger = sizes[1::2] > sizes[0::2]
        larger = np.where(right_is_larger, left + 1, left)
        smaller = np.where(right_is_larger, left, left + 1)

        # Sums can only be subtracted if they have the same quantisation.
        eligible = np.flatnonzero(is_large[larger] & ~requantised[larger] & ~requantised[smaller])
        # Each chosen parent takes one more slot, and each that is left out gives one back.
        n_held = np.count_nonzero(parent_slots != NO_SLOT)
        n_affordable = max((self._slots.n_spare + n_held) // 2, 0)
        largest_first = eligible[np.argsort(-sizes[larger[eligible]])]
        chosen = np.sort(largest_first[:n_affordable])
        self._slots.release(np.delete(parent_slots, chosen))
        if not len(chosen):
            return

        larger = larger[chosen]
        smaller = smaller[chosen]
        children["slot"][larger] = parent_slots[chosen]
        children["slot"][smaller] = self._slots.take(len(chosen))
        self._stages.histogram(children.take(smaller), parent_slots[chosen], None)

        only_subtracted = smaller[~is_large[smaller]]
        self._slots.release(children["slot"][only_subtracted])
        children["slot"][only_subtracted] = NO_SLOT
