"""Keeps the training targets of a regression forest, and which of them lie in each leaf."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.arrays import to_host
from gputree.backends.ranges import offsets
from gputree.backends.records import Targets
from gputree.estimators.fit import seeds
from gputree.estimators.fit.context import FitContext
from gputree.estimators.warm_up.choice import backend_to_predict
from gputree.export.fitted import Fitted
from gputree.export.saved.values import require
from gputree.grow.dataset import Dataset
from gputree.grow.forest import Bootstrap
from gputree.tree.packed import PackedTree
from gputree.tree.routing import Router


class KeptTargets(NamedTuple):
    """What `Fitted.kept_targets` holds under these names, as `docs/model-file.md` describes it."""

    values: np.ndarray  #: [n_kept, n_outputs] float64
    weights: np.ndarray  #: [n_kept] float64, or empty if all are equal
    tree_ids: np.ndarray  #: [n_trees] int64: the `tree_id` of each tree that has kept targets
    n_leaves: np.ndarray  #: [n_trees] int64
    leaf_bounds: np.ndarray  #: [n_leaves.sum() + 1] each leaf's range of `rows`, tree after tree
    rows: np.ndarray  #: places in `values`, each as often as the tree drew it

    @classmethod
    def none(cls, n_outputs: int) -> "KeptTargets":
        """Return those of a forest that has kept nothing."""
        empty = np.empty(0, np.int64)
        return cls(np.empty((0, n_outputs)), np.empty(0), empty, empty, np.zeros(1, int), empty)

    @property
    def row_weights(self) -> np.ndarray:
        return self.weights if len(self.weights) else np.ones(len(self.values))

    def first_leaves(self, trees: list[PackedTree]) -> list[int | None]:
        """Return where each tree's leaves start in `leaf_bounds`, or None if it has none there."""
        keys = zip(self.tree_ids.tolist(), self.n_leaves.tolist(), strict=True)
        first_leaves = dict(zip(keys, offsets(self.n_leaves).tolist(), strict=True))
        return [first_leaves.get((tree_id(tree), tree.n_splits + 1)) for tree in trees]

    def of_tree(self, tree: PackedTree, first_leaf: int) -> tuple[np.ndarray, np.ndarray]:
        """Return how many rows each of a tree's leaves has, and its part of `rows`."""
        bounds = self.leaf_bounds[first_leaf : first_leaf + tree.n_splits + 2].astype(np.int64)
        return np.diff(bounds), self.rows[bounds[0] : bounds[-1]]


def tree_id(tree: PackedTree) -> int:
    """Return a hash by which a member is known again, since users may drop or replace members."""
    leaf_values = tree.leaf_values()
    parts = [
        tree.is_split.astype("u1"),
        tree.at_splits("feature").astype("<i4"),
        tree.at_splits("threshold").astype("<f8"),
        np.broadcast_to(leaf_values, (tree.n_splits + 1, leaf_values.shape[1])).astype("<f8"),
    ]
    digest = hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()
    return int.from_bytes(digest[:8], "little", signed=True)


