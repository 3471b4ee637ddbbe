"""Chooses the device of a fit, and holds it, Dask's workers and the progress bar while it lasts."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from math import prod

from gputree.backends import devices
from gputree.backends.protocol import Backend
from gputree.distributed.source import DaskSource
from gputree.estimators import checks
from gputree.estimators.fit.inputs import AnySource, InputData
from gputree.estimators.fit.parameters import Parameters
from gputree.estimators.warm_up.choice import backend_to_fit
from gputree.grow.problem import Problem
from gputree.grow.progress import Report, reporting

#: A sparse table is sorted, and its trees are deep, so a stored value costs about this many others.
_VALUES_PER_STORED = 20


@dataclass
class FitContext:
    """What every step of one fit or pruning needs."""

    parameters: Parameters
    backend: Backend
    report: Report | None  #: moves the progress bar, if there is one
    n_values: int  #: of the table, times the single trees that the work equals

    def settle_backend(self, problem: Problem, n_rows: int) -> None:
        """Turn to NumPy, if the device is left to us and Numba has yet to compile for `problem`."""
        device = self.parameters.device
        self.backend = backend_to_fit(self.backend, device, self.n_values, problem, n_rows)


@contextmanager
def fit_context(
    parameters: Parameters, inputs: Sequence[InputData], tree_equivalents: float = 1
) -> Iterator[FitContext]:
    """Hold the device that suits the first of `inputs`, for the work of so many single trees.

    Work with it in a function of its own. Its arrays are then gone when the block ends, and the
    device can give their memory back.
    """
    device = parameters.device
    checks.check_device_and_jobs(device, parameters.n_jobs)

    with ExitStack() as stack:
        report = stack.enter_context(reporting(parameters.verbose))
        for data in inputs:
            if isinstance(data.source, DaskSource):
                limit = checks.check_memory_limit(parameters.memory_limit)
                stack.enter_context(data.source.opened(data.y, data.sample_weight, device, limit))

        source = inputs[0].source
        if isinstance(source, DaskSource) and device.startswith(("cuda", "auto")):
            device = "cpu"  # The workers count, and this process only scores.
        n_values = int(_count_values(source) * tree_equivalents)
        backend = stack.enter_context(activate_to_fit(device, parameters.n_jobs, source, n_values))
        yield FitContext(parameters, backend, report, n_values)


def _count_values(source: AnySource) -> int:
    """Return the values of a dense table that would be as much work."""
    if isinstance(source, DaskSource) or not source.sparse:
        return prod(source.shape)
    return min(prod(source.shape), _VALUES_PER_STORED * source.array.matrix.nnz)


def activate_to_fit(
    device: str, n_jobs: int | None, source: AnySource, n_values: int
) -> AbstractContextManager[Backend]:
    """Resolve the `device` parameter for so much work and the place of X, and hold that device."""
    checks.check_device_and_jobs(device, n_jobs)
    chosen = devices.choose(device, n_jobs, n_values, source.card, fitting=True)
    return devices.activate(chosen, fitting=True)
