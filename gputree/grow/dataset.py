"""A table with its targets, and the sample of it that one tree grows from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import namespace, take, to_host
from gputree.backends.criterion import Objective
from gputree.backends.records import Table, Targets
from gputree.backends.records.boosting import EntryRange


class Dataset(NamedTuple):
    """A table, and the targets and weights of those of its rows that take part."""

    table: Table
    targets: Targets
    unit: float  #: the sample weight that a weight of 1 in `targets` stands for

    def part(self, places: np.ndarray) -> "Dataset":
        """Return the same table with only the entries at `places` of `targets`."""
        rows, values, weights = self.targets
        targets = Targets(
            rows=take(rows, places),
            values=take(values, places),
            weights=None if weights is None else take(weights, places),
        )
        return self._replace(targets=targets)


class TreeSample(NamedTuple):
    """What one tree of a group grows from, such as a bootstrap sample of a forest."""

    targets: Targets
    unit: float  #: as in `Dataset`
    seed: int  #: of the tree's random choices
    #: Where that is known, the range of the entries. Their weights may then exceed 1.
    entry_range: EntryRange | None = None
    noise_factor: float | None = None  #: see `level_charge`; by default that of the weights


def join_targets(parts: Sequence[Targets]) -> Targets:
    """Lay entries end to end. Either all parts have weights, or none has."""
    if len(parts) == 1:
        return parts[0]
    xp = namespace(parts[0].rows)
    rows = xp.concatenate([part.rows for part in parts])
    values = xp.concatenate([part.values for part in parts])
    if parts[0].weights is None:
        return Targets(rows, values, None)
    return Targets(rows, values, xp.concatenate([part.weights for part in parts]))


def targets_on_host(targets: Targets) -> Targets:
    return Targets._make(None if array is None else to_host(array) for array in targets)


def with_weights(targets: Targets, objective: Objective) -> Targets:
    """Give entries the weight 1, if they have none and the objective sums weights."""
    if objective.weighted and targets.weights is None:
        xp = namespace(targets.rows)
        return targets._replace(weights=xp.ones(len(targets.rows)))
    return targets
