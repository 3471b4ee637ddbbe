"""Reads the rows of a fit or a pruning, with their answers, onto the device that will use them."""

from typing import Any, NamedTuple

import numpy as np

from gputree.backends.arrays import to_host
from gputree.backends.protocol import Device
from gputree.backends.records import Table, Targets
from gputree.grow.draws import mix
from gputree.grow.trainer import Sample
from gputree.table.targets import match_classes, read_classes, read_numbers
from gputree.table.weights import weigh

#: `fit` holds out one row in this many, for a method that needs validation rows and gets none.
HELD_OUT_EVERY = 4


class Answers(NamedTuple):
    """What a fit learns from y."""

    classes: np.ndarray | None  #: None for regression
    class_factors: np.ndarray | None

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def read(self, y: Any, weights: Any, n_rows: int, suffix: str) -> tuple[Targets, float]:
        """Read later rows. A class that training lacked gets the place after the last."""
        name, factors = f"y{suffix}", self.class_factors
        if self.classes is None:
            values = read_numbers(y, name, n_rows)
        else:
            values = match_classes(y, name, n_rows, self.classes)
        class_weight = None if factors is None else np.append(factors, 1.0)
        return weigh(values, weights, f"sample_weight{suffix}", class_weight)[:2]


def learn_answers(
    y: Any, weights: Any, n_rows: int, classify: bool, class_weight: Any
) -> tuple[Answers, Targets, float]:
    classes, values = (
        read_classes(y, "y", n_rows) if classify else (None, read_numbers(y, "y", n_rows))
    )
    targets, unit, factors = weigh(values, weights, "sample_weight", class_weight, classes)
    return Answers(classes, factors), targets, unit


def placed(device: Device, table: Table, targets: Targets, unit: float) -> Sample:
    """A CPU back end gets copies of whatever is on a card."""
    if device.backend != "cuda":
        table = Table(to_host(table.values), table.kinds)
        targets = Targets._make(part if part is None else to_host(part) for part in targets)
    return Sample(table, targets, unit)


def hold_out(sample: Sample, n_classes: int, seed: int) -> tuple[Sample, Sample]:
    """Return training and validation rows. Each class is parted in the same proportion."""
    n = len(sample.targets.rows)
    if n < 2:
        raise ValueError("With 1 sample, no row can be held out for pruning. Pass X_val and y_val.")
    order = np.argsort(mix(np.arange(n, dtype=np.uint64) ^ mix(np.array([seed], np.uint64))))
    if n_classes:
        order = order[np.argsort(to_host(sample.targets.values)[order], kind="stable")]
    held = np.zeros(n, bool)
    held[order[1::HELD_OUT_EVERY]] = True
    return sample.part(np.flatnonzero(~held)), sample.part(np.flatnonzero(held))
