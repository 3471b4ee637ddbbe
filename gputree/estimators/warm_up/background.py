"""Starts the process that compiles kernels into Numba's cache."""

import os
import pickle
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from gputree.estimators.warm_up.recipes import Recipe

#: Set this variable to 0, and no process is started.
SWITCH = "GPUTREE_BACKGROUND_COMPILE"
#: The process ends itself after this many seconds, and its lock then counts for nothing.
TIME_LIMIT = 300

_COMPILER_MODULE = "gputree.estimators.compile_kernels"
_LOCK_NAME = "compiling.lock"

#: What this process has asked for. If that has not helped, asking again would not either.
_requested: set[tuple[Recipe, ...]] = set()
_started: list[subprocess.Popen[bytes]] = []


def start_compiler(
    recipes: list[Recipe], *arguments: str, **options: Any
) -> subprocess.Popen[bytes]:
    """Start the process, with this very package. It compiles for predictions too."""
    command = [sys.executable, "-P", "-m", _COMPILER_MODULE, pickle.dumps(recipes).hex()]
    search_path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
    environment = os.environ | {"PYTHONPATH": search_path}
    return subprocess.Popen(
        [*command, *arguments], env=environment, stdin=subprocess.DEVNULL, **options
    )


def compile_in_background(recipes: list[Recipe]) -> None:
    """Start a process that nobody waits for, unless one is at work on the same cache."""
    from gputree.backends.numba.caching import cache_folder  # It imports Numba.

    _started[:] = [process for process in _started if process.poll() is None]
    # In a frozen program or a server that embeds Python, the executable would start that again.
    has_interpreter = Path(sys.executable or "").name.lower().startswith("python")
    if os.environ.get(SWITCH) == "0" or not has_interpreter or tuple(recipes) in _requested:
        return
    folder = cache_folder()
    if folder is None or not _take_lock(folder / _LOCK_NAME):
        return
    _requested.add(tuple(recipes))
    with suppress(OSError):
        process = start_compiler(
            recipes,
            str(folder / _LOCK_NAME),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is not meant for it.
        )
        _started.append(process)


def _take_lock(lock: Path) -> bool:
    with suppress(OSError):
        if abs(time.time() - lock.stat().st_mtime) > TIME_LIMIT:
            lock.unlink()
    try:
        lock.touch(exist_ok=False)
    except OSError:
        return False
    return True
