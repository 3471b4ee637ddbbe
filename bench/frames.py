"""A synthetic frame of numbers and text, with gaps."""

import numpy as np
import pandas as pd

from bench.tables import noisy_rule


def mixed_frame(
    n_rows: int, gaps: float, levels_of: tuple[int, ...]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return eight numeric columns and some of text, a share `gaps` missing, and two classes."""
    X, score = noisy_rule(n_rows, 8)
    random = np.random.default_rng(1)
    # Three decimals keep distinct values further apart than the 0.00001 that J48 ignores.
    frame = pd.DataFrame(X.astype(np.float64).round(3), columns=[f"number{i}" for i in range(8)])
    for n_levels in levels_of:
        levels = random.integers(n_levels, size=n_rows)
        score = score + 0.5 * random.normal(size=n_levels)[levels]
        frame[f"text{n_levels}"] = np.array([f"level{i:03}" for i in range(n_levels)])[levels]
    return frame.mask(random.random(frame.shape) < gaps), (score > np.median(score)).astype(int)
