"""Chooses the device of a fit, and holds it, Dask's workers and the progress bar while it lasts."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from math import prod

import numpy as np

from gputree.backends import devices
from gputree.backends.protocol import Backend
from gputree.distributed.source import DaskSource
from gputree.estimators import checks
from gputree.estimators.fit.inputs import AnySource, InputData
from gputree.estimators.fit.parameters import Parameters
from gputree.estimators.warm_up.choice import backend_to_fit
from gputree.grow.problem import Problem
from gputree.grow.progress import Report, reporting


@dataclass
class FitContext:
    """What every step of one fit or pruning needs."""

    parameters: Parameters
    backend: Backend
    report: Report | None  #: moves the progress bar, if there is one
    n_values: int  #: of the table, times the single trees that the work equals

    def settle_backend(self, problem: Problem) -> None:
        """Turn to NumPy, if the device is left to us and Numba has yet to compile for `problem`."""
        self.backend = backend_to_fit(self.backend, self.parameters.device, self.n_values, problem)


@contextmanager
def fit_context(
    parameters: Parameters, inputs: Sequence[InputData], tree_equivalents: float = 1
) -> Iterator[FitContext]:
    """Hold the device that suits the first of `inputs`, for the work of so many single trees.

    Work with it in a function of its own. Its arrays are then gone when the block ends, and the
    device can give their memory back.
    """
    device = parameters.device
    feature = _numpy_only_feature(parameters, inputs)
    if feature:
        # From here, the user's call lies beyond contextlib, the fit function and the estimator.
        warn_if_cuda(device, feature, stacklevel=5)
        device = "numpy"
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
        n_values = int(prod(source.shape) * tree_equivalents)
        backend = stack.enter_context(activate_to_fit(device, parameters.n_jobs, source, n_values))
        yield FitContext(parameters, backend, report, n_values)


def activate_to_fit(
    device: str, n_jobs: int | None, source: AnySource, n_values: int
) -> AbstractContextManager[Backend]:
    """Resolve the `device` parameter for so much work and the place of X, and hold that device."""
    checks.check_device_and_jobs(device, n_jobs)
    chosen = devices.choose(device, n_jobs, n_values, source.card, fitting=True)
    return devices.activate(chosen, fitting=True)


def warn_if_cuda(device: str, feature: str, stacklevel: int) -> None:
    """If CUDA was asked for, warn that only NumPy has `feature`. `stacklevel` is the caller's."""
    backend_name, _ = devices.parse(device)
    if backend_name == "cuda":
        message = f"{feature} has no CUDA kernels, so NumPy does the work."
        warnings.warn(message, stacklevel=stacklevel + 1)


def _numpy_only_feature(parameters: Parameters, inputs: Sequence[InputData]) -> str | None:
    """Return the first thing about this fit that only NumPy can do, in the words of a warning."""
    algorithm = parameters.algorithm
    constraints = parameters.monotonic_cst
    if any(data.source.sparse for data in inputs):
        return "Sparse input"
    if algorithm.needs_sorting:
        return f"criterion={parameters.criterion!r}"
    if constraints is not None and (isinstance(constraints, Mapping) or np.any(constraints)):
        return "monotonic_cst"
    if not algorithm.multiway and inputs[0].n_outputs > 1:
        return "A y of several outputs"
    return None
