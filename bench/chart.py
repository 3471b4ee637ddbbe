"""The README's chart."""

from pathlib import Path

from matplotlib.figure import Figure

from bench.record import Run

_KINDS = {"gputree": "exact", "scikit-learn": "exact", "LightGBM": "binned", "XGBoost": "binned"}


def draw(runs: list[Run], title: str, path: Path) -> None:
    runs = sorted((run for run in runs if run.trainer in _KINDS), key=lambda run: -run.seconds)
    figure = Figure(figsize=(7.5, 2.5), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [
            f"{r.trainer}, {_KINDS[r.trainer]}, {r.threads} thread{'s' * (r.threads > 1)}"
            for r in runs
        ],
        [run.rows_per_second / 1e6 for run in runs],
        color=["#0072b2" if run.trainer == "gputree" else "#999999" for run in runs],
    )
    axes.bar_label(bars, [f"{run.seconds:.3g} s" for run in runs], padding=4)
    axes.set(xlabel="million rows a second, whole fit", xmargin=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title, fontsize=10)
    figure.savefig(path, dpi=110)
