"""Checks of the notes: the further results of a fit, which must suit its columns and trees."""

from collections.abc import Mapping

import numpy as np

from gputree.export.fitted import Fitted
from gputree.export.saved.values import require


def is_floats(note: object) -> bool:
    """Whether a note is a flat array of floats."""
    return isinstance(note, np.ndarray) and note.ndim == 1 and note.dtype.kind == "f"


def check_notes(fitted: Fitted) -> None:
    """Refuse notes that a later use of the model would fail on, or misread."""
    n_columns = len(fitted.schema.columns)
    formats = fitted.file_formats
    has_formats = formats is None or list(map(type, formats)) == [str] * n_columns
    require(has_formats, "'file_formats' does not describe each column")

    require(isinstance(fitted.target_name, str | None), "'target_name' is not text")

    importances = fitted.oob_importances
    if importances is not None:
        has_importances = is_floats(importances) and len(importances) == n_columns
        require(has_importances, "'oob_importances_' does not have a number for each column")

    if fitted.pruning_steps is not None:
        require(_is_table(fitted.pruning_steps), "'pruning_steps' is not a table")


def _is_table(columns: Mapping[str, np.ndarray]) -> bool:
    """Whether these are flat arrays of one length."""
    shapes = {np.shape(column) for column in columns.values()}
    return len(shapes) == 1 and len(shapes.pop()) == 1
