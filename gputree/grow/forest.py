"""Draws a forest's rows, and grows its trees in groups from one encoded table."""

from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event
from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import namespace, to_host
from gputree.backends.hashing import mix
from gputree.backends.protocol import Device
from gputree.backends.ranges import slices
from gputree.backends.records import Array, Targets
from gputree.grow.dataset import TreeSample
from gputree.grow.progress import Report
from gputree.grow.trainer import Trainer
from gputree.tree.packed import PackedTree, as_packed, as_tree
from gputree.tree.tree import Tree

#: Weights become integers whose sum has at most this many bits, so that an int64 holds it.
_SUM_BITS = 62
#: The bits of a hash that become a float64 from 0 to below 1.
_FRACTION_BITS = 52


class Bootstrap(NamedTuple):
    """Draws entries with replacement, with chances in proportion to their weights.

    The draws are hashes of a seed, so they are the same on every device and can be repeated.
    """

    n_rows: int
    n_draws: int
    cumulative_weights: Array | None  #: [n_rows] int64, if entries have weights

    @classmethod
    def of(cls, targets: Targets, n_draws: int) -> "Bootstrap":
        n_rows = len(targets.rows)
        if targets.weights is None:
            return cls(n_rows, n_draws, None)
        xp = namespace(targets.weights)
        scale = 2.0 ** (_SUM_BITS - n_rows.bit_length())
        quantised_weights = xp.rint(targets.weights * scale).astype(np.int64)
        return cls(n_rows, n_draws, xp.cumsum(quantised_weights))

    def places(self, seed: int, like: Array) -> Array:
        """Return the places [n_draws] of the drawn entries, on the device that has `like`."""
        xp = namespace(like)
        (first_counter,) = mix(~np.array([seed], np.uint64))
        hashes = mix(xp.arange(self.n_draws, dtype=np.uint64) + first_counter)
        top_bits = hashes >> np.uint64(64 - _FRACTION_BITS)
        fractions = top_bits.astype(np.float64) * 2.0**-_FRACTION_BITS
        if self.cumulative_weights is None:
            return (fractions * float(self.n_rows)).astype(np.int64)
        total_weight = float(int(self.cumulative_weights[-1]))
        drawn_weights = (fractions * total_weight).astype(np.int64)
        return xp.searchsorted(self.cumulative_weights[:-1], drawn_weights, side="right")

    def sample(self, targets: Targets, seed: int) -> TreeSample:
        """Draw one tree's sample. Each drawn row is one entry, weighted by its number of draws."""
        xp = namespace(targets.rows)
        places = self.places(seed, targets.rows)
        if xp is np:
            counts = np.bincount(places)
        else:  # CuPy's `bincount` writes out of bounds with millions of bins.
            counts = xp.zeros(self.n_rows, np.int32)
            xp.add.at(counts, places, 1)
        drawn = xp.flatnonzero(counts > 0)
        unit = 2.0 ** int(counts.max()).bit_length()  # A power of two keeps the weights exact.
        drawn_targets = Targets(
            rows=targets.rows.take(drawn, axis=0),
            values=targets.values.take(drawn, axis=0),
            weights=counts.take(drawn, axis=0) / unit,
        )
        return TreeSample(drawn_targets, unit, seed)


def balance_classes(sample: TreeSample) -> TreeSample:
    """Give all classes of a bootstrap sample the same weight, in each output."""
    targets = sample.targets
    counts = np.rint(to_host(targets.weights) * sample.unit)
    weights = counts.copy()
    for classes in np.atleast_2d(to_host(targets.values).T):
        class_counts = np.bincount(classes, counts)
        mean_count = class_counts.sum() / np.count_nonzero(class_counts)
        weights *= mean_count / class_counts[classes]
    unit = float(weights.max())
    xp = namespace(targets.rows)
    return TreeSample(targets._replace(weights=xp.asarray(weights / unit)), unit, sample.seed)


def count_workers(device: Device, n_trees: int) -> int:
    """Return how many threads should each grow groups of their own, and so never wait.

    With too few trees for that, one worker grows them, and its stages use all threads.
    """
    return device.n_threads if n_trees >= device.n_threads else 1


def grow_forest(
    trainer: Trainer,
    seeds: list[int],
    sample_of: Callable[[int], TreeSample],
    prune: Callable[[Tree], Tree] | None,
    report: Report | None,
) -> list[PackedTree]:
    """Grow a tree from `sample_of` each seed, and `prune` it if that is given.

    Trees grow in groups, as large as the memory plan allows, so that batches are large even near
    the roots. Each group is pruned and packed at once, so few full trees are held at a time.
    """
    n_workers = trainer.n_workers
    n_rows = len(trainer.dataset.targets.rows)
    trees_per_worker = -(-len(seeds) // n_workers)
    group_size = min(trainer.plan.group_entries // n_rows, trees_per_worker)
    groups = [seeds[span] for span in slices(len(seeds), group_size)]
    trees_done = np.zeros(len(groups))
    cancelled = Event()

    def grow_group(index: int) -> list[PackedTree]:
        def progress(share: float) -> None:
            if cancelled.is_set():
                raise CancelledError
            trees_done[index] = share * len(groups[index])
            if report:
                report(f"Growing {len(seeds):,} trees", trees_done.sum() / len(seeds))

        worker = trainer if n_workers == 1 else trainer.for_worker()
        worker.progress = progress
        trees = worker.grow_group([sample_of(seed) for seed in groups[index]], keep_codes=True)
        if prune:
            trees = [prune(as_tree(tree)) for tree in trees]
        return [as_packed(tree) for tree in trees]

    if n_workers == 1:
        return [tree for index in range(len(groups)) for tree in grow_group(index)]

    trainer.encode()
    with ThreadPoolExecutor(n_workers, "gputree") as workers:
        try:
            grown_groups = workers.map(grow_group, range(len(groups)))
            return [tree for trees in grown_groups for tree in trees]
        finally:
            cancelled.set()  # After an error or an interrupt, the others stop at their next batch.
