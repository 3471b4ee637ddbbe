"""The strongest reasons for each row's prediction: the columns of the largest SHAP values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.arrays import beside, to_host
from gputree.backends.ranges import slices
from gputree.backends.records import Table
from gputree.estimators import checks, shap_values
from gputree.estimators.base import BaseModel
from gputree.export.fitted import Fitted
from gputree.table.column import Column
from gputree.table.printing import level_name, quoted
from gputree.table.source import Source
from gputree.table.values import ColumnValues

#: Rows are explained together until they have this many SHAP values.
_BATCH_VALUES = 1 << 24
#: An effect below this share of the row's largest one, or of its score, is only rounding.
_NOISE = 1e-13
#: The significant digits of an effect, and of a predicted number.
_EFFECT_DIGITS = 3
_SCORE_DIGITS = 6


class Reason(NamedTuple):
    """What one column adds to one row's prediction. It prints as ``age = 52 (+0.124)``."""

    column: str  #: its name
    value: str | None  #: the row's, written as in a rule, or None if it is missing
    effect: float  #: its SHAP value, for the class or the number that is explained

    @property
    def condition(self) -> str:
        name = quoted(self.column)
        return f"{name} is missing" if self.value is None else f"{name} = {self.value}"

    def __str__(self) -> str:
        return f"{self.condition} ({_rounded(self.effect, _EFFECT_DIGITS):+.15g})"


class _Question(NamedTuple):
    """What is explained of each row, for one output."""

    scores: np.ndarray  #: [n_rows] places along the last axis of the SHAP values
    #: [n_rows] -1 for the first class of a booster that scores only the second, and otherwise 1
    signs: np.ndarray


class _Answer(NamedTuple):
    """The reply to a `_Question`."""

    expected: np.ndarray  #: [n_rows] the score before any column is known
    totals: np.ndarray  #: [n_rows] the score with all columns
    reasons: list[list[Reason]]


def strongest_reasons(
    model: BaseModel,
    X: Any,
    n_reasons: int,
    *,
    labels: Any = None,
    output: int = 0,
    feature_names: Sequence[str] | None = None,
) -> list[list[Reason]]:
    """Return for each row of X up to `n_reasons` columns, by the size of their effect.

    Any model will do. Columns of no effect are left out. A classifier's effects are on the
    probability, or a booster's raw score, of the row's class in `labels`, or else of its predicted
    class. Of several outputs, `output` is explained.
    """
    fitted = model._fitted(feature_names)
    n_reasons = checks.check_integer("n_reasons", n_reasons, 1)
    output = checks.check_integer("output", output, 0, fitted.n_outputs - 1)
    source = Source(X)
    if fitted.classes and labels is None:
        labels = _predictions(model, source)[:, output]
    question = _question(fitted, source.shape[0], output, labels)
    (answer,) = _answers(model, fitted, source, [question], n_reasons)
    return answer.reasons


class ReasonsMixin:
    """Gives a `BaseModel` of many trees its `explain`."""

    def explain(
        self, X: Any, n_reasons: int = 3, *, feature_names: Sequence[str] | None = None
    ) -> list[str]:
        """Return each row's prediction with its strongest reasons, for and against.

        Those are the columns of the largest `shap_values`, each with the row's value and what it
        adds to the predicted class's probability or the predicted number; for a booster, to the
        raw score. Columns of no effect are left out.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host or a GPU.
        n_reasons : int, default=3
            The most columns to give for a row.
        feature_names : list of str, default=None
            The columns' names. By default the frame's, else x0, x1 and so on.

        Returns
        -------
        list of str
            One line for each row, such as ``bad (probability 0.64, on average 0.3): duration = 48
            (+0.121), age = 61 (-0.03)``. Several outputs are parted by semicolons.
        """
        assert isinstance(self, BaseModel)
        fitted = self._fitted(feature_names)
        n_reasons = checks.check_integer("n_reasons", n_reasons, 1)
        source = Source(X)
        predictions = _predictions(self, source).T
        questions = [
            _question(fitted, source.shape[0], output, labels)
            for output, labels in enumerate(predictions)
        ]
        answers = _answers(self, fitted, source, questions, n_reasons)
        by_output = [_lines(fitted, *pair) for pair in zip(predictions, answers, strict=True)]
        return ["; ".join(parts) for parts in zip(*by_output, strict=True)]


def _predictions(model: BaseModel, source: Source) -> np.ndarray:
    """Return [n_rows, n_outputs] on the host."""
    return to_host(model.predict(source.given)).reshape(source.shape[0], -1)


