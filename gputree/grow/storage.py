"""Stores a wide table that is mostly zeros as a sparse one, since that is quicker to search."""

import numpy as np

from gputree.backends.keys import kind_of
from gputree.backends.records import Table
from gputree.backends.sparse import SparseRows
from gputree.grow.dataset import Dataset
from gputree.grow.settings import Settings

#: A narrower table's codes lie so close together that zeros cost little.
_LEAST_COLUMNS = 128
#: Searching a stored value costs about as much as this many codes do in a histogram of all columns,
_CODES_PER_STORED = 32
#: or this many where nodes draw few columns, whose codes are then far apart.
_DRAWN_CODES_PER_STORED = 12
_SAMPLED_ROWS = 256


def best_stored(dataset: Dataset, settings: Settings) -> Dataset:
    """Return the dataset, or a sparse copy if a CPU grows these trees faster from that."""
    values, kinds = dataset.table
    algorithm = settings.algorithm
    is_exact_search = not (algorithm.multiway or algorithm.by_medians or settings.max_bins)
    if not (is_exact_search and isinstance(values, np.ndarray) and len(kinds) >= _LEAST_COLUMNS):
        return dataset
    if (kinds != kind_of(values.dtype)).any():  # It has categories, or columns of several types.
        return dataset

    sample = values[:: max(len(values) // _SAMPLED_ROWS, 1)]
    draws_few = _DRAWN_CODES_PER_STORED * settings.max_columns <= len(kinds)
    cost = _DRAWN_CODES_PER_STORED if draws_few else _CODES_PER_STORED
    if cost * np.count_nonzero(sample) > sample.size:
        return dataset
    return dataset._replace(table=Table(SparseRows.of_dense(values), kinds))
