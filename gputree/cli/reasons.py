"""Why each row gets its prediction, in the words of `predict --reasons` and `--explain`."""

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator

from gputree.cli.models import Kind, kind_of
from gputree.estimators.reasons import strongest_reasons
from gputree.estimators.rule_list.model import RuleList
from gputree.estimators.rule_list.text import outcome
from gputree.table.printing import quoted


def reason_columns(
    model: BaseEstimator, X: pa.Table, n_reasons: int, predictions: np.ndarray
) -> list[pa.Array]:
    """Return `n_reasons` columns of text, strongest first. A row with fewer has nulls."""
    if kind_of(model) == Kind.rule_list:
        by_row = _conditions_met(model, X)
    else:
        labels = predictions if hasattr(model, "classes_") else None
        reasons = strongest_reasons(model, X, n_reasons, labels=labels)
        by_row = [list(map(str, row_reasons)) for row_reasons in reasons]
    return [
        pa.array([texts[rank] if rank < len(texts) else None for texts in by_row], pa.string())
        for rank in range(n_reasons)
    ]


def rule_column(model: BaseEstimator, X: pa.Table) -> pa.Array:
    """Return the rule that decides each row, in a tree or a rule list."""
    if kind_of(model) == Kind.tree:
        return pa.array(map(str, model.explain(X)), pa.string())
    premises = [
        f"{number}. if {' and '.join(rule.conditions)} then" for number, rule in enumerate(model, 1)
    ]
    texts = [
        f"{premise} {outcome(model._fit_result, index)}"
        for index, premise in enumerate([*premises, "otherwise"])
    ]
    return pa.array(texts, pa.string()).take(model.apply(X))


def _conditions_met(rules: RuleList, X: pa.Table) -> list[list[str]]:
    """A list has no SHAP values. A row's reasons are the conditions of the rule that decides it."""
    deciding_rules = rules.apply(X)
    by_row = [["no rule applies"] if index == len(rules) else [] for index in deciding_rules]
    for index, (rule, premise) in enumerate(zip(rules, rules._fit_result.premises, strict=True)):
        rows = np.flatnonzero(deciding_rules == index)
        columns = dict.fromkeys(condition.column for condition in premise)
        for column, condition in zip(columns, rule.conditions, strict=True):
            name = quoted(X.column_names[column])
            for row, value in zip(rows, _value_texts(X[column].take(rows)), strict=True):
                fact = f"{name} is missing" if value is None else f"{name} = {value}"
                by_row[row].append(f"{fact} (rule {index + 1}: {condition})")
    return by_row


def _value_texts(values: pa.ChunkedArray) -> list[str | None]:
    texts = values.cast(pa.string()).to_pylist()
    if pa.types.is_temporal(values.type):
        return texts
    return [None if text is None else quoted(text) for text in texts]
