"""How much a cluster's hands can take."""

from typing import TYPE_CHECKING

import numpy as np

from gputree.grow.trainer import Problem
from gputree.shards.streaming import USES, line_bytes, too_little
from gputree.shards.subtrees import Room

if TYPE_CHECKING:
    from gputree.distributed.cluster import Abilities, Cluster

#: A subtree may take this share of a worker's memory. Dask starts to spill shards at 0.6.
_SHARE_OF_WORKER = 0.25
#: Without a limit, the client scores in this much: a whole level, so that rounds are few.
_MOST_SCORING = 768 << 20


def room_of(
    team: "Cluster", workers: list["Abilities"], problem: Problem, row_bytes: int, limit: int | None
) -> tuple[Room, int]:
    """Return the smallest hand's room, and the memory to score in. `limit` is each process's."""
    rooms, shares, least = [], [], problem.least_memory
    n_rows, longest = int(team.bounds[-1]), int(np.diff(team.bounds).max())
    for worker, known in zip(workers, team.workers.values(), strict=True):
        n_threads, tuning = known["nthreads"], worker.tuning
        row, entry, answer = problem.footprint(tuning, row_bytes)
        needed = n_threads * (USES * least + 2 * (row + entry) * longest)
        if limit is not None and limit < max(needed, line_bytes(problem) * n_rows):
            error = too_little(limit, max(needed, line_bytes(problem) * n_rows), given=True)
            error.add_note("On Dask the limit is each worker's. Smaller partitions need less.")
            raise error
        on_host = int(_SHARE_OF_WORKER * (known["memory_limit"] or worker.free)) // n_threads
        on_device = (limit or worker.free) // 2 // n_threads
        copies = 2 * (row_bytes + answer)
        if tuning.on_host:
            rooms.append(min(on_host, on_device) // (row + entry + copies))
        else:
            rooms.append(min(on_host // copies, on_device // (row + entry)))
        shares.append(max(min(on_host, on_device // 2), least))
    if problem.sorts and n_rows > 2 * min(rooms):
        raise MemoryError(
            f"These settings need all {n_rows:,} rows on one worker, but one has room for only "
            f"{2 * min(rooms):,}. Give the workers more memory, or use the default criterion, one "
            "output and no monotonic_cst."
        )
    working = min(*shares, *(worker.tuning.memory for worker in workers))
    return Room(min(rooms), working, row_bytes), min(*shares, _MOST_SCORING)
