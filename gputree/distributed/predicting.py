"""Predictions as lazy Dask arrays."""

import copy
from typing import Any

import numpy as np

from gputree.distributed.partitioned import parts_of


def _answer(model: Any, method: str, like: np.ndarray, part: Any) -> Any:
    if not len(part):
        return like
    found = getattr(model, method)(part)
    return found.astype(like.dtype, copy=False)


def lazily(model: Any, method: str, X: Any, like: np.ndarray) -> Any:
    """Return `method` of each partition, in one array. `like` is its result for no rows."""
    import dask
    import dask.array

    model = copy.copy(model)  # A later fit must not change the answers.
    model.n_jobs = model.n_jobs or 1  # Dask already runs a task on each core.
    parts, shared = parts_of(X), dask.delayed(model, traverse=False)
    lengths = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(parts)
    blocks = [
        dask.array.from_delayed(
            dask.delayed(_answer)(shared, method, like, part), (length, *like.shape[1:]), meta=like
        )
        for part, length in zip(parts, lengths, strict=True)
    ]
    return dask.array.concatenate(blocks, allow_unknown_chunksizes=True)
