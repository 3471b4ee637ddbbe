"""Selects one subtree of a pruning sequence by its score on held-out rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gputree.pruning.bottom_up import NOISE
from gputree.pruning.held_out import CLASS_SCORES, NUMBER_SCORES, HeldOut
from gputree.pruning.method import Pruned
from gputree.pruning.sequence import PruningSequence


def scoring_name(scoring: Any, n_classes: int) -> str:
    """Check the `scoring` parameter, and return it or its default."""
    known = CLASS_SCORES if n_classes else NUMBER_SCORES
    if scoring is not None and not (isinstance(scoring, str) and scoring in known):
        raise ValueError(
            f"scoring must be None or one of {list(known)}, not {scoring!r}: only a mean over rows "
            "can be scored for all alphas at once. For others, search ccp_alpha with GridSearchCV."
        )
    return scoring or known[0]


def select_subtree(
    sequence: PruningSequence,
    trials: Iterable[tuple[PruningSequence, HeldOut]],
    scoring: str,
    one_standard_error: bool,
) -> Pruned:
    """Return the best subtree of `sequence`, or the smallest within one standard error of it.

    A trial is the sequence itself with validation rows, or a fold's sequence with its held-out
    rows. A fold is scored at the geometric means of neighbouring alphas. All rows are pooled.
    """
    roots = np.sqrt(sequence.alphas)
    alphas_between = np.append(roots[:-1] * roots[1:], np.inf)
    sums = np.zeros((2, len(sequence.alphas)))
    weight = 0.0
    squared_weight = 0.0
    for trial, held_out in trials:
        alphas = sequence.alphas if trial is sequence else alphas_between
        sums += trial.losses_at(alphas, held_out.losses(scoring))
        weight += held_out.weight
        squared_weight += held_out.squared_weight
    if not weight:
        raise ValueError("cv gave no folds.")

    loss, mean_square = sums / weight
    variance = np.maximum(mean_square - loss * loss, 0.0)
    standard_error = np.sqrt(variance * squared_weight) / weight
    best = loss.argmin()
    tolerance = standard_error[best] if one_standard_error else 0.0
    highest_loss = loss[best] + tolerance + NOISE * loss[-1]
    smallest = np.flatnonzero(loss <= highest_loss)[-1]

    perfect_score = 1.0 if scoring == "accuracy" else 0.0
    table = sequence.table() | {"score": perfect_score - loss, "standard_error": standard_error}
    return sequence.pruned_at(sequence.alphas[smallest], table)
