"""Reads --threshold, and applies it to probabilities."""

import math
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from gputree.cli.models import find_class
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


def parse_threshold(text: str, model: BaseEstimator) -> Threshold:
    """Read "CLASS=P", or "P" for the second of two classes."""
    if not hasattr(model, "classes_"):
        raise ValueError("--threshold needs classes, but the model predicts numbers.")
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
