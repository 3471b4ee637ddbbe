"""`RuleList`, which a classification tree's `rule_list` returns."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from sklearn.utils import ClassifierTags, Tags, TargetTags
from sklearn.utils.validation import validate_data

from gputree.estimators import checks, prediction
from gputree.estimators.base import PUBLIC_MODULE
from gputree.estimators.pickles.schemas import schema_from_plain, schema_to_plain
from gputree.estimators.pickles.state import VERSION, check_version
from gputree.estimators.rule_list.conditions import Condition, Operator
from gputree.estimators.rule_list.fit import host_table, open_rows
from gputree.estimators.rule_list.fitted import FittedRules, first_rules
from gputree.estimators.rule_list.saved import write_rules
from gputree.estimators.rule_list.sql import list_sql
from gputree.estimators.rule_list.text import condition_texts, list_text
from gputree.export.writing import replacing


@dataclass(frozen=True, eq=False)
class ListedRule:
    """One rule of a `RuleList`. Its figures are of the rows that it decided, in `rule_list`.

    Attributes
    ----------
    conditions : tuple of str
        One for each column that it tests. Empty for the default.
    prediction : class label
        What `predict` gives.
    probabilities : ndarray of shape (n_classes,)
        What `predict_proba` gives.
    support : int
        The rows that met it, and no earlier rule.
    coverage : float
        Their share of all rows.
    precision : float
        The share of them that have the predicted class.
    lift : float
        The precision over that class's share of all rows.
    """

    conditions: tuple[str, ...]
    prediction: Any
    probabilities: np.ndarray
    support: int
    coverage: float
    precision: float
    lift: float


class RuleList:
    """A short ordered list of rules, which a classification tree's `rule_list` returns.

    The first rule that a row meets decides, and a row that meets none gets the default. A missing
    value meets no condition but "is missing". A new level fails "=" and "in", and meets "!=" and
    "not in". `len`, indexing and iteration give the rules without the default.

    Parameters
    ----------
    fitted : object
        What `rule_list` or `gputree.load` has found. Call those instead.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The tree's classes.
    n_features_in_ : int
        The number of the tree's columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, only if the tree has them.

    Examples
    --------
    >>> from gputree import DecisionTreeClassifier
    >>> X, y = [[1], [2], [3], [4], [5]], ["no", "no", "no", "yes", "yes"]
    >>> rules = DecisionTreeClassifier().fit(X, y).rule_list(X, y)
    >>> len(rules), rules[0].conditions, rules.default.prediction.item()
    (1, ('x0 > 3.5',), 'no')
    """

    __module__ = PUBLIC_MODULE

    def __init__(self, fitted: FittedRules) -> None:
        self._adopt(fitted)

    def _adopt(self, fitted: FittedRules) -> None:
        self._fit_result = fitted
        self.classes_ = fitted.classes
        self.n_features_in_ = len(fitted.schema.columns)
        if fitted.feature_names is not None:
            self.feature_names_in_ = np.array(fitted.feature_names, object)

    def __len__(self) -> int:
        return len(self._fit_result.premises)

    def __iter__(self) -> Iterator[ListedRule]:
        return map(self._rule, range(len(self)))

    def __getitem__(self, index: int | slice) -> ListedRule | list[ListedRule]:
        chosen = range(len(self))[index]
        return self._rule(chosen) if isinstance(chosen, int) else list(map(self._rule, chosen))

    def __repr__(self) -> str:
        return self.to_text()

    @property
    def default(self) -> ListedRule:
        """What a row gets that meets no rule."""
        return self._rule(len(self))

    def _rule(self, index: int) -> ListedRule:
        fitted = self._fit_result
        premise = fitted.premises[index] if index < len(self) else ()
        return ListedRule(
            conditions=tuple(condition_texts(premise, fitted.schema.columns, fitted.names)),
            prediction=fitted.classes[fitted.labels[index]],
            probabilities=fitted.probabilities[index].copy(),
            support=fitted.n_rows.item(index),
            coverage=fitted.coverage.item(index),
            precision=fitted.precision.item(index),
            lift=fitted.lift.item(index),
        )

    def apply(self, X: Any) -> np.ndarray:
        """Return the index of the rule that decides each row, or `len(self)` for the default.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            With the tree's columns. One on a GPU is copied to the host.

        Returns
        -------
        ndarray of shape (n_samples,)
            Counted from 0, where `to_text` counts from 1.
        """
        fitted = self._fit_result
        source = open_rows(X)
        validate_data(self, source.header, skip_check_array=True, reset=False)
        return first_rules(fitted.premises, fitted.schema, host_table(fitted.schema, source))

    def predict(self, X: Any) -> np.ndarray:
        """Return the class of the first rule that each row meets.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            As for `apply`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        fitted = self._fit_result
        return fitted.classes[fitted.labels][self.apply(X)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the class shares of the first rule that each row meets.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            As for `apply`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. Like the tree's, they are weighted by `class_weight`.
        """
        return self._fit_result.probabilities[self.apply(X)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            As for `apply`.
        y : array-like of shape (n_samples,)
            The true classes.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        float
            The share of the rows that are right.
        """
        return prediction.accuracy(y, self.predict(X), sample_weight)

    def _named(self, feature_names: Sequence[str] | None) -> FittedRules:
        if feature_names is None:
            return self._fit_result
        if isinstance(feature_names, str) or len(feature_names) != self.n_features_in_:
            checks.refuse("feature_names", f"a list of {self.n_features_in_} names", feature_names)
        return replace(self._fit_result, feature_names=list(map(str, feature_names)))

    def to_text(self, *, feature_names: Sequence[str] | None = None) -> str:
        """Return the numbered rules and the default, each with its coverage, precision and lift.

        Parameters
        ----------
        feature_names : list of str, default=None
            The columns' names. By default the frame's, else x0, x1 and so on.

        Returns
        -------
        str
            One line for each rule, after one that says how to read them.
        """
        return list_text(self._named(feature_names))

    def to_sql(
        self,
        dialect: str = "sqlite",
        *,
        probability: Any = None,
        feature_names: Sequence[str] | None = None,
    ) -> str:
        """Return one SQL `CASE` that gives what `predict` does, with a `WHEN` for each rule.

        Parameters
        ----------
        dialect : {"sqlite", "duckdb", "postgres", "mysql", "bigquery"}, default="sqlite"
            The database that will run it.
        probability : one of `classes_`, default=None
            Give the probability of this class instead.
        feature_names : list of str, default=None
            The columns' names in the database. By default the frame's, else x0, x1 and so on.

        Returns
        -------
        str
            An expression to put after `SELECT`.
        """
        return list_sql(self._named(feature_names), dialect, probability)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the list as JSON, whole or not at all, for `gputree.load` of any later release.

        Parameters
        ----------
        path : str or path-like
            The file to write. One that exists is replaced.
        """
        with replacing(path) as draft:
            write_rules(draft, self._fit_result)

    def __sklearn_tags__(self) -> Tags:
        """scikit-learn reads these when it checks the columns of X, and in its scorers."""
        target_tags = TargetTags(required=False)
        return Tags("classifier", target_tags, classifier_tags=ClassifierTags())

    def __getstate__(self) -> dict[str, Any]:
        """Return versioned state that has none of gputree's internal objects in it."""
        fitted = self._fit_result
        state = {field.name: getattr(fitted, field.name) for field in fields(fitted)}
        state["schema"] = schema_to_plain(fitted.schema)
        state["premises"] = [
            [each._asdict() | {"operator": each.operator.value} for each in premise]
            for premise in fitted.premises
        ]
        return {"_gputree_version": VERSION, "rules": state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state["_gputree_version"])
        plain = state["rules"]
        premises = [
            tuple(Condition(**each | {"operator": Operator(each["operator"])}) for each in premise)
            for premise in plain["premises"]
        ]
        schema = schema_from_plain(plain["schema"])
        self._adopt(FittedRules(**plain | {"premises": premises, "schema": schema}))
