"""Puts together the SQL expression for a model's prediction, or for a class's probability."""

from collections import Counter
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from gputree.export.fitted import Fitted
from gputree.export.sql.boosters import BoosterWriter
from gputree.export.sql.branches import TreeBranches
from gputree.export.sql.cases import case_expression
from gputree.export.sql.conditions import ColumnConditions
from gputree.export.sql.dialect import Dialect
from gputree.export.sql.engines import DIALECTS
from gputree.export.sql.mixtures import probability_terms
from gputree.export.sql.operators import label_of_highest, sum_in_order, sum_of
from gputree.tree.tree import Missing

#: Beyond what engines plan in reasonable time. It bounds the time spent on a refusal, too.
MAX_NODES = 1_000_000
#: A forest is one chain of sums, and engines limit an expression's height to about 1,000.
MAX_TREES = 500
#: C4.5's probabilities that agree to 14 places tie, as in `predict`.
_TIE_SCALE = 1e14


def sql(
    fitted: Fitted, dialect: object, probability: Any, output: object, threshold: object = None
) -> str:
    """Return an expression for the prediction, or for the probability of the class `probability`.

    With `threshold=(label, p)` the prediction is that class where its probability is at least `p`,
    and otherwise the likeliest other class. A lone `p` is for the second of two classes.

    All but `fitted` are the user's arguments to an estimator's `to_sql`, unchecked.
    """
    if not isinstance(dialect, str) or dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {list(DIALECTS)}, not {dialect!r}.")
    engine = DIALECTS[dialect]
    output_index = _check_output(output, fitted.n_outputs)
    if threshold is None:
        text = _expression(fitted, engine, probability, output_index)
    elif probability is None:
        text = _decision(fitted, engine, threshold, output_index)
    else:
        raise ValueError("threshold gives a class, and probability a number. Pass only one.")
    _check_length(len(text), engine)
    return text


def _expression(fitted: Fitted, engine: Dialect, probability: Any, output_index: int) -> str:
    if fitted.classes is None:
        if probability is not None:
            raise ValueError("probability is for classifiers. Leave it out for a regressor.")
        return _writer(fitted, engine, output_index).value(0)

    classes = _as_list(fitted.classes[output_index])
    if probability is None:
        labels = [engine.literal(label, as_result=True) for label in classes]
        return _writer(fitted, engine, output_index).predicted_label(labels)
    class_index = _find_class("probability", probability, classes)
    return _writer(fitted, engine, output_index).value(class_index)


def _decision(fitted: Fitted, engine: Dialect, threshold: object, output_index: int) -> str:
    if fitted.classes is None:
        raise ValueError("threshold is for classifiers. Leave it out for a regressor.")
    classes = _as_list(fitted.classes[output_index])
    chosen, lowest = _check_threshold(threshold, classes)
    labels = [engine.literal(label, as_result=True) for label in classes]
    if len(labels) == 1:
        return labels[0]
    return _writer(fitted, engine, output_index).label_by_threshold(labels, chosen, lowest)


def _writer(fitted: Fitted, engine: Dialect, output: int) -> "_ExpressionWriter | BoosterWriter":
    trees = _ExpressionWriter(fitted, engine, output)
    if fitted.boosting is None:
        return trees
    return BoosterWriter(fitted.boosting, engine, trees.raw_score)


def _find_class(argument: str, label: Any, classes: list[object]) -> int:
    if np.ndim(label) > 0 or label not in classes:
        raise ValueError(f"{argument} must be one of the classes {classes}, not {label!r}.")
    return classes.index(label)


