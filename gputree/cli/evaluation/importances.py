"""Permutation importances: how much worse a model does on some rows once a column is shuffled.

The error is the squared one, of the numbers or of the probabilities. Accuracy would miss a column
that moves probabilities but no class, and a few sure errors would swamp the log-loss.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator

from gputree.backends.ranges import slices
from gputree.cli.evaluation.outcomes import predict_outcomes
from gputree.cli.holdout import class_indices
from gputree.cli.labelled_rows import LabelledRows
from gputree.cli.models import Kind, kind_of
from gputree.cli.output import TextTable
from gputree.export.labels import shorten
from gputree.files.phrases import count_phrase
from gputree.table.printing import quoted

MAX_LISTED_COLUMNS = 10
#: Each column costs one prediction of at most this many rows,
_MAX_ROWS = 5_000
#: and of a wide table at most this many values.
_MAX_VALUES = 2**20
#: A call of `predict` takes about half a millisecond a column, so it gets this many values at once.
_BATCH_VALUES = 2**24
#: Fewer rows are shuffled several times, up to this often.
_MAX_REPEATS = 10
#: Of a wider table, only the columns that training used most are shuffled.
_MAX_SHUFFLED_COLUMNS = 50
#: Smaller rises are written with an exponent.
_MAX_DECIMALS = 6


class _Rise(NamedTuple):
    """How much shuffling a column adds to the error."""

    name: str
    size: float
    standard_error: float


def importance_table(model: BaseEstimator, rows: LabelledRows, seed: int) -> TextTable:
    """Return the columns whose shuffling harms the model most on a sample of `rows`."""
    random = np.random.default_rng(seed)
    max_rows = min(_MAX_ROWS, _MAX_VALUES // rows.X.num_columns)
    n_rows = min(rows.n_rows, max_rows)
    n_repeats = min(max_rows // n_rows, _MAX_REPEATS)
    is_classifier = hasattr(model, "classes_")
    if is_classifier and n_rows < rows.n_rows:
        sample, shares = _sample_by_class(rows, n_rows, random)
        orders = [random.choice(n_rows, n_rows, p=shares)]
    else:
        sample = rows.take(np.sort(random.choice(rows.n_rows, n_rows, replace=False)))
        orders = [random.permutation(n_rows) for _ in range(n_repeats)]
    sample = sample.in_memory()

    errors = predict_outcomes(model, sample).squared_errors
    mean_error = np.average(errors, weights=sample.weights)
    columns = _columns_to_shuffle(model, rows.X.num_columns)
    rises = []
    for name, shuffled_errors in _errors_when_shuffled(model, sample, columns, orders):
        rise = _mean_rise(name, (shuffled_errors - errors).mean(axis=0), sample.weights)
        if rise.size > 0:
            rises.append(rise if is_classifier else _as_root(rise, mean_error))
    rises = sorted(rises, key=lambda rise: -rise.size)[:MAX_LISTED_COLUMNS]

    metric = "Brier score" if is_classifier else "RMSE"
    baseline = mean_error if is_classifier else mean_error**0.5
    among = f"among {count_phrase(n_rows, 'row')}"
    note = f"Each was shuffled {among}, whose {metric} is {baseline:.4g}."
    if not rises:
        note = f"No column raises the {metric} when it is shuffled {among}."
    if len(columns) == _MAX_SHUFFLED_COLUMNS < rows.X.num_columns:
        note += f" Only the {len(columns)} columns that training used most were tried."
    return _table(rises, metric, note)


def _sample_by_class(
    rows: LabelledRows, n_rows: int, random: np.random.Generator
) -> tuple[LabelledRows, np.ndarray]:
    """Draw about equally many rows of each class, so that a rare one is not left to chance.

    Returns them weighted so as to stand for all, and the share of all rows that each stands for.
    """
    classes = class_indices(rows.y)
    counts = np.bincount(classes)
    priorities = random.random(rows.n_rows) * counts[classes]
    drawn = np.sort(np.argpartition(priorities, n_rows)[:n_rows])
    drawn_classes = classes[drawn]
    n_represented = counts[drawn_classes] / np.bincount(drawn_classes)[drawn_classes]
    sample = rows.take(drawn)
    weights = n_represented if sample.weights is None else n_represented * sample.weights
    return sample._replace(weights=weights), n_represented / n_represented.sum()


def _columns_to_shuffle(model: BaseEstimator, n_cols: int) -> list[int]:
    if n_cols <= _MAX_SHUFFLED_COLUMNS:
        return list(range(n_cols))
    if kind_of(model) == Kind.rule_list:  # Its first rules decide the most.
        tested = [each.column for premise in model._fit_result.premises for each in premise]
        return list(dict.fromkeys(tested))[:_MAX_SHUFFLED_COLUMNS]
    importances = model.feature_importances_
    most_used = np.argsort(-importances, kind="stable")[:_MAX_SHUFFLED_COLUMNS]
    return most_used[importances[most_used] > 0].tolist()


def _errors_when_shuffled(
    model: BaseEstimator, rows: LabelledRows, columns: list[int], orders: list[np.ndarray]
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each column's name and the squared errors [len(orders), n_rows] with it reordered."""
    repeated = rows.take(np.tile(np.arange(rows.n_rows), len(orders)))
    order = np.concatenate(orders)
    names = rows.X.column_names
    for span in slices(len(columns), _BATCH_VALUES // (repeated.n_rows * len(names))):
        tables = [
            repeated.X.set_column(column, names[column], rows.X[column].take(order))
            for column in columns[span]
        ]
        stacked = LabelledRows(pa.concat_tables(tables), np.tile(repeated.y, len(tables)))
        errors = predict_outcomes(model, stacked).squared_errors
        by_column = errors.reshape(len(tables), len(orders), rows.n_rows)
        yield from zip([names[column] for column in columns[span]], by_column, strict=True)


def _mean_rise(name: str, differences: np.ndarray, weights: np.ndarray | None) -> _Rise:
    """Average the rise in each row's squared error."""
    shares = np.full(len(differences), 1.0) if weights is None else weights.copy()
    shares /= shares.sum()
    mean = (shares * differences).sum()
    return _Rise(name, mean, float(np.linalg.norm(shares * (differences - mean))))


def _as_root(rise: _Rise, mean_error: float) -> _Rise:
    """Turn a rise of the mean squared error into one of its root, which has the target's unit."""
    shuffled_root = (mean_error + rise.size) ** 0.5
    size = shuffled_root - mean_error**0.5
    return _Rise(rise.name, size, rise.standard_error / (2 * shuffled_root))


def _table(rises: list[_Rise], metric: str, note: str) -> TextTable:
    sizes = np.array([rise.size for rise in rises])
    largest = sizes.max(initial=0) or 1.0
    # The largest gets three digits, and a rise that then rounds to 0 is not worth a line.
    decimals = max(2 - int(np.floor(np.log10(largest))), 0)
    rises = [rise for rise in rises if round(rise.size, decimals)]
    spec = f",.{decimals}f" if decimals <= _MAX_DECIMALS else ".2e"
    lines = [
        [shorten(quoted(rise.name)), format(rise.size, spec), format(rise.standard_error, spec)]
        for rise in rises
    ]
    header = ["Important columns", f"rise in {metric}", "± 1 s.e."]
    return TextTable("", header, lines, note, bars=sizes[: len(rises)] / largest)
