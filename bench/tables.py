"""The synthetic table that speed is measured on."""

import numpy as np


def noisy_rule(n_rows: int, n_cols: int = 28, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return normal float32 columns, and a score that depends on eight of them, with noise.

    The score's sign gives two classes of about equal size.
    """
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_cols), dtype=np.float32)
    x = X[:, :8].T
    score = x[0] * x[1] + np.sin(2 * x[2]) + 0.5 * (x[3] ** 2 - 1) + 0.7 * x[4]
    score += 0.5 * np.abs(x[5]) * np.sign(x[6]) + 0.3 * x[7]
    return X, score + random.standard_normal(n_rows, dtype=np.float32)
