"""Counts what one depth of a tree asks of the card: `python -m tests.cuda_on_cpu.costs`."""

from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from gputree import DecisionTreeClassifier

from . import device, install


class Search(NamedTuple):
    """A way to find splits."""

    parameters: dict[str, Any]
    small_node: int  #: the size up to which nodes skip histograms


SEARCHES = {
    "exact": Search({}, small_node=1),
    "binned": Search({"max_bins": 255}, small_node=1),
    "random cuts": Search({"splitter": "random", "random_state": 0}, small_node=1),
    "small nodes": Search({}, small_node=255),
}


class Costs(NamedTuple):
    """Each is [n_depths]."""

    launches: np.ndarray
    waits: np.ndarray
    copies_up: np.ndarray
    copies_down: np.ndarray
    bytes_down: np.ndarray


def _counters() -> np.ndarray:
    """Return the card's running totals, in the order of `Costs`."""
    return np.array(
        [
            device.counts["launches"],
            device.waits + device.counts["syncs"],
            device.counts["to_device"],
            device.counts["to_host"],
            device.traffic["to_host"],
        ]
    )


def depth_costs(search: str, n_rows: int, copies: int = 1, max_depth: int = 6) -> Costs:
    """Fit `copies` of a table of 3 columns, and count each round that splits nodes."""
    from gputree.backends.cuda.backend import CudaBackend  # These import the stand-in.
    from gputree.backends.cuda.subtrees.rounds import Rounds

    parameters, small_node = SEARCHES[search]
    one_round = Rounds._round
    tuning = CudaBackend.tuning
    by_round = []

    def counting_round(rounds: Rounds) -> None:
        before = _counters()
        one_round(rounds)
        by_round.append(_counters() - before)

    def tuning_of_search(backend: CudaBackend) -> Any:
        return tuning(backend)._replace(small_node=small_node)

    X = np.tile(np.random.default_rng(0).random((n_rows, 3), np.float32), (copies, 1))
    y = (X.sum(axis=1) * 8).astype(int) // 2
    with (
        mock.patch.object(Rounds, "_round", counting_round),
        mock.patch.object(CudaBackend, "tuning", tuning_of_search),
    ):
        DecisionTreeClassifier(max_depth=max_depth, device="cuda", **parameters).fit(X, y)
    return Costs(*np.transpose(by_round[1:]))  # The first round only describes the root.


def main() -> None:
    install()
    print("| search | launches | waits | copies up | copies down |\n|---|---|---|---|---|")
    for name in SEARCHES:
        costs = depth_costs(name, n_rows=255 if name == "small nodes" else 4000)
        counts = costs.launches, costs.waits, costs.copies_up, costs.copies_down
        print(f"| {name} | {' | '.join(str(by_depth.max()) for by_depth in counts)} |")


if __name__ == "__main__":
    main()
