"""The training data: raw values, targets, and the bins that values are coded by."""

from typing import Any, NamedTuple

import numpy as np

#: A NumPy or a CuPy array.
Array = Any

#: Raw values are compared as int64 keys, see `keys`.
MIN_KEY = -(2**63)
MAX_KEY = 2**63 - 1

#: Missing values have the lowest code, so a cumulative histogram starts with their sums.
MISSING_CODE = 0
#: Codes take one byte.
MAX_BINS = 255


class Table(NamedTuple):
    """Raw values, on the host or a card."""

    values: Array  #: [n_rows, n_cols], with any strides, or `SparseRows`
    kinds: np.ndarray  #: [n_cols] int64: how to read each column's bits, see `keys`


class Targets(NamedTuple):
    """Entries: the rows that take part in a fit, each with its target and weight."""

    rows: Array  #: [n] int32
    values: Array  #: [n] or [n, n_outputs]: int32 classes, or float64
    weights: Array | None  #: [n] float64, within (0, 1]


class Bins(NamedTuple):
    """Each column's bins. Code `b` holds the keys above `edges[b - 1]`, up to `edges[b]`."""

    edges: np.ndarray  #: [n_cols, n_codes] int64; equal neighbours make an empty bin
    divisible: np.ndarray  #: [n_cols, n_codes] bool: whether a cut may lie inside the bin
    coarse: np.ndarray  #: [n_cols] bool: whether `max_bins` merged any of the column's values
    exact: bool  #: whether cuts inside bins are searched too, as they are without `max_bins`

    @classmethod
    def none(cls) -> "Bins":
        """Return bins for no column, for algorithms that use neither codes nor histograms."""
        return cls(
            edges=np.empty((0, 2), np.int64),
            divisible=np.empty((0, 2), bool),
            coarse=np.empty(0, bool),
            exact=True,
        )