def _question(fitted: Fitted, n_rows: int, output: int, labels: Any) -> _Question:
    """Ask for one output's number, or for the classes `labels` [n_rows]."""
    signs = np.ones(n_rows)
    if fitted.classes is None:
        return _Question(np.full(n_rows, output), signs)

    classes = fitted.classes[output]
    labels = np.asarray(labels)
    if labels.shape != (n_rows,) or not np.isin(labels, classes).all():
        raise ValueError(f"labels must have one of {classes.tolist()} for each row of X.")
    places = classes.searchsorted(labels.astype(classes.dtype))
    n_scores = shap_values.count_scores(fitted)
    if n_scores < len(classes):
        return _Question(np.zeros_like(places), np.where(places == 0, -1.0, signs))
    return _Question(output * (n_scores // fitted.n_outputs) + places, signs)


def _answers(
    model: BaseModel, fitted: Fitted, source: Source, questions: list[_Question], n_reasons: int
) -> list[_Answer]:
    """Find the SHAP values, a batch of rows at a time, and keep only the strongest."""
    n_rows, n_cols = source.shape
    expected = shap_values.expected_values(fitted)
    columns = np.empty((len(questions), n_rows, min(n_reasons, n_cols)), np.int64)
    effects = np.empty(columns.shape)
    totals = np.empty(columns.shape[:2])
    with model._backend_for(source.given, shap_values.equivalent_trees(fitted)) as (backend, table):
        for rows in slices(n_rows, _BATCH_VALUES // (n_cols * len(expected))):
            batch = Table(table.values[rows], table.kinds)
            values = to_host(shap_values.compute(backend, batch, fitted))
            for index, (scores, signs) in enumerate(questions):
                asked = values[np.arange(len(values)), :, scores[rows]] * signs[rows, None]
                strongest = np.argsort(-np.abs(asked), axis=1, kind="stable")[:, :n_reasons]
                columns[index, rows] = strongest
                effects[index, rows] = np.take_along_axis(asked, strongest, axis=1)
                totals[index, rows] = asked.sum(axis=1)

    answers = []
    for index, (scores, signs) in enumerate(questions):
        starts = expected[scores] * signs
        noise = _NOISE * np.maximum(np.abs(effects[index, :, 0]), np.abs(starts))
        is_reason = np.abs(effects[index]) > noise[:, None]
        reasons = _reasons(source, fitted.names, columns[index], effects[index], is_reason)
        ends = starts + totals[index]
        answers.append(_Answer(starts, np.where(np.abs(ends) > noise, ends, 0.0), reasons))
    return answers


def _reasons(
    source: Source, names: list[str], columns: np.ndarray, effects: np.ndarray, keep: np.ndarray
) -> list[list[Reason]]:
    """Join the columns and effects that `keep` marks with their values. All are [n_rows, n]."""
    rows = np.nonzero(keep)[0]
    kept_columns = columns[keep]
    texts = np.empty(len(rows), object)
    with beside(source.array):
        for column in np.unique(kept_columns).tolist():
            places = np.flatnonzero(kept_columns == column)
            texts[places] = _value_texts(source.read_column(column), rows[places])

    reasons: list[list[Reason]] = [[] for _ in range(len(columns))]
    fields = rows.tolist(), kept_columns.tolist(), texts, effects[keep].tolist()
    for row, column, text, effect in zip(*fields, strict=True):
        reasons[row].append(Reason(names[column], text, effect))
    return reasons


def _value_texts(column: ColumnValues, rows: np.ndarray) -> list[str | None]:
    """Write some rows' values as X has them, so that a level shows which training did not see."""
    column = column.compacted()
    values = to_host(column.decoded())
    places = column.to_all_rows(np.arange(len(values)), fill=-1)[rows]
    as_levels = Column(column.family, values.dtype, values)
    return [
        level_name(as_levels, place) if place >= 0 and values[place] == values[place] else None
        for place in places.tolist()
    ]


def _rounded(number: float, digits: int) -> float:
    """Round to significant digits. Unlike their format, the result needs no exponent at 1,000."""
    return float(f"{number:.{digits}g}")


def _number_text(number: float, digits: int) -> str:
    return f"{_rounded(number, digits):z.15g}"


def _lines(fitted: Fitted, predictions: np.ndarray, answer: _Answer) -> list[str]:
    """Write one output's prediction for each row, the score that is explained, and the reasons."""
    is_raw = fitted.boosting is not None and fitted.boosting.link != "identity"
    score_name = "raw score" if is_raw else "probability" if fitted.classes else None
    digits = _EFFECT_DIGITS if score_name else _SCORE_DIGITS
    lines = []
    for prediction, expected, total, reasons in zip(predictions, *answer, strict=True):
        line = quoted(prediction) if fitted.classes else _number_text(prediction, _SCORE_DIGITS)
        score = f"{score_name} {_number_text(total, digits)}, " if score_name else ""
        line += f" ({score}on average {_number_text(expected, digits)})"
        if reasons:
            line += f": {', '.join(map(str, reasons))}"
        lines.append(line)
    return lines
