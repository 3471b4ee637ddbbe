"""A rule list in words."""

from collections import defaultdict

import numpy as np

from gputree.estimators.rule_list.conditions import (
    LEVEL_OPERATORS,
    THRESHOLD_OPERATORS,
    Condition,
    Operator,
)
from gputree.estimators.rule_list.fitted import FittedRules, Premise
from gputree.export.conditions import bound_of, range_text
from gputree.export.labels import format_count, levels_text
from gputree.table.column import Column
from gputree.table.printing import level_name, quoted


def list_text(rules: FittedRules) -> str:
    """Return how to read the list, then a line for each rule and one for the default."""
    names = rules.names
    lines = _preamble(rules)
    number_width = len(str(len(rules.premises)))
    for index, premise in enumerate(rules.premises):
        conditions = " and ".join(condition_texts(premise, rules.schema.columns, names))
        lines.append(f"{index + 1:>{number_width}}. if {conditions} then {outcome(rules, index)}")
    keyword = "otherwise" if rules.premises else "always"
    lines.append(f"{keyword} {outcome(rules, len(rules.premises))}")
    return "\n".join(lines)


def _preamble(rules: FittedRules) -> list[str]:
    if not rules.premises:
        return ["No rule does better than the default."]
    operators = {condition.operator for premise in rules.premises for condition in premise}
    exception = f' but "{Operator.MISSING}"' if Operator.MISSING in operators else ""
    lines = [
        f"The first rule that a row meets decides. A missing value meets no condition{exception}."
    ]
    if not np.allclose(rules.coverage, rules.n_rows / rules.n_rows.sum()):
        lines.append("Coverage, precision and lift are weighted by sample_weight.")
    if rules.class_factors is not None and np.ptp(rules.class_factors) > 0:
        lines.append("Each rule's class follows class_weight, but its figures do not.")
    return lines


def outcome(rules: FittedRules, index: int) -> str:
    """Return a rule's class, with the figures of the rows that it decided."""
    label = quoted(rules.classes[rules.labels[index]])
    rows = format_count(rules.n_rows[index], "row", "rows")
    return (
        f"{label} ({rows}, coverage {_percent(rules.coverage[index])}, "
        f"precision {_percent(rules.precision[index])}, lift {rules.lift[index]:,.2f})"
    )


def _percent(share: float) -> str:
    """A rule about a rare class must not seem to cover nothing."""
    return f"{share:.1%}" if share >= 0.001 else f"{100 * share:.2g}%"


def condition_texts(premise: Premise, columns: list[Column], names: list[str]) -> list[str]:
    """Return a text for each column of a premise. Two thresholds of one column make a range."""
    by_column: dict[int, list[Condition]] = defaultdict(list)
    for condition in premise:
        by_column[condition.column].append(condition)
    return [
        _column_text(quoted(names[index]), columns[index], conditions)
        for index, conditions in by_column.items()
    ]


def _column_text(name: str, column: Column, conditions: list[Condition]) -> str:
    operator = conditions[0].operator
    if operator in THRESHOLD_OPERATORS:
        bounds = {
            each.operator: bound_of(column, each.threshold, each.residual, each.margin)
            for each in conditions
        }
        return range_text(name, bounds.get(Operator.ABOVE), bounds.get(Operator.AT_MOST))
    if operator in LEVEL_OPERATORS:
        levels = [level_name(column, key) for key in conditions[0].levels]
        return levels_text(name, levels, negated=operator == Operator.NOT_IN)
    return f"{name} {operator}"
