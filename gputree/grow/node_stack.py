"""Open nodes that wait for their batch."""

import numpy as np

from gputree.backends.ranges import join_records


class NodeStack:
    """NODE records with their totals [n_nodes, n_stats].

    Last in is first out, so where a depth takes several batches growth goes depth first, which
    keeps few histograms waiting.
    """

    def __init__(self) -> None:
        self._groups: list[tuple[np.ndarray, np.ndarray]] = []

    def __bool__(self) -> bool:
        return bool(self._groups)

    def push(self, nodes: np.ndarray, totals: np.ndarray) -> None:
        if len(nodes):
            self._groups.append((nodes, totals))

    def push_where(self, mask: np.ndarray, nodes: np.ndarray, totals: np.ndarray) -> None:
        """Push copies of the nodes that `mask` marks."""
        self.push(nodes.compress(mask), totals[mask])

    def pop(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Remove up to `count` nodes, at least one, and return them in the order pushed."""
        node_parts = []
        total_parts = []
        while count > 0 and self._groups:
            nodes, totals = self._groups.pop()
            self.push(nodes[:-count], totals[:-count])
            node_parts.append(nodes[-count:])
            total_parts.append(totals[-count:])
            count -= len(nodes)
        return join_records(node_parts[::-1]), join_records(total_parts[::-1])

    def pop_group(self) -> tuple[np.ndarray, np.ndarray]:
        """Remove and return what was pushed last."""
        return self._groups.pop()

    def extents(self) -> list[tuple[int, int]]:
        """Return ranges of the buffer that cover the entries of all waiting nodes."""
        return [extent(nodes) for nodes, _ in self._groups]


def extent(nodes: np.ndarray) -> tuple[int, int]:
    """Return the start and stop of the least range of the buffer that covers the nodes' entries."""
    stops = nodes["start"] + nodes["size"]
    return int(nodes["start"].min()), int(stops.max())
