"""A rule list as one SQL CASE, with a WHEN for each rule."""

from collections import Counter
from math import inf
from typing import Any

import numpy as np

from gputree.estimators import checks
from gputree.estimators.rule_list.conditions import Condition, Operator
from gputree.estimators.rule_list.fitted import FittedRules
from gputree.export.sql.conditions import ColumnConditions, MissingSide
from gputree.export.sql.dialect import Dialect
from gputree.export.sql.engines import DIALECTS
from gputree.table.column import Column


def list_sql(rules: FittedRules, dialect: object, probability: Any) -> str:
    """Return an expression for the class, or for the probability of the class `probability`."""
    if not isinstance(dialect, str) or dialect not in DIALECTS:
        checks.refuse("dialect", f"one of {list(DIALECTS)}", dialect)
    engine = DIALECTS[dialect]
    *results, default = _results(rules, engine, probability)
    if not results:
        return default

    columns = rules.schema.columns
    writers = _column_writers(rules, engine)
    lines = ["CASE"]
    for premise, result in zip(rules.premises, results, strict=True):
        tests = [_test(each, columns[each.column], writers[each.column]) for each in premise]
        lines.append(f"  WHEN {' AND '.join(tests)} THEN {result}")
    return "\n".join([*lines, f"  ELSE {default}", "END"])


def _results(rules: FittedRules, engine: Dialect, probability: Any) -> list[str]:
    """Return the literal that each rule gives, and last the default's."""
    # `tolist` may turn times into integers.
    classes = list(rules.classes) if rules.classes.dtype.kind in "Mm" else rules.classes.tolist()
    if probability is None:
        return [engine.literal(classes[label], as_result=True) for label in rules.labels]
    if np.ndim(probability) > 0 or probability not in classes:
        checks.refuse("probability", f"one of the classes {classes}", probability)
    shares = rules.probabilities[:, classes.index(probability)].tolist()
    return [engine.as_double_template.format(engine.double_literal(share)) for share in shares]


def _column_writers(rules: FittedRules, engine: Dialect) -> dict[int, ColumnConditions]:
    """Return a writer for each column that a rule uses. Only those need valid names."""
    names = rules.names
    n_alike = Counter(map(engine.normalise_name, names))
    writers = {}
    for column in sorted({each.column for premise in rules.premises for each in premise}):
        name = names[column]
        if not engine.allows_name(name) or n_alike[engine.normalise_name(name)] > 1:
            raise ValueError(
                f"{engine.title} cannot have a column {name!r}, or cannot tell it from another. "
                "Pass the database's names as feature_names."
            )
        writers[column] = ColumnConditions(engine, rules.schema.columns[column], name)
    return writers


def _test(condition: Condition, column: Column, writer: ColumnConditions) -> str:
    match condition.operator:
        case Operator.MISSING:
            return writer.is_missing()
        case Operator.PRESENT:
            is_present, _ = writer.threshold_sides(inf, 0.0, MissingSide.NEITHER)
            return is_present
        case Operator.IN:
            return writer.is_among(condition.levels)
        case Operator.NOT_IN:
            missing_level = column.n_levels - 1
            return writer.is_not_among([*condition.levels, missing_level])
    at_most, above = writer.threshold_sides(
        condition.threshold, condition.residual, MissingSide.NEITHER
    )
    return at_most if condition.operator == Operator.AT_MOST else above
