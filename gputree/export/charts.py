"""Charts of the columns' importances, and of score against size."""

from collections.abc import Mapping

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from gputree.export.colours import OTHERS, PALETTE
from gputree.export.fonts import families_for
from gputree.export.text import counted, shortened
from gputree.table.printing import quoted

#: Beyond this many subtrees, dots would hide the curve.
_MOST_DOTS = 60


def importance_chart(
    names: list[str], importances: np.ndarray, ax: Axes | None, max_columns: int | None
) -> Axes:
    order = np.argsort(-importances, kind="stable")
    shown, rest = np.split(order, [max_columns or len(order)])
    labels, lengths = [shortened(quoted(names[k])) for k in shown], importances[shown].tolist()
    if len(rest):
        labels.append(f"… {counted(len(rest), 'more column', 'more columns')}")
        lengths.append(importances[rest].sum())
    if ax is None:
        _, ax = pyplot.subplots(figsize=(7, 1 + len(labels) / 4), layout="constrained")
    places, colours = range(len(labels)), [PALETTE[0]] * len(shown) + [OTHERS]
    bars = ax.barh(places, lengths, color=colours)
    ax.bar_label(bars, fmt="{:.1%}", padding=3, usetex=False)
    ax.set_yticks(places, labels, family=families_for(labels), parse_math=False, usetex=False)
    ax.set(xlim=(0, 1.15 * max(lengths) or 1), ylim=(len(labels) - 0.4, -0.6))
    ax.set_xlabel("Share of the fall in impurity")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def pruning_chart(table: Mapping[str, np.ndarray], n_leaves: int, ax: Axes | None) -> Axes:
    if ax is None:
        _, ax = pyplot.subplots(figsize=(7, 4), layout="constrained")
    leaves, scored = table["leaves"], "score" in table
    values = table["score" if scored else "train_cost"]
    ax.plot(leaves, values, color=PALETTE[0], marker="." if len(leaves) <= _MOST_DOTS else "")
    if scored:
        low, high = values - table["standard_error"], values + table["standard_error"]
        ax.fill_between(
            leaves, low, high, color=PALETTE[0], alpha=0.2, lw=0, label="± 1 standard error"
        )
    label = f"This tree: {counted(n_leaves, 'leaf', 'leaves')}"
    ax.axvline(n_leaves, color=PALETTE[1], linestyle="dashed", label=label)
    ax.set(xscale="log", xlabel="Leaves")
    ax.set_ylabel("Held-out score (higher is better)" if scored else "Cost in training")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if leaves.max() < 2000 else (1,)))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return ax
