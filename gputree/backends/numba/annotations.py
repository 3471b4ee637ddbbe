"""Names for the types of kernels' arguments. They serve the reader; Numba infers its own.

Every array is C-contiguous, so that a kernel is compiled once for it.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Uint8s = NDArray[np.uint8]
Uint16s = NDArray[np.uint16]
Uint32s = NDArray[np.uint32]
Uint64s = NDArray[np.uint64]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Float64s = NDArray[np.float64]

#: Sets of statistics, end to end. In histograms they have `Objective.dtype`, and elsewhere int64.
Sums = NDArray[np.int32] | NDArray[np.int64]

#: An array of one of the dtypes in `backends.records`.
Records = np.ndarray


class Record(Protocol):
    """One element of `Records`. In compiled code its fields are attributes, set in place."""

    def __getattr__(self, field: str) -> Any: ...

    def __setattr__(self, field: str, value: Any) -> None: ...


# Elements of the dtypes that have these names in capitals.
BranchScan = Record
BranchSums = Record
Cut = Record
LevelCut = Record
LevelScan = Record
Node = Record
Pair = Record
Piece = Record
Root = Record
Sides = Record
Split = Record
TallyRequest = Record
