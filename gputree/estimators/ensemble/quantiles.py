"""Quantiles from a forest's kept targets, as in Meinshausen's quantile regression forests (2006).

Each tree spreads a weight of 1 over the training rows in a new row's leaf. That is one row of a
sparse matrix of leaves by distinct targets, so a product adds up all trees' at once.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gputree.backends.ranges import offsets, spans
from gputree.estimators import checks
from gputree.estimators.fit.kept_targets import KeptTargets
from gputree.tree.packed import PackedTree

#: All trees together spread this many units. They are summed as integers, so that a row's
#: quantiles do not depend on the rows beside it.
_UNITS = 2.0**48
#: A target whose share falls short of a quantile by less, through rounding, still reaches it.
_TOLERANCE = 1e-9
#: The targets of rows' leaves that are added up at once.
_BATCH_TARGETS = 1 << 21
#: A row counts as at least this many, which keeps a batch's units within an int64.
_LEAST_ROW_TARGETS = 1 << 7


def check_quantiles(quantiles: Any) -> np.ndarray:
    """Return one number from 0 to 1, or a list of them, as an array."""
    array = np.asarray(quantiles)
    is_list = array.dtype.kind in "iuf" and array.ndim <= 1 and array.size
    if not is_list or not ((array >= 0) & (array <= 1)).all():
        expected = "a number from 0 to 1, or a list of them such as [0.05, 0.95]"
        checks.refuse("quantiles", expected, quantiles)
    return array.astype(np.float64)


class _Output(NamedTuple):
    """One output's targets."""

    distinct: np.ndarray  #: [n_distinct] sorted
    units: csr_array  #: [n_leaves, n_distinct] int64: what each leaf gives each of them


class LeafTargets:
    """The distribution of the targets in each leaf of some trees."""

    def __init__(self, kept: KeptTargets, trees: list[PackedTree]) -> None:
        self.trees = trees
        first_leaves = kept.first_leaves(trees)
        if None in first_leaves:
            raise ValueError(
                f"estimators_[{first_leaves.index(None)}] was put there after fit, and has no kept "
                "targets. Call fit on the same rows with warm_start=True, or prune by ccp_alpha."
            )
        #: [n_trees] what turns a flat forest's numbers of leaves into those of `kept`.
        self._shifts = first_leaves - offsets(np.array([tree.n_splits + 1 for tree in trees]))
        self._outputs = [_read_output(kept, values, len(trees)) for values in kept.values.T]

    def quantiles(self, leaves: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
        """Return [n_rows, n_outputs, n_quantiles] for a flat forest's leaves [n_rows, n_trees]."""
        leaves = leaves + self._shifts
        result = np.empty((len(leaves), len(self._outputs), len(quantiles)))
        for index, output in enumerate(self._outputs):
            bounds = output.units.indptr
            n_targets = (bounds[leaves + 1] - bounds[leaves]).sum(axis=1)
            for rows in spans(np.maximum(n_targets, _LEAST_ROW_TARGETS), _BATCH_TARGETS):
                result[rows, index] = _read_quantiles(output, leaves[rows], quantiles)
        return result


def _read_output(kept: KeptTargets, values: np.ndarray, n_trees: int) -> _Output:
    distinct, ranks = np.unique(values, return_inverse=True)
    index_type = np.int32 if len(kept.rows) < 2**31 else np.int64
    arrays = ranks.astype(index_type)[kept.rows], kept.leaf_bounds.astype(index_type)
    shape = len(kept.leaf_bounds) - 1, len(distinct)
    weights = csr_array((kept.row_weights[kept.rows], *arrays), shape)
    weights.sum_duplicates()

    shares = weights.data
    shares /= np.repeat(np.add.reduceat(shares, weights.indptr[:-1]), np.diff(weights.indptr))
    shares *= _UNITS / n_trees
    units = np.rint(shares, out=shares).astype(np.int64)
    return _Output(distinct, csr_array((units, weights.indices, weights.indptr), shape))


def _read_quantiles(output: _Output, leaves: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Return the least targets at which each row's share of the units reaches the quantiles."""
    n_rows, n_trees = leaves.shape
    # With indices of another type, SciPy would convert all of `units` for each product.
    index_type = output.units.indices.dtype
    row_starts = np.arange(n_rows + 1, dtype=index_type) * n_trees
    arrays = np.ones(leaves.size, np.int64), leaves.astype(index_type).ravel(), row_starts
    units = csr_array(arrays, (n_rows, output.units.shape[0])) @ output.units
    units.sort_indices()

    running = np.cumsum(units.data)
    ends = running[units.indptr[1:] - 1]
    totals = np.diff(ends, prepend=0)
    tolerances = np.where(quantiles < 1, _TOLERANCE, 0)
    needed = np.maximum(np.ceil(totals[:, None] * (quantiles - tolerances)), 1).astype(np.int64)
    places = running.searchsorted((ends - totals)[:, None] + needed)
    return output.distinct[units.indices[places]]


class LeafTargetsCache:
    """Keeps the `LeafTargets` of a forest's latest members."""

    def __init__(self) -> None:
        self._latest: LeafTargets | None = None

    def get(self, kept: KeptTargets, trees: list[PackedTree]) -> LeafTargets:
        latest = self._latest
        if latest is None or latest.trees != trees:
            latest = self._latest = LeafTargets(kept, trees)
        return latest
