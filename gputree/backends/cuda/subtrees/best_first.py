"""`max_leaves` on the card, so that the host need not hear each round's gains."""

from gputree.backends.cuda.launch import Grid, launch, threads_for
from gputree.backends.cuda.subtrees.records import ROUND
from gputree.backends.cuda.subtrees.search import Searched, thread_for_each_node
from gputree.backends.cuda.transfer import zeroed_records
from gputree.backends.records import Array

#: One block has a thread for each leaf.
MAX_LEAVES = 1024


def _replay(grown: Array, n_grown: int, max_leaves: int, progress: dict[str, Array]) -> None:
    grid = Grid((1,), threads_for(max_leaves - 1, MAX_LEAVES))
    arguments = {"grown": grown, "n_grown": n_grown, "max_leaves": max_leaves}
    launch("best_first", "admit_splits", grid, **arguments, **progress)


def admit_splits(
    roots: Array,
    batches: list[Searched],
    grown: Array,
    n_grown: int,
    max_leaves: int,
    progress: dict[str, Array],
) -> None:
    """Weigh the batches' cuts against all earlier splits, and mark those that are to be made."""
    for batch in batches:
        n_nodes = batch.extent.n_nodes
        launch(
            "best_first",
            "offer_splits",
            thread_for_each_node(n_nodes),
            roots=roots,
            nodes=batch.nodes,
            cuts=batch.cuts,
            n_nodes=n_nodes,
            grown=grown,
            **progress,
        )
    _replay(grown, n_grown, max_leaves, progress)


def drop_splits(grown: Array, n_grown: int, max_leaves: int) -> None:
    """Leave only the admitted splits in a finished tree."""
    # The last children have been made since the last replay.
    _replay(grown, n_grown, max_leaves, {"round": zeroed_records(1, ROUND), "n_searched": 0})
    launch("best_first", "drop_splits", thread_for_each_node(n_grown), grown=grown, n_grown=n_grown)
