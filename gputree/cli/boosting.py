"""How `fit` runs a booster: with many rounds, of which early stopping keeps those that help."""

import numpy as np
from sklearn.base import BaseEstimator

from gputree.cli.holdout import HoldoutScheme, class_indices
from gputree.cli.labelled_rows import LabelledRows

MAX_ROUNDS = 1_000
#: The share of the rows on which early stopping watches the loss.
_VALIDATION_SHARE = 0.1
#: With fewer rows, too few could be spared to tell when to stop,
_MIN_ROWS_TO_STOP_EARLY = 50
#: and a booster gets at most scikit-learn's default of this many rounds.
_ROUNDS_WITHOUT_STOPPING = 100


def fit_booster(model: BaseEstimator, rows: LabelledRows, holdout: HoldoutScheme) -> None:
    """Fit `model` to most of `rows`, until the others, which `holdout` chooses, gain no more."""
    train_indices, validation_indices = _set_aside(rows, holdout)
    if not len(validation_indices):
        max_iter = min(model.max_iter, _ROUNDS_WITHOUT_STOPPING)
        model.set_params(early_stopping=False, max_iter=max_iter)
        model.fit(rows.estimator_input(), rows.y, rows.weights)
        return
    train = rows.take(train_indices)
    validation = rows.take(validation_indices)
    model.set_params(early_stopping=True).fit(
        train.estimator_input(),
        train.y,
        train.weights,
        X_val=validation.estimator_input(),
        y_val=validation.y,
        sample_weight_val=validation.weights,
    )


def _set_aside(rows: LabelledRows, holdout: HoldoutScheme) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of training and of validation rows. Training has every class."""
    if rows.n_rows < _MIN_ROWS_TO_STOP_EARLY:
        return np.arange(rows.n_rows), np.empty(0, np.int64)
    train, validation = holdout.split(rows.y, _VALIDATION_SHARE)
    if not holdout.stratified:
        return train, validation
    classes = class_indices(rows.y)
    is_new_class = ~np.isin(classes[validation], classes[train])
    return np.sort(np.append(train, validation[is_new_class])), validation[~is_new_class]


def describe_rounds(model: BaseEstimator, holdout: HoldoutScheme) -> str:
    """Say how many rounds a booster has, and why."""
    rounds = f"{model.n_iter_:,}"
    if not model.early_stopping:
        return f"{rounds}, since the rows are too few for early stopping"
    tenth = "the last tenth" if holdout.ordered else "a random tenth"
    if model.n_iter_ == model.max_iter:
        return f"{rounds}, the most that --trees allows, reached before early stopping on {tenth}"
    return f"{rounds}, chosen by early stopping on {tenth} of the rows"
