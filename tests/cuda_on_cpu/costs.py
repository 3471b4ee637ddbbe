"""Counts what one depth of a tree asks of the card: `python -m tests.cuda_on_cpu.costs`."""

from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from gputree import DecisionTreeClassifier
from gputree.backends import devices

from . import device, install

#: A search's parameters, and the size up to which its nodes skip histograms.
SEARCHES: dict[str, tuple[dict[str, Any], int]] = {
    "exact": ({}, 1),
    "binned": ({"max_bins": 255}, 1),
    "random cuts": ({"splitter": "random", "random_state": 0}, 1),
    "small nodes": ({}, 255),
}


class Costs(NamedTuple):
    """Each is [n_depths], for the depths below the root."""

    nodes: np.ndarray  #: that are split
    launches: np.ndarray
    waits: np.ndarray
    copies_up: np.ndarray
    copies_down: np.ndarray
    bytes_up: np.ndarray
    bytes_down: np.ndarray


def depth_costs(search: str, n_rows: int, copies: int = 1, max_depth: int = 6) -> Costs:
    """Fit `copies` of a table of 3 columns. A depth runs from one `partition` to the next."""
    kernels, (parameters, small_node), marks = devices.load("cuda"), SEARCHES[search], []
    partition, tuning = kernels.partition, kernels.tuning

    def marking(entries: Any, nodes: np.ndarray, *args: Any) -> np.ndarray:
        counts, ways = device.counts, ("to_device", "to_host")
        moved = (counter[way] for counter in (counts, device.traffic) for way in ways)
        marks.append((len(nodes), counts["launches"], device.waits + counts["syncs"], *moved))
        return partition(entries, nodes, *args)

    X = np.tile(np.random.default_rng(0).random((n_rows, 3), np.float32), (copies, 1))
    y = (X.sum(axis=1) * 8).astype(int) // 2
    with mock.patch.multiple(
        kernels, partition=marking, tuning=lambda o: tuning(o)._replace(small_node=small_node)
    ):
        DecisionTreeClassifier(max_depth=max_depth, device="cuda", **parameters).fit(X, y)
    table = np.array(marks)
    return Costs(table[1:, 0], *np.diff(table[:, 1:], axis=0).T)


if __name__ == "__main__":
    install()
    print("| search | launches | waits | copies up | copies down |\n|---|---|---|---|---|")
    for name in SEARCHES:
        found = depth_costs(name, 255 if name == "small nodes" else 4000)
        print(f"| {name} | {' | '.join(str(counts.max()) for counts in found[1:5])} |")
