"""A table's values on a cluster, whose rows can be sent down a tree where they lie."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gputree.backends.records import Routes, Starts
from gputree.shards.executor import ShardedValues, by_shard
from gputree.shards.shard import Shard
from gputree.shards.worker import Worker

if TYPE_CHECKING:
    from gputree.distributed.cluster import ClusterExecutor


@dataclass(frozen=True)
class _PredictTask:
    routes: Routes
    starts: Starts | None  #: with rows of the shard

    def __call__(self, worker: Worker, shard: Shard) -> np.ndarray:
        return worker.backend.predict(shard.table, self.routes, self.starts)


class ClusterValues(ShardedValues):
    """The values of a cluster's shards."""

    executor: "ClusterExecutor"

    def predict(self, routes: Routes, starts: Starts | None) -> np.ndarray:
        executor = self.executor
        if starts is None:
            handles = executor.map_shards(_PredictTask(routes, None))
            return np.concatenate(executor.results(handles))

        handles = []
        places = []
        for number, shard_places in enumerate(by_shard(executor.bounds, starts.rows)):
            rows = starts.rows[shard_places] - executor.bounds[number]
            if not len(rows):
                continue
            task = _PredictTask(routes, Starts(rows, starts.nodes[shard_places]))
            worker = executor.shard_workers[number]
            handles.append(executor.start(worker, task, executor.shards[number]))
            places.append(shard_places)

        stops = np.empty_like(starts.nodes)
        for shard_places, shard_stops in zip(places, executor.results(handles), strict=True):
            stops[shard_places] = shard_stops
        return stops
