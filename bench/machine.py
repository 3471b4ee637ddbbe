"""What this machine can do, and how much of its memory a piece of work takes. Linux only."""

import ctypes
import platform
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from bench.measuring import timed


def name() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{found[1] if found else platform.machine()}, {joblib.cpu_count()} cores"


@cache
def bandwidth(threads: int) -> float:
    """Return the bytes a second that `threads` read from beyond the caches."""
    parts = np.ones((threads, (64 << 20) // threads), np.int64)
    with ThreadPoolExecutor(threads) as pool:
        return parts.nbytes / timed(lambda: list(pool.map(np.max, parts)), 7)[0]


def status(field: str, process: int | str = "self") -> int:
    return 1024 * int(
        re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]
    )


def with_peak(work: Callable[[], Any]) -> tuple[Any, int]:
    """Return the result, and how far the process's resident memory rose on the way."""
    ctypes.CDLL(None).malloc_trim(0)  # Or freed memory would serve again, uncounted.
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    return work(), status("VmHWM") - before
