"""Draws, sums and quantiles of a table in shards."""

import math

import numpy as np
import pytest

from gputree.backends.numpy.backend import NumpyBackend
from gputree.backends.records import Table, Targets
from gputree.boosting import statistics
from gputree.boosting.parts import Group
from gputree.boosting.sampling import Draw
from gputree.boosting.scored_table import ScoredTable
from gputree.boosting.statistics import Measured, quantiles, weighted_sums
from gputree.shards.executor import StreamingExecutor
from gputree.shards.shard import Shard
from gputree.shards.worker import Worker

N_SETS = 6


def table_of(values, weights, bounds):
    kinds = np.zeros(1, np.int64)
    shards = [Shard(Table(np.zeros((size, 1), np.float32), kinds)) for size in np.diff(bounds)]
    executor = StreamingExecutor(Worker(NumpyBackend(), 0), shards, np.array(bounds))
    targets = Targets(np.arange(len(values), dtype=np.int32), values, weights)
    return ScoredTable.in_shards(executor, kinds, targets, n_scores=1)


def by_row_number(worker, part, rows):
    """The last set has no rows."""
    weights = None if part.scored.weights is None else part.scored.weights[rows]
    sets = (part.first_rank + rows).astype(np.int64) % (N_SETS - 1)
    return Measured(sets, part.scored.targets[rows], weights)


def awkward_values(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=900) * 10.0 ** random.integers(-20 * (seed % 2), 1, 900)
    return np.round(values) if seed % 3 == 0 else values


@pytest.mark.parametrize("most_sorted", [10, 10_000])
@pytest.mark.parametrize("seed", range(4))
def test_quantiles_are_numpys(seed, most_sorted, monkeypatch):
    monkeypatch.setattr(statistics, "_MAX_SORTED_ROWS", most_sorted)
    values = awkward_values(seed)
    counts = np.random.default_rng(seed).integers(1, 5, len(values))
    by_set = [slice(first, None, N_SETS - 1) for first in range(N_SETS - 1)]
    for share in (0.001, 0.25, 0.5, 0.9):
        table = table_of(values, None, [0, 333, 334, 900])
        expected = [np.quantile(values[rows], share) for rows in by_set]
        found = quantiles(table, Group.TRAINING, by_row_number, N_SETS, share, interpolate=True)
        np.testing.assert_allclose(found, [*expected, 0], rtol=1e-12)

        table = table_of(values, counts / 4, [0, 333, 334, 900])
        repeated = [values[rows].repeat(counts[rows]) for rows in by_set]
        expected = [np.quantile(each, share, method="inverted_cdf") for each in repeated]
        found = quantiles(table, Group.TRAINING, by_row_number, N_SETS, share, interpolate=False)
        assert found.tolist() == [*expected, 0]


def test_each_sets_sum_has_its_own_precision():
    values = awkward_values(2) * 1e-30 ** (np.arange(900) % (N_SETS - 1))
    table = table_of(values, None, [0, 100, 900])
    expected = [math.fsum(values[first :: N_SETS - 1]) for first in range(N_SETS - 1)]
    found = weighted_sums(table, Group.TRAINING, by_row_number, N_SETS)
    np.testing.assert_allclose(found, [*expected, 0], rtol=1e-13)


@pytest.mark.parametrize("n_rows", [1, 2, 12, 97])
def test_a_draw_has_its_exact_size_and_gives_every_row_the_same_chance(n_rows):
    n_drawn = -(-n_rows // 3)
    masks = np.array([Draw.of(n_rows, n_drawn, seed).mask(0, n_rows, np) for seed in range(600)])
    assert (masks.sum(axis=1) == n_drawn).all()
    np.testing.assert_allclose(masks.mean(axis=0), n_drawn / n_rows, atol=0.08)


def test_a_draw_does_not_tie_the_halves_of_a_table_together():
    for seed in range(10):
        first, second = Draw.of(10_000, 5000, seed).mask(0, 10_000, np).reshape(2, -1)
        assert 0.2 < (first == second).mean() < 0.8


def test_held_out_rows_have_each_class_in_proportion_but_never_its_last_row():
    classes = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [800, 199, 1]))
    held_out = []
    for bounds in ([0, 1000], [0, 10, 450, 1000]):
        table = table_of(classes.astype(np.int32), None, bounds)
        table.hold_out(500, n_classes=3, seed=0)
        held_out.append(table.read_rows(Group.HELD_OUT).tolist())
        assert sorted([*held_out[-1], *table.read_rows(Group.TRAINING)]) == list(range(1000))
    assert held_out[0] == held_out[1]
    assert np.bincount(classes[held_out[0]], minlength=3).tolist() == [400, 100, 0]
