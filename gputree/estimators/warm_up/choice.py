"""Replaces Numba by NumPy for work that would otherwise wait for the compiler."""

from collections.abc import Callable
from functools import partial

from gputree.backends.compile_guard import runs_without_compiling
from gputree.backends.numpy.backend import NumpyBackend
from gputree.backends.protocol import Backend
from gputree.backends.records import Array, FlatForest, Routes, ShapForest, Starts, Table
from gputree.estimators.warm_up.background import compile_in_background
from gputree.estimators.warm_up.recipes import FEW_ROWS, Recipe
from gputree.grow.problem import Problem

#: NumPy takes longer to fit this many values than Numba takes to compile.
_VALUES_WORTH_COMPILING = 200_000_000
#: So it does to find SHAP values for this many rows times nodes.
_SHAP_VISITS_WORTH_COMPILING = 20_000_000

#: The recipes whose kernels this process has loaded.
_loaded: set[Recipe] = set()


def backend_to_fit(
    backend: Backend, device: str, n_values: int, problem: Problem, n_rows: int
) -> Backend:
    """Return `backend`, which was chosen for the `device` parameter, or NumPy's in its place."""
    is_automatic = device == "auto" and backend.device.backend == "numba"
    if not is_automatic or n_values >= _VALUES_WORTH_COMPILING:
        return backend
    recipe = Recipe.of(problem, problem.plan(backend.tuning(), None, 1, n_rows).has_codes)
    if recipe in _loaded or runs_without_compiling(partial(recipe.rehearse, backend, FEW_ROWS)):
        _loaded.add(recipe)
        return backend
    compile_in_background([recipe])
    return NumpyBackend()


def backend_to_predict(backend: Backend, device: str) -> Backend:
    """As `backend_to_fit`."""
    is_automatic = device == "auto" and backend.device.backend == "numba"
    return _NumbaIfCompiled(backend) if is_automatic else backend


class _NumbaIfCompiled(NumpyBackend):
    """Tries each prediction on Numba first. It changes nothing, so it can be begun again."""

    def __init__(self, numba: Backend) -> None:
        self._numba = numba

    def predict(self, table: Table, routes: Routes, starts: Starts | None) -> Array:
        return _first_that_runs(self._numba.predict, super().predict, table, routes, starts)

    def vote(self, table: Table, forest: FlatForest, leaves: bool) -> Array:
        return _first_that_runs(self._numba.vote, super().vote, table, forest, leaves)

    def shap(self, table: Table, forest: ShapForest) -> Array:
        if len(table.values) * len(forest.nodes) >= _SHAP_VISITS_WORTH_COMPILING:
            return self._numba.shap(table, forest)
        return _first_that_runs(self._numba.shap, super().shap, table, forest)


def _first_that_runs(
    on_numba: Callable[..., Array], on_numpy: Callable[..., Array], *arguments: object
) -> Array:
    results = []
    if runs_without_compiling(lambda: results.append(on_numba(*arguments))):
        return results[0]
    compile_in_background([])
    return on_numpy(*arguments)
