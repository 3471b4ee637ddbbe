"""Turns the values of leaves into classes, probabilities, numbers and scores.

Values are [n_rows, n_outputs, n_classes] class shares, or [n_rows, n_outputs, 1] numbers. They may
lie on the host or on a card, and results stay beside them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score

from gputree.backends.arrays import namespace, to_host
from gputree.backends.input_arrays import as_array
from gputree.backends.records import Array
from gputree.export.fitted import Fitted
from gputree.table.source import is_dask
from gputree.table.targets import read_classes, split_outputs

#: Turns values into what a method returns. It treats each row alone, so it may as well be applied
#: to a tree's nodes before rows are looked up.
Decoder = Callable[[Fitted, Array], Array]


def fits_on_card(dtype: np.dtype) -> bool:
    """Whether a card can hold this type. It holds no text, dates or objects."""
    return dtype.kind in "biuf"


def to_classes(fitted: Fitted, shares: Array) -> Array:
    """Return each row's most likely class, as [n_rows] or [n_rows, n_outputs]."""
    assert fitted.classes is not None
    xp = namespace(shares)
    indices = xp.argmax(shares, axis=2)
    if len(fitted.classes) == 1:
        (classes,) = fitted.classes
        if fits_on_card(classes.dtype):
            return xp.asarray(classes)[indices[:, 0]]
        return classes[to_host(indices)[:, 0]]

    by_output = zip(fitted.classes, to_host(indices).T, strict=True)
    labels = [classes[output_indices] for classes, output_indices in by_output]
    if len({classes.dtype.kind for classes in fitted.classes}) > 1:
        # Stacking would turn numbers beside text into text.
        labels = [column.astype(object) for column in labels]
    return np.stack(labels, axis=1)


def to_shares(fitted: Fitted, shares: Array) -> Array:
    """Return the class shares as they are, for `split_by_output`."""
    return shares


def to_log_shares(fitted: Fitted, shares: Array) -> Array:
    """Return the logarithms of the class shares, for `split_by_output`."""
    with np.errstate(divide="ignore"):
        return namespace(shares).log(shares)


def to_numbers(fitted: Fitted, values: Array) -> Array:
    """Return a regressor's predictions, as [n_rows] or [n_rows, n_outputs]."""
    return values[:, :, 0] if fitted.n_outputs > 1 else values[:, 0, 0]


def split_by_output(fitted: Fitted, shares: Array) -> Array | list[Array]:
    """Return [n_rows, n_classes] for one output, and for several a list of such arrays."""
    assert fitted.classes is not None
    if is_dask(shares):  # Each partition has been through here.
        return shares
    if len(fitted.classes) == 1:
        return shares[:, 0]
    return [shares[:, output, : len(classes)] for output, classes in enumerate(fitted.classes)]


def score_on_host(
    metric: Callable[..., float], y: Any, predicted: Any, sample_weight: Any
) -> float:
    """Apply one of scikit-learn's metrics, to data that may lie on a card or on Dask."""
    actual = _on_host(y)
    weights = _on_host(sample_weight)
    return float(metric(actual, _on_host(predicted), sample_weight=weights))


def accuracy(y: Any, predicted: Any, sample_weight: Any) -> float:
    """Return the share of rows that are right, for any labels that `fit` takes."""
    guesses = to_host(as_array(predicted, "y"))
    guesses = guesses.reshape(len(guesses), -1)
    outputs = split_outputs(y.compute() if is_dask(y) else y, "y")
    if len(outputs) != guesses.shape[1]:
        raise ValueError(f"y has {len(outputs)} outputs, but the model has {guesses.shape[1]}.")
    is_right = np.ones(len(guesses), bool)
    for (labels, name), output_guesses in zip(outputs, guesses.T, strict=True):
        classes, indices = read_classes(labels, name, len(guesses))
        if isinstance(classes[0], str) != isinstance(output_guesses[0], str):
            raise ValueError(
                f"Mix of label input types: {name} has {classes[0]!r}, and the model has "
                f"{output_guesses[0]!r}."
            )
        is_right &= classes[to_host(indices)] == output_guesses
    return score_on_host(accuracy_score, np.ones_like(is_right), is_right, sample_weight)


def _on_host(data: Any) -> np.ndarray | None:
    return None if data is None else to_host(as_array(data, "y"))
