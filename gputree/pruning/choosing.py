"""Chooses one tree of a sequence by its score on held-out rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gputree.pruning.bottom_up import NOISE
from gputree.pruning.held_out import CLASS_SCORES, NUMBER_SCORES, HeldOut
from gputree.pruning.method import Pruned
from gputree.pruning.sequence import Sequence


def scoring_name(scoring: Any, n_classes: int) -> str:
    known = CLASS_SCORES if n_classes else NUMBER_SCORES
    if scoring is not None and not (isinstance(scoring, str) and scoring in known):
        raise ValueError(
            f"scoring must be None or one of {list(known)}, not {scoring!r}: only a mean over rows "
            "can be scored for all alphas at once. For others, search ccp_alpha with GridSearchCV."
        )
    return scoring or known[0]


def choose(
    path: Sequence,
    trials: Iterable[tuple[Sequence, HeldOut]],
    scoring: str,
    one_standard_error: bool,
) -> Pruned:
    """Score each trial between neighbouring alphas of `path`, and pool all their rows."""
    roots = np.sqrt(path.alphas)
    between = np.append(roots[:-1] * roots[1:], np.inf)
    sums, weight, squared_weight = np.zeros((2, len(between))), 0.0, 0.0
    for trial, held_out in trials:
        sums += trial.losses_at(path.alphas if trial is path else between, held_out.losses(scoring))
        weight, squared_weight = weight + held_out.weight, squared_weight + held_out.squared_weight
    if not weight:
        raise ValueError("cv gave no folds.")
    loss, square = sums / weight
    error = np.sqrt(np.maximum(square - loss * loss, 0.0) * squared_weight) / weight
    best = loss.argmin()
    limit = loss[best] + error[best] * one_standard_error + NOISE * loss[-1]
    chosen = np.flatnonzero(loss <= limit)[-1]
    table = path.table() | {"score": (scoring == "accuracy") - loss, "standard_error": error}
    return Pruned(path.at(path.alphas[chosen]), table)
