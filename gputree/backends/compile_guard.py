"""Lets a caller find out whether some work would wait for Numba's compiler, without waiting."""

from collections.abc import Callable
from contextvars import ContextVar

_may_compile = ContextVar("may_compile", default=True)


class _NotCompiledError(Exception):
    """A kernel is neither in memory nor in the cache."""


def check_may_compile() -> None:
    """Call this before compiling. Within `runs_without_compiling`, it ends the work."""
    if not _may_compile.get():
        raise _NotCompiledError


def runs_without_compiling(work: Callable[[], object]) -> bool:
    """Do `work` as far as its kernels are compiled, and return whether it came to its end."""
    token = _may_compile.set(False)
    try:
        work()
    except _NotCompiledError:
        return False
    finally:
        _may_compile.reset(token)
    return True
