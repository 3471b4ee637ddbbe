"""Timing, and the table of ratios that every benchmark prints."""

import platform
from collections.abc import Callable
from importlib.metadata import version
from time import perf_counter
from typing import Any

import joblib


def timed(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """Return the least time of `repeats` runs, and the last result."""
    times = []
    for _ in range(repeats):
        started = perf_counter()
        result = work()
        times.append(perf_counter() - started)
    return min(times), result


def require(condition: Any, what: str) -> None:
    if not condition:
        raise SystemExit(f"Wrong result, so no time is reported: {what}")


def print_header(*packages: str) -> None:
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", *packages))
    print(f"{platform.machine()}, {joblib.cpu_count()} cores; {versions}\n")
    print("| case | peer | peer's time | our time | ratio | target |")
    print("|---|---|---|---|---|---|")


def print_ratio(case: str, peer: str, theirs: float, ours: float, target: float | None) -> None:
    verdict = "" if target is None else f"{target:g}{'' if theirs >= target * ours else ', missed'}"
    print(
        f"| {case} | {peer} | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.1f} | {verdict} |",
        flush=True,
    )
