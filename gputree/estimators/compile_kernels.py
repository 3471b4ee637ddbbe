"""The process that `warm_up` starts. It takes pickled recipes, and in the background its lock."""

import faulthandler
import os
import pickle
import sys
from pathlib import Path

import numpy as np

from gputree.backends import devices
from gputree.backends.protocol import Device
from gputree.estimators.ensemble.random_forest import RandomForestRegressor
from gputree.estimators.warm_up.background import TIME_LIMIT
from gputree.estimators.warm_up.recipes import MANY_ROWS, Recipe

#: The least share of the processor that a process can ask for.
_LOWEST_PRIORITY = 19


def compile_kernels(device: Device, recipes: list[Recipe]) -> None:
    """Compile for predictions and SHAP values, and then for the recipes, by running them."""
    X = np.random.default_rng(0).random((MANY_ROWS, 2))
    forest = RandomForestRegressor(1, max_depth=2, device="numpy").fit(X, X[:, 0])
    for model in (forest, forest.estimators_[0]):
        model.set_params(device=device.backend)
        model.predict(X)
        model.predict(X.astype(np.float32))
    forest.shap_values(X[:1])

    for recipe in recipes:
        with devices.activate(device, fitting=True) as backend:
            recipe.rehearse(backend, MANY_ROWS)


def main(pickled_recipes: str, lock: str | None = None) -> None:
    if lock:
        faulthandler.dump_traceback_later(TIME_LIMIT, exit=True)
        if sys.platform != "win32":
            os.nice(_LOWEST_PRIORITY)
    try:
        # Sharing a node between threads takes kernels that one thread has no use for.
        compile_kernels(Device("numba", n_threads=2), pickle.loads(bytes.fromhex(pickled_recipes)))
    finally:
        if lock:
            Path(lock).unlink(missing_ok=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
