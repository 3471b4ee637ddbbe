"""All that `evaluate` finds out, which the terminal and the page then show."""

from typing import NamedTuple

from sklearn.base import BaseEstimator

from gputree.cli.evaluation.outcomes import Outcomes
from gputree.cli.output import TextTable


class ModelReview(NamedTuple):
    """What was found of one model."""

    name: str  #: its file's
    description: str
    model: BaseEstimator
    outcomes: Outcomes
    positive: int | None  #: of two classes, the index of the one that thresholds and curves are for
    class_tables: list[TextTable]  #: none for regression
    importances: TextTable
    cautions: list[str]


class Review(NamedTuple):
    """What was found of all models on one file."""

    file_name: str
    target: str  #: its name and kind
    rows: str  #: their number and weights
    scores: TextTable
    models: list[ModelReview]
