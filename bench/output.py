"""What benchmarks print: Markdown tables, or the refusal to time a wrong result."""

import platform
from importlib.metadata import version

import joblib


def require(condition: object, what: str) -> None:
    """Stop the benchmark unless `condition` holds. `what` names the result that was checked."""
    if not condition:
        raise SystemExit(f"Wrong result, so no time is reported: {what}")


def print_row(*cells: object) -> None:
    """Print a row of a Markdown table at once, since the next may take minutes."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_heading(*titles: object) -> None:
    """Start a Markdown table."""
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_ratio_heading(*packages: str) -> None:
    """Name the machine and the versions of `packages`, and start the table of `print_ratio`."""
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", *packages))
    print(f"{platform.machine()}, {joblib.cpu_count()} cores; {versions}\n")
    print_heading("case", "peer", "peer's time", "our time", "ratio", "target")


def print_ratio(
    case: str, peer: str, peer_seconds: float, our_seconds: float, target: float | None
) -> None:
    """Print how many times as fast as a peer we are. `target` is the least ratio that we want."""
    if target is None:
        verdict = ""
    elif peer_seconds >= target * our_seconds:
        verdict = f"{target:.3g}"
    else:
        verdict = f"{target:.3g}, missed"
    ratio = peer_seconds / our_seconds
    print_row(case, peer, f"{peer_seconds:.3g} s", f"{our_seconds:.3g} s", f"{ratio:.3g}", verdict)


def megabytes(n_bytes: int) -> str:
    return f"{n_bytes / 1e6:,.0f} MB"


def threads_label(n_threads: int) -> str:
    """Return "1 thread", "2 threads" and so on."""
    return "1 thread" if n_threads == 1 else f"{n_threads} threads"
