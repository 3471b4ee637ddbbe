"""Reads --threshold, and applies it to probabilities and in SQL."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from gputree.cli.models import Kind, find_class, kind_of
from gputree.estimators.rule_list.sql import list_sql
from gputree.files.phrases import count_phrase


class Threshold(NamedTuple):
    """One class is predicted from a probability up, and below it the likeliest of the others."""

    class_index: int
    probability: float

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Return each row's index among the classes, given its probabilities."""
        scores = probabilities.copy()
        is_reached = probabilities[:, self.class_index] >= self.probability
        scores[:, self.class_index] = np.where(is_reached, np.inf, -np.inf)
        return scores.argmax(axis=1)

    def to_sql(self, model: BaseEstimator, dialect: str) -> str:
        """Return an expression for the class that `decide` gives."""
        if kind_of(model) != Kind.rule_list:
            label = model.classes_[self.class_index]
            return model.to_sql(dialect, threshold=(label, self.probability))
        # The same rules, each of which is sure of the class that it is to give.
        rules = model._fit_result
        is_decided = self.decide(rules.probabilities)[:, None] == np.arange(len(rules.classes))
        decided = replace(rules, class_weights=is_decided.astype(np.float64), class_factors=None)
        return list_sql(decided, dialect, None)


def parse_threshold(text: str, model: BaseEstimator) -> Threshold:
    """Read "CLASS=P", or "P" for the second of two classes."""
    if not hasattr(model, "classes_"):
        raise ValueError("--threshold needs classes, but the model predicts numbers.")
    if getattr(model, "n_outputs_", 1) > 1:
        raise ValueError("--threshold needs a model of one output. Call to_sql in Python.")
    classes = model.classes_
    name, equals, number = text.rpartition("=")
    probability = parse_probability(number)
    if probability is None:
        raise ValueError(
            "--threshold must be a probability from 0 to 1, or a class and one, as in "
            f"{classes[-1]}=0.3. It was {text!r}."
        )
    if equals:
        return Threshold(find_class(model, name.strip(), "--threshold"), probability)
    if len(classes) != 2:
        raise ValueError(
            f"The model has {count_phrase(len(classes), 'class', 'classes')}, so --threshold must "
            f"name one, as in {classes[-1]}={number}."
        )
    return Threshold(1, probability)


def parse_probability(text: str) -> float | None:
    """Return a number from 0 to 1, or None if the text is not one."""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    return number if 0 <= number <= 1 else None
