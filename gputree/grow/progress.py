"""The progress bar of `verbose`, and the estimate of growth that it shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from gputree.grow.quantisation import entry_weight

#: Called with the name of a step of the fit, and the share of it that is done.
Report = Callable[[str, float], None]

#: A full bar would stop its clock, so the bar waits here until the whole fit is done.
_ALMOST_DONE = 0.999


@contextmanager
def reporting(verbose: object) -> Iterator[Report | None]:
    """If `verbose`, show a progress bar on stderr, and give the function that moves it."""
    if not verbose:
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    if console.is_jupyter:  # Rich's own way needs ipywidgets, but a cell can redraw a line too.
        console = Console(stderr=True, force_jupyter=False, force_terminal=True)
    description, bar, percentage = Progress.get_default_columns()[:3]
    with Progress(
        description,
        bar,
        percentage,
        TimeElapsedColumn(),
        console=console,
        redirect_stdout=False,
    ) as display:
        task = display.add_task("Reading the table", total=1.0)

        def report(step: str, share: float) -> None:
            display.update(task, description=step, completed=min(share, _ALMOST_DONE))

        yield report
        display.update(task, description="Fitted", completed=1.0)


class GrowthProgress:
    """Estimates the share of growth that is done, from the work below the nodes that are open."""

    def __init__(self, report: Callable[[float], None], roots: np.ndarray, max_depth: int) -> None:
        self._report = report
        self._roots = roots
        self._max_depth = max_depth
        self._remaining = 0.0

    def open(self, nodes: np.ndarray) -> None:
        """Count new open nodes."""
        self._remaining += self._work_below(nodes)

    def close(self, nodes: np.ndarray) -> None:
        """Count nodes as no longer open, and report."""
        self._remaining -= self._work_below(nodes)
        self._report(1 - self._remaining)

    def closing(self, nodes: np.ndarray) -> Callable[[float], None]:
        """Return a function that reports as if a share of the work below the nodes were done."""
        work = self._work_below(nodes)
        return lambda share: self._report(1 - self._remaining + share * work)

    def _work_below(self, nodes: np.ndarray) -> float:
        """Return the nodes' share of all work, if their subtrees turn out balanced."""
        depths_below = np.minimum(np.log2(nodes["size"] + 1.0), self._max_depth - nodes["depth"])
        root_weights = entry_weight(self._roots)[nodes["tree"]]
        share = entry_weight(nodes) / root_weights / len(self._roots)
        return float((share * depths_below / (depths_below + nodes["depth"])).sum())
