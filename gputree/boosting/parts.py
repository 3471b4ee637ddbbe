"""The scores of one shard's rows, or of a whole table's, and the tasks that work on them.

A task that is the same for all shards ends its arguments with the `Worker`, the `Shard` and its
`Part`. One that is made for a single shard does not get the `Shard`. A task that changes the part
returns the next. It writes to the old one's arrays only if it is told to work `in_place`, since
Dask may run a task again.
"""

from enum import Enum
from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import card_of, namespace, to_host
from gputree.backends.boosting_protocol import BoostingStages
from gputree.backends.records import Array, Routes, Targets
from gputree.backends.records.boosting import EntryRange, Gradients, Loss, LossSum, ScoredRows
from gputree.boosting.sampling import Draw
from gputree.shards.shard import Shard
from gputree.shards.worker import Worker


class Group(Enum):
    """Some of a table's rows. Those of zero weight are in none."""

    TRAINING = "training"  #: all that are not held out
    HELD_OUT = "held out"
    IN_BAG = "in bag"  #: the training rows that this round's trees grow from
    OUT_OF_BAG = "out of bag"
    WATCHED = "watched"  #: a sample of the training rows, which stands for them in a curve


class Part(NamedTuple):
    """Rows with their scores. Arrays lie on a card only if the whole table does."""

    scored: ScoredRows
    rows: dict[Group, Array]  #: int32, in rising order
    nodes: Array  #: [n_rows] int64: each row's leaf in the latest tree
    first_rank: int  #: the training rows of all earlier shards

    def stages(self, worker: Worker) -> BoostingStages:
        backend = worker.backend.host if card_of(self.nodes) is None else worker.backend
        return backend.boosting


def new_part(stages: BoostingStages, entries: Targets, n_rows: int, n_scores: int) -> Part:
    """Return the part of a shard in which all of `entries` are training rows. Scores are 0."""
    rows, values, weights = (None if each is None else stages.place(each) for each in entries)
    xp = namespace(rows)

    def of_all_rows(of_entries: Array) -> Array:
        if len(of_entries) == n_rows:
            return xp.ascontiguousarray(of_entries.astype(np.float64, copy=False))
        spread = xp.zeros(n_rows)
        spread[rows] = of_entries
        return spread

    scored = ScoredRows(
        targets=of_all_rows(values),
        weights=None if weights is None else of_all_rows(weights),
        scores=xp.zeros((n_scores, n_rows)),
        normalisers=xp.zeros(n_rows if n_scores > 1 else 0),
    )
    assert rows is not None
    return Part(scored, _groups(rows, rows[:0]), xp.zeros(n_rows, np.int64), 0)


def _groups(training: Array, held_out: Array) -> dict[Group, Array]:
    return {
        Group.TRAINING: training,
        Group.HELD_OUT: held_out,
        Group.IN_BAG: training,
        Group.OUT_OF_BAG: training[:0],
    }


def _classes_of_training_rows(part: Part, n_classes: int) -> np.ndarray:
    """A regression, with `n_classes` 1, has all its rows in one."""
    rows = part.rows[Group.TRAINING]
    if n_classes == 1:
        return np.zeros(len(rows), np.uint8)
    return to_host(part.scored.targets[rows]).astype(np.min_scalar_type(n_classes))


def count_classes(n_classes: int, worker: Worker, shard: Shard, part: Part) -> np.ndarray:
    return np.bincount(_classes_of_training_rows(part, n_classes), minlength=n_classes)


def hold_out(draws: list[Draw], first_ranks: np.ndarray, worker: Worker, part: Part) -> Part:
    """Make each class's draw. `first_ranks` count each class's rows in earlier shards."""
    classes = _classes_of_training_rows(part, len(draws))
    counts = np.bincount(classes, minlength=len(draws))
    masks = [
        draw.mask(first_rank, count, np)
        for draw, first_rank, count in zip(
            draws, first_ranks.tolist(), counts.tolist(), strict=True
        )
    ]
    is_drawn = np.empty(len(classes), bool)
    is_drawn[np.argsort(classes, kind="stable")] = np.concatenate(masks)
    rows = part.rows[Group.TRAINING]
    is_drawn = part.stages(worker).place(is_drawn)
    return part._replace(rows=_groups(rows[~is_drawn], rows[is_drawn]))


