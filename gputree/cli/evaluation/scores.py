"""Models' scores on some rows, beside those of a constant guess."""

from collections.abc import Mapping

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score

from gputree.cli.evaluation.outcomes import ClassOutcomes, Outcomes, number_classes
from gputree.cli.labelled_rows import LabelledRows
from gputree.cli.output import NO_VALUE, TextTable

#: Scores on fewer rows than this are mostly chance.
MIN_TELLING_ROWS = 30
#: The log-loss takes a smaller probability for this one, as scikit-learn's does.
_MIN_PROBABILITY = np.finfo(np.float64).eps

#: Each metric's value, as text.
Scores = dict[str, str]


def score(outcomes: Outcomes) -> Scores:
    """Return the scores of a model."""
    if not isinstance(outcomes, ClassOutcomes):
        return _score_numbers(outcomes, outcomes.predicted)
    scores = _score_classes(outcomes, outcomes.predicted, outcomes.probability_of_actual)
    if _has_auc(outcomes):
        scores["AUC"] = f"{area_under_curve(outcomes, 1):.4f}"
    return scores


def score_constant(model: BaseEstimator, outcomes: Outcomes, known: LabelledRows) -> Scores:
    """Return the scores, on the rows of `outcomes`, of a guess that knows only `known.y`."""
    if not isinstance(outcomes, ClassOutcomes):
        return _score_numbers(
            outcomes, np.average(known.y.astype(np.float64), weights=known.weights)
        )
    indices, names = number_classes(known.y, model.classes_)
    weight_of = dict(zip(names, np.bincount(indices, known.weights, len(names)), strict=True))
    weights = np.array([weight_of.get(name, 0) for name in outcomes.classes])
    shares = weights / sum(weight_of.values())
    scores = _score_classes(outcomes, shares.argmax(), shares[outcomes.actual])
    if _has_auc(outcomes):
        scores["AUC"] = "0.5000"
    return scores


def score_table(
    title: str, of_models: Mapping[str, Scores], of_constant: Scores, n_rows: int
) -> TextTable:
    """Return a line for each metric, with a column for each model and last the constant guess."""
    columns = [*of_models.values(), of_constant]
    metrics = dict.fromkeys(metric for scores in columns for metric in scores)
    lines = [[metric, *(scores.get(metric, NO_VALUE) for scores in columns)] for metric in metrics]
    note = "With so few rows, these scores say little." if n_rows < MIN_TELLING_ROWS else ""
    return TextTable(title, ["", *of_models, "constant guess"], lines, note)


def can_rank(outcomes: ClassOutcomes, class_index: int) -> bool:
    """Whether this class has a ROC curve: its probabilities are at hand, and some rows lack it."""
    has_class = outcomes.actual == class_index
    return outcomes.probabilities is not None and has_class.any() and not has_class.all()


def area_under_curve(outcomes: ClassOutcomes, class_index: int) -> float:
    """Return the AUC of a class that `can_rank`, against all others."""
    assert outcomes.probabilities is not None
    probabilities = outcomes.probabilities[:, class_index]
    has_class = outcomes.actual == class_index
    return roc_auc_score(has_class, probabilities, sample_weight=outcomes.weights)


def _has_auc(outcomes: ClassOutcomes) -> bool:
    return outcomes.n_model_classes == 2 and can_rank(outcomes, 1)


def _score_classes(
    outcomes: ClassOutcomes, predicted: np.ndarray | np.integer, probability_of_actual: np.ndarray
) -> Scores:
    accuracy = np.average(predicted == outcomes.actual, weights=outcomes.weights)
    logarithms = np.log(np.maximum(probability_of_actual, _MIN_PROBABILITY))
    log_loss = -np.average(logarithms, weights=outcomes.weights)
    return {"Accuracy": f"{accuracy:.1%}", "Log-loss": f"{log_loss:z.4f}"}  # "z" prints -0 as 0.


def _score_numbers(outcomes: Outcomes, predicted: np.ndarray | float) -> Scores:
    actual = outcomes.actual
    weights = outcomes.weights
    errors = actual - predicted
    mse = np.average(errors**2, weights=weights)
    scores = {"RMSE": f"{mse**0.5:.5g}", "MAE": f"{np.average(abs(errors), weights=weights):.5g}"}
    if actual.min() < actual.max():
        variance = np.average((actual - np.average(actual, weights=weights)) ** 2, weights=weights)
        scores["R²"] = f"{1 - mse / variance:z.4f}"
    return scores
