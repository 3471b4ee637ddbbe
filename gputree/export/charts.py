"""Charts of the columns' importances, of the pruning path, and of a booster's learning curve."""

from collections.abc import Mapping

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from gputree.export.colours import OTHERS_COLOUR, PALETTE
from gputree.export.fonts import font_families_for
from gputree.export.labels import format_count, shorten
from gputree.table.printing import quoted

_WIDTH_INCHES = 7
_BARS_PER_INCH = 4
#: The x axis is this much longer than the longest bar, to hold the percentage at its end.
_ROOM_FOR_LABELS = 1.15
#: Beyond this many subtrees or rounds, dots would hide the curve.
_MAX_DOTS = 60
#: From this many leaves on, only powers of ten get a tick, or their labels would collide.
_SPARSE_TICKS_FROM = 2000


def importance_chart(
    names: list[str], importances: np.ndarray, ax: Axes | None, max_columns: int | None
) -> Axes:
    """Draw a bar for each column, largest first. Those beyond `max_columns` share one."""
    order = np.argsort(-importances, kind="stable")
    n_shown = max_columns or len(order)
    shown = order[:n_shown]
    others = order[n_shown:]
    labels = [shorten(quoted(names[column])) for column in shown]
    lengths = importances[shown].tolist()
    colours = [PALETTE[0]] * len(shown)
    if len(others):
        labels.append("… " + format_count(len(others), "more column", "more columns"))
        lengths.append(importances[others].sum())
        colours.append(OTHERS_COLOUR)

    if ax is None:
        height = 1 + len(labels) / _BARS_PER_INCH
        _, ax = pyplot.subplots(figsize=(_WIDTH_INCHES, height), layout="constrained")
    positions = range(len(labels))
    bars = ax.barh(positions, lengths, color=colours)
    # Names and percentages are plain text, whatever TeX would make of a "$" or "%".
    ax.bar_label(bars, fmt="{:.1%}", padding=3, usetex=False)
    families = font_families_for(labels)
    ax.set_yticks(positions, labels, family=families, parse_math=False, usetex=False)
    # A tree without splits has no importances, and an axis cannot be empty.
    x_limit = _ROOM_FOR_LABELS * max(lengths) or 1
    ax.set_xlim(0, x_limit)
    ax.set_ylim(len(labels) - 0.4, -0.6)  # Upside down, so that the first bar is on top.
    ax.set_xlabel("Share of the fall in impurity")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def pruning_chart(table: Mapping[str, np.ndarray], n_leaves: int, ax: Axes | None) -> Axes:
    """Draw a pruning table's held-out score, or else its training cost, against the leaves.

    A dashed line marks `n_leaves`, the size of the tree that was kept.
    """
    if ax is None:
        _, ax = pyplot.subplots(figsize=(_WIDTH_INCHES, 4), layout="constrained")
    leaves = table["leaves"]
    marker = "." if len(leaves) <= _MAX_DOTS else ""
    if "score" in table:
        ax.plot(leaves, table["score"], color=PALETTE[0], marker=marker)
        low = table["score"] - table["standard_error"]
        high = table["score"] + table["standard_error"]
        ax.fill_between(
            leaves, low, high, color=PALETTE[0], alpha=0.2, lw=0, label="± 1 standard error"
        )
        ax.set_ylabel("Held-out score (higher is better)")
    else:
        ax.plot(leaves, table["train_cost"], color=PALETTE[0], marker=marker)
        ax.set_ylabel("Cost in training")
    size = format_count(n_leaves, "leaf", "leaves")
    ax.axvline(n_leaves, color=PALETTE[1], linestyle="dashed", label=f"This tree: {size}")

    ax.set_xscale("log")
    ax.set_xlabel("Leaves")
    ticks_per_decade = (1, 2, 5) if leaves.max() < _SPARSE_TICKS_FROM else (1,)
    ax.xaxis.set_major_locator(LogLocator(subs=ticks_per_decade))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return ax


def learning_curve_chart(
    train: np.ndarray, validation: np.ndarray, ax: Axes | None, *, ylabel: str, first_round: int
) -> Axes:
    """Draw a booster's loss by round, on training rows and on validation rows.

    Either curve may be empty. Both start at `first_round`, which is 0 if they include the loss of
    the baseline. Lower is better: a dashed line marks the first round of least validation loss.
    """
    if ax is None:
        _, ax = pyplot.subplots(figsize=(_WIDTH_INCHES, 4), layout="constrained")
    curves = [(train, "Training rows", PALETTE[0]), (validation, "Validation rows", PALETTE[1])]
    for losses, label, colour in curves:
        if len(losses):
            rounds = first_round + np.arange(len(losses))
            marker = "." if len(losses) <= _MAX_DOTS else ""
            ax.plot(rounds, losses, color=colour, marker=marker, label=label)
    if np.isfinite(validation).any():
        best = int(np.nanargmin(validation))
        label = f"Best: {validation[best]:.4g} at round {first_round + best:,}"
        ax.axvline(first_round + best, color=OTHERS_COLOUR, linestyle="dashed", label=label)

    ax.set_xlabel("Boosting round")
    ax.set_ylabel(ylabel, parse_math=False, usetex=False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return ax
