"""Encodes a table once, and grows trees from any of its rows."""

import copy
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gputree.backends.arrays import namespace, to_host
from gputree.backends.criterion import Criterion, Objective
from gputree.backends.protocol import Backend, EncodedTable
from gputree.backends.ranges import join_records, offsets
from gputree.backends.records import Array, Bins, Table, Targets
from gputree.backends.records.table import MIN_KEY
from gputree.grow.binning import choose_bins, one_bin_each
from gputree.grow.dataset import Dataset, TreeSample, join_targets, with_weights
from gputree.grow.grower import Grower
from gputree.grow.growth_state import GrownSubtrees, GrowthState, SubtreeScheduler
from gputree.grow.level_charge import level_charge
from gputree.grow.problem import Problem
from gputree.grow.quantisation import root_node
from gputree.grow.tree_builder import ThresholdAdjuster
from gputree.grow.workspace import Workspace
from gputree.tree.packed import PackedTree, as_tree
from gputree.tree.thresholds import highest_keys, midpoints
from gputree.tree.tree import Tree

#: C4.5 keeps a subtree only if it makes this many fewer training errors than a leaf.
_LEAST_SAVING = 1e-3


class Trainer:
    """Grows any number of trees from one dataset, on one device.

    It does what the trees share, once: it plans the memory, chooses the bins and encodes the table.
    For each tree, or group of trees, it then loads the entries into a `Workspace` and runs a
    `Grower` on that. So a forest's trees, or the folds of a cross-validation, share the codes.

    Methods take `keep_codes=False` to say that no more trees will be grown, so that the entries
    may take over the codes' memory. Growing again after that only costs a second encoding.

    A subclass whose table lies elsewhere may replace `plan` in its constructor, and overrides the
    hooks, which are all that touches the data:

    - `sample_keys` and `keys_up_to` read raw values,
    - `workspace` loads entries and gives the stages that work on them,
    - `subtree_scheduler` says who finishes the nodes that are set aside, and
    - `grow_group` may send a whole fit to another device.

    Parameters
    ----------
    backend : Backend
        The device that holds or can read the table.
    dataset : Dataset
        The table, and all entries that any tree will be grown from.
    problem : Problem
        What to grow.
    memory : int or None
        The bytes of working memory. None means the back end's default.
    n_workers : int
        How many copies from `for_worker` will grow trees at once, within the one `memory`.
    bins : Bins, optional
        Bins to use as they are, such as those of the whole table where `dataset` is a part of it.
    """

    def __init__(
        self,
        backend: Backend,
        dataset: Dataset,
        problem: Problem,
        memory: int | None,
        n_workers: int = 1,
        *,
        bins: Bins | None = None,
    ) -> None:
        self.backend = backend
        self.dataset = dataset
        self.problem = problem
        self.settings = problem.settings
        self.objective = problem.objective
        self.n_levels = problem.n_levels
        self.n_workers = n_workers
        self.plan = problem.plan(backend.tuning(), memory, n_workers, len(dataset.targets.rows))
        #: If set, this is told after each batch roughly what share of the growth is done.
        self.progress: Callable[[float], None] | None = None
        self._bins = bins
        self._encoded: dict[bool, EncodedTable] = {}  # By whether it has bins.

    def grow(self, targets: Targets, keep_codes: bool = False) -> Tree:
        """Grow one tree from `targets`, which are all or some of the dataset's."""
        samples = [self.sample_of(targets)]
        c45_rules = self.settings.algorithm.c45_rules
        adjust = partial(self._lower_thresholds, targets) if c45_rules else None
        (grown,) = self.grow_group(samples, keep_codes=keep_codes, adjust_thresholds=adjust)
        tree = as_tree(grown)
        return _collapse_idle_subtrees(tree) if c45_rules else tree

    def grow_group(
        self,
        samples: Sequence[TreeSample],
        *,
        keep_codes: bool,
        adjust_thresholds: ThresholdAdjuster | None = None,
    ) -> Sequence[Tree | PackedTree]:
        """Grow a tree from each sample. They grow together, so each batch has nodes of them all."""
        multiway = self.settings.algorithm.multiway
        workspace = self.workspace(
            [sample.targets for sample in samples],
            self.objective,
            binned=not multiway,
            keep_codes=keep_codes or multiway,  # Without bins there are no codes to take over.
        )
        return self.grow_in(workspace, samples, adjust_thresholds)

    def grow_in(
        self,
        workspace: Workspace,
        samples: Sequence[TreeSample],
        adjust_thresholds: ThresholdAdjuster | None = None,
    ) -> Sequence[Tree | PackedTree]:
        """As `grow_group`, where the workspace already has the samples' entries, end to end."""
        units = np.array([sample.unit for sample in samples])
        roots = _roots(samples, self.objective)
        with np.errstate(over="ignore"):
            roots["l2"] = self.settings.l2 / units
        charge = level_charge(samples, self.settings, self.objective, self.n_levels)
        state = GrowthState.at_roots(roots, self.settings, units, charge)
        grower = Grower(workspace, state, n_open=len(samples))
        return grower.run(adjust_thresholds, self.progress, self.subtree_scheduler(workspace))

    def finish_subtrees(
        self, state: GrowthState, nodes: np.ndarray, totals: np.ndarray
    ) -> GrownSubtrees:
        """Grow the subtrees of open nodes that another trainer has set aside.

        The dataset must hold exactly the entries of `nodes`, node after node.
        """
        binned = not self.settings.algorithm.multiway
        workspace = self.workspace(
            [self.dataset.targets], self.objective, binned=binned, keep_codes=False
        )
        return Grower(workspace, state, n_open=len(nodes)).resume(nodes, totals)

    def unbinned_root(
        self, *, keep_codes: bool, criterion: Criterion | None = None
    ) -> tuple[Workspace, np.ndarray]:
        """Load the whole dataset without bins, for callers that tally or fan out by themselves.

        Returns the workspace and its root, as one NODE that has yet to be described. A `criterion`
        replaces the problem's in this workspace alone.
        """
        objective = self.objective
        if criterion is not None:
            objective = objective._replace(criterion=criterion)
        targets = self.dataset.targets
        workspace = self.workspace([targets], objective, binned=False, keep_codes=keep_codes)
        return workspace, _roots([self.sample_of(targets)], objective)

    def sample_of(self, targets: Targets) -> TreeSample:
        """Return the sample of a lone tree, which has the dataset's unit and the settings' seed."""
        return TreeSample(targets, self.dataset.unit, self.settings.seed)

    def for_worker(self) -> "Trainer":
        """Return a trainer that shares this one's codes, and works on the calling thread alone.

        `encode` must have been called, or workers would race to do it.
        """
        trainer = copy.copy(self)
        trainer._encoded = {
            binned: encoded.single_threaded() for binned, encoded in self._encoded.items()
        }
        return trainer

    @property
    def bins(self) -> Bins:
        """The table's bins, which are chosen when they are first needed."""
        if self._bins is None:
            self._bins = self._choose_bins()
        return self._bins

    def _choose_bins(self) -> Bins:
        exact = self.settings.max_bins is None
        if exact and not self.plan.has_codes:
            return Bins.none()
        kinds = self.dataset.table.kinds
        rows = self.dataset.targets.rows
        if exact and len(rows) <= self.plan.small_node and not self.settings.random_cuts:
            return one_bin_each(len(kinds))  # No node will have a histogram.
        narrow_ends = exact and self.settings.n_scores > 0  # A booster's residuals become noise.
        return choose_bins(
            self.sample_keys, kinds, rows, self.n_levels, self.plan, exact, narrow_ends
        )

    def encode(self, binned: bool = True) -> EncodedTable:
        """Return the encoded table, and keep it."""
        if binned not in self._encoded:
            bins = self.bins if binned and self.plan.has_codes else Bins.none()
            self._encoded[binned] = self.backend.encode(self.dataset.table, bins, self.plan.scratch)
        return self._encoded[binned]

    def workspace(
        self, parts: Sequence[Targets], objective: Objective, *, binned: bool, keep_codes: bool
    ) -> Workspace:
        """Load the entries of `parts`, end to end, with or without the table's bins."""
        bins = self.bins if binned else Bins.none()
        encoded = self.encode(binned)
        if not keep_codes:
            del self._encoded[binned]
        targets = with_weights(join_targets(parts), objective)
        stages = encoded.load(targets, objective, self.plan.stage_memory, keep_codes=keep_codes)
        table = self.dataset.table
        return Workspace(
            stages=stages,
            n_entries=len(targets.rows),
            objective=objective,
            plan=self.plan,
            bins=bins,
            kinds=table.kinds,
            n_levels=self.n_levels,
            sorting=None if self.plan.has_codes else stages,
        )

    def subtree_scheduler(self, workspace: Workspace) -> SubtreeScheduler | None:
        """Return who takes over the workspace's smaller nodes. On one device, nobody does."""
        return None

    def sample_keys(self, rows: Array, columns: slice) -> Array:
        """Return the keys of `rows` in a span of columns, as [n_columns, len(rows)]."""
        table = self.dataset.table
        return self.backend.sample_keys(Table(table.values[:, columns], table.kinds[columns]), rows)

    def keys_up_to(self, targets: Targets, columns: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """For each column and limit, return `highest_up_to` among the rows of `targets`."""
        keys = limits.copy()
        for column in np.unique(columns).tolist():
            (column_keys,) = self.sample_keys(targets.rows, slice(column, column + 1))
            in_column = columns == column
            keys[in_column] = highest_up_to(column_keys, limits[in_column])
        return keys

    def _lower_thresholds(
        self,
        targets: Targets,
        columns: np.ndarray,
        highest_left: np.ndarray,
        lowest_right: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move C4.5's thresholds from the midpoint down to the next value that the column has."""
        kinds = self.dataset.table.kinds[columns]
        threshold, residual, _ = midpoints(highest_left, lowest_right, kinds)
        limits, _ = highest_keys(threshold, residual, kinds)
        keys = self.keys_up_to(targets, columns, limits)
        return keys, keys


def highest_up_to(keys: Array, limits: np.ndarray) -> np.ndarray:
    """Return the highest of `keys` that is not above each limit, or MIN_KEY if there is none."""
    xp = namespace(keys)
    keys = xp.sort(keys)
    places = xp.searchsorted(keys, xp.asarray(limits), side="right") - 1
    highest = to_host(keys[places])
    return np.where(highest <= limits, highest, MIN_KEY)


def _roots(samples: Sequence[TreeSample], objective: Objective) -> np.ndarray:
    """Return a NODE for each sample, where their entries are loaded end to end."""
    roots = join_records(
        [root_node(each.targets, objective, each.seed, each.entry_range) for each in samples]
    )
    numbers = np.arange(len(roots))
    roots["start"] = offsets(roots["size"])
    roots["number"] = numbers
    roots["parent"] = numbers
    roots["tree"] = numbers
    return roots


def _collapse_idle_subtrees(tree: Tree) -> Tree:
    """Make a leaf of each subtree that saves no training errors, as C4.5 does before pruning."""
    subtree_errors = tree.over_subtrees(np.where(tree.is_split, 0.0, tree.errors))
    return tree.collapsed(subtree_errors >= tree.errors - _LEAST_SAVING)
