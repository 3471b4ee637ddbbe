"""A sparse table, which the NumPy back end reads as it does a dense one."""

from functools import cached_property
from typing import Any

import numpy as np


class SparseRows:
    def __init__(self, matrix: Any) -> None:
        """Take a CSR array with sorted indices, none of them repeated."""
        self.matrix, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype
        self.size = self.shape[0] * self.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def _by_column(self) -> Any:
        return self.matrix.tocsc()

    def column(self, index: int) -> np.ndarray:
        return self._by_column[:, [index]].toarray()[:, 0]

    def __getitem__(self, index: tuple[Any, Any]) -> Any:
        """Return a range of columns, or the cells that two arrays name."""
        if isinstance(index[1], slice):
            return SparseRows(self.matrix[index])
        rows, columns = np.broadcast_arrays(*index)
        if not rows.size:
            return np.empty(rows.shape, self.dtype)
        return np.asarray(self.matrix[rows.ravel(), columns.ravel()]).reshape(rows.shape)
