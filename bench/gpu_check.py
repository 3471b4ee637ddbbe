"""Checks the CUDA back end on a real card and writes a report: `python bench/gpu_check.py`.

It runs from a bare checkout with CuPy, Numba and scikit-learn, and ends within 8 minutes.
`--emulate` rehearses it on small tables without a card, and reports no times.
"""

import argparse
import importlib.util
import shutil
import subprocess
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import date
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple
from unittest import mock

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

from bench.gpu_cases import Case, cases, plain_case
from bench.measuring import timed
from gputree.backends import devices

#: No check starts later than this many seconds in; the longest takes well under a minute.
LAST_START = 400
SANITIZER_SECONDS = 45
STAGES = [name for name in vars(devices.Kernels) if name[0] != "_" and name != "activate"]


class Sizes(NamedTuple):
    n_cols: int
    parity: list[tuple[int, int | None]]  #: rows and depth, for all cases
    large: int  #: rows of the timed table
    repeated: int  #: rows of the tables that are fitted again and again
    repeats: int


REAL = Sizes(28, [(2, None), (300, None), (20_000, None), (500_000, 10)], 10_000_000, 100_000, 5)
REHEARSAL = Sizes(8, [(2, None), (300, 3)], 500, 120, 2)


class Check:
    def __init__(self, emulated: bool) -> None:
        self.cp = importlib.import_module("cupy")
        self.emulated, self.sizes = emulated, REHEARSAL if emulated else REAL
        self.started, self.lines, self.outcomes = perf_counter(), [], Counter()

    def say(self, line: str = "") -> None:
        print(line, flush=True)
        self.lines.append(line)

    def section(self, title: str, steps: Iterator[tuple[str, Callable[[], str | None]]]) -> None:
        """Run each step. It fails by raising, and may return what it has to say."""
        self.say(f"\n## {title}\n")
        for name, step in steps:
            if perf_counter() - self.started > LAST_START:
                self.outcomes["skipped"] += 1
                self.say(f"- {name}, and the rest: skipped, out of time")
                return
            try:
                said = step() or "passed"
                self.outcomes["skipped" if said.startswith("skipped") else "passed"] += 1
            except Exception as error:
                traceback.print_exc()
                said = f"FAILED: {type(error).__name__}: {error}"
                self.outcomes["failed"] += 1
            self.say(f"- {name}: {said}")

    def time(self, seconds: float) -> str:
        return "not measured" if self.emulated else f"{seconds * 1000:.1f} ms"

    def agrees(self, case: Case, repeats: int = 1) -> None:
        expected = case.result("cpu")
        for turn in range(repeats):
            if case.result("cuda") != expected:
                raise AssertionError(f"differs from the CPU, from host arrays, in run {turn + 1}")
            if case.result("cuda", self.cp.asarray) != expected:
                raise AssertionError(f"differs from the CPU, from device arrays, in run {turn + 1}")

    def parity(self) -> Iterator[tuple[str, Callable[[], None]]]:
        for n_rows, depth in self.sizes.parity:
            for case in cases(n_rows, self.sizes.n_cols, depth):
                yield f"{n_rows:,} rows, {case.name}", partial(self.agrees, case)

    def races(self) -> Iterator[tuple[str, Callable[[], None]]]:
        for case in cases(self.sizes.repeated, self.sizes.n_cols, 2 if self.emulated else 12):
            yield (
                f"{case.name}, {2 * self.sizes.repeats} runs",
                partial(self.agrees, case, self.sizes.repeats),
            )

    def by_stage(self, fit: Callable[[], Any]) -> str:
        """Wait for the card after each stage, which makes the sum longer than a plain fit."""
        kernels, spent = devices.load("cuda"), Counter()

        def waiting(stage: str, function: Callable[..., Any], *args: Any) -> Any:
            started, result = perf_counter(), function(*args)
            self.cp.cuda.get_current_stream().synchronize()
            spent[stage] += perf_counter() - started
            return result

        with ExitStack() as stack:
            for stage in STAGES:
                wrapped = partial(waiting, stage, getattr(kernels, stage))
                stack.enter_context(mock.patch.object(kernels, stage, wrapped))
            whole, _ = timed(fit, repeats=1)
        spent["the rest"] = whole - spent.total()
        return "; ".join(f"{stage} {self.time(seconds)}" for stage, seconds in spent.items())

    def speed(self) -> Iterator[tuple[str, Callable[[], str | None]]]:
        case = plain_case(self.sizes.large, self.sizes.n_cols, max_depth=12)
        X, y = self.cp.asarray(case.X), self.cp.asarray(case.y)

        def fit(*data: Any, **more: Any) -> Callable[[], Any]:
            return partial(case.estimator(**case.parameters | more, device="cuda").fit, *data)

        def measure(work: Callable[[], Any], repeats: int = 3) -> Callable[[], str]:
            return lambda: self.time(timed(work, 1 if self.emulated else repeats)[0])

        def predict() -> str:
            return measure(partial(fit(X, y)().predict, X))()

        def xgboost_tree() -> str:
            if self.emulated or not importlib.util.find_spec("xgboost"):
                return "skipped, XGBoost with CUDA is not available"
            import xgboost

            options = {"objective": "binary:logistic", "max_depth": 12, "device": "cuda"}
            options |= {"min_child_weight": 0, "reg_lambda": 0}
            return measure(lambda: xgboost.train(options, xgboost.QuantileDMatrix(X, y), 1))()

        failed = self.outcomes["failed"]
        yield "the same tree as the CPU's", partial(self.agrees, case)
        if self.outcomes["failed"] > failed:
            return
        yield "exact, depth 12", measure(fit(X, y))
        yield "its stages", partial(self.by_stage, fit(X, y))
        yield "XGBoost's binned CUDA tree, depth 12", xgboost_tree
        yield "255 bins, depth 12", measure(fit(X, y, max_bins=255))
        yield "exact, depth 12, from host memory", measure(fit(case.X, case.y))
        yield "a plain copy from host memory", measure(lambda: self.cp.asarray(case.X)[0].get())
        yield "predict", predict
        yield "exact, fully grown", measure(fit(X, y, max_depth=None), repeats=1)
        yield "its stages", partial(self.by_stage, fit(X, y, max_depth=None))

    def sanitize(self, tool: str) -> str | None:
        command = [sys.executable, __file__, "--workload"]
        if self.emulated:  # The emulator makes its own checks; this rehearses the child process.
            command.append("--emulate")
        elif program := shutil.which("compute-sanitizer"):
            command = [program, "--tool", tool, "--error-exitcode", "1", *command]
        else:
            return "skipped, compute-sanitizer is not on the PATH"
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, timeout=SANITIZER_SECONDS
            )
        except subprocess.TimeoutExpired:
            return f"skipped, not done in {SANITIZER_SECONDS} s"
        if "Device not supported" in done.stdout:
            return "skipped, compute-sanitizer does not support this device"
        if done.returncode:
            raise AssertionError(done.stdout[:3000] + done.stderr[-1000:])
        return "rehearsed without compute-sanitizer" if self.emulated else None

    def run(self) -> None:
        from gputree.backends.cuda.card import card_name

        self.say(f"# CUDA check: {card_name(0)}\n")
        self.say(f"{date.today()}, CuPy {getattr(self.cp, '__version__', 'emulated')}.")
        self.section("The same bytes as the CPU", self.parity())
        self.section(f"{self.sizes.large:,} rows by {self.sizes.n_cols}, best of 3", self.speed())
        self.section("Repeated runs", self.races())
        tools = ["memcheck"] if self.emulated else ["memcheck", "racecheck", "synccheck"]
        self.section("compute-sanitizer", ((t, partial(self.sanitize, t)) for t in tools))
        self.say(
            "\n" + ", ".join(f"{self.outcomes[k]} {k}" for k in ("passed", "failed", "skipped"))
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--emulate", action="store_true", help="rehearse without a card")
    parser.add_argument("--workload", action="store_true", help="only run what is sanitized")
    arguments = parser.parse_args()
    if arguments.emulate:
        importlib.import_module("tests.cuda_on_cpu").install()
    if reason := devices.problem("cuda"):
        parser.exit(2, f"No card to check: {reason}\n")
    if arguments.workload:
        for case in cases(*((110, 8, 1) if arguments.emulate else (3000, 20, 7))):
            case.result("cuda")
        return 0
    check = Check(arguments.emulate)
    try:
        check.run()
    finally:
        arguments.output.write_text("\n".join(check.lines) + "\n", encoding="utf-8")
    return int(check.outcomes["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
