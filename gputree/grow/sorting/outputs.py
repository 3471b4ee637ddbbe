"""One output of a batch of nodes: its value and impurity, and the scores of cuts."""

from functools import cached_property

import numpy as np

from gputree.backends import numpy as kernels
from gputree.backends.arrays import exact_sums
from gputree.backends.keys import to_keys
from gputree.backends.numpy.entries import Entries, addends
from gputree.backends.numpy.gather import sort_order
from gputree.backends.numpy.score import TWO_OVER_LN2, fields, log2, steps
from gputree.backends.records import FULL_SCORE, PIECE
from gputree.grow.sorting.lineups import Lineup
from gputree.grow.statistics import describe

#: Below this relative deviation from a mean, a series is more precise than the logarithm.
_SERIES_BELOW = 2.0**-6


class Output:
    """By Gini, entropy or squared error, with the arithmetic of the kernels."""

    def __init__(self, entries: Entries, nodes: np.ndarray) -> None:
        """The nodes' entries must lie end to end, from 0."""
        self.entries, self.nodes, self.objective = entries, nodes, entries.objective
        self.totals, value, self.impurity, self.pure, _ = describe(
            kernels, entries, self.objective, nodes
        )
        #: `impurity` is multiplied by the square of this.
        self.value, self.scale = value[:, 0], nodes["scale"]

    @cached_property
    def node_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.nodes)), self.nodes["size"])

    @cached_property
    def _addends(self) -> tuple[np.ndarray, np.ndarray]:
        runs, n = np.zeros(len(self.nodes), PIECE), len(self.entries.rows)
        runs["node"], runs["size"] = np.arange(len(runs)), self.nodes["size"]
        parts = addends(self.entries, np.arange(n), self.nodes, runs)
        if self.objective.counted:
            return (ones := np.ones(n, np.int64)), ones
        return np.asarray(parts[0][1]), np.asarray(parts[-2][1])

    @property
    def weights(self) -> np.ndarray:
        return self._addends[1]

    def amounts(self, term: int) -> np.ndarray:
        """Return what each entry adds to a class's weight, or to the sum of the targets."""
        return (
            self._addends[0] * (self.entries.targets == term)
            if self.objective.n_classes
            else self._addends[0]
        )

    def left(self, lineup: Lineup, at: np.ndarray, term: int) -> np.ndarray:
        return lineup.sums_up_to(at, self.amounts(term), self.totals[:, term])

    def left_weight(self, lineup: Lineup, at: np.ndarray) -> np.ndarray:
        return lineup.sums_up_to(at, self.weights, self.nodes["weight"])

    def steps(
        self, lineup: Lineup, at: np.ndarray, owners: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """Return the unrounded scores of the cuts after the items `at`."""
        used = self.totals[
            lineup.owners.min() : lineup.owners.max() + 1, : self.objective.n_classes
        ]
        present = np.flatnonzero(used.any(axis=0)).tolist() if self.objective.n_classes else [0]
        terms = ((self.left(lineup, at, k)[None], self.totals[owners, k][None]) for k in present)
        return steps(self.objective, fields(self.nodes, owners), weight, terms)

    def _real(self, on_grid: np.ndarray, owners: np.ndarray) -> np.ndarray:
        return self.nodes["centre"][owners] + on_grid / self.nodes["scale"][owners]

    def sides(
        self, lineup: Lineup, at: np.ndarray, owners: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """Return [2, n_cuts]: the values left and right. Of two classes, the second's share."""
        term = min(self.objective.n_classes, 2) // 2
        left = self.left(lineup, at, term)
        means = [
            left / weight,
            (self.totals[owners, term] - left) / (self.nodes["weight"][owners] - weight),
        ]
        return self._real(np.array(means), owners)


def _deviance(excess: np.ndarray) -> np.ndarray:
    """Return `(1 + r) log(1 + r) - r`, which is half the Poisson deviance of `1 + r` from 1."""
    ratio, small = np.maximum(1 + excess, 0.0), np.clip(excess, -1.0, 1.0)
    series = np.zeros_like(excess)
    for power in range(9, 1, -1):
        series = 1 / (power * (power - 1)) - small * series
    by_log = ratio * log2(np.where(ratio > 0, ratio, 1.0)) * (2 / TWO_OVER_LN2) - excess
    return np.where(np.abs(excess) < _SERIES_BELOW, series * small * small, by_log)


class Poisson(Output):
    def __init__(self, entries: Entries, nodes: np.ndarray) -> None:
        super().__init__(entries, nodes)
        targets, weight = entries.targets, nodes["weight"]
        #: The mean in the grid's units, and counted from its centre.
        self.mean, self.offset = self.value[:, 0] * nodes["scale"], self.totals[:, 0] / weight
        self.mean[self.mean <= 0] = 1.0
        on_grid = (targets - nodes["centre"][self.node_of]) * nodes["scale"][self.node_of]
        deviance = _deviance((on_grid - self.offset[self.node_of]) / self.mean[self.node_of])
        self.loss = (
            exact_sums(self.node_of, self.weights * deviance, len(nodes), nodes["size"])
            * ~self.pure
        )
        self.impurity, self.scale = self.loss / weight * self.value[:, 0], np.ones(len(nodes))

    def steps(
        self, lineup: Lineup, at: np.ndarray, owners: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """A side must have a positive mean, unless its node has none."""
        left, gain = self.left(lineup, at, 0), np.zeros(len(at))
        for amount, own in (
            (left, weight),
            (self.totals[owners, 0] - left, self.nodes["weight"][owners] - weight),
        ):
            gain += own * _deviance((amount / own - self.offset[owners]) / self.mean[owners])
        positive = (self.entries.targets > 0).astype(np.int64)
        in_node = np.add.reduceat(positive, self.nodes["start"])
        on_left = lineup.sums_up_to(at, positive, in_node)
        allowed = ((on_left > 0) & (on_left < in_node[owners])) | (in_node[owners] == 0)
        return np.where(
            allowed, gain * FULL_SCORE / np.where(self.loss > 0, self.loss, np.inf)[owners], np.nan
        )


class AbsoluteError(Output):
    """The loss of some entries is the sum of the upper half of their weight, less the lower's."""

    def __init__(self, entries: Entries, nodes: np.ndarray) -> None:
        super().__init__(entries, nodes)
        order, starts, weight = (
            sort_order(self.node_of, to_keys(entries.targets)),
            nodes["start"],
            nodes["weight"],
        )
        targets, new = entries.targets[order], np.ones(len(order), bool)
        new[1:], new[starts] = targets[1:] != targets[:-1], True
        distinct = np.cumsum(new) - 1
        #: The distinct targets on their grids, each node's first, and each entry's rank.
        self.distinct = ((targets - nodes["centre"][self.node_of]) * nodes["scale"][self.node_of])[
            new
        ]
        self.firsts, self.ranks = distinct[starts], np.empty(len(order), np.int64)
        self.ranks[order] = distinct - self.firsts[self.node_of]
        whole = Lineup(np.arange(len(nodes)), starts, nodes["size"], order, order)
        twice = 2 * self.left_weight(whole, np.arange(len(order))) - weight[self.node_of]
        slack = (weight >> 48)[
            self.node_of
        ]  # Weights that were equal may differ by their rounding.
        low, high = (
            starts + np.add.reduceat(below, starts, dtype=np.int64)
            for below in (twice < -slack, twice <= slack)
        )
        self.value = (targets[low] / 2 + targets[high] / 2)[:, None]
        self.loss = (
            self._losses(
                whole, starts, starts + nodes["size"], whole.owners, weight, self.totals[:, 0]
            )[0]
            * ~self.pure
        )
        self.impurity, self.scale = self.loss / weight / nodes["scale"], np.ones(len(nodes))

    def _losses(
        self,
        lineup: Lineup,
        starts: np.ndarray,
        stops: np.ndarray,
        owners: np.ndarray,
        weight: np.ndarray,
        total: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the losses and medians of ranges of items, all at once, by a wavelet matrix."""
        members, wanted, rank = lineup.members, weight, np.zeros(len(starts), np.int64)
        for bit in reversed(range(int(self.ranks[members].max()).bit_length())):
            low = self.ranks.take(members) >> bit & 1 == 0
            sums = np.zeros((3, len(members) + 1), np.int64)
            for own, amounts in zip(
                sums,
                (low, self.weights.take(members) * low, self.amounts(0).take(members) * low),
                strict=True,
            ):
                np.cumsum(amounts, out=own[1:])
            before, after = sums.take(starts, axis=1), sums.take(stops, axis=1)
            below = 2 * (after[1:] - before[1:])
            above = below[0] < wanted
            wanted, total, rank = (
                wanted - below[0] * above,
                total - below[1] * above,
                2 * rank + above,
            )
            starts = np.where(above, sums[0, -1] + starts - before[0], before[0])
            stops = np.where(above, sums[0, -1] + stops - after[0], after[0])
            members = np.concatenate([members[low], members[~low]])
        median = self.distinct[self.firsts[owners] + rank]
        return np.maximum(total - wanted * median, 0.0), median

    def _both(
        self, lineup: Lineup, at: np.ndarray, owners: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        runs, left = lineup.run_of[at], self.left(lineup, at, 0)
        halves = (
            (lineup.starts[runs], at + 1),
            (at + 1, (lineup.starts + lineup.sizes)[runs]),
            (owners, owners),
            (weight, self.nodes["weight"][owners] - weight),
            (left, self.totals[owners, 0] - left),
        )
        return np.reshape(self._losses(lineup, *map(np.concatenate, halves)), (2, 2, -1))

    def steps(
        self, lineup: Lineup, at: np.ndarray, owners: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        (left, right), loss = self._both(lineup, at, owners, weight)[0], self.loss[owners]
        return (loss - (left + right)) * FULL_SCORE / np.where(loss > 0, loss, np.inf)

    def sides(
        self, lineup: Lineup, at: np.ndarray, owners: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        return self._real(self._both(lineup, at, owners, weight)[1], owners)
