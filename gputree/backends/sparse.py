"""A sparse table on the host."""

from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from gputree.backends.ranges import slices

#: So many values of a dense table stay in the cache while they are converted.
_CONVERTED_AT_ONCE = 1 << 18


class SparseArrays(NamedTuple):
    """The stored values, row after row."""

    row_starts: np.ndarray  #: [n_rows + 1] int64
    columns: np.ndarray  #: [n_stored] int32, rising within a row
    values: np.ndarray  #: [n_stored]


class SparseRows:
    """A CSR array with as much of an ndarray's interface as `Table.values` needs."""

    def __init__(self, matrix: csr_array) -> None:
        """The matrix must have sorted indices, none of them repeated."""
        self.matrix = matrix
        self.mean_row_size = matrix.nnz / max(matrix.shape[0], 1)
        #: What a row takes in `arrays`, on average.
        self.row_bytes = 8 + ceil(self.mean_row_size * (4 + matrix.dtype.itemsize))
        self.shape = matrix.shape
        self.dtype = matrix.dtype
        self.size = self.shape[0] * self.shape[1]

    @classmethod
    def of_dense(cls, values: np.ndarray) -> "SparseRows":
        """Store what is not zero. SciPy's own conversion takes several times as long."""
        n_rows, n_cols = values.shape
        row_sizes = []
        columns = []
        stored = []
        for rows in slices(n_rows, _CONVERTED_AT_ONCE // n_cols):
            part = values[rows]
            part_rows, part_columns = np.divmod(np.flatnonzero(part != 0), n_cols)
            row_sizes.append(np.bincount(part_rows, minlength=len(part)))
            columns.append(part_columns.astype(np.int32))
            stored.append(part[part_rows, part_columns])
        row_starts = np.append(0, np.cumsum(np.concatenate(row_sizes)))
        arrays = np.concatenate(stored), np.concatenate(columns), row_starts
        return cls(csr_array(arrays, values.shape))

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def longest_row(self) -> int:
        return int(np.diff(self.matrix.indptr).max(initial=0))

    @cached_property
    def arrays(self) -> SparseArrays:
        """The matrix in the types that kernels read."""
        matrix = self.matrix
        return SparseArrays(
            row_starts=np.ascontiguousarray(matrix.indptr, np.int64),
            columns=np.ascontiguousarray(matrix.indices, np.int32),
            values=np.ascontiguousarray(matrix.data),
        )

    @cached_property
    def _by_column(self) -> csc_array:
        return self.matrix.tocsc()

    def column(self, index: int) -> np.ndarray:
        """Return one column, dense."""
        return self._by_column[:, [index]].toarray()[:, 0]

    def __getitem__(self, index: Any) -> Any:
        """Return some rows or a range of columns as `SparseRows`, or what two arrays name."""
        if not isinstance(index, tuple) or isinstance(index[1], slice):
            return SparseRows(self.matrix[index])
        rows, columns = np.broadcast_arrays(*index)
        if not rows.size:
            return np.empty(rows.shape, self.dtype)
        return np.asarray(self.matrix[rows.ravel(), columns.ravel()]).reshape(rows.shape)
