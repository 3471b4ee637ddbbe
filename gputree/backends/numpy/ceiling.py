"""A bound on the score of every cut within a range of codes. See docs/architecture.md."""

from functools import reduce

import numpy as np

from gputree.backends.numpy.score import rows_and_weight
from gputree.backends.records import ENTROPY, NO_CUT, WEIGHT_UNIT, Objective


def _squared(
    part: np.ndarray, total: np.ndarray, left: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    right = (weight - left).astype(np.float64)
    deviation = part * right - (total - part) * left.astype(np.float64)
    return deviation * deviation / np.maximum(left * right, 1.0)


def _divergence(part: np.ndarray, expected: np.ndarray) -> np.ndarray:
    ratio = np.where(part > 0, part / np.maximum(expected, 1e-300), 1.0)
    return (part * np.log(ratio) - part + expected) / np.log(2.0)


def _entropy(
    part: np.ndarray, total: np.ndarray, left: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    share = total / weight
    return _divergence(part, left * share) + _divergence(total - part, (weight - left) * share)


def ceilings(
    objective: Objective,
    node: dict[str, np.ndarray],
    totals: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
) -> np.ndarray:
    """Bound the cuts whose left sums lie from `before` to `after`, both [n_stats, ...]."""
    weight = node["weight"]
    rows_before, low = rows_and_weight(objective, before)
    rows_after, high = rows_and_weight(objective, after)
    if objective.n_classes:
        term = _entropy if objective.criterion == ENTROPY else _squared
        mirrored = objective.n_classes == 2 and objective.criterion != ENTROPY  # Equal terms.
        start, end, total = (
            a[: 1 if mirrored else objective.n_classes] for a in (before, after, totals)
        )
        corners = (
            (start, low),
            (start, high - (end - start)),
            (end, low + (end - start)),
            (end, high),
        )
        gain = reduce(np.maximum, (term(part, total, left, weight) for part, left in corners)).sum(
            axis=0
        )
        if mirrored:
            gain *= 2.0
        if objective.criterion == ENTROPY and not objective.counted:
            gain *= WEIGHT_UNIT
    else:
        ends = np.maximum(
            _squared(before[0], totals[0], low, weight), _squared(after[0], totals[0], high, weight)
        )
        amount, square, inside, rows = (after - before).astype(np.float64)
        spread = square * (1 + 2.0**-48) + 2.0 * rows - amount * amount / np.maximum(inside, 1.0)
        norm = np.sqrt(np.maximum(spread, 0.0)) + np.sqrt(rows)
        reach = np.sqrt(low * (weight - high).astype(np.float64))
        reach += np.sqrt(high * (weight - low).astype(np.float64))
        gain = (np.sqrt(ends) + norm * np.sqrt(inside) * weight / np.maximum(reach, 1.0)) ** 2
    possible = (np.minimum(rows_after, node["size"] - rows_before) >= objective.min_rows) & (
        np.minimum(high, weight - low) >= node["min_weight"]
    )
    return np.where(possible, gain * node["factor"] + node["slack"], NO_CUT - 1.0)
