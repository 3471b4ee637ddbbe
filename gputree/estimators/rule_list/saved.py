"""A rule list's file, as `docs/rule-lists.md` describes it. What was written must stay readable."""

import json
import re
from math import isfinite
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np

from gputree.estimators.rule_list.conditions import (
    LEVEL_OPERATORS,
    THRESHOLD_OPERATORS,
    Condition,
    Operator,
    with_missing_levels,
)
from gputree.estimators.rule_list.fitted import FittedRules, Premise
from gputree.export.saved.columns import read_column, write_column
from gputree.export.saved.values import Reader, Writer, field, require
from gputree.table.column import Column
from gputree.table.schema import Schema
from gputree.version import __version__

FORMAT = "gputree rule list"
#: Raise this with any change that an earlier release would misread, and go on reading the others.
VERSION = 1
#: Within a JSON string the quotes would be escaped, so no name or level can look like this.
_MARK = re.compile(rf'"format"\s*:\s*"{FORMAT}"'.encode())
#: The mark comes first, unless another program has sorted the fields.
_SEARCHED_BYTES = 1 << 20
_THRESHOLD_FIELDS = "threshold", "residual", "margin"
#: Half the gap between the float64s below 2**64.
_MAX_RESIDUAL = 2.0**11


def write_rules(path: Path, rules: FittedRules) -> None:
    """Write strict JSON, with a line for each field and for each rule."""
    writer = Writer()
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "feature_names": rules.feature_names,
        "columns": [write_column(writer, column) for column in rules.schema.columns],
        "classes": writer.array(rules.classes),
        "class_factors": None if rules.class_factors is None else rules.class_factors.tolist(),
    }
    records = [
        {
            "conditions": [_write_condition(writer, condition) for condition in premise],
            "rows": rules.n_rows.item(index),
            "class_weights": rules.class_weights[index].tolist(),
        }
        for index, premise in enumerate([*rules.premises, ()])
    ]
    header_lines = "".join(f' "{name}": {_json(value)},\n' for name, value in header.items())
    rule_lines = ",\n".join(f"  {_json(record)}" for record in records)
    text = f'{{\n{header_lines} "rules": [\n{rule_lines}\n ]\n}}\n'
    # UTF-8 has no lone surrogates. Python's escape for one is also JSON's.
    path.write_bytes(text.encode(errors="backslashreplace"))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _write_condition(writer: Writer, condition: Condition) -> dict[str, Any]:
    record: dict[str, Any] = {"column": condition.column, "operator": condition.operator.value}
    if condition.operator in THRESHOLD_OPERATORS:
        record |= {name: writer.value(getattr(condition, name)) for name in _THRESHOLD_FIELDS}
    if condition.operator in LEVEL_OPERATORS:
        record["levels"] = condition.levels
    return record


def holds_rules(path: Path) -> bool:
    """Whether a file says that it is a rule list. Looking into a pipe would drain it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK.search(file.read(_SEARCHED_BYTES)) is not None


def read_rules(path: Path) -> FittedRules:
    """Read the file, and check all of it. Call this within `document.errors_naming`."""
    record = json.loads(path.read_text("utf-8-sig"))
    version = field(record, "version", int)
    require(
        0 < version <= VERSION,
        f"it is a rule list of version {version}, and this release reads up to {VERSION}. "
        "Upgrade gputree",
    )
    reader = Reader()
    columns = [read_column(reader, column) for column in field(record, "columns", list)]
    require(columns, "it has no columns")
    schema = with_missing_levels(Schema.of(columns))
    names = field(record, "feature_names", list, NoneType)
    names_each = names is None or list(map(type, names)) == [str] * len(columns)
    require(names_each, "'feature_names' does not name each column")
    classes = reader.array(field(record, "classes", dict))
    require(classes.ndim == 1 and len(set(classes)) == len(classes), "'classes' are not distinct")
    factors = None
    if field(record, "class_factors", list, NoneType) is not None:
        factors = _read_weights(record, "class_factors", len(classes))

    records = field(record, "rules", list)
    premises = [_read_premise(reader, rule, schema) for rule in records]
    ends_in_default = premises and all(premises[:-1]) and not premises[-1]
    require(ends_in_default, "the last rule, and no other, must be without conditions")
    n_rows = np.array([field(rule, "rows", int) for rule in records], np.int64)
    weights = np.array([_read_weights(rule, "class_weights", len(classes)) for rule in records])
    counted = weights if factors is None else weights * factors
    require((n_rows > 0).all() and counted.any(axis=1).all(), "a rule has no rows")
    return FittedRules(premises[:-1], weights, n_rows, schema, names, classes, factors)


def _read_weights(record: Any, name: str, n_classes: int) -> np.ndarray:
    values = field(record, name, list)
    are_weights = all(type(value) in (int, float) and 0 <= value < np.inf for value in values)
    require(are_weights and len(values) == n_classes, f"{name!r} must weigh each class")
    return np.array(values, np.float64)


def _read_premise(reader: Reader, record: Any, schema: Schema) -> Premise:
    premise = tuple(
        _read_condition(reader, condition, schema.columns)
        for condition in field(record, "conditions", list)
    )
    for column in {condition.column for condition in premise}:
        operators = sorted(each.operator for each in premise if each.column == column)
        is_range = operators == sorted(THRESHOLD_OPERATORS)
        require(len(operators) == 1 or is_range, "a rule tests a column twice")
    return premise


def _read_condition(reader: Reader, record: Any, columns: list[Column]) -> Condition:
    index = field(record, "column", int)
    require(0 <= index < len(columns), "a condition names a column that does not exist")
    levels = columns[index].levels
    operator = Operator(field(record, "operator", str))
    if operator in THRESHOLD_OPERATORS:
        require(levels is None, "a category cannot have a threshold")
        threshold, residual, margin = (
            float(reader.value(field(record, name, int, float, dict))) for name in _THRESHOLD_FIELDS
        )
        is_possible = abs(residual) <= _MAX_RESIDUAL and isfinite(margin) and margin >= 0
        require(is_possible and threshold < np.inf, "a threshold is impossible")
        return Condition(index, operator, threshold, residual, margin)
    if operator in LEVEL_OPERATORS:
        keys = field(record, "levels", list)
        n_levels = 0 if levels is None else len(levels)
        exist = all(type(key) is int and 0 <= key < n_levels for key in keys)
        require(keys and exist, "a condition names a level that does not exist")
        return Condition(index, operator, levels=tuple(sorted(set(keys))))
    return Condition(index, operator)
