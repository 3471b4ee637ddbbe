"""Keeps compiled kernels on disk, in the folder that Numba chooses. A fault there costs a compile.

Numba's own cache lists a function's files in one index, and numbers them. Two processes that save
at once can then take the same number, and a later one runs code that was made for other types.
Here a file's name is a hash of all that its code depends on, and there is no index.
"""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps

from gputree.backends.compile_guard import check_may_compile
from gputree.backends.numba.interrupts import heeding_interrupts

#: A file starts with a checksum of the rest, since damaged machine code would crash the process.
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def inlined_sources() -> list[Path]:
    """Return every file whose functions or constants a kernel may contain."""
    backends = Path(__file__).parent.parent
    patterns = ("*.py", "records/**/*.py", "numpy/**/*.py", "numba/**/*.py")
    return sorted(path for pattern in patterns for path in backends.glob(pattern))


def _hash_of_sources() -> str:
    digest = hashlib.sha256()
    for path in inlined_sources():
        digest.update(path.read_bytes())
    return digest.hexdigest()[:8]


_VERSION = _hash_of_sources()


class KernelCache(NullCache):
    """Takes the place of a dispatcher's cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._implementation = None
        with suppress(RuntimeError):  # No folder is writable.
            self._implementation = CompileResultCacheImpl(function)

    @property
    def cache_path(self) -> str | None:
        return self._implementation.locator.get_cache_path() if self._implementation else None

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Return the compiled kernel, or None if the dispatcher is to compile it."""
        if self._implementation:
            with suppress(OSError), heeding_interrupts():
                contents = self._path(signature, target_context.codegen()).read_bytes()
                checksum, pickled = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
                if hashlib.sha256(pickled).digest() == checksum:
                    target_context.refresh()
                    return self._implementation.rebuild(target_context, pickle.loads(pickled))
        check_may_compile()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._implementation or not self._implementation.check_cachable(compiled):
            return
        pickled = dumps(self._implementation.reduce(compiled))
        with suppress(OSError):
            self._implementation.locator.ensure_cache_path()
            path = self._path(signature, compiled.codegen)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.write_bytes(hashlib.sha256(pickled).digest() + pickled)
                os.replace(draft, path)

    def _path(self, signature: Any, codegen: Any) -> Path:
        assert self._implementation and self.cache_path
        type_names = [argument_type.name for argument_type in signature]
        key = repr((type_names, codegen.magic_tuple(), numba.__version__))
        digest = hashlib.sha256(key.encode()).hexdigest()[:24]
        return Path(
            self.cache_path, f"{self._implementation.filename_base}.{_VERSION}.{digest}.nbc"
        )


def cache_folder() -> Path | None:
    """Return the folder that has most of the kernels, or None if none is writable."""
    path = KernelCache(cache_folder).cache_path
    return Path(path) if path else None