def count_training_rows(worker: Worker, shard: Shard, part: Part) -> int:
    return len(part.rows[Group.TRAINING])


def with_first_rank(first_rank: int, worker: Worker, part: Part) -> Part:
    return part._replace(first_rank=first_rank)


def draw_bag(draw: Draw, worker: Worker, shard: Shard, part: Part) -> Part:
    rows = part.rows[Group.TRAINING]
    is_drawn = draw.mask(part.first_rank, len(rows), namespace(rows))
    bag = {Group.IN_BAG: rows[is_drawn], Group.OUT_OF_BAG: rows[~is_drawn]}
    return part._replace(rows=part.rows | bag)


def draw_watched(draw: Draw, worker: Worker, shard: Shard, part: Part) -> Part:
    rows = part.rows[Group.TRAINING]
    is_drawn = draw.mask(part.first_rank, len(rows), namespace(rows))
    return part._replace(rows=part.rows | {Group.WATCHED: rows[is_drawn]})


def start_at(scores: np.ndarray, worker: Worker, part: Part) -> Part:
    """`scores` is [n_scores, n_rows], or [n_scores, 1] if all rows start alike."""
    xp = namespace(part.nodes)
    new_scores = xp.empty(part.scored.scores.shape)
    new_scores[...] = part.stages(worker).place(scores)
    return part._replace(scored=part.scored._replace(scores=new_scores))


def locate(routes: Routes, worker: Worker, shard: Shard, part: Part) -> Part:
    """Send all rows down a tree."""
    nodes = worker.backend.predict(shard.table, routes, None)
    return part._replace(nodes=part.stages(worker).place(nodes))


def add_values(
    score: int, values: np.ndarray, in_place: bool, worker: Worker, shard: Shard, part: Part
) -> Part:
    """Add the value of each row's leaf to one of its scores."""
    scores = part.scored.scores if in_place else part.scored.scores.copy()
    part.stages(worker).add_values(scores[score], part.nodes, values)
    return part._replace(scored=part.scored._replace(scores=scores))


def normalise(in_place: bool, worker: Worker, shard: Shard, part: Part) -> Part:
    scored = part.scored
    if not in_place:
        scored = scored._replace(normalisers=scored.normalisers.copy())
    part.stages(worker).normalise(scored)
    return part._replace(scored=scored)


def sum_losses(
    loss: Loss, group: Group, scale: float, worker: Worker, shard: Shard, part: Part
) -> LossSum:
    return part.stages(worker).sum_losses(part.scored, loss, part.rows[group], scale)


class BagEntries(NamedTuple):
    """The rows in the bag, as a tree's entries."""

    entries: Targets
    entry_range: EntryRange


def bag_entries(
    wanted: Gradients, weighted: bool, worker: Worker, shard: Shard, part: Part
) -> BagEntries:
    rows = part.rows[Group.IN_BAG]
    xp = namespace(rows)
    entries = Targets(rows, xp.empty(len(rows)), xp.empty(len(rows)) if weighted else None)
    return BagEntries(entries, part.stages(worker).fill_gradients(part.scored, wanted, entries))


def read_rows(group: Group, worker: Worker, shard: Shard, part: Part) -> np.ndarray:
    return to_host(part.rows[group])


class HostRows(NamedTuple):
    """Some rows, on the host."""

    targets: np.ndarray
    weights: np.ndarray
    scores: np.ndarray  #: [n_rows, n_scores]


def read(rows: np.ndarray, worker: Worker, part: Part) -> HostRows:
    targets, weights, scores, _ = part.scored
    rows = part.stages(worker).place(rows)
    weights = np.ones(len(rows)) if weights is None else to_host(weights[rows])
    return HostRows(to_host(targets[rows]), weights, to_host(scores.T[rows]))