def _check_threshold(threshold: object, classes: list[object]) -> tuple[int, float]:
    """Return the index of the threshold's class, and its probability."""
    match threshold:
        case (label, lowest):
            names_class = True
        case lowest:
            label = classes[-1]
            names_class = False
    if not isinstance(lowest, Real) or isinstance(lowest, bool) or not 0 <= float(lowest) <= 1:
        raise ValueError(
            "threshold must be a probability from 0 to 1, or a pair of a class and one, "
            f"not {threshold!r}."
        )
    if not names_class and len(classes) != 2:
        raise ValueError(
            f"threshold must say which of the classes {classes} it is for, "
            f"as in ({label!r}, {lowest})."
        )
    return _find_class("threshold's class", label, classes), float(lowest)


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

        self._boosting = fitted.boosting
        if fitted.boosting is None:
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
        all_classes = list(range(len(labels)))
        if len(self._trees) > 1:
            return self._likeliest(labels, all_classes)

        (branches,) = self._trees
        best_classes = branches.tree.value[:, self._output].argmax(axis=1)
        undivided = _tree_expression(branches, best_classes, lambda index: labels[index])
        if not self._divides_rows:
            return undivided
        return f"COALESCE({undivided},\n{self._likeliest(labels, all_classes)})"

    def label_by_threshold(self, labels: list[str], chosen: int, threshold: float) -> str:
        """Return the expression for class `chosen` from this probability up, else the next best."""
        if len(self._trees) > 1:
            return self._compare(self._mean_over_trees(chosen), threshold, labels, chosen)

        (branches,) = self._trees
        shares = branches.tree.value[:, self._output, : len(labels)].copy()
        shares[:, chosen] = np.where(shares[:, chosen] >= threshold, np.inf, -np.inf)
        undivided = _tree_expression(branches, shares.argmax(axis=1), lambda index: labels[index])
        if not self._divides_rows:
            return undivided
        rounded = f"{self._mixed_score(chosen)} / {self._dialect.double_literal(_TIE_SCALE)}"
        return f"COALESCE({undivided},\n{self._compare(rounded, threshold, labels, chosen)})"

    def raw_score(self, index: int) -> str:
        """Return the expression for one of a booster's raw scores, in brackets."""
        assert self._boosting is not None
        baseline = self._dialect.double_literal(float(self._boosting.baseline[index]))
        terms = [self._dialect.as_double_template.format(baseline)]
        terms += self._tree_terms(self._trees[index :: self._boosting.n_scores], class_index=0)
        return sum_in_order(terms, max_chain=1 + self._dialect.max_chained_trees)

    def _compare(self, probability: str, threshold: float, labels: list[str], chosen: int) -> str:
        """Return class `chosen` if its probability reaches the threshold, else the next best."""
        others = [index for index in range(len(labels)) if index != chosen]
        return (
            f"CASE WHEN {probability}\n>= {self._dialect.double_literal(threshold)}\n"
            f"THEN {labels[chosen]} ELSE {self._likeliest(labels, others)} END"
        )

    def _likeliest(self, labels: list[str], candidates: list[int]) -> str:
        """Return the likeliest of these classes, in a forest or for a row that C4.5 divides."""
        if len(candidates) == 1:
            return labels[candidates[0]]
        score = self._mixed_score if self._divides_rows else self._mean_over_trees
        scores = [score(index) for index in candidates]
        return label_of_highest(self._dialect, scores, [labels[index] for index in candidates])

    def _mean_over_trees(self, class_index: int) -> str:
        """Sum float64s in the trees' order, as `predict` does, so that even ties fall alike."""
        terms = self._tree_terms(self._trees, class_index)
        if len(terms) == 1:
            return terms[0]
        total = "\n+ ".join(terms)
        return f"(({total}) / {len(terms)})"

    def _tree_terms(self, trees: list[TreeBranches], class_index: int) -> list[str]:
        """Return each tree's value as a float64."""
        terms = []
        for branches in trees:
            node_values = branches.tree.value[:, self._output, class_index]
            term = _tree_expression(branches, node_values, self._dialect.double_literal)
            self._count_characters(term)
            terms.append(self._dialect.as_double_template.format(term))
        return terms

    def _mixed_score(self, class_index: int) -> str:
        """Return a divided row's probability as a whole number of the steps in which it ties."""
        scale = self._dialect.double_literal(_TIE_SCALE)
        return f"ROUND({self._mixed_probability(class_index)} * {scale})"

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
