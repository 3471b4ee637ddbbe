"""The runs and verdicts of `python -m bench`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench import machine, peers
from bench.measuring import require, timed
from bench.shapes import Shape
from gputree import DecisionTreeClassifier, DecisionTreeRegressor

#: Work is repeated for about this long, and its median time counts.
_SECONDS, _MOST_REPEATS = 4.0, 15


class Run(NamedTuple):
    case: str
    trainer: str
    threads: int
    seconds: float
    rows_per_second: float
    peak_bytes: int  #: beyond the table
    score: float  #: held-out accuracy, or R²
    floor_seconds: float | None  #: for the bytes that must move


class Verdict(NamedTuple):
    case: str
    measure: str
    value: float
    target: str
    met: bool


def _must_move(shape: Shape, tree: Any) -> int:
    """X is read once, and then a byte for each cell and target of each node that is split."""
    visits = int(tree.n_node_samples[tree.is_split].sum())
    return np.asarray(peers.as_numbers(shape.X)).nbytes + visits * (shape.X.shape[1] + 1)


class Record:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.verdicts: list[Verdict] = []
        print("| case | trainer | threads | time | floor | rows/s | peak memory | held out |")
        print("|---" * 8 + "|")

    def measure(
        self,
        name: tuple[str, str, int],
        shape: Shape,
        fit: Callable[[], Any],
        predictor: Callable[[Any], peers.Predict] = lambda predict: predict,
    ) -> tuple[Run, Any]:
        (seconds, model), peak = machine.with_peak(partial(timed, fit, 1))
        if repeats := min(int(_SECONDS / seconds), _MOST_REPEATS):
            seconds = float(np.median([seconds, *(timed(fit, 1)[0] for _ in range(repeats))]))
        floor = None
        if name[1].startswith("gputree"):
            floor = _must_move(shape, model.tree_) / machine.bandwidth(name[2])
        run = Run(
            *name, seconds, len(shape.y) / seconds, peak, shape.score(predictor(model)), floor
        )
        self.runs.append(run)
        least = f"{floor:.2g} s" if floor else ""
        print(
            f"| {' | '.join(map(str, name))} | {seconds:.3g} s | {least} "
            f"| {run.rows_per_second:,.0f} | {peak / 1e6:,.0f} MB | {run.score:.4f} |",
            flush=True,
        )
        return run, model

    def ours(self, case: str, shape: Shape, threads: int, **given: Any) -> tuple[Run, Any]:
        kind = DecisionTreeClassifier if shape.n_classes else DecisionTreeRegressor
        tree = kind(**{"max_depth": peers.DEPTH, "device": "numba", "n_jobs": threads} | given)
        tree.fit(shape.X[:50_000], shape.y[:50_000])  # Compiles.
        label = ", ".join(["gputree", *(f"{k}={v}" for k, v in given.items() if k != "max_depth")])
        fit = partial(tree.fit, shape.X, shape.y)
        return self.measure((case, label, threads), shape, fit, lambda model: model.predict)

    def scikit_learn(
        self, case: str, shape: Shape, ours: Run, depth: int | None
    ) -> tuple[Run, Any]:
        shape = shape._replace(X=peers.as_numbers(shape.X), X_test=peers.as_numbers(shape.X_test))
        fit = partial(peers.scikit_learn_tree, shape.X, shape.y, shape.n_classes, depth)
        run, model = self.measure(
            (case, "scikit-learn", 1), shape, fit, lambda model: model.predict
        )
        chance = 1 / len(shape.y) ** 0.5  # Ties are broken differently, which moves some leaves.
        require(
            abs(ours.score - run.score) < 0.005 + chance, f"{case}: score beside scikit-learn's"
        )
        return run, model

    def boosters(self, case: str, shape: Shape, ours: Run) -> list[Run]:
        runs = []
        for name in peers.BOOSTERS:
            fit = partial(peers.boosted, name, shape.X, shape.y, shape.n_classes, ours.threads)
            runs.append(run := self.measure((case, name, ours.threads), shape, fit)[0])
            chance = 1 / len(shape.y) ** 0.5
            require(
                abs(ours.score - run.score) < 0.02 + chance or shape.n_classes > 2,
                f"{case}: {name}",
            )
        return runs

    def at_least(self, case: str, measure: str, value: float, target: float) -> None:
        self.verdicts.append(Verdict(case, measure, value, f"at least {target:g}", value >= target))

    def at_most(self, case: str, measure: str, value: float, target: float) -> None:
        self.verdicts.append(Verdict(case, measure, value, f"at most {target:g}", value <= target))

    def beside(self, ours: Run, theirs: Run, target: float) -> None:
        measure = (
            f"times as fast as {theirs.trainer}, {ours.threads} thread{'s' * (ours.threads > 1)}"
        )
        label = ours.case + ours.trainer.removeprefix("gputree")
        self.at_least(label, measure, theirs.seconds / ours.seconds, target)

    def print_verdicts(self) -> None:
        print("\n| case | measure | result | target |\n|---|---|---|---|")
        for case, measure, value, target, met in self.verdicts:
            print(f"| {case} | {measure} | {value:.3g} | {target}{'' if met else ', **missed**'} |")
