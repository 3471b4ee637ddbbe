"""A classifier's confusion matrix, its precision and recall by class, and its thresholds."""

import numpy as np
from scipy.sparse import coo_array

from gputree.cli.evaluation.outcomes import ClassOutcomes
from gputree.cli.output import NO_VALUE, TextTable
from gputree.export.labels import shorten
from gputree.files.phrases import count_phrase, list_phrase
from gputree.table.printing import quoted

#: More classes than this have no matrix, and only the commonest get a line.
_MAX_LISTED_CLASSES = 30
_MAX_LISTED_CONFUSIONS = 10
#: If the classes' names take more characters than this, the matrix numbers its columns.
_MAX_HEADER_LENGTH = 70
_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
#: A rare class seldom reaches 0.1, so its table starts at about its share. Likewise if it is usual.
_LOW_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05)


def confusion_table(outcomes: ClassOutcomes) -> TextTable:
    """Return the confusion matrix or, of too many classes, its largest errors."""
    n_classes = len(outcomes.classes)
    weights = np.ones(len(outcomes.actual)) if outcomes.weights is None else outcomes.weights
    sparse = coo_array((weights, (outcomes.actual, outcomes.predicted)), (n_classes, n_classes))
    sparse.sum_duplicates()
    names = _names(outcomes)
    if n_classes > _MAX_LISTED_CLASSES:
        return _commonest_confusions(sparse, names, _unit(outcomes))

    matrix = sparse.toarray()[:, : outcomes.n_model_classes]
    header = names[: outcomes.n_model_classes]
    if len("  ".join(header)) > _MAX_HEADER_LENGTH:
        header = [f"({number})" for number in range(1, len(header) + 1)]
        names = [f"({number}) {name}" for number, name in enumerate(names, 1)]
    lines = [[name, *map(_format_weight, row)] for name, row in zip(names, matrix, strict=True)]
    row_totals = matrix.sum(axis=1, keepdims=True)
    return TextTable(
        "Confusion matrix" if outcomes.weights is None else "Confusion matrix, by weight",
        ["actual \\ predicted", *header],
        lines,
        shades=matrix / np.where(row_totals > 0, row_totals, 1),
    )


def _commonest_confusions(matrix: coo_array, names: list[str], unit: str) -> TextTable:
    errors = np.flatnonzero(matrix.row != matrix.col)
    largest = errors[np.argsort(-matrix.data[errors], kind="stable")[:_MAX_LISTED_CONFUSIONS]]
    lines = []
    for cell in largest:
        confusion = f"{names[matrix.row[cell]]} → {names[matrix.col[cell]]}"
        lines.append([confusion, _format_weight(matrix.data[cell])])
    title = f"Confusion matrix of {len(names):,} classes: its largest errors"
    return TextTable(title, ["actual → predicted", unit], lines, "" if lines else "There are none.")


def class_table(outcomes: ClassOutcomes) -> TextTable:
    """Return each class's precision and recall."""
    actual = outcomes.weight_by_class(outcomes.actual)
    predicted = outcomes.weight_by_class(outcomes.predicted)
    right = outcomes.weight_by_class(outcomes.actual, outcomes.actual == outcomes.predicted)
    names = _names(outcomes)
    listed = np.sort(np.argsort(-actual, kind="stable")[:_MAX_LISTED_CLASSES])
    lines = []
    for index in listed:
        rates = _precision_recall_f1(right[index], predicted[index], actual[index])
        lines.append([names[index], _format_weight(actual[index]), *rates])
    n_others = len(names) - len(listed)
    note = f"Not listed: {count_phrase(n_others, 'rarer class', 'rarer classes')}."
    header = ["class", _unit(outcomes), "precision", "recall", "F1"]
    return TextTable("By class", header, lines, note if n_others else "")


def threshold_table(outcomes: ClassOutcomes, positive: int) -> TextTable:
    """Return what predicting the class `positive` from each of some probabilities would give."""
    assert outcomes.probabilities is not None
    probabilities = outcomes.probabilities[:, positive]
    other = 1 - positive
    actual = outcomes.weight_by_class(outcomes.actual)
    total = actual.sum()
    lines = []
    for threshold in _thresholds_for(actual[positive] / total, actual[other] / total):
        flagged = outcomes.weight_by_class(outcomes.actual, probabilities >= threshold)
        false_alarms = flagged.sum() - flagged[positive]
        right = flagged[positive] + actual[other] - flagged[other]
        lines.append(
            [
                f"{threshold:g}",
                _format_share(flagged.sum(), total),
                *_precision_recall_f1(flagged[positive], flagged.sum(), actual[positive]),
                _format_share(false_alarms, total - actual[positive]),
                _format_share(right, total),
            ]
        )
    name = _names(outcomes)[positive]
    header = ["threshold", "flagged", "precision", "recall", "F1", "FP rate", "accuracy"]
    return TextTable(f"Thresholds: predict {name} from this probability up", header, lines)


def never_predicted(outcomes: ClassOutcomes) -> list[str]:
    """Return the model's classes that some rows have, but that no row was given."""
    occurs = outcomes.weight_by_class(outcomes.actual) > 0
    is_predicted = outcomes.weight_by_class(outcomes.predicted) > 0
    missed = np.flatnonzero((occurs & ~is_predicted)[: outcomes.n_model_classes])
    return [outcomes.classes[index] for index in missed]


def describe_missed(subject: str, classes: list[str], where: str) -> str:
    """Return the warning that a model never predicts these classes."""
    noun = "class" if len(classes) == 1 else "classes"
    return (
        f"{subject} never predicts the {noun} {list_phrase(classes)}{where}. Try fit "
        "--class-weight balanced, or predict --threshold CLASS=P with a low P."
    )


def _thresholds_for(share: float, other_share: float) -> list[float]:
    low = [threshold for threshold in _LOW_THRESHOLDS if 0 < share / 2 <= threshold]
    high = [1 - margin for margin in _LOW_THRESHOLDS if 0 < other_share / 2 <= margin]
    return sorted([*low, *_THRESHOLDS, *high])


def _precision_recall_f1(right: float, predicted: float, actual: float) -> list[str]:
    return [
        _format_share(right, predicted),
        _format_share(right, actual),
        _format_share(2 * right, predicted + actual),
    ]


def _names(outcomes: ClassOutcomes) -> list[str]:
    return [shorten(quoted(name)) for name in outcomes.classes]


def _unit(outcomes: ClassOutcomes) -> str:
    return "rows" if outcomes.weights is None else "weight"


def _format_share(part: float, whole: float) -> str:
    return f"{part / whole:z.1%}" if whole > 0 else NO_VALUE


def _format_weight(weight: float) -> str:
    """Write a count in full, and a small sum of weights to four digits."""
    return f"{weight:,.0f}" if weight >= 1000 else f"{weight:.4g}"
