"""Predictions as lazy Dask arrays."""

import copy
from functools import partial
from typing import Any

import numpy as np


def _answer(model: Any, method: str, like: np.ndarray, part: Any) -> Any:
    if not len(part):
        return like
    found = getattr(model, method)(part)
    return found.astype(like.dtype, copy=False)


def lazily(model: Any, method: str, X: Any, like: np.ndarray) -> Any:
    """Return `method` of each partition, in one array. `like` is its result for no rows."""
    import dask.array

    model = copy.copy(model)  # A later fit must not change the answers.
    model.n_jobs = model.n_jobs or 1  # Dask already runs a task on each core.
    task = partial(_answer, model, method, like)
    if not hasattr(X, "chunks"):
        return X.map_partitions(task, meta=like, enforce_metadata=False)
    axes, sizes = "ik"[: like.ndim], dict(zip("k", like.shape[1:], strict=False))
    return dask.array.blockwise(task, axes, X, "ij", new_axes=sizes, concatenate=True, meta=like)