def keep_targets(
    context: FitContext,
    fitted: Fitted,
    dataset: Dataset,
    bootstrap: Bootstrap | None,
    previous: Mapping[str, Any] | None,
) -> dict[str, np.ndarray]:
    """Send down each tree the rows that it was grown from, as often as it drew them.

    After a warm start, a tree that has `previous` targets keeps those.
    """
    targets = dataset.targets
    if bootstrap is not None:  # The weights have had their effect in the draws.
        targets = targets._replace(weights=None)
    kept = KeptTargets.none(fitted.n_outputs) if previous is None else KeptTargets(**previous)
    kept, first_place = _with_targets(kept, targets)
    place_type = np.min_scalar_type(len(kept.values))
    # Within a leaf the rows then follow their targets, which spares the first prediction a sort.
    by_target = np.argsort(kept.values[first_place:, 0], kind="stable")
    table_rows = to_host(targets.rows)
    backend = backend_to_predict(context.backend, context.parameters.device)

    def group_by_leaf(tree: PackedTree, random_state: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Return how many rows each leaf has, and their places leaf after leaf."""
        sample = by_target
        if bootstrap is not None:
            drawn = to_host(bootstrap.places(seeds.tree_seed(random_state), targets.rows))
            sample = by_target.repeat(np.bincount(drawn, minlength=len(by_target))[by_target])
        stops = to_host(Router(backend, tree.unpacked(), dataset.table).stops)[table_rows[sample]]
        # NumPy sorts narrow integers by their digits, which is several times as quick.
        order = np.argsort(stops.astype(np.min_scalar_type(len(tree.is_split))), kind="stable")
        return _leaf_sizes(tree, stops), first_place + sample[order]

    trees = fitted.packed_trees
    leaf_sizes = []
    rows = []
    for tree, seed, first in zip(trees, fitted.seeds or (), kept.first_leaves(trees), strict=True):
        sizes, places = group_by_leaf(tree, seed) if first is None else kept.of_tree(tree, first)
        leaf_sizes.append(sizes)
        rows.append(places.astype(place_type))
        if context.report:
            context.report("Keeping targets", len(rows) / len(trees))

    leaf_bounds = np.cumsum(np.concatenate([[0], *leaf_sizes]))
    return kept._replace(
        tree_ids=np.array(list(map(tree_id, trees)), np.int64),
        n_leaves=np.array(list(map(len, leaf_sizes)), np.int64),
        leaf_bounds=leaf_bounds.astype(np.min_scalar_type(leaf_bounds[-1])),
        rows=np.concatenate(rows),
    )._asdict()


def _with_targets(kept: KeptTargets, targets: Targets) -> tuple[KeptTargets, int]:
    """Append `targets`, unless they are the last ones already. Also returns where they start."""
    n_rows = len(targets.rows)
    values = to_host(targets.values).reshape(n_rows, -1)
    weights = np.ones(n_rows) if targets.weights is None else to_host(targets.weights)
    same_values = np.array_equal(kept.values[-n_rows:], values)
    if not same_values or not np.array_equal(kept.row_weights[-n_rows:], weights):
        all_weights = np.concatenate([kept.row_weights, weights])
        kept = kept._replace(
            values=np.concatenate([kept.values, values]),
            weights=np.empty(0) if (all_weights == 1).all() else all_weights,
        )
    return kept, len(kept.values) - n_rows


def _leaf_sizes(tree: PackedTree, stops: np.ndarray) -> np.ndarray:
    """Count the rows that stop at each leaf. Only a warm start on other rows leaves one empty."""
    sizes = np.bincount(stops, minlength=len(tree.is_split))[~tree.is_split]
    if not sizes.all():
        raise ValueError(
            "keep_targets needs the rows that the earlier trees were grown from, but some of their "
            "leaves get none of these. Fit again with warm_start=False."
        )
    return sizes


def check_kept_targets(fitted: Fitted) -> None:
    """Refuse those of a model file unless they fit together, since they are used as indices."""
    if fitted.kept_targets is None:
        return
    fault = "its kept targets are damaged"
    require(fitted.kept_targets.keys() == set(KeptTargets._fields), fault)
    kept = KeptTargets(**fitted.kept_targets)
    require(all(isinstance(array, np.ndarray) for array in kept), fault)
    values, weights, *integers = kept
    require(values.dtype == weights.dtype == np.float64, fault)
    require(all(array.dtype.kind in "iu" and array.ndim == 1 for array in integers), fault)
    require(values.shape[1:] == (fitted.n_outputs,) and np.isfinite(values).all(), fault)
    require(weights.shape in ((0,), (len(values),)), fault)
    require(((weights > 0) & (weights <= 1)).all(), fault)

    bounds = kept.leaf_bounds
    require(len(kept.tree_ids) == len(kept.n_leaves) > 0 and kept.n_leaves.min() > 0, fault)
    require(len(bounds) == sum(kept.n_leaves.tolist()) + 1, fault)
    require(bounds[0] == 0 and bounds[-1] == len(kept.rows), fault)
    require((bounds[1:] > bounds[:-1]).all(), fault)
    require(kept.rows.min() >= 0 and kept.rows.max() < len(values), fault)
