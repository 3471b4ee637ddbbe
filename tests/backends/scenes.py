"""A small table with open nodes, ready for any stage on any back end, without the grower."""

import importlib
import pkgutil
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest

from gputree.backends import devices, keys
from gputree.backends.criterion import Criterion, Objective
from gputree.backends.numba.criterion import find_criterion
from gputree.backends.numpy import criteria
from gputree.backends.numpy.criteria.classes import ClassCriterion
from gputree.backends.protocol import Backend, Device, ShardStages, StageMemory
from gputree.backends.ranges import offsets
from gputree.backends.records import NO_COLUMN, NO_SLOT, Bins, NodeBatch, Table, Targets
from gputree.grow.node_summary import describe_nodes
from gputree.grow.quantisation import root_node

#: The columns. The category has a bin for each level, and the wide one has more levels than bins.
SMOOTH, GAPPY, TIED, CATEGORY, WIDE_CATEGORY = range(5)
N_LEVELS = {CATEGORY: 7, WIDE_CATEGORY: 60}
N_BINS = 24
LARGE_NODES = 900, 40, 560
SMALL_NODES = 2, 3, 17, 48, 96, 5
MEMORY = StageMemory(scratch=1 << 20, max_gathered=500)


def all_criteria():
    """Return every criterion that a file of the NumPy back end defines."""
    found = {}
    for module in pkgutil.iter_modules(criteria.__path__, f"{criteria.__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, Criterion):
                found[value.name] = value
    return list(found.values())


def has_branches(criterion):
    """Say whether the criterion declares the `loss` that multiway splits need, as it need not."""
    return find_criterion(criterion.name).loss is not None


def _objectives():
    """Yield each criterion with each layout of sums. Two are quick, as each takes a compile."""
    quick = ("gini", 2, False), ("squared_error", 0, True)
    for criterion in all_criteria():
        for n_classes in (2, 4) if isinstance(criterion, ClassCriterion) else (0,):
            for weighted in (False, True):
                case = criterion.name, n_classes, weighted
                yield pytest.param(
                    Objective(criterion, n_classes, weighted, min_rows=1 + weighted),
                    id=f"{criterion.name}-{n_classes}-{'weighted' if weighted else 'plain'}",
                    marks=() if case in quick else pytest.mark.slow,
                )


OBJECTIVES = list(_objectives())


def mixed_table(random, n_rows):
    """Return a table of the five columns, as a frame of mixed types is held, and a noisy signal."""
    smooth = random.normal(size=n_rows)
    gappy = np.where(random.random(n_rows) < 0.2, np.nan, random.normal(size=n_rows))
    tied = random.integers(-3, 4, n_rows)
    levels = [random.integers(0, count, n_rows) for count in N_LEVELS.values()]
    signal = smooth + np.nan_to_num(gappy, nan=1.0) + 0.3 * tied + levels[0] % 3
    for column in levels:
        column[random.random(n_rows) < 0.1] = keys.MISSING_KEY
    values = np.column_stack([smooth.view(np.int64), gappy.view(np.int64), tied, *levels])
    kinds = np.array([keys.F64, keys.F64, keys.I64, keys.N64, keys.N64])
    return Table(values, kinds), signal + random.normal(size=n_rows)


def mixed_bins(exact=True):
    """Return bins for `mixed_table`. Each value of the tied column has one to itself."""
    edges = np.empty((5, N_BINS + 1), np.int64)
    edges[:, 0] = keys.MIN_KEY
    edges[:, -1] = keys.MAX_KEY
    edges[[SMOOTH, GAPPY], 1:-1] = keys.to_keys(np.linspace(-2, 2, N_BINS - 1))
    edges[TIED, 1:-1] = np.arange(N_BINS - 1) - 10
    edges[[CATEGORY, WIDE_CATEGORY], 1:-1] = np.arange(N_BINS - 1)
    divisible = np.zeros(edges.shape, bool)
    if exact:
        divisible[:, 1] = True
        divisible[:, 2:] = np.diff(edges[:, 1:]).view(np.uint64) > 1
    return Bins(edges, divisible, np.full(5, not exact), exact)


def random_targets(random, signal, objective):
    """Return entries for all rows, in random order."""
    n_rows = len(signal)
    rows = random.permutation(n_rows).astype(np.int32)
    values = np.maximum(signal + 1, 0)  # Any criterion takes these, and some are 0.
    if objective.n_classes:
        values = (signal.argsort().argsort() * objective.n_classes // n_rows).astype(np.int32)
    weights = 1 - random.random(n_rows) if objective.weighted else None
    return Targets(rows, values[rows], weights)


def open_nodes(stages, objective, targets, sizes):
    """Return nodes of these sizes, end to end, with their totals. Each has the root's scales."""
    nodes = root_node(targets, objective, seed=1).repeat(len(sizes))
    nodes["size"] = sizes
    nodes["start"] = offsets(nodes["size"])
    nodes["path"] += np.arange(len(sizes), dtype=np.uint64)
    totals = describe_nodes(stages, objective, nodes).totals
    nodes["min_weight"] = np.maximum(nodes["weight"] // 50, 1)
    return nodes, totals


class Scene(NamedTuple):
    backend: Backend
    stages: ShardStages
    objective: Objective
    table: Table
    nodes: np.ndarray
    totals: np.ndarray

    def batch(self, *columns):
        """Return the nodes with these columns allowed, but for the last node's first."""
        listed = np.tile(sorted(columns), (len(self.nodes), 1))
        listed[-1] = [*sorted(columns[1:]), NO_COLUMN]
        return NodeBatch(self.nodes, self.totals, listed)

    def count_histograms(self):
        """Give each node a histogram, in slots that are not in the nodes' order."""
        self.stages.reserve_histograms(len(self.nodes))
        self.nodes["slot"] = np.arange(len(self.nodes))[::-1]
        self.stages.histogram(self.nodes, np.full(len(self.nodes), NO_SLOT), None)

    def entries(self, start, size):
        """Return a range of the buffer as sorted tuples, since a node's order is free."""
        fields = self.stages.read_entries(int(start), int(start + size))
        return sorted(zip(*(field.tolist() for field in fields if field is not None), strict=True))


@contextmanager
def scene_on(device, objective, sizes=LARGE_NODES, bins=None):
    """Give the same scene on any back end."""
    random = np.random.default_rng(len(sizes))
    table, signal = mixed_table(random, sum(sizes))
    targets = random_targets(random, signal, objective)
    with devices.activate(Device(device, n_threads=2), fitting=True) as backend:
        encoded = backend.encode(table, mixed_bins() if bins is None else bins, MEMORY.scratch)
        stages = encoded.load(targets, objective, MEMORY, keep_codes=True)
        yield Scene(
            backend, stages, objective, table, *open_nodes(stages, objective, targets, sizes)
        )
