"""Puts together the SQL expression for a model's prediction, or for a class's probability."""

from collections import Counter
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from gputree.export.fitted import Fitted
from gputree.export.sql.branches import TreeBranches
from gputree.export.sql.cases import case_expression
from gputree.export.sql.conditions import ColumnConditions
from gputree.export.sql.dialect import Dialect
from gputree.export.sql.engines import DIALECTS
from gputree.export.sql.mixtures import probability_terms
from gputree.export.sql.operators import label_of_highest, sum_of
from gputree.tree.tree import Missing

#: Beyond what engines plan in reasonable time. It bounds the time spent on a refusal, too.
MAX_NODES = 1_000_000
#: A forest is one chain of sums, and engines limit an expression's height to about 1,000.
MAX_TREES = 500
#: C4.5's probabilities that agree to 14 places tie, as in `predict`.
_TIE_SCALE = 1e14


def sql(fitted: Fitted, dialect: object, probability: Any, output: object) -> str:
    """Return an expression for the prediction, or for the probability of the class `probability`.

    All but `fitted` are the user's arguments to an estimator's `to_sql`, unchecked.
    """
    if not isinstance(dialect, str) or dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {list(DIALECTS)}, not {dialect!r}.")
    engine = DIALECTS[dialect]
    text = _expression(fitted, engine, probability, _check_output(output, fitted.n_outputs))
    _check_length(len(text), engine)
    return text


def _expression(fitted: Fitted, engine: Dialect, probability: Any, output_index: int) -> str:
    if fitted.classes is None:
        if probability is not None:
            raise ValueError("probability is for classifiers. Leave it out for a regressor.")
        return _ExpressionWriter(fitted, engine, output_index).value(0)

    classes = _as_list(fitted.classes[output_index])
    if probability is None:
        labels = [engine.literal(label, as_result=True) for label in classes]
        return _ExpressionWriter(fitted, engine, output_index).predicted_label(labels)
    if np.ndim(probability) > 0 or probability not in classes:
        raise ValueError(f"probability must be one of the classes {classes}, not {probability!r}.")
    return _ExpressionWriter(fitted, engine, output_index).value(classes.index(probability))


def _check_output(output: object, n_outputs: int) -> int:
    if output is None and n_outputs == 1:
        return 0
    if not isinstance(output, Integral) or not 0 <= int(output) < n_outputs:
        raise ValueError(
            f"output must say which of the model's outputs to write, from 0 to "
            f"{n_outputs - 1}, not {output!r}."
        )
    return int(output)


def _as_list(classes: np.ndarray) -> list[object]:
    """Return Python's own values, except for times, which `tolist` may turn into integers."""
    return list(classes) if classes.dtype.kind in "Mm" else classes.tolist()


def _check_size(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise ValueError(
            f"The model is too large for SQL: it takes over {limit:,} {unit}. "
            "Fit a smaller one, or use to_onnx."
        )


def _check_length(n_characters: int, dialect: Dialect) -> None:
    _check_size(n_characters, dialect.max_characters, f"characters, the limit for {dialect.title}")


class _ExpressionWriter:
    """Writes one expression for one output of a model, and keeps its size within the limits.

    A `class_index` picks from the last axis of `Tree.value`, so for regression it is 0.

    For C4.5 the expression is a COALESCE of two parts. The first is the plain tree, which is quick
    to evaluate, and gives NULL for a row that is divided among branches. The second handles those.
    """

    def __init__(self, fitted: Fitted, dialect: Dialect, output: int) -> None:
        self._dialect = dialect
        self._output = output
        self._columns = fitted.schema.columns
        self._names = fitted.names
        self._name_counts = Counter(dialect.normalise_name(name) for name in self._names)
        self._conditions_by_column: dict[int, ColumnConditions] = {}
        self._n_characters = 0

        _check_size(len(fitted.trees), MAX_TREES, "trees")
        self._trees: list[TreeBranches] = []
        n_nodes = 0
        for tree in fitted.trees:
            n_nodes += tree.node_count
            _check_size(n_nodes, MAX_NODES, "nodes")
            self._trees.append(TreeBranches(tree, self._conditions_on))
        first_tree = self._trees[0].tree
        self._divides_rows = first_tree.missing == Missing.SHARED and first_tree.node_count > 1

    def value(self, class_index: int) -> str:
        """Return the expression for a class's probability, or for a regressor's prediction."""
        undivided = self._mean_over_trees(class_index)
        if not self._divides_rows:
            return undivided
        return f"COALESCE({undivided},\n{self._mixed_probability(class_index)})"

    def predicted_label(self, labels: list[str]) -> str:
        """Return the expression for the predicted class, given each class's literal."""
        class_indices = range(len(labels))
        if len(self._trees) > 1:
            probabilities = [self._mean_over_trees(index) for index in class_indices]
            return label_of_highest(self._dialect, probabilities, labels)

        (branches,) = self._trees
        best_classes = branches.tree.value[:, self._output].argmax(axis=1)
        undivided = _tree_expression(branches, best_classes, lambda index: labels[index])
        if not self._divides_rows:
            return undivided
        scale = self._dialect.double_literal(_TIE_SCALE)
        scores = [f"ROUND({self._mixed_probability(index)} * {scale})" for index in class_indices]
        return f"COALESCE({undivided},\n{label_of_highest(self._dialect, scores, labels)})"

    def _mean_over_trees(self, class_index: int) -> str:
        """Sum float64s in the trees' order, as `predict` does, so that even ties fall alike."""
        terms = []
        for branches in self._trees:
            node_values = branches.tree.value[:, self._output, class_index]
            term = _tree_expression(branches, node_values, self._dialect.double_literal)
            self._count_characters(term)
            terms.append(self._dialect.as_double_template.format(term))
        if len(terms) == 1:
            return terms[0]
        total = "\n+ ".join(terms)
        return f"(({total}) / {len(terms)})"

    def _mixed_probability(self, class_index: int) -> str:
        terms = []
        for term in probability_terms(self._dialect, self._trees[0], class_index):
            self._count_characters(term)
            terms.append(term)
        return sum_of(terms) if terms else "0"

    def _count_characters(self, term: str) -> None:
        self._n_characters += len(term)
        _check_length(self._n_characters, self._dialect)

    def _conditions_on(self, column: int) -> ColumnConditions:
        """Return a column's conditions. Only the names that a split uses need to be valid."""
        if column not in self._conditions_by_column:
            name = self._names[column]
            self._check_name(name)
            conditions = ColumnConditions(self._dialect, self._columns[column], name)
            self._conditions_by_column[column] = conditions
        return self._conditions_by_column[column]

    def _check_name(self, name: str) -> None:
        dialect = self._dialect
        if not dialect.allows_name(name):
            problem = "cannot have"
        elif self._name_counts[dialect.normalise_name(name)] > 1:
            problem = "cannot tell from another"
        else:
            return
        raise ValueError(
            f"{name!r} is a column name that {dialect.title} {problem}. "
            "Pass the database's names as feature_names."
        )


def _tree_expression(
    branches: TreeBranches, node_values: np.ndarray, to_literal: Callable[[Any], str]
) -> str:
    """Return the value of the node at which a row stops, or NULL if C4.5 divides the row.

    `node_values` has the shape (n_nodes,). Each distinct value is spelled once, as that is slow.
    """
    tree = branches.tree
    distinct_values, inverse = np.unique(node_values, return_inverse=True)
    literals = np.array([to_literal(value) for value in distinct_values.tolist()], object)
    results = literals[inverse]
    if tree.missing == Missing.SHARED:
        results[tree.is_split] = "NULL"
    return case_expression(branches, results.tolist())
