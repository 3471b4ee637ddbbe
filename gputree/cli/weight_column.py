"""Reads the column that --weight names."""

import numpy as np
import pyarrow as pa

from gputree.files.column_reader import ColumnReader
from gputree.files.type_inference import read_expecting_numbers


def read_weights(reader: ColumnReader, targets: pa.ChunkedArray) -> np.ndarray:
    """Return each row's weight as a float64. Only a row without a target may lack one."""
    column = read_expecting_numbers(reader)
    if not pa.types.is_integer(column.type) and not pa.types.is_floating(column.type):
        raise ValueError(f"--weight needs numbers, but the {reader.label} holds none.")
    weights = column.to_numpy().astype(np.float64)  # A null becomes NaN.
    has_target = targets.is_valid().to_numpy()
    bad_rows = np.flatnonzero(has_target & ~(np.isfinite(weights) & (weights >= 0)))
    if len(bad_rows):
        weight = weights[bad_rows[0]]
        problem = "missing" if np.isnan(weight) else f"{weight:g}"
        raise ValueError(
            f"The weight in {reader.label} is {problem} in row {bad_rows[0] + 1:,}. Give each row "
            "a number from 0 up: 0 leaves it out."
        )
    if has_target.any() and not weights[has_target].any():
        raise ValueError(f"The weight in {reader.label} is 0 in every row, which leaves no rows.")
    return weights
