"""What a booster's file must satisfy, beyond what each of its trees does."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gputree.export.fitted import Boosting, Fitted
from gputree.export.saved.notes import is_floats
from gputree.export.saved.values import require
from gputree.tree.tree import Missing

_NOTE_PREFIX = "boosting_"
_REGRESSION_LINKS = "identity", "log"
_TWO_CLASS_LINKS = "logit", "half_logit"


def is_booster(notes: Mapping[str, Any]) -> bool:
    return any(name.startswith(_NOTE_PREFIX) for name in notes)


def check_note_names(notes: Mapping[str, Any]) -> None:
    """Refuse a booster's notes unless they are the fields of `Boosting`.

    An unknown one is not passed over as other notes are, since it might change the predictions.
    """
    parts = {name.removeprefix(_NOTE_PREFIX) for name in notes if name.startswith(_NOTE_PREFIX)}
    for part in Boosting._fields:
        is_known = part in parts or part in Boosting._field_defaults
        require(is_known, f"'{_NOTE_PREFIX}{part}' is missing")
    for part in sorted(parts):
        require(part in Boosting._fields, f"'{_NOTE_PREFIX}{part}' is unknown to this release")


def check_booster(fitted: Fitted, n_rounds: int) -> None:
    """Check that the link, the baseline, the classes and the trees belong together."""
    boosting = fitted.boosting
    assert boosting is not None
    n_scores = _count_scores(boosting.link, fitted.classes)
    baseline = boosting.baseline
    has_baseline = is_floats(baseline) and len(baseline) == n_scores
    require(has_baseline, "'boosting_baseline' does not have a number for each raw score")
    for name in ("train_curve", "validation_curve"):
        require(is_floats(getattr(boosting, name)), f"'boosting_{name}' is not a list of numbers")

    n_trees = len(fitted.trees)
    require(
        n_trees == n_rounds * n_scores,
        f"it has {n_trees:,} trees, and not {n_scores:,} for each of {n_rounds:,} rounds",
    )
    require(fitted.trees[0].missing == Missing.ONE_SIDE, "a booster's trees must be CART's")

    # Python's floats overflow without a warning.
    largest_values = [float(np.abs(tree.value).max()) for tree in fitted.trees]
    largest_score = float(np.abs(baseline).max()) + sum(largest_values)
    require(np.isfinite(largest_score), "a raw score may not be a finite number")


def _count_scores(link: object, classes: list[np.ndarray] | None) -> int:
    """Return the number of raw scores, if the link suits these classes."""
    require(isinstance(link, str), "'boosting_link' has the wrong type")
    if classes is None:
        require(link in _REGRESSION_LINKS, f"{link!r} is not a link for regression")
        return 1
    require(len(classes) == 1, "a booster has only one output")
    n_classes = len(classes[0])
    suits_classes = link in _TWO_CLASS_LINKS if n_classes == 2 else link == "softmax"
    require(suits_classes and n_classes > 1, f"{link!r} is not a link for {n_classes:,} classes")
    return 1 if n_classes == 2 else n_classes
