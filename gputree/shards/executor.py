"""What runs the shards' tasks: this process, one shard after another, or a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Generic, Protocol, TypeVar

import numpy as np

from gputree.backends.protocol import RemoteValues
from gputree.shards.shard import Shard
from gputree.shards.worker import Worker

Input = TypeVar("Input")
Result = TypeVar("Result")
Result_co = TypeVar("Result_co", covariant=True)

#: A task for every shard. Its last argument is that shard's result of an earlier task.
ShardTask = Callable[[Worker, Shard, Input], Result]


class Handle(Protocol[Result_co]):
    """A task's result, which may lie in another process. Dask's `Future` is one."""

    def result(self) -> Result_co: ...


class Executor(Protocol):
    """Holds a table's shards, and runs tasks on workers that are numbered from 0.

    A task must be a pure function of its inputs: it may be run again, or on another worker.
    """

    bounds: np.ndarray  #: [n_shards + 1]: each shard's first row, and then the number of rows
    shards: list[Handle[Shard]]
    shard_workers: list[int]  #: the worker that has each shard
    n_workers: int
    spills_to_disk: bool  #: whether results that do not fit in memory go to disk

    def start(
        self, worker: int, task: Callable[..., Result], *inputs: Handle[object]
    ) -> Handle[Result]:
        """Start one task. It is called with the `Worker`, and then the results of `inputs`."""

    def map_shards(
        self, task: ShardTask[Input, Result], inputs: Sequence[Handle[Input]], /
    ) -> list[Handle[Result]]:
        """Start a task on each shard. `inputs` has one handle for each."""

    def reduce_shards(
        self,
        task: ShardTask[Input, Result],
        add: Callable[[Result, Result], Result],
        inputs: Sequence[Handle[Input]],
    ) -> Result:
        """As `map_shards`, but `add` the results up, in any order, and return the total."""

    def results(self, handles: Sequence[Handle[Result]]) -> list[Result]:
        """Wait for results, and bring them to this process."""

    def clear_caches(self) -> None:
        """Free the encoded shards that devices have kept between tasks."""


class ShardedValues(RemoteValues):
    """Stands for the values of all of an executor's shards."""

    def __init__(self, executor: Executor) -> None:
        self.executor = executor

    def __len__(self) -> int:
        return int(self.executor.bounds[-1])


def by_shard(bounds: np.ndarray, rows: np.ndarray) -> Sequence[slice | np.ndarray]:
    """Return which of `rows` each shard has: slices if they are sorted, else index arrays."""
    is_sorted = not (rows[1:] < rows[:-1]).any()
    if is_sorted:
        edges = rows.searchsorted(bounds.astype(rows.dtype))
        return [slice(start, stop) for start, stop in pairwise(edges)]
    order = np.argsort(rows, kind="stable")
    return np.split(order, rows[order].searchsorted(bounds[1:-1]))


@dataclass(frozen=True)
class LocalHandle(Generic[Result]):
    """A result that is in this process."""

    value: Result

    def result(self) -> Result:
        return self.value


class StreamingExecutor:
    """Implements `Executor` with one worker, which runs each task as soon as it is started."""

    n_workers = 1
    spills_to_disk = False

    def __init__(self, worker: Worker, shards: list[Shard], bounds: np.ndarray) -> None:
        self._worker = worker
        self.bounds = bounds
        self.shards: list[Handle[Shard]] = [LocalHandle(shard) for shard in shards]
        self.shard_workers = [0] * len(shards)

    def start(
        self, worker: int, task: Callable[..., Result], *inputs: Handle[object]
    ) -> Handle[Result]:
        return LocalHandle(task(self._worker, *self.results(inputs)))

    def map_shards(
        self, task: ShardTask[Input, Result], inputs: Sequence[Handle[Input]], /
    ) -> list[Handle[Result]]:
        return [LocalHandle(result) for result in self._run_in_turn(task, inputs)]

    def reduce_shards(
        self,
        task: ShardTask[Input, Result],
        add: Callable[[Result, Result], Result],
        inputs: Sequence[Handle[Input]],
    ) -> Result:
        return reduce(add, self._run_in_turn(task, inputs))

    def results(self, handles: Sequence[Handle[Result]]) -> list[Result]:
        return [handle.result() for handle in handles]

    def clear_caches(self) -> None:
        """A streamed table does not fit on the device, so nothing has been kept there."""

    def _run_in_turn(
        self, task: ShardTask[Input, Result], inputs: Sequence[Handle[Input]]
    ) -> Iterator[Result]:
        for shard, shard_input in zip(self.shards, inputs, strict=True):
            yield task(self._worker, shard.result(), shard_input.result())
