"""Reads --class-weight."""

import math

import numpy as np

from gputree.cli.flags import parse_list
from gputree.cli.models import match_class
from gputree.files.phrases import list_phrase
from gputree.files.raw_table import clean_text

_PRESETS = ("balanced", "balanced_subsample")


def parse_class_weight(values: list[str], y: np.ndarray, is_forest: bool) -> str | dict:
    """Return the estimators' `class_weight` for the values of the flag, such as "bad=5"."""
    presets = _PRESETS if is_forest else _PRESETS[:1]
    if values[-1] in presets and set(values) <= set(presets):
        return values[-1]

    classes = {str(label): label for label in dict.fromkeys(y.tolist())}
    whole_values = [value for value in values if value.rpartition("=")[0] in classes]
    weights = {}
    for item in parse_list(values, known_items=whole_values) or values:
        name, equals, number = item.rpartition("=")
        weight = _parse_weight(number)
        if not equals or weight is None:
            raise ValueError(
                f"--class-weight must be {' or '.join(presets)}, or a class and a number from 0 "
                f"up, as in {min(classes)}=5. It was {item!r}."
            )
        label = classes[_find_class(clean_text(name), list(classes))]
        if label in weights:
            raise ValueError(f"--class-weight names {name!r} twice.")
        weights[label] = weight
    # Every class is named, since a part of the rows may lack one of those that the user named.
    return dict.fromkeys(classes.values(), 1.0) | weights


def _parse_weight(text: str) -> float | None:
    try:
        weight = float(text)
    except ValueError:
        return None
    return weight if 0 <= weight < math.inf else None


def _find_class(name: str, names: list[str]) -> str:
    index = match_class(name, names)
    if index is None:
        raise ValueError(
            f"--class-weight names {name!r}, but the classes are {list_phrase(sorted(names))}."
        )
    return names[index]
