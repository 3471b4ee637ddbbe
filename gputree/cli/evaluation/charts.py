"""The charts of the evaluation page, each as SVG.

Their legends are HTML, so no name of the user's is drawn, and no font has to be found for one.
"""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import roc_curve

from gputree.cli.evaluation.outcomes import NumberOutcomes
from gputree.export.colours import EMPTY_BAR_COLOUR, LINE_COLOUR, PALETTE

_SIZE_INCHES = (4.2, 3.8)
_N_CALIBRATION_BINS = 10
_N_HISTOGRAM_BINS = 40
#: More dots than this would only hide each other, and make the page large.
MAX_DOTS = 2_000


class Forecast(NamedTuple):
    """An event's probability in each row, and whether it came about: one line of a chart."""

    probabilities: np.ndarray
    happened: np.ndarray
    weights: np.ndarray | None
    colour: str


def roc_chart(forecasts: Sequence[Forecast]) -> bytes:
    """Draw the share of events that each threshold finds, against its false alarms."""
    ax = _unit_square("False positive rate", "Recall")
    for forecast in forecasts:
        false_positive_rates, recalls, _ = roc_curve(
            forecast.happened, forecast.probabilities, sample_weight=forecast.weights
        )
        ax.plot(false_positive_rates, recalls, color=forecast.colour)
    return _to_svg(ax)


def calibration_chart(forecasts: Sequence[Forecast]) -> bytes:
    """Draw how often the event came about, against how likely it was said to be."""
    ax = _unit_square("Predicted probability", "Observed share")
    for forecast in forecasts:
        ax.plot(*calibration_points(forecast), color=forecast.colour, marker="o", markersize=4)
    return _to_svg(ax)


def calibration_points(forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean probability and the share of events in bins of about equally many rows."""
    probabilities = forecast.probabilities
    weights = np.ones(len(probabilities)) if forecast.weights is None else forecast.weights
    edges = np.quantile(probabilities, np.arange(1, _N_CALIBRATION_BINS) / _N_CALIBRATION_BINS)
    # A value on an edge is a bin of its own, so that a tree's large leaf is not mixed with others.
    is_common = np.append(edges[1:] == edges[:-1], False)
    bins = edges.searchsorted(probabilities) + edges[is_common].searchsorted(probabilities, "right")
    bin_weights = np.bincount(bins, weights)
    is_filled = bin_weights > 0
    predicted = np.bincount(bins, weights * probabilities)[is_filled]
    observed = np.bincount(bins, weights * forecast.happened)[is_filled]
    return predicted / bin_weights[is_filled], observed / bin_weights[is_filled]


def actual_chart(outcomes: NumberOutcomes) -> bytes:
    """Draw the actual values against the predicted ones."""
    ax = _new_axes("Predicted", "Actual")
    _scatter(ax, outcomes.predicted, outcomes.actual)
    middle = float(np.median(outcomes.predicted))
    ax.axline((middle, middle), slope=1, color=LINE_COLOUR, linestyle="dashed", linewidth=1)
    return _to_svg(ax)


def residual_chart(outcomes: NumberOutcomes) -> bytes:
    """Draw the residuals against the predicted values."""
    ax = _new_axes("Predicted", "Residual")
    _scatter(ax, outcomes.predicted, outcomes.actual - outcomes.predicted)
    ax.axhline(0, color=LINE_COLOUR, linestyle="dashed", linewidth=1)
    return _to_svg(ax)


def residual_histogram(outcomes: NumberOutcomes) -> bytes:
    """Draw how the residuals are distributed."""
    ax = _new_axes("Residual", "Rows" if outcomes.weights is None else "Weight")
    residuals = outcomes.actual - outcomes.predicted
    # With 0 in the range, the bins have a width even if all residuals nearly agree.
    span = (min(residuals.min(), 0), max(residuals.max(), 0))
    heights, edges = np.histogram(residuals, _N_HISTOGRAM_BINS, span, weights=outcomes.weights)
    ax.stairs(heights, edges, fill=True, color=PALETTE[0])
    ax.axvline(0, color=LINE_COLOUR, linestyle="dashed", linewidth=1)
    return _to_svg(ax)


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    rows = np.random.default_rng(0).choice(len(x), min(len(x), MAX_DOTS), replace=False)
    ax.plot(x[rows], y[rows], "o", color=PALETTE[0], markersize=3.5, markeredgewidth=0, alpha=0.35)


def _new_axes(x_label: str, y_label: str) -> Axes:
    ax = Figure(_SIZE_INCHES, layout="constrained").add_subplot()
    ax.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    ax.grid(color=EMPTY_BAR_COLOUR, linewidth=0.6)
    ax.locator_params(nbins=6)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _unit_square(x_label: str, y_label: str) -> Axes:
    """Return axes of two shares, with the diagonal."""
    ax = _new_axes(x_label, y_label)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.plot([0, 1], [0, 1], color=LINE_COLOUR, linestyle="dashed", linewidth=1)
    return ax


def _to_svg(ax: Axes) -> bytes:
    """Without a date and with a fixed salt for its IDs, the same chart is the same bytes."""
    svg = io.BytesIO()
    figure = ax.figure
    assert isinstance(figure, Figure)
    with rc_context({"svg.hashsalt": "gputree"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
